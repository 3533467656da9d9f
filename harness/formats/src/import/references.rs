//! Which files a case is made from, found without compiling it.

use super::{
    amber, decode,
    file_format::{FileFormat, vertex_shader_beside},
    read_bytes,
};
use regex::Regex;
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// The file itself, and those that it names. Only plain files are listed, since
/// a pipe can be read only once.
pub fn files_read_for(path: &Path) -> Vec<PathBuf> {
    let pair = [path.to_owned()].into_iter().chain(vertex_shader_beside(path));
    pair.flat_map(|file| with_those_named(&file)).collect()
}

fn with_those_named(path: &Path) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let bytes = contents(path);
    let named = match FileFormat::of(path, &bytes) {
        Some(FileFormat::Amber) => {
            amber::files_named(&decode(&bytes)).map(|name| folder.join(name)).collect()
        }
        Some(FileFormat::Glsl(_) | FileFormat::Hlsl | FileFormat::OpenClC) => {
            includes(path, folder)
        }
        _ => Vec::new(),
    };
    let all = [path.to_owned()].into_iter().chain(named);
    all.filter(|file| file.is_file()).collect()
}

/// What cannot be read names nothing, and is reported when it is loaded.
fn contents(path: &Path) -> Vec<u8> {
    path.is_file().then(|| read_bytes(path).ok()).flatten().unwrap_or_default()
}

/// A compiler looks beside each file on the way to an `#include`, and so in `folder` too.
fn includes(shader: &Path, folder: &Path) -> Vec<PathBuf> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"#\s*include\s*["<]([^">\n]+)"#).expect("the pattern is valid")
    });
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = vec![(shader.to_owned(), vec![folder.to_owned()])];
    while let Some((file, folders)) = pending.pop() {
        for include in INCLUDE.captures_iter(&decode(&contents(&file))) {
            for header in folders.iter().map(|folder| folder.join(&include[1])) {
                if fs::canonicalize(&header).is_ok_and(|real| seen.insert(real)) {
                    let folders =
                        folders.iter().cloned().chain(header.parent().map(Path::to_owned));
                    pending.push((header.clone(), folders.collect()));
                    found.push(header);
                }
            }
        }
    }
    found
}
