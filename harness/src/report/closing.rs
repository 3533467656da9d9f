//! What a command says when its run is over.

use super::{
    aim::Reach,
    digest::{Digest, TargetDigest},
    ledger::{Item, Standing},
    tally::{counted, describe_outputs},
};
use crate::{
    baseline::row_name,
    run_folder::{CASES, FINDINGS, Remark, Row, TargetRecord},
};
use assay_oracle::verdict::Verdict;
use assay_targets::console::{complain, say};

/// Of each list. The rest are in the report.
const LINES: usize = 30;
/// So few new findings are told in full.
const EXPLAINED: u64 = 3;

pub fn tell(digest: &Digest) {
    tell_files(digest);
    for (index, (record, target)) in
        digest.run.manifest.targets.iter().zip(&digest.targets).enumerate()
    {
        tell_target(record, target);
        Reach::of(digest, index).iter().flat_map(Reach::lines).for_each(|line| indented(&line));
    }
    for standing in [Standing::New, Standing::Preexisting, Standing::Fixed, Standing::NotSeen] {
        let mut items = digest.ledger.headlines_with(standing);
        items.by_ref().take(LINES).for_each(|item| tell_item(digest, item));
        if let more @ 1.. = items.count() {
            say(format!("{}: {more} more, in index.html", standing.word()));
        }
    }
    let cases = counted(digest.cases, "case");
    say(format!("{}, in {cases} and {:.1} s.", digest.headline(), digest.totals.seconds));
    let problems = digest.problems();
    if !digest.totals.finished && problems.is_empty() {
        say("The run was stopped before its end; --resume goes on with it.");
    }
    for baseline in &digest.updated {
        say(format!("Rewrote {} and its repros.", baseline.display()));
    }
    for name in &digest.spared {
        say(format!(
            "Kept {name}: nothing says which driver it was found on. If it is this one, delete its line."
        ));
    }
    for problem in problems {
        complain(format!("error: {problem}"));
    }
}

/// A user's files, each with its verdict. Of many, plain passes go unsaid.
fn tell_files(digest: &Digest) {
    let is_few = digest.files.len() <= LINES;
    let is_told =
        |row: &&Row| row.remark != Some(Remark::Error) && (is_few || row.verdict != Verdict::Pass);
    for row in digest.files.iter().filter(is_told) {
        let name = row_name(digest.run.manifest.label(row.task.target), &row.name);
        say(format!("{name}: {}", row.verdict));
        row.reason.iter().for_each(|reason| indented(reason));
        row.notes.iter().for_each(|note| indented(&format!("note: {note}")));
        if let Some(saved) = &row.saved {
            indented(&format!("its case is {}", digest.run.path.join(saved).display()));
        }
    }
}

fn tell_target(record: &TargetRecord, target: &TargetDigest) {
    let (label, tally) = (&record.info.label, &target.tally);
    let outputs = if record.compile_only {
        "compiled only".to_owned()
    } else {
        describe_outputs(tally.outputs)
    };
    say(format!("{label}: {}; {outputs}", tally.verdicts));
    if tally.flakes > 0 {
        indented(&format!("{}, which a second try did not repeat", counted(tally.flakes, "flake")));
    }
    if let bystanders @ 1.. = target.totals.bystanders {
        indented(&format!(
            "{} met a lost device, and then ran well alone",
            counted(bystanders, "job")
        ));
    }
    if target.put_off > 0 {
        let cases = counted(target.put_off, "slow case");
        indented(&format!("{cases} never got the full time limit: see {CASES}/{label}"));
    }
    let switched_off = record.switched_off();
    if !switched_off.is_empty() {
        indented(&format!("Probing switched off: {}", switched_off.join(", ")));
    }
    if !record.untestable.is_empty() {
        indented(&format!("Could not be tested on {label}:"));
        record.untestable.iter().for_each(|gap| indented(&format!("  {gap}")));
    }
}

fn tell_item(digest: &Digest, item: &Item) {
    let count = if item.count > 1 { format!(" ({} cases)", item.count) } else { String::new() };
    say(format!("{}: {}{count}", item.standing.word(), item.name));
    match &item.finding {
        Some(finding)
            if item.standing == Standing::New && digest.count(Standing::New) <= EXPLAINED =>
        {
            indented(&finding.explanation);
            let report = digest.run.path.join(FINDINGS).join(&finding.folder).join("report.md");
            indented(&format!("See {}", report.display()));
        }
        _ if item.is_alarm() => indented(item.reason.as_deref().unwrap_or_default()),
        _ => indented(item.summary()),
    }
    item.url.iter().for_each(|url| indented(url));
    if let Some(saved) = item.saved.as_ref().filter(|_| item.standing == Standing::New) {
        indented(&format!("See {}", digest.run.path.join(saved).display()));
    }
}

fn indented(text: &str) {
    text.lines().for_each(|line| say(format!("  {line}")));
}
