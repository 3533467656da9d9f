//! The targets for our readers of each format. An error is a good answer; a panic or a changed meaning is not.

use assay_ir::{
    binary::words_from_bytes,
    text::{assemble, disassemble},
};
use spirv_assay::{
    Error, Result,
    case::Case,
    features::{Environment, Features, Version},
    generate,
    judge::{self, JudgeOptions},
    read,
};
use std::{env, fs, path::Path, sync::LazyLock};

/// Enough to reach every instruction of a small module, and little enough for an endless loop.
const OPTIONS: JudgeOptions = JudgeOptions::with_fuel(100_000);

/// Generated IR to binary, to text and back.
pub fn roundtrip(bytes: &[u8]) {
    static EVERYTHING: LazyLock<[Features; 2]> =
        LazyLock::new(|| [Environment::Vulkan, Environment::OpenCl].map(Features::everything));
    let case = generate::for_fuzzer(bytes, &*EVERYTHING);
    let survives = || {
        for module in &case.modules {
            survives_writing(&module.words)?;
        }
        require(Case::parse(&case.to_toml()?)? == case, "the case file reads back as another case")
    };
    if let Err(error) = survives() {
        let prefix =
            env::args().find_map(|word| word.strip_prefix("-artifact_prefix=").map(String::from));
        let path = format!("{}{}.case", prefix.unwrap_or_default(), case.name);
        let saved = case.save(path.as_ref());
        panic!("{error:#}\nSaving the case as {path}: {saved:?}");
    }
}

fn require(holds: bool, complaint: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::msg(complaint)) }
}

/// What we write of a valid module is valid, and comes back from text word for word.
fn survives_writing(words: &[u32]) -> Result<()> {
    let module = assay_ir::read(words)?;
    let written = assay_ir::write(&module);
    assay_ir::read(&written)?;
    let assembled = assemble(&disassemble(&written)?, module.version)?;
    require(assembled == written, "the text assembles to other words")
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
    with_file("baseline.csv", bytes, |path| drop(read::baseline(path, "vulkan")));
}

pub fn conversions(bytes: &[u8]) {
    drop(read::conversions(bytes));
}

fn import_and_run(name: &str, bytes: &[u8]) {
    with_file(name, bytes, |path| {
        if let Ok(case) = read::case(path, &OPTIONS) {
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
