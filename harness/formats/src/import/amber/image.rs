//! `IMAGE` and `SAMPLER`, binding them, and expecting colours.

use super::{Parser, pipeline::Pipeline, words::Number};
use crate::{
    import::{format::Format, graphics, quote},
    spelling::shouted,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    AddressMode, Bindings, Border, Filter, Image, ImageBinding, ImageDescriptor, ImageDim, Sampler,
    TexelFormat,
};
use assay_oracle::{
    case::{Comparison, Probe, Step},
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
    /// Its format has a stencil too, which the buffer leaves out.
    pub has_stencil: bool,
    /// A pipeline has given it its size.
    pub is_attached: bool,
}

impl Picture {
    /// Amber names the format after the type: `vec4<float>` is `R32G32B32A32_SFLOAT`.
    pub fn of(type_name: &str, element: &Format) -> Self {
        let plain = || element.as_texel().filter(|format| format.bytes() == element.stride);
        let format = graphics::format(type_name).ok().or_else(plain);
        let has_stencil = type_name.ends_with("_S8_UINT");
        Self { format, shape: None, levels: 1, has_stencil, is_attached: false }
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
        self.pictures
            .entry(buffer)
            .and_modify(|it| (it.shape, it.levels) = (Some((dim, size)), levels));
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

    pub(super) fn choice<T: Copy + std::fmt::Debug>(&mut self, options: &[T]) -> anyhow::Result<T> {
        let names = Vec::from_iter(options.iter().map(|option| shouted(option).to_lowercase()));
        let expected = format!("one of {}", names.join(", "));
        let word = self.words.required(&expected)?;
        // Amber's manual and its parser spell this one differently.
        let found =
            names.iter().position(|name| *name == word.replace("mirrored_clamp", "mirror_clamp"));
        Ok(options
            [found.with_context(|| format!("expected {expected}, but found {}", quote(word)))?])
    }

    pub(super) fn bind_samplers(&mut self, bindings: &mut Bindings) -> anyhow::Result<()> {
        let mut array = Vec::new();
        while array.is_empty() || self.words.peek().is_some_and(|next| next != "DESCRIPTOR_SET") {
            array.push(ImageBinding::Sampler(*self.samplers.next(&mut self.words)?));
        }
        let place = self.place_in(bindings)?;
        describe(bindings, place, array)
    }

    /// `usage` is the word after `AS`.
    pub(super) fn bind_images(
        &mut self,
        bindings: &mut Bindings,
        buffers: &[usize],
        usage: &str,
    ) -> anyhow::Result<()> {
        let mut sampler = None;
        if usage == "combined_image_sampler" {
            self.words.keyword("SAMPLER")?;
            sampler = Some(*self.samplers.next(&mut self.words)?);
        }
        let place = self.place_in(bindings)?;
        let base =
            if self.words.takes("BASE_MIP_LEVEL") { self.words.integer("a level")? } else { 0 };
        let mut array = Vec::new();
        for &buffer in buffers {
            let image = match usage.ends_with("texel_buffer") {
                true => self.texel_buffer(buffer)?,
                false => self.view_to_bind(buffer, base)?,
            };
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
        describe(bindings, place, array)
    }

    fn texels(&self, buffer: usize) -> anyhow::Result<TexelFormat> {
        self.pictures[&buffer].format.ok_or_else(|| unsupported("texels of this type"))
    }

    fn texel_buffer(&self, buffer: usize) -> anyhow::Result<Image> {
        let format = self.texels(buffer)?;
        let texels = u32::try_from(self.script.size(buffer) / format.bytes())?;
        Ok(Image::new(buffer, format, ImageDim::Buffer, [texels, 1, 1]))
    }

    /// A later pipeline may yet give an empty buffer its size: see [`Self::bindings_now`].
    fn view_to_bind(&self, buffer: usize, base: u32) -> anyhow::Result<Image> {
        if self.script.size(buffer) == 0 && base == 0 && self.pictures[&buffer].levels == 1 {
            return Ok(Image::new(buffer, self.texels(buffer)?, ImageDim::D2, [1; 3]));
        }
        self.view(buffer, base)
    }

    /// The pipeline's bindings, with each attachment in the size that it has by now.
    pub(super) fn bindings_now(&self, pipeline: &Pipeline) -> anyhow::Result<Bindings> {
        let mut bindings = pipeline.bindings.clone();
        for image in bindings.images.iter_mut().filter_map(|it| it.bound.image_mut()) {
            let is_plain = self.pictures.get(&image.buffer).is_some_and(|it| it.levels == 1);
            if is_plain && image.dim != ImageDim::Buffer {
                *image = self.view(image.buffer, 0)?;
            }
        }
        Ok(bindings)
    }

    fn view(&self, buffer: usize, base: u32) -> anyhow::Result<Image> {
        let (Picture { shape, levels, .. }, format) =
            (self.pictures[&buffer], self.texels(buffer)?);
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
        origin: [u32; 2],
        line: u32,
    ) -> anyhow::Result<()> {
        let image = self.view(buffer, 0)?;
        self.words.keyword("SIZE")?;
        let size = [self.words.integer("a width")?, self.words.integer("a height")?];
        let count = match self.words.required("EQ_RGB or EQ_RGBA")? {
            "EQ_RGB" => 3,
            "EQ_RGBA" => 4,
            other => bail!("expected EQ_RGB or EQ_RGBA, but found {}", quote(other)),
        };
        let colour = (0..count).map(|_| self.words.integer::<u8>("a number from 0 to 255"));
        let colour = colour.map(|level| Ok(f64::from(f32::from(level?) / 255.0)));
        let mut probe = Probe::new(image.format, size, colour.collect::<anyhow::Result<_>>()?);
        (probe.width, probe.origin) = (image.size[0], origin);
        probe.tolerances = match self.tolerances()?[..] {
            [] => [USUAL_TOLERANCE; 4],
            [red, green, blue] => [red, green, blue, USUAL_TOLERANCE],
            [red, green, blue, alpha] => [red, green, blue, alpha],
            [first, ..] => [first; 4],
        };
        ensure!(
            origin[1].saturating_add(size[1]) <= image.size[1],
            "the rectangle is not inside the image"
        );
        self.script.probe(buffer, probe, line)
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
    bindings: &mut Bindings,
    (set, binding): (u32, u32),
    array: Vec<ImageBinding>,
) -> anyhow::Result<()> {
    for (bound, element) in array.into_iter().zip(0..) {
        if let Some(fault) = bound.fault() {
            bail!(fault);
        }
        let mut descriptor = ImageDescriptor::new(binding, bound);
        (descriptor.set, descriptor.element) = (set, element);
        bindings.images.push(descriptor);
    }
    Ok(())
}
