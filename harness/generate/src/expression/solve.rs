//! Searches for inputs under which a plan is defined and its results are checked.

use super::{Form, Leaf, LeafOrigin, Node, NodeDef, Plan, Stage, composite};
use crate::{
    config::solve as config,
    dice::Dice,
    program::Generator,
    shape::Shape,
    values::{self, Domain},
};
use assay_ir::{
    Class, Construct, Def, Family, Features, FloatFormat, Inst, Module, Op, ScalarType, Signature,
    ValueId, spirv::StorageClass,
};
use assay_reference::{Choices, Move, Operation, Rules, Scalar, Tightness};
use rand_xoshiro::Xoshiro256PlusPlus;
use smallvec::SmallVec;
use std::ops::Range;

/// What the results of a plan must be, in every invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Only free of undefined behaviour, which still finds crashes.
    Defined,
    /// Exact, or within bounds.
    Tight,
    Exact,
}

/// A module apart from the program, with its float controls, in which plans are tried out.
pub struct TrialModule {
    module: Module,
    rules: Rules,
}

/// For each leaf its components, invocation after invocation if each has its own.
pub type Inputs = Vec<Vec<u64>>;

/// A node, ready to be evaluated.
struct Step {
    operation: Option<Operation>,
    /// What loading, storing or copying may do to the node's value.
    moved: Option<Move>,
    /// Where all of its results are kept.
    results: Range<usize>,
    /// Where its value is among them.
    value: Range<usize>,
}

/// A leaf, ready to be drawn.
struct Draw {
    node: usize,
    leaf: Leaf,
    scalar: ScalarType,
    finite: bool,
    place: Range<usize>,
}

struct Trial<'a> {
    plan: &'a Plan,
    demand: Demand,
    /// Any input will do, so nothing need be evaluated.
    total: bool,
    steps: Vec<Step>,
    /// Those that all invocations share come first.
    draws: Vec<Draw>,
    /// The bits of the leaves, at the places of their values.
    bits: Vec<u64>,
    scalars: Vec<Scalar>,
    dice: Xoshiro256PlusPlus,
}

impl TrialModule {
    pub fn new(module: &Module, features: &Features) -> Self {
        let rules = Rules::new(module, &module.entry_points[0], features, Choices::default());
        Self { module: module.clone(), rules }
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

    fn is_total(&self) -> bool {
        self.nodes.iter().all(|node| match &node.def {
            _ if node.shape.class() == Class::Float => false,
            NodeDef::Leaf(_) => true,
            NodeDef::Apply(form, _) => {
                let row = form.op.row();
                let plain = row.signature != Signature::Own || form.op == Op::Select;
                plain && row.hazard.is_none() && form.decorations.is_empty()
            }
        })
    }
}

fn mixes_components(op: Op) -> bool {
    use Op::*;
    op.row().family == Family::Composite
        || matches!(op, GlslNormalize | GlslReflect | GlslCross | GlslFaceForward)
        // The scalar form of `select` reads its condition differently.
        || matches!(op, ClNormalize | ClFastNormalize | ClCross | ClSelect)
}

impl Trial<'_> {
    fn holds(&mut self) -> bool {
        self.total || self.evaluate().is_some() && self.meets_demand()
    }

    fn evaluate(&mut self) -> Option<()> {
        for (node, step) in self.plan.nodes.iter().zip(&self.steps) {
            let (earlier, out) = self.scalars[..step.results.end].split_at_mut(step.results.start);
            match &node.def {
                NodeDef::Leaf(_) => {
                    let bits = &self.bits[step.value.clone()];
                    out.iter_mut().zip(bits).for_each(|(out, &bits)| *out = Scalar::exact(bits));
                }
                NodeDef::Apply(form, args) => {
                    let mut args: SmallVec<[&[Scalar]; 4]> =
                        args.iter().map(|&arg| &earlier[self.steps[arg].value.clone()]).collect();
                    if form.pair.is_some_and(|pair| pair.through_pointer) {
                        args.push(&[]);
                    }
                    match &step.operation {
                        Some(operation) => operation.evaluate(&args, out).ok()?,
                        None => composite::evaluate(form, &args, out)?,
                    }
                }
            }
            if let Some(moved) = &step.moved {
                let value = &mut self.scalars[step.value.clone()];
                value.iter_mut().for_each(|scalar| *scalar = moved.apply(*scalar));
            }
        }
        Some(())
    }

    fn meets_demand(&self) -> bool {
        self.plan.roots.iter().all(|&root| {
            let ty = self.plan.nodes[root].shape.scalar;
            self.scalars[self.steps[root].value.clone()].iter().all(|scalar| match self.demand {
                Demand::Defined => true,
                Demand::Tight => scalar.tightness(ty) != Tightness::Unchecked,
                Demand::Exact => scalar.is_exact(),
            })
        })
    }

    /// Draws new bits for the leaves that `wanted` picks.
    fn redraw(&mut self, wanted: impl Fn(Leaf) -> bool, tame: bool) {
        for (index, draw) in self.draws.iter().enumerate().filter(|(_, draw)| wanted(draw.leaf)) {
            let mut domain = draw.leaf.domain;
            if tame && !domain.is_binding() && self.dice.chance(config::TAMED_LEAF) {
                domain = Domain::Tame;
            }
            // Equal and nearly equal operands are where comparisons and cancellation go wrong.
            let model = (!domain.is_binding() && !tame && self.dice.chance(config::ECHO))
                .then(|| &self.draws[self.dice.below(index.max(1))])
                .filter(|model| {
                    model.node != draw.node && model.scalar.bits() == draw.scalar.bits()
                });
            for (component, place) in draw.place.clone().enumerate() {
                let echo = model.map(|model| {
                    let bits = self.bits[model.place.start + component % model.place.len()];
                    values::echo(&mut self.dice, draw.scalar, bits)
                });
                self.bits[place] = match echo {
                    _ if draw.leaf.splat && component > 0 => self.bits[draw.place.start],
                    Some(bits) if !draw.finite || values::is_finite(draw.scalar, bits) => bits,
                    _ => values::draw_finite(&mut self.dice, domain, draw.scalar, draw.finite),
                };
            }
        }
    }

    /// Redraws until the plan holds, with tamer values in the last tries.
    fn search(&mut self, wanted: impl Fn(Leaf) -> bool + Copy, wild: u32, tame: u32) -> bool {
        (0..wild + tame).any(|attempt| {
            self.redraw(wanted, attempt >= wild);
            self.holds()
        })
    }

    /// The bits of the leaves for each invocation, one row after another. The first row fixes
    /// what all share; `previous` is a row that is known to hold, whose splats must be kept.
    fn rows(&mut self, previous: Option<&[u64]>, lanes: usize, fresh: usize) -> Option<Vec<u64>> {
        let free = |leaf: Leaf| previous.is_none() || !leaf.splat;
        if !self.search(free, config::FIRST_TRIES, config::FIRST_TAME_TRIES) {
            self.bits.copy_from_slice(previous?);
        }
        let length = self.bits.len();
        let mut rows = self.bits.clone();
        let own = |leaf: Leaf| leaf.source == LeafOrigin::Lane;
        for lane in 1..lanes {
            if (lane < fresh || self.total)
                && self.search(own, config::LANE_TRIES, config::LANE_TAME_TRIES)
            {
                rows.extend(&self.bits);
            } else {
                let start = self.dice.below(lane) * length;
                rows.extend_from_within(start..start + length);
            }
        }
        Some(rows)
    }
}

impl Generator<'_> {
    fn trial<'p>(&mut self, plan: &'p Plan, demand: Demand) -> Trial<'p> {
        let steps = self.trial_module.steps(plan);
        let takes_specials = self.support.features.takes(Construct::NonFiniteConstant);
        let mut draws = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate() {
            let NodeDef::Leaf(leaf) = node.def else { continue };
            let kept = |format: FloatFormat| self.swarm.floats.keeps_specials(format);
            let spelled = node.stage != Stage::Specialized || takes_specials;
            let finite = !(spelled && node.shape.format().is_some_and(kept));
            let place = steps[index].value.clone();
            draws.push(Draw { node: index, leaf, scalar: node.shape.scalar, finite, place });
        }
        draws.sort_by_key(|draw| draw.leaf.source == LeafOrigin::Lane);
        let length = steps.last().map_or(0, |step| step.results.end);
        Trial {
            plan,
            demand,
            total: plan.is_total(),
            steps,
            draws,
            bits: vec![0; length],
            scalars: vec![Scalar::POISON; length],
            dice: self.dice.fork(),
        }
    }

    pub(super) fn solve(&mut self, plan: &Plan, demand: Demand) -> Option<Inputs> {
        let single = plan.one_component();
        let passes = if single.is_some() { plan.nodes[0].shape.components() } else { 1 };
        let mut trial = self.trial(single.as_ref().unwrap_or(plan), demand);
        let varies = trial.draws.iter().any(|draw| draw.leaf.source == LeafOrigin::Lane);
        let lanes = if varies { self.grid.invocations() as usize } else { 1 };
        let length = trial.bits.len();
        let widest = plan.nodes.iter().map(|node| node.shape.components()).max().unwrap_or(1);
        let fresh = config::FRESH_COMPONENTS.div_ceil(widest);
        let mut columns: Vec<Vec<u64>> = Vec::new();
        for _ in 0..passes {
            let rows = trial.rows(columns.first().map(|rows| &rows[..length]), lanes, fresh)?;
            columns.push(rows);
        }
        let mut inputs = vec![Vec::new(); plan.nodes.len()];
        for draw in &trial.draws {
            for lane in 0..if draw.leaf.source == LeafOrigin::Lane { lanes } else { 1 } {
                for rows in &columns {
                    inputs[draw.node].extend(&rows[lane * length..][draw.place.clone()]);
                }
            }
        }
        Some(inputs)
    }
}
