//! Which operations expressions are made of, and which of them optimisers combine with each other.

use super::Stage;
use crate::support::Support;
use assay_ir::{Class, Construct, Effect, Family, Op, Signature};
use std::{collections::BTreeMap, sync::LazyLock};

/// Operations that the algebraic rules of optimisers tie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewriteGroup {
    Arithmetic,
    Bits,
    Order,
    Conversion,
    Composite,
}

impl RewriteGroup {
    pub const ALL: [Self; 5] =
        [Self::Arithmetic, Self::Bits, Self::Order, Self::Conversion, Self::Composite];

    pub fn holds(self, op: Op) -> bool {
        use Op::*;
        let row = op.row();
        let sign = matches!(
            op,
            SNegate
                | FNegate
                | GlslSAbs
                | GlslFAbs
                | GlslSSign
                | GlslFSign
                | ClSAbs
                | ClFabs
                | ClSign
        );
        let bound = matches!(
            op,
            GlslUMin
                | GlslSMin
                | GlslUMax
                | GlslSMax
                | GlslFMin
                | GlslFMax
                | GlslNMin
                | GlslNMax
                | GlslUClamp
                | GlslSClamp
                | GlslFClamp
                | GlslNClamp
                | ClSMin
                | ClUMin
                | ClSMax
                | ClUMax
                | ClFmin
                | ClFmax
                | ClFclamp
        );
        match self {
            Self::Arithmetic => {
                sign || matches!(
                    op,
                    IAdd | ISub
                        | IMul
                        | UDiv
                        | SDiv
                        | UMod
                        | SRem
                        | SMod
                        | ShiftLeftLogical
                        | FAdd
                        | FSub
                        | FMul
                        | FDiv
                        | GlslFma
                        | GlslFMix
                        | Dot
                        | VectorTimesScalar
                )
            }
            Self::Bits => {
                row.signature == Signature::Shift
                    || matches!(
                        op,
                        BitwiseAnd
                            | BitwiseOr
                            | BitwiseXor
                            | Not
                            | IAdd
                            | UConvert
                            | SConvert
                            | IEqual
                            | INotEqual
                            | BitFieldInsert
                            | BitFieldSExtract
                            | BitFieldUExtract
                            | Bitcast
                    )
            }
            Self::Order => {
                sign || bound
                    || matches!(
                        row.signature,
                        Signature::Compare(_) | Signature::Same(Class::Bool, _)
                    )
                    || matches!(op, Select | IsNan | IsInf | IAdd | ISub | Any | All)
            }
            Self::Conversion => {
                bound
                    || row.family == Family::Conversion
                    || matches!(
                        op,
                        GlslFloor
                            | GlslCeil
                            | GlslTrunc
                            | GlslRoundEven
                            | ClTrunc
                            | ClRint
                            | FNegate
                    )
            }
            Self::Composite => row.family == Family::Composite || matches!(op, Bitcast | Select),
        }
    }
}

/// Whether it is in some group, unlike most library functions.
pub fn is_common(op: Op) -> bool {
    RewriteGroup::ALL.iter().any(|group| group.holds(op))
}

/// Whether an expression may hold the operation.
pub fn holds(op: Op) -> bool {
    match op.row().family {
        _ if matches!(op, Op::AssumeTrueKHR | Op::CopyLogical) => false,
        Family::Integer | Family::Logic | Family::Floating | Family::Composite => true,
        Family::Conversion => op.row().effect == Effect::Pure,
        _ => false,
    }
}

/// Every operation that an expression may hold on this target.
pub fn operations(support: Support) -> Vec<Op> {
    Op::ALL.iter().copied().filter(|&op| holds(op) && support.offers(op)).collect()
}

/// Whether the operation can have a result of this class.
pub fn yields(op: Op, class: Class) -> bool {
    use {Op::*, Signature::*};
    let row = op.row();
    match row.signature {
        Same(result, _) | Convert(_, result) | Fold(result, _) | Scan(result) => class == result,
        Compare(_) | Classify => class == Class::Bool,
        Shift | Extended | Pack(_) => class == Class::Int,
        FloatAndInt | Unpack(_) => class == Class::Float,
        Own => match op {
            ClIlogb | GlslUnpackDouble2x32 => class == Class::Int,
            GlslPackDouble2x32 | Transpose => class == Class::Float,
            ExpectKHR => class != Class::Float,
            Bitcast | ClBitselect | ClSelect | ClShuffle | ClShuffle2 | GlslFrexp
            | GlslFrexpStruct | ClFrexp | ClRemquo | ClLgammaR => class != Class::Bool,
            _ if row.family == Family::Integer => class == Class::Int,
            _ if row.family == Family::Floating => class == Class::Float,
            _ => true,
        },
    }
}

pub fn gives_matrix(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        MatrixTimesScalar | MatrixTimesMatrix | OuterProduct | GlslMatrixInverse | Transpose
    )
}

/// Whether two operations take the same operands, or one takes what the other gives and back. So an
/// operation is kin to itself, to its inverse and to its neighbours.
pub fn are_kin(first: Op, second: Op) -> bool {
    use Signature::*;
    let (a, b) = (first.row(), second.row());
    match (a.signature, b.signature) {
        (Convert(from, to), Convert(back, again)) => (from, to) == (again, back),
        (Pack(packed), Unpack(unpacked)) | (Unpack(unpacked), Pack(packed)) => packed == unpacked,
        (Own, _) => first == second,
        (one, other) => {
            one == other && a.family == b.family && is_common(first) == is_common(second)
        }
    }
}

/// Whether one takes back what the other does, for some operands at least.
pub fn are_inverse(first: Op, second: Op) -> bool {
    use Op::*;
    let undoes = |outer, inner| match inner {
        IAdd => outer == ISub,
        IMul => matches!(outer, UDiv | SDiv | UMod | SRem | SMod),
        ShiftLeftLogical => matches!(outer, ShiftRightLogical | ShiftRightArithmetic),
        BitwiseAnd => matches!(outer, BitwiseOr | BitwiseXor),
        FAdd => outer == FSub,
        FMul => outer == FDiv,
        _ if inner.row().signature != outer.row().signature => false,
        _ => [("Min", "Max"), ("min", "max"), ("Exp", "Log"), ("exp", "log")].iter().any(
            |(one, other)| {
                inner.row().name.contains(one)
                    && inner.row().name.replace(one, other) == outer.row().name
            },
        ),
    };
    undoes(first, second) || undoes(second, first)
}

/// How much optimisers have to say about it: its groups, and its inverses.
pub fn renown(op: Op) -> usize {
    static RENOWN: LazyLock<BTreeMap<Op, usize>> = LazyLock::new(|| {
        let of = |op: Op| {
            RewriteGroup::ALL.iter().filter(|group| group.holds(op)).count()
                + Op::ALL.iter().filter(|&&other| are_inverse(op, other)).count()
        };
        Op::ALL.iter().map(|&op| (op, of(op))).collect()
    });
    RENOWN[&op]
}

impl Support<'_> {
    /// Whether an operation can be written at this stage.
    pub fn allows(self, op: Op, stage: Stage) -> bool {
        let taken = self.features.takes(Construct::SpecConstantOp);
        self.offers(op) && (stage != Stage::Specialized || taken && specializes(op, self))
    }
}

/// Whether `OpSpecConstantOp` may hold it (SPIR-V 3.3.7).
pub fn specializes(op: Op, support: Support) -> bool {
    use Op::*;
    let kernel = !support.is_vulkan();
    match op {
        SConvert | FConvert | SNegate | Not | IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem
        | SMod | BitwiseOr | BitwiseXor | BitwiseAnd | VectorShuffle | CompositeExtract
        | CompositeInsert | Select | QuantizeToF16 => true,
        UConvert => kernel || support.since(4),
        ConvertFToS | ConvertSToF | ConvertFToU | ConvertUToF | Bitcast | FNegate | FAdd | FSub
        | FMul | FDiv | FRem | FMod => kernel,
        _ => matches!(
            op.row().signature,
            Signature::Shift | Signature::Compare(Class::Int) | Signature::Same(Class::Bool, _)
        ),
    }
}
