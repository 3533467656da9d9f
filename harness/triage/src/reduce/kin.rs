//! Operations that compilers handle in one place, so that one bug tends to show in all of them.

use assay_ir::Op::{self, *};

/// The first operation of a row that shows a bug names it.
const KINS: &[&[Op]] = &[
    &[ConvertFToS, ConvertFToU],
    &[ConvertSToF, ConvertUToF],
    &[SConvert, UConvert, SatConvertSToU, SatConvertUToS],
    &[
        SLessThan,
        SGreaterThan,
        SLessThanEqual,
        SGreaterThanEqual,
        ULessThan,
        UGreaterThan,
        ULessThanEqual,
        UGreaterThanEqual,
        IEqual,
        INotEqual,
    ],
    &[
        FOrdLessThan,
        FOrdGreaterThan,
        FOrdLessThanEqual,
        FOrdGreaterThanEqual,
        FOrdEqual,
        FOrdNotEqual,
        FUnordLessThan,
        FUnordGreaterThan,
        FUnordLessThanEqual,
        FUnordGreaterThanEqual,
        FUnordEqual,
        FUnordNotEqual,
    ],
    &[SDiv, SRem, SMod],
    &[UDiv, UMod],
    &[FRem, FMod],
    &[GlslRoundEven, GlslRound],
    &[GlslFrexp, GlslFrexpStruct],
    &[GlslModf, GlslModfStruct],
    &[ClVstoreHalfR, ClVstoreHalfnR, ClVstoreaHalfnR],
    &[ClVstoreHalf, ClVstoreHalfn, ClVstoreaHalfn],
    &[ClVloadHalf, ClVloadHalfn, ClVloadaHalfn],
    &[BitFieldSExtract, BitFieldUExtract],
    &[UMulExtended, SMulExtended],
    &[SDot, UDot, SUDot],
    &[SDotAccSat, UDotAccSat, SUDotAccSat],
    &[GlslSMin, GlslSMax, GlslUMin, GlslUMax],
    &[GlslFMin, GlslFMax, GlslNMin, GlslNMax],
    &[ClSMin, ClSMax, ClUMin, ClUMax],
    &[ClFmin, ClFmax, ClFminCommon, ClFmaxCommon],
    &[ClMinmag, ClMaxmag],
    &[ClSAddSat, ClUAddSat, ClSSubSat, ClUSubSat],
    &[ClSHadd, ClUHadd, ClSRhadd, ClURhadd],
    &[ClSMulHi, ClUMulHi],
    &[ClSMadSat, ClUMadSat],
    &[AtomicIAdd, AtomicISub, AtomicIIncrement, AtomicIDecrement],
    &[AtomicSMin, AtomicSMax, AtomicUMin, AtomicUMax],
    &[AtomicAnd, AtomicOr, AtomicXor],
    &[AtomicFMinEXT, AtomicFMaxEXT],
    &[GroupNonUniformAll, GroupNonUniformAny],
    &[
        GroupNonUniformIAdd,
        GroupNonUniformIMul,
        GroupNonUniformSMin,
        GroupNonUniformSMax,
        GroupNonUniformUMin,
        GroupNonUniformUMax,
        GroupNonUniformBitwiseAnd,
        GroupNonUniformBitwiseOr,
        GroupNonUniformBitwiseXor,
    ],
    &[GroupNonUniformFAdd, GroupNonUniformFMul, GroupNonUniformFMin, GroupNonUniformFMax],
    &[GroupNonUniformLogicalAnd, GroupNonUniformLogicalOr, GroupNonUniformLogicalXor],
    &[GroupIAdd, GroupSMin, GroupSMax, GroupUMin, GroupUMax],
    &[GroupFAdd, GroupFMin, GroupFMax],
    &[DPdx, DPdy, DPdxFine, DPdyFine, DPdxCoarse, DPdyCoarse, Fwidth, FwidthFine, FwidthCoarse],
];

/// The operations that come before this one in its row.
pub fn elders(op: Op) -> &'static [Op] {
    KINS.iter()
        .find_map(|row| Some(&row[..row.iter().position(|&member| member == op)?]))
        .unwrap_or_default()
}

/// The operation that stands for the row.
pub fn kin(op: Op) -> Op {
    elders(op).first().copied().unwrap_or(op)
}
