//! Who runs next. Of the invocations that wait to meet, those at the earliest instance go first:
//! no other invocation can still arrive there.

use super::{Invocation, Machine, Space, execute::Pause};
use crate::{
    Stop, Traced, limits,
    memory::Contents,
    mix::mix,
    program::{Label, Registers},
};
use std::{collections::VecDeque, ops::Range};

#[derive(Default)]
pub(super) struct Workgroup<'a> {
    /// The local indices that have not started, the next one last.
    unstarted: Vec<u32>,
    first: u32,
    pub ready: VecDeque<Invocation<'a>>,
    pub meeting: Vec<Invocation<'a>>,
    stalled: Vec<Invocation<'a>>,
    /// Its memory, while another workgroup runs.
    memory: Space,
}

impl<'a> Machine<'a> {
    pub(super) fn run_workgroups(&mut self) -> Result<(), Stop> {
        let done = self.spread()?;
        self.run_groups(done..self.program.grid.group_count)
    }

    /// Runs the workgroups that have these turns, each to its end.
    pub(super) fn run_groups(&mut self, turns: Range<u32>) -> Result<(), Stop> {
        let grid = self.program.grid;
        let mut parked = VecDeque::new();
        for turn in turns {
            let group =
                if self.settings.schedule % 2 == 1 { grid.group_count - 1 - turn } else { turn };
            let workgroup = self.start_workgroup(group)?;
            parked.extend(self.resume(workgroup)?);
        }
        let mut idle = 0;
        while let Some(mut workgroup) = parked.pop_front() {
            // When all wait in vain, one goes ahead, and the search for an order decides.
            if idle > parked.len() {
                workgroup.stalled[0].is_impatient = true;
            }
            let before = self.atomics_run;
            parked.extend(self.resume(workgroup)?);
            idle = if self.atomics_run == before { idle + 1 } else { 0 };
        }
        Ok(())
    }

    /// A number below `bound` that follows from the schedule's seed.
    pub(super) fn draw(&mut self, bound: usize) -> usize {
        self.random = mix(self.random, 0);
        (self.random % bound as u64) as usize
    }

    pub(super) fn start_workgroup(&mut self, group: u32) -> Result<Workgroup<'a>, Stop> {
        let size = self.program.grid.group_size;
        let mut unstarted: Vec<u32> = (0..size).rev().collect();
        if self.settings.schedule != 0 {
            (1..unstarted.len()).for_each(|last| unstarted.swap(last, self.draw(last + 1)));
        }
        self.zero_workgroup_memory()?;
        let memory = std::mem::take(&mut self.spaces[self.program.objects.workgroup_space()]);
        self.held_bytes += memory.footprint();
        Ok(Workgroup {
            unstarted,
            first: group * size,
            ready: VecDeque::new(),
            meeting: Vec::new(),
            stalled: Vec::new(),
            memory,
        })
    }

    /// Puts the workgroup's memory in place.
    pub(super) fn unpark(&mut self, workgroup: &mut Workgroup) {
        self.held_bytes -= workgroup.memory.footprint();
        self.spaces[self.program.objects.workgroup_space()] = std::mem::take(&mut workgroup.memory);
    }

    pub(super) fn park(&mut self, workgroup: &mut Workgroup) {
        workgroup.memory = std::mem::take(&mut self.spaces[self.program.objects.workgroup_space()]);
        self.held_bytes += workgroup.memory.footprint();
    }

    /// Runs a workgroup, and returns it if it must wait for another.
    fn resume(&mut self, mut workgroup: Workgroup<'a>) -> Result<Option<Workgroup<'a>>, Stop> {
        let space = self.program.objects.workgroup_space();
        self.unpark(&mut workgroup);
        loop {
            let before = self.atomics_run;
            workgroup.ready.extend(workgroup.stalled.drain(..));
            self.run_ready(&mut workgroup)?;
            if !workgroup.stalled.is_empty() {
                if self.atomics_run == before {
                    self.park(&mut workgroup);
                    return Ok(Some(workgroup));
                }
            } else if !self.hold_meeting(&mut workgroup)? {
                self.close_space(space)?;
                self.spaces[space] = Space::default();
                return Ok(None);
            }
        }
    }

    #[inline]
    pub(super) fn next_ready(
        &mut self,
        workgroup: &mut Workgroup<'a>,
    ) -> Result<Option<Invocation<'a>>, Stop> {
        match workgroup.unstarted.pop() {
            Some(index) => self.start_invocation(workgroup.first + index).map(Some),
            None => Ok(workgroup.ready.pop_front()),
        }
    }

    fn run_ready(&mut self, workgroup: &mut Workgroup<'a>) -> Result<(), Stop> {
        while let Some(mut invocation) = self.next_ready(workgroup)? {
            match self.execute(&mut invocation)? {
                Pause::Ended => self.spare.push(invocation),
                Pause::Yielded => workgroup.ready.push_back(invocation),
                Pause::Stalled => {
                    self.spend(1)?;
                    workgroup.stalled.push(invocation);
                }
                Pause::Meeting => {
                    self.note_position(&mut invocation)?;
                    workgroup.meeting.push(invocation);
                }
            }
        }
        Ok(())
    }

    pub(super) fn start_invocation(&mut self, id: u32) -> Result<Invocation<'a>, Stop> {
        let (program, grid) = (self.program, &self.program.grid);
        let (registers, mut variables) = match self.spare.pop() {
            Some(spare) => (spare.registers, spare.variables),
            None => {
                self.created += 1;
                // An invocation's own fields weigh about as much as this many registers.
                if self.created * (program.code.registers as usize + 16) > limits::LIVE_SCALARS {
                    return Err(Stop::limit("live scalars", limits::LIVE_SCALARS));
                }
                (Registers::new(program.constants(), program.code.registers), Contents::default())
            }
        };
        variables.clear();
        let is_traced = match self.settings.trace {
            Traced::Off | Traced::Atomics => false,
            Traced::Invocation(traced) => grid.global_id(id) == traced,
            Traced::Workgroup(traced) => grid.group_id(id) == traced,
            Traced::All => true,
        };
        Ok(Invocation {
            id,
            step: self.enter(Label(0))? as u32,
            calls: Vec::new(),
            registers,
            variables,
            epoch: 0,
            views: Default::default(),
            position: Vec::new(),
            is_impatient: false,
            is_traced,
            track: Default::default(),
            atomics_run: 0,
        })
    }

    /// For each call, outermost first: the loops around it with their iterations, then its step.
    pub(super) fn note_position(&mut self, invocation: &mut Invocation) -> Result<(), Stop> {
        let (code, position) = (&self.program.code, &mut invocation.position);
        position.clear();
        for &step in invocation.calls.iter().chain([&invocation.step]).rev() {
            position.push(step.into());
            let mut nest = code.steps[step as usize].nest;
            while let Some(around) = nest.map(|nest| &code.loops[nest as usize]) {
                let header = code.targets[around.header.0 as usize].step;
                let count = invocation.registers[around.counter];
                if !count.is_exact() {
                    // Ways were joined in different iterations.
                    self.doubt = self.doubt.take().or(self.first_choice.take());
                }
                position.extend([count.bits(), header.into()]);
                nest = around.outer;
            }
        }
        position.reverse();
        self.spend(position.len() as u64 / 8)
    }

    /// Runs the earliest instruction that invocations wait at. False if none waits.
    pub(super) fn hold_meeting(&mut self, workgroup: &mut Workgroup<'a>) -> Result<bool, Stop> {
        let Some(earliest) =
            workgroup.meeting.iter().map(|invocation| &invocation.position).min().cloned()
        else {
            return Ok(false);
        };
        self.spend((workgroup.meeting.len() * earliest.len()) as u64 / 16)?;
        let mut members: Vec<_> = workgroup
            .meeting
            .extract_if(.., |invocation| invocation.position == earliest)
            .collect();
        let mut sorted: Vec<_> = members.iter_mut().collect();
        sorted.sort_by_cached_key(|member| {
            let lane = self.lane(member.id);
            (lane.subgroup, lane.lane)
        });
        self.meet(&mut sorted)?;
        members.iter_mut().for_each(|member| member.step += 1);
        workgroup.ready.extend(members);
        Ok(true)
    }
}
