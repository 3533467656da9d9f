//! The findings that have another's cause. Each keeps its whole folder, inside that one's.

use super::{
    Finding, Variant,
    report::{self, variants_section},
};
use anyhow::Context;
use assay_oracle::host::files::{self, DRAFT_PREFIX};
use std::{fs, path::Path};

pub const VARIANTS: &str = "variants";

/// Those inside a finding's folder. A damaged one is left out.
pub fn load_variants(folder: &Path) -> anyhow::Result<Vec<Finding>> {
    let folders = Finding::folders(&folder.join(VARIANTS))?;
    folders.iter().filter_map(|it| files::unless_damaged(Finding::load(it)).transpose()).collect()
}

/// Moves a finding, and its own variants, into the folder of its cause. Each move is one step, so
/// that no reader sees half a finding.
pub fn make_variant(folder: &Path, cause: &Path) -> anyhow::Result<()> {
    let home = cause.join(VARIANTS);
    files::create_folder(&home)?;
    for inner in Finding::folders(&folder.join(VARIANTS))? {
        move_into(&inner, &home)?;
    }
    list_variants(folder)?;
    move_into(folder, &home)
}

/// Among the variants of one finding, no other target can have taken an id.
fn variant_name(folder: &str) -> String {
    folder.split("--").next().unwrap_or(folder).to_owned()
}

fn move_into(folder: &Path, home: &Path) -> anyhow::Result<()> {
    let name = variant_name(&folder.file_name().unwrap_or_default().to_string_lossy());
    // A resumed run, or another shard, can find a variant again.
    let moved = match home.join(&name) {
        free if !free.exists() => fs::rename(folder, free),
        _ => {
            let doomed = home.join(format!("{DRAFT_PREFIX}{name}"));
            fs::rename(folder, &doomed).and_then(|()| fs::remove_dir_all(&doomed))
        }
    };
    moved.with_context(|| format!("cannot move {}", folder.display()))
}

/// Has a finding's `finding.json` and `report.md` name the variants that its folder holds.
pub fn list_variants(folder: &Path) -> anyhow::Result<()> {
    let finding = Finding::load(folder)?;
    let variant = |it: Finding| {
        let folder = format!("{VARIANTS}/{}", variant_name(&it.folder));
        Variant { id: it.id, folder, summary: it.summary }
    };
    let variants: Vec<_> = load_variants(folder)?.into_iter().map(variant).collect();
    if variants == finding.variants {
        return Ok(());
    }
    let path = folder.join(report::FILE);
    if path.exists() {
        let report = files::read_text(&path)?;
        let own = report.strip_suffix(&variants_section(&finding.variants)).unwrap_or(&report);
        files::write(&path, own.to_owned() + &variants_section(&variants))?;
    }
    Finding { variants, ..finding }.save(folder)
}
