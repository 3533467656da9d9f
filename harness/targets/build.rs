//! Builds `stack_printer.rs` a second time, as a library to preload into tools.

use std::{env, path::Path, process::Command};

const SOURCE: &str = "src/worker/stack_printer.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    let variable = |name| env::var_os(name).expect("Cargo sets it");
    let status = Command::new(variable("RUSTC"))
        .args([SOURCE, "--edition=2024", "--crate-type=cdylib", "--cfg=preloaded"])
        .args(["-Copt-level=1", "-Cpanic=abort", "-Cforce-unwind-tables", "-Cstrip=symbols"])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("stack-printer.so"))
        .status();
    assert!(status.expect("rustc runs").success(), "{SOURCE} does not build");
}
