//! Where a campaign's cases come from.

use crate::run_folder::Origin;
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge_sampling},
    target::{Target, TargetInfo},
    verdict::Judgement,
};
use std::collections::BTreeMap;

/// A numbered list of cases for each target. A case depends on its index and its target alone, so
/// that any split of the list over threads, shards and sittings gives the same results.
pub trait CaseSource: Sync {
    /// What must be equal for a run to be resumed, or for shards to be merged.
    fn origin(&self) -> Origin;

    /// For each case that is read from files, by its name, a digest of what they hold.
    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// `None` if they never run out.
    fn count(&self, target: &TargetInfo) -> Option<u64>;

    /// Whether no case was asked for, which leaves a baseline's repros.
    fn only_replays(&self) -> bool {
        false
    }

    /// Names the case's row. No two on one target are the same.
    fn name(&self, target: &TargetInfo, index: u64) -> String;

    /// Makes the case and judges it. After a timeout or an error it is called once more.
    fn attempt(
        &self,
        index: u64,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt>;

    /// The case itself, for saving one that is too dangerous to run. `None` if the user has it already.
    fn case(&self, _target: &TargetInfo, _index: u64) -> Option<Case> {
        None
    }

    /// Another case that may stand in for one of which a tool takes nothing. They count from 1.
    fn spare(&self, _target: &TargetInfo, _index: u64, _number: u32) -> Option<Case> {
        None
    }

    /// What these cases would test, and cannot on this target, each with its reason.
    fn untestable(&self, _target: &TargetInfo) -> Vec<String> {
        Vec::new()
    }
}

pub struct Attempt {
    pub judgement: Judgement,
    /// What was judged. If it failed, this is what is reduced.
    pub case: Option<Case>,
    /// Whatever else the source wants in the journal, as [`crate::run_folder::Row::detail`].
    pub detail: Option<serde_json::Value>,
    /// Save the case whatever its verdict, as one that was drawn for a bare module is.
    pub keep: bool,
}

impl Attempt {
    pub fn judged(
        case: Case,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Self> {
        let judgement = judge_sampling(&case, target, options)?;
        Ok(Self { case: Some(case), ..judgement.into() })
    }
}

impl From<Judgement> for Attempt {
    fn from(judgement: Judgement) -> Self {
        Self { judgement, case: None, detail: None, keep: false }
    }
}
