//! What the earlier sittings of a resumed run did, and what they were doing when they died.

use crate::run_folder::{Event, RunFolder, Task, TaskSet};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct History {
    pub done: TaskSet,
    /// The tasks that were in flight at a death, and are still to do.
    pub suspects: BTreeMap<Task, Deaths>,
    /// How far into the run the last row was written.
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deaths {
    running: u32,
    examining: u32,
}

impl Deaths {
    pub fn forbid_running(self) -> bool {
        self.running >= 2
    }

    /// A run spends long in each reduction, so a death there says less of the case.
    pub fn forbid_examining(self) -> bool {
        self.examining >= 5
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    Examining,
}

impl History {
    pub fn of(folder: &RunFolder) -> anyhow::Result<Self> {
        let mut reader = Reader::default();
        folder.run.events(|event| {
            reader.take(event);
            Ok(())
        })?;
        if folder.is_marked_halted() {
            for task in std::mem::take(&mut reader.in_flight).into_keys() {
                folder.journal.append(&Event::Leave(task))?;
            }
            folder.mark_halted(false);
        }
        Ok(reader.finish())
    }
}

#[derive(Default)]
struct Reader {
    history: History,
    in_flight: BTreeMap<Task, Phase>,
}

impl Reader {
    fn take(&mut self, event: Event) {
        match event {
            Event::Begin(task) => {
                if let Some(phase) = self.in_flight.insert(task.clone(), Phase::Running) {
                    self.blame(task, phase);
                }
            }
            Event::Examine(task) => {
                // It has run to its end, so running it was not what killed.
                self.history.suspects.entry(task.clone()).and_modify(|deaths| deaths.running = 0);
                self.in_flight.insert(task, Phase::Examining);
            }
            Event::Leave(task) => drop(self.in_flight.remove(&task)),
            Event::Done(row) => {
                self.in_flight.remove(&row.task);
                self.history.suspects.remove(&row.task);
                self.history.done.insert(&row.task);
                self.history.seconds = self.history.seconds.max(row.at.into());
            }
        }
    }

    fn blame(&mut self, task: Task, phase: Phase) {
        let deaths = self.history.suspects.entry(task).or_default();
        match phase {
            Phase::Running => deaths.running += 1,
            Phase::Examining => deaths.examining += 1,
        }
    }

    fn finish(mut self) -> History {
        for (task, phase) in std::mem::take(&mut self.in_flight) {
            self.blame(task, phase);
        }
        self.history
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run_folder::{Row, Work};
    use assay_oracle::verdict::Verdict;

    #[test]
    fn only_a_begin_with_no_end_is_a_death() {
        let task = |index| Task { target: 0, work: Work::Case(index) };
        let done =
            |index| Event::Done(Box::new(Row::new(task(index), String::new(), Verdict::Pass)));
        let begin = |index| Event::Begin(task(index));
        let mut reader = Reader::default();
        let first = [
            begin(0),
            begin(1),
            begin(2),
            begin(3),
            Event::Leave(task(2)),
            Event::Examine(task(3)),
        ];
        let second = [begin(0), done(0), begin(1)];
        first.into_iter().chain(second).for_each(|event| reader.take(event));
        let history = reader.finish();
        let expected = [
            (task(1), Deaths { running: 2, examining: 0 }),
            (task(3), Deaths { running: 0, examining: 1 }),
        ];
        assert_eq!(history.suspects, expected.into());
        assert!(history.done.contains(&task(0)) && !history.done.contains(&task(2)));
    }
}
