//! Programs that use what their atomics return, and record none of it. Their results are right if
//! some order of the atomics gives them all.

use super::{Allowed, Halt, Oracle, Trial, expectation};
use crate::{
    case::{Expectation, Step},
    verdict::Mapping,
};
use assay_ir::Resources;
use assay_reference::{Atomics, Doubt, DoubtKind, Memory, Settings, Stop};

/// A search may spend one part in so many of the fuel that a case has left.
const SHARE_OF_FUEL: u64 = 2;
/// Of a case whose expectations are also held to the other samples.
const MOST_KEPT_BYTES: usize = 1 << 20;

impl Oracle<'_> {
    /// Whether a run that left its atomics open has allowed too much, or has checked too little.
    pub(super) fn needs_order(&self, open: &Allowed) -> bool {
        // No order can be sought in a draw, whose shaders may run more than once.
        open.completion.depends_on_order
            && self.run.atomic_records.is_empty()
            && self.run.draw().is_none()
    }

    /// Runs in an order that gives the target's results. The search starts from the sample of this seed.
    pub(super) fn seek(
        &self,
        before: &Resources,
        after: &Resources,
        mapping: &Mapping,
        schedule: u32,
    ) -> Result<Allowed, Stop> {
        let recorded = self.recorded_lanes(after);
        let settings = Settings {
            lanes: self.lanes(&recorded, mapping),
            atomics: Atomics::Sought { buffers: &after.buffers },
            fuel: self.settings.fuel / SHARE_OF_FUEL,
            schedule,
            ..self.settings
        };
        self.run(Memory::new(before), &settings)
    }
}

impl Trial<'_> {
    /// One legal run, once several have shown no undefined behaviour. `None` if the order does not
    /// matter, or if no search can be made.
    pub(super) fn sample(
        &mut self,
        oracle: &Oracle,
        open: &Allowed,
        before: &Memory,
    ) -> Result<Option<Allowed>, Halt> {
        if !oracle.needs_order(open) || self.unexplained.is_some() {
            return Ok(None);
        }
        let expects = matches!(self.case.steps.get(self.step + 1), Some(Step::Expect(_)));
        let is_kept = expects && self.case.buffer_bytes() <= MOST_KEPT_BYTES;
        let mut first = None;
        for schedule in 0..Settings::SAMPLES {
            let fuel = oracle.settings.fuel / SHARE_OF_FUEL / u64::from(Settings::SAMPLES);
            let settings =
                Settings { atomics: Atomics::Sampled, schedule, fuel, ..oracle.settings };
            match oracle.run(before.clone(), &settings) {
                Ok(sample) if first.is_none() => first = Some(sample),
                Ok(sample) if is_kept => self.other_orders.push(sample.memory.into_concrete()),
                Ok(_) => {}
                Err(stop @ (Stop::OutOfFuel(_) | Stop::Unsupported(_))) => {
                    let stop = match stop {
                        Stop::OutOfFuel(_) => Stop::OutOfFuel(self.options.fuel),
                        stop => stop,
                    };
                    self.unexplained = Some(format!("no order of the atomics was tried: {stop}"));
                    return Ok(None);
                }
                Err(stop) => return Err(self.halt(stop)),
            }
        }
        Ok(first)
    }

    /// How an expectation that is met fails in another order.
    pub(super) fn breach_in_another_order(&self, expectation: &Expectation) -> Option<String> {
        let in_sample = |other: &Resources| {
            expectation::breach(self.case, expectation, |buffer| &other.buffers[buffer][..])
        };
        let allowed = self.allowed.as_ref()?;
        if expectation::breach(self.case, expectation, |buffer| allowed.bytes(buffer)).is_some() {
            return None;
        }
        let breach = self.other_orders.iter().find_map(in_sample)?;
        Some(format!("the script asks too much: in another order of the atomics, {}", breach.what))
    }

    /// Keeps the case from passing if the search for this run's order has settled nothing.
    pub(super) fn note_search(&mut self, allowed: &Allowed) {
        if let Some(doubt @ Doubt { kind: DoubtKind::Unexplained(_), .. }) =
            &allowed.completion.doubt
        {
            self.unexplained.get_or_insert_with(|| doubt.to_string());
        }
    }
}
