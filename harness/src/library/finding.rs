//! A finding as the library hands it out.

use crate::{
    baseline::{Repro, Status},
    report::{Digest, Item, Standing},
    run_folder::FINDINGS,
};
use assay_ir::Environment;
use assay_oracle::{case::Case, host::files, target::TargetInfo, verdict::Verdict};
use assay_targets::console::printable;
use std::{fmt, path::PathBuf};

/// A bug that no baseline excuses, reduced. It displays as its report, and so does `{:?}`.
#[derive(Clone)]
pub struct Finding {
    id: String,
    verdict: Verdict,
    case: Case,
    report: String,
    target: TargetInfo,
    /// Where its files are, if it has its own.
    pub(super) folder: Option<PathBuf>,
}

impl Finding {
    /// Its name in a baseline, after the target's label and a slash.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The repro. That of `lost-features`, which no case shows, is empty.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// The source of a `#[test]` that passes once the bug is fixed.
    pub fn test(&self) -> anyhow::Result<String> {
        assay_formats::export::test(&self.case, &self.target)
    }

    /// The new ones of a run on one target. Wrong values come first, then crashes, then refusals.
    pub(super) fn all_new(digest: &Digest) -> anyhow::Result<Vec<Self>> {
        let items = digest.ledger.headlines_with(Standing::New);
        let mut all = items.map(|item| Self::of(digest, item)).collect::<Result<Vec<_>, _>>()?;
        all.sort_by_key(|finding| finding.verdict);
        Ok(all)
    }

    fn of(digest: &Digest, item: &Item) -> anyhow::Result<Self> {
        let (run, record) = (&digest.run.path, &digest.run.manifest.targets[item.target]);
        let verdict = item.verdict.unwrap_or(Verdict::Mismatch);
        let folder = item.finding.as_ref().map(|found| run.join(FINDINGS).join(&found.folder));
        let in_the_baseline = || {
            let repro = Repro::of(record.expected.file.as_deref()?, &record.info.label, &item.id)?;
            Some(repro.case).filter(|path| path.exists())
        };
        let file = (folder.as_ref().map(|folder| folder.join("reduced.case")))
            .or(item.saved.as_ref().map(|saved| run.join(saved)))
            .or_else(in_the_baseline);
        let case = file.as_deref().map(Case::load).transpose()?;
        let mut report = match &folder {
            Some(folder) => files::read_text(&folder.join("report.md"))?,
            None => format!("# {}\n\n{}\n", item.name, item.reason.as_deref().unwrap_or_default()),
        };
        if let Some(place) = folder.as_ref().or(file.as_ref()) {
            report += &format!("\nIt is kept in {}\n", place.display());
        }
        report += &match item.can_be_listed() {
            true => format!(
                "To go on past it, add `{},{}` to a baseline.",
                item.name,
                Status::from(verdict)
            ),
            false => "To go on past it, update the baseline.".to_owned(),
        };
        Ok(Self {
            id: item.id.clone(),
            verdict,
            case: case.unwrap_or_else(|| Case::new(&item.id, Environment::Vulkan)),
            report: printable(&report),
            target: record.info.clone(),
            folder,
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

/// `assert!` and `unwrap` print this form.
impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}
