//! Nothing makes a run hang or exhaust the host.

use crate::support::*;
use assay_ir::Region;
use assay_reference::{Atomics, Stop, Traced};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

#[test]
fn an_endless_loop_and_an_endless_dispatch_run_out_of_fuel() {
    assert!(matches!(shader(1, &repeat("%c4294967295", "")).stop(), Stop::OutOfFuel(_)));
    assert!(matches!(shader(1, "").groups(u32::MAX).stop(), Stop::OutOfFuel(_)));
}

#[test]
fn a_run_needs_just_the_fuel_that_it_reports() {
    let mut test = shader(2, &repeat("%c10", ""));
    test.fuel = test.run().completion.executed;
    test.run();
    test.fuel -= 1;
    assert!(matches!(test.stop(), Stop::OutOfFuel(_)));
}

#[test]
fn huge_variables_values_and_workgroups_are_refused() {
    let huge = "%huge = OpTypeArray %uint %c2147483647 | %to_huge = OpTypePointer Function %huge";
    for test in [
        shader(1, "%v = OpVariable %to_huge Function | %p = OpAccessChain %own %v %i").with(huge),
        shader(1, "%x = OpCompositeExtract %uint %zeros 0")
            .with(huge)
            .with("%zeros = OpConstantNull %huge"),
        shader(1 << 20, ""),
    ] {
        assert!(matches!(test.stop(), Stop::Unsupported(limit) if limit.contains("more than")));
    }
}

#[test]
fn an_empty_dispatch_changes_nothing() {
    shader(1, "PUT %b %c0 %c1").groups(0).run().gives("0");
}

/// Programs that between them use most kinds of step.
fn busy_programs() -> [Test; 3] {
    let shared = "%p = AT %a %n | %old = OpAtomicCompareExchange %uint %p %c1 %c0 %c0 %i %c0 | PUT %b %i %old
        PUT %shared %i %n | OpControlBarrier %c2 %c2 %c264 | %x = GET %shared %c1 | OpControlBarrier %c2 %c2 %c264
        %v = OpCompositeConstruct %uint3 %x %i %c2 | %w = OpVectorShuffle %uint4 %v %v 0 5 1 2
        %e = OpVectorExtractDynamic %uint %w %n | %f = OpCompositeInsert %uint4 %e %w 3
        %s = OpGroupNonUniformIAdd %uint4 %c3 ClusteredReduce %f %c2 | %r = OpGroupNonUniformRotateKHR %uint %c3 %e %c1 %c4
        %t = OpGroupNonUniformBallotFindMSB %uint %c3 %s | %u = OpGroupNonUniformQuadSwap %uint %c3 %t %c1";
    let pointers = "%cell = OpVariable %own Function | %wide = OpConvertPtrToU %ulong %a | %back = OpConvertUToPtr %in_buffer %wide
        %d = OpPtrDiff %uint %back %a | OpCopyMemorySized %cell %a %c4 | OpLifetimeStop %cell 0
        %v = OpExtInst %uint3 %std vloadn %gx %a 3 | %none = OpExtInst %void %std vstoren %v %gx %b";
    let matrices =
        "%from = AT %a %c0 | %to = AT %b %c0 | %m = OpCooperativeMatrixLoadKHR %A %from %c0 %c3
        %t = OpCooperativeMatrixLoadKHR %B %from %c1 %c3 | %c = OpCompositeConstruct %C %c1
        %r = OpCooperativeMatrixMulAddKHR %C %m %t %c | OpCooperativeMatrixStoreKHR %to %r %c0 %c2";
    [
        shader(6, &repeat("%c2", shared)),
        kernel(
            3,
            &(shared.replace("%n", "%c1").replace("QuadSwap", "ShuffleXor")
                + "|"
                + &pointers.replace("%v ", "%three ")),
        ),
        shader(4, matrices).with(crate::matrices::MATRIX_TYPES).model("Logical Vulkan"),
    ]
}

#[test]
fn a_corrupted_module_that_passes_the_checker_ends_cleanly() {
    let config = Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let buffers = [bytes(&[1, 2]), bytes(&[0, 1, 1])];
    let records = [Region { buffer: 1, offset: 0, length: 64 }];
    let observed = Atomics::Observed { buffers: &buffers, records: &records };
    for mut test in busy_programs() {
        (test.fuel, test.trace) = (5000, Traced::Invocation([1, 0, 0]));
        let (words, ran) = (test.words(), std::cell::Cell::new(0));
        let own_part = words.len().saturating_sub(450)..words.len();
        let word = prop_oneof![3 => 0..words[3], 2 => 0..9u32, 1 => prop::sample::select(vec![1 << 20, 1 << 31, u32::MAX])];
        proptest!(config.clone(), |(place in own_part, word in word)| {
            let mut words = words.clone();
            words[place] = word;
            if let Ok(module) = assay_ir::read(&words) {
                ran.set(ran.get() + 1);
                for atomics in [Atomics::Open, observed] {
                    prop_assert!(!matches!(test.try_module(&module, atomics), Err(Stop::Internal(_))));
                }
            }
        });
        assert!(ran.get() > 50);
    }
}
