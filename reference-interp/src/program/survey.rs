//! What decoding needs to know beforehand about the functions that an entry point reaches.

use super::{Layouts, flow::Flow};
use crate::Stop;
use assay_ir::{
    BlockId, Decoration, Decorations, Def, Effect, EntryPoint, Environment, Family, Function,
    FunctionId, Inst, Module, Op, PipelineStage, Type, Value, ValueId,
    spirv::{self, StorageClass},
};

/// A variable of up to this many scalars is kept in registers, if nothing needs its address.
const REGISTER_VARIABLE_SCALARS: u32 = 256;

pub struct Survey {
    pub stage: PipelineStage,
    /// The entry point's function first.
    pub functions: Vec<(FunctionId, Flow)>,
    /// The variables outside functions that they use, in the module's order.
    pub globals: Vec<ValueId>,
    /// Whether any instruction waits for other invocations.
    pub converges: bool,
    values: Vec<ValueFacts>,
    time: u32,
    last_call: u32,
}

#[derive(Clone, Copy, Default)]
struct ValueFacts {
    life: LiveRange,
    block: Option<BlockId>,
    /// The variable or parameter that a pointer is derived from.
    root: Option<ValueId>,
    /// Of a root: some use needs a real address, and some use may write.
    addressed: bool,
    written: bool,
    /// Of an atomic: the pointer through which its block first stores its result.
    record: Option<ValueId>,
    /// The pointer through which the very next instruction stores it, and that store.
    stored: Option<(ValueId, ValueId)>,
    /// Of a root, when it was last stored to; of a load, when it ran. Counted in instructions.
    time: u32,
    /// Of a load: what it read may have been overwritten before some use.
    outlives_source: bool,
    /// Of a root: some access is decorated, so its loads may change what its stores did not.
    decorated: bool,
    /// It, or something that uses it, is decorated `NonUniform`.
    may_differ: bool,
}

/// How long a value needs its registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LiveRange {
    #[default]
    Unused,
    /// Up to this instruction of the block that defines it.
    Until(ValueId),
    /// Up to the end of that block.
    Block,
    Function,
}

impl Survey {
    pub fn new(
        module: &Module,
        entry: &EntryPoint,
        layouts: &Layouts,
        as_device: bool,
    ) -> Result<Self, Stop> {
        let functions = reachable(module, entry.function, as_device)?;
        let mut survey = Self {
            stage: entry.stage,
            functions: Vec::new(),
            globals: Vec::new(),
            converges: false,
            time: 0,
            last_call: 0,
            values: vec![ValueFacts::default(); module.values.len()],
        };
        for (id, value) in module.values.iter() {
            if matches!(value.def, Def::Variable { .. } | Def::Parameter) {
                survey.values[id.index()].root = Some(id);
            }
        }
        for (id, flow) in &functions {
            survey.note_definitions(module, &module.functions[*id], flow);
            survey.note_uses(module, &module.functions[*id], flow, layouts);
        }
        // An output counts though nothing stores to it: it may have an initializer, or a reader.
        for &variable in module.varyings.get(&entry.function).into_iter().flatten() {
            if module.types.storage_class(module[variable].ty) == Some(StorageClass::Output) {
                survey.values[variable.index()].life = LiveRange::Function;
            }
        }
        survey.note_globals(module);
        survey.confine_registers(module, layouts);
        Ok(Self { functions, ..survey })
    }

    /// Whether the invocations of a patch or a workgroup have their outputs in common.
    pub fn shares_outputs(&self) -> bool {
        matches!(self.stage, PipelineStage::TessellationControl | PipelineStage::Mesh)
    }

    pub fn life(&self, value: ValueId) -> LiveRange {
        self.values[value.index()].life
    }

    pub fn may_write_through(&self, root: ValueId) -> bool {
        self.values[root.index()].written
    }

    /// Whether it picks an image or a sampler from an array, and all of a workgroup must pick the same.
    pub fn must_choose_uniformly(&self, module: &Module, chain: ValueId) -> bool {
        chooses_handle(module, chain) && !self.values[chain.index()].may_differ
    }

    pub fn record_of(&self, atomic: ValueId) -> Option<ValueId> {
        self.values[atomic.index()].record
    }

    /// The pointer to registers that a value is stored through at once, if that is its only use.
    pub fn stored_at_once(&self, value: ValueId) -> Option<ValueId> {
        let (pointer, store) = self.values[value.index()].stored?;
        (self.life(value) == LiveRange::Until(store) && self.in_registers(pointer))
            .then_some(pointer)
    }

    /// Whether a load's users may read the variable's own registers.
    pub fn may_read_in_place(&self, load: ValueId, pointer: ValueId) -> bool {
        let (facts, root) = (&self.values[load.index()], self.values[pointer.index()].root);
        matches!(facts.life, LiveRange::Until(_))
            && !facts.outlives_source
            && self.in_registers(pointer)
            && root.is_some_and(|root| !self.values[root.index()].decorated)
    }

    /// Whether the pointer stands for registers, and has no address.
    pub fn in_registers(&self, pointer: ValueId) -> bool {
        self.values[pointer.index()].root.is_some_and(|root| !self.values[root.index()].addressed)
    }

    fn note_definitions(&mut self, module: &Module, function: &Function, flow: &Flow) {
        for &block in &flow.order {
            for &id in &function.blocks[block].body {
                self.values[id.index()].block = Some(block);
                self.converges |= uniform_scope(&module[id]).is_some();
                self.converges |= chooses_handle(module, id);
                if module[id].decorations.has(spirv::Decoration::NonUniform) {
                    for value in module[id].def.operands().into_iter().chain([id]) {
                        self.values[value.index()].may_differ = true;
                    }
                }
                let Some(inst) = module[id].inst() else { continue };
                self.converges |= inst.op.row().effect == Effect::Convergent
                    || matches!(
                        inst.op,
                        Op::ControlBarrier
                            | Op::ImageSampleImplicitLod
                            | Op::CooperativeMatrixLoadKHR
                            | Op::CooperativeMatrixStoreKHR
                    );
                if derives_pointer(module, id, inst) {
                    self.values[id.index()].root = self.values[inst.args[0].index()].root;
                }
            }
        }
    }

    fn note_uses(&mut self, module: &Module, function: &Function, flow: &Flow, layouts: &Layouts) {
        for &block in &flow.order {
            let mut previous = None;
            for &user in &function.blocks[block].body {
                let is_phi = matches!(module[user].def, Def::Phi(_));
                // An atomic may be run later than it stands.
                let is_atomic = is_atomic(module, user);
                self.note_record(module, user, block);
                for (position, operand) in module[user].def.operands().into_iter().enumerate() {
                    let life = match (is_phi, is_atomic) {
                        (true, _) => LiveRange::Function,
                        (_, true) => LiveRange::Block,
                        _ => LiveRange::Until(user),
                    };
                    self.extend(operand, block, life);
                    self.note_read(module, operand);
                    self.note_pointer_use(operand, pointer_use(module, layouts, user, position));
                }
                self.note_order(module, user, previous.replace(user));
            }
            if let Some(operand) = function.blocks[block].terminator.operand() {
                self.extend(operand, block, LiveRange::Block);
                self.note_pointer_use(operand, PointerUse::UNKNOWN);
            }
        }
    }

    fn extend(&mut self, value: ValueId, block: BlockId, life: LiveRange) {
        let facts = &mut self.values[value.index()];
        let is_local = facts.block == Some(block) && facts.life != LiveRange::Function;
        facts.life = match facts.life {
            _ if !is_local || life == LiveRange::Function => LiveRange::Function,
            LiveRange::Block => LiveRange::Block,
            _ => life,
        };
    }

    fn note_read(&mut self, module: &Module, value: ValueId) {
        if let Some(load) = module[value].inst().filter(|inst| inst.op == Op::Load)
            && let Some(root) = self.values[load.args[0].index()].root
        {
            let changed = self.values[root.index()].time.max(self.last_call);
            let facts = &mut self.values[value.index()];
            facts.outlives_source |= changed > facts.time;
        }
    }

    fn note_order(&mut self, module: &Module, id: ValueId, previous: Option<ValueId>) {
        self.time += 1;
        self.values[id.index()].time = self.time;
        let inst = match &module[id].def {
            Def::Inst(inst) if inst.op.row().family == Family::Memory => inst,
            Def::Call(..) | Def::Inst(Inst { op: Op::EmitVertex, .. }) => {
                self.last_call = self.time;
                return;
            }
            _ => return,
        };
        let Some(root) = self.values[inst.args[0].index()].root else { return };
        self.values[root.index()].decorated |= !module[id].decorations.is_empty();
        if inst.op == Op::Store {
            self.values[root.index()].time = self.time;
            if previous == Some(inst.args[1]) {
                self.values[inst.args[1].index()].stored = Some((inst.args[0], id));
            }
        }
    }

    fn note_record(&mut self, module: &Module, user: ValueId, block: BlockId) {
        let Some(store) = module[user].inst().filter(|inst| inst.op == Op::Store) else { return };
        let stored = match module[store.args[1]].inst() {
            Some(inst) if matches!(inst.op, Op::Bitcast | Op::CopyObject) => inst.args[0],
            _ => store.args[1],
        };
        let class = module.types.storage_class(module[store.args[0]].ty);
        let is_shared = !matches!(
            class,
            Some(StorageClass::Function | StorageClass::Private | StorageClass::Workgroup)
        );
        let facts = &mut self.values[stored.index()];
        if is_shared && is_atomic(module, stored) && facts.block == Some(block) {
            facts.record.get_or_insert(store.args[0]);
        }
    }

    fn note_pointer_use(&mut self, pointer: ValueId, how: PointerUse) {
        if let Some(root) = self.values[pointer.index()].root {
            self.values[root.index()].addressed |= how.addressed;
            self.values[root.index()].written |= how.written;
        }
    }

    fn note_globals(&mut self, module: &Module) {
        // Backwards, since an initializer may be the address of an earlier variable.
        for id in module.values.handles().rev() {
            let class = module.types.storage_class(module[id].ty);
            match module[id].def {
                Def::Variable { initializer, .. } if self.life(id) != LiveRange::Unused => {
                    if let Some(initializer) = initializer {
                        self.values[initializer.index()].life = LiveRange::Function;
                        self.note_pointer_use(initializer, PointerUse::UNKNOWN);
                    }
                    self.globals.extend((class != Some(StorageClass::Function)).then_some(id));
                }
                Def::Parameter => self.values[id.index()].addressed = true,
                _ => {}
            }
        }
        self.globals.reverse();
    }

    /// Rules out registers for the variables that are shared, or too large to copy about.
    fn confine_registers(&mut self, module: &Module, layouts: &Layouts) {
        use StorageClass::{Function, Input, Output, Private};
        for (id, value) in module.values.iter() {
            let fits =
                |ty| layouts.scalars(ty).is_ok_and(|count| count <= REGISTER_VARIABLE_SCALARS);
            let suits = matches!(module.types[value.ty],
                Type::Pointer { class: class @ (Function | Private | Input | Output), pointee: Some(ty), .. }
                    if fits(ty) && (class != Output || !self.shares_outputs()));
            self.values[id.index()].addressed |= !suits;
        }
    }
}

#[derive(Clone, Copy)]
struct PointerUse {
    addressed: bool,
    written: bool,
}

impl PointerUse {
    const UNKNOWN: Self = Self { addressed: true, written: true };
}

fn pointer_use(module: &Module, layouts: &Layouts, user: ValueId, position: usize) -> PointerUse {
    let Some(inst) = module[user].inst() else { return PointerUse::UNKNOWN };
    let reads = PointerUse { addressed: true, written: false };
    match (inst.op, position) {
        (Op::Load, 0) => PointerUse { addressed: false, written: false },
        (Op::Store, 0) => PointerUse { addressed: false, written: true },
        (Op::AccessChain | Op::InBoundsAccessChain, 0) => PointerUse {
            addressed: fixed_position(module, layouts, inst).is_none(),
            written: false,
        },
        (_, 0) if derives_pointer(module, user, inst) => reads,
        (Op::ArrayLength | Op::UntypedArrayLengthKHR, _) => reads,
        _ if inst.op.row().effect == Effect::Reads => reads,
        _ => PointerUse::UNKNOWN,
    }
}

/// Where among its base's scalars an access chain points, if its indices are constant and in bounds.
pub fn fixed_position(module: &Module, layouts: &Layouts, chain: &Inst) -> Option<u64> {
    let indices: Option<Vec<u64>> = chain.args[1..]
        .iter()
        .map(|&index| {
            let sign = module.shape(index)?.0.bits() - 1;
            layouts.integer(index).filter(|bits| bits >> sign == 0)
        })
        .collect();
    let pointee = module.types.pointee(module[chain.args[0]].ty)?;
    if matches!(module.types[pointee], Type::CooperativeMatrix { .. }) {
        return None;
    }
    layouts.position(pointee, indices?)
}

/// If the value is decorated as uniform: the scope, which is the subgroup if none is given.
pub fn uniform_scope(value: &Value) -> Option<Option<ValueId>> {
    value.decorations.iter().find_map(|decoration| match *decoration {
        Decoration::Flag(spirv::Decoration::Uniform) => Some(None),
        Decoration::Id(spirv::Decoration::UniformId, scope) => Some(Some(scope)),
        _ => None,
    })
}

fn chooses_handle(module: &Module, value: ValueId) -> bool {
    let pointee = module.types.pointee(module[value].ty);
    pointee.is_some_and(|pointee| module.types[pointee].is_handle())
        && (module[value].inst().and_then(|chain| chain.args.get(1)))
            .is_some_and(|&index| !module[index].def.is_constant())
}

fn is_atomic(module: &Module, value: ValueId) -> bool {
    module[value].op().is_some_and(|op| op.row().family == Family::Atomic)
}

fn derives_pointer(module: &Module, id: ValueId, inst: &Inst) -> bool {
    use Op::*;
    let passes_on = matches!(
        inst.op,
        AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
            | UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | CopyObject
            | Bitcast
            | PtrCastToGeneric
            | GenericCastToPtr
    );
    passes_on && module.types.storage_class(module[id].ty).is_some()
}

fn reachable(
    module: &Module,
    entry: FunctionId,
    as_device: bool,
) -> Result<Vec<(FunctionId, Flow)>, Stop> {
    let mut seen = vec![false; module.functions.len()];
    seen[entry.index()] = true;
    let (mut functions, mut work) = (Vec::new(), vec![entry]);
    while let Some(id) = work.pop() {
        let function = &module.functions[id];
        if function.order.is_empty() {
            let linked = function.decorations.iter().find_map(|decoration| match decoration {
                assay_ir::Decoration::Linkage(name, _) => Some(name.as_str()),
                _ => None,
            });
            let name = linked.unwrap_or_default();
            return Err(Stop::Unsupported(format!("a call to the imported function {name}")));
        }
        let has_merges = || function.blocks.iter().any(|(_, block)| block.merge.is_some());
        let is_structured =
            module.environment() == Environment::Vulkan || as_device && has_merges();
        let flow = Flow::new(function, is_structured);
        for &value in flow.order.iter().flat_map(|&block| &function.blocks[block].body) {
            if let Def::Call(callee, _) = module[value].def
                && !std::mem::replace(&mut seen[callee.index()], true)
            {
                work.push(callee);
            }
        }
        functions.push((id, flow));
    }
    Ok(functions)
}
