//! What a command says when its run is over.

mod items;

use super::{
    aim::Reach,
    depth,
    digest::Digest,
    ledger::Standing,
    tally::{counted, describe_outputs},
};
use crate::{
    baseline::row_name,
    run_folder::{CASES, Command, Remark, Row},
};
use assay_ir::Assumption;
use assay_oracle::verdict::Verdict;
use assay_targets::console::{complain, say};
use std::collections::BTreeSet;

/// Of each list. The rest are in the report.
const LINES: usize = 30;
/// The lines of a screen, but for the last, which names the run's folder.
const SCREEN: usize = 23;
const WIDTH: usize = 120;
/// Findings get so many lines even where the targets alone fill the screen.
const LEAST_ROOM: usize = 10;

/// What is new must not scroll away, so the words get briefer until they fit the screen.
pub fn tell(digest: &Digest) {
    tell_files(digest);
    let (problems, is_red) = (digest.problems(), digest.count(Standing::New) > 0);
    let ending = ending(digest, problems.is_empty());
    let room = |above: &[String]| SCREEN.saturating_sub(above.len() + ending.len());
    let (mut above, mut items) = (targets(digest, false), items::in_full(digest));
    if is_red && items.len() > room(&above) {
        above = targets(digest, true);
        let room = room(&above).max(LEAST_ROOM);
        if items.len() > room {
            items = items::in_brief(digest, room);
        }
    }
    [above, items, ending].iter().flatten().for_each(say);
    for problem in problems {
        complain(format!("error: {problem}"));
    }
}

fn ending(digest: &Digest, is_sound: bool) -> Vec<String> {
    let (cases, seconds) = (counted(digest.cases, "case"), digest.totals.seconds);
    let mut lines = assumptions(digest);
    lines.push(format!("{}, in {cases} and {seconds:.1} s.", digest.headline()));
    if !digest.totals.finished && is_sound {
        lines.push("The run was stopped before its end; --resume goes on with it.".into());
    }
    for baseline in &digest.updated {
        lines.push(format!("Rewrote {} and its repros.", baseline.display()));
    }
    for name in &digest.spared {
        lines.push(format!(
            "Kept {name}: nothing says which driver it was found on. If it is this one, delete its line."
        ));
    }
    lines.extend(welcome(digest).filter(|_| is_sound).into_iter().flatten());
    lines
}

/// Those that would check more of the user's files.
fn assumptions(digest: &Digest) -> Vec<String> {
    let line = |assumption: &Assumption| {
        let rows = digest.files.iter().filter(|row| row.would_check.contains(assumption));
        let files = rows.map(|row| &row.name).collect::<BTreeSet<_>>().len() as u64;
        let (counted, claim) = (counted(files, "file"), assumption.claim());
        (files > 0)
            .then(|| format!("--assume {assumption} would check more of {counted}: {claim}."))
    };
    Assumption::ALL.iter().filter_map(line).collect()
}

/// For a run on the targets that need no choosing. It is most users' first, and ends in red.
fn welcome(digest: &Digest) -> Option<[String; 2]> {
    let manifest = &digest.run.manifest;
    let [ours, naga] = &manifest.targets[..] else { return None };
    let is_first = manifest.origin.command == Command::Fuzz
        && [&ours.info.selector, &naga.info.selector] == ["builtin", "naga"]
        && !manifest.excuses_anything()
        && digest.ledger.headlines_with(Standing::New).all(|item| item.target == 1);
    let whose = match digest.count(Standing::New) {
        0 => String::new(),
        _ => "These are naga's bugs, and the cause of exit status 1. ".into(),
    };
    // Under `cargo run` we are not on the PATH.
    let program = std::env::args_os().next()?;
    let program = shlex::try_quote(program.to_str()?).ok()?;
    is_first.then(|| {
        [
            format!("{whose}The installation works: our own compiler passed."),
            format!("Next, see which of your compilers can be tested: {program} targets"),
        ]
    })
}

/// A user's files, each with its verdict. Of many, plain passes go unsaid.
fn tell_files(digest: &Digest) {
    let is_few = digest.files.len() <= LINES;
    let is_told =
        |row: &&Row| row.remark != Some(Remark::Error) && (is_few || row.verdict != Verdict::Pass);
    for row in digest.files.iter().filter(is_told) {
        let name = row_name(digest.run.manifest.label(row.task.target), &row.name);
        say(format!("{name}: {}", row.verdict));
        let notes = row.notes.iter().map(|note| format!("note: {note}"));
        let saved = row.saved.iter().map(|saved| digest.run.path.join(saved));
        let saved = saved.map(|path| format!("its case is {}", path.display()));
        for text in row.reason.iter().cloned().chain(depth::lines(row)).chain(notes).chain(saved) {
            indented(&text).for_each(say);
        }
    }
    let thin = digest.files.iter().filter_map(depth::thinness).count();
    if !is_few && thin > 0 {
        say(format!("warning: a thin pass for {}, in index.html", counted(thin as u64, "file")));
    }
}

fn targets(digest: &Digest, is_brief: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, record) in digest.run.manifest.targets.iter().enumerate() {
        let tally = &digest.targets[index].tally;
        let outputs = if record.compile_only {
            "compiled only".to_owned()
        } else {
            describe_outputs(tally.outputs)
        };
        lines.push(format!("{}: {}; {outputs}", record.info.label, tally.verdicts));
        lines.extend(remarks(digest, index, is_brief).iter().flat_map(|text| indented(text)));
    }
    lines
}

fn remarks(digest: &Digest, index: usize, is_brief: bool) -> Vec<String> {
    let (record, target) = (&digest.run.manifest.targets[index], &digest.targets[index]);
    let (label, mut lines) = (&record.info.label, Vec::new());
    lines.extend(target.tally.describe_retries());
    if let flakes @ 1.. = target.tally.flakes {
        lines.push(format!("{}, which a second try did not repeat", counted(flakes, "flake")));
    }
    if let bystanders @ 1.. = target.totals.bystanders {
        let jobs = counted(bystanders, "job");
        lines.push(format!("{jobs} met a lost device, and then ran well alone"));
    }
    if target.put_off > 0 {
        let cases = counted(target.put_off, "slow case");
        lines.push(format!("{cases} never got the full time limit: see {CASES}/{label}"));
    }
    lines.extend(listed("Probing switched off:", &record.switched_off(), ", "));
    let untested = format!("Could not be tested on {label}:");
    if is_brief {
        lines.extend(listed(&untested, &record.untestable, "; "));
    } else if !record.untestable.is_empty() {
        lines.push(untested);
        lines.extend(record.untestable.iter().map(|gap| format!("  {gap}")));
    }
    lines.extend(Reach::of(digest, index).iter().flat_map(Reach::lines));
    lines
}

/// As many of the names as fit one line.
fn listed(title: &str, names: &[String], separator: &str) -> Option<String> {
    let line = |shown: usize| match (names[..shown].join(separator), names.len() - shown) {
        (all, 0) => format!("{title} {all}"),
        _ if shown == 0 => format!("{title} see summary.json"),
        (some, more) => format!("{title} {some}{separator}and {more} more in summary.json"),
    };
    let longest = (1..=names.len()).rev().map(line).find(|line| line.len() + 2 <= WIDTH);
    longest.or_else(|| (!names.is_empty()).then(|| line(0)))
}

fn indented(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| format!("  {line}"))
}
