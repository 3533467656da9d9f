//! Cases that have been seen to fail, and are only to be examined.

use super::{Attempt, CaseSource};
use crate::run_folder::{Command, Origin};
use assay_oracle::{
    case::Case,
    judge::JudgeOptions,
    target::{Target, TargetInfo},
    verdict::Judgement,
};

/// They are not run again, since a failure may come and go.
pub struct Failing {
    /// Where they come from.
    pub title: String,
    pub cases: Vec<(Case, Judgement)>,
}

impl Failing {
    pub fn one(case: Case, judgement: Judgement) -> Self {
        Self { title: case.name.clone(), cases: vec![(case, judgement)] }
    }
}

impl CaseSource for Failing {
    fn origin(&self) -> Origin {
        Origin { command: Command::Run, settings: [("file".to_owned(), self.title.clone())].into() }
    }

    fn count(&self, _: &TargetInfo) -> Option<u64> {
        Some(self.cases.len() as u64)
    }

    fn name(&self, _: &TargetInfo, index: u64) -> String {
        self.cases[index as usize].0.name.clone()
    }

    fn attempt(&self, index: u64, _: &mut dyn Target, _: &JudgeOptions) -> anyhow::Result<Attempt> {
        let (case, judgement) = self.cases[index as usize].clone();
        Ok(Attempt { case: Some(case), ..judgement.into() })
    }
}
