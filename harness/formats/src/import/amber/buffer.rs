//! `BUFFER` and `STRUCT`.

use super::{
    Parser,
    image::Picture,
    words::{Number, Words},
};
use crate::import::{
    decode,
    format::{Format, Shape, truncated_half},
    graphics, quote,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{FloatFormat, ImageDim, ScalarType};
use assay_oracle::{case::put_bits, unsupported::unsupported};
use assay_reference::encode_float;

/// Structs of structs multiply.
const MOST_COMPONENTS: usize = 4096;
const STD140_STRUCT_ALIGNMENT: usize = 16;

/// A struct, laid out both ways.
pub(super) struct Struct {
    std430: Format,
    std140: Format,
}

/// `SERIES_FROM`, or with no step `FILL`.
pub(super) struct Series {
    buffer: usize,
    start: Number,
    step: Option<Number>,
}

/// What may follow the name of a struct's member.
#[derive(Default)]
struct Placement {
    offset: Option<usize>,
    array_stride: Option<usize>,
    matrix_stride: Option<usize>,
}

fn scalar(name: &str) -> Option<ScalarType> {
    Some(match name {
        "float16" => ScalarType::Float(FloatFormat::F16),
        "float" => ScalarType::F32,
        "double" => ScalarType::Float(FloatFormat::F64),
        _ => {
            let (sign, bits) = name.split_once("int").filter(|(sign, bits)| {
                ["", "u"].contains(sign) && ["8", "16", "32", "64"].contains(bits)
            })?;
            ScalarType::Int { bits: bits.parse().ok()?, signed: sign.is_empty() }
        }
    })
}

fn shape(name: &str) -> Option<Shape> {
    let Some((outer, inner)) = name.strip_suffix('>').and_then(|name| name.split_once('<')) else {
        return Some(Shape { scalar: scalar(name)?, rows: 1, columns: 1 });
    };
    let side = |digit: &str| digit.parse().ok().filter(|count| (2..=4).contains(count));
    let (columns, rows) = match outer.strip_prefix("mat") {
        Some(sides) => {
            sides.split_once('x').and_then(|(columns, rows)| side(columns).zip(side(rows)))?
        }
        None => (1, side(outer.strip_prefix("vec")?)?),
    };
    Some(Shape { scalar: scalar(inner)?, rows, columns })
}

fn bits(number: Number, ty: ScalarType) -> anyhow::Result<u64> {
    match ty {
        ScalarType::Float(FloatFormat::F16) => Ok(truncated_half(number.real())),
        ScalarType::Float(format) => Ok(encode_float(format, number.real())),
        _ => number.bits(),
    }
}

/// `FILL` and `SERIES_FROM` read a number of the wrong kind as 0.
fn of_kind(number: Number, ty: ScalarType) -> Number {
    match (number, ty) {
        (Number::Integer(_), ScalarType::Float(_)) => Number::Float(0.0),
        (Number::Float(_), ScalarType::Int { .. }) => Number::Integer(0),
        _ => number,
    }
}

impl<'a> Parser<'a> {
    fn format(
        &self,
        name: &str,
        is_std140: bool,
        matrix_stride: Option<usize>,
    ) -> anyhow::Result<Format> {
        let (name, is_array) =
            name.strip_suffix("[]").map_or((name, false), |element| (element, true));
        let Some(shape) = shape(name) else {
            let structure = self.structs.get(name)?;
            return Ok(if is_std140 { &structure.std140 } else { &structure.std430 }.clone());
        };
        let is_padded = is_std140 && (is_array || shape.columns > 1);
        let natural = if is_padded { 4 * shape.scalar.bytes() } else { shape.column_stride() };
        Ok(Format {
            alignment: natural,
            ..shape
                .by_column(matrix_stride.unwrap_or(natural).max(shape.rows * shape.scalar.bytes()))
        })
    }

    fn byte_count(&mut self) -> anyhow::Result<usize> {
        Ok(self.words.integer::<u32>("a number of bytes")? as usize)
    }

    pub(super) fn structure(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        let stride = if self.words.takes("STRIDE") { Some(self.byte_count()?) } else { None };
        let mut members = Vec::new();
        while let Some(ty) = self.words.in_block()? {
            self.words.required("the name of a member")?;
            let mut placement = Placement::default();
            while let Some(keyword) = self.words.word() {
                *match keyword {
                    "OFFSET" => &mut placement.offset,
                    "ARRAY_STRIDE" => &mut placement.array_stride,
                    "MATRIX_STRIDE" => &mut placement.matrix_stride,
                    other => bail!(
                        "expected OFFSET, ARRAY_STRIDE or MATRIX_STRIDE, but found {}",
                        quote(other)
                    ),
                } = Some(self.byte_count()?);
            }
            members.push((ty, placement));
        }
        ensure!(!members.is_empty(), "the struct has no members");
        let (std430, std140) =
            (self.lay_out(&members, stride, false)?, self.lay_out(&members, stride, true)?);
        self.structs.define(name, Struct { std430, std140 })
    }

    fn lay_out(
        &self,
        members: &[(&str, Placement)],
        stride: Option<usize>,
        is_std140: bool,
    ) -> anyhow::Result<Format> {
        let mut whole = Format {
            components: Vec::new(),
            stride: 0,
            alignment: if is_std140 { STD140_STRUCT_ALIGNMENT } else { 1 },
        };
        for (name, placement) in members {
            let member = self.format(name, is_std140, placement.matrix_stride)?;
            let offset =
                placement.offset.unwrap_or(whole.stride.next_multiple_of(member.alignment));
            // A scalar may fill the gap after three components.
            let size = shape(name)
                .filter(|shape| shape.columns == 1)
                .map_or(member.stride, |vector| vector.rows * vector.scalar.bytes());
            whole.stride = whole.stride.max(offset + size.max(placement.array_stride.unwrap_or(0)));
            whole.alignment = whole.alignment.max(member.alignment);
            whole
                .components
                .extend(member.components.iter().map(|&(inner, ty)| (offset + inner, ty)));
            ensure!(
                whole.components.len() <= MOST_COMPONENTS && u32::try_from(whole.stride).is_ok(),
                "the struct is past the limit of {MOST_COMPONENTS} components in 4 GiB"
            );
        }
        ensure!(
            stride.is_none_or(|stride| stride >= whole.stride),
            "the members reach past the STRIDE"
        );
        Ok(Format {
            stride: stride.unwrap_or(whole.stride.next_multiple_of(whole.alignment)),
            ..whole
        })
    }

    pub(super) fn buffer(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        if self.words.takes("FORMAT") {
            return self.attachment(name);
        }
        self.words.keyword("DATA_TYPE")?;
        let ty = self.words.required("a type")?;
        let is_std140 = self.words.takes("STD140");
        self.words.takes("STD430");
        let (buffer, format) = self.new_buffer(name, ty, is_std140)?;
        match self.words.required("DATA or SIZE")? {
            "DATA" => self.data(buffer, &format)?,
            "SIZE" => {
                let count = self.words.integer("a number of elements")?;
                self.initialize(buffer, &format, count)?;
            }
            "WIDTH" => {
                let width: u32 = self.words.integer("a width")?;
                self.words.keyword("HEIGHT")?;
                let height: u32 = self.words.integer("a height")?;
                let shape = Some((ImageDim::D2, [width, height, 1]));
                self.pictures.entry(buffer).and_modify(|picture| picture.shape = shape);
                self.initialize(buffer, &format, width as usize * height as usize)?;
            }
            other => bail!("expected DATA or SIZE, but found {}", quote(other)),
        }
        Ok(())
    }

    /// What follows `FORMAT`. The buffer is empty until a pipeline attaches it.
    fn attachment(&mut self, name: &'a str) -> anyhow::Result<()> {
        let format = self.words.required("a format")?;
        let (buffer, _) = self.new_buffer(name, format, false)?;
        while let Some(option) = self.words.word() {
            match option {
                "MIP_LEVELS" => {
                    let levels = self.words.integer("a number of levels")?;
                    self.pictures.entry(buffer).and_modify(|picture| picture.levels = levels);
                }
                "SAMPLES" if self.words.takes("1") => {}
                "SAMPLES" => return Err(unsupported("multisampled images")),
                "FILE" => return Err(unsupported("PNG files")),
                other => bail!("expected MIP_LEVELS, SAMPLES or FILE, but found {}", quote(other)),
            }
        }
        Ok(())
    }

    /// An empty buffer, whose elements are of a type or are texels of a format.
    pub(super) fn new_buffer(
        &mut self,
        name: &'a str,
        ty: &str,
        is_std140: bool,
    ) -> anyhow::Result<(usize, Format)> {
        let is_texel = ty.starts_with(['R', 'B', 'A', 'D', 'S', 'X'])
            && ty.contains(|c: char| c.is_ascii_digit())
            && self.structs.get(ty).is_err();
        let format = match is_texel {
            true => Format::of_texel(graphics::format(ty)?),
            false => self.format(ty, is_std140, None)?,
        };
        let buffer = self.script.add_buffer(name.to_owned(), format.element());
        self.buffers.define(name, buffer)?;
        self.pictures.insert(buffer, Picture::of(ty, &format));
        self.formats.insert(buffer, format.clone());
        Ok((buffer, format))
    }

    /// What follows `DATA`.
    pub(super) fn data(&mut self, buffer: usize, format: &Format) -> anyhow::Result<()> {
        let mut words = self.words.clone();
        let written = self.write_words(buffer, format, || words.in_block());
        self.words = words;
        written
    }

    /// Writes components until the words run out, and grows the buffer by whole elements.
    fn write_words<'w>(
        &mut self,
        buffer: usize,
        format: &Format,
        mut next: impl FnMut() -> anyhow::Result<Option<&'w str>>,
    ) -> anyhow::Result<()> {
        for (index, (offset, ty)) in format.places(0).enumerate() {
            let Some(word) = next()? else { break };
            let size = (index / format.components.len() + 1).saturating_mul(format.stride);
            put_bits(self.script.grow(buffer, size)?, offset, ty, bits(Number::parse(word)?, ty)?);
        }
        Ok(())
    }

    pub(super) fn initialize(
        &mut self,
        buffer: usize,
        format: &Format,
        count: usize,
    ) -> anyhow::Result<()> {
        self.script.grow(buffer, count.saturating_mul(format.stride))?;
        let (start, step) = match self.words.required("FILL, SERIES_FROM or FILE")? {
            "FILL" => (self.words.number()?, None),
            "SERIES_FROM" => {
                ensure!(format.components.len() == 1, "SERIES_FROM is for scalars");
                let start = self.words.number()?;
                self.words.keyword("INC_BY")?;
                (start, Some(self.words.number()?))
            }
            "FILE" => return self.read_file(buffer, format),
            other => bail!("expected FILL, SERIES_FROM or FILE, but found {}", quote(other)),
        };
        self.series.push(Series { buffer, start, step });
        Ok(())
    }

    /// Left to the end, so that a script that is past a limit is refused before it costs anything.
    pub(super) fn write_series(&mut self) -> anyhow::Result<()> {
        for &Series { buffer, start, step } in &self.series {
            let (format, bytes) =
                (&self.formats[&buffer], &mut self.script.case.buffers[buffer].bytes);
            let mut value = start;
            for (offset, ty) in
                format.places(0).take(bytes.len() / format.stride * format.components.len())
            {
                put_bits(bytes, offset, ty, bits(of_kind(value, ty), ty)?);
                value = match step.map(|step| (of_kind(value, ty), of_kind(step, ty))) {
                    None => start,
                    Some((Number::Integer(value), Number::Integer(step))) => {
                        Number::Integer(value + step)
                    }
                    Some((value, step)) => Number::Float(value.real() + step.real()),
                };
            }
        }
        Ok(())
    }

    fn read_file(&mut self, buffer: usize, format: &Format) -> anyhow::Result<()> {
        let kind = self.words.required("TEXT or BINARY")?;
        if kind == "PNG" {
            return Err(unsupported("PNG files"));
        }
        ensure!(
            matches!(kind, "TEXT" | "BINARY"),
            "expected TEXT or BINARY, but found {}",
            quote(kind)
        );
        let name = self.words.required("a path")?;
        let (contents, size) = (self.place.read_beside(name)?, self.script.size(buffer));
        if kind == "BINARY" {
            self.script.grow(buffer, contents.len())?[..contents.len()].copy_from_slice(&contents);
        } else {
            let text = decode(&contents);
            let mut words = Words::new(&text);
            self.write_words(buffer, format, || Ok(words.any_word()))
                .with_context(|| format!("{name}: line {}", words.line))?;
        }
        ensure!(
            self.script.size(buffer) == size,
            "{} holds more than the buffer's {size} bytes",
            quote(name)
        );
        Ok(())
    }
}
