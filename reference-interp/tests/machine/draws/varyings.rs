//! Vulkan, "Shader Input and Output Interfaces" and "Interpolation Decorations".

use super::*;

/// At the centre of pixel (2, 2) each corner of `TRIANGLE` has a third of the weight.
#[test]
fn a_smooth_input_is_weighted_by_w_and_a_noperspective_one_is_not() {
    let with_w = |decorations| {
        let mut test = draw(&TRIANGLE, &showing(decorations)).values(&[0.0, 7.0, 14.0]);
        for (vertex, w) in test.vertices.iter_mut().zip([1.0, 2.0, 4.0]) {
            vertex[..4].iter_mut().for_each(|axis| *axis *= w);
        }
        test.run()
    };
    // The error is 14 / 1024, and four times that with perspective.
    with_w(", NoPerspective").allows([2, 2], &[7.0, 7.013, 6.987], &[7.015, 6.985]);
    // (7 / 2 + 14 / 4) / (1 + 1 / 2 + 1 / 4)
    with_w("").allows([2, 2], &[4.0, 4.054, 3.946], &[4.056, 3.944]);
}

#[test]
fn equal_values_are_exact_only_if_flat_and_a_huge_one_is_poison() {
    let of = |value, decorations| draw(&TRIANGLE, &showing(decorations)).values(&[value; 3]).run();
    of(1.0, "").allows([0, 0], &[1.0, 1.0009], &[1.002]);
    of(1.0, ", Flat").shows("1111111.");
    assert!(of(1e10, "").pixel(0, 0).is_poison());
}

#[test]
fn a_vertex_off_the_grid_widens_the_set_by_the_slope() {
    let from = |x| draw(&[[x, 0.0], [8.0, 0.0], [x, 8.0]], &showing("")).values(&[x, 8.0, x]).run();
    from(0.0).allows([2, 2], &[2.5], &[2.52]);
    from(0.03).allows([2, 2], &[2.5, 2.62], &[2.65]);
}

#[test]
fn variables_match_by_location_and_component() {
    let outputs = "%dvec3 = OpTypeVector %double 3 | %pair = OpConstantComposite %vec2 %f2 %f3
        %wide = Output %dvec3 Location 0 | %high = Output %vec2 Location 2, Component 2
        %row = Output %floats Location 3 | %second = OpAccessChain %out_float %row %c1
        OpStore %high %pair | OpStore %second %f5";
    let reading = |place: &str| {
        let fragment =
            showing(", Flat").replace("%float Location 0, Flat", &format!("%float {place}, Flat"));
        draw(&TRIANGLE, &fragment).vertex(outputs)
    };
    reading("Location 2, Component 3").run().shows("3333333.");
    reading("Location 4").run().shows("5555555.");
    assert!(reading("Location 5").run().pixel(0, 0).is_poison());
    reading("Location 2").stops("f32 at location 2, component 0");
    // The third double is there.
    reading("Location 1").stops("no such output");
    draw(&TRIANGLE, &showing(""))
        .vertex(&format!("{outputs} | %over = Output %float Location 1"))
        .stops("two outputs at location 1");
}

#[test]
fn a_per_vertex_input_has_each_vertex_of_the_triangle() {
    let third =
        "%in = Input %floats Location 0, PerVertexKHR | %at = OpAccessChain %in_float %in %c2
        %v = OpLoad %float %at | OpStore %colour %v";
    draw(&TRIANGLE, third).values(&[4.0, 5.0, 6.0]).run().shows("6666666.");
}

#[test]
fn a_colour_that_is_not_written_is_poison() {
    draw(&TRIANGLE, "").run().shows("!!!!!!!.");
}

#[test]
fn a_missing_component_makes_no_poison_of_a_packed_pixel() {
    let mut test = draw(&TRIANGLE, "OpStore %colour %f1");
    test.draw.colours[0].image.format = "B10G11R11_UFLOAT_PACK32".parse().unwrap();
    let pixel = test.run().pixel(0, 0);
    // Red has the low 11 bits: an exponent of 15 above six of fraction.
    assert!(!pixel.is_poison() && pixel.bits() & 0x7ff == 15 << 6, "{pixel:?}");
}

#[test]
fn each_instance_reads_its_own_element_and_the_last_is_drawn_on_top() {
    let mut test = draw(&TRIANGLE, &showing(", Flat")).values(&[4.0, 5.0, 6.0]);
    let vertices = test.draw.vertices_mut().unwrap();
    (vertices.attributes[1].per_instance, vertices.first_instance, vertices.instances) =
        (true, 1, 2);
    test.run().shows("6666666.");
}
