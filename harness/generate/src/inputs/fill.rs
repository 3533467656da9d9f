//! Drawn contents for a buffer of a known type.

use assay_ir::{
    FloatFormat, Length, Module, ScalarType, Type, TypeId,
    layout::{Layouts, MatrixLayout},
};
use assay_oracle::{case::put_bits, unsupported::unsupported};
use assay_reference::encode_float;
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};

/// What values are drawn from. Each keeps more programs defined than the one before, and tests less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Range {
    /// Any integer, with the limits often; floats of both signs over many sizes, ties and zeros.
    Wide,
    /// From 1 to about 30.
    Moderate,
    /// From 1 to 3, which indexes any vector of four.
    Small,
    One,
    Zero,
}

pub(super) struct Filler<'a> {
    module: &'a Module,
    layouts: &'a Layouts,
    random: Xoshiro256PlusPlus,
    range: Range,
    bytes: Vec<u8>,
    /// Members may overlap, and arrays may be of empty structs.
    steps_left: usize,
}

/// `size` bytes of elements of this type, with a runtime array reaching to the end.
pub(super) fn fill(
    module: &Module,
    layouts: &Layouts,
    ty: TypeId,
    size: usize,
    range: Range,
    seed: u64,
) -> anyhow::Result<Vec<u8>> {
    let random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut filler =
        Filler { module, layouts, random, range, bytes: vec![0; size], steps_left: 8 * size };
    let stride = if runtime_stride(module, layouts, ty).is_some() {
        size
    } else {
        layouts.size(ty) as usize
    };
    filler.repeat(ty, 0..size, stride, None)?;
    Ok(filler.bytes)
}

/// The stride of the runtime array that a block ends in.
pub(super) fn runtime_stride(module: &Module, layouts: &Layouts, block: TypeId) -> Option<u64> {
    let Type::Struct { members, .. } = &module.types[block] else { return None };
    let last = members.last()?.ty;
    matches!(module.types[last], Type::Array { length: Length::Runtime, .. })
        .then(|| layouts.stride(last))
}

impl Filler<'_> {
    fn repeat(
        &mut self,
        ty: TypeId,
        span: std::ops::Range<usize>,
        stride: usize,
        matrix: Option<MatrixLayout>,
    ) -> anyhow::Result<()> {
        for offset in (span.start..span.end.min(self.bytes.len())).step_by(stride.max(1)) {
            if self.steps_left == 0 {
                break;
            }
            self.value(ty, offset, matrix)?;
        }
        Ok(())
    }

    fn value(
        &mut self,
        ty: TypeId,
        offset: usize,
        matrix: Option<MatrixLayout>,
    ) -> anyhow::Result<()> {
        let Some(left) = self.steps_left.checked_sub(1) else { return Ok(()) };
        self.steps_left = left;
        let (module, layouts) = (self.module, self.layouts);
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
                (0..lines as usize).for_each(|line| {
                    self.scalars(
                        component,
                        offset.saturating_add(line * layout.stride as usize),
                        length,
                    )
                });
            }
            Type::Array { element, length, .. } => {
                let end = if length == Length::Runtime {
                    usize::MAX
                } else {
                    offset.saturating_add(layouts.size(ty) as usize)
                };
                self.repeat(element, offset..end, layouts.stride(ty) as usize, matrix)?;
            }
            Type::Struct { ref members, .. } => {
                for (member, &start) in members.iter().zip(layouts.offsets(ty)) {
                    self.value(
                        member.ty,
                        offset.saturating_add(start as usize),
                        MatrixLayout::of(member),
                    )?;
                }
            }
            Type::Pointer { .. } => {
                return Err(unsupported("drawing inputs that hold pointers: write a case for it"));
            }
            Type::Void | Type::Opaque(_) | Type::CooperativeMatrix { .. } => {}
            Type::Image(_) | Type::Sampler | Type::SampledImage(_) => {}
        }
        Ok(())
    }

    fn scalars(&mut self, ty: ScalarType, offset: usize, count: u32) {
        for place in (0..count as usize).map(|index| offset.saturating_add(index * ty.bytes())) {
            if place.saturating_add(ty.bytes()) <= self.bytes.len() {
                let bits = match ty {
                    ScalarType::Bool => self.integer(ty) & 1,
                    ScalarType::Int { .. } => self.integer(ty),
                    ScalarType::Float(format) => encode_float(format, self.float(format)),
                };
                put_bits(&mut self.bytes, place, ty, bits);
            }
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.next_u64() % bound
    }

    fn integer(&mut self, ty: ScalarType) -> u64 {
        let edges = [0, 1, ty.mask(), ty.mask() / 2, ty.mask() / 2 + 1];
        match self.range {
            Range::Wide => match self.below(4) {
                0 => edges[self.below(edges.len() as u64) as usize],
                1 => self.below(64).wrapping_sub(32),
                _ => self.random.next_u64(),
            },
            Range::Moderate => 1 + self.below(30),
            Range::Small => 1 + self.below(3),
            Range::One => 1,
            Range::Zero => 0,
        }
    }

    fn float(&mut self, format: FloatFormat) -> f64 {
        let fraction = (self.random.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
        match self.range {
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
            Range::Moderate => 1.0 + 29.0 * fraction,
            Range::Small => 1.0 + 2.0 * fraction,
            Range::One => 1.0,
            Range::Zero => 0.0,
        }
    }
}
