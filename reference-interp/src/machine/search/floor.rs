//! Who runs next in a guided run. All run until they stand at atomics that read, and those then get
//! their answers in turn.

use super::{
    Manner,
    atomics::{Habit, replacement},
    stand_alone,
    trail::{Answer, Blame, Question},
};
use crate::{
    Lanes, Stop,
    machine::{Invocation, Machine, collective::Members, execute::Pause, schedule::Workgroup},
    mix::mix,
    ordering::Reach,
    program::{Action, Atomic, Detail},
};
use assay_ir::Environment;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Sorts as the atomics of a plain device do: subgroup after subgroup, with its lanes in step.
/// A seed puts a random number in the first place. The last is the invocation.
type Turn = (u64, u32, u32);

/// An invocation at an atomic that reads.
struct Asker<'a> {
    invocation: Invocation<'a>,
    question: Question,
    /// It has turned down so many of the location's writes, and last did so at this depth.
    declined: usize,
    declined_at: usize,
}

#[derive(Default)]
struct Floor<'a> {
    workgroups: Vec<Workgroup<'a>>,
    askers: BTreeMap<Turn, Box<Asker<'a>>>,
    /// How many there are in each workgroup, and in each subgroup.
    asking_in_workgroup: Vec<u32>,
    asking_in_subgroup: HashMap<[u32; 2], u32>,
    /// The turns go round from here.
    cursor: Turn,
}

impl<'a> Machine<'a> {
    pub(in crate::machine) fn run_guided(&mut self) -> Result<(), Stop> {
        let mut floor = Floor::default();
        for group in 0..self.program.grid.group_count {
            floor.workgroups.push(self.start_workgroup(group)?);
            floor.asking_in_workgroup.push(0);
            self.within(&mut floor, group, |machine, floor| machine.settle(floor, group))?;
        }
        floor.cursor = Turn::default();
        while !self.is_abandoned() && !floor.askers.is_empty() {
            let Some((turn, asker)) = self.next_asker(&mut floor)? else {
                self.earlier_passes.search.pass.dead_end = Some(deadlock(&floor));
                break;
            };
            floor.cursor = turn;
            let group = asker.question.group;
            self.within(&mut floor, group, |machine, floor| machine.serve(floor, turn, asker))?;
        }
        Ok(())
    }

    /// A sample goes on after a doubt, since its concrete values are still wanted.
    fn is_abandoned(&self) -> bool {
        let search = &self.earlier_passes.search;
        search.pass.dead_end.is_some()
            || !matches!(search.manner, Manner::Sample(_))
                && (self.doubt.is_some() || search.pass.is_outdated)
    }

    /// Does something with the memory of a workgroup in place.
    fn within(
        &mut self,
        floor: &mut Floor<'a>,
        group: u32,
        action: impl FnOnce(&mut Self, &mut Floor<'a>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.unpark(&mut floor.workgroups[group as usize]);
        action(self, floor)?;
        self.park(&mut floor.workgroups[group as usize]);
        Ok(())
    }

    /// The next one that has a write to consider.
    fn next_asker(
        &mut self,
        floor: &mut Floor<'a>,
    ) -> Result<Option<(Turn, Box<Asker<'a>>)>, Stop> {
        let logs = &self.earlier_passes.search.pass.logs;
        let round = floor.askers.range(floor.cursor..).chain(floor.askers.range(..floor.cursor));
        let next = round.enumerate().find(|(_, (_, asker))| {
            logs.get(&asker.question.location).is_none_or(|log| log.writes.len() != asker.declined)
        });
        let (passed, turn) = next.map(|(passed, (turn, _))| (passed, *turn)).unzip();
        self.spend(passed.unwrap_or(floor.askers.len()) as u64)?;
        Ok(turn.and_then(|turn| floor.askers.remove_entry(&turn)))
    }

    fn serve(
        &mut self,
        floor: &mut Floor<'a>,
        turn: Turn,
        mut asker: Box<Asker<'a>>,
    ) -> Result<(), Stop> {
        let Question { invocation: id, group, location, .. } = asker.question;
        let mut is_spinning = false;
        // With no log, a plain write has raced with the atomic, which asks again and finds that out.
        if self.earlier_passes.search.pass.logs.contains_key(&location) {
            let answer = self.answer(&mut asker)?;
            let search = &mut self.earlier_passes.search;
            let writes = &search.pass.logs[&location].writes;
            let Some(write) = answer else {
                (asker.declined, asker.declined_at) = (writes.len(), search.trail.depth);
                floor.askers.insert(turn, asker);
                return Ok(());
            };
            is_spinning = writes[write].was_seen_by(id);
            search.pass.chosen = Some(write);
            search.pass.answered += 1;
        }
        floor.asking_in_workgroup[group as usize] -= 1;
        *floor.asking_in_subgroup.entry(self.subgroup(id)).or_default() -= 1;
        floor.workgroups[group as usize].ready.push_back(asker.invocation);
        self.settle(floor, group)?;
        if is_spinning {
            floor.cursor = (turn.0.wrapping_add(1), 0, 0);
        }
        Ok(())
    }

    pub(super) fn atomic_at(&self, invocation: &Invocation) -> Result<Arc<Atomic>, Stop> {
        match &self.program.code.steps[invocation.step as usize].action {
            Action::Atomic(atomic) => Ok(atomic.clone()),
            _ => Err(Stop::Internal("an invocation waits at no atomic".into())),
        }
    }

    /// The write that it reads, or `None` if it waits for another.
    fn answer(&mut self, asker: &mut Asker) -> Result<Option<usize>, Stop> {
        let (invocation, location) = (&asker.invocation, asker.question.location);
        let (atomic, class) = (self.atomic_at(invocation)?, self.class_of(location.space));
        let habit = Habit::of(&atomic, invocation);
        let search = &mut self.earlier_passes.search;
        let Some(log) = search.pass.logs.get_mut(&location) else { return Ok(None) };
        let mut writes =
            log.readable(invocation.observer(class), asker.declined, habit == Habit::Changes);
        writes.retain(|&write| {
            log.is_tail(write)
                || replacement(&atomic, invocation, log.writes[write].value).is_none()
        });
        asker.question.binds_location = habit != Habit::Keeps || log.has_rival_stores();
        let work = std::mem::take(&mut log.work) / 2 + writes.len() as u64;
        let answer = match search.manner {
            // A kernel may rely on sequential consistency, which only the newest write is sure to keep.
            Manner::Sample(seed)
                if seed == 0 || self.module.environment() == Environment::OpenCl =>
            {
                Answer::Take(0)
            }
            Manner::Sample(seed) => {
                let random = mix(lot(seed, invocation), 1) as usize;
                // Half of the draws take the newest, so that a loop which waits does end.
                match writes.len() {
                    count @ 2.. if random % 2 == 1 => Answer::Take(1 + random / 2 % (count - 1)),
                    _ => Answer::Take(0),
                }
            }
            Manner::Hasty | Manner::Thorough => match search.trail.repeat() {
                Some(answer) => answer,
                None => self.decide(asker, &writes)?,
            },
        };
        self.spend(1 + work)?;
        Ok(match answer {
            Answer::Take(place) => writes.get(place).copied(),
            Answer::Wait => None,
        })
    }

    fn decide(&mut self, asker: &Asker, writes: &[usize]) -> Result<Answer, Stop> {
        let mut answer = Answer::Wait;
        let untried = self.earlier_passes.search.trail.first_untried();
        for (place, &write) in writes.iter().enumerate().skip(untried) {
            let log = &self.earlier_passes.search.pass.logs[&asker.question.location];
            if self.is_promising(&asker.invocation, log.writes[write].value)? {
                answer = Answer::Take(place);
                break;
            }
        }
        self.earlier_passes.search.trail.push(asker.question, answer);
        Ok(answer)
    }

    /// Runs a workgroup as far as it gets without an answer.
    fn settle(&mut self, floor: &mut Floor<'a>, group: u32) -> Result<(), Stop> {
        while !self.is_abandoned() {
            let Some(mut invocation) = self.next_ready(&mut floor.workgroups[group as usize])?
            else {
                match self.gather(floor, group)? {
                    true => continue,
                    false => break,
                }
            };
            let pause = self.execute(&mut invocation)?;
            if self.doubt.is_none() && self.has_gone_wrong(&invocation, pause) {
                self.earlier_passes.search.pass.dead_end = Some(Blame::on(invocation.id, group));
            }
            let workgroup = &mut floor.workgroups[group as usize];
            match pause {
                Pause::Ended => self.spare.push(invocation),
                Pause::Yielded => workgroup.ready.push_back(invocation),
                Pause::Stalled => self.ask(floor, invocation, group)?,
                Pause::Meeting => {
                    self.note_position(&mut invocation)?;
                    let track = &mut invocation.track;
                    let shared = &mut self.earlier_passes.search.pass.shared_readings;
                    shared
                        .entry(group)
                        .or_default()
                        .extend(track.readings.iter().map(|it| it.location));
                    track.states.clear();
                    track.asked_alone = 0;
                    workgroup.meeting.push(invocation);
                }
            }
        }
        Ok(())
    }

    fn ask(
        &mut self,
        floor: &mut Floor<'a>,
        mut invocation: Invocation<'a>,
        group: u32,
    ) -> Result<(), Stop> {
        let (id, search) = (invocation.id, &mut self.earlier_passes.search);
        let location = (search.pass.asked.take())
            .ok_or_else(|| Stop::Internal("an atomic waits at no location".into()))?;
        invocation.track.asked += 1;
        invocation.track.asked_alone += 1;
        let turn = match search.manner {
            Manner::Sample(0) => self.turn_in_step(&invocation),
            Manner::Sample(seed) => (lot(seed, &invocation), 0, id),
            Manner::Hasty | Manner::Thorough => {
                let state = self.state(&invocation)?;
                invocation.track.states.extend(state);
                self.turn_in_step(&invocation)
            }
        };
        let audience = self.audience(&invocation);
        let question = Question { invocation: id, group, location, audience, binds_location: true };
        floor.asking_in_workgroup[group as usize] += 1;
        *floor.asking_in_subgroup.entry(self.subgroup(id)).or_default() += 1;
        floor
            .askers
            .insert(turn, Box::new(Asker { invocation, question, declined: 0, declined_at: 0 }));
        Ok(())
    }

    fn turn_in_step(&self, invocation: &Invocation) -> Turn {
        let [group, subgroup] = self.subgroup(invocation.id);
        (u64::from(group) << 32 | u64::from(subgroup), invocation.track.asked_alone, invocation.id)
    }

    /// With its workgroup. A program that cannot tell gets the usual one.
    fn subgroup(&self, id: u32) -> [u32; 2] {
        match (&self.program.lanes, self.settings.lanes) {
            (None, Lanes::Assumed(size)) => {
                [self.program.grid.group_of(id), self.program.grid.local_index(id) / size.max(1)]
            }
            _ => self.team(id, Reach::Subgroup),
        }
    }

    /// Holds a meeting that no asker can still come to. False if there is none.
    fn gather(&mut self, floor: &mut Floor<'a>, group: u32) -> Result<bool, Stop> {
        let workgroup = &mut floor.workgroups[group as usize];
        let is_sample = matches!(self.earlier_passes.search.manner, Manner::Sample(_));
        let mut is_held = false;
        let may_go_ahead =
            !self.earlier_passes.search.has_parted || stand_alone(self.program, self.settings);
        if !is_sample && self.program.code.uses_lanes && may_go_ahead {
            // One subgroup may get its answers only after another has gone on.
            self.spend(workgroup.meeting.len() as u64 / 2)?;
            let subgroup_of = |member: &Invocation| {
                let step = &self.program.code.steps[member.step as usize];
                let is_its_own = matches!(&step.action, Action::Meet(it)
                    if it.scope == Reach::Subgroup && !matches!(it.detail, Detail::Derivative(_)));
                is_its_own.then(|| self.subgroup(member.id))
            };
            let is_free = |team: &_| floor.asking_in_subgroup.get(team).is_none_or(|&n| n == 0);
            if let Some(free) = workgroup.meeting.iter().filter_map(subgroup_of).find(is_free) {
                let others: Vec<_> =
                    workgroup.meeting.extract_if(.., |it| subgroup_of(it) != Some(free)).collect();
                self.earlier_passes.search.pass.is_subgroup_ahead = true;
                is_held = self.hold_meeting(workgroup)?;
                self.earlier_passes.search.pass.is_subgroup_ahead = false;
                self.earlier_passes.search.has_split |= !workgroup.meeting.is_empty();
                workgroup.meeting.extend(others);
            }
        }
        if !is_held && floor.asking_in_workgroup[group as usize] == 0 {
            self.hold_meeting(workgroup)?;
            self.earlier_passes.search.has_split |= !workgroup.meeting.is_empty();
        }
        let Some(first) = workgroup.ready.front() else { return Ok(false) };
        if matches!(self.earlier_passes.search.manner, Manner::Sample(1..)) {
            return Ok(true);
        }
        floor.cursor = (self.turn_in_step(first).0, 0, 0);
        Ok(true)
    }

    /// Whether a meeting that is not of the whole workgroup in uniform control flow counts as such.
    /// That of a whole subgroup does in a search, if all the others so far did.
    pub(in crate::machine) fn stands_for_all(&mut self, members: &Members) -> bool {
        if !self.is_guided() {
            return false;
        }
        let [group, subgroup] = self.subgroup(members[0].id);
        let populations = self.program.lanes.as_ref().map(|lanes| lanes.populations(group));
        let is_whole =
            populations.is_some_and(|all| all[subgroup as usize] as usize == members.len());
        let is_together = is_whole && self.share_a_path(members);
        let search = &mut self.earlier_passes.search;
        search.has_parted |= !(is_together && search.pass.is_subgroup_ahead);
        !search.has_parted
    }
}

/// A random number for the atomic that the invocation is at, which a tool's output draws too.
fn lot(seed: u32, invocation: &Invocation) -> u64 {
    mix(mix(seed.into(), invocation.id.into()), invocation.track.asked.into())
}

/// Blames the wait that began first, and all who wait and might have ended it.
fn deadlock(floor: &Floor) -> Blame {
    let mut blame = Blame::default();
    let askers = || floor.askers.values();
    let first = askers().min_by_key(|asker| asker.declined_at);
    let mut has_grown = first.is_some_and(|asker| blame.add(&asker.question));
    while std::mem::take(&mut has_grown) {
        for asker in askers() {
            has_grown |= blame.concerns(&asker.question) && blame.add(&asker.question);
        }
    }
    blame
}
