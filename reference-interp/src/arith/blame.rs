//! Which instruction first left a value unchecked, and under which rule.

use super::{
    Scalar,
    convert::Converter,
    float::Policy,
    floats::NAN,
    format::decode_float,
    operation::Evaluation,
    scalar::{Loss, Set},
};
use crate::{Cause, Reason};
use assay_ir::{Op, ValueId, spirv::FPFastMathMode as Flags};

/// Gives an unbounded result the cause of an unbounded operand, unless `instruction` makes sure
/// poison of what was not. A result that is only perhaps poison is so for want of a bound.
pub(super) fn blamed<'a>(
    result: Scalar,
    operands: impl IntoIterator<Item = &'a Scalar>,
    instruction: ValueId,
    reason: impl FnOnce() -> Reason,
) -> Scalar {
    if !result.is_unbounded() || result.cause().is_some() {
        return result;
    }
    result.because(match Scalar::worst(operands) {
        Some(Set::Unbounded(loss, Some(cause)))
            if loss == Loss::Poison || !result.is_surely_poison() =>
        {
            cause
        }
        _ => Cause { instruction, reason: reason() },
    })
}

impl Evaluation {
    /// Why operands that have bounds gave a result that has none.
    #[cold]
    pub(super) fn reason<'a>(
        &self,
        op: Op,
        operands: impl IntoIterator<Item = &'a Scalar>,
        result: &Scalar,
    ) -> Reason {
        let operands = operands.into_iter();
        match self {
            Self::Float(policy) | Self::Vector { policy, .. } => {
                policy.reason(op, operands, result)
            }
            Self::Compare(policy) | Self::Classify(policy) => {
                policy.reason_in(operands).unwrap_or(Reason::Borderline)
            }
            Self::Convert(Converter::Floats { from, to, .. }) => {
                from.reason_in(operands).unwrap_or_else(|| to.reason(op, [], result))
            }
            Self::Convert(Converter::FromInteger { to, .. }) => to.reason(op, [], result),
            Self::Convert(
                Converter::ToInteger { from: policy, .. } | Converter::Quantize(policy),
            )
            | Self::WithInteger(policy, _)
            | Self::TwoFloats(policy)
            | Self::FloatAndInteger(policy, _) => {
                policy.reason_in(operands.take(1)).unwrap_or(Reason::Opcode)
            }
            Self::Pack(packer) if op == Op::GlslUnpackHalf2x16 => {
                packer.wide.reason_in([&Scalar::exact(result.bits)]).unwrap_or(Reason::Opcode)
            }
            Self::Pack(packer) if op == Op::GlslPackHalf2x16 => {
                packer.wide.reason_in(operands).unwrap_or(Reason::Overflow)
            }
            _ => Reason::Opcode,
        }
    }
}

impl Policy {
    /// For an operation from floats to floats, all of this format.
    pub(super) fn reason<'a>(
        &self,
        op: Op,
        operands: impl IntoIterator<Item = &'a Scalar>,
        result: &Scalar,
    ) -> Reason {
        use Op::*;
        let value = decode_float(self.format, result.bits);
        let mut has_spread = false;
        let operands = operands.into_iter().inspect(|operand| {
            let (lo, hi) = operand.floats(self.format).0.hull();
            has_spread |= hi - lo > self.grid.largest.sqrt();
        });
        match self.reason_in(operands) {
            _ if self.has_no_bound(op) => Reason::OpenglPrecision,
            Some(reason) => reason,
            None if has_spread => Reason::Spread,
            // The least float, less a little, may round to an infinity.
            None if value.abs() == self.grid.largest && self.vulkan && !self.keeps_infinities => {
                Reason::Infinity
            }
            None if value.is_nan() => Reason::Opcode,
            // An exclusive scan starts from an infinity.
            None if value.is_infinite()
                && matches!(op, GroupNonUniformFMin | GroupNonUniformFMax) =>
            {
                Reason::Infinity
            }
            None if matches!(op, FDiv | GlslLog | GlslLog2 | GlslInverseSqrt) => Reason::Opcode,
            None if value.abs() < self.grid.largest => Reason::Opcode,
            None if self.relaxed => Reason::Relaxed,
            None => Reason::Overflow,
        }
    }

    /// An operand that leaves any operation unchecked.
    pub(super) fn reason_in<'a>(
        &self,
        operands: impl IntoIterator<Item = &'a Scalar>,
    ) -> Option<Reason> {
        operands.into_iter().filter(|operand| !operand.is_unbounded()).find_map(|operand| {
            let set = operand.floats(self.format).0;
            if set.has(NAN) && self.flags.contains(Flags::NOT_NAN) {
                Some(Reason::Nan)
            } else if set.has_infinity() {
                let is_ruled_out = self.vulkan || self.flags.contains(Flags::NOT_INF);
                (is_ruled_out && !self.keeps_infinities).then_some(Reason::Infinity)
            } else {
                (self.relaxed && set.size() > self.grid.largest).then_some(Reason::Relaxed)
            }
        })
    }
}
