//! Functions, blocks and instructions.

use super::{Entity, Reader, at, globals::unknown};
use crate::{
    Block, BlockId, Def, Encoding, Error, Function, FunctionId, Inst, Merge, Terminator, TypeId,
    ValueId,
    binary::{Instruction, Operand},
    error::{invalid, require},
    grammar::{self, Set},
};
use spirv::{FunctionControl, LoopControl, Op, SelectionControl};
use std::{collections::BTreeMap, sync::Arc};

/// The function that is being read.
pub(super) struct Open<'a> {
    pub handle: FunctionId,
    parameters: Arc<[TypeId]>,
    labels: BTreeMap<u32, BlockId>,
    /// The block that has no terminator yet.
    block: Option<BlockId>,
    /// Their operands may come later.
    phis: Vec<(ValueId, Instruction<'a>)>,
    /// Each `OpUndef` and its block. To the IR they are constants.
    undefined: Vec<(ValueId, BlockId)>,
}

/// Whether the instruction is part of a function, and no operation.
pub(super) fn is_structure(opcode: Op) -> bool {
    is_terminator(opcode)
        || matches!(
            opcode,
            Op::FunctionParameter
                | Op::FunctionEnd
                | Op::FunctionCall
                | Op::Label
                | Op::Phi
                | Op::SelectionMerge
                | Op::LoopMerge
                | Op::ExtInst
                | Op::Nop
        )
}

pub(crate) fn is_terminator(opcode: Op) -> bool {
    matches!(
        opcode,
        Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable
            | Op::Kill
            | Op::TerminateInvocation
            | Op::EmitMeshTasksEXT
    )
}

impl<'a> Reader<'a> {
    pub(super) fn code(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        let Some(open) = &self.open else {
            require!(instruction.opcode == Op::Function, "it is between two functions");
            return self.begin_function(instruction);
        };
        let handle = open.handle;
        let function = &self.module.functions[handle];
        match (instruction.opcode, open.block) {
            (Op::FunctionParameter, None) if function.order.is_empty() => {
                let expected = open.parameters.get(function.parameters.len()).copied();
                let parameter = self.add_value(instruction, Def::Parameter, Some(handle))?;
                require!(
                    expected == Some(self.module[parameter].ty),
                    "the function's type has no such parameter"
                );
                self.module.functions[handle].parameters.push(parameter);
                Ok(())
            }
            (Op::Label, None) => {
                self.define(instruction, Entity::Other)?;
                let block = self.label(instruction.result.unwrap_or_default());
                self.module.functions[handle].order.push(block);
                self.set_block(Some(block));
                Ok(())
            }
            (Op::FunctionEnd, None) => self.end_function(),
            (_, None) => Err(invalid!("it is not inside a block")),
            (Op::Label | Op::Function | Op::FunctionParameter | Op::FunctionEnd, _) => {
                Err(invalid!("the block before it has no terminator"))
            }
            (_, Some(block)) => self.in_block(instruction, handle, block),
        }
    }

    pub(super) fn undefined(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let owner = self.open.as_ref().map(|open| open.handle);
        let value = self.add_value(instruction, Def::Undef, owner)?;
        if let Some(open) = &mut self.open {
            open.undefined.extend(open.block.map(|block| (value, block)));
        }
        Ok(())
    }

    fn set_block(&mut self, block: Option<BlockId>) {
        if let Some(open) = &mut self.open {
            open.block = block;
        }
    }

    fn begin_function(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let id = instruction.result.unwrap_or_default();
        self.define(instruction, Entity::Other)?;
        let Entity::Signature(result, parameters) = self.entity(instruction.words[1])?.clone()
        else {
            return Err(invalid!("its type is not a function type"));
        };
        require!(
            self.ty(instruction.result_type.unwrap_or_default())? == result,
            "its result type is not that of its function type"
        );
        let (name, decorations) = self.annotations.take_for_value(id)?;
        let control = FunctionControl::from_bits_retain(instruction.words[0]);
        let handle = self.function(id)?;
        self.module.functions[handle] =
            Function { name, decorations, control, ..Function::new(result) };
        self.open = Some(Open {
            handle,
            parameters,
            labels: BTreeMap::new(),
            block: None,
            phis: Vec::new(),
            undefined: Vec::new(),
        });
        Ok(())
    }

    fn end_function(&mut self) -> Result<(), Error> {
        let phis = self.open.as_mut().map(|open| std::mem::take(&mut open.phis));
        for (phi, instruction) in phis.unwrap_or_default() {
            let pairs = instruction.words.as_chunks().0.iter();
            let incoming = pairs
                .map(|&[value, parent]| Ok((self.label(parent), self.value(value)?)))
                .collect::<Result<_, _>>();
            self.module[phi].def = Def::Phi(incoming.map_err(|error| at(&instruction, error))?);
        }
        let Some(open) = self.open.take() else { return Ok(()) };
        let function = &self.module.functions[open.handle];
        require!(
            function.parameters.len() == open.parameters.len(),
            "the function has fewer parameters than its type"
        );
        require!(
            function.order.len() == function.blocks.len(),
            "the function refers to a label that is none of its blocks"
        );
        self.line = None;
        crate::check::control_flow(&self.module, function, &open.undefined)
    }

    /// The block of this label in the open function, which may come later.
    fn label(&mut self, id: u32) -> BlockId {
        let open = self.open.as_mut().expect("only the instructions of a function have labels");
        let blocks = &mut self.module.functions[open.handle].blocks;
        *open.labels.entry(id).or_insert_with(|| blocks.push(Block::default()))
    }

    fn in_block(
        &mut self,
        instruction: &Instruction<'a>,
        handle: FunctionId,
        block: BlockId,
    ) -> Result<(), Error> {
        let words = instruction.words;
        if is_terminator(instruction.opcode) {
            if crate::Op::from_encoding(Encoding::Core(instruction.opcode)).is_some() {
                let inst =
                    self.operation(Encoding::Core(instruction.opcode), &instruction.operands)?;
                let value = self.add_value(instruction, Def::Inst(inst), Some(handle))?;
                self.module.functions[handle].blocks[block].body.push(value);
            }
            self.module.functions[handle].blocks[block].terminator =
                self.terminator(instruction)?;
            self.set_block(None);
            self.line = None;
            return Ok(());
        }
        let function = &self.module.functions[handle];
        require!(
            function.blocks[block].merge.is_none(),
            "only a terminator may follow a merge instruction"
        );
        if let Some(inst) = self.synonym(instruction, (handle, block))? {
            let value = self.add_value(instruction, Def::Inst(inst), Some(handle))?;
            self.module.functions[handle].blocks[block].body.push(value);
            self.paraphrases.push(value);
            return Ok(());
        }
        let function = &self.module.functions[handle];
        let def = match instruction.opcode {
            Op::Nop => return Ok(()),
            Op::SelectionMerge | Op::LoopMerge => {
                self.module.functions[handle].blocks[block].merge = Some(self.merge(instruction));
                return Ok(());
            }
            Op::Variable | Op::UntypedVariableKHR => {
                require!(
                    function.order.len() == 1 && function.blocks[block].body.is_empty(),
                    "variables must come first in a function's first block"
                );
                let variable =
                    self.add_value(instruction, self.variable(instruction, true)?, Some(handle))?;
                self.module.functions[handle].variables.push(variable);
                return Ok(());
            }
            Op::Phi => Def::Phi(Vec::new()),
            Op::FunctionCall => Def::Call(
                self.function(words[0])?,
                words[1..].iter().map(|&id| self.value(id)).collect::<Result<_, _>>()?,
            ),
            Op::ExtInst => {
                Def::Inst(self.operation(extended(instruction)?, &instruction.operands[2..])?)
            }
            opcode => Def::Inst(self.operation(Encoding::Core(opcode), &instruction.operands)?),
        };
        let value = self.add_value(instruction, def, Some(handle))?;
        self.module.functions[handle].blocks[block].body.push(value);
        if let (Op::Phi, Some(open)) = (instruction.opcode, &mut self.open) {
            open.phis.push((value, instruction.clone()));
        }
        Ok(())
    }

    fn merge(&mut self, instruction: &Instruction) -> Merge {
        let words = instruction.words;
        let merge = self.label(words[0]);
        match instruction.opcode {
            Op::SelectionMerge => {
                Merge::Selection { merge, control: SelectionControl::from_bits_retain(words[1]) }
            }
            _ => Merge::Loop {
                merge,
                continuing: self.label(words[1]),
                control: LoopControl::from_bits_retain(words[2]),
                parameters: words[3..].into(),
            },
        }
    }

    fn terminator(&mut self, instruction: &Instruction) -> Result<Terminator, Error> {
        let words = instruction.words;
        Ok(match instruction.opcode {
            Op::Branch => Terminator::Branch(self.label(words[0])),
            Op::BranchConditional => {
                require!(matches!(words.len(), 3 | 5), "it takes two weights or none");
                Terminator::Conditional {
                    condition: self.value(words[0])?,
                    accept: self.label(words[1]),
                    reject: self.label(words[2]),
                }
            }
            Op::Switch => {
                let (selector, default) = (self.value(words[0])?, self.label(words[1]));
                let cases =
                    instruction.operands[2..].as_chunks().0.iter().map(|[literal, target]| {
                        (
                            instruction.number.map_or(0, |number| number.decode(literal.words)),
                            self.label(target.word()),
                        )
                    });
                Terminator::Switch { selector, default, cases: cases.collect() }
            }
            Op::Return => Terminator::Return(None),
            Op::ReturnValue => Terminator::Return(Some(self.value(words[0])?)),
            _ => Terminator::Unreachable,
        })
    }

    pub(super) fn operation(
        &self,
        encoding: Encoding,
        mut operands: &[Operand],
    ) -> Result<Inst, Error> {
        use crate::Op::*;
        let op = crate::Op::from_encoding(encoding)
            .filter(|op| self.is_graphics || !op.is_for_graphics());
        let op = op.ok_or_else(|| match encoding {
            Encoding::Core(opcode) => unknown(opcode),
            Encoding::Glsl(name) => Error::unsupported(format_args!("GLSL.std.450 {name:?}")),
            Encoding::OpenCl(name) => Error::unsupported(format_args!("OpenCL.std {name:?}")),
        })?;
        let mut inst = Inst::new(op, &[]);
        if matches!(
            op,
            UntypedAccessChainKHR
                | UntypedInBoundsAccessChainKHR
                | UntypedPtrAccessChainKHR
                | UntypedArrayLengthKHR
                | CooperativeMatrixLengthKHR
        ) {
            inst.type_operand =
                operands.split_off_first().map(|operand| self.ty(operand.word())).transpose()?;
        }
        for operand in operands {
            match grammar::is_id(operand.kind) {
                true => inst.args.push(self.value(operand.word())?),
                false => inst.literals.push(operand.word()),
            }
        }
        Ok(inst)
    }
}

fn extended(instruction: &Instruction) -> Result<Encoding, Error> {
    let number = instruction.words[1];
    let encoding = match instruction.set {
        Some(Set::Glsl) => spirv::GlslStd450Op::from_u32(number).map(Encoding::Glsl),
        _ => spirv::OpenclStd100Op::from_u32(number).map(Encoding::OpenCl),
    };
    encoding.ok_or_else(|| invalid!("the set has no instruction {number}"))
}
