//! Static slices: the instructions and branches on which some others depend.
//!
//! A slice is only ever a guess at what a failure needs. Whatever is cut down to one is judged again.

use super::{
    draft::{instructions, retain},
    flow::{self, Region},
};
use assay_ir::{
    BlockId, Decorations, Def, Effect, Family, FunctionId, Module, Op, Terminator, ValueId,
    spirv::{Decoration, StorageClass},
};
use std::collections::{BTreeMap, BTreeSet};

pub struct Slicer<'a> {
    module: &'a Module,
    /// Every instruction with an effect besides its result, calls aside.
    writes: Vec<(ValueId, Option<Place>)>,
    functions: BTreeMap<FunctionId, Outline>,
    homes: BTreeMap<ValueId, (FunctionId, BlockId)>,
    /// The stores of each atomic's result, which are its record.
    records: BTreeMap<ValueId, Vec<ValueId>>,
}

#[derive(Default)]
struct Outline {
    regions: Vec<Region>,
    calls: Vec<ValueId>,
}

#[derive(Clone, Debug, Default)]
pub struct Slice {
    pub values: BTreeSet<ValueId>,
    /// The blocks whose branch matters.
    pub branches: BTreeSet<(FunctionId, BlockId)>,
}

/// The memory that a pointer may point into.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    class: StorageClass,
    /// `None` where it may be any variable of the class.
    root: Option<ValueId>,
    member: Option<u64>,
}

impl Place {
    fn of(module: &Module, pointer: ValueId) -> Option<Self> {
        let (mut at, mut member) = (pointer, None);
        // An image stands for the variable that it was loaded from.
        while module.types[module[at].ty].is_handle() {
            let Some(&source) = module[at].inst().and_then(|inst| inst.args.first()) else {
                return Some(Self { class: StorageClass::UniformConstant, root: None, member });
            };
            at = source;
        }
        while let Some(inst) = module[at].inst()
            && let Some(&base) = inst
                .args
                .first()
                .filter(|&&base| module.types.storage_class(module[base].ty).is_some())
            && inst.op != Op::Load
        {
            member = member_operand(inst.op)
                .and_then(|index| module.constant_bits(*inst.args.get(index)?));
            at = base;
        }
        let is_entry_parameter = module
            .entry_points
            .iter()
            .any(|entry| module.functions[entry.function].parameters.contains(&at));
        let is_variable = matches!(module[at].def, Def::Variable { .. })
            && !module[at].decorations.has(Decoration::Aliased);
        let root = (is_entry_parameter || is_variable).then_some(at);
        Some(Self {
            class: module.types.storage_class(module[at].ty)?,
            root,
            member: root.and(member),
        })
    }

    fn may_overlap(self, other: Self) -> bool {
        fn may_equal<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        let classes = [self.class, other.class];
        (self.class == other.class || classes.contains(&StorageClass::Generic))
            && may_equal(self.root, other.root)
            && may_equal(self.member, other.member)
    }

    fn is_private(self) -> bool {
        matches!(self.class, StorageClass::Function | StorageClass::Private)
    }

    fn is_buffer(self) -> bool {
        !self.is_private() && self.class != StorageClass::Workgroup
    }
}

/// Which operand of an access chain picks a member of what its base points to.
pub fn member_operand(op: Op) -> Option<usize> {
    match op {
        Op::AccessChain
        | Op::InBoundsAccessChain
        | Op::UntypedAccessChainKHR
        | Op::UntypedInBoundsAccessChainKHR => Some(1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::UntypedPtrAccessChainKHR => Some(2),
        _ => None,
    }
}

fn places(module: &Module, instruction: ValueId) -> impl Iterator<Item = Place> {
    module[instruction].def.operands().into_iter().filter_map(|operand| Place::of(module, operand))
}

impl<'a> Slicer<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut slicer = Self {
            module,
            writes: Vec::new(),
            functions: BTreeMap::new(),
            homes: BTreeMap::new(),
            records: BTreeMap::new(),
        };
        for id in module.reachable_functions() {
            let function = &module.functions[id];
            slicer.functions.entry(id).or_default().regions = flow::regions(function);
            for &block in &function.order {
                slicer
                    .homes
                    .extend(function.blocks[block].body.iter().map(|&value| (value, (id, block))));
            }
        }
        for value in instructions(module) {
            match &module[value].def {
                Def::Call(callee, _) => {
                    slicer.functions.entry(*callee).or_default().calls.push(value)
                }
                Def::Inst(inst) if inst.op.row().effect == Effect::Writes => {
                    slicer.writes.push((value, places(module, value).next()));
                    if let (Op::Store, Some(&stored)) = (inst.op, inst.args.get(1))
                        && module[stored].op().is_some_and(|op| op.row().family == Family::Atomic)
                    {
                        slicer.records.entry(stored).or_default().push(value);
                    }
                }
                _ => {}
            }
        }
        slicer
    }

    /// Stores, atomics, barriers and the like.
    pub fn writes(&self) -> impl Iterator<Item = ValueId> {
        self.writes.iter().map(|&(write, _)| write)
    }

    /// The writes that can be seen after the dispatch.
    pub fn outputs(&self) -> impl Iterator<Item = ValueId> {
        self.writes
            .iter()
            .filter(|(_, place)| place.is_some_and(Place::is_buffer))
            .map(|&(write, _)| write)
    }

    /// All that the roots need.
    pub fn slice(&self, roots: impl IntoIterator<Item = ValueId>) -> Slice {
        self.grow(roots.into_iter().collect(), true)
    }

    /// Like [`Self::slice`], without what only says where in a buffer a value lies.
    pub fn without_addresses(&self, roots: impl IntoIterator<Item = ValueId>) -> Slice {
        self.grow(roots.into_iter().collect(), false)
    }

    fn grow(&self, mut stack: Vec<ValueId>, with_addresses: bool) -> Slice {
        let mut slice = Slice::default();
        let mut live_blocks = BTreeSet::new();
        while !stack.is_empty() {
            while let Some(value) = stack.pop() {
                if slice.values.insert(value) {
                    live_blocks.extend(self.homes.get(&value));
                    self.push_needs(value, with_addresses, &mut stack);
                }
            }
            for (&function, outline) in &self.functions {
                let is_called = outline.calls.iter().any(|call| slice.values.contains(call));
                if is_called || live_blocks.iter().any(|&(home, _)| home == function) {
                    self.push_control(function, &mut live_blocks, &mut slice, &mut stack);
                }
            }
            stack.retain(|value| !slice.values.contains(value));
        }
        slice
    }

    fn push_needs(&self, value: ValueId, with_addresses: bool, stack: &mut Vec<ValueId>) {
        let module = self.module;
        let op = module[value].op();
        let operands = module[value].def.operands();
        let is_address = op.and_then(member_operand).is_some()
            && Place::of(module, value).is_some_and(Place::is_buffer);
        stack.extend(&operands[..if is_address && !with_addresses { 1 } else { operands.len() }]);
        stack.extend(self.records.get(&value).into_iter().flatten());
        if module.is_output_variable(value) {
            // What a stage hands on is all that it stores there, unless it ends or emits in between.
            let decides = |&&(write, place): &&(ValueId, Option<Place>)| match place {
                Some(place) => place.root == Some(value),
                None => module[write].op().is_some_and(|op| op.row().family == Family::Stage),
            };
            stack.extend(self.writes.iter().filter(decides).map(|&(write, _)| write));
        }
        let reads = |op: Op| {
            matches!(op.row().effect, Effect::Reads | Effect::Writes)
                && !matches!(op, Op::Store | Op::ImageWrite)
        };
        if !op.is_some_and(reads) || module.types[module[value].ty].is_handle() {
            return;
        }
        for read in places(module, value) {
            let before = stack.len();
            let overlapping = self
                .writes
                .iter()
                .filter(|(_, place)| place.is_some_and(|place| place.may_overlap(read)));
            stack.extend(overlapping.map(|&(write, _)| write));
            if stack.len() > before && !read.is_private() {
                stack.extend(self.writes().filter(|&write| {
                    module[write].op().is_some_and(|op| op.row().family == Family::Barrier)
                }));
            }
        }
    }

    /// Adds the calls of a function, what it returns, and each branch that is in no idle region.
    fn push_control(
        &self,
        id: FunctionId,
        live_blocks: &mut BTreeSet<(FunctionId, BlockId)>,
        slice: &mut Slice,
        stack: &mut Vec<ValueId>,
    ) {
        let (function, outline) = (&self.module.functions[id], &self.functions[&id]);
        if !outline.calls.iter().any(|call| slice.values.contains(call)) {
            stack.extend(&outline.calls);
        }
        let is_live_phi = |value: &ValueId| {
            matches!(self.module[*value].def, Def::Phi(_)) && slice.values.contains(value)
        };
        let is_idle = |region: &&Region| {
            !region.escapes
                && !region.blocks.iter().any(|&block| live_blocks.contains(&(id, block)))
                && !function.blocks[region.exit].body.iter().any(is_live_phi)
        };
        let idle = outline.regions.iter().filter(is_idle);
        let skipped: BTreeSet<_> =
            idle.flat_map(|region| region.blocks.iter().chain([&region.header])).collect();
        for &block in function.order.iter().filter(|block| !skipped.contains(block)) {
            stack.extend(function.blocks[block].terminator.operand());
            if flow::is_branching(&function.blocks[block]) || function.blocks[block].merge.is_some()
            {
                slice.branches.insert((id, block));
            }
        }
    }

    /// The module with nothing in it but a slice.
    pub fn cut_to(&self, slice: &Slice) -> Module {
        let mut module = self.module.clone();
        for (&id, outline) in &self.functions {
            retain(&mut module, id, |value| slice.values.contains(&value));
            let function = &mut module.functions[id];
            function.variables.retain(|variable| slice.values.contains(variable));
            for region in outline
                .regions
                .iter()
                .filter(|region| !slice.branches.contains(&(id, region.header)))
            {
                flow::jump(function, region.header, region.exit);
            }
            // A function with nothing to do has no branch that matters, and so no condition left.
            let is_missing = |block: &BlockId| {
                function.blocks[*block]
                    .terminator
                    .operand()
                    .is_some_and(|value| !slice.values.contains(&value))
            };
            if let Some(&entry) = function.order.first().filter(|entry| is_missing(entry)) {
                (function.blocks[entry].merge, function.blocks[entry].terminator) =
                    (None, Terminator::Return(None));
            }
            flow::mend(&mut module, id);
        }
        module
    }
}
