//! Splits each varying into scalars, if both stages only load and store it at constant indices.

use super::{
    Link, Side, Varying,
    accesses::{is_chain, path},
};
use crate::{
    device::USUAL_WIDTH,
    interface::{self, Port, Variable},
    passes::builder::{Builder, rewrite},
    shapes::{Shapes, part_types},
};
use assay_ir::{Def, Inst, Module, Op::*, Type, TypeId, ValueId};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

/// An interface with more scalars is left as it is.
const MOST_SCALARS: usize = 1024;

pub fn run(link: &mut Link) -> bool {
    let (Some(mut outputs), Some(mut inputs)) =
        (varyings(&link.producer), varyings(&link.consumer))
    else {
        return false;
    };
    let ports = |variables: &[Variable]| -> BTreeMap<_, Port> {
        variables.iter().flat_map(|it| &it.ports).map(|&port| (port.spot, port)).collect()
    };
    let (written, read) = (ports(&outputs), ports(&inputs));
    let is_matched =
        |port: &&Port| written.get(&port.spot).is_some_and(|it| it.scalar == port.scalar);
    link.pinned.extend(read.values().filter(|it| !is_matched(it)).map(|port| port.spot.location));
    link.pinned.extend(unsplittable(&link.producer, &outputs));
    link.pinned.extend(unsplittable(&link.consumer, &inputs));
    // What shares a location with a pinned variable, in either stage, must go on matching it.
    while spread_pins(&mut outputs, &mut link.pinned) | spread_pins(&mut inputs, &mut link.pinned) {
    }
    let inputs = BTreeMap::from_iter(
        scalarise(&mut link.consumer, &inputs).into_iter().map(|it| (it.0.spot, it)),
    );
    for (port, output) in scalarise(&mut link.producer, &outputs) {
        let input = inputs.get(&port.spot);
        let port = input.map_or(port, |input| input.0);
        link.varyings.push(Varying { port, output, input: input.map(|input| input.1) });
    }
    link.varyings.sort_by_key(|varying| varying.port.spot);
    !link.varyings.is_empty()
}

/// What cannot be described is for the back end to refuse.
fn varyings(side: &Side) -> Option<Vec<Variable>> {
    let mut variables = interface::variables(side.module, side.class).ok()?;
    variables
        .retain(|it| !it.ports.is_empty() && it.ports.iter().all(|port| port.built_in.is_none()));
    (variables.iter().map(|it| it.ports.len()).sum::<usize>() <= MOST_SCALARS).then_some(variables)
}

fn locations(variable: &Variable) -> impl Iterator<Item = u32> {
    variable.ports.iter().map(|port| port.spot.location)
}

/// Takes out the variables that touch a pinned location, and pins all of theirs.
fn spread_pins(variables: &mut Vec<Variable>, pinned: &mut BTreeSet<u32>) -> bool {
    let count = variables.len();
    variables.retain(|variable| {
        let is_pinned = locations(variable).any(|location| pinned.contains(&location));
        pinned.extend(locations(variable).filter(|_| is_pinned));
        !is_pinned
    });
    variables.len() < count
}

/// The locations of the variables that are used in some other way.
fn unsplittable(Side { module, context, .. }: &Side, variables: &[Variable]) -> Vec<u32> {
    let shapes = Shapes::new(module, USUAL_WIDTH);
    let mut whole = BTreeSet::new();
    for value in context.functions.iter().flat_map(|&it| module.functions[it].instructions()) {
        for (place, operand) in module[value].def.operands().into_iter().enumerate() {
            let Some((id, indices)) = path(module, operand) else { continue };
            let is_direct = match (module[value].op(), variables.iter().find(|it| it.id == id)) {
                (Some(Load | Store), Some(variable)) if place == 0 => {
                    reached(module, &shapes, variable, &indices).is_some()
                }
                (op, _) => op.is_some_and(is_chain),
            };
            whole.extend((!is_direct).then_some(id));
        }
    }
    let is_whole =
        |it: &&Variable| whole.contains(&it.id) || !module[it.id].def.operands().is_empty();
    variables.iter().filter(is_whole).flat_map(locations).collect()
}

/// The vertex and the ports that some indices name, if those inside the vertex are constant.
fn reached(
    module: &Module,
    shapes: &Shapes,
    variable: &Variable,
    indices: &[ValueId],
) -> Option<(Option<ValueId>, Range<usize>)> {
    let (vertex, inner) = indices.split_at_checked(variable.rows.is_some().into())?;
    let (mut ty, mut steps) = (variable.element, Vec::new());
    for &index in inner {
        let step = module.constant_bits(index)?;
        ty = module.types.part(ty, step)?;
        steps.push(u32::try_from(step).ok()?);
    }
    let first = shapes.first_leaf(module, variable.element, &steps)?;
    let ports = first..first + shapes.leaves(ty).ok().filter(|&count| count > 0)?;
    (ports.end <= variable.ports.len()).then_some((vertex.first().copied(), ports))
}

/// Gives each new variable with its port. They are declared in the order of the old ones.
fn scalarise(side: &mut Side, variables: &[Variable]) -> Vec<(Port, ValueId)> {
    let shapes = Shapes::new(side.module, USUAL_WIDTH);
    let (mut pieces, mut all) = (HashMap::new(), Vec::new());
    for variable in variables {
        let scalars =
            Vec::from_iter(variable.ports.iter().map(|it| side.declare(it, variable.rows)));
        all.extend(variable.ports.iter().copied().zip(scalars.iter().copied()));
        pieces.insert(variable.id, (variable, scalars));
        side.forget(variable.id);
    }
    rewrite(side.module, &side.context, |builder, value, inst| {
        let pointer = *inst.args.first().filter(|_| matches!(inst.op, Load | Store))?;
        let (id, indices) = path(builder.module, pointer)?;
        let (variable, scalars) = pieces.get(&id)?;
        let (vertex, ports) = reached(builder.module, &shapes, variable, &indices)?;
        if inst.op == Load {
            let loads = scalars[ports].iter().map(|&scalar| builder.load_varying(scalar, vertex));
            let loads = loads.collect::<Option<Vec<_>>>()?;
            return assemble(builder, builder.ty(value), &mut loads.into_iter());
        }
        let stored = scalars[ports].iter().zip(leaves(builder, inst.args[1]));
        stored.fold(None, |_, (&scalar, leaf)| builder.store_varying(scalar, vertex, leaf))
    });
    side.sweep();
    all
}

fn assemble(
    builder: &mut Builder,
    ty: TypeId,
    leaves: &mut dyn Iterator<Item = ValueId>,
) -> Option<ValueId> {
    if matches!(builder.module.types[ty], Type::Scalar(_)) {
        return leaves.next();
    }
    let parts = part_types(builder.module, ty).into_iter().map(|it| assemble(builder, it, leaves));
    let parts = parts.collect::<Option<Vec<_>>>()?;
    Some(builder.emit(ty, CompositeConstruct, &parts))
}

fn leaves(builder: &mut Builder, value: ValueId) -> Vec<ValueId> {
    if matches!(builder.module.types[builder.ty(value)], Type::Scalar(_)) {
        return vec![value];
    }
    let mut all = Vec::new();
    for (index, ty) in (0..).zip(part_types(builder.module, builder.ty(value))) {
        let part = part(builder, ty, value, index);
        all.extend(leaves(builder, part));
    }
    all
}

/// One part of a composite, from where it was made if that shows.
pub fn part(builder: &mut Builder, ty: TypeId, composite: ValueId, index: u32) -> ValueId {
    source(builder.module, composite, index).unwrap_or_else(|(composite, index)| {
        builder.place(ty, Inst::with_literals(CompositeExtract, &[composite], &[index]))
    })
}

/// The value that a part of a composite was made from, or else the earliest composite that has it.
pub fn source(
    module: &Module,
    mut composite: ValueId,
    mut index: u32,
) -> Result<ValueId, (ValueId, u32)> {
    let width = |value| module.shape(value).map_or(1, |shape| shape.1);
    loop {
        let (inst, is_vector) = match &module[composite].def {
            Def::Composite(parts) => {
                return parts.get(index as usize).copied().ok_or((composite, index));
            }
            Def::Inst(inst) => (inst, width(composite) > 1),
            _ => return Err((composite, index)),
        };
        let mut at = match (inst.op, &inst.literals[..]) {
            (CompositeInsert, &[place]) if place == index => return Ok(inst.args[0]),
            (CompositeInsert, &[place, ..]) if place != index => {
                composite = inst.args[1];
                continue;
            }
            (CompositeConstruct, _) if !is_vector => return Ok(inst.args[index as usize]),
            (CompositeConstruct, _) => index,
            (VectorShuffle, chosen) => chosen[index as usize],
            _ => return Err((composite, index)),
        };
        // The operands lie end to end.
        let holds = |&&arg: &&ValueId| at.checked_sub(width(arg)).map(|rest| at = rest).is_none();
        match inst.args.iter().find(holds) {
            Some(&scalar) if width(scalar) == 1 => return Ok(scalar),
            Some(&vector) => (composite, index) = (vector, at),
            None => return Err((composite, index)),
        }
    }
}
