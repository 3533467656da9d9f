//! What a target can do with each format, and how finely it places a sample.

use super::{Image, ImageBinding, ImageDim, Numeric, TexelFormat};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Numbered as the bits of `VkFormatFeatureFlags` are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageUse {
    Sampled = 0,
    Storage = 1,
    StorageAtomics = 2,
    UniformTexelBuffer = 3,
    StorageTexelBuffer = 4,
    StorageTexelBufferAtomics = 5,
    VertexAttribute = 6,
    ColourAttachment = 7,
    DepthAttachment = 9,
    LinearFilter = 12,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageSupport {
    /// A bit for each [`ImageUse`].
    formats: BTreeMap<TexelFormat, u16>,
    /// `subTexelPrecisionBits`.
    pub sub_texel_bits: u32,
    /// `mipmapPrecisionBits`.
    pub mipmap_bits: u32,
    /// `subPixelPrecisionBits`.
    #[serde(default = "least_bits")]
    pub sub_pixel_bits: u32,
}

fn least_bits() -> u32 {
    4
}

/// No format, and the least precision that Vulkan allows.
impl Default for ImageSupport {
    fn default() -> Self {
        let bits = least_bits();
        Self {
            formats: BTreeMap::new(),
            sub_texel_bits: bits,
            mipmap_bits: bits,
            sub_pixel_bits: bits,
        }
    }
}

impl ImageSupport {
    /// Each use that a format could have.
    pub fn everything() -> Self {
        use ImageUse::*;
        let mut support = Self::default();
        for format in TexelFormat::all() {
            let has_atomics = matches!(format.channels(), [only] if only.bits >= 32);
            let is_integer = matches!(format.numeric(), Numeric::Uint | Numeric::Sint);
            let uses = ImageUse::ALL.into_iter().filter(|each| match each {
                StorageAtomics | StorageTexelBufferAtomics => has_atomics && !format.is_depth(),
                LinearFilter => !is_integer,
                Sampled => true,
                DepthAttachment => format.is_depth(),
                _ => !format.is_depth(),
            });
            support.allow(format, uses);
        }
        support
    }

    pub fn allow(&mut self, format: TexelFormat, uses: impl IntoIterator<Item = ImageUse>) {
        let bits = uses.into_iter().fold(0, |bits, each| bits | 1 << each as u16);
        if bits != 0 {
            *self.formats.entry(format).or_default() |= bits;
        }
    }

    pub fn allows(&self, format: TexelFormat, wanted: ImageUse) -> bool {
        self.formats.get(&format).is_some_and(|bits| bits >> wanted as u16 & 1 == 1)
    }
}

impl ImageUse {
    pub const ALL: [Self; 10] = [
        Self::Sampled,
        Self::Storage,
        Self::StorageAtomics,
        Self::UniformTexelBuffer,
        Self::StorageTexelBuffer,
        Self::StorageTexelBufferAtomics,
        Self::VertexAttribute,
        Self::ColourAttachment,
        Self::DepthAttachment,
        Self::LinearFilter,
    ];

    /// What binding an image in this way needs of its format.
    pub fn of(bound: &ImageBinding) -> Option<Self> {
        Some(match (bound.is_storage(), bound.image()?.dim == ImageDim::Buffer) {
            (true, true) => Self::StorageTexelBuffer,
            (true, false) => Self::Storage,
            (false, true) => Self::UniformTexelBuffer,
            (false, false) => Self::Sampled,
        })
    }

    /// What an atomic on the image needs of its format.
    pub fn of_atomics(image: &Image) -> Self {
        match image.dim {
            ImageDim::Buffer => Self::StorageTexelBufferAtomics,
            _ => Self::StorageAtomics,
        }
    }
}

impl std::fmt::Display for ImageUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Sampled => "sampled images",
            Self::Storage => "storage images",
            Self::StorageAtomics => "atomics on images",
            Self::UniformTexelBuffer => "uniform texel buffers",
            Self::StorageTexelBuffer => "storage texel buffers",
            Self::StorageTexelBufferAtomics => "atomics on texel buffers",
            Self::VertexAttribute => "vertex attributes",
            Self::ColourAttachment => "colour attachments",
            Self::DepthAttachment => "depth attachments",
            Self::LinearFilter => "linear filtering",
        })
    }
}
