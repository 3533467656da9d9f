//! The page of kept findings, which counts each cause once.

use super::{
    Harm, Kept,
    notes::{Cause, Component, Notes},
};
use crate::{
    finding::report::{self, code},
    report::{counted, escape_markdown},
};
use anyhow::{Context, ensure};
use std::collections::{BTreeMap, BTreeSet};
use strum::IntoEnumIterator;

pub const MARK: &str = "<!-- Written by `spirv-assay keep`. Edit notes.toml instead. -->";

/// Where a cause is listed. Only the first is in the headline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tally {
    Counted(Harm),
    Argued,
    Outdated,
}

struct Entry<'a> {
    cause: &'a Cause,
    findings: Vec<&'a Kept>,
    tally: Tally,
}

pub struct Page<'a> {
    folder: &'a str,
    about: &'a [String],
    sections: Vec<(&'a Component, Vec<Entry<'a>>)>,
    /// The findings that no note speaks of.
    unread: Vec<&'a Kept>,
}

impl Tally {
    fn all() -> impl Iterator<Item = Self> {
        Harm::iter().map(Self::Counted).chain([Self::Argued, Self::Outdated])
    }

    fn title(self) -> &'static str {
        match self {
            Self::Counted(Harm::WrongValue) => "Wrong values",
            Self::Counted(Harm::InvalidOutput) => "Invalid output",
            Self::Counted(Harm::CrashOrHang) => "Crashes and hangs",
            Self::Counted(Harm::Refusal) => "Refusals",
            Self::Argued => "Could be argued",
            Self::Outdated => "Seen only in old versions",
        }
    }
}

impl<'a> Entry<'a> {
    fn new(component: &Component, cause: &'a Cause, findings: Vec<&'a Kept>) -> Self {
        let current = findings.iter().filter(|it| component.current.contains(&it.label));
        let tally = match (current.map(|it| it.harm()).min(), &cause.argued) {
            (_, Some(_)) => Tally::Argued,
            (Some(worst), None) => Tally::Counted(worst),
            (None, None) => Tally::Outdated,
        };
        Self { cause, findings, tally }
    }
}

impl<'a> Page<'a> {
    pub fn new(
        folder: &'a str,
        notes: &'a Notes,
        kept: &'a BTreeMap<String, Kept>,
    ) -> anyhow::Result<Self> {
        let (mut read, mut sections) = (BTreeSet::new(), Vec::new());
        for component in &notes.components {
            let mut entries = Vec::new();
            for cause in &component.causes {
                ensure!(!cause.findings.is_empty(), "the cause {:?} has no finding", cause.what);
                let find = |name: &'a String| {
                    ensure!(read.insert(name), "{name:?} is given twice: a finding has one cause");
                    kept.get(name).with_context(|| format!("no finding is kept as {name:?}"))
                };
                let findings = cause.findings.iter().map(find).collect::<Result<_, _>>()?;
                entries.push(Entry::new(component, cause, findings));
            }
            sections.push((component, entries));
        }
        let unread = kept.iter().filter(|(name, _)| !read.contains(name)).map(|it| it.1).collect();
        Ok(Self { folder, about: &notes.about, sections, unread })
    }

    fn count(&self, tally: Tally) -> u64 {
        self.sections.iter().map(|(_, entries)| count(entries, tally)).sum()
    }

    pub fn headline(&self) -> String {
        let counts = Harm::iter().map(|harm| (harm, self.count(Tally::Counted(harm))));
        let total = counts.clone().map(|(_, count)| count).sum();
        let parts = Vec::from_iter(counts.map(|(harm, count)| format!("{harm} {count}")));
        let unread = match self.unread.len() as u64 {
            0 => String::new(),
            count => format!(" No note speaks of {}.", counted(count, "finding")),
        };
        format!("{} in current versions ({}).{unread}", counted(total, "bug"), parts.join(", "))
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![MARK.into(), "# Findings".into(), self.headline(), self.table()];
        parts.extend(self.about.iter().map(|paragraph| prose(paragraph)));
        parts.push("Each link gives a target, and the instructions in its repro.".into());
        for (component, entries) in &self.sections {
            parts.push(format!("## {}", prose(&component.name)));
            for tally in Tally::all().filter(|&tally| count(entries, tally) > 0) {
                let listed = entries.iter().filter(|entry| entry.tally == tally);
                let lines = Vec::from_iter(listed.map(|entry| self.line(entry)));
                parts.extend([format!("### {}", tally.title()), lines.join("\n")]);
            }
        }
        if !self.unread.is_empty() {
            let line = |it: &&Kept| format!("- {}: {}", code(&it.id), self.link(it));
            let lines = Vec::from_iter(self.unread.iter().map(line));
            parts.extend(["## With no note".into(), lines.join("\n")]);
        }
        parts.join("\n\n") + "\n"
    }

    fn table(&self) -> String {
        let row = |first: &str, cell: &dyn Fn(Tally) -> String| {
            format!("| {first} | {} |", Vec::from_iter(Tally::all().map(cell)).join(" | "))
        };
        let mut rows =
            vec![row("Component", &|it| it.title().into()), row("---", &|_| "--:".into())];
        for (component, entries) in &self.sections {
            rows.push(row(&escape_markdown(&component.name), &|it| count(entries, it).to_string()));
        }
        rows.push(row("All", &|it| self.count(it).to_string()));
        rows.join("\n")
    }

    fn line(&self, Entry { cause, findings, .. }: &Entry) -> String {
        let source = cause.source.as_ref().map(|it| format!(" ({})", prose(it)));
        let links = Vec::from_iter(findings.iter().map(|it| self.link(it))).join(", ");
        let mut line = format!("- {}{}: {links}.", prose(&cause.what), source.unwrap_or_default());
        for (title, note) in [("Against", &cause.argued), ("Upstream", &cause.upstream)] {
            line.extend(note.as_ref().map(|note| format!(" *{title}:* {}", prose(note))));
        }
        line
    }

    fn link(&self, Kept { label, id, instructions }: &Kept) -> String {
        let path = [self.folder, label, id, report::FILE].map(escape_markdown).join("/");
        format!("[{} ({instructions})](<{path}>)", escape_markdown(label))
    }
}

fn count(entries: &[Entry], tally: Tally) -> u64 {
    entries.iter().filter(|entry| entry.tally == tally).count() as u64
}

/// A note is text, in which only backticks have a meaning.
fn prose(note: &str) -> String {
    let part = |(index, part)| if index % 2 == 1 { code(part) } else { escape_markdown(part) };
    note.trim().split('`').enumerate().map(part).collect()
}
