//! Draws in AmberScript.

use super::comparisons::Reading;
use crate::{
    export::forecast::{Forecast, RunForecast},
    spelling::shouted,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Draw, Provoking, Topology, Vertices, Viewport, spirv::ExecutionModel};

/// The least limits that a device may have.
const LEAST_SIDE: u32 = 4096;
const LEAST_COLOURS: usize = 4;
const LEAST_LOCATIONS: u32 = 16;
const LEAST_STRIDE: u32 = 2048;

/// A dispatch passes.
pub(super) fn fits_every_device(foreseen: &RunForecast) -> bool {
    let Some(draw) = foreseen.run.draw() else { return true };
    let Viewport { origin, size, .. } = draw.viewport;
    let mut attributes = draw.vertices().into_iter().flat_map(|it| &it.attributes);
    draw.frame.iter().all(|&side| side <= LEAST_SIDE)
        && origin.iter().chain(&size).all(|it| it.abs() <= LEAST_SIDE as f32)
        && draw.colours.len() <= LEAST_COLOURS
        && attributes.all(|it| it.location < LEAST_LOCATIONS && it.stride <= LEAST_STRIDE)
        && (foreseen.plans.iter())
            .all(|it| it.shape.input_locations.max(it.shape.output_locations) <= LEAST_LOCATIONS)
}

/// What a `SHADER` line calls the module with this index.
pub(super) fn shader_type(forecast: &Forecast, module: usize) -> anyhow::Result<&'static str> {
    let stages = forecast.runs().flat_map(|it| it.run.pipeline.stages().zip(&it.plans));
    let mut models = stages.filter(|(stage, _)| stage.module == module).map(|(_, plan)| plan.model);
    let declared = forecast.modules[module].entry_points.first().map(|entry| entry.stage.model());
    let first = models.next().or(declared);
    ensure!(
        models.all(|other| Some(other) == first),
        "to Amber a module is one stage; export it as C"
    );
    Ok(match first {
        Some(ExecutionModel::Vertex) => "vertex",
        Some(ExecutionModel::TessellationControl) => "tessellation_control",
        Some(ExecutionModel::TessellationEvaluation) => "tessellation_evaluation",
        Some(ExecutionModel::Geometry) => "geometry",
        Some(ExecutionModel::Fragment) => "fragment",
        Some(ExecutionModel::TaskEXT | ExecutionModel::MeshEXT) => {
            bail!("Amber has no task or mesh shaders; export it as C")
        }
        _ => "compute",
    })
}

fn vertices(draw: &Draw) -> anyhow::Result<&Vertices> {
    let vertices =
        draw.vertices().filter(|it| !it.attributes.is_empty() && it.count > 0 && it.instances > 0);
    vertices.context("Amber draws only some vertices from a vertex buffer; export it as C")
}

/// The lines of a pipeline that give its frame, its attachments and its vertex data.
pub(super) fn state(draw: &Draw, readings: &[Reading]) -> anyhow::Result<String> {
    let (vertices, [width, height]) = (vertices(draw)?, draw.frame);
    ensure!(
        draw.provoking == Provoking::First,
        "Amber cannot choose the provoking vertex; export it as C"
    );
    ensure!(
        draw.colours.iter().all(|it| (it.location as usize) < draw.colours.len()),
        "Amber takes no gaps between colour attachments; export it as C"
    );
    let mut lines = vec![format!("FRAMEBUFFER_SIZE {width} {height}")];
    if draw.viewport != Viewport::covering(draw.frame) {
        let Viewport { origin, size, depth, .. } = draw.viewport;
        let [[x, y], [width, height], [least, most]] =
            [origin, size, depth].map(|pair| pair.map(super::decimal));
        lines.push(format!(
            "VIEWPORT {x} {y} SIZE {width} {height} MIN_DEPTH {least} MAX_DEPTH {most}"
        ));
    }
    let colours = draw.colours.iter();
    lines.extend(colours.map(|it| {
        format!("BIND BUFFER buffer{} AS color LOCATION {}", it.image.buffer, it.location)
    }));
    lines.extend(
        draw.depth.map(|it| format!("BIND BUFFER buffer{} AS depth_stencil", it.image.buffer)),
    );
    if draw.depth.is_some() || draw.clamps_depth {
        let switch = |is_on| if is_on { "on" } else { "off" };
        lines.push("DEPTH".into());
        lines.extend(draw.depth.map(|it| {
            format!(
                "  TEST on\n    WRITE {}\n    COMPARE_OP {}",
                switch(it.writes),
                shouted(it.test).to_lowercase()
            )
        }));
        lines.extend([format!("  CLAMP {}", switch(draw.clamps_depth)), "END".into()]);
    }
    lines.extend(vertices.attributes.iter().map(|it| {
        let rate = if it.per_instance { "instance" } else { "vertex" };
        format!(
            "VERTEX_DATA buffer{} LOCATION {} RATE {rate} FORMAT {} OFFSET {} STRIDE {}",
            it.buffer, it.location, it.format, it.offset, it.stride
        )
    }));
    ensure!(
        vertices.attributes.iter().all(|it| it.stride > 0),
        "Amber takes no stride of 0; export it as C"
    );
    if let Some(indices) = vertices.indices {
        ensure!(
            readings[indices.buffer].ty.bytes() == usize::from(indices.bytes),
            "Amber takes the width of an index from the type of its buffer; export it as C"
        );
        lines.push(format!("INDEX_DATA buffer{}", indices.buffer));
    }
    if let Topology::Patches(points) = vertices.topology {
        lines.push(format!("PATCH_CONTROL_POINTS {points}"));
    }
    Ok(lines.iter().map(|line| format!("\n  {line}")).collect())
}

/// What follows the pipeline's name in a `RUN` line.
pub(super) fn command(draw: &Draw) -> anyhow::Result<String> {
    let Vertices { topology, indices, first, count, first_instance, instances, .. } =
        vertices(draw)?;
    Ok(format!(
        "DRAW_ARRAY AS {}{} START_IDX {first} COUNT {count} START_INSTANCE {first_instance} INSTANCE_COUNT {instances}",
        topology.vulkan().1,
        indices.map_or("", |_| " INDEXED"),
    ))
}
