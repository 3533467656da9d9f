//! Makes a failing case small, and canonical enough to be named.

mod stop;

pub use stop::Stop;
