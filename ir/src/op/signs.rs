//! How operations read integers. The opcode decides that, whatever signedness a type declares.

use super::Op::{self, *};
use crate::ScalarType;

const SIGNED: Option<bool> = Some(true);
const UNSIGNED: Option<bool> = Some(false);

impl Op {
    /// Whether the integer operand at this position is signed. `None` if that makes no difference.
    pub fn operand_is_signed(self, position: usize) -> Option<bool> {
        match (self, position) {
            (ShiftRightArithmetic | ShiftLeftLogical | BitFieldSExtract | ClSUpsample, 1..)
            | (SUDot | SUDotAccSat, 1)
            | (AtomicSMin | AtomicSMax, 1 | 2)
            | (GroupNonUniformSMin | GroupNonUniformSMax | GroupSMin | GroupSMax, 0 | 2) => {
                UNSIGNED
            }
            _ => self.signs().0,
        }
    }

    /// The same of its result.
    pub fn result_is_signed(self) -> Option<bool> {
        self.signs().1
    }

    #[rustfmt::skip]
    fn signs(self) -> (Option<bool>, Option<bool>) {
        match self {
            SNegate | SDiv | SRem | SMod | ShiftRightArithmetic | BitFieldSExtract | SMulExtended
            | SDot | SUDot | SDotAccSat | SUDotAccSat | SConvert | ConvertFToS | ConvertSToF
            | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual | PtrDiff
            | AtomicSMin | AtomicSMax | GroupNonUniformSMin | GroupNonUniformSMax | GroupSMin | GroupSMax
            | GlslSAbs | GlslSSign | GlslFindSMsb | GlslSMin | GlslSMax | GlslSClamp
            | GlslLdexp | GlslFrexpStruct | ClLdexp | ClPown | ClRootn | ClIlogb
            | ClSAddSat | ClSSubSat | ClSHadd | ClSRhadd | ClSMin | ClSMax | ClSClamp | ClSMulHi
            | ClSMul24 | ClSMad24 | ClSMadHi | ClSMadSat | ClSUpsample => (SIGNED, SIGNED),
            UDiv | UMod | ShiftRightLogical | BitFieldUExtract | UMulExtended | IAddCarry | ISubBorrow
            | UDot | UDotAccSat | UConvert | ConvertFToU | ConvertUToF
            | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual
            | AtomicUMin | AtomicUMax | GroupNonUniformUMin | GroupNonUniformUMax | GroupUMin | GroupUMax
            | GlslUMin | GlslUMax | GlslUClamp | ClUAbs | ClUAbsDiff
            | ClUAddSat | ClUSubSat | ClUHadd | ClURhadd | ClUMin | ClUMax | ClUClamp | ClUMulHi
            | ClUMul24 | ClUMad24 | ClUMadHi | ClUMadSat | ClUUpsample => (UNSIGNED, UNSIGNED),
            SatConvertSToU | ClSAbs | ClSAbsDiff => (SIGNED, UNSIGNED),
            // A search for a bit gives -1 where there is none.
            SatConvertUToS | GlslFindUMsb => (UNSIGNED, SIGNED),
            GlslFindILsb => (None, SIGNED),
            _ => (None, None),
        }
    }
}

impl ScalarType {
    /// An integer of this signedness, if one is given. Any other type stays as it is.
    pub fn read_as(self, is_signed: Option<bool>) -> Self {
        match (self, is_signed) {
            (Self::Int { bits, .. }, Some(signed)) => Self::Int { bits, signed },
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The specifications mark such an operation by a letter, as in `OpSDiv` and `u_min`.
    #[test]
    fn every_operation_that_is_named_for_a_signedness_has_it() {
        for &op in Op::ALL {
            let name = op.row().name;
            let mut starts = ["GroupNonUniform", "Group", "Atomic", "SatConvert", "Convert"].iter();
            let rest = starts.find_map(|start| name.strip_prefix(start)).unwrap_or(name);
            let expected = match rest.as_bytes() {
                _ if op == ConvertUToPtr => continue,
                [b'S', b'A'..=b'Z', ..] | [b's', b'_', ..] => true,
                [b'U', b'A'..=b'Z', ..] | [b'u', b'_', ..] => false,
                _ => continue,
            };
            let position = match op.row().family {
                crate::Family::Atomic => 3,
                crate::Family::Subgroup => 1,
                _ => 0,
            };
            assert_eq!(op.operand_is_signed(position), Some(expected), "{op}");
        }
    }
}
