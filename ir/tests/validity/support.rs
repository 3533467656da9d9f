//! Builds small modules from a few instructions, and holds them to verdicts.
//!
//! `|` parts instructions, `+` joins flags, and `?` is the hole that each row fills. For a type
//! `%f32` there is a constant `%a_f32`, and `%c7` is the 32-bit constant 7.

use assay_ir::{
    Environment, Feature, Features, Version,
    spirv::Capability::{self, *},
    text,
};
use std::{
    collections::BTreeSet,
    env,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    Valid,
    /// Valid, but only for a device that has the feature.
    Needs(Feature),
    /// Valid SPIR-V that no device of the environment is given, for this reason.
    Lacked(&'static str),
    /// Refused by the reader with these words, and by `spirv-val`.
    Invalid(&'static str),
    /// Refused by the reader on the word of a specification, whatever `spirv-val` says.
    Refused(&'static str),
    /// Read, but refused by the strict check and by `spirv-val`.
    Tolerated(&'static str),
    /// Refused by the strict check on the word of a specification, whatever `spirv-val` says.
    Forbidden(&'static str),
    /// Not modelled in this environment, and so never run.
    Unsupported,
}

const TYPES: [(&str, &str); 14] = [
    ("bool", "OpTypeBool"),
    ("u8", "OpTypeInt 8 0"),
    ("u16", "OpTypeInt 16 0"),
    ("u32", "OpTypeInt 32 0"),
    ("u64", "OpTypeInt 64 0"),
    ("f16", "OpTypeFloat 16"),
    ("f32", "OpTypeFloat 32"),
    ("f64", "OpTypeFloat 64"),
    ("bf16", "OpTypeFloat 16 BFloat16KHR"),
    ("e4m3", "OpTypeFloat 8 Float8E4M3EXT"),
    ("e5m2", "OpTypeFloat 8 Float8E5M2EXT"),
    ("f32x2", "OpTypeVector %f32 2"),
    ("bf16x2", "OpTypeVector %bf16 2"),
    ("e4m3x2", "OpTypeVector %e4m3 2"),
];

/// The capabilities that go only with the Vulkan memory model.
const NEWER_MODEL: [Capability; 5] = [
    VulkanMemoryModel,
    VulkanMemoryModelDeviceScope,
    CooperativeMatrixKHR,
    BFloat16CooperativeMatrixKHR,
    Float8CooperativeMatrixEXT,
];

#[derive(Clone)]
pub struct Template {
    device: Features,
    declarations: String,
    body: String,
    size: &'static str,
    /// The execution model, if it is a graphics stage.
    stage: Option<&'static str>,
}

/// `declarations` are modes, decorations, types, constants and variables, in any order of sections.
pub fn shader(declarations: &str, body: &str) -> Template {
    let mut device = Features::everything(Environment::Vulkan);
    device.capabilities.retain(|found| *found != UniformDecoration && !NEWER_MODEL.contains(found));
    Template {
        device,
        declarations: declarations.into(),
        body: body.into(),
        size: "4 1 1",
        stage: None,
    }
}

pub fn stage(model: &'static str, declarations: &str, body: &str) -> Template {
    Template { stage: Some(model), ..shader(declarations, body) }
}

pub fn kernel(declarations: &str, body: &str) -> Template {
    Template { device: Features::everything(Environment::OpenCl), ..shader(declarations, body) }
}

impl Template {
    /// Neither the module nor the device has the capability.
    pub fn without(mut self, capability: Capability) -> Self {
        self.device.capabilities.remove(&capability);
        self
    }

    pub fn under_the_vulkan_memory_model(mut self) -> Self {
        self.device.capabilities.extend(NEWER_MODEL);
        self
    }

    pub fn version(mut self, minor: u8) -> Self {
        self.device.version = Version::v1(minor);
        self.device.extensions.remove("SPV_KHR_workgroup_memory_explicit_layout");
        self.device.extensions.remove("SPV_EXT_mesh_shader");
        self.without(UniformDecoration)
            .without(MeshShadingEXT)
            .without(WorkgroupMemoryExplicitLayoutKHR)
            .without(WorkgroupMemoryExplicitLayout8BitAccessKHR)
            .without(WorkgroupMemoryExplicitLayout16BitAccessKHR)
    }

    pub fn size(self, size: &'static str) -> Self {
        Self { size, ..self }
    }

    #[track_caller]
    pub fn is(&self, verdict: Verdict) {
        self.holds(&[("", verdict)]);
    }

    #[track_caller]
    pub fn holds(&self, rows: &[(&str, Verdict)]) {
        for &(filling, verdict) in rows {
            let text = self.text(filling);
            if let Err(found) = self.judge(&text, verdict) {
                panic!("{filling:?} is not {verdict:?}: {found}\n{text}");
            }
        }
    }

    fn judge(&self, text: &str, verdict: Verdict) -> Result<(), String> {
        use Verdict::*;
        let words = text::assemble(text, self.device.version).map_err(|error| error.to_string())?;
        let complaint = self.validator_complaint(&words);
        let read = assay_ir::read(&words);
        let strict = read.as_ref().ok().and_then(|module| module.check_strictly().err());
        let lack = read.as_ref().ok().and_then(|module| self.device.lacks(module));
        let is_ours = match (verdict, &read, &strict) {
            (Valid, Ok(module), None) => lack.is_none() && module.required_features().is_empty(),
            (Needs(feature), Ok(module), None) => {
                let mut lesser = self.device.clone();
                lesser.features.remove(&feature);
                lack.is_none() && lesser.lacks(module) == Some(feature.to_string())
            }
            (Lacked(what), Ok(_), None) => lack.as_ref().is_some_and(|lack| lack.contains(what)),
            (Invalid(cause) | Refused(cause), Err(error), _)
            | (Tolerated(cause) | Forbidden(cause), Ok(_), Some(error)) => {
                !error.is_unsupported() && error.message().contains(cause)
            }
            (Unsupported, Err(error), _) => error.is_unsupported(),
            _ => false,
        };
        let is_theirs = complaint.as_ref().is_none_or(|complaint| match verdict {
            Valid | Needs(_) | Lacked(_) => complaint.is_empty(),
            Invalid(_) | Tolerated(_) => !complaint.is_empty(),
            Refused(_) | Forbidden(_) | Unsupported => true,
        });
        if is_ours && is_theirs {
            return Ok(());
        }
        let error = read.err().or(strict).map(|error| error.to_string());
        Err(format!("we say {error:?}, the device lacks {lack:?}, spirv-val says {complaint:?}"))
    }

    /// Empty if the module is valid, and `None` with no validator.
    fn validator_complaint(&self, words: &[u32]) -> Option<String> {
        // The OpenCL environments of spirv-val know no capability that an extension brings.
        let environment = match (self.device.environment, self.device.version.minor) {
            (Environment::OpenCl, _) => "spv1.6",
            (_, ..=3) => "vulkan1.1",
            (_, 4) => "vulkan1.1spv1.4",
            _ => "vulkan1.3",
        };
        complaint(&[environment], words)
    }

    fn text(&self, filling: &str) -> String {
        let [declarations, body] =
            [&self.declarations, &self.body].map(|text| text.replace('?', filling));
        let used = format!("{declarations} {body}");
        let section = |belongs: fn(&str) -> bool| {
            Vec::from_iter(instructions(&declarations).filter(|line| belongs(line))).join("|")
        };
        let own_capabilities = section(|line| line.starts_with("OpCapability"));
        let own_extensions = section(|line| line.starts_with("OpExtension"));
        let imports = section(|line| line.contains("OpExtInstImport"));
        let modes = section(|line| line.starts_with("OpExecutionMode"));
        let decorations = section(|line| line.contains("Decorate"));
        let globals = section(|line| line.starts_with('%') && !line.contains("OpExtInstImport"));
        let variables = instructions(&globals).filter(|line| line.contains("OpVariable"));
        let interface =
            Vec::from_iter(variables.filter_map(|line| line.split(' ').next())).join(" ");

        let Features { capabilities, extensions, .. } = &self.device;
        let capabilities: String =
            capabilities.iter().map(|name| format!("OpCapability {name:?} |")).collect();
        let extensions: String =
            extensions.iter().map(|name| format!("OpExtension {name:?} |")).collect();
        let (model, stage) = match self.device.environment {
            Environment::OpenCl => ("Physical64 OpenCL", "Kernel"),
            _ if self.device.has_capability(VulkanMemoryModel) => ("Logical Vulkan", "GLCompute"),
            _ => ("Logical GLSL450", self.stage.unwrap_or("GLCompute")),
        };
        let size = match self.stage {
            Some(_) => String::new(),
            None => format!("OpExecutionMode %main LocalSize {}", self.size),
        };
        let text = format!(
            "{capabilities} {own_capabilities} | {extensions} {own_extensions} | {imports}
            OpMemoryModel {model} | OpEntryPoint {stage} %main \"main\" {interface}
            {size} | {modes} | {decorations}
            %void = OpTypeVoid | %action = OpTypeFunction %void | {} | {globals}
            %main = OpFunction %void None %action | %entry = OpLabel | {body} | OpReturn | OpFunctionEnd",
            types_and_constants(&used),
        );
        instructions(&text).map(|line| line.replace('+', "|") + "\n").collect()
    }
}

/// Only those that are used, since a kernel cannot declare them all.
fn types_and_constants(used: &str) -> String {
    let types = TYPES.iter().filter(|(name, _)| *name == "u32" || used.contains(name));
    let types =
        types.map(|(name, ty)| format!("%{name} = {ty} | %a_{name} = OpConstantNull %{name} |"));
    let words = used.split([' ', '|', '\n']);
    let numbers: BTreeSet<u32> =
        words.filter_map(|word| word.strip_prefix("%c")?.parse().ok()).collect();
    types.chain(numbers.iter().map(|n| format!("%c{n} = OpConstant %u32 {n} |"))).collect()
}

fn instructions(text: &str) -> impl Iterator<Item = &str> {
    text.split(['|', '\n']).map(str::trim).filter(|line| !line.is_empty())
}

/// What `spirv-val` says in the environment that `flags` start with.
pub fn complaint(flags: &[&str], words: &[u32]) -> Option<String> {
    let mut child = Command::new(validator()?)
        .arg("--target-env")
        .args(flags)
        .args(["--allow-vulkan-32-bit-bitwise", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    child.stdin.take().unwrap().write_all(&bytes).unwrap();
    let output = child.wait_with_output().unwrap();
    let complaint = format!("refused: {}", String::from_utf8_lossy(&output.stderr));
    Some(if output.status.success() { String::new() } else { complaint })
}

/// The recent `spirv-val` of the install script. Older ones lack some of the rules.
fn validator() -> Option<PathBuf> {
    let prefix = env::var_os("SPIRV_ASSAY_PREFIX").unwrap_or_else(|| "/opt/spirv-assay".into());
    let path = PathBuf::from(prefix).join("mesa/bin/spirv-val");
    let required = env::var_os("SPIRV_ASSAY_REQUIRE_DRIVERS").is_some_and(|value| value == "1");
    (required || path.exists()).then_some(path)
}
