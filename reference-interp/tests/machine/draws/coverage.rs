//! Vulkan, "Primitive Topologies", "Primitive Clipping" and "Rasterization".

use super::*;
use assay_ir::Provoking;

const ONE: &str = "OpStore %colour %f1";
const SQUARE: [[f32; 2]; 4] = [[0.0, 0.0], [0.0, 8.0], [8.0, 0.0], [8.0, 8.0]];

#[test]
fn a_pixel_is_covered_if_its_centre_is_inside() {
    draw(&TRIANGLE, ONE)
        .run()
        .shows("1111111. 111111.. 11111... 1111.... 111..... 11...... 1....... ........");
}

#[test]
fn a_centre_within_two_steps_of_an_edge_may_be_covered_or_not() {
    let ending_at = |x| draw(&[[x, -8.0], [x, 24.0], [-16.0, 8.0]], ONE).run();
    ending_at(2.3125).shows("11......");
    ending_at(2.4375).shows("11?.....");
    ending_at(2.5625).shows("11?.....");
    ending_at(2.6875).shows("111.....");
}

#[test]
fn exactly_one_of_two_triangles_covers_the_edge_that_they_share() {
    let picture = draw(&SQUARE, &showing(", Flat"))
        .topology(Topology::TriangleStrip)
        .values(&[2.0, 3.0])
        .run();
    picture.shows("2222222~ 222222~3 22222~33");
    picture.allows([7, 0], &[2.0, 3.0], &[-1.0]);
}

#[test]
fn the_provoking_vertex_follows_the_topology_and_the_mode() {
    let [a, b, c, d] = SQUARE;
    for (topology, corners, provoking, first, second) in [
        (Topology::Triangles, &[a, b, c, b, c, d][..], Provoking::First, 0.0, 3.0),
        (Topology::Triangles, &[a, b, c, b, c, d], Provoking::Last, 2.0, 5.0),
        (Topology::TriangleStrip, &[a, b, c, d], Provoking::Last, 2.0, 3.0),
        (Topology::TriangleFan, &[b, a, c, d], Provoking::First, 1.0, 2.0),
        (Topology::TriangleFan, &[b, a, c, d], Provoking::Last, 2.0, 3.0),
        (
            Topology::TrianglesWithAdjacency,
            &[a, d, b, d, c, d, b, a, c, a, d, a],
            Provoking::Last,
            4.0,
            10.0,
        ),
        (
            Topology::TriangleStripWithAdjacency,
            &[a, d, b, d, c, d, d, a],
            Provoking::First,
            0.0,
            2.0,
        ),
    ] {
        let mut test = draw(corners, &showing(", Flat")).topology(topology);
        test.draw.provoking = provoking;
        let picture = test.run();
        picture.allows([1, 1], &[first], &[first - 1.0, first + 1.0]);
        picture.allows([6, 6], &[second], &[second - 1.0, second + 1.0]);
    }
}

#[test]
fn a_point_of_size_one_at_a_centre_covers_that_pixel_alone() {
    let sized = "%size = Output %float BuiltIn PointSize | OpStore %size %f1";
    let points = draw(&[[2.5, 0.5], [6.0, 1.5]], ONE).topology(Topology::Points);
    points.clone().vertex(sized).run().shows("..1..... .....??. ........");
    points.is_in_doubt("a point size");
}

#[test]
fn what_is_outside_the_viewport_or_clipped_is_not_drawn() {
    let mut test = draw(&WHOLE_FRAME, ONE);
    (test.draw.viewport.origin, test.draw.viewport.size) = ([2.0, 1.0], [4.0, 1.0]);
    test.run().shows("........ ..1111.. ........");
    // Both are 0 at x = 4, and rise to the right.
    let rising = [-0.3, 0.7, -0.3];
    draw(&WHOLE_FRAME, ONE).depths(&rising).run().shows("....1111");
    let clipping = "%one = OpTypeArray %float %c1 | %clip = Output %one BuiltIn ClipDistance
        %first = OpAccessChain %out_float %clip %c0 | OpStore %first %v";
    draw(&WHOLE_FRAME, ONE).vertex(clipping).values(&rising).run().shows("....1111");
}

#[test]
fn a_triangle_that_runs_counter_clockwise_faces_front() {
    let facing = "%front = Input %bool BuiltIn FrontFacing | %is = OpLoad %bool %front
        %v = OpSelect %float %is %f1 %f2 | OpStore %colour %v";
    let [a, b, c] = TRIANGLE;
    draw(&[a, c, b], facing).run().shows("1111111.");
    draw(&[a, b, c], facing).run().shows("2222222.");
}

#[test]
fn a_position_with_no_bound_leaves_the_draw_in_doubt() {
    draw(&TRIANGLE, ONE).depths(&[f32::NAN]).is_in_doubt("a position");
    let mut test = draw(&TRIANGLE, ONE);
    test.vertices[0][3] = -1.0;
    test.stops("crosses the plane of the eye");
}
