//! Types, constants and global variables, each after what it refers to.

use super::{
    Writer,
    stream::{Word, Word::Literal, Words, string},
};
use crate::{
    Decoration, Def, Encoding, FloatFormat, ImageType, Length, LocalSize, Member, ScalarType, Type,
    TypeId, ValueId,
    binary::Number,
    reach::{Item, Reach},
};
use spirv::{BuiltIn, FPEncoding, Op};
use std::collections::HashSet;

enum Step {
    Visit(Item),
    Declare(Item),
}

impl Writer<'_> {
    pub(super) fn declare_globals(&mut self, reach: &Reach) {
        let module = self.module;
        let is_global =
            |value: ValueId| module[value].def.is_constant() || module.is_global_variable(value);
        let types = reach.types.iter().map(|&ty| Item::Type(ty));
        let values =
            reach.values.iter().filter(|&&value| is_global(value)).map(|&value| Item::Value(value));
        let mut stack: Vec<Step> = types.chain(values).rev().map(Step::Visit).collect();
        let mut visited = HashSet::new();
        let mut forward = HashSet::new();
        let mut parts = Vec::new();
        while let Some(step) = stack.pop() {
            match step {
                Step::Visit(item) if visited.insert(item) => {
                    stack.push(Step::Declare(item));
                    item.push_parts(module, &mut parts);
                    for part in parts.drain(..).rev() {
                        match (item, part) {
                            (Item::Type(_), Item::Type(ty)) if module.types.points_forward(ty) => {
                                if self.slot(part).is_none() && forward.insert(ty) {
                                    self.forward_pointer(ty);
                                }
                            }
                            _ => stack.push(Step::Visit(part)),
                        }
                    }
                }
                Step::Declare(Item::Type(ty)) => self.declare_type(ty),
                Step::Declare(Item::Value(value)) if is_global(value) => self.declare_value(value),
                Step::Visit(_) | Step::Declare(_) => {}
            }
        }
    }

    fn forward_pointer(&mut self, ty: TypeId) {
        let class = self.module.types.storage_class(ty).map(|class| Literal(class as u32));
        let pointer = self.ty(ty);
        self.sections.globals.push(Op::TypeForwardPointer, [pointer].into_iter().chain(class));
    }

    /// Declares something unless its equal is declared. A constant's `result_type` goes before its id.
    pub(super) fn once(
        &mut self,
        opcode: Op,
        result_type: Option<Word>,
        operands: impl IntoIterator<Item = Word>,
    ) -> Word {
        let operands = Words::from_iter(operands);
        let key = (opcode, result_type.into_iter().chain(operands.iter().copied()).collect());
        Word::Id(self.unique.get(&key).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.unique.insert(key, id);
            self.sections
                .globals
                .push(opcode, result_type.into_iter().chain([Word::Id(id)]).chain(operands));
            id
        }))
    }

    fn merge(&mut self, item: Item, declared: Word) {
        if let Word::Id(id) = declared {
            *self.slot(item) = Some(id);
        }
    }

    pub(super) fn scalar_type(&mut self, scalar: ScalarType) -> Word {
        let bits = Literal(scalar.bits());
        match scalar {
            ScalarType::Bool => self.once(Op::TypeBool, None, []),
            ScalarType::Int { signed, .. } => {
                self.once(Op::TypeInt, None, [bits, Literal(signed.into())])
            }
            ScalarType::Float(format) => {
                let encoding = match format {
                    FloatFormat::E4M3 => Some(FPEncoding::Float8E4M3EXT),
                    FloatFormat::E5M2 => Some(FPEncoding::Float8E5M2EXT),
                    FloatFormat::Bf16 => Some(FPEncoding::BFloat16KHR),
                    FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64 => None,
                };
                self.once(
                    Op::TypeFloat,
                    None,
                    [bits].into_iter().chain(encoding.map(|encoding| Literal(encoding as u32))),
                )
            }
        }
    }

    fn vector_type(&mut self, component: ScalarType, count: u32) -> Word {
        let component = self.scalar_type(component);
        self.once(Op::TypeVector, None, [component, Literal(count)])
    }

    fn image_type(&mut self, image: ImageType) -> Word {
        let literals = [
            image.dim as u32,
            image.depth,
            image.arrayed.into(),
            image.multisampled.into(),
            1 + u32::from(image.is_storage),
            image.format as u32,
        ];
        let component = self.scalar_type(image.component);
        self.once(Op::TypeImage, None, [component].into_iter().chain(literals.map(Literal)))
    }

    pub(super) fn integer(&mut self, scalar: ScalarType, bits: u64) -> Word {
        let ty = self.scalar_type(scalar);
        self.once(Op::Constant, Some(ty), Number(scalar).encode(bits).map(Literal))
    }

    fn length(&mut self, length: Length) -> Option<Word> {
        match length {
            Length::Fixed(count) if count > u32::MAX.into() => {
                Some(self.integer(ScalarType::unsigned(64), count))
            }
            Length::Fixed(count) => Some(self.integer(ScalarType::U32, count)),
            Length::Specialized(constant) => Some(self.value(constant)),
            Length::Runtime => None,
        }
    }

    fn declare_type(&mut self, ty: TypeId) {
        let declared = match self.module.types[ty] {
            Type::Void => self.once(Op::TypeVoid, None, []),
            Type::Scalar(scalar) => self.scalar_type(scalar),
            Type::Vector { component, count } => self.vector_type(component, count),
            Type::Matrix { component, rows, columns } => {
                let column = self.vector_type(component, rows);
                self.once(Op::TypeMatrix, None, [column, Literal(columns)])
            }
            Type::CooperativeMatrix { component, scope, rows, columns, usage } => {
                let operands = [
                    Some(self.scalar_type(component)),
                    Some(self.integer(ScalarType::U32, scope as u64)),
                    self.length(rows),
                    self.length(columns),
                    Some(self.integer(ScalarType::U32, usage as u64)),
                ];
                self.once(Op::TypeCooperativeMatrixKHR, None, operands.into_iter().flatten())
            }
            Type::Array { element, length, stride } => {
                let operands = [Some(self.ty(element)), self.length(length)];
                let opcode =
                    if length == Length::Runtime { Op::TypeRuntimeArray } else { Op::TypeArray };
                self.strided_type(ty, opcode, operands, stride)
            }
            Type::Pointer { class, pointee, stride } => {
                let operands =
                    [Some(Literal(class as u32)), pointee.map(|pointee| self.ty(pointee))];
                let opcode =
                    if pointee.is_some() { Op::TypePointer } else { Op::TypeUntypedPointerKHR };
                self.strided_type(ty, opcode, operands, stride)
            }
            Type::Struct { ref members, ref decorations } => {
                self.struct_type(ty, members, decorations)
            }
            Type::Image(image) => self.image_type(image),
            Type::Sampler => self.once(Op::TypeSampler, None, []),
            Type::SampledImage(image) => {
                let image = self.image_type(image);
                self.once(Op::TypeSampledImage, None, [image])
            }
            Type::Opaque(ref name) => self.once(Op::TypeOpaque, None, string(name)),
        };
        self.merge(Item::Type(ty), declared);
    }

    fn strided_type(
        &mut self,
        ty: TypeId,
        opcode: Op,
        operands: [Option<Word>; 2],
        stride: Option<u32>,
    ) -> Word {
        let id = self.ty(ty);
        self.sections.globals.push(opcode, [id].into_iter().chain(operands.into_iter().flatten()));
        if let Some(stride) = stride {
            self.decorate(id, None, &Decoration::Number(spirv::Decoration::ArrayStride, stride));
        }
        id
    }

    fn struct_type(&mut self, ty: TypeId, members: &[Member], decorations: &[Decoration]) -> Word {
        let id = self.ty(ty);
        let words: Words =
            [id].into_iter().chain(members.iter().map(|member| self.ty(member.ty))).collect();
        self.sections.globals.push(Op::TypeStruct, words);
        self.annotate(id, None, decorations);
        for (index, member) in (0..).zip(members) {
            let offset =
                member.offset.map(|offset| Decoration::Number(spirv::Decoration::Offset, offset));
            offset
                .iter()
                .chain(&member.decorations)
                .for_each(|decoration| self.decorate(id, Some(index), decoration));
        }
        id
    }

    fn declare_value(&mut self, handle: ValueId) {
        let module = self.module;
        let value = &module[handle];
        let ty = self.ty(value.ty);
        let (opcode, operands) = self.global_operands(handle);
        let is_fixed = matches!(
            opcode,
            Op::Constant
                | Op::ConstantTrue
                | Op::ConstantFalse
                | Op::ConstantComposite
                | Op::ConstantNull
                | Op::Undef
        );
        self.specializable[handle.index()] = !is_fixed;
        // The entry point says which constant is the workgroup size, whatever the constants say.
        let workgroup_size = Decoration::BuiltIn(BuiltIn::WorkgroupSize);
        let is_size = matches!(value.def, Def::Composite(_))
            && module
                .entry_points
                .first()
                .is_some_and(|entry| entry.local_size == LocalSize::BuiltIn(handle));
        let own = value
            .decorations
            .iter()
            .filter(|&found| !value.def.is_constant() || *found != workgroup_size);
        let decorations: Vec<_> = own.chain(is_size.then_some(&workgroup_size)).collect();
        if is_fixed && decorations.is_empty() {
            let declared = self.once(opcode, Some(ty), operands);
            return self.merge(Item::Value(handle), declared);
        }
        let id = self.value(handle);
        self.sections.globals.push(opcode, [ty, id].into_iter().chain(operands));
        self.annotate(id, value.name.as_deref(), decorations);
    }

    fn global_operands(&mut self, handle: ValueId) -> (Op, Words) {
        let value = &self.module[handle];
        let scalar = self.module.types.component(value.ty).unwrap_or(ScalarType::U32);
        let number = |bits| Number(scalar).encode(bits).map(Literal).collect();
        let none = Words::new();
        match (&value.def, scalar) {
            (Def::Constant(0), ScalarType::Bool) => (Op::ConstantFalse, none),
            (Def::Constant(_), ScalarType::Bool) => (Op::ConstantTrue, none),
            (Def::Constant(bits), _) => (Op::Constant, number(*bits)),
            (Def::SpecConstant(0), ScalarType::Bool) => (Op::SpecConstantFalse, none),
            (Def::SpecConstant(_), ScalarType::Bool) => (Op::SpecConstantTrue, none),
            (Def::SpecConstant(bits), _) => (Op::SpecConstant, number(*bits)),
            (Def::Composite(parts), _) => {
                let specializable = parts.iter().any(|part| self.specializable[part.index()]);
                let opcode =
                    if specializable { Op::SpecConstantComposite } else { Op::ConstantComposite };
                (opcode, parts.iter().map(|&part| self.value(part)).collect())
            }
            (Def::SpecOp(inst), _) => {
                let mut words = self.operands(inst);
                if let Encoding::Core(opcode) = inst.op.row().encoding {
                    words.insert(0, Literal(opcode as u32));
                }
                (Op::SpecConstantOp, words)
            }
            (Def::Variable { .. }, _) => self.variable_operands(handle),
            (Def::Null, _) => (Op::ConstantNull, none),
            _ => (Op::Undef, none),
        }
    }

    pub(super) fn variable_operands(&mut self, variable: ValueId) -> (Op, Words) {
        let value = &self.module[variable];
        let typed = self.module.types.pointee(value.ty).is_some();
        let mut words = Words::from_iter(
            self.module.types.storage_class(value.ty).map(|class| Literal(class as u32)),
        );
        if let Def::Variable { data, initializer } = value.def {
            words.extend(data.filter(|_| !typed).map(|data| self.ty(data)));
            words.extend(initializer.map(|initializer| self.value(initializer)));
        }
        (if typed { Op::Variable } else { Op::UntypedVariableKHR }, words)
    }
}
