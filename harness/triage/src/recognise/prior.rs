//! What a baseline tells of a failing case before it is examined.

use super::{BugPatterns, Change};
use crate::Scope;
use std::collections::{BTreeMap, BTreeSet};

/// The bugs that a target is known to have.
#[derive(Clone, Debug, Default)]
pub struct KnownBugs {
    pub ids: BTreeSet<String>,
    /// Other ids that their failures were reduced to, each with the one that stands for it.
    pub aliases: BTreeMap<String, String>,
    pub scrutiny: Scrutiny,
}

/// How far a failure that looks like a known bug is believed to be that bug.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scrutiny {
    /// The compiler is the very build that the bugs were found in.
    #[default]
    Trusting,
    /// Nothing says which build that was, or which aliases the bugs have. Some sightings are
    /// reduced, and one is new if its repro looks like no known bug.
    Lenient,
    /// The compiler has changed. Some sightings are reduced, and one is new if its id is.
    Strict,
}

#[derive(Clone, Copy, Default)]
pub struct Prior<'a> {
    pub known: Option<&'a KnownBugs>,
    /// The id and the patterns of the known bug whose repro the case is.
    pub repro_of: Option<(&'a str, &'a BugPatterns)>,
    /// For each failure of the case, if it was run before.
    pub changes: &'a [Change],
    /// There is no time for a part of the case that turns out slow.
    pub is_hurried: bool,
    /// The caller runs a refused case again without the cause, so nothing need look behind it.
    pub retries_refusals: bool,
    /// Without one, every failure is of interest.
    pub scope: Option<&'a dyn Scope>,
}

impl Prior<'_> {
    pub(crate) fn lists(&self, id: &str) -> bool {
        self.known.is_some_and(|known| known.ids.contains(id))
    }

    pub(crate) fn scrutiny(&self) -> Scrutiny {
        self.known.map(|known| known.scrutiny).unwrap_or_default()
    }

    /// The known bug that this is another name of.
    pub(crate) fn alias_of(&self, id: &str) -> Option<&str> {
        let listed = self.known?.aliases.get(id).filter(|other| self.lists(other));
        listed.filter(|_| !self.lists(id)).map(String::as_str)
    }
}
