//! Pointer arithmetic, casts, comparisons and the lengths of runtime arrays.

use crate::{
    dice::Dice, expression::require, interface::Place, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Def, Inst, Length, Op, ScalarType, Type, TypeId, Value, ValueId,
    spirv::{Capability, StorageClass},
};

impl Generator<'_> {
    pub(super) fn has_pointer_arithmetic(&self, class: StorageClass) -> bool {
        let vulkan_workgroup = self.support.is_vulkan() && class == StorageClass::Workgroup;
        self.support.offers(Op::PtrAccessChain)
            && (!vulkan_workgroup || self.support.can(Capability::VariablePointers))
    }

    /// A pointer to an element of an array, of a type that can step to the others.
    fn stepping_pointer(&mut self, place: Place, stride: usize, index: ValueId) -> ValueId {
        let (pointer, class) = (self.pointer(place, &[index]), self.class_of(place.base));
        let stride = self.has_layout(class).then_some(stride as u32);
        self.module[pointer].ty =
            self.module.types.intern(Type::Pointer { class, pointee: Some(place.element), stride });
        pointer
    }

    /// Reaches an element of an array from another one, forwards or backwards.
    pub(super) fn step_to(
        &mut self,
        place: Place,
        stride: usize,
        index: ValueId,
        length: u32,
    ) -> ValueId {
        let anchor = if self.dice.coin() { self.dice.within(0..=length - 1) } else { 0 };
        let start = self.word(anchor);
        let start = self.stepping_pointer(place, stride, start);
        let steps =
            if anchor == 0 { index } else { self.with_constant(Op::ISub, index, anchor.into()) };
        self.inst(self.module[start].ty, Op::PtrAccessChain, &[start, steps], &[])
    }

    pub(super) fn cast_pointer(&mut self, pointer: ValueId, pointee: TypeId) -> ValueId {
        let class = self.class_of(pointer);
        match self.module.types.pointer(class, pointee) {
            ty if ty == self.module[pointer].ty => pointer,
            ty => self.inst(ty, Op::Bitcast, &[pointer], &[]),
        }
    }

    /// The same address after a kernel's casts: to an integer and back, or to a generic pointer.
    pub(super) fn disguise(&mut self, pointer: ValueId) -> ValueId {
        use Op::*;
        let (ty, class) = (self.module[pointer].ty, self.class_of(pointer));
        if self.support.is_vulkan() {
            return pointer;
        }
        let casts = [ConvertUToPtr, PtrCastToGeneric, GenericCastToPtr, GenericCastToPtrExplicit];
        let cast = self.swarm.pick_op(&mut self.dice, &casts, |op| self.support.offers(op));
        let (Some(cast), Some(pointee)) = (cast, self.module.types.pointee(ty)) else {
            return pointer;
        };
        if cast == ConvertUToPtr {
            let address = self.op(ConvertPtrToU, self.support.size_type(), &[pointer]);
            return self.inst(ty, cast, &[address], &[]);
        }
        let generic = self.module.types.pointer(StorageClass::Generic, pointee);
        let generic = self.inst(generic, PtrCastToGeneric, &[pointer], &[]);
        match cast {
            GenericCastToPtr => self.inst(ty, cast, &[generic], &[]),
            GenericCastToPtrExplicit => self.inst(ty, cast, &[generic], &[class as u32]),
            _ => generic,
        }
    }

    /// Two pointers into one array, which are compared, subtracted or chosen between.
    pub(super) fn pointer_check(&mut self) -> Option<String> {
        require(self.has_pointer_arithmetic(self.module.buffer_class()))?;
        let (shape, length) = (self.swarm.numeric(&mut self.dice), self.dice.within(2..=5));
        let bits = self.draw_bits(shape, Domain::Any, length);
        let table = self.table(shape, &bits);
        let pointers = [(); 2].map(|()| {
            let index = self.draw_input(Shape::U32, Domain::Below(length.into()));
            self.stepping_pointer(table, shape.stride(), index)
        });
        let ops = [Op::Select, Op::Select, Op::PtrEqual, Op::PtrNotEqual, Op::PtrDiff];
        let op = self.dice.pick_where(&ops, |op| self.support.offers(op))?;
        let result = match op {
            Op::Select => {
                let condition = self.draw_input(Shape::BOOL, Domain::Any);
                let chosen = match self.dice.coin() {
                    true => self.either(condition, pointers[1], |_| pointers[0]),
                    false => self.inst(
                        self.module[pointers[0]].ty,
                        op,
                        &[condition, pointers[0], pointers[1]],
                        &[],
                    ),
                };
                self.load(chosen)
            }
            Op::PtrDiff => self.op(op, self.support.size_type(), &pointers),
            _ => self.op(op, Shape::BOOL, &pointers),
        };
        self.output(result);
        Some(format!("{} of pointers to {shape}", op.row().name))
    }

    pub(super) fn untyped_pointer(&mut self, class: StorageClass, stride: Option<u32>) -> TypeId {
        self.module.types.intern(Type::Pointer { class, pointee: None, stride })
    }

    /// An instruction that names a type among its operands.
    pub(super) fn typed_inst(&mut self, ty: TypeId, inst: Inst, operand: TypeId) -> ValueId {
        self.place(Value::new(ty, Def::Inst(Inst { type_operand: Some(operand), ..inst })))
    }

    /// The length of a runtime array that starts some way into its buffer, and its last element.
    pub(super) fn length_check(&mut self) -> Option<String> {
        require(self.support.offers(Op::ArrayLength) && self.has_room_for_buffer())?;
        let shape = self.swarm.numeric(&mut self.dice);
        let (element, stride) = (self.ty(shape), shape.stride() as u32 * self.dice.within(1..=3));
        let offset = shape.stride() as u32 * self.dice.within(0..=3);
        let size = (offset + stride * self.dice.within(1..=9)).next_multiple_of(4);
        let array = self.module.types.intern(Type::Array {
            element,
            length: Length::Runtime,
            stride: Some(stride),
        });
        let block = self.wrap_in_block(array, offset);
        let (variable, _) = self.own_buffer(block, size as usize);
        let word = self.module.types.scalar(ScalarType::U32);
        if self.swarm.untyped_pointers && self.dice.coin() {
            self.module[variable].ty = self.untyped_pointer(StorageClass::StorageBuffer, None);
            let query = Inst::with_literals(Op::UntypedArrayLengthKHR, &[variable], &[0]);
            let length = self.typed_inst(word, query, block);
            self.output_exact(length);
        } else {
            let length = self.inst(word, Op::ArrayLength, &[variable], &[0]);
            let last = self.with_constant(Op::ISub, length, 1);
            let value = self.read(Place { base: variable, member: Some(0), element }, &[last]);
            self.output_exact(length);
            self.output(value);
        }
        Some(format!("length of {shape}"))
    }
}
