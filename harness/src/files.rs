//! Reading text, and writing files that no reader sees half of.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    fs::{self, File, Permissions},
    io::{BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Makes or replaces a file in one step.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Like [`write`], for contents that are too long to hold in memory.
pub fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let attempt = || {
        // The umask narrows these permissions, as it does for any new file.
        let draft = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(Path::new("")))?;
        let mut writer = BufWriter::new(draft.as_file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);
        draft.persist(path).map_err(|failure| failure.error)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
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

/// The `format` of the JSON files of runs and baselines.
pub const FORMAT: u32 = 1;

/// Reads a JSON file, unless its `format` says that another version wrote it.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let text = read_text(path)?;
    let damaged = || format!("{} is damaged", path.display());
    let Head { format } = serde_json::from_str(&text).with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "{} has format {format}, and this version of spirv-assay reads format {FORMAT}",
        path.display()
    );
    serde_json::from_str(&text).with_context(damaged)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}
