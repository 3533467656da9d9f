//! Declaring images and samplers, and the instructions on them.

use super::Build;
use crate::{Decoration, ImageBinding, ImageDescriptor, ImageType, Op, ScalarType, Type, ValueId};
use spirv::{ImageOperands, StorageClass};

impl ImageBinding {
    /// The type of the variable that it is bound to.
    #[doc(hidden)]
    pub fn handle_type(&self) -> Type {
        match self {
            Self::Storage(image) => Type::Image(ImageType::storage(image)),
            Self::Sampled(image) => Type::Image(ImageType::sampled(image)),
            Self::Combined(image, _) => Type::SampledImage(ImageType::sampled(image)),
            Self::Sampler(_) => Type::Sampler,
        }
    }
}

/// Every writer of code has these.
pub trait BuildImages: Build {
    /// The variable for a descriptor. Load it to get the handle.
    fn image_variable(&mut self, descriptor: &ImageDescriptor) -> ValueId {
        let ty = self.module().types.intern(descriptor.bound.handle_type());
        let variable = self.variable(StorageClass::UniformConstant, ty, None);
        self.module()[variable].decorations =
            Decoration::descriptor(descriptor.set, descriptor.binding);
        variable
    }

    /// `OpSampledImage`, whose result must be used in this block.
    fn with_sampler(&mut self, image: ValueId, sampler: ValueId) -> ValueId {
        self.retyped(Op::SampledImage, &[image, sampler], Type::SampledImage)
    }

    /// `OpImage`.
    fn without_sampler(&mut self, sampled: ValueId) -> ValueId {
        self.retyped(Op::Image, &[sampled], Type::Image)
    }

    /// A read, fetch, sample or gather, which gives four components, or a write. `args` are in the
    /// order of the specification: the handle, the coordinate, and last what `mask` brings.
    fn texel_access(&mut self, op: Op, args: &[ValueId], mask: ImageOperands) -> ValueId {
        let literals = Vec::from_iter((!mask.is_empty()).then_some(mask.bits()));
        if op == Op::ImageWrite {
            return self.effect(op, args, &literals);
        }
        let component = self.texel_component(args[0]);
        let ty = self.module().types.vector(component, 4);
        self.inst(ty, op, args, &literals)
    }

    /// A pointer for atomics, from the image's variable.
    fn texel_pointer(&mut self, variable: ValueId, coordinate: ValueId) -> ValueId {
        let component = self.texel_component(variable);
        let module = self.module();
        let (texel, sample) = (module.types.scalar(component), module.constant(ScalarType::U32, 0));
        let ty = module.types.pointer(StorageClass::Image, texel);
        self.inst(ty, Op::ImageTexelPointer, &[variable, coordinate, sample], &[])
    }

    /// The sides and the layers. A sampled image that is no texel buffer needs a level.
    fn image_size(&mut self, image: ValueId, level: Option<ValueId>) -> ValueId {
        let module = self.module();
        let declared = module.types.image(module[image].ty);
        let count = declared.map_or(1, |image| image.axes() + u32::from(image.arrayed));
        let ty = module.types.vector(ScalarType::U32, count);
        match level {
            Some(level) => self.inst(ty, Op::ImageQuerySizeLod, &[image, level], &[]),
            None => self.inst(ty, Op::ImageQuerySize, &[image], &[]),
        }
    }

    #[doc(hidden)]
    fn texel_component(&mut self, image: ValueId) -> ScalarType {
        let module = self.module();
        module.types.image(module[image].ty).map_or(ScalarType::F32, |image| image.component)
    }

    #[doc(hidden)]
    fn retyped(&mut self, op: Op, args: &[ValueId], wrap: fn(ImageType) -> Type) -> ValueId {
        let module = self.module();
        let ty = module.types.image(module[args[0]].ty).map_or(Type::Void, wrap);
        let ty = module.types.intern(ty);
        self.inst(ty, op, args, &[])
    }
}

impl<T: Build> BuildImages for T {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Builder, EntryPoint, Environment, Feature, Image, ImageDim, LocalSize, Module,
        PipelineStage, Sampler, TexelAccess, Version, read, write,
    };
    use spirv::Capability;

    #[test]
    fn a_sample_that_is_stored_to_an_image_reads_back_with_its_operands() {
        let mut module = Module::new(Environment::Vulkan, Version::v1(3));
        let mut builder = Builder::new(&mut module);
        let image = Image::new(0, "R16_SFLOAT".parse().unwrap(), ImageDim::D1, [4, 1, 1]);
        let bound = [
            ImageBinding::Sampled(image),
            ImageBinding::Sampler(Sampler::default()),
            ImageBinding::Storage(image),
        ];
        let [source, sampler, target] = [0, 1, 2].map(|binding| {
            let descriptor = ImageDescriptor::new(binding, bound[binding as usize]);
            let variable = builder.image_variable(&descriptor);
            builder.load(variable)
        });
        let [zero, one] = [(ScalarType::F32, 0), (ScalarType::signed(32), 1)]
            .map(|(ty, bits)| builder.module.constant(ty, bits));
        let sampled = builder.with_sampler(source, sampler);
        let mask = ImageOperands::GRAD | ImageOperands::CONST_OFFSET;
        let texel = builder.texel_access(
            Op::ImageSampleExplicitLod,
            &[sampled, zero, zero, zero, one],
            mask,
        );
        let width = builder.image_size(source, Some(one));
        builder.texel_access(Op::ImageWrite, &[target, width, texel], ImageOperands::NONE);
        let function = builder.finish();
        module.entry_points.push(EntryPoint {
            name: "main".into(),
            stage: PipelineStage::Compute,
            function,
            local_size: LocalSize::Fixed([1; 3]),
            modes: Vec::new(),
        });
        module.declare_requirements();

        let module = read(&write(&module)).unwrap();
        let mut accesses = module.values.iter().filter_map(|(_, it)| TexelAccess::of(it.inst()?));
        let offset = accesses.next().unwrap().offset.unwrap();
        assert_eq!(module.constant_bits(offset), Some(1));
        assert!(module.required_features().contains(&Feature::Images));
        for needed in [Capability::Image1D, Capability::StorageImageExtendedFormats] {
            assert!(module.capabilities.contains(&needed));
        }
    }
}
