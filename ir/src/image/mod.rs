//! Images and samplers: their types and instructions in a module, and what a run binds to them.

mod format;
mod resource;
mod support;

pub use format::{Channel, Numeric, TexelFormat};
pub use resource::{
    AddressMode, Border, Filter, Image, ImageBinding, ImageDescriptor, ImageDim, Sampler,
};
pub use support::{ImageSupport, ImageUse};

use crate::{Inst, Op, ScalarType, Type, TypeId, Types, ValueId};
use spirv::{Dim, ImageFormat, ImageOperands};

/// The operands of `OpTypeImage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageType {
    /// What its texels are read and written as.
    pub component: ScalarType,
    pub dim: Dim,
    /// Vulkan ignores it, but it tells types apart.
    pub depth: u32,
    pub arrayed: bool,
    pub multisampled: bool,
    /// It is read and written with no sampler.
    pub is_storage: bool,
    pub format: ImageFormat,
}

impl ImageType {
    /// The type through which a shader samples or fetches the image.
    pub fn sampled(image: &Image) -> Self {
        Self {
            component: image.format.component(),
            dim: image.dim.spirv(),
            depth: 0,
            arrayed: image.layers.is_some(),
            multisampled: false,
            is_storage: false,
            format: ImageFormat::Unknown,
        }
    }

    /// The type through which a shader reads and writes the image.
    pub fn storage(image: &Image) -> Self {
        Self { is_storage: true, format: image.format.spirv(), ..Self::sampled(image) }
    }

    /// How many coordinates place a texel within a layer or a face.
    pub fn axes(self) -> u32 {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        }
    }

    /// How many components of its coordinate this operation reads. A cube is sampled by a
    /// direction, and read by a face, which is counted on through its layers.
    pub fn coordinates(self, op: Op) -> u32 {
        match self.dim {
            Dim::DimCube if op.samples() => 3 + u32::from(self.arrayed),
            Dim::DimCube => 3,
            _ => self.axes() + u32::from(self.arrayed),
        }
    }
}

impl Type {
    /// A handle in words, such as "a 2D storage image".
    #[doc(hidden)]
    pub fn handle_name(&self) -> String {
        let (Self::Image(image) | Self::SampledImage(image)) = self else {
            return "a sampler".into();
        };
        let shape = format!("{:?}", image.dim).replace("Dim", "").replace("Cube", "cube");
        let (kind, buffer) =
            if image.is_storage { ("storage", "storage") } else { ("sampled", "uniform") };
        let layers = if image.arrayed { " with layers" } else { "" };
        match self {
            _ if image.dim == Dim::DimBuffer => format!("a {buffer} texel buffer"),
            Self::SampledImage(_) => format!("a {shape} image{layers} and its sampler"),
            _ => format!("a {shape} {kind} image{layers}"),
        }
    }

    /// Whether it is an image, a sampler, or the two together.
    pub fn is_handle(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Sampler | Self::SampledImage(_))
    }
}

impl Types {
    /// The image of an image, of a sampled image, or of a pointer to either.
    pub fn image(&self, ty: TypeId) -> Option<ImageType> {
        match self[self.pointee(ty).unwrap_or(ty)] {
            Type::Image(image) | Type::SampledImage(image) => Some(image),
            _ => None,
        }
    }

    /// The handle that a type is, or is an array of.
    pub fn handle(&self, ty: TypeId) -> Option<&Type> {
        let one = if let Type::Array { element, .. } = self[ty] { element } else { ty };
        Some(&self[one]).filter(|one| one.is_handle())
    }
}

/// The operands of an instruction that reaches texels, by name.
#[derive(Clone, Copy, Debug)]
pub struct TexelAccess {
    /// An image, a sampled image, or for `OpImageTexelPointer` a pointer to an image.
    pub image: ValueId,
    pub coordinate: ValueId,
    /// The texel of a write, the component of a gather, or the sample of a texel pointer.
    pub third: Option<ValueId>,
    pub mask: ImageOperands,
    pub lod: Option<ValueId>,
    pub gradients: Option<[ValueId; 2]>,
    /// `ConstOffset` or `Offset`.
    pub offset: Option<ValueId>,
    /// `ConstOffsets`: one for each texel of a gather.
    pub offsets: Option<ValueId>,
    /// Of `MakeTexelAvailable` or `MakeTexelVisible`.
    pub scope: Option<ValueId>,
}

impl TexelAccess {
    /// `None` for any other instruction, and for one that lacks an operand.
    pub fn of(inst: &Inst) -> Option<Self> {
        use ImageOperands as Mask;
        let has_third = match inst.op {
            Op::ImageRead
            | Op::ImageFetch
            | Op::ImageSampleExplicitLod
            | Op::ImageSampleImplicitLod => false,
            Op::ImageWrite | Op::ImageGather | Op::ImageTexelPointer => true,
            _ => return None,
        };
        let mask = Mask::from_bits_retain(inst.literals.first().copied().unwrap_or(0));
        let mut args = inst.args.iter().copied();
        let (image, coordinate) = (args.next()?, args.next()?);
        let mut next = |is_there: bool| if is_there { args.next().map(Some) } else { Some(None) };
        let third = next(has_third)?;
        // In the order of their bits.
        let mut brought = |flag| next(mask.contains(flag));
        brought(Mask::BIAS)?;
        let lod = brought(Mask::LOD)?;
        let gradients = brought(Mask::GRAD)?.zip(brought(Mask::GRAD)?).map(Into::into);
        let offset = brought(Mask::CONST_OFFSET)?.or(brought(Mask::OFFSET)?);
        let offsets = brought(Mask::CONST_OFFSETS)?;
        brought(Mask::SAMPLE)?;
        brought(Mask::MIN_LOD)?;
        let scope = brought(Mask::MAKE_TEXEL_AVAILABLE)?.or(brought(Mask::MAKE_TEXEL_VISIBLE)?);
        Some(Self { image, coordinate, third, mask, lod, gradients, offset, offsets, scope })
    }

    /// Whether integer texels are signed, if `SignExtend` or `ZeroExtend` says so.
    pub fn extends_sign(&self) -> Option<bool> {
        let says = self.mask.intersects(ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND);
        says.then(|| self.mask.contains(ImageOperands::SIGN_EXTEND))
    }
}
