//! An optimising SPIR-V compiler and SIMD executor with faults to switch on.
//!
//! `passes` take SPIR-V to SPIR-V. `backend` turns the result into a `machine` program, with `select`
//! for the arithmetic, and `execute` runs that in the manner of a GPU. In a `draw`, the stages
//! are linked first, and then meet through the records of their `interface`.

mod alu;
mod backend;
mod device;
mod divergence;
mod draw;
mod execute;
mod fault;
mod float_modes;
mod flow;
mod interface;
mod libraries;
mod machine;
mod passes;
mod printing;
mod random;
mod registers;
mod select;
mod self_check;
mod shapes;
mod texel;

pub use device::features;
pub use draw::DrawProgram;
pub use execute::{Budget, STEP_BUDGET};
pub use fault::{Fault, Faults, UnknownFault};
pub use libraries::{LINKING, link};
pub use machine::Program;

use assay_ir::{Module, Run, Stage};

/// What is blamed for a wrong result when the module is still right after the last pass.
pub const BACK_END: &str = "back end";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The module or the run needs this, which the compiler does not claim.
    #[error("no support for {0}")]
    Unsupported(String),
    /// The compiler claims to take the module, and refuses it.
    #[error("{0}")]
    Rejected(String),
    /// One of the compiler's checks on its own work failed.
    #[error("{0}")]
    Crashed(String),
    #[error("the dispatch did not end")]
    Hung,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    fn too_large(what: &str) -> Self {
        Self::Unsupported(format!("{what} at this size"))
    }
}

/// The stages as a pass left them. They serve for the run that they were compiled for.
#[derive(Clone, Debug)]
pub struct AfterPass {
    pub pass: &'static str,
    /// The binary of each stage.
    pub stages: Vec<Vec<u32>>,
}

/// Compiles a module that `assay_ir::read` has accepted as the stage of a run, or that [`link`] has made.
pub fn compile(module: &Module, run: &Run, faults: Faults) -> Result<Program, Error> {
    if let Some(what) = run.unsupported_without_draws() {
        return Err(Error::Unsupported(what.into()));
    }
    backend::emit(&optimise(module, run.stage(), faults)?, run, None, faults)
}

/// Compiles and links the stages of a draw. There is a module for each.
pub fn compile_draw(modules: &[&Module], run: &Run, faults: Faults) -> Result<DrawProgram, Error> {
    let lack = |what: &str| Error::Unsupported(what.into());
    run.unsupported().map_or(Ok(()), |what| Err(lack(what)))?;
    let draw = run.draw().ok_or_else(|| lack("a dispatch in place of a draw"))?.clone();
    let stages = modules.iter().zip(run.pipeline.stages());
    let stages = stages.map(|(module, stage)| optimise(module, stage, faults));
    let mut modules = stages.collect::<Result<Vec<_>, _>>()?;
    passes::link_varyings(&mut modules, faults, &mut |pass, _, changed| {
        changed.iter_mut().try_for_each(|module| self_check::still_valid(pass, module))
    })?;
    let interfaces = interface::connect(&modules, &draw, faults)?;
    let shaders = modules.iter().zip(interfaces).map(|(module, interface)| {
        let program = backend::emit(module, run, Some(&interface), faults)?;
        Ok(draw::Shader { entry: module.entry_points[0].clone(), interface, program })
    });
    Ok(DrawProgram { shaders: shaders.collect::<Result<_, Error>>()?, draw })
}

fn optimise(module: &Module, stage: &Stage, faults: Faults) -> Result<Module, Error> {
    let optimised = passes::run(module.clone(), stage, faults, &mut self_check::still_valid)?;
    self_check::printer(module, faults)?;
    self_check::widths(&optimised)?;
    self_check::debug_information(module, &optimised, stage, faults)?;
    Ok(optimised)
}

/// The stages after each pass that changed one, as far as the passes get. There is a module for each.
pub fn after_each_pass(modules: &[&Module], run: &Run, faults: Faults) -> Vec<AfterPass> {
    let mut dumps = Vec::new();
    let mut stages = Vec::from_iter(modules.iter().map(|module| assay_ir::write(module)));
    let mut record = |pass, first: usize, changed: &mut [&mut Module]| {
        for (words, module) in stages[first..].iter_mut().zip(changed) {
            module.declare_requirements();
            *words = assay_ir::write(module);
        }
        dumps.push(AfterPass { pass, stages: stages.clone() });
        Ok(())
    };
    let optimised =
        modules.iter().zip(run.pipeline.stages()).enumerate().map(|(at, (&module, stage))| {
            passes::run(module.clone(), stage, faults, &mut |pass, module| {
                record(pass, at, &mut [module])
            })
        });
    // What stops the passes is for `compile` to report.
    if let Ok(mut optimised) = optimised.collect::<Result<Vec<_>, _>>() {
        passes::link_varyings(&mut optimised, faults, &mut record).ok();
    }
    dumps
}
