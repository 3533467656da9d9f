//! The fixed-function hardware: it feeds each stage of a draw its records, and rasterises the result.

mod attachments;
mod fragments;
mod geometry;
mod mesh;
mod raster;
mod tessellation;
mod vertices;

use crate::{
    Budget, Error,
    execute::{Gpu, Lanes, Launch},
    interface::{
        Interface, Layout,
        row::{self, Row},
    },
    machine::Program,
};
use assay_ir::{Draw, EntryPoint, PipelineStage, Resources, spirv::ExecutionMode as Mode};
use smallvec::SmallVec;

/// The records that one stage reads or writes in a draw.
const MOST_RING_BYTES: usize = 256 << 20;

/// The stages of a draw, compiled for it.
#[derive(Clone, Debug)]
pub struct DrawProgram {
    pub(crate) draw: Draw,
    pub(crate) shaders: Vec<Shader>,
}

#[derive(Clone, Debug)]
pub struct Shader {
    pub entry: EntryPoint,
    pub interface: Interface,
    pub program: Program,
}

/// A point, a triangle or a patch, by the numbers of its rows.
struct Primitive {
    /// The provoking vertex of a triangle is the first or the last, as the draw asks.
    corners: SmallVec<[usize; 6]>,
    /// The outputs of the whole primitive or patch.
    own: Option<usize>,
    id: u32,
}

/// What a stage has written, and the primitives that those rows make.
#[derive(Default)]
struct Assembled {
    ring: Vec<u8>,
    row_bytes: usize,
    primitives: Vec<Primitive>,
}

/// The input records of a launch.
struct Ring<'a> {
    layout: &'a Layout,
    bytes: Vec<u8>,
}

impl DrawProgram {
    /// Draws over the resources. `schedule` seeds how subgroups interleave.
    pub fn run(
        &self,
        resources: &mut Resources,
        schedule: u32,
        budget: Budget,
    ) -> Result<(), Error> {
        use PipelineStage::*;
        let (draw, gpu) = (&self.draw, &mut Gpu::new(resources, schedule, budget));
        if let Some(fault) = draw.fault(gpu.resources) {
            return Err(Error::Unsupported(format!("a draw in which {fault}")));
        }
        let (mut assembled, mut tasks, mut last) = (Assembled::default(), None, None);
        for shader in &self.shaders {
            match shader.interface.stage {
                Vertex => assembled = vertices::shade(gpu, draw, shader)?,
                TessellationControl => assembled = tessellation::control(gpu, shader, &assembled)?,
                TessellationEvaluation => {
                    assembled = tessellation::evaluate(gpu, last, shader, &assembled)?;
                }
                Geometry => assembled = geometry::shade(gpu, draw, shader, &assembled)?,
                Task => tasks = Some(mesh::run_tasks(gpu, draw, shader)?),
                Mesh => assembled = mesh::shade(gpu, draw, shader, tasks.take())?,
                _ => break,
            }
            last = Some(shader);
        }
        let fragment = self.shaders.last().filter(|shader| shader.interface.stage == Fragment);
        last.map_or(Ok(()), |last| fragments::draw(gpu, draw, (last, fragment), &assembled))
    }
}

impl Shader {
    fn has(&self, mode: Mode) -> bool {
        self.entry.literals(mode).is_some()
    }

    fn inputs(&self) -> &Layout {
        &self.interface.inputs.layout
    }

    fn outputs(&self) -> &Layout {
        &self.interface.outputs.layout
    }

    /// Room for the inputs of this many items.
    fn ring(&self, items: usize) -> Result<Ring<'_>, Error> {
        let record = self.inputs().record_bytes().max(self.outputs().record_bytes());
        if items.saturating_mul(record) > MOST_RING_BYTES {
            return Err(Error::too_large("the inputs or outputs of a stage"));
        }
        let bytes = Vec::with_capacity(items * self.inputs().record_bytes());
        Ok(Ring { layout: self.inputs(), bytes })
    }

    /// Runs an item for each record, and gives theirs. `is_helper` is by item, and may be empty.
    fn launch(&self, gpu: &mut Gpu, ring: Ring, is_helper: &[bool]) -> Result<Vec<u8>, Error> {
        let items = ring.bytes.len() / self.inputs().record_bytes();
        let (mut groups, mut lanes) = (items, Vec::new());
        if !self.interface.has_shared_outputs() {
            let width = self.program.geometry.width as usize;
            let subgroup = |first: usize| {
                let is_helper = is_helper.get(first..).unwrap_or_default();
                Lanes::new(width.min(items - first), is_helper)
            };
            lanes.extend((0..items).step_by(width).map(subgroup));
            groups = lanes.len();
        }
        let rings = [ring.bytes, vec![0; items * self.outputs().record_bytes()]];
        gpu.launch(&self.program, Launch { groups: [groups as u32, 1, 1], lanes: &lanes, rings })
    }

    /// As `launch`, with no primitives yet.
    fn shade(&self, gpu: &mut Gpu, ring: Ring) -> Result<Assembled, Error> {
        let (ring, row_bytes) = (self.launch(gpu, ring, &[])?, self.outputs().row_bytes());
        Ok(Assembled { ring, row_bytes, primitives: Vec::new() })
    }
}

impl Assembled {
    fn row(&self, number: usize) -> &[u8] {
        &self.ring[number * self.row_bytes..][..self.row_bytes]
    }
}

impl Ring<'_> {
    /// Adds a record of zeros.
    fn push(&mut self) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.resize(start + self.layout.record_bytes(), 0);
        &mut self.bytes[start..]
    }

    /// Adds a record with the rows of a primitive, and its id.
    fn push_primitive(&mut self, from: &Assembled, primitive: &Primitive) -> &mut [u8] {
        let record = self.push();
        let rows = [primitive.own].into_iter().chain(primitive.corners.iter().copied().map(Some));
        for (target, source) in record.chunks_exact_mut(from.row_bytes).zip(rows) {
            source.into_iter().for_each(|source| target.copy_from_slice(from.row(source)));
        }
        record.set(row::PRIMITIVE_ID, &[primitive.id]);
        record
    }
}

fn lines() -> Error {
    Error::Unsupported("lines".into())
}
