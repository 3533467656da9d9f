//! What each driver puts around a shader: descriptors, push data and intrinsics of its own.

mod anv;
mod blob;
mod launch;
mod lavapipe;
mod nvk;
mod radv;
mod turnip;

pub use launch::{DriverMemory, Launch};

use crate::{
    Compiled, Result,
    code::{Word, Words},
    lift::{Call, Lifter},
    text::Header,
};

/// The Mesa drivers whose NIR can be lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    Anv,
    Radv,
    Nvk,
    Turnip,
    /// For tests of the lifter. It has no internal representations, but prints under `LP_DEBUG=cs`.
    Lavapipe,
}

impl Driver {
    /// From a `VkDriverId`.
    pub fn from_id(id: i32) -> Option<Self> {
        match id {
            3 => Some(Self::Radv),
            6 => Some(Self::Anv),
            18 => Some(Self::Turnip),
            24 => Some(Self::Nvk),
            _ => None,
        }
    }

    /// The name of the internal representation that holds its last NIR.
    pub fn representation(self) -> &'static str {
        match self {
            Self::Anv | Self::Turnip | Self::Lavapipe => "Final NIR",
            Self::Nvk => "NIR shader",
            Self::Radv => "NIR Shader(s)",
        }
    }
}

pub trait Model {
    /// Lifts an intrinsic that is the driver's own, or that it gives a meaning of its own.
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>>;

    /// The address of the buffer that the first source of `load_ssbo` and its kin stands for.
    fn buffer<'c>(&self, lifter: &Lifter<'c>, handle: &[Word<'c>]) -> Result<Word<'c>>;
}

/// Lays out the driver's memory as its command buffer would.
pub fn model(compiled: &Compiled, header: &Header, launch: &mut Launch) -> Result<Box<dyn Model>> {
    Ok(match compiled.driver {
        Driver::Anv => Box::new(anv::Anv::new(compiled.binary, launch)?),
        Driver::Radv => Box::new(radv::Radv::new(compiled, header, launch)?),
        Driver::Lavapipe => Box::new(lavapipe::Lavapipe::new(launch)),
        Driver::Nvk => Box::new(nvk::Nvk::new(compiled.binary, header, launch)?),
        Driver::Turnip => Box::new(turnip::Turnip::new(compiled.device_name, launch)?),
    })
}
