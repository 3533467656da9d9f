//! What a rectangle of a picture is expected to look like.

use super::{Comparison, Expected};
use anyhow::ensure;
use assay_ir::{Channel, Numeric, TexelFormat};

/// Each pixel of a rectangle is near one colour. The buffer holds the picture's rows with no gaps.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Probe {
    pub format: TexelFormat,
    /// The pixels in one row of the picture.
    pub width: u32,
    pub origin: [u32; 2],
    pub size: [u32; 2],
    /// Red, green, blue and alpha as a shader reads them, as far as they are compared.
    pub colour: Vec<f64>,
    /// By component: `Within` or `WithinPercent`. Any other asks for the very colour.
    pub tolerances: [Comparison; 4],
}

impl Probe {
    /// Of a picture that is as wide as the rectangle, and with no tolerance.
    pub fn new(format: TexelFormat, size: [u32; 2], colour: Vec<f64>) -> Self {
        let tolerances = [Comparison::Within(0.0); 4];
        Self { format, width: size[0], origin: [0; 2], size, colour, tolerances }
    }

    /// Whether each channel is a scalar of its own, which is what an expectation compares.
    #[doc(hidden)]
    pub fn can_read(format: TexelFormat) -> bool {
        format.channels().iter().all(|channel| channel.bits == format.element().bits())
    }

    #[doc(hidden)]
    pub fn check(&self, buffer_bytes: usize) -> anyhow::Result<()> {
        ensure!(Self::can_read(self.format), "colours in {} cannot be compared", self.format);
        ensure!((1..=4).contains(&self.colour.len()), "a colour has one to four components");
        let [right, bottom] =
            [0, 1].map(|axis| u64::from(self.origin[axis]) + u64::from(self.size[axis]));
        let pixels = (buffer_bytes / self.format.bytes()) as u64;
        ensure!(
            right <= self.width.into() && bottom.saturating_mul(self.width.into()) <= pixels,
            "the rectangle is not inside the image"
        );
        ensure!(!self.size.contains(&0), "the rectangle has no pixels");
        Ok(())
    }

    /// The byte of each channel that is compared, and what its stored number is compared with.
    pub(crate) fn values(&self) -> impl Iterator<Item = (usize, Comparison, Expected)> {
        let channels = self.format.channels().iter();
        let compared = channels.filter(|channel| channel.component < self.colour.len());
        let tests = Vec::from_iter(compared.map(|channel| self.test(channel)));
        let [[x, y], [width, height]] = [self.origin, self.size].map(|it| it.map(|n| n as usize));
        let pixels = (y..y + height).flat_map(move |row| {
            (x..x + width).map(move |column| row * self.width as usize + column)
        });
        let places = pixels.flat_map({
            let count = tests.len();
            move |pixel| (0..count).map(move |channel| (pixel, channel))
        });
        places.map(move |(pixel, channel)| {
            let (offset, comparison, expected) = tests[channel];
            (pixel * self.format.bytes() + offset, comparison, expected)
        })
    }

    fn test(&self, channel: &Channel) -> (usize, Comparison, Expected) {
        let wanted = self.colour[channel.component];
        let slack = match self.tolerances[channel.component] {
            Comparison::WithinPercent(percent) => wanted.abs() * percent / 100.0,
            Comparison::Within(amount) => amount,
            _ => 0.0,
        };
        let (middle, slack) = match self.format.numeric() {
            Numeric::Sfloat => (wanted, slack),
            _ => {
                let [least, most] =
                    [wanted - slack, wanted + slack].map(|end| stored(self.format, channel, end));
                (least.midpoint(most), (most - least) / 2.0)
            }
        };
        (channel.offset as usize / 8, Comparison::Within(slack), Expected::Number(middle))
    }

    /// Which channel of which pixel a byte belongs to.
    pub(crate) fn place(&self, byte: usize) -> String {
        let (pixel, width) = (byte / self.format.bytes(), self.width as usize);
        let bit = (byte % self.format.bytes() * 8) as u32;
        let channel = self.format.channels().iter().find(|channel| channel.offset == bit);
        let name = ["red", "green", "blue", "alpha"][channel.map_or(0, |it| it.component)];
        format!("in the {name} of pixel ({}, {})", pixel % width, pixel / width)
    }
}

/// The number that a channel stores for a colour, before it is clamped and rounded.
pub fn stored(format: TexelFormat, channel: &Channel, colour: f64) -> f64 {
    const ALPHA: usize = 3;
    let most = |bits| 2f64.powi(bits as i32) - 1.0;
    match format.numeric() {
        Numeric::Srgb if channel.component != ALPHA => srgb(colour) * most(channel.bits),
        Numeric::Unorm | Numeric::Srgb => colour * most(channel.bits),
        Numeric::Snorm => colour * most(channel.bits - 1),
        Numeric::Uint | Numeric::Sint | Numeric::Sfloat | Numeric::Ufloat => colour,
    }
}

/// Khronos Data Format, "sRGB EOTF⁻¹".
fn srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}
