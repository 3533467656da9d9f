//! Makes the frame of a draw smaller. Every later candidate costs its pixels, so this comes first.

use crate::reduce::search::Search;
use assay_ir::{Draw, Image};
use assay_oracle::case::{Case, Step};

/// The sides of the squares that are tried.
const SIDES: [u32; 5] = [1, 2, 4, 8, 32];
/// Scaled down, the triangles of a smaller frame would cover no pixel for sure.
const LONGEST_UNSCALED: u32 = 16;

/// A smaller frame, whose pixel `p` stands for pixel `origin + p * step` of the old one.
#[derive(Clone, Copy)]
struct View {
    size: [u32; 2],
    origin: [u32; 2],
    step: [f32; 2],
}

impl Search<'_> {
    /// Tries a window on the wrong pixel, the whole picture in fewer pixels, and the frame cut off
    /// after that pixel, where each keeps its coordinates. Whether any was kept.
    pub(in crate::reduce) fn shrink_frame(&mut self) -> bool {
        let Some(draw) = self.failing_draw().filter(|_| self.best.case.steps.len() == 1) else {
            return false;
        };
        let (frame, wrong) = (draw.frame, self.best.wrong_value());
        // A fragment is known by its pixel, whatever it has stored to.
        let [x, y, _] = self.best.invocation();
        let storing = if x < frame[0] && y < frame[1] { [x, y] } else { [0; 2] };
        let pixel = draw.attachments().find_map(|image| wrong?.pixel(image)).unwrap_or(storing);
        let squares = SIDES.into_iter().flat_map(|side| {
            let size = frame.map(|old| old.min(side));
            let step = [0, 1].map(|axis| frame[axis] as f32 / size[axis] as f32);
            let origin =
                [0, 1].map(|axis| (pixel[axis] / side * side).min(frame[axis] - size[axis]));
            [View { size, origin, step: [1.0; 2] }, View { size, origin: [0; 2], step }]
        });
        let size = [0, 1].map(|axis| (pixel[axis] + 1).next_multiple_of(2).min(frame[axis]));
        let mut views =
            Vec::from_iter(squares.chain([View { size, origin: [0; 2], step: [1.0; 2] }]));
        let may_scale = frame.iter().any(|&side| side > LONGEST_UNSCALED);
        views.retain(|view| view.size != frame && (may_scale || view.step == [1.0; 2]));
        views.sort_by_key(|view| u64::from(view.size[0]) * u64::from(view.size[1]));
        views.into_iter().any(|view| view.of(&self.best.case).is_some_and(|case| self.offer(&case)))
    }
}

impl View {
    fn of(self, case: &Case) -> Option<Case> {
        let mut case = case.clone();
        let [Step::Run(run)] = &mut case.steps[..] else { return None };
        let draw: &mut Draw = run.draw_mut()?;
        draw.frame = self.size;
        for axis in 0..2 {
            let viewport = &mut draw.viewport;
            viewport.origin[axis] =
                (viewport.origin[axis] - self.origin[axis] as f32) / self.step[axis];
            viewport.size[axis] /= self.step[axis];
        }
        let colours = draw.colours.iter_mut().map(|it| &mut it.image);
        for image in colours.chain(draw.depth.iter_mut().map(|it| &mut it.image)) {
            let bytes = &mut case.buffers[image.buffer].bytes;
            *bytes = self.texels(image, bytes)?;
            image.size = [self.size[0], self.size[1], 1];
            // A check that has some of the picture takes all that is left of it.
            let regions = case.checks.iter_mut().flat_map(|check| &mut check.outputs);
            for region in regions.filter(|region| region.buffer == image.buffer) {
                (region.offset, region.length) = (0, image.bytes());
            }
        }
        Some(case)
    }

    fn texels(self, old: &Image, bytes: &[u8]) -> Option<Vec<u8>> {
        let source = |axis: usize, at: u32| {
            i64::from(self.origin[axis]) + (at as f32 * self.step[axis]) as i64
        };
        let mut texels = Vec::new();
        for (x, y) in (0..self.size[1]).flat_map(|y| (0..self.size[0]).map(move |x| (x, y))) {
            let start = old.texel_start([source(0, x), source(1, y), 0], 0, 0)?;
            texels.extend(bytes.get(start..start + old.format.bytes())?);
        }
        Some(texels)
    }
}
