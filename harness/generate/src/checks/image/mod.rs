//! Images, texel buffers and samplers. Each check binds an image of its own.

mod bounds;
mod narrow;
mod sampling;
mod texels;

pub use narrow::Consumer;

use crate::{
    config::image as config, dice::Dice, expression::require, interface::pack_bits,
    program::Generator, shape::Shape, support::Support, values::Domain,
};
use assay_ir::{
    AtomicKind, Build, BuildImages, Feature, FloatFormat, Image, ImageBinding, ImageDescriptor,
    ImageDim, ImageUse, Numeric, Op, Region, Sampler, ScalarType, TexelFormat, ValueId,
    spirv::{Capability, ImageFormat},
};
use assay_oracle::usage::{is_typeless, signless};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Buffers have set 0.
const SET: u32 = 1;

/// An image with its variables.
#[derive(Clone, Copy)]
struct Bound {
    image: Image,
    variable: ValueId,
    /// If the sampler has a descriptor of its own.
    sampler: Option<ValueId>,
    is_combined: bool,
}

impl Support<'_> {
    /// Whether the operation can work on an image of this format and shape.
    fn has_image(self, op: Op, format: TexelFormat, dim: ImageDim) -> bool {
        use {Capability as C, ImageUse::*};
        let (is_buffer, is_storage) = (dim == ImageDim::Buffer, is_storage(op));
        let wanted = match (is_storage, is_buffer) {
            (_, true) if op == Op::ImageTexelPointer => StorageTexelBufferAtomics,
            _ if op == Op::ImageTexelPointer => StorageAtomics,
            (true, true) => StorageTexelBuffer,
            (true, false) => Storage,
            (false, true) => UniformTexelBuffer,
            (false, false) => Sampled,
        };
        let has_shape = match (dim, op) {
            (ImageDim::D1 | ImageDim::D3 | ImageDim::Buffer, Op::ImageGather)
            | (ImageDim::Cube, Op::ImageFetch) => false,
            (ImageDim::Buffer, _) => {
                (is_storage || op == Op::ImageFetch)
                    && self.can(if is_storage { C::ImageBuffer } else { C::SampledBuffer })
            }
            (ImageDim::D1, _) => self.can(if is_storage { C::Image1D } else { C::Sampled1D }),
            _ => true,
        };
        let component = format.component();
        let is_declarable =
            format.spirv() != ImageFormat::Unknown && self.can(C::StorageImageExtendedFormats);
        let kind =
            AtomicKind::of(Op::AtomicExchange, component).filter(|_| op == Op::ImageTexelPointer);
        has_shape
            && self.features.images.allows(format, wanted)
            && kind.is_none_or(|kind| self.has(Feature::ImageAtomic(kind)))
            && (is_declarable || !is_storage)
            && (component.bits() == 32 || self.has_type(component) && self.can(C::Int64ImageEXT))
            // No rule bounds its conversion.
            && format.numeric() != Numeric::Srgb
    }

    /// Whether the operation can work on texels of this type.
    pub fn has_texels(self, op: Op, scalar: ScalarType) -> bool {
        let mut formats = TexelFormat::common().filter(|it| signless(it.component()) == scalar);
        is_typeless(op) || formats.any(|format| self.has_image(op, format, ImageDim::D2))
    }
}

fn is_storage(op: Op) -> bool {
    matches!(op, Op::ImageRead | Op::ImageWrite | Op::ImageTexelPointer)
}

fn is_integer(format: TexelFormat) -> bool {
    matches!(format.numeric(), Numeric::Uint | Numeric::Sint)
}

fn describe(op: Op, image: &Image) -> String {
    format!("{} of {:?} {}", op.row().name, image.dim, image.format)
}

impl Generator<'_> {
    /// Draws the format and shape of an image for this operation. It has no buffer yet.
    fn draw_image(&mut self, op: Op) -> Option<Image> {
        let (support, bound) = (self.support, &self.run.bindings.images);
        let stored = bound.iter().filter(|it| it.bound.is_storage()).count();
        require(support.offers(op) && bound.len() < config::MOST_DESCRIPTORS)?;
        require(!is_storage(op) || stored < config::MOST_STORAGE_IMAGES)?;
        let aimed = self.swarm.aimed_use(op).map(|usage| usage.ty);
        let has = |format: TexelFormat, dim| {
            support.has_image(op, format, dim)
                && aimed.is_none_or(|ty| ty == signless(format.component()))
        };
        let dim = self
            .dice
            .weighted_where(config::DIMS, |dim| TexelFormat::common().any(|it| has(it, dim)))?;
        let weight = |format: TexelFormat| match format.channels()[0].bits {
            32 => config::WORD_FORMAT,
            _ => 1,
        };
        let formats = Vec::from_iter(TexelFormat::common().map(|format| (format, weight(format))));
        let format = self.dice.weighted_where(&formats, |format| has(format, dim))?;
        let samples = matches!(op, Op::ImageSampleExplicitLod | Op::ImageGather);
        let mut size = [1; 3];
        for side in &mut size[..dim.axes()] {
            *side = self.dice.pick(if samples { config::SAMPLED_SIDES } else { config::SIDES });
        }
        if dim == ImageDim::Cube {
            size[1] = size[0];
        }
        let mut image = Image::new(0, format, dim, size);
        let cube_arrays =
            if is_storage(op) { Capability::ImageCubeArray } else { Capability::SampledCubeArray };
        let may_layer = matches!(dim, ImageDim::D1 | ImageDim::D2)
            || dim == ImageDim::Cube && support.can(cube_arrays);
        if may_layer && self.dice.chance(config::LAYERED) {
            image.layers = Some(self.dice.within(config::LAYERS));
        }
        if !is_storage(op) && self.dice.chance(config::MIPMAPPED) {
            image.levels = self.dice.within(1..=image.most_levels());
        }
        Some(image)
    }

    /// Gives an image its texels, and the module its variables.
    fn bind_image(&mut self, op: Op, mut image: Image, sampler: Sampler) -> Bound {
        let region = self.random_buffer(image.bytes().next_multiple_of(4));
        image.buffer = region.buffer;
        self.fill_with_floats(image.format, region);
        let samples = matches!(op, Op::ImageSampleExplicitLod | Op::ImageGather);
        let may_combine = !is_storage(op)
            && image.dim != ImageDim::Buffer
            && self.support.offers(Op::Image)
            && self.support.features.takes(assay_ir::Construct::CombinedSampler);
        let is_combined = may_combine
            && match self.swarm.aimed_among(&[Op::Image, Op::SampledImage]) {
                Some(aimed) => aimed == Op::Image,
                None => self.dice.coin() || !self.support.offers(Op::SampledImage),
            };
        let variable = self.bind_handle(match op {
            _ if is_storage(op) => ImageBinding::Storage(image),
            _ if is_combined => ImageBinding::Combined(image, sampler),
            _ => ImageBinding::Sampled(image),
        });
        let sampler =
            (samples && !is_combined).then(|| self.bind_handle(ImageBinding::Sampler(sampler)));
        Bound { image, variable, sampler, is_combined }
    }

    /// Random bits would mostly be floats that no 16-bit float is near.
    fn fill_with_floats(&mut self, format: TexelFormat, region: Region) {
        let element = Shape::scalar(format.element());
        if element.format().is_some() {
            let domain = self.dice.pick(&[Domain::ToFloat(FloatFormat::F16), Domain::Moderate]);
            let bits = self.draw_bits(element, domain, (region.length / element.stride()) as u32);
            self.bytes_of(region).copy_from_slice(&pack_bits(element, &bits));
        }
    }

    fn bind_handle(&mut self, bound: ImageBinding) -> ValueId {
        let mut descriptor = ImageDescriptor::new(self.run.bindings.images.len() as u32, bound);
        descriptor.set = SET;
        self.run.bindings.images.push(descriptor);
        self.image_variable(&descriptor)
    }

    /// The image alone, for any instruction that takes no sampler.
    fn plain_handle(&mut self, bound: Bound) -> ValueId {
        let handle = self.load(bound.variable);
        if bound.is_combined { self.without_sampler(handle) } else { handle }
    }

    /// Draws one thing for all invocations, or one for each.
    fn for_lanes<T>(&mut self, mut draw: impl FnMut(&mut Xoshiro256PlusPlus) -> T) -> Vec<T> {
        let count = if self.dice.chance(config::SAME_TEXEL) { 1 } else { self.grid.invocations() };
        let mut dice = self.dice.fork();
        (0..count).map(|_| draw(&mut dice)).collect()
    }

    /// A value that has these bits: those of each invocation in turn, or of all.
    fn input_of(&mut self, shape: Shape, bits: &[u64]) -> ValueId {
        let bits = Vec::from_iter(bits.iter().map(|bits| bits & shape.scalar.mask()));
        let first = &bits[..shape.components()];
        if bits.chunks(first.len()).any(|each| each != first) {
            return self.lane_input(shape, &bits);
        }
        let may_be_constant =
            first.iter().all(|&bits| self.support.takes_constant(shape.scalar, bits));
        match may_be_constant && self.dice.coin() {
            true => self.constant(shape, first),
            false => self.uniform_input(shape, first),
        }
    }

    /// A constant offset of at most this many texels along each axis.
    fn draw_offset(&mut self, axes: usize, reach: u32) -> (Vec<i64>, ValueId) {
        let draw = |_| (i64::from(self.dice.within(0..=2 * reach)) - i64::from(reach)).min(7);
        let offset = Vec::from_iter((0..axes).map(draw));
        let bits = Vec::from_iter(offset.iter().map(|&side| u64::from(side as u32)));
        (offset, self.constant(Shape::vector(ScalarType::signed(32), axes as u32), &bits))
    }

    /// The size of an image at some level, or how many levels it has.
    pub(super) fn image_query_check(&mut self) -> Option<String> {
        let queries = [Op::ImageQuerySize, Op::ImageQuerySizeLod, Op::ImageQueryLevels];
        let op = self.swarm.pick_op(&mut self.dice, &queries, |op| self.support.offers(op))?;
        let access =
            if op == Op::ImageQuerySize { Op::ImageRead } else { Op::ImageSampleExplicitLod };
        let image = self.draw_image(access)?;
        let bound = self.bind_image(
            if is_storage(access) { access } else { Op::ImageFetch },
            image,
            Sampler::default(),
        );
        let levels = self.for_lanes(|dice| dice.below(image.levels as usize) as i64);
        let level = (op == Op::ImageQuerySizeLod).then(|| self.integers(1, &levels));
        let handle = self.plain_handle(bound);
        let answer = match op {
            Op::ImageQueryLevels => self.op(op, Shape::U32, &[handle]),
            _ => self.image_size(handle, level),
        };
        self.output_exact(answer);
        Some(describe(op, &image))
    }
}
