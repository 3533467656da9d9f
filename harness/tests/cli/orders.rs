//! Atomics in modules that record nothing: just the results that some order explains are accepted.

use crate::{
    inputs::{Bench, words},
    support::{Driver, tool},
    unused::{editing_tool, is_caught, passes_on, reference_and_lavapipe},
};

const MESSAGE_PASSING: &str = include_str!("field/message-passing-count.amber");

/// Each has 256 invocations, and multiplies what it stores by 5.
const LARGE: [(&str, &str); 6] = [
    ("append.comp", include_str!("orders/append.comp")),
    ("ballot.comp", include_str!("orders/ballot.comp")),
    ("look-back.comp", include_str!("orders/look-back.comp")),
    ("messages.comp", include_str!("orders/messages.comp")),
    ("relay.comp", include_str!("orders/relay.comp")),
    ("staged.comp", include_str!("orders/staged.comp")),
];
const TIMES_ONE: &str = "s/(OpIMul .*)%uint_5$/\\1%uint_1/";

fn bench() -> Option<Bench> {
    tool("glslangValidator")?;
    let data = Bench::new()
        .with("src.bin", words(&Vec::from_iter(1..=256)))
        .with("dst.bin", words(&[0; 1024]));
    Some(LARGE.into_iter().fold(data, |bench, (name, source)| bench.with(name, source)))
}

fn large(name: &str) -> [&str; 6] {
    [name, "--groups", "4", "--buffer", "src.bin", "dst.bin"]
}

/// So that only the oracle can catch a wrong result.
fn without_expectations(script: &str) -> &str {
    script.split("EXPECT").next().unwrap()
}

#[test]
fn a_sum_of_what_was_appended_by_ticket_is_the_same_in_every_order() {
    const SCRIPT: &str = include_str!("field/append-by-ticket.amber");
    let Some(bench) = bench() else { return };
    let bench = bench.with("a.amber", SCRIPT).with("b.amber", without_expectations(SCRIPT));
    passes_on(&bench, &["a.amber"], &reference_and_lavapipe());
    is_caught(&bench, &["b.amber"], "s/OpUGreaterThan/OpUGreaterThanEqual/");
    is_caught(&bench, &["b.amber"], "s/OpAtomicIAdd/OpAtomicExchange/");
}

#[test]
fn culled_indices_may_come_in_any_order() {
    let Some(bench) = bench() else { return };
    // Every third sphere lies behind the plane x = 0.
    let sphere = |i| [if i % 3 == 0 { -9.0 } else { 9.0 }, 0.0, 0.0, 1.0].map(f32::to_bits);
    let bench = bench
        .with("a.comp", include_str!("field/cull_ssbo.comp"))
        .with("src.bin", words(&Vec::from_iter((0..256).flat_map(sphere))))
        .with("push.bin", words(&[1f32.to_bits(), 0, 0, 0, 250]));
    let arguments = [&large("a.comp")[..], &["--push", "push.bin"]].concat();
    passes_on(&bench, &arguments, &reference_and_lavapipe());
    assert_eq!(bench.count("outputs", "exact"), 1 + 166);
    is_caught(&bench, &arguments, "s/OpFOrdGreaterThan/OpFOrdLessThan/");
    is_caught(&bench, &arguments, "s/OpAtomicIAdd/OpAtomicISub/");
}

#[test]
fn release_and_acquire_forbid_a_flag_without_its_payload() {
    let Some(bench) = bench() else { return };
    let bench = bench
        .with("a.amber", MESSAGE_PASSING)
        .with("b.amber", without_expectations(MESSAGE_PASSING));
    passes_on(&bench, &["a.amber"], &reference_and_lavapipe());
    is_caught(&bench, &["b.amber"], "s/OpUGreaterThan/OpUGreaterThanEqual/");
    const RELAXING: &str = "s/(OpAtomicLoad .*)%uint_66$/\\1%uint_0/";
    is_caught(&bench, &["b.amber"], RELAXING);
    is_caught(&bench, &large("messages.comp"), RELAXING);
    // With no acquire in the source, the stale payload is allowed.
    let relaxed = without_expectations(MESSAGE_PASSING)
        .replace("gl_StorageSemanticsBuffer, gl_SemanticsAcquire", "0, 0");
    let bench = bench.with("c.amber", relaxed);
    passes_on(&bench, &["c.amber"], &[editing_tool(&bench, "")]);
}

#[test]
fn hundreds_of_invocations_are_explained_on_current_drivers() {
    let Some(bench) = bench() else { return };
    // lavapipe 22.3.6 loses the stores of `look-back.comp`.
    let in_turn = [Driver::Lavapipe26.target(), Some("reference".into()), editing_tool(&bench, "")];
    let others = [Driver::SwiftShader.target(), Some("builtin".into())];
    for (name, _) in LARGE {
        passes_on(&bench, &large(name), &in_turn);
        // Tickets that pass through workgroup memory are past the budget in any other order.
        if name != "staged.comp" {
            passes_on(&bench, &large(name), &others);
        }
    }
}

#[test]
fn a_wrong_value_among_hundreds_has_no_order() {
    let Some(bench) = bench() else { return };
    for name in ["append.comp", "look-back.comp", "messages.comp"] {
        is_caught(&bench, &large(name), TIMES_ONE);
    }
}

#[test]
fn a_wrong_value_in_a_short_relay_has_no_order() {
    let Some(bench) = bench() else { return };
    let bench = bench.with("a.comp", include_str!("orders/relay.comp").replace("64", "2"));
    is_caught(&bench, &large("a.comp"), TIMES_ONE);
}

#[test]
fn a_search_that_spends_its_budget_checks_nothing_and_finds_nothing() {
    let Some(bench) = bench() else { return };
    let Some(tool) = editing_tool(&bench, TIMES_ONE) else { return };
    let arguments = [&large("staged.comp")[..], &["--fuel", "2000000"]].concat();
    bench.run_on(&tool, &arguments).says("the search spent its budget");
    assert_eq!(bench.count("verdicts", "inconclusive"), 1);
    assert_eq!(bench.count("outputs", "exact") + bench.count("outputs", "bounded"), 0);
}

#[test]
fn an_expectation_that_holds_in_one_order_alone_gets_a_note() {
    let Some(bench) = bench() else { return };
    let script = include_str!("field/append-by-ticket.amber")
        .replace("dst[1] = sum", "dst[1] = kept[0]")
        .replace("EQ 4 51", "EQ 4 9");
    bench
        .with("a.amber", script)
        .run(&["a.amber"])
        .exits(0)
        .says("in another order of the atomics");
}
