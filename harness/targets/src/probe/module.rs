//! Putting probes together into a module.

use crate::overrides::Switch;
use assay_ir::{Environment, Features, Version, text};
use std::collections::BTreeSet;

pub(super) struct Probe {
    /// What a refusal switches off.
    pub switch: Switch,
    /// Instructions of any section, with `;` between them. Ids that start `%_` are its own.
    pub code: String,
}

impl Probe {
    /// The execution model that it names, if it is for a stage of a draw.
    pub fn stage(&self) -> Option<&str> {
        self.code.split(';').find_map(|line| line.trim().strip_prefix("OpEntryPoint "))
    }
}

/// What every probe may use: `%u`, `%f` and `%b` are values that no tool can fold, `%u2`, `%f3` and
/// so on are vectors of them, `%U` and `%F3` are their types, and `%c0` to `%c3` are constants.
const TYPES: &str = "%void = OpTypeVoid; %signature = OpTypeFunction %void; %B = OpTypeBool; \
    %U = OpTypeInt 32 0; %F = OpTypeFloat 32; %B4 = OpTypeVector %B 4; %U2 = OpTypeVector %U 2; \
    %U3 = OpTypeVector %U 3; %U4 = OpTypeVector %U 4; %F2 = OpTypeVector %F 2; \
    %F3 = OpTypeVector %F 3; %F4 = OpTypeVector %F 4; %UU = OpTypeStruct %U %U; \
    %c0 = OpConstant %U 0; %c1 = OpConstant %U 1; %c2 = OpConstant %U 2; %c3 = OpConstant %U 3; \
    %true = OpConstantTrue %B; %toU = OpTypePointer Function %U; %toF = OpTypePointer Function %F; \
    %toU4 = OpTypePointer Function %U4; %pu = OpVariable %toU Function %c1; \
    %pf = OpVariable %toF Function; %pu4 = OpVariable %toU4 Function";
const VALUES: &str = "%u = OpLoad %U %pu; %f = OpConvertUToF %F %u; %b = OpIEqual %B %u %c1; \
    %b4 = OpCompositeConstruct %B4 %b %b %b %b; %u2 = OpCompositeConstruct %U2 %u %u; \
    %u4 = OpCompositeConstruct %U4 %u %u %u %u; %f2 = OpCompositeConstruct %F2 %f %f; \
    %f3 = OpCompositeConstruct %F3 %f %f %f; %f4 = OpCompositeConstruct %F4 %f %f %f %f";

/// The sections of a module, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    Header,
    Modes,
    Annotations,
    Globals,
    Start,
    Variables,
    Body,
}

fn section(line: &str) -> Section {
    let mut words = line.split(' ').skip_while(|word| !word.starts_with("Op"));
    match words.next().unwrap_or_default() {
        "OpCapability" => Section::Capabilities,
        "OpExtension" => Section::Extensions,
        "OpExtInstImport" => Section::Imports,
        "OpMemoryModel" | "OpEntryPoint" => Section::Header,
        "OpExecutionMode" | "OpExecutionModeId" => Section::Modes,
        "OpDecorate" | "OpDecorateId" | "OpMemberDecorate" => Section::Annotations,
        "OpFunction" => Section::Start,
        "OpLabel" if line.starts_with("%entry") => Section::Start,
        "OpVariable" if words.nth(1) == Some("Function") => Section::Variables,
        opcode
            if ["OpType", "OpConstant", "OpSpecConstant", "OpVariable"]
                .iter()
                .any(|start| opcode.starts_with(start)) =>
        {
            Section::Globals
        }
        _ => Section::Body,
    }
}

/// Stores each result to a variable, so that no tool takes it for dead. `access` is that of the stores.
fn with_results_stored(code: &str, access: &str) -> String {
    const RESULTS: [&str; 5] = ["%_r", "%_s", "%_Reduce", "%_InclusiveScan", "%_ExclusiveScan"];
    let store = |line: &str| match Vec::from_iter(line.split(' '))[..] {
        [id, "=", _, ty, ..] if RESULTS.contains(&id) && section(line) == Section::Body => {
            let is_data = !ty.starts_with("%to") && ty != "%Sampler";
            is_data.then(|| {
                format!(
                    "; {ty}_kept = OpTypePointer Function {ty}; \
                     {id}_kept = OpVariable {ty}_kept Function; OpStore {id}_kept {id}{access}"
                )
            })
        }
        _ => None,
    };
    code.to_owned() + &code.split(';').map(str::trim).filter_map(store).collect::<String>()
}

pub(super) fn assemble(
    features: &Features,
    probes: &[Probe],
    stores_results: bool,
) -> anyhow::Result<Vec<u32>> {
    // LLVM sees through any other access to a variable.
    let is_volatile = stores_results && features.environment == Environment::OpenCl;
    let access = if is_volatile { " Volatile" } else { "" };
    let values = VALUES.replace("%pu;", &format!("%pu{access};"));
    let code = |probe: &Probe| match stores_results {
        true => with_results_stored(&probe.code, access),
        false => probe.code.clone(),
    };
    let own = probes
        .iter()
        .enumerate()
        .map(|(index, probe)| code(probe).replace("%_", &format!("%p{index}_")));
    let code = own.collect::<Vec<_>>().join(";");
    let stage = probes.first().and_then(Probe::stage);
    let code = stage.map_or(code.clone(), |it| code.replace(&format!("OpEntryPoint {it}"), ""));
    let (header, model) = match features.environment {
        Environment::OpenCl => (
            "OpCapability Addresses; OpCapability Kernel; %ext = OpExtInstImport \"OpenCL.std\"; \
             OpMemoryModel Physical64 OpenCL",
            "Kernel",
        ),
        Environment::Vulkan if code.contains("VulkanMemoryModel") => (
            "OpCapability Shader; %ext = OpExtInstImport \"GLSL.std.450\"; OpMemoryModel Logical Vulkan",
            "GLCompute",
        ),
        Environment::Vulkan => (
            "OpCapability Shader; %ext = OpExtInstImport \"GLSL.std.450\"; OpMemoryModel Logical GLSL450",
            "GLCompute",
        ),
    };
    let header = match code.contains("OpTypePointer PhysicalStorageBuffer") {
        true => header.replace("Logical", "PhysicalStorageBuffer64"),
        false => header.to_owned(),
    };
    let is_listed = |line: &&str| {
        line.contains("OpVariable")
            && section(line) == Section::Globals
            && (features.version >= Version::v1(4)
                || line.ends_with("Input")
                || line.ends_with("Output"))
    };
    let variables =
        code.split(';').map(str::trim).filter(is_listed).filter_map(|line| line.split(' ').next());
    let interface = variables.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ");
    let model = stage.unwrap_or(model);
    let size = if stage.is_some() || code.contains("LocalSizeId") {
        ""
    } else {
        "OpExecutionMode %main LocalSize 4 1 1"
    };
    let all = format!(
        "{header}; OpEntryPoint {model} %main \"main\" {interface}; {size}; \
         {TYPES}; %main = OpFunction %void None %signature; %entry = OpLabel; {values}; {code}"
    );
    let mut seen = BTreeSet::new();
    let mut lines: Vec<_> = all
        .split(';')
        .map(str::trim)
        .filter(|line| !line.is_empty() && seen.insert(*line))
        .collect();
    lines.sort_by_key(|line| section(line));
    Ok(text::assemble(&(lines.join("\n") + "\nOpReturn\nOpFunctionEnd\n"), features.version)?)
}
