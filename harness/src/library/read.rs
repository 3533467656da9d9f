//! The readers of users' files, for programs that want them without a command.

use crate::{baseline::Baseline, eval, input};
use assay_generate::inputs::Inputs;
use assay_oracle::{case::Case, judge::JudgeOptions};
use std::{collections::BTreeSet, path::Path};

/// Any file that `spirv-assay run` takes: a case, a script, a shader, or a module, whose inputs are drawn.
pub fn case(path: &Path, options: &JudgeOptions) -> anyhow::Result<Case> {
    Ok(input::load_alone(path, &Inputs::default(), None, options)?.case)
}

/// The ids that a baseline lists as failing on the target with this label.
pub fn baseline(path: &Path, label: &str) -> anyhow::Result<BTreeSet<String>> {
    Ok(Baseline::load(path)?.expected_of(label).failures.into_keys().collect())
}

/// What `spirv-assay eval` prints for a sheet of conversions.
pub fn conversions(sheet: &[u8]) -> anyhow::Result<Vec<u8>> {
    eval::Sheet::read(sheet.to_vec())?.answered(None)
}
