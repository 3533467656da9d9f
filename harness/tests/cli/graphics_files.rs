//! Users' files that draw: scripts, case files, and bare vertex and fragment shaders.

use crate::{
    inputs::Bench,
    support::{script_target, shared, swapping_script, system_tool, tool},
};
use assay_ir::spirv::Op;
use assay_oracle::case::Case;

const AMBER: &str = include_str!("inputs/graphics/layers.amber");
const VKRUNNER: &str = include_str!("inputs/graphics/halves.vk_shader_test");
const VERTEX: &str = include_str!("inputs/graphics/lit.vert");
const FRAGMENT: &str = include_str!("inputs/graphics/lit.frag");

fn changed(script: &str, from: &str, to: &str) -> String {
    assert!(script.contains(from), "{from}");
    script.replace(from, to)
}

#[test]
fn scripts_that_draw_pass_and_fail_once_a_colour_is_changed() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench = Bench::new()
        .with("good/a.amber", AMBER)
        .with("good/b.vk_shader_test", VKRUNNER)
        .with("a.amber", changed(AMBER, "EQ_RGB 0 255 0", "EQ_RGB 0 254 0"))
        .with("b.vk_shader_test", changed(VKRUNNER, "(0, 0, 8, 4)", "(0, 0, 8, 5)"));
    bench.run(&["good"]).exits(0);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (2, 0));
    bench.run(&["a.amber"]).exits(1).says("holds 255 in the green of pixel (8, 4)");
    bench.run(&["b.vk_shader_test"]).exits(1).says("holds 51 in the red of pixel (0, 4)");
}

#[test]
fn a_script_that_draws_survives_as_a_case_file() {
    let Some(_) = system_tool("glslangValidator") else { return };
    let bench = Bench::new().with("a.amber", AMBER);
    let case =
        assay_formats::import::load(&bench.path("a.amber"), &bench.path(""), None).unwrap().case;
    let mut read_back = Case::parse(&case.to_toml().unwrap()).unwrap();
    // Assembling may number the ids anew.
    read_back.modules.clone_from(&case.modules);
    assert_eq!(read_back, case);
}

#[test]
fn the_manuals_draw_passes_and_its_mistakes_are_named() {
    let manual = include_str!("../../../docs/graphics.md");
    let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let bench = Bench::new().with("a.case", example);
    bench.run(&["a.case"]).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 1);
    for (from, to, said) in [
        ("frame = [4, 4]", "frame = [4, 5]", "the attachment `picture` takes 80 bytes, and has 64"),
        ("vertices = 3", "vertices = 6", "past the end of the vertex data at location 0"),
        ("size = [4, 4]", "size = [5, 1]", "the rectangle is not inside the image"),
        ("topology = \"triangles\"", "", "a draw needs a `topology`"),
    ] {
        Bench::new()
            .with("a.case", changed(example, from, to))
            .run(&["a.case"])
            .exits(2)
            .says(said);
    }
}

#[test]
fn state_that_is_not_modelled_is_unsupported_by_name() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench = Bench::new()
        .with("in/a.amber", changed(AMBER, "TRIANGLE_LIST", "LINE_LIST"))
        .with("in/b.amber", changed(AMBER, "WRITE on", "BIAS constant 1.0 clamp 0.0 slope 0.0"))
        .with("in/c.vk_shader_test", changed(VKRUNNER, "[test]", "[test]\nblendEnable true"));
    bench.run(&["in"]).says("lines").says("depth bias").says("blending");
    assert_eq!(bench.count("verdicts", "unsupported"), 3);
}

#[test]
fn bare_shaders_run_alone_and_as_a_pair() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench = Bench::new()
        .with("lit.vert", VERTEX)
        .with("lit.frag", FRAGMENT)
        .with("alone.frag", FRAGMENT);
    // Each of the 16 triangles covers 28 pixels. The vertex shader's varyings fill three attachments.
    for (name, components) in [("lit.vert", 12), ("lit.frag", 5), ("alone.frag", 5)] {
        let finished = bench.run(&[name]).exits(0);
        assert_eq!(
            (finished.stdout + &finished.stderr).contains("its vertex shader is"),
            name == "lit.frag"
        );
        assert_eq!(bench.count("verdicts", "pass"), 1, "{name}");
        let checked = bench.count("outputs", "exact") + bench.count("outputs", "bounded");
        assert_eq!(
            (checked, bench.count("outputs", "unchecked")),
            (16 * 28 * components, 0),
            "{name}"
        );
    }
    let target = script_target(&bench.path(""), "tool", &swapping_script(Op::IMul, Op::IAdd, 5));
    for name in ["lit.vert", "alone.frag"] {
        bench.run_on(&target, &[name]).exits(1).says("mismatch");
    }
}

#[test]
fn other_peoples_scripts_pass() {
    let (Some(_), Some(folder)) = (tool("glslangValidator"), shared("conformance/amber-graphics"))
    else {
        return;
    };
    let scripts = [
        "google-amber/draw_triangle_list_offset.amber",
        "vk-gl-cts/draw/output_location/array/b10g11r11-ufloat-pack32-highp-output-vec2.amber",
        "vk-gl-cts/pipeline/input_assembly/primitive_restart/restart_disabled_triangle_fan_uint16.amber",
        "vk-gl-cts/pipeline/position_to_ssbo.amber",
        "vk-gl-cts/texture/texel_buffer/uniform/packed/a8b8g8r8-sint-pack32.amber",
        "google-amber/draw_rectangles_depth_test.amber",
        "vk-gl-cts/depth/out_of_range.amber",
        "vk-gl-cts/draw/shader_invocation/helper_invocation.amber",
    ]
    .map(|name| folder.join(name).display().to_string());
    let bench = Bench::new();
    bench.run(&scripts.each_ref().map(String::as_str)).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), scripts.len() as u64);
    // Our own compiler lacks the format of one.
    bench.run_on("builtin", &scripts.each_ref().map(String::as_str)).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), scripts.len() as u64 - 1);
}
