//! A wrong draw as three pictures.

use assay_ir::Numeric;
use assay_oracle::{
    host::files,
    judge::{Picture, channel_value, judge},
    target::Target,
};
use assay_triage::Dossier;
use std::path::Path;

/// What each shows, and its file.
pub const PICTURES: [(&str, &str); 3] =
    [("Expected", "expected.png"), ("Actual", "actual.png"), ("Difference", "difference.png")];

/// A smaller frame is enlarged to about this, since a tracker would blur it.
const LEAST_SIDE: u32 = 256;
const WRONG: [u8; 3] = [255, 0, 0];
const ALLOWED: [u8; 3] = [96; 3];
const SAME: [u8; 3] = [0; 3];

/// Writes them if the finding has a wrong pixel, and says what they show. A repro has only a few
/// pixels left, so they are of the original case where that fails again.
pub fn write(
    dossier: &Dossier,
    folder: &Path,
    target: &mut dyn Target,
) -> anyhow::Result<Option<String>> {
    let (original, repro, options) = (dossier.original, dossier.repro, dossier.options);
    let has_draws = original.runs().any(|run| run.draw().is_some());
    let again = (has_draws
        && dossier.reduction.is_some()
        && repro.wrong_value().is_some()
        && !dossier.stop.is_due())
    .then(|| judge(original, target, options).ok())
    .flatten();
    let sources = [
        (original, again.as_ref(), "original.case"),
        (&repro.case, Some(&repro.judgement), "reduced.case"),
    ];
    let found = sources
        .into_iter()
        .find_map(|(case, judgement, file)| Some((Picture::of(case, judgement?, options)?, file)));
    let Some((picture, file)) = found else { return Ok(None) };
    let [width, height, _] = picture.image.size;
    for ((_, name), pixels) in PICTURES.iter().zip(paint(&picture)) {
        files::write(&folder.join(name), encode(&pixels, width, height)?)?;
    }
    let wrong = picture.is_wrong.iter().filter(|&&is_wrong| is_wrong).count();
    Ok(Some(format!(
        "In `{file}`, {wrong} of {width}x{height} pixels are wrong. The difference has them in red, \
         and in grey those that differ as they may. Alpha is compared, and not shown."
    )))
}

fn paint(picture: &Picture) -> [Vec<[u8; 3]>; 3] {
    let format = picture.image.format;
    let colour = |texel: &[u8]| {
        let mut colour = [0; 4];
        for &channel in format.channels() {
            let value = channel_value(format, channel, texel);
            colour[channel.component] = match format.numeric() {
                // Neighbouring integers get colours that are far apart.
                Numeric::Uint | Numeric::Sint => {
                    (value as i64).wrapping_mul(101).rem_euclid(255) as u8
                }
                _ => (value * 255.0).round() as u8,
            };
        }
        if format.is_depth() { [colour[0]; 3] } else { [colour[0], colour[1], colour[2]] }
    };
    let [expected, actual] =
        [&picture.expected, &picture.actual].map(|it| it.chunks(format.bytes()));
    let pairs = expected.clone().zip(actual.clone()).zip(&picture.is_wrong);
    let difference = pairs.map(|((expected, actual), is_wrong)| match is_wrong {
        true => WRONG,
        false if expected == actual => SAME,
        false => ALLOWED,
    });
    [expected.map(colour).collect(), actual.map(colour).collect(), difference.collect()]
}

fn encode(pixels: &[[u8; 3]], width: u32, height: u32) -> anyhow::Result<Vec<u8>> {
    let scale = (LEAST_SIDE / width.max(height)).max(1);
    let rows =
        pixels.chunks(width as usize).flat_map(|row| std::iter::repeat_n(row, scale as usize));
    let enlarged = rows.flatten().flat_map(|&pixel| std::iter::repeat_n(pixel, scale as usize));
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width * scale, height * scale);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&Vec::from_iter(enlarged.flatten()))?;
    writer.finish()?;
    Ok(file)
}
