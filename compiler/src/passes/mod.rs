//! The pipeline. Each pass takes valid SPIR-V to valid SPIR-V, and says whether it changed anything.

mod access;
mod algebraic;
mod bfloat16;
mod bit_size;
mod builder;
mod comparison;
mod conversions;
mod copies;
mod dead_code;
mod dead_stores;
mod float_ranges;
mod fold;
mod forward;
mod homes;
mod inline;
mod integer_ranges;
mod intrinsics;
mod loop_exits;
mod merge_loads;
mod narrow;
mod peephole;
mod read;
mod schedule;
mod sink;
mod specialise;
mod ssa;
mod subexpressions;
mod uniform;
mod upper_bound;
mod varyings;

pub use bit_size::needs_widening;
pub use varyings::link as link_varyings;

use crate::{Error, Fault, Faults, float_modes::FloatModes};
use assay_ir::{FunctionId, Module, Stage, ValueId};

type Pass = fn(&mut Module, &Context) -> bool;

const PIPELINE: &[(&str, Pass)] = &[
    ("inline", inline::run),
    ("variables-to-ssa", ssa::run),
    ("copy-propagation", copies::run),
    ("fold-constants", fold::run),
    ("common-subexpressions", subexpressions::run),
    ("forward-stores", forward::run),
    ("dead-stores", dead_stores::run),
    ("merge-loads", merge_loads::run),
    ("peephole", peephole::run),
    ("float-ranges", float_ranges::run),
    ("integer-ranges", integer_ranges::run),
    ("loop-exits", loop_exits::run),
    ("algebraic", algebraic::run),
    ("intrinsics", intrinsics::run),
    ("uniform-subgroup", uniform::run),
    ("lower-bfloat16", bfloat16::run),
    ("lower-conversions", conversions::run),
    ("lower-bit-size", bit_size::run),
    ("narrow-arithmetic", narrow::run),
    ("dead-code", dead_code::run),
    ("sink", sink::run),
    ("schedule", schedule::run),
];

/// What runs again once the varying linker has rewritten a stage.
const TIDYING: &[(&str, Pass)] = &[
    ("copy-propagation", copies::run),
    ("fold-constants", fold::run),
    ("common-subexpressions", subexpressions::run),
    ("dead-stores", dead_stores::run),
    ("dead-code", dead_code::run),
];

/// What is called after each pass that changed the module, with the name of the pass.
pub type Observer<'a> = dyn FnMut(&'static str, &mut Module) -> Result<(), Error> + 'a;

struct Context {
    faults: Faults,
    modes: FloatModes,
    /// Those with a body that the entry point reached before any pass.
    functions: Vec<FunctionId>,
}

impl Context {
    fn new(module: &Module, faults: Faults) -> Self {
        let mut functions = module.reachable_functions();
        functions.retain(|&function| !module.functions[function].order.is_empty());
        Self { faults, modes: FloatModes::new(module), functions }
    }
}

pub fn run(
    mut module: Module,
    stage: &Stage,
    faults: Faults,
    observe: &mut Observer,
) -> Result<Module, Error> {
    read::admit(&mut module, stage, faults)?;
    let context = Context::new(&module, faults);
    if read::run(&mut module, &context) {
        observe("read", &mut module)?;
    }
    if specialise::run(&mut module, stage, &context)? {
        observe("specialise", &mut module)?;
    }
    for &(name, pass) in PIPELINE {
        if pass(&mut module, &context) {
            observe(name, &mut module)?;
        }
    }
    Ok(module)
}

/// How often each value is used, for rewrites that pay only when there is one use.
struct Uses(Vec<u32>);

impl Uses {
    fn count(module: &Module, context: &Context) -> Self {
        let mut counts = vec![0; module.values.len()];
        for function in context.functions.iter().map(|&function| &module.functions[function]) {
            for value in function.instructions() {
                module[value]
                    .def
                    .operands()
                    .iter()
                    .for_each(|operand| counts[operand.index()] += 1);
                if module[value].line.is_some() && context.faults.has(Fault::DebugInfoChangesCode) {
                    counts[value.index()] += 1;
                }
            }
            let operands = function
                .order
                .iter()
                .filter_map(|&block| function.blocks[block].terminator.operand());
            operands.for_each(|operand| counts[operand.index()] += 1);
        }
        Self(counts)
    }

    fn is_single(&self, value: ValueId) -> bool {
        self.0.get(value.index()) == Some(&1)
    }
}
