//! The fixed state of a graphics pipeline, its draws and its clears.

use super::{Parser, pipeline::Pipeline};
use crate::import::{
    graphics::{self, Attached, COMPARES, Graphics, USUAL_COLOUR},
    quote, unsupported,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Attribute, ImageDim, Indices, Topology, Vertices, Viewport};

impl Parser<'_> {
    /// A command in a pipeline's body. Amber takes these in a compute pipeline too.
    pub(super) fn fixed_state(
        &mut self,
        command: &str,
        graphics: &mut Graphics,
    ) -> anyhow::Result<()> {
        match command {
            "FRAMEBUFFER_SIZE" => {
                graphics.frame = [self.words.integer("a width")?, self.words.integer("a height")?]
            }
            "VIEWPORT" => graphics.viewport = Some(self.viewport()?),
            "VERTEX_DATA" => {
                let attribute = self.attribute()?;
                graphics.attributes.retain(|earlier| earlier.location != attribute.location);
                graphics.attributes.push(attribute);
            }
            "INDEX_DATA" => {
                let buffer = *self.buffers.next(&mut self.words)?;
                let bytes = self.formats[&buffer].stride;
                ensure!([1, 2, 4].contains(&bytes), "indices are integers of 8, 16 or 32 bits");
                graphics.indices = Some(Indices::new(buffer, bytes as u8));
            }
            "PATCH_CONTROL_POINTS" => {
                graphics.control_points = self.words.integer("a number of points")?
            }
            "POLYGON_MODE" => {
                graphics.switch("polygon modes", self.words.required("a mode")? != "fill")
            }
            "DEPTH" => self.depth(graphics)?,
            "STENCIL" => {
                self.words.required("a face")?;
                while let Some(setting) = self.words.in_block()? {
                    match setting {
                        "TEST" => graphics.switch("stencil tests", self.words.switch()?),
                        _ => self.words.required("a value").map(drop)?,
                    }
                }
            }
            "BLEND" => {
                graphics.switch("blending", true);
                while self.words.in_block()?.is_some() {}
            }
            other => bail!("{} is not a command of a pipeline", quote(other)),
        }
        Ok(())
    }

    /// These keywords, each with a number after it.
    fn named_numbers<const N: usize>(&mut self, keywords: [&str; N]) -> anyhow::Result<[f32; N]> {
        let mut numbers = [0.0; N];
        for (number, keyword) in numbers.iter_mut().zip(keywords) {
            self.words.keyword(keyword)?;
            *number = self.words.float()?;
        }
        Ok(numbers)
    }

    /// `x y SIZE width height`.
    fn rectangle(&mut self) -> anyhow::Result<[f32; 4]> {
        let [x, y] = [self.words.float()?, self.words.float()?];
        self.words.keyword("SIZE")?;
        Ok([x, y, self.words.float()?, self.words.float()?])
    }

    fn viewport(&mut self) -> anyhow::Result<Viewport> {
        let ([x, y, width, height], mut viewport) = (self.rectangle()?, Viewport::covering([0; 2]));
        (viewport.origin, viewport.size) = ([x, y], [width, height]);
        while let Some(option) = self.words.word() {
            match option {
                "MIN_DEPTH" => viewport.depth[0] = self.words.float()?,
                "MAX_DEPTH" => viewport.depth[1] = self.words.float()?,
                other => bail!("expected MIN_DEPTH or MAX_DEPTH, but found {}", quote(other)),
            }
        }
        Ok(viewport)
    }

    fn attribute(&mut self) -> anyhow::Result<Attribute> {
        let buffer = *self.buffers.next(&mut self.words)?;
        self.words.keyword("LOCATION")?;
        let location = self.words.integer("a location")?;
        let (mut named, mut offset, mut stride, mut per_instance) = (None, 0, None, false);
        while let Some(option) = self.words.word() {
            match option {
                "RATE" if self.words.takes("vertex") => per_instance = false,
                "RATE" => per_instance = self.words.keyword("instance").map(|()| true)?,
                "FORMAT" => named = Some(graphics::format(self.words.required("a format")?)?),
                "OFFSET" => offset = self.words.integer("an offset")?,
                "STRIDE" => stride = Some(self.words.integer("a stride")?),
                other => {
                    bail!("expected RATE, FORMAT, OFFSET or STRIDE, but found {}", quote(other))
                }
            }
        }
        let element = &self.formats[&buffer];
        let format = (named.or(self.pictures[&buffer].format).or_else(|| element.as_texel()))
            .ok_or_else(|| unsupported("vertex data of this type"))?;
        let mut attribute = Attribute::new(location, buffer, format);
        let usual = if named.is_some() { attribute.stride } else { element.stride as u32 };
        (attribute.offset, attribute.stride) = (offset, stride.unwrap_or(usual));
        attribute.per_instance = per_instance;
        Ok(attribute)
    }

    fn depth(&mut self, graphics: &mut Graphics) -> anyhow::Result<()> {
        while let Some(setting) = self.words.in_block()? {
            match setting {
                "TEST" => graphics.tests_depth = self.words.switch()?,
                "WRITE" => graphics.writes_depth = self.words.switch()?,
                "CLAMP" => graphics.clamps_depth = self.words.switch()?,
                "COMPARE_OP" => graphics.compare = self.choice(&COMPARES)?,
                // Amber never turns that test on.
                "BOUNDS" => self.named_numbers(["min", "max"]).map(drop)?,
                "BIAS" => {
                    let [constant, _, slope] =
                        self.named_numbers(["constant", "clamp", "slope"])?;
                    graphics.switch("depth bias", constant != 0.0 || slope != 0.0);
                }
                other => bail!("{} is not a setting of the depth test", quote(other)),
            }
        }
        Ok(())
    }

    /// What follows `AS color` or `AS depth_stencil`.
    pub(super) fn bind_attachment(
        &mut self,
        pipeline: &mut Pipeline,
        buffer: usize,
        is_colour: bool,
    ) -> anyhow::Result<()> {
        let format =
            self.pictures[&buffer].format.ok_or_else(|| unsupported("texels of this type"))?;
        let attached = Attached { buffer, format };
        if !is_colour {
            pipeline.graphics.depth = Some(attached);
            return Ok(());
        }
        self.words.keyword("LOCATION")?;
        pipeline.graphics.colours.insert(self.words.integer("a location")?, attached);
        let level =
            if self.words.takes("BASE_MIP_LEVEL") { self.words.integer("a level")? } else { 0 };
        ensure!(
            level < self.pictures[&buffer].levels.min(u32::BITS),
            "the image has no such level"
        );
        pipeline.levels.insert(buffer, level);
        Ok(())
    }

    /// A pipeline gives its attachments their size. Amber keeps each level at the start of the buffer.
    pub(super) fn size_attachments(&mut self, pipeline: &Pipeline) -> anyhow::Result<()> {
        let graphics = &pipeline.graphics;
        for &attached in graphics.colours.values().chain(&graphics.depth) {
            let (buffer, mut image) = (attached.buffer, graphics.image(attached));
            let level = pipeline.levels.get(&buffer).copied().unwrap_or(0);
            image.size[..2].iter_mut().for_each(|side| *side = side.saturating_mul(1 << level));
            let shape = Some((ImageDim::D2, image.size));
            let picture = self.pictures.get_mut(&buffer).context("the buffer is no image")?;
            if picture.shape != shape && (picture.is_attached || self.script.is_used(buffer)) {
                return Err(unsupported("an attachment that changes its size"));
            }
            (picture.shape, picture.is_attached) = (shape, true);
            let held = &mut self.script.case.buffers[buffer];
            held.element = graphics::spelling(image.format);
            held.bytes.truncate(image.bytes());
            self.script.grow(buffer, image.bytes())?;
        }
        Ok(())
    }

    /// The graphics pipeline that the next word names. One with no colour attachment is given one.
    fn graphics_pipeline(&mut self) -> anyhow::Result<&mut Pipeline> {
        let pipeline = self.pipelines.next_mut(&mut self.words)?;
        ensure!(pipeline.is_graphics, "the pipeline is not for graphics");
        if pipeline.graphics.colours.is_empty() && pipeline.unnamed.is_none() {
            let (format, frame) = (graphics::format(USUAL_COLOUR)?, pipeline.graphics.frame);
            pipeline.unnamed = Some(self.script.attach("framebuffer", format, frame)?);
        }
        Ok(pipeline)
    }

    /// `CLEAR`, and the commands that say to what.
    pub(super) fn clear(&mut self, command: &str) -> anyhow::Result<()> {
        let mut words = self.words.clone();
        words.word();
        let pipeline = self.graphics_pipeline()?;
        match command {
            "CLEAR_COLOR" => {
                for component in &mut pipeline.graphics.clear_colour {
                    *component = f32::from(words.integer::<u8>("a number from 0 to 255")?) / 255.0;
                }
            }
            "CLEAR_DEPTH" => pipeline.graphics.clear_depth = words.float()?,
            "CLEAR_STENCIL" => words.number().map(drop)?,
            _ => {
                let graphics = pipeline.state();
                self.script.clear_attachments(&graphics)?;
            }
        }
        self.words = words;
        Ok(())
    }

    /// What follows `RUN`, if the pipeline is for graphics.
    pub(super) fn draw(&mut self) -> anyhow::Result<()> {
        let pipeline = self.graphics_pipeline()?.clone();
        let graphics = pipeline.state();
        let vertices = match self.words.required("DRAW_RECT, DRAW_GRID or DRAW_ARRAY")? {
            "DRAW_RECT" => {
                let [x, y, width, height] = self.placed(&graphics)?;
                let corners = [[x, y + height], [x, y], [x + width, y + height], [x + width, y]];
                self.script.corners(Topology::TriangleStrip, 4, corners.into_iter())?
            }
            "DRAW_GRID" => self.grid(&graphics)?,
            "DRAW_ARRAY" => self.array(&pipeline)?,
            other => {
                bail!("expected DRAW_RECT, DRAW_GRID or DRAW_ARRAY, but found {}", quote(other))
            }
        };
        let bindings = self.bindings_now(&pipeline)?;
        self.script.draw((&pipeline.stages, &graphics), bindings, vertices)
    }

    /// `POS` and a rectangle of pixels, in clip coordinates.
    fn placed(&mut self, graphics: &Graphics) -> anyhow::Result<[f32; 4]> {
        self.words.keyword("POS")?;
        Ok(graphics.to_clip(self.rectangle()?))
    }

    fn grid(&mut self, graphics: &Graphics) -> anyhow::Result<Vertices> {
        const CORNERS: [[u32; 2]; 6] = [[1, 1], [0, 1], [0, 0], [1, 1], [0, 0], [1, 0]];
        let [x, y, width, height] = self.placed(graphics)?;
        self.words.keyword("CELLS")?;
        let [columns, rows]: [u32; 2] =
            [self.words.integer("a number of columns")?, self.words.integer("a number of rows")?];
        let count = columns.saturating_mul(rows).saturating_mul(CORNERS.len() as u32);
        ensure!(count > 0, "a grid has at least one cell");
        let (across, down) = (width / columns as f32, height / rows as f32);
        let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (column, row)));
        let corners = cells.flat_map(|(column, row)| {
            CORNERS.map(|[i, j]| [x + across * (column + i) as f32, y + down * (row + j) as f32])
        });
        self.script.corners(Topology::Triangles, count, corners)
    }

    fn array(&mut self, pipeline: &Pipeline) -> anyhow::Result<Vertices> {
        let graphics = &pipeline.graphics;
        self.words.keyword("AS")?;
        let mut vertices = Vertices::new(graphics.topology(self.words.required("a topology")?)?, 0);
        let (mut count, mut is_indexed) = (None, false);
        while let Some(option) = self.words.word() {
            match option {
                "INDEXED" => is_indexed = true,
                "START_IDX" => vertices.first = self.words.integer("an index")?,
                "COUNT" => count = Some(self.words.integer("a count")?),
                "START_INSTANCE" => vertices.first_instance = self.words.integer("an instance")?,
                "INSTANCE_COUNT" => vertices.instances = self.words.integer("a count")?,
                other => bail!("{} is not an option of DRAW_ARRAY", quote(other)),
            }
        }
        let counted = match is_indexed {
            true => graphics.indices.map(|indices| indices.buffer),
            false => graphics.attributes.first().map(|attribute| attribute.buffer),
        };
        let rest = counted.map(|buffer| {
            let elements = (self.script.size(buffer) / self.formats[&buffer].stride) as u32;
            elements.saturating_sub(vertices.first)
        });
        vertices.count =
            count.or(rest).context("the pipeline has no VERTEX_DATA or INDEX_DATA to count")?;
        self.script.array((&pipeline.stages, graphics), vertices, is_indexed)
    }
}
