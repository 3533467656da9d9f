//! VkScript, as Amber and VkRunner read it: sections, and the shaders in them.

mod commands;
mod draw;
mod types;
mod vertices;

use super::{
    Imported,
    graphics::{self, Graphics, USUAL_COLOUR},
    quote,
    script::{Place, spirv_of_vulkan},
    shader::{Language, Shader, ShaderSource},
    unsupported,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Compare, PipelineStage, Stage, SubgroupSize, TexelFormat};
use commands::Test;
use std::collections::BTreeMap;

/// The two programs differ in strides, in tolerances and in what hexadecimal means for a float.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Amber,
    VkRunner,
}

struct Section<'a> {
    name: &'a str,
    /// The line of the header.
    line: u32,
    text: &'a str,
}

impl Section<'_> {
    /// The commands, each with its first line, without comments and with continued lines joined.
    fn commands(&self) -> Vec<(u32, Vec<&str>)> {
        let mut commands: Vec<(u32, Vec<&str>)> = Vec::new();
        let mut continues = false;
        for (line, text) in (self.line + 1..).zip(self.text.lines()) {
            if !continues {
                commands.push((line, Vec::new()));
            }
            let code = text.split('#').next().unwrap_or_default().trim_end();
            continues = code.ends_with('\\');
            let words = code
                .trim_end_matches('\\')
                .split(|c: char| c.is_whitespace() || c == ',')
                .filter(|word| !word.is_empty());
            commands.last_mut().expect("the first line starts a command").1.extend(words);
        }
        commands.retain(|(_, words)| !words.is_empty());
        commands
    }
}

fn sections(text: &str) -> anyhow::Result<Vec<Section<'_>>> {
    let mut sections: Vec<Section> = Vec::new();
    let (mut start, mut end) = (0, 0);
    for (line, content) in (1..).zip(text.split_inclusive('\n')) {
        end += content.len();
        match (content.strip_prefix('['), sections.last_mut()) {
            (Some(header), _) => {
                let (name, _) = header
                    .split_once(']')
                    .with_context(|| format!("line {line}: the section's name has no `]`"))?;
                sections.push(Section { name: name.trim(), line, text: "" });
                start = end;
            }
            (None, Some(section)) => section.text = &text[start..end],
            (None, None) => ensure!(
                content.trim().is_empty() || content.trim_start().starts_with('#'),
                "line {line}: expected a section such as [test]; AmberScript starts with #!amber"
            ),
        }
    }
    Ok(sections)
}

/// The formats of the attachments, as `[require]` names them. They matter only to a script that draws.
#[derive(Default)]
struct Formats {
    colour: Option<String>,
    depth: Option<String>,
}

impl Formats {
    fn colour(&self) -> anyhow::Result<TexelFormat> {
        graphics::format(self.colour.as_deref().unwrap_or(USUAL_COLOUR))
    }

    fn depth(&self) -> anyhow::Result<Option<TexelFormat>> {
        self.depth.as_deref().map(graphics::format).transpose()
    }
}

const STAGES: [(&str, PipelineStage); 6] = [
    ("compute", PipelineStage::Compute),
    ("vertex", PipelineStage::Vertex),
    ("tessellation control", PipelineStage::TessellationControl),
    ("tessellation evaluation", PipelineStage::TessellationEvaluation),
    ("geometry", PipelineStage::Geometry),
    ("fragment", PipelineStage::Fragment),
];

/// The sections of one stage. With no language, it is the vertex shader that passes through.
struct Sources<'a> {
    name: &'a str,
    language: Option<Language<'a>>,
    parts: Vec<ShaderSource<'a>>,
}

pub(super) fn parse(text: &str, place: Place) -> anyhow::Result<Imported> {
    let dialect = match super::file_format::extension(place.path).as_str() {
        "amber" | "vkscript" => Dialect::Amber,
        _ => Dialect::VkRunner,
    };
    let (sections, file) = (sections(text)?, place.file_name());
    let mut graphics = Graphics::new();
    if dialect == Dialect::VkRunner {
        graphics.compare = Compare::Less;
    }
    let (mut test, mut shaders) = (Test::new(graphics, dialect), BTreeMap::new());
    for section in &sections {
        match section.name {
            "comment" | "test" => {}
            "require" => {
                for (line, words) in section.commands() {
                    require(&words, &mut test).with_context(|| format!("line {line}"))?;
                }
            }
            "vertex data" => {
                test.graphics.attributes = section.attributes(&mut test.script, dialect)?
            }
            "indices" => test.graphics.indices = Some(section.indices(&mut test.script, dialect)?),
            _ => add_source(section, &file, &mut shaders)
                .with_context(|| format!("line {}", section.line))?,
        }
    }
    for (kind, Sources { name, language, parts }) in shaders {
        let shader = match language {
            Some(language) => Shader::build(name, language, &parts, Some(test.script.version))?,
            None => Shader::passthrough(name)?,
        };
        let mut stage = Stage::new(test.script.add_shader(shader)?, "main");
        stage.subgroups.size = test.subgroup_size;
        test.stages.insert(kind, stage);
    }
    for (line, words) in
        sections.iter().filter(|section| section.name == "test").flat_map(Section::commands)
    {
        test.command(&words, line).with_context(|| format!("line {line}"))?;
    }
    test.script.finish()
}

fn add_source<'a>(
    section: &Section<'a>,
    file: &'a str,
    shaders: &mut BTreeMap<PipelineStage, Sources<'a>>,
) -> anyhow::Result<()> {
    // A name that we do not know is a mistake, and must not pass for a feature that we lack.
    let unknown = || format!("{} is not a section", quote(section.name));
    if ["vertex program", "fragment program"].contains(&section.name) {
        return Err(unsupported("OpenGL's assembly programs"));
    }
    let (name, form) = section.name.split_once(" shader").with_context(unknown)?;
    if ["task", "mesh"].contains(&name) {
        return Err(unsupported(format_args!("the {name} stage")));
    }
    let &(_, stage) = STAGES.iter().find(|(known, _)| *known == name).with_context(unknown)?;
    let language = match form.trim() {
        "" => Some(Language::Glsl { includes: None, stage }),
        "spirv" => Some(Language::Assembly),
        "spirv hex" => Some(Language::HexBytes),
        "binary" => Some(Language::HexWords),
        "passthrough" if stage == PipelineStage::Vertex => None,
        _ => bail!(unknown()),
    };
    let sources = shaders.entry(stage).or_insert(Sources { name, language, parts: Vec::new() });
    let links = sources.language == language && matches!(language, Some(Language::Glsl { .. }));
    ensure!(links || sources.parts.is_empty(), "only GLSL shaders can be linked");
    sources.parts.push(ShaderSource {
        file,
        first_line: section.line + 1,
        bytes: section.text.as_bytes(),
    });
    Ok(())
}

fn require(words: &[&str], test: &mut Test) -> anyhow::Result<()> {
    match *words {
        ["vulkan", version] => {
            let major_and_minor = version.split('.').take(2).collect::<Vec<_>>().join(".");
            let newest = spirv_of_vulkan(&major_and_minor)
                .with_context(|| format!("{} is not a version of Vulkan", quote(version)))?;
            test.script.version = test.script.version.max(newest);
        }
        ["subgroup_size", size] => {
            let size = size
                .parse()
                .ok()
                .filter(|size: &u32| size.is_power_of_two())
                .context("a subgroup size is a power of two")?;
            test.subgroup_size = Some(SubgroupSize::Exactly(size));
        }
        ["framebuffer", format] => test.formats.colour = Some(format.to_owned()),
        ["depthstencil", format] => test.formats.depth = Some(format.to_owned()),
        ["fbsize", width, height] => {
            test.graphics.frame = [test.count(width)?, test.count(height)?]
        }
        ["fence_timeout", ..] => {}
        [name] => test.script.require(name),
        _ => bail!("expected one feature or extension on the line"),
    }
    Ok(())
}
