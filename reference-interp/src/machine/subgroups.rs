//! Votes, ballots, shuffles, reductions and scans over the active lanes.

use super::{Invocation, Machine, collective::Members, execute::depending_on};
use crate::{
    Combiner, DoubtKind, Reason, Scalar, Stop,
    lanes::BALLOT_BITS,
    program::{Collective, Detail, Slot},
};
use assay_ir::{Op, spirv::GroupOperation};
use std::ops::Range;

/// The invocations of one subgroup or workgroup that run an instruction together.
pub struct Team {
    /// Each member's lane, or its local index if the scope is the workgroup.
    pub lanes: Vec<u32>,
    pub size: u32,
    /// Why a target need not run just these together.
    pub doubt: Option<Reason>,
}

/// One bit for each lane.
#[derive(Clone, Copy)]
pub struct Ballot(u128);

impl Ballot {
    pub fn of_range(lanes: Range<u32>) -> Self {
        let below = |lane: u32| !u128::MAX.checked_shl(lane).unwrap_or(0);
        Self(below(lanes.end) & !below(lanes.start))
    }

    pub fn words(self) -> [u32; 4] {
        std::array::from_fn(|word| (self.0 >> (32 * word)) as u32)
    }

    /// Works out a result from some lanes of a ballot. It is as loose as the words that hold them.
    fn read(words: &[Scalar], lanes: Range<u32>, result: impl Fn(u128) -> Scalar) -> Scalar {
        let mask = Self::of_range(lanes);
        let bits = words.iter().rev().fold(0, |bits, word| bits << 32 | u128::from(word.bits()));
        let used = words.iter().zip(mask.words()).filter(|&(_, mask)| mask != 0);
        used.fold(result(bits & mask.0), |result, (&word, _)| depending_on(result, word))
    }
}

impl Machine<'_> {
    pub(super) fn group_operation(
        &mut self,
        collective: &Collective,
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        // Lanes that have parted need rejoin only where the whole workgroup does (SPIR-V 2.2.5),
        // unless an execution mode promises more.
        match team.doubt {
            None => self.operate(collective, team, members),
            Some(reason) => self.operate_in_doubt(collective, team, reason, members),
        }
    }

    pub(super) fn operate(
        &mut self,
        collective: &Collective,
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        use Op::*;
        let to = collective.to;
        match (&collective.detail, collective.op) {
            (Detail::Scan(combiner, operation), _) => {
                self.scan(collective, combiner, *operation, team, members)?
            }
            (Detail::AllEqual(combiner), _) => {
                let operand = collective.args[0];
                let answers: Vec<_> = (0..operand.len)
                    .map(|place| combiner.all_equal(&column(members, operand.at(place))))
                    .collect();
                set_all(members, to.start, vote(&answers, true));
            }
            (_, GroupNonUniformElect) => {
                set_all(members, to.start, Scalar::exact(0));
                members[0].registers[to.start] = Scalar::exact(1);
            }
            (_, GroupNonUniformAll | GroupAll | GroupNonUniformAny | GroupAny) => {
                let needs_all = matches!(collective.op, GroupNonUniformAll | GroupAll);
                set_all(
                    members,
                    to.start,
                    vote(&column(members, collective.args[0].start), needs_all),
                );
            }
            (_, GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR) => {
                for quad in clusters(team, 4) {
                    let (members, needs_all) =
                        (&mut members[quad], collective.op == GroupNonUniformQuadAllKHR);
                    set_all(
                        members,
                        to.start,
                        vote(&column(members, collective.args[0].start), needs_all),
                    );
                }
            }
            (_, GroupNonUniformBallot) => ballot(collective, team, members),
            (_, GroupNonUniformInverseBallot) => {
                (0..collective.args[0].len).try_for_each(|word| {
                    self.require_uniform(members, collective.args[0].at(word), "ballot")
                })?;
                for (member, &lane) in members.iter_mut().zip(&team.lanes) {
                    let is_set = |bits| Scalar::exact((bits != 0).into());
                    member.registers[to.start] =
                        Ballot::read(&member.registers[collective.args[0]], lane..lane + 1, is_set);
                }
            }
            _ => self.shuffle(collective, team, members)?,
        }
        Ok(())
    }

    pub(super) fn read_ballot(&mut self, invocation: &mut Invocation, reading: &Collective) {
        let (lane, registers) = (self.lane(invocation.id), &invocation.registers);
        let size = lane.size.min(BALLOT_BITS);
        let (words, poison) = (&registers[reading.args[0]], Scalar::POISON.caused_by(self.here.0));
        let number = |number: u32| Scalar::exact(u64::from(number) & reading.ty.mask());
        invocation.registers[reading.to.start] = match (&reading.detail, reading.op) {
            (Detail::BitCount(operation), _) => {
                let end = match operation {
                    GroupOperation::InclusiveScan => lane.lane + 1,
                    GroupOperation::ExclusiveScan => lane.lane,
                    _ => size,
                };
                Ballot::read(words, 0..end, |bits| number(bits.count_ones()))
            }
            (_, Op::GroupNonUniformBallotBitExtract) => {
                let index = registers[reading.args[1].start];
                let bit = u32::try_from(index.bits()).ok().filter(|&bit| bit < size);
                let read =
                    |bit: u32| Ballot::read(words, bit..bit + 1, |bits| number((bits != 0).into()));
                depending_on(bit.map_or(poison, read), index)
            }
            (_, op) => Ballot::read(words, 0..size, |bits| match op {
                // Undefined if no bit within the subgroup size is set (SPIR-V 3.3.24).
                _ if bits == 0 => poison,
                Op::GroupNonUniformBallotFindLSB => number(bits.trailing_zeros()),
                _ => number(bits.ilog2()),
            }),
        };
    }

    fn scan(
        &mut self,
        collective: &Collective,
        combiner: &Combiner,
        operation: GroupOperation,
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        if collective.scope == crate::ordering::Reach::Workgroup {
            members.sort_by_key(|member| member.id);
        }
        let (runs, operation) = match operation {
            GroupOperation::ClusteredReduce => {
                let size =
                    self.cluster_size(members[0].registers[collective.args[1].start], team)?;
                (clusters(team, size), GroupOperation::Reduce)
            }
            _ => (std::iter::once(0..members.len()).collect(), operation),
        };
        for run in runs {
            let members = &mut members[run];
            let mut results = vec![Scalar::POISON; members.len()];
            self.spend((members.len() * members.len() / 64) as u64)?;
            for component in 0..collective.to.len {
                combiner.scan(
                    operation,
                    &column(members, collective.args[0].at(component)),
                    &mut results,
                );
                for (member, &result) in members.iter_mut().zip(&results) {
                    member.registers[collective.to.at(component)] = result;
                }
            }
        }
        Ok(())
    }

    fn cluster_size(&mut self, size: Scalar, team: &Team) -> Result<u32, Stop> {
        match self.decided(&size, DoubtKind::Index)? {
            size if size.is_power_of_two() && size <= team.size.into() => Ok(size as u32),
            _ => Err(self.undefined(format!(
                "the cluster size is no power of two up to the subgroup's {}",
                team.size
            ))),
        }
    }

    /// Every operation in which each lane reads one lane's value.
    fn shuffle(
        &mut self,
        collective: &Collective,
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        use Op::*;
        let (op, args) = (collective.op, &collective.args);
        if matches!(op, GroupBroadcast | GroupNonUniformRotateKHR) {
            (0..args[1].len).try_for_each(|axis| {
                self.require_uniform(members, args[1].at(axis), "lane to read")
            })?;
        }
        let cluster = match args.get(2) {
            Some(size) => u64::from(self.cluster_size(members[0].registers[size.start], team)?),
            None => team.size.into(),
        };
        let mut by_lane: Vec<(u64, usize)> =
            team.lanes.iter().map(|&lane| lane.into()).zip(0..).collect();
        by_lane.sort_unstable();
        for reader in 0..members.len() {
            let lane = u64::from(team.lanes[reader]);
            let selector = args
                .get(1)
                .map_or(Scalar::exact(0), |selector| members[reader].registers[selector.start]);
            let bits = selector.bits();
            let source = match op {
                GroupNonUniformBroadcastFirst => Some(by_lane[0].0),
                GroupNonUniformShuffleXor => Some(lane ^ bits),
                GroupNonUniformShuffleUp => lane.checked_sub(bits),
                GroupNonUniformShuffleDown => lane.checked_add(bits),
                GroupNonUniformRotateKHR => {
                    Some(lane / cluster * cluster + (lane + bits % cluster) % cluster)
                }
                GroupNonUniformQuadBroadcast => (bits < 4).then(|| lane / 4 * 4 + bits),
                GroupNonUniformQuadSwap => (bits < 3).then(|| lane ^ (bits + 1)),
                GroupBroadcast if args[1].len > 1 => {
                    self.local_index(&members[reader].registers[args[1]])
                }
                _ => Some(bits),
            };
            let found = source
                .and_then(|source| by_lane.binary_search_by_key(&source, |entry| entry.0).ok());
            // For `OpGroupBroadcast` this is undefined behaviour (SPIR-V 3.3.21). For the others,
            // only the lane that reads an inactive one gets an undefined value (SPIR-V 3.3.24).
            if op == GroupBroadcast && found.is_none() {
                return Err(self.undefined("the invocation to read is out of range"));
            }
            for component in 0..collective.to.len {
                let value =
                    found.map(|found| members[by_lane[found].1].registers[args[0].at(component)]);
                let value =
                    value.map_or(Scalar::POISON.caused_by(self.here.0), Scalar::handed_over);
                members[reader].registers[collective.to.at(component)] =
                    depending_on(value, selector);
            }
        }
        Ok(())
    }

    fn local_index(&self, id: &[Scalar]) -> Option<u64> {
        let mut axes = id.iter().zip(self.program.grid.local).rev();
        axes.try_fold(0, |index, (id, size)| {
            (id.bits() < size.into()).then(|| index * u64::from(size) + id.bits())
        })
    }

    pub(super) fn require_uniform(
        &mut self,
        members: &Members,
        slot: Slot,
        what: &str,
    ) -> Result<(), Stop> {
        let first = members[0].registers[slot].bits();
        for member in members {
            if self.decided(&member.registers[slot], DoubtKind::Index)? != first {
                self.here.1 = member.id;
                return Err(
                    self.undefined(format!("the {what} is not the same for all the invocations"))
                );
            }
        }
        Ok(())
    }
}

fn column(members: &Members, slot: Slot) -> Vec<Scalar> {
    members.iter().map(|member| member.registers[slot]).collect()
}

fn set_all(members: &mut Members, slot: Slot, value: Scalar) {
    members.iter_mut().for_each(|member| member.registers[slot] = value);
}

/// The members in each aligned run of `size` lanes.
fn clusters(team: &Team, size: u32) -> Vec<Range<usize>> {
    let mut start = 0;
    let runs = team.lanes.chunk_by(|a, b| a / size == b / size);
    runs.map(|run| {
        start += run.len();
        start - run.len()..start
    })
    .collect()
}

/// One sure vote against settles it, whatever the open ones are.
fn vote(votes: &[Scalar], needs_all: bool) -> Scalar {
    let is_against = |vote: &Scalar| (vote.bits() != 0) != needs_all;
    let result = Scalar::exact((votes.iter().any(is_against) != needs_all).into());
    let is_settled = votes.iter().any(|vote| vote.is_exact() && is_against(vote));
    let counted = votes.iter().filter(|vote| !is_settled || vote.is_poison());
    counted.fold(result, |result, &vote| depending_on(result, vote))
}

fn ballot(collective: &Collective, team: &Team, members: &mut Members) {
    let votes = column(members, collective.args[0].start);
    for word in 0..collective.to.len {
        let votes = || votes.iter().zip(&team.lanes).filter(|&(_, lane)| lane / 32 == word);
        let bits = votes().map(|(vote, lane)| (vote.bits() & 1) << (lane % 32)).sum();
        let value =
            votes().fold(Scalar::exact(bits), |value, (&vote, _)| depending_on(value, vote));
        set_all(members, collective.to.at(word), value);
    }
}
