//! Geometry shaders: an item for each invocation on each primitive, whose strips are taken apart.

use super::{Assembled, Primitive, Shader, lines, vertices::assemble};
use crate::{
    Error,
    execute::Gpu,
    interface::row::{self, Row},
};
use assay_ir::{Draw, Provoking, Topology, spirv::ExecutionMode as Mode};

pub fn shade(
    gpu: &mut Gpu,
    draw: &Draw,
    shader: &Shader,
    given: &Assembled,
) -> Result<Assembled, Error> {
    if [Mode::InputLines, Mode::InputLinesAdjacency, Mode::OutputLineStrip]
        .iter()
        .any(|&it| shader.has(it))
    {
        return Err(lines());
    }
    let topology =
        if shader.has(Mode::OutputPoints) { Topology::Points } else { Topology::TriangleStrip };
    let invocations =
        *shader.entry.literals(Mode::Invocations).and_then(<[_]>::first).unwrap_or(&1);
    let items = given.primitives.len().saturating_mul(invocations as usize);
    let mut ring = shader.ring(items)?;
    for primitive in &given.primitives {
        for invocation in 0..invocations {
            ring.push_primitive(given, primitive).set(row::INVOCATION, &[invocation]);
        }
    }
    let (shaded, layout) = (shader.shade(gpu, ring)?, shader.outputs());
    let mut primitives = Vec::new();
    for own in (0..items).map(|item| item * layout.rows()) {
        let count = layout.vertices.min(shaded.row(own).word(row::COUNTS) as usize);
        let emitted = Vec::from_iter(own + 1..=own + count);
        for strip in emitted.chunk_by(|_, &next| shaded.row(next).word(row::STARTS_STRIP) == 0) {
            for mut corners in assemble(topology, draw.provoking, strip.len())? {
                corners.iter_mut().for_each(|corner| *corner = strip[*corner]);
                let provoking = match draw.provoking {
                    Provoking::First => corners[0],
                    Provoking::Last => corners[corners.len() - 1],
                };
                let id = shaded.row(provoking).word(row::PRIMITIVE_ID);
                primitives.push(Primitive { corners, own: None, id });
            }
        }
    }
    Ok(Assembled { primitives, ..shaded })
}
