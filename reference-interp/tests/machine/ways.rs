//! A branch or an index on a set loosens only what depends on it.

use crate::support::*;
use assay_ir::ScalarType;
use assay_reference::{Atomics, DoubtKind};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

/// Where `%a` holds this, `%bit` may be 0 or 1, since 2^24 + 1 converts to either neighbour. The
/// concrete run takes 0.
const OPEN: u32 = 16_777_217;
const SURE: [u32; 2] = [16_777_216, 16_777_218];

const BIT: &str = "%x = GET %a %i | %f = OpConvertUToF %float %x | %y = OpConvertFToU %uint %f
    %half = OpShiftRightLogical %uint %y %c1 | %bit = OpBitwiseAnd %uint %half %c1 |";
const IS_SET: &str = "OpIEqual %bool %bit %c1";

fn with_bit(inputs: &[u32], body: &str) -> Test {
    shader(inputs.len() as u32, &format!("{BIT} {body}")).input(inputs)
}

#[track_caller]
fn assert_members(outcome: &Outcome, index: usize, expected: &[u64]) {
    assert_eq!(outcome.word(1, index).members(ScalarType::U32, 16).unwrap()[..], *expected);
}

#[test]
fn a_store_on_one_way_may_or_may_not_happen() {
    let body = when("set", IS_SET, "PUT %b %i %c8") + "| %j = OpIAdd %uint %i %c3 | PUT %b %j %c9";
    let outcome = with_bit(&[SURE[0], OPEN, SURE[1]], &body).run();
    outcome.gives("0 some 8 9 9 9");
    assert_members(&outcome, 1, &[0, 8]);
    assert_eq!(outcome.word(1, 1).bits(), 0);
}

#[test]
fn a_place_that_both_ways_write_loses_its_old_value() {
    let body = format!(
        "%set = {IS_SET} | OpSelectionMerge %end None | OpBranchConditional %set %yes %no
        %yes = OpLabel | PUT %shared %c0 %c5 | PUT %b %c1 %c7 | OpBranch %end
        %no = OpLabel | PUT %shared %c0 %c9 | PUT %b %c1 %c7 | OpBranch %end
        %end = OpLabel | %v = GET %shared %c0 | PUT %b %c0 %v"
    );
    let outcome = with_bit(&[OPEN], &body).run();
    outcome.gives("some 7");
    assert_members(&outcome, 0, &[5, 9]);
}

#[test]
fn a_loop_may_end_at_either_count() {
    let body = format!("%count = OpIAdd %uint %bit %c3 | {} | PUT %b %c0 %n", repeat("%count", ""));
    assert_members(&with_bit(&[OPEN], &body).run(), 0, &[3, 4]);
}

#[test]
fn an_index_may_pick_either_element() {
    let body = "%j = OpIAdd %uint %bit %c1 | %v = GET %a %j | PUT %b %c0 %v | PUT %b %j %c6";
    let outcome = with_bit(&[OPEN], body).input(&[OPEN, 40, 50]).run();
    [[40, 50], [0, 6], [0, 6]]
        .iter()
        .enumerate()
        .for_each(|(at, it)| assert_members(&outcome, at, it));
}

#[test]
fn an_atomic_on_one_way_may_or_may_not_count() {
    let count = when("set", IS_SET, "%p = AT %b %c0 | %old = OpAtomicIAdd %uint %p %c1 %c0 %c1");
    assert_members(&with_bit(&[SURE[1], OPEN, SURE[1], SURE[0]], &count).run(), 0, &[2, 3]);
}

#[test]
fn lanes_rejoin_after_it() {
    let body = when("set", IS_SET, "")
        + "| OpControlBarrier %c2 %c2 %c264 | %sum = OpGroupNonUniformIAdd %uint %c3 Reduce %c5 | PUT %b %i %sum";
    with_bit(&[OPEN, SURE[0]], &body).run().gives("10 10");
}

#[test]
fn what_one_way_would_make_undefined_is_a_doubt() {
    for then in ["OpControlBarrier %c2 %c2 %c264", "PUT %b %c0 %i", "PUT %b %c64 %i"] {
        let test = with_bit(&[OPEN, OPEN], &when("set", IS_SET, then));
        assert_eq!(test.doubt(), DoubtKind::Branch, "{then}");
    }
}

#[test]
fn a_way_that_never_ends_is_a_doubt() {
    let mut test = with_bit(&[OPEN], &when("set", IS_SET, &repeat("%c4000000000", "")));
    test.fuel = 10_000_000;
    let outcome = test.try_with(Atomics::Open).unwrap();
    assert!(outcome.completion.doubt.is_some() && !outcome.completion.cut_short);
}

/// Statements over two variables, an array of each invocation's own, and `%b`.
#[derive(Clone, Debug)]
enum Statement {
    Set(usize, u32),
    Mix(usize),
    Store(u32, usize),
    Fetch(usize, u32),
    /// At the index that a bit gives.
    Scatter(usize, usize),
    Gather(usize, usize),
    /// With whether it then returns.
    IfBit(usize, Vec<Statement>, Vec<Statement>, bool),
    IfOdd(usize, Vec<Statement>),
    Loop(usize, Vec<Statement>),
}

fn statements() -> impl Strategy<Value = Vec<Statement>> {
    use Statement::*;
    let leaf = prop_oneof![
        (0..2usize, 1..9u32).prop_map(|(to, number)| Set(to, number)),
        (0..2usize).prop_map(Mix),
        (0..4u32, 0..2usize).prop_map(|(at, from)| Store(at, from)),
        (0..2usize, 0..4u32).prop_map(|(to, at)| Fetch(to, at)),
        (0..2usize, 0..2usize).prop_map(|(bit, from)| Scatter(bit, from)),
        (0..2usize, 0..2usize).prop_map(|(bit, to)| Gather(bit, to)),
    ];
    let statement = leaf.prop_recursive(3, 16, 3, |inner| {
        let block = || prop::collection::vec(inner.clone(), 0..3);
        prop_oneof![
            (0..2usize, block(), block(), prop::bool::weighted(0.2))
                .prop_map(|(bit, yes, no, returns)| IfBit(bit, yes, no, returns)),
            (0..2usize, block()).prop_map(|(variable, yes)| IfOdd(variable, yes)),
            (0..2usize, block()).prop_map(|(bit, body)| Loop(bit, body)),
        ]
    });
    prop::collection::vec(statement, 1..6)
}

/// `@` stands for the statement's own number.
fn assembly(statements: &[Statement], count: &mut u32) -> String {
    use Statement::*;
    let mut text = String::new();
    for statement in statements {
        let mut inner = |block| assembly(block, count);
        let branch = |test: String, yes: String, end: &str, no: String| {
            format!(
                "{test} | %t@ = OpIEqual %bool %u@ %c1 | OpSelectionMerge %end@ None | OpBranchConditional %t@ %yes@ %no@
                %yes@ = OpLabel | {yes} | {end} | %no@ = OpLabel | {no} | OpBranch %end@ | %end@ = OpLabel"
            )
        };
        let element = |bit| format!("%p@ = OpAccessChain %own %array %bit{bit}");
        let code = match statement {
            Set(to, number) => format!("OpStore %v{to} %c{number}"),
            Mix(to) => format!(
                "%l@ = OpLoad %uint %v0 | %r@ = OpLoad %uint %v1 | %s@ = OpIAdd %uint %l@ %r@ | OpStore %v{to} %s@"
            ),
            Store(at, from) => format!("%l@ = OpLoad %uint %v{from} | PUT %b %c{at} %l@"),
            Fetch(to, at) => format!("%l@ = GET %b %c{at} | OpStore %v{to} %l@"),
            Scatter(bit, from) => format!("{} | %l@ = OpLoad %uint %v{from} | OpStore %p@ %l@", element(bit)),
            Gather(bit, to) => format!("{} | %l@ = OpLoad %uint %p@ | OpStore %v{to} %l@", element(bit)),
            IfBit(bit, yes, no, returns) => {
                let end = if *returns { "OpReturn" } else { "OpBranch %end@" };
                branch(format!("%u@ = OpCopyObject %uint %bit{bit}"), inner(yes), end, inner(no))
            }
            IfOdd(variable, yes) => {
                let test = format!("%l@ = OpLoad %uint %v{variable} | %u@ = OpBitwiseAnd %uint %l@ %c1");
                branch(test, inner(yes), "OpBranch %end@", String::new())
            }
            Loop(bit, body) => format!(
                "OpBranch %in@ | %in@ = OpLabel | OpBranch %head@ | %head@ = OpLabel | %n@ = OpPhi %uint %c0 %in@ %m@ %again@
                %t@ = OpULessThanEqual %bool %n@ %bit{bit} | OpLoopMerge %end@ %again@ None | OpBranchConditional %t@ %body@ %end@
                %body@ = OpLabel | {} | OpBranch %again@
                %again@ = OpLabel | %m@ = OpIAdd %uint %n@ %c1 | OpBranch %head@ | %end@ = OpLabel",
                inner(body)
            ),
        };
        *count += 1;
        text += &format!("{} |", code.replace('@', &format!("_{count}")));
    }
    text
}

fn program(statements: &[Statement]) -> Test {
    let bit = |bit: usize| {
        ["%x", "%f", "%y", "%half", "%bit"].iter().fold(
            BIT.replace("%i ", &format!("%c{bit} ")),
            |text, name| {
                text.replace(&format!("{name} "), &format!("{name}{bit} "))
                    .replace(&format!("{name}\n"), &format!("{name}{bit}\n"))
            },
        )
    };
    let all = [statements, &[Statement::Store(4, 0), Statement::Store(5, 1)]].concat();
    let body = format!(
        "%v0 = OpVariable %own Function %c1 | %v1 = OpVariable %own Function %c2
        %array = OpVariable %own_pair Function %zeros | {} {} {}",
        bit(0),
        bit(1),
        assembly(&all, &mut 0)
    );
    shader(1, &body).with(
        "%pair = OpTypeArray %uint %c2 | %own_pair = OpTypePointer Function %pair | %zeros = OpConstantNull %pair",
    )
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_joined_ways_allow_what_each_way_gives(statements in statements()) {
        let test = program(&statements);
        let open = test.clone().input(&[OPEN; 2]).run();
        for bits in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            let sure = test.clone().input(&bits.map(|bit| SURE[bit])).run();
            for index in 0..6 {
                let (allowed, value) = (open.word(1, index), sure.word(1, index));
                prop_assert!(value.is_exact() && allowed.admits(ScalarType::U32, value.bits()), "word {} at {:?}", index, bits);
                prop_assert!(bits != [0, 0] || allowed.bits() == value.bits(), "concrete word {}", index);
            }
        }
    }
}
