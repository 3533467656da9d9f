//! The specialization constants of a module, each with one default.

use assay_ir::{Decorations, Def, EntryPoint, LocalSize, Module, ValueId, spirv::Decoration};
use std::collections::BTreeMap;

/// The constants that share one `SpecId`.
pub(super) struct Constant {
    pub values: Vec<ValueId>,
    pub default: u64,
    /// Whether the module gives it two defaults. glslang does that to the size of a workgroup, which
    /// is 1, and a constant with the same id. An application always sets such an id.
    pub is_split: bool,
}

pub(super) fn by_id(module: &Module) -> BTreeMap<u32, Constant> {
    let mut constants = BTreeMap::new();
    for (value, found) in module.values.iter() {
        if let (&Def::SpecConstant(default), Some(id)) =
            (&found.def, found.decorations.number(Decoration::SpecId))
        {
            let constant = constants.entry(id).or_insert(Constant {
                values: Vec::new(),
                default,
                is_split: false,
            });
            constant.values.push(value);
            constant.is_split |= constant.default != default;
            constant.default = constant.default.max(default);
        }
    }
    constants
}

/// The constants that give the size of a workgroup, by axis.
pub(super) fn sides(module: &Module, entry: &EntryPoint) -> Vec<ValueId> {
    match entry.local_size {
        LocalSize::Ids(sides) => sides.into(),
        LocalSize::BuiltIn(vector) => module[vector].def.operands().to_vec(),
        LocalSize::Fixed(_) | LocalSize::AtLaunch => Vec::new(),
    }
}
