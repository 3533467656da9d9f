//! What a scalar allows, in words.

use super::{
    floats::{NAN, NEGATIVE_ZERO, POSITIVE_ZERO},
    format::{decode_float, encode},
    integer::signed,
    scalar::{Loss, Scalar, Set},
};
use assay_ir::{FloatFormat, ScalarType};

impl Scalar {
    pub fn describe(&self, ty: ScalarType) -> String {
        let show = |bits| show(bits, ty);
        match self.set {
            Set::Exact | Set::Computed(..) => show(self.bits),
            Set::Unbounded(Loss::Any, _) | Set::Address(..) => "any value".into(),
            Set::Unbounded(..) => "poison".into(),
            Set::Pair(a, b) => format!("{} or {}", show(a), show(b)),
            Set::Range(first, last) => format!("{} to {}", show(first), show(last)),
            Set::Floats { format, .. } if ty == ScalarType::Float(format) => {
                self.describe_floats(format)
            }
            Set::Floats { format, .. } => {
                format!("as {}, {}", ScalarType::Float(format), self.describe_floats(format))
            }
            Set::Packed(packed) => {
                let width = packed.width();
                let lane = |offset| {
                    let allowed =
                        self.part(ty.bits(), offset, width).describe(ScalarType::unsigned(width));
                    format!("bits {offset} to {}: {allowed}", offset + width - 1)
                };
                (0..ty.bits()).step_by(width as usize).map(lane).collect::<Vec<_>>().join("; ")
            }
        }
    }

    fn describe_floats(&self, format: FloatFormat) -> String {
        let (set, _) = self.floats(format);
        let show = |value| show(encode(format, value), ScalarType::Float(format));
        let mut parts = Vec::new();
        if set.lo == set.hi {
            parts.push(show(set.lo));
        } else if set.has_interval() {
            let adjacent = encode(format, set.lo).abs_diff(encode(format, set.hi)) == 1;
            let word = if adjacent { "or" } else { "to" };
            parts.push(format!("{} {word} {}", show(set.lo), show(set.hi)));
        }
        let shown = |zero: f64| set.lo.total_cmp(&zero).is_le() && zero.total_cmp(&set.hi).is_le();
        for (flag, zero) in [(POSITIVE_ZERO, 0.0), (NEGATIVE_ZERO, -0.0)] {
            if set.has(flag) && !shown(zero) {
                parts.push(show(zero));
            }
        }
        if set.has(NAN) {
            parts.push("any NaN".into());
        }
        parts.join(" or ")
    }
}

/// A value as bits and as a number.
fn show(bits: u64, ty: ScalarType) -> String {
    let number = match ty {
        ScalarType::Bool => return (bits != 0).to_string(),
        ScalarType::Float(FloatFormat::F64) => format!("{:?}", f64::from_bits(bits)),
        ScalarType::Float(format) => format!("{:?}", decode_float(format, bits) as f32),
        ScalarType::Int { bits: width, signed: true } => signed(bits, width).to_string(),
        ScalarType::Int { .. } => bits.to_string(),
    };
    format!("{bits:#0digits$x} ({number})", digits = 2 + 2 * ty.bytes())
}
