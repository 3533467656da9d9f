//! The varying linker. Each pass takes two stages that match to two stages that match.

mod accesses;
mod compact;
mod convergent;
mod dead;
mod deduplicate;
mod motion;
mod portable;
mod propagate;
mod split;

use super::{
    Context, TIDYING,
    builder::{Builder, rewrite},
    dead_code,
};
use crate::{
    Error, Fault, Faults,
    interface::{Interpolation, Port},
};
use accesses::{Accesses, path};
use assay_ir::{
    Decoration, Def, Length, Module, Op, PipelineStage, Type, ValueId,
    spirv::{Decoration as Kind, StorageClass},
};
use std::collections::BTreeSet;

type Pass = fn(&mut Link) -> bool;

/// Each with whether it leaves the two stages something to tidy.
const PASSES: &[(&str, Pass, bool)] = &[
    ("split-varyings", split::run, true),
    ("dead-varyings", dead::run, false),
    ("propagate-varyings", propagate::run, true),
    ("convergent-varyings", convergent::run, false),
    ("deduplicate-varyings", deduplicate::run, false),
    ("move-across-varyings", motion::run, false),
    ("dead-varyings", dead::run, false),
    ("compact-varyings", compact::run, false),
];

/// What is called after each pass that changed a pipeline: with its name, the place of the first
/// stage that it worked on, and the modules of those stages.
pub type PipelineObserver<'a> =
    dyn FnMut(&'static str, usize, &mut [&mut Module]) -> Result<(), Error> + 'a;

/// Two stages, of which one reads what the other writes.
struct Link<'a> {
    producer: Side<'a>,
    consumer: Side<'a>,
    varyings: Vec<Varying>,
    /// The locations of the variables that could not be split. They stay as they are.
    pinned: BTreeSet<u32>,
}

/// A scalar output, with the input that reads it.
#[derive(Clone, Copy)]
struct Varying {
    port: Port,
    output: ValueId,
    input: Option<ValueId>,
}

struct Side<'a> {
    module: &'a mut Module,
    context: Context,
    class: StorageClass,
}

/// Links each pair of stages, from the last, so that an input that dies can take an earlier output with it.
pub fn link(
    modules: &mut [Module],
    faults: Faults,
    observe: &mut PipelineObserver,
) -> Result<(), Error> {
    for first in (0..modules.len().saturating_sub(1)).rev() {
        let [producer, consumer, ..] = &mut modules[first..] else { continue };
        let mut link = Link {
            producer: Side::new(producer, StorageClass::Output, faults),
            consumer: Side::new(consumer, StorageClass::Input, faults),
            varyings: Vec::new(),
            pinned: BTreeSet::new(),
        };
        for &(name, pass, is_untidy) in PASSES {
            if !pass(&mut link) {
                continue;
            }
            observe(name, first, &mut [link.producer.module, link.consumer.module])?;
            let sides = [(first, &mut link.producer), (first + 1, &mut link.consumer)];
            for (place, side) in sides.into_iter().filter(|_| is_untidy) {
                for &(name, pass) in TIDYING {
                    if pass(side.module, &side.context) {
                        observe(name, place, &mut [side.module])?;
                    }
                }
            }
        }
    }
    Ok(())
}

impl Link<'_> {
    fn has(&self, fault: Fault) -> bool {
        self.producer.context.faults.has(fault)
    }

    /// Gives both variables of a varying the decorations of its port.
    fn decorate(&mut self, Varying { port, output, input }: Varying) {
        self.producer.decorate(output, &port);
        input.into_iter().for_each(|input| self.consumer.decorate(input, &port));
    }

    /// Forgets the inputs that nothing loads, and says whether there were any.
    fn drop_unread_inputs(&mut self) -> bool {
        self.consumer.sweep();
        let (accesses, mut changed) = (Accesses::of(&self.consumer), false);
        for varying in &mut self.varyings {
            if let Some(input) = varying.input.take_if(|input| !accesses.is_loaded(*input)) {
                self.consumer.forget(input);
                changed = true;
            }
        }
        changed
    }
}

impl<'a> Side<'a> {
    fn new(module: &'a mut Module, class: StorageClass, faults: Faults) -> Self {
        Self { context: Context::new(module, faults), module, class }
    }

    fn stage(&self) -> PipelineStage {
        self.module.entry_points[0].stage
    }

    /// Whether an invocation makes just one vertex.
    fn makes_one_vertex(&self) -> bool {
        matches!(self.stage(), PipelineStage::Vertex | PipelineStage::TessellationEvaluation)
    }

    fn sweep(&mut self) {
        dead_code::run(self.module, &self.context);
    }

    fn listed(&mut self) -> &mut Vec<ValueId> {
        self.module.varyings.entry(self.module.entry_points[0].function).or_default()
    }

    fn forget(&mut self, variable: ValueId) {
        self.listed().retain(|&other| other != variable);
    }

    fn declare(&mut self, port: &Port, rows: Option<Length>) -> ValueId {
        let variable = variable(self.module, self.class, port, rows);
        self.adopt(variable, port);
        variable
    }

    /// Makes a new variable part of the stage's interface.
    fn adopt(&mut self, variable: ValueId, port: &Port) {
        self.decorate(variable, port);
        self.listed().push(variable);
    }

    fn decorate(&mut self, variable: ValueId, Port { spot, interpolation, .. }: &Port) {
        let is_patch = !matches!(self.stage(), PipelineStage::Mesh | PipelineStage::Fragment);
        let rate = if is_patch { Kind::Patch } else { Kind::PerPrimitiveEXT };
        let interpolation = match interpolation {
            _ if self.stage() != PipelineStage::Fragment => None,
            Interpolation::Smooth => None,
            Interpolation::Flat => Some(Kind::Flat),
            Interpolation::NoPerspective => Some(Kind::NoPerspective),
            Interpolation::PerVertex => Some(Kind::PerVertexKHR),
        };
        let flags = spot.is_per_primitive.then_some(rate).into_iter().chain(interpolation);
        let numbers = [(Kind::Location, spot.location), (Kind::Component, spot.component)];
        let numbers = numbers.map(|(kind, number)| Decoration::Number(kind, number));
        self.module[variable].decorations = flags.map(Decoration::Flag).chain(numbers).collect();
    }

    /// Offers a rule each load of a split variable, with the index of its vertex if it has one.
    fn replace_loads(
        &mut self,
        mut rule: impl FnMut(&mut Builder, ValueId, Option<ValueId>) -> Option<ValueId>,
    ) -> bool {
        rewrite(self.module, &self.context, |builder, _, inst| {
            let pointer = *inst.args.first().filter(|_| inst.op == Op::Load)?;
            let (variable, indices) = path(builder.module, pointer)?;
            rule(builder, variable, indices.first().copied())
        })
    }
}

/// A variable of one scalar, or of one for each of `rows`.
fn variable(
    module: &mut Module,
    class: StorageClass,
    port: &Port,
    rows: Option<Length>,
) -> ValueId {
    let element = module.types.scalar(port.scalar);
    let array = |length| module.types.intern(Type::Array { element, length, stride: None });
    let data = rows.map_or(element, array);
    let pointer = module.types.pointer(class, data);
    module.add(pointer, Def::Variable { data: Some(data), initializer: None })
}
