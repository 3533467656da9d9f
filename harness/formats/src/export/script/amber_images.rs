//! Images and samplers in AmberScript, where a buffer is declared as one image for the whole script.

use crate::{
    export::forecast::Forecast,
    spelling::{is_one_word, shouted},
};
use anyhow::{bail, ensure};
use assay_ir::{Bindings, Filter, Image, ImageBinding, ImageDim, Sampler};

/// The image that a buffer is, if it is bound or attached as one.
pub(super) fn image_in<'a>(
    forecast: &Forecast<'a>,
    buffer: usize,
) -> anyhow::Result<Option<&'a Image>> {
    let all =
        forecast.case.runs().flat_map(|run| run.bindings.bound_images().chain(run.attachments()));
    let mut views = all.filter(|image| image.buffer == buffer);
    let Some(image) = views.next() else { return Ok(None) };
    ensure!(
        views.all(|other| other == image)
            && image.bytes() == forecast.case.buffers[buffer].bytes.len(),
        "to Amber a buffer is one whole image; export it as C"
    );
    ensure!(
        image.levels == 1 && image.layers.is_none() && image.dim != ImageDim::Cube,
        "Amber cannot fill levels, layers or cubes; export it as C"
    );
    ensure!(
        !is_one_word(image.format) || image.format.element().bytes() == 4,
        "Amber cannot compare the channels of {}; export it as C",
        image.format
    );
    Ok(Some(image))
}

/// Up to its `DATA`.
pub(super) fn declaration(image: &Image) -> String {
    let Image { buffer, format, dim, size, .. } = image;
    if *dim == ImageDim::Buffer {
        return format!("BUFFER buffer{buffer} DATA_TYPE {format}");
    }
    let sides = ["WIDTH", "HEIGHT", "DEPTH"].iter().zip(size).take(dim.axes());
    let sides: String = sides.map(|(name, side)| format!(" {name} {side}")).collect();
    format!("IMAGE buffer{buffer} FORMAT {format} DIM_{}D{sides}", dim.axes())
}

/// The samplers of the pipeline with this number, and its lines that bind images and samplers.
pub(super) fn bindings(bindings: &Bindings, pipeline: usize) -> anyhow::Result<(String, String)> {
    let (mut declarations, mut lines) = (String::new(), String::new());
    for ((set, binding), array) in bindings.image_arrays() {
        let mut samplers = Vec::new();
        for (element, sampler) in array.iter().filter_map(|each| each.bound.sampler()).enumerate() {
            let name = format!("sampler{pipeline}_{set}_{binding}_{element}");
            declarations += &format!("\nSAMPLER {name}{}\n", settings(sampler)?);
            samplers.push(name);
        }
        let images = array.iter().filter_map(|each| each.bound.image());
        let buffers =
            Vec::from_iter(images.map(|image| format!("buffer{}", image.buffer))).join(" ");
        let (first, several) = (array[0].bound, if array.len() > 1 { "_ARRAY" } else { "" });
        let usage = first.descriptor_type().1.to_lowercase();
        let bound = match first {
            ImageBinding::Sampler(_) => format!("SAMPLER{several} {}", samplers.join(" ")),
            ImageBinding::Combined(..)
                if array.iter().any(|it| it.bound.sampler() != first.sampler()) =>
            {
                bail!("Amber gives an array of images one sampler; export it as C")
            }
            ImageBinding::Combined(..) => {
                format!("BUFFER{several} {buffers} AS {usage} SAMPLER {}", samplers[0])
            }
            _ => format!("BUFFER{several} {buffers} AS {usage}"),
        };
        lines += &format!("\n  BIND {bound} DESCRIPTOR_SET {set} BINDING {binding}");
    }
    Ok((declarations, lines))
}

fn settings(sampler: &Sampler) -> anyhow::Result<String> {
    ensure!(
        sampler.mipmap == Filter::Nearest,
        "Amber cannot filter between levels; export it as C"
    );
    let [u, v, w] = sampler.address.map(shouted);
    let words = [
        ("MAG_FILTER", shouted(sampler.magnify)),
        ("MIN_FILTER", shouted(sampler.minify)),
        ("ADDRESS_MODE_U", u),
        ("ADDRESS_MODE_V", v),
        ("ADDRESS_MODE_W", w),
        ("BORDER_COLOR", shouted(sampler.border)),
    ];
    let words: String =
        words.iter().map(|(name, word)| format!(" {name} {}", word.to_lowercase())).collect();
    let [least, most] = [sampler.min_lod, sampler.max_lod].map(super::decimal);
    let coordinates = if sampler.unnormalized { " UNNORMALIZED_COORDS" } else { "" };
    Ok(format!("{words} MIN_LOD {least} MAX_LOD {most}{coordinates}"))
}
