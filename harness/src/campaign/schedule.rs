//! Which task runs next. Each target goes through its own cases in order, and the targets share
//! the threads' time equally, so that a slow compiler does not starve a fast one.

use crate::run_folder::{Task, Work};
use std::{
    iter::Peekable,
    sync::{Condvar, Mutex, MutexGuard},
    time::{Duration, Instant},
};

pub type Tasks<'a> = Box<dyn Iterator<Item = Task> + Send + 'a>;

pub struct Schedule<'a> {
    lanes: Mutex<Vec<Lane<'a>>>,
    freed: Condvar,
}

/// One target's work.
struct Lane<'a> {
    /// `None` once there are no more.
    tasks: Option<Peekable<Tasks<'a>>>,
    is_replaying: bool,
    most_busy: usize,
    /// When each running task began.
    busy: Vec<Instant>,
    spent: Duration,
}

/// The right to run one task. Dropping it lets the target's next one start.
pub struct Turn<'s, 'a> {
    pub task: Task,
    began: Instant,
    schedule: &'s Schedule<'a>,
}

impl Lane<'_> {
    /// The cases wait for the baseline's repros, which teach how the known bugs look.
    fn is_ready(&mut self) -> bool {
        let Some(tasks) = &mut self.tasks else { return false };
        let next_is_case = tasks.peek().is_some_and(|task| matches!(task.work, Work::Case(_)));
        self.busy.len() < if self.is_replaying && next_is_case { 1 } else { self.most_busy }
    }

    fn load(&self) -> Duration {
        self.spent + self.busy.iter().map(Instant::elapsed).sum::<Duration>()
    }
}

impl<'a> Schedule<'a> {
    /// Takes each target's tasks, and how many of them may run at once.
    pub fn new(targets: impl Iterator<Item = (Tasks<'a>, usize)>) -> Self {
        let lane = |(tasks, most_busy): (Tasks<'a>, usize)| Lane {
            tasks: Some(tasks.peekable()),
            is_replaying: false,
            most_busy,
            busy: Vec::new(),
            spent: Duration::ZERO,
        };
        Self { lanes: Mutex::new(targets.map(lane).collect()), freed: Condvar::new() }
    }

    /// Waits while every target with work left is at its limit.
    pub fn next(&self) -> Option<Turn<'_, 'a>> {
        let mut lanes = self.lanes();
        while lanes.iter().any(|lane| lane.tasks.is_some()) {
            let free = lanes.iter_mut().filter_map(|lane| lane.is_ready().then_some(lane));
            let Some(lane) = free.min_by_key(|lane| lane.load()) else {
                lanes = self.freed.wait(lanes).expect("nothing panics while choosing a task");
                continue;
            };
            match lane.tasks.as_mut().and_then(Iterator::next) {
                None => lane.tasks = None,
                Some(task) => {
                    let began = Instant::now();
                    lane.busy.push(began);
                    lane.is_replaying = matches!(task.work, Work::Replay(_));
                    // Threads that waited for the repros may go on.
                    self.freed.notify_all();
                    return Some(Turn { task, began, schedule: self });
                }
            }
        }
        None
    }

    /// Drops the tasks that a target has left.
    pub fn retire(&self, target: usize) {
        self.lanes()[target].tasks = None;
        self.freed.notify_all();
    }

    fn lanes(&self) -> MutexGuard<'_, Vec<Lane<'a>>> {
        self.lanes.lock().expect("nothing panics while choosing a task")
    }
}

impl Drop for Turn<'_, '_> {
    fn drop(&mut self) {
        let lane = &mut self.schedule.lanes()[self.task.target];
        if let Some(place) = lane.busy.iter().position(|&began| began == self.began) {
            lane.busy.swap_remove(place);
        }
        lane.spent += self.began.elapsed();
        self.schedule.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_at_its_limit_leaves_the_threads_to_the_others() {
        let tasks = |target| {
            Box::new((0..3).map(move |index| Task { target, work: Work::Case(index) })) as Tasks
        };
        let schedule = Schedule::new([(tasks(0), 1), (tasks(1), 8)].into_iter());
        let held: Vec<_> = (0..4).map(|_| schedule.next().unwrap()).collect();
        assert_eq!(held.iter().filter(|turn| turn.task.target == 0).count(), 1);
        drop(held);
        let rest: Vec<_> = std::iter::from_fn(|| Some(schedule.next()?.task.clone())).collect();
        assert_eq!(rest, tasks(0).skip(1).collect::<Vec<_>>());
    }
}
