//! The needs of image types and instructions.

use super::{Need, survey::Survey};
use crate::{Feature, ImageType, Inst, Op, TexelAccess};
use rspirv::dr::Operand;
use spirv::{Capability as C, Dim, ImageFormat, ImageOperands as Mask};

/// What a sampled image of this shape needs, and what a storage image does.
fn shape_capabilities(image: ImageType) -> Option<[C; 2]> {
    match image.dim {
        Dim::Dim1D => Some([C::Sampled1D, C::Image1D]),
        Dim::DimBuffer => Some([C::SampledBuffer, C::ImageBuffer]),
        Dim::DimCube if image.arrayed => Some([C::SampledCubeArray, C::ImageCubeArray]),
        _ => None,
    }
}

impl Survey<'_> {
    pub fn image_type(&mut self, image: ImageType) {
        self.scalar(image.component);
        self.enumerant(&Operand::Dim(image.dim));
        self.enumerant(&Operand::ImageFormat(image.format));
        if let Some(capabilities) = shape_capabilities(image) {
            self.need(Need::Advised(capabilities[usize::from(image.is_storage)]));
        }
        if image.component.bits() == 64 {
            self.any_of(&[C::Int64ImageEXT]);
        }
    }

    pub fn image_operation(&mut self, inst: &Inst) {
        self.feature(Feature::Images);
        self.any_of(inst.op.capabilities());
        let Some(access) = TexelAccess::of(inst) else { return };
        let Some(image) = self.module.types.image(self.module[access.image].ty) else { return };
        if matches!(inst.op, Op::ImageRead | Op::ImageWrite) {
            self.any_of(shape_capabilities(image).map(|[_, storage]| storage).as_slice());
        }
        match (inst.op, image.format) {
            (Op::ImageRead, ImageFormat::Unknown) => {
                self.any_of(&[C::StorageImageReadWithoutFormat])
            }
            (Op::ImageWrite, ImageFormat::Unknown) => {
                self.any_of(&[C::StorageImageWriteWithoutFormat])
            }
            _ => {}
        }
        let mask = access.mask;
        if mask.intersects(Mask::OFFSET | Mask::CONST_OFFSETS) {
            self.any_of(&[C::ImageGatherExtended]);
        }
        // VUID-RuntimeSpirv-Offset-10213.
        if mask.contains(Mask::OFFSET) && inst.op != Op::ImageGather {
            self.feature(Feature::Maintenance8);
        }
        if mask.intersects(Mask::NON_PRIVATE_TEXEL | Mask::VOLATILE_TEXEL) {
            self.any_of(&[C::VulkanMemoryModel]);
        }
        self.ordering(access.scope.as_slice());
        if access.extends_sign().is_some() {
            self.since(4);
        }
        if mask.contains(Mask::NONTEMPORAL) {
            self.since(6);
        }
    }
}
