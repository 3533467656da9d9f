//! An optimising SPIR-V compiler and SIMD executor with faults to switch on.
