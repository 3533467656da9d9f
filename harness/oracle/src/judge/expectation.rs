//! A case's own expectations, against concrete bytes and against what the oracle allows.

use crate::case::{Case, Claim, Comparison, Expectation, Expected, bits_at};
use assay_ir::ScalarType;
use assay_reference::{Memory, Scalar, Tightness, decode_float};
use std::{cmp::Ordering, ops::Range};

/// Amber's `EQ` on floats allows this relative error, which only f64 can show.
const RELATIVE_ERROR_OF_EQUAL: f64 = 1e-8;

/// How buffers break an expectation.
pub struct Breach {
    pub what: String,
    /// The bytes that decide it, in each buffer that the expectation names.
    bytes: Range<usize>,
}

pub fn breach<'a>(
    case: &Case,
    expectation: &Expectation,
    bytes_of: impl Fn(usize) -> &'a [u8],
) -> Option<Breach> {
    let bytes = bytes_of(expectation.buffer);
    let name = |buffer: usize| &case.buffers[buffer].name;
    let (what, bytes) = match expectation.claim {
        Claim::Values { .. } | Claim::Pixels(_) => {
            scalars(&expectation.claim).find_map(|(offset, element, comparison, expected)| {
                let at = offset..offset.saturating_add(element.bytes());
                let Some(actual) =
                    bits_at(bytes, offset, element).map(|bits| Number::of(bits, element))
                else {
                    return Some((format!("ends before byte {offset}"), at));
                };
                (!holds(comparison, actual, expected)).then(|| {
                    let what = match &expectation.claim {
                        Claim::Pixels(probe) => {
                            let (place, relation) =
                                (probe.place(offset), rounded(comparison, expected));
                            format!("holds {actual} {place}, which is not {relation}")
                        }
                        _ => {
                            let relation = relation(comparison, expected);
                            format!("holds {actual} at byte {offset}, which is not {relation}")
                        }
                    };
                    (what, at)
                })
            })?
        }
        Claim::SameBytes { other } => {
            let differs = |offset: &usize| bytes.get(*offset) != bytes_of(other).get(*offset);
            let offset = (0..bytes.len().max(bytes_of(other).len())).find(differs)?;
            (format!("differs from `{}` at byte {offset}", name(other)), offset..offset + 1)
        }
        Claim::CloseTo { other, element, tolerance } => {
            let error = root_mean_square(bytes.len(), element, |offset| {
                let at = |bytes| {
                    bits_at(bytes, offset, element)
                        .map_or(f64::NAN, |bits| Number::of(bits, element).real())
                };
                at(bytes) - at(bytes_of(other))
            });
            if error <= tolerance {
                return None;
            }
            let what = format!(
                "differs from `{}` by {error} in the root mean square, over {tolerance}",
                name(other)
            );
            (what, 0..bytes.len())
        }
    };
    let what = format!("{}`{}` {what}", place(expectation), name(expectation.buffer));
    Some(Breach { what, bytes })
}

impl Breach {
    /// Whether the oracle held every value that decides the breach to some bound.
    pub fn was_checked(&self, expectation: &Expectation, allowed: &Memory) -> bool {
        let other = match expectation.claim {
            Claim::Values { .. } | Claim::Pixels(_) => expectation.buffer,
            Claim::SameBytes { other } | Claim::CloseTo { other, .. } => other,
        };
        !allowed.outputs().any(|output| {
            [expectation.buffer, other].contains(&output.buffer)
                && output.offset < self.bytes.end
                && self.bytes.start < output.offset + output.ty.bytes()
                && output.value.tightness(output.ty) == Tightness::Unchecked
        })
    }
}

/// Says where an allowed result would break the expectation, if one would.
pub fn looseness(case: &Case, expectation: &Expectation, memory: &Memory) -> Option<String> {
    let buffer = expectation.buffer;
    let size = case.buffers[buffer].bytes.len();
    let (offset, ty) = match expectation.claim {
        Claim::Values { .. } | Claim::Pixels(_) => {
            scalars(&expectation.claim).find_map(|(offset, element, comparison, expected)| {
                let allowed = memory.load(buffer, offset, element);
                (!always_holds(comparison, allowed, element, expected)).then_some((offset, element))
            })?
        }
        Claim::SameBytes { other } => {
            let byte = ScalarType::unsigned(8);
            let loose = |&offset: &usize| {
                [buffer, other].iter().any(|&side| !memory.load(side, offset, byte).is_exact())
            };
            ((0..size).find(loose)?, byte)
        }
        Claim::CloseTo { other, element, tolerance } => {
            let worst = root_mean_square(size, element, |offset| {
                let ends = |side| extremes(memory.load(side, offset, element), element);
                let (Some(ours), Some(theirs)) = (ends(buffer), ends(other)) else {
                    return f64::NAN;
                };
                let gaps =
                    ours.iter().flat_map(|a| theirs.iter().map(|b| (a.real() - b.real()).abs()));
                gaps.max_by(f64::total_cmp).unwrap_or(0.0)
            });
            if worst <= tolerance {
                return None;
            }
            let loose = |&offset: &usize| !memory.load(buffer, offset, element).is_exact();
            ((0..size).step_by(element.bytes()).find(loose).unwrap_or(0), element)
        }
    };
    Some(format!(
        "{}a correct driver could break this expectation, since byte {offset} of `{}` may hold {}",
        place(expectation),
        case.buffers[buffer].name,
        memory.load(buffer, offset, ty).describe(ty)
    ))
}

/// Whether every allowed result breaks the expectation.
pub fn is_out_of_reach(case: &Case, expectation: &Expectation, memory: &Memory) -> bool {
    let buffer = expectation.buffer;
    let size = case.buffers[buffer].bytes.len();
    // How near two places may come, as numbers.
    let gap = |other, offset, ty| {
        let hull = |side| {
            let ends = extremes(memory.load(side, offset, ty), ty)?;
            let ends = || ends.iter().map(|end| end.real());
            Some((ends().reduce(f64::min)?, ends().reduce(f64::max)?))
        };
        let (Some(ours), Some(theirs)) = (hull(buffer), hull(other)) else { return 0.0 };
        (ours.0 - theirs.1).max(theirs.0 - ours.1).max(0.0)
    };
    match expectation.claim {
        Claim::Values { .. } | Claim::Pixels(_) => {
            scalars(&expectation.claim).any(|(offset, element, comparison, expected)| {
                !may_hold(comparison, memory.load(buffer, offset, element), element, expected)
            })
        }
        Claim::SameBytes { other } => {
            (0..size).any(|offset| gap(other, offset, ScalarType::unsigned(8)) > 0.0)
        }
        Claim::CloseTo { other, element, tolerance } => {
            root_mean_square(size, element, |offset| gap(other, offset, element)) > tolerance
        }
    }
}

/// The offset and type of each scalar that is compared with a number.
fn scalars(
    claim: &Claim,
) -> Box<dyn Iterator<Item = (usize, ScalarType, Comparison, Number)> + '_> {
    match *claim {
        Claim::Values { element, comparison, ref values } => {
            Box::new(values.iter().map(move |&(offset, expected)| {
                (offset, element, comparison, Number::expected(expected, element))
            }))
        }
        Claim::Pixels(ref probe) => {
            let element = probe.format.element();
            Box::new(probe.values().map(move |(offset, comparison, expected)| {
                (offset, element, comparison, Number::expected(expected, element))
            }))
        }
        Claim::SameBytes { .. } | Claim::CloseTo { .. } => Box::new(std::iter::empty()),
    }
}

fn place(expectation: &Expectation) -> String {
    expectation.line.map(|line| format!("line {line}: ")).unwrap_or_default()
}

fn root_mean_square(size: usize, element: ScalarType, difference: impl Fn(usize) -> f64) -> f64 {
    let count = size / element.bytes();
    let sum: f64 = (0..count).map(|index| difference(index * element.bytes()).powi(2)).sum();
    (sum / count.max(1) as f64).sqrt()
}

/// Integers stay whole, since f64 cannot tell all 64-bit values apart.
#[derive(Clone, Copy)]
enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    fn of(bits: u64, ty: ScalarType) -> Self {
        match ty {
            ScalarType::Float(format) => Self::Real(decode_float(format, bits)),
            ScalarType::Int { bits: width, signed: true } => {
                Self::Whole(i128::from(bits) << (128 - width) >> (128 - width))
            }
            _ => Self::Whole(bits.into()),
        }
    }

    fn expected(expected: Expected, ty: ScalarType) -> Self {
        match expected {
            Expected::Bits(bits) => Self::of(bits & ty.mask(), ty),
            Expected::Number(number) => Self::Real(number),
        }
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => Some(a.cmp(&b)),
            _ if self.real().is_nan() && other.real().is_nan() => Some(Ordering::Equal),
            _ => self.real().partial_cmp(&other.real()),
        }
    }

    fn is_within(self, tolerance: f64, of: Self) -> bool {
        let distance = match (self, of) {
            (Self::Whole(a), Self::Whole(b)) => a.abs_diff(b) as f64,
            _ => (self.real() - of.real()).abs(),
        };
        self.order(of) == Some(Ordering::Equal) || (distance.is_finite() && distance <= tolerance)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

fn holds(comparison: Comparison, actual: Number, expected: Number) -> bool {
    let ordered = |test: fn(Ordering) -> bool| {
        !actual.real().is_nan() && actual.order(expected).is_some_and(test)
    };
    match comparison {
        Comparison::Equal => match expected {
            Number::Whole(_) => actual.is_within(0.0, expected),
            Number::Real(real) => actual.is_within(real.abs() * RELATIVE_ERROR_OF_EQUAL, expected),
        },
        Comparison::NotEqual => !holds(Comparison::Equal, actual, expected),
        Comparison::Less => ordered(Ordering::is_lt),
        Comparison::LessOrEqual => ordered(Ordering::is_le),
        Comparison::Greater => ordered(Ordering::is_gt),
        Comparison::GreaterOrEqual => ordered(Ordering::is_ge),
        Comparison::Within(tolerance) => actual.is_within(tolerance, expected),
        Comparison::WithinPercent(percent) => {
            actual.is_within(percent / 100.0 * expected.real().abs(), expected)
        }
    }
}

fn relation(comparison: Comparison, expected: Number) -> String {
    match comparison {
        Comparison::Equal => format!("{expected}"),
        Comparison::NotEqual => format!("different from {expected}"),
        Comparison::Less => format!("less than {expected}"),
        Comparison::LessOrEqual => format!("at most {expected}"),
        Comparison::Greater => format!("greater than {expected}"),
        Comparison::GreaterOrEqual => format!("at least {expected}"),
        Comparison::Within(tolerance) => format!("within {tolerance} of {expected}"),
        Comparison::WithinPercent(percent) => format!("within {percent}% of {expected}"),
    }
}

/// Scaling a colour to its stored number leaves digits that nobody wrote.
fn rounded(comparison: Comparison, expected: Number) -> String {
    let Comparison::Within(tolerance) = comparison else { return relation(comparison, expected) };
    format!("within {} of {}", tolerance as f32, expected.real() as f32)
}

/// Every comparison but `!=` holds on an interval, so the ends of what is allowed decide it.
fn always_holds(comparison: Comparison, allowed: Scalar, ty: ScalarType, expected: Number) -> bool {
    if allowed.is_exact() {
        return holds(comparison, Number::of(allowed.bits(), ty), expected);
    }
    let Some(ends) = extremes(allowed, ty) else { return false };
    let on_one_side = || ends.iter().all(|end| end.order(expected) == ends[0].order(expected));
    ends.iter().all(|&end| holds(comparison, end, expected))
        && (comparison != Comparison::NotEqual || on_one_side())
}

/// If it holds anywhere in a range, it does at an end or at the expected value.
fn may_hold(comparison: Comparison, allowed: Scalar, ty: ScalarType, expected: Number) -> bool {
    let Some(ends) = extremes(allowed, ty) else { return true };
    let has = |side| ends.iter().any(|end| end.order(expected) == Some(side));
    ends.iter().any(|&end| holds(comparison, end, expected))
        || has(Ordering::Less) && has(Ordering::Greater)
}

/// The ends of the allowed ranges, or `None` if the value is not held to ranges of its own type.
fn extremes(allowed: Scalar, ty: ScalarType) -> Option<Vec<Number>> {
    if allowed.is_exact() {
        return Some(vec![Number::of(allowed.bits(), ty)]);
    }
    let fields = allowed.allowed(ty);
    let [field] = &fields[..] else { return None };
    // A range of bit patterns that holds both signs wraps round as numbers.
    let sign = 1 << (ty.bits() - 1);
    let ends = field.ranges.iter().flat_map(|range| {
        [*range.start(), *range.end(), sign - 1, sign]
            .into_iter()
            .filter(|bits| range.contains(bits))
    });
    let ends: Vec<_> = ends.map(|bits| Number::of(bits, ty)).collect();
    (field.width == ty.bits() && !ends.is_empty()).then_some(ends)
}

#[cfg(test)]
mod tests {
    use super::{Number::*, *};

    #[test]
    fn nan_equals_any_nan_and_nothing_else() {
        assert!(holds(Comparison::Equal, Real(f64::NAN), Real(-f64::NAN)));
        assert!(!holds(Comparison::Equal, Real(f64::NAN), Real(1.0)));
        assert!(!holds(Comparison::Within(f64::INFINITY), Real(1.0), Real(f64::NAN)));
        assert!(!holds(Comparison::LessOrEqual, Real(f64::NAN), Real(f64::NAN)));
    }

    #[test]
    fn zeros_of_both_signs_are_equal_and_infinity_is_near_nothing() {
        assert!(holds(Comparison::Equal, Real(-0.0), Real(0.0)));
        assert!(!holds(Comparison::Equal, Real(1.0), Real(f64::INFINITY)));
    }

    #[test]
    fn wide_integers_are_compared_whole_and_by_their_sign() {
        let u64 = ScalarType::unsigned(64);
        assert!(!holds(
            Comparison::Equal,
            Number::of(u64::MAX, u64),
            Number::of(u64::MAX - 1, u64)
        ));
        assert!(holds(Comparison::Less, Number::of(0xff, ScalarType::signed(8)), Whole(0)));
        assert!(holds(Comparison::Greater, Number::of(0xff, ScalarType::unsigned(8)), Whole(0)));
    }

    #[test]
    fn a_percentage_is_of_the_expected_value() {
        assert!(holds(Comparison::WithinPercent(10.0), Whole(110), Whole(100)));
        assert!(!holds(Comparison::WithinPercent(10.0), Whole(100), Whole(90)));
    }
}
