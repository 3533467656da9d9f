//! Runs a decoded program: one invocation at a time, each until it ends or must wait for others.

mod access;
mod atomics;
mod barriers;
mod batch;
mod built_ins;
mod collective;
mod diagnostics;
mod execute;
mod images;
mod in_draw;
mod matrices;
mod parted;
mod pointers;
mod print;
mod robustness;
mod sampling;
mod schedule;
pub mod search;
mod spread;
mod subgroups;
mod tentative;
mod trace;
mod ways;

pub use batch::Member;

use crate::{
    Activity, Completion, Doubt, Memory, Printout, Scalar, Settings, Stop, limits,
    memory::Contents,
    ordering::{Class, History, Joiner, Shadow, View},
    program::{Program, Registers},
};
use assay_ir::{Module, ValueId};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::atomic::{AtomicBool, Ordering},
};

pub struct Machine<'a> {
    module: &'a Module,
    program: &'a Program,
    settings: &'a Settings<'a>,
    earlier_passes: &'a mut EarlierPasses,
    /// The buffers, then a kernel's globals, then the memory of the running workgroup.
    spaces: Vec<Space>,
    fuel: u64,
    /// The fuel left at which memory is measured next.
    next_audit: u64,
    /// On a thread that runs a share of the workgroups: set once its work is of no use.
    is_abandoned: Option<&'a AtomicBool>,
    /// The instruction that is running, and the invocation. Not kept up by steps that cannot fail.
    here: (ValueId, u32),
    doubt: Option<Doubt>,
    /// The first step that a set decided. Undefined behaviour after it may be on one way only.
    first_choice: Option<Doubt>,
    /// Set while a way runs that may not be taken.
    tentative: Option<tentative::Tentative>,
    /// A race in a replay, which counts only if the record turns out to be legal.
    suspended_race: Option<Stop>,
    /// How often each label was entered.
    entries: Vec<u64>,
    joiner: Joiner,
    search_budget: u64,
    used_records: HashSet<(usize, usize)>,
    /// Fingerprints of the values decorated as uniform, by those of their instance and scope.
    uniform_values: HashMap<u64, u64>,
    /// By invocation and space: how many writes out of bounds came to nothing.
    dropped_writes: HashMap<(u32, usize), u32>,
    tracer: trace::Tracer,
    /// Invocations that have ended, whose storage the next ones use.
    spare: Vec<Invocation<'a>>,
    created: usize,
    /// The bytes that the invocations' variables, parked workgroups and histories take.
    held_bytes: usize,
    scratch: Vec<Scalar>,
    random: u64,
    atomics_run: u64,
    depends_on_order: bool,
    printout: Printout,
    pub batch: batch::Batch,
}

/// What earlier passes over the same dispatch found out.
#[derive(Default)]
pub struct EarlierPasses {
    /// Atomics, with their invocations, that a write later in the schedule contends with.
    exposed: HashSet<(ValueId, u32)>,
    /// Locations where a value that was read does not tell which write it came from.
    vague: HashSet<(usize, usize)>,
    /// Locations that hold poison at some time, which any recorded atomic may then have read.
    tainted: HashSet<(usize, usize)>,
    /// Objects, and whether it is their far end, just outside which something reads.
    frayed: HashSet<(usize, bool)>,
    pub trust_nothing: bool,
    search: search::Search,
}

/// Memory that invocations share.
#[derive(Default)]
struct Space {
    contents: Contents,
    shadow: Shadow,
    /// The end of the furthest access.
    extent: u64,
    /// By offset.
    histories: BTreeMap<usize, History>,
    /// By offset and value: what an atomic that reads it may acquire.
    publications: HashMap<(usize, u64), barriers::Publication>,
    /// In a draw, by offset: the operation of the atomics that have written there, if they all had one.
    sole_atomics: HashMap<usize, Option<assay_ir::Op>>,
}

#[derive(Clone)]
struct Invocation<'a> {
    id: u32,
    step: u32,
    /// The calls that it has not returned from.
    calls: Vec<u32>,
    registers: Registers<'a>,
    variables: Contents,
    epoch: u32,
    /// By `Class`.
    views: [View; Class::COUNT],
    /// While it waits to meet others: the dynamic instance, as a sequence that sorts by time.
    position: Vec<u64>,
    /// It has waited in vain for the write that its next atomic is recorded to read.
    is_impatient: bool,
    is_traced: bool,
    track: search::Track,
    atomics_run: u64,
}

impl EarlierPasses {
    pub fn count(&self) -> usize {
        self.frayed.len() + self.exposed.len() + self.vague.len() + self.tainted.len()
    }
}

impl Space {
    fn footprint(&self) -> usize {
        self.contents.footprint() + self.shadow.footprint() + self.publications.len() * 128
    }
}

impl<'a> Machine<'a> {
    pub fn new(
        module: &'a Module,
        program: &'a Program,
        settings: &'a Settings<'a>,
        earlier_passes: &'a mut EarlierPasses,
    ) -> Self {
        Self {
            module,
            program,
            settings,
            earlier_passes,
            spaces: Vec::new(),
            fuel: settings.fuel,
            next_audit: settings.fuel,
            is_abandoned: None,
            here: (ValueId::from_index(module.values.len()), 0),
            doubt: program.code.doubt.clone(),
            first_choice: None,
            tentative: None,
            suspended_race: None,
            entries: vec![0; program.code.targets.len()],
            joiner: Joiner::default(),
            search_budget: limits::SEARCH_STEPS,
            used_records: HashSet::new(),
            uniform_values: HashMap::new(),
            dropped_writes: HashMap::new(),
            tracer: trace::Tracer::default(),
            spare: Vec::new(),
            created: 0,
            held_bytes: 0,
            scratch: Vec::new(),
            random: settings.schedule.into(),
            atomics_run: 0,
            depends_on_order: false,
            printout: Printout::default(),
            batch: Default::default(),
        }
    }

    pub fn run(mut self, memory: &mut Memory) -> Result<Completion, Stop> {
        self.begin(memory);
        let ran = if self.is_guided() { self.run_guided() } else { self.run_workgroups() };
        self.finish(memory, ran)
    }

    /// Takes the buffers, until [`Self::finish`] gives them back.
    pub fn begin(&mut self, memory: &mut Memory) {
        let buffers = memory.buffers.iter_mut().map(std::mem::take);
        self.spaces = buffers.map(|contents| Space { contents, ..Space::default() }).collect();
        self.spaces.extend([Space::default(), Space::default()]);
        self.initialize_globals();
    }

    pub fn finish(
        mut self,
        memory: &mut Memory,
        ran: Result<(), Stop>,
    ) -> Result<Completion, Stop> {
        let ended = ran.and_then(|()| {
            (0..self.program.objects.workgroup_space())
                .try_for_each(|space| self.close_space(space))
        });
        if ended.is_err() {
            self.doubt = self.doubt.take().or(self.first_choice.take());
        }
        let cut_short = match ended {
            Ok(()) => false,
            // The run may have gone astray at the doubt, so what it met afterwards proves nothing.
            Err(Stop::Undefined(_) | Stop::IllegalRecord(_)) if self.doubt.is_some() => true,
            Err(stop) => {
                self.give_back(memory);
                return Err(stop);
            }
        };
        self.give_back(memory);
        if let Some(race) = self.suspended_race.take() {
            return Err(race);
        }
        Ok(Completion {
            cut_short,
            executed: self.executed(),
            workgroup_size: self.program.grid.local,
            reached: memory.activity.entries.iter().map(|&(block, _)| block).collect(),
            used_lanes: self.program.code.uses_lanes,
            depends_on_order: self.depends_on_order,
            printout: self.finish_printout(),
            trace: self.finish_trace(),
            doubt: self.doubt,
            earlier: Vec::new(),
        })
    }

    fn give_back(&mut self, memory: &mut Memory) {
        for (buffer, space) in memory.buffers.iter_mut().zip(&mut self.spaces) {
            *buffer = std::mem::take(&mut space.contents);
        }
        let targets = self.program.code.targets.iter().zip(&self.entries);
        let entries = (targets.filter(|&(_, &count)| count > 0))
            .flat_map(|(target, &count)| target.blocks.iter().map(move |&block| (block, count)));
        memory.activity = Activity {
            executed: self.executed(),
            entries: entries.collect(),
            extents: self.spaces[..memory.buffers.len()].iter().map(|space| space.extent).collect(),
            workgroup_size: self.program.grid.local,
            workgroup_bytes: self.program.objects.workgroup_bytes as u64,
        };
    }

    fn executed(&self) -> u64 {
        self.settings.fuel - self.fuel
    }

    fn footprint(&self) -> usize {
        self.held_bytes + self.spaces.iter().map(Space::footprint).sum::<usize>()
    }

    #[inline]
    fn spend(&mut self, fuel: u64) -> Result<(), Stop> {
        match self.fuel.checked_sub(fuel) {
            Some(left) if left >= self.next_audit => {
                self.fuel = left;
                Ok(())
            }
            left => self.audit(left),
        }
    }

    /// Memory grows only as fuel is spent, so measuring it now and then keeps it bounded.
    #[cold]
    fn audit(&mut self, fuel_left: Option<u64>) -> Result<(), Stop> {
        const FUEL_BETWEEN_AUDITS: u64 = 1 << 16;
        self.fuel = fuel_left.ok_or(Stop::OutOfFuel(self.settings.fuel))?;
        self.next_audit = self.fuel.saturating_sub(FUEL_BETWEEN_AUDITS);
        let is_set = |flag: Option<&AtomicBool>| flag.is_some_and(|it| it.load(Ordering::Relaxed));
        if self.executed() > Settings::SHORT_RUN && is_set(self.settings.interrupt)
            || is_set(self.is_abandoned)
        {
            return Err(Stop::Interrupted);
        }
        if self.footprint() > self.settings.shadow_bytes {
            return Err(Stop::limit(
                "bytes of notes about the memory that a dispatch touches",
                self.settings.shadow_bytes,
            ));
        }
        Ok(())
    }
}
