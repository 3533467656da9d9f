//! The kinds of target that `--target` can name, and how each behaves.

use crate::{command, function, spirv_link, spirv_opt};
use anyhow::ensure;
use assay_ir::Environment;
use assay_oracle::target::{Behaviour, Role, TargetInfo, TargetKind};
use serde::{Deserialize, Deserializer};

pub const SELECTOR_HELP: &str = "A compiler to test; may be repeated: builtin[:FAULT,...], naga, \
    spirv-opt[:PATH], spirv-link[:PATH], 'cmd:TOOL {in} {out}', \
    the chains spirv-cross, llvm-spirv, naga-wgsl and naga-glsl (each [:FOLDER]), \
    vulkan[:NAME|ICD.json], opencl[:NAME|FILE.icd], opengl[:NAME|EGL-VENDOR.json], \
    reference, or a name from the config";

/// Its name starts a selector, and is the [`TargetKind`] that runs record.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum KnownKind {
    Builtin,
    Naga,
    SpirvOpt,
    SpirvLink,
    Cmd,
    Chain,
    Vulkan,
    #[strum(serialize = "opencl")]
    OpenCl,
    Opengl,
    Reference,
}

impl KnownKind {
    pub fn of(info: &TargetInfo) -> Option<Self> {
        info.kind.name().parse().ok()
    }

    /// Whether this build has it. Where one can be left out, a cargo feature has its name.
    pub fn is_built(self) -> bool {
        let optional = [
            (Self::Naga, cfg!(feature = "naga")),
            (Self::OpenCl, cfg!(feature = "opencl")),
            (Self::Opengl, cfg!(feature = "opengl")),
            (Self::Vulkan, cfg!(feature = "vulkan")),
        ];
        !optional.contains(&(self, false))
    }

    pub fn ensure_built(self) -> anyhow::Result<()> {
        ensure!(
            self.is_built(),
            "this spirv-assay was built without {self}: build it with `--features {self}`"
        );
        Ok(())
    }

    /// A target of this kind, with the kind's name for its label and selector.
    pub fn info(self) -> TargetInfo {
        let (name, behaviour) = (self.to_string(), self.behaviour());
        let mut info = TargetInfo::new(&name, behaviour.role, Vec::new());
        (info.kind, info.behaviour) = (TargetKind::new(&name), behaviour);
        info
    }

    pub fn behaviour(self) -> Behaviour {
        const BOTH: &[Environment] = &[Environment::Vulkan, Environment::OpenCl];
        let mut behaviour = Behaviour::new(match self {
            Self::Builtin | Self::Vulkan | Self::OpenCl | Self::Opengl => Role::Driver,
            Self::Naga | Self::SpirvOpt | Self::SpirvLink | Self::Cmd | Self::Chain => Role::Tool,
            Self::Reference => Role::Interpreter,
        });
        match self {
            Self::Builtin => {
                behaviour.is_in_process = true;
                behaviour.is_known_by_selector = true;
            }
            Self::Naga => behaviour.probed = &[Environment::Vulkan],
            Self::SpirvOpt => {
                behaviour.probed = BOTH;
                behaviour.pass_lists = Some(&spirv_opt::Passes);
                behaviour.repro_command = Some(spirv_opt::repro_command);
            }
            Self::SpirvLink => {
                behaviour.probed = &[Environment::OpenCl];
                behaviour.repro_command = Some(spirv_link::repro_command);
            }
            Self::Cmd => {
                behaviour.probed = BOTH;
                behaviour.is_known_by_selector = true;
                behaviour.has_hidden_inputs = true;
                behaviour.repro_command = Some(command::repro_command);
            }
            Self::Chain => (behaviour.probed, behaviour.has_hidden_inputs) = (BOTH, true),
            Self::Vulkan | Self::OpenCl | Self::Opengl => behaviour.is_device = true,
            Self::Reference => {}
        }
        behaviour
    }
}

/// Reads a target from a stored file, and gives it back the behaviour of its kind.
pub fn deserialize_info<'de, D: Deserializer<'de>>(stored: D) -> Result<TargetInfo, D::Error> {
    let mut info = TargetInfo::deserialize(stored)?;
    let of_function = (info.kind.name() == function::KIND).then(function::behaviour);
    info.behaviour =
        KnownKind::of(&info).map(KnownKind::behaviour).or(of_function).unwrap_or_default();
    Ok(info)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use strum::VariantNames;

    #[test]
    fn a_stored_target_behaves_as_its_kind_does_and_is_stored_again_unchanged() {
        let read = |kind: &str| {
            let stored = json!({
                "label": "a", "kind": kind, "selector": "b", "name": "c", "version": "d",
                "library": null, "environment": {}, "features": [],
            });
            let info = deserialize_info(&stored).unwrap();
            assert_eq!(serde_json::to_value(&info).unwrap(), stored);
            info.behaviour
        };
        assert!(read("builtin").is_in_process);
        assert_eq!(read("naga").probed, [Environment::Vulkan]);
        assert!(read("spirv-opt").pass_lists.is_some());
        assert!(read("cmd").has_hidden_inputs);
        assert!(read("vulkan").is_device && read("opencl").is_device);
        assert_eq!(read("reference").role, Role::Interpreter);
        assert!(!read("custom").is_device);
    }

    #[test]
    fn the_help_names_every_kind() {
        assert!(KnownKind::VARIANTS.iter().all(|name| SELECTOR_HELP.contains(name)));
    }
}
