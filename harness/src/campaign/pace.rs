//! How much of a target's time its slow cases get, in a run that has other bugs to find.

use std::time::Duration;

/// A case that takes longer than this is slow.
pub const BRIEF_TIME_LIMIT: Duration = Duration::from_secs(4);
/// What it costs at the least to tell a slow case from a hang: two tries and a reduction.
const ONE_WAIT: Duration = Duration::from_secs(60);
/// Slow cases may take one part in so many of the time.
const SHARE_OF_TIME: u32 = 5;
/// Where more than one case in so many is slow, that is the target's usual pace.
const SHARE_OF_CASES: u64 = 4;
/// Among the first few cases, a slow one says nothing of the usual pace.
const FEW_CASES: u64 = 8;

#[derive(Debug, Default)]
pub struct Pace {
    cases: u64,
    slow_cases: u64,
    time: Duration,
    time_waited: Duration,
}

impl Pace {
    /// Whether the next case should be dropped if it turns out slow.
    pub fn is_hurried(&self) -> bool {
        let are_rare = self.slow_cases * SHARE_OF_CASES <= self.cases + FEW_CASES;
        are_rare && (self.time_waited + ONE_WAIT) * SHARE_OF_TIME > self.time
    }

    /// Notes a case that ran for `running`, and that took `whole` with its reduction.
    pub fn count(&mut self, running: Duration, whole: Duration, was_hurried: bool) {
        let is_slow = running >= BRIEF_TIME_LIMIT;
        self.cases += 1;
        self.slow_cases += u64::from(is_slow);
        self.time += whole;
        if is_slow && !was_hurried {
            self.time_waited += whole;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs an hour of cases, of which each `period`th hangs. Gives how many were waited for, and how many dropped.
    fn hour(period: u64) -> (u32, u32) {
        let (quick, waiting) = (Duration::from_millis(100), Duration::from_secs(120));
        let (mut pace, mut waited, mut dropped) = (Pace::default(), 0, 0);
        while pace.time < Duration::from_secs(3600) {
            let is_hurried = pace.is_hurried();
            let took = match (pace.cases % period, is_hurried) {
                (1.., _) => quick,
                (0, true) => BRIEF_TIME_LIMIT,
                (0, false) => waiting,
            };
            dropped += u32::from(took == BRIEF_TIME_LIMIT);
            waited += u32::from(took == waiting);
            pace.count(took, took, is_hurried);
        }
        (waited, dropped)
    }

    #[test]
    fn frequent_slow_cases_get_a_fifth_of_the_time() {
        assert_eq!(hour(20).0, 3600 / 5 / 120);
    }

    #[test]
    fn a_rare_hang_is_waited_for_once_the_run_is_under_way() {
        assert_eq!(hour(10_000), (3, 1));
    }

    #[test]
    fn a_target_that_is_always_slow_is_not_hurried() {
        assert_eq!(hour(1).1, 3);
    }
}
