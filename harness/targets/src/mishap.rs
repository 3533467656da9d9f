//! Tells a failure of the machine from one of the compiler.

use super::{
    kind::KnownKind,
    worker::{messages::end_of, os},
};
use assay_oracle::target::{Reply, Response, TargetInfo};
use regex::Regex;
use signal_hook::consts::SIGABRT;
use std::{
    io::{self, Write},
    path::Path,
    sync::LazyLock,
};

/// With less room than this besides the module's own, a failure of a compiler that uses files proves nothing.
const SPARE_BYTES: u64 = 4 << 20;
/// How much a module may grow in a tool.
const GROWTH: u64 = 16;
/// A full file system cuts a file at a multiple of this.
const BLOCK_BYTES: usize = 512;
/// The last word of a module.
const FUNCTION_END: u32 = 1 << 16 | assay_ir::spirv::Op::FunctionEnd as u32;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static NO_ROOM: LazyLock<Regex> =
    LazyLock::new(|| pattern("No space left on device|Disk quota exceeded"));

/// The words of Vulkan, OpenCL, the C library, C++, LLVM, Rust and Python, and the kernel's way to
/// take memory back.
static SHORTAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ERROR_OUT_OF_(HOST|DEVICE)_MEMORY | ERROR_TOO_MANY_OBJECTS
        | CL_OUT_OF_(RESOURCES|HOST_MEMORY) | CL_MEM_OBJECT_ALLOCATION_FAILURE
        | Cannot\ allocate\ memory | Too\ many\ open\ files | Resource\ temporarily\ unavailable
        | [Cc]annot\ fork | failed\ to\ map\ segment
        | std::bad_alloc | [Oo]ut\ of\ memory | memory\ allocation\ of\ \d+\ bytes\ failed | MemoryError
        | killed\ by\ SIGKILL",
    )
});

/// What Mesa prints before it ends a process whose context a reset has taken.
static RESET: LazyLock<Regex> = LazyLock::new(|| {
    pattern("context is lost|CS has been rejected|Failed to submit batchbuffer: Input/output error")
});

/// Libraries in which the caller's fault shows: the language's own, allocators and sanitizers.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^lib(c|m|pthread|stdc\+\+|gcc_s|(a|hwa|l|t|ub)san|clang_rt)[.-]|malloc")
});

/// Why a job's outcome may say nothing of the compiler.
#[derive(Debug)]
pub(super) enum Mishap {
    Disk(io::Error),
    /// Of memory, processes or the like. A compiler can also bring it on by itself.
    Shortage(String),
    /// A crash in this preloaded library.
    Shim(String),
}

impl Mishap {
    /// `preloaded` is the worker's `LD_PRELOAD`.
    pub fn behind(
        outcome: &anyhow::Result<Reply>,
        info: &TargetInfo,
        preloaded: &str,
        module_bytes: usize,
    ) -> Option<Self> {
        let said = match outcome {
            Ok(reply) => words_of_failure(reply)?,
            Err(error) => format!("{error:#}"),
        };
        if let Some(line) = line_with(&NO_ROOM, &said) {
            return Some(Self::Disk(io::Error::new(io::ErrorKind::StorageFull, line)));
        }
        // `spirv-opt` says nothing when it cannot write.
        if matches!(
            KnownKind::of(info),
            Some(KnownKind::SpirvOpt | KnownKind::Cmd | KnownKind::Chain | KnownKind::OpenCl)
        ) && let Err(error) = check_room(SPARE_BYTES + GROWTH * module_bytes as u64)
        {
            return Some(Self::Disk(error));
        }
        let is_compiler = |library| info.library.as_deref().map(file_name) == Some(library);
        let shim = crashed_library(&said).filter(|&library| {
            !is_compiler(library) && preloaded.split([':', ' ']).any(|it| file_name(it) == library)
        });
        (shim.map(|library| Self::Shim(library.into())))
            .or_else(|| line_with(&SHORTAGE, &said).map(Self::Shortage))
    }

    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Disk(error) => anyhow::Error::new(error).context(format!(
                "the compiler has no room for its files (TMPDIR is {})",
                std::env::temp_dir().display()
            )),
            Self::Shortage(words) => anyhow::anyhow!(
                "the machine is short of memory or resources ({words}): free some, or give a smaller --jobs"
            ),
            Self::Shim(library) => {
                anyhow::anyhow!("the preloaded {library} crashed, which is no part of the compiler")
            }
        }
    }
}

/// Whether the compiler failed for want of something that other jobs may have held.
pub fn tells_of_shortage(reply: &Reply) -> bool {
    words_of_failure(reply).is_some_and(|said| SHORTAGE.is_match(&said))
}

/// Whether the driver says that the device was reset.
pub fn tells_of_reset(reply: &Reply) -> bool {
    reply.response == Response::DeviceLost
        || matches!(reply.response, Response::Crashed(_)) && RESET.is_match(end_of(&reply.stderr))
}

/// Whether the driver ended its process and named no assertion, as one may after a reset.
pub fn is_bare_abort(reply: &Reply) -> bool {
    let Response::Crashed(how) = &reply.response else { return false };
    let is_exit = how.strip_prefix("exit status ").is_some_and(|code| code.parse::<u8>().is_ok());
    is_exit || *how == os::killed_by(SIGABRT)
}

/// All that the compiler said, unless it did its job.
fn words_of_failure(reply: &Reply) -> Option<String> {
    let ending = match &reply.response {
        Response::Refused(ending) | Response::Crashed(ending) => ending,
        Response::Translated(bytes) if may_be_cut(bytes) => "",
        Response::TimedOut => "",
        _ => return None,
    };
    Some(format!("{ending}\n{}", end_of(&reply.stderr)))
}

fn may_be_cut(module: &[u8]) -> bool {
    module.len().is_multiple_of(BLOCK_BYTES) || !module.ends_with(&FUNCTION_END.to_le_bytes())
}

fn line_with(pattern: &Regex, text: &str) -> Option<String> {
    text.lines().find(|line| pattern.is_match(line)).map(|line| line.trim().to_owned())
}

/// Only a write tells of every limit: blocks, inodes and quotas.
fn check_room(bytes: u64) -> io::Result<()> {
    if os::file_size_limit() < bytes {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    tempfile::tempfile()?.write_all(&vec![0; bytes as usize])
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The innermost library of a crashed worker's stack, below our own signal handler.
fn crashed_library(printed: &str) -> Option<&str> {
    let frames = printed.lines().filter_map(|line| line.strip_suffix(']')?.rsplit_once("[0x"));
    let mut libraries =
        frames.map(|(place, _)| file_name(place.rsplit_once('(').map_or("", |(path, _)| path)));
    libraries.next()?;
    libraries.find(|library| !RUNTIME.is_match(library)).filter(|library| !library.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_belongs_to_the_innermost_library_that_is_no_runtime() {
        let library = |frames: &str| {
            let handler = "noise\nspirv-assay(+0x7b)[0x557b]\n/lib/libc.so.6(+0x3c)[0x7f3c]";
            crashed_library(&format!("{handler}\n{frames}")).map(String::from)
        };
        let (shim, driver) = ("/a b/libshim.so(ioctl+0x2a)[0x7f2a]\n", "libvk.so(+0x8) [0x7f08]\n");
        let abort = "/lib/libc.so.6(abort+0xd3)[0x7fd3]\n/lib/libasan.so.8(+0x1)[0x7f01]\n";
        assert_eq!(library(&format!("{abort}{shim}{driver}")).unwrap(), "libshim.so");
        assert_eq!(library(&format!("{abort}{driver}{shim}")).unwrap(), "libvk.so");
        assert_eq!(library(&format!("[0x7f0e4a]\n{shim}")), None);
    }
}
