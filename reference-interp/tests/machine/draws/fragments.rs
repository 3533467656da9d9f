//! Vulkan, "Helper Invocations", "Derivative Operations" and "Shader Execution".

use super::*;

/// `%own` points to the pixel's word.
fn with_word(body: &str) -> String {
    format!(
        "{CENTRE} | %column = OpConvertFToU %uint %x | %row = OpConvertFToU %uint %y
        %start = OpIMul %uint %row %c8 | %index = OpIAdd %uint %start %column
        %own = OpAccessChain %word %a %c0 %index | {body}"
    )
}

/// Runs `then` if `%is` holds. It ends its block.
fn if_so(then: &str) -> String {
    format!(
        "OpSelectionMerge %end None | OpBranchConditional %is %so %end | %so = OpLabel | {then} | %end = OpLabel"
    )
}

#[test]
fn a_discard_keeps_the_pixel_and_the_stores_before_it() {
    for discard in ["OpKill", "OpTerminateInvocation", "OpDemoteToHelperInvocation | OpBranch %end"]
    {
        let body = format!(
            "OpStore %colour %f1 | OpStore %own %c1 | %is = OpFOrdLessThan %bool %x %f2 | {} | OpStore %own %c2",
            if_so(discard)
        );
        let picture = draw(&TRIANGLE, &with_word(&body)).run();
        picture.shows("..11111.");
        assert_eq!([1, 2, 7].map(|index| picture.word(index)), [1, 2, 0].map(Scalar::exact));
    }
}

#[test]
fn a_discard_that_an_interpolated_input_leaves_open_may_happen() {
    let body =
        format!("{} | %is = OpFOrdLessThan %bool %v %f2.5 | {}", showing(""), if_so("OpKill"));
    draw(&TRIANGLE, &body).values(&[0.0, 7.5, 0.0]).run().shows("..?~~~~.");
}

#[test]
fn a_fragment_that_may_not_be_covered_may_not_store() {
    let picture =
        draw(&[[2.5, -8.0], [2.5, 24.0], [-16.0, 8.0]], &with_word("OpStore %own %c5")).run();
    assert_eq!(picture.word(1), Scalar::exact(5));
    assert_eq!(picture.word(2).members(ScalarType::U32, 2).unwrap()[..], [0, 5]);
}

#[test]
fn a_counter_is_unchecked_and_a_maximum_is_not() {
    let after = |op| {
        draw(
            &TRIANGLE,
            &with_word(&format!(
                "%first = OpAccessChain %word %a %c0 %c0 | %old = {op} %uint %first %c1 %c0 %index"
            )),
        )
        .run()
        .word(0)
    };
    assert_eq!(after("OpAtomicUMax"), Scalar::exact(48));
    assert!(after("OpAtomicIAdd").is_unbounded());
}

#[test]
fn two_fragments_of_one_pixel_race() {
    let storing = |value| {
        let body = format!(
            "%id = Input %uint BuiltIn PrimitiveId, Flat | %which = OpLoad %uint %id | OpStore %own {value}"
        );
        draw(&[TRIANGLE, TRIANGLE].concat(), &with_word(&body))
    };
    storing("%which").stops("race");
    storing("%c1").is_in_doubt("race");
    // The first of these may not be covered.
    let to_one_word = "%first = OpAccessChain %word %a %c0 %c0 | OpStore %first %c1";
    draw(&[[0.0, 0.0], [0.0, 8.0], [8.0, 8.0]], to_one_word).is_in_doubt("race");
}

#[test]
fn the_neighbour_of_a_demoted_fragment_finds_it_a_helper() {
    let body = format!("{CENTRE} | %helper = Input %bool BuiltIn HelperInvocation, Volatile | %is = OpFOrdLessThan %bool %x %f3 | {}
        %own = OpLoad %bool %helper | %other = OpGroupNonUniformQuadSwap %bool %c3 %own %c0
        %v = OpSelect %float %other %f1 %f2 | OpStore %colour %v", if_so("OpDemoteToHelperInvocation | OpBranch %end"));
    let picture = draw(&TRIANGLE, &body).run();
    picture.allows([3, 0], &[1.0, 2.0], &[]);
    picture.allows([4, 0], &[2.0], &[1.0]);
}

#[test]
fn a_stage_cannot_rely_on_what_another_stores() {
    let first = "%first = OpAccessChain %word %a %c0 %c0";
    draw(&TRIANGLE, &format!("{first} | %got = OpLoad %uint %first"))
        .vertex(&format!("{first} | %old = OpAtomicOr %uint %first %c1 %c0 %c1"))
        .is_in_doubt("nothing orders them");
}

#[test]
fn a_derivative_may_be_taken_with_either_neighbour() {
    let body = format!(
        "{CENTRE} | %square = OpFMul %float %x %x | %slope = OpDPdxFine %float %square | OpStore %colour %slope"
    );
    let picture = draw(&TRIANGLE, &body).run();
    // 3.5^2 - 2.5^2 and 4.5^2 - 3.5^2.
    picture.allows([3, 0], &[6.0, 8.0], &[5.9, 8.1]);
    // Its neighbour on the right is a helper, and draws nothing.
    picture.allows([6, 0], &[12.0, 14.0], &[11.9, 14.1]);
    picture.shows("~~~~~~~.");
}

#[test]
fn a_derivative_survives_a_demotion_and_no_termination() {
    let after = |discard, x| {
        let body = format!(
            "{CENTRE} | %is = OpFOrdLessThan %bool %x %f{x} | {} | %slope = OpDPdy %float %y | OpStore %colour %slope",
            if_so(discard)
        );
        draw(&TRIANGLE, &body)
    };
    after("OpDemoteToHelperInvocation | OpBranch %end", 3).run().shows("...1111.");
    after("OpTerminateInvocation", 3).stops("non-uniform control flow");
    after("OpTerminateInvocation", 2).is_in_doubt("not uniform over the primitive");
}

#[test]
fn a_quad_operation_is_checked_and_a_ballot_is_not() {
    let swap = format!(
        "{CENTRE} | %other = OpGroupNonUniformQuadSwap %float %c3 %y %c0 | OpStore %colour %other"
    );
    draw(&TRIANGLE, &swap).run().allows([0, 3], &[3.5], &[2.5, 4.5]);
    let ballot = with_word(
        "%all = OpGroupNonUniformBallot %uvec4 %c3 %true | %low = OpCompositeExtract %uint %all 0 | OpStore %own %low",
    );
    assert!(draw(&[[2.0, 2.0], [5.5, 2.0], [2.0, 5.5]], &ballot).run().word(18).is_unbounded());
}
