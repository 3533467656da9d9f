//! From a trace to the graph of the operations behind one wrong value.

use super::{Application, Arrival, Definition, Expression, Form, Node};
use crate::reduce::{FailingCase, Observed, Slicer, observed::bits};
use assay_ir::{
    Decoration, Def, Effect, Family, Module, Op, ScalarType, Type, TypeId, ValueId, spirv,
};
use assay_oracle::judge::is_boolean_as_integer;
use assay_reference::Instance;
use std::collections::BTreeMap;

/// The graph is that of the first iterations of each loop, and of the start of a long run.
const MOST_ITERATIONS: usize = 6;
const MOST_NODES: usize = 400;

/// Which operations are suspected.
#[derive(Clone, Copy)]
pub enum Reach {
    Data,
    /// Also those that say where in a buffer a value lies.
    DataAndAddresses,
}

struct Lifter<'a> {
    observed: &'a Observed,
    /// The global ids of the workgroup, in the order of the local index.
    lanes: BTreeMap<[u32; 3], usize>,
    graph: Expression,
    latest: BTreeMap<ValueId, usize>,
}

/// Everything that the wrong invocation computed on its way to the wrong value, branch conditions
/// included, so it may have several roots.
pub(super) fn graph(observed: &Observed, failing: &FailingCase, reach: Reach) -> Expression {
    let slicer = Slicer::new(observed.module());
    let writer = failing.wrong_value().and_then(|wrong| observed.writer_of(wrong));
    let mut slice = match (reach, writer) {
        (Reach::Data, Some((store, _))) => slicer.without_addresses([store]),
        (Reach::Data, None) => slicer.without_addresses(slicer.writes()),
        (Reach::DataAndAddresses, _) => slicer.slice(slicer.writes()),
    };
    if let Some(wrapper) = writer.and_then(|(store, _)| boolean_wrapper(observed.module(), store)) {
        slice.values.remove(&wrapper);
    }
    let focus = observed.focus(failing);
    let lanes = workgroup_of(focus, observed.replay.completion.workgroup_size);
    let graph = Expression { nodes: Vec::new(), lanes: lanes.len(), focus: lanes[&focus] };
    let mut lifter = Lifter { observed, lanes, graph, latest: BTreeMap::new() };
    let mut iterations: BTreeMap<ValueId, usize> = BTreeMap::new();
    for instance in observed.instances() {
        if instance.invocation == focus
            && slice.values.contains(&instance.instruction)
            && lifter.graph.nodes.len() < MOST_NODES
        {
            let iteration = iterations.entry(instance.instruction).or_default();
            match (*iteration < MOST_ITERATIONS)
                .then(|| lifter.instance(instance, *iteration))
                .flatten()
            {
                Some(node) => lifter.latest.insert(instance.instruction, node),
                None => lifter.latest.remove(&instance.instruction),
            };
            *iteration += 1;
        }
    }
    // A constant that is stored as it is has no instance.
    for &value in
        slice.values.iter().filter(|&&value| matches!(observed.module()[value].def, Def::SpecOp(_)))
    {
        lifter.operand(value);
    }
    lifter.graph
}

/// What turns a Boolean into the word that is stored. An expression gets one when it is written.
fn boolean_wrapper(module: &Module, store: ValueId) -> Option<ValueId> {
    let stored = *module[store].inst().filter(|inst| inst.op == Op::Store)?.args.get(1)?;
    let select = module[stored].inst().filter(|inst| inst.op == Op::Select)?;
    let is_word = module.types.component(module[stored].ty) == Some(ScalarType::U32);
    (is_word && is_boolean_as_integer(module, select)).then_some(stored)
}

fn workgroup_of(invocation: [u32; 3], size: [u32; 3]) -> BTreeMap<[u32; 3], usize> {
    let side = |axis: usize| {
        let first = invocation[axis] - invocation[axis] % size[axis];
        first..first + size[axis]
    };
    let ids = side(2).flat_map(|z| side(1).flat_map(move |y| side(0).map(move |x| [x, y, z])));
    ids.zip(0..).collect()
}

fn form_of(module: &Module, ty: TypeId) -> Option<Form> {
    match &module.types[ty] {
        &Type::Matrix { component, rows, columns } => {
            Some(Form::Matrix { column: (component, rows), columns })
        }
        Type::Struct { members, .. } => match &members[..] {
            [first, second] => {
                Some(Form::Pair(module.types.shape(first.ty)?, module.types.shape(second.ty)?))
            }
            _ => None,
        },
        _ => module.types.shape(ty).map(Form::Plain),
    }
}

/// Whether the result follows from the operands, and from those of other lanes of a row.
fn is_liftable(op: Op) -> bool {
    matches!(op.row().effect, Effect::Pure | Effect::Convergent)
        && !matches!(
            op.row().family,
            Family::Memory | Family::Matrix | Family::Derivative | Family::Image | Family::Stage
        )
}

impl Lifter<'_> {
    fn push(&mut self, node: Node) -> usize {
        self.graph.nodes.push(node);
        self.graph.root()
    }

    fn instance(&mut self, instance: &Instance, iteration: usize) -> Option<usize> {
        let value = instance.instruction;
        let form = form_of(self.observed.module(), self.observed.module()[value].ty)?;
        let mut values = vec![None; self.graph.lanes];
        let mut seen = vec![0; self.graph.lanes];
        for other in self.observed.instances_of(value) {
            if let Some(&lane) = self.lanes.get(&other.invocation) {
                if seen[lane] == iteration {
                    values[lane] = Some(bits(&other.result));
                }
                seen[lane] += 1;
            }
        }
        if let Some(application) = self.application(value) {
            return Some(self.push(Node { form, source: Definition::Apply(application), values }));
        }
        // A phi, a call, a parameter or a variable most likely passes on the latest value like it.
        let focus = self.graph.focus;
        let is_like = |node: &Node| {
            node.form == form
                && node.values[focus] == values[focus]
                && node.arrival() != Some(Arrival::Fixed)
        };
        let passed_on =
            self.graph.nodes.iter().rposition(is_like).filter(|_| instance.address.is_none());
        let is_uniform = values.iter().flatten().all(|other| Some(other) == values[focus].as_ref());
        let arrival = if is_uniform { Arrival::Uniform } else { Arrival::PerLane };
        passed_on.or_else(|| {
            matches!(form, Form::Plain(_))
                .then(|| self.push(Node { form, source: Definition::Leaf(arrival), values }))
        })
    }

    fn application(&mut self, value: ValueId) -> Option<Application> {
        let own = &self.observed.module()[value];
        let (op, operands, literals) = match &own.def {
            Def::Composite(parts) => (Op::CompositeConstruct, parts, Vec::new()),
            _ => own
                .inst()
                .filter(|inst| is_liftable(inst.op))
                .map(|inst| (inst.op, &inst.args, inst.literals.to_vec()))?,
        };
        let mut args = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            let is_fixed = op.row().family == Family::Subgroup
                && position != 1
                && self.observed.module()[operand].def.is_constant();
            args.push(if is_fixed {
                self.constant(operand, Arrival::Fixed)?
            } else {
                self.operand(operand)?
            });
        }
        // These make promises that another operand or launch would break.
        let is_kept = |decoration: &&Decoration| match decoration {
            Decoration::Flag(flag) => *flag != spirv::Decoration::Uniform,
            other => matches!(other, Decoration::Rounding(_) | Decoration::FastMath(_)),
        };
        let decorations = own.decorations.iter().filter(is_kept).cloned().collect();
        Some(Application {
            op,
            args,
            literals,
            decorations,
            at_specialization: matches!(own.def, Def::SpecOp(_)),
        })
    }

    fn operand(&mut self, value: ValueId) -> Option<usize> {
        let module = self.observed.module();
        if self.latest.contains_key(&value)
            || !module[value].def.is_constant()
            || self.graph.nodes.len() > 2 * MOST_NODES
        {
            return self.latest.get(&value).copied();
        }
        let form = form_of(module, module[value].ty)?;
        let is_plain = |value: ValueId| {
            matches!(module[value].def, Def::Constant(_) | Def::Null | Def::Composite(_))
        };
        let node = if matches!(
            (&module[value].def, form),
            (Def::SpecOp(_), _) | (_, Form::Matrix { .. } | Form::Pair(..))
        ) {
            let source = Definition::Apply(self.application(value)?);
            self.push(Node {
                form,
                source,
                values: vec![self.observed.constant(value); self.graph.lanes],
            })
        } else if is_plain(value) && module[value].def.operands().into_iter().all(is_plain) {
            self.constant(value, Arrival::Constant)?
        } else {
            self.constant(value, Arrival::Specialized)?
        };
        self.latest.insert(value, node);
        Some(node)
    }

    fn constant(&mut self, value: ValueId, arrival: Arrival) -> Option<usize> {
        let form = Form::Plain(self.observed.module().shape(value)?);
        let values = vec![Some(self.observed.constant(value)?); self.graph.lanes];
        Some(self.push(Node { form, source: Definition::Leaf(arrival), values }))
    }
}
