//! A primitive as the rasteriser takes it: its shape, what clips it, and its fragments' inputs.

use super::{
    chance::Chance,
    interpolation::{BothWeights, Surface, Varying},
    primitives::{Column, Primitive, Primitives},
    shape::{Corner, Cover, Shape, Window},
    stage::Stage,
};
use crate::{
    Scalar, Stop,
    arith::texel::Interval,
    encode_float,
    program::{Key, Manner, Pin},
};
use assay_ir::{FloatFormat::F32, PipelineStage, ScalarType, spirv::BuiltIn};

/// The primitives that the last stage before the rasteriser has made.
pub struct Scene<'s> {
    pub primitives: &'s Primitives,
    pub maker: PipelineStage,
    pub window: Window,
    pub clamps_depth: bool,
    /// `depthClampZeroOne`.
    pub clamps_to_unit: bool,
}

pub struct Setup {
    pub shape: Shape,
    surface: Surface,
    corners: [Corner; 3],
    /// A pixel is cut off where one of these is negative.
    clips: Vec<Varying>,
    depth: Varying,
    /// The least and the greatest depth of the viewport.
    pub depth_range: [f64; 2],
    /// The range that a depth is clamped to, if it is.
    clamp: Option<[f64; 2]>,
    point_size: f64,
}

/// Where an input of the fragment stage comes from.
pub enum Feed {
    Fixed(Scalar),
    /// With what it is as loose as, if it has no bound.
    Varying(Varying, Option<Scalar>),
    Pixel(usize),
    PointCoord(usize),
    Depth,
    IsHelper,
    SampleMask,
}

fn float(value: f64) -> Scalar {
    Scalar::exact(encode_float(F32, value))
}

impl Scene<'_> {
    /// Of three corners. Those of a point are all the same, and a triangle passes over its neighbours'.
    fn values(&self, primitive: &Primitive, column: Column) -> [Scalar; 3] {
        let step = primitive.corners.len() / 3;
        [0, 1, 2].map(|corner| self.primitives.read(primitive, corner * step, column))
    }

    /// Front ends declare such built-ins whether or not they are written.
    fn written(&self, primitive: &Primitive, which: BuiltIn) -> impl Iterator<Item = [Scalar; 3]> {
        let all = self.primitives.all_of(which).map(|column| self.values(primitive, column));
        all.filter(|values| !values.iter().all(Scalar::is_surely_poison))
    }

    /// `None` if nothing of it is drawn. `is_bounded` is cleared if a value that shapes it has no bound.
    pub fn set_up(
        &self,
        primitive: &Primitive,
        is_bounded: &mut bool,
    ) -> Result<Option<Setup>, Stop> {
        let layers = [BuiltIn::Layer, BuiltIn::ViewportIndex].map(|it| self.written(primitive, it));
        if layers.into_iter().flatten().flatten().any(|index| index != Scalar::exact(0)) {
            return Err(Stop::Unsupported("several layers or viewports".into()));
        }
        let mut read = |value| {
            let (interval, has_bound) = Interval::or_concrete(value);
            *is_bounded &= has_bound;
            interval
        };
        let mut of = |which, index| {
            let column = self.primitives.built_in(which, index);
            column.map_or([Scalar::POISON; 3], |it| self.values(primitive, it)).map(&mut read)
        };
        let axes = [0, 1, 2, 3].map(|axis| of(BuiltIn::Position, axis));
        let size = (primitive.corners.len() == 1).then(|| of(BuiltIn::PointSize, 0)[0]);
        let [culls, clips] = [BuiltIn::CullDistance, BuiltIn::ClipDistance].map(|which| {
            Vec::from_iter(self.written(primitive, which).map(|it| it.map(&mut read)))
        });
        let is_finite = axes.as_flattened().iter().chain(&size).all(|it| it.at.is_finite());
        if !is_finite || axes[3].iter().all(|w| w.hi <= 0.0) {
            return Ok(None);
        } else if axes[3].iter().any(|w| w.lo <= 0.0) {
            return Err(Stop::Unsupported("a primitive that crosses the plane of the eye".into()));
        }
        let corners = [0, 1, 2].map(|corner| self.window.corner(axes.map(|axis| axis[corner])));
        let shape = match size {
            Some(size) => Some(self.window.point(corners[0], size)),
            None => self.window.triangle(corners),
        };
        let Some(mut shape) = shape else { return Ok(None) };
        for distances in culls {
            let is_culled = distances.iter().fold(Chance::YES, |all, it| all.and(!it.exceeds(0.0)));
            shape.is_drawn = shape.is_drawn.and(!is_culled);
        }
        Ok(Some(self.clip(shape, corners, clips, size.map_or(1.0, |size| size.at.max(1.0)))))
    }

    fn clip(
        &self,
        shape: Shape,
        corners: [Corner; 3],
        distances: Vec<[Interval; 3]>,
        point_size: f64,
    ) -> Setup {
        let depths = corners.map(|corner| corner.depth);
        let near_and_far = [depths, depths.map(|depth| depth.negated().map(|it| it + 1.0))];
        let of_depth =
            near_and_far.into_iter().filter(|_| !self.clamps_depth).map(|it| (it, false));
        let mut clips = Vec::from_iter(distances.into_iter().map(|it| (it, true)).chain(of_depth));
        clips.retain(|(values, _)| values.iter().any(|value| value.lo < 0.0));
        let is_clipped =
            !clips.is_empty() || corners.iter().any(|it| it.is_in_volume != Chance::YES);
        let surface = Surface::new(&shape, corners, self.window.grid, is_clipped);
        let [near, far] = self.window.viewport.depth.map(f64::from);
        let in_window = |depth: Interval| {
            let depth = if far < near { depth.negated() } else { depth };
            depth.map(|it| near + it * (far - near).abs())
        };
        Setup {
            clips: clips
                .into_iter()
                .map(|(it, is_smooth)| surface.varying(it, is_smooth, F32))
                .collect(),
            depth: surface.varying(depths.map(in_window), false, F32),
            depth_range: [near.min(far), near.max(far)],
            clamp: match self.clamps_depth {
                true => Some([near.min(far), near.max(far)]),
                false => self.clamps_to_unit.then_some([0.0, 1.0]),
            },
            shape,
            surface,
            corners,
            point_size,
        }
    }

    pub fn feeds(
        &self,
        (primitive, setup): (&Primitive, &Setup),
        stage: &Stage,
        link: &[Option<Column>],
    ) -> Vec<Feed> {
        let feed = |(pin, &column): (&Pin, _)| match self.feed((primitive, setup), pin, column) {
            Feed::Fixed(value) => Feed::Fixed(value.caused_by(pin.variable)),
            Feed::Varying(varying, None) if varying.is_level() && !stage.ports.uses_quads => {
                Feed::Fixed(varying.scalar(&Default::default()))
            }
            Feed::Varying(varying, lost) => {
                Feed::Varying(varying, lost.map(|it| it.caused_by(pin.variable)))
            }
            feed => feed,
        };
        stage.ports.inputs.iter().zip(link).map(feed).collect()
    }

    fn feed(
        &self,
        (primitive, setup): (&Primitive, &Setup),
        pin: &Pin,
        column: Option<Column>,
    ) -> Feed {
        use BuiltIn::*;
        let surface = &setup.surface;
        let (which, index) = match (pin.key, column) {
            (_, Some(column)) => return self.handed(primitive, surface, pin, column),
            (Key::BuiltIn(which, index), None) => (which, index as usize),
            (Key::Located { .. }, None) => return Feed::Fixed(Scalar::POISON),
        };
        let has_ids = !matches!(self.maker, PipelineStage::Geometry | PipelineStage::Mesh);
        Feed::Fixed(match (which, index) {
            (FragCoord, 0 | 1) => return Feed::Pixel(index),
            (FragCoord, 2) if setup.depth.is_level() => setup.depth(&Default::default()),
            (FragCoord, 2) => return Feed::Depth,
            (FragCoord, _) => {
                let reciprocal =
                    |Interval { lo, hi, at }| Interval { lo: 1.0 / hi, hi: 1.0 / lo, at: 1.0 / at };
                let values = setup.corners.map(|corner| reciprocal(corner.w));
                return Feed::Varying(surface.varying(values, false, F32), None);
            }
            (BaryCoordKHR | BaryCoordNoPerspKHR, _) => {
                let values =
                    [0, 1, 2].map(|corner| Interval::point(f64::from(u8::from(corner == index))));
                let lost = primitive.provoking.is_none() || primitive.corners.len() != 3;
                let varying = surface.varying(values, which == BaryCoordKHR, F32);
                return Feed::Varying(varying, lost.then_some(Scalar::any(0)));
            }
            (PointCoord, _) if primitive.corners.len() == 1 => return Feed::PointCoord(index),
            (HelperInvocation, _) => return Feed::IsHelper,
            (SampleMask, 0) => return Feed::SampleMask,
            (FrontFacing, _) => setup.shape.faces_front.scalar(),
            (PrimitiveId, _) if has_ids => Scalar::exact(primitive.id.into()),
            (SamplePosition, _) => float(0.5),
            (SampleId | Layer | ViewportIndex | DeviceIndex, _) => Scalar::exact(0),
            _ => Scalar::POISON,
        })
    }

    /// Only the fragment stage's decorations count.
    fn handed(&self, primitive: &Primitive, surface: &Surface, pin: &Pin, column: Column) -> Feed {
        let read = |corner| self.primitives.read(primitive, corner, column);
        let step = (primitive.corners.len() / 3).max(1);
        let one_of = |corner: Option<usize>| {
            let any =
                || self.values(primitive, column).into_iter().reduce(|a, b| a.join(b, pin.ty));
            Feed::Fixed(corner.map(read).or_else(any).unwrap_or(Scalar::POISON))
        };
        match (pin.element, pin.manner, pin.ty) {
            (Some(corner), ..) => one_of(primitive.provoking.map(|_| corner as usize * step)),
            (None, Manner::Smooth | Manner::NoPerspective, ScalarType::Float(format)) => {
                let values = self.values(primitive, column);
                let (varying, lost) =
                    surface.of_scalars(values, pin.manner == Manner::Smooth, format);
                Feed::Varying(varying, lost)
            }
            _ => one_of(primitive.provoking),
        }
    }
}

impl Setup {
    #[inline]
    pub fn weights(&self, pixel: [i64; 2]) -> BothWeights {
        self.surface.weights(pixel)
    }

    pub fn cover(&self, pixel: [i64; 2], weights: &BothWeights) -> Cover {
        let cover = self.shape.cover(pixel);
        self.clips.iter().fold(cover, |cover, clip| cover.and(clip.at(weights).exceeds(0.0)))
    }

    pub fn has_level_depth(&self) -> bool {
        self.depth.is_level()
    }

    /// `FragCoord.z`, which is not clamped.
    fn depth(&self, weights: &BothWeights) -> Scalar {
        self.depth.scalar(weights)
    }

    /// The depth that a fragment is tested with, unless its shader gives another.
    pub fn tested_depth(&self, weights: &BothWeights) -> Scalar {
        let depth = self.depth(weights);
        if self.clamp.is_some() { self.given_depth(depth) } else { depth }
    }

    /// Outside the viewport's range, a depth that is not clamped is undefined.
    pub fn given_depth(&self, value: Scalar) -> Scalar {
        let ((depth, is_bounded), [least, greatest]) =
            (Interval::or_concrete(value), self.clamp.unwrap_or(self.depth_range));
        match is_bounded {
            true if least <= depth.lo && depth.hi <= greatest => value,
            true if self.clamp.is_some() => {
                depth.map(|it| it.clamp(least, greatest)).to_scalar(F32)
            }
            _ if self.clamp.is_some() => {
                value.unbounded_like(float(depth.at.clamp(least, greatest)).bits())
            }
            _ => value.unbounded_like(float(depth.at.clamp(0.0, 1.0)).bits()),
        }
    }

    #[inline]
    pub fn input(
        &self,
        feed: &Feed,
        (pixel, weights): ([i64; 2], &BothWeights),
        is_helper: Chance,
    ) -> Scalar {
        match *feed {
            Feed::Fixed(value) => value,
            Feed::Varying(ref varying, None) => varying.scalar(weights),
            Feed::Varying(ref varying, Some(lost)) => {
                lost.unbounded_like(varying.scalar(weights).bits())
            }
            Feed::Pixel(axis) => Scalar::exact((pixel[axis] as f32 + 0.5).to_bits().into()),
            Feed::PointCoord(axis) => {
                let offset = pixel[axis] as f64 + 0.5 - self.corners[0].at[axis];
                Scalar::any(float(0.5 + offset / self.point_size).bits())
            }
            Feed::Depth => self.depth(weights),
            Feed::IsHelper => is_helper.scalar(),
            Feed::SampleMask => {
                Chance { holds: !is_helper.holds, is_sure: is_helper == Chance::NO }.scalar()
            }
        }
    }
}
