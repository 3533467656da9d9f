//! From a [`Case`] to the text of a case file.

use super::{
    Buffer, Case, Claim, Comparison, Expectation, Region, Run, Step, draws, images, numbers, schema,
};
use crate::host::stored::Stored;
use anyhow::{Context, bail, ensure};
use assay_ir::{Argument, Descriptor, DeviceAddress, ScalarType, Stage, SubgroupSize, text};
use toml::Spanned;

pub fn print(case: &Case) -> anyhow::Result<String> {
    let mut modules = Vec::new();
    for module in &case.modules {
        let assembly = text::disassemble(&module.words)
            .with_context(|| format!("cannot write the module `{}` as text", module.name))?;
        modules.push(schema::Module {
            name: module.name.clone(),
            assembly: Spanned::new(0..0, assembly),
        });
    }
    let check = |check: &super::Check| schema::Check {
        name: check.name.clone(),
        outputs: regions(case, &check.outputs),
    };
    Ok(toml::to_string(&schema::File {
        format: schema::File::FORMAT,
        name: Some(case.name.clone()),
        about: case.about.clone(),
        environment: case.environment,
        requires: case.requires.iter().map(ToString::to_string).collect(),
        assumes: case.assumes.iter().copied().collect(),
        passes: case.passes.clone(),
        schedule: case.schedule,
        module: modules,
        buffer: case.buffers.iter().map(buffer).collect(),
        step: case.steps.iter().map(|found| step(case, found)).collect::<Result<_, _>>()?,
        check: case.checks.iter().map(check).collect(),
    })?)
}

fn buffer(buffer: &Buffer) -> schema::Buffer {
    let fits = buffer.element != ScalarType::Bool
        && buffer.bytes.len().is_multiple_of(buffer.element.bytes());
    let element = if fits { buffer.element } else { ScalarType::unsigned(8) };
    schema::Buffer {
        name: buffer.name.clone(),
        element: element.to_string(),
        values: numbers::print_bytes(&buffer.bytes, element),
    }
}

fn name(case: &Case, buffer: usize) -> String {
    case.buffers[buffer].name.clone()
}

fn region(case: &Case, region: &Region) -> String {
    format!("{}[{}..{}]", name(case, region.buffer), region.offset, region.offset + region.length)
}

fn regions(case: &Case, regions: &[Region]) -> Vec<String> {
    regions.iter().map(|found| region(case, found)).collect()
}

fn step(case: &Case, step: &Step) -> anyhow::Result<schema::Step> {
    Ok(match step {
        Step::Run(run) => match run.draw() {
            Some(draw) => {
                ensure!(run.records().next().is_none(), "a case file cannot hold a draw's records");
                let stages = run.pipeline.stages().map(|found| stage(case, found)).collect();
                let entry = draws::Entry::of(draw, stages, bindings(case, run)?, &case.buffers);
                schema::Step::Draw(Box::new(entry))
            }
            None => schema::Step::Dispatch(Box::new(dispatch(case, run)?)),
        },
        Step::Copy { from, to } => {
            schema::Step::Copy(schema::Copy { from: name(case, *from), to: name(case, *to) })
        }
        Step::Expect(expectation) => expect(case, expectation),
    })
}

fn dispatch(case: &Case, run: &Run) -> anyhow::Result<schema::Dispatch> {
    let stage = stage(case, run.stage());
    let schema::Bindings { buffers, push, bind, image, argument, address } = bindings(case, run)?;
    Ok(schema::Dispatch {
        module: stage.module,
        libraries: run.stage().libraries.iter().map(|&it| case.modules[it].name.clone()).collect(),
        entry: stage.entry,
        groups: run.groups(),
        local: run.local(),
        buffers,
        push,
        subgroup_size: stage.subgroup_size,
        full_subgroups: stage.full_subgroups,
        varying_subgroup_size: stage.varying_subgroup_size,
        lane_record: run.lane_record.as_ref().map(|record| region(case, record)),
        atomic_records: regions(case, &run.atomic_records),
        specialize: stage.specialize,
        bind,
        image,
        argument,
        address,
    })
}

fn stage(case: &Case, stage: &Stage) -> schema::Stage {
    schema::Stage {
        module: case.modules[stage.module].name.clone(),
        entry: stage.entry.clone(),
        subgroup_size: stage.subgroups.size.map(|size| match size {
            SubgroupSize::Smallest => schema::SubgroupSize::Min,
            SubgroupSize::Largest => schema::SubgroupSize::Max,
            SubgroupSize::Exactly(size) => schema::SubgroupSize::Exactly(size),
        }),
        full_subgroups: stage.subgroups.full,
        varying_subgroup_size: stage.subgroups.varying,
        specialize: (stage.specializations.iter())
            .map(|(id, bits)| (id.to_string(), format!("{bits:#x}")))
            .collect(),
    }
}

fn bindings(case: &Case, run: &Run) -> anyhow::Result<schema::Bindings> {
    // The leading bindings or arguments that need no more than a name.
    let plain_descriptors =
        run.bindings.descriptors.iter().zip(0..).map_while(|(descriptor, binding)| {
            (*descriptor == Descriptor::storage(binding, descriptor.buffer))
                .then_some(descriptor.buffer)
        });
    let plain_arguments = run.bindings.arguments.iter().map_while(|argument| match argument {
        Argument::Buffer(buffer) => Some(*buffer),
        _ => None,
    });
    let buffers: Vec<_> =
        plain_descriptors.chain(plain_arguments).map(|buffer| name(case, buffer)).collect();
    let argument = |argument: &Argument| match *argument {
        Argument::Buffer(buffer) => Ok(schema::Argument::Buffer(name(case, buffer))),
        Argument::Value(buffer) => Ok(schema::Argument::Value(name(case, buffer))),
        Argument::Local(bytes) => Ok(schema::Argument::LocalBytes(bytes)),
        other => bail!("a case file cannot hold the argument {other:?}"),
    };
    Ok(schema::Bindings {
        push: run.bindings.push_constants.map(|buffer| name(case, buffer)),
        bind: run
            .bindings
            .descriptors
            .iter()
            .skip(buffers.len())
            .map(|descriptor| bind(case, descriptor))
            .collect(),
        image: run.bindings.images.iter().map(|it| images::Entry::of(it, &case.buffers)).collect(),
        argument: run
            .bindings
            .arguments
            .iter()
            .skip(buffers.len())
            .map(argument)
            .collect::<Result<_, _>>()?,
        address: run.bindings.addresses.iter().map(|found| address(case, found)).collect(),
        buffers,
    })
}

fn address(case: &Case, address: &DeviceAddress) -> schema::Address {
    let DeviceAddress { holder, at, buffer, offset, .. } = *address;
    schema::Address { of: name(case, buffer), offset, holder: name(case, holder), at }
}

fn bind(case: &Case, descriptor: &Descriptor) -> schema::Bind {
    let Descriptor { set, binding, element, kind, buffer, offset, range, dynamic_offset } =
        *descriptor;
    schema::Bind {
        buffer: name(case, buffer),
        set,
        binding,
        element,
        kind,
        offset,
        range,
        dynamic_offset,
    }
}

fn expect(case: &Case, expectation: &Expectation) -> schema::Step {
    use schema::Compare;
    let mut expect = schema::Expect {
        buffer: name(case, expectation.buffer),
        line: expectation.line,
        ..Default::default()
    };
    match &expectation.claim {
        Claim::Pixels(probe) => {
            return schema::Step::Probe(schema::Probe {
                buffer: expect.buffer,
                format: probe.format,
                width: probe.width,
                origin: probe.origin,
                size: probe.size,
                colour: probe.colour.clone(),
                tolerance: Some(numbers::print_tolerances(probe.tolerances)),
                line: expect.line,
            });
        }
        Claim::SameBytes { other } => expect.other = Some(name(case, *other)),
        Claim::CloseTo { other, element, tolerance } => {
            expect.other = Some(name(case, *other));
            expect.element = Some(element.to_string());
            expect.tolerance = Some(*tolerance);
        }
        Claim::Values { element, comparison, values } => {
            let (offset, values) = numbers::print_expected(values, *element);
            expect.offset = offset;
            expect.values = Some(values);
            expect.element = Some(element.to_string());
            match *comparison {
                Comparison::Equal => {}
                Comparison::NotEqual => expect.compare = Some(Compare::NotEqual),
                Comparison::Less => expect.compare = Some(Compare::Less),
                Comparison::LessOrEqual => expect.compare = Some(Compare::LessOrEqual),
                Comparison::Greater => expect.compare = Some(Compare::Greater),
                Comparison::GreaterOrEqual => expect.compare = Some(Compare::GreaterOrEqual),
                Comparison::Within(tolerance) => expect.tolerance = Some(tolerance),
                Comparison::WithinPercent(percent) => expect.tolerance_percent = Some(percent),
            }
        }
    }
    schema::Step::Expect(expect)
}
