//! Judges a given module as if a tool had made it from a case.

use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge},
    target::{Behaviour, Job, Reply, Response, Role, Target, TargetInfo},
    verdict::Judgement,
};

struct StandIn<F> {
    info: TargetInfo,
    output: F,
}

impl<F: FnMut(&Job) -> Vec<u32> + Send> Target for StandIn<F> {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let bytes: Vec<u8> = (self.output)(job).into_iter().flat_map(u32::to_le_bytes).collect();
        Ok(Response::Translated(bytes).into())
    }
}

/// `output` gives the module that stands for each dispatch's own. No compiler runs.
pub fn judge_as_output(
    case: &Case,
    like: &TargetInfo,
    options: &JudgeOptions,
    output: impl FnMut(&Job) -> Vec<u32> + Send,
) -> anyhow::Result<Judgement> {
    let mut info = like.clone();
    info.behaviour = Behaviour::new(Role::Tool);
    judge(case, &mut StandIn { info, output }, options)
}
