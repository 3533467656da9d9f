//! Texel formats, under their Vulkan names. A name spells out its layout, so that is read from it.

use crate::ScalarType;
use serde::{Deserialize, Serialize};
use spirv::ImageFormat;
use std::{fmt, str::FromStr, sync::LazyLock};

/// A `VkFormat` that we know, such as `R8G8B8A8_UNORM`. Parse one from that name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TexelFormat(u8);

/// What the bits of a channel stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Sfloat,
    /// A half with no sign, and with fewer bits of fraction.
    Ufloat,
    Srgb,
}

/// Where one component lies in a little-endian texel, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// 0 to 3 for red, green, blue and alpha.
    pub component: usize,
    pub offset: u32,
    pub bits: u32,
}

struct Row {
    name: String,
    vulkan: u32,
    spirv: ImageFormat,
    numeric: Numeric,
    channels: Vec<Channel>,
    bytes: usize,
}

/// The formats of one layout have consecutive numbers, in the order of their kinds. A kind with no
/// name is one that we leave out.
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    use Numeric::*;
    const BYTES: &[Option<Numeric>] =
        &[Some(Unorm), Some(Snorm), None, None, Some(Uint), Some(Sint), Some(Srgb)];
    const TENS: &[Option<Numeric>] = &[Some(Unorm), None, None, None, Some(Uint)];
    const SHORTS: &[Option<Numeric>] =
        &[Some(Unorm), Some(Snorm), None, None, Some(Uint), Some(Sint), Some(Sfloat)];
    const WORDS: &[Option<Numeric>] = &[Some(Uint), Some(Sint), Some(Sfloat)];
    const SIGNED_TENS: &[Option<Numeric>] = &[Some(Snorm), None, None, None, Some(Sint)];
    let layouts = [
        ("R8", "", 9, BYTES),
        ("R8G8", "", 16, BYTES),
        ("R8G8B8A8", "", 37, BYTES),
        ("B8G8R8A8", "", 44, BYTES),
        ("A8B8G8R8", "_PACK32", 51, BYTES),
        ("A2R10G10B10", "_PACK32", 58, TENS),
        ("A2B10G10R10", "_PACK32", 64, TENS),
        ("R16", "", 70, SHORTS),
        ("R16G16", "", 77, SHORTS),
        ("R16G16B16A16", "", 91, SHORTS),
        ("R32", "", 98, WORDS),
        ("R32G32", "", 101, WORDS),
        ("R32G32B32A32", "", 107, WORDS),
        ("R64", "", 110, &WORDS[..2]),
        ("B10G11R11", "_PACK32", 122, &[Some(Ufloat)]),
        // `TexelFormat::common` ends here.
        ("R8G8B8", "", 23, BYTES),
        ("B8G8R8", "", 30, BYTES),
        ("A2R10G10B10", "_PACK32", 59, SIGNED_TENS),
        ("A2B10G10R10", "_PACK32", 65, SIGNED_TENS),
        ("R16G16B16", "", 84, SHORTS),
        ("R32G32B32", "", 104, WORDS),
        ("D16", "", 124, &[Some(Unorm)]),
        ("X8_D24", "_PACK32", 125, &[Some(Unorm)]),
        ("D32", "", 126, &[Some(Sfloat)]),
    ];
    let rows = layouts.into_iter().flat_map(|(layout, packing, first, kinds)| {
        (first..).zip(kinds).filter_map(move |(vulkan, &numeric)| {
            let numeric = numeric?;
            let name = format!("{layout}_{numeric:?}{packing}").to_uppercase();
            let channels = channels(layout, !packing.is_empty());
            let bits = channels.iter().map(|channel| channel.bits as usize).sum::<usize>();
            let bytes = if packing.is_empty() { bits / 8 } else { 4 };
            let spirv = spirv_format(layout, numeric);
            Some(Row { name, vulkan, spirv, numeric, channels, bytes })
        })
    });
    rows.collect()
});

/// In the order of their offsets. A packed name starts at the high bits. Depth is read as red.
fn channels(layout: &str, is_packed: bool) -> Vec<Channel> {
    let layout = layout.trim_start_matches("X8_").replace('D', "R");
    let components = layout.chars().filter_map(|letter| "RGBA".find(letter));
    let widths = layout.split(char::is_alphabetic).filter_map(|digits| digits.parse::<u32>().ok());
    let mut named: Vec<_> = components.zip(widths).collect();
    if is_packed {
        named.reverse();
    }
    let place = |end: &mut u32, (component, bits)| {
        *end += bits;
        Some(Channel { component, offset: *end - bits, bits })
    };
    named.into_iter().scan(0, place).collect()
}

/// Vulkan, "Compatibility Between SPIR-V Image Formats and Vulkan Formats".
fn spirv_format(layout: &str, numeric: Numeric) -> ImageFormat {
    let stem = match layout {
        "A2B10G10R10" if numeric == Numeric::Uint => return ImageFormat::Rgb10a2ui,
        "A2B10G10R10" if numeric == Numeric::Unorm => return ImageFormat::Rgb10A2,
        "B10G11R11" => return ImageFormat::R11fG11fB10f,
        _ if !layout.starts_with('R') => return ImageFormat::Unknown,
        _ => {
            let channels = channels(layout, false);
            format!("{}{}", &"Rgba"[..channels.len()], channels[0].bits)
        }
    };
    let suffix = match numeric {
        Numeric::Unorm => "",
        Numeric::Snorm => "Snorm",
        Numeric::Uint => "ui",
        Numeric::Sint => "i",
        Numeric::Sfloat => "f",
        Numeric::Ufloat | Numeric::Srgb => return ImageFormat::Unknown,
    };
    (stem + suffix).parse().unwrap_or(ImageFormat::Unknown)
}

impl TexelFormat {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u8).map(Self)
    }

    /// The formats that cases are generated for: none of depth, of three whole components, or of
    /// signed 10-bit ones, which serve draws and which few devices let a shader store.
    #[doc(hidden)]
    pub fn common() -> impl Iterator<Item = Self> {
        Self::all().take_while(|format| format.row().name != "R8G8B8_UNORM")
    }

    /// Whether its one channel is a depth.
    pub fn is_depth(self) -> bool {
        self.row().name.starts_with(['D', 'X'])
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    /// Its number as a `VkFormat`.
    pub fn vulkan(self) -> u32 {
        self.row().vulkan
    }

    /// The size of one texel.
    pub fn bytes(self) -> usize {
        self.row().bytes
    }

    /// The format that a module declares, unless that is `Unknown`.
    #[doc(hidden)]
    pub fn declared_as(format: ImageFormat) -> Option<Self> {
        Self::all().find(|each| each.spirv() == format && format != ImageFormat::Unknown)
    }

    /// `Unknown` if a module cannot name it.
    #[doc(hidden)]
    pub fn spirv(self) -> ImageFormat {
        self.row().spirv
    }

    #[doc(hidden)]
    pub fn numeric(self) -> Numeric {
        self.row().numeric
    }

    /// In the order of their offsets.
    #[doc(hidden)]
    pub fn channels(self) -> &'static [Channel] {
        &self.row().channels
    }

    /// What a shader reads its components as.
    #[doc(hidden)]
    pub fn component(self) -> ScalarType {
        let bits = self.channels()[0].bits.max(32);
        match self.numeric() {
            Numeric::Uint => ScalarType::unsigned(bits),
            Numeric::Sint => ScalarType::signed(bits),
            _ => ScalarType::F32,
        }
    }

    /// The scalars that a texel is made of in memory: its channels, or one word for them all.
    #[doc(hidden)]
    pub fn element(self) -> ScalarType {
        match (self.numeric(), self.channels()[0].bits) {
            (_, 10 | 11 | 24) => ScalarType::U32,
            (Numeric::Sfloat, 16) => ScalarType::Float(crate::FloatFormat::F16),
            (Numeric::Sfloat, _) => ScalarType::F32,
            (Numeric::Sint | Numeric::Snorm, bits) => ScalarType::signed(bits),
            (_, bits) => ScalarType::unsigned(bits),
        }
    }
}

impl fmt::Display for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.row().name)
    }
}

impl fmt::Debug for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for TexelFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|format| format.row().name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!("{name:?} is not a format that we know, such as R8G8B8A8_UNORM or R32_UINT")
        })
    }
}

impl From<TexelFormat> for String {
    fn from(format: TexelFormat) -> Self {
        format.to_string()
    }
}

impl TryFrom<String> for TexelFormat {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_that_a_module_can_declare_is_known_once() {
        for format in (1..).map_while(ImageFormat::from_u32) {
            assert_eq!(TexelFormat::all().filter(|each| each.spirv() == format).count(), 1);
        }
    }

    #[test]
    fn a_packed_name_starts_at_the_high_bits() {
        let places = |name: &str| {
            let channels = name.parse::<TexelFormat>().unwrap().channels().iter();
            Vec::from_iter(channels.map(|channel| (channel.component, channel.offset)))
        };
        assert_eq!(places("B8G8R8A8_UNORM"), [(2, 0), (1, 8), (0, 16), (3, 24)]);
        assert_eq!(places("A2B10G10R10_UINT_PACK32"), [(0, 0), (1, 10), (2, 20), (3, 30)]);
        assert_eq!(places("B10G11R11_UFLOAT_PACK32"), [(0, 0), (1, 11), (2, 22)]);
    }
}
