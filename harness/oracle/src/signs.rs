//! Mixed signedness: integer types whose declared signs disagree with the opcode, or with each other.
//!
//! SPIR-V lets the opcode alone decide, but a tool with a typed language inside may go by the types.

use assay_ir::{
    Class, Def, Environment, Family, Inst, Module, Op, ScalarType, Signature, TypeId, Value,
    ValueId,
};

/// The scalar types of an instruction's operands and result. Any other type is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typing {
    pub op: Op,
    pub operands: Vec<Option<ScalarType>>,
    pub result: Option<ScalarType>,
}

impl Typing {
    /// `None` for what is no instruction, and in a kernel, whose types have no sign.
    pub fn of(module: &Module, value: &Value) -> Option<Self> {
        let inst = value.inst().filter(|_| module.environment() == Environment::Vulkan)?;
        let scalar = |ty| module.types.shape(ty).map(|(scalar, _)| scalar);
        let operands = inst.args.iter().map(|&arg| scalar(module[arg].ty)).collect();
        Some(Self { op: inst.op, operands, result: scalar(value.ty) })
    }

    pub fn is_mixed(&self) -> bool {
        self.unmixed() != *self
    }

    /// The same widths, with signs that agree. Counts, offsets and scopes stay as they are.
    fn unmixed(&self) -> Self {
        let op = self.op;
        let data = Vec::from_iter((0..self.operands.len()).filter(|&at| is_data(op, at)));
        let Some(&first) = data.first() else { return self.clone() };
        let is_packing = matches!(op.row().signature, Signature::Pack(_) | Signature::Unpack(_));
        let common = (op.operand_is_signed(first).or(is_packing.then_some(false)))
            .or(declared_sign(self.result))
            .or(declared_sign(self.operands[first]));
        let mut operands = self.operands.clone();
        for at in data {
            operands[at] = operands[at].map(|ty| ty.read_as(op.operand_is_signed(at).or(common)));
        }
        Self { op, operands, result: self.result.map(|ty| ty.read_as(common)) }
    }
}

pub fn are_mixed_in(module: &Module) -> bool {
    let is_mixed = |value| Typing::of(module, &module[value]).is_some_and(|it| it.is_mixed());
    module.reachable_values().into_iter().any(is_mixed)
}

/// Puts casts around each mixed instruction, as a front end would. Constants, atomics and
/// instructions that give a struct can have none, and stay as they are.
pub fn unmix(module: &mut Module) {
    unmix_only(module, |_| true);
}

pub(crate) fn unmix_only(module: &mut Module, is_chosen: fn(Op) -> bool) {
    for function in module.reachable_functions() {
        for block in module.functions[function].order.clone() {
            let mut body = Vec::new();
            for value in module.functions[function].blocks[block].body.clone() {
                let can_be_cast = |it: &Typing| {
                    is_chosen(it.op)
                        && it.is_mixed()
                        && it.result.is_some()
                        && it.op.row().family != Family::Atomic
                };
                if let Some(typing) = Typing::of(module, &module[value]).filter(can_be_cast) {
                    body.extend(retype(module, value, &typing.unmixed()));
                }
                body.push(value);
            }
            module.functions[function].blocks[block].body = body;
        }
    }
}

/// The value keeps its type, if need be as the cast of a new instruction. Gives what must go before it.
fn retype(module: &mut Module, value: ValueId, typing: &Typing) -> Vec<ValueId> {
    let cast = |ty, operand| Value::new(ty, Def::Inst(Inst::new(Op::Bitcast, &[operand])));
    let (mut edited, mut before) = (module[value].clone(), Vec::new());
    let Def::Inst(inst) = &mut edited.def else { return before };
    for (arg, &scalar) in inst.args.iter_mut().zip(&typing.operands) {
        if let Some(ty) = other_type(module, *arg, scalar) {
            *arg = module.values.push(cast(ty, *arg));
            before.push(*arg);
        }
    }
    if let Some(ty) = other_type(module, value, typing.result) {
        let own = std::mem::replace(&mut edited.ty, ty);
        let computed = module.values.push(edited);
        before.push(computed);
        edited = cast(own, computed);
    }
    module[value] = edited;
    before
}

/// The value's type with this scalar, unless it has that already.
fn other_type(module: &mut Module, value: ValueId, scalar: Option<ScalarType>) -> Option<TypeId> {
    let (own, count) = module.shape(value)?;
    Some(module.types.vector(scalar.filter(|&scalar| scalar != own)?, count))
}

fn declared_sign(ty: Option<ScalarType>) -> Option<bool> {
    match ty? {
        ScalarType::Int { signed, .. } => Some(signed),
        _ => None,
    }
}

/// Whether the operation computes with this operand.
fn is_data(op: Op, position: usize) -> bool {
    use {Op::*, Signature::*};
    match (op, op.row().signature) {
        _ if op.row().family == Family::Atomic => {
            position == 3 && op.operand_is_signed(position).is_some()
        }
        (Bitcast, _) => false,
        (SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat, _) => true,
        (BitFieldSExtract | BitFieldUExtract, _) | (_, Shift) => position == 0,
        (_, Scan(Class::Int) | FloatAndInt) => position == 1,
        (_, Same(Class::Int, _) | Compare(Class::Int) | Convert(..) | Extended) => true,
        (_, Pack(_) | Unpack(_)) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_held_to_its_opcode_and_a_count_is_not() {
        let [int, uint, float] = [ScalarType::signed(32), ScalarType::U32, ScalarType::F32];
        for (op, operands, result, is_mixed) in [
            (Op::SDiv, &[int, int][..], int, false),
            (Op::SDiv, &[uint, uint], uint, true),
            (Op::IAdd, &[uint, uint], uint, false),
            (Op::IAdd, &[int, uint], int, true),
            (Op::IEqual, &[uint, int], ScalarType::Bool, true),
            (Op::ULessThan, &[int, int], ScalarType::Bool, true),
            (Op::ShiftRightLogical, &[uint, int], uint, false),
            (Op::ConvertFToS, &[float], uint, true),
            (Op::ConvertUToF, &[int], float, true),
            (Op::Bitcast, &[int], uint, false),
        ] {
            let operands = operands.iter().copied().map(Some).collect();
            let typing = Typing { op, operands, result: Some(result) };
            assert_eq!(typing.is_mixed(), is_mixed, "{typing:?}");
            assert!(!typing.unmixed().is_mixed(), "{typing:?}");
        }
    }
}
