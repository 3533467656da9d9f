//! Types and constants, where the IR makes no difference between two spellings.

use super::Spelling;
use crate::{
    Decorations, Environment, Error, Type, binary::Instruction, check::MOST_PARAMETERS,
    error::require, grammar,
};
use spirv::{Op, StorageClass};

impl Spelling<'_, '_> {
    pub(super) fn declaration(&self, instruction: &Instruction) -> Result<(), Error> {
        let words = instruction.words;
        match instruction.opcode {
            Op::TypeFunction => require!(
                words.len() <= 1 + MOST_PARAMETERS
                    && words[1..].iter().all(|&id| self.ty(id) != Some(&Type::Void)),
                "it takes up to {MOST_PARAMETERS} parameters, none of them void"
            ),
            Op::TypeFloat => {
                require!(words.len() == 1 || words[0] <= 16, "this width has no encoding")
            }
            Op::TypeStruct => {
                self.built_in_members(instruction.result.and_then(|id| self.ty(id)))?
            }
            Op::TypeForwardPointer => self.forward_pointer(words[0])?,
            Op::TypeCooperativeMatrixKHR => require!(
                [words[1], words[4]].iter().all(|&id| self.is_integer(id)),
                "its scope and its use must be integers"
            ),
            Op::MemberName => require!(
                matches!(self.ty(words[0]), Some(Type::Struct { members, .. }) if members.len() > words[1] as usize),
                "it names no member of a struct"
            ),
            Op::ConstantComposite => require!(
                !words.iter().filter_map(|&id| self.opcode(id)).any(is_specialized),
                "only OpSpecConstantComposite can hold a specialization constant"
            ),
            Op::CopyLogical => require!(
                self.definition(words[0]).and_then(|operand| operand.result_type)
                    != instruction.result_type,
                "its operand must have another type than its result"
            ),
            _ => {}
        }
        Ok(())
    }

    fn built_in_members(&self, ty: Option<&Type>) -> Result<(), Error> {
        let Some(Type::Struct { members, .. }) = ty else { return Ok(()) };
        let count = members.iter().filter(|each| each.decorations.built_in().is_some()).count();
        if count == 0 {
            return Ok(());
        }
        require!(count == members.len(), "either all of its members are built-ins, or none is");
        if self.module.is_graphics() {
            return Ok(());
        }
        Err(Error::unsupported("built-ins that are members of a struct"))
    }

    fn forward_pointer(&self, id: u32) -> Result<(), Error> {
        let types = &self.module.types;
        let pointer = self.type_id(id);
        let pointee = pointer.and_then(|pointer| types.pointee(pointer));
        require!(
            pointee.is_some_and(|pointee| matches!(types[pointee], Type::Struct { .. })),
            "it must be declared later, as a pointer to a struct"
        );
        require!(
            self.module.environment() == Environment::OpenCl
                || pointer.and_then(|pointer| types.storage_class(pointer))
                    == Some(StorageClass::PhysicalStorageBuffer),
            "only a buffer address can be announced"
        );
        Ok(())
    }

    pub(super) fn is_integer(&self, id: u32) -> bool {
        let ty = self.definition(id).and_then(|value| value.result_type);
        ty.and_then(|ty| self.opcode(ty)) == Some(Op::TypeInt)
    }
}

fn is_specialized(opcode: Op) -> bool {
    grammar::of(opcode).opname.starts_with("SpecConstant")
}
