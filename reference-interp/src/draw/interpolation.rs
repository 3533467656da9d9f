//! Values between the vertices of a primitive (Vulkan, "Basic Polygon Rasterization").
//!
//! Vulkan gives interpolation no bound, so the ones here are assumed.

use super::shape::{Corner, Plane, Shape};
use crate::{
    Scalar,
    arith::{
        interpolated::{self, Corners, LARGEST},
        texel::Interval,
    },
    decode_float, encode_float,
};
use assay_ir::FloatFormat;

/// What all the values of one primitive have in common.
pub struct Surface {
    planes: Option<[Plane; 2]>,
    /// 1 / w at each corner.
    reciprocals: [f64; 3],
    /// The greatest w over the least.
    depth_ratio: f64,
    /// How far the corners' w are from sure, as a share of each.
    depth_doubt: f64,
    /// How far the corners may be moved along each axis.
    shift: f64,
}

/// How much of the second and of the third corner there is at a pixel.
#[derive(Clone, Copy, Default)]
pub struct Weights {
    shares: [f64; 2],
    /// By axis: how the shares grow from one pixel to the next.
    slopes: [[f64; 2]; 2],
}

/// Without perspective, and with it.
pub type BothWeights = [Weights; 2];

/// One scalar over a primitive.
#[derive(Clone, Copy)]
pub struct Varying {
    first: f64,
    /// From the first corner to each other.
    rises: [f64; 2],
    error: f64,
    shift: f64,
    is_smooth: bool,
    format: FloatFormat,
    /// Present if a shader wrote it, so that arithmetic on it may move to that shader.
    corners: Option<Corners>,
    depth_ratio: f64,
}

impl Surface {
    pub fn new(shape: &Shape, corners: [Corner; 3], grid: f64, is_clipped: bool) -> Self {
        let greatest = |of: fn(&Corner) -> f64| corners.iter().map(of).fold(0.0, f64::max);
        let is_fixed = !is_clipped && corners.iter().all(|corner| corner.is_on_grid);
        Self {
            planes: shape.weights,
            reciprocals: corners.map(|corner| 1.0 / corner.w.at),
            depth_ratio: greatest(|it| it.w.hi) * greatest(|it| 1.0 / it.w.lo),
            depth_doubt: greatest(|it| it.w.radius() / it.w.lo),
            shift: if is_fixed { 0.0 } else { 2.0 * grid + greatest(|it| it.radius) },
        }
    }

    #[inline]
    pub fn weights(&self, pixel: [i64; 2]) -> BothWeights {
        let Some(planes) = &self.planes else { return Default::default() };
        let shares = [planes[0].at(pixel), planes[1].at(pixel)];
        let slope = |axis: usize| [planes[0].0[axis], planes[1].0[axis]];
        let plain = Weights { shares, slopes: [slope(0), slope(1)] };
        let [first, second, third] = self.reciprocals;
        if first == second && first == third {
            return [plain; 2];
        }
        let rise = |[a, b]: [f64; 2]| a * (second - first) + b * (third - first);
        let total = first + rise(shares);
        let shares = [shares[0] * second / total, shares[1] * third / total];
        let slopes = plain.slopes.map(|slope| {
            let (a, b) = (slope[0] * second, slope[1] * third);
            [(a - shares[0] * rise(slope)) / total, (b - shares[1] * rise(slope)) / total]
        });
        [plain, Weights { shares, slopes }]
    }

    pub fn varying(&self, values: [Interval; 3], is_smooth: bool, format: FloatFormat) -> Varying {
        let greatest = |of: fn(Interval) -> f64| values.into_iter().map(of).fold(0.0, f64::max);
        let rises = [values[1].at - values[0].at, values[2].at - values[0].at];
        let (ratio, doubt) =
            if is_smooth { (self.depth_ratio, self.depth_doubt) } else { (1.0, 0.0) };
        let is_half = format == FloatFormat::F16;
        let least = if is_half { 1.0 / 16_384.0 } else { f32::MIN_POSITIVE.into() };
        // With no area, there is no telling which corner counts most.
        let spread = if self.planes.is_some() { 2.0 * doubt } else { 1.0 };
        let error = greatest(Interval::size) * ratio * interpolated::share(is_half)
            + least
            + greatest(Interval::radius)
            + (rises[0].abs() + rises[1].abs()) * spread;
        Varying {
            first: values[0].at,
            rises,
            error,
            shift: self.shift * ratio,
            is_smooth,
            format,
            corners: None,
            depth_ratio: ratio,
        }
    }

    /// With what it is as loose as, if a corner has a value that cannot be interpolated.
    pub fn of_scalars(
        &self,
        values: [Scalar; 3],
        is_smooth: bool,
        format: FloatFormat,
    ) -> (Varying, Option<Scalar>) {
        let (mut lost, mut intervals) = (None, [Interval::point(0.0); 3]);
        for (interval, value) in intervals.iter_mut().zip(values) {
            *interval = Interval::of(value, format)
                .filter(|it| it.size() <= LARGEST)
                .unwrap_or_else(|| {
                    lost = Some(if value.is_unbounded() { value } else { Scalar::POISON });
                    Interval::point(decode_float(format, value.bits()))
                });
        }
        let corners = lost.is_none().then(|| Corners::of(values, format));
        (Varying { corners, ..self.varying(intervals, is_smooth, format) }, lost)
    }
}

impl Weights {
    /// This is 1 inside the primitive, and more for a helper outside it.
    #[inline]
    fn reach(&self) -> f64 {
        let [second, third] = self.shares;
        (1.0 - second - third).abs() + second.abs() + third.abs()
    }
}

impl Varying {
    /// Whether it is the same at every pixel that is covered.
    pub fn is_level(&self) -> bool {
        self.rises == [0.0; 2]
    }

    #[inline]
    pub fn at(&self, weights: &BothWeights) -> Interval {
        let own @ Weights { shares, slopes } = weights[usize::from(self.is_smooth)];
        let rise = |[a, b]: [f64; 2]| a * self.rises[0] + b * self.rises[1];
        let error =
            self.error * own.reach() + self.shift * (rise(slopes[0]).abs() + rise(slopes[1]).abs());
        Interval::point(self.first + rise(shares)).widened(error)
    }

    #[inline]
    pub fn scalar(&self, weights: &BothWeights) -> Scalar {
        let value = self.at(weights);
        if !value.size().is_finite() || value.at.is_nan() {
            return Scalar::any(encode_float(self.format, value.at));
        }
        let scalar = value.to_scalar(self.format);
        let growth = [weights[usize::from(self.is_smooth)].reach(), self.depth_ratio];
        self.corners.map_or(scalar, |corners| corners.interpolated(scalar, self.format, growth))
    }
}
