//! Task and mesh shaders: an item for each workgroup.

use super::{Assembled, Primitive, Ring, Shader, lines};
use crate::{
    Error,
    execute::{Gpu, workgroup_ids},
    interface::row::{self, Row},
};
use assay_ir::{Draw, Primitives, spirv::ExecutionMode as Mode};

/// Workgroups to be run, and what they are told.
pub struct Grid {
    groups: [u32; 3],
    payload: Vec<u8>,
}

fn whole_draw(draw: &Draw) -> Vec<Grid> {
    match draw.primitives {
        Primitives::Mesh(groups) => vec![Grid { groups, payload: Vec::new() }],
        _ => Vec::new(),
    }
}

fn records<'a>(shader: &'a Shader, grids: &[Grid]) -> Result<Ring<'a>, Error> {
    let size = |grid: &Grid| {
        grid.groups.iter().fold(1, |all, &side| usize::saturating_mul(all, side as usize))
    };
    let mut ring = shader.ring(grids.iter().map(size).fold(0, usize::saturating_add))?;
    for Grid { groups, payload } in grids {
        for id in workgroup_ids(*groups) {
            let record = ring.push();
            record.set(row::WORKGROUP_ID, &id);
            record.set(row::WORKGROUP_COUNT, groups);
            let room = record[shader.inputs().payload_start()..].iter_mut();
            room.zip(payload).for_each(|(byte, given)| *byte = *given);
        }
    }
    Ok(ring)
}

pub fn run_tasks(gpu: &mut Gpu, draw: &Draw, shader: &Shader) -> Result<Vec<Grid>, Error> {
    let (written, layout) =
        (shader.launch(gpu, records(shader, &whole_draw(draw))?, &[])?, shader.outputs());
    let grid = |record: &[u8]| Grid {
        groups: [0, 1, 2].map(|axis| record.word(row::COUNTS + axis)),
        payload: record[layout.payload_start()..].to_vec(),
    };
    Ok(written.chunks_exact(layout.record_bytes()).map(grid).collect())
}

pub fn shade(
    gpu: &mut Gpu,
    draw: &Draw,
    shader: &Shader,
    tasks: Option<Vec<Grid>>,
) -> Result<Assembled, Error> {
    if shader.has(Mode::OutputLinesEXT) {
        return Err(lines());
    }
    let size = if shader.has(Mode::OutputPoints) { 1 } else { 3 };
    let ring = records(shader, &tasks.unwrap_or_else(|| whole_draw(draw)))?;
    let (shaded, layout) = (shader.shade(gpu, ring)?, shader.outputs());
    let mut primitives = Vec::new();
    for head in (0..shaded.ring.len() / shaded.row_bytes).step_by(layout.rows()) {
        let count = |at, most: usize| most.min(shaded.row(head).word(row::COUNTS + at) as usize);
        let vertices = count(0, layout.vertices);
        for own in (head + 1 + layout.vertices..).take(count(1, layout.primitives)) {
            let row = shaded.row(own);
            let indices = (0..size).map(|corner| row.word(row::INDICES + corner) as usize);
            if row.word(row::IS_CULLED) == 0 && indices.clone().all(|index| index < vertices) {
                let corners = indices.map(|index| head + 1 + index).collect();
                primitives.push(Primitive {
                    corners,
                    own: Some(own),
                    id: row.word(row::PRIMITIVE_ID),
                });
            }
        }
    }
    Ok(Assembled { primitives, ..shaded })
}
