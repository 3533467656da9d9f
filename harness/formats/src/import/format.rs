//! How scripts lay values out in buffers.

use crate::spelling::is_one_word;
use assay_ir::{FloatFormat, Numeric, ScalarType, TexelFormat};
use assay_oracle::case::{Claim, Comparison, Expected};
use assay_reference::{decode_float, encode_float};

/// One element of a buffer: a scalar, vector, matrix or struct.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Format {
    /// The offset and type of each, in the order in which scripts list them. Never empty.
    pub components: Vec<(usize, ScalarType)>,
    /// From one element to the next.
    pub stride: usize,
    pub alignment: usize,
}

/// A scalar is one row of one column.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub scalar: ScalarType,
    pub rows: usize,
    pub columns: usize,
}

impl Shape {
    /// From one column to the next, in std430.
    pub fn column_stride(self) -> usize {
        self.scalar.bytes() * self.rows.next_power_of_two()
    }

    /// With this many bytes from one column to the next.
    pub fn by_column(self, stride: usize) -> Format {
        self.format(stride, self.scalar.bytes(), stride * self.columns)
    }

    /// With this many bytes from one row to the next.
    pub fn by_row(self, stride: usize) -> Format {
        self.format(self.scalar.bytes(), stride, stride * self.rows)
    }

    fn format(self, column_stride: usize, row_stride: usize, stride: usize) -> Format {
        let column = |column| {
            (0..self.rows).map(move |row| (column * column_stride + row * row_stride, self.scalar))
        };
        Format {
            components: (0..self.columns).flat_map(column).collect(),
            stride,
            alignment: column_stride.max(row_stride),
        }
    }
}

impl Format {
    pub fn of_texel(format: TexelFormat) -> Self {
        let ty = if is_one_word(format) { ScalarType::U32 } else { format.element() };
        let stride = format.bytes();
        let components = (0..stride).step_by(ty.bytes()).map(|offset| (offset, ty)).collect();
        Self { components, stride, alignment: stride }
    }

    /// The format with these very components: `vec3<float>` is `R32G32B32_SFLOAT`, whatever its stride.
    pub fn as_texel(&self) -> Option<TexelFormat> {
        TexelFormat::all().find(|format| {
            matches!(format.numeric(), Numeric::Uint | Numeric::Sint | Numeric::Sfloat)
                && format.to_string().starts_with('R')
                && Self::of_texel(*format).components == self.components
        })
    }

    /// The offset and type of each component of the elements that start at `start`, without end.
    pub fn places(&self, start: usize) -> impl Iterator<Item = (usize, ScalarType)> {
        (0usize..).flat_map(move |element| {
            let base = start.saturating_add(element.saturating_mul(self.stride));
            self.components.iter().map(move |&(offset, ty)| (base.saturating_add(offset), ty))
        })
    }

    /// The type to spell the buffer's bytes in.
    pub fn element(&self) -> ScalarType {
        let first = self.components[0].1;
        if self.components.iter().all(|&(_, ty)| ty == first)
            && self.stride.is_multiple_of(first.bytes())
        {
            first
        } else {
            ScalarType::unsigned(8)
        }
    }
}

/// The float that is nearest to `value` toward zero, by way of f32, as Amber makes halves.
pub(super) fn truncated_half(value: f64) -> u64 {
    let value = f64::from(value as f32);
    let nearest = encode_float(FloatFormat::F16, value);
    nearest - u64::from(decode_float(FloatFormat::F16, nearest).abs() > value.abs())
}

/// One claim for each run of values that share a type and a comparison.
pub(super) fn claims(
    values: &[(usize, ScalarType, Comparison, Expected)],
) -> impl Iterator<Item = Claim> {
    values.chunk_by(|a, b| (a.1, a.2) == (b.1, b.2)).map(|run| Claim::Values {
        element: run[0].1,
        comparison: run[0].2,
        values: run.iter().map(|&(offset, .., value)| (offset, value)).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_cut_toward_zero() {
        // 1 + 1023.9/1024 lies just below 2, whose bits are 0x4000.
        assert_eq!(truncated_half(1.9999), 0x3fff);
        assert_eq!(truncated_half(-1.9999), 0xbfff);
        assert_eq!(truncated_half(0.5), 0x3800);
    }

    #[test]
    fn a_row_major_matrix_is_still_listed_by_column() {
        let format = Shape { scalar: ScalarType::F32, rows: 3, columns: 2 }.by_row(8);
        let offsets: Vec<_> = format.places(100).take(7).map(|(offset, _)| offset).collect();
        assert_eq!(offsets, [100, 108, 116, 104, 112, 120, 124]);
    }
}
