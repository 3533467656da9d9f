//! Nearest samples and gathers, at places where only one choice of texels is allowed.

use super::{Bound, describe, is_integer};
use crate::{config::image as config, dice::Dice, program::Generator, shape::Shape};
use assay_ir::{
    AddressMode, Border, Build, BuildImages, Def, Feature, Image, ImageDim, Op, Sampler,
    ScalarType, ValueId,
    spirv::{Capability, ImageOperands as Mask},
};

/// A coordinate near the middle of a texel, or for a gather near its far corner. A cube's is a direction.
fn position(
    dice: &mut impl Dice,
    op: Op,
    image: &Image,
    sampler: &Sampler,
    level: u32,
) -> Vec<f64> {
    let (is_gather, is_cube) = (op == Op::ImageGather, image.dim == ImageDim::Cube);
    let along = |side: u32| {
        let texel = match is_cube || dice.coin() {
            true => dice.below((side - u32::from(is_gather && is_cube)) as usize) as f64,
            false => dice.below(5 * side as usize) as f64 - f64::from(2 * side),
        };
        let texels = texel + if is_gather { 1.0 } else { 0.5 } + dice.pick(&[0.0, 0.125, -0.125]);
        if sampler.unnormalized { texels } else { texels / f64::from(side) }
    };
    let mut at = Vec::from_iter(image.size_at(level).into_iter().take(image.dim.axes()).map(along));
    if is_cube {
        // The inverse of Vulkan's "Cube Map Face Selection".
        let [s, t] = [at[0], at[1]].map(|at| 2.0 * at - 1.0);
        let faces = [
            [1.0, -t, -s],
            [-1.0, -t, s],
            [s, 1.0, t],
            [s, -1.0, -t],
            [s, -t, 1.0],
            [-s, -t, -1.0],
        ];
        let length = dice.pick(&[1.0, 2.0, 0.25]);
        at = dice.pick(&faces).map(|part| part * length).into();
    }
    // A layer that is not there is clamped.
    at.extend(image.layers.map(|layers| f64::from(dice.within(0..=layers + 1)) - 1.0));
    at
}

impl Generator<'_> {
    pub(in crate::checks) fn sample_check(&mut self, op: Op) -> Option<String> {
        let image = self.draw_image(op)?;
        let sampler = self.draw_sampler(op, &image);
        let bound = self.bind_image(op, image, sampler);
        for _ in 0..self.dice.within(config::ACCESSES) {
            let one_lod = self.dice.coin().then(|| self.dice.within(0..=image.levels));
            let places = self.for_lanes(|dice| {
                let lod = match op == Op::ImageGather || sampler.unnormalized {
                    true => 0,
                    false => one_lod.unwrap_or_else(|| dice.within(0..=image.levels)),
                };
                let clamped = (lod as f32).clamp(sampler.min_lod, sampler.max_lod) as u32;
                (
                    position(dice, op, &image, &sampler, clamped.min(image.levels - 1)),
                    f64::from(lod),
                )
            });
            let (at, lods): (Vec<_>, Vec<_>) = places.into_iter().unzip();
            let (coordinate, component) =
                (self.floats(at[0].len(), &at.concat()), self.dice.weighted(config::COMPONENTS));
            let (mask, third) = match op {
                Op::ImageGather => (Mask::NONE, self.word(component)),
                _ => (Mask::LOD, self.floats(1, &lods)),
            };
            let (offsets, offset) = self.sample_offset(op, &image, &sampler).unzip();
            let args = [self.sampled_handle(bound), coordinate, third].into_iter().chain(offset);
            let texel =
                self.texel_access(op, &Vec::from_iter(args), mask | offsets.unwrap_or(Mask::NONE));
            self.consume(texel);
        }
        Some(describe(op, &image))
    }

    fn draw_sampler(&mut self, op: Op, image: &Image) -> Sampler {
        let mut sampler = Sampler::default();
        let is_flat = matches!(image.dim, ImageDim::D1 | ImageDim::D2) && image.layers.is_none();
        sampler.unnormalized = op != Op::ImageGather
            && is_flat
            && image.levels == 1
            && self.dice.chance(config::UNNORMALIZED);
        let may_use = |mode| match mode {
            AddressMode::ClampToEdge => true,
            // No border colour has 64 bits.
            AddressMode::ClampToBorder => image.format.component().bits() == 32,
            AddressMode::MirrorClampToEdge if !self.support.has(Feature::MirrorClampToEdge) => {
                false
            }
            _ => !sampler.unnormalized,
        };
        sampler.address = [(); 3].map(|()| {
            self.dice.pick_where(config::ADDRESS_MODES, may_use).unwrap_or(AddressMode::ClampToEdge)
        });
        let fits = |border: Border| border.is_integer() == is_integer(image.format);
        sampler.border = self.dice.pick_where(config::BORDERS, fits).unwrap_or(sampler.border);
        if sampler.unnormalized {
            sampler.max_lod = 0.0;
        } else if op != Op::ImageGather && self.dice.chance(config::CLAMPED_LOD) {
            let least = self.dice.within(0..=image.levels - 1);
            (sampler.min_lod, sampler.max_lod) =
                (least as f32, self.dice.within(least..=image.levels) as f32);
        }
        sampler
    }

    /// At times one offset, or for a gather one that is no constant or one for each texel.
    fn sample_offset(
        &mut self,
        op: Op,
        image: &Image,
        sampler: &Sampler,
    ) -> Option<(Mask, ValueId)> {
        let axes = image.dim.axes();
        // A mirrored offset must be less than the side.
        let smallest = image.size_at(image.levels - 1).into_iter().take(axes).min()?;
        let is_mirrored = sampler.address.contains(&AddressMode::MirroredRepeat);
        let reach =
            if is_mirrored { config::OFFSET_REACH.min(smallest - 1) } else { config::OFFSET_REACH };
        if image.dim == ImageDim::Cube || sampler.unnormalized || !self.dice.chance(config::OFFSET)
        {
            return None;
        }
        let is_extended =
            op == Op::ImageGather && self.support.can(Capability::ImageGatherExtended);
        let kinds = [Mask::CONST_OFFSET, Mask::OFFSET, Mask::CONST_OFFSETS];
        let mask =
            self.dice.pick_where(&kinds, |kind| is_extended || kind == Mask::CONST_OFFSET)?;
        let pair = Shape::vector(ScalarType::signed(32), 2);
        let value = if mask == Mask::CONST_OFFSETS {
            let (offsets, pair) =
                ([(); 4].map(|()| self.draw_offset(axes, reach).1), self.ty(pair));
            let ty = self.array(pair, 4, None);
            self.module.add(ty, Def::Composite(offsets[..].into()))
        } else if mask == Mask::OFFSET {
            let offsets = self.for_lanes(|dice| {
                [(); 2].map(|()| {
                    (i64::from(dice.within(0..=2 * reach)) - i64::from(reach)).min(7) as u64
                })
            });
            self.input_of(pair, offsets.as_flattened())
        } else {
            self.draw_offset(axes, reach).1
        };
        Some((mask, value))
    }

    fn sampled_handle(&mut self, bound: Bound) -> ValueId {
        let handle = self.load(bound.variable);
        let Some(sampler) = bound.sampler else { return handle };
        let sampler = self.load(sampler);
        self.with_sampler(handle, sampler)
    }
}
