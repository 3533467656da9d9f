//! Vertex fetch and primitive assembly (Vulkan, "Primitive Topologies").

use super::{Assembled, Primitive, Shader};
use crate::{
    Error,
    execute::Gpu,
    interface::row::{self, Row},
    texel,
};
use assay_ir::{Draw, Provoking, Topology};
use smallvec::{SmallVec, smallvec};

pub fn shade(gpu: &mut Gpu, draw: &Draw, shader: &Shader) -> Result<Assembled, Error> {
    let Some(vertices) = draw.vertices().filter(|it| it.count > 0 && it.instances > 0) else {
        return Ok(Assembled::default());
    };
    let (count, instances) = (vertices.count as usize, vertices.instances as usize);
    let mut ring = shader.ring(count.saturating_mul(instances))?;
    let base_vertex = if vertices.indices.is_some() { 0 } else { vertices.first };
    for instance in (vertices.first_instance..).take(instances) {
        for nth in 0..vertices.count {
            let (vertex, record) = (vertices.vertex(nth, gpu.resources).unwrap_or(0), ring.push());
            record.set(row::VERTEX_INDEX, &[vertex]);
            record.set(row::INSTANCE_INDEX, &[instance]);
            record.set(row::BASE_VERTEX, &[base_vertex]);
            record.set(row::BASE_INSTANCE, &[vertices.first_instance]);
            for (slot, attribute) in vertices.attributes.iter().enumerate() {
                let place = attribute.place(if attribute.per_instance { instance } else { vertex });
                let bytes = &gpu.resources.buffers[attribute.buffer][place];
                record.set(row::slot(slot), &texel::read(attribute.format, bytes));
            }
        }
    }
    let mut shaded = shader.shade(gpu, ring)?;
    let shapes = assemble(vertices.topology, draw.provoking, count)?;
    for first in (0..instances).map(|instance| instance * count) {
        shaded.primitives.extend(shapes.iter().zip(0..).map(|(corners, id)| Primitive {
            corners: corners.iter().map(|corner| first + corner).collect(),
            own: None,
            id,
        }));
    }
    Ok(shaded)
}

type Corners = SmallVec<[usize; 6]>;

/// The primitives that this many vertices make. An incomplete one is dropped.
pub fn assemble(
    topology: Topology,
    provoking: Provoking,
    count: usize,
) -> Result<Vec<Corners>, Error> {
    let list =
        |size: usize| (0..count / size).map(|i| (i * size..(i + 1) * size).collect()).collect();
    // A triangle is turned, which keeps its winding, to bring its provoking vertex to the end.
    let turned = |mut corners: Corners, is_needed: bool| {
        let step = corners.len() / 3 * usize::from(is_needed && provoking == Provoking::Last);
        corners.rotate_right(step);
        corners
    };
    let triangles = 0..count.saturating_sub(2);
    Ok(match topology {
        Topology::Points => list(1),
        Topology::Triangles => list(3),
        Topology::TrianglesWithAdjacency => list(6),
        Topology::Patches(points) => list(points as usize),
        Topology::TriangleStrip => triangles
            .map(|i| turned(smallvec![i, i + 1 + i % 2, i + 2 - i % 2], i % 2 == 1))
            .collect(),
        Topology::TriangleFan => {
            triangles.map(|i| turned(smallvec![i + 1, i + 2, 0], true)).collect()
        }
        Topology::TriangleStripWithAdjacency => {
            let triangles = count.saturating_sub(4) / 2;
            let triangle = |i: usize| {
                let (at, is_odd) = (2 * i, i % 2 == 1);
                let behind = if i == 0 { 1 } else { at - 2 };
                let ahead = if i + 1 == triangles { at + 5 } else { at + 6 };
                let mut corners: Corners = smallvec![at, behind, at + 2, ahead, at + 4, at + 3];
                if is_odd {
                    corners[1..].reverse();
                }
                turned(corners, is_odd)
            };
            (0..triangles).map(triangle).collect()
        }
        other => return Err(Error::Unsupported(format!("the topology {other:?}"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_and_fans_have_the_vertices_that_the_specification_lists() {
        use {Provoking::*, Topology::*};
        let second =
            |topology, provoking, count| assemble(topology, provoking, count).unwrap()[1].to_vec();
        assert_eq!(second(TriangleStrip, First, 4), [1, 3, 2]);
        assert_eq!(second(TriangleStrip, Last, 4), [2, 1, 3]);
        assert_eq!(second(TriangleFan, First, 4), [2, 3, 0]);
        assert_eq!(second(TriangleFan, Last, 4), [0, 2, 3]);
        assert_eq!(second(TriangleStripWithAdjacency, First, 8), [2, 5, 6, 7, 4, 0]);
        assert_eq!(second(TriangleStripWithAdjacency, First, 10), [2, 5, 6, 8, 4, 0]);
    }
}
