//! Fragments: primitives are cut into quads, which are shaded in batches and written in order.

use super::{
    Assembled, Primitive, Ring, Shader, attachments,
    raster::{Sample, Shape, blend},
};
use crate::{
    Error,
    alu::soft,
    execute::Gpu,
    interface::{
        Interpolation, Slot,
        row::{self, Row},
    },
};
use assay_ir::{
    Draw,
    FloatFormat::F16,
    Provoking,
    spirv::{BuiltIn, ExecutionMode as Mode, FPRoundingMode as Rounding},
};
use smallvec::SmallVec;

/// The fragments that are shaded in one launch, helpers included.
const BATCH: usize = 1024;

/// The pixels of a quad, by lane.
const QUAD: [[u32; 2]; 4] = [[0, 0], [1, 0], [0, 1], [1, 1]];

/// `last` is the stage that made the primitives.
pub fn draw(
    gpu: &mut Gpu,
    draw: &Draw,
    (last, shader): (&Shader, Option<&Shader>),
    given: &Assembled,
) -> Result<(), Error> {
    let mut batch = shader.map(|shader| Batch::new(draw, shader)).transpose()?;
    let tests_early = shader.is_none_or(|shader| shader.has(Mode::EarlyFragmentTests));
    for primitive in &given.primitives {
        let Some(setup) = Setup::new(draw, given, primitive)? else { continue };
        let [columns, rows] =
            setup.shape.bounds.clone().map(|it| (it.start & !1..it.end).step_by(2));
        for y in rows {
            gpu.spend(columns.len() as u64)?;
            for x in columns.clone() {
                let pixels = QUAD.map(|[right, down]| [x + right, y + down]);
                let mut is_live = pixels.map(|pixel| setup.shape.covers(pixel));
                if is_live == [false; 4] {
                    continue;
                }
                let samples = pixels.map(|pixel| setup.shape.sample(pixel));
                for ((is_live, pixel), sample) in is_live.iter_mut().zip(pixels).zip(&samples) {
                    *is_live = *is_live
                        && !setup.clips(draw, sample)
                        && (!tests_early
                            || attachments::passes_depth(
                                gpu.resources,
                                draw,
                                pixel,
                                depth(draw, sample),
                            ));
                }
                let Some(batch) = batch.as_mut().filter(|_| is_live != [false; 4]) else {
                    continue;
                };
                for ((is_live, pixel), sample) in is_live.into_iter().zip(pixels).zip(&samples) {
                    batch.push(&setup, &last.outputs().slots, (pixel, sample), is_live);
                }
                if batch.pixels.len() >= BATCH {
                    batch.flush(gpu)?;
                }
            }
        }
    }
    batch.map_or(Ok(()), |mut batch| batch.flush(gpu))
}

/// In the range of the viewport.
fn depth(draw: &Draw, sample: &Sample) -> f64 {
    let [near, far] = draw.viewport.depth.map(f64::from);
    near + sample.depth * (far - near)
}

/// What the fragments of one primitive have in common.
struct Setup<'a> {
    shape: Shape,
    corners: [&'a [u8]; 3],
    provoking: &'a [u8],
    own: &'a [u8],
    id: u32,
    /// The words of the clip and cull distances that are not 0 throughout.
    distances: SmallVec<[usize; 4]>,
}

impl<'a> Setup<'a> {
    fn new(
        draw: &Draw,
        given: &'a Assembled,
        primitive: &Primitive,
    ) -> Result<Option<Self>, Error> {
        let corners = match primitive.corners[..] {
            [point] => [point; 3],
            [a, b, c] | [a, _, b, _, c, _] => [a, b, c],
            _ => return Err(Error::Unsupported("patches with no tessellation".into())),
        };
        let corners = corners.map(|corner| given.row(corner));
        let Some(shape) = Shape::new(draw, corners, primitive.corners.len() == 1)? else {
            return Ok(None);
        };
        let provoking = corners[if draw.provoking == Provoking::First { 0 } else { 2 }];
        let own = primitive.own.map_or(provoking, |own| given.row(own));
        let distances = row::CLIP_DISTANCES.chain(row::CULL_DISTANCES);
        let distances = distances.filter(|&at| corners.iter().any(|it| it.word(at) != 0)).collect();
        Ok(Some(Self { shape, corners, provoking, own, id: primitive.id, distances }))
    }

    fn single(&self, word: usize, weights: [f64; 3]) -> f64 {
        blend(self.corners.map(|corner| corner.float(word)), weights)
    }

    fn halves(&self, word: usize, weights: [f64; 3]) -> u32 {
        let half = |shift: u32| {
            let at = |corner: &[u8]| soft::widen(F16, (corner.word(word) >> shift & 0xffff).into());
            (soft::narrow(blend(self.corners.map(at), weights), F16, Rounding::RTE) as u32) << shift
        };
        half(0) | half(16)
    }

    fn clips(&self, draw: &Draw, sample: &Sample) -> bool {
        let mut planes = self.distances.iter().filter(|at| row::CLIP_DISTANCES.contains(at));
        (!draw.clamps_depth && !(0.0..=1.0).contains(&sample.depth))
            || planes.any(|&at| self.single(at, sample.smooth) < 0.0)
    }

    /// The stage before says where a slot comes from, and the fragment shader how it is interpolated.
    fn component(&self, [written, read]: [&Slot; 2], word: usize, sample: &Sample) -> u32 {
        let weights = match read.interpolation {
            _ if written.is_per_primitive => return self.own.word(word),
            Interpolation::Flat | Interpolation::PerVertex => return self.provoking.word(word),
            Interpolation::Smooth => sample.smooth,
            Interpolation::NoPerspective => sample.linear,
        };
        match read.has_halves[word % row::SLOT_WORDS] {
            true => self.halves(word, weights),
            false => (self.single(word, weights) as f32).to_bits(),
        }
    }
}

/// Quads that wait to be shaded.
struct Batch<'a> {
    draw: &'a Draw,
    shader: &'a Shader,
    write_masks: Vec<[bool; 4]>,
    ring: Ring<'a>,
    /// By fragment, with its depth.
    pixels: Vec<([u32; 2], f64)>,
    is_helper: Vec<bool>,
}

impl<'a> Batch<'a> {
    fn new(draw: &'a Draw, shader: &'a Shader) -> Result<Self, Error> {
        let (write_masks, ring) =
            (attachments::write_masks(draw, shader.outputs()), shader.ring(BATCH)?);
        Ok(Self { draw, shader, write_masks, ring, pixels: Vec::new(), is_helper: Vec::new() })
    }

    fn push(
        &mut self,
        setup: &Setup,
        written: &[Slot],
        (pixel, sample): ([u32; 2], &Sample),
        is_live: bool,
    ) {
        let (layout, depth) = (self.shader.inputs(), depth(self.draw, sample));
        self.pixels.push((pixel, depth));
        self.is_helper.push(!is_live);
        let (own, vertices) = self.ring.push().split_at_mut(layout.row_bytes());
        let [x, y] = pixel.map(|at| f64::from(at) + 0.5);
        own.set_floats(row::POSITION, [x, y, depth, sample.reciprocal_w]);
        own.set(row::PRIMITIVE_ID, &[setup.id]);
        own.set(row::IS_FRONT, &[setup.shape.is_front.into()]);
        own.set_floats(row::POINT_COORD, sample.point_coord);
        own.set_floats(row::SMOOTH_WEIGHTS, sample.smooth);
        own.set_floats(row::LINEAR_WEIGHTS, sample.linear);
        own.set_floats(row::SAMPLE_POSITION, [0.5; 2]);
        own.set(row::SAMPLE_MASK, &[is_live.into()]);
        setup
            .distances
            .iter()
            .for_each(|&at| own.set_floats(at, [setup.single(at, sample.smooth)]));
        for (number, (written, read)) in written.iter().zip(&layout.slots).enumerate() {
            let first = row::slot(number);
            own.set(
                first,
                &[0, 1, 2, 3].map(|at| setup.component([written, read], first + at, sample)),
            );
        }
        let rows = vertices.chunks_exact_mut(layout.row_bytes());
        rows.zip(setup.corners).for_each(|(row, corner)| row.copy_from_slice(corner));
    }

    fn flush(&mut self, gpu: &mut Gpu) -> Result<(), Error> {
        let (draw, shader) = (self.draw, self.shader);
        let ring = std::mem::replace(&mut self.ring, shader.ring(BATCH)?);
        let written = shader.launch(gpu, ring, &self.is_helper)?;
        self.is_helper.clear();
        let mut outputs = shader.interface.outputs.ports();
        let has_mask = outputs.any(|port| matches!(port.built_in, Some((BuiltIn::SampleMask, _))));
        let [is_tested, has_depth] =
            [Mode::EarlyFragmentTests, Mode::DepthReplacing].map(|it| shader.has(it));
        let records = written.chunks_exact(shader.outputs().record_bytes());
        for (record, (pixel, depth)) in records.zip(self.pixels.drain(..)) {
            let depth = if has_depth { record.float(row::DEPTH) } else { depth };
            if record.word(row::IS_KEPT) != 0
                && (!has_mask || record.word(row::SAMPLE_MASK) & 1 == 1)
                && (is_tested || attachments::passes_depth(gpu.resources, draw, pixel, depth))
            {
                attachments::write_colours(gpu.resources, draw, &self.write_masks, pixel, record);
            }
        }
        Ok(())
    }
}
