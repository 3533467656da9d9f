//! Tells one build of a tool from another, since a tool need not have a version.

use sha2::{Digest, Sha256};
use std::{fs, os::unix::fs::PermissionsExt, path::Path};

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const SCRIPT_EXTENSIONS: [&str; 11] =
    ["sh", "bash", "py", "pl", "rb", "js", "mjs", "lua", "jar", "wasm", "so"];

/// Of a command's program and of the code among its arguments, whose paths start from `folder`.
/// Other files are left out: the tool may write them, as it would a log.
pub(super) fn of_command(words: &[String], folder: &Path) -> String {
    let mut hasher = Sha256::new();
    let mut follows_shell = false;
    for (index, word) in words.iter().enumerate() {
        let value = word.split_once('=').filter(|_| word.starts_with('-'));
        let path = folder.join(value.map_or(word.as_str(), |(_, value)| value));
        if let Some(code) = code_in(&path, index == 0 || follows_shell) {
            hasher.update(Sha256::digest(code));
        }
        follows_shell = SHELLS.iter().any(|shell| path.ends_with(shell))
            || follows_shell && word.starts_with('-');
    }
    hex(&hasher.finalize())
}

pub(super) fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn code_in(path: &Path, is_run: bool) -> Option<Vec<u8>> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let is_code = is_run
        || metadata.permissions().mode() & 0o111 != 0
        || path.extension().is_some_and(|end| SCRIPT_EXTENSIONS.iter().any(|known| end == *known));
    is_code.then(|| fs::read(path).ok())?
}
