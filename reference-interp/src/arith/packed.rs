//! Cutting scalars up and putting them together, without losing what each part allows.

use super::{
    floats::{Floats, Ranges},
    format::{decode_float, encode},
    history::History,
    scalar::{Loss, Scalar, Set, mask},
};
use assay_ir::{FloatFormat, ScalarType};
use smallvec::{SmallVec, smallvec};

/// Lanes of one width that vary apart from each other, lane 0 in the lowest bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Packed {
    width: u8,
    /// Of the lanes that hold floats.
    format: Option<FloatFormat>,
    /// For each lane `RANGE`, `PAIR`, or `FLOATS` with the extras of the set.
    kinds: [u8; 8],
    /// The ends of each lane, in that lane's bits. Bytes, so that nothing pads a `Scalar`.
    ends: [[u8; 8]; 2],
}

const RANGE: u8 = 0;
const PAIR: u8 = 1;
const FLOATS: u8 = 0x80;
const NO_INTERVAL: u8 = 0x40;

/// A packed value with more members than this is a full range to integer operations.
const MOST_MEMBERS: usize = 64;

impl Packed {
    fn new(lanes: &[Scalar], width: u32) -> Self {
        let (mut format, mut kinds, mut ends) = (None, [RANGE; 8], [0u64; 2]);
        for (index, lane) in lanes.iter().enumerate() {
            let (kind, first, last) = match lane.set {
                Set::Exact | Set::Computed(..) => (RANGE, lane.bits, lane.bits),
                Set::Range(first, last) => (RANGE, first, last),
                Set::Pair(a, b) => (PAIR, a, b),
                Set::Floats { format: own, extras, lo, hi, .. }
                    if *format.get_or_insert(own) == own =>
                {
                    let empty = if lo <= hi { 0 } else { NO_INTERVAL };
                    (FLOATS | empty | extras, encode(own, lo), encode(own, hi))
                }
                _ => (RANGE, 0, mask(width)),
            };
            kinds[index] = kind;
            ends[0] |= first << (index as u32 * width);
            ends[1] |= last << (index as u32 * width);
        }
        Self { width: width as u8, format, kinds, ends: ends.map(u64::to_le_bytes) }
    }

    pub fn width(&self) -> u32 {
        self.width.into()
    }

    /// The lane at `offset` of a value whose concrete bits are `bits`.
    fn lane(&self, bits: u64, offset: u32) -> Scalar {
        let cut = |whole: u64| whole >> offset & mask(self.width());
        let (bits, [first, last]) = (cut(bits), self.ends.map(|end| cut(u64::from_le_bytes(end))));
        match (self.kinds[(offset / self.width()) as usize], self.format) {
            (kind, Some(format)) if kind & FLOATS != 0 => {
                let mut set = Floats::only(kind & !(FLOATS | NO_INTERVAL));
                if kind & NO_INTERVAL == 0 {
                    (set.lo, set.hi) = (decode_float(format, first), decode_float(format, last));
                }
                Scalar::of_floats(bits, format, set, History::NONE)
            }
            (PAIR, _) => Scalar { bits, set: Set::Pair(first, last) },
            _ if first == last => Scalar::exact(bits),
            _ if first == 0 && last == mask(self.width()) => Scalar::any(bits),
            _ => Scalar { bits, set: Set::Range(first, last) },
        }
    }

    pub fn ranges(&self, bits: u64, total: u32) -> Ranges {
        let mut members: SmallVec<[u64; 8]> = smallvec![0];
        for offset in (0..total).step_by(self.width.into()) {
            let (lane, room) = (self.lane(bits, offset), MOST_MEMBERS / members.len());
            let Some(own) = lane.members(ScalarType::unsigned(self.width()), room) else {
                return smallvec![0..=mask(total)];
            };
            let extended = |&low: &u64| own.iter().map(move |high| low | high << offset);
            members = members.iter().flat_map(extended).collect();
        }
        members.into_iter().map(|member| member..=member).collect()
    }
}

impl Scalar {
    /// `width` bits of a value of `total` bits, from bit `offset` up.
    pub fn part(&self, total: u32, offset: u32, width: u32) -> Self {
        let bits = self.bits >> offset & mask(width);
        match self.set {
            _ if width == total => *self,
            Set::Exact | Set::Computed(..) => Self::exact(bits),
            Set::Unbounded(..) => Self { bits, set: self.set },
            Set::Address(whole, cause) => match whole.word(offset) {
                Some(word) if width == 32 && offset.is_multiple_of(32) => {
                    Self { bits, set: Set::Address(word, cause) }
                }
                _ => self.unbounded_like(bits),
            },
            Set::Packed(packed) => {
                let lane = packed.width();
                if offset % lane + width <= lane {
                    packed.lane(self.bits, offset - offset % lane).part(lane, offset % lane, width)
                } else {
                    let grain = if offset.is_multiple_of(lane) { lane } else { 8 };
                    let starts = (offset..offset + width).step_by(grain as usize);
                    let parts: SmallVec<[_; 8]> =
                        starts.map(|at| self.part(total, at, grain)).collect();
                    Self::concat(&parts, grain)
                }
            }
            _ => {
                let mut ranges = Ranges::new();
                for range in self.ranges(total) {
                    let (first, last) = (range.start() >> offset, range.end() >> offset);
                    let (start, end) = (first & mask(width), last & mask(width));
                    if last - first >= mask(width) {
                        return Self::any(bits);
                    } else if start <= end {
                        ranges.push(start..=end);
                    } else {
                        ranges.extend([0..=end, start..=mask(width)]);
                    }
                }
                Self::covering(bits, width, ranges)
            }
        }
    }

    /// Joins parts of `width` bits each, the first in the lowest bits.
    pub fn concat(parts: &[Self], width: u32) -> Self {
        if let [whole] = parts {
            return *whole;
        }
        let bits = parts.iter().rev().fold(0, |bits, part| bits << width | part.bits);
        if parts.iter().all(Self::is_exact) {
            return Self::exact(bits);
        }
        if let ([low, high], 32) = (parts, width)
            && let Some(set) = Self::joined_address(low, high)
        {
            return Self { bits, set };
        }
        if let Some(set @ Set::Unbounded(loss, _)) = Self::worst(parts)
            && (loss > Loss::Any || parts.iter().all(Self::is_unbounded))
        {
            return Self { bits, set };
        }
        let grain = parts.iter().fold(width, |grain, part| match part.set {
            Set::Packed(packed) => grain.min(packed.width()),
            _ => grain,
        });
        let cut = |part: &Self| {
            let part = *part;
            (0..width).step_by(grain as usize).map(move |offset| part.part(width, offset, grain))
        };
        let lanes: SmallVec<[_; 8]> = parts.iter().flat_map(cut).collect();
        Self { bits, set: Set::Packed(Packed::new(&lanes, grain)) }
    }
}
