//! What a module declares and does not use gets it refused nowhere, and extensions that are synonyms.

use crate::{
    inputs::{Bench, words},
    support::{Driver, finish, tool},
};
use assay_ir::binary;
use std::process::Command;

const BESIDE_VERTEX: &str = include_str!("field/compute-beside-vertex.amber");

/// A tool that edits the text of each module with `sed`. Any other module goes through as it is.
pub fn editing_tool(bench: &Bench, edit: &str) -> Option<String> {
    let (dis, assemble) = (tool("spirv-dis")?, tool("spirv-as")?);
    let body = format!(
        "grep -qa GLSL.std.450 \"$1\" || grep -qa vs \"$1\" || exec cp \"$1\" \"$2\"
        version=$(od -An -j5 -N1 -tu1 \"$1\" | tr -d ' ')
        {dis:?} \"$1\" | sed -E '{edit}' | {assemble:?} --target-env spv1.$version - -o \"$2\""
    );
    Some(crate::support::script_target(&bench.path(""), "edit.sh", &body))
}

/// Runs the file on each target, and holds it to a pass with outputs checked.
#[track_caller]
pub fn passes_on(bench: &Bench, arguments: &[&str], targets: &[Option<String>]) {
    for target in targets.iter().flatten() {
        let finished = bench.run_on(target, arguments).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1, "{target}: {finished:?}");
        assert_eq!(bench.count("outputs", "unchecked"), 0, "{target}: {finished:?}");
    }
}

#[track_caller]
pub fn is_caught(bench: &Bench, arguments: &[&str], edit: &str) {
    let Some(tool) = editing_tool(bench, edit) else { return };
    let finished = bench.run_on(&tool, arguments).exits(1);
    assert_eq!(bench.count("verdicts", "mismatch"), 1, "{edit}: {finished:?}");
}

pub fn reference_and_lavapipe() -> [Option<String>; 2] {
    [Some("reference".into()), Driver::Lavapipe26.target()]
}

#[test]
fn an_entry_point_of_another_stage_is_passed_over() {
    let bench = Bench::new().with("a.amber", BESIDE_VERTEX);
    passes_on(&bench, &["a.amber"], &reference_and_lavapipe());
    is_caught(&bench, &["a.amber"], "s/OpConstant %uint 7/OpConstant %uint 8/");
}

/// With a ray query in a function of its own, which `calls` may call.
fn with_ray_query(calls: &str) -> String {
    let declarations = "%query = OpTypeRayQueryKHR
        %pq = OpTypePointer Private %query
        %q = OpVariable %pq Private
        %trace = OpFunction %void None %fn
        %traces = OpLabel
        OpRayQueryTerminateKHR %q
        OpReturn
        OpFunctionEnd
        %main = OpFunction";
    let header = "OpCapability Shader\nOpCapability RayQueryKHR\nOpExtension \"SPV_KHR_ray_query\"";
    (BESIDE_VERTEX.replace("OpCapability Shader", header))
        .replace("%main = OpFunction", declarations)
        .replace("OpEntryPoint Vertex %vs \"vs\"", "OpEntryPoint GLCompute %vs \"vs\" %q")
        .replace("OpExecutionMode", "OpExecutionMode %vs LocalSize 1 1 1\nOpExecutionMode")
        .replace("%start = OpLabel", &format!("%start = OpLabel\n{calls}"))
}

#[test]
fn what_the_entry_point_never_reaches_may_be_beyond_us_and_the_target() {
    let called = with_ray_query("%r = OpFunctionCall %void %trace");
    let bench = Bench::new()
        .with("uncalled.amber", with_ray_query(""))
        .with("by-another.amber", &called)
        .with("run.amber", called.replace("ATTACH test", "ATTACH test ENTRY_POINT vs"));
    let targets = [Some("reference".into()), Some("builtin".into()), Driver::SwiftShader.target()];
    passes_on(&bench, &["uncalled.amber"], &targets);
    passes_on(&bench, &["by-another.amber"], &targets);
    bench.run(&["run.amber"]).says("no support for ray tracing");
    assert_eq!(bench.count("verdicts", "unsupported"), 1);
}

#[test]
fn the_text_of_later_debug_information_is_judged_as_its_binary_is() {
    let (Some(glslang), Some(dis)) = (tool("glslangValidator"), tool("spirv-dis")) else { return };
    let bench = Bench::new().with("a.comp", include_str!("field/debug-info.comp"));
    let run = |command: &mut Command| finish(command.current_dir(bench.path(""))).exits(0).stdout;
    run(Command::new(glslang).args(["-V", "-gVS", "a.comp", "-o", "a.spv"]));
    let text = run(Command::new(dis).arg("a.spv"));
    let later = text.replacen(
        "%main = OpFunction",
        "%novel = OpExtInst %void %1 DebugNovelty %void\n%main = OpFunction",
        1,
    );
    let bench = bench.with("a.spvasm", &text).with("later.spvasm", later);
    let checked = ["a.spv", "a.spvasm", "later.spvasm"].map(|file| {
        passes_on(&bench, &[file], &reference_and_lavapipe());
        bench.count("outputs", "exact")
    });
    assert_eq!(checked, [checked[0]; 3]);
    is_caught(&bench, &["a.spvasm"], "s/OpISub/OpBitwiseAnd/");
}

#[test]
fn the_lines_that_we_had_glslang_add_get_no_shader_refused() {
    let bench = Bench::new()
        .with("a.comp", include_str!("field/naga-shared-variable.comp"))
        .with("data.bin", words(&[41, 0]));
    let arguments = ["a.comp", "--buffer", "data.bin", "--dump", "dump"];
    if tool("glslangValidator").is_none() {
        return;
    }
    passes_on(&bench, &arguments, &[cfg!(feature = "naga").then(|| "naga".into())]);
    passes_on(&bench, &arguments, &reference_and_lavapipe());
    assert_eq!(bench.read("dump/0.bin"), words(&[41, 42]));
    is_caught(&bench, &arguments, "s/OpIAdd/OpISub/");
}

#[test]
fn the_synonyms_of_extensions_mean_what_their_specifications_say() {
    const SHADER: &str = "#version 450
        #extension GL_ARB_shader_ballot : require
        #extension GL_ARB_shader_group_vote : require
        #extension GL_ARB_gpu_shader_int64 : require
        #extension GL_AMD_shader_trinary_minmax : require
        #pragma use_replicated_composites
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer B { int v[4]; ivec4 o[3]; };
        void main() {
          int x = v[gl_LocalInvocationIndex];
          ivec4 a = ivec4(ballotARB(x > 0), readInvocationARB(x, 2u), readFirstInvocationARB(x), 0);
          a.w = int(anyInvocationARB(x < 0)) + 2 * int(allInvocationsARB(x < 0)) + 4 * int(allInvocationsEqualARB(x < 99));
          if (gl_LocalInvocationIndex != 0u) return;
          o[0] = a;
          o[1] = ivec4(x) + ivec4(3);
          o[2] = ivec4(min3(x, v[1], v[2]), mid3(x, v[1], v[2]), max3(x, v[1], v[2]), mid3(v[2], v[3], x));
        }";
    if tool("glslangValidator").is_none() {
        return;
    }
    let mut data = vec![5, -2i32 as u32, 9, 7];
    data.resize(16, 0);
    let bench = Bench::new().with("a.comp", SHADER).with("data.bin", words(&data));
    let arguments = ["a.comp", "--buffer", "data.bin", "--dump", "dump"];
    let expected = [0b1101, 9, 5, 5, 8, 8, 8, 8, -2, 5, 9, 7].map(|value: i32| value as u32);
    passes_on(&bench, &arguments, &[Some("reference".into())]);
    assert_eq!(bench.read("dump/0.bin")[16..], binary::bytes_from_words(&expected));
    is_caught(&bench, &arguments, "s/SMid3AMD/UMid3AMD/");
    // No driver for the CPU has AMD's extension.
    let portable = SHADER.lines().filter(|line| !line.contains("min3") && !line.contains("AMD"));
    let bench = bench.with("a.comp", portable.collect::<Vec<_>>().join("\n"));
    passes_on(&bench, &arguments, &[Driver::Lavapipe26.target()]);
}
