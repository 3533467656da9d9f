//! What every test needs: the program, and the drivers and tools of `scripts/install-drivers.sh`.
//!
//! What may be missing comes as an `Option`, and a test that gets `None` returns. By then the skip
//! has been reported, or under `SPIRV_ASSAY_REQUIRE_DRIVERS=1` the test has failed.

#![allow(dead_code)]

use assay_ir::spirv::Op;
use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_spirv-assay");

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert!(printed.contains(text), "{text:?} is not in:\n{printed}");
        self
    }
}

#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().expect("the program starts");
    Finished {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// `spirv-assay`, ready to start in this folder.
pub fn command(folder: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(folder).args(arguments).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Runs `spirv-assay` in this folder.
#[track_caller]
pub fn assay(folder: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Finished {
    finish(&mut command(folder, arguments))
}

/// Writes a shell script, and gives the `cmd:` target that runs it with `$1` in and `$2` out.
pub fn script_target(folder: &Path, name: &str, body: &str) -> String {
    let path = folder.join(name);
    fs::write(&path, body).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("cmd:sh '{}' {{in}} {{out}}", path.display())
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file or folder of the test data beside the repository, which no script installs.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = repository().join("../shared").join(path);
    needed(path, "put the shared test data beside the repository")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Lavapipe22,
    Lavapipe26,
    SwiftShader,
    /// Needs `RADV_FORCE_FAMILY` and `--compile-only`.
    Radv,
    Clover,
    Intel,
    Pocl,
    LlvmpipeGl26,
}

impl Driver {
    pub const VULKAN: [Self; 3] = [Self::Lavapipe22, Self::Lavapipe26, Self::SwiftShader];
    pub const OPENCL: [Self; 3] = [Self::Clover, Self::Intel, Self::Pocl];

    pub fn manifest(self) -> Option<PathBuf> {
        installed(match self {
            Self::Lavapipe22 => "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json",
            Self::Lavapipe26 => "mesa/share/vulkan/icd.d/lvp_icd.x86_64.json",
            Self::SwiftShader => "/usr/lib/chromium/vk_swiftshader_icd.json",
            Self::Radv => "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json",
            Self::Clover => "/etc/OpenCL/vendors/mesa.icd",
            Self::Intel => "intel/etc/OpenCL/vendors/intel-ocl-cpu.icd",
            Self::Pocl => "pocl/etc/OpenCL/vendors/pocl.icd",
            Self::LlvmpipeGl26 => "mesa/share/glvnd/egl_vendor.d/50_mesa.json",
        })
    }

    /// What to give `--target`.
    pub fn target(self) -> Option<String> {
        let kind = match self {
            Self::LlvmpipeGl26 => "opengl",
            _ if Self::OPENCL.contains(&self) => "opencl",
            _ => "vulkan",
        };
        Some(format!("{kind}:{}", self.manifest()?.display()))
    }
}

/// A recent `spirv-val`, `spirv-opt`, `spirv-as`, `spirv-dis` or `glslangValidator`.
pub fn tool(name: &str) -> Option<PathBuf> {
    installed(&format!("mesa/bin/{name}"))
}

/// One of the system's own programs, such as `cc` or the older `spirv-opt`.
pub fn system_tool(name: &str) -> Option<PathBuf> {
    installed(&format!("/usr/bin/{name}"))
}

/// A program that `.ci/run` puts on the `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join(name)).find(|it| it.exists());
    needed(found.unwrap_or_else(|| name.into()), "install it, as .ci/run does")
}

/// A file that the install script provides. A relative path starts from its prefix.
pub fn installed(path: &str) -> Option<PathBuf> {
    let prefix = env::var_os("SPIRV_ASSAY_PREFIX").unwrap_or_else(|| "/opt/spirv-assay".into());
    needed(Path::new(&prefix).join(path), "run scripts/install-drivers.sh")
}

fn needed(path: PathBuf, remedy: &str) -> Option<PathBuf> {
    if path.exists() {
        return Some(path);
    }
    let required = env::var_os("SPIRV_ASSAY_REQUIRE_DRIVERS").is_some_and(|value| value == "1");
    assert!(!required, "{} is missing: {remedy}", path.display());
    report_skip(&path);
    None
}

/// Unlike `eprintln!`, this is shown for a test that passes.
pub fn report_skip(missing: &Path) {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(io::stderr(), "skipped, in {test}: {} is missing", missing.display());
}

/// Builds a Vulkan driver that is SwiftShader but for its mishaps, and gives its target. The script
/// has a letter for each dispatch of all workers together, and its last letter repeats: `.` runs,
/// `L` loses the device, `K` is killed, `B` crashes with signals blocked, `H` hangs, `M` runs out
/// of memory and `S` calls a preloaded `shim_call`. In a module that holds the word "victim", `V`
/// hangs, `k` is killed, and `R` resets the device, which aborts every other worker at its next
/// dispatch. `W` is `R`, but the first reset waits for another dispatch to be in flight.
/// Opening the target takes the first dispatch.
pub fn fake_device(folder: &Path, script: &str) -> Option<String> {
    Some(format!("vulkan:{}", build_fake_device(folder, script, [Op::Nop; 2])?.display()))
}

/// Builds a Vulkan driver that is SwiftShader but takes one opcode for another, and gives its manifest.
pub fn swapping_device(folder: &Path, from: Op, to: Op) -> Option<PathBuf> {
    build_fake_device(folder, ".", [from, to])
}

fn build_fake_device(folder: &Path, script: &str, swap: [Op; 2]) -> Option<PathBuf> {
    let real = Driver::SwiftShader.manifest()?.with_file_name("libvk_swiftshader.so");
    wrap_driver(folder, &real, script, swap)
}

/// Like [`fake_device`] and [`swapping_device`] together, around any driver's library.
pub fn wrap_driver(
    folder: &Path,
    real: &Path,
    script: &str,
    [from, to]: [Op; 2],
) -> Option<PathBuf> {
    installed("/usr/include/vulkan/vulkan.h")?;
    let [library, manifest, tally] =
        ["so", "json", "tally"].map(|end| folder.join("fake-device").with_extension(end));
    let mut compiler = Command::new(system_tool("cc")?);
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(repository().join("harness/tests/cli/fake_device.c"));
    finish(compiler.args([
        format!("-DREAL={real:?}"),
        format!("-DTALLY={tally:?}"),
        format!("-DSCRIPT={script:?}"),
        format!("-DMISREAD={}", from as u32),
        format!("-DREAD_AS={}", to as u32),
    ]))
    .exits(0);
    let entry = serde_json::json!({ "library_path": library, "api_version": "1.3.0" });
    fs::write(
        &manifest,
        serde_json::json!({ "file_format_version": "1.0.0", "ICD": entry }).to_string(),
    )
    .unwrap();
    Some(manifest)
}

/// Builds an OpenCL loader that is the system's but takes one opcode for another. `spirv-assay`
/// takes it as `OPENCL_DYLIB_PATH`, and a program in C as `LD_PRELOAD`.
pub fn swapping_loader(folder: &Path, from: Op, to: Op) -> Option<PathBuf> {
    installed("/usr/include/CL/cl.h")?;
    let library = folder.join("swapping-loader.so");
    let mut compiler = Command::new(system_tool("cc")?);
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(repository().join("harness/tests/cli/swapping_loader.c"))
        .args([format!("-DMISREAD={}", from as u32), format!("-DREAD_AS={}", to as u32)]);
    finish(compiler.args(["-Wl,--no-as-needed", "-lOpenCL"])).exits(0);
    Some(library)
}

/// The body of a script for [`script_target`], which takes one opcode for another in instructions
/// of so many words. It needs no tool but `sed`.
pub fn swapping_script(from: Op, to: Op, words: u16) -> String {
    let first_word = |op| {
        let word = u32::from(words) << 16 | op as u32;
        word.to_le_bytes().map(|byte| format!("\\x{byte:02x}")).concat()
    };
    format!("LC_ALL=C sed 's/{}/{}/g' \"$1\" >\"$2\"", first_word(from), first_word(to))
}
