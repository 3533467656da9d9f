//! The capabilities, extensions and versions that each opcode and enumerant needs.

use super::Spelling;
use crate::{
    Environment, Error, Version,
    binary::Instruction,
    error::{invalid, require},
    grammar::{self, OperandKind, enumerants},
    requirements,
};
use rspirv::dr::Operand;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, MemoryModel, Op};

impl Spelling<'_, '_> {
    pub(super) fn enabled(&self, instruction: &Instruction) -> Result<(), Error> {
        self.opcode_enabled(instruction)?;
        for operand in instruction.operands.iter().filter(|each| enumerants::is_named(each.kind)) {
            let (kind, word) = (operand.kind, operand.word());
            if enumerants::is_mask(kind) {
                let bits = (0..u32::BITS).map(|bit| word & 1 << bit).filter(|&bit| bit != 0);
                bits.into_iter().try_for_each(|bit| self.enumerant(kind, bit))?;
            } else {
                self.enumerant(kind, word)?;
            }
        }
        Ok(())
    }

    fn opcode_enabled(&self, instruction: &Instruction) -> Result<(), Error> {
        const HLSL: &str = "SPV_GOOGLE_hlsl_functionality1";
        let name = || instruction.operands[0].string();
        match instruction.opcode {
            Op::ModuleProcessed => self.since(1),
            Op::ExecutionModeId => self.since(2),
            Op::DecorateId => self.extension(&[HLSL]).or(self.since(2)),
            Op::DecorateString | Op::MemberDecorateString => {
                self.extension(&["SPV_GOOGLE_decorate_string", HLSL])
            }
            Op::ExtInstWithForwardRefsKHR => {
                self.extension(&["SPV_KHR_relaxed_extended_instruction"])
            }
            Op::AtomicCompareExchangeWeak => self.until(3),
            Op::LessOrGreater => self.until(5),
            Op::TypeForwardPointer => self.any_of(grammar::of(instruction.opcode).capabilities),
            Op::ExtInstImport if name().starts_with("NonSemantic.") => {
                self.extension(&["SPV_KHR_non_semantic_info"])
            }
            opcode if crate::read::is_synonym(opcode) => {
                self.any_of(grammar::of(opcode).capabilities)
            }
            Op::Extension => self.since(first_version(&name())),
            _ => Ok(()),
        }
    }

    fn enumerant(&self, kind: OperandKind, word: u32) -> Result<(), Error> {
        use {BuiltIn::*, ExecutionMode::*};
        let Some(operand) = enumerants::operand(kind, word) else { return Ok(()) };
        let is_present = match operand {
            Operand::Capability(capability) => return self.capability(capability),
            // Only their use needs a capability.
            Operand::BuiltIn(ClipDistance | CullDistance) => return Ok(()),
            Operand::BuiltIn(
                SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask,
            ) if self.since(3).is_ok() => Ok(()),
            Operand::Decoration(Decoration::BufferBlock) => self.until(3),
            Operand::Decoration(Decoration::MaxByteOffset)
            | Operand::ExecutionMode(
                Initializer | Finalizer | ExecutionMode::SubgroupSize | SubgroupsPerWorkgroup,
            ) => self.since(1),
            Operand::Decoration(Decoration::UniformId) => self.since(4),
            _ => self.extension(&operand.required_extensions()),
        };
        (self.any_of(&operand.required_capabilities()).and(is_present))
            .map_err(|error| error.about(enumerants::name(kind, word).unwrap_or_default()))
    }

    /// Vulkan's appendix "Capabilities", and those of OpenCL's "Required Capabilities".
    fn capability(&self, capability: Capability) -> Result<(), Error> {
        use Capability::*;
        let environment = self.module.environment();
        let foreign: &[_] = match environment {
            Environment::Vulkan if capability == Groups => {
                return self.extension(&["SPV_AMD_shader_ballot"]);
            }
            Environment::Vulkan => &[
                Kernel,
                Addresses,
                Linkage,
                AtomicStorage,
                SampledRect,
                ImageRect,
                UniformDecoration,
            ],
            Environment::OpenCl => &[Shader],
        };
        require!(
            !matches!(capability, BindlessTextureNV | GraphARM),
            "the module lacks the instruction that {capability:?} needs"
        );
        let implied = requirements::implied(&[capability].into());
        require!(
            !foreign.iter().any(|foreign| implied.contains(foreign)),
            "{environment} does not have the {capability:?} capability"
        );
        let needs_newer_model = capability == VulkanMemoryModel
            || implied.contains(&CooperativeMatrixKHR) && environment == Environment::Vulkan;
        require!(
            !needs_newer_model || self.module.memory_model == MemoryModel::Vulkan,
            "{capability:?} needs the Vulkan memory model"
        );
        self.since(if matches!(capability, ShaderLayer | ShaderViewportIndex) { 5 } else { 0 })
    }

    fn any_of(&self, capabilities: &[Capability]) -> Result<(), Error> {
        require!(
            capabilities.is_empty() || capabilities.iter().any(|&each| self.has(each)),
            "it needs the {:?} capability",
            capabilities[0]
        );
        Ok(())
    }

    /// Requires one of them, if there are any.
    fn extension(&self, names: &[&str]) -> Result<(), Error> {
        match names.last() {
            Some(last) if !names.iter().any(|name| self.module.has_extension(name)) => {
                Err(requirements::missing_extension(last))
            }
            _ => Ok(()),
        }
    }

    fn since(&self, minor: u8) -> Result<(), Error> {
        let version = Version::v1(minor);
        if self.module.version < version {
            return Err(invalid!("it needs SPIR-V {version}").until_later_version());
        }
        Ok(())
    }

    fn until(&self, minor: u8) -> Result<(), Error> {
        let version = Version::v1(minor);
        require!(self.module.version <= version, "it ended with SPIR-V {version}");
        Ok(())
    }
}

/// The minor version of SPIR-V that an extension's "Dependencies" ask for.
fn first_version(extension: &str) -> u8 {
    match extension {
        "SPV_KHR_vulkan_memory_model" | "SPV_QCOM_cooperative_matrix_conversion" => 3,
        "SPV_KHR_workgroup_memory_explicit_layout"
        | "SPV_KHR_opacity_micromap"
        | "SPV_EXT_mesh_shader"
        | "SPV_EXT_shader_invocation_reorder"
        | "SPV_NV_shader_invocation_reorder"
        | "SPV_NV_cluster_acceleration_structure"
        | "SPV_NV_linear_swept_spheres"
        | "SPV_QCOM_image_processing"
        | "SPV_QCOM_image_processing2" => 4,
        _ => 0,
    }
}
