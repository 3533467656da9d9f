//! When a target's slow cases get their time, in a run that is red already and has other bugs to find.

use crate::run_folder::Task;
use std::{collections::VecDeque, time::Duration};

/// A case that takes longer than this is slow.
pub const BRIEF_TIME_LIMIT: Duration = Duration::from_secs(4);
/// What it usually costs to tell a slow case from a hang: two tries, a reduction and a last long try.
const ONE_WAIT: Duration = Duration::from_secs(150);
/// Slow cases may take one part in so many of the time.
const SHARE_OF_TIME: u32 = 5;
/// Where more than one case in so many is slow, that is the target's usual pace.
const SHARE_OF_CASES: u64 = 4;
/// Among the first few cases, a slow one says nothing of the usual pace.
const FEW_CASES: u64 = 8;
/// With so many cases waiting, no more are put off.
const MOST_WAITING: usize = 32;
/// This near the end, one thread turns to those that wait, until it has met a hang.
const LAST_CALL: Duration = Duration::from_secs(25);

#[derive(Debug, Default)]
pub struct Pace {
    cases: u64,
    slow_cases: u64,
    time: Duration,
    time_waited: Duration,
    waiting: VecDeque<Task>,
    /// The case that was taken from `waiting`, while it runs.
    resumed: Option<Task>,
    has_met_a_hang: bool,
}

impl Pace {
    /// Whether the next case should be put off if it turns out slow.
    pub fn is_hurried(&self) -> bool {
        let are_rare = self.slow_cases * SHARE_OF_CASES <= self.cases + FEW_CASES;
        are_rare
            && self.waiting.len() < MOST_WAITING
            && (self.time_waited + ONE_WAIT) * SHARE_OF_TIME > self.time
    }

    /// Notes a case that ran for `running`, and that took `whole` with its reduction.
    pub fn count(&mut self, running: Duration, whole: Duration, has_hung: bool) {
        let is_slow = running >= BRIEF_TIME_LIMIT;
        self.cases += 1;
        self.slow_cases += u64::from(is_slow);
        self.time += whole;
        self.has_met_a_hang |= has_hung;
        if is_slow {
            self.time_waited += whole;
        }
    }

    pub fn put_off(&mut self, task: Task) {
        self.cases += 1;
        self.slow_cases += 1;
        self.time += BRIEF_TIME_LIMIT;
        self.waiting.push_back(task);
    }

    /// A case whose turn has come. [`Self::end_turn`] must follow it.
    pub fn next_turn(&mut self, time_left: Duration) -> Option<Task> {
        let is_last_call = time_left <= LAST_CALL && !self.has_met_a_hang;
        let has_time = (self.time_waited + ONE_WAIT) * SHARE_OF_TIME <= self.time;
        if self.resumed.is_some() || !is_last_call && !has_time {
            return None;
        }
        self.resumed = self.waiting.pop_front();
        self.resumed.clone()
    }

    pub fn is_turn_of(&self, task: &Task) -> bool {
        self.resumed.as_ref() == Some(task)
    }

    pub fn end_turn(&mut self) {
        self.resumed = None;
    }

    pub fn take_waiting(&mut self) -> VecDeque<Task> {
        std::mem::take(&mut self.waiting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run_folder::Work;

    /// Runs cases of which each `period`th hangs. Gives how many were waited for, and how many still wait.
    fn run(seconds: u64, period: u64) -> (u32, usize) {
        let (quick, waiting) = (Duration::from_millis(100), Duration::from_secs(120));
        let (mut pace, mut waited, end) = (Pace::default(), 0, Duration::from_secs(seconds));
        for index in 0.. {
            let Some(time_left) = end.checked_sub(pace.time) else { break };
            let hangs = index % period == 0;
            if pace.next_turn(time_left).is_some() || hangs && !pace.is_hurried() {
                waited += 1;
                pace.count(waiting, waiting, true);
                pace.end_turn();
            } else if hangs {
                pace.put_off(Task { target: 0, work: Work::Case(index) });
            } else {
                pace.count(quick, quick, false);
            }
        }
        (waited, pace.waiting.len())
    }

    #[test]
    fn a_hang_gets_its_full_time_however_short_the_run() {
        for seconds in [10, 30, 180] {
            assert_eq!(run(seconds, 100).0, 1);
        }
    }

    #[test]
    fn every_rare_hang_is_waited_for() {
        assert_eq!(run(3600, 10_000), (4, 0));
    }

    #[test]
    fn few_cases_are_ever_left_waiting() {
        assert!(run(3600, 20).1 <= MOST_WAITING);
        assert!(run(3600, 1).1 <= 3, "a target that is always slow is not hurried");
    }
}
