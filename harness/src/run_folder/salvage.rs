//! Rebuilding from the journal what a death of the machine cut short.

use super::{FINDINGS, Past, Row, StoredRun, TOTALS, Totals, Work};
use crate::finding::{Finding, Repeats};
use anyhow::Context;
use assay_oracle::{
    case::Case,
    host::{files, stored::Stored},
};
use std::{collections::BTreeSet, fs, path::Path};

/// A run that had its whole time wrote a row no longer than this before the end.
const LAST_SECONDS: f64 = 1.0;

/// What the journal holds.
struct Count {
    rows: u64,
    /// For each target.
    cases: Vec<u64>,
    has_failure: bool,
    seconds: f64,
}

impl StoredRun {
    /// As saved, or else as far as the journal tells them. They say so if the journal has lost rows.
    pub fn totals(&self) -> anyhow::Result<Totals> {
        let path = self.path.join(TOTALS);
        let saved: Option<Totals> =
            if path.exists() { files::unless_damaged(files::read_json(&path))? } else { None };
        // Counted after the totals are read, since the run may still be going on.
        let count = self.count()?;
        let rebuilt =
            Totals { format: Totals::FORMAT, seconds: count.seconds, ..Totals::default() };
        let Some(saved) = saved else {
            return Ok(Totals { finished: self.is_whole(&count), ..rebuilt });
        };
        let has_lost_rows = match saved.rows {
            Some(rows) => count.rows < rows,
            // `--max-findings` can end a run early, but not before a failure.
            None if saved.finished && self.manifest.time.is_some() => count.rows == 0,
            None => saved.finished && !count.has_failure && !self.is_whole(&count),
        };
        if !has_lost_rows {
            return Ok(saved);
        }
        let problem = format!(
            "the journal of {} has lost rows: go on with --resume",
            self.path.file_name().unwrap_or_default().display()
        );
        Ok(Totals { problems: vec![problem], ..rebuilt })
    }

    fn count(&self) -> anyhow::Result<Count> {
        let cases = vec![0; self.manifest.targets.len()];
        let mut count = Count { rows: 0, cases, has_failure: false, seconds: 0.0 };
        self.rows(|row| {
            count.rows += 1;
            count.cases[row.task.target] += u64::from(matches!(row.task.work, Work::Case(_)));
            count.has_failure |= row.is_failure();
            count.seconds = count.seconds.max(row.at.into());
            Ok(())
        })?;
        Ok(count)
    }

    fn is_whole(&self, count: &Count) -> bool {
        let manifest = &self.manifest;
        let had_its_time = count.rows > 0
            && manifest.time.is_some_and(|time| count.seconds + LAST_SECONDS >= time.as_secs_f64());
        manifest.targets.iter().zip(&count.cases).all(|(target, &done)| match target.cases {
            Some(cases) => done >= manifest.shards.share_of(cases),
            None => had_its_time,
        })
    }

    /// By id and then by label. One whose `finding.json` is damaged has only what its first row tells.
    pub fn findings(&self) -> anyhow::Result<Vec<Finding>> {
        let (mut all, mut damaged) = (Vec::new(), Vec::new());
        for folder in Finding::folders(&self.path.join(FINDINGS))? {
            match files::unless_damaged(Finding::load(&folder))? {
                Some(finding) => all.push(finding),
                None => damaged.push(folder),
            }
        }
        // A folder with a label in its name leaves no doubt of its target, so it chooses first.
        for folder in damaged.iter().rev() {
            all.extend(self.rebuild_finding(folder, &all)?);
        }
        all.sort_by(|a, b| (&a.id, &a.target.label).cmp(&(&b.id, &b.target.label)));
        Ok(all)
    }

    /// `None` if no row has it, as when its case was in flight at the death.
    fn rebuild_finding(
        &self,
        folder: &Path,
        others: &[Finding],
    ) -> anyhow::Result<Option<Finding>> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let id = name.split("--").next().unwrap_or_default();
        let is_its_target = |label: &str| {
            let is_taken = others.iter().any(|other| other.id == id && other.target.label == label);
            !is_taken
                && (name == id
                    || name.starts_with(&Finding::folder_name(id, label, |name| name == id)))
        };
        let mut first: Option<Row> = None;
        self.rows(|row| {
            // A row that shows nothing else has the finding's own verdict.
            let is_better = first.as_ref().is_none_or(|kept| kept.ids().len() > row.ids().len());
            if is_better
                && row.ids().contains(id)
                && is_its_target(self.manifest.label(row.task.target))
            {
                first = Some(row);
            }
            Ok(())
        })?;
        let Some(row) = first else { return Ok(None) };
        let target = self.manifest.targets[row.task.target].info.clone();
        let repro = Case::load(&folder.join("reduced.case")).ok();
        let environment = (repro.as_ref().map(|repro| repro.environment))
            .or(target.features.first().map(|features| features.environment));
        let explanation = row.reason.unwrap_or_default();
        Ok(Some(Finding {
            format: Finding::FORMAT,
            id: id.to_owned(),
            folder: name.to_string(),
            target,
            environment: environment.context("a target takes no module")?,
            verdict: row.verdict,
            family: "other".to_owned(),
            summary: repro.and_then(|repro| repro.about).unwrap_or_else(|| explanation.clone()),
            explanation,
            listing: files::read_text(&folder.join("reduced.spvasm")).unwrap_or_default(),
            case: row.name,
            count: 1,
            repeats: Repeats::default(),
            triage: Vec::new(),
            blame: None,
            reduction: None,
            is_preexisting: row.past == Some(Past::Shared),
            needs_mixed_signs: false,
            shared_with: None,
            clues: None,
            variants: Vec::new(),
        }))
    }

    /// Writes down what [`Self::findings`] rebuilds. What it cannot will be found again.
    pub(super) fn mend_findings(&self) -> anyhow::Result<()> {
        let root = self.path.join(FINDINGS);
        let mut whole = BTreeSet::new();
        for finding in self.findings()? {
            finding.save(&root.join(&finding.folder))?;
            whole.insert(root.join(finding.folder));
        }
        for folder in Finding::folders(&root)?.into_iter().filter(|folder| !whole.contains(folder))
        {
            if files::unless_damaged(Finding::load(&folder))?.is_none() {
                fs::remove_dir_all(&folder)
                    .with_context(|| format!("cannot remove {}", folder.display()))?;
            }
        }
        Ok(())
    }
}
