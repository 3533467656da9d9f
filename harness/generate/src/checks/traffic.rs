//! Drawn sequences of accesses to memory that one invocation owns. They meet forwarding, the
//! removal of dead stores, the merging of neighbours, and the analysis of aliases behind all three.

use super::views::{Bytes, QUAD};
use crate::{
    config::{layout::SPAN, traffic as config},
    dice::Dice,
    interface::Place,
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, Op, ValueId,
    spirv::{Scope, StorageClass},
};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    /// A load, an operation and a store.
    Update,
    Atomic,
    Copy,
    Fence,
    Branch,
    Loop,
}

#[derive(Clone, Copy)]
enum Memory {
    /// Reached by whole elements or by their components. `first` is the invocation's first element.
    Array { place: Place, element: Shape, first: Option<ValueId> },
    /// Reached as any type.
    Views(Bytes),
}

/// A computed part of an index. Less its bias, it is 0 or 1.
#[derive(Clone, Copy)]
struct Base {
    value: ValueId,
    bias: u32,
}

#[derive(Clone, Copy)]
struct Address {
    shape: Shape,
    base: Option<Base>,
    /// In bytes.
    offset: u32,
}

#[derive(Clone)]
struct Traffic {
    memory: Memory,
    class: StorageClass,
    bases: Vec<Base>,
    /// What has been loaded or stored, and may be stored again.
    values: Vec<ValueId>,
    history: Vec<(Access, Address)>,
    is_nested: bool,
}

impl Memory {
    fn bytes(self) -> u32 {
        match self {
            Self::Array { element, .. } => config::ELEMENTS * element.stride() as u32,
            Self::Views(_) => SPAN,
        }
    }

    /// The type of the parts that make up all of it.
    fn unit(self) -> Shape {
        match self {
            Self::Array { element, .. } => element,
            Self::Views(_) => QUAD,
        }
    }

    fn parts(self) -> impl Iterator<Item = Address> {
        let shape = self.unit();
        (0..self.bytes()).step_by(shape.stride()).map(move |offset| Address {
            shape,
            base: None,
            offset,
        })
    }
}

impl Generator<'_> {
    pub(super) fn traffic_check(&mut self) -> Option<String> {
        let has_views = self.graphics_stage().is_none();
        let (memory, class) = if has_views && self.dice.chance(config::THROUGH_VIEWS) {
            let bytes = self.own_bytes()?;
            self.fill_bytes(bytes);
            (Memory::Views(bytes), bytes.class)
        } else {
            self.own_array()?
        };
        self.traffic_in(memory, class)
    }

    pub(super) fn addressed_traffic_check(&mut self) -> Option<String> {
        let bytes = self.addressed_bytes();
        self.traffic_in(Memory::Views(bytes), bytes.class)
    }

    fn traffic_in(&mut self, memory: Memory, class: StorageClass) -> Option<String> {
        let bases = [(); 2].map(|()| {
            let bias = self.dice.weighted(config::BIASES);
            let mut bits = self.draw_bits(Shape::U32, Domain::Below(2), self.grid.invocations());
            bits.iter_mut().for_each(|bits| *bits = (*bits as u32).wrapping_add(bias).into());
            Base { value: self.lane_input(Shape::U32, &bits), bias }
        });
        let (values, history) = Default::default();
        let traffic =
            Traffic { memory, class, bases: bases.into(), values, history, is_nested: false };
        self.accesses(traffic, config::LENGTH);
        if !self.is_buffer(class) {
            for address in memory.parts() {
                let value = self.load_at(memory, address);
                self.output(value);
            }
        }
        Some(format!("traffic in {class:?}"))
    }

    fn own_array(&mut self) -> Option<(Memory, StorageClass)> {
        let mut element = self.swarm.numeric(&mut self.dice);
        if self.dice.coin() {
            element = Shape::scalar(self.swarm.int_of(&mut self.dice, 32));
        }
        let (private, buffer) = (self.private_class(), self.module.buffer_class());
        let class = match self.graphics_stage() {
            // A second run of the invocation would meet what the first has left in a buffer.
            Some(_) => private,
            None => self.dice.pick(&[private, buffer, buffer, StorageClass::Workgroup]),
        };
        let (place, owner) = if class == buffer {
            let length = self.grid.invocations() * config::ELEMENTS;
            let (slot, bits) = (
                self.reserve_output(element, &[length]),
                self.draw_bits(element, Domain::Any, length),
            );
            self.fill(slot, element, &bits);
            (slot.place, Some(self.flat_index()))
        } else if class == StorageClass::Workgroup {
            let length = self.grid.workgroup() * config::ELEMENTS;
            (self.shared_array(element, length)?, Some(self.local_index()))
        } else {
            let ty = self.ty(element);
            let array = self.array(ty, config::ELEMENTS, None);
            (Place { base: self.variable(class, array, None), member: None, element: ty }, None)
        };
        let first = owner.map(|owner| {
            let owner = self.adapt(owner, Shape::U32);
            self.with_constant(Op::IMul, owner, config::ELEMENTS.into())
        });
        let memory = Memory::Array { place, element, first };
        for address in memory.parts().filter(|_| class != buffer) {
            let (value, pointer) =
                (self.draw_input(element, Domain::Any), self.locate(memory, address));
            self.store(pointer, value);
        }
        Some((memory, class))
    }

    /// What is loaded is output only at the end, since a store to the outputs would come between.
    fn accesses(&mut self, mut traffic: Traffic, length: RangeInclusive<u32>) {
        let mut results = Vec::new();
        for _ in 0..self.dice.within(length) {
            let (access, address) = self.next_access(&traffic);
            let result = self.access(&mut traffic, access, address);
            traffic.history.push((access, address));
            traffic.values.extend(result);
            results.extend(result);
            if let Some(result) = result.filter(|_| address.shape.class() == Class::Int)
                && self.dice.chance(config::RESULT_AS_INDEX)
            {
                let word = self.adapt(result, Shape::U32);
                traffic
                    .bases
                    .push(Base { value: self.with_constant(Op::BitwiseAnd, word, 1), bias: 0 });
            }
        }
        for result in results {
            if self.shape_of(result).class() == Class::Int {
                self.offer_exact(result);
            }
            self.output(result);
        }
    }

    /// Mostly at or beside an access that has just been.
    fn next_access(&mut self, traffic: &Traffic) -> (Access, Address) {
        let is_shared = !matches!(traffic.class, StorageClass::Function | StorageClass::Private);
        let access = self.dice.weighted_where(config::ACCESSES, |access| match access {
            Access::Atomic => is_shared,
            Access::Fence => is_shared && self.support.offers(Op::MemoryBarrier),
            Access::Copy => self.support.offers(Op::CopyMemory),
            Access::Branch | Access::Loop => !traffic.is_nested,
            _ => true,
        });
        let fellow =
            traffic.history.iter().nth_back(1).filter(|_| self.dice.chance(config::ALTERNATE));
        let access = match fellow {
            Some(&(access @ (Access::Load | Access::Store), _)) => access,
            _ => access.unwrap_or(Access::Load),
        };
        let model = fellow.or(traffic.history.last()).map(|&(_, address)| address);
        let mut shape = match (model, traffic.memory) {
            (Some(model), _) if self.dice.chance(config::SAME_SHAPE) => model.shape,
            (_, Memory::Array { element, .. }) => self.dice.pick(&[element, element.component()]),
            // A NaN that is stored as a float may change its bits.
            (_, Memory::Views(bytes)) => Some(self.view_shape(bytes))
                .filter(|it| it.class() == Class::Int)
                .unwrap_or(Shape::U32),
        };
        if access == Access::Atomic {
            shape = match traffic.memory {
                Memory::Views(_) if shape.bits() < 32 => Shape::U32,
                _ => shape.component(),
            };
        }
        let base = match model {
            Some(model) if self.dice.chance(config::SAME_BASE) => model.base,
            _ => self.dice.coin().then(|| self.dice.pick(&traffic.bases)),
        };
        let step = shape.stride() as i32;
        let near = model.map_or(0, |model| model.offset as i32)
            + step * self.dice.weighted(config::DISTANCES);
        let offset = (near.rem_euclid(traffic.memory.bytes() as i32) / step * step) as u32;
        (access, Address { shape, base, offset })
    }

    /// Gives what it has read.
    fn access(
        &mut self,
        traffic: &mut Traffic,
        access: Access,
        address: Address,
    ) -> Option<ValueId> {
        let (memory, shape) = (traffic.memory, address.shape);
        let earlier = self.dice.pick_where(&traffic.values, |value| {
            self.module.shape(value) == Some((shape.scalar, shape.count))
        });
        let earlier = earlier.filter(|_| self.dice.coin());
        match access {
            Access::Atomic if shape.class() == Class::Int => {
                let pointer = self.locate(memory, address);
                return self.own_atomic(pointer, shape, earlier);
            }
            Access::Update if shape.class() == Class::Int => {
                let old = self.load_at(memory, address);
                let (new, pointer) = (self.total(&[old], shape, 1), self.locate(memory, address));
                self.store(pointer, new);
            }
            Access::Load | Access::Atomic => return Some(self.load_at(memory, address)),
            Access::Store | Access::Update => {
                let value = earlier.unwrap_or_else(|| self.draw_input(shape, Domain::Any));
                let pointer = self.locate(memory, address);
                self.store(pointer, value);
                traffic.values.push(value);
            }
            Access::Copy => {
                let source = Address { shape, ..self.next_access(traffic).1 };
                let [target, source] =
                    [address, source].map(|address| self.locate(memory, address));
                if self.module.types.pointee(self.module[target].ty).is_some() {
                    self.copy_memory(target, source);
                }
            }
            Access::Fence => {
                let args = [self.scope(Scope::Workgroup), self.ordering(traffic.class)];
                self.effect(Op::MemoryBarrier, &args, &[]);
            }
            Access::Branch => {
                let inner = Traffic { is_nested: true, ..traffic.clone() };
                let condition = self.draw_lane(Shape::BOOL, Domain::Any);
                self.when(condition, |g| g.accesses(inner, config::NESTED_LENGTH));
            }
            Access::Loop => self.repeat(2, |g, round| {
                let mut inner = Traffic { is_nested: true, ..traffic.clone() };
                inner.bases.push(Base { value: round, bias: 0 });
                g.accesses(inner, config::NESTED_LENGTH);
                None
            }),
        }
        None
    }

    fn load_at(&mut self, memory: Memory, address: Address) -> ValueId {
        let (pointer, ty) = (self.locate(memory, address), self.ty(address.shape));
        self.load_as(ty, pointer)
    }

    fn locate(&mut self, memory: Memory, Address { shape, base, offset }: Address) -> ValueId {
        let unit = match memory {
            Memory::Array { element, .. } => element,
            Memory::Views(_) => shape,
        };
        let (count, whole) = (memory.bytes() / unit.stride() as u32, offset / unit.stride() as u32);
        let index = match base.filter(|_| count > 1) {
            None => self.word(whole),
            Some(Base { value, bias }) => match whole.min(count - 2).wrapping_sub(bias) {
                0 => value,
                constant => self.with_constant(Op::IAdd, value, constant.into()),
            },
        };
        match memory {
            Memory::Views(bytes) => self.view(bytes, shape, index),
            Memory::Array { place, first, .. } => {
                let mut path = vec![
                    first.map_or(index, |first| self.op(Op::IAdd, Shape::U32, &[first, index])),
                ];
                if shape != unit {
                    path.push(
                        self.word(
                            offset % unit.stride() as u32 / shape.stride() as u32 % unit.count,
                        ),
                    );
                }
                let element = self.ty(shape);
                self.pointer(Place { element, ..place }, &path)
            }
        }
    }
}
