//! The commands of `[test]` that draw, clear, probe pixels, or set the state of the pipeline.

use super::{Dialect, commands::Test};
use crate::{
    import::{
        graphics::{Attached, COMPARES},
        quote,
    },
    spelling::shouted,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Topology, Vertices};
use assay_oracle::case::{Comparison, Probe};

/// Each property that turns on what we cannot draw, unless it has one of these values.
const SWITCHES: [(&str, &[&str], &str); 11] = [
    ("primitiveRestartEnable", OFF, "primitive restart"),
    ("rasterizerDiscardEnable", OFF, "rasterizer discard"),
    ("depthBiasEnable", OFF, "depth bias"),
    ("logicOpEnable", OFF, "logical operations on colours"),
    ("blendEnable", OFF, "blending"),
    ("depthBoundsTestEnable", OFF, "depth bounds"),
    ("stencilTestEnable", OFF, "stencil tests"),
    ("polygonMode", &["VK_POLYGON_MODE_FILL", "0"], "polygon modes"),
    ("cullMode", &["VK_CULL_MODE_NONE", "0"], "culling"),
    ("frontFace", &["VK_FRONT_FACE_COUNTER_CLOCKWISE", "0"], "clockwise front faces"),
    ("colorWriteMask", &[], "colour write masks"),
];
const OFF: &[&str] = &["false", "0"];
/// How the properties start or end that matter only under one of those, or that each draw sets.
const IDLE_STARTS: [&str; 6] = ["front.", "back.", "depthBias", "logicOp", "lineWidth", "topology"];
const IDLE_ENDS: [&str; 3] = ["BlendFactor", "BlendOp", "DepthBounds"];

impl Test {
    pub(super) fn graphics_command(&mut self, words: &[&str], line: u32) -> anyhow::Result<()> {
        match *words {
            ["clear"] => {
                self.framebuffer()?;
                self.script.clear_attachments(&self.graphics)?
            }
            ["clear", "color", ref colour @ ..] => self.graphics.clear_colour = floats(colour)?,
            ["clear", "depth", ref depth @ ..] => [self.graphics.clear_depth] = floats(depth)?,
            ["clear", "stencil", value] => self.count::<u32>(value).map(drop)?,
            ["draw", "rect", ref rest @ ..] => self.draw_rectangle(rest)?,
            ["draw", "arrays", ref rest @ ..] => self.draw_arrays(rest)?,
            ["probe", ref rest @ ..] => self.probe_pixels(rest, false, line)?,
            ["relative", "probe", ref rest @ ..] => self.probe_pixels(rest, true, line)?,
            ["patch", "parameter", "vertices", count] | ["patchControlPoints", count] => {
                self.graphics.control_points = self.count(count)?
            }
            ["depthTestEnable", value] => self.graphics.tests_depth = truth(value)?,
            ["depthWriteEnable", value] => self.graphics.writes_depth = truth(value)?,
            ["depthClampEnable", value] => self.graphics.clamps_depth = truth(value)?,
            ["depthCompareOp", value] => {
                let name = value.trim_start_matches("VK_COMPARE_OP_");
                self.graphics.compare =
                    (COMPARES.into_iter().find(|each| shouted(each) == name))
                        .with_context(|| format!("{} is not a VkCompareOp", quote(value)))?;
            }
            [name, value, ..]
                if let Some((_, off, what)) = SWITCHES.iter().find(|it| it.0 == name) =>
            {
                self.graphics.switch(what, !off.contains(&value))
            }
            [name, _, ..]
                if IDLE_STARTS.iter().any(|start| name.starts_with(start))
                    || IDLE_ENDS.iter().any(|end| name.ends_with(end)) => {}
            ["clear" | "draw" | "relative" | "patch", ..] => {
                bail!("the command has too few words, or too many")
            }
            _ => bail!("{} is not a command", quote(words[0])),
        }
        Ok(())
    }

    /// The colour attachment. It is made when it is first needed, so that a compute script has none.
    fn framebuffer(&mut self) -> anyhow::Result<Attached> {
        if let Some(&colour) = self.graphics.colours.get(&0) {
            return Ok(colour);
        }
        let (formats, frame) = (&self.formats, self.graphics.frame);
        ensure!(!frame.contains(&0), "a frame has at least one pixel");
        if let Some(depth) = formats.depth()? {
            self.graphics.depth = Some(self.script.attach("depth", depth, frame)?);
        }
        let colour = self.script.attach("framebuffer", formats.colour()?, frame)?;
        self.graphics.colours.insert(0, colour);
        Ok(colour)
    }

    fn draw(&mut self, vertices: Vertices) -> anyhow::Result<()> {
        self.framebuffer()?;
        let bindings = self.bindings();
        self.script.draw((&self.stages, &self.graphics), bindings, vertices)
    }

    fn draw_rectangle(&mut self, words: &[&str]) -> anyhow::Result<()> {
        let (options, numbers) = leading(words, &["ortho", "patch"]);
        let mut rectangle = floats(numbers)?;
        if options.contains(&"ortho") {
            rectangle = self.graphics.to_clip(rectangle);
        }
        let [x, y, width, height] = rectangle;
        let (right, bottom) = (x + width, y + height);
        let (corners, control_points) = match self.dialect {
            Dialect::Amber => {
                ([[x, bottom], [x, y], [right, bottom], [right, y]], self.graphics.control_points)
            }
            Dialect::VkRunner => ([[x, y], [right, y], [x, bottom], [right, bottom]], 4),
        };
        let topology = match options.contains(&"patch") {
            true => Topology::Patches(control_points),
            false => Topology::TriangleStrip,
        };
        let vertices = self.script.corners(topology, 4, corners.into_iter())?;
        self.draw(vertices)
    }

    fn draw_arrays(&mut self, words: &[&str]) -> anyhow::Result<()> {
        let (options, rest) = leading(words, &["indexed", "instanced"]);
        let (name, first, count, instances) = match *rest {
            [name, first, count] => (name, first, count, "1"),
            [name, first, count, instances] if options.contains(&"instanced") => {
                (name, first, count, instances)
            }
            _ => bail!("expected a topology, the first vertex and a count"),
        };
        let name = match name.strip_prefix("GL_") {
            Some("PATCHES") => "PATCH_LIST".to_owned(),
            Some(name) => (name.replace("POINTS", "POINT_LIST").replace("LINES", "LINE_LIST"))
                .replace("TRIANGLES", "TRIANGLE_LIST")
                .replace("ADJACENCY", "WITH_ADJACENCY"),
            None => name.to_owned(),
        };
        let mut vertices = Vertices::new(self.graphics.topology(&name)?, self.count(count)?);
        (vertices.first, vertices.instances) = (self.count(first)?, self.count(instances)?);
        let is_indexed = options.contains(&"indexed");
        let vertices = self.script.array((&self.stages, &self.graphics), vertices, is_indexed)?;
        self.draw(vertices)
    }

    /// `[rect|all] rgb[a]`, a place and a colour. Brackets mean nothing.
    fn probe_pixels(&mut self, words: &[&str], is_relative: bool, line: u32) -> anyhow::Result<()> {
        let text = words.join(" ").replace(['(', ')'], " ");
        let words = Vec::from_iter(text.split_whitespace());
        let (options, rest) = leading(&words, &["rect", "all"]);
        let (components, numbers) = match rest {
            ["rgb", numbers @ ..] => (3, numbers),
            ["rgba", numbers @ ..] => (4, numbers),
            _ => bail!("expected ssbo, rgb or rgba after probe"),
        };
        let (place, colour) = numbers.split_at(numbers.len().saturating_sub(components));
        ensure!(colour.len() == components, "expected a colour of {components} numbers");
        let (Attached { buffer, format }, frame) = (self.framebuffer()?, self.graphics.frame);
        let pixels = |pair: [f32; 2]| {
            [0, 1].map(|axis| {
                (pair[axis] * if is_relative { frame[axis] as f32 } else { 1.0 }) as u32
            })
        };
        let (origin, size) = match options {
            ["all"] => floats::<0>(place).map(|_| ([0; 2], frame))?,
            ["rect"] => floats(place).map(|[x, y, w, h]| (pixels([x, y]), pixels([w, h])))?,
            _ => (pixels(floats(place)?), [1; 2]),
        };
        let colour = colour.iter().map(|word| float(word).map(f64::from));
        let mut probe = Probe::new(format, size, colour.collect::<Result<_, _>>()?);
        (probe.width, probe.origin) = (frame[0], origin);
        let usual = if self.dialect == Dialect::Amber { 0.002 } else { 0.01 };
        probe.tolerances = self.tolerances.unwrap_or([Comparison::Within(usual); 4]);
        self.script.probe(buffer, probe, line)
    }
}

/// The first words as far as they are among these options, and the others.
fn leading<'a, 'w>(words: &'a [&'w str], options: &[&str]) -> (&'a [&'w str], &'a [&'w str]) {
    words.split_at(words.iter().take_while(|word| options.contains(word)).count())
}

fn float(word: &str) -> anyhow::Result<f32> {
    word.parse().ok().with_context(|| format!("{} is not a number", quote(word)))
}

fn floats<const N: usize>(words: &[&str]) -> anyhow::Result<[f32; N]> {
    let numbers = words.iter().map(|word| float(word)).collect::<Result<Vec<_>, _>>()?;
    (numbers.try_into().ok())
        .with_context(|| format!("expected {N} numbers, but found {}", words.len()))
}

fn truth(word: &str) -> anyhow::Result<bool> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => bail!("expected true or false, but found {}", quote(word)),
    }
}
