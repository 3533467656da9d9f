//! The same bytes seen through several types: aliased blocks, untyped pointers and casts.

use super::address::ADDRESSED;
use crate::{
    config::layout::{self as config, SPAN},
    dice::Dice,
    expression::require,
    interface::Place,
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, Decoration, Inst, Op, ScalarType, TypeId, ValueId,
    spirv::{self, StorageClass},
};

/// The type in which the bytes are first written.
pub(super) const QUAD: Shape = Shape::vector(ScalarType::U32, 4);

/// How the bytes are reached as another type.
#[derive(Clone, Copy)]
enum Reinterpretation {
    /// Another aliased workgroup block, with its member at this offset.
    Blocks(u32),
    /// Another variable with the descriptor of this one.
    Bindings(ValueId),
    /// An untyped access chain from this variable, whose member is at this offset.
    Untyped(ValueId, u32),
    /// A cast of this pointer.
    Cast(ValueId),
    /// Arithmetic on this device address.
    Address(ValueId),
}

/// `SPAN` bytes for each of several owners.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    lens: Reinterpretation,
    pub class: StorageClass,
    owners: u32,
    /// Which of them this invocation is.
    owner: ValueId,
}

impl Generator<'_> {
    pub(super) fn view_check(&mut self, bytes: Bytes) -> Option<String> {
        let lifetime = bytes.class == StorageClass::Function
            && self.support.offers(Op::LifetimeStart)
            && self.dice.coin();
        let mark = |g: &mut Self, op| match bytes.lens {
            Reinterpretation::Cast(variable) if lifetime => drop(g.effect(op, &[variable], &[0])),
            _ => {}
        };
        mark(self, Op::LifetimeStart);
        self.fill_bytes(bytes);
        for _ in 0..self.dice.within(config::WRITES) {
            self.write_view(bytes);
            self.read_view(bytes);
        }
        mark(self, Op::LifetimeStop);
        Some(format!("views of {:?}", bytes.class))
    }

    pub(super) fn own_bytes(&mut self) -> Option<Bytes> {
        if self.support.is_vulkan() { self.shader_bytes() } else { self.kernel_bytes() }
    }

    pub(super) fn addressed_bytes(&mut self) -> Bytes {
        let region = self.addressed_buffer((self.grid.invocations() * SPAN) as usize);
        self.interface.written.push(region);
        let span = self.extent(ADDRESSED, QUAD, &[SPAN / QUAD.stride() as u32]);
        let lens = Reinterpretation::Address(self.own_address(region, span));
        Bytes { lens, class: ADDRESSED, owners: 1, owner: self.word(0) }
    }

    /// A buffer comes with contents. Other memory is given some.
    pub(super) fn fill_bytes(&mut self, bytes: Bytes) {
        if !self.is_buffer(bytes.class) {
            for part in 0..SPAN / QUAD.stride() as u32 {
                let (value, part) = (self.draw_lane(QUAD, Domain::Any), self.word(part));
                let pointer = self.view(bytes, QUAD, part);
                self.store(pointer, value);
            }
        }
    }

    fn shader_bytes(&mut self) -> Option<Bytes> {
        let shared = self.swarm.explicit_layout && self.dice.chance(config::SHARED_VIEWS);
        let class = if shared { StorageClass::Workgroup } else { StorageClass::StorageBuffer };
        let owners = if shared { self.grid.workgroup() } else { self.grid.invocations() };
        let mut extent = self.extent(class, QUAD, &[owners * SPAN / QUAD.stride() as u32]);
        extent.alignment = SPAN as usize;
        let untyped = self.swarm.untyped_pointers && self.dice.coin();
        let (variable, offset) = if shared {
            let offset = self.claim_shared(extent)?;
            (self.aliased_block(extent.ty, offset), offset)
        } else {
            require(self.has_room_for_buffer())?;
            let block = self.wrap_in_block(extent.ty, 0);
            let (variable, region) = self.own_buffer(block, extent.size);
            self.interface.written.push(region);
            (variable, 0)
        };
        let lens = if untyped {
            self.module[variable].ty = self.untyped_pointer(class, None);
            Reinterpretation::Untyped(variable, offset)
        } else if shared {
            Reinterpretation::Blocks(offset)
        } else {
            Reinterpretation::Bindings(variable)
        };
        let owner = if shared { self.local_index() } else { self.flat_index() };
        Some(Bytes { lens, class, owners, owner })
    }

    fn kernel_bytes(&mut self) -> Option<Bytes> {
        let span = Shape::vector(ScalarType::unsigned(64), SPAN / 8);
        let pointer = match self.dice.below(3) {
            0 => {
                let ty = self.ty(span);
                self.variable(StorageClass::Function, ty, None)
            }
            1 => {
                let (place, own) =
                    (self.shared_array(span, self.grid.workgroup())?, self.local_index());
                self.pointer(place, &[own])
            }
            _ => {
                let (slot, own) =
                    (self.reserve_output(span, &[self.grid.invocations()]), self.flat_index());
                self.scramble(slot.region);
                self.pointer(slot.place, &[own])
            }
        };
        Some(Bytes {
            lens: Reinterpretation::Cast(pointer),
            class: self.class_of(pointer),
            owners: 1,
            owner: self.word(0),
        })
    }

    /// A type that divides the span, and whose every bit pattern can be checked.
    pub(super) fn view_shape(&mut self, bytes: Bytes) -> Shape {
        let shape = self.swarm.numeric(&mut self.dice);
        let checkable =
            shape.format().is_none_or(|format| self.swarm.floats.keeps_specials(format));
        let fits = shape.count != 3 && shape.stride() <= SPAN as usize;
        if checkable && fits && self.support.stores(shape.scalar, bytes.class) {
            shape
        } else {
            Shape::U32
        }
    }

    /// A pointer to the element with this index among the invocation's own, as this type.
    pub(super) fn view(&mut self, bytes: Bytes, shape: Shape, index: ValueId) -> ValueId {
        let (each, element) = (SPAN / shape.stride() as u32, self.ty(shape));
        if let Reinterpretation::Address(address) = bytes.lens {
            let element = self.extent(bytes.class, shape, &[]);
            return self.element_at(address, element, index);
        }
        if let Reinterpretation::Cast(pointer) = bytes.lens {
            let first = self.cast_pointer(pointer, element);
            return self.inst(
                self.module[first].ty,
                Op::InBoundsPtrAccessChain,
                &[first, index],
                &[],
            );
        }
        let first = self.with_constant(Op::IMul, bytes.owner, each.into());
        let array = self.extent(bytes.class, shape, &[bytes.owners * each]).ty;
        let base = match bytes.lens {
            Reinterpretation::Untyped(variable, offset) => {
                let block = self.wrap_in_block(array, offset);
                return self.untyped_view(variable, block, shape, [first, index]);
            }
            Reinterpretation::Bindings(original) => {
                let block = self.wrap_in_block(array, 0);
                let variable = self.variable(bytes.class, block, None);
                self.module[variable].decorations = self.module[original].decorations.clone();
                self.module[variable]
                    .decorations
                    .push(Decoration::Flag(spirv::Decoration::Aliased));
                variable
            }
            Reinterpretation::Blocks(offset) => self.aliased_block(array, offset),
            Reinterpretation::Cast(pointer) | Reinterpretation::Address(pointer) => pointer,
        };
        let index = self.op(Op::IAdd, Shape::U32, &[first, index]);
        self.pointer(Place { base, member: Some(0), element }, &[index])
    }

    /// The element of the block's array whose index is the sum of `terms`.
    fn untyped_view(
        &mut self,
        variable: ValueId,
        block: TypeId,
        shape: Shape,
        terms: [ValueId; 2],
    ) -> ValueId {
        let class = self.class_of(variable);
        let steps = self.has_pointer_arithmetic(class) && self.dice.chance(config::ROUNDABOUT);
        let index = if steps { terms[0] } else { self.op(Op::IAdd, Shape::U32, &terms) };
        let ty = self.untyped_pointer(class, steps.then_some(shape.stride() as u32));
        let op = self.dice.pick(&[Op::UntypedAccessChainKHR, Op::UntypedInBoundsAccessChainKHR]);
        let chain = Inst::new(op, &[variable, self.word(0), index]);
        let (pointer, element) = (self.typed_inst(ty, chain, block), self.ty(shape));
        if steps {
            self.typed_inst(
                ty,
                Inst::new(Op::UntypedPtrAccessChainKHR, &[pointer, terms[1]]),
                element,
            )
        } else {
            pointer
        }
    }

    fn some_view(&mut self, bytes: Bytes, shape: Shape) -> ValueId {
        let index =
            self.draw_input(Shape::U32, Domain::Below((SPAN as usize / shape.stride()) as u64));
        self.view(bytes, shape, index)
    }

    /// The offset and pointer for `vloadn` or `vstoren`, at times, on a kernel.
    fn vector_access(
        &mut self,
        bytes: Bytes,
        shape: Shape,
        op: Op,
    ) -> Option<(Shape, [ValueId; 2])> {
        require(shape.count > 1 && self.support.offers(op) && self.dice.coin())?;
        let shape = Shape::vector(
            shape.scalar,
            if shape.count == 4 { self.dice.within(3..=4) } else { shape.count },
        );
        let vectors = SPAN as usize / (shape.scalar.bytes() * shape.count as usize);
        let (offset, zero) = (
            self.draw_input(self.support.size_type(), Domain::Below(vectors as u64)),
            self.word(0),
        );
        Some((shape, [offset, self.view(bytes, shape.component(), zero)]))
    }

    fn write_view(&mut self, bytes: Bytes) {
        let shape = self.view_shape(bytes);
        if let Some((shape, [offset, pointer])) = self.vector_access(bytes, shape, Op::ClVstoren) {
            let value = self.draw_input(shape, Domain::Any);
            self.effect(Op::ClVstoren, &[value, offset, pointer], &[]);
            return;
        }
        let pointer = self.some_view(bytes, shape);
        if shape.class() == Class::Int
            && self.support.offers(Op::CopyMemorySized)
            && self.dice.chance(config::ROUNDABOUT)
        {
            let (bits, zero) = (self.draw_bits(shape, Domain::Any, 1), self.word(0));
            let table = self.table(shape, &bits);
            let source = self.pointer(table, &[zero]);
            let size = self.dice.within(1..=shape.stride() as u32);
            let size = self.splat(self.support.size_type(), size.into());
            self.effect(Op::CopyMemorySized, &[pointer, source, size], &[]);
        } else {
            // A NaN that is stored as a float may change its bits.
            let domain = if shape.class() == Class::Float { Domain::Tame } else { Domain::Any };
            let value = self.draw_input(shape, domain);
            self.store(pointer, value);
        }
    }

    fn read_view(&mut self, bytes: Bytes) {
        let shape = self.view_shape(bytes);
        let value = if let Some((shape, args)) = self.vector_access(bytes, shape, Op::ClVloadn) {
            let ty = self.ty(shape);
            self.inst(ty, Op::ClVloadn, &args, &[shape.count])
        } else {
            let (pointer, ty) = (self.some_view(bytes, shape), self.ty(shape));
            self.load_as(ty, pointer)
        };
        self.output(value);
    }
}
