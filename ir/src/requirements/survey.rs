//! The needs of a module's header, types, decorations and variables.

use super::{Need, Needs};
use crate::{
    Decoration, Decorations, Def, EntryPoint, Environment, ExecutionMode, Feature, FloatFormat,
    Length, LocalSize, Module, ScalarType, Type, TypeId, ValueId, Version, reach::Reach,
};
use rspirv::dr::Operand;
use spirv::{BuiltIn, Capability, Capability::*, FPFastMathMode, StorageClass};

pub(crate) fn needs(module: &Module, reach: &Reach) -> Needs {
    let mut survey =
        Survey { module, needs: Needs::new(), at: None, narrow: narrow_scalars(module) };
    survey.header();
    if module.has_debug_info {
        survey.need(Need::Extension("SPV_KHR_non_semantic_info"));
    }
    if survey.is_vulkan() && !crate::layout::is_relaxed_std430(module) {
        survey.feature(Feature::ScalarBlockLayout);
    }
    module.entry_points.iter().for_each(|entry| survey.entry_point(entry));
    reach.types.iter().for_each(|&ty| survey.ty(ty));
    for function in reach.functions.iter().map(|&function| &module.functions[function]) {
        function.decorations.iter().for_each(|decoration| survey.decoration(decoration));
        survey.variable_pointer(function.result);
        for block in function.order.iter().map(|&block| &function.blocks[block]) {
            block
                .terminator
                .operand()
                .into_iter()
                .for_each(|value| survey.computes_with(module[value].ty));
            if let Some(crate::Merge::Loop { control, .. }) = block.merge {
                survey.loop_control(control);
            }
        }
    }
    for &value in &reach.values {
        survey.at = Some(value);
        survey.value(value);
    }
    if mixes_workgroup_variables(module, reach) {
        survey.need(Need::Advised(UntypedPointersKHR));
    }
    survey.needs
}

/// Without SPV_KHR_untyped_pointers, a block in workgroup memory is alone there, or all are aliased blocks.
fn mixes_workgroup_variables(module: &Module, reach: &Reach) -> bool {
    let variables = reach.values.iter().filter_map(|&value| {
        let Def::Variable { data: Some(data), .. } = module[value].def else { return None };
        let is_shared =
            module.types.storage_class(module[value].ty) == Some(StorageClass::Workgroup);
        let is_aliased = module[value].decorations.has(spirv::Decoration::Aliased);
        is_shared.then(|| (module.types[data].is_block(), is_aliased))
    });
    let variables: Vec<_> = variables.collect();
    // Variables of different entry points do not meet, and need no capability that was not declared.
    module.capabilities.contains(&UntypedPointersKHR)
        && variables.len() > 1
        && variables.iter().any(|&(is_block, _)| is_block)
        && !variables.iter().all(|&(is_block, is_aliased)| is_block && is_aliased)
}

/// The scalar types that a shader may be able to store, yet not compute with.
const NARROW: [(Capability, u32); 3] = [(Int8, 8), (Int16, 16), (Float16, 16)];

/// By type: which of `NARROW` it holds, not counting what is behind a pointer.
fn narrow_scalars(module: &Module) -> Vec<[bool; 3]> {
    let mut held: Vec<[bool; 3]> = Vec::new();
    for (handle, ty) in module.types.iter() {
        held.push(match (ty, module.types.component(handle)) {
            (_, Some(ScalarType::Int { bits, .. })) => [bits == 8, bits == 16, false],
            (_, Some(ScalarType::Float(FloatFormat::F16))) => [false, false, true],
            (Type::Array { element, .. }, _) => held[element.index()],
            (Type::Struct { members, .. }, _) => std::array::from_fn(|kind| {
                members.iter().any(|member| held[member.ty.index()][kind])
            }),
            _ => [false; 3],
        });
    }
    held
}

pub(super) struct Survey<'a> {
    pub module: &'a Module,
    needs: Needs,
    at: Option<ValueId>,
    narrow: Vec<[bool; 3]>,
}

impl Survey<'_> {
    pub fn need(&mut self, need: Need) {
        self.needs.entry(need).or_insert(self.at);
    }

    pub fn any_of(&mut self, capabilities: &[Capability]) {
        let mut any = capabilities.to_vec();
        // The grammar lists the capabilities of both environments, in no useful order.
        let foreign: &[_] = if self.is_vulkan() { &[Kernel, Addresses, Groups] } else { &[Shader] };
        any.sort_by_key(|capability| foreign.contains(capability));
        if !any.is_empty() {
            self.need(Need::Capability(any));
        }
    }

    pub fn feature(&mut self, feature: Feature) {
        self.need(Need::Feature(feature));
    }

    pub fn since(&mut self, minor: u8) {
        self.need(Need::Version(Version::v1(minor)));
    }

    pub fn is_vulkan(&self) -> bool {
        self.module.environment() == Environment::Vulkan
    }

    /// What the grammar asks for an enumerant. A capability brings its own extension.
    pub fn enumerant(&mut self, operand: &Operand) {
        let capabilities = operand.required_capabilities();
        self.any_of(&capabilities);
        if let (&[extension], [] | [Shader]) =
            (&operand.required_extensions()[..], &capabilities[..])
        {
            self.need(Need::Extension(extension));
        }
    }

    fn header(&mut self) {
        self.enumerant(&Operand::MemoryModel(self.module.memory_model));
        self.any_of(&[if self.is_vulkan() { Shader } else { Kernel }]);
        match self.module.addressing {
            spirv::AddressingModel::Logical => {}
            spirv::AddressingModel::PhysicalStorageBuffer64 => {
                self.any_of(&[PhysicalStorageBufferAddresses])
            }
            _ => self.any_of(&[Addresses]),
        }
        if self.module.entry_points.is_empty() {
            self.any_of(&[Linkage]);
        }
    }

    fn entry_point(&mut self, entry: &EntryPoint) {
        use spirv::ExecutionMode as Mode;
        if entry.stage.is_graphics() {
            self.enumerant(&Operand::ExecutionModel(entry.stage.model()));
        }
        if let LocalSize::Ids(_) = entry.local_size {
            self.since(2);
            if self.is_vulkan() {
                self.feature(Feature::Maintenance4);
            }
        }
        for mode in &entry.modes {
            let (mode, literals) = match mode {
                ExecutionMode::Plain(mode, literals) => (mode, literals),
                ExecutionMode::FastMathDefault(scalar, flags) => {
                    self.special_values(*scalar, *flags);
                    self.scalar(*scalar);
                    self.any_of(&[FloatControls2]);
                    self.since(2);
                    continue;
                }
            };
            self.enumerant(&Operand::ExecutionMode(*mode));
            let control = match mode {
                Mode::DenormPreserve => Feature::DenormPreserve,
                Mode::DenormFlushToZero => Feature::DenormFlushToZero,
                Mode::SignedZeroInfNanPreserve => Feature::SignedZeroInfNanPreserve,
                Mode::RoundingModeRTE => Feature::RoundingModeRte,
                Mode::RoundingModeRTZ => Feature::RoundingModeRtz,
                _ => continue,
            };
            let format =
                FloatFormat::IEEE.into_iter().find(|format| literals[..] == [format.bits()]);
            format.into_iter().for_each(|format| self.feature(control(format)));
        }
        let has = |mode| {
            entry
                .modes
                .iter()
                .any(|found| matches!(found, ExecutionMode::Plain(found, _) if *found == mode))
        };
        if has(Mode::RoundingModeRTE) && has(Mode::RoundingModeRTZ) {
            self.feature(Feature::IndependentRoundingModes);
        }
        if has(Mode::DenormPreserve) && has(Mode::DenormFlushToZero) {
            self.feature(Feature::IndependentDenormModes);
        }
    }

    /// Vulkan lets these flags be cleared only where the device preserves what they give up.
    fn special_values(&mut self, scalar: ScalarType, flags: FPFastMathMode) {
        let assumed = FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
        let keeps_some = !flags.contains(assumed) && !flags.contains(FPFastMathMode::FAST);
        if let ScalarType::Float(format) = scalar
            && self.is_vulkan()
            && format.is_ieee()
            && keeps_some
        {
            self.feature(Feature::SignedZeroInfNanPreserve(format));
        }
    }

    fn loop_control(&mut self, control: spirv::LoopControl) {
        use spirv::LoopControl as Control;
        if control.intersects(Control::DEPENDENCY_INFINITE | Control::DEPENDENCY_LENGTH) {
            self.since(1);
        }
        let counts = Control::MIN_ITERATIONS
            | Control::MAX_ITERATIONS
            | Control::ITERATION_MULTIPLE
            | Control::PEEL_COUNT
            | Control::PARTIAL_COUNT;
        if control.intersects(counts) {
            self.since(4);
        }
        self.any_of(&Operand::LoopControl(control).required_capabilities());
    }

    fn ty(&mut self, ty: TypeId) {
        let module = self.module;
        module.types.component(ty).into_iter().for_each(|scalar| self.scalar(scalar));
        match &module.types[ty] {
            Type::Vector { count: 8 | 16, .. } => self.any_of(&[Vector16]),
            Type::Matrix { .. } => self.any_of(&[Matrix]),
            Type::Image(image) | Type::SampledImage(image) => self.image_type(*image),
            Type::Opaque(_) => self.any_of(&[Kernel]),
            Type::Array { length: Length::Runtime, .. } => self.any_of(&[Shader]),
            Type::Array { length: Length::Fixed(count), .. } if *count > u32::MAX.into() => {
                self.any_of(&[Int64])
            }
            Type::CooperativeMatrix { component, .. } => {
                self.any_of(&[CooperativeMatrixKHR]);
                self.any_of(match component {
                    ScalarType::Float(FloatFormat::Bf16) => &[BFloat16CooperativeMatrixKHR],
                    ScalarType::Float(FloatFormat::E4M3 | FloatFormat::E5M2) => {
                        &[Float8CooperativeMatrixEXT]
                    }
                    _ => &[],
                });
            }
            Type::Struct { members, decorations } => {
                let all = members.iter().flat_map(|member| &member.decorations).chain(decorations);
                all.for_each(|decoration| self.decoration(decoration));
            }
            Type::Pointer { class, pointee, .. } => {
                if *class == StorageClass::StorageBuffer {
                    self.need(Need::Extension(super::STORAGE_BUFFER_CLASS));
                } else {
                    self.enumerant(&Operand::StorageClass(*class));
                }
                match pointee {
                    None => self.any_of(&[UntypedPointersKHR]),
                    // `spirv-val` takes such an address for a value of the type that it points to.
                    Some(pointee) if *class == StorageClass::PhysicalStorageBuffer => {
                        let narrow = self.narrow[pointee.index()].into_iter().zip(NARROW);
                        for (_, (capability, _)) in narrow.filter(|&(held, _)| held) {
                            self.need(Need::Advised(capability));
                        }
                    }
                    Some(_) => {}
                }
            }
            _ => {}
        }
    }

    pub fn scalar(&mut self, scalar: ScalarType) {
        let stored_16 = [
            StorageBuffer16BitAccess,
            StoragePushConstant16,
            StorageInputOutput16,
            WorkgroupMemoryExplicitLayout16BitAccessKHR,
        ];
        match scalar {
            ScalarType::Int { bits: 8, .. } => {
                self.any_of(&[
                    Int8,
                    StorageBuffer8BitAccess,
                    StoragePushConstant8,
                    WorkgroupMemoryExplicitLayout8BitAccessKHR,
                ]);
            }
            ScalarType::Int { bits: 16, .. } => self.any_of(&[&[Int16][..], &stored_16].concat()),
            ScalarType::Float(FloatFormat::F16) if self.is_vulkan() => {
                self.any_of(&[&[Float16][..], &stored_16].concat())
            }
            ScalarType::Float(FloatFormat::F16) => self.any_of(&[Float16Buffer, Float16]),
            _ => self.any_of(scalar.capability().as_slice()),
        }
    }

    /// A value of this type is put to more than loading, storing and converting.
    pub fn computes_with(&mut self, ty: TypeId) {
        for (held, (capability, _)) in self.narrow[ty.index()].into_iter().zip(NARROW) {
            match held {
                true if self.is_vulkan() => self.any_of(&[capability]),
                true => self.need(Need::Advised(capability)),
                false => {}
            }
        }
    }

    /// A pointer of this type is chosen or stored at run time.
    pub fn variable_pointer(&mut self, ty: TypeId) {
        match self.module.types.storage_class(ty).filter(|_| self.is_vulkan()) {
            Some(StorageClass::StorageBuffer) => {
                self.any_of(&[VariablePointersStorageBuffer, VariablePointers])
            }
            Some(StorageClass::Workgroup) => self.any_of(&[VariablePointers]),
            _ => {}
        }
    }

    fn decoration(&mut self, decoration: &Decoration) {
        use spirv::Decoration as DecorationKind;
        match decoration {
            Decoration::Flag(DecorationKind::NoSignedWrap | DecorationKind::NoUnsignedWrap) => {
                self.need(Need::Extension("SPV_KHR_no_integer_wrap_decoration"))
            }
            Decoration::FastMath(flags) => {
                self.any_of(&[Kernel, FloatControls2]);
                let newer = FPFastMathMode::ALLOW_CONTRACT
                    | FPFastMathMode::ALLOW_REASSOC
                    | FPFastMathMode::ALLOW_TRANSFORM;
                if flags.intersects(newer) {
                    self.any_of(&[FloatControls2, FPFastMathModeINTEL]);
                }
            }
            // A block may have these members unused, as front ends declare it.
            Decoration::BuiltIn(BuiltIn::ClipDistance | BuiltIn::CullDistance) => {}
            Decoration::BuiltIn(built_in) => {
                let mut any = Operand::BuiltIn(*built_in).required_capabilities();
                any.sort_by_key(|&capability| capability == SubgroupBallotKHR);
                self.any_of(&any);
                if !self.is_vulkan() && format!("{built_in:?}").contains("Subgroup") {
                    self.feature(Feature::SubgroupCollectives);
                }
            }
            Decoration::Linkage(_, kind) => {
                self.any_of(&[Linkage]);
                if *kind == spirv::LinkageType::LinkOnceODR {
                    self.need(Need::Extension("SPV_KHR_linkonce_odr"));
                }
            }
            other => self.enumerant(&Operand::Decoration(other.kind())),
        }
        match decoration.kind() {
            DecorationKind::MaxByteOffset => self.since(1),
            DecorationKind::AlignmentId | DecorationKind::MaxByteOffsetId => self.since(2),
            DecorationKind::UniformId => self.since(4),
            _ => {}
        }
    }

    fn value(&mut self, handle: ValueId) {
        let module = self.module;
        let value = &module[handle];
        value.decorations.iter().for_each(|decoration| self.decoration(decoration));
        if let Some(flags) = value.decorations.fast_math() {
            for typed in value.def.operands().into_iter().chain([handle]) {
                let scalar = module.types.component(module[typed].ty);
                scalar.into_iter().for_each(|scalar| self.special_values(scalar, flags));
            }
        }
        let is_own = matches!(
            module.types.storage_class(value.ty),
            Some(StorageClass::Function | StorageClass::Private)
        );
        if is_own
            && matches!(value.def, Def::Variable { .. })
            && value.decorations.has(spirv::Decoration::NonWritable)
        {
            self.since(4);
        }
        // To `spirv-val`, a name is one more use, and no constant is only stored.
        if value.name.is_some() || matches!(value.def, Def::SpecOp(_)) {
            self.computes_with(value.ty);
        }
        match &value.def {
            Def::Variable { data: Some(data), initializer } => {
                self.variable(value.ty, *data, initializer.is_some())
            }
            Def::Variable { .. } => {}
            Def::SpecOp(inst) if inst.op == crate::Op::UConvert && self.is_vulkan() => {
                self.since(4)
            }
            Def::Inst(inst) | Def::SpecOp(inst) => self.operation(value.ty, inst),
            Def::Call(_, arguments) => {
                self.computes_with(value.ty);
                for &argument in arguments {
                    self.argument(argument);
                }
            }
            Def::Parameter | Def::Undef => self.computes_with(value.ty),
            _ => {
                self.computes_with(value.ty);
                self.variable_pointer(value.ty);
            }
        }
    }

    fn argument(&mut self, argument: ValueId) {
        let value = &self.module[argument];
        let is_declaration = matches!(value.def, Def::Variable { .. } | Def::Parameter);
        if !is_declaration
            || self.module.types.storage_class(value.ty) == Some(StorageClass::StorageBuffer)
        {
            self.variable_pointer(value.ty);
        }
    }

    fn variable(&mut self, pointer: TypeId, data: TypeId, is_initialized: bool) {
        let types = &self.module.types;
        let Some(class) = types.storage_class(pointer).filter(|_| self.is_vulkan()) else { return };
        self.variable_pointer(data);
        let (block, length) = match types[data] {
            Type::Array { element, length, .. } => (element, Some(length)),
            _ => (data, None),
        };
        let has = |flag| matches!(&types[block], Type::Struct { decorations, .. } if decorations.has(flag));
        if length == Some(Length::Runtime) && (types[block].is_block() || types[block].is_handle())
        {
            self.any_of(&[RuntimeDescriptorArray]);
        }
        if class == StorageClass::Workgroup && is_initialized {
            self.feature(Feature::ZeroInitializeWorkgroupMemory);
        }
        match class {
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant => {}
            StorageClass::Input | StorageClass::Output if self.module.is_graphics() => {
                if let [_, true, _] | [_, _, true] = self.narrow[data.index()] {
                    self.any_of(&[StorageInputOutput16]);
                }
                return;
            }
            StorageClass::Workgroup if has(spirv::Decoration::Block) => {
                self.any_of(&[WorkgroupMemoryExplicitLayoutKHR]);
            }
            _ => return self.computes_with(data),
        }
        let is_old_storage_buffer =
            class == StorageClass::Uniform && has(spirv::Decoration::BufferBlock);
        for (held, (arithmetic, bits)) in self.narrow[data.index()].into_iter().zip(NARROW) {
            // Only the 16-bit extension counts a `BufferBlock` as a storage buffer.
            let class = if is_old_storage_buffer && bits == 16 {
                StorageClass::StorageBuffer
            } else {
                class
            };
            if let Some(capability) = super::storage_capability(class, bits).filter(|_| held) {
                self.need(Need::Advised(capability));
                self.any_of(&[capability, arithmetic]);
            }
        }
    }
}
