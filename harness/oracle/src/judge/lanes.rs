//! Finds a target's lane mapping for a module that does not record it.

use super::Oracle;
use crate::case::CaseModule;
use assay_ir::{
    Argument, Build, Builder, Decorations, Descriptor, Environment, FunctionId, Module, Op,
    Resources, Run, ScalarType, ValueId, Version,
    spirv::{BuiltIn, ExecutionMode},
};

const WORDS_PER_LANE: u32 = 3;
const LARGEST_SUBGROUP: u32 = 128;

/// One workgroup of the user's entry point, with its size and modes, and a body that records the lanes.
pub struct Probe {
    pub module: CaseModule,
    pub run: Run,
    pub resources: Resources,
}

impl Probe {
    pub fn new(oracle: &Oracle, workgroup_size: [u32; 3]) -> Self {
        let original = oracle.run.stage();
        let mut module = Module::clone(oracle.module);
        let mut run = Run::compute(0, &original.entry, [1; 3]);
        run.set_local(oracle.run.local());
        run.stage_mut().subgroups = original.subgroups;
        run.stage_mut().specializations = original.specializations.clone();
        match module.environment() {
            Environment::Vulkan => {
                module.version = module.version.max(Version::v1(3));
                run.bindings.descriptors.push(Descriptor::storage(0, 0));
            }
            Environment::OpenCl => run.bindings.arguments.push(Argument::Buffer(0)),
        }
        let function = recorder(Builder::new(&mut module), workgroup_size);
        module.entry_points.retain(|entry| entry.name == original.entry);
        module.entry_points.iter_mut().for_each(|entry| entry.function = function);
        module.declare_requirements();
        let words = workgroup_size.iter().product::<u32>() * WORDS_PER_LANE;
        Self {
            module: CaseModule { name: "lane probe".into(), words: assay_ir::write(&module) },
            run,
            resources: Resources::new(vec![vec![0xff; words as usize * 4]]),
        }
    }
}

/// The sizes that a target may have picked for the user's shader, though it picked another for the probe.
pub fn other_sizes(oracle: &Oracle) -> impl Iterator<Item = u32> + use<> {
    let stage = oracle.run.stage();
    let may_vary = match oracle.module.environment() {
        Environment::Vulkan => {
            stage.subgroups.size.is_none()
                && (stage.subgroups.varying || oracle.module.version >= Version::v1(6))
        }
        Environment::OpenCl => !oracle.module.entry_point(&stage.entry).is_some_and(|entry| {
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

fn recorder(mut builder: Builder, workgroup_size: [u32; 3]) -> FunctionId {
    let size = match builder.module.environment() {
        Environment::Vulkan => BuiltIn::SubgroupSize,
        Environment::OpenCl => BuiltIn::SubgroupMaxSize,
    };
    let word = builder.module.types.scalar(ScalarType::U32);
    let record = builder.array_buffer(0, ScalarType::U32);
    let index = local_index(&mut builder, workgroup_size);
    let first = builder.with_constant(Op::IMul, index, WORDS_PER_LANE.into());
    let fields = [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId, size];
    for (field, built_in) in (0..).zip(fields) {
        let value = builder.load_built_in(built_in, word);
        let slot = builder.with_constant(Op::IAdd, first, field);
        let address = builder.array_element(record, word, slot);
        builder.store(address, value);
    }
    builder.finish()
}

/// From the local id, since some OpenCL runtimes refuse `LocalInvocationIndex`.
fn local_index(builder: &mut Builder, [width, height, _]: [u32; 3]) -> ValueId {
    let scalar = builder.module.size_type();
    let [ty, vector] = [1, 3].map(|count| builder.module.types.vector(scalar, count));
    let id = builder.load_built_in(BuiltIn::LocalInvocationId, vector);
    let [x, y, z] = [0, 1, 2].map(|axis| builder.extract(id, axis));
    [(y, height), (x, width)].into_iter().fold(z, |outer, (inner, length)| {
        let start = builder.with_constant(Op::IMul, outer, length.into());
        builder.inst(ty, Op::IAdd, &[start, inner], &[])
    })
}
