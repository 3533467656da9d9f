//! Arithmetic that a compiler moves across interpolation.
//!
//! Where it may regroup, it may compute `a * uniform + b + constant` at each vertex and interpolate
//! that. Interval arithmetic already scales and adds the errors of `a` and `b`. It misses that the
//! constant then takes part in the error too, and that each step rounds, and may overflow, at the
//! size that it has at a vertex. So an input starts a tree of `history` with those sizes.

use super::{Scalar, history::History};
use assay_ir::FloatFormat;

/// A greater magnitude at a vertex may overflow on the way.
pub const LARGEST: f64 = 4_294_967_296.0;

/// Assumed: the error of interpolation, as a share of the largest magnitude at a vertex.
pub fn share(is_half: bool) -> f64 {
    if is_half { 1.0 / 128.0 } else { 1.0 / 1024.0 }
}

/// How the values at the corners of a primitive were computed.
#[derive(Clone, Copy)]
pub struct Corners(History);

impl Corners {
    pub fn of(values: [Scalar; 3], format: FloatFormat) -> Self {
        let [a, b, c] = values.map(|value| {
            let (set, history) = value.floats(format);
            history.term(&set)
        });
        Self(History::either(History::either(a, b), c))
    }

    /// Makes `value` the start of a tree. `reach` is 1 inside the primitive and more outside, and
    /// perspective makes the error `depth_ratio` times as large.
    #[inline]
    pub fn interpolated(
        self,
        value: Scalar,
        format: FloatFormat,
        [reach, depth_ratio]: [f64; 2],
    ) -> Scalar {
        let set = value.floats(format).0;
        let size = set.size().max(self.0.magnitude() * reach);
        Scalar::of_floats(value.bits, format, set, self.0.interpolated(size, reach * depth_ratio))
    }
}
