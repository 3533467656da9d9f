//! Our readers of each format. An error is a good answer; a panic or a changed meaning is not.

use super::{draw, fail};
use crate::input;
use crate::{baseline::Baseline, eval};
use anyhow::ensure;
use assay_formats::import;
use assay_generate::inputs::Inputs;
use assay_ir::{
    Environment, Features, Version,
    binary::words_from_bytes,
    text::{assemble, disassemble},
};
use assay_oracle::{
    case::Case,
    judge::{self, JudgeOptions},
};
use std::{fs, path::Path, sync::LazyLock};

/// Enough to reach every instruction of a small module, and little enough for an endless loop.
const OPTIONS: JudgeOptions = JudgeOptions::with_fuel(100_000);

/// Generated IR to binary, to text and back.
pub fn roundtrip(bytes: &[u8]) {
    static EVERYTHING: LazyLock<[Features; 2]> =
        LazyLock::new(|| [Environment::Vulkan, Environment::OpenCl].map(Features::everything));
    let case = draw(bytes, &*EVERYTHING);
    let survives = || {
        for module in &case.modules {
            survives_writing(&module.words)?;
        }
        ensure!(Case::parse(&case.to_toml()?)? == case, "the case file reads back as another case");
        Ok(())
    };
    survives().unwrap_or_else(|error: anyhow::Error| fail(&case, &format!("{error:#}")));
}

/// What we write of a valid module is valid, and comes back from text word for word.
fn survives_writing(words: &[u32]) -> anyhow::Result<()> {
    let module = assay_ir::read(words)?;
    let written = assay_ir::write(&module);
    assay_ir::read(&written)?;
    ensure!(
        assemble(&disassemble(&written)?, module.version)? == written,
        "the text assembles to other words"
    );
    Ok(())
}

pub fn binary(bytes: &[u8]) {
    let Ok(words) = words_from_bytes(bytes) else { return };
    drop(disassemble(&words));
    if assay_ir::read(&words).is_ok() {
        survives_writing(&words).expect("a module that was read can be written");
        import_and_run("module.spv", bytes);
    }
}

pub fn assembly(bytes: &[u8]) {
    if let Ok(words) = assemble(&String::from_utf8_lossy(bytes), Version::LATEST) {
        binary(&assay_ir::binary::bytes_from_words(&words));
    }
}

pub fn case(bytes: &[u8]) {
    import_and_run("input.case", bytes);
}

pub fn amber(bytes: &[u8]) {
    import_and_run("script.amber", &[b"#!amber\n", bytes].concat());
}

pub fn vkscript(bytes: &[u8]) {
    import_and_run("script.vkscript", bytes);
}

pub fn baseline(bytes: &[u8]) {
    with_file("baseline.csv", bytes, |path| drop(Baseline::load(path)));
}

pub fn conversions(bytes: &[u8]) {
    if let Ok(sheet) = eval::Sheet::read(bytes.to_vec()) {
        drop((sheet.answered(None), sheet.notes(), sheet.differences()));
    }
}

fn import_and_run(name: &str, bytes: &[u8]) {
    with_file(name, bytes, |path| {
        if let Ok(import::Imported { case, .. }) =
            input::load_alone(path, &Inputs::default(), None, &OPTIONS)
        {
            drop(judge::reference(&case, &Features::everything(case.environment), &OPTIONS));
        }
    });
}

fn with_file(name: &str, bytes: &[u8], read: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join(name);
    fs::write(&path, bytes).expect("the temporary folder is writable");
    read(&path);
}
