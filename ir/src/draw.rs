//! A draw: the fixed-function state of a graphics pipeline, and the vertices that it is given.
//!
//! An attachment is an image, so its texels are the first bytes of a buffer. A draw keeps the texels
//! that it does not cover. There is one sample, nothing is blended or culled, a triangle that runs
//! counter-clockwise faces front, and no index restarts a primitive.

use crate::{Image, ImageDim, Resources, TexelFormat};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, ops::Range};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draw {
    /// The width and height of the framebuffer, of the scissor and of each attachment.
    pub frame: [u32; 2],
    pub viewport: Viewport,
    pub colours: Vec<ColourAttachment>,
    pub depth: Option<DepthAttachment>,
    /// `depthClampEnable`: depth is clamped to the viewport's range, and clips nothing.
    pub clamps_depth: bool,
    pub provoking: Provoking,
    pub primitives: Primitives,
}

/// As `VkViewport`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Viewport {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    /// `minDepth` and `maxDepth`.
    pub depth: [f32; 2],
}

/// A viewport that holds a NaN is refused before it is compared with another.
impl Eq for Viewport {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColourAttachment {
    pub location: u32,
    pub image: Image,
}

/// Depth is tested whenever there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DepthAttachment {
    pub image: Image,
    /// How a fragment's depth must compare with the stored one.
    pub test: Compare,
    /// Whether a fragment that passes stores its depth.
    pub writes: bool,
}

/// Numbered as `VkCompareOp` is: a bit each for less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// The vertex that gives a primitive its flat values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provoking {
    #[default]
    First,
    Last,
}

/// What the first stage starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Primitives {
    Vertices(Vertices),
    /// Workgroups of the task stage, or of the mesh stage if there is none.
    Mesh([u32; 3]),
}

/// As `vkCmdDraw`, or `vkCmdDrawIndexed` with no vertex offset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vertices {
    pub topology: Topology,
    pub attributes: Vec<Attribute>,
    pub indices: Option<Indices>,
    /// The first vertex, or the first index if there are indices.
    pub first: u32,
    pub count: u32,
    pub first_instance: u32,
    pub instances: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Topology {
    Points,
    Triangles,
    TriangleStrip,
    TriangleFan,
    TrianglesWithAdjacency,
    TriangleStripWithAdjacency,
    /// Each has this many control points.
    Patches(u32),
}

/// An input of the vertex stage. Element `i` starts at byte `offset + i * stride` of the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attribute {
    pub location: u32,
    pub buffer: usize,
    pub format: TexelFormat,
    pub offset: u32,
    pub stride: u32,
    /// It has an element for each instance, not for each vertex.
    pub per_instance: bool,
}

/// Unsigned integers, from the start of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Indices {
    pub buffer: usize,
    /// The size of one: 1, 2 or 4.
    pub bytes: u8,
}

impl Draw {
    /// Over the whole frame, with nothing attached.
    pub fn new(frame: [u32; 2], primitives: Primitives) -> Self {
        Self {
            frame,
            viewport: Viewport::covering(frame),
            colours: Vec::new(),
            depth: None,
            clamps_depth: false,
            provoking: Provoking::First,
            primitives,
        }
    }

    /// An image of the frame's size.
    pub fn image(&self, buffer: usize, format: TexelFormat) -> Image {
        Image::new(buffer, format, ImageDim::D2, [self.frame[0], self.frame[1], 1])
    }

    pub fn vertices(&self) -> Option<&Vertices> {
        match &self.primitives {
            Primitives::Vertices(vertices) => Some(vertices),
            Primitives::Mesh(_) => None,
        }
    }

    pub fn vertices_mut(&mut self) -> Option<&mut Vertices> {
        match &mut self.primitives {
            Primitives::Vertices(vertices) => Some(vertices),
            Primitives::Mesh(_) => None,
        }
    }

    /// The colour attachments, and then the depth attachment.
    pub fn attachments(&self) -> impl Iterator<Item = &Image> {
        let colours = self.colours.iter().map(|each| &each.image);
        colours.chain(self.depth.iter().map(|each| &each.image))
    }

    /// The buffers of the attributes and of the indices.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.vertices().into_iter().flat_map(|vertices| {
            let attributes = vertices.attributes.iter().map(|each| each.buffer);
            attributes.chain(vertices.indices.map(|each| each.buffer))
        })
    }

    pub(crate) fn buffers_mut(&mut self) -> Vec<&mut usize> {
        let mut buffers = Vec::from_iter(self.colours.iter_mut().map(|it| &mut it.image.buffer));
        buffers.extend(self.depth.iter_mut().map(|each| &mut each.image.buffer));
        if let Primitives::Vertices(vertices) = &mut self.primitives {
            buffers.extend(vertices.attributes.iter_mut().map(|each| &mut each.buffer));
            buffers.extend(vertices.indices.iter_mut().map(|each| &mut each.buffer));
        }
        buffers
    }

    /// Why Vulkan could not draw it from these buffers. A draw with no fault stays inside them.
    #[doc(hidden)]
    pub fn fault(&self, resources: &Resources) -> Option<String> {
        let length = |buffer: usize| resources.buffers.get(buffer).map_or(0, Vec::len);
        if let Some(fault) = self.fault_of_state() {
            return Some(fault.into());
        }
        if self.attachments().any(|image| image.bytes() > length(image.buffer)) {
            return Some("an attachment is larger than its buffer".into());
        }
        let vertices = self.vertices().filter(|it| it.count > 0 && it.instances > 0)?;
        let Some(last_vertex) = vertices.greatest_vertex(resources) else {
            return Some("the draw reads past the end of its indices".into());
        };
        let last_instance = vertices.first_instance + (vertices.instances - 1);
        vertices.attributes.iter().find_map(|attribute| {
            let last = if attribute.per_instance { last_instance } else { last_vertex };
            (attribute.place(last).end > length(attribute.buffer)).then(|| {
                let location = attribute.location;
                format!("the draw reads past the end of the vertex data at location {location}")
            })
        })
    }

    /// The faults that do not depend on what the buffers hold.
    #[doc(hidden)]
    pub fn fault_of_state(&self) -> Option<&'static str> {
        let Viewport { origin, size, depth } = self.viewport;
        let is_finite = [origin, size, depth].as_flattened().iter().all(|it| it.is_finite());
        Some(if self.frame.contains(&0) {
            "a frame has at least one pixel"
        } else if !is_finite || size[0] <= 0.0 {
            "a viewport is finite, and wider than 0"
        } else if !depth.iter().all(|bound| (0.0..=1.0).contains(bound)) {
            "a viewport's depths are from 0 to 1"
        } else if self.attachments().any(|image| *image != self.image(image.buffer, image.format)) {
            "an attachment is a 2D image of the frame's size, with one level and no layers"
        } else if self.colours.iter().any(|each| each.image.format.is_depth()) {
            "a colour attachment has a depth format"
        } else if self.depth.is_some_and(|each| !each.image.format.is_depth()) {
            "the depth attachment has a colour format"
        } else if repeats(self.colours.iter().map(|each| each.location)) {
            "two colour attachments have one location"
        } else {
            return self.vertices()?.fault();
        })
    }
}

fn repeats(mut locations: impl Iterator<Item = u32>) -> bool {
    let mut seen = BTreeSet::new();
    locations.any(|location| !seen.insert(location))
}

impl Viewport {
    /// The whole frame, and depths from 0 to 1.
    pub fn covering(frame: [u32; 2]) -> Self {
        Self { origin: [0.0; 2], size: frame.map(|side| side as f32), depth: [0.0, 1.0] }
    }
}

impl ColourAttachment {
    pub fn new(location: u32, image: Image) -> Self {
        Self { location, image }
    }
}

impl DepthAttachment {
    pub fn new(image: Image, test: Compare, writes: bool) -> Self {
        Self { image, test, writes }
    }
}

impl Compare {
    /// Whether a fragment passes whose depth is in this order to the stored one.
    pub fn passes(self, order: std::cmp::Ordering) -> bool {
        self as u8 >> (order as i8 + 1) & 1 == 1
    }
}

impl Topology {
    /// Its `VkPrimitiveTopology`: the number, and the name with no prefix.
    #[doc(hidden)]
    pub fn vulkan(self) -> (i32, &'static str) {
        match self {
            Self::Points => (0, "POINT_LIST"),
            Self::Triangles => (3, "TRIANGLE_LIST"),
            Self::TriangleStrip => (4, "TRIANGLE_STRIP"),
            Self::TriangleFan => (5, "TRIANGLE_FAN"),
            Self::TrianglesWithAdjacency => (8, "TRIANGLE_LIST_WITH_ADJACENCY"),
            Self::TriangleStripWithAdjacency => (9, "TRIANGLE_STRIP_WITH_ADJACENCY"),
            Self::Patches(_) => (10, "PATCH_LIST"),
        }
    }
}

impl Vertices {
    /// One instance of the first `count` vertices, with no attributes.
    pub fn new(topology: Topology, count: u32) -> Self {
        let (attributes, indices) = (Vec::new(), None);
        Self { topology, attributes, indices, first: 0, count, first_instance: 0, instances: 1 }
    }

    /// The `VertexIndex` of the draw's `nth` vertex, unless that lies past the end of the indices.
    pub fn vertex(&self, nth: u32, resources: &Resources) -> Option<u32> {
        let place = self.first.checked_add(nth)?;
        let Some(Indices { buffer, bytes }) = self.indices else { return Some(place) };
        let mut indices = resources.buffers.get(buffer)?.chunks_exact(bytes.max(1).into());
        let index = indices.nth(place as usize)?.iter().rev();
        Some(index.fold(0, |high, &byte| high << 8 | u32::from(byte)))
    }

    fn greatest_vertex(&self, resources: &Resources) -> Option<u32> {
        let first = if self.indices.is_some() { 0 } else { self.count - 1 };
        (first..self.count).try_fold(0, |most, nth| Some(self.vertex(nth, resources)?.max(most)))
    }

    fn fault(&self) -> Option<&'static str> {
        let ends = [(self.first, self.count), (self.first_instance, self.instances)];
        Some(if self.topology == Topology::Patches(0) {
            "a patch has at least one control point"
        } else if self.indices.is_some_and(|indices| ![1, 2, 4].contains(&indices.bytes)) {
            "an index has 1, 2 or 4 bytes"
        } else if ends.iter().any(|(first, count)| first.checked_add(*count).is_none()) {
            "vertices and instances are numbered below 2^32"
        } else if repeats(self.attributes.iter().map(|each| each.location)) {
            "two vertex attributes have one location"
        } else if self.attributes.iter().any(|each| each.format.is_depth()) {
            "a vertex attribute has a depth format"
        } else {
            return None;
        })
    }
}

impl Attribute {
    /// An element for each vertex, with no gaps.
    pub fn new(location: u32, buffer: usize, format: TexelFormat) -> Self {
        let stride = format.bytes() as u32;
        Self { location, buffer, format, offset: 0, stride, per_instance: false }
    }

    /// The bytes of one element in the buffer. It saturates.
    pub fn place(&self, element: u32) -> Range<usize> {
        let start = (element as usize).saturating_mul(self.stride as usize);
        let start = start.saturating_add(self.offset as usize);
        start..start.saturating_add(self.format.bytes())
    }
}

impl Indices {
    pub fn new(buffer: usize, bytes: u8) -> Self {
        Self { buffer, bytes }
    }
}
