//! One draw for a vertex and a fragment stage: their resources, vertices and attachments.

use super::{
    Shader,
    varyings::{Located, located},
};
use crate::inputs::{
    Inputs, addresses,
    fill::{Ranges, fill, fill_scalars},
    given, images,
    interface::{self, Role, first_scalar},
    slots::Slots,
    stock::attach,
    subject::{Draw, Subject},
};
use assay_ir::{
    Attribute, ColourAttachment, Compare, DepthAttachment, Features, Pipeline, Primitives, Run,
    ScalarType, TexelFormat, Topology, Vertices, Work,
    spirv::{ExecutionMode, StorageClass},
};
use assay_oracle::{case::Buffer, unsupported::unsupported};
use std::collections::BTreeSet;

const FRAME: u32 = 32;
/// Each cell has one triangle. No centre of a pixel is near one of its edges.
const CELL: u32 = 8;
const CORNERS: [[f32; 2]; 3] = [[0.0, 0.0], [0.0, 7.5], [7.5, 0.0]];
pub(super) const VERTICES: u32 = 3 * (FRAME / CELL).pow(2);
const IMAGE_SIDE: u32 = FRAME;
/// Of an array that has no length.
const ELEMENTS: u64 = (FRAME * FRAME) as u64;
/// What an attachment holds before the draw.
const BLANK: u8 = 0x3c;

pub(super) struct Scene<'a> {
    pub vertex: Shader<'a>,
    pub fragment: Shader<'a>,
    /// Whether the command line is about the fragment stage.
    pub is_about_fragments: bool,
    pub inputs: &'a Inputs,
    pub rules: &'a Features,
}

impl Scene<'_> {
    pub fn draw(&self, ranges: Ranges, vertices: u32) -> anyhow::Result<Draw> {
        let none = &Inputs::default();
        let [vertex, fragment] =
            [(self.vertex, !self.is_about_fragments), (self.fragment, self.is_about_fragments)]
                .map(|(it, is_given)| {
                    given::read(it.module, it.entry, if is_given { self.inputs } else { none })
                });
        let (vertex, fragment) = (vertex?, fragment?);
        let mut pipeline = Pipeline::new(vertex.run.stage().clone());
        pipeline.push(fragment.run.stage().clone());
        for (stage, shader) in pipeline.stages_mut().zip([self.vertex, self.fragment]) {
            stage.module = shader.index;
        }
        let given = if self.is_about_fragments { fragment } else { vertex };
        let mut draw = Draw { run: Run::new(pipeline, given.run.work), buffers: given.buffers };
        draw.run.bindings = given.run.bindings;
        let first_drawn = draw.buffers.len();
        let slots = self.slots(self.vertex, &draw.run)?;
        bind(&slots, &mut draw, first_drawn, ranges);
        let mut vertices = Vertices::new(Topology::Triangles, vertices);
        vertices.attributes = self.attributes(&slots, &mut draw.buffers, ranges)?;
        bind(&self.slots(self.fragment, &draw.run)?, &mut draw, first_drawn, ranges);
        draw.run.work = Work::Draw(Box::new(self.attachments(vertices, &mut draw.buffers)?));
        Ok(draw)
    }

    fn slots<'s>(
        &'s self,
        Shader { module, entry, index }: Shader<'s>,
        run: &Run,
    ) -> anyhow::Result<Slots<'s>> {
        if addresses::are_possible(module) {
            return Err(unsupported("drawing buffer addresses for a graphics stage: write a case"));
        }
        let mut alone = Run::compute(index, &entry.name, [1; 3]);
        run.pipeline
            .stages()
            .filter(|it| it.entry == entry.name && it.module == index)
            .for_each(|it| *alone.stage_mut() = it.clone());
        let subject = Subject {
            module,
            entry,
            variables: module.interface(entry),
            inputs: self.inputs,
            rules: self.rules,
            run: alone,
            given: &[],
            missing: interface::inputs(module, entry),
            bound: Vec::new(),
            groups: 1,
            fuel: 0,
        };
        Slots::new(&subject, &BTreeSet::new())
    }

    /// The first attribute of floats is taken for the position, and a matrix is the identity.
    fn attributes(
        &self,
        slots: &Slots,
        buffers: &mut Vec<Buffer>,
        ranges: Ranges,
    ) -> anyhow::Result<Vec<Attribute>> {
        let all = located(self.vertex.module, self.vertex.entry, StorageClass::Input)?;
        let is_position =
            |it: &Located| matches!(it.scalar, ScalarType::Float(_)) && it.column.is_none();
        let position = all.iter().find(|(_, it)| is_position(it)).map(|(&location, _)| location);
        let mut attributes = Vec::new();
        for (location, Located { scalar, column, .. }) in all {
            let format = format_for(scalar, 4)?;
            let floats = |of: &dyn Fn(u32) -> [f32; 4]| {
                (0..VERTICES).flat_map(of).flat_map(f32::to_le_bytes).collect()
            };
            let bytes = match column {
                Some(column) => floats(&|_| std::array::from_fn(|row| f32::from(row == column))),
                None if position == Some(location) => floats(&corner),
                None => {
                    let size = VERTICES as usize * format.bytes();
                    fill_scalars(slots, format.element(), size, ranges, location.into())
                }
            };
            attributes.push(Attribute::new(location, buffers.len(), format));
            buffers.push(Buffer::new(format!("attribute {location}"), format.element(), bytes));
        }
        Ok(attributes)
    }

    fn attachments(
        &self,
        vertices: Vertices,
        buffers: &mut Vec<Buffer>,
    ) -> anyhow::Result<assay_ir::Draw> {
        let Shader { module, entry, .. } = self.fragment;
        let mut draw = assay_ir::Draw::new([FRAME; 2], Primitives::Vertices(vertices));
        let mut add = |draw: &assay_ir::Draw, name: String, format: TexelFormat| {
            let image = draw.image(buffers.len(), format);
            buffers.push(Buffer::new(name, format.element(), vec![BLANK; image.bytes()]));
            image
        };
        for (location, Located { scalar, width, .. }) in
            located(module, entry, StorageClass::Output)?
        {
            let image = add(&draw, format!("colour {location}"), format_for(scalar, width)?);
            draw.colours.push(ColourAttachment::new(location, image));
        }
        if entry.literals(ExecutionMode::DepthReplacing).is_some() {
            let image = add(&draw, "depth".into(), format("D32_SFLOAT")?);
            draw.depth = Some(DepthAttachment::new(image, Compare::Always, true));
        }
        Ok(draw)
    }
}

/// In clip coordinates.
fn corner(vertex: u32) -> [f32; 4] {
    let (cell, across) = (vertex / 3, FRAME / CELL);
    let [x, y] = [(cell % across, 0), (cell / across, 1)].map(|(cell, axis)| {
        ((cell * CELL) as f32 + CORNERS[vertex as usize % 3][axis]) / FRAME as f32 * 2.0 - 1.0
    });
    [x, y, 0.5, 1.0]
}

fn format(name: &str) -> anyhow::Result<TexelFormat> {
    name.parse().map_err(anyhow::Error::msg)
}

/// One that loses nothing of so many such scalars. Few devices can draw into three channels.
fn format_for(scalar: ScalarType, width: u32) -> anyhow::Result<TexelFormat> {
    let layout = match width {
        1 => "R32",
        2 => "R32G32",
        _ => "R32G32B32A32",
    };
    let numeric = match scalar {
        ScalarType::Float(_) => "SFLOAT",
        ScalarType::Int { signed: true, .. } => "SINT",
        _ => "UINT",
    };
    format(&format!("{layout}_{numeric}"))
}

/// Binds what a stage needs and is not bound yet. A buffer that was drawn for the other stage grows
/// if this one sees more of it.
fn bind(slots: &Slots, draw: &mut Draw, first_drawn: usize, ranges: Ranges) {
    let Draw { run: Run { bindings, .. }, buffers } = draw;
    for slot in &slots.list {
        let contents = |buffer: usize| {
            let image = slot.image.map(|it| images::sized(it, IMAGE_SIDE, buffer));
            let texels = image.and_then(|it| it.image().copied());
            let bytes = match texels {
                Some(it) => {
                    fill_scalars(slots, it.format.element(), it.bytes(), ranges, buffer as u64)
                }
                None => fill(slots, slot.data, slot.size(ELEMENTS) as usize, ranges, buffer as u64),
            };
            (image, bytes)
        };
        if let Some(buffer) = slot.views.iter().find_map(|view| view.buffer(bindings)) {
            let held = &mut buffers[buffer].bytes;
            if buffer >= first_drawn {
                held.extend(contents(buffer).1.into_iter().skip(held.len()));
            } else if let Role::Descriptor { set, binding, kind, .. } = slot.role {
                let given = bindings.descriptors.iter_mut();
                given
                    .filter(|it| (it.set, it.binding) == (set, binding))
                    .for_each(|it| it.kind = kind);
            }
            continue;
        }
        if bindings.images.iter().any(|it| Some((it.set, it.binding)) == slot.role.binding()) {
            continue;
        }
        for element in 0..slot.count as u32 {
            let (image, bytes) = contents(buffers.len());
            attach(bindings, slot.role, element, buffers.len(), image);
            if slot.has_buffers() {
                let ty = slot.texel_element().unwrap_or(first_scalar(
                    slots.module,
                    slot.data,
                    bytes.len(),
                ));
                let name = if slot.count == 1 {
                    slot.name.clone()
                } else {
                    format!("{}[{element}]", slot.name)
                };
                buffers.push(Buffer::new(name, ty, bytes));
            }
        }
    }
}
