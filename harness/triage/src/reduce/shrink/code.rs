//! Passes over instructions and control flow.

use super::{Edit, Subject, edit};
use crate::reduce::{
    Draft, Slicer,
    draft::{constant, instructions, remove, replace_uses, zero},
    flow::{self, Region},
    observed::bits,
};
use assay_ir::{BlockId, Def, Effect, FunctionId, Module, Terminator, Type, ValueId};
use std::collections::{BTreeSet, HashMap};

/// Drops what no write needs.
pub fn sweep(draft: &mut Draft) {
    let slicer = Slicer::new(&draft.module);
    draft.module = slicer.cut_to(&slicer.slice(slicer.writes()));
}

pub fn slice_to_culprit<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let recorders = subject.observed.lane_recorders();
    let Some(culprit) = subject.culprit else { return Vec::new() };
    vec![edit(move |draft| {
        let slicer = Slicer::new(&draft.module);
        draft.module = slicer.cut_to(&slicer.slice(recorders.iter().copied().chain([culprit])));
    })]
}

pub fn slice_to_outputs<'a>(_: &Subject<'a>) -> Vec<Edit<'a>> {
    vec![edit(|draft| {
        let slicer = Slicer::new(&draft.module);
        draft.module = slicer.cut_to(&slicer.slice(slicer.outputs()));
    })]
}

/// Without its record, a program that needs its lanes has them probed.
pub fn drop_lane_record<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let recorders = subject.observed.lane_recorders();
    let drop = edit(move |draft| {
        recorders.iter().for_each(|&store| remove(&mut draft.module, store));
        draft.run.lane_record = None;
    });
    subject.draft.run.lane_record.map(|_| drop).into_iter().collect()
}

/// The instructions that may be edited, the last first: to change one of them removes the most.
fn editable(subject: &Subject) -> impl Iterator<Item = ValueId> {
    instructions(subject.observed.module())
        .into_iter()
        .rev()
        .filter(|value| !subject.protected.contains(value))
}

/// Removes an instruction, and gives its users a zero.
fn erase(module: &mut Module, value: ValueId) {
    let ty = module[value].ty;
    if module.types[ty] != Type::Void {
        let zero = zero(module, ty);
        replace_uses(module, value, zero);
    }
    remove(module, value);
}

pub fn drop_writes<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let writes = |&value: &ValueId| match &module[value].def {
        Def::Inst(inst) => inst.op.row().effect == Effect::Writes,
        def => matches!(def, Def::Call(..)),
    };
    let others = editable(subject).filter(writes).filter(|&value| Some(value) != subject.culprit);
    others.map(|value| edit(move |draft| erase(&mut draft.module, value))).collect()
}

/// Finds something only where the failure needs dead code, which is then not swept.
pub fn drop_unused<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let slicer = Slicer::new(subject.observed.module());
    let needed = slicer.slice(slicer.writes()).values;
    editable(subject)
        .filter(|value| !needed.contains(value))
        .map(|value| edit(move |draft| erase(&mut draft.module, value)))
        .collect()
}

fn substitute<'a>(old: ValueId, new: ValueId) -> Edit<'a> {
    edit(move |draft| {
        let is_placed = |value| instructions(&draft.module).contains(&value);
        let is_instruction =
            matches!(draft.module[new].def, Def::Inst(_) | Def::Phi(_) | Def::Call(..));
        if is_placed(old) && (!is_instruction || is_placed(new)) {
            replace_uses(&mut draft.module, old, new);
            remove(&mut draft.module, old);
        }
    })
}

/// Replaces each value by what the interpreter computed for it, in the focus or else in the last
/// invocation that did.
pub fn use_traced_constants<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let observed = subject.observed;
    let replace = |value: ValueId| {
        let (_, count) = observed.module().shape(value)?;
        let traced =
            (observed.instances_of(value).rfind(|it| Some(it.invocation) == subject.focus))
                .or_else(|| observed.instances_of(value).next_back())
                .map_or(vec![0; count as usize], |instance| bits(&instance.result));
        Some(edit(move |draft| {
            let ty = draft.module[value].ty;
            if let Some(constant) = constant(&mut draft.module, ty, &traced) {
                substitute(value, constant)(draft);
            }
        }))
    };
    let module = observed.module();
    let specialized = module
        .reachable_values()
        .into_iter()
        .filter(|&value| matches!(module[value].def, Def::SpecConstant(_) | Def::SpecOp(_)));
    let freeze = |value: ValueId| {
        let scalars = observed.constant(value)?;
        Some(edit(move |draft| {
            let ty = draft.module[value].ty;
            if let [bits] = scalars[..] {
                draft.module[value].def = Def::Constant(bits);
                draft.module[value].decorations.clear();
            } else if let Some(vector) = constant(&mut draft.module, ty, &scalars) {
                replace_uses(&mut draft.module, value, vector);
            }
        }))
    };
    editable(subject).filter_map(replace).chain(specialized.filter_map(freeze)).collect()
}

/// Replaces each value by an operand of the same type.
pub fn bypass_operations<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let mut edits = Vec::new();
    for value in editable(subject) {
        let alike = |&operand: &ValueId| {
            module[operand].ty == module[value].ty && !module[operand].def.is_constant()
        };
        edits.extend(
            module[value]
                .def
                .operands()
                .into_iter()
                .filter(alike)
                .map(|operand| substitute(value, operand)),
        );
    }
    edits
}

/// Replaces each value by the first that was equal to it in every invocation, as a load is to what was stored.
pub fn reuse_equal_values<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (observed, module) = (subject.observed, subject.observed.module());
    let mut first = HashMap::new();
    let mut edits = Vec::new();
    for value in instructions(module) {
        let mut history: Vec<_> = observed
            .instances_of(value)
            .map(|instance| (instance.invocation, bits(&instance.result)))
            .collect();
        history.sort();
        if history.first().is_some_and(|(_, scalars)| !scalars.is_empty()) {
            let earlier = *first.entry((module[value].ty, history)).or_insert(value);
            edits.extend(
                (earlier != value && !subject.protected.contains(&value))
                    .then(|| substitute(value, earlier)),
            );
        }
    }
    edits.reverse();
    edits
}

fn for_regions<'a>(
    subject: &Subject<'a>,
    change: fn(&mut Module, FunctionId, &Region),
) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let of_function = |function: FunctionId| {
        flow::regions(&module.functions[function]).into_iter().map(
            move |Region { header, .. }| {
                edit(move |draft| {
                    if let Some(region) = flow::regions(&draft.module.functions[function])
                        .iter()
                        .find(|region| region.header == header)
                    {
                        change(&mut draft.module, function, region);
                        flow::mend(&mut draft.module, function);
                    }
                })
            },
        )
    };
    module.reachable_functions().into_iter().flat_map(of_function).collect()
}

pub fn skip_regions<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    for_regions(subject, |module, function, region| {
        flow::jump(&mut module.functions[function], region.header, region.exit)
    })
}

pub fn unroll_once<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    for_regions(subject, |module, function, region| {
        if region.blocks.contains(&region.header) {
            flow::run_once(module, function, region);
        }
    })
}

/// Makes each branch go one way, for each way that some invocation took.
pub fn fold_branches<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (module, reached) =
        (subject.observed.module(), &subject.observed.replay.completion.reached);
    let fold = |function: FunctionId, from: BlockId, to: BlockId| {
        edit(move |draft| {
            let body = &mut draft.module.functions[function];
            if body.order.contains(&from) && body.blocks[from].terminator.successors().contains(&to)
            {
                flow::jump(body, from, to);
                flow::mend(&mut draft.module, function);
            }
        })
    };
    let mut edits = Vec::new();
    for &(function, from) in reached {
        let block = &module.functions[function].blocks[from];
        let taken: BTreeSet<_> = block
            .terminator
            .successors()
            .into_iter()
            .filter(|&to| reached.contains(&(function, to)))
            .collect();
        edits.extend(
            taken
                .into_iter()
                .filter(|_| flow::is_branching(block))
                .map(|to| fold(function, from, to)),
        );
    }
    edits
}

/// Moves each function of one block into its only caller.
pub fn inline_calls<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let calls = editable(subject)
        .filter(|&value| matches!(subject.observed.module()[value].def, Def::Call(..)));
    calls.map(|call| edit(move |draft| inline(&mut draft.module, call))).collect()
}

fn inline(module: &mut Module, call: ValueId) {
    let Def::Call(id, args) = module[call].def.clone() else { return };
    let is_call =
        |&value: &ValueId| matches!(module[value].def, Def::Call(other, _) if other == id);
    let callee = module.functions[id].clone();
    let (&[only], true) =
        (&callee.order[..], instructions(module).into_iter().filter(is_call).eq([call]))
    else {
        return;
    };
    callee
        .parameters
        .iter()
        .zip(args)
        .for_each(|(&parameter, arg)| replace_uses(module, parameter, arg));
    if let Terminator::Return(Some(result)) = module.functions[id].blocks[only].terminator {
        replace_uses(module, call, result);
    }
    for caller in module.functions.handles() {
        let caller = &mut module.functions[caller];
        for &block in &caller.order {
            let body = &mut caller.blocks[block].body;
            if let Some(place) = body.iter().position(|&value| value == call) {
                body.splice(place..=place, callee.blocks[only].body.iter().copied());
                caller.variables.extend(&callee.variables);
            }
        }
    }
}
