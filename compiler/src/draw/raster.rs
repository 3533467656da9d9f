//! The rasteriser: vertices snap to a grid, and edge functions in integers say what is covered.
//!
//! Nothing is cut. What clipping would remove is tested at each pixel.

use crate::{
    Error,
    device::SUB_PIXEL_BITS,
    interface::row::{self, Row},
};
use assay_ir::Draw;
use std::ops::Range;

/// A pixel, in steps of the grid.
const PIXEL: i128 = 1 << SUB_PIXEL_BITS;

/// In pixels. The edge functions of vertices within it cannot overflow.
const GUARD_BAND: f64 = (1u64 << 48) as f64;

const LARGEST_POINT: f64 = 1024.0;

/// A point or a triangle in the frame.
pub struct Shape {
    /// The columns and the rows that it may cover.
    pub bounds: [Range<u32>; 2],
    pub is_front: bool,
    outline: Outline,
    /// By corner, z / w.
    depths: [f64; 3],
    /// By corner, 1 / w.
    reciprocals: [f64; 3],
}

enum Outline {
    Point {
        centre: [f64; 2],
        size: f64,
    },
    /// Each edge is opposite the corner of its index, where its function is `area`.
    Triangle {
        edges: [Edge; 3],
        area: f64,
    },
}

/// A linear function of a place on the grid, which is 0 along an edge and grows inwards.
#[derive(Clone, Copy)]
struct Edge {
    slopes: [i128; 2],
    at_origin: i128,
}

/// A shape at the centre of a pixel, which may be outside it.
pub struct Sample {
    /// How much of each corner there is, in the frame and with perspective.
    pub linear: [f64; 3],
    pub smooth: [f64; 3],
    /// z / w.
    pub depth: f64,
    pub reciprocal_w: f64,
    pub point_coord: [f64; 2],
}

/// A value between three corners. It is exact if they agree.
pub fn blend([a, b, c]: [f64; 3], weights: [f64; 3]) -> f64 {
    a + (b - a) * weights[1] + (c - a) * weights[2]
}

impl Edge {
    fn new(from: [i128; 2], to: [i128; 2], sign: i128) -> Self {
        let slopes = [sign * (from[1] - to[1]), sign * (to[0] - from[0])];
        Self { slopes, at_origin: -slopes[0] * from[0] - slopes[1] * from[1] }
    }

    fn at(self, pixel: [u32; 2]) -> i128 {
        let [x, y] = pixel.map(|at| i128::from(at) * PIXEL + PIXEL / 2);
        self.at_origin + self.slopes[0] * x + self.slopes[1] * y
    }

    /// The two triangles at an edge have opposite slopes, so just one has a centre that is on it.
    fn admits(self, pixel: [u32; 2]) -> bool {
        (self.at(pixel), self.slopes) > (0, [0, 0])
    }
}

impl Shape {
    /// From the rows of its corners, which for a point are all the same. `None` if nothing shows.
    pub fn new(draw: &Draw, rows: [&[u8]; 3], is_point: bool) -> Result<Option<Self>, Error> {
        let clip = rows.map(|row| [0, 1, 2, 3].map(|axis| row.float(row::POSITION + axis)));
        let is_culled =
            row::CULL_DISTANCES.into_iter().any(|at| rows.iter().all(|row| row.float(at) < 0.0));
        let is_behind = clip.map(|[.., w]| w <= 0.0);
        if is_culled
            || is_behind == [true; 3]
            || !clip.as_flattened().iter().all(|it| it.is_finite())
        {
            return Ok(None);
        } else if is_behind.contains(&true) {
            return Err(Error::Unsupported("a primitive that crosses the plane of the eye".into()));
        }
        let origin = draw.viewport.origin.map(f64::from);
        let size = draw.viewport.size.map(f64::from);
        let places =
            clip.map(|at| [0, 1].map(|i| origin[i] + (at[i] / at[3] + 1.0) * size[i] / 2.0));
        if places.as_flattened().iter().any(|at| at.abs() > GUARD_BAND) {
            return Err(Error::Unsupported("a vertex this far outside the frame".into()));
        }
        let snapped = places.map(|place| place.map(|at| (at * PIXEL as f64).round() as i128));
        let in_pixels = snapped.map(|place| place.map(|at| at as f64 / PIXEL as f64));
        // The pixels whose centres are from one place up to another.
        let between = |axis: usize, from: f64, to: f64| {
            let first_from = |at: f64| (at - 0.5).ceil().clamp(0.0, draw.frame[axis].into()) as u32;
            first_from(from)..first_from(to)
        };
        let (outline, bounds, is_front) = if is_point {
            let [x, y, _, w] = clip[0];
            if x.abs() > w || y.abs() > w {
                return Ok(None);
            }
            let size = rows[0].float(row::POINT_SIZE).clamp(1.0, LARGEST_POINT);
            let centre = in_pixels[0];
            let bounds = [0, 1].map(|i| between(i, centre[i] - size / 2.0, centre[i] + size / 2.0));
            (Outline::Point { centre, size }, bounds, true)
        } else {
            let [a, b, c] = snapped;
            let area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
            if area == 0 {
                return Ok(None);
            }
            let edges =
                [(b, c), (c, a), (a, b)].map(|(from, to)| Edge::new(from, to, area.signum()));
            let bounds = [0, 1].map(|axis| {
                let (along, ends) =
                    (in_pixels.map(|at| at[axis]), [origin[axis], origin[axis] + size[axis]]);
                let least = along.into_iter().fold(f64::MAX, f64::min).max(ends[0].min(ends[1]));
                let most = along.into_iter().fold(f64::MIN, f64::max) + 1.0;
                between(axis, least, most.min(ends[0].max(ends[1])))
            });
            // y grows downwards, so this area is negative for a triangle that runs counter-clockwise.
            (Outline::Triangle { edges, area: area.abs() as f64 }, bounds, area < 0)
        };
        let (depths, reciprocals) = (clip.map(|at| at[2] / at[3]), clip.map(|at| 1.0 / at[3]));
        Ok(Some(Self { bounds, is_front, outline, depths, reciprocals }))
    }

    pub fn covers(&self, pixel: [u32; 2]) -> bool {
        (0..2).all(|axis| self.bounds[axis].contains(&pixel[axis]))
            && match &self.outline {
                Outline::Point { .. } => true,
                Outline::Triangle { edges, .. } => edges.iter().all(|edge| edge.admits(pixel)),
            }
    }

    pub fn sample(&self, pixel: [u32; 2]) -> Sample {
        let (linear, point_coord) = match self.outline {
            Outline::Point { centre, size } => {
                let across =
                    |axis: usize| 0.5 + (f64::from(pixel[axis]) + 0.5 - centre[axis]) / size;
                ([1.0, 0.0, 0.0], [across(0), across(1)])
            }
            Outline::Triangle { edges, area } => {
                (edges.map(|it| it.at(pixel) as f64 / area), [0.0; 2])
            }
        };
        let reciprocal_w = blend(self.reciprocals, linear);
        let smooth = [0, 1, 2].map(|at| linear[at] * self.reciprocals[at] / reciprocal_w);
        Sample { linear, smooth, depth: blend(self.depths, linear), reciprocal_w, point_coord }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::Primitives;

    #[test]
    fn triangles_that_meet_on_pixel_centres_cover_each_pixel_once() {
        let draw = Draw::new([5, 5], Primitives::Mesh([1; 3]));
        let vertex = |[x, y]: [f64; 2]| {
            let mut row = vec![0; row::slot(0) * row::WORD_BYTES];
            row.set_floats(row::POSITION, [x, y, 0.0, 1.0]);
            row
        };
        let rim = [[-1., -1.], [0., -1.], [1., -1.], [1., 0.], [1., 1.], [-1., 1.], [-1., 0.]]
            .map(vertex);
        let centre = vertex([0.0; 2]);
        let shapes = Vec::from_iter((0..rim.len()).map(|at| {
            let mut rows = [&centre[..], &rim[at], &rim[(at + 1) % rim.len()]];
            rows.swap(at % 2, 1);
            Shape::new(&draw, rows, false).unwrap().unwrap()
        }));
        for pixel in (0..25).map(|at| [at % 5, at / 5]) {
            assert_eq!(shapes.iter().filter(|shape| shape.covers(pixel)).count(), 1, "{pixel:?}");
        }
    }
}
