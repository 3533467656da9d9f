//! wgpu's translator, from SPIR-V to SPIR-V.

#[cfg(feature = "naga")]
pub(super) mod linked;
#[cfg(feature = "naga")]
pub(super) mod texts;

use super::{kind::KnownKind, probe, worker::Description};
use assay_ir::Features;

/// naga does not export its version, so the manifest pins this one.
pub(crate) const VERSION: &str = "31.0.1";

pub(super) fn describe() -> Description {
    Description { name: "naga".into(), version: VERSION.into(), ..Description::default() }
}

pub(super) fn features(send: probe::Send) -> anyhow::Result<Vec<Features>> {
    probe::tool(KnownKind::Naga.behaviour().probed, probe::Manner::Singly, send)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_the_one_that_is_linked() {
        let pin = format!("naga = {{ version = \"={}\"", super::VERSION);
        assert!(include_str!("../../../../Cargo.toml").contains(&pin));
    }
}
