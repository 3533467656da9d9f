//! The texture unit: where a texel lies, and what is read there. It takes the nearest texel.

use crate::{
    alu::{Width, soft},
    machine::{Field, Texture, TextureDescriptor},
    texel,
};
use assay_ir::{
    AddressMode, Channel,
    FloatFormat::{F16, F32},
    Image, ImageDim, Sampler,
    spirv::FPRoundingMode as Rounding,
};

pub struct TextureUnit {
    image: Image,
    start: u64,
    sampler: Sampler,
}

fn halves(pair: u64) -> [u32; 2] {
    [pair as u32, (pair >> 32) as u32]
}

fn real(bits: u64) -> f64 {
    soft::widen(F32, bits)
}

impl TextureUnit {
    /// `None` if the handle names no image.
    pub fn new(descriptors: &[TextureDescriptor], handle: u64) -> Option<Self> {
        let [image, sampler] = halves(handle).map(|index| descriptors.get(index as usize));
        let sampler = sampler.and_then(|it| it.bound.sampler()).copied().unwrap_or_default();
        Some(Self { image: *image?.bound.image()?, start: image?.start, sampler })
    }

    pub fn answer(
        &self,
        request: Texture,
        [a, b]: [u64; 2],
        load: impl FnOnce(u64, u64) -> u64,
    ) -> u64 {
        let (image, sampler) = (&self.image, &self.sampler);
        let nearest =
            |at: f64, count: u32| at.round_ties_even().clamp(0.0, f64::from(count - 1)) as u64;
        match request {
            Texture::Side { axis } => image.size_at(a as u32)[axis].into(),
            Texture::Layers => image.layers.unwrap_or(1).into(),
            Texture::Levels => image.levels.into(),
            Texture::Level => nearest(
                real(a).max(sampler.min_lod.into()).min(sampler.max_lod.into()),
                image.levels,
            ),
            Texture::Layer => nearest(real(a), image.layers.unwrap_or(1)),
            Texture::Coordinate { axis, is_gather } => {
                let [level, offset] = halves(a);
                let side = image.size_at(level)[axis];
                let texels = real(b) * if sampler.unnormalized { 1.0 } else { side.into() };
                let first = (texels - if is_gather { 0.5 } else { 0.0 }).floor() as i32;
                let mode = match image.dim {
                    ImageDim::Cube => AddressMode::ClampToEdge,
                    _ => sampler.address[axis],
                };
                let at = i64::from(first) + i64::from(offset as i32);
                (wrap(at, side.into(), mode) as u32).into()
            }
            Texture::Address { is_narrow } => self.address(halves(a), halves(b), is_narrow),
            Texture::Read { component, has_border, is_narrow } => {
                let wide = match texel::channel(image.format, component) {
                    None => texel::whole(image.format, component == 3),
                    Some(_) if a == 0 => texel::whole(
                        image.format,
                        has_border && sampler.border.colour()[component] == 1,
                    ),
                    Some(channel) => {
                        let Field { offset, bytes } = field(channel);
                        texel::decode(image.format, channel, load(a + offset, bytes.into()))
                    }
                };
                match (is_narrow, texel::is_integer(image.format)) {
                    (false, _) => wide,
                    (true, true) => wide & Width(16).mask(),
                    (true, false) => soft::narrow(real(wide), F16, Rounding::RTZ),
                }
            }
        }
    }

    /// Where in a texel a component goes, if the format has it, and as what bits.
    pub fn encode(&self, component: usize, value: u64) -> Option<(Field, u64)> {
        let channel = texel::channel(self.image.format, component)?;
        Some((field(channel), texel::encode(self.image.format, channel, value)))
    }

    fn address(&self, [x, y]: [u32; 2], [third, level]: [u32; 2], is_narrow: bool) -> u64 {
        let signed =
            |word: u32| if is_narrow { i64::from(word as i16) } else { i64::from(word as i32) };
        let [x, y, third] = [x, y, third].map(signed);
        let (z, slice) = if self.image.dim == ImageDim::D3 { (third, 0) } else { (0, third) };
        self.image.texel_start([x, y, z], slice, level).map_or(0, |byte| self.start + byte as u64)
    }
}

/// The device has only formats whose channels are whole bytes.
fn field(channel: Channel) -> Field {
    Field { offset: (channel.offset / 8).into(), bytes: (channel.bits / 8) as u8 }
}

fn wrap(at: i64, side: i64, mode: AddressMode) -> i64 {
    match mode {
        AddressMode::Repeat => at.rem_euclid(side),
        AddressMode::MirroredRepeat if at.div_euclid(side) % 2 == 0 => at.rem_euclid(side),
        AddressMode::MirroredRepeat => (!at).rem_euclid(side),
        AddressMode::MirrorClampToEdge => at.max(!at).min(side - 1),
        AddressMode::ClampToBorder if !(0..side).contains(&at) => -1,
        _ => at.clamp(0, side - 1),
    }
}
