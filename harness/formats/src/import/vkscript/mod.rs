//! VkScript, as Amber and VkRunner read it: sections, and the shader in them.

mod commands;
mod types;

use super::{
    Imported, quote,
    script::{Place, Script, spirv_of_vulkan},
    shader::{Language, Shader, ShaderSource},
    unsupported,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Run, SubgroupSize};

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

pub(super) fn parse(text: &str, place: Place) -> anyhow::Result<Imported> {
    let is_amber =
        matches!(super::file_format::extension(place.path).as_str(), "amber" | "vkscript");
    let sections = sections(text)?;
    let (mut script, mut run) = (Script::new(), Run::compute(0, "main", [0; 3]));
    let (file, mut language, mut sources) = (place.file_name(), None, Vec::new());
    for section in &sections {
        let context = || format!("line {}", section.line);
        let found = match section.name {
            "comment" | "test" => continue,
            "require" => {
                for (line, words) in section.commands() {
                    require(&words, &mut script, &mut run)
                        .with_context(|| format!("line {line}"))?;
                }
                continue;
            }
            "compute shader" => Language::Glsl { includes: None },
            "compute shader spirv" => Language::Assembly,
            "compute shader spirv hex" => Language::HexBytes,
            "compute shader binary" => Language::HexWords,
            name if is_of_graphics(name) => {
                return Err(unsupported(format_args!("graphics ({})", quote(name))))
                    .with_context(context);
            }
            name => bail!("{}: {} is not a section", context(), quote(name)),
        };
        let links = language
            .replace(found)
            .is_none_or(|earlier| earlier == found && matches!(found, Language::Glsl { .. }));
        ensure!(links, "{}: only GLSL shaders can be linked", context());
        sources.push(ShaderSource {
            file: &file,
            first_line: section.line + 1,
            bytes: section.text.as_bytes(),
        });
    }
    if let Some(language) = language {
        script.add_shader(Shader::build("compute", language, &sources, Some(script.version))?)?;
    }
    let mut test =
        commands::Test::new(script, run, if is_amber { Dialect::Amber } else { Dialect::VkRunner });
    for (line, words) in
        sections.iter().filter(|section| section.name == "test").flat_map(Section::commands)
    {
        test.command(&words, line).with_context(|| format!("line {line}"))?;
    }
    test.script.finish()
}

/// Any other name that we do not know is a mistake, and must not pass for a feature that we lack.
fn is_of_graphics(section: &str) -> bool {
    const STAGES: [&str; 7] = [
        "vertex",
        "tessellation control",
        "tessellation evaluation",
        "geometry",
        "fragment",
        "task",
        "mesh",
    ];
    let stage = section.split_once(" shader").or(section.split_once(" program"));
    stage.is_some_and(|(stage, _)| STAGES.contains(&stage))
        || ["vertex data", "indices"].contains(&section)
}

fn require(words: &[&str], script: &mut Script, run: &mut Run) -> anyhow::Result<()> {
    match *words {
        ["vulkan", version] => {
            let major_and_minor = version.split('.').take(2).collect::<Vec<_>>().join(".");
            let newest = spirv_of_vulkan(&major_and_minor)
                .with_context(|| format!("{} is not a version of Vulkan", quote(version)))?;
            script.version = script.version.max(newest);
        }
        ["subgroup_size", size] => {
            let size = size
                .parse()
                .ok()
                .filter(|size: &u32| size.is_power_of_two())
                .context("a subgroup size is a power of two")?;
            run.stage_mut().subgroups.size = Some(SubgroupSize::Exactly(size));
        }
        ["framebuffer" | "depthstencil" | "fbsize" | "fence_timeout", ..] => {}
        [name] => script.require(name),
        _ => bail!("expected one feature or extension on the line"),
    }
    Ok(())
}
