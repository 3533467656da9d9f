//! The calls to naga itself.

use super::{VERSION, features};
use crate::{
    function::{Function, reply},
    kind::KnownKind,
};
use ::naga::{
    Module,
    back::{pipeline_constants, spv as writer},
    front::spv as reader,
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};
use assay_ir::binary::bytes_from_words;
use assay_oracle::target::{Response, Target};
use std::{error::Error, panic};

/// naga in this process, for a coverage-guided fuzzer. Only a worker survives its hangs.
pub fn in_process() -> anyhow::Result<Box<dyn Target>> {
    let features = features(&mut |words| Ok(reply(&mut answer, words).response))?;
    let mut info = KnownKind::Naga.info();
    (info.version, info.features) = (VERSION.into(), features);
    Ok(Function::boxed(info, answer))
}

/// For a worker, whose standard error gets the message of a panic.
pub(crate) fn respond(words: &[u32]) -> Response {
    panic::catch_unwind(|| answer(words)).unwrap_or_else(|_| Response::Crashed("panic".into()))
}

fn answer(words: &[u32]) -> Response {
    match translate(words) {
        Ok(output) => Response::Translated(bytes_from_words(&output)),
        Err(response) => response,
    }
}

fn translate(words: &[u32]) -> Result<Vec<u32>, Response> {
    let (module, info) = read_module(words)?;
    let [_, major, minor, _] = words.get(1).copied().unwrap_or_default().to_be_bytes();
    write_module(&module, &info, (major, minor))
}

/// With its specialization constants folded to their defaults.
pub(super) fn read_module(words: &[u32]) -> Result<(Module, ModuleInfo), Response> {
    // By default it would turn every position upside down, for a writer that turns it back.
    let reading = reader::Options { adjust_coordinate_space: false, ..Default::default() };
    let module = (reader::Frontend::new(words.iter().copied(), &reading).parse())
        .map_err(|error| refusal(&error))?;
    let info = validate(&module)?;
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, None, &Default::default())
            .map_err(|error| refusal(&error))?;
    Ok((module.into_owned(), info.into_owned()))
}

pub(super) fn validate(module: &Module) -> Result<ModuleInfo, Response> {
    (Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module))
        .map_err(|error| refusal(error.as_inner()))
}

pub(super) fn write_module(
    module: &Module,
    info: &ModuleInfo,
    lang_version: (u8, u8),
) -> Result<Vec<u32>, Response> {
    // The default flags depend on how naga was built.
    let options =
        writer::Options { lang_version, flags: writer::WriterFlags::empty(), ..Default::default() };
    writer::write_vec(module, info, &options, None).map_err(|error| refusal(&error))
}

/// naga says in so many words when something is beyond it. Any other error calls a valid module invalid.
pub(super) fn refusal(error: &dyn Error) -> Response {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let lower = message.to_lowercase();
    let admissions = ["unsupported", "not supported", "not implemented", "unimplemented"];
    match admissions.iter().any(|words| lower.contains(words)) {
        true => Response::Unsupported(message),
        false => Response::Refused(message),
    }
}
