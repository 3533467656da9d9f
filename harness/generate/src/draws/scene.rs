//! The stages of a draw, and its triangles. They leave the rasteriser no choice: each has a cell of
//! its own and exact corners, and no pixel's centre is within a third of a pixel of an edge.

use crate::{config::draw as config, dice::Dice, support::Support};
use assay_ir::{
    Draw, Feature, PipelineStage, Primitives, Provoking, Topology, Vertices,
    spirv::{BuiltIn, Capability},
};

/// The side of a cell, in pixels.
const CELL: u32 = 4;
/// Those of a triangle, from the top left of its cell.
const CORNERS: [[f32; 2]; 3] = [[0.0, 0.0], [3.5, 0.0], [0.0, 3.5]];
const PIXELS_OF_A_TRIANGLE: u32 = 6;

/// The way from the start of a draw to its fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Vertex,
    Geometry,
    Tessellation,
    TessellationAndGeometry,
    Mesh,
    TaskAndMesh,
}

pub struct Scene {
    pub stages: Vec<PipelineStage>,
    /// How many there are across and down, for the triangles that the first stage is given.
    cells: [u32; 2],
    pub instances: u32,
    /// The geometry stage draws each triangle once more, half a frame further down.
    pub is_doubled: bool,
    pub has_equal_w: bool,
    /// `Position` is the member of a block, as glslang writes it.
    pub has_position_block: bool,
    provoking: Provoking,
    /// The bits of the four coordinates of each vertex.
    pub positions: Vec<u64>,
}

impl Route {
    fn stages(self) -> Vec<PipelineStage> {
        use PipelineStage::*;
        let shaping: &[_] = match self {
            Self::Vertex => &[Vertex],
            Self::Geometry => &[Vertex, Geometry],
            Self::Tessellation => &[Vertex, TessellationControl, TessellationEvaluation],
            Self::TessellationAndGeometry => {
                &[Vertex, TessellationControl, TessellationEvaluation, Geometry]
            }
            Self::Mesh => &[Mesh],
            Self::TaskAndMesh => &[Task, Mesh],
        };
        [shaping, &[Fragment]].concat()
    }

    fn is_offered(self, support: Support) -> bool {
        let has_stage = |&stage: &PipelineStage| match stage {
            PipelineStage::Vertex | PipelineStage::Fragment => true,
            PipelineStage::Geometry => support.can(Capability::Geometry),
            PipelineStage::Task | PipelineStage::Mesh => {
                support.since(4) && support.can(Capability::MeshShadingEXT)
            }
            _ => support.can(Capability::Tessellation),
        };
        let stages = self.stages();
        // Each stage has a buffer of inputs, and two have one of outputs.
        let has_buffers = stages.len() + 2 <= support.features.limits.storage_buffers as usize;
        has_buffers && stages.iter().all(has_stage)
    }
}

impl Scene {
    pub fn draw(dice: &mut impl Dice, support: Support) -> Self {
        let route = dice.weighted_where(config::ROUTES, |route| route.is_offered(support));
        let route = route.unwrap_or(Route::Vertex);
        let stages = route.stages();
        let has_vertices = stages[0] == PipelineStage::Vertex;
        let may_instance = has_vertices && support.takes_built_in(BuiltIn::InstanceIndex);
        let may_provoke_last = has_vertices && support.has(Feature::ProvokingVertexLast);
        let mut scene = Self {
            cells: dice.weighted(config::CELLS),
            instances: if may_instance && dice.chance(config::INSTANCED) { 2 } else { 1 },
            is_doubled: stages.contains(&PipelineStage::Geometry) && dice.chance(config::DOUBLED),
            has_equal_w: dice.chance(config::EQUAL_W),
            has_position_block: route != Route::Vertex || dice.chance(config::POSITION_BLOCK),
            provoking: match may_provoke_last && dice.chance(config::LAST_PROVOKES) {
                true => Provoking::Last,
                false => Provoking::First,
            },
            positions: Vec::new(),
            stages,
        };
        scene.positions = scene.draw_positions(&mut dice.fork());
        scene
    }

    /// The sides of the frame and each w are powers of two, so every coordinate is exact.
    fn draw_positions(&self, dice: &mut impl Dice) -> Vec<u64> {
        let (frame, mut positions) = (self.frame(), Vec::new());
        for cell in 0..self.triangles() {
            let (origin, mut corners) = ([cell % self.cells[0], cell / self.cells[0]], CORNERS);
            dice.shuffle(&mut corners);
            for corner in corners {
                let w = if self.has_equal_w { 1.0 } else { dice.pick(config::W) };
                let [x, y] = [0, 1].map(|axis| {
                    2.0 * ((origin[axis] * CELL) as f32 + corner[axis]) / frame[axis] as f32 - 1.0
                });
                positions.extend([x, y, 0.5, 1.0].map(|it| u64::from((it * w).to_bits())));
            }
        }
        positions
    }

    pub fn has(&self, stage: PipelineStage) -> bool {
        self.stages.contains(&stage)
    }

    /// Whether a device may start a triangle at any of its corners.
    pub fn may_turn(&self) -> bool {
        self.has(PipelineStage::Geometry) || self.has(PipelineStage::TessellationControl)
    }

    pub fn triangles(&self) -> u32 {
        self.cells[0] * self.cells[1]
    }

    pub fn vertices(&self) -> u32 {
        3 * self.triangles()
    }

    pub fn fragments(&self) -> u32 {
        (PIXELS_OF_A_TRIANGLE * self.triangles()) << u32::from(self.is_doubled)
    }

    pub fn frame(&self) -> [u32; 2] {
        [self.cells[0] * CELL, (self.cells[1] * CELL) << u32::from(self.is_doubled)]
    }

    /// For each pixel, row after row, which fragment it is. One that is not covered has the first.
    pub fn fragment_numbers(&self) -> Vec<u64> {
        let ([width, height], mut numbers) = (self.frame(), 0..);
        let is_covered = |pixel| pixel % width % CELL + pixel / width % CELL < CELL - 1;
        let number = |pixel| is_covered(pixel).then(|| numbers.next()).flatten().unwrap_or(0);
        (0..width * height).map(number).collect()
    }

    /// The fixed-function state, as yet with no attachments and no attributes.
    pub fn state(&self) -> Draw {
        let primitives = match self.stages[0] {
            PipelineStage::Task => Primitives::Mesh([1; 3]),
            PipelineStage::Mesh => Primitives::Mesh([self.triangles(), 1, 1]),
            _ => {
                let is_patch = self.has(PipelineStage::TessellationControl);
                let topology = if is_patch { Topology::Patches(3) } else { Topology::Triangles };
                let mut vertices = Vertices::new(topology, self.vertices() / self.instances);
                vertices.instances = self.instances;
                Primitives::Vertices(vertices)
            }
        };
        let mut draw = Draw::new(self.frame(), primitives);
        draw.provoking = self.provoking;
        draw
    }
}
