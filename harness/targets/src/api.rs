//! The interfaces through which a driver is reached.

use crate::kind::KnownKind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Api {
    Vulkan,
    OpenCl,
    Opengl,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Vulkan, Self::OpenCl, Self::Opengl];

    pub fn kind(self) -> KnownKind {
        match self {
            Self::Vulkan => KnownKind::Vulkan,
            Self::OpenCl => KnownKind::OpenCl,
            Self::Opengl => KnownKind::Opengl,
        }
    }
}

/// As it starts a selector.
impl std::fmt::Display for Api {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind().fmt(f)
    }
}
