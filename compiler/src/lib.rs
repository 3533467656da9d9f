//! An optimising SPIR-V compiler and SIMD executor with faults to switch on.
//!
//! `passes` take SPIR-V to SPIR-V. `backend` turns the result into a `machine` program, with `select`
//! for the arithmetic, and `execute` runs that in the manner of a GPU.

mod alu;
mod backend;
mod device;
mod divergence;
mod execute;
mod fault;
mod float_modes;
mod flow;
mod machine;
mod passes;
mod random;
mod registers;
mod select;
mod self_check;
mod shapes;

pub use device::features;
pub use execute::{Budget, STEP_BUDGET};
pub use fault::{Fault, Faults, UnknownFault};
pub use machine::Program;

use assay_ir::{Module, Run};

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

/// The module as a pass left it. It serves for the run that it was compiled for.
#[derive(Clone, Debug)]
pub struct AfterPass {
    pub pass: &'static str,
    pub module: Module,
}

/// Compiles a module that `assay_ir::read` has accepted as the stage of a run.
pub fn compile(module: &Module, run: &Run, faults: Faults) -> Result<Program, Error> {
    if let Some(what) = run.unsupported_without_draws() {
        return Err(Error::Unsupported(what.into()));
    }
    let optimised = passes::run(module.clone(), run.stage(), faults, &mut self_check::still_valid)?;
    self_check::printer(module, faults)?;
    self_check::widths(&optimised)?;
    self_check::debug_information(module, &optimised, run.stage(), faults)?;
    backend::emit(&optimised, run, faults)
}

/// The module after each pass that changed it, as far as the passes get.
pub fn after_each_pass(module: &Module, run: &Run, faults: Faults) -> Vec<AfterPass> {
    let mut dumps = Vec::new();
    let mut record = |pass, module: &mut Module| {
        module.declare_requirements();
        dumps.push(AfterPass { pass, module: module.clone() });
        Ok(())
    };
    // What stops the passes is for `compile` to report.
    passes::run(module.clone(), run.stage(), faults, &mut record).ok();
    dumps
}
