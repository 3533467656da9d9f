//! The bodies of the `cargo fuzz` targets, on seeded inputs.

#[expect(dead_code, reason = "the other readers have tests of their own")]
#[path = "../../../fuzz/src/lib.rs"]
mod readers;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use readers::{binary, case, roundtrip};
use spirv_assay::{Fuzzer, case::Case, target};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn damaged(bytes: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    vec((any::<Index>(), 0..8u32), 1..4).prop_map(move |flips| {
        let mut bytes = bytes.clone();
        flips.iter().for_each(|(place, bit)| *place.get_mut(&mut bytes) ^= 1 << bit);
        bytes
    })
}

fn example_module() -> Vec<u8> {
    assay_ir::binary::bytes_from_words(&Case::parse(example()).unwrap().modules[0].words)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_bytes_give_a_program_that_survives_writing_and_that_builtin_gets_right(bytes in vec(any::<u8>(), 0..4096)) {
        roundtrip(&bytes);
        static BUILTIN: Fuzzer = Fuzzer::new(|| target::builtin("").unwrap());
        BUILTIN.run(&bytes);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_damaged_module_is_refused_or_survives_writing(bytes in damaged(example_module())) {
        binary(&bytes);
    }

    #[test]
    fn a_damaged_case_causes_no_panic(bytes in damaged(example().into())) {
        case(&bytes);
    }
}

fn example() -> &'static str {
    let manual = include_str!("../../../docs/cases.md");
    manual.split("```").nth(1).and_then(|block| block.strip_prefix("toml\n")).unwrap()
}
