//! A draw: as a case file spells it, and what makes it well formed.

use super::{
    Buffer, images,
    schema::{self, is_default},
};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    ColourAttachment, Compare, DepthAttachment, Draw, Environment, Primitives, Provoking,
    TexelFormat, Topology, Vertices,
};
use serde::{Deserialize, Serialize};

/// Has `topology` and `vertices`, or `groups`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Entry {
    frame: [u32; 2],
    topology: Option<Topology>,
    vertices: Option<u32>,
    first_vertex: Option<u32>,
    instances: Option<u32>,
    first_instance: Option<u32>,
    groups: Option<[u32; 3]>,
    #[serde(default, skip_serializing_if = "is_default")]
    provoking: Provoking,
    #[serde(default, skip_serializing_if = "is_default")]
    clamp_depth: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<String>,
    pub push: Option<String>,
    pub stage: Vec<schema::Stage>,
    viewport: Option<Viewport>,
    indices: Option<Indices>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attribute: Vec<Attribute>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    colour: Vec<Colour>,
    depth: Option<Depth>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bind: Vec<schema::Bind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image: Vec<images::Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub address: Vec<schema::Address>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Viewport {
    origin: Option<[f32; 2]>,
    size: Option<[f32; 2]>,
    depth: Option<[f32; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Indices {
    buffer: String,
    bytes: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Attribute {
    location: u32,
    buffer: String,
    format: TexelFormat,
    #[serde(default, skip_serializing_if = "is_default")]
    offset: u32,
    stride: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    per_instance: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Colour {
    location: u32,
    buffer: String,
    format: TexelFormat,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Depth {
    buffer: String,
    format: TexelFormat,
    test: Compare,
    write: bool,
}

impl Entry {
    pub fn of(
        draw: &Draw,
        stage: Vec<schema::Stage>,
        bound: schema::Bindings,
        contents: &[Buffer],
    ) -> Self {
        let name = |buffer: usize| contents[buffer].name.clone();
        let colour = |&ColourAttachment { location, image, .. }: &ColourAttachment| Colour {
            location,
            buffer: name(image.buffer),
            format: image.format,
        };
        let depth = |DepthAttachment { image, test, writes, .. }| Depth {
            buffer: name(image.buffer),
            format: image.format,
            test,
            write: writes,
        };
        let assay_ir::Viewport { origin, size, depth: range, .. } = draw.viewport;
        let viewport = Viewport { origin: Some(origin), size: Some(size), depth: Some(range) };
        let schema::Bindings { buffers, push, bind, image, address, .. } = bound;
        let mut entry = Self {
            frame: draw.frame,
            provoking: draw.provoking,
            clamp_depth: draw.clamps_depth,
            viewport: (draw.viewport != assay_ir::Viewport::covering(draw.frame))
                .then_some(viewport),
            colour: draw.colours.iter().map(colour).collect(),
            depth: draw.depth.map(depth),
            stage,
            buffers,
            push,
            bind,
            image,
            address,
            ..Self::default()
        };
        if let Primitives::Mesh(groups) = draw.primitives {
            entry.groups = Some(groups);
        }
        draw.vertices().into_iter().for_each(|vertices| entry.spell(vertices, name));
        entry
    }

    fn spell(&mut self, vertices: &Vertices, name: impl Fn(usize) -> String) {
        let unless = |usual: u32, found: u32| (found != usual).then_some(found);
        (self.topology, self.vertices) = (Some(vertices.topology), Some(vertices.count));
        self.first_vertex = unless(0, vertices.first);
        self.instances = unless(1, vertices.instances);
        self.first_instance = unless(0, vertices.first_instance);
        self.indices =
            vertices.indices.map(|it| Indices { buffer: name(it.buffer), bytes: it.bytes });
        self.attribute.extend(vertices.attributes.iter().map(|it| Attribute {
            location: it.location,
            buffer: name(it.buffer),
            format: it.format,
            offset: it.offset,
            stride: unless(it.format.bytes() as u32, it.stride),
            per_instance: it.per_instance,
        }));
    }

    pub fn bindings(&self) -> schema::Bindings {
        schema::Bindings {
            buffers: self.buffers.clone(),
            push: self.push.clone(),
            bind: self.bind.clone(),
            image: self.image.clone(),
            argument: Vec::new(),
            address: self.address.clone(),
        }
    }

    pub fn draw(&self, buffer: impl Fn(&str) -> anyhow::Result<usize>) -> anyhow::Result<Draw> {
        let mut draw = Draw::new(self.frame, self.primitives(&buffer)?);
        (draw.provoking, draw.clamps_depth) = (self.provoking, self.clamp_depth);
        if let Some(given) = &self.viewport {
            let viewport = &mut draw.viewport;
            viewport.origin = given.origin.unwrap_or(viewport.origin);
            viewport.size = given.size.unwrap_or(viewport.size);
            viewport.depth = given.depth.unwrap_or(viewport.depth);
        }
        for colour in &self.colour {
            let image = draw.image(buffer(&colour.buffer)?, colour.format);
            draw.colours.push(ColourAttachment::new(colour.location, image));
        }
        if let Some(depth) = &self.depth {
            let image = draw.image(buffer(&depth.buffer)?, depth.format);
            draw.depth = Some(DepthAttachment::new(image, depth.test, depth.write));
        }
        Ok(draw)
    }

    fn primitives(
        &self,
        buffer: impl Fn(&str) -> anyhow::Result<usize>,
    ) -> anyhow::Result<Primitives> {
        if let Some(groups) = self.groups {
            let counts = [self.vertices, self.first_vertex, self.instances, self.first_instance];
            let has_vertices = counts != [None; 4]
                || self.topology.is_some()
                || self.indices.is_some()
                || !self.attribute.is_empty();
            ensure!(!has_vertices, "a draw of mesh `groups` has no vertices");
            return Ok(Primitives::Mesh(groups));
        }
        let (topology, count) = (self.topology.zip(self.vertices))
            .context("a draw needs a `topology` and a number of `vertices`")?;
        let mut vertices = Vertices::new(topology, count);
        vertices.first = self.first_vertex.unwrap_or(0);
        vertices.instances = self.instances.unwrap_or(1);
        vertices.first_instance = self.first_instance.unwrap_or(0);
        if let Some(indices) = &self.indices {
            vertices.indices =
                Some(assay_ir::Indices::new(buffer(&indices.buffer)?, indices.bytes));
        }
        for given in &self.attribute {
            let mut attribute =
                assay_ir::Attribute::new(given.location, buffer(&given.buffer)?, given.format);
            (attribute.offset, attribute.per_instance) = (given.offset, given.per_instance);
            attribute.stride = given.stride.unwrap_or(attribute.stride);
            vertices.attributes.push(attribute);
        }
        Ok(Primitives::Vertices(vertices))
    }
}

/// The buffers that are named must be there. Whether the vertices are depends on the indices, which
/// an earlier step may write, so that is left to the interpreter.
pub fn check(draw: &Draw, environment: Environment, buffers: &[Buffer]) -> anyhow::Result<()> {
    ensure!(environment == Environment::Vulkan, "only shaders can draw");
    if let Some(fault) = draw.fault_of_state() {
        bail!(fault);
    }
    for image in draw.attachments() {
        let (needed, Buffer { name, bytes, .. }) = (image.bytes(), &buffers[image.buffer]);
        ensure!(
            needed <= bytes.len(),
            "the attachment `{name}` takes {needed} bytes, and has {}",
            bytes.len()
        );
    }
    Ok(())
}
