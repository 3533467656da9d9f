#![no_main]

use spirv_assay::{Fuzzer, target};

static FUZZER: Fuzzer = Fuzzer::new(|| target::naga().expect("naga can be probed"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| FUZZER.run(bytes));
