//! The switches that make the compiler go wrong, each in the way that a real compiler once did.

use crate::BACK_END;
use std::{fmt, str::FromStr};

macro_rules! faults {
    ($($symptom:ident { $($name:ident = $id:literal in $pass:expr,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Fault { $($($name,)*)* }

        const ROWS: &[Row] = &[$($(Row { id: $id, pass: $pass, symptom: Symptom::$symptom },)*)*];

        impl Fault {
            pub const ALL: &[Fault] = &[$($(Fault::$name,)*)*];
        }
    };
}

struct Row {
    id: &'static str,
    pass: &'static str,
    symptom: Symptom,
}

enum Symptom {
    WrongCode,
    Other,
}

faults! {
    WrongCode {
        ConvertRoundingDropped = "convert-rounding-dropped" in "lower-conversions",
        ConvertSaturateDropped = "convert-saturate-dropped" in "lower-conversions",
        ConvertCseIgnoresMode = "convert-cse-ignores-mode" in "common-subexpressions",
        ConvertSatClampsInFloat = "convert-sat-clamps-in-float" in "lower-conversions",
        ConvertSatNanNotZero = "convert-sat-nan-not-zero" in "lower-conversions",
        ConvertRtzWrongThreshold = "convert-rtz-wrong-threshold" in "lower-conversions",
        ConvertF64F16RoundsTwice = "convert-f64-f16-rounds-twice" in "lower-conversions",
        ConvertSignFromType = "convert-sign-from-type" in "read",
        Bf16HandledAsF16 = "bf16-handled-as-f16" in "lower-bfloat16",
        Bf16ResultLeftWide = "bf16-result-left-wide" in "lower-bfloat16",
        FoldBf16NanToInf = "fold-bf16-nan-to-inf" in "fold-constants",
        FoldF16NanSignals = "fold-f16-nan-signals" in "fold-constants",
        SpecCompareWrongWidth = "spec-compare-wrong-width" in "specialise",
        SpecConvertWrongWidth = "spec-convert-wrong-width" in "specialise",
        WidenWrongExtension = "widen-wrong-extension" in "lower-bit-size",
        WidenSaturatesTooLate = "widen-saturates-too-late" in "lower-bit-size",
        WidenScanIdentity = "widen-scan-identity" in "lower-bit-size",
        WidenFloatSubgroupTruncated = "widen-float-subgroup-truncated" in "lower-bit-size",
        WidenVoteStaleBits = "widen-vote-stale-bits" in "lower-bit-size",
        ScanMinmaxToInclusive = "scan-minmax-to-inclusive" in "intrinsics",
        UniformLoadTears = "uniform-load-tears" in BACK_END,
        SubgroupMaskCalledUniform = "subgroup-mask-called-uniform" in "uniform-subgroup",
        UniformAddCountsInactive = "uniform-add-counts-inactive" in "uniform-subgroup",
        UniformExclusiveFaddAsMultiply = "uniform-exclusive-fadd-as-multiply" in "uniform-subgroup",
        UniformAtomicInclusiveOffset = "uniform-atomic-inclusive-offset" in BACK_END,
        SubgroupMaskHighBits = "subgroup-mask-high-bits" in BACK_END,
        SubgroupSizeModeLost = "subgroup-size-mode-lost" in BACK_END,
        InvertCompareIgnoresNan = "invert-compare-ignores-nan" in "algebraic",
        IsnanFoldedAway = "isnan-folded-away" in "algebraic",
        SignSelectToCopysign = "sign-select-to-copysign" in "algebraic",
        RemainderPow2NegativeMultiple = "remainder-pow2-negative-multiple" in "algebraic",
        SharedPlainBlockOverlaps = "shared-plain-block-overlaps" in BACK_END,
        SharedAliasedBlocksSplit = "shared-aliased-blocks-split" in BACK_END,
        SharedStrideIgnoresAlignment = "shared-stride-ignores-alignment" in BACK_END,
        SharedComponentStoreRmw = "shared-component-store-rmw" in "read",
        ScratchLocationLost = "scratch-location-lost" in BACK_END,
        BarrierWithoutFence = "barrier-without-fence" in BACK_END,
        BarrierDroppedUnknownSize = "barrier-dropped-unknown-size" in BACK_END,
        LocalIdUsesStaticSize = "local-id-uses-static-size" in BACK_END,
        LocalId64NotExtended = "local-id-64-not-extended" in BACK_END,
        LocalIndexWrongWidth = "local-index-wrong-width" in BACK_END,
        SubgroupIdFoldedToZero = "subgroup-id-folded-to-zero" in BACK_END,
        QuadLayoutIgnoresSubgroup = "quad-layout-ignores-subgroup" in BACK_END,
        CmatConvertSignFromType = "cmat-convert-sign-from-type" in BACK_END,
        CmatArgumentNotCopied = "cmat-argument-not-copied" in "inline",
        NegateIntoUnsignedDivide = "negate-into-unsigned-divide" in "peephole",
        MultiplyCancelsDivide = "multiply-cancels-divide" in "peephole",
        ShiftPairMask32Bits = "shift-pair-mask-32-bits" in "peephole",
        ShuffleOfShuffleStaleOffset = "shuffle-of-shuffle-stale-offset" in "peephole",
        SubgroupCseAcrossBlocks = "subgroup-cse-across-blocks" in "common-subexpressions",
        SelectOfShufflesAcrossBlocks = "select-of-shuffles-across-blocks" in "intrinsics",
        DerivativeSunkIntoBranch = "derivative-sunk-into-branch" in "sink",
        ProductNeverZero = "product-never-zero" in "float-ranges",
        Exp2KeepsWhole = "exp2-keeps-whole" in "float-ranges",
        BoundForgetsScanIdentity = "bound-forgets-scan-identity" in "integer-ranges",
        BoundOfPhiMisreadsSelect = "bound-of-phi-misreads-select" in "integer-ranges",
        GuardCoversLastIteration = "guard-covers-last-iteration" in "integer-ranges",
        PhiCompareMixesIterations = "phi-compare-mixes-iterations" in "integer-ranges",
        TripCountAt32Bits = "trip-count-at-32-bits" in "loop-exits",
        ForwardAcrossAtomic = "forward-across-atomic" in "forward-stores",
        ForwardAcrossOtherWidth = "forward-across-other-width" in "forward-stores",
        ForwardFirstComponent = "forward-first-component" in "forward-stores",
        ForwardUpdateLost = "forward-update-lost" in "forward-stores",
        DeadStoreTrustsTypes = "dead-store-trusts-types" in "dead-stores",
        MergeLoadsAcrossSubgroupBarrier = "merge-loads-across-subgroup-barrier" in "merge-loads",
        Tex16ResultHasWideUse = "tex16-result-has-wide-use" in BACK_END,
        Tex16RoundingModeIgnored = "tex16-rounding-mode-ignored" in BACK_END,
        Tex16BufferIndexSign = "tex16-buffer-index-sign" in BACK_END,
        VaryingConstantFirstStore = "varying-constant-first-store" in "propagate-varyings",
        VaryingConstantTypeMismatch = "varying-constant-type-mismatch" in "propagate-varyings",
        VaryingConvergentIgnoresBranch = "varying-convergent-ignores-branch" in "convergent-varyings",
        VaryingDedupIgnoresInterpolation = "varying-dedup-ignores-interpolation" in "deduplicate-varyings",
        ExplicitInterpolationMerged = "explicit-interpolation-merged" in "deduplicate-varyings",
        VaryingMotionNonlinear = "varying-motion-nonlinear" in "move-across-varyings",
        IoSlotCountStale = "io-slot-count-stale" in "compact-varyings",
        Varying16BitHalfLost = "varying-16-bit-half-lost" in BACK_END,
        VaryingComponentOrder = "varying-component-order" in BACK_END,
        PerPrimitiveInputMisplaced = "per-primitive-input-misplaced" in BACK_END,
        LinkPrintfIndexNotRebased = "link-printf-index-not-rebased" in crate::LINKING,
    }
    Other {
        UniformDecorationRejected = "uniform-decoration-rejected" in "read",
        IdentityVectorCrash = "identity-vector-crash" in BACK_END,
        DebugInfoChangesCode = "debug-info-changes-code" in "schedule",
        ConvertPrintedWrongly = "convert-printed-wrongly" in "print",
        IllegalWidthReintroduced = "illegal-width-reintroduced" in "narrow-arithmetic",
    }
}

impl Fault {
    pub fn id(self) -> &'static str {
        ROWS[self as usize].id
    }

    /// The pass that the fault shows in, named as blame names it.
    pub fn pass(self) -> &'static str {
        ROWS[self as usize].pass
    }

    /// Whether it gives wrong values, and not a refusal or a crash.
    pub fn is_wrong_code(self) -> bool {
        matches!(ROWS[self as usize].symptom, Symptom::WrongCode)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no fault {id:?}; the nearest are {}", .nearest.map(Fault::id).join(", "))]
pub struct UnknownFault {
    id: String,
    nearest: [Fault; 3],
}

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(id: &str) -> Result<Self, UnknownFault> {
        if let Some(&fault) = Self::ALL.iter().find(|fault| fault.id() == id) {
            return Ok(fault);
        }
        let likeness = |fault: &Fault| strsim::sorensen_dice(id, fault.id());
        let mut ranked = Self::ALL.to_vec();
        ranked.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        Err(UnknownFault { id: id.to_owned(), nearest: [ranked[0], ranked[1], ranked[2]] })
    }
}

/// The faults that are switched on. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults(u128);

impl Faults {
    pub fn has(self, fault: Fault) -> bool {
        self.0 & Self::from(fault).0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Fault> {
        Fault::ALL.iter().copied().filter(move |&fault| self.has(fault))
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(1 << fault as u32)
    }
}

/// Reads ids separated by commas. The empty string is no fault.
impl FromStr for Faults {
    type Err = UnknownFault;

    fn from_str(list: &str) -> Result<Self, UnknownFault> {
        list.split_terminator(',').try_fold(Self::default(), |faults, id| {
            Ok(Self(faults.0 | Self::from(id.trim().parse::<Fault>()?).0))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_switches_on_its_faults_and_no_other() {
        let faults: Faults = "isnan-folded-away,convert-rounding-dropped".parse().unwrap();
        let on: Vec<_> = faults.iter().collect();
        assert_eq!(on, [Fault::ConvertRoundingDropped, Fault::IsnanFoldedAway]);
        assert_eq!("".parse(), Ok(Faults::default()));
    }

    #[test]
    fn a_misspelt_id_names_the_right_one_first() {
        for &fault in Fault::ALL {
            let error = fault.id()[1..].parse::<Fault>().unwrap_err();
            assert_eq!(error.nearest[0], fault);
        }
    }
}
