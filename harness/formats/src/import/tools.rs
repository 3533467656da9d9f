//! Programs that make modules of users' files, and among them `glslangValidator` and `spirv-opt`.

use super::{decode, file_format::GLSL_STAGES, hlsl, quote, read_bytes, shader::ShaderSource};
use anyhow::{Context, ensure};
use assay_ir::{PipelineStage, Version, binary, text};
use assay_oracle::host::{files, program};
use regex::{Captures, Regex};
use std::{
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
};
use tempfile::TempDir;

/// Where a program must write its module.
pub(super) const OUTPUT: &str = "out.spv";
const MOST_MESSAGES: usize = 3;

/// The module that a tool wrote, or what it said in its place.
pub(super) type Outcome = Result<Vec<u32>, String>;

/// A temporary folder in which programs run.
pub(super) struct Workshop(TempDir);

impl Workshop {
    pub fn with(files: &[(&str, &[u8])]) -> anyhow::Result<Self> {
        let workshop = Self(tempfile::tempdir().context("cannot make a temporary folder")?);
        files.iter().try_for_each(|(name, bytes)| workshop.add(name, bytes))?;
        Ok(workshop)
    }

    fn add(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        files::write(&self.0.path().join(name), bytes)
    }

    /// The inner error is what the program complained of. `package` is what provides it.
    pub fn run(&self, command: &mut Command, package: &str) -> anyhow::Result<Result<(), String>> {
        let program = command.get_program().display().to_string();
        let (status, log) =
            program::run(command.current_dir(&self.0).stdin(Stdio::null()), package)?;
        let said = || complaints(&log).unwrap_or_else(|| status.to_string());
        Ok(if status.success() { Ok(()) } else { Err(format!("{program}: {}", said())) })
    }

    /// Runs a program that writes [`OUTPUT`].
    pub fn module(&self, command: &mut Command, package: &str) -> anyhow::Result<Outcome> {
        if let Err(said) = self.run(command, package)? {
            return Ok(Err(said));
        }
        let output = self.0.path().join(OUTPUT);
        Ok(match output.exists() {
            true => Ok(binary::words_from_bytes(&read_bytes(&output)?)?),
            false => Err(format!("{}: it wrote no module", command.get_program().display())),
        })
    }
}

/// The first errors in a program's log, or else its first line.
fn complaints(log: &str) -> Option<String> {
    // naga gives the place on a line of its own.
    const PLACE: &str = "┌─";
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let errors = lines()
        .filter(|line| line.to_ascii_lowercase().contains("error") || line.starts_with(PLACE))
        .take(MOST_MESSAGES)
        .filter(|line| !line.contains("compilation") && !line.ends_with("generated."))
        .map(|line| line.trim_start_matches("ERROR: ").replace(PLACE, "at"));
    let said = errors.collect::<Vec<_>>().join("; ");
    if said.is_empty() { lines().next().map(String::from) } else { Some(said) }
}

/// The name and the shift in lines of an included file. Where it lies on this machine must not get
/// into a saved case.
pub(super) fn included(name: &str, includes: &Path) -> Option<(String, u32)> {
    Some((Path::new(name).strip_prefix(includes).ok()?.display().to_string(), 0))
}

/// A language of glslang.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect<'a> {
    Glsl(PipelineStage),
    Hlsl { entry: &'a str, has_registers_apart: bool },
}

/// Compiles and links the shaders of one stage, with source lines that are those of the user's file.
pub(super) fn glslang(
    dialect: Dialect,
    sources: &[ShaderSource],
    includes: Option<&Path>,
    version: Version,
) -> anyhow::Result<Outcome> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bsource(\d+)\.[a-z]{4}:(\d+)").unwrap());
    let stage = if let Dialect::Glsl(stage) = dialect { stage } else { PipelineStage::Compute };
    let extension = GLSL_STAGES.iter().find(|it| it.1 == stage).map_or("comp", |it| it.0);
    let source_name = |index: usize| format!("source{index}.{extension}");
    let workshop = Workshop::with(&[])?;
    let mut command = Command::new("glslangValidator");
    command.args(["-V", "-g", "--target-env", &format!("spirv{version}"), "-o", OUTPUT]);
    let includes = includes.map(|folder| std::path::absolute(folder.join("."))).transpose()?;
    command.args(includes.iter().map(|folder| format!("-I{}", folder.display())));
    if let Dialect::Hlsl { entry, has_registers_apart } = dialect {
        command.args(["-D", "--auto-map-bindings", "-e", entry]);
        command.args(hlsl::REGISTERS_APART.split(' ').filter(|_| has_registers_apart));
    }
    for (index, source) in sources.iter().enumerate() {
        let code = decode(source.bytes);
        let may_include = match dialect {
            Dialect::Glsl(_) => {
                code.replace("\\\n", "").contains("GL_GOOGLE_include_directive")
                    || code.contains("shading_language_include")
            }
            Dialect::Hlsl { .. } => {
                command.args(hlsl::has_narrow_types(&code).then_some("--hlsl-enable-16bit-types"));
                hlsl::may_include(&code)
            }
        };
        ensure!(includes.is_some() || !may_include, "a shader in a script cannot include files");
        workshop.add(&source_name(index), code.as_bytes())?;
        command.arg(source_name(index));
    }
    let relocate = |found: &Captures| {
        let source = found[1].parse().ok().and_then(|index: usize| sources.get(index));
        let line = source
            .zip(found[2].parse::<u32>().ok())
            .map(|(source, line)| line.saturating_add(source.first_line - 1));
        line.map_or(found[0].to_owned(), |line| format!("line {line}"))
    };
    Ok(match workshop.module(&mut command, "glslang (Debian's glslang-tools)")? {
        Ok(words) => Ok(text::move_source_lines(&words, |name| {
            match sources.iter().enumerate().find(|&(index, _)| source_name(index) == name) {
                Some((_, source)) => Some((source.file.to_owned(), source.first_line - 1)),
                None => included(name, includes.as_ref()?),
            }
        })?),
        Err(said) => Err(PLACE.replace_all(&said, relocate).into_owned()),
    })
}

/// Runs the passes that a script asks for. It may name passes, and no files.
pub(super) fn optimize(words: &[u32], flags: &[&str]) -> anyhow::Result<Vec<u32>> {
    static PASS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(-Os?|--[a-z][a-z0-9-]*(=[\w:.-]+)?)$").unwrap());
    for flag in flags {
        ensure!(PASS.is_match(flag), "{} is not a pass of spirv-opt", quote(flag));
    }
    let workshop = Workshop::with(&[("in.spv", &binary::bytes_from_words(words))])?;
    let mut command = Command::new("spirv-opt");
    command.arg("in.spv").args(flags).args(["-o", OUTPUT]);
    workshop.module(&mut command, "spirv-tools")?.map_err(anyhow::Error::msg)
}
