//! Finds a target's lane mapping for a module that does not record it.

use super::Oracle;
use assay_ir::{
    Argument, Block, Decoration, Decorations, Def, Descriptor, Environment, Function, Inst, Launch,
    Length, Member, Module, Op, ScalarType, Terminator, Type, TypeId, ValueId, Version,
    spirv::{self, AddressingModel, BuiltIn, ExecutionMode, StorageClass},
};

const WORDS_PER_LANE: u32 = 3;
const LARGEST_SUBGROUP: u32 = 128;

/// One workgroup of the user's entry point, with its size and modes, and a body that records the lanes.
pub struct Probe {
    pub words: Vec<u32>,
    pub launch: Launch,
    pub buffers: Vec<Vec<u8>>,
}

impl Probe {
    pub fn new(oracle: &Oracle, workgroup_size: [u32; 3]) -> Self {
        let original = &oracle.dispatch.launch;
        let mut module = Module::clone(oracle.module);
        let mut launch = Launch {
            local: original.local,
            subgroups: original.subgroups,
            ..Launch::new(&original.entry, [1; 3])
        };
        launch.specializations = original.specializations.clone();
        match module.environment() {
            Environment::Vulkan => {
                module.version = module.version.max(Version::v1(3));
                launch.descriptors.push(Descriptor::storage(0, 0));
            }
            Environment::OpenCl => launch.arguments.push(Argument::Buffer(0)),
        }
        let recorder = Recorder { module: &mut module, body: Vec::new() }.build(workgroup_size);
        let function = module.functions.push(recorder);
        module.entry_points.retain(|entry| entry.name == original.entry);
        module.entry_points.iter_mut().for_each(|entry| entry.function = function);
        module.declare_requirements();
        let words = workgroup_size.iter().product::<u32>() * WORDS_PER_LANE;
        Self {
            words: assay_ir::write(&module),
            launch,
            buffers: vec![vec![0xff; words as usize * 4]],
        }
    }
}

/// The sizes that a target may have picked for the user's shader, though it picked another for the probe.
pub fn other_sizes(oracle: &Oracle) -> impl Iterator<Item = u32> + use<> {
    let launch = &oracle.dispatch.launch;
    let may_vary = match oracle.module.environment() {
        Environment::Vulkan => {
            launch.subgroups.size.is_none()
                && (launch.subgroups.varying || oracle.module.version >= Version::v1(6))
        }
        Environment::OpenCl => !oracle.module.entry_point(&launch.entry).is_some_and(|entry| {
            entry.modes.iter().any(|mode| {
                matches!(mode, assay_ir::ExecutionMode::Plain(ExecutionMode::SubgroupSize, _))
            })
        }),
    };
    let subgroups = &oracle.settings.features.subgroups;
    (subgroups.min..=subgroups.max.min(LARGEST_SUBGROUP))
        .filter(move |size| may_vary && size.is_power_of_two())
}

/// Whether a module has one of the built-ins that the probe records.
pub fn reads_lanes(module: &Module) -> bool {
    use BuiltIn::*;
    module.values.iter().filter_map(|(_, value)| value.decorations.built_in()).any(|built_in| {
        matches!(built_in, SubgroupId | SubgroupLocalInvocationId | SubgroupSize | SubgroupMaxSize)
    })
}

struct Recorder<'a> {
    module: &'a mut Module,
    body: Vec<ValueId>,
}

impl Recorder<'_> {
    fn build(mut self, workgroup_size: [u32; 3]) -> Function {
        let void = self.module.types.void();
        let mut function = Function::new(void);
        let word = self.module.types.scalar(ScalarType::U32);
        let is_kernel = self.module.environment() == Environment::OpenCl;
        let (class, chain, size) = match is_kernel {
            true => {
                (StorageClass::CrossWorkgroup, Op::InBoundsPtrAccessChain, BuiltIn::SubgroupMaxSize)
            }
            false => (StorageClass::StorageBuffer, Op::AccessChain, BuiltIn::SubgroupSize),
        };
        let pointer = self.module.types.pointer(class, word);
        let base = if is_kernel {
            function.parameters.push(self.module.add(pointer, Def::Parameter));
            function.parameters.clone()
        } else {
            vec![self.storage_buffer(word), self.module.constant(ScalarType::U32, 0)]
        };
        let wide = self.module.addressing == AddressingModel::Physical64;
        let index_type = ScalarType::unsigned(if wide { 64 } else { 32 });
        let index = self.local_index(index_type, workgroup_size);
        let first = self.with_constant(Op::IMul, index, index_type, WORDS_PER_LANE.into());
        for (field, built_in) in
            (0..).zip([BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId, size])
        {
            let value = self.built_in(built_in, word);
            let slot = self.with_constant(Op::IAdd, first, index_type, field);
            let address = self.emit(pointer, chain, &[&base[..], &[slot]].concat());
            self.emit(void, Op::Store, &[address, value]);
        }
        let block = Block { body: self.body, merge: None, terminator: Terminator::Return(None) };
        function.order.push(function.blocks.push(block));
        function
    }

    /// From the local id, since some OpenCL runtimes refuse `LocalInvocationIndex`.
    fn local_index(&mut self, scalar: ScalarType, [width, height, _]: [u32; 3]) -> ValueId {
        let (ty, vector) = (self.module.types.scalar(scalar), self.module.types.vector(scalar, 3));
        let id = self.built_in(BuiltIn::LocalInvocationId, vector);
        let [x, y, z] = [0, 1, 2]
            .map(|axis| self.push(ty, Inst::with_literals(Op::CompositeExtract, &[id], &[axis])));
        [(y, height), (x, width)].into_iter().fold(z, |outer, (inner, length)| {
            let start = self.with_constant(Op::IMul, outer, scalar, length.into());
            self.emit(ty, Op::IAdd, &[start, inner])
        })
    }

    fn storage_buffer(&mut self, word: TypeId) -> ValueId {
        let types = &mut self.module.types;
        let array =
            types.intern(Type::Array { element: word, length: Length::Runtime, stride: Some(4) });
        let block = types.intern(Type::Struct {
            members: vec![Member { ty: array, offset: Some(0), decorations: Vec::new() }],
            decorations: vec![Decoration::Flag(spirv::Decoration::Block)],
        });
        let place = [spirv::Decoration::DescriptorSet, spirv::Decoration::Binding];
        self.variable(
            StorageClass::StorageBuffer,
            block,
            place.map(|kind| Decoration::Number(kind, 0)).into(),
        )
    }

    fn built_in(&mut self, built_in: BuiltIn, ty: TypeId) -> ValueId {
        let variable = self.variable(StorageClass::Input, ty, vec![Decoration::BuiltIn(built_in)]);
        self.emit(ty, Op::Load, &[variable])
    }

    fn variable(
        &mut self,
        class: StorageClass,
        data: TypeId,
        decorations: Vec<Decoration>,
    ) -> ValueId {
        let pointer = self.module.types.pointer(class, data);
        let variable =
            self.module.add(pointer, Def::Variable { data: Some(data), initializer: None });
        self.module[variable].decorations = decorations;
        variable
    }

    fn with_constant(&mut self, op: Op, value: ValueId, scalar: ScalarType, bits: u64) -> ValueId {
        let constant = self.module.constant(scalar, bits);
        self.emit(self.module[value].ty, op, &[value, constant])
    }

    fn emit(&mut self, ty: TypeId, op: Op, args: &[ValueId]) -> ValueId {
        self.push(ty, Inst::new(op, args))
    }

    fn push(&mut self, ty: TypeId, inst: Inst) -> ValueId {
        let value = self.module.add(ty, Def::Inst(inst));
        self.body.push(value);
        value
    }
}
