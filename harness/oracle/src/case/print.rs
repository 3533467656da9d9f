//! From a [`Case`] to the text of a case file.

use super::{
    Buffer, Case, Claim, Comparison, Expectation, Region, Run, Step, images, numbers, schema,
};
use crate::host::stored::Stored;
use anyhow::{Context, bail};
use assay_ir::{Argument, Descriptor, DeviceAddress, ScalarType, SubgroupSize, text};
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
        Step::Run(found) => schema::Step::Dispatch(Box::new(dispatch(case, found)?)),
        Step::Copy { from, to } => {
            schema::Step::Copy(schema::Copy { from: name(case, *from), to: name(case, *to) })
        }
        Step::Expect(expectation) => schema::Step::Expect(expect(case, expectation)),
    })
}

fn dispatch(case: &Case, run: &Run) -> anyhow::Result<schema::Dispatch> {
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
    Ok(schema::Dispatch {
        module: case.modules[run.stage().module].name.clone(),
        entry: run.stage().entry.clone(),
        groups: run.groups(),
        local: run.local(),
        push: run.bindings.push_constants.map(|buffer| name(case, buffer)),
        subgroup_size: run.stage().subgroups.size.map(|size| match size {
            SubgroupSize::Smallest => schema::SubgroupSize::Min,
            SubgroupSize::Largest => schema::SubgroupSize::Max,
            SubgroupSize::Exactly(size) => schema::SubgroupSize::Exactly(size),
        }),
        full_subgroups: run.stage().subgroups.full,
        varying_subgroup_size: run.stage().subgroups.varying,
        lane_record: run.lane_record.as_ref().map(|record| region(case, record)),
        atomic_records: regions(case, &run.atomic_records),
        specialize: run
            .stage()
            .specializations
            .iter()
            .map(|(id, bits)| (id.to_string(), format!("{bits:#x}")))
            .collect(),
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

fn expect(case: &Case, expectation: &Expectation) -> schema::Expect {
    use schema::Compare;
    let mut expect = schema::Expect {
        buffer: name(case, expectation.buffer),
        line: expectation.line,
        ..Default::default()
    };
    match &expectation.claim {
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
    expect
}
