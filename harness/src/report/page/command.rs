//! The command that runs a finding's repro, from the folder of the page.

use crate::{
    baseline::{Repro, encode},
    report::{digest::Digest, ledger::Item},
    run_folder::{CASES, FINDINGS, TargetRecord},
};
use assay_oracle::host::files;
use assay_targets::{CONFIG_FILE, Commands, Setup, secrets};

/// `None` where no case shows it, as for a lost feature or an entry with no repro.
pub fn of_item(digest: &Digest, item: &Item) -> Option<String> {
    let record = &digest.run.manifest.targets[item.target];
    Commands { target: &record.info, setup: &setup(record) }.has_selector().then_some(())?;
    let reduced = item.finding.iter().map(|f| format!("{FINDINGS}/{}/reduced.case", f.folder));
    let in_the_run =
        reduced.chain(item.saved.clone()).find(|path| digest.run.path.join(path).exists());
    let in_the_baseline = || {
        let repro = Repro::of(record.expected.file.as_deref()?, &record.info.label, &item.id)?;
        item.has_repro.then(|| secrets::conceal(&repro.case.to_string_lossy()))
    };
    Some(of_case(record, &in_the_run.or_else(in_the_baseline)?))
}

pub fn of_case(record: &TargetRecord, case: &str) -> String {
    let config = format!("{}/{CONFIG_FILE}", config_folder(record));
    Commands { target: &record.info, setup: &setup(record) }.run_file(case, &config)
}

/// A target that its config gave features or a launcher can only be named by a config.
pub fn write_configs(digest: &Digest) -> anyhow::Result<()> {
    for record in &digest.run.manifest.targets {
        if let Some(config) = (Commands { target: &record.info, setup: &setup(record) }).config() {
            let folder = digest.run.path.join(config_folder(record));
            files::create_folder(&folder)?;
            files::write(&folder.join(CONFIG_FILE), config)?;
        }
    }
    Ok(())
}

/// A stored label is not trusted to be a plain name.
fn config_folder(record: &TargetRecord) -> String {
    let name = encode(&record.info.label).replace('/', "%2F");
    format!("{CASES}/{}", name.replace("..", "%2E%2E"))
}

fn setup(record: &TargetRecord) -> Setup {
    Setup { compile_only: record.compile_only, ..record.setup.clone().unwrap_or_default() }
}
