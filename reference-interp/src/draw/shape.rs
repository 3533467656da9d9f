//! Where a primitive lies in the frame, and which pixels it covers (Vulkan, "Fixed-Function Vertex
//! Post-Processing" and "Rasterization").
//!
//! Nothing is cut off a primitive. What clipping would remove is found pixel by pixel.

use super::chance::Chance;
use crate::{Scalar, arith::texel::Interval};
use assay_ir::{FloatFormat::F32, Viewport};
use smallvec::SmallVec;
use std::{f64::consts::SQRT_2, ops::Range};

/// The viewport's transform is a fixed-function step, good to "about 1 part in 10^5".
const TRANSFORM_ERROR: f64 = 1.0 / 65_536.0;
/// The concrete run snaps vertices to this grid, as most devices do, unless the target's is finer.
const CONCRETE_GRID: f64 = 1.0 / 256.0;

/// The part of the frame that primitives are mapped to.
pub struct Window {
    pub viewport: Viewport,
    pub frame: [u32; 2],
    /// The step to which a device snaps vertices, in pixels.
    pub grid: f64,
}

/// A vertex in the frame.
#[derive(Clone, Copy)]
pub struct Corner {
    pub at: [f64; 2],
    /// How far from there it may be along each axis, before a device snaps it.
    pub radius: f64,
    /// Assumed: then it is not moved.
    pub is_on_grid: bool,
    /// z / w.
    pub depth: Interval,
    pub w: Interval,
    pub is_in_volume: Chance,
}

/// A function of the place in the frame: `x`, `y` and 1, each times its factor.
#[derive(Clone, Copy, Default)]
pub struct Plane(pub [f64; 3]);

/// An edge of a triangle as its neighbour knows it too: by its ends, in order, and the side that it covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seam {
    ends: [[u64; 3]; 2],
    is_reversed: bool,
}

#[derive(Clone, Copy)]
pub struct Cover {
    pub chance: Chance,
    /// Set if only this edge leaves it open.
    pub seam: Option<Seam>,
}

pub struct Shape {
    /// The distance from each, which is positive inside.
    edges: SmallVec<[(Plane, Option<Seam>); 4]>,
    /// Within this distance of an edge, a pixel may be covered or not.
    margin: f64,
    /// Further than this inside the edges, it is covered.
    sure_margin: f64,
    pub columns: Range<i64>,
    pub rows: Range<i64>,
    /// The pixels whose centres are well inside the viewport.
    in_view: [Range<i64>; 2],
    pub is_drawn: Chance,
    pub faces_front: Chance,
    /// The barycentric weights of the second and third corner. `None` if it has no area.
    pub weights: Option<[Plane; 2]>,
}

impl Window {
    /// Two corners of the viewport: the least and the greatest.
    fn bounds(&self, axis: usize) -> [f64; 2] {
        let start = f64::from(self.viewport.origin[axis]);
        let end = start + f64::from(self.viewport.size[axis]);
        [start.min(end), start.max(end)]
    }

    /// `position` has a w that is surely above 0.
    pub fn corner(&self, position: [Interval; 4]) -> Corner {
        let w = position[3];
        let divided = [0, 1, 2].map(|axis| {
            let Interval { lo, hi, at } = position[axis];
            Interval {
                lo: (lo / w.lo).min(lo / w.hi),
                hi: (hi / w.lo).max(hi / w.hi),
                at: at / w.at,
            }
        });
        let (mut at, mut radius, mut is_on_grid) = ([0.0; 2], 0f64, true);
        for axis in 0..2 {
            let half = f64::from(self.viewport.size[axis]) / 2.0;
            let centre = f64::from(self.viewport.origin[axis]) + half;
            let (real, step) = (centre + divided[axis].at * half, self.grid.min(CONCRETE_GRID));
            at[axis] = (real / step).round() * step;
            let spread = divided[axis].radius() * half.abs();
            if spread > 0.0 || real % self.grid != 0.0 {
                let lost = (real.abs() + centre.abs()) * TRANSFORM_ERROR;
                radius = radius.max(spread + lost + (at[axis] - real).abs());
                is_on_grid = false;
            }
        }
        let within = |it: Interval| it.exceeds(-1.0).and(it.negated().exceeds(-1.0));
        let is_in_volume = within(divided[0]).and(within(divided[1]));
        Corner { at, radius, is_on_grid, depth: divided[2], w, is_in_volume }
    }

    /// The pixels of the frame whose centres lie between the two.
    fn pixels(&self, axis: usize, least: f64, greatest: f64) -> Range<i64> {
        let limit = |at: f64| at.clamp(0.0, self.frame[axis].into()) as i64;
        limit((least - 0.5).ceil())..limit((greatest - 0.5).floor() + 1.0)
    }

    /// `reach` is how far outside the viewport the shape may show.
    fn shape(&self, extent: [[f64; 2]; 2], margin: f64, reach: f64) -> Shape {
        let slack = 2.0 * self.grid;
        let [columns, rows] = [0, 1].map(|axis| {
            let ([least, greatest], [start, end]) = (extent[axis], self.bounds(axis));
            let reach = reach + slack;
            self.pixels(
                axis,
                (least - margin).max(start - reach),
                (greatest + margin).min(end + reach),
            )
        });
        let in_view = [0, 1].map(|axis| {
            let [start, end] = self.bounds(axis);
            self.pixels(axis, start + slack, end - slack)
        });
        Shape {
            edges: SmallVec::new(),
            margin,
            sure_margin: margin,
            columns,
            rows,
            in_view,
            is_drawn: Chance::YES,
            faces_front: Chance::YES,
            weights: Some(Default::default()),
        }
    }

    /// Only a size of 1 is one that every device has. Any other may come out anywhere from 1 to a
    /// whole pixel more.
    pub fn point(&self, corner: Corner, size: Interval) -> Shape {
        let (side, margin) = (size.at.max(1.0), 2.0 * self.grid + corner.radius);
        let is_one = size.lo == 1.0 && size.hi == 1.0;
        let (more, less) = match is_one {
            true => (0.0, 0.0),
            false => {
                ((size.hi.max(1.0) + 1.0 - side) / 2.0, (side - size.lo.clamp(0.0, 1.0)) / 2.0)
            }
        };
        let extent = corner.at.map(|at| [at - side / 2.0, at + side / 2.0]);
        let [[left, right], [top, bottom]] = extent;
        let edges = [[1.0, 0.0, -left], [-1.0, 0.0, right], [0.0, 1.0, -top], [0.0, -1.0, bottom]];
        Shape {
            edges: edges.into_iter().map(|edge| (Plane(edge), None)).collect(),
            sure_margin: margin + less,
            // A point whose centre is outside may be dropped whole.
            is_drawn: if corner.is_in_volume == Chance::YES {
                Chance::YES
            } else {
                corner.is_in_volume.unsure()
            },
            ..self.shape(extent, margin + more, side / 2.0 + more)
        }
    }

    /// `None` if two of its corners are one.
    pub fn triangle(&self, corners: [Corner; 3]) -> Option<Shape> {
        let [a, b, c] = corners.map(|corner| corner.at);
        let area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        let radius = corners.iter().map(|corner| corner.radius).fold(0.0, f64::max);
        let margin = 2.0 * self.grid + SQRT_2 * radius;
        let extent = [0, 1].map(|axis| {
            let all = [a[axis], b[axis], c[axis]];
            [all.into_iter().fold(f64::MAX, f64::min), all.into_iter().fold(f64::MIN, f64::max)]
        });
        let mut shape = self.shape(extent, margin, 0.0);
        let (mut weights, mut longest) = ([Plane::default(); 3], 0f64);
        for (opposite, weight) in weights.iter_mut().enumerate() {
            let ends = [1, 2].map(|step| corners[(opposite + step) % 3]);
            let names = ends.map(|end| [end.at[0], end.at[1], end.radius].map(f64::to_bits));
            if names[0] == names[1] && ends[0].is_on_grid {
                return None;
            }
            // Both triangles at an edge work from the same end, so that they agree to the bit.
            let is_turned = names[0] > names[1];
            let [from, to] =
                if is_turned { [ends[1].at, ends[0].at] } else { [ends[0].at, ends[1].at] };
            let factors = [from[1] - to[1], to[0] - from[0], from[0] * to[1] - from[1] * to[0]];
            let (length, is_reversed) = (factors[0].hypot(factors[1]), is_turned != (area < 0.0));
            let sign = if is_reversed { -1.0 } else { 1.0 };
            let seam = Seam { ends: [names[0].min(names[1]), names[0].max(names[1])], is_reversed };
            if length > 0.0 {
                shape.edges.push((
                    Plane(factors.map(|it| sign * it / length)),
                    Some(seam).filter(|_| area != 0.0),
                ));
            }
            *weight = Plane(factors.map(|it| sign * it / area.abs()));
            longest = longest.max(length);
        }
        // With y downwards, a triangle that runs counter-clockwise has a negative area.
        shape.faces_front =
            Chance { holds: area < 0.0, is_sure: area.abs() > 2.0 * margin * longest };
        shape.weights = (area != 0.0).then_some([weights[1], weights[2]]);
        shape.is_drawn = if area == 0.0 { Chance::NO.unsure() } else { Chance::YES };
        Some(shape)
    }
}

impl Plane {
    /// At the centre of a pixel.
    #[inline]
    pub fn at(&self, [x, y]: [i64; 2]) -> f64 {
        self.0[0] * (x as f64 + 0.5) + self.0[1] * (y as f64 + 0.5) + self.0[2]
    }
}

impl Seam {
    pub fn is_other_side_of(&self, other: &Self) -> bool {
        self.ends == other.ends && self.is_reversed != other.is_reversed
    }
}

impl Cover {
    pub const NONE: Self = Self { chance: Chance::NO, seam: None };

    pub fn and(self, chance: Chance) -> Self {
        if chance == Chance::YES {
            self
        } else {
            Self { chance: self.chance.and(chance), seam: None }
        }
    }
}

impl Shape {
    /// Holds each pixel of the row that may be covered.
    pub fn span(&self, y: i64) -> Range<i64> {
        let (mut least, mut greatest) = (self.columns.start as f64, self.columns.end as f64);
        for (edge, _) in &self.edges {
            let crossing = (-self.margin - edge.at([0, y])) / edge.0[0];
            if edge.0[0] > 0.0 {
                least = least.max(crossing.floor());
            } else if edge.0[0] < 0.0 {
                greatest = greatest.min(crossing.ceil() + 1.0);
            }
        }
        least.min(greatest).max(0.0) as i64..greatest.max(0.0) as i64
    }

    /// The concrete run gives a centre that is on an edge to the shape right of it, or else below it.
    pub fn cover(&self, pixel @ [x, y]: [i64; 2]) -> Cover {
        if !self.columns.contains(&x) || !self.rows.contains(&y) {
            return Cover::NONE;
        }
        let mut cover = Cover { chance: Chance::YES, seam: None };
        for (edge, seam) in &self.edges {
            let distance = edge.at(pixel);
            if distance < -self.margin {
                return Cover::NONE;
            } else if distance <= self.sure_margin {
                let owns_ties = edge.0[0] > 0.0 || edge.0[0] == 0.0 && edge.0[1] > 0.0;
                let holds = distance > 0.0 || distance == 0.0 && owns_ties;
                cover.seam = seam.filter(|_| cover.chance.is_sure);
                cover.chance = cover.chance.and(Chance { holds, is_sure: false });
            }
        }
        let is_in_view = self.in_view[0].contains(&x) && self.in_view[1].contains(&y);
        cover.and(Chance { holds: true, is_sure: is_in_view }).and(self.is_drawn)
    }
}

impl Interval {
    /// Whether it is at least this.
    pub(super) fn exceeds(self, least: f64) -> Chance {
        Chance { holds: self.at >= least, is_sure: self.lo >= least || self.hi < least }
    }

    /// How far it reaches from its concrete value.
    pub(super) fn radius(self) -> f64 {
        (self.hi - self.at).max(self.at - self.lo)
    }

    /// The set of a 32-bit float, or its concrete value alone with false if it has no bound.
    pub(super) fn or_concrete(value: Scalar) -> (Self, bool) {
        let concrete = || (Self::point(crate::decode_float(F32, value.bits())), false);
        Self::of(value, F32).map_or_else(concrete, |interval| (interval, true))
    }
}
