//! One stage of a run, in Vulkan's dialect.

use assay_ir::{
    Checked, Decorations, Def, EntryPoint, Length, Type, TypeId, ValueId,
    spirv::{Decoration, StorageClass},
};
use std::collections::BTreeMap;

pub(super) struct Source<'a> {
    pub words: &'a [u32],
    pub module: &'a Checked,
    pub entry: &'a EntryPoint,
    pub specializations: &'a BTreeMap<u32, u64>,
}

impl Source<'_> {
    /// A length that specialization computes is taken as 1.
    pub fn length(&self, constant: ValueId) -> u64 {
        let id = self.module[constant].decorations.number(Decoration::SpecId);
        match self.module[constant].def {
            Def::SpecConstant(default) | Def::Constant(default) => {
                id.and_then(|id| self.specializations.get(&id).copied()).unwrap_or(default)
            }
            _ => 1,
        }
    }

    /// The element and the length, if it is an array.
    pub fn array(&self, ty: TypeId) -> Option<(TypeId, u64)> {
        let Type::Array { element, length, .. } = self.module.types[ty] else { return None };
        Some(match length {
            Length::Fixed(count) => (element, count),
            Length::Specialized(constant) => (element, self.length(constant)),
            Length::Runtime => (element, 1),
        })
    }

    /// Each with its class and what it holds.
    pub fn variables(&self) -> impl Iterator<Item = (ValueId, StorageClass, TypeId)> {
        self.module.interface(self.entry).into_iter().filter_map(|variable| {
            let (types, pointer) = (&self.module.types, self.module[variable].ty);
            Some((variable, types.storage_class(pointer)?, types.pointee(pointer)?))
        })
    }
}
