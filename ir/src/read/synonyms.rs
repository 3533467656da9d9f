//! Instructions of extensions that say what others can, and are read as those.

use super::Reader;
use crate::{
    BlockId, Def, Error, FunctionId, Inst, Length, Op, Operands, ScalarType, Type, TypeId, ValueId,
    binary::Instruction,
    error::{invalid, require},
    grammar::Set,
};
use spirv::{Op as Core, Scope, SpvAmdShaderTrinaryMinmaxOp as Trinary};

/// What fits in the instruction that spells a composite out.
const MOST_PARTS: u64 = 65_532;
/// Of all the replicated composites of a module together.
pub(super) const MOST_REPLICAS: u64 = 1 << 20;

/// The subgroup operation that one of SPV_KHR_shader_ballot or SPV_KHR_subgroup_vote became.
fn successor(opcode: Core) -> Option<Op> {
    Some(match opcode {
        Core::SubgroupBallotKHR => Op::GroupNonUniformBallot,
        Core::SubgroupFirstInvocationKHR => Op::GroupNonUniformBroadcastFirst,
        Core::SubgroupReadInvocationKHR => Op::GroupNonUniformBroadcast,
        Core::SubgroupAllKHR => Op::GroupNonUniformAll,
        Core::SubgroupAnyKHR => Op::GroupNonUniformAny,
        Core::SubgroupAllEqualKHR => Op::GroupNonUniformAllEqual,
        _ => return None,
    })
}

/// Whether the opcode needs a capability that its reading does not show.
pub(crate) fn is_synonym(opcode: Core) -> bool {
    successor(opcode).is_some()
        || matches!(
            opcode,
            Core::ConstantCompositeReplicateEXT
                | Core::SpecConstantCompositeReplicateEXT
                | Core::CompositeConstructReplicateEXT
        )
}

impl Reader<'_> {
    /// `None` unless the instruction is a synonym. What must come before it is added to the block.
    pub(super) fn synonym(
        &mut self,
        instruction: &Instruction,
        block: (FunctionId, BlockId),
    ) -> Result<Option<Inst>, Error> {
        Ok(Some(match successor(instruction.opcode) {
            Some(op) => self.subgroup_operation(op, instruction, block)?,
            None if instruction.set == Some(Set::TrinaryMinMax) => {
                self.trinary(instruction, block)?
            }
            None if instruction.opcode == Core::CompositeConstructReplicateEXT => {
                Inst::new(Op::CompositeConstruct, &self.replicas(instruction)?)
            }
            None => return Ok(None),
        }))
    }

    /// The parts of a composite of SPV_EXT_replicated_composites.
    pub(super) fn replicas(&mut self, instruction: &Instruction) -> Result<Operands, Error> {
        let count = match &self.module.types[self.result_type(instruction)?] {
            &Type::Vector { count, .. } | &Type::Matrix { columns: count, .. } => count.into(),
            &Type::Array { length: Length::Fixed(count), .. } => count,
            Type::Array { length: Length::Specialized(_), .. } => {
                return Err(Error::unsupported("a replicated array of specialized length"));
            }
            Type::Struct { members, .. } => members.len() as u64,
            Type::CooperativeMatrix { .. } => 1,
            _ => return Err(invalid!("its type must be a composite")),
        };
        if count > MOST_PARTS.min(self.replicas_left) {
            return Err(Error::unsupported(format_args!(
                "replicated composites of more than {MOST_PARTS} parts, or {MOST_REPLICAS} in all"
            )));
        }
        self.replicas_left -= count;
        Ok(Operands::from_elem(self.value(instruction.words[0])?, count as usize))
    }

    fn subgroup_operation(
        &mut self,
        op: Op,
        instruction: &Instruction,
        block: (FunctionId, BlockId),
    ) -> Result<Inst, Error> {
        let mut inst = Inst::new(op, &self.values(instruction.words)?);
        inst.args.insert(0, self.module.constant(ScalarType::U32, Scope::Subgroup as u64));
        // Only the successors insist on unsigned lanes and ballots.
        if let Some(lane) = inst.args.get_mut(2) {
            let unsigned = self.module.types.scalar(ScalarType::U32);
            if self.module.shape(*lane) == Some((ScalarType::signed(32), 1)) {
                *lane = self.step(instruction, block, unsigned, Inst::new(Op::Bitcast, &[*lane]));
            }
        }
        let result = self.module.types.shape(self.result_type(instruction)?);
        if op == Op::GroupNonUniformBallot && result == Some((ScalarType::signed(32), 4)) {
            let unsigned = self.module.types.vector(ScalarType::U32, 4);
            return Ok(Inst::new(Op::Bitcast, &[self.step(instruction, block, unsigned, inst)]));
        }
        Ok(inst)
    }

    fn trinary(
        &mut self,
        instruction: &Instruction,
        block: (FunctionId, BlockId),
    ) -> Result<Inst, Error> {
        use Trinary::*;
        let number = instruction.words[1];
        let which = Trinary::from_u32(number)
            .ok_or_else(|| invalid!("the set has no instruction {number}"))?;
        let (min, max) = match which {
            FMin3AMD | FMax3AMD | FMid3AMD => (Op::GlslFMin, Op::GlslFMax),
            UMin3AMD | UMax3AMD | UMid3AMD => (Op::GlslUMin, Op::GlslUMax),
            SMin3AMD | SMax3AMD | SMid3AMD => (Op::GlslSMin, Op::GlslSMax),
        };
        let operands = self.values(&instruction.words[2..])?;
        require!(operands.len() == 3, "it takes three operands");
        let ([x, y, z], ty) = ([0, 1, 2].map(|at| operands[at]), self.result_type(instruction)?);
        let mut step = |op, args: [_; 2]| self.step(instruction, block, ty, Inst::new(op, &args));
        Ok(match which {
            FMin3AMD | UMin3AMD | SMin3AMD => Inst::new(min, &[step(min, [x, y]), z]),
            FMax3AMD | UMax3AMD | SMax3AMD => Inst::new(max, &[step(max, [x, y]), z]),
            FMid3AMD | UMid3AMD | SMid3AMD => {
                let (lower, upper) = (step(min, [x, y]), step(max, [x, y]));
                Inst::new(max, &[lower, step(min, [upper, z])])
            }
        })
    }

    fn result_type(&self, instruction: &Instruction) -> Result<TypeId, Error> {
        self.ty(instruction.result_type.unwrap_or_default())
    }

    fn values(&self, ids: &[u32]) -> Result<Operands, Error> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    /// A value on the way to the instruction's own.
    fn step(
        &mut self,
        instruction: &Instruction,
        (function, block): (FunctionId, BlockId),
        ty: TypeId,
        inst: Inst,
    ) -> ValueId {
        let value = self.module.add(ty, Def::Inst(inst));
        self.module[value].origin =
            Some(crate::Origin { word_offset: instruction.offset, result_id: instruction.result });
        self.module[value].line = self.line.clone();
        self.module.functions[function].blocks[block].body.push(value);
        self.paraphrases.push(value);
        value
    }
}
