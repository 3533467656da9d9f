//! The fixed-function state of a draw, as the arguments of OpenGL's calls.

use super::{Gl, formats};
use crate::needs::admit::{Lack, require};
use assay_ir::{Attribute, Draw, Image, Numeric, Provoking, Topology, Vertices};

/// OpenGL clamps a viewport to limits that are at least this.
const LARGEST_VIEWPORT: f32 = 16_384.0;

#[derive(Clone, Debug)]
pub struct Drawing {
    pub frame: [u32; 2],
    /// x, y, width and height.
    pub viewport: [i32; 4],
    pub depth_range: [f32; 2],
    pub attachments: Vec<Attachment>,
    /// The comparison, and whether a fragment that passes stores its depth.
    pub depth_test: Option<(Gl, bool)>,
    pub clamps_depth: bool,
    pub provoking: Gl,
    pub mode: Gl,
    pub patch_vertices: Option<u32>,
    pub inputs: Vec<Input>,
    pub index_type: Option<Gl>,
    pub vertices: Vertices,
}

#[derive(Clone, Copy, Debug)]
pub struct Attachment {
    /// `None` for depth.
    pub location: Option<u32>,
    pub image: Image,
    pub internal_format: Gl,
    pub format: Gl,
    pub ty: Gl,
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub attribute: Attribute,
    pub components: u32,
    pub ty: Gl,
    pub is_integer: bool,
    pub is_normalised: bool,
}

impl Drawing {
    pub(super) fn new(draw: &Draw) -> Result<Self, Lack> {
        use Gl::*;
        let vertices = draw.vertices().ok_or("mesh shaders on OpenGL")?.clone();
        let ([x, y], [width, height]) = (draw.viewport.origin, draw.viewport.size);
        let viewport = [x, y, width, height];
        require(height > 0.0, || "a viewport that is upside down, on OpenGL".into())?;
        require(
            viewport.iter().all(|it| it.fract() == 0.0 && it.abs() <= LARGEST_VIEWPORT),
            || "a viewport that is huge or not of whole pixels, on OpenGL".into(),
        )?;
        let numbers = [vertices.first, vertices.count, vertices.instances];
        require(numbers.into_iter().all(|it| i32::try_from(it).is_ok()), || {
            "2^31 vertices or instances on OpenGL".into()
        })?;
        let (mode, patch_vertices) = match vertices.topology {
            Topology::Points => (POINTS, None),
            Topology::Triangles => (TRIANGLES, None),
            Topology::TriangleStrip => (TRIANGLE_STRIP, None),
            Topology::TriangleFan => (TRIANGLE_FAN, None),
            Topology::TrianglesWithAdjacency => (TRIANGLES_ADJACENCY, None),
            Topology::TriangleStripWithAdjacency => (TRIANGLE_STRIP_ADJACENCY, None),
            Topology::Patches(points) => (PATCHES, Some(points)),
            other => return Err(format!("the topology {other:?} on OpenGL")),
        };
        let colours = draw.colours.iter().map(|it| Attachment::new(Some(it.location), it.image));
        let depth = draw.depth.map(|it| Attachment::new(None, it.image));
        let tests = [NEVER, LESS, EQUAL, LEQUAL, GREATER, NOTEQUAL, GEQUAL, ALWAYS];
        Ok(Self {
            frame: draw.frame,
            viewport: viewport.map(|it| it as i32),
            depth_range: draw.viewport.depth,
            attachments: colours.chain(depth).collect::<Result<_, _>>()?,
            depth_test: draw.depth.map(|it| (tests[it.test as usize], it.writes)),
            clamps_depth: draw.clamps_depth,
            provoking: match draw.provoking {
                Provoking::First => FIRST_VERTEX_CONVENTION,
                Provoking::Last => LAST_VERTEX_CONVENTION,
            },
            mode,
            patch_vertices,
            inputs: vertices.attributes.iter().map(Input::new).collect::<Result<_, _>>()?,
            index_type: vertices.indices.map(|indices| match indices.bytes {
                1 => UNSIGNED_BYTE,
                2 => UNSIGNED_SHORT,
                _ => UNSIGNED_INT,
            }),
            vertices,
        })
    }

    /// Where the first index is in its buffer.
    pub fn index_offset(&self) -> usize {
        self.vertices.indices.map_or(0, |it| self.vertices.first as usize * usize::from(it.bytes))
    }
}

impl Attachment {
    fn new(location: Option<u32>, image: Image) -> Result<Self, Lack> {
        let [internal_format, format, ty] = formats::of_attachment(image.format)
            .ok_or_else(|| format!("attachments of {} on OpenGL", image.format))?;
        Ok(Self { location, image, internal_format, format, ty })
    }
}

impl Input {
    fn new(&attribute: &Attribute) -> Result<Self, Lack> {
        let format = attribute.format;
        Ok(Self {
            attribute,
            components: format.channels().len() as u32,
            ty: formats::of_attribute(format)
                .ok_or_else(|| format!("vertex attributes of {format} on OpenGL"))?,
            is_integer: matches!(format.numeric(), Numeric::Uint | Numeric::Sint),
            is_normalised: matches!(format.numeric(), Numeric::Unorm | Numeric::Snorm),
        })
    }
}
