//! Subgroup operations, and the group operations of OpenCL.

use crate::{
    availability::is_collective,
    config::subgroup as config,
    dice::Dice,
    expression::{Stage, require},
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, Construct, Feature, Op, ScalarType, Signature, ValueId,
    spirv::{BuiltIn, Capability, GroupOperation, Scope},
};
use assay_oracle::usage::Variant;

const BALLOT: Shape = Shape::vector(ScalarType::U32, 4);

const SCANS: [GroupOperation; 3] =
    [GroupOperation::Reduce, GroupOperation::InclusiveScan, GroupOperation::ExclusiveScan];

pub const MASKS: [BuiltIn; 5] = [
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
];

/// The operations of two operands that a scan repeats or undoes.
fn partners(scan: Op) -> &'static [Op] {
    use Op::*;
    match scan {
        GroupNonUniformIAdd | GroupIAdd => &[IAdd, ISub],
        GroupNonUniformIMul => &[IMul],
        GroupNonUniformSMin | GroupSMin => &[GlslSMin, ClSMin],
        GroupNonUniformUMin | GroupUMin => &[GlslUMin, ClUMin],
        GroupNonUniformSMax | GroupSMax => &[GlslSMax, ClSMax],
        GroupNonUniformUMax | GroupUMax => &[GlslUMax, ClUMax],
        GroupNonUniformBitwiseAnd => &[BitwiseAnd],
        GroupNonUniformBitwiseOr => &[BitwiseOr],
        GroupNonUniformBitwiseXor => &[BitwiseXor],
        GroupNonUniformFAdd | GroupFAdd => &[FAdd, FSub],
        GroupNonUniformFMul => &[FMul],
        GroupNonUniformFMin | GroupFMin => &[GlslNMin, GlslFMin, ClFmin],
        GroupNonUniformFMax | GroupFMax => &[GlslNMax, GlslFMax, ClFmax],
        GroupNonUniformLogicalAnd => &[LogicalAnd],
        GroupNonUniformLogicalOr => &[LogicalOr],
        _ => &[LogicalNotEqual],
    }
}

impl Generator<'_> {
    pub(super) fn offered(&mut self, ops: &[Op]) -> Option<Op> {
        self.swarm.pick_op(&mut self.dice, ops, |op| self.support.offers(op))
    }

    fn group_scope(&mut self, op: Op) -> Scope {
        let wide = is_collective(op) && self.support.has(Feature::WorkgroupCollectives);
        if wide && (!self.support.has_subgroups() || self.dice.coin()) {
            Scope::Workgroup
        } else {
            Scope::Subgroup
        }
    }

    pub(super) fn group_op(
        &mut self,
        op: Op,
        scope: Scope,
        result: Shape,
        args: &[ValueId],
        literals: &[u32],
    ) -> ValueId {
        if scope == Scope::Subgroup {
            self.record_lanes();
        }
        let scoped = !matches!(op, Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR);
        let scope = scoped.then(|| self.scope(scope));
        let ty = self.ty(result);
        self.inst(ty, op, &[scope.as_slice(), args].concat(), literals)
    }

    /// A type that the operation takes in this environment.
    pub(super) fn group_shape(&mut self, op: Op, scope: Scope, class: Class) -> Shape {
        let mut shape = match class {
            Class::Float => {
                Shape::vector(self.swarm.ieee(&mut self.dice), self.swarm.count(&mut self.dice))
            }
            _ => self.swarm.shape(&mut self.dice, class),
        };
        if matches!(op, Op::GroupNonUniformUMin | Op::GroupNonUniformUMax) {
            shape.scalar = ScalarType::unsigned(shape.bits());
        }
        let vulkan = self.support.is_vulkan();
        let offered = scope == Scope::Subgroup && self.support.has(Feature::SubgroupExtendedTypes);
        if !(vulkan || op == Op::GroupNonUniformBroadcast || op == Op::GroupBroadcast && offered) {
            shape.count = 1;
        }
        if self.support.is_extended_in_groups(op, shape.scalar) && !offered {
            return shape.of(if class == Class::Int { ScalarType::U32 } else { ScalarType::F32 });
        }

        shape
    }

    /// OpenCL does not say where the Ge and Gt masks end.
    pub(super) fn exact_masks(&self) -> &'static [BuiltIn] {
        if self.support.is_vulkan() { &MASKS } else { &MASKS[..3] }
    }

    /// A built-in that speaks of lanes.
    fn lane_built_in(&mut self) -> Option<ValueId> {
        require(self.support.has_subgroups())?;
        let masks = self.support.can(Capability::GroupNonUniformBallot)
            && self.swarm.nested_subgroup_operations
            && self.dice.coin();
        let ids = [BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupId, self.subgroup_size()];
        let choices = if masks { self.exact_masks() } else { &ids };
        let built_in =
            self.dice.pick_where(choices, |built_in| self.support.takes_built_in(built_in))?;
        self.record_lanes();
        let value = self.built_in(built_in);
        Some(if masks { self.extract(value, 0) } else { value })
    }

    /// Leans to values whose uniformity a compiler has to work out.
    fn group_operand(&mut self, shape: Shape, domain: Domain) -> ValueId {
        if shape.class() == Class::Int && self.dice.chance(config::LANE_OPERAND) {
            let value = self.lane_built_in().unwrap_or_else(|| self.local_index());
            let value = self.adapt(value, Shape::U32);
            let nested = self.swarm.nested_subgroup_operations && self.dice.coin();
            let value = if nested { self.exact_subgroup_result(value) } else { value };
            return self.adapt(value, shape);
        }
        match shape.class() {
            Class::Bool if self.dice.coin() => self.agreeing(shape),
            Class::Float => self.draw_input(shape, domain),
            _ => self.operand(shape, domain),
        }
    }

    /// A subgroup operation on a word that is exact whichever lanes are active.
    pub(super) fn exact_subgroup_result(&mut self, word: ValueId) -> ValueId {
        use Op::*;
        let ops = [
            GroupNonUniformIAdd,
            GroupNonUniformUMax,
            GroupNonUniformBroadcastFirst,
            GroupNonUniformBallot,
        ];
        match self.offered(&ops) {
            Some(op @ GroupNonUniformBroadcastFirst) => {
                self.group_op(op, Scope::Subgroup, Shape::U32, &[word], &[])
            }
            Some(op @ GroupNonUniformBallot) => {
                let condition = self.condition(&[word]);
                let ballot = self.group_op(op, Scope::Subgroup, BALLOT, &[condition], &[]);
                self.extract(ballot, 0)
            }
            Some(op) => {
                let operation = self.group_operation(op);
                self.group_op(op, Scope::Subgroup, Shape::U32, &[word], &[operation as u32])
            }
            None => word,
        }
    }

    fn group_operation(&mut self, op: Op) -> GroupOperation {
        let scans = self.support.features.takes(Construct::Scan(op));
        if scans { self.scan(op) } else { GroupOperation::Reduce }
    }

    fn scan(&mut self, op: Op) -> GroupOperation {
        let aimed = self.aimed_group_operation(op).filter(|aimed| SCANS.contains(aimed));
        aimed.unwrap_or_else(|| self.dice.pick(&SCANS))
    }

    fn aimed_group_operation(&self, op: Op) -> Option<GroupOperation> {
        match self.swarm.aimed_use(op)?.variant {
            Variant::Group(operation) => Some(operation),
            _ => None,
        }
    }

    /// One of these, or that of the focus.
    fn group_class(&mut self, op: Op, classes: &[Class]) -> Option<Class> {
        let aimed = self.swarm.aimed_use(op).map(|usage| usage.ty.class());
        let is_legal = |class| class != Class::Bool || self.support.is_vulkan();
        aimed.or_else(|| self.dice.pick_where(classes, is_legal))
    }

    /// A constant size of cluster, if the dice and the target want one.
    fn cluster(&mut self, op: Op) -> Option<ValueId> {
        require(self.support.can(Capability::GroupNonUniformClustered))?;
        require(match self.aimed_group_operation(op) {
            Some(aimed) => aimed == GroupOperation::ClusteredReduce,
            None => self.dice.chance(config::CLUSTERED),
        })?;
        let size = 1 << self.dice.within(0..=self.grid.least_subgroup.ilog2());
        Some(self.word(size))
    }

    pub(super) fn scan_check(&mut self) -> Option<String> {
        // Few scans are of floats, and they have the most rules.
        let floats = match self.swarm.focus {
            Some(lead) => lead.usage.ty.class() == Class::Float,
            None => self.dice.chance(config::FLOAT_SCAN),
        };
        let is_scan = |op: Op| {
            matches!(op.row().signature, Signature::Scan(class) if (class == Class::Float) == floats)
                && self.support.offers(op)
        };
        let op = self.swarm.pick_op(&mut self.dice, Op::ALL, is_scan)?;
        let Signature::Scan(class) = op.row().signature else { return None };
        let scope = self.group_scope(op);
        let shape = self.group_shape(op, scope, class);
        let rounds =
            matches!(op, Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul | Op::GroupFAdd);
        let value = match class {
            Class::Float if rounds && self.dice.coin() => self.draw_uniform(shape, Domain::Special),
            Class::Float if rounds && self.dice.chance(config::INEXACT) => {
                self.draw_lane(shape, Domain::Tame)
            }
            Class::Float if rounds => self.draw_input(shape, Domain::Whole),
            Class::Float if self.dice.coin() => self.draw_lane(shape, Domain::Special),
            _ => self.group_operand(shape, Domain::Any),
        };
        let is_bounded = class == Class::Int && self.dice.chance(config::BOUNDED_OPERAND);
        let kept = is_bounded.then(|| self.dice.within(1..=6));
        let value = kept.map_or(value, |kept| self.bound(value, kept));
        let cluster = if is_collective(op) { None } else { self.cluster(op) };
        let operation = if cluster.is_some() {
            GroupOperation::ClusteredReduce
        } else {
            self.group_operation(op)
        };
        let args: Vec<_> = [value].into_iter().chain(cluster).collect();
        let mut result = self.group_op(op, scope, shape, &args, &[operation as u32]);
        kept.into_iter().for_each(|kept| self.test_bound(result, kept));
        if let Some(partner) =
            self.offered(partners(op)).filter(|_| self.dice.chance(config::WITH_OWN_VALUE))
        {
            let mut sides = [result, value];
            self.dice.shuffle(&mut sides);
            result = self.op(partner, shape, &sides);
            if class == Class::Float {
                let strict =
                    self.swarm.floats.decoration(&mut self.dice, self.support, partner, true);
                self.module[result].decorations.extend(strict);
            }
        }
        self.maybe_apart(|g| g.output_exact(result));
        Some(format!("{} {operation:?} {shape}", op.row().name))
    }

    /// Broadcasts, shuffles, rotations and quad moves. A lane that reads an inactive one gets poison.
    pub(super) fn lane_move_check(&mut self) -> Option<String> {
        use Op::*;
        let op = self.offered(&[
            GroupNonUniformBroadcastFirst,
            GroupNonUniformBroadcast,
            GroupNonUniformShuffle,
            GroupNonUniformShuffleXor,
            GroupNonUniformShuffleUp,
            GroupNonUniformShuffleDown,
            GroupNonUniformRotateKHR,
            GroupNonUniformQuadBroadcast,
            GroupNonUniformQuadSwap,
            GroupBroadcast,
        ])?;
        let is_quad = matches!(op, GroupNonUniformQuadBroadcast | GroupNonUniformQuadSwap);
        require(!is_quad || self.grid.least_subgroup >= 4)?;
        let scope = self.group_scope(op);
        let class = self.group_class(op, &[Class::Int, Class::Int, Class::Float, Class::Bool])?;
        let shape = self.group_shape(op, scope, class);
        let value = self.group_operand(shape, Domain::Any);
        self.output_joint(|g| {
            let args = [vec![value], g.selectors(op, scope)].concat();
            g.group_op(op, scope, shape, &args, &[])
        });
        Some(format!("{} {shape}", op.row().name))
    }

    /// The operands that say which lane a move reads.
    fn selectors(&mut self, op: Op, scope: Scope) -> Vec<ValueId> {
        use Op::*;
        let mut args = Vec::new();
        let lanes = Domain::Below(self.grid.least_subgroup.min(self.grid.workgroup()).into());
        match op {
            GroupNonUniformBroadcastFirst => {}
            GroupNonUniformBroadcast => args.push(self.broadcast_id(lanes)),
            GroupNonUniformQuadBroadcast => args.push(self.broadcast_id(Domain::Below(4))),
            GroupNonUniformQuadSwap => args.push(self.draw_constant(Shape::U32, Domain::Below(3))),
            GroupNonUniformShuffle | GroupNonUniformShuffleXor => {
                args.push(self.operand(Shape::U32, lanes))
            }
            GroupNonUniformShuffleUp | GroupNonUniformShuffleDown => {
                args.push(self.draw_input(Shape::U32, Domain::Below(3)));
            }
            GroupNonUniformRotateKHR => {
                args.push(self.operand_at(Stage::Uniform, Shape::U32, Domain::Below(128)));
                args.extend(self.cluster(op));
            }
            _ => args.push(self.collective_id(scope)),
        }
        args
    }

    fn broadcast_id(&mut self, domain: Domain) -> ValueId {
        if !(self.support.since(5)
            && self.support.has(Feature::DynamicBroadcastId)
            && self.dice.coin())
        {
            return self.draw_constant(Shape::U32, domain);
        }

        self.draw_uniform(Shape::U32, domain)
    }

    /// An id for `OpGroupBroadcast`, which must exist in every group of the scope.
    fn collective_id(&mut self, scope: Scope) -> ValueId {
        if scope == Scope::Subgroup {
            let size = self.grid.required_subgroup.filter(|&size| {
                self.grid.workgroup().is_multiple_of(size)
                    && self.support.takes_built_in(BuiltIn::SubgroupSize)
            });
            let ids = Domain::Below(size.unwrap_or(1).into());
            let id = self.operand_at(Stage::Uniform, Shape::U32, ids);
            if size.is_none() {
                return id;
            }
            // A required size fixes only the most lanes that a subgroup can have.
            let population = self.built_in(BuiltIn::SubgroupSize);
            return self.op(Op::UMod, Shape::U32, &[id, population]);
        }
        let id = self.grid.local.map(|side| u64::from(self.dice.within(0..=side - 1)));
        let count = if self.grid.local[1..] == [1, 1] { 1 } else { 3 };
        self.uniform_input(
            Shape::vector(self.support.size_type().scalar, count),
            &id[..count as usize],
        )
    }

    /// A value that nearly all invocations agree on, though they may reach it from different operands.
    fn agreeing(&mut self, shape: Shape) -> ValueId {
        let common = self.draw_bits(shape, Domain::Any, 1);
        let mut bits = self.nearly_all_bits(shape, &common);
        if shape.class() != Class::Int || self.dice.coin() {
            return self.lane_input(shape, &bits);
        }
        let op = self.dice.pick(&[Op::IAdd, Op::ISub, Op::BitwiseXor]);
        let others = self.draw_bits(shape, Domain::Any, self.grid.invocations());
        for (bits, &other) in bits.iter_mut().zip(&others) {
            let undone = match op {
                Op::IAdd => bits.wrapping_sub(other),
                Op::ISub => bits.wrapping_add(other),
                _ => *bits ^ other,
            };
            *bits = undone & shape.scalar.mask();
        }
        let operands = [self.lane_input(shape, &bits), self.lane_input(shape, &others)];
        self.op(op, shape, &operands)
    }

    pub(super) fn vote_check(&mut self) -> Option<String> {
        use Op::*;
        let op = self.offered(&[
            GroupNonUniformElect,
            GroupNonUniformAll,
            GroupNonUniformAny,
            GroupNonUniformAllEqual,
            GroupNonUniformAllEqual,
            GroupNonUniformAllEqual,
            GroupNonUniformQuadAllKHR,
            GroupNonUniformQuadAnyKHR,
            GroupAll,
            GroupAny,
        ])?;
        let is_quad = matches!(op, GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR);
        require(!is_quad || self.grid.least_subgroup >= 4)?;
        let (scope, class) =
            (self.group_scope(op), self.group_class(op, &[Class::Int, Class::Int, Class::Float])?);
        let shape = if op == GroupNonUniformAllEqual {
            self.group_shape(op, scope, class)
        } else {
            Shape::BOOL
        };
        let value = match op {
            GroupNonUniformElect => None,
            _ if self.dice.chance(config::LANE_OPERAND) => {
                Some(self.group_operand(shape, Domain::Special))
            }
            _ => Some(self.agreeing(shape)),
        };
        let result = self.group_op(op, scope, Shape::BOOL, value.as_slice(), &[]);
        // Equality of floats is open where they may be flushed.
        if shape.class() == Class::Float {
            self.output(result)
        } else {
            self.output_exact(result)
        }
        Some(format!("{} {shape}", op.row().name))
    }

    pub(super) fn ballot_check(&mut self) -> Option<String> {
        use Op::*;
        require(self.support.offers(GroupNonUniformBallot))?;
        let op = self.offered(&[
            GroupNonUniformBallot,
            GroupNonUniformInverseBallot,
            GroupNonUniformBallotBitExtract,
            GroupNonUniformBallotBitCount,
            GroupNonUniformBallotBitCount,
            GroupNonUniformBallotFindLSB,
            GroupNonUniformBallotFindMSB,
        ])?;
        let mask = self.dice.pick_where(&MASKS, |mask| self.support.takes_built_in(mask));
        let ballot = match (op, self.dice.below(3), mask) {
            (GroupNonUniformBallot, ..) | (_, 0, _) => {
                let condition = self.group_operand(Shape::BOOL, Domain::Any);
                self.group_op(GroupNonUniformBallot, Scope::Subgroup, BALLOT, &[condition], &[])
            }
            (GroupNonUniformInverseBallot, ..) => {
                self.operand_at(Stage::Uniform, BALLOT, Domain::Any)
            }
            (_, 1, Some(mask)) => self.built_in(mask),
            _ => self.draw_input(BALLOT, Domain::Any),
        };
        let result = match op {
            GroupNonUniformBallot => ballot,
            GroupNonUniformInverseBallot => {
                self.group_op(op, Scope::Subgroup, Shape::BOOL, &[ballot], &[])
            }
            GroupNonUniformBallotBitExtract => {
                let index =
                    self.draw_input(Shape::U32, Domain::Below(self.grid.least_subgroup.into()));
                self.group_op(op, Scope::Subgroup, Shape::BOOL, &[ballot, index], &[])
            }
            _ => {
                let operation = (op == GroupNonUniformBallotBitCount).then(|| self.scan(op) as u32);
                self.group_op(op, Scope::Subgroup, Shape::U32, &[ballot], operation.as_slice())
            }
        };
        self.maybe_apart(|g| g.output(result));
        Some(op.row().name.to_owned())
    }

    /// A loop in which the lanes that hold the first lane's key work together and leave.
    pub(super) fn waterfall_check(&mut self) -> Option<String> {
        let first = Op::GroupNonUniformBroadcastFirst;
        require(self.swarm.maximal_reconvergence && self.support.offers(first))?;
        let key = self.draw_lane(Shape::U32, Domain::Below(config::KEYS.into()));
        let value = self.draw_lane(Shape::U32, Domain::Any);
        self.repeat(config::KEYS, |g, round| {
            let leader = g.group_op(first, Scope::Subgroup, Shape::U32, &[key], &[]);
            let follows = g.op(Op::IEqual, Shape::BOOL, &[key, leader]);
            g.when(follows, |g| {
                let result = g.exact_subgroup_result(value);
                let result = g.mix(result, round);
                g.output(result);
            });
            Some(follows)
        });
        Some("waterfall".to_owned())
    }
}
