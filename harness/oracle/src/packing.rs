//! Typed packing: bits that change shape and kind in one instruction.
//!
//! SPIR-V can cast a double to two signed words, or pack floats into a signed one. A language such as GLSL
//! has words only for packing unsigned integers, and for changing the kind of each component.

use crate::signs;
use assay_ir::{Def, Inst, Module, Op, ScalarType, Signature, Value, ValueId};

type Shape = (ScalarType, u32);

pub fn is_typed(module: &Module, value: &Value) -> bool {
    let packs_with_sign = value.inst().is_some_and(|inst| is_pack(inst.op))
        && signs::Typing::of(module, value).is_some_and(|it| it.is_mixed());
    packs_with_sign || typed_bitcast(module, value).is_some()
}

/// Spells each such instruction out in steps that change one thing.
pub fn untype(module: &mut Module) {
    signs::unmix_only(module, is_pack);
    for function in module.reachable_functions() {
        for block in module.functions[function].order.clone() {
            let mut steps = Steps { module, body: Vec::new() };
            for value in steps.module.functions[function].blocks[block].body.clone() {
                if let Some((operand, from, to)) = typed_bitcast(steps.module, &steps.module[value])
                {
                    let bits = steps.cast(operand, unsigned(from));
                    let bits = steps.reshape(bits, unsigned(from), unsigned(to));
                    let last = if to == unsigned(to) { Op::CopyObject } else { Op::Bitcast };
                    steps.module[value].def = Def::Inst(Inst::new(last, &[bits]));
                }
                steps.body.push(value);
            }
            module.functions[function].blocks[block].body = steps.body;
        }
    }
}

fn is_pack(op: Op) -> bool {
    matches!(op.row().signature, Signature::Pack(_) | Signature::Unpack(_))
}

fn unsigned((scalar, count): Shape) -> Shape {
    (ScalarType::unsigned(scalar.bits()), count)
}

/// The operand, its shape and that of the result.
fn typed_bitcast(module: &Module, value: &Value) -> Option<(ValueId, Shape, Shape)> {
    let &operand = value.inst().filter(|inst| inst.op == Op::Bitcast)?.args.first()?;
    let (from, to) = (module.shape(operand)?, module.types.shape(value.ty)?);
    let is_typed = match (from, to) {
        ((ScalarType::Float(a), _), (ScalarType::Float(b), _)) => a != b,
        _ if from.1 == to.1 => false,
        _ => from.1.min(to.1) > 1 || (from, to) != (unsigned(from), unsigned(to)),
    };
    is_typed.then_some((operand, from, to))
}

/// A block that is being written again.
struct Steps<'m> {
    module: &'m mut Module,
    body: Vec<ValueId>,
}

impl Steps<'_> {
    fn add(&mut self, (scalar, count): Shape, inst: Inst) -> ValueId {
        let ty = self.module.types.vector(scalar, count);
        let value = self.module.values.push(Value::new(ty, Def::Inst(inst)));
        self.body.push(value);
        value
    }

    fn cast(&mut self, value: ValueId, to: Shape) -> ValueId {
        match self.module.shape(value) == Some(to) {
            true => value,
            false => self.add(to, Inst::new(Op::Bitcast, &[value])),
        }
    }

    /// Between two vectors, it goes by each component of the shorter.
    fn reshape(&mut self, value: ValueId, from: Shape, to: Shape) -> ValueId {
        let pieces = from.1.min(to.1);
        if pieces == 1 || from == to {
            return self.cast(value, to);
        }
        let (given, made) = ((from.0, from.1 / pieces), (to.0, to.1 / pieces));
        let parts = Vec::from_iter((0..pieces).map(|piece| {
            let places = Vec::from_iter(piece * given.1..(piece + 1) * given.1);
            let part = match given.1 {
                1 => Inst::with_literals(Op::CompositeExtract, &[value], &places),
                _ => Inst::with_literals(Op::VectorShuffle, &[value, value], &places),
            };
            let part = self.add(given, part);
            self.cast(part, made)
        }));
        self.add(to, Inst::new(Op::CompositeConstruct, &parts))
    }
}
