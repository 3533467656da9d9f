//! A second opinion on a module's validity, from the `spirv-val` on the `PATH`.

use crate::host::program;
use anyhow::Context;
use assay_ir::{Checked, Environment, Feature, Module, Version, binary};
use regex::Regex;
use std::{
    io::{Seek, Write},
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

const PROGRAM: &str = "spirv-val";
const PACKAGE: &str = "spirv-tools";
/// The year and number of a release that knows every extension that we read.
const KNOWING_RELEASE: (u32, u32) = (2026, 4);

static INSTALLED: LazyLock<Option<PathBuf>> = LazyLock::new(|| which::which(PROGRAM).ok());

#[derive(Debug, PartialEq)]
pub(super) enum Opinion {
    Valid,
    Invalid(String),
    /// It is not installed, it is too old for the module, or it crashed.
    None,
}

/// What a module is held to: its environment, and the rules that a device's features lift.
pub(super) struct Standard {
    /// `None` for OpenGL.
    environment: Option<Environment>,
    version: Version,
    allowances: Vec<&'static str>,
    /// Whether our own reader has understood every instruction and operand.
    is_understood: bool,
}

/// The command line with which `spirv-val` checks this module, once it is saved as `file`.
pub fn validator_command(words: &[u32], file: &str) -> Option<String> {
    let arguments = Standard::of(&assay_ir::read(words).ok()?).arguments();
    Some(format!("{PROGRAM} {} {file}", arguments.join(" ")))
}

/// Likewise for a module in OpenGL's dialect.
pub fn opengl_validator_command(file: &str) -> String {
    format!("{PROGRAM} {} {file}", Standard::OPENGL.arguments().join(" "))
}

impl Standard {
    pub const OPENGL: Self = Self {
        environment: None,
        version: Version::v1(0),
        allowances: Vec::new(),
        is_understood: true,
    };

    pub fn of(module: &Checked) -> Self {
        let (environment, version) = (Some(module.environment()), module.version);
        Self {
            environment,
            version,
            allowances: allowances(module),
            is_understood: module.is_whole(),
        }
    }

    /// For what a tool made of `input`. `output` is `None` if it is beyond our reader.
    pub fn of_output(input: &Checked, output: Option<&Checked>) -> Self {
        let mut standard = Self::of(input);
        standard.version = output.map_or(Version::LATEST, |output| output.version);
        standard.allowances.extend(output.map(|output| allowances(output)).unwrap_or_default());
        Self { is_understood: output.is_some_and(Checked::is_whole), ..standard }
    }

    fn arguments(&self) -> Vec<String> {
        let environment = match (self.environment, self.version.minor) {
            // Its OpenCL environments know no capability that an extension brings.
            (Some(Environment::OpenCl), _) => &format!("spv{}", self.version),
            (None, _) => "opengl4.5",
            (_, ..=3) => "vulkan1.1",
            (_, 4) => "vulkan1.1spv1.4",
            (_, 5) => "vulkan1.2",
            _ => "vulkan1.3",
        };
        ["--target-env", environment]
            .iter()
            .chain(&self.allowances)
            .map(|&word| word.into())
            .collect()
    }

    /// `Err` is a failure of the machine.
    pub fn ask(&self, words: &[u32]) -> anyhow::Result<Opinion> {
        let Some(path) = &*INSTALLED else { return Ok(Opinion::None) };
        let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
        input
            .write_all(&binary::bytes_from_words(words))
            .context("cannot write a temporary file")?;
        input.rewind()?;
        let mut command = Command::new(path);
        let (status, printed) =
            program::run(command.args(self.arguments()).arg("-").stdin(input), PACKAGE)?;
        // A release that does not know one of the flags prints its usage, and no complaint.
        let complaint = match (status.code(), complaint_in(&printed)) {
            (Some(0), _) => return Ok(Opinion::Valid),
            (Some(_), Some(complaint)) => complaint,
            _ => return Ok(Opinion::None),
        };
        if may_be_ignorance(complaint) {
            let (_, about) =
                program::run(Command::new(path).arg("--version").stdin(Stdio::null()), PACKAGE)?;
            if !self.is_understood || release_in(&about) < Some(KNOWING_RELEASE) {
                return Ok(Opinion::None);
            }
        }
        Ok(Opinion::Invalid(format!("{PROGRAM} says: {complaint}")))
    }
}

/// The flags for the device features that a module relies on. A target that lacks one never gets it.
fn allowances(module: &Module) -> Vec<&'static str> {
    let flags = |feature| match feature {
        Feature::Maintenance4 => &["--allow-localsizeid"][..],
        Feature::Maintenance9 => &["--allow-vulkan-32-bit-bitwise"],
        Feature::ScalarBlockLayout => &["--scalar-block-layout", "--workgroup-scalar-block-layout"],
        _ => &[],
    };
    let is_vulkan = module.environment() == Environment::Vulkan;
    let needed = module.required_features().into_iter().flat_map(flags).copied();
    needed.chain(is_vulkan.then_some("--uniform-buffer-standard-layout")).collect()
}

fn complaint_in(printed: &str) -> Option<&str> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^error: (?:\S*line )?\d+: (.*)").expect("the pattern is valid")
    });
    Some(ERROR.captures(printed)?.get(1)?.as_str().trim())
}

/// Whether this is how a release answers an opcode, an operand or an extension that is newer than it.
fn may_be_ignorance(complaint: &str) -> bool {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "^Invalid (opcode|extended instruction|[\\w -]+ operand:)|^Capability \\w+ is not allowed|requires one of (these|the following) extensions";
        Regex::new(pattern).expect("the pattern is valid")
    });
    UNKNOWN.is_match(complaint)
}

fn release_in(about: &str) -> Option<(u32, u32)> {
    static RELEASE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(20\d\d)\.(\d+)").expect("the pattern is valid"));
    let found = RELEASE.captures(about)?;
    Some((found[1].parse().ok()?, found[2].parse().ok()?))
}
