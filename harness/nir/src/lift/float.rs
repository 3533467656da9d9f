//! NIR's float operations and conversions, on one component.
//!
//! Each gives the IEEE result, even where the hardware approximates or NIR lets it drop a NaN or a
//! sign. That is one of the results that NIR allows, so a wrong value is the compiler's own.

use crate::{
    code::{Word, Words, packed, type_of_bits},
    text::Header,
};
use assay_ir::{
    Decoration,
    FloatFormat::{self, *},
    Op::{self, *},
    ScalarType,
    spirv::{self, FPRoundingMode},
};
use smallvec::SmallVec;

const SATURATES: Decoration = Decoration::Flag(spirv::Decoration::SaturatedConversion);
const SATURATES_FP8: Decoration =
    Decoration::Flag(spirv::Decoration::SaturatedToLargestFloat8NormalConversionEXT);
const TOWARD_ZERO: Decoration = Decoration::Rounding(FPRoundingMode::RTZ);
const TO_NEAREST: Decoration = Decoration::Rounding(FPRoundingMode::RTE);

pub fn format_of(bits: u32) -> Option<FloatFormat> {
    FloatFormat::IEEE.into_iter().find(|format| format.bits() == bits)
}

/// The bits as a float of their width.
pub fn float(word: Word) -> Option<Word> {
    Some(word.as_float(format_of(word.bits())?))
}

/// An operation whose operands and result are floats of one width.
pub fn compute<'c>(op: Op, operands: &[Word<'c>]) -> Option<Word<'c>> {
    let floats = operands.iter().map(|&word| float(word)).collect::<Option<SmallVec<[_; 3]>>>()?;
    let first = floats.first()?;
    Some(first.code.inst(first.ty(), op, &floats, &[]).as_bits())
}

/// Hardware does these by table, so rounding toward zero adds nothing to their error.
fn approximate<'c>(op: Op, operands: &[Word<'c>], header: &Header) -> Option<Word<'c>> {
    let format = format_of(operands.first()?.bits())?;
    if !header.rounds_toward_zero(format.bits()) {
        return compute(op, operands);
    }
    let wide: Words = operands.iter().map(|&word| reformat(word, format, F64, None)).collect();
    Some(reformat(compute(op, &wide)?, F64, format, Some(TO_NEAREST)))
}

fn compare<'c>(op: Op, a: Word<'c>, b: Word<'c>) -> Option<Word<'c>> {
    Some(float(a)?.compare(op, float(b)?))
}

fn classify(op: Op, a: Word) -> Option<Word> {
    Some(a.code.inst(ScalarType::Bool, op, &[float(a)?], &[]))
}

fn convert(op: Op, from: Word, to: ScalarType, how: Option<Decoration>) -> Word {
    let result = from.code.inst(to, op, &[from], &[]);
    from.code.writer().module[result.id].decorations.extend(how);
    result.as_bits()
}

/// The bits of a float in another format.
pub fn reformat(word: Word, from: FloatFormat, to: FloatFormat, how: Option<Decoration>) -> Word {
    if from == to {
        word
    } else {
        convert(FConvert, word.as_float(from), ScalarType::Float(to), how)
    }
}

/// Between two types of which one or both are floats, with no decoration.
pub fn converted(word: Word, from: ScalarType, to: ScalarType) -> Option<Word> {
    use ScalarType::*;
    Some(match (from, to) {
        // Only f32 converts to and from the narrow formats.
        (Float(narrow @ Bf16), _) if to != Float(F32) => {
            converted(reformat(word, narrow, F32, None), Float(F32), to)?
        }
        (_, Float(narrow @ Bf16)) => {
            reformat(converted(word, from, Float(F32))?, F32, narrow, None)
        }
        (Float(from), Float(to)) => reformat(word, from, to, None),
        (Float(from), Int { bits, signed }) => convert(
            if signed { ConvertFToS } else { ConvertFToU },
            word.as_float(from),
            type_of_bits(bits),
            None,
        ),
        (Int { signed, .. }, Float(_)) => {
            convert(if signed { ConvertSToF } else { ConvertUToF }, word, to, None)
        }
        _ => return None,
    })
}

/// The nearest multiple of 1 / (2^bits - 1) between 0 and 1, or the like from -1 with a sign.
pub fn normalized(word: Word, bits: u32, is_signed: bool) -> Option<Word> {
    let number = |value: f32| word.code.u32(value.to_bits());
    let (least, scale) =
        (if is_signed { -1.0 } else { 0.0 }, (1u32 << (bits - u32::from(is_signed))) - 1);
    let clamped = compute(ClFmin, &[compute(ClFmax, &[word, number(least)])?, number(1.0)])?;
    let scaled = float(compute(FMul, &[clamped, number(scale as f32)])?)?;
    Some(convert(ConvertFToS, scaled, ScalarType::U32, Some(TO_NEAREST)).resized(bits))
}

fn power_of_two(like: Word, exponent: i32) -> Option<Word> {
    let format = format_of(like.bits())?;
    let bias = (1 << (format.exponent_bits() - 1)) - 1;
    Some(like.like(((bias + exponent) as u64) << format.fraction_bits()))
}

pub fn sign_bit(like: Word) -> u64 {
    1 << (like.bits() - 1)
}

fn is_zero(a: Word) -> Option<Word> {
    compare(FOrdEqual, a, a.like(0))
}

/// `bits` is the width of the result. `None` if no such operation takes these operands.
pub fn operation<'c>(
    name: &str,
    bits: u32,
    operands: &[Word<'c>],
    header: &Header,
) -> Option<Word<'c>> {
    if let Some((op, arity)) = counterpart(name) {
        let result = match op {
            ClPow | ClSqrt | ClExp2 | ClLog2 | ClSin | ClCos => approximate(op, operands, header),
            _ => compute(op, operands),
        };
        return result.filter(|_| operands.len() == arity);
    }
    match *operands {
        [a] => unary(name, a, header).or_else(|| conversion(name, bits, a)),
        [a, b] => binary(name, a, b),
        [a, b, c] => ternary(name, a, b, c),
        _ => None,
    }
}

/// The operations that mean the same in a kernel, and how many operands each takes.
fn counterpart(name: &str) -> Option<(Op, usize)> {
    Some(match name {
        "fadd" => (FAdd, 2),
        "fsub" => (FSub, 2),
        "fmul" => (FMul, 2),
        "fdiv" => (FDiv, 2),
        "ffma" => (ClFma, 3),
        "fmin" => (ClFmin, 2),
        "fmax" => (ClFmax, 2),
        "fpow" => (ClPow, 2),
        "ffloor" => (ClFloor, 1),
        "fceil" => (ClCeil, 1),
        "ftrunc" => (ClTrunc, 1),
        "fround_even" => (ClRint, 1),
        "fsqrt" => (ClSqrt, 1),
        "fexp2" => (ClExp2, 1),
        "flog2" => (ClLog2, 1),
        "fsin" => (ClSin, 1),
        "fcos" => (ClCos, 1),
        _ => return None,
    })
}

fn unary<'c>(name: &str, a: Word<'c>, header: &Header) -> Option<Word<'c>> {
    let one = || power_of_two(a, 0);
    // Only arithmetic flushes, and these may be the only operation that a value meets.
    let flushed = |word| compute(FMul, &[word, one()?]);
    let resigned = |word| if header.must_flush(a.bits()) { flushed(word) } else { Some(word) };
    let clamped = |least| compute(ClFmin, &[compute(ClFmax, &[a, least])?, one()?]);
    let doubled = || compute(FAdd, &[a, a]);
    match name {
        "fcanonicalize" => flushed(a),
        "fneg" => resigned(a ^ sign_bit(a)),
        "fabs" => resigned(a & !sign_bit(a)),
        "frcp" => approximate(FDiv, &[one()?, a], header),
        "frsq" => approximate(ClRsqrt, &[a], header),
        "ffract" => {
            // Where this rounds up to 1, some hardware gives the float below instead.
            let fraction = compute(FSub, &[a, compute(ClFloor, &[a])?])?;
            Some(fraction.equals(one()?).select(fraction.opened(), fraction))
        }
        "fsat" => clamped(a.like(0)),
        "fsat_signed" => clamped(one()? | sign_bit(a)),
        "fsin_normalized_2_pi" => approximate(ClSinpi, &[doubled()?], header),
        "fcos_normalized_2_pi" => approximate(ClCospi, &[doubled()?], header),
        "fisfinite" => classify(IsFinite, a),
        "fisnormal" => classify(IsNormal, a),
        "fsign" => {
            let signed = (a & sign_bit(a)) | is_zero(a)?.select(a.like(0), one()?);
            Some(classify(IsNan, a)?.select(a.like(0), signed))
        }
        "frexp_exp" => exponent(a),
        "frexp_sig" => scaled(a, a.code.u32(0u32) - exponent(a)?),
        "fquantize2f16" if a.bits() == 32 => {
            let rounded = reformat(reformat(a, F32, F16, Some(TO_NEAREST)), F16, F32, None);
            let is_tiny = (a & !sign_bit(a)).is_below(power_of_two(a, -14)?);
            Some(is_tiny.select(a & sign_bit(a), rounded))
        }
        _ => None,
    }
}

/// That of C's `frexp`.
fn exponent(a: Word) -> Option<Word> {
    let has_one = classify(IsFinite, a)? & !is_zero(a)?;
    Some(has_one.select(a.code.inst(ScalarType::U32, ClIlogb, &[float(a)?], &[]) + 1, 0))
}

fn scaled<'c>(a: Word<'c>, exponent: Word<'c>) -> Option<Word<'c>> {
    Some(float(a)?.binary(ClLdexp, exponent).as_bits())
}

fn conversion<'c>(name: &str, bits: u32, a: Word<'c>) -> Option<Word<'c>> {
    let from_f32 = |to, how| reformat(a, F32, to, how);
    let to_float = |op, from| Some(convert(op, from, ScalarType::Float(format_of(bits)?), None));
    let to_integer = |op, how| Some(convert(op, float(a)?, type_of_bits(bits), how));
    let resized = |how| Some(reformat(a, format_of(a.bits())?, format_of(bits)?, how));
    Some(match name {
        "bf2f" => reformat(a, Bf16, F32, None),
        "e4m3fn2f" => reformat(a, E4M3, F32, None),
        "e5m22f" => reformat(a, E5M2, F32, None),
        "f2bf" => from_f32(Bf16, None),
        "f2e4m3fn" => from_f32(E4M3, None),
        "f2e5m2" => from_f32(E5M2, None),
        "f2e4m3fn_sat" => from_f32(E4M3, Some(SATURATES_FP8)),
        "f2e5m2_sat" => from_f32(E5M2, Some(SATURATES_FP8)),
        "f2e4m3fn_satfn" => classify(IsInf, a)?
            .select(a.code.constant(8, 0x7f), from_f32(E4M3, Some(SATURATES_FP8))),
        _ => match (name.get(..3)?, name.get(3..)?.strip_prefix(&bits.to_string())?) {
            ("b2f", "") => a.is_nonzero().select(power_of_two(a.code.constant(bits, 0), 0)?, 0),
            ("i2f", "") => to_float(ConvertSToF, a.sign_extended(a.bits().max(8)))?,
            ("u2f", "") => to_float(ConvertUToF, a.resized(a.bits().max(8)))?,
            ("f2i", "") => to_integer(ConvertFToS, None)?,
            ("f2u", "") => to_integer(ConvertFToU, None)?,
            ("f2i", "_sat") => to_integer(ConvertFToS, Some(SATURATES))?,
            ("f2u", "_sat") => to_integer(ConvertFToU, Some(SATURATES))?,
            ("f2i", "_rtne") => to_integer(ConvertFToS, Some(TO_NEAREST))?,
            ("f2f", "") => resized(None)?,
            ("f2f", "_rtne") => resized(Some(TO_NEAREST))?,
            ("f2f", "_rtz") => resized(Some(TOWARD_ZERO))?,
            ("f2f", "_ru") => resized(Some(Decoration::Rounding(FPRoundingMode::RTP)))?,
            ("f2f", "_rd") => resized(Some(Decoration::Rounding(FPRoundingMode::RTN)))?,
            _ => return None,
        },
    })
}

fn binary<'c>(name: &str, a: Word<'c>, b: Word<'c>) -> Option<Word<'c>> {
    let halves = |how: Decoration| {
        packed(&[a, b].map(|word| reformat(word, F32, F16, Some(how.clone()))), 32)
    };
    let op = match name {
        "feq" => FOrdEqual,
        "fequ" => FUnordEqual,
        "fneo" => FOrdNotEqual,
        "fneu" => FUnordNotEqual,
        "flt" => FOrdLessThan,
        "fltu" => FUnordLessThan,
        "fge" => FOrdGreaterThanEqual,
        "fgeu" => FUnordGreaterThanEqual,
        "ford" => Ordered,
        "funord" => Unordered,
        "ldexp" => return scaled(a, b),
        "fmulz" => {
            return Some((is_zero(a)? | is_zero(b)?).select(a.like(0), compute(FMul, &[a, b])?));
        }
        "fmul_rtz" => {
            // The product of two f32 is exact in f64.
            let product = compute(FMul, &[a, b].map(|word| reformat(word, F32, F64, None)))?;
            return Some(reformat(product, F64, F32, Some(TOWARD_ZERO)));
        }
        "bfmul" => return in_bf16(FMul, &[a, b]),
        "pack_half_2x16_split" => return halves(TO_NEAREST),
        "pack_half_2x16_rtz_split" => return halves(TOWARD_ZERO),
        _ => return None,
    };
    compare(op, a, b)
}

fn ternary<'c>(name: &str, a: Word<'c>, b: Word<'c>, c: Word<'c>) -> Option<Word<'c>> {
    let chosen = |op| Some(compare(op, a, a.like(0))?.select(b, c));
    match name {
        "fcsel" => chosen(FUnordNotEqual),
        "fcsel_gt" => chosen(FOrdGreaterThan),
        "fcsel_ge" => chosen(FOrdGreaterThanEqual),
        "bffma" => in_bf16(ClFma, &[a, b, c]),
        "ffmaz" => {
            let has_zero = is_zero(a)? | is_zero(b)?;
            let [a, b] = [a, b].map(|factor| has_zero.select(factor.like(0), factor));
            compute(ClFma, &[a, b, c])
        }
        _ => None,
    }
}

fn in_bf16<'c>(op: Op, operands: &[Word<'c>]) -> Option<Word<'c>> {
    let wide: SmallVec<[_; 3]> =
        operands.iter().map(|&word| reformat(word, Bf16, F32, None)).collect();
    Some(reformat(compute(op, &wide)?, F32, Bf16, None))
}

/// Adds the products of two lists of floats to `addend`, one after the other in f32.
pub fn dot_product<'c>(
    [(a, first), (b, second), (addend, last)]: [(&[Word<'c>], FloatFormat); 3],
) -> Option<Word<'c>> {
    let wide = |word, format| reformat(word, format, F32, None);
    let mut sum = wide(*addend.first()?, last);
    for (&a, &b) in a.iter().zip(b) {
        sum = compute(ClFma, &[wide(a, first), wide(b, second), sum])?;
    }
    Some(reformat(sum, F32, last, None)).filter(|_| a.len() == b.len())
}
