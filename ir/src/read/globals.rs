//! Types, constants and global variables.

use super::{Entity, Reader, Twins, annotations::Placed};
use crate::{
    Decoration, Decorations, Def, Error, ImageType, Length, Member, ScalarType, Type, TypeId,
    binary::{Instruction, Number},
    error::{invalid, require},
    grammar,
};
use spirv::{Capability, CooperativeMatrixUse, Op, Scope, StorageClass};

impl<'a> Reader<'a> {
    pub(super) fn global(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        let words = instruction.words;
        let bits = instruction.number.map_or(0, |number| number.decode(words));
        let def = match instruction.opcode {
            Op::TypeFunction => return self.signature(instruction),
            Op::TypeForwardPointer => {
                let reserved = self.module.types.reserve_pointer(storage_class(words[1])?);
                require!(
                    self.entities.insert(words[0], Entity::Forward(reserved)).is_none(),
                    "the pointer is declared already"
                );
                return Ok(());
            }
            _ if grammar::of(instruction.opcode).opname.starts_with("Type") => {
                return self.declare_type(instruction);
            }
            Op::Constant => Def::Constant(bits),
            Op::SpecConstant => Def::SpecConstant(bits),
            Op::ConstantTrue | Op::ConstantFalse => {
                Def::Constant((instruction.opcode == Op::ConstantTrue).into())
            }
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                Def::SpecConstant((instruction.opcode == Op::SpecConstantTrue).into())
            }
            Op::ConstantNull => Def::Null,
            Op::ConstantComposite | Op::SpecConstantComposite => {
                Def::Composite(words.iter().map(|&id| self.value(id)).collect::<Result<_, _>>()?)
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                Def::Composite(self.replicas(instruction)?)
            }
            Op::SpecConstantOp => {
                let opcode = grammar::by_opcode(words[0])
                    .ok_or_else(|| invalid!("no such operation"))?
                    .opcode;
                Def::SpecOp(
                    self.operation(crate::Encoding::Core(opcode), &instruction.operands[1..])?,
                )
            }
            Op::Variable | Op::UntypedVariableKHR => self.variable(instruction, false)?,
            opcode => {
                let is_code = crate::Op::from_encoding(crate::Encoding::Core(opcode)).is_some()
                    || super::function::is_structure(opcode);
                require!(!is_code, "it must be inside a function");
                return Err(unknown(opcode));
            }
        };
        let is_truth =
            instruction.number.is_none() && matches!(def, Def::Constant(_) | Def::SpecConstant(_));
        let value = self.add_value(instruction, def, None)?;
        require!(
            !is_truth || self.module.shape(value) == Some((ScalarType::Bool, 1)),
            "its type must be Boolean"
        );
        if let Some(number) = instruction.number {
            require!(
                number.encode(bits).eq(words.iter().copied()),
                "the unused high bits of its literal are wrong"
            );
        }
        Ok(())
    }

    pub(super) fn variable(&self, instruction: &Instruction, is_local: bool) -> Result<Def, Error> {
        let class = storage_class(instruction.words[0])?;
        let ty = self.ty(instruction.result_type.unwrap_or_default())?;
        require!(
            self.module.types.storage_class(ty) == Some(class),
            "its type must be a pointer to {class:?} storage"
        );
        require!(
            is_local == (class == StorageClass::Function),
            "Function storage is for the variables of a function, and only for them"
        );
        let mut rest = instruction.words[1..].iter().copied();
        let pointee = self.module.types.pointee(ty);
        let is_typed = instruction.opcode == Op::Variable;
        require!(pointee.is_some() == is_typed, "its pointer type is of the wrong kind");
        let data =
            if is_typed { pointee } else { rest.next().map(|id| self.ty(id)).transpose()? };
        Ok(Def::Variable { data, initializer: rest.next().map(|id| self.value(id)).transpose()? })
    }

    fn signature(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        self.require_unique(instruction)?;
        let parameters =
            instruction.words[1..].iter().map(|&id| self.ty(id)).collect::<Result<_, _>>()?;
        self.define(instruction, Entity::Signature(self.ty(instruction.words[0])?, parameters))
    }

    fn require_unique(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        require!(
            self.unique_types.insert((instruction.opcode, instruction.words)),
            "the same type is declared twice"
        );
        Ok(())
    }

    fn declare_type(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        let id = instruction.result.ok_or_else(|| unknown(instruction.opcode))?;
        let placed = self.annotations.take(id);
        for (_, decoration) in placed.iter().filter(|(member, _)| member.is_none()) {
            use spirv::Decoration::*;
            let kind = decoration.kind();
            require!(
                !matches!(kind, SpecId | Binding | DescriptorSet | BuiltIn | FPRoundingMode),
                "a type cannot be decorated with {kind:?}"
            );
        }
        let ty = match instruction.opcode {
            Op::TypeStruct => self.structure(instruction.words, placed)?,
            _ => self.plain_type(instruction, placed)?,
        };
        let may_repeat =
            matches!(ty, Type::Struct { .. } | Type::Array { .. } | Type::Pointer { .. });
        if !may_repeat {
            self.require_unique(instruction)?;
        }
        if let Some(&Entity::Forward(reserved)) = self.entities.get(id) {
            let announced = self.module.types.storage_class(reserved);
            let is_same = matches!(ty, Type::Pointer { class, pointee, .. } if Some(class) == announced && pointee != Some(reserved));
            require!(is_same, "it is not the pointer that OpTypeForwardPointer announced");
            self.module.types.complete_pointer(reserved, ty);
            self.entities.insert(id, Entity::Type(reserved));
            return Ok(());
        }
        let (count, types) = (self.module.types.len(), &mut self.module.types);
        let ty = if may_repeat && self.twins == Twins::Apart {
            types.add_twin(ty)
        } else {
            types.intern(ty)
        };
        self.has_twins |= may_repeat && ty.index() < count;
        crate::check::declared_type(&self.module, ty)?;
        self.define(instruction, Entity::Type(ty))
    }

    fn plain_type(
        &mut self,
        instruction: &Instruction,
        placed: Vec<Placed>,
    ) -> Result<Type, Error> {
        require!(
            placed.iter().all(|(member, _)| member.is_none()),
            "it has decorated members, but is no struct"
        );
        let decorations: Vec<_> = placed.into_iter().map(|(_, decoration)| decoration).collect();
        let blocks = [spirv::Decoration::Block, spirv::Decoration::BufferBlock];
        require!(
            !blocks.into_iter().any(|block| decorations.has(block)),
            "only a struct can be a block"
        );
        let stride = decorations.number(spirv::Decoration::ArrayStride);
        Ok(match (instruction.opcode, instruction.words) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => Type::Scalar(ScalarType::Bool),
            (Op::TypeInt | Op::TypeFloat, words) => {
                Type::Scalar(self.number(instruction.opcode, words)?)
            }
            (Op::TypeVector, &[component, count]) => Type::Vector {
                component: self.scalar(component)?,
                count: self.component_count(count)?,
            },
            (Op::TypeMatrix, &[column, columns]) => match self.module.types[self.ty(column)?] {
                Type::Vector { component, count } => {
                    Type::Matrix { component, rows: count, columns }
                }
                _ => return Err(invalid!("the columns must be vectors")),
            },
            (Op::TypeArray, &[element, length]) => {
                Type::Array { element: self.ty(element)?, length: self.length(length)?, stride }
            }
            (Op::TypeRuntimeArray, &[element]) => {
                Type::Array { element: self.ty(element)?, length: Length::Runtime, stride }
            }
            (Op::TypePointer | Op::TypeUntypedPointerKHR, &[class, ref pointee @ ..]) => {
                Type::Pointer {
                    class: storage_class(class)?,
                    pointee: pointee.first().map(|&id| self.ty(id)).transpose()?,
                    stride,
                }
            }
            (Op::TypeOpaque, _) => Type::Opaque(instruction.operands[0].string()),
            (Op::TypeImage, words) if self.module.environment() == crate::Environment::Vulkan => {
                Type::Image(self.image_type(words)?)
            }
            (Op::TypeSampler, _) => Type::Sampler,
            (Op::TypeSampledImage, &[image]) => match self.module.types[self.ty(image)?] {
                Type::Image(image) => Type::SampledImage(image),
                _ => return Err(invalid!("its operand must be the type of an image")),
            },
            (Op::TypeCooperativeMatrixKHR, &[component, scope, rows, columns, usage]) => {
                Type::CooperativeMatrix {
                    component: self.scalar(component)?,
                    scope: Scope::from_u32(self.constant(scope)? as u32)
                        .ok_or_else(|| invalid!("no such scope"))?,
                    rows: self.length(rows)?,
                    columns: self.length(columns)?,
                    usage: CooperativeMatrixUse::from_u32(self.constant(usage)? as u32)
                        .ok_or_else(|| invalid!("no such use"))?,
                }
            }
            (opcode, _) => return Err(unknown(opcode)),
        })
    }

    fn image_type(&self, words: &[u32]) -> Result<ImageType, Error> {
        let &[
            component,
            dim,
            depth,
            arrayed @ (0 | 1),
            multisampled @ (0 | 1),
            usage @ (1 | 2),
            format,
        ] = words
        else {
            return Err(invalid!("Vulkan has no such image"));
        };
        let known = spirv::Dim::from_u32(dim).zip(spirv::ImageFormat::from_u32(format));
        let (dim, format) = known.ok_or_else(|| invalid!("no such dimension or format"))?;
        Ok(ImageType {
            component: self.scalar(component)?,
            dim,
            depth,
            arrayed: arrayed == 1,
            multisampled: multisampled == 1,
            is_storage: usage == 2,
            format,
        })
    }

    fn number(&self, opcode: Op, words: &[u32]) -> Result<ScalarType, Error> {
        match Number::declared(opcode, words) {
            Some(Number(scalar)) if matches!(scalar.bits(), 8 | 16 | 32 | 64) => Ok(scalar),
            _ if [Capability::ArbitraryPrecisionIntegersALTERA, Capability::Int4TypeINTEL]
                .iter()
                .any(|c| self.module.capabilities.contains(c)) =>
            {
                Err(Error::unsupported("integers of arbitrary width"))
            }
            _ => Err(invalid!("SPIR-V has no such type of {} bits", words[0])),
        }
    }

    fn component_count(&self, count: u32) -> Result<u32, Error> {
        match count {
            _ if count > 4 && self.module.capabilities.contains(&Capability::LongVectorEXT) => {
                Err(Error::unsupported("long vectors"))
            }
            2..=4 | 8 | 16 => Ok(count),
            _ => Err(invalid!("a vector cannot have {count} components")),
        }
    }

    fn scalar(&self, id: u32) -> Result<ScalarType, Error> {
        match self.module.types[self.ty(id)?] {
            Type::Scalar(scalar) => Ok(scalar),
            _ => Err(invalid!("the components must be scalars")),
        }
    }

    fn length(&self, id: u32) -> Result<Length, Error> {
        let value = self.value(id)?;
        let Some((scalar @ ScalarType::Int { signed, .. }, 1)) = self.module.shape(value) else {
            return Err(invalid!("a length must be an integer"));
        };
        match self.module[value].def {
            Def::Constant(count) if count > 0 && !(signed && count > scalar.mask() / 2) => {
                Ok(Length::Fixed(count))
            }
            Def::SpecConstant(_) | Def::SpecOp(_) => Ok(Length::Specialized(value)),
            _ => Err(invalid!("a length must be a constant of at least 1")),
        }
    }

    fn structure(&self, words: &[u32], placed: Vec<Placed>) -> Result<Type, Error> {
        let member = |ty: TypeId| Member { ty, offset: None, decorations: Vec::new() };
        let mut members =
            words.iter().map(|&id| self.ty(id).map(member)).collect::<Result<Vec<_>, _>>()?;
        let mut decorations = Vec::new();
        for (index, decoration) in placed {
            let Some(index) = index else {
                decorations.push(decoration);
                continue;
            };
            let member = members
                .get_mut(index as usize)
                .ok_or_else(|| invalid!("member {index} is decorated, but does not exist"))?;
            match decoration {
                Decoration::Number(spirv::Decoration::Offset, offset) => {
                    require!(
                        member.offset.replace(offset).is_none(),
                        "member {index} has two offsets"
                    );
                }
                other => member.decorations.push(other),
            }
        }
        Ok(Type::Struct { members, decorations })
    }
}

fn storage_class(word: u32) -> Result<StorageClass, Error> {
    StorageClass::from_u32(word).ok_or_else(|| invalid!("{word} is not a storage class"))
}

/// The error for an instruction of the grammar that the IR has no place for.
pub(super) fn unknown(opcode: Op) -> Error {
    let name = grammar::of(opcode).opname;
    let families = [
        ("ImageSparse", "sparse images"),
        ("Dref", "depth comparisons"),
        ("ImageSampleProj", "projective sampling"),
        ("ImplicitLod", "implicit levels of detail"),
        ("TypeImage", "images in kernels"),
        ("Pipe", "pipes"),
        ("Event", "events"),
        ("Queue", "device queues"),
        ("Ray", "ray tracing"),
        ("Acceleration", "ray tracing"),
        ("VectorId", "long vectors"),
    ];
    match families.iter().find(|(word, _)| name.contains(word)) {
        Some((_, family)) => Error::unsupported(format_args!("{family} (Op{name})")),
        None => Error::unsupported(format_args!("Op{name}")),
    }
}
