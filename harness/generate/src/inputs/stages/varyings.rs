//! The inputs and outputs of a stage that have locations.

use assay_ir::{
    Decorations, Def, EntryPoint, Length, Module, ScalarType, Type, TypeId, ValueId,
    spirv::{Decoration, StorageClass},
};
use assay_oracle::unsupported::unsupported;
use std::collections::BTreeMap;

/// More than any device has.
const MOST_LOCATIONS: u64 = 128;

/// Each variable of the class that is no built-in, with what it holds.
pub(super) fn variables(
    module: &Module,
    entry: &EntryPoint,
    class: StorageClass,
) -> Vec<(ValueId, TypeId)> {
    let is_located = |id: ValueId, data: TypeId| {
        let is_placed = |it: &[assay_ir::Decoration]| it.number(Decoration::Location).is_some();
        is_placed(&module[id].decorations)
            || matches!(&module.types[data], Type::Struct { members, .. } if members.iter().any(|it| is_placed(&it.decorations)))
    };
    let of_class = |id: ValueId| match module[id].def {
        Def::Variable { data: Some(data), .. } => {
            (module.types.storage_class(module[id].ty) == Some(class) && is_located(id, data))
                .then_some((id, data))
        }
        _ => None,
    };
    module.interface(entry).into_iter().filter_map(of_class).collect()
}

/// The types that a composite is made of, in order. A scalar has none.
pub(super) fn parts(module: &Module, ty: TypeId) -> anyhow::Result<Vec<TypeId>> {
    let count = match &module.types[ty] {
        Type::Scalar(_) => 0,
        &Type::Vector { count, .. } | &Type::Matrix { columns: count, .. } => count.into(),
        &Type::Array { length: Length::Fixed(count @ ..=MOST_LOCATIONS), .. } => count,
        Type::Struct { members, .. } => members.len() as u64,
        _ => return Err(unsupported("drawing inputs for a varying of this type: write a script")),
    };
    Ok((0..count).filter_map(|index| module.types.part(ty, index)).collect())
}

/// Refuses a stage whose varyings could not fit, before they are taken apart.
pub(super) fn check_size(module: &Module, variables: &[(ValueId, TypeId)]) -> anyhow::Result<()> {
    let (mut pending, mut seen) = (Vec::from_iter(variables.iter().map(|it| it.1)), 0);
    while let Some(ty) = pending.pop() {
        seen += 1;
        if seen > 8 * MOST_LOCATIONS {
            return Err(unsupported("more varyings than any device has"));
        }
        pending.extend(parts(module, ty)?);
    }
    Ok(())
}

/// What a vertex attribute or an attachment is to a shader.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub scalar: ScalarType,
    /// How many components reach as far as the last that it has.
    pub width: u32,
    /// Which column of a matrix it is.
    pub column: Option<usize>,
}

/// By location: a vertex stage's inputs, or a fragment stage's outputs.
pub(super) fn located(
    module: &Module,
    entry: &EntryPoint,
    class: StorageClass,
) -> anyhow::Result<BTreeMap<u32, Located>> {
    let (variables, mut found) = (variables(module, entry, class), BTreeMap::new());
    check_size(module, &variables)?;
    for (id, data) in variables {
        let mut next = module[id].decorations.number(Decoration::Location).unwrap_or(0);
        let mut pending = vec![(data, None)];
        while let Some((ty, column)) = pending.pop() {
            match module.types.shape(ty) {
                Some((scalar, _)) if scalar.bits() > 32 => {
                    return Err(unsupported("64-bit attributes and attachments"));
                }
                Some((scalar, count)) => {
                    let first = module[id].decorations.number(Decoration::Component).unwrap_or(0);
                    let place = found.entry(next).or_insert(Located { scalar, width: 0, column });
                    place.width = place.width.max(first.saturating_add(count));
                    next = next.saturating_add(1);
                }
                None => {
                    let is_matrix = matches!(module.types[ty], Type::Matrix { .. });
                    let parts = parts(module, ty)?.into_iter().enumerate().rev();
                    pending.extend(parts.map(|(index, part)| (part, is_matrix.then_some(index))));
                }
            }
        }
    }
    Ok(found)
}
