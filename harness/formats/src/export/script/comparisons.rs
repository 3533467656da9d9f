//! Allowed results as comparisons with constants, which is all that a script can check.
//!
//! A buffer is read as one type throughout. The first type is taken that says exactly what is allowed.
//! Where none does, a script for one device says less: enough to rule out what that device got wrong.

use crate::export::forecast::{Forecast, RunForecast, all_ones};
use anyhow::Context;
use assay_ir::{FloatFormat, ScalarType};
use assay_oracle::case::bits_at;
use assay_reference::decode_float;
use std::ops::RangeInclusive;

/// More values than this are not ruled out one by one.
const MOST_HOLES: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relation {
    Equal,
    NotEqual,
    AtLeast,
    AtMost,
}

/// Each value is for the next element.
#[derive(Debug, PartialEq)]
pub(super) struct Comparison {
    pub offset: usize,
    pub relation: Relation,
    pub values: Vec<String>,
}

pub(super) struct Reading {
    pub ty: ScalarType,
    pub initial: Vec<String>,
    /// For each dispatch.
    pub comparisons: Vec<Vec<Comparison>>,
    /// The comparisons pass some forbidden results.
    pub is_loose: bool,
}

type Ranges = Vec<RangeInclusive<u64>>;

#[derive(Clone, PartialEq)]
enum Byte {
    Free,
    Exact(u8),
    /// Part of a value of this many bytes, which starts at this offset.
    Loose {
        start: usize,
        length: usize,
        ranges: Ranges,
    },
}

/// `knows_nan` says whether the format can compare with NaN.
pub(super) fn read(forecast: &Forecast, buffer: usize, knows_nan: bool) -> anyhow::Result<Reading> {
    let source = &forecast.case.buffers[buffer];
    let allowed: Vec<_> = forecast.runs().map(|foreseen| allowed_bytes(foreseen, buffer)).collect();
    let widths = [source.element.bytes() as u32 * 8, 32, 16, 8, 64];
    let mut types = (widths
        .into_iter()
        .flat_map(|bits| [ScalarType::unsigned(bits), ScalarType::signed(bits)]))
    .chain([FloatFormat::F32, FloatFormat::F64].map(ScalarType::Float));
    let read_as = |ty: ScalarType, found: Option<&[u8]>| {
        let offsets = (0..source.bytes.len()).step_by(ty.bytes());
        let initial = offsets
            .map(|offset| literal(bits_at(&source.bytes, offset, ty)?, ty))
            .collect::<Option<_>>()?;
        let comparisons = allowed
            .iter()
            .map(|bytes| compare(bytes, ty, knows_nan, found))
            .collect::<Option<_>>()?;
        Some(Reading { ty, initial, comparisons, is_loose: found.is_some() })
    };
    let found =
        forecast.device.as_ref().map(|it| it.results.get(buffer).map_or(&[][..], Vec::as_slice));
    let reading = match super::amber_images::image_in(forecast, buffer)?
        .map(|it| it.format.element())
    {
        Some(ScalarType::Float(FloatFormat::F16)) => None,
        // An image is read as its format says.
        Some(ty) => read_as(ty, None).or_else(|| read_as(ty, Some(found?))),
        None => types.find_map(|ty| read_as(ty, None)).or_else(|| {
            widths.into_iter().find_map(|bits| read_as(ScalarType::unsigned(bits), Some(found?)))
        }),
    };
    reading.with_context(|| {
        format!(
            "no comparisons say just what is allowed in the buffer {:?}; export it as C",
            source.name
        )
    })
}

/// Empty if the dispatch cannot write the buffer.
fn allowed_bytes(foreseen: &RunForecast, buffer: usize) -> Vec<Byte> {
    if !foreseen.run.writable_buffers().contains(&buffer) {
        return Vec::new();
    }
    let variant = &foreseen.variants[0];
    // What an earlier draw left loose was checked then, and a script cannot check part of a channel.
    let attachment = foreseen.run.attachment(buffer);
    let unit = attachment.map_or(ScalarType::unsigned(8), |image| image.format.element());
    let kept = |offset: usize| {
        let inside = offset % unit.bytes();
        let value = variant.memory.load(buffer, offset - inside, unit);
        if value.is_exact() { Byte::Exact(value.bits().to_le_bytes()[inside]) } else { Byte::Free }
    };
    let mut bytes: Vec<_> = (0..variant.memory.bytes(buffer).len()).map(kept).collect();
    for cell in variant.cells.iter().filter(|cell| cell.buffer == buffer) {
        bytes[cell.offset..][..cell.ty.bytes()].fill(Byte::Free);
        for field in &cell.fields {
            let (start, length) =
                (cell.offset + field.offset as usize / 8, field.width.div_ceil(8) as usize);
            for (index, byte) in bytes[start..][..length].iter_mut().enumerate() {
                *byte = match &field.ranges[..] {
                    [only] if only.start() == only.end() => {
                        Byte::Exact(only.start().to_le_bytes()[index])
                    }
                    ranges => Byte::Loose { start, length, ranges: ranges.into() },
                };
            }
        }
    }
    bytes
}

/// With what a device left in the buffer, an element may be held to less than is known of it.
fn compare(
    bytes: &[Byte],
    ty: ScalarType,
    knows_nan: bool,
    found: Option<&[u8]>,
) -> Option<Vec<Comparison>> {
    const VALUES_PER_LINE: usize = 8;
    let mut all: Vec<Comparison> = Vec::new();
    for (element, offset) in bytes.chunks(ty.bytes()).zip((0..).step_by(ty.bytes())) {
        let said = say(element, offset, ty, knows_nan)
            .or_else(|| rule_out(element, offset, ty, found?))?;
        for (relation, value) in said {
            let continues = |last: &&mut Comparison| {
                last.relation == relation
                    && last.offset + last.values.len() * ty.bytes() == offset
                    && last.values.len() < VALUES_PER_LINE
            };
            match all.last_mut().filter(continues) {
                Some(last) => last.values.push(value),
                None => all.push(Comparison { offset, relation, values: vec![value] }),
            }
        }
    }
    Some(all)
}

/// Just what is allowed in the element at this offset.
fn say(
    element: &[Byte],
    offset: usize,
    ty: ScalarType,
    knows_nan: bool,
) -> Option<Vec<(Relation, String)>> {
    let ranges = match &element[0] {
        _ if element.iter().all(|byte| *byte == Byte::Free) => return Some(Vec::new()),
        Byte::Loose { start, length, ranges } if (*start, *length) == (offset, ty.bytes()) => {
            ranges.clone()
        }
        _ => {
            let bits = element.iter().try_rfold(0, |bits, byte| match byte {
                Byte::Exact(byte) => Some(bits << 8 | u64::from(*byte)),
                _ => None,
            })?;
            vec![bits..=bits]
        }
    };
    match ty {
        ScalarType::Float(format) => say_floats(&ranges, format, knows_nan),
        _ => say_integers(&ranges, ty),
    }
}

/// Forbids what a device left in the element, if that is wrong. `None` if the element cuts a value in two.
fn rule_out(
    element: &[Byte],
    offset: usize,
    ty: ScalarType,
    found: &[u8],
) -> Option<Vec<(Relation, String)>> {
    let is_cut = |byte: &Byte| matches!(byte, Byte::Loose { start, length, .. } if *start < offset || start + length > offset + ty.bytes());
    if element.iter().any(is_cut) {
        return None;
    }
    let Some(bits) = bits_at(found, offset, ty) else { return Some(Vec::new()) };
    let part =
        |start: usize, length: usize| bits >> ((start - offset) * 8) & all_ones(length as u32 * 8);
    let is_wrong = (offset..).zip(element).any(|(place, byte)| match byte {
        Byte::Free => false,
        Byte::Exact(byte) => part(place, 1) != u64::from(*byte),
        Byte::Loose { start, length, ranges } => {
            !ranges.iter().any(|range| range.contains(&part(*start, *length)))
        }
    });
    Some(if is_wrong { vec![(Relation::NotEqual, literal(bits, ty)?)] } else { Vec::new() })
}

/// The lowest and the highest of these keys, and those between that are missing.
fn span(mut ranges: Ranges) -> Option<(u64, u64, Vec<u64>)> {
    ranges.sort_by_key(|range| *range.start());
    let gaps = || ranges.windows(2).map(|pair| pair[0].end() + 1..*pair[1].start());
    (gaps().map(|gap| gap.end - gap.start).sum::<u64>() <= MOST_HOLES).then_some(())?;
    Some((*ranges.first()?.start(), *ranges.last()?.end(), gaps().flatten().collect()))
}

fn relations(
    (low, high, holes): (u64, u64, Vec<u64>),
    spell: impl Fn(u64) -> Option<String>,
) -> Option<Vec<(Relation, String)>> {
    let bounds = if low == high {
        vec![(Relation::Equal, low)]
    } else {
        vec![(Relation::AtLeast, low), (Relation::AtMost, high)]
    };
    let all = bounds.into_iter().chain(holes.into_iter().map(|hole| (Relation::NotEqual, hole)));
    all.map(|(relation, key)| Some((relation, spell(key)?))).collect()
}

/// Cuts the ranges where the sign changes, and gives each the keys of its ends in order.
fn keyed(ranges: &Ranges, sign: u64, key: impl Fn(u64) -> u64) -> Ranges {
    let halves = ranges.iter().flat_map(|range| {
        [*range.start()..=(sign - 1).min(*range.end()), sign.max(*range.start())..=*range.end()]
    });
    let ends =
        halves.filter(|half| !half.is_empty()).map(|half| (key(*half.start()), key(*half.end())));
    ends.map(|(a, b)| a.min(b)..=a.max(b)).collect()
}

fn say_integers(ranges: &Ranges, ty: ScalarType) -> Option<Vec<(Relation, String)>> {
    let sign = 1 << (ty.bits() - 1);
    let flip = if matches!(ty, ScalarType::Int { signed: true, .. }) { sign } else { 0 };
    relations(span(keyed(ranges, sign, |bits| bits ^ flip))?, |key| literal(key ^ flip, ty))
}

/// A comparison of floats cannot tell the zeros apart, nor one NaN from another.
fn say_floats(
    ranges: &Ranges,
    format: FloatFormat,
    knows_nan: bool,
) -> Option<Vec<(Relation, String)>> {
    let (sign, ones) = (1 << (format.bits() - 1), all_ones(format.bits()));
    let first_nan = (all_ones(format.exponent_bits()) << format.fraction_bits()) + 1;
    if *ranges == [first_nan..=sign - 1, sign + first_nan..=ones] {
        return knows_nan.then(|| vec![(Relation::Equal, "nan".into())]);
    }
    let holds = |bits| ranges.iter().any(|range| range.contains(&bits));
    let (low, high, holes) =
        span(keyed(ranges, sign, |bits| if bits < sign { bits + sign } else { ones - bits }))?;
    let spell = |key| {
        let bits = if key >= sign { key - sign } else { ones - key };
        literal(if bits == sign { 0 } else { bits }, ScalarType::Float(format))
    };
    // Amber's equality of doubles has a tolerance, and its bounds have none.
    let bounds = [(Relation::AtLeast, spell(low)?), (Relation::AtMost, spell(high)?)];
    // Amber fails a bound only if the opposite comparison holds, which none does for NaN.
    let number = knows_nan.then(|| (Relation::NotEqual, "nan".into()));
    (holds(0) == holds(sign) && holes.is_empty()).then(|| match format {
        FloatFormat::F32 if bounds[0].1 == bounds[1].1 => {
            vec![(Relation::Equal, bounds[0].1.clone())]
        }
        _ => bounds.into_iter().chain(number).collect(),
    })
}

/// `None` for a float that a script cannot be trusted to read back.
fn literal(bits: u64, ty: ScalarType) -> Option<String> {
    match ty {
        ScalarType::Float(format) => {
            let number = decode_float(format, bits);
            let is_normal = if format == FloatFormat::F32 {
                (number as f32).is_normal()
            } else {
                number.is_normal()
            };
            (is_normal || bits == 0).then(|| format!("{number:.16e}"))
        }
        ScalarType::Int { bits: width, signed: true } => {
            Some(((bits << (64 - width)) as i64 >> (64 - width)).to_string())
        }
        _ => Some(format!("{bits:#x}")),
    }
}

#[cfg(test)]
mod tests {
    use super::{Relation::*, *};

    fn said(relations: &[(Relation, &str)]) -> Option<Vec<(Relation, String)>> {
        Some(relations.iter().map(|&(relation, value)| (relation, value.into())).collect())
    }

    #[test]
    fn integers_are_bounded_in_the_order_of_their_type() {
        let around_zero = vec![0..=1, 0xff..=0xff];
        assert_eq!(say_integers(&around_zero, ScalarType::unsigned(8)), None);
        assert_eq!(
            say_integers(&around_zero, ScalarType::signed(8)),
            said(&[(AtLeast, "-1"), (AtMost, "1")])
        );
        assert_eq!(
            say_integers(&vec![2..=2, 4..=4], ScalarType::U32),
            said(&[(AtLeast, "0x2"), (AtMost, "0x4"), (NotEqual, "0x3")])
        );
    }

    #[test]
    fn only_a_forbidden_result_is_ruled_out() {
        let zero = Byte::Loose { start: 0, length: 2, ranges: vec![0..=0, 0x8000..=0x8000] };
        let element = [zero.clone(), zero, Byte::Exact(7), Byte::Free];
        let against = |found: [u8; 4]| rule_out(&element, 0, ScalarType::U32, &found);
        assert_eq!(against([0, 0x80, 7, 9]), said(&[]));
        assert_eq!(against([1, 0, 7, 0]), said(&[(NotEqual, "0x70001")]));
        assert_eq!(against([0, 0, 8, 0]), said(&[(NotEqual, "0x80000")]));
        assert_eq!(rule_out(&element[..1], 0, ScalarType::unsigned(8), &[1; 4]), None);
    }

    #[test]
    fn floats_say_both_zeros_or_neither() {
        let say = |ranges: &[RangeInclusive<u64>], knows_nan| {
            say_floats(&ranges.into(), FloatFormat::F32, knows_nan)
        };
        assert_eq!(
            say(&[0..=0, 0x8000_0000..=0x8000_0000], true),
            said(&[(Equal, "0.0000000000000000e0")])
        );
        assert_eq!(say(&[0..=0x3f80_0000], true), None);
        assert_eq!(
            say(&[0..=0x4000_0000, 0x8000_0000..=0xbf80_0000], true),
            said(&[
                (AtLeast, "-1.0000000000000000e0"),
                (AtMost, "2.0000000000000000e0"),
                (NotEqual, "nan")
            ])
        );
        let nans = [0x7f80_0001..=0x7fff_ffff, 0xff80_0001..=0xffff_ffff];
        assert_eq!((say(&nans, true), say(&nans, false)), (said(&[(Equal, "nan")]), None));
    }
}
