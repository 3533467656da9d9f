//! A shader in any language, as a module that has passed the checker.

use super::{
    Unsupported, decode, hlsl, opencl_c, quote,
    tools::{self, Dialect, Outcome},
    wgsl,
};
use anyhow::{Context, anyhow};
use assay_ir::{Checked, PipelineStage, Place, Version, binary, text};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language<'a> {
    /// With the folder that `#include` looks in, if it may be used.
    Glsl {
        includes: Option<&'a Path>,
        stage: PipelineStage,
    },
    Hlsl {
        includes: Option<&'a Path>,
        entry: &'a str,
    },
    OpenClC {
        includes: &'a Path,
    },
    Wgsl,
    Assembly,
    /// Bytes, as hexadecimal numbers.
    HexBytes,
    /// Words, as hexadecimal numbers.
    HexWords,
    Binary,
}

/// A file, or a part of one.
pub(super) struct ShaderSource<'a> {
    pub file: &'a str,
    pub first_line: u32,
    pub bytes: &'a [u8],
}

#[derive(Clone)]
pub(super) struct Shader {
    pub name: String,
    pub words: Vec<u32>,
    pub module: Checked,
    /// See `Imported::name_source_lines`.
    pub with_lines: Option<Vec<u32>>,
}

/// An error of the IR, as one that says whether the module is only unsupported.
fn classify(error: assay_ir::Error) -> anyhow::Error {
    if error.is_unsupported() { Unsupported(error.to_string()).into() } else { error.into() }
}

impl Shader {
    pub fn from_words(name: &str, words: Vec<u32>) -> anyhow::Result<Self> {
        let module = assay_ir::read(&words).map_err(classify)?;
        Ok(Self { name: name.to_owned(), words, module, with_lines: None })
    }

    /// Only GLSL may have several sources. Text gets the first version of SPIR-V that it is valid in,
    /// from `oldest` on, or else from what its own `; Version:` comment says.
    pub fn build(
        name: &str,
        language: Language,
        sources: &[ShaderSource],
        oldest: Option<Version>,
    ) -> anyhow::Result<Self> {
        let source = &sources[0];
        let first = oldest.unwrap_or(Version::v1(0));
        let glslang = |dialect, includes| {
            Self::compile(name, "glslangValidator", first, |version| {
                tools::glslang(dialect, sources, includes, version)
            })
        };
        let bytes = match language {
            Language::Glsl { includes, stage } => return glslang(Dialect::Glsl(stage), includes),
            Language::Hlsl { includes, entry } => {
                let hlsl = |has_registers_apart| {
                    glslang(Dialect::Hlsl { entry, has_registers_apart }, includes)
                };
                let shader = hlsl(false)?;
                // A script says for itself what each binding is.
                let is_clashing = includes.is_some() && hlsl::shares_a_binding(&shader.module);
                return if is_clashing { hlsl(true) } else { Ok(shader) };
            }
            Language::OpenClC { includes } => {
                let words = opencl_c::compile(source, includes)?;
                return Self::compile(name, "llvm-spirv", first, |version| {
                    Ok(Ok(binary::with_version(words.clone(), version)))
                });
            }
            Language::Wgsl => {
                return Self::compile(name, "naga", first, |version| {
                    wgsl::compile(source, version)
                });
            }
            Language::Assembly => return Self::assemble(name, source, oldest),
            Language::HexBytes => &hexadecimal(source, 1)?,
            Language::HexWords => &hexadecimal(source, 4)?,
            Language::Binary => source.bytes,
        };
        Self::from_words(name, binary::words_from_bytes(bytes)?)
    }

    fn compile(
        name: &str,
        program: &str,
        mut version: Version,
        compile_for: impl Fn(Version) -> anyhow::Result<Outcome>,
    ) -> anyhow::Result<Self> {
        loop {
            let error = match compile_for(version)? {
                Ok(words) => match Self::from_words(name, words) {
                    Err(error)
                        if error
                            .downcast_ref()
                            .is_some_and(assay_ir::Error::wants_later_version) =>
                    {
                        error
                    }
                    done => return done.with_context(|| format!("in what {program} made of it")),
                },
                Err(said) if said.to_ascii_lowercase().replace('-', "").contains("spirv") => {
                    anyhow!(said)
                }
                Err(said) => return Err(anyhow!(said)),
            };
            if version == Version::LATEST {
                return Err(error);
            }
            // No language asks for anything that came between 1.0 and 1.3.
            version = Version::v1((version.minor + 1).max(3));
        }
    }

    fn assemble(
        name: &str,
        source: &ShaderSource,
        oldest: Option<Version>,
    ) -> anyhow::Result<Self> {
        let in_file = |error: assay_ir::Error| match error.place() {
            Some(Place::Line(line)) => {
                classify(error.at(Place::Line(line + source.first_line - 1)))
            }
            _ => classify(error),
        };
        let assembly = decode(source.bytes);
        let mut version =
            oldest.or_else(|| text::declared_version(&assembly)).unwrap_or(Version::v1(0));
        let mut assembly = text::assemble_with_lines(&assembly, version).map_err(in_file)?;
        loop {
            match assay_ir::read(&assembly.words) {
                Ok(module) => {
                    let with_lines = assembly.with_source_lines(source.file, source.first_line);
                    return Ok(Self {
                        name: name.to_owned(),
                        words: assembly.words,
                        module,
                        with_lines,
                    });
                }
                Err(error) if error.wants_later_version() && version < Version::LATEST => {
                    version = Version::v1(version.minor + 1);
                    assembly.set_version(version);
                }
                Err(error) => return Err(in_file(assembly.locate(error))),
            }
        }
    }
}

/// The little-endian bytes of numbers that are each `width` bytes wide.
fn hexadecimal(source: &ShaderSource, width: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (line, text) in (source.first_line..).zip(decode(source.bytes).lines()) {
        for word in text.split('#').take(1).flat_map(str::split_whitespace) {
            let number = u64::from_str_radix(word.trim_start_matches("0x"), 16)
                .ok()
                .filter(|number| number >> (8 * width) == 0);
            let number = number.with_context(|| {
                format!("line {line}: {} is not {} bits in hexadecimal", quote(word), 8 * width)
            })?;
            bytes.extend(&number.to_le_bytes()[..width]);
        }
    }
    Ok(bytes)
}
