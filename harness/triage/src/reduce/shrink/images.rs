//! Passes that make images smaller and samplers plainer.

use super::{Edit, Subject, edit};
use crate::reduce::Draft;
use assay_ir::{AddressMode, Filter, Image, ImageDim, Sampler};
use std::collections::BTreeSet;

pub fn plain_samplers<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    const CHANGES: [fn(&mut Sampler); 4] = [
        |it| (it.magnify, it.minify) = (Filter::Nearest, Filter::Nearest),
        |it| it.mipmap = Filter::Nearest,
        |it| {
            it.address =
                [if it.unnormalized { AddressMode::ClampToEdge } else { AddressMode::Repeat }; 3]
        },
        |it| {
            (it.min_lod, it.max_lod) =
                (0.0, if it.unnormalized { 0.0 } else { Sampler::default().max_lod })
        },
    ];
    let images = subject.draft.run.bindings.images.iter().enumerate();
    let samplers = images.filter(|(_, each)| each.bound.sampler().is_some());
    let changes = samplers.flat_map(|(index, _)| CHANGES.map(|change| (index, change)));
    let apply = |(index, change): (usize, fn(&mut Sampler))| {
        edit(move |draft| _ = draft.run.bindings.images[index].bound.sampler_mut().map(change))
    };
    changes.map(apply).collect()
}

/// Drops levels, and halves each side and the layers as often as they can be.
pub fn crop<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let bindings = &subject.draft.run.bindings;
    let is_all_of_its_buffer = |image: &&Image| {
        let views = bindings.bound_images().filter(|other| other == image).count();
        subject.draft.case.steps.len() == 1
            && bindings.buffers().filter(|&buffer| buffer == image.buffer).count() == views
    };
    let halvings = |side: u32| 0..side.next_power_of_two().trailing_zeros();
    let mut edits = Vec::new();
    for image in BTreeSet::from_iter(bindings.bound_images().filter(is_all_of_its_buffer)) {
        let buffer = image.buffer;
        let reshaping =
            |change: Box<dyn Fn(&mut Image)>| edit(move |draft| reshape(draft, buffer, &change));
        edits.extend((image.levels > 1).then(|| reshaping(Box::new(|it| it.levels = 1))));
        edits.extend(halvings(image.layers.unwrap_or(1)).map(|_| {
            reshaping(Box::new(|it| it.layers = it.layers.map(|layers| layers.div_ceil(2))))
        }));
        for axis in (0..3).rev() {
            edits.extend(halvings(image.size[axis]).map(|_| {
                reshaping(Box::new(move |it| {
                    it.size[axis] = it.size[axis].div_ceil(2);
                    if it.dim == ImageDim::Cube {
                        it.size = [it.size[axis], it.size[axis], 1];
                    }
                }))
            }));
        }
    }
    edits
}

/// Each texel that is left keeps its coordinates.
fn reshape(draft: &mut Draft, buffer: usize, change: &dyn Fn(&mut Image)) {
    let Some(&old) = draft.run.bindings.bound_images().find(|it| it.buffer == buffer) else {
        return;
    };
    let mut new = old;
    change(&mut new);
    new.levels = new.levels.min(new.most_levels());
    let (source, mut bytes) = (&draft.case.buffers[buffer].bytes, Vec::new());
    for level in 0..new.levels {
        let [width, height, depth] = new.size_at(level);
        let planes = (0..new.slices()).flat_map(|slice| (0..depth).map(move |z| (slice, z)));
        for ((slice, z), y) in planes.flat_map(|plane| (0..height).map(move |y| (plane, y))) {
            let Some(row) = old.texel_start([0, y.into(), z.into()], slice.into(), level) else {
                return;
            };
            bytes.extend(&source[row..][..width as usize * new.format.bytes()]);
        }
    }
    // A check that has some of the image takes all that is left of it.
    for region in draft.case.checks.iter_mut().flat_map(|check| &mut check.outputs) {
        if region.buffer == buffer {
            (region.offset, region.length) = (0, bytes.len());
        }
    }
    draft.case.buffers[buffer].bytes = bytes;
    let views = draft.run.bindings.images.iter_mut().filter_map(|each| each.bound.image_mut());
    views.filter(|view| view.buffer == buffer).for_each(|view| *view = new);
}
