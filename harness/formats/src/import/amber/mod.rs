//! AmberScript: the part of it that dispatches and draws.

mod buffer;
mod draw;
mod image;
mod pipeline;
mod words;

use super::{
    Imported,
    format::{Format, claims},
    quote,
    script::{Place, Script, spirv_of_vulkan},
    shader::{Language, Shader, ShaderSource},
    unsupported,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{FloatFormat, PipelineStage, Run, ScalarType};
use assay_oracle::case::{Claim, Comparison, Expected, Step};
use pipeline::Pipeline;
use std::collections::HashMap;
use words::{Number, Words};

pub(super) fn parse(text: &str, place: Place) -> anyhow::Result<Imported> {
    let mut parser = Parser {
        words: Words::new(text),
        place,
        script: Script::new(),
        shaders: Names::of("shader"),
        buffers: Names::of("buffer"),
        structs: Names::of("type"),
        samplers: Names::of("sampler"),
        pipelines: Names::of("pipeline"),
        virtual_files: Names::of("virtual file"),
        formats: HashMap::new(),
        pictures: HashMap::new(),
        chains: Vec::new(),
        series: Vec::new(),
    };
    // Requirements may come after the shaders that they matter to.
    for line in text.lines() {
        let mut words = Words::new(line);
        if matches!(words.word(), Some("DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION")) {
            words.word().into_iter().for_each(|name| parser.script.require(name));
        }
    }
    while let Some(command) = parser.words.any_word() {
        let first_line = parser.words.line;
        parser.command(command).map_err(|error| match command {
            "SHADER" => error.context(format!("in the shader at line {first_line}")),
            _ => error.context(format!("line {}", parser.words.line)),
        })?;
    }
    parser.write_series()?;
    parser.script.write_clears();
    parser.write_chains()?;
    parser.script.finish()
}

/// The things of one kind that a script has named.
struct Names<'a, T> {
    kind: &'static str,
    items: HashMap<&'a str, T>,
}

impl<'a, T> Names<'a, T> {
    fn of(kind: &'static str) -> Self {
        Self { kind, items: HashMap::new() }
    }

    fn define(&mut self, name: &'a str, item: T) -> anyhow::Result<()> {
        ensure!(
            self.items.insert(name, item).is_none(),
            "there is a {} named {} already",
            self.kind,
            quote(name)
        );
        Ok(())
    }

    fn get(&self, name: &str) -> anyhow::Result<&T> {
        self.items
            .get(name)
            .with_context(|| format!("there is no {} named {}", self.kind, quote(name)))
    }

    /// The one that the next word names.
    fn next(&self, words: &mut Words) -> anyhow::Result<&T> {
        self.get(words.required(&format!("the name of a {}", self.kind))?)
    }

    fn next_mut(&mut self, words: &mut Words) -> anyhow::Result<&mut T> {
        let name = words.peek().unwrap_or_default();
        self.next(words)?;
        self.items.get_mut(name).context("the name is unknown")
    }
}

struct Parser<'a> {
    words: Words<'a>,
    place: Place<'a>,
    script: Script,
    /// Each with its stage, unless it is `multi`.
    shaders: Names<'a, (usize, Option<PipelineStage>)>,
    buffers: Names<'a, usize>,
    structs: Names<'a, buffer::Struct>,
    samplers: Names<'a, assay_ir::Sampler>,
    pipelines: Names<'a, Pipeline>,
    /// The text, and its first line.
    virtual_files: Names<'a, (&'a str, u32)>,
    /// Of each buffer that the script names.
    formats: HashMap<usize, Format>,
    pictures: HashMap<usize, image::Picture>,
    /// Each image of several levels, after the buffer that it is filled from.
    chains: Vec<(usize, assay_ir::Image)>,
    series: Vec<buffer::Series>,
}

impl Parser<'_> {
    fn command(&mut self, command: &str) -> anyhow::Result<()> {
        match command {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                self.words.required("a name").map(drop)?
            }
            "SET" => {
                self.words.keyword("ENGINE_DATA")?;
                self.words.required("a name").and(self.words.number())?;
            }
            "VIRTUAL_FILE" => {
                self.virtual_files.define(self.words.required("a path")?, self.words.text()?)?
            }
            "SHADER" => self.shader()?,
            "STRUCT" => self.structure()?,
            "BUFFER" => self.buffer()?,
            "PIPELINE" => self.pipeline()?,
            "DERIVE_PIPELINE" => self.derived_pipeline()?,
            "REPEAT" => self.repeat()?,
            "IMAGE" => self.image()?,
            "SAMPLER" => self.sampler()?,
            "ACCELERATION_STRUCTURE" => return Err(unsupported("ray tracing")),
            _ => self.action(command)?,
        }
        self.words.end_of_line()
    }

    /// What may be repeated.
    fn action(&mut self, command: &str) -> anyhow::Result<()> {
        match command {
            "RUN" => {
                self.words.takes("TIMED_EXECUTION");
                let is_graphics = self.pipelines.next(&mut self.words.clone())?.is_graphics;
                if is_graphics { self.draw() } else { self.dispatch() }
            }
            "COPY" => {
                let from = *self.buffers.next(&mut self.words)?;
                self.words.keyword("TO")?;
                let to = self.like_buffer(from)?;
                self.script.step(Step::Copy { from, to })
            }
            "EXPECT" => self.expectation(),
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear(command),
            _ => bail!("{} is not a command that can stand here", quote(command)),
        }
    }

    fn dispatch(&mut self) -> anyhow::Result<()> {
        let pipeline = self.pipelines.next(&mut self.words)?.clone();
        let mut count = || self.words.integer("a number of workgroups");
        let mut run = Run::compute(0, "", [count()?, count()?, count()?]);
        let stage = pipeline.stages.get(&PipelineStage::Compute);
        *run.stage_mut() = stage.context("the pipeline has no shader")?.clone();
        run.bindings = self.bindings_now(&pipeline)?;
        self.script.dispatch(run)
    }

    /// The next buffer, which must have the type and size of this one.
    fn like_buffer(&mut self, first: usize) -> anyhow::Result<usize> {
        let second = *self.buffers.next(&mut self.words)?;
        ensure!(self.formats[&first] == self.formats[&second], "the buffers differ in their type");
        ensure!(
            self.script.size(first) == self.script.size(second),
            "the buffers differ in their size"
        );
        Ok(second)
    }

    fn repeat(&mut self) -> anyhow::Result<()> {
        let count: usize = self.words.integer("a count")?;
        ensure!(count > 0, "the count must be at least 1");
        let start = self.words.clone();
        self.repeated()?;
        if count == 1 {
            return Ok(());
        }
        // A clear may differ between the first time and the later ones, so the body is read again.
        self.words = start;
        let body = self.repeated()?;
        self.script.reserve(&body, count - 2)?;
        self.script.case.steps.extend(body.iter().cycle().take(body.len() * (count - 2)).cloned());
        Ok(())
    }

    /// Adds the steps of a `REPEAT` once, and gives them.
    fn repeated(&mut self) -> anyhow::Result<Vec<Step>> {
        let first = self.script.case.steps.len();
        while let Some(command) = self.words.in_block()? {
            self.action(command)?;
            self.words.end_of_line()?;
        }
        Ok(self.script.case.steps[first..].to_vec())
    }

    fn stage(&mut self) -> anyhow::Result<PipelineStage> {
        Ok(match self.words.required("a stage")? {
            "compute" => PipelineStage::Compute,
            "vertex" => PipelineStage::Vertex,
            "fragment" => PipelineStage::Fragment,
            "geometry" => PipelineStage::Geometry,
            "tessellation_control" => PipelineStage::TessellationControl,
            "tessellation_evaluation" => PipelineStage::TessellationEvaluation,
            stage @ ("ray_generation" | "any_hit" | "closest_hit" | "miss" | "intersection"
            | "callable" | "task" | "mesh") => {
                return Err(unsupported(format_args!("the {stage} stage")));
            }
            other => bail!("{} is not a stage", quote(other)),
        })
    }

    fn shader(&mut self) -> anyhow::Result<()> {
        let kind = if self.words.takes("multi") { None } else { Some(self.stage()?) };
        let (name, stage) =
            (self.words.required("a name")?, kind.unwrap_or(PipelineStage::Compute));
        let language = match self.words.required("a language")? {
            "PASSTHROUGH" => {
                ensure!(stage == PipelineStage::Vertex, "only a vertex shader can be PASSTHROUGH");
                let shader = self.script.add_shader(Shader::passthrough(name)?)?;
                return self.shaders.define(name, (shader, kind));
            }
            "GLSL" => Language::Glsl { includes: None, stage },
            "SPIRV-ASM" => Language::Assembly,
            "SPIRV-HEX" => Language::HexBytes,
            "SPIRV-BIN" => Language::Binary,
            "HLSL" if stage.is_graphics() => return Err(unsupported("graphics stages in HLSL")),
            "HLSL" => Language::Hlsl { includes: None, entry: "main" },
            "OPENCL-C" => return Err(unsupported("OpenCL C in a script")),
            other => bail!("{} is not a language", quote(other)),
        };
        let mut version = self.script.version;
        if self.words.takes("TARGET_ENV") {
            let named = self.words.required("an environment")?;
            let known = named
                .strip_prefix("spv")
                .and_then(|number| number.parse().ok())
                .or_else(|| spirv_of_vulkan(named.strip_prefix("vulkan")?));
            version = known.with_context(|| {
                format!("{} is not an environment, such as spv1.3", quote(named))
            })?;
        }
        let (file, bytes, first_line) = if self.words.takes("FILE") {
            let file = self.words.required("a path")?;
            (file.to_owned(), self.place.read_beside(file)?, 1)
        } else {
            let is_virtual = self.words.takes("VIRTUAL_FILE");
            let (text, line) = if is_virtual {
                *self.virtual_files.next(&mut self.words)?
            } else {
                self.words.text()?
            };
            (self.place.file_name(), text.into(), line)
        };
        let shader = Shader::build(
            name,
            language,
            &[ShaderSource { file: &file, first_line, bytes: &bytes }],
            Some(version),
        );
        let shader = if first_line == 1 { shader.context(file)? } else { shader? };
        self.shaders.define(name, (self.script.add_shader(shader)?, kind))
    }

    fn expectation(&mut self) -> anyhow::Result<()> {
        let line = self.words.line;
        let buffer = *self.buffers.next(&mut self.words)?;
        let claim = match self.words.required("IDX, EQ_BUFFER or RMSE_BUFFER")? {
            "IDX" => return self.expected_values(buffer, line),
            "EQ_BUFFER" => Claim::SameBytes { other: self.like_buffer(buffer)? },
            "RMSE_BUFFER" => {
                let other = self.like_buffer(buffer)?;
                self.words.keyword("TOLERANCE")?;
                let (format, tolerance) = (&self.formats[&buffer], self.words.number()?.real());
                let element = format.element();
                if element != format.components[0].1 {
                    return Err(unsupported("RMSE_BUFFER on a struct of several types"));
                }
                // The claim's mean is over the padding too, where the buffers do not differ.
                let filled =
                    (format.components.len() * element.bytes()) as f64 / format.stride as f64;
                Claim::CloseTo { other, element, tolerance: tolerance * filled.sqrt() }
            }
            "EQ_HISTOGRAM_EMD_BUFFER" => return Err(unsupported("image histograms")),
            other => bail!("expected IDX, EQ_BUFFER or RMSE_BUFFER, but found {}", quote(other)),
        };
        self.script.expect(buffer, claim, line)
    }

    fn expected_values(&mut self, buffer: usize, line: u32) -> anyhow::Result<()> {
        let offset = self.words.integer("a byte offset")?;
        if self.words.peek().is_some_and(|next| Number::parse(next).is_ok()) {
            let row: u32 = self.words.integer("a row")?;
            return self.expected_colour(buffer, [u32::try_from(offset)?, row], line);
        }
        let comparison = self.comparison()?;
        let mut values = Vec::new();
        for ((offset, ty), word) in
            self.formats[&buffer].places(offset).zip(std::iter::from_fn(|| self.words.word()))
        {
            let number = Number::parse(word)?;
            let expected = match ty {
                ScalarType::Float(FloatFormat::F64) => Expected::Number(number.real()),
                ScalarType::Float(_) => Expected::Number((number.real() as f32).into()),
                _ => Expected::Bits(number.bits()? & ty.mask()),
            };
            values.push((offset, ty, comparison, expected));
        }
        ensure!(!values.is_empty(), "expected a value, but the line ends");
        // Amber keeps the stencil after all the depths, and reads a second value as a stencil.
        if self.pictures[&buffer].has_stencil
            && (values.len() > 1 || offset >= self.script.size(buffer))
        {
            return Err(unsupported("the bytes of a stencil buffer"));
        }
        claims(&values).try_for_each(|claim| self.script.expect(buffer, claim, line))
    }

    fn comparison(&mut self) -> anyhow::Result<Comparison> {
        // Amber takes several, and uses the first.
        if let Some(&first) = self.tolerances()?.first() {
            return self.words.keyword("EQ").map(|()| first);
        }
        Ok(match self.words.required("a comparison")? {
            "EQ" => Comparison::Equal,
            "NE" => Comparison::NotEqual,
            "LT" => Comparison::Less,
            "LE" => Comparison::LessOrEqual,
            "GT" => Comparison::Greater,
            "GE" => Comparison::GreaterOrEqual,
            other => bail!("{} is not a comparison: use EQ, NE, LT, LE, GT or GE", quote(other)),
        })
    }
}

/// The paths that follow the word `FILE`.
pub(super) fn files_named(text: &str) -> impl Iterator<Item = &str> {
    let mut words = Words::new(text);
    std::iter::from_fn(move || {
        while words.any_word()? != "FILE" {}
        let _ = words.takes("TEXT") || words.takes("BINARY");
        words.any_word()
    })
}
