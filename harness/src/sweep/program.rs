//! The module that converts one buffer into another, one value an invocation.

use super::variant::Variant;
use assay_ir::{
    Argument, Build, Builder, Decoration, Descriptor, EntryPoint, Environment, ExecutionMode,
    Feature, Features, FloatFormat, LocalSize, Module, Op, PipelineStage, Resources, Run,
    ScalarType, TypeId, ValueId, Version,
    spirv::{self, BuiltIn, Capability, ExecutionMode as Mode, FPFastMathMode, FPRoundingMode},
};
use assay_oracle::case::{Buffer, Case, CaseModule, Step};
use assay_reference::Rounding;

pub const WORKGROUP: usize = 64;
const ENTRY: &str = "convert";

/// Fills the output beforehand, so that a dropped store shows.
const UNWRITTEN: u8 = 0xa5;

/// The module for a variant, as strict about special values as the target can be.
pub fn build(variant: &Variant, features: &Features) -> Vec<u32> {
    let version =
        if variant.environment == Environment::Vulkan { Version::v1(3) } else { Version::v1(0) };
    let mut module = Module::new(variant.environment, version.min(features.version));
    let mut builder = Builder::new(&mut module);
    convert(&mut builder, variant);
    let function = builder.finish();
    let local_size = LocalSize::Fixed([WORKGROUP as u32, 1, 1]);
    module.entry_points.push(EntryPoint {
        name: ENTRY.into(),
        stage: PipelineStage::dispatched_in(module.environment()),
        function,
        local_size,
        modes: modes(variant, features),
    });
    module.capabilities = features.capabilities.clone();
    module.declare_requirements();
    assay_ir::write(&module)
}

fn modes(variant: &Variant, features: &Features) -> Vec<ExecutionMode> {
    let mut modes = Vec::new();
    if variant.environment != Environment::Vulkan {
        return modes;
    }
    let in_module = |&format: &FloatFormat| variant.stored().contains(&ScalarType::Float(format));
    let formats: Vec<_> = variant.formats().filter(in_module).collect();
    let ieee = || formats.iter().copied().filter(|format| format.is_ieee());
    let offered =
        |feature: fn(FloatFormat) -> Feature| ieee().all(|format| features.has(feature(format)));
    let for_each_width =
        |mode| ieee().map(move |format| ExecutionMode::Plain(mode, vec![format.bits()]));
    if offered(Feature::SignedZeroInfNanPreserve)
        && features.has_capability(Capability::FloatControls2)
    {
        let strict = |&format| {
            ExecutionMode::FastMathDefault(ScalarType::Float(format), FPFastMathMode::NONE)
        };
        modes.extend(formats.iter().map(strict));
    } else if offered(Feature::SignedZeroInfNanPreserve) {
        modes.extend(for_each_width(Mode::SignedZeroInfNanPreserve));
    }
    if offered(Feature::DenormPreserve) {
        modes.extend(for_each_width(Mode::DenormPreserve));
    }
    match variant.rounding.filter(|_| variant.by_mode) {
        Some(Rounding::TowardZero) => modes.extend(for_each_width(Mode::RoundingModeRTZ)),
        Some(_) => modes.extend(for_each_width(Mode::RoundingModeRTE)),
        None => {}
    }
    modes
}

fn rounding_mode(rounding: Rounding) -> FPRoundingMode {
    match rounding {
        Rounding::NearestEven => FPRoundingMode::RTE,
        Rounding::TowardZero => FPRoundingMode::RTZ,
        Rounding::Up => FPRoundingMode::RTP,
        Rounding::Down => FPRoundingMode::RTN,
    }
}

fn convert(builder: &mut Builder, variant: &Variant) {
    let (op, stored) = (variant.op, variant.stored());
    let (input, output) = (builder.array_buffer(0, stored[0]), builder.array_buffer(1, stored[1]));
    let [from, to] = stored.map(|ty| builder.module.types.scalar(ty));
    let id_type = builder.module.types.vector(builder.module.size_type(), 3);
    let id = builder.load_built_in(BuiltIn::GlobalInvocationId, id_type);
    let index = builder.extract(id, 0);
    let rounding = variant.rounding.filter(|_| !variant.by_mode).map(rounding_mode);
    let result = if op == Op::ClVloadHalf {
        builder.inst(to, op, &[index, input], &[])
    } else {
        let place = builder.array_element(input, from, index);
        let operand = builder.load(place);
        if matches!(op, Op::ClVstoreHalf | Op::ClVstoreHalfR) {
            let mode = rounding.map(|mode| mode as u32);
            builder.effect(op, &[operand, index, output], mode.as_slice());
            return;
        }
        apply(builder, op, operand, to)
    };
    let saturation = match variant.environment {
        Environment::Vulkan => spirv::Decoration::SaturatedToLargestFloat8NormalConversionEXT,
        Environment::OpenCl => spirv::Decoration::SaturatedConversion,
    };
    let decorated = variant.saturates && !matches!(op, Op::SatConvertSToU | Op::SatConvertUToS);
    let decorations =
        [rounding.map(Decoration::Rounding), decorated.then_some(Decoration::Flag(saturation))];
    builder.module[result].decorations = decorations.into_iter().flatten().collect();
    let place = builder.array_element(output, to, index);
    builder.store(place, result);
}

/// A pack gets the operand twice, and of an unpack only the first half is kept.
fn apply(builder: &mut Builder, op: Op, operand: ValueId, to: TypeId) -> ValueId {
    let pair = builder.module.types.vector(ScalarType::F32, 2);
    match op {
        Op::GlslPackHalf2x16 => {
            let both = builder.inst(pair, Op::CompositeConstruct, &[operand, operand], &[]);
            builder.inst(to, op, &[both], &[])
        }
        Op::GlslUnpackHalf2x16 => {
            let both = builder.inst(pair, op, &[operand], &[]);
            builder.extract(both, 0)
        }
        _ => builder.inst(to, op, &[operand], &[]),
    }
}

/// Fills the two buffers for these inputs, and pads them to whole workgroups with the last.
pub fn fill(variant: &Variant, inputs: &[u64], resources: &mut Resources) -> Run {
    fn store<const BYTES: usize>(inputs: &[u64], bytes: &mut [u8]) {
        let (places, padding) = bytes.as_chunks_mut::<BYTES>().0.split_at_mut(inputs.len());
        for (place, input) in places.iter_mut().zip(inputs) {
            place.copy_from_slice(&input.to_le_bytes()[..BYTES]);
        }
        padding.fill(*places.last().unwrap_or(&[0; BYTES]));
    }
    let (groups, stored) = (inputs.len().div_ceil(WORKGROUP), variant.stored());
    let buffers = &mut resources.buffers;
    buffers.resize(stored.len(), Vec::new());
    for (buffer, ty) in buffers.iter_mut().zip(stored) {
        buffer.resize(groups * WORKGROUP * ty.bytes(), UNWRITTEN);
    }
    match stored[0].bytes() {
        1 => store::<1>(inputs, &mut buffers[0]),
        2 => store::<2>(inputs, &mut buffers[0]),
        4 => store::<4>(inputs, &mut buffers[0]),
        _ => store::<8>(inputs, &mut buffers[0]),
    }
    let mut run = Run::compute(0, ENTRY, [groups as u32, 1, 1]);
    match variant.environment {
        Environment::Vulkan => {
            run.bindings.descriptors = vec![Descriptor::storage(0, 0), Descriptor::storage(1, 1)]
        }
        Environment::OpenCl => {
            run.bindings.arguments = vec![Argument::Buffer(0), Argument::Buffer(1)]
        }
    }
    run
}

/// A case that converts these inputs.
pub fn case(variant: &Variant, words: &[u32], inputs: &[u64]) -> Case {
    let mut resources = Resources::default();
    let run = fill(variant, inputs, &mut resources);
    let mut case = Case::new(variant.to_string(), variant.environment);
    case.about = Some(format!(
        "Converts {} to {} with {}, in the form `{}`.",
        variant.from,
        variant.to,
        variant.op,
        variant.form()
    ));
    case.modules.push(CaseModule::new(ENTRY, words.to_vec()));
    for ((name, element), bytes) in
        ["input", "output"].into_iter().zip(variant.stored()).zip(resources.buffers)
    {
        case.buffers.push(Buffer::new(name, element, bytes));
    }
    case.steps.push(Step::Run(run));
    case
}
