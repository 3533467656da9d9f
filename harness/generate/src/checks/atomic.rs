//! Atomics. Each result that depends on their order is recorded, for the oracle to find that order.

use crate::{
    config::atomic as config,
    dice::Dice,
    expression::require,
    interface::{Place, Role},
    program::Generator,
    shape::Shape,
    support::Support,
    values::Domain,
};
use assay_ir::{
    AtomicKind, AtomicMemory, Build, Class, Feature, Op, ScalarType, ValueId,
    spirv::{MemorySemantics, Scope, StorageClass},
};
use assay_oracle::usage::signless;

/// Those whose final value does not depend on their order.
const COMMUTING: [Op; 14] = [
    Op::AtomicIAdd,
    Op::AtomicISub,
    Op::AtomicIIncrement,
    Op::AtomicIDecrement,
    Op::AtomicSMin,
    Op::AtomicUMin,
    Op::AtomicSMax,
    Op::AtomicUMax,
    Op::AtomicAnd,
    Op::AtomicOr,
    Op::AtomicXor,
    Op::AtomicFAddEXT,
    Op::AtomicFMinEXT,
    Op::AtomicFMaxEXT,
];

const OTHERS: [Op; 7] = [
    Op::AtomicIAdd,
    Op::AtomicLoad,
    Op::AtomicLoad,
    Op::AtomicStore,
    Op::AtomicExchange,
    Op::AtomicCompareExchange,
    Op::AtomicCompareExchangeWeak,
];

/// Some locations, and the one that this invocation works on.
#[derive(Clone, Copy)]
struct Site {
    shape: Shape,
    memory: AtomicMemory,
    pointer: ValueId,
    scope: Scope,
    /// What the locations start as, and what is written to them.
    domain: Domain,
    /// Its atomics order the plain accesses around them.
    publishes: bool,
    /// Several invocations may work on one location.
    contended: bool,
}

impl Support<'_> {
    fn has_atomic_type(self, op: Op, scalar: ScalarType, memory: AtomicMemory) -> bool {
        use Op::*;
        let fits = match op {
            AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => scalar.class() == Class::Float,
            AtomicLoad | AtomicStore | AtomicExchange => true,
            _ => scalar.class() == Class::Int,
        };
        let Some(kind) = AtomicKind::of(op, scalar).filter(|_| fits) else {
            return fits && scalar.bits() == 32;
        };
        let feature = Feature::Atomic(kind, memory);
        self.has(feature)
            && feature.is_offered_in(self.features.environment)
            && kind.capability().is_none_or(|capability| self.can(capability))
    }

    pub fn has_atomic(self, op: Op, scalar: ScalarType, memory: AtomicMemory) -> bool {
        // Atomic loads and stores came with the ordered atomics of OpenCL 2.
        let plain = !matches!(op, Op::AtomicLoad | Op::AtomicStore) || self.has_ordered_atomics();
        let scoped =
            self.has_atomic_scope(Scope::Workgroup) || self.has_atomic_scope(Scope::Device);
        let signed = self.mixes_signs() || scalar.read_as(op.result_is_signed()) == scalar;
        plain && scoped && signed && self.offers(op) && self.has_atomic_type(op, scalar, memory)
    }

    fn has_atomic_scope(self, scope: Scope) -> bool {
        self.is_vulkan()
            || self.has(match scope {
                Scope::Workgroup => Feature::WorkgroupScopeAtomics,
                _ => Feature::DeviceScopeAtomics,
            })
    }

    fn has_ordered_atomics(self) -> bool {
        self.is_vulkan() || self.has(Feature::OrderedAtomics)
    }
}

impl Generator<'_> {
    /// Draws an operation, with a type and a memory that the target offers it for.
    fn atomic_form(&mut self, ops: &[Op]) -> Option<(Op, Shape, AtomicMemory)> {
        let may_share = self.graphics_stage().is_none() && self.support.offers(Op::ControlBarrier);
        let shared = may_share && self.dice.chance(config::SHARED);
        let memory = if shared { AtomicMemory::Workgroup } else { AtomicMemory::Buffer };
        let op = self.swarm.pick_op(&mut self.dice, ops, |op| self.support.offers(op))?;
        let int = self.swarm.int(&mut self.dice);
        let scalars = [self.swarm.int_of(&mut self.dice, 32), int, self.swarm.ieee(&mut self.dice)];
        let aimed = self.swarm.aimed_use(op);
        let scalar = self.dice.pick_where(&scalars, |scalar| {
            self.support.has_atomic(op, scalar, memory)
                && aimed.is_none_or(|usage| usage.ty == signless(scalar))
        })?;
        Some((op, Shape::scalar(scalar), memory))
    }

    /// Sets up locations: one for all, a few, or one for each invocation.
    fn site(&mut self, shape: Shape, memory: AtomicMemory, domain: Domain) -> Option<Site> {
        let shared = memory == AtomicMemory::Workgroup;
        let everyone = if shared { self.grid.workgroup() } else { self.grid.invocations() };
        let few = self.dice.within(2..=5);
        let (one_workgroup, device_wide) =
            (self.grid.workgroups() == 1, self.support.has_atomic_scope(Scope::Device));
        let count = if shared || one_workgroup || device_wide {
            self.dice.pick(&[1, 1, few, everyone]).min(everyone)
        } else {
            // Workgroups that met on a location would race.
            everyone
        };
        let place = if shared {
            self.shared_locations(shape, count, domain)?
        } else {
            let (slot, bits) =
                (self.reserve_output(shape, &[count]), self.draw_bits(shape, domain, count));
            self.fill(slot, shape, &bits);
            slot.place
        };
        let index = match count {
            1 => self.word(0),
            _ if count < everyone => self.draw_input(Shape::U32, Domain::Below(count.into())),
            _ if shared => self.local_index(),
            _ => self.flat_index(),
        };
        let scope = match () {
            () if self.support.has_atomic_scope(Scope::Workgroup)
                && self.graphics_stage().is_none()
                && (shared || !device_wide || one_workgroup && self.dice.coin()) =>
            {
                Scope::Workgroup
            }
            // Device scope needs a capability of its own in that model.
            () if self.swarm.vulkan_memory_model => Scope::QueueFamily,
            () => Scope::Device,
        };
        Some(Site {
            shape,
            memory,
            pointer: self.pointer(place, &[index]),
            scope,
            domain,
            publishes: false,
            contended: count < everyone,
        })
    }

    fn shared_locations(&mut self, shape: Shape, count: u32, domain: Domain) -> Option<Place> {
        let (place, own) = (self.shared_array(shape, count)?, self.local_index());
        let initial = self.draw_lane(shape, domain);
        let is_first = self.compare_with(Op::ULessThan, own, count.into());
        self.when(is_first, |g| g.write(place, &[own], initial));
        self.barrier(StorageClass::Workgroup);
        Some(place)
    }

    fn atomic(&mut self, op: Op, site: Site, operands: &[ValueId]) -> ValueId {
        let order = match op {
            Op::AtomicLoad => MemorySemantics::ACQUIRE,
            Op::AtomicStore | Op::AtomicFlagClear => MemorySemantics::RELEASE,
            _ => MemorySemantics::ACQUIRE_RELEASE,
        };
        let ordered = site.publishes
            || self.support.has_ordered_atomics() && self.dice.chance(config::ORDERED);
        let semantics = if ordered {
            (order | self.class_semantics(self.class_of(site.pointer))).bits()
        } else {
            0
        };
        let mut args = vec![site.pointer, self.scope(site.scope), self.word(semantics)];
        if matches!(op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) {
            args.push(self.word(0));
        }
        args.extend(operands);

        match op {
            Op::AtomicStore | Op::AtomicFlagClear => self.effect(op, &args, &[]),
            Op::AtomicFlagTestAndSet => self.op(op, Shape::BOOL, &args),
            _ => self.op(op, site.shape, &args),
        }
    }

    /// `seen` is what the invocation last read there.
    fn atomic_operands(&mut self, op: Op, site: Site, seen: Option<ValueId>) -> Vec<ValueId> {
        let value = |g: &mut Self| g.draw_input(site.shape, site.domain);
        match op {
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => Vec::new(),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                vec![value(self), seen.unwrap_or_else(|| value(self))]
            }
            _ => vec![value(self)],
        }
    }

    /// Room for one result of each invocation in each round.
    fn new_record(&mut self, shape: Shape, rounds: u32) -> Place {
        let slot = self.reserve(Role::Outputs, shape, &[rounds, self.grid.invocations()]);
        self.run.atomic_records.push(slot.region);
        self.interface.written.push(slot.region);
        slot.place
    }

    fn recorded(
        &mut self,
        op: Op,
        site: Site,
        operands: &[ValueId],
        round: Option<ValueId>,
    ) -> ValueId {
        let record = self.new_record(site.shape, if round.is_some() { config::ROUNDS } else { 1 });
        let path = [round.unwrap_or_else(|| self.word(0)), self.flat_index()];
        let result = self.atomic(op, site, operands);
        self.write(record, &path, result);
        result
    }

    fn atomic_domain(&mut self, shape: Shape, ops: &[Op]) -> Domain {
        let compares = ops.iter().any(|op| op.row().name.starts_with("AtomicCompare"));
        match shape.class() {
            // Sums of whole numbers are the same in any order.
            Class::Float if ops.contains(&Op::AtomicFAddEXT) => Domain::Whole,
            Class::Float
                if !shape.format().is_some_and(|format| {
                    self.swarm.floats.always_keeps_specials(self.support, format)
                }) =>
            {
                Domain::Whole
            }
            Class::Int if compares && self.dice.coin() => Domain::Whole,
            _ => Domain::Any,
        }
    }

    /// Has all invocations run `body`, or some. `few` keeps the search for their order short.
    fn take_part(&mut self, few: bool, body: impl FnOnce(&mut Self)) {
        let everyone = self.grid.invocations() as usize;
        let condition = if few && everyone > config::CONTENDERS {
            let mut chosen: Vec<u64> =
                (0..everyone).map(|index| (index < config::CONTENDERS).into()).collect();
            self.dice.fork().shuffle(&mut chosen);
            self.lane_input(Shape::BOOL, &chosen)
        } else if self.dice.chance(config::DIVERGENT) {
            self.draw_lane(Shape::BOOL, Domain::Any)
        } else {
            return body(self);
        };
        self.when(condition, body);
    }

    /// An atomic on an integer that no other invocation touches, and its result unless it has none.
    pub(super) fn own_atomic(
        &mut self,
        pointer: ValueId,
        shape: Shape,
        seen: Option<ValueId>,
    ) -> Option<ValueId> {
        self.atomic_among(&[&COMMUTING[..], &OTHERS].concat(), pointer, shape, seen)
    }

    /// An atomic on an integer that the workgroup shares. Only what it leaves there is checked.
    pub(super) fn commuting_atomic(&mut self, pointer: ValueId, shape: Shape) {
        self.atomic_among(&COMMUTING, pointer, shape, None);
    }

    fn atomic_among(
        &mut self,
        ops: &[Op],
        pointer: ValueId,
        shape: Shape,
        seen: Option<ValueId>,
    ) -> Option<ValueId> {
        let class = self.class_of(pointer);
        let memory = match class {
            StorageClass::Workgroup => AtomicMemory::Workgroup,
            StorageClass::Image => AtomicMemory::Buffer,
            class if self.is_buffer(class) => AtomicMemory::Buffer,
            _ => return None,
        };
        let op = self.swarm.pick_op(&mut self.dice, ops, |op| {
            let on_texels =
                AtomicKind::of(op, shape.scalar).filter(|_| class == StorageClass::Image);
            // A weak exchange may fail for no reason.
            op != Op::AtomicCompareExchangeWeak
                && on_texels.is_none_or(|kind| self.support.has(Feature::ImageAtomic(kind)))
                && self.support.has_atomic(op, shape.scalar, memory)
        })?;
        let scopes = [Scope::Workgroup, Scope::Device];
        let scope = scopes.into_iter().find(|&scope| self.support.has_atomic_scope(scope))?;
        let site = Site {
            shape,
            memory,
            pointer,
            scope,
            domain: Domain::Any,
            publishes: false,
            contended: false,
        };
        let operands = self.atomic_operands(op, site, seen);
        Some(self.atomic(op, site, &operands)).filter(|_| op != Op::AtomicStore)
    }

    /// A few atomics of each invocation on one location, whose results decide what it does next.
    pub(super) fn atomic_check(&mut self) -> Option<String> {
        let all = [&COMMUTING[..], &OTHERS].concat();
        let (first, shape, memory) = self.atomic_form(&all)?;
        let mut ops = vec![first];
        for _ in 1..self.dice.weighted(config::STEPS) {
            let among = if self.dice.coin() { &all[..] } else { &OTHERS };
            ops.extend(
                self.dice.pick_where(among, |op| self.support.has_atomic(op, shape.scalar, memory)),
            );
        }
        let domain = self.atomic_domain(shape, &ops);
        let site = self.site(shape, memory, domain)?;
        self.take_part(site.contended && ops.len() > 1, |g| {
            let mut seen = None;
            for &op in &ops {
                let operands = g.atomic_operands(op, site, seen);
                if op == Op::AtomicStore {
                    g.atomic(op, site, &operands);
                    continue;
                }
                let result = *seen.insert(g.recorded(op, site, &operands, None));
                if shape.class() == Class::Int && g.dice.coin() {
                    g.branch_on(result);
                }
            }
        });
        self.read_back(site);
        Some(format!("{} {shape}", first.row().name))
    }

    /// Shows the final value of a location in workgroup memory, which no buffer holds.
    fn read_back(&mut self, site: Site) {
        if site.memory == AtomicMemory::Workgroup
            && self.support.has_atomic(Op::AtomicLoad, site.shape.scalar, site.memory)
        {
            self.barrier(StorageClass::Workgroup);
            self.recorded(Op::AtomicLoad, site, &[], None);
        }
    }

    /// One atomic whose result is unused, which compilers merge across a subgroup.
    pub(super) fn reduction_check(&mut self) -> Option<String> {
        let (op, shape, memory) = self.atomic_form(&COMMUTING)?;
        let site = self.unused_atomic(op, shape, memory)?;
        if memory == AtomicMemory::Workgroup {
            self.barrier(StorageClass::Workgroup);
            let total = self.load(site.pointer);
            self.output(total);
        }
        Some(format!("unused {} {shape}", op.row().name))
    }

    /// One atomic whose result is unused, and which changes nothing when it is run again.
    pub(super) fn repeatable_check(&mut self) -> Option<String> {
        use Op::*;
        let (op, shape, memory) = self
            .atomic_form(&[AtomicOr, AtomicAnd, AtomicUMin, AtomicUMax, AtomicSMin, AtomicSMax])?;
        self.unused_atomic(op, shape, memory).map(|_| format!("unused {} {shape}", op.row().name))
    }

    fn unused_atomic(&mut self, op: Op, shape: Shape, memory: AtomicMemory) -> Option<Site> {
        let domain = self.atomic_domain(shape, &[op]);
        let site = self.site(shape, memory, domain)?;
        self.take_part(false, |g| {
            let operands = g.atomic_operands(op, site, None);
            g.atomic(op, site, &operands);
        });
        Some(site)
    }

    /// An update by compare-exchange. It gives up after some rounds, since no invocation is promised progress.
    pub(super) fn retry_check(&mut self) -> Option<String> {
        let (exchange, shape, memory) = self.atomic_form(&[Op::AtomicCompareExchange])?;
        let site = self.site(shape, memory, Domain::Any)?;
        let amount = self.draw_input(shape, Domain::Tame);
        let loads = self.support.has_atomic(Op::AtomicLoad, shape.scalar, memory);
        let attempt = |g: &mut Self, round| {
            let old = if loads {
                g.recorded(Op::AtomicLoad, site, &[], Some(round))
            } else {
                let zero = g.splat(shape, 0);
                g.recorded(Op::AtomicOr, site, &[zero], Some(round))
            };
            let new = g.mix(old, amount);
            let found = g.recorded(exchange, site, &[new, old], Some(round));
            Some(g.op(Op::IEqual, Shape::BOOL, &[found, old]))
        };
        self.take_part(site.contended, |g| g.repeat(config::ROUNDS, attempt));
        self.read_back(site);
        Some(format!("retry {shape}"))
    }

    /// Each invocation writes a message and releases a flag. It reads another's message if it finds that flag set.
    pub(super) fn message_check(&mut self) -> Option<String> {
        let memory = AtomicMemory::Workgroup;
        // The Vulkan memory model would also need the message to be made available and visible.
        require(!self.swarm.vulkan_memory_model && self.support.offers(Op::ControlBarrier))?;
        require(self.support.has_atomic_scope(Scope::Workgroup))?;
        require(
            [Op::AtomicLoad, Op::AtomicStore]
                .iter()
                .all(|&op| self.support.has_atomic(op, ScalarType::U32, memory)),
        )?;
        let (size, shape, own) =
            (self.grid.workgroup(), self.swarm.numeric(&mut self.dice), self.local_index());
        let (messages, domain) = (self.shared_array(shape, size)?, Domain::Exactly(0));
        let flags = self.shared_locations(Shape::U32, size, domain)?;
        let flag = |g: &mut Self, index| {
            let pointer = g.pointer(flags, &[index]);
            Site {
                shape: Shape::U32,
                memory,
                pointer,
                scope: Scope::Workgroup,
                domain,
                publishes: true,
                contended: true,
            }
        };
        let message = self.draw_lane(shape, Domain::Any);
        self.write(messages, &[own], message);
        let (site, set) = (flag(self, own), self.word(1));
        self.atomic(Op::AtomicStore, site, &[set]);
        let other = self.draw_lane(Shape::U32, Domain::Below(size.into()));
        let site = flag(self, other);
        let seen = self.recorded(Op::AtomicLoad, site, &[], None);
        let is_set = self.compare_with(Op::IEqual, seen, 1);
        self.when(is_set, |g| {
            let received = g.read(messages, &[other]);
            g.output(received);
        });
        Some(format!("message of {shape}"))
    }

    /// A flag for each invocation. How it is held is the target's choice, so only its answers are stored.
    pub(super) fn flag_check(&mut self) -> Option<String> {
        require(self.support.offers(Op::AtomicFlagClear))?;
        let (place, own) =
            (self.shared_array(Shape::U32, self.grid.workgroup())?, self.local_index());
        let pointer = self.pointer(place, &[own]);
        let site = Site {
            shape: Shape::U32,
            memory: AtomicMemory::Workgroup,
            pointer,
            scope: Scope::Workgroup,
            domain: Domain::Any,
            publishes: false,
            contended: false,
        };
        self.atomic(Op::AtomicFlagClear, site, &[]);
        let sets = self.draw_lane(Shape::BOOL, Domain::Any);
        self.when(sets, |g| g.atomic(Op::AtomicFlagTestAndSet, site, &[]));
        let was_set = self.atomic(Op::AtomicFlagTestAndSet, site, &[]);
        self.output(was_set);
        Some("flag".to_owned())
    }
}
