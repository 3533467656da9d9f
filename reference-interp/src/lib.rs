//! Computes the results that the specifications allow a SPIR-V module.
