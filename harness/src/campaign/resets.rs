//! How often a run may reset a device. On hardware each reset follows a hang of seconds.

/// What a target may spend on reducing and confirming its failures.
const FOR_EXAMINING: u64 = 16;
/// What its cases may spend, at two each: one among others and one alone.
const FOR_JUDGING: u64 = 40;
/// So many jobs of cases that reset nothing add one to each, so that a night has more than a minute.
const JOBS_TO_EARN_ONE: u64 = 200;

#[derive(Debug, thiserror::Error)]
#[error("the device has been reset as often as a run may")]
pub struct ResetsSpent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Judging,
    Examining { resets_device: bool },
}

#[derive(Default)]
pub struct Resets {
    by_judging: u64,
    by_examining: u64,
    sound_jobs: u64,
}

impl Resets {
    pub fn count_job(&mut self, purpose: Purpose, has_reset: bool) {
        match (purpose, has_reset) {
            (Purpose::Judging, true) => self.by_judging += 1,
            (Purpose::Judging, false) => self.sound_jobs += 1,
            (Purpose::Examining { .. }, _) => self.by_examining += u64::from(has_reset),
        }
    }

    pub fn allow(&self, purpose: Purpose) -> bool {
        let earned = self.sound_jobs / JOBS_TO_EARN_ONE;
        match purpose {
            Purpose::Judging => self.by_judging < FOR_JUDGING + earned,
            Purpose::Examining { resets_device } => {
                !resets_device || self.by_examining < FOR_EXAMINING + earned
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_stops_only_what_resets_the_device_and_sound_cases_add_to_it() {
        let [resetting, harmless] =
            [true, false].map(|resets_device| Purpose::Examining { resets_device });
        let mut resets = Resets::default();
        (0..FOR_EXAMINING).for_each(|_| resets.count_job(resetting, true));
        let allowed = [resetting, harmless, Purpose::Judging].map(|purpose| resets.allow(purpose));
        assert_eq!(allowed, [false, true, true]);
        (0..JOBS_TO_EARN_ONE).for_each(|_| resets.count_job(Purpose::Judging, false));
        assert!(resets.allow(resetting));
    }
}
