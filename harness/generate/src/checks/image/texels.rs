//! Reads, fetches, writes and atomics, at texels that integers name.

use super::{Bound, describe};
use crate::{config::image as config, dice::Dice, program::Generator, shape::Shape};
use assay_ir::{
    BuildImages, Image, ImageDim, Op, Region, Sampler, ValueId, spirv::ImageOperands as Mask,
};

/// How far a coordinate runs along each axis, and then through the slices.
fn extents(image: &Image, level: u32) -> Vec<i64> {
    let has_slices = image.layers.is_some() || image.dim == ImageDim::Cube;
    let sides = image.size_at(level).into_iter().take(image.dim.axes());
    sides.chain(has_slices.then(|| image.slices())).map(i64::from).collect()
}

/// The coordinates of the texel with this number.
fn numbered(extents: &[i64], number: usize) -> Vec<i64> {
    let digit = |rest: &mut i64, &extent| Some(std::mem::replace(rest, *rest / extent) % extent);
    extents.iter().scan(number as i64, digit).collect()
}

fn texel_count(image: &Image) -> usize {
    extents(image, 0).into_iter().product::<i64>() as usize
}

/// Moves one coordinate out of the image.
fn stray(dice: &mut impl Dice, at: &mut [i64], extents: &[i64]) {
    let axis = dice.below(at.len());
    let past = extents[axis] + dice.pick(&[0, 0, 1, 7, 1000]);
    at[axis] = dice.pick(&[past, past, -1, -past]);
}

impl Generator<'_> {
    pub(in crate::checks) fn texel_read_check(&mut self) -> Option<String> {
        let op = self.swarm.aimed_among(&[Op::ImageRead]);
        let op =
            op.unwrap_or_else(|| self.dice.pick(&[Op::ImageFetch, Op::ImageFetch, Op::ImageRead]));
        let mut image = self.draw_image(op)?;
        let is_long = image.dim == ImageDim::Buffer
            && image.format.bytes() <= 4
            && self.dice.chance(config::LONG_BUFFER);
        let used = texel_count(&image) as i64;
        image.size[0] += if is_long { config::LONG_BUFFER_START } else { 0 };
        let bound = self.bind_image(op, image, Sampler::default());
        if is_long {
            // One byte all along keeps a case file short.
            let length = config::LONG_BUFFER_START as usize * image.format.bytes();
            self.bytes_of(Region { buffer: bound.image.buffer, offset: 0, length }).fill(0x3c);
        }
        let may_stray = self.draws_robustness(&image);
        for _ in 0..self.dice.within(config::ACCESSES) {
            let one_level = self.dice.coin().then(|| self.dice.below(image.levels as usize));
            let places = self.for_lanes(|dice| {
                let level = one_level.unwrap_or_else(|| dice.below(image.levels as usize));
                let extents = extents(&image, level as u32);
                let draw =
                    |&extent: &i64| extent - 1 - dice.below(extent.min(used) as usize) as i64;
                let mut at = Vec::from_iter(extents.iter().map(draw));
                if may_stray && dice.chance(config::STRAY) {
                    stray(dice, &mut at, &extents);
                }
                (at, level as i64)
            });
            let texel = self.read_texels(op, bound, places);
            self.consume(texel);
        }
        Some(describe(op, &image))
    }

    /// `places` are coordinates with their levels.
    fn read_texels(&mut self, op: Op, bound: Bound, places: Vec<(Vec<i64>, i64)>) -> ValueId {
        let (mut at, levels): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let (mut mask, mut operands) = (Mask::NONE, Vec::new());
        if op == Op::ImageFetch && bound.image.dim != ImageDim::Buffer {
            mask |= Mask::LOD;
            operands.push(self.integers(1, &levels));
            if self.dice.chance(config::OFFSET) {
                let (offset, value) =
                    self.draw_offset(bound.image.dim.axes(), config::OFFSET_REACH);
                let sides = at.iter_mut().flat_map(|at| at.iter_mut().zip(&offset));
                sides.for_each(|(side, offset)| *side -= offset);
                mask |= Mask::CONST_OFFSET;
                operands.push(value);
            }
        }
        let coordinate = self.integers(at[0].len(), &at.concat());
        let args = [&[self.plain_handle(bound), coordinate], &operands[..]].concat();
        self.texel_access(op, &args, mask)
    }

    /// An image that the check's outputs include, with so many texels at least.
    fn written_image(&mut self, op: Op, texels: u32) -> Option<Bound> {
        let mut image = self.draw_image(op)?;
        while texel_count(&image) < texels as usize {
            let axis = self.dice.below(image.dim.axes());
            image.size[axis] += image.size[axis] / 2 + 1;
            if image.dim == ImageDim::Cube {
                image.size = [image.size[axis], image.size[axis], 1];
            }
        }
        let bound = self.bind_image(op, image, Sampler::default());
        let (buffer, length) = (bound.image.buffer, image.bytes());
        self.interface.written.push(Region { buffer, offset: 0, length });
        Some(bound)
    }

    /// The coordinates of a texel that no other invocation has, or of none.
    fn own_texel(&mut self, image: &Image, may_stray: bool) -> ValueId {
        let (mut dice, extents) = (self.dice.fork(), extents(image, 0));
        let mut numbers = Vec::from_iter(0..texel_count(image));
        dice.shuffle(&mut numbers);
        let mut all = Vec::new();
        for &number in &numbers[..self.grid.invocations() as usize] {
            let mut at = numbered(&extents, number);
            if may_stray && dice.chance(config::STRAY) {
                stray(&mut dice, &mut at, &extents);
            }
            all.extend(at);
        }
        self.integers(extents.len(), &all)
    }

    pub(in crate::checks) fn texel_write_check(&mut self) -> Option<String> {
        let bound = self.written_image(Op::ImageWrite, self.grid.invocations())?;
        let may_stray = self.draws_robustness(&bound.image);
        let coordinate = self.own_texel(&bound.image, may_stray);
        // Out of bounds, a read may give what was just written there, and in a draw what a repeat has.
        let may_read =
            !may_stray && self.graphics_stage().is_none() && self.support.offers(Op::ImageRead);
        for _ in 0..self.dice.within(1..=2) {
            let args = [self.plain_handle(bound), coordinate, self.draw_texel(bound.image.format)];
            self.texel_access(Op::ImageWrite, &args, Mask::NONE);
            if may_read && self.dice.chance(config::READ_BACK) {
                let texel = self.texel_access(Op::ImageRead, &args[..2], Mask::NONE);
                self.consume(texel);
            }
        }
        Some(describe(Op::ImageWrite, &bound.image))
    }

    /// Atomics on a texel of the invocation's own, or one that commutes on that of its workgroup.
    pub(in crate::checks) fn texel_atomic_check(&mut self) -> Option<String> {
        let bound = self.written_image(Op::ImageTexelPointer, self.grid.invocations())?;
        let (image, shape) = (bound.image, Shape::scalar(bound.image.format.component()));
        if shape.format().is_none() && self.dice.chance(config::CONTENDED) {
            let extents = extents(&image, 0);
            let mut all = Vec::from_iter(
                (0..self.grid.workgroups() as usize).flat_map(|it| numbered(&extents, it)),
            );
            all.iter_mut()
                .zip(extents.iter().cycle())
                .for_each(|(at, extent)| *at = extent - 1 - *at);
            let bits = Vec::from_iter(all.into_iter().map(|at| at as u64));
            let table =
                self.table(Shape::vector(assay_ir::ScalarType::U32, extents.len() as u32), &bits);
            let group = self.group_index();
            let coordinate = self.read(table, &[group]);
            let pointer = self.texel_pointer(bound.variable, coordinate);
            self.commuting_atomic(pointer, shape);
        } else {
            // Only an image says what a stray atomic gives, and only for the first.
            let may_stray = image.dim != ImageDim::Buffer && self.draws_robustness(&image);
            let coordinate = self.own_texel(&image, may_stray);
            for _ in 0..if may_stray { 1 } else { self.dice.within(config::ACCESSES) } {
                let pointer = self.texel_pointer(bound.variable, coordinate);
                self.own_atomic(pointer, shape, None).into_iter().for_each(|old| self.output(old));
            }
        }
        Some(describe(Op::ImageTexelPointer, &image))
    }
}
