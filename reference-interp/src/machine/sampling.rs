//! Sampling and gathering (Vulkan, "Sampling").
//!
//! A coordinate is an interval, widened by what the device may lose of it. Each choice that this
//! leaves open is tried, that of the concrete run first, and the results are joined. A filter is
//! linear between texels, so its extremes are at the ends of the interval and at the texels inside.

use super::{
    Invocation, Machine,
    images::{Texel, TexelIndex, View, offsets},
};
use crate::{
    Scalar, Stop,
    arith::texel::{ChannelRule, Interval, decode},
    program::{ImageStep, Slopes, Typed},
};
use assay_ir::{AddressMode, Class, Filter, ImageDim, ImageUse, Numeric, Op, Sampler, ScalarType};
use smallvec::{SmallVec, smallvec};

/// A coordinate that leaves more texels, layers or levels open than this gives an unchecked result.
const MOST_CHOICES: f64 = 16.0;
/// Scaling a coordinate is a fixed-function step, good to "about 1 part in 10^5" of the image's side.
const SCALING_ERROR: f64 = 1.0 / 65_536.0;
/// Assumed: the error of the division that places a direction on the face of a cube.
const PROJECTION_ERROR: f64 = 1.0 / 2048.0;

type Choices<T> = SmallVec<[T; 4]>;

pub struct Sample<'s, 'm, 'i> {
    machine: &'s mut Machine<'m>,
    invocation: &'s mut Invocation<'i>,
    step: &'s ImageStep,
    view: View,
    sampler: Sampler,
    offsets: SmallVec<[i64; 8]>,
    /// A filter reads the same few again and again.
    texels: SmallVec<[(TexelIndex, Texel); 8]>,
}

/// Why a sample ends early.
enum Exit {
    /// The result is unchecked, because this is or for no value's fault.
    Open(Scalar),
    Stop(Stop),
}

const OPEN: Exit = Exit::Open(Scalar::any(0));

/// Where a sample is taken: within a slice, and which slices it may be.
struct Position {
    within: Choices<Interval>,
    slices: Choices<i64>,
}

impl<'s, 'm, 'i> Sample<'s, 'm, 'i> {
    pub fn new(
        machine: &'s mut Machine<'m>,
        invocation: &'s mut Invocation<'i>,
        step: &'s ImageStep,
        view: View,
        sampler: Sampler,
    ) -> Result<Self, Stop> {
        let image = view.image;
        if sampler.is_linear() {
            if step.component.class() == Class::Int {
                return Err(machine.undefined("an image of integers cannot be filtered linearly"));
            }
            machine.require_use(image.format, ImageUse::LinearFilter)?;
        }
        let is_flat = matches!(image.dim, ImageDim::D1 | ImageDim::D2) && image.layers.is_none();
        if sampler.unnormalized && (!is_flat || image.levels > 1 || step.offsets.span.len > 0) {
            return Err(machine.undefined(
                "unnormalized coordinates take no offset, and a 1D or 2D image of one level and no layers",
            ));
        }
        let (offsets, texels) = Default::default();
        Ok(Self { machine, invocation, step, view, sampler, offsets, texels })
    }

    pub fn take(mut self) -> Result<Texel, Stop> {
        match self.texel() {
            Ok(texel) => Ok(texel),
            Err(Exit::Open(cause)) => Ok([cause.unbounded_like(0); 4]),
            Err(Exit::Stop(stop)) => Err(stop),
        }
    }

    fn texel(&mut self) -> Result<Texel, Exit> {
        self.offsets =
            offsets(&self.invocation.registers, self.step.offsets).map_err(Exit::Open)?;
        let Position { within, slices } = self.position()?;
        if self.step.op == Op::ImageGather {
            return self.either(slices, |this, slice| this.gather(&within, slice));
        }
        let lod = self.lod()?;
        let filter = |lod: f64| if lod <= 0.0 { self.sampler.magnify } else { self.sampler.minify };
        let filters = distinct([lod.at, lod.lo, lod.hi].map(filter));
        let depth = lod.map(|lod| lod.clamp(0.0, f64::from(self.view.image.levels - 1)));
        self.either(slices, |this, slice| {
            this.either(filters.clone(), |this, filter| {
                this.mipmapped(&within, slice, filter, depth)
            })
        })
    }

    /// What any of the choices gives.
    fn either<T>(
        &mut self,
        choices: impl IntoIterator<Item = T>,
        mut result: impl FnMut(&mut Self, T) -> Result<Texel, Exit>,
    ) -> Result<Texel, Exit> {
        let (mut joined, ty): (Option<Texel>, _) = (None, self.step.component);
        for choice in choices {
            self.machine.spend(1).map_err(Exit::Stop)?;
            let texel = result(self, choice)?;
            joined = Some(joined.map_or(texel, |so_far| {
                std::array::from_fn(|component| so_far[component].join(texel[component], ty))
            }));
        }
        joined.ok_or(OPEN)
    }

    fn real(&self, operand: Typed, index: u32) -> Result<Interval, Exit> {
        let value = self.invocation.registers[operand.span.at(index)];
        let ScalarType::Float(format) = operand.ty else { return Err(OPEN) };
        Interval::of(value, format).ok_or(Exit::Open(value))
    }

    fn position(&self) -> Result<Position, Exit> {
        let (image, count) = (&self.view.image, self.step.declared.coordinates(self.step.op));
        let coordinates = (0..count).map(|index| self.real(self.step.second, index));
        let mut within = coordinates.collect::<Result<Choices<_>, _>>()?;
        let mut slices = smallvec![0];
        if let Some(layers) = image.layers {
            let layer = within.pop().ok_or(OPEN)?;
            slices = rounded(layer.map(|layer| layer.clamp(0.0, f64::from(layers - 1))))?;
        }
        if let (ImageDim::Cube, &[x, y, z]) = (image.dim, &within[..]) {
            let face;
            (face, within) = cube_face([x, y, z]).ok_or(OPEN)?;
            slices.iter_mut().for_each(|slice| *slice = *slice * 6 + face);
        }
        Ok(Position { within, slices })
    }

    /// Gradients give a level too loosely to tell which.
    fn lod(&self) -> Result<Interval, Exit> {
        let given = match self.step.has_gradients {
            true => Interval { lo: f64::MIN, hi: f64::MAX, at: self.concrete_lod() },
            false => self.real(self.step.lod, 0)?,
        };
        let lod =
            given.map(|lod| lod.clamp(self.sampler.min_lod.into(), self.sampler.max_lod.into()));
        let steps = f64::from(self.machine.settings.features.images.mipmap_bits).exp2();
        Ok(Interval {
            lo: (lod.lo * steps).floor() / steps,
            hi: (lod.hi * steps).ceil() / steps,
            ..lod
        })
    }

    /// Vulkan, "Scale Factor Operation". 0 where no gradients are kept.
    fn concrete_lod(&self) -> f64 {
        let (ImageStep { second, lod: bias, slopes, .. }, image) = (self.step, &self.view.image);
        let concrete = |typed: Typed, index| self.real(typed, index).map_or(0.0, |it| it.at);
        let of = |span, axis| concrete(Typed { span, ..*second }, axis);
        let slope = |along: usize, axis| match *slopes {
            Slopes::Unknown => 0.0,
            Slopes::Given(gradients) => of(gradients[along], axis),
            Slopes::Corners(corners) => {
                of(corners, (along as u32 + 1) * second.span.len + axis) - of(corners, axis)
            }
        };
        let length = |along| {
            let sides = (0..image.dim.axes() as u32).zip(image.size_at(0));
            sides
                .map(|(axis, side)| (slope(along, axis) * f64::from(side)).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let bias = if bias.span.len == 1 { concrete(*bias, 0) } else { 0.0 };
        match slopes {
            Slopes::Unknown => 0.0,
            _ => (libm::log2(length(0).max(length(1))) + bias).clamp(f64::MIN, f64::MAX),
        }
    }

    fn mipmapped(
        &mut self,
        within: &[Interval],
        slice: i64,
        filter: Filter,
        depth: Interval,
    ) -> Result<Texel, Exit> {
        let at_level = |this: &mut Self, level: i64| {
            let place = this.scaled(within, level as u32);
            match filter {
                Filter::Nearest => this.nearest(&place, slice, level as u32),
                _ => this.linear(&place, slice, level as u32),
            }
        };
        if self.sampler.mipmap == Filter::Nearest {
            return self.either(rounded(depth)?, at_level);
        }
        self.either(extremes(depth)?, |this, depth| {
            let (level, weight) = (depth.floor() as i64, depth - depth.floor());
            let near = at_level(this, level)?;
            // The next level is read even where it has no weight, and 0 times a NaN is NaN.
            let image = this.view.image;
            let has_floats = matches!(image.format.numeric(), Numeric::Sfloat | Numeric::Ufloat);
            let is_read = level + 1 < image.levels.into() && (weight > 0.0 || has_floats);
            let far = if is_read { at_level(this, level + 1)? } else { near };
            Ok(this.blend(&[(1.0 - weight, near), (weight, far)], 1))
        })
    }

    /// In texels of the level, with no offset.
    fn scaled(&self, within: &[Interval], level: u32) -> Choices<Interval> {
        let lost = (-f64::from(self.machine.settings.features.images.sub_texel_bits)).exp2();
        let scale = |(coordinate, side): (&Interval, u32)| {
            let side = f64::from(side);
            let texels =
                coordinate.map(|at| if self.sampler.unnormalized { at } else { at * side });
            texels.widened(lost + texels.size().max(side) * SCALING_ERROR)
        };
        within.iter().zip(self.view.image.size_at(level)).map(scale).collect()
    }

    fn nearest(&mut self, place: &[Interval], slice: i64, level: u32) -> Result<Texel, Exit> {
        let side = i64::from(self.view.image.size_at(level)[0]);
        let is_cube = self.view.image.dim == ImageDim::Cube;
        self.either(combinations(place, floors)?, |this, at| {
            let at = if is_cube { at.map(|at| at.clamp(0, side - 1)) } else { at };
            this.wrapped(at, 0, slice, level)
        })
    }

    fn linear(&mut self, place: &[Interval], slice: i64, level: u32) -> Result<Texel, Exit> {
        let axes = place.len();
        let points = combinations(place, |axis| extremes(axis.map(|at| at - 0.5)))?;
        self.either(points, |this, point| {
            let mut terms = SmallVec::<[_; 8]>::new();
            for corner in 0..1 << axes {
                let (mut at, mut weight) = ([0; 3], 1.0);
                for axis in 0..axes {
                    let (first, is_far) = (point[axis].floor(), corner >> axis & 1 == 1);
                    at[axis] = first as i64 + i64::from(is_far);
                    weight *=
                        if is_far { point[axis] - first } else { 1.0 - (point[axis] - first) };
                }
                terms.push((weight, this.wrapped(at, 0, slice, level)?));
            }
            Ok(this.blend(&terms, axes as u32 + 1))
        })
    }

    fn blend(&self, terms: &[(f64, Texel)], steps: u32) -> Texel {
        let format = self.view.image.format;
        std::array::from_fn(|component| {
            let channels = format.channels();
            let channel = channels.iter().find(|channel| channel.component == component);
            let parts: SmallVec<[_; 8]> =
                terms.iter().map(|(weight, texel)| (*weight, texel[component])).collect();
            ChannelRule::new(format, *channel.unwrap_or(&channels[0])).blend(&parts, steps)
        })
    }

    fn gather(&mut self, within: &[Interval], slice: i64) -> Result<Texel, Exit> {
        let component = self.invocation.registers[self.step.third.span.start].bits() as usize;
        if component > 3 {
            return Err(Exit::Stop(self.machine.undefined("a texel has no such component")));
        }
        // With an offset for each, every texel is the first of a square of its own.
        let has_four_offsets = self.offsets.len() > 2;
        let firsts = combinations(&self.scaled(within, 0), |axis| floors(axis.map(|at| at - 0.5)))?;
        self.either(firsts, |this, [i, j, _]| {
            let mut gathered = [Scalar::POISON; 4];
            for (index, [right, down]) in [[0, 1], [1, 1], [1, 0], [0, 0]].into_iter().enumerate() {
                let (at, offset) = match has_four_offsets {
                    true => ([i, j, 0], 2 * index),
                    false => ([i + right, j + down, 0], 0),
                };
                gathered[index] = this.wrapped(at, offset, slice, 0)?[component];
            }
            Ok(gathered)
        })
    }

    /// The texel that the address modes make of these coordinates, plus the offsets from the one at `first_offset`.
    fn wrapped(
        &mut self,
        mut at: [i64; 3],
        first_offset: usize,
        slice: i64,
        level: u32,
    ) -> Result<Texel, Exit> {
        let image = self.view.image;
        let mut is_border = false;
        for (axis, side) in image.size_at(level).into_iter().enumerate().take(image.dim.axes()) {
            let (side, mode) = (i64::from(side), self.sampler.address[axis]);
            let offset = self.offsets.get(first_offset + axis).copied().unwrap_or(0);
            let moved = at[axis] + offset;
            // A cube goes on in another face. Conformant devices are excused a mirrored offset this long.
            if image.dim == ImageDim::Cube && !(0..side).contains(&moved)
                || mode == AddressMode::MirroredRepeat && offset.abs() >= side
            {
                return Err(OPEN);
            }
            at[axis] = wrap(moved, side, mode);
            is_border |= !(0..side).contains(&at[axis]);
        }
        if is_border {
            return self.border();
        }
        let key = (at, slice, level);
        if let Some(&(_, texel)) = self.texels.iter().find(|known| known.0 == key) {
            return Ok(texel);
        }
        let texel = self.machine.texel_at(self.invocation, self.step, &self.view, key);
        let texel = texel.map_err(Exit::Stop)?;
        self.texels.push((key, texel));
        Ok(texel)
    }

    fn border(&self) -> Result<Texel, Exit> {
        let (format, border) = (self.view.image.format, self.sampler.border);
        if border.is_integer() != (self.step.component.class() == Class::Int) {
            return Err(Exit::Open(Scalar::POISON));
        }
        Ok(decode(format, |index, rule| {
            Scalar::exact(
                rule.one() * u64::from(border.colour()[format.channels()[index].component]),
            )
        }))
    }
}

/// Vulkan, "Wrapping Operation".
fn wrap(at: i64, side: i64, mode: AddressMode) -> i64 {
    let mirror = |at: i64| if at >= 0 { at } else { -(1 + at) };
    match mode {
        AddressMode::Repeat => at.rem_euclid(side),
        AddressMode::MirroredRepeat => side - 1 - mirror(at.rem_euclid(2 * side) - side),
        AddressMode::ClampToEdge => at.clamp(0, side - 1),
        AddressMode::MirrorClampToEdge => mirror(at).min(side - 1),
        _ => at,
    }
}

/// The face that a direction points at, and the place on it, if only one face can be meant.
fn cube_face(direction @ [x, y, z]: [Interval; 3]) -> Option<(i64, Choices<Interval>)> {
    let least = |axis: Interval| axis.lo.max(-axis.hi).max(0.0);
    let dominates = |&major: &usize| {
        let reach = least(direction[major]) * (1.0 - PROJECTION_ERROR);
        reach > f32::MIN_POSITIVE.into()
            && (0..3).all(|other| other == major || direction[other].size() < reach)
    };
    let major = (0..3).find(dominates)?;
    let face = 2 * major + usize::from(direction[major].at < 0.0);
    let across = match face {
        0 => [z.negated(), y.negated()],
        1 => [z, y.negated()],
        2 => [x, z],
        3 => [x, z.negated()],
        4 => [x, y.negated()],
        _ => [x.negated(), y.negated()],
    };
    let (near, far) = (least(direction[major]), direction[major].size());
    let project = |side: Interval| {
        let (lo, hi) = ((side.lo / near).min(side.lo / far), (side.hi / near).max(side.hi / far));
        let ratio = Interval { lo, hi, at: side.at / direction[major].at.abs() };
        ratio.widened(PROJECTION_ERROR).map(|ratio| ratio / 2.0 + 0.5)
    };
    Some((face as i64, across.into_iter().map(project).collect()))
}

fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Choices<T> {
    let mut kept = Choices::new();
    for each in all {
        if !kept.contains(&each) {
            kept.push(each);
        }
    }
    kept
}

/// The concrete one, and all from `first` to `last`.
fn whole_numbers(concrete: f64, first: f64, last: f64) -> Result<Choices<i64>, Exit> {
    if last - first >= MOST_CHOICES {
        return Err(OPEN);
    }
    Ok(distinct([concrete as i64].into_iter().chain(first as i64..=last as i64)))
}

fn floors(value: Interval) -> Result<Choices<i64>, Exit> {
    whole_numbers(value.at.floor(), value.lo.floor(), value.hi.floor())
}

/// A half may go either way.
fn rounded(value: Interval) -> Result<Choices<i64>, Exit> {
    whole_numbers(value.at.round_ties_even(), (value.lo - 0.5).ceil(), (value.hi + 0.5).floor())
}

/// The concrete value, the ends, and the whole numbers between them.
fn extremes(value: Interval) -> Result<Choices<f64>, Exit> {
    let inside = floors(value)?.into_iter().map(|whole| whole as f64).filter(|&at| at > value.lo);
    Ok(distinct([value.at, value.lo, value.hi].into_iter().chain(inside)))
}

/// One choice along each axis, in every way. The first is made of the first of each.
fn combinations<T: Copy + Default>(
    place: &[Interval],
    choices: impl Fn(Interval) -> Result<Choices<T>, Exit>,
) -> Result<Vec<[T; 3]>, Exit> {
    let mut all = vec![[T::default(); 3]];
    for (axis, &interval) in place.iter().enumerate() {
        let along = choices(interval)?;
        let with = |mut point: [T; 3], choice: T| {
            point[axis] = choice;
            point
        };
        all = all.iter().flat_map(|&point| along.iter().map(move |&it| with(point, it))).collect();
    }
    Ok(all)
}
