//! Writes a solved plan into the program.

use super::{
    Demand, Earlier, Form, Leaf, LeafOrigin, Node, NodeDef, NodeId, Operand, Plan, Stage, require,
};
use crate::{
    config::expression as config, dice::Dice, program::Generator, shape::Shape, swarm::Quirk,
    values::Domain,
};
use assay_ir::{Build, Class, Def, Inst, Op, Types, Value, ValueId, spirv::StorageClass};
use std::collections::BTreeMap;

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
    /// Finds inputs for a plan and writes it. Gives its roots.
    pub fn realize(&mut self, plan: &Plan, demand: Demand) -> Option<Vec<Earlier>> {
        require(self.support.mixes_signs() || plan.can_be_unmixed())?;
        let lanes = self.grid.invocations() as usize;
        let solution = self.solver.solve(plan, demand, lanes, self.dice.fork())?;
        let roots = plan.roots.iter().zip(self.emit(plan, &solution.inputs)).zip(solution.roots);
        let made = |((&root, value), lanes): ((&NodeId, _), _)| Earlier {
            value,
            shape: plan.nodes[root].shape,
            lanes,
        };
        Some(roots.map(made).collect())
    }

    /// An operand for another kind of check: an input, an earlier result or a short expression. If
    /// it is an integer or a Boolean it is exact, so a branch or an address may depend on it.
    pub fn operand(&mut self, shape: Shape, domain: Domain) -> ValueId {
        let stage = self.dice.weighted(config::OPERAND_STAGES);
        self.operand_at(stage, shape, domain)
    }

    pub fn operand_at(&mut self, stage: Stage, shape: Shape, domain: Domain) -> ValueId {
        if stage == Stage::Lane
            && shape.class() == Class::Int
            && !domain.is_binding()
            && let Some(earlier) = self.earlier_integer()
        {
            return self.adapt(earlier, shape);
        }
        let depth = self.dice.weighted(config::OPERAND_DEPTHS);
        let mut plan = self.planner().new_plan();
        let root = self.planner().grow_root(&mut plan, Operand { shape, domain }, depth, stage);
        plan.roots.push(root);
        let demand = if shape.format().is_some() { Demand::Tight } else { Demand::Exact };
        match self.realize(&plan, demand) {
            Some(roots) => roots[0].value,
            None if stage == Stage::Lane => self.draw_lane(shape, domain),
            None if stage == Stage::Uniform => self.draw_uniform(shape, domain),
            None => self.draw_constant(shape, domain),
        }
    }

    /// Sometimes an exact integer of any shape that an earlier check has computed.
    pub fn earlier_integer(&mut self) -> Option<ValueId> {
        require(self.dice.chance(self.swarm.sharing))?;
        let all = Vec::from_iter(self.pool.usable());
        let earlier =
            self.dice.pick_where(&all, |it| it.shape.class() == Class::Int && it.is_exact());
        Some(earlier?.value)
    }

    /// Asks of a result what a compiler may believe that it knows, and outputs the answer.
    pub fn probe(&mut self, subject: Earlier) -> Option<()> {
        let plan = self.planner().probe(subject)?;
        require(plan.takes_earlier_values())?;
        let answer = self.realize(&plan, Demand::Tight)?[0].value;
        self.output(answer);
        Some(())
    }

    fn emit(&mut self, plan: &Plan, inputs: &[Vec<u64>]) -> Vec<ValueId> {
        let mut values = BTreeMap::new();
        for index in plan.live() {
            let (node, bits) = (&plan.nodes[index], &inputs[index]);
            let value = match &node.def {
                NodeDef::Leaf(leaf) => match plan.stands_for(*leaf) {
                    Some(earlier) => earlier.value,
                    None => self.emit_leaf(node.shape, *leaf, bits),
                },
                NodeDef::Apply(form, args) => {
                    self.note_requirements(form.op);
                    let args: Vec<_> = args.iter().map(|arg| values[arg]).collect();
                    self.emit_operation(node, form, args)
                }
            };
            values.insert(index, value);
        }
        plan.roots.iter().map(|root| values[root]).collect()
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
