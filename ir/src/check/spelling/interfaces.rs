//! The variables that an entry point lists, whether it uses them or not, and its modes.

use super::Spelling;
use crate::{
    Decorations, Def, Environment, Error, ValueId, binary::Instruction, check::types::is_block,
    error::require, reach::Interfaces,
};
use spirv::{Capability, Decoration, ExecutionMode, Op, StorageClass};
use std::collections::{BTreeSet, HashSet};

impl Spelling<'_, '_> {
    pub(super) fn entry_points(&self) -> Result<(), Error> {
        let module = self.module;
        let interfaces = Interfaces::new(module);
        let mut entries = module.entry_points.iter();
        let mut modes = HashSet::new();
        self.each(|instruction| match instruction.opcode {
            Op::EntryPoint => {
                let Some(entry) = entries.next() else { return Ok(()) };
                let decorations = &module.functions[entry.function].decorations;
                require!(
                    decorations.iter().all(|found| found.kind() != Decoration::LinkageAttributes),
                    "its function cannot have linkage"
                );
                match module.environment() {
                    Environment::Vulkan => self.interface(instruction, interfaces.of(entry)),
                    Environment::OpenCl => Ok(()),
                }
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                require!(
                    modes.insert(subject(instruction)),
                    "the entry point has this mode already"
                );
                self.mode(instruction)
            }
            _ => Ok(()),
        })
    }

    fn mode(&self, instruction: &Instruction) -> Result<(), Error> {
        use ExecutionMode::*;
        match ExecutionMode::from_u32(instruction.words[1]) {
            Some(LocalSizeId | LocalSizeHintId) => {
                let is_constant = |value: ValueId| {
                    self.module[value].def.is_constant() && self.module[value].def != Def::Undef
                };
                require!(
                    instruction.words[2..]
                        .iter()
                        .all(|&id| self.value(id).is_some_and(is_constant)),
                    "its operands must be constants"
                );
            }
            Some(FPFastMathDefault) => {
                require!(self.is_integer(instruction.words[3]), "its flags must be an integer")
            }
            _ => {}
        }
        Ok(())
    }

    fn interface(&self, entry: &Instruction, used: BTreeSet<ValueId>) -> Result<(), Error> {
        let module = self.module;
        let listed =
            Vec::from_iter(entry.operands[3..].iter().filter_map(|id| self.value(id.word())));
        let mut built_ins = HashSet::new();
        for variable in listed.iter().map(|&each| &module[each]) {
            let Some(built_in) = variable.decorations.built_in() else { continue };
            let is_new = built_ins.insert((built_in, module.types.storage_class(variable.ty)));
            require!(is_new, "it lists the {built_in:?} built-in twice");
        }
        let all = BTreeSet::from_iter(used.into_iter().chain(listed));
        let stored_in = |class| {
            all.iter()
                .filter(move |&&each| module.types.storage_class(module[each].ty) == Some(class))
        };
        require!(
            stored_in(StorageClass::PushConstant).count() <= 1,
            "it has more than one block of push constants"
        );
        self.workgroup_blocks(stored_in(StorageClass::Workgroup).copied())
    }

    /// SPV_KHR_workgroup_memory_explicit_layout, whose two rules SPV_KHR_untyped_pointers lifts.
    fn workgroup_blocks(&self, variables: impl Iterator<Item = ValueId>) -> Result<(), Error> {
        let module = self.module;
        if self.has(Capability::UntypedPointersKHR) {
            return Ok(());
        }
        let (blocks, others): (Vec<_>, Vec<_>) = variables.partition(|&variable| {
            matches!(module[variable].def, Def::Variable { data: Some(data), .. } if is_block(module, data))
        });
        require!(
            blocks.is_empty() || others.is_empty(),
            "the workgroup variables of an entry point must all be blocks, or none of them"
        );
        require!(
            blocks.len() <= 1
                || blocks.iter().all(|&block| module[block].decorations.has(Decoration::Aliased)),
            "several blocks in workgroup memory must all be Aliased"
        );
        Ok(())
    }
}

/// The entry point and the mode, with the width or type for a mode that each of those can have.
fn subject<'a>(mode: &Instruction<'a>) -> &'a [u32] {
    use ExecutionMode::*;
    let is_by_width = matches!(
        ExecutionMode::from_u32(mode.words[1]),
        Some(
            DenormPreserve
                | DenormFlushToZero
                | SignedZeroInfNanPreserve
                | RoundingModeRTE
                | RoundingModeRTZ
                | RoundingModeRTPINTEL
                | RoundingModeRTNINTEL
                | FloatingPointModeALTINTEL
                | FloatingPointModeIEEEINTEL
                | FPFastMathDefault
        )
    );
    &mode.words[..2 + usize::from(is_by_width)]
}
