//! Arithmetic that a compiler may move from the fragment stage to the stage before.
//!
//! At the centre of pixel (2, 2) each corner of `TRIANGLE` has a third of the weight.

use super::*;

const PIXEL: [usize; 2] = [2, 2];

/// `code` makes `%r` of the input `%v`.
fn computing(values: [f32; 3], code: &str) -> Test {
    let fragment = format!(
        "%in = Input %float Location 0 | %v = OpLoad %float %in | {code} | OpStore %colour %r"
    );
    draw(&TRIANGLE, &fragment).values(&values)
}

#[test]
fn a_constant_beside_a_small_input_takes_part_in_its_error() {
    let sum = "%r = OpFAdd %float %v %f1024";
    // (1024 + 3) / 1024 is the error.
    computing([0.0, 0.0, 3.0], sum).run().allows(PIXEL, &[1024.0, 1026.0], &[1023.99, 1026.01]);
    // Equal values may be made flat, and so exact, or be interpolated all the same.
    computing([1.0; 3], sum).run().allows(PIXEL, &[1024.0, 1025.0, 1026.0], &[1026.01]);
    let mut in_perspective = computing([1.0; 3], sum);
    in_perspective.vertices[2][..4].iter_mut().for_each(|axis| *axis *= 4.0);
    in_perspective.run().allows(PIXEL, &[1021.0, 1029.0], &[1020.9, 1029.1]);
}

#[test]
fn every_term_counts_though_the_constants_cancel() {
    let chain =
        "%s = OpFMul %float %v %f2 | %t = OpFAdd %float %s %f1024 | %r = OpFSub %float %t %f1024";
    computing([1.0; 3], chain).run().allows(PIXEL, &[0.0, 4.0], &[4.01]);
    let dot = "%x = OpCompositeConstruct %vec2 %v %f1024 | %y = OpCompositeConstruct %vec2 %f2 %f1
        %r = OpDot %float %x %y";
    computing([1.0; 3], dot).run().allows(PIXEL, &[1025.0, 1027.0], &[1027.01]);
}

#[test]
fn what_cannot_move_keeps_the_error_of_the_input_alone() {
    let strict = "%r = OpFAdd %float %v %f1024 | OpDecorate %r NoContraction";
    computing([0.0, 0.0, 3.0], strict).run().allows(PIXEL, &[1025.002], &[1025.004]);
    let flat = "%in = Input %float Location 0, Flat | %v = OpLoad %float %in
        %r = OpFAdd %float %v %f1024 | OpStore %colour %r";
    draw(&TRIANGLE, flat).values(&[1.0; 3]).run().allows(PIXEL, &[1025.0], &[1025.0002]);
}

#[test]
fn a_product_of_two_inputs_is_not_the_interpolation_of_their_products() {
    let square = computing([0.0, 3.0, 0.0], "%r = OpFMul %float %v %v");
    square.run().allows(PIXEL, &[1.0, 1.005], &[1.007, 3.0]);
}

#[test]
fn a_result_that_is_too_large_at_a_vertex_is_unchecked_at_every_pixel() {
    let scaled = |by| computing([0.0, 0.0, 65_536.0], &format!("%r = OpFMul %float %v %f{by}"));
    assert!(!scaled(32_768).run().pixel(0, 0).is_unbounded());
    assert!(scaled(131_072).run().pixel(0, 0).is_unbounded());
}

#[test]
fn halves_round_and_overflow_as_they_would_at_a_vertex() {
    let of = |values: [f32; 3], op: &str, constant: u32| {
        let half = "%half = OpTypeFloat 16";
        let fragment = format!(
            "{half} | %k = OpConstant %half {constant} | %in = Input %half Location 0
            %v = OpLoad %half %in | %h = {op} %half %v %k | %r = OpFConvert %float %h | OpStore %colour %r"
        );
        let vertex = format!(
            "{half} | %out = Output %half Location 0 | %h = OpFConvert %half %v | OpStore %out %h"
        );
        draw(&TRIANGLE, &fragment).vertex(&vertex).values(&values).run()
    };
    // 128 / 128 is the error of interpolation, and the sum rounds in steps of an eighth.
    of([0.0; 3], "OpFAdd", 128).allows(PIXEL, &[127.0, 129.0], &[126.0, 130.0]);
    // At the vertices the products are -900, 0 and 900, give or take 900 / 1024.
    of([-300.0, 0.0, 300.0], "OpFMul", 3).allows(PIXEL, &[-7.875, 7.875], &[-8.125, 8.125]);
    assert!(of([-300.0, 0.0, 300.0], "OpFMul", 256).pixel(2, 2).is_unbounded());
}

/// (2^24 - 2^24) + 1 may become 2^24 + (1 - 2^24), and (2^24 + 1) - 2^24 too, which is 0 or 2.
#[test]
fn a_sum_that_moves_may_be_regrouped_with_that_of_the_vertex_stage() {
    let vertex = "%out = Output %float Location 0 | %d = OpFSub %float %v %f16777216
        OpStore %out %d";
    for decorations in ["", ", Flat"] {
        let fragment = format!(
            "%in = Input %float Location 0{decorations} | %v = OpLoad %float %in
            %r = OpFAdd %float %v %f1 | OpStore %colour %r"
        );
        let test = draw(&TRIANGLE, &fragment).vertex(vertex).values(&[16_777_216.0; 3]);
        test.run().allows(PIXEL, &[0.0, 1.0, 2.0], &[16.0]);
    }
}
