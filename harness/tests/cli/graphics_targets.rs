//! Draws on drivers and tools, their findings, and their exports.

use crate::{
    export::Repro,
    inputs::Bench,
    support::{Driver, installed, script_target, shared, swapping_device, swapping_script, tool},
};
use assay_ir::spirv::Op;
use assay_oracle::case::Case;
use std::{fs, io::Cursor};

const LAYERS: &str = include_str!("inputs/graphics/layers.amber");
const HOLES: &str = include_str!("inputs/graphics/holes.amber");

/// With `layers.amber`, `holes.amber`, and `plain.amber`, which is the second without its optional stages.
pub fn bench() -> Option<Bench> {
    tool("glslangValidator")?;
    let optional =
        ["DEVICE_FEATURE", "ATTACH control", "ATTACH evaluate", "ATTACH copy", "PATCH_CONTROL"];
    let is_kept = |line: &&str| !optional.iter().any(|words| line.contains(words));
    let plain = Vec::from_iter(HOLES.lines().filter(is_kept))
        .join("\n")
        .replace("PATCH_LIST", "TRIANGLE_LIST");
    let (first, last) =
        (plain.find("SHADER tessellation_control")?, plain.find("SHADER fragment")?);
    let plain = [&plain[..first], &plain[last..], "\n"].concat();
    Some(
        Bench::new()
            .with("layers.amber", LAYERS)
            .with("holes.amber", HOLES)
            .with("plain.amber", plain),
    )
}

/// Reduces the one finding of a file, and gives its folder from the bench.
fn finding(bench: &Bench, file: &str, target: &str) -> String {
    finding_with(bench, &[file, "--target", target])
}

pub fn finding_with(bench: &Bench, arguments: &[&str]) -> String {
    let _ = fs::remove_dir_all(bench.path("out"));
    bench.assay(&[&["run", "--out", "out"], arguments].concat()).exits(1);
    let folders = Vec::from_iter(fs::read_dir(bench.path("out/findings")).unwrap());
    let [Ok(only)] = &folders[..] else { panic!("{folders:?}") };
    format!("out/findings/{}", only.file_name().display())
}

pub fn text(bench: &Bench, name: &str) -> String {
    String::from_utf8(bench.read(name)).unwrap()
}

fn swapping_tool(bench: &Bench, from: Op, to: Op, words: u16) -> String {
    script_target(&bench.path(""), "tool", &swapping_script(from, to, words))
}

#[test]
fn drivers_and_tools_draw_what_is_allowed() {
    let Some(bench) = bench() else { return };
    let optimiser = tool("spirv-opt").map(|path| format!("spirv-opt:{}", path.display()));
    let drivers = Driver::VULKAN.map(|driver| (driver.target(), driver != Driver::SwiftShader));
    for (target, has_every_stage) in
        drivers.into_iter().chain([(optimiser, true), (Some("builtin".into()), true)])
    {
        let Some(target) = target else { continue };
        bench.run_on(&target, &["layers.amber", "plain.amber", "holes.amber"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 2 + u64::from(has_every_stage), "{target}");
        assert_eq!(bench.count("outputs", "unchecked"), 0, "{target}");
    }
    if cfg!(feature = "naga") {
        bench.run_on("naga", &["layers.amber"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1);
    }
}

#[test]
fn the_built_in_compiler_and_the_interpreter_agree_on_fixed_functions() {
    let Some(bench) = bench() else { return };
    let bench = bench
        .with("clipped.amber", include_str!("inputs/graphics/clipped.amber"))
        .with("adjacent.amber", include_str!("inputs/graphics/adjacent.amber"))
        .with("squares.amber", include_str!("inputs/graphics/squares.amber"));
    bench.run_on("builtin", &["clipped.amber", "adjacent.amber", "squares.amber"]).exits(0);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (3, 0));
}

#[test]
fn a_device_that_only_compiles_builds_every_stage() {
    let (Some(bench), Some(radv)) = (bench(), Driver::Radv.target()) else { return };
    let config =
        format!("targets.radv = {{ target = {radv:?}, env.RADV_FORCE_FAMILY = 'navi21' }}");
    let bench = bench.with("radv.toml", config);
    bench.run_on("radv", &["holes.amber", "--config", "radv.toml", "--compile-only"]).exits(0);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "exact")), (1, 0));
}

#[test]
fn a_tool_that_loses_a_discard_is_caught_in_that_stage_and_shown_in_pictures() {
    let Some(bench) = bench() else { return };
    let target = swapping_tool(&bench, Op::Kill, Op::Return, 1);
    let folder = finding(&bench, "holes.amber", &target);
    assert!(folder.contains("fragment-kill"), "{folder}");
    let repro = Case::load(&bench.path(&format!("{folder}/reduced.case"))).unwrap();
    let run = repro.runs().next().unwrap();
    let draw = run.draw().unwrap();
    assert_eq!((run.pipeline.stages().count(), draw.frame, draw.colours.len()), (2, [6, 2], 1));
    assert!(run.bindings.descriptors.is_empty());
    assert!(
        !text(&bench, &format!("{folder}/reduced-vertex.spvasm")).contains("OpShiftLeftLogical")
    );
    assert!(text(&bench, &format!("{folder}/output.diff")).contains("OpKill"));
    let report = text(&bench, &format!("{folder}/report.md"));
    assert!(
        report.contains("16 of 8x4 pixels are wrong")
            && report.contains("This is the fragment stage"),
        "{report}"
    );
    assert!(text(&bench, "out/index.html").contains("difference.png"));
    // The first pixel of each picture is in the half that is drawn, and the last in the other.
    let ends = ["expected", "actual", "difference"].map(|name| {
        let file = Cursor::new(bench.read(&format!("{folder}/{name}.png")));
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut bytes).unwrap();
        [bytes[0], bytes[bytes.len() - 3]].map(|red| red > 0)
    });
    assert_eq!(ends, [[true, false], [true, true], [false, true]]);
    let against = ["run", "plain.amber", "--target", &target, "--no-reduce", "--against"];
    bench.assay(&[&against[..], &[&target, "--out", "old"]].concat()).exits(0);
    bench.assay(&[&against[..], &["cmd:cp {in} {out}", "--out", "new"]].concat()).exits(1);
}

#[test]
fn an_operation_that_is_wrong_in_any_stage_gets_the_id_that_it_has_in_a_dispatch() {
    let Some(bench) = bench() else { return };
    for (from, to, id) in [
        (Op::IMul, Op::IAdd, "imul"),
        (Op::ShiftLeftLogical, Op::ShiftRightLogical, "shiftleftlogical"),
    ] {
        let folder = finding(&bench, "plain.amber", &swapping_tool(&bench, from, to, 5));
        assert_eq!(folder, format!("out/findings/{id}"));
        assert!(bench.path(&format!("{folder}/difference.png")).exists());
    }
}

#[test]
fn a_drivers_wrong_draw_has_repros_that_fail_only_there() {
    let Some(bench) = bench() else { return };
    let (Some(broken), Some(sound)) =
        (swapping_device(&bench.path(""), Op::Kill, Op::Return), Driver::SwiftShader.manifest())
    else {
        return;
    };
    let [broken_target, sound_target] =
        [&broken, &sound].map(|it| format!("vulkan:{}", it.display()));
    let folder = finding(&bench, "plain.amber", &broken_target);
    let Some(repro) = Repro::build(&text(&bench, &format!("{folder}/repro.c"))) else { return };
    repro.on(&broken, &[]).exits(1).says("wrong value");
    repro.on(&sound, &[]).exits(0);
    let script = text(&bench, &format!("{folder}/repro.amber"));
    let bench = bench.with("repro.amber", script);
    bench.run_on(&sound_target, &["repro.amber"]).exits(0);
    bench.run_on(&broken_target, &["repro.amber"]).exits(1);
}

#[test]
fn exported_draws_hold_on_a_driver() {
    let (Some(bench), Some(lavapipe)) = (bench(), Driver::Lavapipe26.manifest()) else { return };
    // A later clear is a copy into an image, which Amber cannot make.
    let bench = bench.with("layers.amber", LAYERS.replace("REPEAT 3", "REPEAT 1"));
    for file in ["layers.amber", "holes.amber"] {
        let source = bench.assay(&["export", file, "--format", "c"]).exits(0).stdout;
        let Some(repro) = Repro::build(&source) else { return };
        repro.on(&lavapipe, &[]).exits(0);
        bench.assay(&["export", file, "--format", "amber", "--out", "again.amber"]).exits(0);
        bench.run_on(&format!("vulkan:{}", lavapipe.display()), &["again.amber"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1, "{file}");
        bench.assay(&["export", file, "--format", "vkrunner"]).exits(2).says("it has a draw");
    }
}

#[test]
fn the_validation_layer_has_no_complaint() {
    let (Some(bench), Some(lavapipe)) = (bench(), Driver::Lavapipe26.target()) else { return };
    let (Some(layers), Some(libraries), Some(scripts)) = (
        installed("mesa/share/vulkan/explicit_layer.d"),
        installed("mesa/lib"),
        shared("conformance/amber-graphics/vk-gl-cts"),
    ) else {
        return;
    };
    let config = format!(
        "[targets.layered]\ntarget = {lavapipe:?}\n[targets.layered.env]\nVK_LAYER_PATH = {layers:?}\n\
         LD_LIBRARY_PATH = {libraries:?}\nVK_INSTANCE_LAYERS = 'VK_LAYER_KHRONOS_validation'\n\
         VK_KHRONOS_VALIDATION_DEBUG_ACTION = 'VK_DBG_LAYER_ACTION_BREAK'"
    );
    // A format that only a uniform texel buffer can have, and a geometry stage behind `PASSTHROUGH`.
    let [texels, geometry] = [
        "texture/texel_buffer/uniform/snorm/b8g8r8a8-snorm.amber",
        "pipeline/input_assembly/primitive_restart/restart_disabled_triangle_strip_with_adjacency_uint8.amber",
    ]
    .map(|name| scripts.join(name).display().to_string());
    let bench = bench.with("layered.toml", config);
    bench
        .run_on(
            "layered",
            &["layers.amber", "holes.amber", &texels, &geometry, "--config", "layered.toml"],
        )
        .exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 4);
}
