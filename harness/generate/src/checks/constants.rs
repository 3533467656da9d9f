//! Constant aggregates: look-up tables, and composites that specialization takes apart.

use super::tree::{PathStep, Tree};
use crate::{
    config::layout as config, dice::Dice, expression::Stage, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{Build, Def, Inst, Op, TypeId, ValueId, spirv::StorageClass};

impl Generator<'_> {
    /// A constant of this tree, with specialization constants among its leaves if the case has any.
    fn tree_constant(&mut self, tree: &Tree) -> ValueId {
        let parts: Vec<_> = match *tree {
            Tree::Leaf(shape) if shape.is_matrix() => (0..shape.columns)
                .map(|_| self.draw_constant(shape.column(), Domain::Any))
                .collect(),
            Tree::Leaf(shape) if self.swarm.spec_constants && self.dice.coin() => {
                return self.operand_at(Stage::Specialized, shape, Domain::Any);
            }
            Tree::Leaf(shape) => return self.draw_constant(shape, Domain::Any),
            _ => tree.parts().into_iter().map(|part| self.tree_constant(part)).collect(),
        };
        let ty = self.lay_out(tree, false).ty;
        let null = self.dice.chance(config::NULL_PART);
        self.module.add(ty, if null { Def::Null } else { Def::Composite(parts.into()) })
    }

    /// A table in a variable, read at computed indices.
    pub(super) fn lookup_check(&mut self) -> Option<String> {
        let tree = self.draw_tree(config::MOST_LEAVES);
        let table = self.tree_constant(&tree);
        let ty = self.module[table].ty;
        let constant_memory = !self.support.is_vulkan() && self.dice.coin();
        let class =
            if constant_memory { StorageClass::UniformConstant } else { self.private_class() };
        let initialized = constant_memory || self.dice.coin();
        let variable = self.variable(class, ty, initialized.then_some(table));
        if !initialized {
            let stored = self.perhaps_chosen(&tree, table);
            self.store(variable, stored);
        }
        for _ in 0..self.dice.within(config::WRITES) {
            let (path, part) = tree.draw_path(&mut self.dice, true);
            let (indices, ty) = (self.indices(&path), self.lay_out(&part, false).ty);
            let pointer = self.chain(variable, &indices, ty);
            let value = self.load(pointer);
            self.output(value);
        }
        Some("table".to_owned())
    }

    /// The aggregate, or a choice between it and another.
    fn perhaps_chosen(&mut self, tree: &Tree, value: ValueId) -> ValueId {
        if self.dice.coin() {
            return value;
        }
        let (other, condition) =
            (self.tree_constant(tree), self.draw_input(Shape::BOOL, Domain::Any));
        match self.support.since(4) && self.dice.coin() {
            true => self.inst(self.module[value].ty, Op::Select, &[condition, value, other], &[]),
            false => self.either(condition, other, |_| value),
        }
    }

    /// Replaces one part of a constant aggregate, and reads that part and others.
    pub(super) fn constant_parts_check(&mut self) -> Option<String> {
        let tree = self.draw_tree(config::MOST_LEAVES);
        let mut whole = self.tree_constant(&tree);
        let early = self.support.allows(Op::CompositeInsert, Stage::Specialized)
            && self.swarm.spec_constants;
        for writes in [true, false, false] {
            let (path, part) = tree.draw_path(&mut self.dice, true);
            let literals = self.literal_indices(&path);
            if writes {
                let new = self.tree_constant(&part);
                let insert = Inst::with_literals(Op::CompositeInsert, &[new, whole], &literals);
                whole = self.inst_at(early, self.module[whole].ty, insert);
            }
            let ty = self.lay_out(&part, false).ty;
            let read = self.inst_at(
                early,
                ty,
                Inst::with_literals(Op::CompositeExtract, &[whole], &literals),
            );
            self.output(read);
        }
        Some("parts of a constant".to_owned())
    }

    fn inst_at(&mut self, specialization: bool, ty: TypeId, inst: Inst) -> ValueId {
        match specialization {
            true => self.module.add(ty, Def::SpecOp(inst)),
            false => self.inst(ty, inst.op, &inst.args, &inst.literals),
        }
    }

    /// Constant indices that follow a path.
    pub(super) fn literal_indices(&mut self, path: &[PathStep]) -> Vec<u32> {
        let literal = |turn: &PathStep| match *turn {
            PathStep::Member(member) => member,
            PathStep::Element(length) => self.dice.within(0..=length - 1),
        };
        path.iter().map(literal).collect()
    }
}
