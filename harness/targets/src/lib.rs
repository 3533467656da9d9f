//! The compilers under test: drivers, tools, the workers that run them, and their settings.

mod api;
pub mod builtin;
mod chain;
mod command;
pub mod config;
pub mod console;
mod digest;
mod environment;
mod factory;
mod function;
mod health;
mod inventory;
mod kind;
mod last_good;
mod mishap;
mod naga;
mod nir;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(feature = "opengl")]
mod opengl;
mod overrides;
pub mod panics;
mod probe;
mod recorded;
mod remote;
mod repro;
mod resolve;
pub mod secrets;
mod selector;
mod spirv_link;
mod spirv_opt;
pub mod stored_selector;
#[cfg(feature = "vulkan")]
mod vulkan;
mod worker;

/// For tests of code that calls naga as a user's does. No other crate may depend on it.
#[cfg(feature = "naga")]
pub use ::naga as naga_crate;
pub use chain::{Trace, TraceFile};
pub use factory::{Setup, TargetFactory};
pub use function::{Unsupported, function, function_without};
pub use health::is_healthy;
pub use inventory::Inventory;
pub use kind::{SELECTOR_HELP, deserialize_info};
pub use last_good::resolve_against;
pub use mishap::{is_bare_abort, tells_of_reset, tells_of_shortage};
#[cfg(feature = "naga")]
pub use naga::{linked::in_process as naga_in_process, texts::convert as naga_convert};
pub use nir::{Answer, Inspection, PassBlame, Spot, WRONG_STORE};
pub use recorded::is_driver_setting;
pub use repro::{CONFIG_FILE, Commands};
pub use resolve::{Options, installed, resolve, resolve_each};
pub use spirv_link::library_file;
pub use worker::{
    NoWorker,
    os::{is_signal_ignored, own_cpu_time},
    serve,
};
