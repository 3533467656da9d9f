//! Rules on what a binary spells out and the IR drops: ids, their order, and what decorates them.

mod debug;
mod declarations;
mod decorations;
mod interfaces;
mod operands;
mod order;

use crate::{
    Error, Module, Type, TypeId, ValueId,
    binary::{IdMap, Instruction},
    read::{Entity, at},
    requirements,
};
use spirv::{Capability, Op};
use std::collections::BTreeSet;

/// The instructions of a module, beside the IR that was read from them.
pub(crate) struct Spelling<'a, 'w> {
    module: &'a Module,
    instructions: &'a [Instruction<'w>],
    entities: &'a IdMap<Entity>,
    definitions: IdMap<&'a Instruction<'w>>,
    /// With those that are declared implicitly.
    capabilities: BTreeSet<Capability>,
}

impl<'a, 'w> Spelling<'a, 'w> {
    pub fn new(
        module: &'a Module,
        instructions: &'a [Instruction<'w>],
        entities: &'a IdMap<Entity>,
    ) -> Self {
        let mut definitions = IdMap::new(instructions.len() * 2);
        for instruction in instructions {
            if let Some(id) = instruction.result {
                definitions.insert(id, instruction);
            }
        }
        let capabilities = requirements::implied(&module.capabilities);
        Self { module, instructions, entities, definitions, capabilities }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.each(|instruction| self.enabled(instruction).and(self.declaration(instruction)))?;
        self.order()?;
        self.decorations()?;
        self.entry_points()
    }

    fn each(
        &self,
        mut rule: impl FnMut(&'a Instruction<'w>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (self.instructions.iter())
            .try_for_each(|instruction| rule(instruction).map_err(|error| at(instruction, error)))
    }

    fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    fn definition(&self, id: u32) -> Option<&'a Instruction<'w>> {
        self.definitions.get(id).copied()
    }

    fn opcode(&self, id: u32) -> Option<Op> {
        self.definition(id).map(|instruction| instruction.opcode)
    }

    fn type_id(&self, id: u32) -> Option<TypeId> {
        match self.entities.get(id) {
            Some(&Entity::Type(ty)) => Some(ty),
            _ => None,
        }
    }

    fn ty(&self, id: u32) -> Option<&'a Type> {
        self.type_id(id).map(|ty| &self.module.types[ty])
    }

    fn value(&self, id: u32) -> Option<ValueId> {
        match self.entities.get(id) {
            Some(&Entity::Value(value, _)) => Some(value),
            _ => None,
        }
    }
}
