//! Writes a solved plan into the program.

use super::{Form, Leaf, LeafOrigin, Node, NodeDef, Plan, Stage, solve::Inputs};
use crate::{dice::Dice, program::Generator, shape::Shape, swarm::Quirk};
use assay_ir::{Build, Def, Inst, Op, Types, Value, ValueId, spirv::StorageClass};

impl Form {
    /// The instruction of a node, not yet in any block.
    pub(super) fn value(&self, node: &Node, args: &[ValueId], types: &mut Types) -> Value {
        let inst = Inst::with_literals(self.op, args, &self.literals);
        let def =
            if node.stage == Stage::Specialized { Def::SpecOp(inst) } else { Def::Inst(inst) };
        let mut value = Value::new(self.result_type(node.shape, types), def);
        value.decorations.clone_from(&self.decorations);
        value
    }
}

impl Generator<'_> {
    /// Gives the values of the plan's roots.
    pub(super) fn emit(&mut self, plan: &Plan, inputs: &Inputs) -> Vec<ValueId> {
        let mut values: Vec<ValueId> = Vec::new();
        for (node, bits) in plan.nodes.iter().zip(inputs) {
            let value = match &node.def {
                NodeDef::Leaf(leaf) => self.emit_leaf(node.shape, *leaf, bits),
                NodeDef::Apply(form, args) => {
                    self.note_requirements(form.op);
                    let args: Vec<_> = args.iter().map(|&arg| values[arg]).collect();
                    self.emit_operation(node, form, args)
                }
            };
            values.push(value);
        }
        plan.roots.iter().map(|&root| values[root]).collect()
    }

    fn emit_leaf(&mut self, shape: Shape, leaf: Leaf, bits: &[u64]) -> ValueId {
        match leaf.source {
            LeafOrigin::Lane => self.lane_input(shape, bits),
            LeafOrigin::Uniform => self.uniform_input(shape, bits),
            LeafOrigin::Constant
                if bits.iter().all(|&bits| bits == 0) && self.swarm.is(Quirk::NullConstants) =>
            {
                let ty = self.ty(shape);
                self.module.add(ty, Def::Null)
            }
            LeafOrigin::Constant => self.constant(shape, bits),
            LeafOrigin::SpecConstant => {
                let specialized = self.dice.below(bits.len());
                let part = |(index, &bits): (usize, &u64)| match index == specialized
                    || self.dice.coin()
                {
                    true => self.spec_constant(shape.scalar, bits, u64::from(bits != 1)),
                    false => self.module.constant(shape.scalar, bits),
                };
                let parts: Vec<_> = bits.iter().enumerate().map(part).collect();
                self.composite(shape, &parts)
            }
        }
    }

    fn emit_operation(&mut self, node: &Node, form: &Form, mut args: Vec<ValueId>) -> ValueId {
        if node.stage == Stage::Specialized {
            self.size += 1;
            let value = form.value(node, &args, &mut self.module.types);
            return self.module.values.push(value);
        }
        for arg in &mut args {
            *arg = self.maybe_detour(*arg);
        }
        if self.wants_outline() {
            return self
                .outline(&args, |g, args| Some(g.emit_instruction(node, form, args.to_vec())));
        }
        self.emit_instruction(node, form, args)
    }

    fn emit_instruction(&mut self, node: &Node, form: &Form, mut args: Vec<ValueId>) -> ValueId {
        let second = form.pair.filter(|pair| pair.through_pointer).map(|pair| {
            let ty = self.ty(pair.shapes[1]);
            self.variable(StorageClass::Function, ty, None)
        });
        args.extend(second);
        let value = form.value(node, &args, &mut self.module.types);
        let result = self.place(value);
        match (form.pair, second) {
            (Some(pair), None) => {
                let ty = self.ty(node.shape);
                self.inst(ty, Op::CompositeExtract, &[result], &[pair.taken as u32])
            }
            (Some(pair), Some(variable)) if pair.taken == 1 => self.load(variable),
            _ => result,
        }
    }
}
