//! Results that are right but for a float control, which one rewrite loses on many kinds of input.

use crate::{
    FailingCase,
    recognise::{Signs, signs::Sign},
    reduce::{Quality, Usage, kin},
};
use assay_ir::{Op, ScalarType, spirv::ExecutionMode};
use assay_reference::decode_float;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lapse {
    pub slip: Slip,
    /// The last operation that computes a float.
    pub op: Op,
    /// All its operands are constants, so that it was evaluated and not rewritten.
    pub is_folded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slip {
    /// A zero has the wrong sign, or a NaN is lost or made.
    SpecialValue,
    /// A comparison is wrong where NaN has a part in it.
    NanCompared,
    /// A subnormal is kept under `DenormFlushToZero`.
    NotFlushed,
}

/// The last operation of a repro that computes a float, and not just moves or picks one.
#[derive(Clone, Copy)]
pub struct Pivot {
    pub op: Op,
    /// The repro goes on to make a Boolean of it.
    pub is_compared: bool,
}

impl Lapse {
    pub(super) fn of(repro: &FailingCase, signs: &Signs, pivot: Option<Pivot>) -> Option<Self> {
        let Pivot { op, is_compared } = pivot.filter(|_| !signs.contains(&Sign::Unwritten))?;
        let has_nan = signs.iter().any(|sign| matches!(sign, Sign::Operand(_, _, Quality::Nan)));
        let slip = match is_compared {
            true => has_nan.then_some(Slip::NanCompared),
            false => Slip::in_value(repro, signs, op),
        };
        Some(Self { slip: slip?, op, is_folded: signs.contains(&Sign::Folded(kin(op))) })
    }
}

impl Slip {
    fn in_value(repro: &FailingCase, signs: &Signs, op: Op) -> Option<Self> {
        let wrong = repro.wrong_value()?;
        let (ty @ ScalarType::Float(format), Some(actual)) = (wrong.ty, wrong.actual) else {
            return None;
        };
        let qualities = Usage { ty, op, result: None }.qualities(actual);
        let allows_a_zero =
            [0, 1 << (ty.bits() - 1)].into_iter().any(|zero| wrong.allowed.admits(ty, zero));
        let flushes = signs.contains(&Sign::Mode(ExecutionMode::DenormFlushToZero));
        if flushes && allows_a_zero && qualities.contains(&Quality::Subnormal) {
            return Some(Self::NotFlushed);
        }
        let is_special = qualities.contains(&Quality::Nan)
            || qualities.contains(&Quality::Zero) && allows_a_zero
            || decode_float(format, wrong.allowed.bits()).is_nan();
        is_special.then_some(Self::SpecialValue)
    }
}
