//! Judges the buffers that a driver left.

use super::{
    Allowed, Comparison, Halt, Oracle, Trial,
    compare::{Actual, LEFT_OPEN},
    lanes,
};
use crate::{
    target::{Interpreted, Job, Response, Target},
    verdict::{FailedDispatch, Mapping, Verdict},
};
use anyhow::anyhow;
use assay_ir::{Region, Resources};
use assay_reference::{Lane, Output, RecordFault, Stop};

impl Trial<'_> {
    pub(super) fn judge_run(
        &mut self,
        oracle: &Oracle,
        before: Resources,
        foreseen: Allowed,
        stand_in: Option<&Interpreted>,
        target: &mut dyn Target,
    ) -> Result<(), Halt> {
        if before.buffer_lengths() != self.judgement.resources.buffer_lengths() {
            return Err(Halt::Error(anyhow!("the worker sent back buffers of other sizes")));
        }
        let is_probed = foreseen.completion.used_lanes && oracle.run.lane_record.is_none();
        let mapping =
            if is_probed { self.probe_lanes(oracle, &foreseen, target)? } else { Mapping::Usual };
        let printed = self.take_text(oracle, &before, &foreseen, target)?;
        let hides_evidence = stand_in.is_some_and(|it| hides_evidence(it, oracle, &foreseen));
        let after = &self.judgement.resources;
        let compare = |allowed: Allowed| {
            let actual =
                Actual { before: &before.buffers, after: &after.buffers, shadow: None, stand_in };
            let mut comparison = Comparison::against(self.case, oracle, &allowed, &actual);
            comparison.hold_text(&allowed, printed.as_deref());
            (allowed, comparison)
        };
        let passes = |outcome: &Result<(Allowed, Comparison), Stop>| {
            outcome.as_ref().is_ok_and(|(_, comparison)| comparison.is_right())
        };
        let needs_order = oracle.needs_order(&foreseen) && self.unexplained.is_none();
        let is_sought = needs_order && stand_in.is_none_or(Interpreted::is_certain);
        // What is wrong in every order is told more plainly without a search.
        let settle = |open, mapping: &Mapping| match open {
            open if is_sought && passes(&open) => {
                oracle.seek(&before, after, mapping, 0).map(compare)
            }
            open => open,
        };
        let replay = |mapping: &Mapping| {
            settle(oracle.replay(&before, after, mapping).map(compare), mapping)
        };
        let mut outcome = match Some(foreseen).filter(|_| !oracle.needs_replay(&mapping)) {
            Some(foreseen) => settle(Ok(compare(foreseen)), &mapping),
            None => replay(&mapping),
        };
        if is_probed && !passes(&outcome) {
            let mut others = lanes::other_sizes(oracle).map(|size| replay(&Mapping::Size(size)));
            let settles = |other: &_| passes(other) || matches!(other, Err(Stop::Interrupted));
            outcome = others.find(settles).unwrap_or(outcome);
        }
        // A module that reads none of the probe's built-ins would not show what is wrong with them.
        if let (Mapping::Probed(_), Err(Stop::IllegalRecord(record))) = (&mapping, &outcome)
            && matches!(record.kind, RecordFault::SubgroupSize | RecordFault::LaneMapping)
            && !lanes::reads_lanes(oracle.module)
        {
            let reason = format!(
                "the lanes are unknown, since another shader reported illegal ones: {record}"
            );
            return Err(Halt::Verdict(Verdict::Inconclusive, reason));
        }
        if let Some(stand_in) = stand_in {
            self.has_unknown_bytes |= !stand_in.is_certain();
            if needs_order && !is_sought {
                self.unexplained = Some(format!("no order of the atomics was tried: {LEFT_OPEN}"));
            }
            let is_failure = outcome.is_ok() && !passes(&outcome)
                || matches!(outcome, Err(Stop::IllegalRecord(_)));
            let why = stand_in.doubt.as_deref().or(hides_evidence.then_some(LEFT_OPEN));
            if let (true, Some(why)) = (is_failure, why) {
                return Err(Halt::Verdict(Verdict::Inconclusive, why.into()));
            }
        }
        if !passes(&outcome) {
            let (rules, after) = (self.rules.clone(), after.clone());
            self.judgement.failed_dispatch =
                Some(FailedDispatch { step: self.step, rules, before, after, mapping });
        }
        // A driver's buffers are concrete, so an earlier dispatch leaves no doubt behind.
        self.doubt = None;
        let (allowed, comparison) = outcome.map_err(|stop| self.halt(stop))?;
        self.record(allowed, comparison);
        Ok(())
    }

    fn probe_lanes(
        &mut self,
        oracle: &Oracle,
        foreseen: &Allowed,
        target: &mut dyn Target,
    ) -> Result<Mapping, Halt> {
        let probe = lanes::Probe::new(oracle, foreseen.completion.workgroup_size);
        let modules = std::slice::from_ref(&probe.module);
        let job = Job { modules, ..Job::new(self.case, &probe.run, &probe.resources) };
        // What the compiler prints about the probe would pass for words about the module.
        let printed = self.judgement.stderr.len();
        let response = self.submit(target, &job)?;
        self.judgement.stderr.truncate(printed);
        let response = match response {
            Response::Interpreted(it) if it.is_certain() => Response::Ran(it.resources),
            Response::Interpreted(_) => Response::Inconclusive(LEFT_OPEN.into()),
            other => other,
        };
        Ok(match response {
            Response::Inconclusive(why) => {
                let reason = format!("the lanes could not be probed: {why}");
                return Err(Halt::Verdict(Verdict::Inconclusive, reason));
            }
            Response::Ran(Resources { buffers, .. }) if buffers.len() == 1 => {
                let lanes = Lane::read_record(&buffers[0]);
                let size = lanes.first().map_or(0, |lane| lane.size);
                self.note(format!(
                    "the lanes were probed with another shader, which ran in subgroups of {size}"
                ));
                Mapping::Probed(lanes)
            }
            _ => {
                self.note(
                    "the lanes could not be probed, and are taken to follow the local index".into(),
                );
                Mapping::Usual
            }
        })
    }
}

/// Whether a replay would read unknown bytes: a record, or what atomics left at their location.
fn hides_evidence(stand_in: &Interpreted, oracle: &Oracle, foreseen: &Allowed) -> bool {
    let is_atomic = |it: &Output| {
        oracle.module[it.writer].op().is_some_and(|op| op.row().family == assay_ir::Family::Atomic)
    };
    let region =
        |it: Output| Region { buffer: it.buffer, offset: it.offset, length: it.ty.bytes() };
    let locations = foreseen.memory.outputs().filter(is_atomic).map(region);
    !stand_in.is_certain() && oracle.run.records().chain(locations).any(|it| stand_in.hides(it))
}
