//! Finds inputs under which a plan is defined and its results are checked.

use super::{
    Demand, Form, LeafOrigin, Node, NodeDef, Plan, Stage,
    trial::{Draw, Rows, Step, Trial},
};
use crate::{config::solve as config, float_controls::FloatControls, shape::Shape};
use assay_ir::{
    Construct, Def, Family, Features, FloatFormat, Inst, Module, Op, ValueId, spirv::StorageClass,
};
use assay_reference::{Choices, Move, Operation, Rules, Scalar};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::rc::Rc;

/// Tries plans out, in a module apart from the program that has its float controls.
pub struct Solver {
    module: Module,
    rules: Rules,
    /// The formats whose NaNs and infinities can be checked.
    with_specials: Vec<FloatFormat>,
    spells_specials: bool,
}

pub(super) struct Solution {
    /// For each leaf its components, invocation after invocation if each has its own.
    pub inputs: Vec<Vec<u64>>,
    /// Likewise for each root, unless only the run decides it.
    pub roots: Vec<Option<Rc<[Scalar]>>>,
}

impl Solver {
    pub fn new(module: &Module, features: &Features, floats: &FloatControls) -> Self {
        Self {
            rules: Rules::new(module, &module.entry_points[0], features, Choices::default()),
            module: module.clone(),
            with_specials: FloatFormat::ALL
                .into_iter()
                .filter(|&it| floats.keeps_specials(it))
                .collect(),
            spells_specials: features.takes(Construct::NonFiniteConstant),
        }
    }

    pub(super) fn solve(
        &mut self,
        plan: &Plan,
        demand: Demand,
        invocations: usize,
        dice: Xoshiro256PlusPlus,
    ) -> Option<Solution> {
        let single = plan.one_component();
        let passes = if single.is_some() { plan.nodes[0].shape.components() } else { 1 };
        let tried = single.as_ref().unwrap_or(plan);
        let steps = self.steps(tried);
        let draws = self.draws(tried, &steps);
        let varies = plan.nodes.iter().any(|node| node.stage == Stage::Lane);
        let lanes = if varies { invocations } else { 1 };
        let widest = plan.nodes.iter().map(|node| node.shape.components()).max().unwrap_or(1);
        let mut trial = Trial::new(tried, demand, steps, draws, dice);
        let mut columns: Vec<Rows> = Vec::new();
        for pass in 0..passes {
            let fresh = config::FRESH_COMPONENTS.div_ceil(widest);
            columns.push(trial.rows(columns.first(), pass, lanes, fresh)?);
        }
        let mut inputs = vec![Vec::new(); plan.nodes.len()];
        for draw in &trial.draws {
            for lane in 0..if draw.leaf.source == LeafOrigin::Lane { lanes } else { 1 } {
                for rows in &columns {
                    inputs[draw.node].extend(&rows.bits(lane)[draw.place.clone()]);
                }
            }
        }
        let is_known =
            !plan.takes_earlier_values() || plan.earlier.iter().all(|it| it.lanes.is_some());
        let values = |&root: &usize| {
            let place = &trial.steps[root].value;
            let rows = (0..lanes).flat_map(|lane| columns.iter().map(move |it| it.scalars(lane)));
            is_known.then(|| rows.flat_map(|row| &row[place.clone()]).copied().collect())
        };
        Some(Solution { inputs, roots: plan.roots.iter().map(values).collect() })
    }

    /// The leaves that are free, with those that all invocations share first.
    fn draws(&self, plan: &Plan, steps: &[Step]) -> Vec<Draw> {
        let mut draws = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate() {
            let NodeDef::Leaf(leaf) = node.def else { continue };
            if plan.given(leaf).is_some() {
                continue;
            }
            let kept = |format| self.with_specials.contains(&format);
            let spelled = node.stage != Stage::Specialized || self.spells_specials;
            let finite = !(spelled && node.shape.format().is_some_and(kept));
            let place = steps[index].value.clone();
            draws.push(Draw { node: index, leaf, scalar: node.shape.scalar, finite, place });
        }
        draws.sort_by_key(|draw| draw.leaf.source == LeafOrigin::Lane);
        draws
    }

    fn steps(&mut self, plan: &Plan) -> Vec<Step> {
        let (mut steps, mut values, mut end) = (Vec::new(), Vec::new(), 0);
        for node in &plan.nodes {
            let ty = node.shape.intern(&mut self.module.types);
            let pointer = self.pointer_to(node.shape);
            let value = self.module.add(ty, Def::Inst(Inst::new(Op::Load, &[pointer])));
            let moved = Move::prepare(&self.module, value, node.shape.scalar, &self.rules);
            let (mut length, mut skipped, mut operation) = (node.shape.components(), 0, None);
            if let NodeDef::Apply(form, args) = &node.def {
                if let Some(pair) = form.pair {
                    length = pair.shapes[0].components() + pair.shapes[1].components();
                    skipped = pair.taken * pair.shapes[0].components();
                }
                operation =
                    self.operation(node, form, args.iter().map(|&arg| values[arg]).collect());
            }
            values.push(value);
            let value = end + skipped..end + skipped + node.shape.components();
            steps.push(Step { operation, moved, results: end..end + length, value });
            end += length;
        }
        steps
    }

    fn pointer_to(&mut self, shape: Shape) -> ValueId {
        let data = shape.intern(&mut self.module.types);
        let ty = self.module.types.pointer(StorageClass::Function, data);
        self.module.add(ty, Def::Variable { data: Some(data), initializer: None })
    }

    fn operation(&mut self, node: &Node, form: &Form, mut args: Vec<ValueId>) -> Option<Operation> {
        if form.op.row().family == Family::Composite {
            return None;
        }
        if let Some(pair) = form.pair.filter(|pair| pair.through_pointer) {
            args.push(self.pointer_to(pair.shapes[1]));
        }
        let value = form.value(node, &args, &mut self.module.types);
        let value = self.module.values.push(value);
        Some(Operation::prepare(&self.module, value, &self.rules))
    }
}

impl Plan {
    /// The same plan for one component, if no component depends on another. Solving that for each
    /// is far likelier to succeed than solving for all at once.
    fn one_component(&self) -> Option<Self> {
        let count = self.nodes[0].shape.count;
        let mut plan = self.clone();
        for node in &mut plan.nodes {
            if node.shape.count != count || node.shape.is_matrix() {
                return None;
            }
            node.shape.count = 1;
            if let NodeDef::Apply(form, _) = &mut node.def {
                if mixes_components(form.op) {
                    return None;
                }
                form.pair
                    .iter_mut()
                    .flat_map(|pair| &mut pair.shapes)
                    .for_each(|shape| shape.count = 1);
            }
        }
        Some(plan)
    }
}

fn mixes_components(op: Op) -> bool {
    use Op::*;
    op.row().family == Family::Composite
        || matches!(op, GlslNormalize | GlslReflect | GlslCross | GlslFaceForward)
        // The scalar form of `select` reads its condition differently.
        || matches!(op, ClNormalize | ClFastNormalize | ClCross | ClSelect)
}
