//! A user's file of any kind, as a case that is ready to run.

use anyhow::Context;
use assay_formats::import::{self, Form, Imported};
use assay_generate::inputs::{self, Inputs};
use std::path::{Path, PathBuf};

/// A script may name other files, but only those inside `root`.
pub fn load(path: &Path, root: &Path, inputs: &Inputs) -> anyhow::Result<Imported> {
    let mut imported = import::load(path, root)?;
    if imported.form != Form::Case {
        imported.case.requires.extend(&inputs.features);
    }
    imported.case.assumes.extend(&inputs.assumptions);
    match imported.form {
        Form::Case => inputs.refuse_for(path, "a case")?,
        Form::Script => inputs.refuse_for(path, "a script")?,
        Form::BareModule => inputs::supply(&mut imported.case, inputs)
            .with_context(|| path.display().to_string())?,
    }
    Ok(imported)
}

/// The one file that `reduce` or `export` is given.
pub fn load_alone(path: &Path, inputs: &Inputs) -> anyhow::Result<Imported> {
    load(path, path.parent().unwrap_or(Path::new("")), inputs)
}

/// The plain files that its case is made from.
pub fn files_read_for(path: &Path, inputs: &Inputs) -> Vec<PathBuf> {
    let mut files = import::files_read_for(path);
    files.extend(inputs.files().filter(|file| file.is_file()).cloned());
    files
}
