//! HLSL, WGSL and OpenCL C.

use crate::{
    inputs::{Bench, words},
    support::{Driver, command, finish, on_path, system_tool, tool},
    unused::{is_caught, passes_on, reference_and_lavapipe},
};

const HLSL: &str = "cbuffer Scale : register(b0) { uint scale; };
StructuredBuffer<uint> src : register(t0);
RWStructuredBuffer<uint> dst : register(u0);
// [numthreads(1, 1, 1)] void Old() {}
[numthreads(4, 1, 1)]
void Scaled(uint3 id : SV_DispatchThreadID) { dst[id.x] = src[id.x] / scale; }
[numthreads(4, 1, 1)]
void Cleared(uint3 id : SV_DispatchThreadID) { dst[id.x] = 0; }
";

const WGSL: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> tile: array<u32, 4>;
@compute @workgroup_size(4)
fn reverse(@builtin(local_invocation_index) i: u32) {
  tile[i] = data[i];
  workgroupBarrier();
  data[i] = tile[3u - i] * 10u;
}
@vertex fn corner() -> @builtin(position) vec4f { return vec4f(0); }
";

const OPENCL_C: &str = "#include \"quotient.h\"
kernel void divide(global int *data) {
  size_t i = get_global_id(0);
  data[i] = quotient(100, data[i]);
}
";

#[test]
fn hlsl_in_a_script_is_compiled_and_includes_nothing() {
    const SCRIPT: &str = include_str!("field/hlsl-byte-address-load.amber");
    if tool("glslangValidator").is_none() {
        return;
    }
    let including = SCRIPT.replace("[numthreads", "#/**/include \"a.amber\"\n[numthreads");
    let bench = Bench::new().with("a.amber", SCRIPT).with("b.amber", including);
    passes_on(&bench, &["a.amber"], &reference_and_lavapipe());
    is_caught(&bench, &["a.amber"], "s/OpIMul/OpIAdd/");
    bench.run(&["b.amber"]).exits(2).says("cannot include files");
}

#[test]
fn an_hlsl_file_gives_its_entry_points_and_keeps_its_registers_apart() {
    if tool("glslangValidator").is_none() {
        return;
    }
    let bench = Bench::new()
        .with("a.hlsl", HLSL)
        .with("two.bin", words(&[2, 0, 0, 0]))
        .with("zero.bin", words(&[0; 4]))
        .with("data.bin", words(&[2, 4, 6, 9]));
    let arguments = |scale| ["a.hlsl", "--dump", "dump", "--buffer", scale, "data.bin", "zero.bin"];
    passes_on(&bench, &arguments("two.bin"), &reference_and_lavapipe());
    assert_eq!(bench.read("dump/2.bin"), words(&[1, 2, 3, 4]));
    bench.run(&arguments("zero.bin")).says("(a.hlsl:6)").says("--entry Cleared runs it");
    bench.run(&["a.hlsl", "--entry", "Cleared", "--dump", "dump", "--buffer", "data.bin"]).exits(0);
    assert_eq!(bench.read("dump/0.bin"), words(&[0; 4]));
}

#[test]
fn wgsl_is_compiled_into_a_module_that_can_give_a_finding() {
    if on_path("naga").is_none() {
        return;
    }
    let bench = Bench::new()
        .with("a.wgsl", WGSL)
        .with("b.wgsl", WGSL.replace("tile[i]", "tale[i]"))
        .with("data.bin", words(&[1, 2, 3, 4]));
    let arguments = ["a.wgsl", "--dump", "dump", "--buffer", "data.bin"];
    passes_on(&bench, &arguments, &reference_and_lavapipe());
    assert_eq!(bench.read("dump/0.bin"), words(&[40, 30, 20, 10]));
    is_caught(&bench, &arguments, "s/OpIMul/OpIAdd/");
    bench.run(&["b.wgsl"]).exits(2).says("`tale`").says("b.wgsl:5");
}

#[test]
fn opencl_c_is_compiled_with_its_lines() {
    if system_tool("clang-15").and(system_tool("llvm-spirv-15")).is_none() {
        return;
    }
    let bench = Bench::new()
        .with("a.cl", OPENCL_C)
        .with("b.cl", OPENCL_C.replace("size_t", "size"))
        .with("quotient.h", "\ninline int quotient(int a, int b) { return a / b; }")
        .with("zero.bin", words(&[0; 4]))
        .with("data.bin", words(&[1, 2, 3, 4]));
    let arguments = |data| ["a.cl", "--groups", "4", "--dump", "dump", "--buffer", data];
    let targets = [Some("reference".into()), Driver::Clover.target()];
    passes_on(&bench, &arguments("data.bin"), &targets);
    assert_eq!(bench.read("dump/0.bin"), words(&[100, 50, 33, 25]));
    bench.run(&arguments("zero.bin")).says("(quotient.h:2)");
    bench.run(&["b.cl"]).exits(2).says("b.cl:3");
}

#[test]
fn a_missing_front_end_is_named_with_how_to_install_it() {
    let bench = Bench::new().with("a.hlsl", HLSL).with("a.wgsl", WGSL).with("a.cl", OPENCL_C);
    let mut run = command(&bench.path(""), ["run", ".", "--target", "reference"]);
    let finished = finish(run.env("PATH", "")).exits(2);
    finished.says("glslang-tools").says("cargo install naga-cli").says("llvm-spirv-15");
}
