//! What one input of a module flows into: what it is compared with, divides, scales and indexes.
//!
//! The walk follows operands, calls and memory, and tells the members of a struct apart. It ignores
//! the order of instructions and which call is which, so it only aims a search: it proves nothing.

use assay_ir::{
    Class, Def, Family, FunctionId, Inst, Module, Op, Signature, Terminator, Type, ValueId,
};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

/// Indices into a composite. An empty path stands for all of it.
pub(super) type Path = SmallVec<[u32; 4]>;

/// In a path, any index.
pub(super) const ANY: u32 = u32::MAX;
const LONGEST_PATH: usize = 8;
const MOST_INDIRECTIONS: u8 = 3;
const MOST_VISITS_PER_VALUE: usize = 8;
/// A divisor above this picks a field out of a word, and is not the size of a block.
const LARGEST_UNIT: u64 = 4096;
const UNREACHED: u8 = u8::MAX;

/// The ids that a value depends on: a bit for each axis of the workgroup's, and one for any local id.
pub(super) type Ids = u8;
pub(super) const GROUP_IDS: Ids = 0b111;
pub(super) const LOCAL_IDS: Ids = 0b1000;

/// Where an input is: in a value, or behind so many pointers from it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub value: ValueId,
    pub indirections: u8,
    pub path: Path,
}

#[derive(Default)]
pub(super) struct Influence {
    /// For each value, the steps from the input to it.
    distances: Vec<u8>,
    /// The largest constant that it is divided by, such as the elements in a block.
    pub unit: u64,
    /// Values at which an instruction changes its result.
    pub thresholds: Vec<(ValueId, u64)>,
    /// Bits that an instruction picks out of it.
    pub masks: Vec<(ValueId, u64)>,
    /// Set if it is the limit of something that varies, with the ids that this depends on.
    pub bounds: Option<Ids>,
    pub is_divisor: bool,
    pub is_stride: bool,
    pub is_index: bool,
    pub steers: bool,
    pub is_used: bool,
}

/// The edges along which values flow in the functions of one entry point.
pub(super) struct Graph<'a> {
    module: &'a Module,
    users: Vec<Vec<ValueId>>,
    /// The phis, parameters and calls that take a value as it is.
    copies: Vec<Vec<ValueId>>,
    /// What each parameter is passed.
    arguments: HashMap<ValueId, Vec<ValueId>>,
    /// The values that decide a branch, with their cases if it is a switch.
    deciders: HashMap<ValueId, Vec<u64>>,
    defaults: &'a BTreeMap<ValueId, u64>,
    pub ids: Vec<Ids>,
}

#[derive(Clone)]
struct Visit {
    at: Source,
    distance: u8,
    /// While the value is still about the input over a constant, that constant.
    unit: Option<u64>,
}

struct Walk<'a> {
    graph: &'a Graph<'a>,
    found: Influence,
    pending: VecDeque<Visit>,
    seen: HashSet<Source>,
    written: HashSet<Source>,
}

impl Source {
    pub fn below(&self, path: &[u32]) -> Self {
        Self { path: [&self.path[..], path].concat().into(), ..*self }
    }
}

impl Influence {
    pub fn distance(&self, value: ValueId) -> Option<u8> {
        self.distances.get(value.index()).copied().filter(|&distance| distance != UNREACHED)
    }
}

impl<'a> Graph<'a> {
    /// `defaults` has the values of the specialization constants.
    pub fn new(
        module: &'a Module,
        functions: &BTreeSet<FunctionId>,
        defaults: &'a BTreeMap<ValueId, u64>,
    ) -> Self {
        let count = module.values.len();
        let mut graph = Self {
            module,
            users: vec![Vec::new(); count],
            copies: vec![Vec::new(); count],
            arguments: HashMap::new(),
            deciders: HashMap::new(),
            defaults,
            ids: vec![0; count],
        };
        let mut returned = vec![Vec::new(); module.functions.len()];
        for &id in functions {
            let function = &module.functions[id];
            for &block in &function.order {
                match &function.blocks[block].terminator {
                    Terminator::Return(value) => returned[id.index()].extend(*value),
                    Terminator::Conditional { condition, .. } => {
                        graph.deciders.entry(*condition).or_default();
                    }
                    Terminator::Switch { selector, cases, .. } => {
                        let known = graph.deciders.entry(*selector).or_default();
                        known.extend(cases.iter().map(|case| case.0));
                    }
                    _ => {}
                }
            }
        }
        let constants = module.values.handles().filter(|&value| module[value].def.is_constant());
        let code = functions.iter().flat_map(|&id| module.functions[id].instructions());
        constants.chain(code).for_each(|value| graph.link(value, &returned));
        graph
    }

    fn link(&mut self, value: ValueId, returned: &[Vec<ValueId>]) {
        match &self.module[value].def {
            Def::Call(callee, arguments) => {
                let parameters = &self.module.functions[*callee].parameters;
                for (&parameter, &argument) in parameters.iter().zip(arguments) {
                    self.copies[argument.index()].push(parameter);
                    self.arguments.entry(parameter).or_default().push(argument);
                }
                returned[callee.index()].iter().for_each(|it| self.copies[it.index()].push(value));
            }
            Def::Phi(incoming) => {
                incoming.iter().for_each(|(_, it)| self.copies[it.index()].push(value));
            }
            def => def.operands().iter().for_each(|it| self.users[it.index()].push(value)),
        }
    }

    pub fn follow(&self, sources: impl IntoIterator<Item = Source>) -> Influence {
        let count = self.module.values.len();
        let found = Influence { distances: vec![UNREACHED; count], unit: 1, ..Default::default() };
        let mut walk = Walk {
            graph: self,
            found,
            pending: VecDeque::new(),
            seen: HashSet::new(),
            written: HashSet::new(),
        };
        sources.into_iter().for_each(|at| walk.push(Visit { at, distance: 0, unit: Some(1) }));
        while let Some(visit) = walk.pending.pop_front()
            && walk.seen.len() < count * MOST_VISITS_PER_VALUE
        {
            walk.step(&visit);
        }
        walk.found
    }

    /// Notes that whatever this reaches depends on these ids.
    pub fn mark(&mut self, influence: &Influence, ids: Ids) {
        let reached = self.module.values.handles().filter(|&it| influence.distance(it).is_some());
        reached.for_each(|value| self.ids[value.index()] |= ids);
    }

    fn constant(&self, value: ValueId) -> Option<u64> {
        self.module.constant_bits(value).or_else(|| self.defaults.get(&value).copied())
    }

    fn is_pointer(&self, value: ValueId) -> bool {
        matches!(self.module.types[self.module[value].ty], Type::Pointer { .. })
    }

    /// The indices with which an access chain descends.
    fn descent(&self, inst: &Inst) -> Option<Path> {
        use Op::*;
        let skipped = match inst.op {
            AccessChain | InBoundsAccessChain => 1,
            UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR => 1,
            PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR => 2,
            _ => return None,
        };
        let index = |&index| self.module.constant_bits(index).map_or(ANY, |bits| bits as u32);
        Some(inst.args.iter().skip(skipped).map(index).collect())
    }
}

/// What is left of a path below these indices. `None` if they lead elsewhere.
fn below(path: &[u32], indices: &[u32]) -> Option<Path> {
    let agree = path.iter().zip(indices).all(|(&a, &b)| a == b || a == ANY || b == ANY);
    agree.then(|| path.get(indices.len()..).unwrap_or_default().into())
}

fn beneath(indices: &[u32], path: &[u32]) -> Path {
    indices.iter().chain(path).copied().take(LONGEST_PATH).collect()
}

impl Visit {
    fn to(&self, value: ValueId, path: Path) -> Self {
        let at = Source { value, path, ..self.at };
        Self { at, distance: (self.distance + 1).min(UNREACHED - 1), unit: self.unit }
    }

    fn loaded(mut self) -> Self {
        self.at.indirections -= 1;
        self
    }
}

impl Walk<'_> {
    fn push(&mut self, visit: Visit) {
        if visit.at.indirections <= MOST_INDIRECTIONS && self.seen.insert(visit.at.clone()) {
            self.pending.push_back(visit);
        }
    }

    fn reach(&mut self, value: ValueId, distance: u8) {
        let known = &mut self.found.distances[value.index()];
        *known = distance.min(*known);
    }

    fn step(&mut self, visit: &Visit) {
        let (graph, value) = (self.graph, visit.at.value);
        if visit.at.indirections == 0 {
            self.reach(value, visit.distance);
            self.found.is_used |= visit.at.path.is_empty();
            if let Some(cases) = graph.deciders.get(&value) {
                self.found.steers = true;
                cases.iter().for_each(|&case| self.threshold(visit, value, case));
            }
        }
        for &copy in &graph.copies[value.index()] {
            self.push(visit.to(copy, visit.at.path.clone()));
        }
        for &user in &graph.users[value.index()] {
            match (graph.module[user].inst(), visit.at.indirections) {
                (Some(inst), _) if inst.op == Op::Store && inst.args[1] == value => {
                    let mut stored = visit.to(inst.args[0], visit.at.path.clone());
                    stored.at.indirections += 1;
                    self.store(stored);
                }
                (Some(inst), 0) => self.operand(visit, user, inst),
                (Some(inst), _) => self.pointer(visit, user, inst),
                (None, _) => self.construct(visit, user),
            }
        }
    }

    /// Carries what is stored through a pointer back to the variables that it may point into.
    fn store(&mut self, visit: Visit) {
        let graph = self.graph;
        let mut pending = vec![visit];
        while let Some(visit) = pending.pop() {
            let Source { value, ref path, indirections } = visit.at;
            if !self.written.insert(visit.at.clone()) {
                continue;
            }
            match graph.module[value]
                .inst()
                .and_then(|it| Some((it.args.first()?, graph.descent(it)?)))
            {
                Some((&base, _)) if indirections > 1 => pending.push(visit.to(base, path.clone())),
                Some((&base, indices)) => pending.push(visit.to(base, beneath(&indices, path))),
                None => {
                    let arguments = graph.arguments.get(&value).into_iter().flatten();
                    pending.extend(arguments.map(|&argument| visit.to(argument, path.clone())));
                    self.push(visit);
                }
            }
        }
    }

    /// The input is behind a pointer, which this instruction takes.
    fn pointer(&mut self, visit: &Visit, user: ValueId, inst: &Inst) {
        let Source { value, ref path, indirections } = visit.at;
        match (inst.op, self.graph.descent(inst)) {
            (_, Some(indices)) if indirections == 1 => {
                below(path, &indices).into_iter().for_each(|rest| self.push(visit.to(user, rest)));
            }
            (Op::CopyObject | Op::Select, _) | (_, Some(_)) => {
                self.push(visit.to(user, path.clone()))
            }
            (Op::Load, _) => self.push(visit.to(user, path.clone()).loaded()),
            (Op::CopyMemory | Op::CopyMemorySized, _) if inst.args[1] == value => {
                self.store(visit.to(inst.args[0], path.clone()))
            }
            (Op::Store | Op::ArrayLength | Op::UntypedArrayLengthKHR, _) => {}
            _ if self.graph.is_pointer(user) => self.push(visit.to(user, Path::new())),
            _ => self.push(visit.to(user, Path::new()).loaded()),
        }
    }

    fn construct(&mut self, visit: &Visit, user: ValueId) {
        let module = self.graph.module;
        let parts = module[user].def.operands();
        let is_joined = module.shape(user).is_some_and(|(_, count)| count as usize != parts.len());
        for (index, _) in (0..).zip(&parts).filter(|&(_, &part)| part == visit.at.value) {
            let path = if is_joined { Path::new() } else { beneath(&[index], &visit.at.path) };
            self.push(visit.to(user, path));
        }
    }

    fn operand(&mut self, visit: &Visit, user: ValueId, inst: &Inst) {
        let Source { value, ref path, .. } = visit.at;
        let next = visit.to(user, Path::new());
        match inst.op {
            Op::CopyObject | Op::CopyLogical => self.push(visit.to(user, path.clone())),
            Op::CompositeConstruct => self.construct(visit, user),
            Op::CompositeExtract => {
                let rest = below(path, &inst.literals);
                rest.into_iter().for_each(|rest| self.push(visit.to(user, rest)));
            }
            Op::CompositeInsert if inst.args[0] == value => {
                self.push(visit.to(user, beneath(&inst.literals, path)))
            }
            Op::CompositeInsert => self.push(visit.to(user, path.clone())),
            _ if self.graph.is_pointer(user) => {
                self.found.is_index |= visit.unit.is_some();
                self.push(Visit { unit: None, ..next });
            }
            // What is read at an address says nothing of how to choose the address.
            _ if self.graph.is_pointer(value) => self.reach(user, next.distance),
            _ => {
                let unit = visit.unit.and_then(|unit| self.arithmetic(visit, unit, user, inst));
                self.found.unit =
                    self.found.unit.max(unit.filter(|&it| it <= LARGEST_UNIT).unwrap_or(1));
                self.push(Visit { unit, ..next });
            }
        }
    }

    /// Notes what an instruction does with the input, and gives the unit of its result.
    fn arithmetic(&mut self, visit: &Visit, unit: u64, user: ValueId, inst: &Inst) -> Option<u64> {
        use Op::*;
        let is_first = inst.args[0] == visit.at.value;
        let other = *inst.args.get(usize::from(is_first)).unwrap_or(&visit.at.value);
        let (constant, ids) = (self.graph.constant(other), self.graph.ids[other.index()]);
        match inst.op {
            UDiv | SDiv | UMod | SMod | SRem if !is_first => {
                self.found.is_divisor = true;
                None
            }
            UDiv | SDiv => unit.checked_mul(constant.unwrap_or(1).max(1)),
            ShiftRightLogical | ShiftRightArithmetic if is_first => {
                unit.checked_mul(1 << constant.filter(|&count| count < 64)?)
            }
            UMod | SMod | SRem => {
                self.threshold(visit, user, constant?);
                None
            }
            BitwiseAnd => {
                let mask = constant?;
                // A mask of high bits rounds it down to a multiple.
                let (rounds, multiple) = (mask >> 31 != 0, mask & mask.wrapping_neg());
                if rounds && multiple <= LARGEST_UNIT {
                    self.threshold(visit, user, multiple);
                } else {
                    self.found.masks.push((user, mask.checked_mul(unit)?));
                }
                rounds.then_some(unit)
            }
            IMul => {
                self.found.is_stride |= constant.is_none();
                (ids == 0).then_some(unit)
            }
            IAdd | ISub => (ids == 0 || inst.op == ISub && is_first).then_some(unit),
            ShiftLeftLogical => is_first.then_some(unit),
            GlslUMin | GlslSMin | GlslUMax | GlslSMax | ClUMin | ClSMin | ClUMax | ClSMax => {
                Some(unit)
            }
            UConvert | SConvert | Bitcast | Select | VectorShuffle => Some(unit),
            op if op.row().signature == Signature::Compare(Class::Int) => {
                match constant {
                    Some(constant) => {
                        [constant, constant.wrapping_add(1), constant.saturating_sub(1)]
                            .into_iter()
                            .for_each(|it| self.threshold(visit, user, it))
                    }
                    None if matches!(op, IEqual | INotEqual) => {}
                    None => *self.found.bounds.get_or_insert(0) |= ids,
                }
                None
            }
            op => (op.row().family == Family::Subgroup).then_some(unit),
        }
    }

    fn threshold(&mut self, visit: &Visit, site: ValueId, value: u64) {
        let scaled = visit.unit.and_then(|unit| value.checked_mul(unit));
        self.found.thresholds.extend(scaled.map(|value| (site, value)));
    }
}
