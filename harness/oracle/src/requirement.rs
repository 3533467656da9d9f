//! What a user can demand that a run has checked.

use crate::{case::Case, judge};
use assay_ir::{
    Class, Decorations, Def, Family, Features, FloatFormat, Module, Op, PipelineStage, ScalarType,
    Type, ValueId,
    spirv::{Capability, Decoration, StorageClass},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A profile, or a feature that only some targets offer.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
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
    Address,
    Image,
    Varying,
}

impl Requirement {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether this feeds an output that is checked, when the interpreter runs the case.
    pub fn is_checked_by(self, case: &Case) -> bool {
        judge::reference(case, &Features::everything(case.environment), &Default::default())
            .is_ok_and(|judgement| judgement.checked.contains(&self))
    }

    /// Adds those that are met once this value has fed an output that is checked.
    #[doc(hidden)]
    pub fn note_met_by(module: &Module, id: ValueId, met: &mut BTreeSet<Self>) {
        let value = &module[id];
        let declares = |capability| module.capabilities.contains(&capability);
        let class = module.types.storage_class(value.ty);
        let is_shared = class == Some(StorageClass::Workgroup);
        let is_aggregate =
            matches!(module.types[value.ty], Type::Array { .. } | Type::Struct { .. });
        let mut note = |conditions: &[(Self, bool)]| {
            met.extend(
                conditions.iter().filter(|(_, holds)| *holds).map(|(requirement, _)| requirement),
            )
        };
        note(&[
            (Self::Spec, matches!(value.def, Def::SpecConstant(_) | Def::SpecOp(_))),
            (Self::Ids, value.decorations.built_in().is_some()),
            (Self::Layout, is_shared || is_aggregate),
            (Self::Varying, module.is_graphics() && is_handed_in(module, id)),
            (Self::Address, class == Some(StorageClass::PhysicalStorageBuffer)),
            (
                Self::ExplicitLayout,
                is_shared && declares(Capability::WorkgroupMemoryExplicitLayoutKHR),
            ),
        ]);
        let Some(inst) = value.inst() else { return };
        let (op, family) = (inst.op, inst.op.row().family);
        let scalars = || {
            (inst.args.iter().chain([&id]))
                .filter_map(|&part| module.types.component(module[part].ty))
        };
        let int = |width| {
            scalars().any(|scalar| matches!(scalar, ScalarType::Int { bits, .. } if bits == width))
        };
        let float = |format| scalars().any(|scalar| scalar == ScalarType::Float(format));
        let has_floats = scalars().any(|scalar| scalar.class() == Class::Float);
        let is_half_storage =
            family == Family::Conversion && op.row().name.to_ascii_lowercase().contains("half");
        use Op::*;
        note(&[
            (Self::Integer, family == Family::Integer || family == Family::Logic && !has_floats),
            (Self::Float, family == Family::Floating),
            (Self::Convert, family == Family::Conversion && op != Bitcast),
            (Self::Subgroup, family == Family::Subgroup),
            (Self::Atomic, family == Family::Atomic),
            (Self::Image, family == Family::Image),
            (Self::Matrix, family == Family::Matrix),
            (Self::Derivatives, family == Family::Derivative),
            (Self::Layout, matches!(op, ArrayLength | PtrEqual | PtrNotEqual | PtrDiff)),
            (Self::Int8, int(8)),
            (Self::Int16, int(16)),
            (Self::Int64, int(64)),
            (Self::F16, float(FloatFormat::F16) || is_half_storage),
            (Self::F64, float(FloatFormat::F64)),
            (
                Self::Bf16,
                float(FloatFormat::Bf16) || matches!(op, ConvertFToBF16INTEL | ConvertBF16ToFINTEL),
            ),
            (Self::Fp8, float(FloatFormat::E4M3) || float(FloatFormat::E5M2)),
            (Self::Saturation, matches!(op, SatConvertSToU | SatConvertUToS)),
            (Self::Saturation, value.decorations.has(Decoration::SaturatedConversion)),
            (Self::Rounding, value.decorations.rounding().is_some()),
            (Self::Rounding, matches!(op, ClVstoreHalfR | ClVstoreHalfnR | ClVstoreaHalfnR)),
            (Self::FloatControls2, has_floats && declares(Capability::FloatControls2)),
            (Self::Int64Atomics, family == Family::Atomic && int(64)),
            (Self::FloatAtomics, matches!(op, AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT)),
            (Self::UntypedPointers, op.row().name.starts_with("Untyped")),
        ]);
    }
}

/// Whether it is an input that the stage before gives, and not a built-in or an attribute.
fn is_handed_in(module: &Module, id: ValueId) -> bool {
    module.is_global_variable(id)
        && module.types.storage_class(module[id].ty) == Some(StorageClass::Input)
        && module[id].decorations.built_in().is_none()
        && module.entry_points.iter().any(|entry| entry.stage != PipelineStage::Vertex)
}
