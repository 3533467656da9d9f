//! The time that a worker stands in line for a core. On a busy machine that could pass for a hang.

use super::os;
use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

/// Looking costs a walk through `/proc`, which a quick job never pays for.
const PERIOD: Duration = Duration::from_millis(500);

/// What the scheduler has counted for one thread.
#[derive(Clone, Copy, Default)]
struct Times {
    running: Duration,
    in_line: Duration,
}

type Threads = BTreeMap<u32, Times>;

pub struct Starvation {
    looked_at: Instant,
    threads: Option<Threads>,
}

impl Starvation {
    pub fn new() -> Self {
        Self { looked_at: Instant::now(), threads: None }
    }

    /// The time that this process group has lost since the last answer.
    pub fn lost_by(&mut self, group: u32) -> Duration {
        let elapsed = self.looked_at.elapsed();
        if elapsed < PERIOD {
            return Duration::ZERO;
        }
        let now = Threads::from_iter(os::process_group(group).flat_map(threads));
        let lost = self.threads.as_ref().map(|before| lost(before, &now, elapsed));
        (self.looked_at, self.threads) = (Instant::now(), Some(now));
        lost.unwrap_or_default()
    }
}

/// Threads that only crowd each other out lose nothing, so a hang in many threads ends as soon as one in one.
fn lost(before: &Threads, now: &Threads, elapsed: Duration) -> Duration {
    let (mut running, mut longest_wait) = (Duration::ZERO, Duration::ZERO);
    for (thread, times) in now {
        let earlier = before.get(thread).copied().unwrap_or_default();
        running += times.running.saturating_sub(earlier.running);
        longest_wait = longest_wait.max(times.in_line.saturating_sub(earlier.in_line));
    }
    longest_wait.min(elapsed.saturating_sub(running))
}

/// The fields are those of Linux's `Documentation/scheduler/sched-stats.rst`.
fn threads(process: u32) -> impl Iterator<Item = (u32, Times)> {
    os::numbered_entries(&format!("/proc/{process}/task")).filter_map(move |thread| {
        let line = fs::read_to_string(format!("/proc/{process}/task/{thread}/schedstat")).ok()?;
        let mut fields = line.split(' ').map(|field| field.parse().ok().map(Duration::from_nanos));
        Some((thread, Times { running: fields.next()??, in_line: fields.next()?? }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of one second, in which each thread ran and stood in line for so many milliseconds.
    fn lost_in_a_second(threads: &[(u64, u64)]) -> u128 {
        let times = |start: u64, &(running, in_line): &(u64, u64)| Times {
            running: Duration::from_millis(start + running),
            in_line: Duration::from_millis(start + in_line),
        };
        let before = (0..).zip(threads.iter().map(|_| times(5000, &(0, 0)))).collect();
        let now = (0..).zip(threads.iter().map(|it| times(5000, it))).collect();
        lost(&before, &now, Duration::from_secs(1)).as_millis()
    }

    #[test]
    fn only_time_that_other_programs_took_is_lost() {
        assert_eq!(lost_in_a_second(&[(200, 800), (0, 0)]), 800, "it shares its core");
        assert_eq!(lost_in_a_second(&[(1000, 0)]), 0, "it spins");
        assert_eq!(lost_in_a_second(&[(0, 0)]), 0, "it sleeps");
        assert_eq!(lost_in_a_second(&[(250, 750); 8]), 0, "it spins in eight threads on two cores");
    }
}
