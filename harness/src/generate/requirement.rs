//! What a user can demand that a run has checked.

use super::Profile;
use crate::case::Case;
use assay_ir::{
    Decorations, Family, FloatFormat, Module, Op, ScalarType, Value,
    spirv::{Capability, Decoration},
};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A profile, or a feature that only some targets offer.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    Integer,
    Float,
    Flow,
    Convert,
    Bf16,
    Subgroup,
    Atomic,
    Ids,
    Layout,
    Spec,
    Matrix,
    Int8,
    Int16,
    Int64,
    F16,
    F64,
    Fp8,
    Saturation,
    Rounding,
    FloatControls2,
    Int64Atomics,
    FloatAtomics,
    Derivatives,
    ExplicitLayout,
    UntypedPointers,
}

impl Requirement {
    /// Whether a generated case has a check of this.
    pub fn is_checked_by(self, case: &Case) -> bool {
        let has_check = |profile: Profile| {
            let name = profile.to_string();
            case.checks.iter().any(|check| check.name.split(' ').nth(1) == Some(&name))
        };
        match Profile::from_str(&self.to_string(), false) {
            // Its checks may be of fp8 alone.
            Ok(Profile::Bf16) | Err(_) => (case.modules.iter())
                .filter_map(|module| assay_ir::read(&module.words).ok())
                .any(|module| self.is_used_by(&module)),
            Ok(profile) => has_check(profile),
        }
    }

    fn is_used_by(self, module: &Module) -> bool {
        let declares = |capability| module.capabilities.contains(&capability);
        let any = |test: &dyn Fn(Op, &Value) -> bool| {
            module.values.iter().any(|(_, value)| value.op().is_some_and(|op| test(op, value)))
        };
        let computes = |wanted: &dyn Fn(ScalarType) -> bool| {
            any(&|_, value| module.types.component(value.ty).is_some_and(wanted))
        };
        let int = |width| {
            computes(&|scalar| matches!(scalar, ScalarType::Int { bits, .. } if bits == width))
        };
        let float = |format| computes(&|scalar| scalar == ScalarType::Float(format));
        match self {
            Self::Int8 => int(8),
            Self::Int16 => int(16),
            Self::Int64 => int(64),
            Self::F16 => float(FloatFormat::F16),
            Self::F64 => float(FloatFormat::F64),
            Self::Bf16 => float(FloatFormat::Bf16) || declares(Capability::BFloat16ConversionINTEL),
            Self::Fp8 => float(FloatFormat::E4M3) || float(FloatFormat::E5M2),
            Self::Saturation => any(&|op, value| {
                matches!(op, Op::SatConvertSToU | Op::SatConvertUToS)
                    || value.decorations.has(Decoration::SaturatedConversion)
            }),
            Self::Rounding => any(&|_, value| value.decorations.rounding().is_some()),
            Self::FloatControls2 => declares(Capability::FloatControls2),
            Self::Int64Atomics => declares(Capability::Int64Atomics),
            Self::FloatAtomics => any(&|op, _| {
                matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
            }),
            Self::Derivatives => any(&|op, _| op.row().family == Family::Derivative),
            Self::ExplicitLayout => declares(Capability::WorkgroupMemoryExplicitLayoutKHR),
            Self::UntypedPointers => any(&|op, _| op.row().name.starts_with("Untyped")),
            _ => false,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
