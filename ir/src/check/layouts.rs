//! Layout decorations on memory that has no explicit layout.

use super::{each_value, types::holders};
use crate::{Decorations, Def, Error, Member, Module, Type, Version, error::require};
use spirv::{Decoration, StorageClass};

/// VUID-StandaloneSpirv-None-10684, which scripts of the conformance suite break.
pub(super) fn check(module: &Module) -> Result<(), Error> {
    let has_layout = holders(module, |ty| match ty {
        Type::Array { stride, .. } => stride.is_some(),
        Type::Struct { members, .. } => ty.is_block() || members.iter().any(is_laid_out),
        _ => false,
    });
    each_value(module, |variable| {
        let Def::Variable { data: Some(data), .. } = module[variable].def else { return Ok(()) };
        let Some(class) = module.types.storage_class(module[variable].ty) else { return Ok(()) };
        let may_have_layout = match class {
            StorageClass::Workgroup => {
                matches!(&module.types[data], Type::Struct { decorations, .. } if decorations.has(Decoration::Block))
            }
            StorageClass::Function | StorageClass::Private => module.version <= Version::v1(4),
            _ => true,
        };
        require!(
            may_have_layout || !has_layout[data.index()],
            "{class:?} memory cannot have layout decorations"
        );
        Ok(())
    })
}

fn is_laid_out(member: &Member) -> bool {
    use Decoration::*;
    let mut kinds = member.decorations.iter().map(crate::Decoration::kind);
    member.offset.is_some() || kinds.any(|kind| matches!(kind, MatrixStride | RowMajor | ColMajor))
}
