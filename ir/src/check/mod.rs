//! The checker: the rules of SPIR-V, Vulkan and OpenCL that later code relies on.
//!
//! It is fuzzed against `spirv-val`. A finding's id holds the first error in a tool's output, so a
//! new rule goes after the older ones, and messages stay as they are.

mod arithmetic;
mod composite;
mod flow;
mod group;
mod images;
mod kernels;
mod layouts;
mod memory;
mod modes;
mod ordering;
mod pointers;
mod rounding;
mod site;
mod spelling;
mod stages;
mod storage;
mod strict;
mod structure;
#[cfg(test)]
mod tests;
mod types;
mod unreachable;
mod values;

pub(crate) use flow::control_flow;
pub(crate) use spelling::Spelling;
pub(crate) use types::declared_type;

use crate::{
    Decoration, Def, EntryPoint, Environment, Error, FunctionId, LocalSize, Module, Place,
    ScalarType, Type, ValueId,
    error::{invalid, require},
    requirements,
};
use spirv::{AddressingModel, Capability, LinkageType, StorageClass};
use types::Facts;

// SPIR-V's universal limits (2.17).
const MOST_GLOBAL_VARIABLES: usize = 65_535;
const MOST_LOCAL_VARIABLES: usize = 524_287;
const MOST_PARAMETERS: usize = 255;

/// What is left to check once the reader has checked each type and each function's control flow.
pub(crate) fn module(module: &Module, paraphrases: &[ValueId]) -> Result<Facts, Error> {
    let facts = meaning(module)?;
    match requirements::undeclared(module, paraphrases) {
        Some((error, Some(value))) => Err(at_value(module, value, error)),
        Some((error, None)) => Err(error.at(Place::Word(0))),
        None => Ok(facts),
    }
}

/// The part of that which the interpreter relies on.
pub(crate) fn meaning(module: &Module) -> Result<Facts, Error> {
    let is_physical = module.addressing == AddressingModel::Physical64;
    require!(
        is_physical == (module.environment() == Environment::OpenCl),
        "the addressing model does not go with the memory model"
    );
    let foreign: &[_] = if is_physical {
        &[Capability::Shader]
    } else {
        &[Capability::Kernel, Capability::Addresses]
    };
    for capability in foreign {
        require!(
            !module.capabilities.contains(capability),
            "{} does not have the {capability:?} capability",
            module.environment()
        );
    }
    let facts = Facts::of(module)?;
    let mut values = values::Values::new(module, &facts);
    each_value(module, |value| values.check(value))?;
    let globals = module.values.handles().filter(|&value| module.is_global_variable(value));
    require!(
        globals.count() <= MOST_GLOBAL_VARIABLES,
        "the module is past SPIR-V's limit of {MOST_GLOBAL_VARIABLES} global variables"
    );
    functions(module)?;
    for entry in &module.entry_points {
        entry_point(module, entry)
            .map_err(|error| error.about(format_args!("entry point {:?}", entry.name)))?;
    }
    modes::called_functions(module)?;
    Ok(facts)
}

/// The rules that later code does not rely on, but a compiler may. A module that holds to them can
/// still have a flaw, which is returned.
pub(crate) fn validity(
    module: &Module,
    facts: &Facts,
    spelling: &Spelling,
) -> Result<Option<Error>, Error> {
    spelling.check()?;
    let mut dispatched = module.entry_points.iter().filter(|entry| !entry.stage.is_graphics());
    dispatched.try_for_each(|entry| modes::compute_stage(module, entry))?;
    ordering::check(module)?;
    rounding::check(module)?;
    let flawless = match module.environment() {
        Environment::Vulkan => {
            storage::check(module, facts)?;
            pointers::check(module)?;
            images::handles(module)?;
            layouts::check(module).and_then(|()| ordering::vulkan(module))
        }
        Environment::OpenCl => {
            kernels::check(module)?;
            kernels::interface(module)
        }
    };
    Ok(flawless.and_then(|()| spelling.debug_information()).err())
}

fn each_value(
    module: &Module,
    mut rule: impl FnMut(ValueId) -> Result<(), Error>,
) -> Result<(), Error> {
    (module.values.handles())
        .try_for_each(|value| rule(value).map_err(|error| at_value(module, value, error)))
}

fn at_value(module: &Module, value: ValueId, error: Error) -> Error {
    let error = match &module[value].def {
        Def::Inst(inst) | Def::SpecOp(inst) => error.about(inst.op),
        Def::Phi(_) => error.about("OpPhi"),
        Def::Call(..) => error.about("OpFunctionCall"),
        _ => error.about(module.describe(value)),
    };
    error.or_at(Place::Word(module[value].origin.map_or(0, |origin| origin.word_offset)))
}

fn functions(module: &Module) -> Result<(), Error> {
    let mut callers = vec![0usize; module.functions.len()];
    let calls = |function: FunctionId| {
        module.functions[function].instructions().filter_map(|value| match module[value].def {
            Def::Call(callee, _) => Some((value, callee)),
            _ => None,
        })
    };
    for (handle, function) in module.functions.iter() {
        let is_imported = function
            .decorations
            .iter()
            .any(|found| matches!(found, Decoration::Linkage(_, LinkageType::Import)));
        require!(
            is_imported == function.order.is_empty(),
            "a function must have either a body or Import linkage"
        );
        require!(
            function.parameters.len() <= MOST_PARAMETERS,
            "a function is past SPIR-V's limit of {MOST_PARAMETERS} parameters"
        );
        require!(
            function.variables.len() <= MOST_LOCAL_VARIABLES,
            "a function is past SPIR-V's limit of {MOST_LOCAL_VARIABLES} variables"
        );
        calls(handle).for_each(|(_, callee)| callers[callee.index()] += 1);
    }
    for entry in &module.entry_points {
        require!(
            callers[entry.function.index()] == 0,
            "the entry point {:?} is called as a function",
            entry.name
        );
    }
    let mut uncalled: Vec<_> =
        module.functions.handles().filter(|function| callers[function.index()] == 0).collect();
    while let Some(function) = uncalled.pop() {
        for (_, callee) in calls(function) {
            callers[callee.index()] -= 1;
            uncalled.extend((callers[callee.index()] == 0).then_some(callee));
        }
    }
    let mut left =
        module.functions.handles().filter(|function| callers[function.index()] > 0).flat_map(calls);
    left.next().map_or(Ok(()), |(call, _)| {
        Err(at_value(
            module,
            call,
            invalid!("the calls are recursive, which neither Vulkan nor OpenCL allows"),
        ))
    })
}

fn entry_point(module: &Module, entry: &EntryPoint) -> Result<(), Error> {
    let function = &module.functions[entry.function];
    require!(
        !function.order.is_empty() && module.types[function.result] == Type::Void,
        "it must have a body, and return nothing"
    );
    require!(
        function.parameters.is_empty() || module.environment() == Environment::OpenCl,
        "a shader takes no parameters"
    );
    for &parameter in &function.parameters {
        let class = module.types.storage_class(module[parameter].ty);
        require!(
            !matches!(class, Some(StorageClass::Input | StorageClass::Generic)),
            "a kernel cannot take a pointer to {class:?} storage"
        );
    }
    let is_size = |value: ValueId, count| {
        module[value].def.is_constant()
            && matches!(module.shape(value), Some((ScalarType::Int { bits: 32, .. }, found)) if found == count)
    };
    let is_typed = match entry.local_size {
        LocalSize::Ids(sides) => sides.iter().all(|&side| is_size(side, 1)),
        LocalSize::BuiltIn(vector) => {
            is_size(vector, 3)
                || module.environment() == Environment::OpenCl
                    && matches!(module.shape(vector), Some((ScalarType::Int { .. }, 3)))
        }
        LocalSize::Fixed(sides) => {
            require!(!sides.contains(&0), "its workgroup size is 0");
            true
        }
        LocalSize::AtLaunch => true,
    };
    require!(is_typed, "its workgroup size must be three 32-bit integer constants");
    if entry.stage.is_graphics() {
        stages::check(module, entry)?;
    }
    modes::entry_point(entry)
}
