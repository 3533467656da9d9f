//! The other half of a pipeline, for a vertex or a fragment shader that comes alone.

use super::varyings::{check_size, parts, variables};
use assay_ir::{
    Build, Builder, Decoration, EntryPoint, Environment, ExecutionMode, FloatFormat, LocalSize,
    Module, Op, PipelineStage, ScalarType, TypeId, ValueId,
    spirv::{self, BuiltIn, Decoration as Kind, StorageClass},
};
use std::collections::BTreeMap;

pub(super) const ENTRY: &str = "main";
/// Every device has this many.
const ATTACHMENTS: usize = 4;
/// The locations of the attributes that floats and integers are taken from. The position has 0.
const ATTRIBUTES: [(ScalarType, u32, u32); 2] =
    [(ScalarType::F32, 1, 10), (ScalarType::U32, 11, 4)];

/// A vertex shader that gives each input of the fragment shader values from attributes.
pub(super) fn feeding(user: &Module, entry: &EntryPoint) -> anyhow::Result<Vec<u32>> {
    let wanted = variables(user, entry, StorageClass::Input);
    check_size(user, &wanted)?;
    build(user, PipelineStage::Vertex, |builder| {
        let given = at_location(builder, StorageClass::Input, ScalarType::F32, 0);
        let position = builder.load(given);
        let output = builder.variable(StorageClass::Output, builder.module[position].ty, None);
        builder.module[output].decorations.push(Decoration::BuiltIn(BuiltIn::Position));
        builder.store(output, position);
        let mut feed = Feed::default();
        for &(variable, data) in &wanted {
            let (output, value) = (
                mirror(builder, user, (variable, data), StorageClass::Output),
                feed.value(builder, data)?,
            );
            builder.store(output, value);
        }
        Ok(())
    })
}

/// Fragment shaders that between them write each output of the vertex shader to an attachment.
pub(super) fn showing(user: &Module, entry: &EntryPoint) -> anyhow::Result<Vec<Vec<u32>>> {
    let shown = variables(user, entry, StorageClass::Output);
    check_size(user, &shown)?;
    let (mut modules, mut has_more) = (Vec::new(), true);
    while has_more {
        let first = modules.len() * ATTACHMENTS;
        modules.push(build(user, PipelineStage::Fragment, |builder| {
            let mut words = Vec::new();
            for &varying in &shown {
                let input = mirror(builder, user, varying, StorageClass::Input);
                builder.module[input].decorations.push(Decoration::Flag(Kind::Flat));
                let value = builder.load(input);
                take_apart(builder, value, &mut words)?;
            }
            let texels = texels(builder, words);
            has_more = texels.len() > first + ATTACHMENTS;
            for ((scalar, four), location) in
                texels.into_iter().skip(first).take(ATTACHMENTS).zip(0..)
            {
                let output = at_location(builder, StorageClass::Output, scalar, location);
                let ty = builder.module.types.vector(scalar, 4);
                let texel = builder.inst(ty, Op::CompositeConstruct, &four, &[]);
                builder.store(output, texel);
            }
            Ok(())
        })?);
    }
    Ok(modules)
}

fn build(
    user: &Module,
    stage: PipelineStage,
    body: impl FnOnce(&mut Builder) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<u32>> {
    let mut module = Module::new(Environment::Vulkan, user.version);
    module.types = user.types.clone();
    let mut builder = Builder::new(&mut module);
    body(&mut builder)?;
    let function = builder.finish();
    let origin = ExecutionMode::Plain(spirv::ExecutionMode::OriginUpperLeft, Vec::new());
    let modes = Vec::from_iter((stage == PipelineStage::Fragment).then_some(origin));
    let local_size = LocalSize::AtLaunch;
    module.entry_points.push(EntryPoint { name: ENTRY.into(), stage, function, local_size, modes });
    module.declare_requirements();
    Ok(assay_ir::write(&module))
}

/// A variable of four components.
fn at_location(
    builder: &mut Builder,
    class: StorageClass,
    scalar: ScalarType,
    location: u32,
) -> ValueId {
    let ty = builder.module.types.vector(scalar, 4);
    let variable = builder.variable(class, ty, None);
    builder.module[variable].decorations.push(Decoration::Number(Kind::Location, location));
    variable
}

/// The variable that matches one of the user's.
fn mirror(
    builder: &mut Builder,
    user: &Module,
    (variable, data): (ValueId, TypeId),
    class: StorageClass,
) -> ValueId {
    let mirrored = builder.variable(class, data, None);
    let places = user[variable]
        .decorations
        .iter()
        .filter(|it| matches!(it.kind(), Kind::Location | Kind::Component));
    builder.module[mirrored].decorations.extend(places.cloned());
    mirrored
}

fn converted(builder: &mut Builder, value: ValueId, to: ScalarType) -> ValueId {
    let op = match (builder.module.shape(value), to) {
        (Some((from, _)), _) if from == to => return value,
        (Some((from, _)), _) if from.bits() == to.bits() => Op::Bitcast,
        (_, ScalarType::Float(_)) => Op::FConvert,
        _ => Op::SConvert,
    };
    let ty = builder.module.types.scalar(to);
    builder.inst(ty, op, &[value], &[])
}

/// Hands out the components of the attributes in turn.
#[derive(Default)]
struct Feed {
    loaded: BTreeMap<u32, ValueId>,
    /// How many floats and integers were taken.
    taken: [u32; 2],
}

impl Feed {
    fn value(&mut self, builder: &mut Builder, ty: TypeId) -> anyhow::Result<ValueId> {
        let Some((wanted, 1)) = builder.module.types.shape(ty) else {
            let parts =
                parts(builder.module, ty)?.into_iter().map(|part| self.value(builder, part));
            let parts = parts.collect::<anyhow::Result<Vec<_>>>()?;
            return Ok(builder.inst(ty, Op::CompositeConstruct, &parts, &[]));
        };
        let bank = usize::from(!matches!(wanted, ScalarType::Float(_)));
        let ((scalar, first, count), turn) = (ATTRIBUTES[bank], self.taken[bank]);
        self.taken[bank] += 1;
        let location = first + turn / 4 % count;
        let attribute = *self.loaded.entry(location).or_insert_with(|| {
            let input = at_location(builder, StorageClass::Input, scalar, location);
            builder.load(input)
        });
        let component = builder.extract(attribute, turn % 4);
        Ok(converted(builder, component, wanted))
    }
}

/// Adds the value's scalars as floats and unsigned integers of 32 bits.
fn take_apart(
    builder: &mut Builder,
    value: ValueId,
    words: &mut Vec<ValueId>,
) -> anyhow::Result<()> {
    match builder.module.shape(value) {
        Some((scalar, 1)) if scalar.bits() == 64 => {
            let ty = builder.module.types.vector(ScalarType::U32, 2);
            let halves = builder.inst(ty, Op::Bitcast, &[value], &[]);
            return take_apart(builder, halves, words);
        }
        Some((ScalarType::Float(FloatFormat::F16 | FloatFormat::F32), 1)) => {
            words.push(converted(builder, value, ScalarType::F32))
        }
        Some((_, 1)) => words.push(converted(builder, value, ScalarType::U32)),
        _ => {
            for index in 0..parts(builder.module, builder.module[value].ty)?.len() {
                let part = builder.extract(value, index as u32);
                take_apart(builder, part, words)?;
            }
        }
    }
    Ok(())
}

/// Four words of one type in each. There is at least one, so that the position shows.
fn texels(builder: &mut Builder, mut words: Vec<ValueId>) -> Vec<(ScalarType, [ValueId; 4])> {
    if words.is_empty() {
        words.push(builder.module.constant(ScalarType::U32, 1));
    }
    let mut texels = Vec::new();
    for scalar in [ScalarType::F32, ScalarType::U32] {
        let zero = builder.module.constant(scalar, 0);
        let own = Vec::from_iter(
            words.iter().copied().filter(|&word| builder.module.shape(word) == Some((scalar, 1))),
        );
        let padded = |some: &[ValueId]| {
            std::array::from_fn(|index| some.get(index).copied().unwrap_or(zero))
        };
        texels.extend(own.chunks(4).map(|some| (scalar, padded(some))));
    }
    texels
}
