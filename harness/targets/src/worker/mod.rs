//! Workers: copies of our own program, in which the compilers that are not ours may crash or hang.
//!
//! A worker's standard input is a socket that carries the messages, and its standard output is a
//! file in memory that carries the buffers. It moves both aside before it loads a compiler, so that
//! whatever the compiler prints lands in the pipe on standard error. It leads a process group of its
//! own, out of reach of Ctrl-C. When the socket closes, for whatever reason, it kills all that it
//! started and then itself.

mod exchange;
pub(super) mod messages;
pub(super) mod os;
mod pool;
mod process;
mod protocol;
mod serve;
pub(super) mod stack_printer;
mod starvation;

pub(super) use exchange::Exchange;
pub use pool::NoWorker;
pub(super) use pool::{Owner, Pool, note_reset};
pub(super) use process::{Recipe, Worker, list_devices, output_of};
pub(super) use protocol::{Backend, Capture, Description, DriverJob, DriverOptions, Shader, Task};
pub use serve::serve;
