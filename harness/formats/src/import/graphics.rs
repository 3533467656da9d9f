//! What both script languages share of draws: a pipeline's fixed state, and rectangles as vertices.

use super::{quote, script::Script, shader::Shader, unsupported};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    Attribute, Bindings, ColourAttachment, Compare, Decorations, DepthAttachment, Draw, Image,
    Indices, Pipeline, PipelineStage, Primitives, Run, ScalarType, Stage, TexelFormat, Topology,
    Version, Vertices, Viewport, Work, spirv::BuiltIn, text,
};
use std::collections::BTreeMap;

pub(super) const USUAL_COLOUR: &str = "B8G8R8A8_UNORM";
pub(super) const COMPARES: [Compare; 8] = {
    use Compare::*;
    [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always]
};

/// In the order in which they execute.
pub(super) type Stages = BTreeMap<PipelineStage, Stage>;

#[derive(Clone, Copy)]
pub(super) struct Attached {
    pub buffer: usize,
    pub format: TexelFormat,
}

#[derive(Clone)]
pub(super) struct Graphics {
    pub frame: [u32; 2],
    pub viewport: Option<Viewport>,
    /// By location.
    pub colours: BTreeMap<u32, Attached>,
    pub depth: Option<Attached>,
    pub tests_depth: bool,
    pub writes_depth: bool,
    pub clamps_depth: bool,
    pub compare: Compare,
    pub control_points: u32,
    pub attributes: Vec<Attribute>,
    pub indices: Option<Indices>,
    pub clear_colour: [f32; 4],
    pub clear_depth: f32,
    /// What is switched on that we cannot draw. It matters only if the pipeline draws.
    beyond: Vec<&'static str>,
}

impl Graphics {
    pub fn new() -> Self {
        Self {
            frame: [250; 2],
            viewport: None,
            colours: BTreeMap::new(),
            depth: None,
            tests_depth: false,
            writes_depth: false,
            clamps_depth: false,
            compare: Compare::Always,
            control_points: 3,
            attributes: Vec::new(),
            indices: None,
            clear_colour: [0.0; 4],
            clear_depth: 1.0,
            beyond: Vec::new(),
        }
    }

    /// Turns on or off something that we cannot draw.
    pub fn switch(&mut self, what: &'static str, is_on: bool) {
        self.beyond.retain(|&other| other != what);
        self.beyond.extend(is_on.then_some(what));
    }

    pub fn image(&self, Attached { buffer, format }: Attached) -> Image {
        Image::new(buffer, format, assay_ir::ImageDim::D2, [self.frame[0], self.frame[1], 1])
    }

    /// By its name in `VkPrimitiveTopology`, with no prefix.
    pub fn topology(&self, name: &str) -> anyhow::Result<Topology> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "POINT_LIST" => Topology::Points,
            "TRIANGLE_LIST" => Topology::Triangles,
            "TRIANGLE_STRIP" => Topology::TriangleStrip,
            "TRIANGLE_FAN" => Topology::TriangleFan,
            "TRIANGLE_LIST_WITH_ADJACENCY" => Topology::TrianglesWithAdjacency,
            "TRIANGLE_STRIP_WITH_ADJACENCY" => Topology::TriangleStripWithAdjacency,
            "PATCH_LIST" => Topology::Patches(self.control_points),
            "LINE_LIST"
            | "LINE_STRIP"
            | "LINE_LIST_WITH_ADJACENCY"
            | "LINE_STRIP_WITH_ADJACENCY" => {
                return Err(unsupported("lines"));
            }
            _ => bail!("{} is not a topology, such as TRIANGLE_LIST", quote(name)),
        })
    }

    /// From the corner and the size of a rectangle in pixels to those in clip coordinates.
    pub fn to_clip(&self, [x, y, width, height]: [f32; 4]) -> [f32; 4] {
        let [across, down] = self.frame.map(|side| side as f32);
        [x / across * 2.0 - 1.0, y / down * 2.0 - 1.0, width / across * 2.0, height / down * 2.0]
    }
}

impl Shader {
    /// A vertex shader that copies location 0 to the position.
    pub fn passthrough(name: &str) -> anyhow::Result<Self> {
        Self::from_words(name, text::assemble(include_str!("passthrough.spvasm"), Version::v1(0))?)
    }
}

impl Script {
    /// A buffer for an attachment that the script does not name.
    pub fn attach(
        &mut self,
        name: &str,
        format: TexelFormat,
        frame: [u32; 2],
    ) -> anyhow::Result<Attached> {
        let buffer = self.add_own_buffer(name, spelling(format));
        let bytes =
            frame.iter().fold(format.bytes(), |bytes, &side| bytes.saturating_mul(side as usize));
        self.grow(buffer, bytes)?;
        Ok(Attached { buffer, format })
    }

    pub fn clear_attachments(&mut self, graphics: &Graphics) -> anyhow::Result<()> {
        for &colour in graphics.colours.values() {
            self.clear(graphics.image(colour), graphics.clear_colour)?;
        }
        let Some(depth) = graphics.depth else { return Ok(()) };
        if !(0.0..=1.0).contains(&graphics.clear_depth) {
            return Err(unsupported("depths outside 0 to 1"));
        }
        self.clear(graphics.image(depth), [graphics.clear_depth; 4])
    }

    /// Vertices that have these places at location 0.
    pub fn corners(
        &mut self,
        topology: Topology,
        count: u32,
        places: impl Iterator<Item = [f32; 2]>,
    ) -> anyhow::Result<Vertices> {
        let buffer = self.add_own_buffer("corners", ScalarType::F32);
        let attribute = Attribute::new(0, buffer, format("R32G32_SFLOAT")?);
        let bytes = self.grow(buffer, attribute.place(count).start)?;
        for (place, number) in bytes.chunks_exact_mut(4).zip(places.flatten()) {
            place.copy_from_slice(&number.to_le_bytes());
        }
        let mut vertices = Vertices::new(topology, count);
        vertices.attributes.push(attribute);
        Ok(vertices)
    }

    /// The pipeline's own vertices. In an indexed draw, both programs add `first` to each index.
    pub fn array(
        &self,
        (stages, graphics): (&Stages, &Graphics),
        mut vertices: Vertices,
        is_indexed: bool,
    ) -> anyhow::Result<Vertices> {
        vertices.attributes.clone_from(&graphics.attributes);
        if !is_indexed {
            return Ok(vertices);
        }
        vertices.indices =
            Some(graphics.indices.context("the draw is indexed, and has no indices")?);
        let added = std::mem::take(&mut vertices.first);
        let counts_vertices = |stage: &Stage| {
            let mut values = self.shaders[stage.module].module.values.iter();
            values.any(|(_, value)| {
                matches!(
                    value.decorations.built_in(),
                    Some(BuiltIn::VertexIndex | BuiltIn::BaseVertex)
                )
            })
        };
        if added != 0 && stages.get(&PipelineStage::Vertex).is_some_and(counts_vertices) {
            return Err(unsupported("a vertex offset that the shader can see"));
        }
        for attribute in vertices.attributes.iter_mut().filter(|it| !it.per_instance) {
            attribute.offset = (u32::try_from(attribute.place(added).start).ok())
                .context("the first vertex is past the end of the vertex data")?;
        }
        Ok(vertices)
    }

    pub fn draw(
        &mut self,
        (stages, graphics): (&Stages, &Graphics),
        bindings: Bindings,
        vertices: Vertices,
    ) -> anyhow::Result<()> {
        if let Some(what) = graphics.beyond.first().or(self.beyond_draws.as_ref()) {
            return Err(unsupported(what));
        }
        let mut drawn = stages.iter().filter(|(kind, _)| kind.is_graphics());
        let first = drawn.next().filter(|&(&kind, _)| kind == PipelineStage::Vertex);
        let mut pipeline = Pipeline::new(first.context("a draw needs a vertex shader")?.1.clone());
        drawn.for_each(|(_, stage)| pipeline.push(stage.clone()));
        for (&kind, stage) in stages.iter().filter(|(kind, _)| kind.is_graphics()) {
            self.check_entry(kind, stage)?;
        }
        let mut draw = Draw::new(graphics.frame, Primitives::Vertices(vertices));
        draw.viewport = graphics.viewport.unwrap_or(draw.viewport);
        if !draw.viewport.depth.iter().all(|bound| (0.0..=1.0).contains(bound)) {
            return Err(unsupported("depths outside 0 to 1"));
        }
        draw.clamps_depth = graphics.clamps_depth;
        let colour = |(&location, &it)| ColourAttachment::new(location, graphics.image(it));
        draw.colours = graphics.colours.iter().map(colour).collect();
        draw.depth = graphics.depth.filter(|_| graphics.tests_depth).map(|depth| {
            DepthAttachment::new(graphics.image(depth), graphics.compare, graphics.writes_depth)
        });
        if let Some(fault) = draw.fault_of_state() {
            bail!(fault);
        }
        let mut run = Run::new(pipeline, Work::Draw(Box::new(draw)));
        run.bindings = bindings;
        self.step(assay_oracle::case::Step::Run(run))
    }
}

/// A format by its name. Stencil is left out of one that also has depth.
pub(super) fn format(name: &str) -> anyhow::Result<TexelFormat> {
    let is_format = name.starts_with(['R', 'B', 'A', 'D', 'S', 'X', 'E']) && name.contains('_');
    ensure!(is_format, "{} is not a format, such as {USUAL_COLOUR}", quote(name));
    let held = match name.trim_end_matches("_S8_UINT") {
        "D24_UNORM" => "X8_D24_UNORM_PACK32",
        other => other,
    };
    held.parse().map_err(|_| unsupported(format_args!("the format {}", quote(name))))
}

/// What a case file spells an attachment in: whole texels where it can, so that a clear is one run.
pub(super) fn spelling(format: TexelFormat) -> ScalarType {
    match format.bytes() {
        bytes @ (2 | 4 | 8) if bytes > format.element().bytes() => {
            ScalarType::unsigned(8 * bytes as u32)
        }
        _ => format.element(),
    }
}
