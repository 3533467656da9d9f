//! Conversions that involve a float (SPIR-V 3.3.11), and GLSL's packs and unpacks.

use super::{
    Scalar, Trap,
    float::{Directions, Estimate, Flush, NanRule, Number, Policy},
    floats::{Floats, NAN, Ranges},
    format::{Grid, Rounding},
    history::{History, ROUNDED},
    integer::{limits, widened},
    real::Real,
    scalar::{Loss, Set, mask},
};
use assay_ir::{FloatFormat, Op, spirv::FPFastMathMode as Flags};
use smallvec::SmallVec;

const OUT_OF_RANGE: &str =
    "a float converted to an integer must be in its range, and not NaN (SPIR-V 3.3.11)";

/// An integer type, with the signedness that the opcode gives it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Whole {
    pub width: u32,
    pub signed: bool,
}

/// A conversion of one component.
#[derive(Clone, Copy, Debug)]
pub(super) enum Converter {
    FromInteger { from: Whole, to: Policy },
    ToInteger { from: Policy, to: Whole, rounding: Rounding, saturates: bool },
    Floats { from: Policy, to: Policy, saturates: bool },
    Quantize(Policy),
}

impl Converter {
    #[inline]
    pub fn apply(&self, operand: &Scalar, out: &mut Scalar) -> Result<(), Trap> {
        *out = match self {
            Self::FromInteger { from, to } => to.write(from.to_float(operand, to)),
            Self::ToInteger { from, to, rounding, saturates } => {
                return to.of_float(from, &from.read(operand), *rounding, *saturates, out);
            }
            Self::Floats { from, to, saturates } => {
                to.write(resized(&from.read(operand), to, *saturates))
            }
            Self::Quantize(policy) => policy.write(quantized(&policy.read(operand), policy)),
        };
        Ok(())
    }
}

impl Whole {
    /// The least and the greatest member, as numbers.
    pub fn hull(self, operand: &Scalar) -> (i128, i128) {
        let sign = 1 << (self.width - 1);
        let ranges = operand.ranges(self.width);
        let ends = ranges.iter().flat_map(|range| {
            [*range.start(), *range.end(), sign - 1, sign]
                .into_iter()
                .filter(|bits| range.contains(bits))
        });
        let numbers = ends.map(|bits| widened(bits, self.width, self.signed));
        numbers.fold((i128::MAX, i128::MIN), |(lo, hi), number| (lo.min(number), hi.max(number)))
    }

    #[inline]
    fn to_float(self, operand: &Scalar, to: &Policy) -> Number {
        let concrete = Real::integer(widened(operand.bits, self.width, self.signed));
        if operand.is_exact()
            && let Some(number) = to.ordinary(concrete, concrete, concrete)
        {
            return number;
        }
        self.unusual_to_float(operand, concrete, to)
    }

    fn unusual_to_float(self, operand: &Scalar, concrete: Real, to: &Policy) -> Number {
        let at = |real| to.map([], |[]| Estimate::Rounded(real));
        let mut number = at(concrete).losing(operand.loss());
        if !operand.is_exact() {
            let (lo, hi) = self.hull(operand);
            let ends = at(Real::integer(lo)).or(at(Real::integer(hi))).set.hull();
            number.set = Floats::between(ends.0, ends.1);
            // Other members may be rounded though the concrete one is not, or to the other side.
            let all_fit = hi.max(-lo) <= 2 << to.format.fraction_bits();
            let is_rounded = !all_fit && to.directions != Directions::Either;
            number.history = History::flagged(if is_rounded { ROUNDED } else { 0 });
        }
        without_infinity(number, to.format, false)
    }

    fn of_float(
        self,
        from: &Policy,
        number: &Number,
        rounding: Rounding,
        saturates: bool,
        out: &mut Scalar,
    ) -> Result<(), Trap> {
        let (least, greatest) = limits(self.width, self.signed);
        // The range is that of the rounded value, so -0.5 fits an unsigned type (SPIR-V 3.3.11).
        // Saturation turns NaN into 0 (SPIR-V 3.2.19, `SaturatedConversion`), as this cast does.
        let whole = |value: f64| rounding.to_whole(value) as i128;
        let bits = |whole: i128| whole.clamp(least, greatest) as u64 & mask(self.width);
        let (mut ranges, mut fits, mut strays) = (Ranges::new(), false, false);
        for (lo, hi) in number.set.pieces() {
            let (first, last) = (whole(lo), whole(hi));
            fits |= !lo.is_nan() && first <= greatest && last >= least;
            strays |= lo.is_nan() || first < least || last > greatest;
            match (bits(first), bits(last)) {
                (first, last) if first <= last => ranges.push(first..=last),
                (first, last) => ranges.extend([first..=mask(self.width), 0..=last]),
            }
        }
        let concrete = bits(whole(number.value));
        let undefined = !saturates && (strays || number.loss.is_some());
        *out = match number.loss {
            Some(loss) => Scalar::lost(concrete, loss),
            None if undefined => Scalar::lost(concrete, Loss::MaybePoison),
            None if number.set.is_single() => Scalar::exact(bits(whole(number.set.hull().0))),
            None => Scalar::covering(concrete, self.width, ranges),
        };
        if !undefined {
            return Ok(());
        }
        let certain = number.loss.map_or(!fits, |loss| loss == Loss::Poison);
        // SPIR-V 3.3.11 calls this undefined behaviour, CLenv ("Out-of-Range Conversions") calls
        // the result implementation-defined, and neither speaks of NaN.
        let ambiguous = !from.vulkan || number.set.has(NAN) || number.loss.is_some() && !strays;
        Err(Trap { rule: OUT_OF_RANGE, certain, ambiguous })
    }
}

fn resized(number: &Number, to: &Policy, saturates: bool) -> Number {
    without_infinity(to.map([number], |[x]| Estimate::exact(x)), to.format, saturates)
}

/// In fp8, saturation turns infinity into the largest value; otherwise e4m3 has NaN in its place
/// (SPV_EXT_float8).
fn without_infinity(mut number: Number, format: FloatFormat, saturates: bool) -> Number {
    if !saturates && format != FloatFormat::E4M3 {
        return number;
    }
    let (largest, set) = (Grid::of(format).largest, &mut number.set);
    if !saturates && set.has_infinity() {
        set.extras |= NAN;
        if set.lo == set.hi {
            *set = Floats::only(set.extras);
        }
    }
    if set.has_interval() {
        (set.lo, set.hi) = (set.lo.clamp(-largest, largest), set.hi.clamp(-largest, largest));
    }
    if number.value.is_infinite() {
        number.value = if saturates { largest.copysign(number.value) } else { f64::NAN };
    }
    number
}

/// Either neighbour whatever the rounding mode, and never a subnormal (SPIR-V 3.3.11,
/// `OpQuantizeToF16`).
fn quantized(number: &Number, policy: &Policy) -> Number {
    const TOO_LARGE: f64 = 65536.0;
    let (format, directions) = (FloatFormat::F16, Directions::Either);
    let half = Policy { format, grid: Grid::of(format), directions, flush: Flush::Must, ..*policy };
    let result = half.map([number], |[x]| {
        Estimate::exact(if x.abs() >= TOO_LARGE { x * f64::INFINITY } else { x })
    });
    Number { history: History::NONE, ..result }
}

/// A GLSL instruction that packs a vector into one scalar, or unpacks one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packer {
    pub op: Op,
    /// For the f32 components, or for the f64.
    pub wide: Policy,
    pub half: Policy,
}

impl Packer {
    pub fn apply(&self, operand: &[Scalar], out: &mut [Scalar]) {
        use Op::*;
        let (wide, half) = (&self.wide, &self.half);
        let count = operand.len().max(out.len()) as u32;
        let signed = matches!(
            self.op,
            GlslPackSnorm4x8 | GlslPackSnorm2x16 | GlslUnpackSnorm4x8 | GlslUnpackSnorm2x16
        );
        let lane = Whole { width: (32 / count).max(8), signed };
        let mut unpack = |whole: &Scalar, total: u32, read: &dyn Fn(&Scalar) -> Scalar| {
            let width = total / count;
            out.iter_mut()
                .zip(0..)
                .for_each(|(out, index)| *out = read(&whole.part(total, index * width, width)));
        };
        match self.op {
            GlslUnpackHalf2x16 => {
                unpack(&operand[0], 32, &|part| wide.write(resized(&half.read(part), wide, false)))
            }
            GlslUnpackDouble2x32 => {
                unpack(&wide.write(wide.read(&operand[0])).settled(), 64, &|part| *part)
            }
            GlslUnpackSnorm4x8 | GlslUnpackUnorm4x8 | GlslUnpackSnorm2x16 | GlslUnpackUnorm2x16 => {
                unpack(&operand[0], 32, &|part| self.denormalised(part, lane));
            }
            // Bits that spell NaN or infinity give an unspecified value (GLSL.std.450).
            GlslPackDouble2x32 => {
                let finite =
                    Policy { flags: wide.flags | Flags::NOT_NAN | Flags::NOT_INF, ..*wide };
                out[0] = finite.write(finite.read(&Scalar::concat(operand, 32)));
            }
            _ => {
                let pack = |component| match self.op {
                    GlslPackHalf2x16 => half.write(resized(&wide.read(component), half, false)),
                    _ => self.normalised(component, lane),
                };
                out[0] = Scalar::concat(
                    &operand.iter().map(pack).collect::<SmallVec<[_; 4]>>(),
                    lane.width,
                );
            }
        }
    }

    fn normalised(&self, component: &Scalar, lane: Whole) -> Scalar {
        let (policy, number) = (self.wide.rounding_either_way(), self.wide.read(component).leaf());
        let [least, greatest, scale] =
            [-f64::from(lane.signed), 1.0, limits(lane.width, lane.signed).1 as f64]
                .map(Number::exact);
        let clamped = policy.clamp(NanRule::Skipped, &number, &least, &greatest);
        let rounded = policy.round_halves_either_way(&policy.multiply(&clamped, &scale));
        let mut out = Scalar::POISON;
        match lane.of_float(&policy, &rounded, Rounding::NearestEven, true, &mut out) {
            Ok(()) if !number.set.has(NAN) || out.is_poison() => out,
            _ => Scalar { set: Set::Unbounded(Loss::MaybePoison, None), ..out },
        }
    }

    /// An unpack is a division (GLSL.std.450), and so has its 2.5 ULP (VK-prec).
    fn denormalised(&self, part: &Scalar, lane: Whole) -> Scalar {
        let (policy, scale) = (&self.wide, limits(lane.width, lane.signed).1 as f64);
        let ratio =
            policy.map([&lane.to_float(part, policy)], |[x]| match Real::quotient(x, scale) {
                real if x == 0.0 => Estimate::Rounded(real),
                real => policy.within_ulps(real, 2.5),
            });
        let [least, greatest] = [-1.0, 1.0].map(Number::exact);
        let clamped = if lane.signed {
            policy.clamp(NanRule::Skipped, &ratio, &least, &greatest)
        } else {
            ratio
        };
        policy.write(clamped)
    }
}
