//! What a run binds to a module's images and samplers.
//!
//! An image's texels are the first bytes of a buffer, so whatever holds, compares or reduces buffers
//! does the same for images.

use super::TexelFormat;
use crate::{Bindings, Type};
use serde::{Deserialize, Serialize};
use spirv::Dim;
use std::collections::BTreeMap;

/// An image, a texel buffer or a sampler at a Vulkan binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageDescriptor {
    pub set: u32,
    pub binding: u32,
    /// The place in a descriptor array, or 0.
    pub element: u32,
    pub bound: ImageBinding,
}

/// An image whose `dim` is `Buffer` is bound as a storage or a uniform texel buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ImageBinding {
    Storage(Image),
    Sampled(Image),
    Combined(Image, Sampler),
    Sampler(Sampler),
}

/// Texels with no gaps between them: x runs fastest, then y, z, the face, the layer and the level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// An index into the buffers of the resources.
    pub buffer: usize,
    pub format: TexelFormat,
    pub dim: ImageDim,
    /// Of level 0. It is 1 along an axis that the image lacks.
    pub size: [u32; 3],
    /// Makes it an array: of this many cubes, if it is a cube.
    pub layers: Option<u32>,
    pub levels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ImageDim {
    #[serde(rename = "1d")]
    D1,
    #[serde(rename = "2d")]
    D2,
    #[serde(rename = "3d")]
    D3,
    Cube,
    Buffer,
}

/// As `VkSamplerCreateInfo`. The default is nearest and repeating, over every level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Sampler {
    pub magnify: Filter,
    pub minify: Filter,
    pub mipmap: Filter,
    pub address: [AddressMode; 3],
    pub border: Border,
    pub min_lod: f32,
    pub max_lod: f32,
    /// Coordinates count texels.
    pub unnormalized: bool,
}

/// A sampler whose limits are NaN is refused before it is compared with another.
impl Eq for Sampler {}

/// Numbered as `VkFilter` and `VkSamplerMipmapMode` are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Filter {
    Nearest,
    Linear,
}

/// Numbered as `VkSamplerAddressMode` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AddressMode {
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

/// Numbered as `VkBorderColor` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Border {
    FloatTransparentBlack,
    IntTransparentBlack,
    FloatOpaqueBlack,
    IntOpaqueBlack,
    FloatOpaqueWhite,
    IntOpaqueWhite,
}

impl ImageDescriptor {
    /// In set 0, and in no array.
    pub fn new(binding: u32, bound: ImageBinding) -> Self {
        Self { set: 0, binding, element: 0, bound }
    }
}

impl ImageBinding {
    pub fn image(&self) -> Option<&Image> {
        match self {
            Self::Storage(image) | Self::Sampled(image) | Self::Combined(image, _) => Some(image),
            Self::Sampler(_) => None,
        }
    }

    pub fn image_mut(&mut self) -> Option<&mut Image> {
        match self {
            Self::Storage(image) | Self::Sampled(image) | Self::Combined(image, _) => Some(image),
            Self::Sampler(_) => None,
        }
    }

    pub fn sampler(&self) -> Option<&Sampler> {
        match self {
            Self::Combined(_, sampler) | Self::Sampler(sampler) => Some(sampler),
            Self::Storage(_) | Self::Sampled(_) => None,
        }
    }

    pub fn sampler_mut(&mut self) -> Option<&mut Sampler> {
        match self {
            Self::Combined(_, sampler) | Self::Sampler(sampler) => Some(sampler),
            Self::Storage(_) | Self::Sampled(_) => None,
        }
    }

    pub fn is_storage(&self) -> bool {
        matches!(self, Self::Storage(_))
    }

    /// Its `VkDescriptorType`: the number, and the name with no prefix.
    #[doc(hidden)]
    pub fn descriptor_type(&self) -> (i32, &'static str) {
        match self {
            Self::Sampler(_) => (0, "SAMPLER"),
            Self::Combined(..) => (1, "COMBINED_IMAGE_SAMPLER"),
            Self::Sampled(Image { dim: ImageDim::Buffer, .. }) => (4, "UNIFORM_TEXEL_BUFFER"),
            Self::Storage(Image { dim: ImageDim::Buffer, .. }) => (5, "STORAGE_TEXEL_BUFFER"),
            Self::Sampled(_) => (2, "SAMPLED_IMAGE"),
            Self::Storage(_) => (3, "STORAGE_IMAGE"),
        }
    }

    /// Whether a variable of this type may be bound to it, whatever the formats are. Either half of
    /// a combined descriptor can be used alone.
    #[doc(hidden)]
    pub fn suits(&self, handle: &Type) -> bool {
        let (Type::Image(declared) | Type::SampledImage(declared)) = handle else {
            return self.sampler().is_some();
        };
        let wants_sampler =
            matches!(handle, Type::SampledImage(_)) && declared.dim != Dim::DimBuffer;
        self.is_storage() == declared.is_storage
            && (!wants_sampler || self.sampler().is_some())
            && self.image().is_some_and(|image| {
                image.dim.spirv() == declared.dim && image.layers.is_some() == declared.arrayed
            })
    }

    /// Why Vulkan could not make it.
    #[doc(hidden)]
    pub fn fault(&self) -> Option<&'static str> {
        if let Self::Combined(Image { dim: ImageDim::Buffer, .. }, _) = self {
            return Some("a texel buffer takes no sampler");
        }
        self.image().and_then(Image::fault).or_else(|| self.sampler()?.fault())
    }
}

impl ImageDim {
    #[doc(hidden)]
    pub fn spirv(self) -> Dim {
        match self {
            Self::D1 => Dim::Dim1D,
            Self::D2 => Dim::Dim2D,
            Self::D3 => Dim::Dim3D,
            Self::Cube => Dim::DimCube,
            Self::Buffer => Dim::DimBuffer,
        }
    }

    #[doc(hidden)]
    pub fn of(dim: Dim) -> Option<Self> {
        let all = [Self::D1, Self::D2, Self::D3, Self::Cube, Self::Buffer];
        all.into_iter().find(|each| each.spirv() == dim)
    }

    /// How many of width, height and depth it has.
    pub fn axes(self) -> usize {
        match self {
            Self::D1 | Self::Buffer => 1,
            Self::D2 | Self::Cube => 2,
            Self::D3 => 3,
        }
    }
}

impl Image {
    /// With one level, and no layers.
    pub fn new(buffer: usize, format: TexelFormat, dim: ImageDim, size: [u32; 3]) -> Self {
        Self { buffer, format, dim, size, layers: None, levels: 1 }
    }

    pub fn size_at(&self, level: u32) -> [u32; 3] {
        self.size.map(|side| side.checked_shr(level).unwrap_or(0).max(1))
    }

    /// Its layers, with six for each cube.
    pub fn slices(&self) -> u32 {
        self.layers.unwrap_or(1).saturating_mul(if self.dim == ImageDim::Cube { 6 } else { 1 })
    }

    /// The byte at which a level starts. It saturates.
    pub fn level_start(&self, level: u32) -> usize {
        let slice_bytes = |level| {
            let sides = self.size_at(level).map(|side| side as usize);
            sides.into_iter().fold(self.format.bytes(), usize::saturating_mul)
        };
        let bytes = (0..level.min(u32::BITS)).map(slice_bytes).fold(0, usize::saturating_add);
        bytes.saturating_mul(self.slices() as usize)
    }

    /// How much of its buffer it takes.
    pub fn bytes(&self) -> usize {
        self.level_start(self.levels)
    }

    /// The byte at which a texel starts, if the image has that texel.
    pub fn texel_start(&self, at: [i64; 3], slice: i64, level: u32) -> Option<usize> {
        let sides = self.size_at(level).into_iter().chain([self.slices()]);
        let (mut index, mut stride) = (0usize, 1usize);
        for (coordinate, side) in at.into_iter().chain([slice]).zip(sides) {
            let coordinate = u32::try_from(coordinate).ok().filter(|&found| found < side)?;
            index = index.checked_add(stride.checked_mul(coordinate as usize)?)?;
            stride = stride.saturating_mul(side as usize);
        }
        let start = index.checked_mul(self.format.bytes())?.checked_add(self.level_start(level));
        start.filter(|_| level < self.levels)
    }

    /// The levels of a whole chain, down to one texel.
    pub fn most_levels(&self) -> u32 {
        let longest = self.size.into_iter().fold(1, u32::max);
        if self.dim == ImageDim::Buffer { 1 } else { longest.ilog2() + 1 }
    }

    fn fault(&self) -> Option<&'static str> {
        Some(if self.size.contains(&0) || self.layers == Some(0) || self.levels == 0 {
            "an image has at least one texel, layer and level"
        } else if self.size[self.dim.axes()..].iter().any(|&side| side != 1) {
            "the image has a size along an axis that it lacks"
        } else if self.dim == ImageDim::Cube && self.size[0] != self.size[1] {
            "the faces of a cube are square"
        } else if self.layers.is_some() && matches!(self.dim, ImageDim::D3 | ImageDim::Buffer) {
            "3D images and texel buffers have no layers"
        } else if self.levels > self.most_levels() {
            "the image has more levels than its size allows"
        } else {
            return None;
        })
    }
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            magnify: Filter::Nearest,
            minify: Filter::Nearest,
            mipmap: Filter::Nearest,
            address: [AddressMode::Repeat; 3],
            border: Border::FloatTransparentBlack,
            min_lod: 0.0,
            // `VK_LOD_CLAMP_NONE`.
            max_lod: 1000.0,
            unnormalized: false,
        }
    }
}

impl Sampler {
    /// Whether it may blend texels, which only some formats allow.
    pub fn is_linear(&self) -> bool {
        [self.magnify, self.minify, self.mipmap].contains(&Filter::Linear)
    }

    fn fault(&self) -> Option<&'static str> {
        use AddressMode::{ClampToBorder, ClampToEdge};
        if !(self.min_lod.is_finite() && self.max_lod.is_finite() && self.min_lod <= self.max_lod) {
            return Some("a sampler's least and greatest LOD must be finite, and in that order");
        }
        let is_plain = self.magnify == self.minify
            && self.mipmap == Filter::Nearest
            && [self.min_lod, self.max_lod] == [0.0; 2]
            && self.address[..2].iter().all(|mode| matches!(mode, ClampToEdge | ClampToBorder));
        (self.unnormalized && !is_plain).then_some(
            "a sampler of unnormalized coordinates has one filter, clamps, and keeps its LOD at 0",
        )
    }
}

impl Border {
    pub fn is_integer(self) -> bool {
        self as u32 % 2 == 1
    }

    /// Red, green, blue and alpha, each 0 or 1.
    pub fn colour(self) -> [u8; 4] {
        match self {
            Self::FloatTransparentBlack | Self::IntTransparentBlack => [0; 4],
            Self::FloatOpaqueBlack | Self::IntOpaqueBlack => [0, 0, 0, 1],
            Self::FloatOpaqueWhite | Self::IntOpaqueWhite => [1; 4],
        }
    }
}

impl Bindings {
    /// Each image, once for each time that it is bound.
    pub fn bound_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter_map(|descriptor| descriptor.bound.image())
    }

    /// The images and samplers at each set and binding, in the order of their elements.
    #[doc(hidden)]
    pub fn image_arrays(&self) -> BTreeMap<(u32, u32), Vec<&ImageDescriptor>> {
        let mut arrays = BTreeMap::<_, Vec<_>>::new();
        for descriptor in &self.images {
            arrays.entry((descriptor.set, descriptor.binding)).or_default().push(descriptor);
        }
        arrays.values_mut().for_each(|array| array.sort_by_key(|descriptor| descriptor.element));
        arrays
    }

    /// A device has its own copy of an image, so a write to either that or the buffer misses the other.
    pub(crate) fn splits_a_write(&self) -> bool {
        let mut copies = self.bound_images().filter(|image| image.dim != ImageDim::Buffer);
        let Some(first) = copies.next() else { return false };
        let written = self.writable_buffers();
        let mut only = BTreeMap::new();
        for image in copies.chain([first]).filter(|image| written.contains(&image.buffer)) {
            only.insert(image.buffer, image);
        }
        self.bound_images().any(|image| only.get(&image.buffer).is_some_and(|&one| one != image))
            || self.descriptors.iter().any(|each| only.contains_key(&each.buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_follow_each_other_and_each_holds_every_layer() {
        let format = "R16G16_UINT".parse().unwrap();
        let image =
            Image { layers: Some(3), levels: 3, ..Image::new(0, format, ImageDim::D2, [5, 2, 1]) };
        // Three layers of 5 by 2, of 2 by 1 and of 1 by 1.
        assert_eq!(image.bytes(), (30 + 6 + 3) * 4);
        assert_eq!(image.texel_start([4, 1, 0], 1, 0), Some(19 * 4));
        assert_eq!(image.texel_start([1, 0, 0], 2, 1), Some((30 + 5) * 4));
        for (at, slice, level) in
            [([2, 0, 0], 0, 1), ([-1, 0, 0], 0, 0), ([0; 3], 3, 0), ([0; 3], 0, 3)]
        {
            assert_eq!(image.texel_start(at, slice, level), None);
        }
    }
}
