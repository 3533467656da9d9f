//! The needs of instructions.

use super::{Need, kernels, survey::Survey};
use crate::{
    AtomicKind, AtomicMemory, Family, Feature, FloatFormat, Inst, Length, MatrixShape, Module, Op,
    ScalarType, Signature, Type, TypeId, ValueId, Version,
};
use spirv::{
    Capability as C, CooperativeMatrixOperands, GroupOperation, MemoryAccess, MemorySemantics,
    Scope, StorageClass,
};

impl Survey<'_> {
    pub fn operation(&mut self, result: TypeId, inst: &Inst) {
        use Op::*;
        let module = self.module;
        let first = inst.args.first().and_then(|&first| module.shape(first));
        if !matches!(inst.op, Load | Store | CopyObject | FConvert | UConvert | SConvert) {
            self.computes_with(result);
            inst.args.iter().for_each(|&argument| self.computes_with(module[argument].ty));
        }
        if matches!(inst.op, Load | Store | CopyObject) {
            // The storage capabilities move only scalars, vectors and matrices.
            let moved = inst.args.iter().map(|&argument| module[argument].ty).chain([result]);
            let is_aggregate =
                |&ty: &TypeId| matches!(module.types[ty], Type::Array { .. } | Type::Struct { .. });
            moved.filter(is_aggregate).for_each(|ty| self.computes_with(ty));
        }
        if inst.op == CopyMemory {
            let copied =
                inst.args.iter().filter_map(|&pointer| module.types.pointee(module[pointer].ty));
            copied.for_each(|ty| self.computes_with(ty));
        }
        if module.types[result].is_handle() {
            self.feature(Feature::Images);
        }
        let row = inst.op.row();
        if row.first_version > Version::v1(0) {
            self.need(Need::Version(row.first_version));
        }
        match row.family {
            Family::Atomic => self.atomic(result, inst),
            Family::Subgroup => self.group(inst),
            Family::Image => self.image_operation(inst),
            _ => self.any_of(inst.op.capabilities()),
        }
        match inst.op {
            BitCount | BitReverse | BitFieldInsert | BitFieldSExtract | BitFieldUExtract
                if self.is_vulkan() && first.is_some_and(|(base, _)| base.bits() != 32) =>
            {
                self.feature(Feature::Maintenance9);
            }
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => match first {
                Some((_, 1)) => self.any_of(&[C::DotProductInput4x8BitPacked]),
                Some((component, 4)) if component.bits() == 8 => {
                    self.any_of(&[C::DotProductInput4x8Bit, C::DotProductInputAll])
                }
                _ => self.any_of(&[C::DotProductInputAll]),
            },
            Dot if matches!(first, Some((ScalarType::Float(FloatFormat::Bf16), _))) => {
                self.any_of(&[C::BFloat16DotProductKHR])
            }
            PtrEqual | PtrNotEqual | PtrDiff => {
                inst.args.iter().for_each(|&pointer| self.variable_pointer(module[pointer].ty));
            }
            Select => {
                self.variable_pointer(result);
                let counts = first
                    .zip(module.types.shape(result))
                    .map(|(condition, result)| (condition.1, result.1));
                if module.types.storage_class(result).is_none()
                    && counts.is_none_or(|(condition, result)| condition != result)
                {
                    self.since(4);
                }
            }
            PtrAccessChain | UntypedPtrAccessChainKHR => self.variable_pointer(result),
            Load
            | Store
            | CopyMemory
            | CopyMemorySized
            | CooperativeMatrixLoadKHR
            | CooperativeMatrixStoreKHR => self.access(inst),
            ControlBarrier => {
                if !self.is_vulkan() && self.scope(inst.args[0]) != Some(Scope::Workgroup) {
                    self.feature(Feature::SubgroupCollectives);
                }
                self.fence(&inst.args[1..]);
            }
            MemoryBarrier => self.fence(&inst.args),
            TerminateInvocation => self.need(Need::Extension("SPV_KHR_terminate_invocation")),
            GlslInterpolateAtCentroid | GlslInterpolateAtSample | GlslInterpolateAtOffset => {
                self.any_of(&[C::InterpolationFunction])
            }
            _ => {}
        }
    }

    fn access(&mut self, inst: &Inst) {
        let availability =
            MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        let mask = MemoryAccess::from_bits_retain(inst.literals.first().copied().unwrap_or(0));
        if mask.intersects(availability | MemoryAccess::NON_PRIVATE_POINTER) {
            self.any_of(&[C::VulkanMemoryModel]);
        }
        // A copy may have a mask for each of its pointers.
        if inst.literals.len() > 1 + usize::from(mask.contains(MemoryAccess::ALIGNED)) {
            self.since(4);
        }
        if mask.intersects(availability) {
            self.ordering(&inst.args[inst.args.len() - 1..]);
        }
    }

    fn scope(&self, operand: ValueId) -> Option<Scope> {
        Scope::from_u32(self.module.constant_bits(operand)? as u32)
    }

    fn semantics(&self, operand: ValueId) -> Option<MemorySemantics> {
        Some(MemorySemantics::from_bits_retain(self.module.constant_bits(operand)? as u32))
    }

    fn fence(&mut self, operands: &[ValueId]) {
        self.ordering(operands);
        if let (false, &[scope, semantics]) = (self.is_vulkan(), operands) {
            self.kernel_fence(self.scope(scope), self.semantics(semantics));
        }
    }

    /// `operands` are a memory scope, and then memory semantics.
    pub fn ordering(&mut self, operands: &[ValueId]) {
        let module = self.module;
        let mut constants =
            operands.iter().map(|&operand| module.constant_bits(operand).map(|bits| bits as u32));
        match constants.next().flatten().and_then(Scope::from_u32) {
            Some(Scope::Device) if module.memory_model == spirv::MemoryModel::Vulkan => {
                self.any_of(&[C::VulkanMemoryModelDeviceScope])
            }
            Some(Scope::QueueFamily) => self.any_of(&[C::VulkanMemoryModel]),
            _ => {}
        }
        let newer = MemorySemantics::MAKE_AVAILABLE
            | MemorySemantics::MAKE_VISIBLE
            | MemorySemantics::VOLATILE
            | MemorySemantics::OUTPUT_MEMORY;
        if constants.flatten().any(|semantics| semantics & newer.bits() != 0) {
            self.any_of(&[C::VulkanMemoryModel]);
        }
    }

    fn atomic(&mut self, result: TypeId, inst: &Inst) {
        let module = self.module;
        let ordering =
            if matches!(inst.op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) {
                1..4
            } else {
                1..3
            };
        let ordering = inst.args.get(ordering).unwrap_or_default();
        self.ordering(ordering);
        if let (false, [scope, semantics @ ..]) = (self.is_vulkan(), ordering) {
            let semantics = Vec::from_iter(semantics.iter().map(|&each| self.semantics(each)));
            self.kernel_atomic(self.scope(*scope), &semantics);
        }
        let stored = inst
            .args
            .get(3)
            .filter(|_| inst.op == Op::AtomicStore)
            .map_or(result, |&value| module[value].ty);
        let scalar = module.types.component(stored);
        let Some(kind) = scalar.and_then(|scalar| AtomicKind::of(inst.op, scalar)) else { return };
        if matches!(kind, AtomicKind::FloatAdd(_)) {
            self.need(Need::Extension("SPV_EXT_shader_atomic_float_add"));
        }
        self.any_of(kind.capability().as_slice());
        let class =
            inst.args.first().and_then(|&pointer| module.types.storage_class(module[pointer].ty));
        let memories: &[_] = match class {
            Some(StorageClass::Image) => return self.feature(Feature::ImageAtomic(kind)),
            Some(StorageClass::Workgroup) => &[AtomicMemory::Workgroup],
            Some(StorageClass::Generic) => &[AtomicMemory::Buffer, AtomicMemory::Workgroup],
            _ => &[AtomicMemory::Buffer],
        };
        memories.iter().for_each(|&memory| self.feature(Feature::Atomic(kind, memory)));
    }

    fn group(&mut self, inst: &Inst) {
        let module = self.module;
        let capabilities = inst.op.capabilities();
        let is_clustered = inst.literals.first() == Some(&(GroupOperation::ClusteredReduce as u32));
        if capabilities == [C::Groups] {
            self.any_of(capabilities);
            let is_subgroup = inst.args.first().and_then(|&scope| module.constant_bits(scope))
                == Some(Scope::Subgroup as u64);
            if is_subgroup && kernels::has_extended_type(module, inst) {
                self.feature(Feature::SubgroupExtendedTypes);
            }
            return self.feature(if is_subgroup {
                Feature::SubgroupCollectives
            } else {
                Feature::WorkgroupCollectives
            });
        }
        match inst.op.row().signature {
            Signature::Scan(_) if is_clustered => self.any_of(&[C::GroupNonUniformClustered]),
            _ => self.any_of(capabilities),
        }
        let is_extended = |(scalar, _): (ScalarType, u32)| {
            !matches!(scalar.bits(), 1 | 32) && scalar != ScalarType::Float(FloatFormat::F64)
        };
        if self.is_vulkan()
            && inst.args.get(1).and_then(|&value| module.shape(value)).is_some_and(is_extended)
        {
            self.feature(Feature::SubgroupExtendedTypes);
        }
        let is_broadcast =
            matches!(inst.op, Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast);
        if is_broadcast && inst.args.get(2).is_some_and(|&id| !module[id].def.is_constant()) {
            self.since(5);
            if self.is_vulkan() {
                self.feature(Feature::DynamicBroadcastId);
            }
        }
    }
}

/// The shape of each cooperative multiply-add whose sizes are not specialized.
pub(super) fn matrix_shapes(module: &Module) -> impl Iterator<Item = MatrixShape> {
    module.values.iter().filter_map(|(_, value)| {
        let inst = value.inst().filter(|inst| inst.op == Op::CooperativeMatrixMulAddKHR)?;
        let flags = CooperativeMatrixOperands::from_bits_retain(
            inst.literals.first().copied().unwrap_or(0),
        );
        // The instruction, and not the type, says whether integers are signed.
        let matrix = |ty: TypeId, signed| match module.types[ty] {
            Type::CooperativeMatrix {
                component,
                rows: Length::Fixed(rows),
                columns: Length::Fixed(columns),
                ..
            } => {
                let component = match component {
                    ScalarType::Int { bits, .. } => {
                        ScalarType::Int { bits, signed: flags.contains(signed) }
                    }
                    float => float,
                };
                Some((component, rows as u32, columns as u32))
            }
            _ => None,
        };
        let operand = |index: usize, signed| matrix(module[*inst.args.get(index)?].ty, signed);
        let (a, m, k) = operand(0, CooperativeMatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR)?;
        let (b, _, n) = operand(1, CooperativeMatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR)?;
        let (c, ..) = operand(2, CooperativeMatrixOperands::MATRIX_C_SIGNED_COMPONENTS_KHR)?;
        let (result, ..) =
            matrix(value.ty, CooperativeMatrixOperands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR)?;
        let saturating = flags.contains(CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR);
        Some(MatrixShape { m, n, k, a, b, c, result, saturating })
    })
}
