//! The limits that a launch must stay within. Past one, a program that fails to link is no finding.

use super::{
    Block,
    Gl::{self, *},
    Source,
    blocks::holders,
};
use crate::{case::Run, needs::draws::Shape};
use assay_ir::{PipelineStage, Topology};

/// The limit must be at least the count.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub limit: Gl,
    pub count: u64,
}

pub(super) fn needs(sources: &[Source], run: &Run, blocks: &[Block]) -> Vec<Need> {
    let mut needs = Vec::<Need>::new();
    let mut need = |limit, count: u64| match needs.iter_mut().find(|it| it.limit == limit) {
        Some(earlier) => earlier.count = earlier.count.max(count),
        None => needs.extend((count > 0).then_some(Need { limit, count })),
    };
    for block in blocks {
        let (slots, size) = match block.target {
            UNIFORM_BUFFER => (MAX_UNIFORM_BUFFER_BINDINGS, MAX_UNIFORM_BLOCK_SIZE),
            _ => (MAX_SHADER_STORAGE_BUFFER_BINDINGS, MAX_SHADER_STORAGE_BLOCK_SIZE),
        };
        need(slots, u64::from(block.slot) + 1);
        need(size, block.size);
    }
    let [mut all_uniform, mut all_storage] = [0u64; 2];
    for source in sources {
        let count = |target| {
            let own = holders(source).into_iter().filter(|it| it.target == target);
            own.map(|it| it.count).fold(0, u64::saturating_add)
        };
        let (uniform, storage) = (count(UNIFORM_BUFFER), count(SHADER_STORAGE_BUFFER));
        of_stage(source, [uniform, storage]).into_iter().for_each(|(limit, it)| need(limit, it));
        all_uniform = all_uniform.saturating_add(uniform);
        all_storage = all_storage.saturating_add(storage);
    }
    need(MAX_COMBINED_UNIFORM_BLOCKS, all_uniform);
    need(MAX_COMBINED_SHADER_STORAGE_BLOCKS, all_storage);
    if let Some(draw) = run.draw() {
        let colours = draw.colours.iter().map(|it| u64::from(it.location) + 1).max().unwrap_or(0);
        need(MAX_DRAW_BUFFERS, colours);
        need(MAX_COMBINED_SHADER_OUTPUT_RESOURCES, all_storage.saturating_add(colours));
        draw.frame.into_iter().for_each(|side| need(MAX_TEXTURE_SIZE, side.into()));
        if let Some(Topology::Patches(points)) = draw.vertices().map(|it| it.topology) {
            need(MAX_PATCH_VERTICES, points.into());
        }
        for attribute in draw.vertices().into_iter().flat_map(|it| &it.attributes) {
            need(MAX_VERTEX_ATTRIBS, u64::from(attribute.location) + 1);
            need(MAX_VERTEX_ATTRIB_STRIDE, attribute.stride.into());
        }
    }
    needs
}

fn of_stage(source: &Source, [uniform, storage]: [u64; 2]) -> Vec<(Gl, u64)> {
    let Source { module, entry, .. } = *source;
    let shape = Shape::of(module, entry, &module.interface(entry));
    let [inputs, outputs, vertices] =
        [shape.input_locations, shape.output_locations, shape.vertices].map(u64::from);
    // One location more holds the position.
    let of_all_vertices = vertices.saturating_mul(4 * (outputs + 1));
    match entry.stage {
        PipelineStage::Vertex => vec![
            (MAX_VERTEX_UNIFORM_BLOCKS, uniform),
            (MAX_VERTEX_SHADER_STORAGE_BLOCKS, storage),
            (MAX_VERTEX_ATTRIBS, inputs),
            (MAX_VERTEX_OUTPUT_COMPONENTS, 4 * outputs),
        ],
        PipelineStage::TessellationControl => vec![
            (MAX_TESS_CONTROL_UNIFORM_BLOCKS, uniform),
            (MAX_TESS_CONTROL_SHADER_STORAGE_BLOCKS, storage),
            (MAX_TESS_CONTROL_INPUT_COMPONENTS, 4 * inputs),
            (MAX_TESS_CONTROL_OUTPUT_COMPONENTS, 4 * outputs),
            (MAX_TESS_CONTROL_TOTAL_OUTPUT_COMPONENTS, of_all_vertices),
            (MAX_PATCH_VERTICES, vertices),
        ],
        PipelineStage::TessellationEvaluation => vec![
            (MAX_TESS_EVALUATION_UNIFORM_BLOCKS, uniform),
            (MAX_TESS_EVALUATION_SHADER_STORAGE_BLOCKS, storage),
            (MAX_TESS_EVALUATION_INPUT_COMPONENTS, 4 * inputs),
            (MAX_TESS_EVALUATION_OUTPUT_COMPONENTS, 4 * outputs),
            (MAX_PATCH_VERTICES, vertices),
        ],
        PipelineStage::Geometry => vec![
            (MAX_GEOMETRY_UNIFORM_BLOCKS, uniform),
            (MAX_GEOMETRY_SHADER_STORAGE_BLOCKS, storage),
            (MAX_GEOMETRY_INPUT_COMPONENTS, 4 * inputs),
            (MAX_GEOMETRY_OUTPUT_COMPONENTS, 4 * outputs),
            (MAX_GEOMETRY_TOTAL_OUTPUT_COMPONENTS, of_all_vertices),
            (MAX_GEOMETRY_OUTPUT_VERTICES, vertices),
            (MAX_GEOMETRY_SHADER_INVOCATIONS, shape.invocations.into()),
        ],
        PipelineStage::Fragment => vec![
            (MAX_FRAGMENT_UNIFORM_BLOCKS, uniform),
            (MAX_FRAGMENT_SHADER_STORAGE_BLOCKS, storage),
            (MAX_FRAGMENT_INPUT_COMPONENTS, 4 * inputs),
            (MAX_DRAW_BUFFERS, outputs),
        ],
        _ => vec![
            (MAX_COMPUTE_UNIFORM_BLOCKS, uniform),
            (MAX_COMPUTE_SHADER_STORAGE_BLOCKS, storage),
        ],
    }
}
