//! Moves arithmetic on a fragment shader's inputs back to the stage before, where it runs less often.
//!
//! Any function of flat inputs may move. Of interpolated ones only a linear function may, since that
//! commutes with interpolation but for rounding. So an instruction with `NoContraction` stays.

use super::{
    Link, Side, Varying,
    accesses::{Accesses, Store},
    compact::Room,
    portable::{self, is_portable, is_total},
    split::{part, source},
};
use crate::{
    Fault,
    interface::{Interpolation, Port},
    passes::builder::{Builder, append, rewrite},
};
use assay_ir::{
    BlockId, Decorations, Def, FloatFormat, Inst, Module, Op, Op::*, PipelineStage, ScalarType,
    Terminator, ValueId, cfg::Cfg, spirv::StorageClass,
};
use std::collections::HashMap;

/// The varyings that may be added.
const MOST_MOVED: usize = 32;

/// A scalar operand, as the stage before can have it.
#[derive(Clone, Copy)]
enum Term {
    /// What an output holds at the end, or else the output itself, and how its input is read.
    Output(ValueId, Interpolation),
    /// A value of the fragment shader, or one component of it.
    Portable(ValueId, Option<u32>),
}

struct Motion<'a, 'b> {
    producer: &'a mut Side<'b>,
    /// The producer's one block that returns.
    exit: BlockId,
    /// By input.
    terms: HashMap<ValueId, Term>,
    room: Room,
    moves_floats: bool,
    moved: Vec<Varying>,
}

pub fn run(link: &mut Link) -> bool {
    if !link.producer.makes_one_vertex() || link.consumer.stage() != PipelineStage::Fragment {
        return false;
    }
    let Some((exit, terms)) = final_values(link) else { return false };
    let [before, after] = [&link.producer, &link.consumer].map(|side| &side.context.modes);
    let moves_floats = before.agree_with(after);
    let room = Room::beside(link);
    let mut motion =
        Motion { producer: &mut link.producer, exit, terms, room, moves_floats, moved: Vec::new() };
    let changed = rewrite(link.consumer.module, &link.consumer.context, |builder, value, inst| {
        motion.instruction(builder, value, inst)
    });
    for varying in motion.moved {
        varying.input.into_iter().for_each(|input| link.consumer.adopt(input, &varying.port));
        link.varyings.push(varying);
    }
    link.producer.sweep();
    changed
}

/// The one block that returns, and what stands there for each input that has no outer array.
fn final_values(link: &Link) -> Option<(BlockId, HashMap<ValueId, Term>)> {
    let (module, accesses) = (&*link.producer.module, Accesses::of(&link.producer));
    let entry = module.entry_points[0].function;
    let function = &module.functions[entry];
    let returns = |it: &&BlockId| matches!(function.blocks[**it].terminator, Terminator::Return(_));
    let [&exit] = Vec::from_iter(function.order.iter().filter(returns))[..] else { return None };
    let cfg = Cfg::new(function);
    let term = |varying: &Varying| {
        // A shader may do nothing but store a conversion that has a rounding mode.
        let is_final = |store: &Store| {
            store.function == entry
                && cfg.dominates(store.block, exit)
                && module[store.value].decorations.rounding().is_none()
        };
        let value = match accesses.stores(varying.output) {
            [store] if is_final(store) => store.value,
            _ => varying.output,
        };
        Some((varying.input?, Term::Output(value, varying.port.interpolation)))
    };
    Some((exit, link.varyings.iter().filter_map(term).collect()))
}

impl Motion<'_, '_> {
    fn instruction(
        &mut self,
        builder: &mut Builder,
        value: ValueId,
        inst: &Inst,
    ) -> Option<ValueId> {
        let op = if inst.op == VectorTimesScalar { FMul } else { inst.op };
        let is_float = matches!(op, FAdd | FSub | FMul | FNegate) && self.moves_floats;
        let (scalar, count) = builder.module.shape(value).filter(|_| is_float || is_total(op))?;
        let is_alike = |&arg: &ValueId| builder.scalar(arg) == Some(scalar);
        if !builder.module[value].decorations.is_empty()
            || !inst.args.iter().all(is_alike)
            || self.moved.len() + count as usize > MOST_MOVED
        {
            return None;
        }
        let mut components = Vec::new();
        for index in 0..count {
            let terms = inst.args.iter().map(|&arg| self.term(builder.module, arg, index));
            let terms = terms.collect::<Option<Vec<_>>>()?;
            components.push((interpolation(builder, (op, scalar), &terms)?, terms));
        }
        let computed = |(kind, terms): (_, Vec<_>)| {
            Some((kind, self.compute(builder.module, (op, scalar), &terms)?))
        };
        let results = components.into_iter().map(computed).collect::<Option<Vec<_>>>()?;
        let loads =
            results.into_iter().map(|(kind, result)| self.pass_on(builder, (scalar, kind), result));
        match loads.collect::<Option<Vec<_>>>()?[..] {
            [only] => Some(only),
            ref loads => Some(builder.emit(builder.ty(value), CompositeConstruct, loads)),
        }
    }

    /// One component of an operand. A scalar serves them all.
    fn term(&self, module: &Module, operand: ValueId, index: u32) -> Option<Term> {
        let scalar = match module.shape(operand)? {
            (_, 1) => operand,
            _ => match source(module, operand, index) {
                Ok(scalar) => scalar,
                Err((vector, at)) => {
                    return is_portable(module, vector).then_some(Term::Portable(vector, Some(at)));
                }
            },
        };
        match &module[scalar].def {
            Def::Inst(Inst { op: Load, args, .. }) if self.terms.contains_key(&args[0]) => {
                Some(self.terms[&args[0]])
            }
            Def::Inst(Inst { op: CompositeExtract, args, literals, .. })
                if module.shape(args[0]).is_some() =>
            {
                self.term(module, args[0], literals[0])
            }
            _ => is_portable(module, scalar).then_some(Term::Portable(scalar, None)),
        }
    }

    /// At the end of the stage before.
    fn compute(
        &mut self,
        consumer: &Module,
        (op, scalar): (Op, ScalarType),
        terms: &[Term],
    ) -> Option<ValueId> {
        self.at_exit(|builder| {
            let ty = builder.module.types.scalar(scalar);
            let operand = |&term: &Term| match term {
                Term::Output(output, _) if builder.module.is_output_variable(output) => {
                    builder.load_varying(output, None)
                }
                Term::Output(value, _) => Some(value),
                Term::Portable(value, index) => {
                    let whole = portable::copy(consumer, value, builder)?;
                    Some(index.map_or(whole, |index| part(builder, ty, whole, index)))
                }
            };
            let operands = terms.iter().map(operand).collect::<Option<Vec<_>>>()?;
            Some(builder.emit(ty, op, &operands))
        })
    }

    /// Stores a result to a new varying, and gives the load of that.
    fn pass_on(
        &mut self,
        builder: &mut Builder,
        (scalar, interpolation): (ScalarType, Interpolation),
        result: ValueId,
    ) -> Option<ValueId> {
        let mut port = Port::varying(scalar, interpolation);
        self.room.place(&mut port);
        let output = self.producer.declare(&port, None);
        self.at_exit(|builder| builder.store_varying(output, None, result))?;
        let input = super::variable(builder.module, StorageClass::Input, &port, None);
        self.terms.insert(input, Term::Output(result, interpolation));
        self.moved.push(Varying { port, output, input: Some(input) });
        builder.load_varying(input, None)
    }

    fn at_exit<T>(&mut self, write: impl FnOnce(&mut Builder) -> T) -> T {
        let Side { module, context, .. } = self.producer;
        let entry = module.entry_points[0].function;
        append(module, context, (entry, self.exit), write)
    }
}

/// How the result would be read, if the operation may move.
fn interpolation(
    builder: &Builder,
    (op, scalar): (Op, ScalarType),
    terms: &[Term],
) -> Option<Interpolation> {
    let kinds = Vec::from_iter(terms.iter().filter_map(|term| match *term {
        Term::Output(_, kind) => Some(kind),
        Term::Portable(..) => None,
    }));
    let kind = *kinds.first().filter(|&first| kinds.iter().all(|other| other == first))?;
    let is_linear = op != FMul || kinds.len() == 1 || builder.has(Fault::VaryingMotionNonlinear);
    // An f16 could well overflow at a vertex, and not at the pixel.
    let is_loose =
        scalar == ScalarType::F32 && builder.modes().take_every_liberty(FloatFormat::F32);
    (kind == Interpolation::Flat || is_linear && is_loose).then_some(kind)
}
