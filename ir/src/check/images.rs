//! Images and samplers: SPIR-V 3.3.10, and Vulkan's rules for them.

use super::{
    each_value,
    site::{Site, fits},
    types::holders,
};
use crate::{
    Class::{Float, Int},
    Def, Environment, Error, ImageType, Length, Module, Op, ScalarType, TexelAccess, TexelFormat,
    Type, TypeId,
    error::{invalid, require},
};
use spirv::{Dim, ImageOperands as Mask, StorageClass};
use std::collections::HashSet;

/// VUID-StandaloneSpirv-OpTypeImage-04656 and 09638, Image-04965 and OpTypeSampledImage-06671.
pub(super) fn declared_type(module: &Module, ty: &Type) -> Result<(), Error> {
    if module.environment() == Environment::OpenCl {
        return Err(Error::unsupported("images and samplers in kernels"));
    }
    let (Type::Image(image) | Type::SampledImage(image)) = *ty else { return Ok(()) };
    require!(
        matches!(image.component, ScalarType::F32 | ScalarType::Int { bits: 32 | 64, .. }),
        "its texels must be 32-bit floats, or 32- or 64-bit integers"
    );
    require!(image.depth <= 2 && image.dim != Dim::DimRect, "Vulkan has no such image");
    let stored = TexelFormat::declared_as(image.format).map(TexelFormat::component);
    require!(
        stored.is_none_or(
            |stored| stored.read_as(Some(false)) == image.component.read_as(Some(false))
        ),
        "its format does not go with the type of its texels"
    );
    if let Type::SampledImage(_) = ty {
        require!(!image.is_storage, "a storage image cannot be sampled");
        require!(
            image.dim != Dim::DimBuffer || module.version < crate::Version::v1(6),
            "a texel buffer cannot be sampled since SPIR-V 1.6"
        );
    }
    Ok(())
}

/// A handle comes from its variable, and goes nowhere but to calls and image instructions.
pub(super) fn handles(module: &Module) -> Result<(), Error> {
    let holds = holders(module, Type::is_handle);
    if !holds.contains(&true) {
        return Ok(());
    }
    let is_handle = |value: crate::ValueId| holds[module[value].ty.index()];
    each_value(module, |value| {
        let is_misplaced = match &module[value].def {
            Def::Null | Def::Phi(_) => is_handle(value),
            Def::Inst(inst) if inst.op == Op::Select => is_handle(value),
            Def::Inst(inst) if inst.op == Op::Store => is_handle(inst.args[1]),
            _ => false,
        };
        require!(!is_misplaced, "it cannot take or give an image or a sampler");
        Ok(())
    })?;
    let blocks = module.functions.iter().flat_map(|(_, function)| function.blocks.iter());
    for (_, block) in blocks {
        let mut joined = HashSet::new();
        for &value in &block.body {
            let mut operands = module[value].def.operands().into_iter();
            if operands.any(|it| module[it].op() == Some(Op::SampledImage) && !joined.contains(&it))
            {
                let error = invalid!("it uses an OpSampledImage of another block");
                return Err(super::at_value(module, value, error));
            }
            joined.extend((module[value].op() == Some(Op::SampledImage)).then_some(value));
        }
    }
    Ok(())
}

impl Site<'_> {
    pub fn image(&self) -> Result<(), Error> {
        let (op, types) = (self.inst.op, &self.module.types);
        let first = self.arg(0)?;
        let image = types.image(first).ok_or_else(|| invalid!("expected an image"))?;
        fits(match op {
            _ if op == Op::Image || op.samples() => types[first] == Type::SampledImage(image),
            Op::ImageTexelPointer => {
                types.pointee(first).is_some_and(|to| types[to] == Type::Image(image))
            }
            _ => types[first] == Type::Image(image),
        })?;
        match op {
            Op::SampledImage => {
                // Only the hint of depth may differ.
                let is_joined = matches!(types[self.result], Type::SampledImage(joined)
                    if ImageType { depth: image.depth, ..joined } == image);
                return fits(is_joined && types[self.arg(1)?] == Type::Sampler);
            }
            Op::Image => return fits(types[self.result] == Type::Image(image)),
            _ => {}
        }
        if image.multisampled || crate::ImageDim::of(image.dim).is_none() {
            return Err(Error::unsupported("multisampled images and attachments"));
        }
        match TexelAccess::of(self.inst) {
            Some(access) => self.texel_access(image, &access),
            None => self.query(image),
        }
    }

    fn query(&self, image: ImageType) -> Result<(), Error> {
        let has_levels = !image.is_storage && image.dim != Dim::DimBuffer;
        let sides = image.axes() + u32::from(image.arrayed);
        let (wants_levels, count) = match self.inst.op {
            Op::ImageQuerySize => (false, sides),
            Op::ImageQuerySizeLod => self.integer(1).map(|_| (true, sides))?,
            Op::ImageQueryLevels => (true, 1),
            _ => return Err(invalid!("it has too few operands")),
        };
        require!(has_levels == wants_levels, "it does not take this kind of image");
        fits(self.shape(self.result, Int)?.count == count)
    }

    fn texel_access(&self, image: ImageType, access: &TexelAccess) -> Result<(), Error> {
        let (op, module) = (self.inst.op, self.module);

        let takes_image = match op {
            Op::ImageFetch => !image.is_storage && image.dim != Dim::DimCube,
            Op::ImageGather => matches!(image.dim, Dim::Dim2D | Dim::DimCube),
            Op::ImageSampleExplicitLod | Op::ImageSampleImplicitLod => image.dim != Dim::DimBuffer,
            _ => image.is_storage,
        };
        require!(takes_image, "it does not take this kind of image");
        let coordinate =
            self.shape(module[access.coordinate].ty, if op.samples() { Float } else { Int })?;
        let needed = image.coordinates(op);
        require!(
            coordinate.count == needed || coordinate.count > needed && op != Op::ImageTexelPointer,
            "its coordinate must have {needed} components"
        );
        self.image_operands(image, access)?;
        let third = access.third.unwrap_or(access.coordinate);
        match op {
            Op::ImageWrite => {
                let texel = self.any_shape(module[third].ty)?;
                let stored = TexelFormat::declared_as(image.format);
                require!(
                    stored.is_none_or(|format| format.channels().len() <= texel.count as usize),
                    "its texel has fewer components than the format"
                );
                fits(texel.scalar == image.component)
            }
            Op::ImageTexelPointer => {
                require!(module.constant_bits(third) == Some(0), "its sample must be 0");
                let stored = TexelFormat::declared_as(image.format).map(TexelFormat::channels);
                require!(
                    matches!(stored, Some([only]) if only.bits >= 32),
                    "atomics need a format with one component of 32 or 64 bits"
                );
                let (class, pointee) = self.pointer(self.result)?;
                let pointee = pointee.and_then(|pointee| module.types.shape(pointee));
                fits(class == StorageClass::Image && pointee == Some((image.component, 1)))
            }
            _ => {
                if op == Op::ImageGather {
                    self.sized(module[third].ty, Int, 32, 1)?;
                    require!(module[third].def.is_constant(), "its component must be a constant");
                }
                fits(module.types.shape(self.result) == Some((image.component, 4)))
            }
        }
    }

    /// SPIR-V 3.2.13.
    fn image_operands(&self, image: ImageType, access: &TexelAccess) -> Result<(), Error> {
        let (op, mask, module) = (self.inst.op, access.mask, self.module);
        let has_vendor_lod = mask.contains(Mask::LOD)
            && module.capabilities.iter().any(|each| {
                use spirv::Capability::{ImageGatherBiasLodAMD, ImageReadWriteLodAMD};
                matches!(each, ImageGatherBiasLodAMD | ImageReadWriteLodAMD)
            });
        let offsets = Mask::CONST_OFFSET | Mask::OFFSET;
        let allowed = match op {
            Op::ImageRead => Mask::MAKE_TEXEL_VISIBLE,
            Op::ImageWrite => Mask::MAKE_TEXEL_AVAILABLE,
            Op::ImageFetch if image.dim == Dim::DimBuffer => offsets,
            Op::ImageFetch => offsets | Mask::LOD,
            Op::ImageGather => offsets | Mask::CONST_OFFSETS,
            Op::ImageSampleImplicitLod => offsets | Mask::BIAS,
            _ => offsets | Mask::LOD | Mask::GRAD,
        };
        let anywhere = Mask::NON_PRIVATE_TEXEL
            | Mask::VOLATILE_TEXEL
            | Mask::SIGN_EXTEND
            | Mask::ZERO_EXTEND
            | Mask::NONTEMPORAL;
        let rest = mask - allowed - anywhere;
        if rest.intersects(Mask::MIN_LOD | Mask::OFFSETS | Mask::BIAS)
            || has_vendor_lod && rest.contains(Mask::LOD)
        {
            return Err(Error::unsupported("this image operand"));
        }
        require!(rest.is_empty(), "it cannot have this image operand");
        let count = |among: Mask| (mask & among).bits().count_ones();
        require!(
            count(offsets | Mask::CONST_OFFSETS) <= u32::from(image.dim != Dim::DimCube),
            "it takes one kind of offset at most, and none on a cube"
        );
        require!(
            op != Op::ImageSampleExplicitLod || count(Mask::LOD | Mask::GRAD) == 1,
            "it needs either Lod or Grad"
        );
        require!(
            count(Mask::SIGN_EXTEND | Mask::ZERO_EXTEND)
                <= u32::from(image.component.class() == Int),
            "only integers are extended, and in one way"
        );
        if let Some(lod) = access.lod {
            self.scalar(module[lod].ty, if op == Op::ImageFetch { Int } else { Float })?;
        }
        for gradient in access.gradients.into_iter().flatten() {
            let axes = image.axes() + u32::from(image.dim == Dim::DimCube);
            fits(self.shape(module[gradient].ty, Float)?.count == axes)?;
        }
        if let Some(offset) = access.offset {
            fits(self.shape(module[offset].ty, Int)?.count == image.axes())?;
        }
        if let Some(offsets) = access.offsets {
            fits(self.four_pairs(module[offsets].ty))?;
        }
        let fixed = access.offsets.or(access.offset.filter(|_| !mask.contains(Mask::OFFSET)));
        require!(fixed.is_none_or(|it| module[it].def.is_constant()), "its offset is no constant");
        if access.scope.is_some() {
            require!(mask.contains(Mask::NON_PRIVATE_TEXEL), "it needs NonPrivateTexel");
            self.scope(self.inst.args.len() - 1)?;
        }
        Ok(())
    }

    fn four_pairs(&self, ty: TypeId) -> bool {
        matches!(self.module.types[ty], Type::Array { element, length: Length::Fixed(4), .. }
            if self.shape(element, Int).is_ok_and(|pair| pair.count == 2))
    }
}
