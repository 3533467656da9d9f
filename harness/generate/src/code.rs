//! The generator as a builder: the hints that it draws, and constants and instructions by `Shape`.

use super::{config::code as config, dice::Dice, program::Generator, shape::Shape, swarm::Quirk};
use assay_ir::{
    Build, Cursor, Def, Length, Module, Op, ScalarType, SourceLine, Type, TypeId, Value, ValueId,
    spirv::{FunctionControl, LoopControl, MemoryAccess, SelectionControl, StorageClass},
};

impl Build for Generator<'_> {
    fn parts(&mut self) -> (&mut Module, &mut Cursor) {
        (&mut self.module, &mut self.cursor)
    }

    fn on_value(&mut self, value: &mut Value) {
        self.size += 1;
        let has_lines = self.swarm.is(Quirk::Lines) || self.swarm.is(Quirk::DebugInfo);
        if has_lines && self.dice.chance(config::LINE) {
            let (line, column) = (self.size as u32, self.dice.within(0..=80));
            value.line = Some(SourceLine { file: "generated".into(), line, column });
        }
        let has_result = self.module.types[value.ty] != Type::Void;
        if self.swarm.is(Quirk::Names) && has_result && self.dice.chance(config::NAME) {
            value.name = Some(format!("v{}", self.size).into());
        }
    }

    fn on_terminator(&mut self) {
        self.size += 1;
    }

    fn memory_operands(&mut self, pointer: ValueId) -> Vec<u32> {
        let class = self.class_of(pointer);
        let shared = class == StorageClass::Workgroup
            || class == StorageClass::StorageBuffer && self.interface.exchanging;
        let mut access = MemoryAccess::NONE;
        access.set(MemoryAccess::NON_PRIVATE_POINTER, self.swarm.vulkan_memory_model && shared);
        if class != StorageClass::Input && self.hinted() {
            access |= self.dice.pick(&[MemoryAccess::VOLATILE, MemoryAccess::NONTEMPORAL]);
        }
        let pointee = self.module.types.pointee(self.module[pointer].ty);
        let alignment = (pointee.and_then(|ty| self.module.types.shape(ty)))
            .filter(|_| !self.support.is_vulkan() && self.dice.chance(config::ALIGNED))
            // A boolean has no size in memory, so no alignment can be promised for it.
            .filter(|&(scalar, _)| scalar != ScalarType::Bool)
            .map(|(scalar, count)| Shape::vector(scalar, count).stride() as u32);
        let alignment = self.stated_alignment(pointer).or(alignment);
        access.set(MemoryAccess::ALIGNED, alignment.is_some());
        (!access.is_empty()).then_some(access.bits()).into_iter().chain(alignment).collect()
    }

    fn selection_control(&mut self) -> Option<SelectionControl> {
        let hints = [SelectionControl::FLATTEN, SelectionControl::DONT_FLATTEN];
        let control = if self.hinted() { self.dice.pick(&hints) } else { SelectionControl::NONE };
        self.swarm.structured.then_some(control)
    }

    fn loop_control(&mut self) -> Option<LoopControl> {
        let hints = [LoopControl::UNROLL, LoopControl::DONT_UNROLL];
        let hinted = self.swarm.is(Quirk::Hints) && self.dice.coin();
        let control = if hinted { self.dice.pick(&hints) } else { LoopControl::NONE };
        self.swarm.structured.then_some(control)
    }

    fn function_control(&mut self) -> FunctionControl {
        let hints = [FunctionControl::NONE, FunctionControl::INLINE, FunctionControl::DONT_INLINE];
        if self.swarm.is(Quirk::Hints) { self.dice.pick(&hints) } else { FunctionControl::NONE }
    }
}

impl Generator<'_> {
    pub fn ty(&mut self, shape: Shape) -> TypeId {
        shape.intern(&mut self.module.types)
    }

    pub fn array(&mut self, element: TypeId, length: u32, stride: Option<usize>) -> TypeId {
        let (length, stride) = (Length::Fixed(length.into()), stride.map(|bytes| bytes as u32));
        self.module.types.intern(Type::Array { element, length, stride })
    }

    /// The same array or struct declared once more, if the case does that.
    pub fn twin_of(&mut self, ty: TypeId) -> Option<TypeId> {
        let types = &mut self.module.types;
        self.swarm.is(Quirk::TwinTypes).then(|| types.add_twin(types[ty].clone()))
    }

    pub fn shape_of(&self, value: ValueId) -> Shape {
        let (scalar, count) = self.module.shape(value).expect("a scalar or a vector");
        Shape::vector(scalar, count)
    }

    pub fn word(&mut self, word: u32) -> ValueId {
        self.module.constant(ScalarType::U32, word.into())
    }

    pub fn splat(&mut self, shape: Shape, bits: u64) -> ValueId {
        self.constant(shape, &vec![bits; shape.components()])
    }

    pub fn constant(&mut self, shape: Shape, bits: &[u64]) -> ValueId {
        let parts: Vec<_> =
            bits.iter().map(|&bits| self.module.constant(shape.scalar, bits)).collect();
        self.composite(shape, &parts)
    }

    /// The constant of these scalar constants.
    pub fn composite(&mut self, shape: Shape, parts: &[ValueId]) -> ValueId {
        if let [scalar] = parts {
            return *scalar;
        }
        let ty = self.ty(shape);
        self.module.add(ty, Def::Composite(parts.into()))
    }

    /// A specialization constant that ends up as `bits`. If the launch overrides it, its default
    /// is `decoy`.
    pub fn spec_constant(&mut self, scalar: ScalarType, bits: u64, decoy: u64) -> ValueId {
        let overridden = self.support.overrides_constants() && self.dice.chance(config::OVERRIDE);
        let default = if overridden { decoy } else { bits };
        let value = self.module.add_spec_constant(scalar, self.spec_ids, default);
        if overridden {
            self.run.stage_mut().specializations.insert(self.spec_ids, bits);
        }
        self.spec_ids += 1;
        value
    }

    pub fn op(&mut self, op: Op, shape: Shape, args: &[ValueId]) -> ValueId {
        let ty = self.ty(shape);
        self.inst(ty, op, args, &[])
    }

    /// An integer that is not negative, as another type of integer.
    pub fn resize(&mut self, value: ValueId, to: Shape) -> ValueId {
        match self.shape_of(value) {
            from if from == to => value,
            from if from.bits() == to.bits() => self.op(Op::Bitcast, to, &[value]),
            _ => self.op(if to.is_signed() { Op::SConvert } else { Op::UConvert }, to, &[value]),
        }
    }

    /// A class whose variables each invocation has to itself.
    pub fn private_class(&mut self) -> StorageClass {
        let global = self.support.is_vulkan() && self.dice.chance(config::PRIVATE);
        if global { StorageClass::Private } else { StorageClass::Function }
    }

    pub fn class_of(&self, pointer: ValueId) -> StorageClass {
        self.module.types.storage_class(self.module[pointer].ty).expect("a pointer")
    }

    /// A pointer to the part of `*base` that the indices lead to, whose type is `part`.
    pub fn chain(&mut self, base: ValueId, indices: &[ValueId], part: TypeId) -> ValueId {
        if indices.is_empty() {
            return base;
        }
        let op = self.interface.chain;
        let mut args = vec![base];
        if matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            args.push(self.word(0));
        }
        args.extend(indices);
        let class = self.class_of(base);
        let ty = self.module.types.pointer(class, part);
        self.inst(ty, op, &args, &[])
    }

    /// Whether memory of this class is a buffer of the case, and so has contents and is judged.
    pub fn is_buffer(&self, class: StorageClass) -> bool {
        class == self.module.buffer_class() || class == StorageClass::PhysicalStorageBuffer
    }

    pub fn copy_memory(&mut self, target: ValueId, source: ValueId) {
        let alignment = self.stated_alignment(target).or(self.stated_alignment(source));
        // One mask stands for both pointers, and the other may be no more than its scalars need.
        let least = self.module.types.pointee(self.module[target].ty).map(|ty| self.widest(ty));
        let operands = alignment.and(least).map(|bytes| [MemoryAccess::ALIGNED.bits(), bytes]);
        self.effect(Op::CopyMemory, &[target, source], operands.as_ref().map_or(&[], |it| it));
    }

    /// What an access through a device address says of its alignment, as it must.
    fn stated_alignment(&mut self, pointer: ValueId) -> Option<u32> {
        let is_address = self.class_of(pointer) == StorageClass::PhysicalStorageBuffer;
        let ty = self.module.types.pointee(self.module[pointer].ty).filter(|_| is_address)?;
        // A vector in a struct or a matrix may be aligned no better than its components.
        let known = self.interface.alignments.get(&pointer).copied();
        Some(known.filter(|_| self.dice.coin()).unwrap_or_else(|| self.widest(ty)))
    }

    /// The bytes of the largest scalar or pointer in a type.
    fn widest(&self, ty: TypeId) -> u32 {
        match &self.module.types[ty] {
            Type::Struct { members, .. } => {
                members.iter().map(|member| self.widest(member.ty)).max().unwrap_or(1)
            }
            &Type::Array { element, .. } => self.widest(element),
            _ => self.module.types.component(ty).map_or(8, ScalarType::bytes) as u32,
        }
    }

    /// Whether to give the next thing a hint that must change nothing.
    pub fn hinted(&mut self) -> bool {
        self.swarm.is(Quirk::Hints) && self.dice.chance(config::HINT)
    }
}
