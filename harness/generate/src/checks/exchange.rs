//! Invocations that pass values to each other across a barrier.

use crate::{
    config::atomic as config,
    dice::Dice,
    expression::require,
    interface::{Place, Role},
    program::Generator,
    shape::Shape,
    swarm::Quirk,
    values::Domain,
};
use assay_ir::{
    Build, Def, Feature, Op, ValueId,
    spirv::{BuiltIn, Scope, StorageClass},
};

/// A slot for each invocation of a workgroup.
#[derive(Clone, Copy)]
struct Slots {
    place: Place,
    /// The workgroup's part of a buffer.
    group: Option<ValueId>,
    /// Above 1, the slots are the components of vectors this long.
    packed: u32,
    /// Of the barriers.
    scope: Scope,
    /// The slot that this invocation reads.
    other: ValueId,
}

impl Generator<'_> {
    pub(super) fn exchange_check(&mut self, scope: Scope) -> Option<String> {
        require(self.support.offers(Op::ControlBarrier))?;
        let other = self.partner(scope)?;
        let whole = self.swarm.numeric(&mut self.dice);
        let packed =
            if whole.count.is_power_of_two() && self.dice.coin() { whole.count } else { 1 };
        let shape = if packed > 1 { whole.component() } else { whole };
        let (size, value) = (self.grid.workgroup(), self.draw_lane(shape, Domain::Any));
        let length = size.div_ceil(packed);
        let (mut place, group) = if self.dice.chance(config::THROUGH_BUFFER) {
            self.interface.exchanging = true;
            let slot = self.reserve(Role::Outputs, whole, &[self.grid.workgroups(), length]);
            self.interface.written.push(slot.region);
            (slot.place, Some(self.group_index()))
        } else {
            (self.shared_array(whole, length)?, None)
        };
        place.element = self.ty(shape);
        let slots = Slots { place, group, packed, scope, other };
        let result = if group.is_none() && self.zero_initialize(place.base) {
            let writes = self.draw_lane(Shape::BOOL, Domain::Any);
            self.pass(slots, Some(writes), value)
        } else {
            self.pass(slots, None, value)
        };
        let again = match self.dice.below(3) {
            0 => None,
            1 => Some(self.pass_in_loop(slots, result)),
            _ => {
                let value = self.draw_lane(shape, Domain::Any);
                self.barrier_of(scope, self.class_of(place.base));
                Some(self.pass(slots, None, value))
            }
        };
        self.maybe_apart(|g| [result].into_iter().chain(again).for_each(|it| g.output(it)));
        self.interface.exchanging = false;
        Some(format!("exchange of {shape}"))
    }

    /// Each invocation hands what its slot holds on to the next, as scans and stencils do. No
    /// invocation writes the slot that it reads, so only the barriers keep its loads apart.
    pub(super) fn shift_check(&mut self, scope: Scope) -> Option<String> {
        require(self.support.offers(Op::ControlBarrier))?;
        let own = self.place_in_row(scope)?;
        let shape = self.swarm.numeric(&mut self.dice);
        let slots = self.shared_array(shape, 2 * self.grid.workgroup())?;
        let (first, next) =
            (self.draw_lane(shape, Domain::Any), self.with_constant(Op::IAdd, own, 1));
        self.write(slots, &[own], first);
        let mut held = vec![self.draw_lane(shape, Domain::Any)];
        for round in 0..self.dice.within(2..=config::ROUNDS) as usize {
            self.barrier_of(scope, StorageClass::Workgroup);
            self.write(slots, &[next], held[round.saturating_sub(1)]);
            self.barrier_of(scope, StorageClass::Workgroup);
            held.push(self.read(slots, &[own]));
        }
        held[1..].iter().for_each(|&value| self.output(value));
        Some(format!("shift of {shape}"))
    }

    /// An index that grows by one along the scope, with a gap after each subgroup.
    fn place_in_row(&mut self, scope: Scope) -> Option<ValueId> {
        if scope == Scope::Workgroup {
            return Some(self.local_index());
        }
        // Only then is the number of subgroups known.
        require(self.grid.full && self.support.is_vulkan())?;
        let ids = [BuiltIn::SubgroupId, BuiltIn::SubgroupSize, BuiltIn::SubgroupLocalInvocationId];
        require(ids.iter().all(|&id| self.support.takes_built_in(id)))?;
        self.record_lanes();
        let [subgroup, size, lane] = ids.map(|id| self.built_in(id));
        let stride = self.with_constant(Op::IAdd, size, 1);
        let first = self.op(Op::IMul, Shape::U32, &[subgroup, stride]);
        Some(self.op(Op::IAdd, Shape::U32, &[first, lane]))
    }

    /// The local index of an invocation in the same scope.
    fn partner(&mut self, scope: Scope) -> Option<ValueId> {
        let (own, size) = (self.local_index(), u64::from(self.grid.workgroup()));
        Some(if scope == Scope::Subgroup {
            let first = Op::GroupNonUniformBroadcastFirst;
            require(self.support.offers(first))?;
            let own = self.adapt(own, Shape::U32);
            self.group_op(first, scope, Shape::U32, &[own], &[])
        } else if self.dice.coin() {
            self.draw_input(Shape::U32, Domain::Below(size))
        } else {
            let distance = self.dice.within(1..=size as u32).into();
            let shifted = self.with_constant(Op::IAdd, own, distance);
            self.with_constant(Op::UMod, shifted, size)
        })
    }

    /// May give a workgroup variable a null initializer, and says whether it did.
    fn zero_initialize(&mut self, variable: ValueId) -> bool {
        let feature = Feature::ZeroInitializeWorkgroupMemory;
        let Def::Variable { data: Some(data), .. } = self.module[variable].def else {
            return false;
        };
        if self.swarm.explicit_layout
            || !self.support.has(feature)
            || !self.dice.chance(config::ZEROED)
        {
            return false;
        }
        let initializer = Some(self.module.add(data, Def::Null));
        self.module[variable].def = Def::Variable { data: Some(data), initializer };

        true
    }

    fn slot(&mut self, slots: Slots, index: ValueId) -> ValueId {
        let mut path: Vec<_> = slots.group.into_iter().collect();
        match slots.packed {
            1 => path.push(index),
            packed => path.extend(
                [Op::UDiv, Op::UMod].map(|op| self.with_constant(op, index, packed.into())),
            ),
        }
        self.pointer(slots.place, &path)
    }

    /// Each invocation, or each for which `writes` holds, fills its slot. Then all read another.
    fn pass(&mut self, slots: Slots, writes: Option<ValueId>, value: ValueId) -> ValueId {
        let (own, class) = (self.local_index(), self.class_of(slots.place.base));
        let write = |g: &mut Self| {
            let pointer = g.slot(slots, own);
            g.store(pointer, value);
        };
        match writes {
            Some(condition) => self.when(condition, write),
            None => write(self),
        }
        if self.swarm.is(Quirk::Hints) && self.dice.coin() {
            self.outline(&[], |g, _| {
                g.barrier_of(slots.scope, class);
                None
            });
        } else {
            self.barrier_of(slots.scope, class);
        }
        let pointer = self.slot(slots, slots.other);
        self.load(pointer)
    }

    /// Uses the slots again in a loop, where a second barrier keeps writes behind reads.
    fn pass_in_loop(&mut self, slots: Slots, value: ValueId) -> ValueId {
        let class = self.class_of(slots.place.base);
        let carried = self.variable(StorageClass::Function, self.module[value].ty, None);
        self.store(carried, value);
        let rounds = self.dice.within(1..=config::ROUNDS);
        self.repeat(rounds, |g, _| {
            g.barrier_of(slots.scope, class);
            let value = g.load(carried);
            let received = g.pass(slots, None, value);
            g.store(carried, received);
            None
        });
        self.load(carried)
    }
}
