//! A target of this run, set against what its baseline's snapshot says of it.

use super::TargetRecord;
use crate::baseline::{Snapshot, Subject};
use assay_triage::recognise::{Change, Fingerprint, Imprint, KnownBugs, Scrutiny};
use std::path::Path;

impl TargetRecord {
    /// A label such as `vulkan` can come to mean another driver. A new version is the same one.
    pub fn subject(&self) -> Subject {
        let info = &self.info;
        let compiler = if self.is_driver() {
            // A device's name has versions in brackets, and a library's has them after its dots.
            let outside_brackets = info.name.split(['(', ')']).step_by(2);
            let name: Vec<_> = outside_brackets.flat_map(str::split_whitespace).collect();
            let library = info.library.as_ref().and_then(|path| Path::new(path).file_prefix());
            // A pass there cannot clear a fault that was found on the GPU.
            let way = if self.is_judged_by_nir() { ", through its NIR" } else { "" };
            format!("{} in {}{way}", name.join(" "), library.unwrap_or_default().display())
        } else {
            info.selector.split(':').next().unwrap_or_default().to_owned()
        };
        Subject { compiler, compile_only: self.compile_only }
    }

    fn is_driver(&self) -> bool {
        self.info.behaviour.is_device
    }

    /// The snapshot, if it is of this compiler and can be compared with this run.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.expected.snapshot.as_ref().filter(|snapshot| snapshot.subject == self.subject())
    }

    pub fn is_snapshot_build(&self) -> bool {
        self.build.is_some() && self.snapshot().is_some_and(|snapshot| snapshot.build == self.build)
    }

    /// A driver's failures can come and go, so only a change of build makes a change of result
    /// mean something. A command can change through any file that it reads.
    pub fn may_have_changed(&self) -> bool {
        !self.is_snapshot_build() || self.info.behaviour.has_hidden_inputs
    }

    pub fn scrutiny(&self) -> Scrutiny {
        match self.expected.snapshot {
            None => Scrutiny::Lenient,
            Some(_) if self.is_snapshot_build() => Scrutiny::Trusting,
            Some(_) => Scrutiny::Strict,
        }
    }

    pub fn known_bugs(&self) -> KnownBugs {
        let snapshot = self.expected.snapshot.as_ref();
        KnownBugs {
            ids: self.expected.failures.keys().cloned().collect(),
            aliases: snapshot.map(|snapshot| snapshot.aliases.clone()).unwrap_or_default(),
            scrutiny: self.scrutiny(),
        }
    }

    /// The failures that a case had in the snapshot, which are none if it passed.
    pub fn earlier_failures(&self, case: Fingerprint) -> Option<&[Imprint]> {
        self.snapshot()?.cases.get(case)
    }

    pub fn change(&self, case: Option<Fingerprint>, failure: &Imprint) -> Change {
        let earlier = case.and_then(|case| self.earlier_failures(case));
        match earlier.map(|earlier| failure.change_from(earlier)) {
            Some(same @ Change::Same(_)) => same,
            // The last good build tells better what has got worse.
            Some(change) if self.may_have_changed() && self.against.is_none() => change,
            _ => Change::Unknown,
        }
    }

    /// What the compiler took in its last good build or else in the snapshot, and takes no longer.
    pub fn lost_features(&self) -> Vec<String> {
        if let Some(old) = &self.against {
            // A snapshot of this very build has accepted the loss.
            let is_accepted = self.is_snapshot_build()
                && self.snapshot().is_some_and(|snapshot| snapshot.inventory == self.inventory);
            return if is_accepted { Vec::new() } else { self.inventory.lacks_of(&old.inventory) };
        }
        match &self.expected.snapshot {
            Some(snapshot)
                if snapshot.subject.compiler == self.subject().compiler
                    && self.may_have_changed()
                    && !self.inventory.is_empty() =>
            {
                self.inventory.lacks_of(&snapshot.inventory)
            }
            _ => Vec::new(),
        }
    }

    fn found_on(&self, id: &str) -> Option<&Subject> {
        self.expected.snapshot.as_ref()?.found_on.get(id)
    }

    /// Why a pass in this run does not show that an entry is fixed.
    pub fn doubt_of_fix(&self, id: &str) -> Option<String> {
        let now = self.subject();
        match self.found_on(id) {
            Some(then) if now.can_clear(then) => None,
            Some(then) if then.compiler != now.compiler => Some(format!(
                "it passes on {}, but it was found on {}",
                now.compiler, then.compiler
            )),
            None if !now.compile_only => None,
            _ => Some("it compiled, but only a run could show a fix".to_owned()),
        }
    }

    /// Whether nothing says that an entry was found on this driver and not on another.
    pub fn may_be_of_another_driver(&self, id: &str) -> bool {
        self.is_driver() && self.found_on(id).is_none()
    }
}
