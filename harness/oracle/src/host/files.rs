//! Reading text, and writing files that no reader sees half of.

use super::{
    room,
    stored::{Header, Stored},
};
use anyhow::{Context, bail, ensure};
use serde::Serialize;
use std::{
    fs::{self, File, Metadata, Permissions},
    io::{BufWriter, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_at_most(path: &Path, limit: u64, limit_in_words: &str) -> anyhow::Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let too_long = || format!("{} is too long: the limit for {limit_in_words}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    let length = file.metadata().with_context(unreadable)?.len();
    ensure!(length <= limit, too_long());
    let mut bytes = room::with(length as usize, || Ok(Vec::with_capacity(length as usize)))?;
    // A pipe has no length to ask for.
    file.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(bytes.len() as u64 <= limit, too_long());
    Ok(bytes)
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// Makes or replaces a file in one step. A link to it, its mode and its owner stay as they are, and
/// a pipe or a device is written into.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Like [`write`], for contents that are too long to hold in memory.
pub fn write_with(path: &Path, fill: impl Fill) -> anyhow::Result<()> {
    store(path, fill, |_| Ok(()))
}

/// Like [`write`], for a file that cannot be made again: a crash of the machine leaves the old
/// contents or the new.
pub fn write_synced(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    store(path, |file| Ok(file.write_all(bytes.as_ref())?), File::sync_all)
}

pub trait Fill: FnOnce(&mut BufWriter<&File>) -> anyhow::Result<()> {}

impl<F: FnOnce(&mut BufWriter<&File>) -> anyhow::Result<()>> Fill for F {}

/// `settle` is given the draft before it is renamed, and its folder afterwards.
fn store(
    path: &Path,
    fill: impl Fill,
    settle: fn(&File) -> std::io::Result<()>,
) -> anyhow::Result<()> {
    let pour = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        anyhow::Ok(writer.flush()?)
    };
    let attempt = || {
        let old = fs::metadata(path).ok();
        let Some(place) =
            follow_links(path)?.filter(|_| old.as_ref().is_none_or(Metadata::is_file))
        else {
            return pour(&File::options().append(true).open(path)?);
        };
        let folder = folder_of(&place);
        // The umask narrows these permissions, as it does for any new file.
        let mode = old.as_ref().map_or(Permissions::from_mode(0o666), Metadata::permissions);
        let draft =
            tempfile::Builder::new().prefix(DRAFT_PREFIX).permissions(mode).tempfile_in(folder)?;
        pour(draft.as_file())?;
        if let Some(old) = old {
            // Only root may give a file away, and some file systems have neither owners nor modes.
            let _ = fchown(draft.as_file(), None, Some(old.gid()));
            let _ = fchown(draft.as_file(), Some(old.uid()), None);
            let _ = draft.as_file().set_permissions(old.permissions());
        }
        settle(draft.as_file())?;
        draft.persist(&place).map_err(|failure| failure.error)?;
        File::open(folder).map_or(Ok(()), |folder| Ok(settle(&folder)?))
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// The name that a path ends at, whether or not a file has it yet. `None` for one such as
/// `/dev/stdout`, which stands for a file that is open already.
fn follow_links(path: &Path) -> anyhow::Result<Option<PathBuf>> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let Ok(next) = fs::read_link(&path) else { return Ok(Some(path)) };
        let folder = folder_of(&path).canonicalize()?;
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        path = folder.join(next);
    }
    bail!("its symbolic links go round in a circle")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// Refuses an output that is one of the inputs, under whatever name.
pub fn protect_inputs(
    output: &Path,
    inputs: impl IntoIterator<Item: AsRef<Path>>,
) -> anyhow::Result<()> {
    let identity = |path: &Path| {
        fs::metadata(path).ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    let Some(written) = identity(output) else { return Ok(()) };
    for input in inputs {
        ensure!(
            identity(input.as_ref()) != Some(written),
            "writing {} would overwrite the input {}: name another place",
            output.display(),
            input.as_ref().display()
        );
    }
    Ok(())
}

/// Whether the names that we give files and folders may have it.
pub fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

/// Starts the name of a file that is still being written.
pub const DRAFT_PREFIX: &str = ".draft-";

pub fn create_folder(path: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Copies a file in one step, and makes the folders above the copy.
pub fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    let mut source = File::open(from).with_context(|| format!("cannot read {}", from.display()))?;
    create_folder(to.parent().unwrap_or(Path::new("")))?;
    write_with(to, |file| Ok(std::io::copy(&mut source, file).map(drop)?))
}

/// Reads a JSON file, unless its `format` says that a later version wrote it.
pub fn read_json<T: Stored>(path: &Path) -> anyhow::Result<T> {
    let text = read_text(path)?;
    let damaged = || format!("{} is damaged", path.display());
    serde_json::from_str::<Header>(&text).with_context(damaged)?.admit::<T>(path.display())?;
    serde_json::from_str(&text).with_context(damaged)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// `None` for JSON that is cut short or garbled, as a death of the machine can leave it.
pub fn unless_damaged<T>(read: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match read {
        Err(error) if error.is::<serde_json::Error>() => Ok(None),
        read => read.map(Some),
    }
}
