//! The members of a run's table that make it a draw.

use super::{
    constant_members, images,
    syntax::{list, rows, string},
};
use crate::{export::forecast::RunForecast, spelling::shouted};
use assay_ir::{Draw, Image, ImageUse, Provoking, Topology, Vertices, Viewport};
use assay_oracle::needs::draws::stage_bit;

pub(super) fn members(foreseen: &RunForecast, draw: &Draw) -> String {
    let stages = foreseen.run.pipeline.stages().zip(&foreseen.plans).map(|(stage, plan)| {
        let (module, entry) = (format!("module_{}", stage.module), string(&stage.entry));
        let (bit, constants) = (stage_bit(plan.model), constant_members(&plan.constants));
        format!("{{{module}, sizeof {module}, {entry}, .stages = {bit:#x}, {constants}}}")
    });
    let Viewport { origin: [x, y], size: [width, height], depth: [least, most], .. } =
        draw.viewport;
    let attachment = |location, image: &Image, usage: ImageUse| {
        format!("{{.binding = {location}, {}}}", images::image(image, 1 << usage as u32))
    };
    let colours = draw
        .colours
        .iter()
        .map(|it| attachment(it.location, &it.image, ImageUse::ColourAttachment));
    let depth = draw.depth.map(|it| attachment(0, &it.image, ImageUse::DepthAttachment));
    let mut members = vec![
        list("struct dispatch", stages),
        format!(".frame = {{{}, {}}}", draw.frame[0], draw.frame[1]),
        format!(".viewport = {{{x:?}f, {y:?}f, {width:?}f, {height:?}f, {least:?}f, {most:?}f}}"),
        format!(".attachment_count = {}", list("struct descriptor", colours.chain(depth))),
        format!(
            ".clamps_depth = {}, .last_provokes = {}",
            draw.clamps_depth,
            draw.provoking == Provoking::Last
        ),
    ];
    members.extend(draw.depth.map(|it| {
        format!(
            ".tests_depth = true, .writes_depth = {}, .test = VK_COMPARE_OP_{}",
            it.writes,
            shouted(it.test)
        )
    }));
    members.extend(draw.vertices().map_or(vec![".is_mesh = true".into()], vertex_members));
    let all = foreseen.plans.iter().fold(0, |bits, plan| bits | stage_bit(plan.model));
    format!(".stages = {all:#x}, .draw = &(const struct draw){}", rows(members))
}

fn vertex_members(vertices: &Vertices) -> Vec<String> {
    let Vertices { topology, first, count, first_instance, instances, .. } = *vertices;
    let attributes = vertices.attributes.iter().map(|it| {
        let rate = if it.per_instance { "INSTANCE" } else { "VERTEX" };
        format!(
            "{{{}, {}, VK_FORMAT_{}, {}, {}, VK_VERTEX_INPUT_RATE_{rate}}}",
            it.location, it.buffer, it.format, it.offset, it.stride
        )
    });
    let mut members = vec![
        format!(".topology = VK_PRIMITIVE_TOPOLOGY_{}", topology.vulkan().1),
        format!(".attribute_count = {}", list("struct attribute", attributes)),
        format!(
            ".first = {first}, .count = {count}, .first_instance = {first_instance}, .instances = {instances}"
        ),
    ];
    if let Topology::Patches(points) = topology {
        members.push(format!(".patch_points = {points}"));
    }
    members.extend(
        vertices
            .indices
            .map(|it| format!(".index_buffer = {}, .index_bytes = {}", it.buffer, it.bytes)),
    );
    members
}
