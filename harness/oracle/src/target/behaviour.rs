//! What a target does, so that nobody need ask which kind it is.

use super::TargetInfo;
use crate::case::Case;
use assay_ir::Environment;
use std::fmt::Debug;

/// What a target does with a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Compiles and runs it.
    #[default]
    Driver,
    /// Translates it to another module, which the interpreter then runs.
    Tool,
    /// Nothing: the judge runs the interpreter itself, with this target's features.
    Interpreter,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Behaviour {
    pub role: Role,
    /// It is reached through Vulkan, OpenCL or OpenGL. One job can lose the device for all, and a repro can
    /// be a program of its own.
    pub is_device: bool,
    /// The interpreter runs what it compiled, so it is as slow as a tool and answers
    /// `Response::Interpreted`.
    #[doc(hidden)]
    pub is_interpreted: bool,
    /// The CPU time in its replies is part of this process's own.
    pub is_in_process: bool,
    /// Its name and version do not tell it from others of its kind.
    pub is_known_by_selector: bool,
    /// It can change through files that nobody has named, while its build seems the same.
    pub has_hidden_inputs: bool,
    /// The kinds of module whose features were found by trial, since it does not list them.
    pub probed: &'static [Environment],
    /// Present if a case's `passes` choose what it runs.
    pub pass_lists: Option<&'static dyn PassLists>,
    /// Present if it is a program that can be given a repro directly.
    pub repro_command: Option<ReproCommand>,
}

/// The words for a shell that give the target `reduced.spv`, the module of this case, and have it
/// write `wrong.spv`. `folder` goes before those names, and is empty or ends in a slash.
pub type ReproCommand = fn(target: &TargetInfo, case: &Case, folder: &str) -> Option<String>;

/// The lists of passes that a target takes from a case.
pub trait PassLists: Debug + Sync {
    /// The list for one generated case.
    fn draw(&self, seed: u64) -> Vec<String>;

    /// The single passes that a list stands for on this target. Any prefix of them but the empty
    /// one can be given back as a case's list.
    fn expand(&self, target: &TargetInfo, passes: &[String]) -> anyhow::Result<Vec<String>>;
}

impl Behaviour {
    pub fn new(role: Role) -> Self {
        Self { role, ..Self::default() }
    }
}
