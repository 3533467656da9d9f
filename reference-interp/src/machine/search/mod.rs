//! The search for an order of atomics that explains a target's results, in a program that records none.
//!
//! A run is fixed by which write each atomic reads. The search runs the dispatch again and again,
//! and each atomic in its turn either takes a write that coherence lets it read, or waits for one
//! that is yet to come. That meets once every execution in which no read depends on itself, stale
//! reads included. A run that leaves the target's results explains them. If every run is ruled out
//! they are forbidden, unless a [`Gap`] says that the runs were not all. Like the rest of the
//! oracle, it takes a program to be free of the races that no run has shown.

mod atomics;
mod buffering;
mod floor;
mod location;
mod outlook;
mod probe;
mod trail;

pub(super) use probe::Track;

use super::{EarlierPasses, Machine};
use crate::{
    Atomics, Completion, Doubt, DoubtKind, Gap, IllegalRecord, Memory, RecordFault, Scalar,
    Settings, Site, Stop, limits,
    memory::little_endian,
    program::{Action, Program, Reconvergence},
};
use assay_ir::{Assumption, Environment, Module, ScalarType, ValueId};
use location::{Location, Log};
use probe::{Misfit, Probe};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::atomic::Ordering,
};
use trail::{Blame, Trail};

/// The fuel for the bookkeeping of one guided atomic, or of one probe.
const STEPS_OF_AN_ATOMIC: u64 = 16;
/// The fuel for setting a run up, besides its buffers.
const STEPS_OF_A_RUN: u64 = 256;
const BYTES_PER_STEP: usize = 64;
/// Each decision is kept, so this bounds the memory of a search.
const MOST_DECISIONS: usize = 1 << 22;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Manner {
    /// One run, whose choices follow from a seed.
    Sample(u32),
    /// Takes a store to be final if those of its instruction were in a sample.
    #[default]
    Hasty,
    Thorough,
}

/// What the runs so far have found out.
#[derive(Default)]
pub struct Search {
    manner: Manner,
    pass: Pass,
    trail: Trail,
    /// The locations where some atomic's result is used. The order matters to no run at the others.
    watched: HashSet<Location>,
    left_open: HashSet<Location>,
    outlooks: outlook::Outlooks,
    precedence: buffering::Precedence,
    /// The instructions whose stores did not all last, in some sample.
    overwritten: HashSet<ValueId>,
    /// Whether a run was given up that only seemed to have gone wrong.
    was_hasty: bool,
    /// Whether some subgroup operation ran in control flow that is not uniform.
    has_parted: bool,
    /// Whether some invocations met while others waited to meet elsewhere.
    has_split: bool,
    gap: Option<Gap>,
    /// Of the run that got furthest, with the number of its atomics.
    closest: Option<(usize, Misfit)>,
}

/// The state of one run.
#[derive(Default)]
struct Pass {
    logs: BTreeMap<Location, Log>,
    /// Where the invocation that has just stopped wants to read.
    asked: Option<Location>,
    /// The write that the invocation which runs next is to read.
    chosen: Option<usize>,
    answered: usize,
    probe: Option<Probe>,
    /// By workgroup: the locations that its invocations read before they met.
    shared_readings: HashMap<u32, BTreeSet<Location>>,
    /// In a sample: how many scalars each instruction stored into buffers.
    stores: HashMap<ValueId, u64>,
    /// Whether the meeting that is being held is of one subgroup alone.
    is_subgroup_ahead: bool,
    dead_end: Option<Blame>,
    /// It found that a location must be watched which was left open, or that a read it trusted lies
    /// beside one out of bounds.
    is_outdated: bool,
}

impl Search {
    fn note_misfit(&mut self, misfit: Misfit) {
        if self.closest.is_none_or(|(answered, _)| self.pass.answered > answered) {
            self.closest = Some((self.pass.answered, misfit));
        }
    }
}

/// Whether the results of a subgroup operation are as certain without the other subgroups.
fn stand_alone(program: &Program, settings: &Settings) -> bool {
    program.reconvergence != Reconvergence::Workgroup
        || settings.features.assumed.contains(&Assumption::LanesStayTogether)
}

struct Seeker<'a> {
    module: &'a Module,
    program: &'a Program,
    settings: &'a Settings<'a>,
    before: Memory,
    knowledge: EarlierPasses,
    fuel_left: u64,
}

type Ending = (Memory, Completion);

/// Runs a dispatch whose atomics are sampled or sought.
pub fn run(
    module: &Module,
    program: &Program,
    memory: &mut Memory,
    settings: &Settings,
) -> Result<Completion, Stop> {
    let grid = program.grid;
    if u64::from(grid.group_count) * u64::from(grid.group_size) > limits::SEARCHED_INVOCATIONS {
        let what = "invocations in a search for the order of atomics";
        return Err(Stop::limit(what, limits::SEARCHED_INVOCATIONS));
    }
    let (before, knowledge) = (memory.clone(), EarlierPasses::default());
    let mut seeker =
        Seeker { module, program, settings, before, knowledge, fuel_left: settings.fuel };
    let mut ending = seeker.sample(settings.schedule)?;
    if let Atomics::Sought { buffers } = settings.atomics
        && ending.1.doubt.is_none()
        && seeker.misfit(&ending.0, buffers).is_some()
    {
        match seeker.seek(buffers) {
            Ok(Ok(found)) => ending = found,
            Ok(Err(gap)) => ending.1.doubt = Some(seeker.doubt(gap)),
            Err(Stop::OutOfFuel(_) | Stop::Unsupported(_)) => {
                (ending.1.doubt, seeker.fuel_left) = (Some(seeker.doubt(Gap::Budget)), 0)
            }
            Err(stop) => return Err(stop),
        }
    }
    *memory = ending.0;
    Ok(Completion { executed: settings.fuel - seeker.fuel_left, ..ending.1 })
}

impl Seeker<'_> {
    fn search(&mut self) -> &mut Search {
        &mut self.knowledge.search
    }

    fn run(&mut self, manner: Manner) -> Result<Ending, Stop> {
        let spent = self.settings.fuel - self.fuel_left;
        let is_interrupted = self.settings.interrupt.is_some_and(|it| it.load(Ordering::Relaxed));
        if spent > Settings::SHORT_RUN && is_interrupted {
            return Err(Stop::Interrupted);
        }
        let bytes: usize =
            self.before.buffers.iter().map(|it| it.bytes().len() + it.footprint()).sum();
        let fuel = (self.fuel_left.checked_sub(STEPS_OF_A_RUN + (bytes / BYTES_PER_STEP) as u64))
            .filter(|_| self.knowledge.search.trail.len() <= MOST_DECISIONS)
            .ok_or(Stop::OutOfFuel(self.settings.fuel))?;
        let is_sample = matches!(manner, Manner::Sample(_));
        let atomics = if is_sample { Atomics::Sampled } else { self.settings.atomics };
        let settings = Settings { fuel, atomics, schedule: 0, ..*self.settings };
        (self.search().manner, self.search().pass) = (manner, Pass::default());
        let mut memory = self.before.clone();
        let frayed = self.knowledge.frayed.len();
        let machine = Machine::new(self.module, self.program, &settings, &mut self.knowledge);
        let completion = machine.run(&mut memory);
        self.knowledge.search.pass.is_outdated |= self.knowledge.frayed.len() > frayed;
        let completion = completion?;
        self.fuel_left = fuel - completion.executed;
        Ok((memory, completion))
    }

    fn sample(&mut self, seed: u32) -> Result<Ending, Stop> {
        loop {
            let ending = self.run(Manner::Sample(seed));
            let search = self.search();
            if search.pass.is_outdated {
                continue;
            }
            let ending = ending?;
            for output in ending.0.outputs() {
                search.pass.stores.entry(output.writer).and_modify(|it| *it = it.saturating_sub(1));
            }
            let overwritten = search.pass.stores.iter().filter(|(_, lost)| **lost > 0);
            search.overwritten.extend(overwritten.map(|(store, _)| store));
            return Ok(ending);
        }
    }

    /// The run that leaves these results, or why we cannot tell whether there is one.
    fn seek(&mut self, results: &[Vec<u8>]) -> Result<Result<Ending, Gap>, Stop> {
        let mut manner = Manner::Hasty;
        loop {
            match self.exhaust(manner, results) {
                Ok(Some(found)) => return Ok(Ok(found)),
                Ok(None) if manner == Manner::Hasty && self.search().was_hasty => {
                    manner = Manner::Thorough
                }
                Ok(None) => break,
                Err(Stop::Undefined(_)) if self.module.environment() == Environment::OpenCl => {
                    return Ok(Err(Gap::SequentialConsistency));
                }
                Err(stop) => return Err(stop),
            }
        }
        // The runs that were cut short have not shown what comes late: a race, or a gap.
        for seed in 0..Settings::SAMPLES {
            let ending = self.sample(seed)?;
            if ending.1.doubt.is_some() {
                return Ok(Ok(ending));
            }
        }
        let search = &self.knowledge.search;
        let has_held_back =
            search.has_parted && (search.has_split || !stand_alone(self.program, self.settings));
        let gap = (search.gap)
            .or(has_held_back.then_some(Gap::PartedLanes))
            .or(search.precedence.may_buffer_loads().then_some(Gap::LoadBuffering));
        gap.map(Err).ok_or_else(|| self.refutation(results).into())
    }

    /// Tries run after run, until one leaves the results or is in doubt.
    fn exhaust(&mut self, manner: Manner, results: &[Vec<u8>]) -> Result<Option<Ending>, Stop> {
        self.search().trail = Trail::default();
        loop {
            let ending = self.run(manner);
            if self.search().pass.is_outdated {
                self.search().trail = Trail::default();
                continue;
            }
            let ending = ending?;
            let blame = match self.search().pass.dead_end.take() {
                Some(blame) => blame,
                None if ending.1.doubt.is_some() => return Ok(Some(ending)),
                None if self.misfit(&ending.0, results).is_none() => return Ok(Some(ending)),
                None => Blame::total(),
            };
            if !self.search().trail.retreat(blame) {
                return Ok(None);
            }
        }
    }

    /// The first place where a whole run leaves something else than the target did.
    fn misfit(&mut self, memory: &Memory, results: &[Vec<u8>]) -> Option<Misfit> {
        let misfit = memory.buffers.iter().zip(results).enumerate().find_map(
            |(buffer, (ours, theirs))| {
                let at = |offset, ty, value, writer| Misfit {
                    buffer,
                    offset,
                    ty,
                    value,
                    writer,
                    epoch: 0,
                };
                let untouched = |bytes: std::ops::Range<usize>| {
                    let (ours, theirs) =
                        (ours.bytes().get(bytes.clone())?, theirs.get(bytes.clone())?);
                    let first = (ours != theirs)
                        .then(|| ours.iter().zip(theirs).position(|(a, b)| a != b))??;
                    Some(at(
                        bytes.start + first,
                        ScalarType::unsigned(8),
                        Scalar::exact(ours[first].into()),
                        None,
                    ))
                };
                let mut end = 0;
                let stored = ours.pieces().find_map(|piece| {
                    let offset = piece.offset as usize;
                    let start = std::mem::replace(&mut end, offset + piece.ty.bytes());
                    let stored = at(offset, piece.ty, piece.value.settled(), piece.writer);
                    untouched(start..offset)
                        .or_else(|| piece.writer.and(stored.unless_allowed(results)))
                });
                stored.or_else(|| untouched(end..theirs.len()))
            },
        )?;
        if !matches!(self.search().manner, Manner::Sample(_)) {
            self.search().note_misfit(misfit);
        }
        Some(misfit)
    }

    /// The first atomic whose result is used.
    fn subject(&self) -> Option<ValueId> {
        self.program.code.steps.iter().find_map(|step| match &step.action {
            Action::Atomic(atomic) if atomic.is_used => Some(step.value),
            _ => None,
        })
    }

    fn doubt(&self, gap: Gap) -> Doubt {
        let site = self.subject().map(|atomic| Site::new(self.module, atomic, None));
        Doubt { site: site.unwrap_or_default(), kind: DoubtKind::Unexplained(gap), cause: None }
    }

    fn refutation(&self, results: &[Vec<u8>]) -> IllegalRecord {
        let closest = self.knowledge.search.closest.map(|(_, misfit)| {
            let Misfit { buffer, offset, ty, value, writer, .. } = misfit;
            let actual = Scalar::exact(little_endian(&results[buffer][offset..][..ty.bytes()]));
            let (ours, theirs) = (value.describe(ty), actual.describe(ty));
            let deed = writer.map_or(format!("nothing overwrites {ours}"), |writer| {
                let invocation = Some(self.program.grid.global_id(writer.invocation));
                format!("{} leaves {ours}", Site::new(self.module, writer.instruction, invocation))
            });
            format!(": in the one that gets furthest, {deed} at byte {offset} of buffer {buffer}, which holds {theirs}")
        });
        IllegalRecord {
            about: self.subject(),
            kind: RecordFault::NoOrder,
            explanation: format!(
                "no order of the atomics gives these results{}",
                closest.unwrap_or_default()
            ),
        }
    }
}
