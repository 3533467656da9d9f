//! What kind of file something is. Its contents decide, and then its extension.

use super::decode;
use assay_ir::PipelineStage;
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// Room for any licence and description before the first line that counts.
const HEAD_BYTES: usize = 64 << 10;

/// The extensions by which glslang tells stages apart.
pub(super) const GLSL_STAGES: [(&str, PipelineStage); 6] = [
    ("comp", PipelineStage::Compute),
    ("vert", PipelineStage::Vertex),
    ("tesc", PipelineStage::TessellationControl),
    ("tese", PipelineStage::TessellationEvaluation),
    ("geom", PipelineStage::Geometry),
    ("frag", PipelineStage::Fragment),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileFormat {
    Amber,
    VkScript,
    Binary,
    Assembly,
    Glsl(PipelineStage),
    Hlsl,
    OpenClC,
    Wgsl,
    /// GLSL of a stage that needs a script, or that we do not model.
    OtherStage,
}

impl FileFormat {
    pub fn of(path: &Path, bytes: &[u8]) -> Option<Self> {
        if assay_ir::binary::is_spirv(bytes) {
            return Some(Self::Binary);
        }
        let head = decode(&bytes[..bytes.len().min(HEAD_BYTES)]);
        Self::by_text(&head).or_else(|| Self::by_extension(path, &head))
    }

    fn by_text(head: &str) -> Option<Self> {
        if head.trim_start().starts_with("#!amber") {
            return Some(Self::Amber);
        }
        let first = head
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with(['#', ';']))?;
        let sections = [
            "[require]",
            "[comment]",
            "[test]",
            "[compute shader",
            "[vertex ",
            "[fragment shader",
            "[indices]",
        ];
        if sections.iter().any(|section| first.starts_with(section)) {
            return Some(Self::VkScript);
        }
        (first.split_whitespace().next() == Some("OpCapability")).then_some(Self::Assembly)
    }

    fn by_extension(path: &Path, head: &str) -> Option<Self> {
        Some(match extension(path).as_str() {
            "amber" | "vkscript" | "vk_shader_test" | "shader_test" => Self::VkScript,
            "spv" => Self::Binary,
            extension if extension.starts_with("spvasm") => Self::Assembly,
            "comp" => Self::Glsl(PipelineStage::Compute),
            "vert" => Self::Glsl(PipelineStage::Vertex),
            "frag" => Self::Glsl(PipelineStage::Fragment),
            "hlsl" => Self::Hlsl,
            "cl" => Self::OpenClC,
            "wgsl" => Self::Wgsl,
            "glsl" => Self::by_extension(Path::new(path.file_stem()?), head).or_else(|| {
                head.contains("local_size_").then_some(Self::Glsl(PipelineStage::Compute))
            })?,
            "geom" | "tesc" | "tese" | "mesh" | "task" | "rgen" | "rchit" | "rahit" | "rmiss"
            | "rint" | "rcall" => Self::OtherStage,
            _ => return None,
        })
    }
}

/// In lower case, and empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The vertex shader that goes with a fragment shader: `a.vert` beside `a.frag`, `a.vert.spv` beside `a.frag.spv`.
pub(super) fn vertex_shader_beside(path: &Path) -> Option<PathBuf> {
    let (stem, rest) = path.file_name()?.to_str()?.rsplit_once(".frag")?;
    let is_stage = rest.is_empty() || rest.starts_with('.');
    Some(path.with_file_name(format!("{stem}.vert{rest}"))).filter(|it| is_stage && it.is_file())
}

/// Whether a file that was found in a folder is one to run.
pub(super) fn is_input(path: &Path) -> bool {
    match extension(path).as_str() {
        "case" => return true,
        // `generate` writes each case's module beside it.
        "spv" if path.with_extension("case").is_file() => return false,
        _ => {}
    }
    let mut head = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head));
    // A file that cannot be read may be anything, and is reported when it is loaded.
    read.is_err() || FileFormat::of(path, &head).is_some()
}

pub(super) fn is_named_as_input(path: &Path) -> bool {
    extension(path) == "case" || FileFormat::by_extension(path, "").is_some()
}
