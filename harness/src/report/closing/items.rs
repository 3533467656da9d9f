//! The closing words' list of findings, in full or cut to the lines that are left for it.

use super::{LINES, WIDTH, indented};
use crate::{
    report::{
        digest::Digest,
        ledger::{Item, Standing},
        tally::counted,
    },
    run_folder::FINDINGS,
};
use assay_ir::Construct;
use assay_oracle::{needs::construct_name, verdict::Verdict};
use assay_targets::console::printable;
use std::{cmp::Reverse, collections::BTreeMap};

const TOLD: [Standing; 4] =
    [Standing::New, Standing::Preexisting, Standing::Fixed, Standing::NotSeen];

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    WrongValue,
    InvalidOutput,
    Crash,
    Hang,
    Refusal,
    Other,
}

/// The items that share a line. The first names it.
struct Cause<'a>(Vec<&'a Item>);

impl Harm {
    fn of(item: &Item) -> Self {
        let family = item.finding.as_ref().map(|finding| finding.family.as_str());
        match item.verdict {
            Some(Verdict::Mismatch) if family == Some("invalid output") => Self::InvalidOutput,
            Some(Verdict::Mismatch) => Self::WrongValue,
            Some(Verdict::Crash) => Self::Crash,
            Some(Verdict::Timeout) => Self::Hang,
            Some(Verdict::Rejected) => Self::Refusal,
            _ => Self::Other,
        }
    }

    fn noun(self, count: usize) -> &'static str {
        let [one, many] = match self {
            Self::WrongValue => ["wrong value", "wrong values"],
            Self::InvalidOutput => ["invalid output", "invalid outputs"],
            Self::Crash => ["crash", "crashes"],
            Self::Hang => ["hang", "hangs"],
            Self::Refusal => ["refusal", "refusals"],
            Self::Other => ["other failure", "other failures"],
        };
        if count == 1 { one } else { many }
    }
}

/// By harm, and then the commonest first. What has no finding leads, since nothing else explains it.
fn sorted(digest: &Digest, standing: Standing) -> Vec<&Item> {
    let mut items = Vec::from_iter(digest.ledger.headlines_with(standing));
    items.sort_by_key(|item| (Harm::of(item), item.finding.is_some(), Reverse(item.count)));
    items
}

/// Each new finding with its explanation.
pub fn in_full(digest: &Digest) -> Vec<String> {
    let mut lines = Vec::new();
    for standing in TOLD {
        let items = sorted(digest, standing);
        lines.extend(items.iter().take(LINES).flat_map(|item| explained(digest, item)));
        if let more @ 1.. = items.len().saturating_sub(LINES) {
            lines.push(format!("{}: {more} more, in index.html", standing.word()));
        }
    }
    lines
}

fn explained(digest: &Digest, item: &Item) -> Vec<String> {
    let count = if item.count > 1 { format!(" ({} cases)", item.count) } else { String::new() };
    let mut lines = vec![format!("{}: {}{count}", item.standing.word(), item.name)];
    match &item.finding {
        Some(finding) if item.standing == Standing::New => {
            let report = digest.run.path.join(FINDINGS).join(&finding.folder).join("report.md");
            lines.extend(indented(&finding.explanation));
            lines.extend(indented(&format!("See {}", report.display())));
        }
        _ if item.is_alarm() => lines.extend(indented(item.reason.as_deref().unwrap_or_default())),
        _ => lines.extend(indented(item.summary())),
    }
    lines.extend(item.url.iter().flat_map(|url| indented(url)));
    if let Some(saved) = item.saved.as_ref().filter(|_| item.standing == Standing::New) {
        lines.extend(indented(&format!("See {}", digest.run.path.join(saved).display())));
    }
    lines
}

/// A line for each cause, and one for those that find no room. Each kind is shown once before any is shown twice.
pub fn in_brief(digest: &Digest, room: usize) -> Vec<String> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for cause in TOLD.into_iter().flat_map(|standing| causes(sorted(digest, standing))) {
        let first = cause.0[0];
        let harm = (first.standing == Standing::New).then(|| Harm::of(first));
        kinds.entry((first.standing, harm)).or_default().push(cause.lines(digest));
    }
    let is_cut = kinds.values().flatten().map(Vec::len).sum::<usize>() > room;
    let firsts: usize = kinds.values().map(|causes| causes[0].len()).sum();
    let mut spare = room.saturating_sub(firsts + usize::from(is_cut));
    let (mut lines, mut rest) = (Vec::new(), Vec::new());
    for ((standing, harm), causes) in kinds {
        let fits = |cause: &&Vec<String>| {
            spare.checked_sub(cause.len()).inspect(|&left| spare = left).is_some()
        };
        let shown = 1 + causes[1..].iter().take_while(fits).count();
        if let more @ 1.. = causes.len() - shown {
            rest.push(format!("{more} {}", harm.map_or(standing.word(), |harm| harm.noun(more))));
        }
        lines.extend(causes.into_iter().take(shown).flatten());
    }
    lines.extend(is_cut.then(|| format!("Also in index.html: {}", rest.join(", "))));
    lines
}

/// A tool that goes by declared signs both refuses and miscompiles, so its findings cannot be variants of one.
fn causes(items: Vec<&Item>) -> Vec<Cause<'_>> {
    let (mut causes, mut mixed_signs) = (Vec::new(), BTreeMap::new());
    for item in items {
        let place = match item.finding.as_ref().is_some_and(|finding| finding.needs_mixed_signs) {
            true => *mixed_signs.entry(item.target).or_insert(causes.len()),
            false => causes.len(),
        };
        match causes.get_mut(place) {
            Some(Cause(same)) => same.push(item),
            None => causes.push(Cause(vec![item])),
        }
    }
    causes
}

impl Cause<'_> {
    fn lines(&self, digest: &Digest) -> Vec<String> {
        let (first, others) = (self.0[0], self.0.len() - 1);
        let Some(finding) = &first.finding else { return explained(digest, first) };
        let extent = match (others, first.count) {
            (0, 0 | 1) => String::new(),
            (0, cases) => format!(", {cases} cases"),
            _ => format!(", and {}", counted(others as u64, "more finding")),
        };
        let (word, harm, summary) = (first.standing.word(), Harm::of(first), first.summary());
        let head = format!("{word}: {} ({}{extent}):", first.name, harm.noun(1));
        let what = match summary.split_once(": ") {
            _ if finding.needs_mixed_signs => &format!(
                "mixed signs (disable = [{:?}])",
                construct_name(&Construct::MixedSignedness)
            ),
            // The rest is the compiler's message, from which the id is made.
            Some((subject, _)) if harm != Harm::WrongValue => subject,
            _ => summary,
        };
        let what = clipped(what, WIDTH.saturating_sub(head.chars().count() + 1));
        let line = format!("{head} {what}").trim_end_matches([' ', ':']).to_owned();
        [line].into_iter().chain(first.url.iter().flat_map(|url| indented(url))).collect()
    }
}

/// Whole words, and an ellipsis for the rest.
fn clipped(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= width {
        return text;
    }
    let start = String::from_iter(text.chars().take(width.saturating_sub(3)));
    start.rsplit_once(' ').map(|(words, _)| format!("{words} ...")).unwrap_or_default()
}
