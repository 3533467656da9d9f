//! Grows a plan from its result down to its leaves.

use super::{
    Earlier, Form, Leaf, LeafOrigin, Node, NodeDef, NodeId, Operand, Plan, Stage, require,
    vocabulary::{self, RewriteGroup},
};
use crate::{
    config::{aim::AS_OPERAND, expression as config},
    dice::Dice,
    expression::Planner,
    shape::Shape,
    values::Domain,
};
use assay_ir::{Class, Construct, Family, Op};
use smallvec::SmallVec;

/// The place in a plan where a node is wanted.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// How many operations may still be stacked here.
    pub depth: u32,
    pub stage: Stage,
    pub consumer: Option<Op>,
    /// The site is on the expression's main line, which carries what varies.
    pub main: bool,
}

impl Planner<'_, '_> {
    pub fn grow_root(
        &mut self,
        plan: &mut Plan,
        wanted: Operand,
        depth: u32,
        stage: Stage,
    ) -> NodeId {
        self.grow(plan, wanted, Site { depth, stage, consumer: None, main: true })
    }

    /// A leaf or an earlier node, as a further operand of `consumer`.
    pub(super) fn grow_beside(
        &mut self,
        plan: &mut Plan,
        wanted: Operand,
        consumer: Op,
        stage: Stage,
    ) -> NodeId {
        self.grow(plan, wanted, Site { depth: 0, stage, consumer: Some(consumer), main: false })
    }

    pub fn grow_choice(&mut self, plan: &mut Plan, shape: Shape, depth: u32) -> Option<NodeId> {
        self.choice(
            plan,
            shape.any(),
            Site { depth, stage: Stage::Lane, consumer: None, main: true },
        )
    }

    pub(super) fn grow(&mut self, plan: &mut Plan, wanted: Operand, mut site: Site) -> NodeId {
        if let Some(earlier) = self.reuse(plan, wanted, site) {
            return earlier;
        }
        if site.depth > 0
            && !site.main
            && !wanted.shape.is_matrix()
            && self.dice.chance(config::EARLIER_STAGE)
        {
            let stages = [Stage::Uniform, Stage::Folded, Stage::Specialized];
            let possible = |stage| {
                stage >= site.stage && (stage != Stage::Specialized || self.may_specialize())
            };
            let earlier = stages.map(|stage| possible(stage).then_some(stage));
            site.stage = self.dice.pick(&earlier).unwrap_or(site.stage);
        }
        if let Some(converted) = self.converted(plan, wanted, site) {
            return converted;
        }
        let is_ranged = site.consumer.is_some() && self.dice.chance(plan.kinship.ranged);
        let grown = match wanted.domain {
            domain if is_ranged && !domain.is_binding() => self.ranged(
                plan,
                wanted.shape,
                Site { depth: site.depth.saturating_sub(1), ..site },
            ),
            _ if site.depth == 0 => None,
            Domain::Below(bound) => self.bounded(plan, wanted.shape, bound, site),
            domain if domain.is_binding() => None,
            _ if self.dice.chance(config::CHOICE) => self.choice(plan, wanted, site),
            _ => self
                .inner_form(plan, wanted.shape, site)
                .map(|form| self.apply_at(plan, form, wanted.shape, site)),
        };
        grown.unwrap_or_else(|| self.leaf(plan, wanted, site))
    }

    /// Sometimes an operand that was another width a moment ago, as in programs of mixed precision.
    fn converted(&mut self, plan: &mut Plan, wanted: Operand, site: Site) -> Option<NodeId> {
        let computes = site.consumer.is_some_and(|op| op.row().family != Family::Conversion);
        require(
            computes && !wanted.domain.is_binding() && self.dice.chance(self.swarm.mixed_widths),
        )?;
        self.of_other_width(plan, wanted.shape, site)
    }

    pub(super) fn of_other_width(
        &mut self,
        plan: &mut Plan,
        shape: Shape,
        site: Site,
    ) -> Option<NodeId> {
        let ops = vec![Op::FConvert, Op::SConvert, Op::UConvert];
        let mut form = self.form_among(ops, shape, site.stage)?;
        form.decorations.clear();
        Some(self.apply_at(plan, form, shape, Site { depth: site.depth.max(1), ..site }))
    }

    fn may_specialize(&self) -> bool {
        self.swarm.spec_constants && self.support.features.takes(Construct::SpecConstantOp)
    }

    /// Sometimes a node that is there already: the same value twice.
    fn reuse(&mut self, plan: &Plan, wanted: Operand, site: Site) -> Option<NodeId> {
        let odds = if site.depth > 0 { config::REUSE_FOR_A_TREE } else { plan.kinship.reuse };
        if site.main && site.depth > 0 || !self.dice.chance(odds) {
            return None;
        }
        // Rules speak of the same variable twice more often than of the same subtree.
        let weight = |node: &Node| match node.def {
            NodeDef::Leaf(leaf) if leaf.source == LeafOrigin::Lane => config::REUSED_INPUT,
            _ => 1,
        };
        let nodes: Vec<_> = plan.nodes.iter().map(weight).enumerate().collect();
        self.dice.weighted_where(&nodes, |node| {
            let node = &plan.nodes[node];
            let fits = matches!(node.def, NodeDef::Leaf(leaf) if leaf.domain == wanted.domain);
            node.shape == wanted.shape
                && node.stage >= site.stage
                && (fits || !wanted.domain.is_binding())
        })
    }

    pub(super) fn leaf(&mut self, plan: &mut Plan, wanted: Operand, site: Site) -> NodeId {
        let Operand { shape, mut domain } = wanted;
        if shape.is_matrix() {
            let columns = vec![shape.column().within(domain); shape.columns as usize];
            let form = Form::new(Op::CompositeConstruct, &columns);
            return self.apply_at(plan, form, shape, Site { depth: 1, ..site });
        }
        let weights = match site.stage {
            Stage::Specialized => config::SPECIALIZED_SOURCES,
            _ if site.main => config::MAIN_SOURCES,
            _ => plan.kinship.side_sources,
        };
        let specialized = self.swarm.spec_constants;
        let source = self.dice.weighted_where(weights, |source| {
            source.stage() >= site.stage && (specialized || source != LeafOrigin::SpecConstant)
        });
        let source = source.unwrap_or(LeafOrigin::Constant);
        if let Some(shared) =
            (source == LeafOrigin::Lane).then(|| self.shared(plan, wanted)).flatten()
        {
            return shared;
        }
        let open = matches!(domain, Domain::Any | Domain::Moderate);
        if source == LeafOrigin::Constant
            && open
            && !site.main
            && self.dice.chance(plan.kinship.identity)
        {
            domain = Domain::Identity;
        }
        let is_float = shape.class() == Class::Float;
        if is_float
            && source != LeafOrigin::Lane
            && !domain.is_binding()
            && self.dice.chance(if site.main { config::MAIN_SPECIAL } else { config::SPECIAL })
        {
            domain = Domain::Special;
        }
        let splat = source != LeafOrigin::Lane && !site.main && self.dice.chance(config::SPLAT);
        plan.push(
            shape,
            source.stage(),
            NodeDef::Leaf(Leaf { source, domain, splat, earlier: None }),
        )
    }

    /// Sometimes what an earlier check has computed.
    fn shared(&mut self, plan: &mut Plan, wanted: Operand) -> Option<NodeId> {
        require(!wanted.domain.is_binding() && self.dice.chance(self.sharing))?;
        let is_new = |it: &Earlier| plan.earlier.iter().all(|taken| taken.value != it.value);
        let fitting =
            Vec::from_iter(self.earlier.iter().filter(|it| it.shape == wanted.shape && is_new(it)));
        let earlier = self.dice.pick_where(&fitting, |_| true)?;
        Some(plan.share(earlier.clone()))
    }

    /// An expression that a mask or a remainder keeps below a bound, as front ends write it.
    fn bounded(&mut self, plan: &mut Plan, shape: Shape, bound: u64, site: Site) -> Option<NodeId> {
        let (op, limit) = match bound {
            _ if bound.is_power_of_two() => (Op::BitwiseAnd, bound - 1),
            _ if shape.is_signed() => return None,
            _ => (Op::UMod, bound),
        };
        let value = self.grow(
            plan,
            shape.any(),
            Site { depth: site.depth - 1, consumer: Some(op), ..site },
        );
        let limit = plan.literal(shape, Domain::Exactly(limit));
        let form = Form::new(op, &[shape.any(); 2]);
        Some(self.node(plan, form, shape, site.stage, &[value, limit]))
    }

    /// Draws an operation for a site, leaning to those that optimisers combine with its consumer.
    fn inner_form(&mut self, plan: &Plan, shape: Shape, site: Site) -> Option<Form> {
        if let Some(consumer) = site.consumer.filter(|_| self.dice.chance(plan.kinship.kin)) {
            let mut ops = self.swarm.roots.clone();
            ops.retain(|&op| vocabulary::are_kin(op, consumer));
            if let Some(form) = self.form_among(ops, shape, site.stage) {
                return Some(form);
            }
        }
        let group =
            site.consumer.filter(|_| self.dice.chance(config::SAME_REWRITE_GROUP)).and_then(
                |consumer| self.dice.pick_where(&RewriteGroup::ALL, |group| group.holds(consumer)),
            );
        let mut ops = self.swarm.ops.clone();
        ops.retain(|&op| {
            vocabulary::yields(op, shape.class()) && group.is_none_or(|group| group.holds(op))
        });
        if let Some(consumer) = site.consumer.filter(|_| self.dice.chance(config::SAME_OP)) {
            ops = vec![consumer];
        }
        self.form_among(ops, shape, site.stage)
    }

    pub(super) fn form_among(
        &mut self,
        mut ops: Vec<Op>,
        shape: Shape,
        stage: Stage,
    ) -> Option<Form> {
        if let Some(op) = self.swarm.aimed_among(&ops).filter(|&op| self.support.allows(op, stage))
            && self.dice.chance(AS_OPERAND)
            && let Some(form) = self.form(op, shape)
        {
            return Some(form);
        }
        for _ in 0..config::FORM_TRIES.min(ops.len()) {
            let op = ops.swap_remove(self.dice.below(ops.len()));
            if let Some(form) =
                self.support.allows(op, stage).then(|| self.form(op, shape)).flatten()
            {
                return Some(form);
            }
        }
        None
    }

    /// Adds an operation, with operands that are at most `depth - 1` operations deep.
    pub fn apply(
        &mut self,
        plan: &mut Plan,
        form: Form,
        shape: Shape,
        depth: u32,
        stage: Stage,
    ) -> NodeId {
        self.apply_at(plan, form, shape, Site { depth, stage, consumer: None, main: true })
    }

    fn apply_at(&mut self, plan: &mut Plan, form: Form, shape: Shape, site: Site) -> NodeId {
        if site.depth > 1
            && self.dice.chance(plan.kinship.stacked)
            && let Some(stacked) = self.stacked(plan, &form, shape, site)
        {
            return stacked;
        }
        let (arity, is_logic) = (form.operands.len(), form.op.row().family == Family::Logic);
        let main = if self.dice.chance(config::FIRST_IS_MAIN) { 0 } else { self.dice.below(arity) };
        let mut args: SmallVec<[NodeId; 4]> = smallvec::smallvec![0; arity];
        for index in (0..arity).map(|step| (main + step) % arity) {
            let (wanted, model) = (form.operands[index], args[(index + arity - 1) % arity]);
            if index != main
                && !wanted.domain.is_binding()
                && plan.nodes[model].shape == wanted.shape
                && matches!(plan.nodes[model].def, NodeDef::Apply(..))
                && self.dice.chance(if is_logic {
                    plan.kinship.twin_in_logic
                } else {
                    plan.kinship.twin
                })
            {
                args[index] = self.twin(plan, model);
                continue;
            }
            let deep = index == main
                || arity <= 3
                    && self.dice.chance(if is_logic {
                        plan.kinship.twin_in_logic
                    } else {
                        plan.kinship.bushy
                    });
            let below = Site {
                depth: if deep { site.depth.saturating_sub(1) } else { 0 },
                stage: site.stage,
                consumer: Some(form.op),
                main: site.main && index == main,
            };
            args[index] = self.grow(plan, wanted, below);
        }
        self.node(plan, form, shape, site.stage, &args)
    }

    pub(super) fn node(
        &mut self,
        plan: &mut Plan,
        mut form: Form,
        shape: Shape,
        stage: Stage,
        args: &[NodeId],
    ) -> NodeId {
        if stage == Stage::Specialized {
            form.decorations.clear();
        } else if shape.format().is_some() || form.operands[0].shape.format().is_some() {
            let decoration =
                self.swarm.floats.decoration(&mut self.dice, self.support, form.op, plan.strict);
            form.decorations.extend(decoration);
        }
        plan.push(shape, stage, NodeDef::Apply(Box::new(form), args.into()))
    }
}
