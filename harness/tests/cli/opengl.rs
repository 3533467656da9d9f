//! The `opengl` target.

use crate::{
    export::Repro,
    graphics_targets::{self, finding_with, text},
    inputs::Bench,
    support::{Driver, finish, installed, repository, system_tool},
};
use std::{path::PathBuf, process::Command};

const CONVENTIONS: &str = include_str!("inputs/graphics/conventions.amber");
const DOUBLE: &str = include_str!("inputs/double.amber");

fn bench() -> Option<(Bench, String)> {
    let bench = graphics_targets::bench()?.with("conventions.amber", CONVENTIONS);
    Some((bench.with("double.amber", DOUBLE), Driver::LlvmpipeGl26.target()?))
}

/// What a program that is not ours needs to load the driver.
fn variables() -> Option<Vec<(&'static str, PathBuf)>> {
    let (vendor, libraries) = (Driver::LlvmpipeGl26.manifest()?, installed("mesa/lib")?);
    Some(vec![("__EGL_VENDOR_LIBRARY_FILENAMES", vendor), ("LD_LIBRARY_PATH", libraries)])
}

/// Builds `bad/libEGL.so.1`, and `bad.toml` with a target for each of its mishaps.
fn with_mishaps(bench: Bench) -> Option<Bench> {
    installed("/usr/include/GL/glcorearb.h")?;
    let (real, bench) = (installed("mesa/lib/libEGL.so.1")?, bench.with("bad/libEGL.so.1", ""));
    let mut compiler = Command::new(system_tool("cc")?);
    compiler.args(["-shared", "-fPIC", &format!("-DREAL={real:?}"), "-o"]);
    let source = repository().join("harness/tests/cli/swapping_egl.c");
    finish(compiler.arg(bench.path("bad/libEGL.so.1")).arg(source)).exits(0);
    let libraries = format!("{}:{}", bench.path("bad").display(), real.parent()?.display());
    let vendor = Driver::LlvmpipeGl26.manifest()?;
    let config = ["swap", "abort", "refuse", "error"].map(|name| {
        format!(
            "[targets.{name}]\ntarget = 'opengl'\nenv = {{ MISHAP = '{name}', \
             LD_LIBRARY_PATH = {libraries:?}, __EGL_VENDOR_LIBRARY_FILENAMES = {vendor:?} }}\n"
        )
    });
    Some(bench.with("bad.toml", config.concat()))
}

#[test]
fn a_vendor_file_loads_the_driver_of_its_own_prefix() {
    let Some((bench, target)) = bench() else { return };
    bench.assay(&["targets", "--target", &target]).exits(0).says("libgallium-26.2.3.so");
    bench.assay(&["targets", "--target", "opengl:no-such-gpu"]).exits(2).says("opengl:#0");
}

#[test]
fn draws_and_dispatches_give_what_they_do_on_vulkan() {
    let Some((bench, target)) = bench() else { return };
    let files = ["conventions.amber", "layers.amber", "holes.amber", "double.amber"];
    bench.run_on(&target, &files).exits(0);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (4, 0));
    for file in files {
        let exported = bench.assay(&["export", file, "--format", "c", "--target", &target]);
        let Some(repro) = Repro::build(&exported.exits(0).stdout) else { return };
        repro.with(&variables().unwrap()).exits(0).says("Mesa 26.2.3");
    }
}

#[test]
fn a_wrong_draw_keeps_what_the_driver_got_and_a_repro_that_fails_only_there() {
    let Some((bench, sound)) = bench() else { return };
    let Some(bench) = with_mishaps(bench) else { return };
    let folder = finding_with(&bench, &["plain.amber", "--target", "swap", "--config", "bad.toml"]);
    assert!(folder.contains("imul"), "{folder}");
    let report = text(&bench, &format!("{folder}/report.md"));
    assert!(report.contains("-lEGL -lGL") && report.contains("opengl4.5 opengl-"), "{report}");
    assert!(text(&bench, &format!("{folder}/opengl-fragment.spvasm")).contains("OriginLowerLeft"));
    let Some(repro) = Repro::build(&text(&bench, &format!("{folder}/repro.c"))) else { return };
    let mut variables = variables().unwrap();
    repro.with(&variables).exits(0);
    variables.extend([("LD_PRELOAD", bench.path("bad/libEGL.so.1")), ("MISHAP", "swap".into())]);
    repro.with(&variables).exits(1).says("wrong value");
    for (last_good, status) in [("swap", 0), (&sound, 1)] {
        let arguments = ["plain.amber", "--config", "bad.toml", "--against", last_good];
        bench.run_on("swap", &arguments).exits(status);
    }
}

#[test]
fn a_crash_and_a_failed_link_are_findings_and_an_error_of_opengl_is_none() {
    let Some(bench) = bench().and_then(|(bench, _)| with_mishaps(bench)) else { return };
    let run = |mishap| bench.run_on(mishap, &["plain.amber", "--config", "bad.toml"]);
    for (mishap, verdict) in [("abort", "crash"), ("refuse", "rejected")] {
        run(mishap).exits(1);
        assert_eq!(bench.count("verdicts", verdict), 1);
    }
    run("error").exits(2).says("objects to a call of ours").says("glShaderBinary");
    assert_eq!(bench.count("verdicts", "rejected"), 0);
}
