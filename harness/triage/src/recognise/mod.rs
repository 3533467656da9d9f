//! Tells without a compile whether a failure is a bug that is known, and how far to believe that.

mod audit;
pub(crate) mod handover;
mod imprint;
mod patterns;
mod prior;
pub(crate) mod signs;
mod site;
mod suspect;

pub(crate) use audit::{Audit, Audits};
pub use imprint::{Change, Fingerprint, Imprint};
pub use patterns::BugPatterns;
pub use prior::{KnownBugs, Prior, Scrutiny};
pub(crate) use signs::Signs;
pub use site::CrashSite;
pub(crate) use suspect::{Suspect, TracedCase};

use serde::{Deserialize, Serialize};

/// A failing check's key, and the finding that it led to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    pub key: String,
    pub id: String,
}
