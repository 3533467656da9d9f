//! Image instructions, as requests to the texture unit.

use super::Backend;
use crate::{
    Error,
    alu::{FloatOp, Integer, Relation, Width},
    machine::{Action, Operand, Texture},
    select::{Parts, Site},
};
use assay_ir::{
    FloatFormat::F32,
    ImageType,
    Op::*,
    TexelAccess, ValueId,
    spirv::{Dim, ImageOperands},
};
use smallvec::smallvec;

/// The corners of a gather, in the order of its result.
const GATHERED: [[u64; 2]; 4] = [[0, 1], [1, 1], [1, 0], [0, 0]];

/// An instruction on the texels of one image.
#[derive(Clone, Copy)]
struct Access<'a> {
    site: Site<'a>,
    image: ImageType,
    operands: TexelAccess,
}

impl Backend<'_> {
    pub(super) fn image(&self, value: ValueId, site: Site) -> Result<Parts, Error> {
        let Site { emitter, module, inst, args, .. } = site;
        let image =
            module.types.image(module[inst.args[0]].ty).ok_or_else(|| site.unsupported())?;
        let Some(operands) = TexelAccess::of(inst) else { return Ok(handle_or_size(site, image)) };
        let access = Access { site, image, operands };
        let is_narrow = self.unit.narrowing.has_narrow_result(value);
        let read = |address, component| {
            let has_border =
                matches!(inst.op, ImageSampleExplicitLod | ImageSampleImplicitLod | ImageGather);
            ask(site, Texture::Read { component, has_border, is_narrow }, &[address])
        };
        let offsets = match operands.offset.or(operands.offsets) {
            Some(offsets) => self.words(offsets)?,
            None => Parts::new(),
        };
        let address = match inst.op {
            ImageGather => {
                let component = args[2][0].constant().ok_or_else(|| site.unsupported())?;
                let addresses = access.gathered(&offsets);
                return Ok(addresses
                    .into_iter()
                    .map(|it| read(it, component as usize % 4))
                    .collect());
            }
            ImageSampleExplicitLod | ImageSampleImplicitLod => {
                let position = access.position();
                let level = ask(site, Texture::Level, &[self.detail(access, &position.0)?]);
                access.sampled(&position, level, &offsets)
            }
            _ => self.named_texel(access, value, &offsets)?,
        };
        Ok(match inst.op {
            ImageTexelPointer => smallvec![address],
            ImageWrite => {
                for (component, &part) in args[2].iter().enumerate() {
                    emitter.effect(Action::StoreTexel { component }, &[args[0][0], address, part]);
                }
                Parts::new()
            }
            _ => (0..4).map(|component| read(address, component)).collect(),
        })
    }

    /// Vulkan, "Scale Factor Operation". A cube's gradients are not projected: no rule bounds the result.
    fn detail(
        &self,
        Access { site, operands, .. }: Access,
        within: &[Operand],
    ) -> Result<Operand, Error> {
        let singles = site.floats(F32);
        if let Some(lod) = operands.lod {
            return Ok(self.singles(lod)?[0]);
        }
        let implicit =
            |bit| within.iter().map(|&at| self.difference(singles, at, bit, true)).collect();
        let gradients: [Parts; 2] = match operands.gradients {
            Some([x, y]) => [self.singles(x)?, self.singles(y)?],
            None => [1, 2].map(implicit),
        };
        let side = |axis| {
            let texels = ask(site, Texture::Side { axis }, &[Operand::ZERO]);
            singles.round_integer(Integer { width: Width::W32, signed: false }, texels)
        };
        let sides = Parts::from_iter((0..within.len()).map(side));
        let squares = gradients.map(|gradient| {
            let texels = gradient.iter().zip(&sides).map(|(&step, &side)| singles.mul(step, side));
            singles.dot(texels.map(|it| (it, it)))
        });
        let detail = singles
            .math(|square, _| libm::log2(square) / 2.0, &[singles.apply(FloatOp::Max, &squares)]);
        // The bias is the first of the optional operands.
        Ok(match site.inst.args.get(2).filter(|_| operands.mask.contains(ImageOperands::BIAS)) {
            Some(&bias) => singles.add(detail, self.singles(bias)?[0]),
            None => detail,
        })
    }

    /// The address of the texel that integer coordinates name.
    fn named_texel(
        &self,
        access: Access,
        value: ValueId,
        offsets: &[Operand],
    ) -> Result<Operand, Error> {
        let narrow = self.unit.narrowing.narrow_coordinates(value);
        let mut at = Parts::new();
        match narrow {
            Some(sources) => {
                for &source in sources {
                    at.extend(self.lowered(source)?.parts);
                }
            }
            None => at = self.words(access.operands.coordinate)?,
        }
        at.truncate(access.image.coordinates(access.site.op()) as usize);
        let words = self.unit.emitter.ints(Integer { width: Width::W32, signed: true });
        at.iter_mut().zip(offsets).for_each(|(at, &offset)| *at = words.add(*at, offset));
        let level = access.operands.lod.map(|lod| self.words(lod)).transpose()?;
        Ok(access.address(&at, level.map_or(Operand::ZERO, |level| level[0]), narrow.is_some()))
    }

    /// Signed integers of any width, or an array of them, at 32 bits.
    fn words(&self, value: ValueId) -> Result<Parts, Error> {
        let (types, ty) = (&self.unit.module.types, self.unit.module[value].ty);
        let scalar = crate::shapes::scalar_of(self.unit.module, types.part(ty, 0).unwrap_or(ty));
        let ints = self.unit.emitter.ints(Integer::new(scalar, true));
        let word = |&part| self.unit.emitter.and(ints.extend(part), Width::W32.mask());
        Ok(self.lowered(value)?.parts.iter().map(word).collect())
    }

    /// Floats of any width, at 32 bits.
    fn singles(&self, value: ValueId) -> Result<Parts, Error> {
        let singles = self.unit.emitter.floats(F32, self.unit.modes.rounding(F32));
        let single = |&part| match self.unit.module.shape(value) {
            Some((assay_ir::ScalarType::Float(format), _)) => singles.round(format, part),
            _ => part,
        };
        Ok(self.lowered(value)?.parts.iter().map(single).collect())
    }
}

/// A request about the instruction's image.
fn ask(site: Site, request: Texture, operands: &[Operand]) -> Operand {
    site.emitter.derive(Action::Texture(request), &[&site.args[0][..1], operands].concat())
}

fn handle_or_size(site: Site, image: ImageType) -> Parts {
    let (emitter, handle, word) = (site.emitter, site.args[0][0], Width::W32.mask());
    let sizes = emitter.ints(Integer::new(site.result_scalar(), false));
    match site.op() {
        SampledImage => {
            smallvec![emitter.or(emitter.and(handle, word), emitter.and(site.args[1][0], !word))]
        }
        Image => smallvec![handle],
        ImageQueryLevels => smallvec![sizes.truncate(ask(site, Texture::Levels, &[]))],
        _ => {
            let level = site.args.get(1).map_or(Operand::ZERO, |level| level[0]);
            let sides = (0..image.axes() as usize).map(|axis| Texture::Side { axis });
            let requests = sides.chain(image.arrayed.then_some(Texture::Layers));
            requests.map(|request| sizes.truncate(ask(site, request, &[level]))).collect()
        }
    }
}

/// A float for each axis, and the slice.
type Position = (Parts, Operand);

impl Access<'_> {
    fn pair(self, low: Operand, high: Operand) -> Operand {
        let emitter = self.site.emitter;
        emitter.or(low, emitter.wide().shift_left(high, 32))
    }

    /// `at` has a number for each axis, and then the slice if there are any.
    fn address(self, at: &[Operand], level: Operand, is_narrow: bool) -> Operand {
        let part = |index: usize| at.get(index).copied().unwrap_or(Operand::ZERO);
        let [y, third] =
            if self.image.axes() == 1 { [Operand::ZERO, part(1)] } else { [part(1), part(2)] };
        ask(
            self.site,
            Texture::Address { is_narrow },
            &[self.pair(part(0), y), self.pair(third, level)],
        )
    }

    fn position(self) -> Position {
        let (site, singles) = (self.site, self.site.floats(F32));
        let given = site.floats_of(1).map_or(F32, |floats| floats.format);
        let mut within = Parts::from_iter(site.args[1].iter().map(|&it| singles.round(given, it)));
        within.truncate(self.image.coordinates(site.op()) as usize);
        let layer = within.last().copied().filter(|_| self.image.arrayed);
        let layer = layer.map_or(Operand::ZERO, |layer| ask(site, Texture::Layer, &[layer]));
        if self.image.dim == Dim::DimCube {
            let (on_face, face) = self.project([within[0], within[1], within[2]]);
            return (on_face, site.emitter.wide().mul_add(layer, 6, face));
        }
        within.truncate(self.image.axes() as usize);
        (within, layer)
    }

    /// Vulkan, "Cube Map Face Selection".
    fn project(self, [x, y, z]: [Operand; 3]) -> Position {
        let (emitter, singles) = (self.site.emitter, self.site.floats(F32));
        let exceeds = |a, b| singles.compare(Relation::LESS, singles.abs(b), singles.abs(a));
        let (is_x, is_y) = (emitter.and(exceeds(x, y), exceeds(x, z)), exceeds(y, z));
        let by_axis = |[a, b, c]: [Operand; 3]| emitter.select(is_x, a, emitter.select(is_y, b, c));
        let major = by_axis([x, y, z]);
        let is_back = singles.less(major, singles.constant(0.0));
        let flipped = |a| emitter.select(is_back, singles.negate(a), a);
        let down = singles.negate(y);
        let across = [
            by_axis([singles.negate(flipped(z)), x, flipped(x)]),
            by_axis([down, flipped(z), down]),
        ];
        let half = singles.constant(0.5);
        let centred = |a| singles.add(singles.mul(singles.div(a, singles.abs(major)), half), half);
        let face = emitter.or(by_axis([0, 2, 4].map(Operand::Constant)), is_back);
        (across.into_iter().map(centred).collect(), face)
    }

    /// The address of the sampler's texel, which is null in the border.
    fn sampled(self, (within, slice): &Position, level: Operand, offsets: &[Operand]) -> Operand {
        let is_gather = self.site.op() == ImageGather;
        let coordinate = |(axis, &float): (usize, &Operand)| {
            let offset = offsets.get(axis).copied().unwrap_or(Operand::ZERO);
            ask(
                self.site,
                Texture::Coordinate { axis, is_gather },
                &[self.pair(level, offset), float],
            )
        };
        let at = Parts::from_iter(within.iter().enumerate().map(coordinate).chain([*slice]));
        self.address(&at, level, false)
    }

    /// With four offsets, each texel is the first of a square of its own.
    fn gathered(self, offsets: &[Operand]) -> [Operand; 4] {
        let words = self.site.emitter.ints(Integer { width: Width::W32, signed: true });
        let position = self.position();
        std::array::from_fn(|index| {
            let offset = |axis: usize| match self.operands.offsets {
                Some(_) => offsets[2 * index + axis],
                None => words.add(
                    offsets.get(axis).copied().unwrap_or(Operand::ZERO),
                    GATHERED[index][axis],
                ),
            };
            self.sampled(&position, Operand::ZERO, &[offset(0), offset(1)])
        })
    }
}
