//! What every part asks of the machine that it runs on.

pub mod files;
pub mod program;
pub mod room;
pub mod stored;
