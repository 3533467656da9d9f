//! `IMAGE` and `SAMPLER`, binding them, and expecting colours.

use super::{Parser, words::Number};
use crate::{
    import::{
        format::{Format, claims},
        quote,
    },
    spelling::shouted,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    AddressMode, Border, Filter, Image, ImageBinding, ImageDescriptor, ImageDim, Numeric, Run,
    Sampler, TexelFormat,
};
use assay_oracle::{
    case::{Comparison, Expected, Step},
    unsupported::unsupported,
};

const FILTERS: [Filter; 2] = [Filter::Nearest, Filter::Linear];
const ADDRESS_MODES: [AddressMode; 5] = {
    use AddressMode::*;
    [Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge]
};
const BORDERS: [Border; 6] = {
    use Border::*;
    [
        FloatTransparentBlack,
        IntTransparentBlack,
        FloatOpaqueBlack,
        IntOpaqueBlack,
        FloatOpaqueWhite,
        IntOpaqueWhite,
    ]
};
/// How far a colour from 0 to 1 may be from the one that is expected.
const USUAL_TOLERANCE: Comparison = Comparison::Within(0.002);

/// What a buffer is as an image.
#[derive(Clone, Copy)]
pub(super) struct Picture {
    /// `None` if its elements are no texels that we know.
    pub format: Option<TexelFormat>,
    /// `None` if it was only given a length.
    pub shape: Option<(ImageDim, [u32; 3])>,
    pub levels: u32,
}

impl Picture {
    /// Amber names the format after the type: `vec4<float>` is `R32G32B32A32_SFLOAT`.
    pub fn of(type_name: &str, element: &Format) -> Self {
        let is_plain = |format: &TexelFormat| {
            matches!(format.numeric(), Numeric::Uint | Numeric::Sint | Numeric::Sfloat)
                && format.to_string().starts_with('R')
                && Format::of_texel(*format).components == element.components
                && format.bytes() == element.stride
        };
        let format = type_name.parse().ok().or_else(|| TexelFormat::all().find(is_plain));
        Self { format, shape: None, levels: 1 }
    }
}

impl Format {
    pub(super) fn of_texel(format: TexelFormat) -> Self {
        let (ty, stride) = (format.element(), format.bytes());
        let components = (0..stride).step_by(ty.bytes()).map(|offset| (offset, ty)).collect();
        Self { components, stride, alignment: stride }
    }
}

impl Parser<'_> {
    pub(super) fn image(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        let (mut ty, mut dim, mut sides, mut levels) = (None, ImageDim::D2, [None; 3], 1);
        while !matches!(self.words.peek(), None | Some("DATA" | "FILL" | "SERIES_FROM")) {
            match self.words.required("an option")? {
                "DATA_TYPE" | "FORMAT" => ty = Some(self.words.required("a type or a format")?),
                "MIP_LEVELS" => levels = self.words.integer("a number of levels")?,
                "SAMPLES" if self.words.takes("1") => {}
                "SAMPLES" => return Err(unsupported("multisampled images")),
                "DIM_1D" => dim = ImageDim::D1,
                "DIM_2D" => dim = ImageDim::D2,
                "DIM_3D" => dim = ImageDim::D3,
                "WIDTH" => sides[0] = Some(self.words.integer("a width")?),
                "HEIGHT" => sides[1] = Some(self.words.integer("a height")?),
                "DEPTH" => sides[2] = Some(self.words.integer("a depth")?),
                other => bail!("{} is not an option of an image", quote(other)),
            }
        }
        let ty = ty.context("the image needs a DATA_TYPE or a FORMAT")?;
        ensure!(
            sides[0].is_some()
                && (dim != ImageDim::D3 || !sides.contains(&None))
                && !sides.contains(&Some(0)),
            "the image needs a WIDTH, and a HEIGHT and a DEPTH as its dimensions go, each of at least 1"
        );
        let size: [u32; 3] = sides.map(|side| side.unwrap_or(1));
        let count = size.iter().fold(1, |count: usize, &side| count.saturating_mul(side as usize));
        let (buffer, format) = self.new_buffer(name, ty, false)?;
        if self.words.takes("DATA") {
            self.data(buffer, &format)?;
            let given = self.script.size(buffer) / format.stride;
            ensure!(given == count, "the image has {count} texels, and its DATA has {given}");
        } else if self.words.peek().is_some() {
            self.initialize(buffer, &format, count)?;
        } else {
            self.script.grow(buffer, count.saturating_mul(format.stride))?;
        }
        self.pictures[buffer] =
            Picture { shape: Some((dim, size)), levels, ..self.pictures[buffer] };
        Ok(())
    }

    pub(super) fn sampler(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        let mut sampler = Sampler::default();
        sampler.max_lod = 1.0;
        while let Some(option) = self.words.word() {
            match option {
                "MAG_FILTER" => sampler.magnify = self.choice(&FILTERS)?,
                "MIN_FILTER" => sampler.minify = self.choice(&FILTERS)?,
                "ADDRESS_MODE_U" => sampler.address[0] = self.choice(&ADDRESS_MODES)?,
                "ADDRESS_MODE_V" => sampler.address[1] = self.choice(&ADDRESS_MODES)?,
                "ADDRESS_MODE_W" => sampler.address[2] = self.choice(&ADDRESS_MODES)?,
                "BORDER_COLOR" => sampler.border = self.choice(&BORDERS)?,
                "MIN_LOD" => sampler.min_lod = self.words.number()?.real() as f32,
                "MAX_LOD" => sampler.max_lod = self.words.number()?.real() as f32,
                "NORMALIZED_COORDS" => sampler.unnormalized = false,
                "UNNORMALIZED_COORDS" => {
                    (sampler.unnormalized, sampler.min_lod, sampler.max_lod) = (true, 0.0, 0.0)
                }
                "COMPARE" if self.words.takes("off") => {}
                "COMPARE" => return Err(unsupported("depth comparisons")),
                "COMPARE_OP" => self.words.required("a comparison").map(drop)?,
                other => bail!("{} is not an option of a sampler", quote(other)),
            }
        }
        self.samplers.define(name, sampler)
    }

    fn choice<T: Copy + std::fmt::Debug>(&mut self, options: &[T]) -> anyhow::Result<T> {
        let names = Vec::from_iter(options.iter().map(|option| shouted(option).to_lowercase()));
        let expected = format!("one of {}", names.join(", "));
        let word = self.words.required(&expected)?;
        // Amber's manual and its parser spell this one differently.
        let found =
            names.iter().position(|name| *name == word.replace("mirrored_clamp", "mirror_clamp"));
        Ok(options
            [found.with_context(|| format!("expected {expected}, but found {}", quote(word)))?])
    }

    pub(super) fn bind_samplers(&mut self, run: &mut Run) -> anyhow::Result<()> {
        let mut array = Vec::new();
        while array.is_empty() || self.words.peek().is_some_and(|next| next != "DESCRIPTOR_SET") {
            array.push(ImageBinding::Sampler(*self.samplers.next(&mut self.words)?));
        }
        let place = self.place_in(run)?;
        describe(run, place, array)
    }

    /// `usage` is the word after `AS`.
    pub(super) fn bind_images(
        &mut self,
        run: &mut Run,
        buffers: &[usize],
        usage: &str,
    ) -> anyhow::Result<()> {
        let mut sampler = None;
        if usage == "combined_image_sampler" {
            self.words.keyword("SAMPLER")?;
            sampler = Some(*self.samplers.next(&mut self.words)?);
        }
        let place = self.place_in(run)?;
        let base =
            if self.words.takes("BASE_MIP_LEVEL") { self.words.integer("a level")? } else { 0 };
        let mut array = Vec::new();
        for &buffer in buffers {
            let image = self.view(buffer, usage.ends_with("texel_buffer"), base)?;
            array.push(match sampler {
                Some(sampler) => ImageBinding::Combined(self.with_chain(image)?, sampler),
                None if !usage.starts_with("storage") => {
                    ImageBinding::Sampled(self.with_chain(image)?)
                }
                None if image.levels == 1 => ImageBinding::Storage(image),
                None => {
                    return Err(unsupported(
                        "storage images of several levels, which Amber copies over each other",
                    ));
                }
            });
        }
        describe(run, place, array)
    }

    fn view(&self, buffer: usize, is_texel_buffer: bool, base: u32) -> anyhow::Result<Image> {
        let Picture { format, shape, levels } = self.pictures[buffer];
        let format = format.ok_or_else(|| unsupported("texels of this type"))?;
        if is_texel_buffer {
            let texels = u32::try_from(self.script.size(buffer) / format.bytes())?;
            return Ok(Image::new(buffer, format, ImageDim::Buffer, [texels, 1, 1]));
        }
        let name = quote(&self.script.case.buffers[buffer].name);
        let (dim, size) =
            shape.with_context(|| format!("{name} has no WIDTH, so it is no image"))?;
        let mut image = Image::new(buffer, format, dim, size);
        ensure!(base < levels && levels <= image.most_levels(), "{name} cannot have such a level");
        (image.size, image.levels) = (image.size_at(base), levels - base);
        Ok(image)
    }

    /// Amber fills every level from the start of the buffer, so several get a buffer that spells that out.
    fn with_chain(&mut self, mut image: Image) -> anyhow::Result<Image> {
        if image.levels == 1 {
            return Ok(image);
        }
        let source = image.buffer;
        let name =
            format!("{} (levels {})", self.script.case.buffers[source].name, self.chains.len());
        image.buffer = self.script.add_buffer(name, image.format.element());
        self.script.grow(image.buffer, image.bytes())?;
        self.formats.push(Format::of_texel(image.format));
        self.pictures.push(self.pictures[source]);
        self.chains.push((source, image));
        Ok(image)
    }

    /// Once the buffers have their contents.
    pub(super) fn write_chains(&mut self) -> anyhow::Result<()> {
        let case = &mut self.script.case;
        for &(source, image) in &self.chains {
            let writes = |step: &Step| match step {
                Step::Run(run) => run.writable_buffers().contains(&source),
                other => matches!(other, Step::Copy { to, .. } if *to == source),
            };
            if case.steps.iter().any(writes) {
                return Err(unsupported("an image of several levels that the script writes"));
            }
            let [from, to] = case.buffers.get_disjoint_mut([source, image.buffer])?;
            for level in 0..image.levels {
                let bytes = &mut to.bytes[image.level_start(level)..image.level_start(level + 1)];
                bytes.copy_from_slice(&from.bytes[..bytes.len()]);
            }
        }
        Ok(())
    }

    /// What follows `IDX x y`: `SIZE w h`, and `EQ_RGB` or `EQ_RGBA` with values from 0 to 255.
    pub(super) fn expected_colour(
        &mut self,
        buffer: usize,
        [x, y]: [i64; 2],
        line: u32,
    ) -> anyhow::Result<()> {
        let image = self.view(buffer, false, 0)?;
        self.words.keyword("SIZE")?;
        let [width, height]: [u32; 2] =
            [self.words.integer("a width")?, self.words.integer("a height")?];
        let count = match self.words.required("EQ_RGB or EQ_RGBA")? {
            "EQ_RGB" => 3,
            "EQ_RGBA" => 4,
            other => bail!("expected EQ_RGB or EQ_RGBA, but found {}", quote(other)),
        };
        let colour = (0..count).map(|_| self.words.integer::<u8>("a number from 0 to 255"));
        let colour = colour.collect::<Result<Vec<_>, _>>()?;
        let tolerances = self.tolerances()?;
        let mut texel = Vec::new();
        for channel in image.format.channels().iter().filter(|channel| channel.component < count) {
            let each_its_own = tolerances.get(channel.component).filter(|_| tolerances.len() == 4);
            let tolerance = *each_its_own.or(tolerances.first()).unwrap_or(&USUAL_TOLERANCE);
            let wanted = f64::from(f32::from(colour[channel.component]) / 255.0);
            let relations = near(image.format, wanted, tolerance)?;
            texel.extend(
                relations.into_iter().map(|relation| (channel.offset as usize / 8, relation)),
            );
        }
        let start = |x, y| {
            image.texel_start([x, y, 0], 0, 0).context("the rectangle is not inside the image")
        };
        let (right, bottom) = (x + i64::from(width), y + i64::from(height));
        start(x, y).and(start(right - 1, bottom - 1))?;
        self.script.has_room_for(width as usize * height as usize * texel.len())?;
        for (offset, (comparison, expected)) in texel {
            let places = (y..bottom).flat_map(|y| (x..right).map(move |x| start(x, y)));
            let values = places
                .map(|place| Ok((place? + offset, image.format.element(), comparison, expected)));
            let values = values.collect::<anyhow::Result<Vec<_>>>()?;
            claims(&values).try_for_each(|claim| self.script.expect(buffer, claim, line))?;
        }
        Ok(())
    }

    /// None, unless `TOLERANCE` follows.
    pub(super) fn tolerances(&mut self) -> anyhow::Result<Vec<Comparison>> {
        let mut all = Vec::new();
        let mut has_more = self.words.takes("TOLERANCE");
        while has_more {
            let amount = self.words.number()?.real();
            all.push(match self.words.takes("%") {
                true => Comparison::WithinPercent(amount),
                false => Comparison::Within(amount),
            });
            has_more = self.words.peek().is_some_and(|next| Number::parse(next).is_ok());
        }
        Ok(all)
    }
}

fn describe(
    run: &mut Run,
    (set, binding): (u32, u32),
    array: Vec<ImageBinding>,
) -> anyhow::Result<()> {
    for (bound, element) in array.into_iter().zip(0..) {
        if let Some(fault) = bound.fault() {
            bail!(fault);
        }
        let mut descriptor = ImageDescriptor::new(binding, bound);
        (descriptor.set, descriptor.element) = (set, element);
        run.bindings.images.push(descriptor);
    }
    Ok(())
}

/// What a channel's bits are compared with, for the number that they stand for to be near this one.
fn near(
    format: TexelFormat,
    wanted: f64,
    tolerance: Comparison,
) -> anyhow::Result<Vec<(Comparison, Expected)>> {
    let ty = format.element();
    let most =
        (ty.mask() >> u32::from(matches!(format.numeric(), Numeric::Snorm | Numeric::Sint))) as f64;
    let scale = match format.numeric() {
        _ if ty.bits() != format.channels()[0].bits => {
            return Err(unsupported("colours in packed formats"));
        }
        Numeric::Sfloat => return Ok(vec![(tolerance, Expected::Number(wanted))]),
        Numeric::Unorm | Numeric::Snorm => most,
        Numeric::Uint | Numeric::Sint => 1.0,
        Numeric::Srgb | Numeric::Ufloat => return Err(unsupported("colours in sRGB")),
    };
    let slack = match tolerance {
        Comparison::WithinPercent(percent) => wanted * percent / 100.0,
        Comparison::Within(amount) => amount,
        _ => 0.0,
    };
    let least = if most < ty.mask() as f64 { -most - 1.0 } else { 0.0 };
    let [first, last] = [((wanted - slack) * scale).ceil(), ((wanted + slack) * scale).floor()]
        .map(|code| Expected::Bits(code.clamp(least, most) as i64 as u64 & ty.mask()));
    Ok(match first == last {
        true => vec![(Comparison::Equal, first)],
        false => vec![(Comparison::GreaterOrEqual, first), (Comparison::LessOrEqual, last)],
    })
}
