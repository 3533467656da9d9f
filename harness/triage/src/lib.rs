//! From a failure to its cause. It sees compilers only through the trait, and writes no report.

pub mod blame;
mod failing;
pub mod name;
pub mod recognise;
pub mod reduce;

pub use failing::FailingCase;
