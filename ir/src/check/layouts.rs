//! Layout decorations on memory that has no explicit layout.

use super::at_value;
use crate::{Def, Environment, Error, Module, Type, error::invalid};
use spirv::{Capability, StorageClass};

/// VUID-StandaloneSpirv-None-10684, which scripts of the conformance suite break.
pub(crate) fn flaw(module: &Module) -> Option<Error> {
    if module.environment() != Environment::Vulkan
        || module.capabilities.contains(&Capability::WorkgroupMemoryExplicitLayoutKHR)
    {
        return None;
    }
    let (variable, _) = module.values.iter().find(|(_, value)| match value.def {
        Def::Variable { data: Some(data), .. } => {
            module.types.storage_class(value.ty) == Some(StorageClass::Workgroup)
                && matches!(module.types[data], Type::Array { stride: Some(_), .. })
        }
        _ => false,
    })?;
    Some(at_value(module, variable, invalid!("Workgroup memory cannot have layout decorations")))
}
