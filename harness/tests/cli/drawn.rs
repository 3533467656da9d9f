//! Bare modules, on inputs that are drawn in whole or in part.

use crate::{
    inputs::{Bench, words},
    support::{Finished, script_target, tool},
};
use assay_oracle::case::Case;

const COUNT_IN_BLOCKS: &str = include_str!("inputs/drawn/draw-count-in-blocks.comp");
const PLAIN_COPY: &str = include_str!("inputs/drawn/draw-plain-copy.comp");
const BUFFER_ADDRESS: &str = include_str!("inputs/drawn/draw-buffer-address.comp");
const MATVEC: &str = include_str!("inputs/drawn/matvec_q4.comp");

/// A folder with the shader as `a.comp`.
fn bench(source: &str) -> Option<Bench> {
    tool("glslangValidator").map(|_| Bench::new().with("a.comp", source))
}

fn shader(body: &str) -> String {
    format!(
        "#version 450\nlayout(binding = 0) buffer S {{ uint src[]; }};\n\
         layout(binding = 1) buffer D {{ uint dst[]; }};\n{body}\n"
    )
}

fn checked(bench: &Bench) -> u64 {
    bench.count("outputs", "exact") + bench.count("outputs", "bounded")
}

fn dumped(bench: &Bench, buffer: usize) -> Vec<u32> {
    let bytes = bench.read(&format!("dump/{buffer}.bin"));
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn saved(bench: &Bench) -> Case {
    Case::load(&bench.path("out/cases/reference/a.comp.case")).unwrap()
}

/// Runs `a.comp` on a tool that writes the module of a source with this one edit.
fn miscompiled(bench: &Bench, [right, wrong]: [&str; 2], flags: &[&str]) -> Finished {
    let source = String::from_utf8(bench.read("a.comp")).unwrap();
    assert!(source.contains(right), "{right}");
    std::fs::write(bench.path("wrong.comp"), source.replace(right, wrong)).unwrap();
    let version = if source.contains("subgroup") { "vulkan1.1" } else { "vulkan1.0" };
    let path = bench.path("wrong.comp");
    let script = format!("glslangValidator --target-env {version} '{}' -o \"$2\"", path.display());
    let target = script_target(&bench.path(""), "tool.sh", &script);
    bench.run_on(&target, &[&["a.comp"], flags].concat())
}

/// The shader passes with all its code run, and a tool is caught by its values for each edit alone.
fn assert_tested(source: &str, edits: &[[&str; 2]]) {
    let Some(bench) = bench(source) else { return };
    let told = bench.run(&["a.comp"]).exits(0).says("a.comp: pass");
    assert!(!told.stdout.contains("thin") && checked(&bench) >= 64, "{}", told.stdout);
    miscompiled(&bench, [edits[0][0]; 2], &[]).exits(0).says("a.comp: pass");
    for &edit in edits {
        miscompiled(&bench, edit, &[]).exits(1).says("values are wrong");
    }
}

#[test]
fn a_count_in_blocks_runs_the_loop() {
    assert_tested(COUNT_IN_BLOCKS, &[["src[block] + k", "src[block] - k"]]);
}

#[test]
fn a_plain_copy_is_checked_on_values_that_are_not_zero() {
    assert_tested(PLAIN_COPY, &[["= src.v[", "= 3 * src.v["]]);
}

#[test]
fn addresses_point_to_drawn_buffers() {
    assert_tested(BUFFER_ADDRESS, &[["+ 1u", "+ 2u"]]);
}

#[test]
fn addresses_are_drawn_behind_addresses_in_integers_and_in_given_push_constants() {
    let source = "#version 450
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        layout(local_size_x = 8) in;
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(buffer_reference) buffer Job { Words src; uint count; };
        layout(push_constant) uniform P { Job job; uint64_t dst; uint bias; };
        void main() {
          uint i = gl_GlobalInvocationID.x;
          if (i < job.count) Words(dst).at[i] = job.src.at[i] + bias;
        }";
    assert_tested(source, &[["+ bias", "+ bias + 1"]]);
    let Some(bench) = bench(source) else { return };
    let bench = bench.with("push", words(&[0, 0, 0, 0, 77]));
    bench.run(&["a.comp", "--push", "push"]).exits(0).says("a.comp: pass");
    assert_eq!(saved(&bench).buffers[0].bytes[16..], words(&[77]));
}

#[test]
fn images_and_samplers_are_drawn() {
    let source = "#version 450
        layout(local_size_x = 8, local_size_y = 8) in;
        layout(binding = 0) uniform sampler2D colours;
        layout(binding = 1, r32ui) readonly uniform uimage2D counts;
        layout(binding = 2, rgba32f) writeonly uniform image2D result;
        void main() {
          ivec2 at = ivec2(gl_GlobalInvocationID.xy);
          if (any(greaterThanEqual(at, imageSize(result)))) return;
          imageStore(result, at, texelFetch(colours, at, 0) * float(imageLoad(counts, at).x & 7));
        }";
    assert_tested(source, &[["(colours, at,", "(colours, at.yx,"], ["& 7", "& 3"]]);
}

#[test]
fn a_product_of_matrix_and_vector_runs_its_loop_with_one_workgroup_size() {
    assert_tested(MATVEC, &[["- 8.0", "- 7.0"]]);
    let Some(bench) = bench(MATVEC) else { return };
    let bench = bench.with("push", words(&[4096, 4096, 4096, 4]));
    bench.run(&["a.comp", "--push", "push", "--groups", "2"]).exits(0).says("a.comp: pass");
    assert_eq!(bench.count("outputs", "unchecked"), 0);
    assert!(saved(&bench).runs().next().unwrap().stage().specializations.contains_key(&0));
    miscompiled(&bench, ["- 8.0", "- 7.0"], &["--push", "push", "--groups", "2"]).exits(1);
}

#[test]
fn what_is_given_is_kept_and_the_rest_is_drawn() {
    let Some(bench) = bench(COUNT_IN_BLOCKS) else { return };
    let bench = bench.with("push", words(&[256])).with("src", words(&[1000]));
    bench.run(&["a.comp", "--push", "push", "--dump", "dump"]).exits(0).says("`0:0`, `0:1`");
    let first = dumped(&bench, 1)[0];
    assert_eq!(dumped(&bench, 0), [256]);
    assert_eq!(dumped(&bench, 2)[..256], Vec::from_iter((0..256).map(|k| first.wrapping_add(k))));
    bench.run(&["a.comp", "--bind", "0:0=src", "--dump", "dump"]).exits(0).says("`0:1`, `push`");
    assert_eq!(dumped(&bench, 1)[..256], Vec::from_iter(1000..1256));
}

#[test]
fn a_given_constant_holds_in_every_draw() {
    let source = shader(
        "layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const uint SIZE = 16;
        layout(constant_id = 1) const uint BIAS = 5;
        void main() { dst[gl_GlobalInvocationID.x] = gl_WorkGroupSize.x * 1000 + SIZE + BIAS; }",
    );
    let Some(bench) = bench(&source) else { return };
    bench.run(&["a.comp", "--spec", "1=100", "--dump", "dump"]).exits(0);
    assert!(saved(&bench).runs().all(|run| run.stage().specializations[&1] == 100));
    let stored = dumped(&bench, 0)[0];
    assert!(stored > 2000 && stored / 1000 + 100 == stored % 1000, "{stored}");
}

#[test]
fn several_draws_reach_what_no_one_can_and_are_the_same_each_time() {
    let source = shader(
        "layout(local_size_x = 16) in;
        layout(constant_id = 0) const bool NEGATES = false;
        layout(push_constant) uniform P { uint mode, flags, columns, stride; };
        void main() {
          for (uint i = gl_LocalInvocationID.x; i < columns; i += 16) {
            uint at = gl_WorkGroupID.x * stride + i, x = src[at];
            if (mode == 77) x = (x * 3 + 1) ^ (x >> 5); else x = (x * 5 + 2) ^ (x >> 7);
            if ((flags & 0x400) != 0) x = (x + 11) * (x + 13);
            if (NEGATES) x = (x - 17) * (x - 19);
            dst[at] = x;
          }
        }",
    );
    assert_tested(&source, &[["* 3", "* 4"], ["* 5", "* 6"], ["+ 11", "+ 12"], ["- 17", "- 18"]]);
    let Some(bench) = bench(&source) else { return };
    let [first, second] = [(); 2].map(|()| {
        bench.run(&["a.comp"]).says("100% of ");
        saved(&bench)
    });
    assert!(first == second && first.runs().any(|run| run.groups()[0] > 1));
}

#[test]
fn constants_keep_their_defaults_where_a_count_will_do() {
    let source = shader(
        "layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const uint SIZE = 32;
        layout(constant_id = 1) const uint STEP = 4;
        layout(push_constant) uniform P { uint count; };
        void main() {
          uint i = gl_LocalInvocationID.x, sum = 0;
          for (uint k = i; k < count; k += SIZE * STEP) sum += src[k];
          if (count > 5 * SIZE * STEP) sum = (sum * 3 + 1) ^ (sum >> 5);
          dst[gl_GlobalInvocationID.x] = sum;
        }",
    );
    let Some(bench) = bench(&source) else { return };
    bench.run(&["a.comp"]).exits(0).says("100% of ");
    for run in saved(&bench).runs() {
        assert_eq!(Vec::from_iter(&run.stage().specializations), [(&0, &32)]);
    }
}

#[test]
fn a_constant_that_only_sizes_an_array_grows_to_hold_the_indices() {
    let source = shader(
        "layout(local_size_x = 16) in;
        layout(constant_id = 0) const uint ROOM = 4;
        shared uint tile[ROOM];
        void main() {
          uint i = gl_LocalInvocationID.x;
          tile[i] = src[gl_GlobalInvocationID.x];
          barrier();
          dst[gl_GlobalInvocationID.x] = tile[15 - i] + 1;
        }",
    );
    assert_tested(&source, &[["+ 1", "+ 2"]]);
}

#[test]
fn a_tile_is_filled_wherever_it_is_read() {
    let source = shader(
        "layout(local_size_x = 16) in;
        layout(push_constant) uniform P { uint blocks, width; };
        shared uint tile[16];
        void load(uint i) { tile[i] = src[i]; }
        void main() {
          uint i = gl_LocalInvocationID.x;
          if (i % 16 + 48 < blocks * 3) load(i);
          barrier();
          if (i < width) dst[gl_GlobalInvocationID.x] = tile[15 - i] * tile[i];
        }",
    );
    let Some(bench) = bench(&source) else { return };
    bench.run(&["a.comp"]).exits(0).says("100% of ");
    assert!(checked(&bench) >= 64 && bench.count("outputs", "unchecked") == 0);
}

#[test]
fn a_thin_pass_is_warned_of() {
    let source = shader(
        "layout(local_size_x = 64) in;
        void main() {
          uint i = gl_GlobalInvocationID.x, x = src[0];
          if (x > 5) x = ((x * 3 + i) * (x * 5 + i) + (x * 7 + i)) * ((x * 9 + i) * (x + i) + x * i);
          if (i < src[1]) dst[i] = x;
        }",
    );
    let Some(bench) = bench(&source) else { return };
    let told = |x, count| {
        std::fs::write(bench.path("src"), words(&[x, count])).unwrap();
        std::fs::write(bench.path("dst"), words(&[0; 64])).unwrap();
        bench.run(&["a.comp", "--buffer", "src", "dst"]).exits(0)
    };
    told(0, 64).says("warning: a thin pass: most of the module never ran");
    told(9, 2).says("warning: a thin pass: it rests on 2 outputs");
    let full = told(9, 64).says("100% of ").says("64 of 64 outputs were checked");
    assert!(!full.stdout.contains("thin"));
}

#[test]
fn chosen_workgroups_of_a_large_dispatch_keep_their_ids() {
    let source = shader(
        "layout(local_size_x = 2) in;
        void main() {
          uvec3 id = gl_GlobalInvocationID;
          dst[id.y * gl_NumWorkGroups.x * 2 + id.x] = 1 + gl_WorkGroupID.x + 1000 * gl_WorkGroupID.y;
        }",
    );
    let Some(bench) = bench(&source) else { return };
    let bench = bench.with("dst", words(&[0; 12_000]));
    let large = ["a.comp", "--groups", "100,60", "--fuel", "50000", "--dump", "dump"];
    for given in [&["--bind", "0:1=dst"][..], &[]] {
        let told = bench.run(&[&large[..], given].concat()).exits(0).says("a.comp: pass");
        told.says("only 16 of its workgroups ran, from (0, 0, 0) to (99, 59, 0)");
        let stored = dumped(&bench, 0);
        assert_eq!([0, 3, 11_998, 11_999].map(|at| stored[at]), [1, 2, 59_100, 59_100]);
    }
    for given in [&["--bind", "0:1=dst"][..], &[]] {
        let told = bench.run(&[&["a.comp", "--groups", "100,60"], given].concat()).exits(0);
        assert!(!told.stdout.contains("only") && checked(&bench) == 12_000, "{}", told.stdout);
    }
}
