//! OpenCL C, through `clang` and `llvm-spirv`.

use super::{
    decode,
    shader::ShaderSource,
    tools::{self, Workshop},
};
use anyhow::anyhow;
use assay_ir::text;
use std::{path::Path, process::Command};

const SOURCE: &str = "source.cl";
const PACKAGES: &str = "clang and llvm-spirv of one release (Debian's clang-15 and llvm-spirv-15)";
/// The releases of LLVM whose programs may carry their number.
const RELEASES: std::ops::RangeInclusive<u32> = 14..=30;

/// Unoptimised, so that the module does what the source says, undefined behaviour included.
/// Without the GNU rule, an `inline` function would then have no body.
const FLAGS: &str = "-c -target spir64 -emit-llvm -O0 -Xclang -disable-O0-optnone -fgnu89-inline \
    -gline-tables-only -fdebug-compilation-dir=. -w -o source.bc";

/// A translator reads only the bitcode of its own release, and of older ones.
fn programs() -> [String; 2] {
    let pair = |suffix: String| ["clang", "llvm-spirv"].map(|name| format!("{name}{suffix}"));
    let mut pairs = RELEASES.rev().map(|release| pair(format!("-{release}")));
    (pairs.find(|pair| pair.iter().all(|name| which::which(name).is_ok())))
        .unwrap_or_else(|| pair(String::new()))
}

/// `includes` is the folder that `#include` looks in.
pub(super) fn compile(source: &ShaderSource, includes: &Path) -> anyhow::Result<Vec<u32>> {
    let [clang, translator] = programs();
    let workshop = Workshop::with(&[(SOURCE, decode(source.bytes).as_bytes())])?;
    let includes = std::path::absolute(includes.join("."))?;
    let compile_as = |standard: &str| {
        let mut command = Command::new(&clang);
        command.args(FLAGS.split(' ')).args([standard, SOURCE, "-I"]).arg(&includes);
        workshop.run(&mut command, PACKAGES)
    };
    // Later versions make pointers generic, which not every device can take.
    if compile_as("-cl-std=CL1.2")?.is_err() {
        compile_as("-cl-std=CL3.0")?.map_err(|said| anyhow!(said.replace(SOURCE, source.file)))?;
    }
    let mut command = Command::new(translator);
    command.args(["--spirv-max-version=1.3", "source.bc", "-o", tools::OUTPUT]);
    let words = workshop.module(&mut command, PACKAGES)?.map_err(anyhow::Error::msg)?;
    let moved = |name: &str| match Path::new(name).file_name()? == SOURCE {
        true => Some((source.file.to_owned(), 0)),
        false => tools::included(name, &includes),
    };
    Ok(text::move_source_lines(&assay_ir::without_unused(&words)?, moved)?)
}
