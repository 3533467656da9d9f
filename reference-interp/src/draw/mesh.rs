//! The task and mesh stages (Vulkan, "Mesh Shading").

use super::{
    primitives::{Primitive, Primitives},
    stage::{Pass, Stage, next_id},
};
use crate::{
    DoubtKind, Scalar, Stop,
    grid::Grid,
    limits,
    machine::{Machine, Member},
    program::{Key, Manner, Pin},
};
use assay_ir::{
    Provoking,
    spirv::{BuiltIn, ExecutionMode as Mode},
};

/// Workgroups that share a payload.
pub struct Launch {
    groups: [u32; 3],
    payload: Vec<Scalar>,
}

impl Pass<'_> {
    fn first_launch(&self) -> Launch {
        let groups = match self.draw.primitives {
            assay_ir::Primitives::Mesh(groups) => groups,
            _ => [0; 3],
        };
        Launch { groups, payload: Vec::new() }
    }

    pub fn run_tasks(&mut self, stage: &Stage) -> Result<Vec<Launch>, Stop> {
        let (first, mut launches, mut held) = (self.first_launch(), Vec::new(), 0);
        self.with_machine(stage, |machine| {
            each_workgroup(machine, stage, vec![first], |machine, counts| {
                let Some(&[x, y, z]) = counts else {
                    return Err(stage.undefined("a task ends without OpEmitMeshTasksEXT"));
                };
                let payload = Vec::from_iter(machine.batch.payload.iter().map(|it| it.aged()));
                held += payload.len();
                if held > limits::HANDED_SCALARS {
                    return Err(Stop::limit("scalars in payloads", limits::HANDED_SCALARS));
                }
                launches.push(Launch { groups: [x, y, z], payload });
                Ok(())
            })?;
            Ok(launches)
        })
    }

    pub fn run_meshes(
        &mut self,
        stage: &Stage,
        launches: Option<Vec<Launch>>,
    ) -> Result<Primitives, Stop> {
        if stage.has(Mode::OutputLinesEXT) {
            return Err(Stop::Unsupported("lines".into()));
        }
        let launches = launches.unwrap_or_else(|| vec![self.first_launch()]);
        let (mut primitives, provoking) = (Primitives::of(stage)?, self.draw.provoking);
        self.with_machine(stage, |machine| {
            each_workgroup(machine, stage, launches, |machine, counts| match counts {
                Some(&[vertices, count]) => {
                    add_mesh(machine, stage, ([vertices, count], provoking), &mut primitives)
                }
                _ => Ok(()),
            })?;
            Ok(primitives)
        })
    }
}

/// `ended` is given the counts that the workgroup has set, if it has.
fn each_workgroup(
    machine: &mut Machine,
    stage: &Stage,
    launches: Vec<Launch>,
    mut ended: impl FnMut(&mut Machine, Option<&[u32]>) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut count = 0;
    for Launch { groups, payload } in launches {
        let grid = Grid::new(groups, stage.program.grid.local.map(u64::from))?;
        machine.batch.payload = payload;
        for group in 0..grid.group_count {
            let first = next_id(&mut count, grid.group_size)?;
            machine.batch.clear();
            for index in 0..grid.group_size {
                machine.batch.members.push(Member::new(first + index));
                let inputs = stage.ports.inputs.iter();
                let id = group * grid.group_size + index;
                machine
                    .batch
                    .inputs
                    .extend(inputs.map(|pin| Scalar::exact(input(&grid, id, pin).into())));
            }
            machine.run_batch(&stage.ports)?;
            let counts = agreed_counts(machine, stage)?;
            ended(machine, counts.as_deref())?;
        }
    }
    Ok(())
}

fn input(grid: &Grid, invocation: u32, pin: &Pin) -> u32 {
    let Key::BuiltIn(which, index) = pin.key else { return 0 };
    let all = match which {
        BuiltIn::NumWorkgroups => grid.groups,
        BuiltIn::WorkgroupId => grid.group_id(invocation),
        BuiltIn::LocalInvocationId => grid.local_id(invocation),
        BuiltIn::GlobalInvocationId => grid.global_id(invocation),
        BuiltIn::LocalInvocationIndex => [grid.local_index(invocation); 3],
        _ => [0; 3],
    };
    all[index as usize % 3]
}

/// VUID-RuntimeSpirv-TaskEXT-07117 and MeshEXT-07118.
fn agreed_counts(machine: &mut Machine, stage: &Stage) -> Result<Option<Vec<u32>>, Stop> {
    let signals = &machine.batch.signals;
    let all = Vec::from_iter(
        signals.iter().map(|it| Vec::from_iter(it.values.iter().map(|it| it.bits() as u32))),
    );
    let is_once = all.is_empty() || all.len() == machine.batch.members.len();
    if !signals.iter().flat_map(|signal| &signal.values).all(Scalar::is_exact) {
        machine.doubt_in_draw(
            stage.site(None),
            DoubtKind::Drawing("a count of meshes or of their outputs"),
        );
    }
    if !is_once || all.iter().any(|counts| *counts != all[0]) {
        return Err(stage.undefined("all of a workgroup must give the same counts, and once"));
    }
    Ok(all.into_iter().next())
}

fn add_mesh(
    machine: &mut Machine,
    stage: &Stage,
    (counts, provoking): ([u32; 2], Provoking),
    primitives: &mut Primitives,
) -> Result<(), Stop> {
    let most =
        [Mode::OutputVertices, Mode::OutputPrimitivesEXT].map(|it| stage.number(it).unwrap_or(0));
    let is_per_primitive = |pin: &Pin| pin.manner == Manner::PerPrimitive;
    let outputs = std::mem::take(&mut machine.batch.outputs);
    let is_past = |(pin, value): (&Pin, &Scalar)| {
        pin.element >= Some(counts[usize::from(is_per_primitive(pin))]) && !value.is_poison()
    };
    if counts[0] > most[0]
        || counts[1] > most[1]
        || stage.ports.outputs.iter().zip(&outputs).any(is_past)
    {
        return Err(stage.undefined("a mesh has more outputs than it says"));
    }
    let vertices = primitives.vertices(&outputs, counts[0] as usize)?;
    let element = |pin: &Pin| pin.element.filter(|_| is_per_primitive(pin)).map(|it| it as usize);
    let indices = match stage.has(Mode::OutputPoints) {
        true => Vec::from([primitives.built_in(BuiltIn::PrimitivePointIndicesEXT, 0)]),
        false => {
            (0..3).map(|at| primitives.built_in(BuiltIn::PrimitiveTriangleIndicesEXT, at)).collect()
        }
    };
    let provoking = if provoking == Provoking::Last { indices.len() - 1 } else { 0 };
    for own in primitives.record(&outputs, counts[1] as usize, element)? {
        let mut primitive = Primitive { own, ..Primitive::new([], 0, Some(provoking)) };
        let read = |column| primitives.read(&primitive, 0, column);
        let indices =
            Vec::from_iter(indices.iter().map(|column| column.map_or(Scalar::POISON, read)));
        let is_culled =
            primitives.built_in(BuiltIn::CullPrimitiveEXT, 0).map_or(Scalar::exact(0), read);
        if is_culled == Scalar::exact(1) {
            continue;
        }
        if !indices.iter().chain([&is_culled]).all(Scalar::is_exact) {
            machine.doubt_in_draw(
                stage.site(None),
                DoubtKind::Drawing("an index of a mesh, or its culling"),
            );
        }
        let corners = indices.iter().map(|index| vertices.get(index.bits() as usize).copied());
        primitive.corners = (corners.collect::<Option<_>>())
            .ok_or_else(|| stage.undefined("an index is past the mesh's vertices"))?;
        primitives.list.extend((is_culled.bits() == 0).then_some(primitive));
    }
    Ok(())
}
