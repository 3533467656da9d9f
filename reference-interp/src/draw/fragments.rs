//! Walks each primitive's pixels, runs their fragments, and merges them into the attachments.
//!
//! A fragment that may not be covered is merged as if it were, and then joined with what the pixel
//! held. Where two triangles share the edge that leaves it open, exactly one of them covers it, so
//! the second starts from the same pixel as the first, and is joined with what that left.

use super::{
    attachments::{Attachments, Pixel, Spot},
    chance::Chance,
    primitives::{Column, Primitives},
    setup::{Feed, Scene, Setup},
    shape::{Cover, Seam, Window},
    stage::{Pass, Stage},
};
use crate::{
    Doubt, DoubtKind, Scalar, Settings, Stop, Traced,
    arith::texel::Interval,
    machine::{Machine, Member},
    memory::Writer,
    program::Key,
};
use assay_ir::{
    FloatFormat::F32,
    spirv::{BuiltIn, ExecutionMode as Mode},
};
use smallvec::SmallVec;
use std::{collections::HashMap, sync::atomic::Ordering};

/// Fragments are numbered by column, by row, and by how many came to that pixel before. The spare
/// columns and rows are for helpers outside the frame.
pub fn places(frame: [u32; 2]) -> [u32; 3] {
    let [width, height] = frame.map(|side| (side + 3) & !1);
    [width, height, u32::MAX / (width * height)]
}

struct Raster<'r> {
    scene: &'r Scene<'r>,
    settings: &'r Settings<'r>,
    attachments: Attachments,
    places: [u32; 3],
    quad_origin: [u32; 2],
    visits: Vec<Visit>,
    /// By pixel.
    open_seams: HashMap<usize, OpenSeam>,
    /// Counts the pixels that were looked at, against the fuel.
    walked: u64,
    /// The depth of a primitive that has but one, as it is tested.
    level_depth: Option<Scalar>,
}

/// The fragments that have come to a pixel.
#[derive(Clone, Copy, Default)]
struct Visit {
    layers: u32,
    /// The last one may not have been covered.
    was_open: bool,
}

/// A pixel whose last fragment lay on an edge.
struct OpenSeam {
    seam: Seam,
    before: Pixel,
    if_covered: Pixel,
}

struct Fragment {
    spot: Spot,
    cover: Cover,
    /// What the pixel holds if this does not cover it, unless it surely does.
    otherwise: Option<Box<Pixel>>,
    /// Its own depth, as the attachment would hold it.
    depth: Scalar,
    passes: Chance,
}

struct Shader<'s, 'm> {
    machine: &'s mut Machine<'m>,
    stage: &'s Stage<'s>,
    link: &'s [Option<Column>],
    feeds: Vec<Feed>,
    tests_early: bool,
    /// Which outputs `FragDepth` and `SampleMask` are.
    depth: Option<usize>,
    mask: Option<usize>,
    is_pure: bool,
    /// The inputs of the fragment that ran last.
    last_inputs: Vec<Scalar>,
    /// Whether that was discarded, if running it again would tell nothing new.
    last_end: Option<Scalar>,
    /// Of the primitive's first fragment.
    trail: Option<Scalar>,
}

impl Pass<'_> {
    pub fn rasterize(
        &mut self,
        maker: &Stage,
        stage: Option<&Stage>,
        primitives: &Primitives,
    ) -> Result<(), Stop> {
        let (draw, settings) = (self.draw, self.settings);
        if stage.is_none() && draw.attachments().next().is_none() {
            return Ok(());
        }
        let grid = (-f64::from(settings.features.images.sub_pixel_bits)).exp2();
        let window = Window { viewport: draw.viewport, frame: draw.frame, grid };
        let scene = Scene {
            primitives,
            maker: maker.kind(),
            window,
            clamps_depth: draw.clamps_depth,
            clamps_to_unit: settings
                .features
                .features
                .contains(&assay_ir::Feature::DepthClampZeroOne),
        };
        let position = primitives.built_in(BuiltIn::Position, 0).map(|column| column.pin.variable);
        let mut is_bounded = true;
        for primitive in &primitives.list {
            scene.set_up(primitive, &mut is_bounded)?;
        }
        if !is_bounded {
            let kind = DoubtKind::Drawing("a position, a point size or a distance to clip by");
            self.suspect(maker, Doubt { site: maker.site(position), kind, cause: None });
        }
        let link = stage.map(|stage| primitives.link(stage)).transpose()?.unwrap_or_default();
        let Some(position) = position else { return Ok(()) };
        let position = Writer { stage: maker.kind(), ..Writer::new(position, 0) };
        let mut raster = Raster {
            scene: &scene,
            settings,
            attachments: Attachments::take(draw, self.memory, stage, position),
            places: places(draw.frame),
            quad_origin: self.layout.quad_origin,
            visits: vec![Visit::default(); draw.frame[0] as usize * draw.frame[1] as usize],
            open_seams: HashMap::new(),
            walked: 0,
            level_depth: None,
        };
        let drawn = match stage {
            Some(stage) => self.with_machine(stage, |machine| {
                raster.draw(Some(&mut Shader::new(machine, stage, &link)))
            }),
            None => raster.draw(None),
        };
        raster.attachments.give_back(self.memory);
        drawn
    }
}

impl Raster<'_> {
    fn draw(&mut self, mut shader: Option<&mut Shader>) -> Result<(), Stop> {
        let side = if shader.as_ref().is_some_and(|it| it.stage.ports.uses_quads) { 2 } else { 1 };
        let origin = self.quad_origin.map(i64::from);
        let aligned = |at: i64, axis: usize| at - (at + origin[axis]) % side;
        for primitive in &self.scene.primitives.list {
            let Some(setup) = self.scene.set_up(primitive, &mut true)? else { continue };
            if let Some(shader) = &mut shader {
                shader.feeds = self.scene.feeds((primitive, &setup), shader.stage, shader.link);
                (shader.trail, shader.last_end) = (None, None);
            }
            self.level_depth = (setup.has_level_depth() || !self.attachments.has_depth())
                .then(|| self.attachments.encode_depth(setup.tested_depth(&Default::default())));
            let rows = &setup.shape.rows;
            for top in (aligned(rows.start, 1)..rows.end).step_by(side as usize) {
                let [upper, lower] = [top, top + side - 1].map(|y| setup.shape.span(y));
                let columns = aligned(upper.start.min(lower.start), 0)..upper.end.max(lower.end);
                self.spend((columns.end - columns.start).max(0) as u64 + 1)?;
                for left in columns.step_by(side as usize) {
                    let quad = [[left, top], [left + 1, top], [left, top + 1], [left + 1, top + 1]];
                    self.draw_pixels(
                        &setup,
                        &quad[..(side * side) as usize],
                        shader.as_deref_mut(),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn spend(&mut self, pixels: u64) -> Result<(), Stop> {
        let Settings { fuel, shadow_bytes, interrupt, .. } = *self.settings;
        self.walked += 8 * pixels;
        if self.walked > fuel {
            Err(Stop::OutOfFuel(fuel))
        } else if self.attachments.footprint() > shadow_bytes {
            Err(Stop::limit("bytes of notes about the attachments", shadow_bytes))
        } else if self.walked > Settings::SHORT_RUN
            && interrupt.is_some_and(|it| it.load(Ordering::Relaxed))
        {
            Err(Stop::Interrupted)
        } else {
            Ok(())
        }
    }

    /// One pixel, or a quad.
    fn draw_pixels(
        &mut self,
        setup: &Setup,
        pixels: &[[i64; 2]],
        mut shader: Option<&mut Shader>,
    ) -> Result<(), Stop> {
        let mut fragments = SmallVec::<[(usize, Fragment); 4]>::new();
        let tests_early = shader.as_ref().is_none_or(|shader| shader.tests_early);
        shader.iter_mut().for_each(|shader| shader.machine.batch.clear());
        let mut runs = Chance::NO;
        for (index, &pixel) in pixels.iter().enumerate() {
            let weights = setup.weights(pixel);
            let cover = setup.cover(pixel, &weights);
            let (mut id, mut is_helper) = (self.id(pixel, 0), Chance::YES);
            if cover.chance != Chance::NO {
                let depth = || self.attachments.encode_depth(setup.tested_depth(&weights));
                let fragment = self.begin(pixel, cover, self.level_depth.unwrap_or_else(depth))?;
                if tests_early {
                    self.attachments.write_depth(fragment.spot, fragment.passes, fragment.depth);
                }
                id = fragment.spot.invocation;
                is_helper =
                    !cover.chance.and(if tests_early { fragment.passes } else { Chance::YES });
                runs = !(!runs).and(is_helper);
                fragments.push((index, fragment));
            }
            if let Some(Shader { machine, feeds, .. }) = &mut shader {
                machine
                    .batch
                    .members
                    .push(Member { is_helper: is_helper.scalar(), ..Member::new(id) });
                let inputs =
                    feeds.iter().map(|feed| setup.input(feed, (pixel, &weights), is_helper));
                machine.batch.inputs.extend(inputs);
            }
        }
        let has_run = match &mut shader {
            Some(shader) => shader.run(runs, self.settings)?,
            None => false,
        };
        for (index, fragment) in fragments {
            match &mut shader {
                Some(shader) if has_run => self.merge(setup, &fragment, shader, index),
                None if fragment.passes != Chance::NO => {
                    self.attachments.write_colours(fragment.spot, fragment.passes, &[])
                }
                _ => {}
            }
            self.end(fragment);
        }
        Ok(())
    }

    fn id(&self, pixel: [i64; 2], layer: u32) -> u32 {
        let [width, height, _] = self.places;
        let within = |at: i64, side: u32| if at < 0 { side - 1 } else { at as u32 };
        (layer * height + within(pixel[1], height)) * width + within(pixel[0], width)
    }

    fn begin(&mut self, at: [i64; 2], cover: Cover, depth: Scalar) -> Result<Fragment, Stop> {
        let pixel = at[1] as usize * self.scene.window.frame[0] as usize + at[0] as usize;
        let Visit { layers, was_open } = self.visits[pixel];
        let is_open = !cover.chance.is_sure;
        // Those that may each be the only one have one id, so that they do not race.
        let layer = layers - u32::from(was_open && is_open);
        if layer >= self.places[2] {
            return Err(Stop::limit("fragments at one pixel", self.places[2]));
        }
        self.visits[pixel] = Visit { layers: layer + 1, was_open: is_open };
        let spot = Spot { pixel, invocation: self.id(at, layer) };
        let open = if was_open { self.open_seams.remove(&pixel) } else { None };
        let (mut cover, mut otherwise) = (cover, None);
        match open.filter(|open| cover.seam.is_some_and(|seam| seam.is_other_side_of(&open.seam))) {
            Some(OpenSeam { before, if_covered, .. }) => {
                self.attachments.restore(spot, Chance::YES, &before);
                (cover.seam, otherwise) = (None, Some(Box::new(if_covered)));
            }
            None if is_open => otherwise = Some(Box::new(self.attachments.read(pixel))),
            None => {}
        }
        Ok(Fragment {
            spot,
            cover,
            otherwise,
            depth,
            passes: self.attachments.test_depth(pixel, depth),
        })
    }

    fn merge(&mut self, setup: &Setup, fragment: &Fragment, shader: &mut Shader, index: usize) {
        let Fragment { spot, mut depth, mut passes, .. } = *fragment;
        let (batch, count) = (&shader.machine.batch, shader.stage.ports.outputs.len());
        let outputs = &batch.outputs[index * count..][..count];
        let is_masked_in = shader.mask.map_or(Chance::YES, |mask| Chance::of(outputs[mask]));
        let is_kept = is_masked_in.and(!Chance::of(batch.members[index].is_discarded));
        let mut may_skip_it = false;
        if let Some(given) =
            shader.depth.filter(|_| !shader.tests_early && self.attachments.has_depth())
        {
            depth = self.attachments.encode_depth(setup.given_depth(outputs[given]));
            passes = self.attachments.test_depth(spot.pixel, depth);
            let own = || setup.tested_depth(&setup.weights(self.place_of(spot)));
            // A test may rely on what the shader promises of its depth (SPIR-V 3.2.5).
            if passes != fragment.passes && !keeps_promise(shader.stage, outputs[given], own) {
                passes = passes.unsure();
                may_skip_it = !shader.is_pure;
            }
        }
        let chance = passes.and(is_kept);
        if !shader.tests_early {
            self.attachments.write_depth(spot, chance, depth);
        }
        if chance != Chance::NO {
            self.attachments.write_colours(spot, chance, outputs);
        }
        if may_skip_it {
            let rule = "its depth may break the promise of its execution mode";
            shader
                .machine
                .doubt_in_draw(shader.stage.site(None), DoubtKind::PossiblyUndefined(rule.into()));
        }
    }

    fn place_of(&self, spot: Spot) -> [i64; 2] {
        let width = self.scene.window.frame[0] as usize;
        [spot.pixel % width, spot.pixel / width].map(|at| at as i64)
    }

    fn end(&mut self, Fragment { spot, cover, otherwise, .. }: Fragment) {
        let Some(otherwise) = otherwise else { return };
        let if_covered = self.attachments.read(spot.pixel);
        if if_covered != *otherwise {
            self.attachments.restore(spot, !cover.chance, &otherwise);
        }
        if let Some(seam) = cover.seam {
            self.open_seams.insert(spot.pixel, OpenSeam { seam, before: *otherwise, if_covered });
        }
    }
}

fn keeps_promise(stage: &Stage, given: Scalar, own: impl Fn() -> Scalar) -> bool {
    let [greater, less, unchanged] =
        [Mode::DepthGreater, Mode::DepthLess, Mode::DepthUnchanged].map(|it| stage.has(it));
    if !(greater || less || unchanged) {
        return true;
    }
    let both = Interval::of(given, F32).zip(Interval::of(own(), F32));
    both.is_some_and(|(given, own)| greater && given.lo >= own.hi || less && given.hi <= own.lo)
}

impl<'s, 'm> Shader<'s, 'm> {
    fn new(machine: &'s mut Machine<'m>, stage: &'s Stage, link: &'s [Option<Column>]) -> Self {
        let output =
            |which| stage.ports.outputs.iter().position(|pin| pin.key == Key::BuiltIn(which, 0));
        Self {
            machine,
            stage,
            link,
            feeds: Vec::new(),
            tests_early: stage.has(Mode::EarlyFragmentTests),
            depth: output(BuiltIn::FragDepth),
            mask: output(BuiltIn::SampleMask),
            is_pure: stage.is_pure(),
            last_inputs: Vec::new(),
            last_end: None,
            trail: None,
        }
    }

    /// Runs the batch, if a device may. False if it has not.
    fn run(&mut self, runs: Chance, settings: &Settings) -> Result<bool, Stop> {
        if runs == Chance::NO || !runs.holds && self.machine.is_in_doubt() {
            return Ok(false);
        }
        let (ports, batch) = (&self.stage.ports, &mut self.machine.batch);
        let may_recall =
            self.is_pure && !ports.uses_quads && runs.is_sure && settings.trace == Traced::Off;
        if let Some(is_discarded) =
            self.last_end.filter(|_| may_recall && self.last_inputs == batch.inputs)
        {
            batch.members[0].is_discarded = is_discarded;
            return Ok(true);
        }
        self.last_end = None;
        match self.machine.run_batch(ports) {
            Err(Stop::Undefined(behaviour)) if !runs.holds => {
                self.machine
                    .doubt_in_draw(behaviour.site, DoubtKind::PossiblyUndefined(behaviour.rule));
                return Ok(false);
            }
            ran => ran?,
        }
        let batch = &self.machine.batch;
        if may_recall {
            self.last_inputs.clone_from(&batch.inputs);
            self.last_end = Some(batch.members[0].is_discarded);
        }
        let trail = *self.trail.get_or_insert(batch.members[0].trail);
        if !trail.is_exact() || batch.members.iter().any(|member| member.trail != trail) {
            let rule =
                "it needs its neighbours in control flow that is not uniform over the primitive";
            self.machine
                .doubt_in_draw(self.stage.site(None), DoubtKind::PossiblyUndefined(rule.into()));
        }
        Ok(true)
    }
}
