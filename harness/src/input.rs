//! A user's file of any kind, as a case that is ready to run.

use anyhow::Context;
use assay_formats::import::{self, Form, Imported};
use assay_generate::inputs::{self, Inputs, Supplied};
use assay_oracle::{judge::JudgeOptions, target::TargetInfo};
use std::path::{Path, PathBuf};

/// A script may name other files, but only those inside `root`. Inputs are drawn to suit `target`.
pub fn load(
    path: &Path,
    root: &Path,
    inputs: &Inputs,
    target: Option<&TargetInfo>,
    options: &JudgeOptions,
) -> anyhow::Result<(Imported, Supplied)> {
    let mut imported = import::load(path, root, inputs.entry.as_deref())?;
    if imported.form != Form::Case {
        imported.case.requires.extend(&inputs.features);
    }
    imported.case.assumes.extend(&inputs.assumptions);
    let mut supplied = Supplied::default();
    match imported.form {
        Form::Case => inputs.refuse_for(path, "a case")?,
        Form::Script => inputs.refuse_for(path, "a script")?,
        Form::BareModule => {
            let features = target.and_then(|it| it.features(imported.case.environment));
            supplied = inputs::supply(&mut imported.case, inputs, features, options.fuel)
                .with_context(|| path.display().to_string())?;
        }
    }
    Ok((imported, supplied))
}

/// The one file that `reduce` or `export` is given.
pub fn load_alone(
    path: &Path,
    inputs: &Inputs,
    target: Option<&TargetInfo>,
    options: &JudgeOptions,
) -> anyhow::Result<Imported> {
    Ok(load(path, path.parent().unwrap_or(Path::new("")), inputs, target, options)?.0)
}

/// The plain files that its case is made from.
pub fn files_read_for(path: &Path, inputs: &Inputs) -> Vec<PathBuf> {
    let mut files = import::files_read_for(path);
    files.extend(inputs.files().filter(|file| file.is_file()).cloned());
    files
}
