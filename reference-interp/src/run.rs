//! Interprets one run.

use crate::{
    Atomics, Completion, Memory, Robustness, Settings, Stop,
    machine::{EarlierPasses, Machine, search},
    program::Program,
};
use assay_ir::{Checked, Run};

/// A run may learn that it trusted an atomic too far. After this many, none is trusted.
const CAREFUL_PASSES: usize = 3;

/// Computes what a run may leave in `memory`, given the module of its stage, which
/// [`crate::link`] makes of a stage that has libraries. After an error the
/// contents mean nothing.
pub fn run(
    module: &Checked,
    run: &Run,
    memory: &mut Memory,
    settings: &Settings,
) -> Result<Completion, Stop> {
    run_stages(&[module], run, memory, settings)
}

/// Like [`run`], given the module of each stage in the order of the pipeline.
pub fn run_stages(
    modules: &[&Checked],
    run: &Run,
    memory: &mut Memory,
    settings: &Settings,
) -> Result<Completion, Stop> {
    if let Some(what) = run.unsupported() {
        return Err(Stop::Unsupported(what.into()));
    }
    if modules.len() != run.pipeline.stages().count() {
        return Err(Stop::Unsupported("a draw in this place".into()));
    }
    memory.stages.clear();
    memory.buffers.iter_mut().for_each(|buffer| buffer.age());
    run.bindings.addresses.iter().try_for_each(|address| memory.plant(address))?;
    match run.draw() {
        Some(draw) => crate::draw::run(modules, (run, draw), memory, settings),
        None => dispatch(modules[0], run, memory, settings),
    }
}

fn dispatch(
    module: &Checked,
    run: &Run,
    memory: &mut Memory,
    settings: &Settings,
) -> Result<Completion, Stop> {
    let program =
        Program::decode(module, (run, run.stage()), (run.groups(), run.local()), memory, settings)?;
    if program.code.ports.is_some() {
        return Err(Stop::BadRun(format!(
            "`{}` is a graphics stage, which cannot be dispatched",
            run.stage().entry
        )));
    }
    memory.grid = program.grid;
    if matches!(settings.atomics, Atomics::Sampled | Atomics::Sought { .. }) {
        return search::run(module, &program, memory, settings);
    }
    let mut earlier_passes = EarlierPasses::default();
    let learns_of_atomics =
        program.code.has_atomics && !matches!(settings.atomics, Atomics::Scheduled);
    if !learns_of_atomics && settings.robust_buffers != Robustness::First {
        return Machine::new(module, &program, settings, &mut earlier_passes).run(memory);
    }
    let before = memory.clone();
    if learns_of_atomics && program.code.synchronizes && matches!(settings.atomics, Atomics::Open) {
        // Only a run with a definite order can tell a race from what that order prevents.
        let scheduled = Settings { atomics: Atomics::Scheduled, ..*settings };
        Machine::new(module, &program, &scheduled, &mut earlier_passes).run(memory)?;
        memory.clone_from(&before);
    }
    let mut pass = 0;
    loop {
        pass += 1;
        let known = earlier_passes.count();
        let outcome = Machine::new(module, &program, settings, &mut earlier_passes).run(memory);
        if earlier_passes.count() == known || earlier_passes.trust_nothing {
            return outcome;
        }
        earlier_passes.trust_nothing = pass == CAREFUL_PASSES;
        memory.clone_from(&before);
    }
}
