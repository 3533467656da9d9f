#![no_main]
use spirv_assay::{Fuzzer, target};
static FUZZER: Fuzzer = Fuzzer::new(|| target::function("shifts", example_pass::optimise));
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| FUZZER.run(bytes));
