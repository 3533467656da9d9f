//! Cleaning a run that was stored with its variables' values, before anything new is made from it.

use crate::{
    finding::Finding,
    run_folder::{FINDINGS, Manifest, StoredRun},
};
use anyhow::Context;
use assay_oracle::{goal, host::files, target::TargetInfo};
use assay_targets::{
    is_driver_setting,
    secrets::{
        conceal, conceal_home, edit_strings,
        mask::{Mask, head_of},
        may_be_secret, reference, shell_word,
    },
    stored_selector::{clean_selector, is_same_selector},
};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};
use tempfile::TempDir;

/// The keys in a run's JSON files whose values are messages or paths.
const MESSAGES: [&str; 6] = ["reason", "notes", "problems", "summary", "explanation", "library"];
/// Those whose values are the words of a message, which ids are made of.
const SIGNATURES: [&str; 2] = ["crash", "refusal"];
/// What stands in an id for a word of a secret.
const WITHHELD_WORD: &str = "withheld";

/// What a stored run holds, and a new report must not.
pub struct Leftovers {
    mask: Mask,
    /// Each target as it was stored, and as it would be recorded now.
    targets: Vec<(TargetInfo, TargetInfo)>,
    /// The ids in its baselines, which must go on matching whatever they hold.
    listed: BTreeSet<String>,
}

/// Puts a cleaned copy in the place of each run that needs one. The copies last as long as the result.
pub fn clean_runs(runs: &mut [StoredRun]) -> anyhow::Result<Vec<TempDir>> {
    let mut copies = Vec::new();
    for run in runs {
        if let Some(leftovers) = Leftovers::of(&StoredRun::stored_manifest(&run.path)?, None) {
            let copy = tempfile::tempdir().context("cannot make a temporary folder")?;
            leftovers.clean_folder(&run.path, copy.path())?;
            run.path = copy.path().to_owned();
            copies.push(copy);
        }
    }
    Ok(copies)
}

impl Leftovers {
    /// `resumed` is the run that goes on with it, whose config may say where its values came from.
    pub fn of(stored: &Manifest, resumed: Option<&Manifest>) -> Option<Self> {
        if stored.withholds_secrets {
            return None;
        }
        let mut mask = Mask::default();
        let infos = || stored.targets.iter().map(|target| &target.info);
        for (name, value) in infos().flat_map(|info| &info.environment) {
            if !is_driver_setting(name) && may_be_secret(name, value) {
                mask.add(name, value);
            }
        }
        let mut targets = Vec::new();
        for (index, old) in infos().enumerate() {
            let now = resumed.and_then(|resumed| resumed.targets.get(index));
            let selector = match now.map(|now| &now.info.selector) {
                Some(now) if is_same_selector(&old.selector, now) => now.clone(),
                _ => clean_selector(&old.selector, &mut mask),
            };
            let clean = |text: &String| conceal(&mask.apply(text));
            let environment = old.environment.iter().map(|(name, value)| {
                (name.clone(), if is_driver_setting(name) { clean(value) } else { reference(name) })
            });
            let (environment, library) = (environment.collect(), old.library.as_ref().map(clean));
            let mut cleaned = old.clone();
            (cleaned.selector, cleaned.environment, cleaned.library) =
                (selector, environment, library);
            targets.push((old.clone(), cleaned));
        }
        let listed = stored.targets.iter().flat_map(|target| target.expected.failures.keys());
        Some(Self { mask, targets, listed: listed.cloned().collect() })
    }

    pub fn clean_manifest(&self, manifest: &mut Manifest) {
        manifest.withholds_secrets = true;
        for (target, (_, cleaned)) in manifest.targets.iter_mut().zip(&self.targets) {
            target.info = cleaned.clone();
            let failures = target.expected.failures.iter();
            target.expected.failures =
                failures.map(|(name, status)| (conceal_home(name), *status)).collect();
        }
    }

    /// Writes the run's state, findings and cases into `to`, which may be the same folder. The manifest
    /// is left to the caller, so that a cleaning that is cut short is done again.
    pub fn clean_folder(&self, from: &Path, to: &Path) -> anyhow::Result<()> {
        let cleaner = Cleaner::new(self, from);
        // A folder comes after its files, so that one that was renamed is empty by then.
        let entries = walkdir::WalkDir::new(from).min_depth(2).contents_first(true);
        for entry in entries.into_iter().collect::<Result<Vec<_>, _>>()? {
            let (old, name) = (entry.path(), entry.path().strip_prefix(from)?);
            let new = to.join(cleaner.rename(&name.to_string_lossy()));
            if entry.file_type().is_file() && !StoredRun::is_manifest(name) {
                let bytes =
                    fs::read(old).with_context(|| format!("cannot read {}", old.display()))?;
                files::create_folder(new.parent().unwrap_or(to))?;
                files::write(&new, cleaner.file(name, bytes))?;
            }
            if from == to && new != old {
                let removed = if old.is_dir() { fs::remove_dir(old) } else { fs::remove_file(old) };
                removed.with_context(|| format!("cannot remove {}", old.display()))?;
            }
        }
        Ok(())
    }

    fn clean(&self, text: &str) -> String {
        conceal(&self.mask.apply(text))
    }
}

/// Rewrites the files of one run.
struct Cleaner<'a> {
    leftovers: &'a Leftovers,
    /// The words that an id would have made of the secrets that findings quote.
    secret_words: BTreeSet<String>,
    /// The ids that hold any of those, and what they become.
    ids: BTreeMap<String, String>,
}

impl<'a> Cleaner<'a> {
    fn new(leftovers: &'a Leftovers, run: &Path) -> Self {
        let mut cleaner = Self { leftovers, secret_words: BTreeSet::new(), ids: BTreeMap::new() };
        let withheld = assay_targets::secrets::withheld();
        let folders = fs::read_dir(run.join(FINDINGS)).into_iter().flatten().flatten();
        let findings = folders.filter_map(|folder| Finding::load(&folder.path()).ok());
        for finding in findings.filter(|finding| !leftovers.listed.contains(&finding.id)) {
            let secrets = leftovers.mask.values().chain(withheld.values());
            for secret in secrets.filter(|secret| finding.summary.contains(head_of(secret))) {
                let words = goal::signature(secret);
                cleaner.secret_words.extend(words.split_whitespace().map(String::from));
                cleaner
                    .ids
                    .insert(finding.id.clone(), cleaner.without_secret_words(&finding.id, "-"));
            }
        }
        cleaner
    }

    fn without_secret_words(&self, words: &str, gap: &str) -> String {
        let kept = |word| if self.secret_words.contains(word) { WITHHELD_WORD } else { word };
        words.split(gap).map(kept).collect::<Vec<_>>().join(gap)
    }

    fn rename(&self, text: &str) -> String {
        self.ids.iter().rev().fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    }

    /// What does not parse is cleaned as plain text, and left for its reader to complain of.
    fn file(&self, name: &Path, bytes: Vec<u8>) -> Vec<u8> {
        let text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(binary) => return binary.into_bytes(),
        };
        let by_line =
            |clean: &dyn Fn(&str) -> String| text.split_inclusive('\n').map(clean).collect();
        let cleaned: String = match name.extension().and_then(|extension| extension.to_str()) {
            Some("json") => self.json(&text),
            Some("jsonl") => by_line(&|line| self.json(line)),
            Some("md") => self.report(&text),
            Some("log") => self.leftovers.clean(&text),
            // Only the words about a repro may change, and not its code or its data.
            _ => by_line(&|line| match ["about", "#", "//", "/*", " *"]
                .iter()
                .any(|start| line.starts_with(start))
            {
                true => self.leftovers.clean(line),
                false => line.to_owned(),
            }),
        };
        self.rename(&cleaned).into_bytes()
    }

    fn json(&self, text: &str) -> String {
        let Ok(stored) = serde_json::from_str::<Value>(text) else {
            return self.leftovers.clean(text);
        };
        let mut value = stored.clone();
        let label = &stored["target"]["label"];
        if let Some((_, info)) =
            self.leftovers.targets.iter().find(|(_, info)| *label == info.label)
        {
            value["target"]["selector"] = info.selector.as_str().into();
            value["target"]["environment"] = info.environment.clone().into_iter().collect();
        }
        edit_strings(&mut value, "", &|key, text| match key {
            _ if MESSAGES.contains(&key) => self.leftovers.clean(text),
            _ if SIGNATURES.contains(&key) => self.without_secret_words(text, " "),
            "name" | "case" => conceal_home(text),
            _ => text.to_owned(),
        });
        if value == stored { text.to_owned() } else { format!("{value}\n") }
    }

    fn report(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (old, new) in &self.leftovers.targets {
            let flag = |word: &str| format!("--target {word}\n");
            let quoted = shlex::try_quote(&old.selector).unwrap_or_default();
            text = text.replace(&flag(&quoted), &flag(&shell_word(&new.selector)));
            for ((name, value), recorded) in old.environment.iter().zip(new.environment.values()) {
                text = text.replace(&format!("`{name}={value}`"), &format!("`{name}={recorded}`"));
            }
        }
        self.leftovers.clean(&text)
    }
}
