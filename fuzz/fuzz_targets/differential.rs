#![no_main]

use spirv_assay::{Fuzzer, target};

static FUZZER: Fuzzer = Fuzzer::new(|| {
    let faults = std::env::var("SPIRV_ASSAY_FAULT").unwrap_or_default();
    target::builtin(&faults).expect("SPIRV_ASSAY_FAULT holds the ids of faults")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| FUZZER.run(bytes));
