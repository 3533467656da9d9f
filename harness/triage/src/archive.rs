//! Where findings are kept. Triage decides what is a finding, and its caller what to write of one.

use crate::{
    FailingCase,
    name::Name,
    recognise::BugPatterns,
    reduce::{Observed, Reduction, Stop},
};
use assay_ir::Features;
use assay_oracle::{case::Case, judge::JudgeOptions, target::Target};

pub trait Archive {
    type Finding;

    /// Writes a new finding up, where no reader looks yet. This may take long, and no lock is held.
    fn draft(&self, dossier: &Dossier, target: &mut dyn Target) -> anyhow::Result<Self::Finding>;

    /// Shows a draft to readers in one step, with all that was learned of its bug meanwhile.
    fn publish(&self, finding: &Self::Finding, patterns: &BugPatterns) -> anyhow::Result<()>;

    /// Replaces the patterns of a finding that is published.
    fn update(&self, label: &str, id: &str, patterns: &BugPatterns) -> anyhow::Result<()>;
}

/// All that triage learned of a new bug.
pub struct Dossier<'a> {
    pub original: &'a Case,
    pub repro: &'a FailingCase,
    pub observed: Option<&'a Observed>,
    pub name: &'a Name,
    pub reduction: Option<Reduction>,
    pub blame: Option<String>,
    pub features: &'a Features,
    pub options: &'a JudgeOptions,
    pub stop: &'a Stop<'a>,
}
