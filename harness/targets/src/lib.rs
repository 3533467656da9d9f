//! The compilers under test: drivers, tools, the workers that run them, and their settings.

pub mod builtin;
mod command;
pub mod config;
pub mod console;
mod digest;
mod environment;
mod factory;
mod health;
mod inventory;
mod mishap;
pub mod naga;
mod opencl;
mod overrides;
mod probe;
mod recorded;
mod remote;
mod resolve;
pub mod secrets;
mod selector;
pub mod spirv_opt;
mod vulkan;
mod worker;

pub use command::{INPUT, OUTPUT};
pub use environment::is_default_setting;
pub use factory::{Setup, TargetFactory};
pub use health::is_healthy;
pub use inventory::Inventory;
pub use mishap::{is_bare_abort, tells_of_reset, tells_of_shortage};
pub use recorded::is_driver_setting;
pub use resolve::{Options, device_selectors, resolve, resolve_each};
pub use worker::{
    NoWorker,
    os::{is_signal_ignored, own_cpu_time},
    serve,
};
