//! From a [`Case`] to the text of a case file.

use super::{
    Buffer, Case, Claim, Comparison, Dispatch, Expectation, Region, Step, numbers, schema,
};
use crate::host::stored::Stored;
use anyhow::Context;
use assay_ir::{Argument, Descriptor, ScalarType, SubgroupSize, text};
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
        passes: case.passes.clone(),
        schedule: case.schedule,
        module: modules,
        buffer: case.buffers.iter().map(buffer).collect(),
        step: case.steps.iter().map(|found| step(case, found)).collect(),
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

fn step(case: &Case, step: &Step) -> schema::Step {
    match step {
        Step::Dispatch(found) => schema::Step::Dispatch(Box::new(dispatch(case, found))),
        Step::Copy { from, to } => {
            schema::Step::Copy(schema::Copy { from: name(case, *from), to: name(case, *to) })
        }
        Step::Expect(expectation) => schema::Step::Expect(expect(case, expectation)),
    }
}

fn dispatch(case: &Case, dispatch: &Dispatch) -> schema::Dispatch {
    let launch = &dispatch.launch;
    // The leading bindings or arguments that need no more than a name.
    let plain_descriptors =
        launch.descriptors.iter().zip(0..).map_while(|(descriptor, binding)| {
            (*descriptor == Descriptor::storage(binding, descriptor.buffer))
                .then_some(descriptor.buffer)
        });
    let plain_arguments = launch.arguments.iter().map_while(|argument| match argument {
        Argument::Buffer(buffer) => Some(*buffer),
        _ => None,
    });
    let buffers: Vec<_> =
        plain_descriptors.chain(plain_arguments).map(|buffer| name(case, buffer)).collect();
    let argument = |argument: &Argument| match *argument {
        Argument::Buffer(buffer) => schema::Argument::Buffer(name(case, buffer)),
        Argument::Value(buffer) => schema::Argument::Value(name(case, buffer)),
        Argument::Local(bytes) => schema::Argument::LocalBytes(bytes),
    };
    schema::Dispatch {
        module: case.modules[dispatch.module].name.clone(),
        entry: launch.entry.clone(),
        groups: launch.groups,
        local: launch.local,
        push: launch.push_constants.map(|buffer| name(case, buffer)),
        subgroup_size: launch.subgroups.size.map(|size| match size {
            SubgroupSize::Smallest => schema::SubgroupSize::Min,
            SubgroupSize::Largest => schema::SubgroupSize::Max,
            SubgroupSize::Exactly(size) => schema::SubgroupSize::Exactly(size),
        }),
        full_subgroups: launch.subgroups.full,
        varying_subgroup_size: launch.subgroups.varying,
        lane_record: dispatch.lane_record.as_ref().map(|record| region(case, record)),
        atomic_records: regions(case, &dispatch.atomic_records),
        specialize: launch
            .specializations
            .iter()
            .map(|(id, bits)| (id.to_string(), format!("{bits:#x}")))
            .collect(),
        bind: launch
            .descriptors
            .iter()
            .skip(buffers.len())
            .map(|descriptor| bind(case, descriptor))
            .collect(),
        argument: launch.arguments.iter().skip(buffers.len()).map(argument).collect(),
        buffers,
    }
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
