//! `glslangValidator` and `spirv-opt`, as users' files call for them.

use super::{decode, quote, read_bytes, shader::ShaderSource};
use anyhow::{Context, ensure};
use assay_ir::{Version, binary, text};
use assay_oracle::host::{files, program};
use regex::{Captures, Regex};
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
};

const OUTPUT: &str = "out.spv";
const MOST_MESSAGES: usize = 3;

/// The module that a tool wrote, or what it said in its place.
pub(super) type Outcome = Result<Vec<u32>, String>;

fn run(command: &mut Command, package: &str, folder: &Path) -> anyhow::Result<Outcome> {
    let program = command.get_program().display().to_string();
    command.args(["-o", OUTPUT]).current_dir(folder).stdin(Stdio::null());
    let (status, log) = program::run(command, package)?;
    if status.success() && folder.join(OUTPUT).exists() {
        return Ok(Ok(binary::words_from_bytes(&read_bytes(&folder.join(OUTPUT))?)?));
    }
    let errors =
        log.lines().filter(|line| line.to_ascii_lowercase().contains("error")).take(MOST_MESSAGES);
    let errors = errors
        .map(|line| line.trim_start_matches("ERROR: ").trim())
        .filter(|line| !line.contains("compilation"));
    let said = errors.collect::<Vec<_>>().join("; ");
    Ok(Err(format!("{program}: {}", if said.is_empty() { status.to_string() } else { said })))
}

/// Compiles and links compute shaders, with source lines that are those of the user's file.
pub(super) fn compile_glsl(
    sources: &[ShaderSource],
    includes: Option<&Path>,
    version: Version,
) -> anyhow::Result<Outcome> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bsource(\d+)\.comp:(\d+)").unwrap());
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut command = Command::new("glslangValidator");
    command.args(["-V", "-g", "--target-env", &format!("spirv{version}")]);
    let includes = includes.map(|folder| std::path::absolute(folder.join("."))).transpose()?;
    command.args(includes.iter().map(|folder| format!("-I{}", folder.display())));
    for (index, source) in sources.iter().enumerate() {
        let glsl = decode(source.bytes);
        ensure!(
            includes.is_some()
                || !glsl.replace("\\\n", "").contains("GL_GOOGLE_include_directive")
                    && !glsl.contains("shading_language_include"),
            "a shader in a script cannot include files"
        );
        files::write(&folder.path().join(source_name(index)), glsl)?;
        command.arg(source_name(index));
    }
    let relocate = |found: &Captures| {
        let source = found[1].parse().ok().and_then(|index: usize| sources.get(index));
        let line = source
            .zip(found[2].parse::<u32>().ok())
            .map(|(source, line)| line.saturating_add(source.first_line - 1));
        line.map_or(found[0].to_owned(), |line| format!("line {line}"))
    };
    Ok(match run(&mut command, "glslang (Debian's glslang-tools)", folder.path())? {
        Ok(words) => Ok(text::move_source_lines(&words, |name| {
            match sources.iter().enumerate().find(|&(index, _)| source_name(index) == name) {
                Some((_, source)) => Some((source.file.to_owned(), source.first_line - 1)),
                // Where an included file lies on this machine must not get into a saved case.
                None => Some((
                    Path::new(name).strip_prefix(includes.as_ref()?).ok()?.display().to_string(),
                    0,
                )),
            }
        })?),
        Err(said) => Err(PLACE.replace_all(&said, relocate).into_owned()),
    })
}

fn source_name(index: usize) -> String {
    format!("source{index}.comp")
}

/// Runs the passes that a script asks for. It may name passes, and no files.
pub(super) fn optimize(words: &[u32], flags: &[&str]) -> anyhow::Result<Vec<u32>> {
    static PASS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(-Os?|--[a-z][a-z0-9-]*(=[\w:.-]+)?)$").unwrap());
    for flag in flags {
        ensure!(PASS.is_match(flag), "{} is not a pass of spirv-opt", quote(flag));
    }
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    fs::write(folder.path().join("in.spv"), binary::bytes_from_words(words))?;
    run(Command::new("spirv-opt").arg("in.spv").args(flags), "spirv-tools", folder.path())?
        .map_err(anyhow::Error::msg)
}
