//! Rules of validity that our reader is lenient about, since they change no result, and that an edit
//! could break. A repro must pass `spirv-val` too.

use crate::case::Case;
use assay_ir::{
    Decorations, Environment, Module, Type,
    spirv::{Capability, Decoration, FPRoundingMode, StorageClass},
};

pub fn is_strictly_valid(case: &Case) -> bool {
    let obeys = |module: &Module| {
        module.environment() != Environment::Vulkan
            || (rounds_legally(module) && shares_legally(module))
    };
    case.modules
        .iter()
        .all(|module| assay_ir::read(&module.words).is_ok_and(|module| obeys(&module)))
}

/// A shader may state a rounding mode only for a 16-bit result, and only two of the four
/// (SPIR-V 2.16.2, VUID-StandaloneSpirv-FPRoundingMode-04675).
fn rounds_legally(module: &Module) -> bool {
    module.values.iter().all(|(_, value)| {
        value.decorations.rounding().is_none_or(|mode| {
            matches!(mode, FPRoundingMode::RTE | FPRoundingMode::RTZ)
                && module.types.component(value.ty).is_some_and(|ty| ty.bits() <= 16)
        })
    })
}

/// Several blocks in workgroup memory must all be aliased, unless pointers may be untyped
/// (SPV_KHR_workgroup_memory_explicit_layout).
fn shares_legally(module: &Module) -> bool {
    let is_block = |ty| matches!(&module.types[ty], Type::Struct { decorations, .. } if decorations.has(Decoration::Block));
    let variables = module.values.iter().filter(|&(id, value)| {
        module.is_global_variable(id)
            && module.types.storage_class(value.ty) == Some(StorageClass::Workgroup)
            && module.types.pointee(value.ty).is_some_and(is_block)
    });
    let aliased: Vec<_> =
        variables.map(|(_, value)| value.decorations.has(Decoration::Aliased)).collect();
    aliased.len() <= 1
        || !aliased.contains(&false)
        || module.capabilities.contains(&Capability::UntypedPointersKHR)
}
