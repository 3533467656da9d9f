//! Grows a plan from its result down to its leaves.

use super::{
    Form, Leaf, LeafOrigin, NodeDef, NodeId, Operand, Plan, Stage, require,
    vocabulary::{self, RewriteGroup},
};
use crate::{
    config::{aim::AS_OPERAND, expression as config},
    dice::Dice,
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{Class, Construct, Family, Op, ScalarType, Signature};
use smallvec::SmallVec;

/// The place in a plan where a node is wanted.
#[derive(Clone, Copy)]
struct Site {
    /// How many operations may still be stacked here.
    depth: u32,
    stage: Stage,
    consumer: Option<Op>,
    /// The site is on the expression's main line, which carries what varies.
    main: bool,
}

impl Generator<'_> {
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

    fn grow(&mut self, plan: &mut Plan, wanted: Operand, mut site: Site) -> NodeId {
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
        let grown = match wanted.domain {
            _ if site.depth == 0 => None,
            Domain::Below(bound) => self.bounded(plan, wanted.shape, bound, site),
            domain if domain.is_binding() => None,
            _ if self.dice.chance(config::CHOICE) => self.choice(plan, wanted, site),
            _ => self
                .inner_form(wanted.shape, site)
                .map(|form| self.apply_at(plan, form, wanted.shape, site)),
        };
        grown.unwrap_or_else(|| self.leaf(plan, wanted, site))
    }

    /// Sometimes an operand that was another width a moment ago, as in programs of mixed precision.
    fn converted(&mut self, plan: &mut Plan, wanted: Operand, mut site: Site) -> Option<NodeId> {
        let computes = site.consumer.is_some_and(|op| op.row().family != Family::Conversion);
        require(
            computes && !wanted.domain.is_binding() && self.dice.chance(self.swarm.mixed_widths),
        )?;
        let ops = vec![Op::FConvert, Op::SConvert, Op::UConvert];
        let mut form = self.form_among(ops, wanted.shape, site.stage)?;
        form.decorations.clear();
        site.depth = site.depth.max(1);
        Some(self.apply_at(plan, form, wanted.shape, site))
    }

    fn may_specialize(&self) -> bool {
        self.swarm.spec_constants && self.support.features.takes(Construct::SpecConstantOp)
    }

    /// Whether an operation can be written at this stage.
    pub fn allows(&self, op: Op, stage: Stage) -> bool {
        let taken = self.support.features.takes(Construct::SpecConstantOp);
        self.support.offers(op)
            && (stage != Stage::Specialized || taken && vocabulary::specializes(op, self.support))
    }

    /// Sometimes a node that is there already: the same value twice.
    fn reuse(&mut self, plan: &Plan, wanted: Operand, site: Site) -> Option<NodeId> {
        if site.main && site.depth > 0 || !self.dice.chance(config::REUSE) {
            return None;
        }
        let nodes: Vec<NodeId> = (0..plan.nodes.len()).collect();
        self.dice.pick_where(&nodes, |node| {
            let node = &plan.nodes[node];
            let fits = matches!(node.def, NodeDef::Leaf(leaf) if leaf.domain == wanted.domain);
            node.shape == wanted.shape
                && node.stage >= site.stage
                && (fits || !wanted.domain.is_binding())
        })
    }

    fn leaf(&mut self, plan: &mut Plan, wanted: Operand, site: Site) -> NodeId {
        let Operand { shape, mut domain } = wanted;
        if shape.is_matrix() {
            let columns = vec![shape.column().within(domain); shape.columns as usize];
            let form = Form::new(Op::CompositeConstruct, &columns);
            return self.apply_at(plan, form, shape, Site { depth: 1, ..site });
        }
        let weights = match site.stage {
            Stage::Specialized => config::SPECIALIZED_SOURCES,
            _ if site.main => config::MAIN_SOURCES,
            _ => config::SIDE_SOURCES,
        };
        let specialized = self.swarm.spec_constants;
        let source = self.dice.weighted_where(weights, |source| {
            source.stage() >= site.stage && (specialized || source != LeafOrigin::SpecConstant)
        });
        let source = source.unwrap_or(LeafOrigin::Constant);
        let open = matches!(domain, Domain::Any | Domain::Moderate);
        if source == LeafOrigin::Constant
            && open
            && !site.main
            && self.dice.chance(config::IDENTITY)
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
        plan.push(shape, source.stage(), NodeDef::Leaf(Leaf { source, domain, splat }))
    }

    fn literal(plan: &mut Plan, shape: Shape, domain: Domain) -> NodeId {
        let leaf = Leaf { source: LeafOrigin::Constant, domain, splat: true };
        plan.push(shape, Stage::Specialized, NodeDef::Leaf(leaf))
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
        let limit = Self::literal(plan, shape, Domain::Exactly(limit));
        let form = Form::new(op, &[shape.any(); 2]);
        Some(self.node(plan, form, shape, site.stage, &[value, limit]))
    }

    /// Draws an operation for a site, leaning to those that optimisers combine with its consumer.
    fn inner_form(&mut self, shape: Shape, site: Site) -> Option<Form> {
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

    fn form_among(&mut self, mut ops: Vec<Op>, shape: Shape, stage: Stage) -> Option<Form> {
        if let Some(op) = self.swarm.aimed_among(&ops).filter(|&op| self.allows(op, stage))
            && self.dice.chance(AS_OPERAND)
            && let Some(form) = self.form(op, shape)
        {
            return Some(form);
        }
        for _ in 0..config::FORM_TRIES.min(ops.len()) {
            let op = ops.swap_remove(self.dice.below(ops.len()));
            if let Some(form) = self.allows(op, stage).then(|| self.form(op, shape)).flatten() {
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
        let arity = form.operands.len();
        let main = if self.dice.chance(config::FIRST_IS_MAIN) { 0 } else { self.dice.below(arity) };
        let mut args: SmallVec<[NodeId; 4]> = smallvec::smallvec![0; arity];
        for index in (0..arity).map(|step| (main + step) % arity) {
            let deep = index == main || arity <= 3 && self.dice.chance(config::BUSHY);
            let below = Site {
                depth: if deep { site.depth.saturating_sub(1) } else { 0 },
                stage: site.stage,
                consumer: Some(form.op),
                main: site.main && index == main,
            };
            args[index] = self.grow(plan, form.operands[index], below);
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

    /// A selection whose condition and alternatives speak of the same values, which is how programs
    /// write minima, signs, clamps and special cases.
    fn choice(&mut self, plan: &mut Plan, wanted: Operand, site: Site) -> Option<NodeId> {
        let shape = wanted.shape;
        let comparable =
            shape.class() != Class::Bool && !shape.is_matrix() && !shape.is_narrow_float();
        let compares = |op: Op| {
            op.row().signature == Signature::Compare(shape.class()) && self.allows(op, site.stage)
        };
        let compares: Vec<Op> =
            Op::ALL.iter().copied().filter(|&op| comparable && compares(op)).collect();
        let equality = self.dice.chance(config::CHOICE_ON_EQUALITY);
        let compare = self.dice.pick_where(&compares, |op| op.row().commutative == equality)?;
        let below = Site { depth: site.depth - 1, consumer: Some(Op::Select), ..site };
        let x = self.grow(plan, wanted, below);
        let y = match self.dice.below(3) {
            0 => self.leaf(plan, wanted, Site { main: false, ..below }),
            1 => Self::literal(plan, shape, Domain::Identity),
            _ => Self::literal(plan, shape, Domain::Exactly(0)),
        };
        let (flag, same) = (shape.of(ScalarType::Bool), shape.any());
        let sides = if self.dice.chance(config::FIRST_IS_MAIN) { [x, y] } else { [y, x] };
        let mut condition =
            self.node(plan, Form::new(compare, &[same; 2]), flag, site.stage, &sides);
        let negated = self.dice.chance(config::NEGATED_CONDITION);
        if negated {
            condition = self.node(
                plan,
                Form::new(Op::LogicalNot, &[flag.any()]),
                flag,
                site.stage,
                &[condition],
            );
        }
        let [accept, reject] = if equality && self.dice.chance(config::SPECIAL_CASE) {
            let own = Self::literal(plan, shape, Domain::Identity);
            let usual = self.simple_function(plan, shape, site.stage, &[x]);
            if compare.row().name.contains("NotEqual") == negated {
                [own, usual]
            } else {
                [usual, own]
            }
        } else {
            [(); 2].map(|()| self.alternative(plan, shape, site.stage, [x, y]))
        };
        let form = Form::new(Op::Select, &[flag.any(), same, same]);
        Some(self.node(plan, form, shape, site.stage, &[condition, accept, reject]))
    }

    /// One of the compared values, a simple function of them, or a constant.
    fn alternative(
        &mut self,
        plan: &mut Plan,
        shape: Shape,
        stage: Stage,
        compared: [NodeId; 2],
    ) -> NodeId {
        match self.dice.below(7) {
            0 | 1 => Self::literal(plan, shape, Domain::Identity),
            2 => compared[0],
            3 => compared[1],
            4 | 5 => self.simple_function(plan, shape, stage, &compared[..1]),
            _ => self.simple_function(plan, shape, stage, &compared),
        }
    }

    fn simple_function(
        &mut self,
        plan: &mut Plan,
        shape: Shape,
        stage: Stage,
        args: &[NodeId],
    ) -> NodeId {
        let signature = Signature::Same(shape.class(), args.len() as u8);
        let simple =
            |&op: &Op| op.row().signature == signature && op.row().family != Family::Conversion;
        let ops = Op::ALL
            .iter()
            .copied()
            .filter(simple)
            .filter(|&op| vocabulary::is_common(op) && self.allows(op, stage));
        match self.form_among(ops.collect(), shape, stage) {
            Some(form) => self.node(plan, form, shape, stage, args),
            None => args[0],
        }
    }

    /// Adds a second root over the operands of the first: the same conversion in another mode, or a
    /// neighbouring operation. A compiler must keep the two apart.
    pub fn add_sibling(&mut self, plan: &mut Plan) {
        let first = plan.nodes[plan.roots[0]].clone();
        let NodeDef::Apply(mut form, mut args) = first.def else { return };
        let row = form.op.row();
        if let Some(pair) = &mut form.pair {
            pair.taken = 1 - pair.taken;
            let shape = pair.shapes[pair.taken];
            let sibling = plan.push(shape, first.stage, NodeDef::Apply(form, args));
            return plan.roots.push(sibling);
        }
        if row.family == Family::Conversion {
            form.decorations = self.conversion_modes(form.op, first.shape);
        } else if matches!(
            row.signature,
            Signature::Same(..) | Signature::Compare(_) | Signature::Shift
        ) {
            let mut ops = self.swarm.ops.clone();
            ops.retain(|op| op.row().signature == row.signature && op.row().family == row.family);
            let Some(neighbour) = self.form_among(ops, first.shape, first.stage) else { return };
            let typed =
                |(operand, &arg): (&Operand, &NodeId)| operand.shape == plan.nodes[arg].shape;
            if !neighbour.operands.iter().zip(&args).all(typed) {
                return;
            }
            *form = neighbour;
            if matches!(row.signature, Signature::Compare(_)) && self.dice.coin() {
                args.reverse();
            }
        } else {
            return;
        }
        let sibling = self.node(plan, *form, first.shape, first.stage, &args);
        plan.roots.push(sibling);
    }

    /// Also stores a value from inside the expression, which gives it a second use.
    pub fn add_inner_root(&mut self, plan: &mut Plan) {
        let nodes: Vec<NodeId> = (0..plan.roots[0]).collect();
        let inner = self.dice.pick_where(&nodes, |node| {
            matches!(plan.nodes[node].def, NodeDef::Apply(..))
                && !plan.nodes[node].shape.is_matrix()
        });
        plan.roots.extend(inner);
    }
}
