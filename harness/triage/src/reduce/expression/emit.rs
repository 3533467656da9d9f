//! From expressions to a case in which each is a check.

use super::{Arrival, Definition, Expression, Form, Node, Shape};
use crate::reduce::{Observed, draft::constant};
use assay_ir::{
    Argument, Build, Cursor, Decoration, Def, Descriptor, EntryPoint, Environment, ExecutionMode,
    Features, Inst, Length, LocalSize, Member, Module, Op, PipelineStage, Run, ScalarType,
    Terminator, Type, TypeId, Value, ValueId,
    spirv::{self, BuiltIn, MemoryAccess, StorageClass},
};
use assay_oracle::case::{Buffer, Case, CaseModule, Check, Region, Step};

/// What outputs hold before the run, so that a dropped store shows.
const PREFILL: u8 = 0xcd;
const OUTPUTS: usize = 0;
const INPUTS: usize = 1;
/// A launch of more invocations than this is not asked for its built-ins.
const MOST_ECHOES: u64 = 1 << 14;

/// What an expression keeps of the program that it came from: its modes, its requirements and its passes.
pub struct Frame {
    case: Case,
    module: Module,
    modes: Vec<ExecutionMode>,
    run: Run,
    /// Full subgroups can be asked for only in a workgroup whose width is a multiple of this.
    largest_subgroup: usize,
}

/// A buffer that is one struct, with a member for each operand or result.
struct Port {
    base: ValueId,
    members: Vec<Member>,
    bytes: Vec<u8>,
    element: ScalarType,
}

struct Emitter {
    module: Module,
    cursor: Cursor,
    run: Run,
    ports: [Port; 2],
    lanes: usize,
    lane: Option<ValueId>,
}

impl Frame {
    pub fn new(case: &Case, observed: &Observed, features: &Features) -> Self {
        let (source, stage) = (observed.module(), observed.stage());
        let module = Module {
            addressing: source.addressing,
            memory_model: source.memory_model,
            ..Module::new(case.environment, source.version)
        };
        use spirv::ExecutionMode::{DerivativeGroupLinearKHR, DerivativeGroupQuadsKHR};
        let mut modes =
            source.entry_point(&stage.entry).map(|entry| entry.modes.clone()).unwrap_or_default();
        modes.retain(|mode| {
            observed.run.draw().is_none() || crate::reduce::draft::is_float_control(mode)
        });
        modes.retain(|mode| {
            !matches!(
                mode,
                ExecutionMode::Plain(DerivativeGroupLinearKHR | DerivativeGroupQuadsKHR, _)
            )
        });
        let original = case;
        let mut case = Case::new(&original.name, original.environment);
        (case.requires, case.assumes) = (original.requires.clone(), original.assumes.clone());
        (case.passes, case.schedule) = (original.passes.clone(), original.schedule);
        let mut run = Run::compute(0, &stage.entry, [1; 3]);
        run.stage_mut().subgroups = stage.subgroups;
        Self { case, module, modes, run, largest_subgroup: features.subgroups.max.max(1) as usize }
    }

    /// `None` if there is no expression, or one that cannot be written. All must have as many lanes.
    pub(super) fn emit(&self, expressions: &[Expression]) -> Option<Case> {
        let mut emitter = Emitter::new(self, expressions.first()?.lanes);
        let mut case = self.case.clone();
        for (index, expression) in expressions.iter().enumerate() {
            let outputs = vec![emitter.expression(expression)?];
            case.checks.push(Check::new(format!("result {index}"), outputs));
        }
        emitter.run.stage_mut().subgroups.full &=
            emitter.lanes.is_multiple_of(self.largest_subgroup);
        let local_size = LocalSize::Fixed([emitter.lanes as u32, 1, 1]);
        Some(self.finish(emitter, case, local_size))
    }

    /// A case in which each invocation of the observed launch only stores a built-in.
    pub fn echo(&self, observed: &Observed, built_in: BuiltIn, shape: Shape) -> Option<Case> {
        let (dispatch, size) =
            (observed.run.dispatch()?, observed.replay.completion.workgroup_size);
        let sides = [0, 1, 2].map(|axis| u64::from(dispatch.groups[axis]) * u64::from(size[axis]));
        let lanes = sides.iter().try_fold(1_u64, |count, &side| count.checked_mul(side));
        let mut emitter = Emitter::new(self, lanes.filter(|&it| it <= MOST_ECHOES)? as usize);
        emitter.run.work = assay_ir::Work::Dispatch(*dispatch);
        let id = emitter.global_id();
        let mut lane = emitter.extract(id, 2);
        for axis in [1, 0] {
            let rows = emitter.with_constant(Op::IMul, lane, sides[axis as usize]);
            let column = emitter.extract(id, axis);
            lane = emitter.inst(emitter.module[rows].ty, Op::IAdd, &[rows, column], &[]);
        }
        emitter.lane = Some(lane);
        let value = match built_in {
            BuiltIn::GlobalInvocationId => id,
            _ => emitter.built_in(built_in, shape),
        };
        let (pointer, _) = emitter.member(OUTPUTS, shape, true);
        emitter.store(pointer, value);
        let local_size = match observed.module().entry_point(&self.run.stage().entry)?.local_size {
            LocalSize::AtLaunch => LocalSize::AtLaunch,
            _ => LocalSize::Fixed(size),
        };
        Some(self.finish(emitter, self.case.clone(), local_size))
    }

    fn finish(&self, mut emitter: Emitter, mut case: Case, local_size: LocalSize) -> Case {
        case.buffers = emitter.bind();
        emitter.end(Terminator::Return(None));
        let Emitter { mut module, cursor, run, .. } = emitter;
        module.entry_points.push(EntryPoint {
            name: run.stage().entry.clone(),
            stage: PipelineStage::dispatched_in(module.environment()),
            function: cursor.function,
            local_size,
            modes: self.modes.clone(),
        });
        module.declare_requirements();
        case.modules.push(CaseModule::new("program", assay_ir::write(&module)));
        case.steps.push(Step::Run(run));
        case
    }
}

/// A Boolean lies in a buffer as an integer.
fn stored((scalar, count): Shape) -> Shape {
    (if scalar == ScalarType::Bool { ScalarType::U32 } else { scalar }, count)
}

fn stride((scalar, count): Shape) -> usize {
    scalar.bytes() * count.next_power_of_two() as usize
}

impl Build for Emitter {
    fn parts(&mut self) -> (&mut Module, &mut Cursor) {
        (&mut self.module, &mut self.cursor)
    }

    /// A kernel states the alignment of what it keeps in a buffer.
    fn memory_operands(&mut self, pointer: ValueId) -> Vec<u32> {
        let (types, pointer) = (&self.module.types, self.module[pointer].ty);
        (types.pointee(pointer).and_then(|held| types.shape(held)))
            .filter(|_| types.storage_class(pointer) == Some(StorageClass::CrossWorkgroup))
            .map_or_else(Vec::new, |held| vec![MemoryAccess::ALIGNED.bits(), stride(held) as u32])
    }
}

impl Emitter {
    fn new(frame: &Frame, lanes: usize) -> Self {
        let mut module = frame.module.clone();
        let (cursor, void) = (Cursor::in_new_function(&mut module), module.types.void());
        // The type of a port is known only once it has all its members.
        let ports = [(); 2].map(|()| Port {
            base: module.add(void, Def::Parameter),
            members: Vec::new(),
            bytes: Vec::new(),
            element: ScalarType::U32,
        });
        Self { module, cursor, run: frame.run.clone(), ports, lanes, lane: None }
    }

    fn is_kernel(&self) -> bool {
        self.module.environment() == Environment::OpenCl
    }

    fn ty(&mut self, form: Form) -> TypeId {
        match form {
            Form::Plain((scalar, count)) => self.module.types.vector(scalar, count),
            Form::Matrix { column: (component, rows), columns } => {
                self.module.types.intern(Type::Matrix { component, rows, columns })
            }
            Form::Pair(first, second) => {
                let members = [first, second].map(|shape| self.ty(Form::Plain(shape)));
                self.module.types.plain_struct(&members)
            }
        }
    }

    fn built_in(&mut self, built_in: BuiltIn, shape: Shape) -> ValueId {
        let ty = self.ty(Form::Plain(shape));
        let variable = self.module.add_built_in(built_in, ty);
        if self.is_kernel() {
            self.module[variable].decorations.extend([
                Decoration::Flag(spirv::Decoration::Constant),
                Decoration::built_in_import(built_in),
            ]);
        }
        self.load(variable)
    }

    fn global_id(&mut self) -> ValueId {
        self.built_in(BuiltIn::GlobalInvocationId, (self.module.size_type(), 3))
    }

    /// Adds a member to a port, with an element for each lane or just one, and points to this lane's.
    fn member(&mut self, port: usize, shape: Shape, per_lane: bool) -> (ValueId, Region) {
        let element = self.ty(Form::Plain(shape));
        let explicit = |bytes: usize| (!self.is_kernel()).then_some(bytes as u32);
        let offset = self.ports[port].bytes.len().next_multiple_of(stride(shape));
        let array = Type::Array {
            element,
            length: Length::Fixed(self.lanes as u64),
            stride: explicit(stride(shape)),
        };
        let (stated, class) = (explicit(offset), self.module.buffer_class());
        let (ty, length) = if per_lane {
            (self.module.types.intern(array), self.lanes * stride(shape))
        } else {
            (element, stride(shape))
        };
        let index = self.module.constant(ScalarType::U32, self.ports[port].members.len() as u64);
        let own = &mut self.ports[port];
        own.members.push(Member::new(ty, stated));
        own.bytes.resize(offset + length, if port == OUTPUTS { PREFILL } else { 0 });
        own.element = shape.0;
        let mut path = vec![own.base];
        let op = if self.is_kernel() { Op::InBoundsPtrAccessChain } else { Op::AccessChain };
        path.extend(self.is_kernel().then(|| self.module.constant(ScalarType::U32, 0)));
        path.push(index);
        path.extend(self.lane.filter(|_| per_lane));
        let pointer = self.module.types.pointer(class, element);
        (self.inst(pointer, op, &path, &[]), Region { buffer: port, offset, length })
    }

    fn input(&mut self, shape: Shape, elements: &[&Vec<u64>], per_lane: bool) -> ValueId {
        let (held, width) = (stored(shape), stored(shape).0.bytes());
        let (pointer, region) = self.member(INPUTS, held, per_lane);
        for (slot, scalars) in
            self.ports[INPUTS].bytes[region.offset..].chunks_mut(stride(held)).zip(elements)
        {
            for (bytes, bits) in slot.chunks_mut(width).zip(*scalars) {
                bytes.copy_from_slice(&bits.to_le_bytes()[..width]);
            }
        }
        let loaded = self.load(pointer);
        if held == shape { loaded } else { self.compare_with(Op::INotEqual, loaded, 0) }
    }

    fn specialized(&mut self, shape: Shape, scalars: &[u64]) -> ValueId {
        let ty = self.ty(Form::Plain(shape));
        let mut part = |&bits: &u64| {
            let id = self.run.stage().specializations.len() as u32;
            self.run.stage_mut().specializations.insert(id, bits);
            self.module.add_spec_constant(shape.0, id, bits)
        };
        match scalars {
            [only] => part(only),
            _ => {
                let parts = scalars.iter().map(part).collect();
                self.module.add(ty, Def::Composite(parts))
            }
        }
    }

    fn node(&mut self, node: &Node, focus: usize, earlier: &[ValueId]) -> Option<ValueId> {
        let ty = self.ty(node.form);
        let arrival = match &node.source {
            Definition::Leaf(arrival) => arrival,
            Definition::Apply(application) => {
                let args: Vec<_> = application.args.iter().map(|&arg| earlier[arg]).collect();
                let inst = Inst::with_literals(application.op, &args, &application.literals);
                let value = match application.at_specialization {
                    true if args.iter().all(|&arg| self.module[arg].def.is_constant()) => {
                        self.module.add(ty, Def::SpecOp(inst))
                    }
                    true => return None,
                    false => self.place(Value::new(ty, Def::Inst(inst))),
                };
                self.module[value].decorations = application.decorations.clone();
                return Some(value);
            }
        };
        let shape = node.shape()?;
        let own = node.values[focus].as_ref().filter(|own| own.len() == shape.1 as usize)?;
        match arrival {
            Arrival::Constant | Arrival::Fixed => constant(&mut self.module, ty, own),
            Arrival::Specialized => Some(self.specialized(shape, own)),
            Arrival::Uniform => Some(self.input(shape, &[own], false)),
            Arrival::PerLane => {
                let all: Vec<_> =
                    node.values.iter().map(|value| value.as_ref().unwrap_or(own)).collect();
                Some(self.input(shape, &all, true))
            }
        }
    }

    /// The condition that holds in the lanes that ran the last subgroup operation, unless all did.
    fn guard(&mut self, expression: &Expression) -> Option<ValueId> {
        let last = expression
            .nodes
            .iter()
            .rfind(|node| node.is_convergent())
            .filter(|node| node.values.contains(&None))?;
        let flags: Vec<_> = last.values.iter().map(|value| vec![value.is_some().into()]).collect();
        Some(self.input((ScalarType::Bool, 1), &flags.iter().collect::<Vec<_>>(), true))
    }

    /// Gives where the result is stored.
    fn expression(&mut self, expression: &Expression) -> Option<Region> {
        let per_lane = self.lanes > 1
            || expression.nodes.iter().any(|node| node.arrival() == Some(Arrival::PerLane));
        if per_lane && self.lane.is_none() {
            let id = self.global_id();
            self.lane = Some(self.extract(id, 0));
        }
        match self.guard(expression) {
            Some(condition) => self.when(condition, |this| this.compute(expression, per_lane)),
            None => self.compute(expression, per_lane),
        }
    }

    fn compute(&mut self, expression: &Expression, per_lane: bool) -> Option<Region> {
        let mut values = Vec::new();
        for node in &expression.nodes {
            values.push(self.node(node, expression.focus, &values)?);
        }
        let (mut result, shape) = (values.pop()?, expression.nodes.last()?.shape()?);
        let held = stored(shape);
        if held != shape {
            let [one, zero] = [1, 0].map(|bits| self.module.splat(held.0, held.1, bits));
            result = self.inst(self.module[one].ty, Op::Select, &[result, one, zero], &[]);
        }
        let (pointer, region) = self.member(OUTPUTS, held, per_lane);
        self.store(pointer, result);
        Some(region)
    }

    /// Gives the ports their types and hands them to the launch.
    fn bind(&mut self) -> Vec<Buffer> {
        let (is_kernel, class) = (self.is_kernel(), self.module.buffer_class());
        let mut buffers = Vec::new();
        for (port, name) in self
            .ports
            .iter_mut()
            .zip(["outputs", "inputs"])
            .filter(|(port, _)| !port.members.is_empty())
        {
            let data = self.module.block_type(port.members.clone());
            self.module[port.base].ty = self.module.types.pointer(class, data);
            let (base, binding) = (&mut self.module[port.base], buffers.len());
            base.name = Some(name.into());
            if is_kernel {
                self.module.functions[self.cursor.function].parameters.push(port.base);
                self.run.bindings.arguments.push(Argument::Buffer(binding));
            } else {
                base.def = Def::Variable { data: Some(data), initializer: None };
                base.decorations = Decoration::descriptor(0, binding as u32);
                self.run.bindings.descriptors.push(Descriptor::storage(binding as u32, binding));
            }
            port.bytes.resize(port.bytes.len().next_multiple_of(port.element.bytes().max(4)), 0);
            buffers.push(Buffer::new(name, port.element, std::mem::take(&mut port.bytes)));
        }
        buffers
    }
}
