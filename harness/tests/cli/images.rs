//! Images and samplers, from a script to a driver and a repro. The scripts' values are worked out by hand.

use crate::{
    export::Repro,
    inputs::Bench,
    support::{Driver, script_target, swapping_device, swapping_script, system_tool, tool},
};
use assay_formats::export::{Format, export};
use assay_ir::{Environment, Features, spirv::Op};
use spirv_assay::{
    case::{Case, Step},
    judge,
    run::{Filter, ImageDim, TexelFormat},
};

const STORE: &str = include_str!("inputs/images/storage-image.amber");
const FORMATS: &str = include_str!("inputs/images/formats.amber");
const SAMPLING: &str = include_str!("inputs/images/sampling.amber");
const ATOMICS: &str = include_str!("inputs/images/atomics.amber");
const ROBUST: &str = include_str!("inputs/images/robust.amber");

/// The scripts that every driver can run, in the folder `all`.
fn scripts() -> Option<Bench> {
    tool("glslangValidator")?;
    let scripts =
        [("store", STORE), ("formats", FORMATS), ("sampling", SAMPLING), ("atomics", ATOMICS)];
    let add = |bench: Bench, (name, script)| bench.with(&format!("all/{name}.amber"), script);
    Some(scripts.into_iter().fold(Bench::new(), add))
}

fn case_of(script: &str) -> Option<Case> {
    system_tool("glslangValidator")?;
    let bench = Bench::new().with("script.amber", script);
    Some(
        assay_formats::import::load(&bench.path("script.amber"), &bench.path(""), None)
            .unwrap()
            .case,
    )
}

#[test]
fn each_kind_of_image_operation_gives_the_worked_results_on_every_driver() {
    let Some(bench) = scripts() else { return };
    let drivers = Driver::VULKAN.into_iter().filter_map(Driver::target);
    for target in drivers.chain(["reference".into()]) {
        bench.run_on(&target, &["all"]).exits(0);
        assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (4, 0));
    }
}

/// Both lavapipes and SwiftShader give NaN here.
#[test]
fn a_level_with_no_weight_may_still_spoil_a_sample() {
    let Some(mut case) = case_of(&SAMPLING.replace("0.75), 1.0)", "0.75), 0.0)")) else { return };
    case.steps.truncate(1);
    let chain = case.runs_mut().next().unwrap().bindings.images.last_mut().unwrap();
    chain.bound.sampler_mut().unwrap().mipmap = Filter::Linear;
    let image = *chain.bound.image().unwrap();
    let unchecked = |case: &Case| {
        let features = Features::everything(Environment::Vulkan);
        judge::reference(case, &features, &Default::default()).unwrap().outputs.unchecked
    };
    assert_eq!(unchecked(&case), 0);
    case.buffers[image.buffer].bytes[image.level_start(1)..].fill(0xff);
    assert_eq!(unchecked(&case), 1);
}

#[test]
fn a_tool_that_miscompiles_what_is_stored_to_an_image_is_caught() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench = Bench::new().with("store.amber", STORE);
    let target = script_target(&bench.path(""), "tool", &swapping_script(Op::IMul, Op::IAdd, 5));
    bench.run_on(&target, &["store.amber"]).exits(1).says("mismatch");
}

#[test]
fn what_breaks_a_rule_of_images_is_undefined_and_no_finding() {
    let Some(_) = tool("glslangValidator") else { return };
    for (script, said) in [
        (STORE.replace("ivec2(at)", "ivec2(at) + 1"), "the texel is outside the image"),
        (STORE.replace("DATA_TYPE uint32", "DATA_TYPE int32"), "is written as another format"),
        // A barrier for buffers orders no texels.
        (ATOMICS.replace("memoryBarrierImage", "memoryBarrierBuffer"), "race"),
        (
            SAMPLING
                .replace("modes[0], 5.5", "modes[gl_LocalInvocationID.x], 5.5")
                .replace("#version 450", "#version 450\nlayout(local_size_x = 2) in;")
                .replace("  wrapped = vec4(", "  vec4 mine = vec4(")
                .replace(
                    "  gathered =",
                    "  if (gl_LocalInvocationID.x > 0) return;\n  wrapped = mine;\n  gathered =",
                ),
            "not decorated NonUniform",
        ),
    ] {
        let bench = Bench::new().with("bad.amber", script);
        bench.run(&["bad.amber"]).says(said);
        assert_eq!(bench.count("verdicts", "undefined"), 1, "{said}");
    }
}

#[test]
fn robustness_is_enabled_and_judged_only_where_a_case_asks() {
    let (Some(_), Some(driver)) = (tool("glslangValidator"), Driver::Lavapipe26.target()) else {
        return;
    };
    let bench = Bench::new()
        .with("robust.amber", ROBUST)
        .with("plain.amber", ROBUST.replace("DEVICE_", "# "));
    for target in ["reference", &driver] {
        bench.run_on(target, &["robust.amber"]).exits(0);
        assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (1, 0));
        bench.run_on(target, &["plain.amber"]).says("outside the image");
    }
}

/// Amber has no layers, so the description of its image is changed.
#[test]
fn layers_and_the_faces_of_a_cube_follow_each_other() {
    let script = "#!amber\nSHADER compute faces GLSL\n#version 450
        layout(binding = 0) uniform usamplerCube cube;
        layout(binding = 1) uniform usampler1DArray rows;
        layout(binding = 2) buffer Out { uvec4 found; };
        void main() {
          found = uvec4(textureLod(cube, vec3(2, 1, 1), 0).r, textureLod(cube, vec3(1, -1, -2), 0).r,
                        textureLod(rows, vec2(0.625, 1.8), 0).r, texelFetch(rows, ivec2(1, 3), 1).r);
        }\nEND
        IMAGE texels DATA_TYPE uint32 DIM_2D WIDTH 24 HEIGHT 1 SERIES_FROM 0 INC_BY 1
        BUFFER out DATA_TYPE uint32 SIZE 4 FILL 0
        SAMPLER nearest
        PIPELINE compute run
          ATTACH faces
          BIND BUFFER texels AS combined_image_sampler SAMPLER nearest DESCRIPTOR_SET 0 BINDING 0
          BIND BUFFER texels AS combined_image_sampler SAMPLER nearest DESCRIPTOR_SET 0 BINDING 1
          BIND BUFFER out AS storage DESCRIPTOR_SET 0 BINDING 2
        END
        RUN run 1 1 1
        EXPECT out IDX 0 EQ 0 22 10 23";
    let Some(mut case) = case_of(script) else { return };
    let Step::Run(run) = &mut case.steps[0] else { panic!("it starts with its run") };
    let [cube, rows] = &mut run.bindings.images[..] else { panic!("it binds two images") };
    let (cube, rows) = (cube.bound.image_mut().unwrap(), rows.bound.image_mut().unwrap());
    (cube.dim, cube.size) = (ImageDim::Cube, [2, 2, 1]);
    (rows.dim, rows.size, rows.layers, rows.levels) = (ImageDim::D1, [4, 1, 1], Some(4), 2);
    let text = case.to_toml().unwrap();
    assert_eq!(Case::parse(&text).unwrap().runs().next(), case.runs().next());
    let bench = Bench::new().with("shapes.case", text);
    for target in Driver::VULKAN.into_iter().filter_map(Driver::target).chain(["reference".into()])
    {
        bench.run_on(&target, &["shapes.case"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1);
    }
}

#[test]
fn a_case_file_with_an_impossible_image_names_the_cause() {
    let Some(text) = case_of(STORE).map(|case| case.to_toml().unwrap()) else { return };
    for (right, wrong, said) in [
        ("size = [2, 2]", "size = [2, 3]", "takes 24 bytes, and `picture` has 16"),
        ("size = [2, 2]", "size = [2, 2]\nlevels = 3", "more levels than its size allows"),
        (
            "size = [2, 2]",
            "size = [4294967295, 4294967295]\nlayers = 4294967295",
            "`picture` has 16",
        ),
        ("R32_UINT", "R33_UINT", "is not a format that we know"),
    ] {
        assert!(text.contains(right));
        let error = format!("{:#}", Case::parse(&text.replace(right, wrong)).unwrap_err());
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn exports_with_images_pass_where_the_case_does_and_fail_on_a_wrong_driver() {
    let everything = Features::everything(Environment::Vulkan);
    for script in [FORMATS, SAMPLING, ATOMICS] {
        let Some(repro) = case_of(script).and_then(|case| Repro::of(&case)) else { return };
        if let Some(manifest) = Driver::Lavapipe26.manifest() {
            repro.on(&manifest, &[]).exits(0);
        }
    }
    let Some(case) = case_of(STORE) else { return };
    let bench = Bench::new().with("back.amber", export(&case, Format::Amber, &everything).unwrap());
    bench.run(&["back.amber"]).exits(0);
    assert!(String::from_utf8(bench.read("back.amber")).unwrap().contains("EQ 0x0 0x1 0xa 0xb"));
    if let Some((wrong, repro)) =
        swapping_device(&bench.path(""), Op::IMul, Op::IAdd).zip(Repro::of(&case))
    {
        repro.on(&wrong, &[]).exits(1);
    }
}

#[test]
fn a_failure_in_one_image_is_reduced_to_that_image() {
    let Some(bench) = scripts() else { return };
    let swap = swapping_script(Op::AtomicSMin, Op::AtomicUMin, 7);
    let target = script_target(&bench.path(""), "tool", &swap);
    bench.assay(&["reduce", "all/atomics.amber", "--target", &target, "--out", "found"]).exits(1);
    let files = walkdir::WalkDir::new(bench.path("found")).into_iter().flatten();
    let path = files.map(|it| it.into_path()).find(|it| it.ends_with("reduced.case")).unwrap();
    let repro = Case::load(&path).unwrap();
    let formats = repro.runs().flat_map(|run| run.bindings.bound_images()).map(|it| it.format);
    assert_eq!(Vec::from_iter(formats), ["R32_SINT".parse::<TexelFormat>().unwrap()]);
    assert_eq!(repro.buffers.len(), 1);
}
