//! SPIR-V assembly, in the syntax of `spirv-as` and `spirv-dis`.

mod assemble;
mod disassemble;
mod lexer;
mod lines;
mod names;
mod number;

pub use assemble::{Assembly, assemble, assemble_with_lines};
pub use disassemble::{Line, disassemble, listing};
pub use lines::move_source_lines;

use crate::Version;

/// The version in a `; Version: 1.3` comment before the first instruction.
pub fn declared_version(text: &str) -> Option<Version> {
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    let mut comments = lines.map_while(|line| line.strip_prefix(';'));
    let version = comments.find_map(|comment| comment.trim_start().strip_prefix("Version:"))?;
    version.trim().parse().ok()
}
