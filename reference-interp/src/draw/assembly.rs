//! The vertex stage, and how its vertices make primitives (Vulkan, "Vertex Input Processing" and
//! "Primitive Topologies").

use super::{
    primitives::{Primitive, Primitives},
    stage::{Pass, Stage, next_id},
};
use crate::{
    DoubtKind, Scalar, Stop,
    arith::texel::unpack,
    machine::{Machine, Member},
    program::{Key, Pin},
};
use assay_ir::{Attribute, Provoking, Topology, Vertices, spirv::BuiltIn};
use smallvec::{SmallVec, smallvec};
use std::collections::HashMap;

impl Pass<'_> {
    pub fn shade_vertices(&mut self, stage: &Stage) -> Result<Primitives, Stop> {
        let (mut primitives, provoking) = (Primitives::of(stage)?, self.draw.provoking);
        let Some(vertices) = self.draw.vertices() else { return Ok(primitives) };
        let attributes = stage.ports.inputs.iter().map(|pin| attribute_of(pin, vertices));
        let attributes = attributes.collect::<Result<Vec<_>, _>>()?;
        // The limit is met before anything of that size is made.
        next_id(&mut 0, vertices.count.saturating_mul(vertices.instances))?;
        let instances = if vertices.count == 0 { 0 } else { vertices.instances };
        self.with_machine(stage, |machine| {
            for nth_instance in 0..instances {
                let instance = vertices.first_instance + nth_instance;
                let (mut shaded, mut records) = (HashMap::new(), Vec::new());
                for nth in 0..vertices.count {
                    let vertex = index(machine, stage, vertices, nth);
                    if let Some(&record) = shaded.get(&vertex) {
                        records.push(record);
                        continue;
                    }
                    machine.batch.clear();
                    machine.batch.members.push(Member::new(nth_instance * vertices.count + nth));
                    for (pin, &attribute) in stage.ports.inputs.iter().zip(&attributes) {
                        let value = fetch(machine, (pin, attribute), vertices, [vertex, instance]);
                        machine.batch.inputs.push(value.caused_by(pin.variable));
                    }
                    machine.run_batch(&stage.ports)?;
                    let record = primitives.vertex(&machine.batch.outputs)?;
                    shaded.insert(vertex, record);
                    records.push(record);
                }
                primitives.list.extend(assemble(vertices.topology, provoking, &records, None));
            }
            Ok(primitives)
        })
    }
}

/// `None` for a built-in.
fn attribute_of<'v>(pin: &Pin, vertices: &'v Vertices) -> Result<Option<&'v Attribute>, Stop> {
    let Key::Located { location, .. } = pin.key else { return Ok(None) };
    if pin.ty.bits() != 32 {
        return Err(Stop::Unsupported("vertex attributes that are not read as 32 bits".into()));
    }
    let found = vertices.attributes.iter().find(|attribute| attribute.location == location);
    found.map(Some).ok_or_else(|| {
        Stop::BadRun(format!(
            "the Vertex stage reads location {location}, which has no vertex data"
        ))
    })
}

fn index(machine: &mut Machine, stage: &Stage, vertices: &Vertices, nth: u32) -> u32 {
    let place = vertices.first + nth;
    let Some(indices) = vertices.indices else { return place };
    let size = usize::from(indices.bytes);
    let index = machine.buffer(indices.buffer).read(place as usize * size, size);
    if !index.is_exact() {
        machine.doubt_in_draw(stage.site(None), DoubtKind::Index);
    }
    index.bits() as u32
}

fn fetch(
    machine: &Machine,
    (pin, attribute): (&Pin, Option<&Attribute>),
    vertices: &Vertices,
    [vertex, instance]: [u32; 2],
) -> Scalar {
    let (Key::Located { component, .. }, Some(attribute)) = (pin.key, attribute) else {
        return Scalar::exact(u64::from(match pin.key {
            Key::BuiltIn(BuiltIn::VertexIndex, _) => vertex,
            Key::BuiltIn(BuiltIn::InstanceIndex, _) => instance,
            Key::BuiltIn(BuiltIn::BaseVertex, _) if vertices.indices.is_none() => vertices.first,
            Key::BuiltIn(BuiltIn::BaseInstance, _) => vertices.first_instance,
            _ => 0,
        }));
    };
    let start = attribute.place(if attribute.per_instance { instance } else { vertex }).start;
    let (contents, size) = (machine.buffer(attribute.buffer), attribute.format.element().bytes());
    let texel = unpack(attribute.format, |element| contents.read(start + element * size, size));
    match texel[component as usize] {
        value if attribute.format.component() == pin.ty => value,
        // VUID-VkGraphicsPipelineCreateInfo-Input-08733.
        value => Scalar::poison(value.bits()),
    }
}

/// The primitives that these vertices complete. They are numbered in turn, unless all have one `id`.
pub fn assemble(
    topology: Topology,
    provoking: Provoking,
    vertices: &[super::primitives::Record],
    id: Option<u32>,
) -> impl Iterator<Item = Primitive> {
    (0..).map_while(move |nth| {
        let corners = corners(topology, provoking, nth, vertices.len());
        let records = corners.iter().map(|&corner| vertices.get(corner).copied());
        let records = records.collect::<Option<SmallVec<[_; 3]>>>()?;
        let provoking = match provoking {
            Provoking::First => 0,
            Provoking::Last if has_adjacency(topology) => 4,
            Provoking::Last => records.len() - 1,
        };
        Some(Primitive::new(records, id.unwrap_or(nth as u32), Some(provoking)))
    })
}

pub fn has_adjacency(topology: Topology) -> bool {
    matches!(topology, Topology::TrianglesWithAdjacency | Topology::TriangleStripWithAdjacency)
}

/// In the order that puts the provoking vertex first or last.
fn corners(
    topology: Topology,
    provoking: Provoking,
    i: usize,
    count: usize,
) -> SmallVec<[usize; 6]> {
    let (odd, is_first) = (i % 2, provoking == Provoking::First);
    // One past the end is enough to show that a primitive is not complete.
    let list = |size: usize| (i * size..(i * size + size).min(count + 1)).collect();
    match topology {
        Topology::Triangles => list(3),
        Topology::TrianglesWithAdjacency => list(6),
        Topology::Patches(size) => list(size as usize),
        Topology::TriangleStrip if is_first => smallvec![i, i + 1 + odd, i + 2 - odd],
        Topology::TriangleStrip => smallvec![i + odd, i + 1 - odd, i + 2],
        Topology::TriangleFan if is_first => smallvec![i + 1, i + 2, 0],
        Topology::TriangleFan => smallvec![0, i + 1, i + 2],
        Topology::TriangleStripWithAdjacency => {
            let j = 2 * i;
            let behind = if i == 0 { 1 } else { j - 2 };
            let ahead = if j + 7 < count { j + 6 } else { j + 5 };
            match (odd, is_first) {
                (0, _) => smallvec![j, behind, j + 2, ahead, j + 4, j + 3],
                (_, true) => smallvec![j, j + 3, j + 4, ahead, j + 2, behind],
                (_, false) => smallvec![j + 2, behind, j, j + 3, j + 4, ahead],
            }
        }
        _ => list(1),
    }
}
