//! WGSL, through the program `naga`.

use super::{
    decode,
    shader::ShaderSource,
    tools::{OUTPUT, Outcome, Workshop},
    unsupported,
};
use assay_ir::{Version, text};
use std::process::Command;

const SOURCE: &str = "source.wgsl";
/// WGSL defines an access out of bounds, so the module must too.
const BOUNDS: &str = "--index-bounds-check-policy Restrict --buffer-bounds-check-policy Restrict \
    --image-load-bounds-check-policy Restrict";

pub(super) fn compile(source: &ShaderSource, version: Version) -> anyhow::Result<Outcome> {
    let code = decode(source.bytes);
    if !["@compute", "@vertex", "@fragment"].iter().any(|stage| code.contains(stage)) {
        return Err(unsupported("WGSL with no entry point"));
    }
    let workshop = Workshop::with(&[(SOURCE, code.as_bytes())])?;
    let mut command = Command::new("naga");
    command.env("NO_COLOR", "1").args(BOUNDS.split(' '));
    command.args(["-g", "--spirv-version", &version.to_string(), SOURCE, OUTPUT]);
    let moved = |name: &str| (name == SOURCE).then(|| (source.file.to_owned(), 0));
    Ok(match workshop.module(&mut command, "naga (cargo install naga-cli)")? {
        Ok(words) => Ok(assay_ir::without_idle_layouts(&text::move_source_lines(&words, moved)?)?),
        Err(said) => Err(said.replace(SOURCE, source.file)),
    })
}
