//! naga as a step of a chain: from SPIR-V to WGSL or GLSL, and from WGSL to SPIR-V.

use super::linked::{read_module, refusal, validate, write_module};
use ::naga::{
    Module,
    back::{glsl, wgsl},
    compact::{KeepUnused, compact},
    valid::{ModuleInfo, ValidationFlags, Validator},
};
use anyhow::{Context, bail};
use assay_ir::binary::{bytes_from_words, words_from_bytes};
use assay_oracle::{host::files, target::Response};
use std::path::Path;

/// What WGSL is written as. It has every feature that the module before it may have had.
const VERSION: (u8, u8) = (1, 6);
const GLSL_VERSION: glsl::Version = glsl::Version::Desktop(460);

/// The files' extensions say what they hold. `entry` is the only entry point to keep.
pub fn convert(input: &Path, output: &Path, entry: Option<&str>) -> anyhow::Result<()> {
    let extension = |path: &Path| path.extension().unwrap_or_default().display().to_string();
    let read = match &*extension(input) {
        "spv" => read_module(&words_from_bytes(&files::read(input)?)?),
        "wgsl" => read_wgsl(&files::read_text(input)?),
        _ => bail!("naga reads .spv and .wgsl files here"),
    };
    let write = match &*extension(output) {
        "spv" => |module: &_, info: &_| Ok(bytes_from_words(&write_module(module, info, VERSION)?)),
        "wgsl" => write_wgsl,
        "glsl" => write_glsl,
        _ => bail!("naga writes .spv, .wgsl and .glsl files here"),
    };
    let written = read.and_then(|(mut module, mut info)| {
        if let Some(entry) = entry.filter(|_| module.entry_points.len() > 1) {
            module.entry_points.retain(|it| it.name == entry);
            compact(&mut module, KeepUnused::No);
            info = validate(&module)?;
        }
        write(&module, &info)
    });
    match written {
        Ok(bytes) => files::write(output, bytes).context("naga's output"),
        Err(Response::Unsupported(what)) => bail!("unsupported: {what}"),
        Err(Response::Refused(why)) => bail!(why),
        Err(other) => bail!("{other:?}"),
    }
}

fn read_wgsl(text: &str) -> Result<(Module, ModuleInfo), Response> {
    let module = ::naga::front::wgsl::parse_str(text).map_err(|error| {
        Response::Refused(error.emit_to_string(text).replacen("error: ", "", 1))
    })?;
    validate(&module).map(|info| (module, info))
}

fn write_wgsl(module: &Module, info: &ModuleInfo) -> Result<Vec<u8>, Response> {
    let text = wgsl::write_string(module, info, wgsl::WriterFlags::empty());
    text.map(String::into_bytes).map_err(|error| refusal(&error))
}

fn write_glsl(module: &Module, info: &ModuleInfo) -> Result<Vec<u8>, Response> {
    // The writer takes it for granted that its caller has checked this.
    (Validator::new(ValidationFlags::all(), glsl::supported_capabilities()).validate(module))
        .map_err(|error| match refusal(error.as_inner()) {
            Response::Refused(what) => Response::Unsupported(what),
            other => other,
        })?;
    let [entry] = &module.entry_points[..] else {
        return Err(Response::Refused("GLSL has one entry point: name it with --entry".into()));
    };
    let options = glsl::Options {
        version: GLSL_VERSION,
        writer_flags: glsl::WriterFlags::empty(),
        ..Default::default()
    };
    let (shader_stage, entry_point) = (entry.stage, entry.name.clone());
    let pipeline = glsl::PipelineOptions { shader_stage, entry_point, multiview: None };
    let mut text = String::new();
    glsl::Writer::new(&mut text, module, info, &options, &pipeline, Default::default())
        .and_then(|mut writer| writer.write())
        .map_err(|error| refusal(&error))?;
    Ok(text.into_bytes())
}
