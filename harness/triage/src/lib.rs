//! From a failure to its cause. It sees compilers only through the trait, and writes no report.

pub mod blame;
pub mod reduce;
