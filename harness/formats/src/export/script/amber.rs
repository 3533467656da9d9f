//! AmberScript.

use super::{
    amber_draws, amber_images,
    comparisons::{self, Reading, Relation},
};
use crate::export::{
    forecast::{Forecast, ForecastStep, RunForecast},
    needs::Needs,
    plain,
};
use anyhow::{bail, ensure};
use assay_ir::{
    Descriptor, DescriptorKind, FloatFormat, ImageUse, MatrixShape, ScalarType, SubgroupSize,
    Version,
};
use assay_oracle::needs::{admit, draws};
use std::collections::BTreeSet;

/// Amber opens Vulkan 1.1 unless it is told otherwise, which takes no SPIR-V 1.5. Without `-d` it stops
/// where the validation layers are not installed.
pub const COMMAND: &str = "amber -v 1.3 -d";

/// Starts a requirement that only the CTS can check. Amber's own program stops at it on every device:
/// it never reads a device's properties, and never asks one for variable pointers.
const FOR_THE_CTS: &str = "#CTS ";

/// Amber's prefix for some features, the extension that it reaches them through, and the features.
const GROUPS: [(&str, Option<&str>, &str); 14] = [
    (
        "",
        None,
        "robustBufferAccess shaderFloat64 shaderInt64 shaderInt16 \
        shaderUniformBufferArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing \
        shaderSampledImageArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing \
        shaderImageGatherExtended shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat \
        geometryShader tessellationShader sampleRateShading depthClamp shaderClipDistance shaderCullDistance \
        vertexPipelineStoresAndAtomics fragmentStoresAndAtomics shaderTessellationAndGeometryPointSize",
    ),
    ("Float16Int8Features.", Some("VK_KHR_shader_float16_int8"), "shaderFloat16 shaderInt8"),
    (
        "Storage8BitFeatures.",
        Some("VK_KHR_8bit_storage"),
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    (
        "Storage16BitFeatures.",
        Some("VK_KHR_16bit_storage"),
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 storageInputOutput16",
    ),
    (
        "VariablePointerFeatures.",
        Some("VK_KHR_variable_pointers"),
        "variablePointers variablePointersStorageBuffer",
    ),
    (
        "SubgroupSizeControl.",
        Some("VK_EXT_subgroup_size_control"),
        "subgroupSizeControl computeFullSubgroups",
    ),
    (
        "ShaderSubgroupExtendedTypesFeatures.",
        Some("VK_KHR_shader_subgroup_extended_types"),
        "shaderSubgroupExtendedTypes",
    ),
    (
        "VulkanMemoryModelFeatures.",
        Some("VK_KHR_vulkan_memory_model"),
        "vulkanMemoryModel vulkanMemoryModelDeviceScope",
    ),
    (
        "ZeroInitializeWorkgroupMemoryFeatures.",
        Some("VK_KHR_zero_initialize_workgroup_memory"),
        "shaderZeroInitializeWorkgroupMemory",
    ),
    ("BufferDeviceAddressFeatures.", Some("VK_KHR_buffer_device_address"), "bufferDeviceAddress"),
    ("CooperativeMatrixFeaturesKHR.", Some("VK_KHR_cooperative_matrix"), "cooperativeMatrix"),
    (
        "SubgroupSupportedOperations.",
        None,
        "basic vote arithmetic ballot shuffle shuffleRelative clustered quad",
    ),
    (
        "SubgroupSupportedStages.",
        None,
        "vertex tessellationControl tessellationEvaluation geometry fragment",
    ),
    ("IndexTypeUint8Features.", Some("VK_EXT_index_type_uint8"), "indexTypeUint8"),
];

fn feature(name: &str) -> Option<Vec<String>> {
    if ["shaderSignedZero", "shaderDenorm", "shaderRoundingMode"]
        .iter()
        .any(|start| name.starts_with(start))
    {
        return Some(vec![
            extension("VK_KHR_shader_float_controls"),
            format!("{FOR_THE_CTS}DEVICE_PROPERTY FloatControlsProperties.{name}"),
        ]);
    }
    // The extension promises its feature, and the CTS enables it.
    if name == "shaderTerminateInvocation" {
        return Some(vec![extension("VK_KHR_shader_terminate_invocation")]);
    }
    let (prefix, through, _) =
        GROUPS.iter().find(|(_, _, names)| names.split(' ').any(|each| each == name))?;
    let mut lines = Vec::from_iter(through.map(extension));
    let start = if name.starts_with("variablePointers") { FOR_THE_CTS } else { "" };
    if name == "variablePointers" {
        lines.push(format!("{start}DEVICE_FEATURE {prefix}variablePointersStorageBuffer"));
    }
    lines.push(format!("{start}DEVICE_FEATURE {prefix}{name}"));
    Some(lines)
}

fn extension(name: &str) -> String {
    format!("DEVICE_EXTENSION {name}")
}

pub(in crate::export) fn write(forecast: &Forecast) -> anyhow::Result<String> {
    super::check_portable(forecast)?;
    let (case, needs) = (forecast.case, Needs::of(forecast));
    let mut unnamed = BTreeSet::new();
    let assume = |feature| match forecast.device {
        Some(_) => {
            unnamed.insert(feature);
            Ok(())
        }
        None => super::refuse(feature),
    };
    let mut lines = super::requirements(&needs, assume, feature, extension)?;
    if needs.version == Version::v1(4) {
        lines.push(extension("VK_KHR_spirv_1_4"));
    }
    if needs
        .has(&assay_oracle::needs::offer::Offer::Extension("SPV_KHR_storage_buffer_storage_class"))
    {
        lines.push(extension("VK_KHR_storage_buffer_storage_class"));
    }
    let mut advice = advice(forecast, &lines);
    for (index, (source, module)) in case.modules.iter().zip(forecast.modules.iter()).enumerate() {
        let text = super::assembly(&source.words, |text| text.contains("END"))?;
        lines.push(format!(
            "\nSHADER {} shader{index} SPIRV-ASM TARGET_ENV spv{}\n{text}END",
            amber_draws::shader_type(forecast, index)?,
            module.version
        ));
    }
    let readings = (0..case.buffers.len()).map(|buffer| comparisons::read(forecast, buffer, true));
    let readings = readings.collect::<Result<Vec<_>, _>>()?;
    advice += &super::assumptions::comments(forecast, &unnamed, &readings);
    for (index, (buffer, reading)) in case.buffers.iter().zip(&readings).enumerate() {
        let data: String =
            reading.initial.chunks(8).map(|line| format!("  {}\n", line.join(" "))).collect();
        let (name, ty) = (plain(&buffer.name), type_name(reading.ty));
        let declaration = amber_images::image_in(forecast, index)?
            .map_or(format!("BUFFER buffer{index} DATA_TYPE {ty}"), amber_images::declaration);
        lines.push(format!("\n# {name}\n{declaration} DATA\n{data}END"));
    }
    for (number, foreseen) in forecast.runs().enumerate() {
        lines.push(pipeline(forecast, foreseen, number, &readings)?);
    }
    let mut number = 0;
    for step in &forecast.steps {
        match step {
            // Amber refuses a copy that would change nothing.
            ForecastStep::Copy { from, to } if from == to => {}
            &ForecastStep::Copy { from, to } => {
                ensure!(
                    readings[from].ty == readings[to].ty,
                    "it copies between buffers that must be read as different types"
                );
                lines.push(format!("\nCOPY buffer{from} TO buffer{to}"));
            }
            ForecastStep::Run(foreseen) => {
                let [x, y, z] = foreseen.run.groups();
                let work =
                    foreseen.run.draw().map_or(Ok(format!("{x} {y} {z}")), amber_draws::command)?;
                lines.push(format!("\nRUN pipeline{number} {work}"));
                lines.extend(expectations(&readings, number));
                number += 1;
            }
        }
    }
    Ok(format!(
        "#!amber\n{}{advice}\n{}\n",
        super::comments(forecast),
        lines.join("\n").trim_start()
    ))
}

/// How to run the script, and what it needs that Amber does not check.
fn advice(forecast: &Forecast, requirements: &[String]) -> String {
    let mut lines = vec![format!("Run it with: {COMMAND} FILE")];
    if requirements.iter().any(|line| line.starts_with(FOR_THE_CTS)) {
        let mark = FOR_THE_CTS.trim_end();
        lines.push(format!(
            "The device must have what is marked {mark}. Amber's own program stops at such"
        ));
        lines.push("a line on any device, so take the mark away only for the CTS.".into());
    }
    let shapes = forecast.modules.iter().flat_map(|module| module.matrix_shapes());
    let products = shapes.map(|MatrixShape { m, n, k, a, b, c, result, saturating }| {
        let saturation = if saturating { ", saturating" } else { "" };
        format!("The device must multiply {m}x{n}x{k} matrices of {a} and {b}, plus {c}, to {result}{saturation}.")
    });
    let images = forecast.case.runs().flat_map(|run| &run.bindings.images);
    let formats =
        images.filter_map(|it| Some((ImageUse::of(&it.bound)?, it.bound.image()?.format)));
    let drawn = forecast.case.runs().filter_map(|run| run.draw()).flat_map(draws::formats);
    let formats = formats.chain(drawn);
    let products = products
        .chain(formats.map(|(how, format)| format!("The device must have {how} of {format}.")));
    lines.extend(products.collect::<BTreeSet<_>>());
    for foreseen in forecast
        .runs()
        .filter(|foreseen| forecast.device.is_none() && !foreseen.variants[0].mappings.is_empty())
    {
        let sizes: BTreeSet<_> = foreseen.variants[0].mappings.iter().map(|it| it.size).collect();
        let sizes: Vec<_> = sizes.iter().map(u32::to_string).collect();
        lines.push(format!(
            "The device must offer the module's matrix types, and run it in subgroups of {}.",
            sizes.join(" or ")
        ));
    }
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

fn type_name(ty: ScalarType) -> String {
    match ty {
        ScalarType::Float(FloatFormat::F64) => "double".into(),
        ScalarType::Float(_) => "float".into(),
        ScalarType::Int { bits, signed: true } => format!("int{bits}"),
        _ => format!("uint{}", ty.bits()),
    }
}

fn pipeline(
    forecast: &Forecast,
    foreseen: &RunForecast,
    number: usize,
    readings: &[Reading],
) -> anyhow::Result<String> {
    let (run, shader) = (foreseen.run, foreseen.run.stage().module);
    let (samplers, images) = amber_images::bindings(&run.bindings, number)?;
    let kind = run.draw().map_or("compute", |_| "graphics");
    let mut text = format!("{samplers}\nPIPELINE {kind} pipeline{number}");
    for (stage, plan) in run.pipeline.stages().zip(&foreseen.plans) {
        text += &format!("\n  ATTACH shader{} ENTRY_POINT {}", stage.module, stage.entry);
        for admit::Constant { id, bytes } in &plan.constants {
            let Ok(word) = <[u8; 4]>::try_from(&bytes[..]) else {
                bail!("Amber can only specialize constants of 32 bits")
            };
            text += &format!(" SPECIALIZE {id} AS uint32 {}", u32::from_le_bytes(word));
        }
    }
    if let Some(draw) = run.draw() {
        text += &amber_draws::state(draw, readings)?;
    }
    for array in run.bindings.descriptor_arrays().values() {
        text += &binding(forecast, array);
    }
    text += &images;
    if let Some(buffer) = run.bindings.push_constants {
        ensure!(
            forecast.case.buffers[buffer].bytes.len().is_multiple_of(4),
            "its push constants are not whole words"
        );
        text += &format!("\n  BIND BUFFER buffer{buffer} AS push_constant");
    }
    let (request, is_for_some) = (run.stage().subgroups, forecast.is_for_some_devices(foreseen));
    ensure!(
        request.size.is_none() || is_for_some,
        "a script cannot skip a device that lacks the subgroup size which it requires"
    );
    if request != Default::default() {
        // Subgroups have up to 128 lanes, and full ones must divide the workgroup's width.
        ensure!(
            !request.full || foreseen.local[0].is_multiple_of(128) || is_for_some,
            "not every device's subgroups fill its workgroup"
        );
        // Amber wants the feature of each option that is named, even of one that is off.
        let full = if request.full { "\n    FULLY_POPULATED on" } else { "" };
        let varying = if request.varying { "\n    VARYING_SIZE on" } else { "" };
        let size = request.size.map_or(String::new(), |size| match size {
            SubgroupSize::Exactly(size) => format!("\n    REQUIRED_SIZE {size}"),
            SubgroupSize::Smallest => "\n    REQUIRED_SIZE MIN".into(),
            SubgroupSize::Largest => "\n    REQUIRED_SIZE MAX".into(),
        });
        text += &format!("\n  SUBGROUP shader{shader}{full}{varying}{size}\n  END");
    }
    Ok(text + "\nEND")
}

fn binding(forecast: &Forecast, array: &[&Descriptor]) -> String {
    let first = array[0];
    let each = |spell: &dyn Fn(&Descriptor) -> String| {
        array.iter().map(|each| spell(each)).collect::<Vec<_>>().join(" ")
    };
    let mut line = format!(
        "\n  BIND {} {} AS {}{} DESCRIPTOR_SET {} BINDING {}",
        if array.len() == 1 { "BUFFER" } else { "BUFFER_ARRAY" },
        each(&|it| format!("buffer{}", it.buffer)),
        if first.kind == DescriptorKind::Storage { "storage" } else { "uniform" },
        first.dynamic_offset.map_or("", |_| "_dynamic"),
        first.set,
        first.binding,
    );
    if first.dynamic_offset.is_some() {
        line += &format!(" OFFSET {}", each(&|it| it.dynamic_offset.unwrap_or(0).to_string()));
    }
    if array.iter().any(|it| it.offset != 0 || it.range.is_some() || it.dynamic_offset.is_some()) {
        let range = |it: &Descriptor| {
            admit::range(it, forecast.case.buffers[it.buffer].bytes.len()).unwrap_or(0)
        };
        line += &format!(
            " DESCRIPTOR_OFFSET {} DESCRIPTOR_RANGE {}",
            each(&|it| it.offset.to_string()),
            each(&|it| range(it).to_string())
        );
    }
    line
}

fn expectations(readings: &[Reading], number: usize) -> impl Iterator<Item = String> {
    readings.iter().enumerate().flat_map(move |(buffer, reading)| {
        reading.comparisons[number].iter().map(move |each| {
            let relation = match each.relation {
                Relation::Equal => "EQ",
                Relation::NotEqual => "NE",
                Relation::AtLeast => "GE",
                Relation::AtMost => "LE",
            };
            format!(
                "EXPECT buffer{buffer} IDX {} {relation} {}",
                each.offset,
                each.values.join(" ")
            )
        })
    })
}
