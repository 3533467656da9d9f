//! VkRunner's `.shader_test`.

use super::comparisons::{self, Relation};
use crate::export::{
    forecast::{Forecast, ForecastStep},
    needs::Needs,
};
use anyhow::{Context, ensure};
use assay_ir::{Descriptor, DescriptorKind, FloatFormat, ScalarType};
use assay_oracle::case::Buffer;
use std::collections::BTreeSet;

/// The features that `[require]` knows by their names in Vulkan.
const FEATURES: &str = "robustBufferAccess shaderFloat64 shaderInt64 shaderInt16 shaderFloat16 shaderInt8 \
    storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8 storageBuffer16BitAccess \
    uniformAndStorageBuffer16BitAccess storagePushConstant16 storageInputOutput16 shaderBufferInt64Atomics \
    shaderSharedInt64Atomics vulkanMemoryModel vulkanMemoryModelDeviceScope";

fn feature(name: &str) -> Option<Vec<String>> {
    match name {
        // Every device of Vulkan 1.1 has the basic subgroup operations.
        "basic" => Some(Vec::new()),
        _ => FEATURES.split(' ').any(|each| each == name).then(|| vec![name.into()]),
    }
}

pub(in crate::export) fn write(forecast: &Forecast) -> anyhow::Result<String> {
    ensure!(
        forecast.case.runs().all(|run| run.draw().is_none()),
        "it has a draw; export it as Amber or C"
    );
    super::check_portable(forecast)?;
    let (case, needs) = (forecast.case, Needs::of(forecast));
    let first = forecast.runs().next().context("it has no dispatch")?.run;
    ensure!(
        forecast.steps.iter().all(
            |step| matches!(step, ForecastStep::Run(foreseen) if foreseen.run.is_set_up_like(first))
        ),
        "VkRunner has one shader and one set of bindings, and cannot copy a buffer"
    );
    ensure!(
        forecast.runs().all(|foreseen| foreseen.plan().constants.is_empty()),
        "VkRunner cannot specialize constants"
    );
    ensure!(
        first.stage().subgroups == Default::default(),
        "VkRunner cannot ask for subgroups of a kind"
    );
    ensure!(first.bindings.images.is_empty(), "VkRunner has no images or samplers");
    let descriptors = &first.bindings.descriptors;
    let is_plain = |each: &Descriptor| {
        *each
            == Descriptor {
                set: each.set,
                kind: each.kind,
                ..Descriptor::storage(each.binding, each.buffer)
            }
    };
    let bound: BTreeSet<_> =
        descriptors.iter().map(|each| each.buffer).chain(first.bindings.push_constants).collect();
    ensure!(
        descriptors.iter().all(is_plain)
            && bound.len() == descriptors.len() + first.bindings.push_constants.iter().len(),
        "VkRunner binds each buffer once and whole, and has no descriptor arrays"
    );

    // VkRunner assembles for the newest SPIR-V of the Vulkan that is required. Each of these keeps the module's rules.
    let minor = [0, 1, 1, 1, 2, 2, 3][usize::from(needs.version.minor.min(6))];
    let mut required = vec![format!("vulkan 1.{}", minor.max(1))];
    required.extend(super::requirements(&needs, super::refuse, feature, str::to_owned)?);
    let shader = super::assembly(&case.modules[first.stage().module].words, |text| {
        text.lines().any(|line| line.trim_start().starts_with('['))
    })?;

    let mut test = Vec::new();
    let mut probes = vec![Vec::new(); forecast.steps.len()];
    for each in descriptors {
        let place = format!("{}:{}", each.set, each.binding);
        if each.kind == DescriptorKind::Uniform {
            test.extend(
                words(&case.buffers[each.buffer]).map(|data| format!("uniform ubo {place} {data}")),
            );
            continue;
        }
        let reading = comparisons::read(forecast, each.buffer, false)?;
        let ty = type_name(reading.ty);
        test.push(format!("ssbo {place} {}", case.buffers[each.buffer].bytes.len()));
        for (line, offset) in reading.initial.chunks(8).zip((0..).step_by(8 * reading.ty.bytes())) {
            test.push(format!("ssbo {place} subdata {ty} {offset} {}", line.join(" ")));
        }
        for (comparisons, probes) in reading.comparisons.iter().zip(&mut probes) {
            probes.extend(comparisons.iter().map(|each| {
                format!(
                    "probe ssbo {ty} {place} {} {} {}",
                    each.offset,
                    symbol(each.relation),
                    each.values.join(" ")
                )
            }));
        }
    }
    let pushed =
        first.bindings.push_constants.into_iter().flat_map(|buffer| words(&case.buffers[buffer]));
    test.extend(pushed.map(|data| format!("uniform {data}")));
    if first.stage().entry != "main" {
        test.push(format!("compute entrypoint {}", first.stage().entry));
    }
    for (foreseen, probes) in forecast.runs().zip(probes) {
        // Only a probe makes VkRunner wait for the device.
        ensure!(
            forecast.steps.len() == 1 || !probes.is_empty(),
            "VkRunner would not keep its dispatches in order"
        );
        let [x, y, z] = foreseen.run.groups();
        test.push(format!("\ncompute {x} {y} {z}"));
        test.extend(probes);
    }
    Ok(format!(
        "{}\n[require]\n{}\n\n[compute shader spirv]\n{shader}\n[test]\n{}\n",
        super::comments(forecast),
        required.join("\n"),
        test.join("\n").trim_start()
    ))
}

/// One word to a line, which no layout pads.
fn words(buffer: &Buffer) -> impl Iterator<Item = String> {
    buffer.bytes.chunks(4).zip((0..).step_by(4)).map(|(bytes, offset): (_, usize)| {
        format!(
            "uint {offset} {:#x}",
            bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))
        )
    })
}

fn type_name(ty: ScalarType) -> String {
    match ty {
        ScalarType::Float(FloatFormat::F64) => "double".into(),
        ScalarType::Float(_) => "float".into(),
        ScalarType::Int { bits: 32, signed: true } => "int".into(),
        ScalarType::Int { bits: 32, signed: false } => "uint".into(),
        ScalarType::Int { bits, signed: true } => format!("int{bits}_t"),
        _ => format!("uint{}_t", ty.bits()),
    }
}

fn symbol(relation: Relation) -> &'static str {
    match relation {
        Relation::Equal => "==",
        Relation::NotEqual => "!=",
        Relation::AtLeast => ">=",
        Relation::AtMost => "<=",
    }
}
