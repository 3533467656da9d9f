//! Graphics stages.

use crate::support::{Verdict::*, shader, stage};

const ORIGIN: &str = "OpExecutionMode %main OriginUpperLeft";

#[test]
fn an_instruction_belongs_to_its_stage() {
    let (discard, slope) = ("OpKill | %after = OpLabel", "%d = OpDPdx %f32 %a_f32");
    let elsewhere = Invalid("stage does not have it");
    stage("Fragment", ORIGIN, "?").holds(&[
        (discard, Valid),
        ("OpTerminateInvocation | %after = OpLabel", Valid),
        (slope, Valid),
        ("OpEmitVertex", elsewhere),
    ]);
    stage("Vertex", "", "?").holds(&[("", Valid), (discard, elsewhere), (slope, elsewhere)]);
    shader("", discard).is(Unsupported);
}

#[test]
fn a_stage_has_the_modes_that_it_needs() {
    let lacking = Invalid("exactly one of the modes");
    stage("Fragment", "?", "").holds(&[
        ("", lacking),
        ("OpExecutionMode %main OriginLowerLeft", Invalid("no such origin")),
    ]);
    let modes = "OpExecutionMode %main OutputVertices 1 | OpExecutionMode %main OutputPoints | ?";
    stage("Geometry", modes, "")
        .holds(&[("OpExecutionMode %main Triangles", Valid), ("", lacking)]);
}

#[test]
fn an_integer_input_of_a_fragment_has_a_location_and_is_flat() {
    let input =
        format!("{ORIGIN} | %in = OpTypePointer Input %u32 | %v = OpVariable %in Input | ?");
    stage("Fragment", &input, "%x = OpLoad %u32 %v").holds(&[
        ("OpDecorate %v Location 0 | OpDecorate %v Flat", Valid),
        ("OpDecorate %v Location 0", Invalid("must be Flat")),
        ("OpDecorate %v Flat", Invalid("needs a Location")),
    ]);
}

#[test]
fn a_built_in_has_its_type_and_a_geometry_input_an_array() {
    let output = "%out = OpTypePointer Output %? | %v = OpVariable %out Output | OpDecorate %v BuiltIn PointSize";
    stage("Vertex", output, "OpStore %v %a_?")
        .holds(&[("f32", Valid), ("u32", Invalid("another type"))]);
    let input = "OpExecutionMode %main OutputVertices 1 | OpExecutionMode %main OutputPoints
        OpExecutionMode %main Triangles | %three = OpTypeArray %f32 %c3 | %in = OpTypePointer Input ?
        %v = OpVariable %in Input | OpDecorate %v Location 0";
    stage("Geometry", input, "%x = OpLoad ? %v")
        .holds(&[("%three", Valid), ("%f32", Refused("must be an array"))]);
}
