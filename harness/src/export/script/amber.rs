//! AmberScript.

use super::comparisons::{self, Reading, Relation};
use crate::{
    export::{
        allowed::{Course, Run, Stage},
        needs::Needs,
        plain,
    },
    target::admit,
};
use anyhow::{bail, ensure};
use assay_ir::{Descriptor, DescriptorKind, FloatFormat, ScalarType, Version};

/// Amber's prefix for some features, the extension that it reaches them through, and the features.
const GROUPS: [(&str, Option<&str>, &str); 8] = [
    (
        "",
        None,
        "robustBufferAccess shaderFloat64 shaderInt64 shaderInt16 \
        shaderUniformBufferArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing",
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
        "SubgroupSupportedOperations.",
        None,
        "basic vote arithmetic ballot shuffle shuffleRelative clustered quad",
    ),
];

fn feature(name: &str) -> Option<Vec<String>> {
    if ["shaderSignedZero", "shaderDenorm", "shaderRoundingMode"]
        .iter()
        .any(|start| name.starts_with(start))
    {
        return Some(vec![
            extension("VK_KHR_shader_float_controls"),
            format!("DEVICE_PROPERTY FloatControlsProperties.{name}"),
        ]);
    }
    let (prefix, through, _) =
        GROUPS.iter().find(|(_, _, names)| names.split(' ').any(|each| each == name))?;
    let mut lines = Vec::from_iter(through.map(extension));
    if name == "variablePointers" {
        lines.push(format!("DEVICE_FEATURE {prefix}variablePointersStorageBuffer"));
    }
    lines.push(format!("DEVICE_FEATURE {prefix}{name}"));
    Some(lines)
}

fn extension(name: &str) -> String {
    format!("DEVICE_EXTENSION {name}")
}

pub(in crate::export) fn write(course: &Course) -> anyhow::Result<String> {
    super::check_portable(course)?;
    let (case, needs) = (course.case, Needs::of(course));
    let mut lines = super::requirements(&needs, feature, extension)?;
    if needs.version == Version::v1(4) {
        lines.push(extension("VK_KHR_spirv_1_4"));
    }
    if needs.has(&crate::target::offer::Offer::Extension("SPV_KHR_storage_buffer_storage_class")) {
        lines.push(extension("VK_KHR_storage_buffer_storage_class"));
    }
    for (index, (source, module)) in case.modules.iter().zip(&course.modules).enumerate() {
        let text = super::assembly(&source.words, |text| text.contains("END"))?;
        lines.push(format!(
            "\nSHADER compute shader{index} SPIRV-ASM TARGET_ENV spv{}\n{text}END",
            module.version
        ));
    }
    let readings = (0..case.buffers.len()).map(|buffer| comparisons::read(course, buffer, true));
    let readings = readings.collect::<Result<Vec<_>, _>>()?;
    for (index, (buffer, reading)) in case.buffers.iter().zip(&readings).enumerate() {
        let data: String =
            reading.initial.chunks(8).map(|line| format!("  {}\n", line.join(" "))).collect();
        let (name, ty) = (plain(&buffer.name), type_name(reading.ty));
        lines.push(format!("\n# {name}\nBUFFER buffer{index} DATA_TYPE {ty} DATA\n{data}END"));
    }
    for (number, run) in course.runs().enumerate() {
        lines.push(pipeline(course, run, number)?);
    }
    let mut number = 0;
    for stage in &course.stages {
        match stage {
            &Stage::Copy { from, to } => {
                ensure!(
                    readings[from].ty == readings[to].ty,
                    "it copies between buffers that must be read as different types"
                );
                lines.push(format!("\nCOPY buffer{from} TO buffer{to}"));
            }
            Stage::Run(run) => {
                let [x, y, z] = run.dispatch.launch.groups;
                lines.push(format!("\nRUN pipeline{number} {x} {y} {z}"));
                lines.extend(expectations(&readings, number));
                number += 1;
            }
        }
    }
    Ok(format!("#!amber\n{}\n{}\n", super::comments(course), lines.join("\n").trim_start()))
}

fn type_name(ty: ScalarType) -> String {
    match ty {
        ScalarType::Float(FloatFormat::F64) => "double".into(),
        ScalarType::Float(_) => "float".into(),
        ScalarType::Int { bits, signed: true } => format!("int{bits}"),
        _ => format!("uint{}", ty.bits()),
    }
}

fn pipeline(course: &Course, run: &Run, number: usize) -> anyhow::Result<String> {
    let (launch, shader) = (&run.dispatch.launch, run.dispatch.module);
    let mut text = format!(
        "\nPIPELINE compute pipeline{number}\n  ATTACH shader{shader} ENTRY_POINT {}",
        launch.entry
    );
    for admit::Constant { id, bytes } in &run.plan.constants {
        let Ok(word) = <[u8; 4]>::try_from(&bytes[..]) else {
            bail!("Amber can only specialize constants of 32 bits")
        };
        text += &format!(" SPECIALIZE {id} AS uint32 {}", u32::from_le_bytes(word));
    }
    for array in admit::bindings(launch).values() {
        text += &binding(course, array);
    }
    if let Some(buffer) = launch.push_constants {
        ensure!(
            course.case.buffers[buffer].bytes.len().is_multiple_of(4),
            "its push constants are not whole words"
        );
        text += &format!("\n  BIND BUFFER buffer{buffer} AS push_constant");
    }
    let request = launch.subgroups;
    ensure!(
        request.size.is_none(),
        "a script cannot skip a device that lacks the subgroup size which it requires"
    );
    if request.full || request.varying {
        // Subgroups have up to 128 lanes, and full ones must divide the workgroup's width.
        ensure!(
            !request.full || run.local[0].is_multiple_of(128),
            "not every device's subgroups fill its workgroup"
        );
        let [full, varying] =
            [request.full, request.varying].map(|is_on| if is_on { "on" } else { "off" });
        text += &format!(
            "\n  SUBGROUP shader{shader}\n    FULLY_POPULATED {full}\n    VARYING_SIZE {varying}\n  END"
        );
    }
    Ok(text + "\nEND")
}

fn binding(course: &Course, array: &[&Descriptor]) -> String {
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
            admit::range(it, course.case.buffers[it.buffer].bytes.len()).unwrap_or(0)
        };
        line += &format!(
            " DESCRIPTOR_OFFSET {} DESCRIPTOR_RANGE {}",
            each(&|it| it.offset.to_string()),
            each(&|it| range(it).to_string())
        );
    }
    line
}

fn expectations(readings: &[Reading], run: usize) -> impl Iterator<Item = String> {
    readings.iter().enumerate().flat_map(move |(buffer, reading)| {
        reading.comparisons[run].iter().map(move |each| {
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
