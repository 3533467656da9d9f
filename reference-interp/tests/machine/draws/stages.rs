//! Vulkan, "Tessellation", "Geometry Shading" and "Mesh Shading".

use super::*;

const ARRAYED_INPUTS: &str =
    "%places = Input %vec4s BuiltIn Position | %values = Input %floats Location 0";

/// `%own` is the invocation's float, and `%mine` its output.
fn control(level: f32, body: &str) -> String {
    format!(
        "MODE OutputVertices 3 | {ARRAYED_INPUTS} | %id = Input %uint BuiltIn InvocationId
        %four = OpTypeArray %float %c4 | %two = OpTypeArray %float %c2
        %levels = OpConstantComposite %four %f1 %f1 %f{level} %f1 | %ones = OpConstantComposite %two %f1 %f1
        %outer = Output %four BuiltIn TessLevelOuter, Patch | %inner = Output %two BuiltIn TessLevelInner, Patch
        %positions = Output %vec4s BuiltIn Position | %outs = Output %floats Location 0
        OpStore %outer %levels | OpStore %inner %ones | %i = OpLoad %uint %id
        %from = OpAccessChain %in_vec4 %places %i | %to = OpAccessChain %out_vec4 %positions %i | OpCopyMemory %to %from
        %given = OpAccessChain %in_float %values %i | %own = OpLoad %float %given
        %mine = OpAccessChain %out_float %outs %i | OpStore %mine %own | {body}"
    )
}

/// Each vertex takes the position of the corner that it is at, and the float of `corner`.
fn patch(level: f32, body: &str, corner: &str) -> Test {
    let evaluation = format!(
        "MODE Triangles | MODE SpacingEqual | MODE VertexOrderCw | {ARRAYED_INPUTS}
        %uvw = Input %vec3 BuiltIn TessCoord | %position = Output %vec4 BuiltIn Position | %out = Output %float Location 0
        %numbers = OpConstantComposite %vec3 %f0 %f1 %f2 | %weights = OpLoad %vec3 %uvw
        %number = OpDot %float %weights %numbers | %i = OpConvertFToU %uint %number
        %from = OpAccessChain %in_vec4 %places %i | OpCopyMemory %position %from
        %given = OpAccessChain %in_float %values {corner} | OpCopyMemory %out %given"
    );
    (draw(&TRIANGLE, &showing(", Flat")).values(&[4.0, 5.0, 6.0]).topology(Topology::Patches(3)))
        .then("TessellationControl", &control(level, body))
        .then("TessellationEvaluation", &evaluation)
}

#[test]
fn a_patch_at_level_one_is_a_triangle_that_any_vertex_may_provoke() {
    patch(1.0, "", "%c1").run().shows("5555555. 555555..");
    patch(1.0, "", "%i").run().allows([0, 0], &[4.0, 5.0, 6.0], &[3.0, 7.0]);
    patch(0.0, "", "%i").run().shows("........");
    patch(2.0, "", "%i").stops("subdivided");
}

#[test]
fn reading_another_invocations_output_needs_a_barrier() {
    let barrier = "OpControlBarrier %c2 %c4 %c0";
    let reading = |first| {
        format!(
            "{first} | %last = OpAccessChain %out_float %outs %c2 | %got = OpLoad %float %last | {barrier} | OpStore %mine %got"
        )
    };
    patch(1.0, &reading(barrier), "%c0").run().shows("6666666.");
    patch(1.0, &reading(""), "%c0").stops("race");
}

/// It emits each vertex that it is given, after `before` for that vertex.
fn geometry(most: u32, before: [&str; 3]) -> Test {
    let emit = |(at, before)| {
        format!(
            "%p{at} = OpAccessChain %in_vec4 %places %c{at} | OpCopyMemory %position %p{at} | {before} | OpEmitVertex |"
        )
    };
    let body = format!(
        "MODE Triangles | MODE Invocations 1 | MODE OutputTriangleStrip | MODE OutputVertices {most} | {ARRAYED_INPUTS}
        %position = Output %vec4 BuiltIn Position | %out = Output %float Location 0 | {}",
        String::from_iter(before.into_iter().enumerate().map(emit))
    );
    draw(&TRIANGLE, &showing(", Flat")).values(&[4.0, 5.0, 6.0]).then("Geometry", &body)
}

#[test]
fn a_geometry_shader_draws_complete_primitives_and_forgets_its_outputs() {
    let seven = "OpStore %out %f7";
    geometry(3, [seven, "", ""]).run().shows("7777777. 777777..");
    geometry(3, [seven, "", "OpEndPrimitive"]).run().shows("........");
    geometry(2, [seven, "", ""]).stops("more vertices");
    let mut last = geometry(3, [seven, "", ""]);
    last.draw.provoking = assay_ir::Provoking::Last;
    last.run().shows("!!!!!!!.");
}

#[test]
fn a_geometry_shader_may_get_a_triangle_from_any_corner_on() {
    let first = "%given = OpAccessChain %in_float %values %c0 | OpCopyMemory %out %given";
    geometry(3, [first, "", ""]).run().allows([0, 0], &[4.0, 5.0, 6.0], &[3.0, 7.0]);
}

/// `TRIANGLE`, whose own value is the payload's.
fn mesh(vertices: u32, body: &str) -> Test {
    let payload = "MODE LocalSize 1 1 1 | %payload = TaskPayloadWorkgroupEXT %float";
    let mesh = format!(
        "{payload} | MODE OutputTrianglesEXT | MODE OutputVertices 3 | MODE OutputPrimitivesEXT 1
        %a_float = OpTypeArray %float %c1 | %a_triple = OpTypeArray %uvec3 %c1 | %a_bool = OpTypeArray %bool %c1
        %p0 = OpConstantComposite %vec4 %f-1 %f-1 %f0 %f1 | %p1 = OpConstantComposite %vec4 %f0.875 %f-1 %f0 %f1
        %p2 = OpConstantComposite %vec4 %f-1 %f0.875 %f0 %f1 | %places = OpConstantComposite %vec4s %p0 %p1 %p2
        %triple = OpConstantComposite %uvec3 %c2 %c0 %c1 | %triples = OpConstantComposite %a_triple %triple
        %numbers = OpConstantComposite %floats %f4 %f5 %f6 | %positions = Output %vec4s BuiltIn Position
        %indices = Output %a_triple BuiltIn PrimitiveTriangleIndicesEXT | %outs = Output %floats Location 1
        %own = Output %a_float Location 0, PerPrimitiveEXT | OpSetMeshOutputsEXT %c{vertices} %c1
        OpStore %positions %places | OpStore %indices %triples | OpStore %outs %numbers
        %first = OpAccessChain %out_float %own %c0 | OpCopyMemory %first %payload | {body}"
    );
    let mut test = draw(&[], &showing(", PerPrimitiveEXT"));
    test.stages[0] = (
        "TaskEXT",
        format!("{payload} | OpStore %payload %f8 | OpEmitMeshTasksEXT %c1 %c1 %c1 %payload"),
    );
    test.draw.primitives = Primitives::Mesh([1; 3]);
    test.then("MeshEXT", &mesh)
}

#[test]
fn a_mesh_has_its_tasks_payload_and_its_first_index_provokes() {
    let mut test = mesh(3, "");
    test.run().shows("8888888. 888888..");
    test.stages[2].1 =
        format!("{FRAGMENT} | {}", showing(", Flat").replace("Location 0", "Location 1"));
    test.run().shows("6666666.");
    mesh(2, "").stops("more outputs than it says");
    let cull = "%cull = Output %a_bool BuiltIn CullPrimitiveEXT, PerPrimitiveEXT
        %all = OpConstantComposite %a_bool %true | OpStore %cull %all";
    mesh(3, cull).run().shows("........");
}

#[test]
fn stages_that_do_not_fit_the_primitives_are_a_bad_run() {
    draw(&TRIANGLE, "").topology(Topology::Patches(3)).stops("cannot draw these primitives");
    geometry(3, [""; 3]).topology(Topology::Points).stops("another kind of primitive");
}
