//! Drawn contents for a buffer of a known type.

use super::slots::Slots;
use crate::dice::Weights;
use assay_ir::{
    FloatFormat, Length, PipelineStage, ScalarType, Type, TypeId, layout::MatrixLayout,
};
use assay_oracle::case::put_bits;
use assay_reference::encode_float;
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};

/// What values are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Range {
    /// Any integer, with the limits often; floats of both signs over many sizes, ties and zeros.
    Wide,
    /// Integers from -32 to 31, and floats from -4 to 4.
    Signed,
    /// Integers from 1 to 30, and floats from a quarter to 2.
    Moderate,
    /// Integers from 0 to 3, which index any vector of four, and floats below a quarter.
    Small,
    /// 0, 1, 2 and so on, for indices that must differ and for what must be sorted.
    Counting,
    /// Bytes that make a moderate float of any width, for data that is read as another type.
    Floatlike,
    One,
    Zero,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ranges {
    pub integers: Range,
    pub floats: Range,
}

impl Range {
    const ALL: [Self; 8] = {
        use Range::*;
        [Wide, Signed, Moderate, Small, Counting, Floatlike, One, Zero]
    };
    pub const OF_INTEGERS: Weights<Self> = {
        use Range::*;
        &[
            (Wide, 2),
            (Signed, 1),
            (Moderate, 3),
            (Small, 3),
            (Counting, 3),
            (Floatlike, 3),
            (One, 1),
            (Zero, 1),
        ]
    };
    pub const OF_FLOATS: Weights<Self> = {
        use Range::*;
        &[
            (Wide, 2),
            (Signed, 2),
            (Moderate, 6),
            (Small, 4),
            (Counting, 1),
            (Floatlike, 2),
            (One, 1),
            (Zero, 1),
        ]
    };

    /// The inverse of a cast.
    pub fn numbered(number: u64) -> Self {
        Self::ALL[number as usize]
    }

    /// How much it tests. Most wrong programs are right on zeros.
    pub fn worth(self) -> f64 {
        match self {
            Self::Zero => 0.2,
            Self::One => 0.4,
            _ => 1.0,
        }
    }
}

struct Filler<'a> {
    slots: &'a Slots<'a>,
    random: Xoshiro256PlusPlus,
    ranges: Ranges,
    /// The scalars so far.
    count: u64,
    bytes: Vec<u8>,
    /// Members may overlap, and arrays may be of empty structs.
    steps_left: usize,
}

/// `size` bytes of elements of this type, with a runtime array reaching to the end.
pub(super) fn fill(slots: &Slots, ty: TypeId, size: usize, ranges: Ranges, seed: u64) -> Vec<u8> {
    let mut filler = Filler::new(slots, size, ranges, seed);
    let stride = slots.runtime_stride(ty).map_or(slots.layouts.size(ty) as usize, |_| size);
    filler.repeat(ty, 0..size, stride, None);
    filler.bytes
}

pub(super) fn fill_scalars(
    slots: &Slots,
    ty: ScalarType,
    size: usize,
    ranges: Ranges,
    seed: u64,
) -> Vec<u8> {
    let mut filler = Filler::new(slots, size, ranges, seed);
    filler.scalars(ty, 0, (size / ty.bytes()) as u32);
    filler.bytes
}

impl<'a> Filler<'a> {
    fn new(slots: &'a Slots, size: usize, ranges: Ranges, seed: u64) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { slots, random, ranges, count: 0, bytes: vec![0; size], steps_left: 8 * size }
    }

    fn repeat(
        &mut self,
        ty: TypeId,
        span: std::ops::Range<usize>,
        stride: usize,
        matrix: Option<MatrixLayout>,
    ) {
        for offset in (span.start..span.end.min(self.bytes.len())).step_by(stride.max(1)) {
            if self.steps_left == 0 {
                break;
            }
            self.value(ty, offset, matrix);
        }
    }

    fn value(&mut self, ty: TypeId, offset: usize, matrix: Option<MatrixLayout>) {
        let Some(left) = self.steps_left.checked_sub(1) else { return };
        self.steps_left = left;
        let (module, layouts) = (self.slots.module, &self.slots.layouts);
        match module.types[ty] {
            Type::Scalar(scalar) => self.scalars(scalar, offset, 1),
            Type::Vector { component, count } => self.scalars(component, offset, count),
            Type::Matrix { component, rows, columns } => {
                let layout = matrix.unwrap_or(MatrixLayout {
                    stride: layouts.stride(ty) as u32,
                    row_major: false,
                });
                let (lines, length) =
                    if layout.row_major { (rows, columns) } else { (columns, rows) };
                // The identity leaves a vertex where it was put.
                let transforms =
                    module.entry_points.iter().any(|it| it.stage == PipelineStage::Vertex);
                for line in 0..lines as usize {
                    let start = offset.saturating_add(line * layout.stride as usize);
                    if !transforms {
                        self.scalars(component, start, length);
                    } else if line < length as usize {
                        self.one(component, start.saturating_add(line * component.bytes()));
                    }
                }
            }
            Type::Array { element, length, .. } => {
                let end = if length == Length::Runtime {
                    usize::MAX
                } else {
                    offset.saturating_add(layouts.size(ty) as usize)
                };
                self.repeat(element, offset..end, layouts.stride(ty) as usize, matrix);
            }
            Type::Struct { ref members, .. } => {
                for (member, &start) in members.iter().zip(layouts.offsets(ty)) {
                    self.value(
                        member.ty,
                        offset.saturating_add(start as usize),
                        MatrixLayout::of(member),
                    );
                }
            }
            // An address is null, unless the run puts one there.
            _ => {}
        }
    }

    fn scalars(&mut self, ty: ScalarType, offset: usize, count: u32) {
        for place in (0..count as usize).map(|index| offset.saturating_add(index * ty.bytes())) {
            if place.saturating_add(ty.bytes()) <= self.bytes.len() {
                let bits = match ty {
                    ScalarType::Bool => self.integer(ty) & 1,
                    ScalarType::Int { .. } => self.integer(ty),
                    ScalarType::Float(_) if self.ranges.floats == Range::Floatlike => {
                        self.floatlike()
                    }
                    ScalarType::Float(format) => encode_float(format, self.float(format)),
                };
                self.count += 1;
                put_bits(&mut self.bytes, place, ty, bits);
            }
        }
    }

    fn one(&mut self, ty: ScalarType, offset: usize) {
        if let ScalarType::Float(format) = ty
            && offset.saturating_add(ty.bytes()) <= self.bytes.len()
        {
            put_bits(&mut self.bytes, offset, ty, encode_float(format, 1.0));
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.next_u64() % bound
    }

    fn floatlike(&mut self) -> u64 {
        self.random.next_u64() & 0x8707_8707_8707_8707 | 0x3838_3838_3838_3838
    }

    fn integer(&mut self, ty: ScalarType) -> u64 {
        let edges = [0, 1, ty.mask(), ty.mask() / 2, ty.mask() / 2 + 1];
        match self.ranges.integers {
            Range::Wide => match self.below(4) {
                0 => edges[self.below(edges.len() as u64) as usize],
                1 => self.below(64).wrapping_sub(32),
                _ => self.random.next_u64(),
            },
            Range::Moderate => 1 + self.below(30),
            Range::Signed => self.below(64).wrapping_sub(32),
            Range::Small => self.below(4),
            Range::Counting => self.count,
            Range::Floatlike => self.floatlike(),
            Range::One => 1,
            Range::Zero => 0,
        }
    }

    fn float(&mut self, format: FloatFormat) -> f64 {
        let fraction = (self.random.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
        match self.ranges.floats {
            Range::Wide => {
                // Products of two stay finite.
                let widest = (1u64 << (format.exponent_bits() - 2)).min(40) - 1;
                let magnitude = match self.below(4) {
                    0 => self.below(9) as f64 / 2.0,
                    _ => {
                        (1.0 + fraction) * 2f64.powi(self.below(2 * widest) as i32 - widest as i32)
                    }
                };
                if self.below(2) == 0 { magnitude } else { -magnitude }
            }
            Range::Signed => 8.0 * fraction - 4.0,
            Range::Moderate | Range::Floatlike => 0.25 + 1.75 * fraction,
            Range::Small => (1.0 + 7.0 * fraction) / 32.0,
            Range::Counting => self.count as f64 / 16.0,
            Range::One => 1.0,
            Range::Zero => 0.0,
        }
    }
}
