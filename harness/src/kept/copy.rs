//! What is worth keeping of a finding's folder: the repro, and the report with the files that it cites.

use super::REPRO;
use crate::{
    config::Config,
    finding::{Finding, report},
};
use anyhow::Context;
use assay_oracle::host::files;
use std::{
    fs,
    path::{Path, PathBuf},
};

const EFFECT: &str = "Run this in the folder of this report. While the fault is there it exits 1, \
    and writes the whole finding again, with the repros that need nothing of ours.";

pub struct KeptCopy {
    /// `LABEL/ID`.
    pub place: PathBuf,
    report: String,
    files: Vec<PathBuf>,
}

impl KeptCopy {
    /// The path of `config` starts from the folder of kept findings.
    pub fn of(folder: &Path, config: Option<&(&Path, Config)>) -> anyhow::Result<Self> {
        let finding = Finding::load(folder)?;
        let whole = files::read_text(&folder.join(report::FILE))?;
        let own =
            whole.strip_suffix(&report::variants_section(&finding.variants)).unwrap_or(&whole);
        let report = match config.filter(|(_, it)| it.targets.has(&finding.target.label)) {
            Some((config, _)) => with_one_command(own, &finding, config)
                .with_context(|| format!("cannot keep the report in {}", folder.display()))?,
            None => own.to_owned(),
        };
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().display().to_string();
            if entry.file_type()?.is_file() && (name == REPRO || cites(&report, &name)) {
                files.push(entry.path());
            }
        }
        let place = Path::new(&plain(&finding.target.label)).join(plain(&finding.id));
        Ok(Self { place, report, files })
    }

    pub fn write(&self, place: &Path) -> anyhow::Result<()> {
        for file in &self.files {
            files::copy(file, &place.join(file.file_name().unwrap_or_default()))?;
        }
        files::write(&place.join(report::FILE), &self.report)
    }
}

/// With a config that names the target, one command makes the stand-alone repros, which need no keeping.
fn with_one_command(whole: &str, finding: &Finding, config: &Path) -> anyhow::Result<String> {
    let heading = format!("\n{}\n", report::INSTRUCTIONS);
    let (account, _) = whole.rsplit_once(&heading).context("it is cut short")?;
    let config = Path::new("../..").join(config).display().to_string();
    let words =
        ["spirv-assay", "run", REPRO, "--config", &config, "--target", &finding.target.label];
    let mut parts = vec![
        account.trim_end().to_owned(),
        report::INSTRUCTIONS.to_owned(),
        EFFECT.to_owned(),
        report::block("sh", &shlex::try_join(words)?),
    ];
    parts.extend((!finding.triage.is_empty()).then(|| report::elsewhere(&finding.triage)));
    Ok(parts.join("\n\n") + "\n")
}

/// The head of a diff cites nothing.
fn cites(report: &str, file: &str) -> bool {
    let lines =
        report.lines().filter(|line| !line.starts_with(['-', '+']) || line.starts_with("- "));
    lines.flat_map(|line| line.split([' ', '`', '(', ')'])).any(|word| word == file)
}

/// A name that stays one folder, whatever a stored finding says.
fn plain(name: &str) -> String {
    let name = name.replace(|c| !files::is_plain(c), "-");
    if name.starts_with(char::is_alphanumeric) { name } else { format!("x{name}") }
}
