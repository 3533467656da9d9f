//! What each decoration may be put on (SPIR-V 3.2.19, and Vulkan's "Standalone SPIR-V Validation").

use super::Spelling;
use crate::{
    Decorations, Def, Environment, Error, Length, Type, TypeId, ValueId, Version,
    binary::Instruction,
    check::{modes, types::is_block},
    error::{invalid, require},
    grammar,
};
use spirv::{Capability, Decoration, Decoration::*, MemoryModel, Op, Scope, StorageClass};
use std::collections::{HashMap, HashSet};

/// Pairs that no target can have both of.
const EXCLUSIVE: [[Decoration; 2]; 4] = [
    [Restrict, Aliased],
    [RestrictPointer, AliasedPointer],
    [RowMajor, ColMajor],
    [FPFastMathMode, NoContraction],
];

/// An id, and perhaps one of its members.
type Target = (u32, Option<u32>);

#[derive(Clone, Copy)]
struct Given<'a> {
    kind: Decoration,
    operands: &'a [u32],
}

impl<'a> Given<'a> {
    fn new(words: &'a [u32]) -> Result<Self, Error> {
        let kind = Decoration::from_u32(words[0]).ok_or_else(|| invalid!("no such decoration"))?;
        Ok(Self { kind, operands: &words[1..] })
    }
}

impl Spelling<'_, '_> {
    pub(super) fn decorations(&self) -> Result<(), Error> {
        let mut groups: HashMap<u32, Vec<Given>> = HashMap::new();
        let mut seen = HashSet::new();
        let mut apply = |target: Target, given: Given| {
            seen.insert((target, given.kind));
            for pair in EXCLUSIVE.iter().filter(|pair| pair.contains(&given.kind)) {
                require!(
                    !pair.iter().all(|&kind| seen.contains(&(target, kind))),
                    "its target has both {:?} and {:?}",
                    pair[0],
                    pair[1]
                );
            }
            self.decorated(target, given)
        };
        self.each(|instruction| {
            let words = instruction.words;
            let targets: Vec<Target> = match instruction.opcode {
                Op::Decorate if self.opcode(words[0]) == Some(Op::DecorationGroup) => {
                    let given = Given::new(&words[1..])?;
                    // OpenCL's conformance suite puts this one on parameters, through a group.
                    groups
                        .entry(words[0])
                        .or_default()
                        .extend((given.kind != Constant).then_some(given));
                    return Ok(());
                }
                Op::Decorate | Op::DecorateString | Op::DecorateId => {
                    self.decorating_operands(instruction)?;
                    return apply((words[0], None), Given::new(&words[1..])?);
                }
                Op::MemberDecorate | Op::MemberDecorateString => {
                    self.decorating_operands(instruction)?;
                    return apply((words[0], Some(words[1])), Given::new(&words[2..])?);
                }
                Op::GroupDecorate => words[1..].iter().map(|&id| (id, None)).collect(),
                Op::GroupMemberDecorate => {
                    words[1..].as_chunks().0.iter().map(|&[id, index]| (id, Some(index))).collect()
                }
                _ => return Ok(()),
            };
            require!(
                HashSet::<&Target>::from_iter(&targets).len() == targets.len(),
                "it has the same target twice"
            );
            let group = groups.get(&words[0]).map_or(&[][..], Vec::as_slice);
            (targets.iter())
                .try_for_each(|&target| group.iter().try_for_each(|&given| apply(target, given)))
        })
    }

    fn decorating_operands(&self, instruction: &Instruction) -> Result<(), Error> {
        let takes_text = instruction
            .operands
            .last()
            .is_some_and(|last| last.kind == grammar::OperandKind::LiteralString);
        require!(
            takes_text
                || !matches!(instruction.opcode, Op::DecorateString | Op::MemberDecorateString),
            "the decoration does not take a string"
        );
        let offset = |id| self.definition(id).map(|found| found.offset);
        let mut ids = instruction.operands[2..].iter().filter(|each| grammar::is_id(each.kind));
        require!(
            ids.all(|id| offset(id.word()) < offset(instruction.words[0])),
            "its operand must be defined before its target"
        );
        Ok(())
    }

    fn decorated(&self, (id, member): Target, given: Given) -> Result<(), Error> {
        let kind = given.kind;
        let is_vulkan = self.module.environment() == Environment::Vulkan;
        require!(
            !is_vulkan || !matches!(kind, GLSLShared | GLSLPacked),
            "Vulkan does not have {kind:?}"
        );
        require!(
            self.module.memory_model != MemoryModel::Vulkan || !matches!(kind, Coherent | Volatile),
            "the Vulkan memory model does not have {kind:?}"
        );
        if kind == FPFastMathMode {
            modes::fast_math(spirv::FPFastMathMode::from_bits_retain(given.operands[0]))?;
        }
        let is_in_place = match (member, self.value(id)) {
            (Some(index), _) => match self.ty(id) {
                Some(Type::Struct { members, .. }) => {
                    members.get(index as usize).is_some_and(|at| {
                        suits_member(kind)
                            && (kind != Component || self.fits_location(at.ty, given))
                    })
                }
                _ => false,
            },
            (None, Some(value)) => self.suits_value(value, given),
            (None, None) => self.suits_other(id, kind),
        };
        require!(is_in_place, "the id {id} cannot be decorated with {kind:?} in this way");
        Ok(())
    }

    /// A type, a function, a label or a string.
    fn suits_other(&self, id: u32, kind: Decoration) -> bool {
        let ty = self.ty(id);
        match kind {
            Block | BufferBlock | CPacked | GLSLShared | GLSLPacked => {
                matches!(ty, Some(Type::Struct { .. }))
            }
            ArrayStride => matches!(ty, Some(Type::Array { .. } | Type::Pointer { .. })),
            RelaxedPrecision => ty.is_none() && self.opcode(id) != Some(Op::TypeFunction),
            Uniform | UniformId => {
                let result = self.definition(id).and_then(|function| function.result_type);
                result.is_some_and(|result| self.ty(result) != Some(&Type::Void))
            }
            SpecId | BuiltIn | FPRoundingMode | NoSignedWrap | NoUnsignedWrap | RowMajor
            | ColMajor | MatrixStride | Offset => false,
            _ => !is_for_variables(kind) && !is_for_memory(kind),
        }
    }

    fn suits_value(&self, handle: ValueId, given: Given) -> bool {
        use StorageClass as Class;
        let (module, kind) = (self.module, given.kind);
        let value = &module[handle];
        let is_variable = matches!(value.def, Def::Variable { .. });
        let class = module.types.storage_class(value.ty);
        let declares_memory = is_variable || value.def == Def::Parameter && class.is_some();
        if is_for_variables(kind) && !is_variable || is_for_memory(kind) && !declares_memory {
            return false;
        }
        let is_vulkan = module.environment() == Environment::Vulkan;
        let is_varying = matches!(class, Some(Class::Input | Class::Output));
        let pointee = module.types.pointee(value.ty);
        let is_buffer = matches!(class, Some(Class::Uniform | Class::StorageBuffer));
        let handle = pointee.and_then(|pointee| module.types.handle(pointee));
        match kind {
            Uniform => module.types[value.ty] != Type::Void,
            UniformId => module.types[value.ty] != Type::Void && self.is_group(given.operands[0]),
            NonWritable if matches!(class, Some(Class::Function | Class::Private)) => {
                is_variable && module.version >= Version::v1(4)
            }
            NonWritable | NonReadable => {
                matches!(handle, Some(Type::Image(image)) if image.is_storage)
                    || is_buffer && (is_variable || pointee.is_none_or(|to| is_block(module, to)))
            }
            GLSLShared | GLSLPacked => false,
            LinkageAttributes => {
                let is_imported =
                    given.operands.last() == Some(&(spirv::LinkageType::Import as u32));
                !is_imported || !matches!(value.def, Def::Variable { initializer: Some(_), .. })
            }
            BuiltIn => {
                let is_size = value.decorations.built_in() == Some(spirv::BuiltIn::WorkgroupSize);
                is_variable != (is_vulkan && is_size) && value.def != Def::Undef
            }
            _ if !is_vulkan => true,
            Location => is_varying && value.decorations.built_in().is_none(),
            Component => {
                is_varying
                    && value.decorations.built_in().is_none()
                    && pointee.is_some_and(|held| self.fits_location(held, given))
            }
            Flat | NoPerspective | Centroid | Sample | Invariant => is_varying,
            Index => class == Some(Class::Output),
            Binding | DescriptorSet => is_buffer || handle.is_some(),
            InputAttachmentIndex => handle.is_some(),
            PerVertexKHR => module.is_graphics() && class == Some(Class::Input),
            // VUID-StandaloneSpirv-FPRoundingMode-04675 allows the modes of 16-bit storage.
            FPRoundingMode => [
                Capability::StorageBuffer16BitAccess,
                Capability::StoragePushConstant16,
                Capability::StorageInputOutput16,
            ]
            .into_iter()
            .any(|capability| self.has(capability)),
            _ => true,
        }
    }

    /// Whether the id can be an execution scope.
    fn is_group(&self, id: u32) -> bool {
        let Some(value) = self.value(id) else { return false };
        let scope = self.module.constant_bits(value).map(|bits| Scope::from_u32(bits as u32));
        self.is_integer(id)
            && self.module.shape(value).is_some_and(|(scalar, _)| scalar.bits() == 32)
            && match self.module.environment() {
                Environment::Vulkan => {
                    matches!(scope, Some(Some(Scope::Workgroup | Scope::Subgroup)))
                }
                Environment::OpenCl => scope != Some(None),
            }
    }

    /// Whether a type fits in one location, from the given component on.
    fn fits_location(&self, mut ty: TypeId, component: Given) -> bool {
        while let Type::Array {
            element, length: Length::Fixed(_) | Length::Specialized(_), ..
        } = self.module.types[ty]
        {
            ty = element;
        }
        self.module.types.shape(ty).is_some_and(|(scalar, count)| {
            let (first, width) = (component.operands[0], scalar.bits().div_ceil(32));
            scalar.bits() > 1 && first < 4 && first % width == 0 && first + count * width <= 4
        })
    }
}

fn is_for_variables(kind: Decoration) -> bool {
    matches!(
        kind,
        Invariant | Constant | Location | Index | Binding | DescriptorSet | InputAttachmentIndex
    )
}

/// Those for a variable, or a parameter that is a pointer.
fn is_for_memory(kind: Decoration) -> bool {
    let is_for_varyings = matches!(
        kind,
        NoPerspective | Flat | Patch | Centroid | Sample | Component | PerPrimitiveEXT
    );
    is_for_varyings
        || matches!(kind, XfbBuffer | XfbStride | Stream)
        || matches!(kind, Restrict | Aliased | RestrictPointer | AliasedPointer)
        || matches!(kind, Volatile | Coherent | NonWritable | NonReadable)
}

fn suits_member(kind: Decoration) -> bool {
    let is_for_types =
        matches!(kind, Block | BufferBlock | ArrayStride | GLSLShared | GLSLPacked | CPacked);
    let is_for_results = matches!(
        kind,
        SaturatedConversion | FPRoundingMode | FPFastMathMode | NoContraction | NoSignedWrap
    ) || matches!(kind, NoUnsignedWrap | SpecId | Uniform | NonUniform);
    let is_for_pointers = matches!(
        kind,
        Aliased | RestrictPointer | AliasedPointer | Alignment | MaxByteOffset | FuncParamAttr
    );
    let is_for_whole_variables = is_for_variables(kind) && !matches!(kind, Invariant | Location);
    !(is_for_types || is_for_results || is_for_pointers || is_for_whole_variables)
        && kind != LinkageAttributes
}
