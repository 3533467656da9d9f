//! `[vertex data]` and `[indices]`.

use super::{Dialect, Section, types::shape};
use crate::import::{format::Format, graphics, quote, script::Script, unsupported};
use anyhow::{Context, ensure};
use assay_ir::{Attribute, Indices, ScalarType, TexelFormat};
use assay_oracle::case::put_bits;

impl Section<'_> {
    /// A header of columns, and then a row for each vertex. Each column gets a buffer.
    pub(super) fn attributes(
        &self,
        script: &mut Script,
        dialect: Dialect,
    ) -> anyhow::Result<Vec<Attribute>> {
        let rows = self.commands();
        let Some(((line, header), rows)) = rows.split_first() else { return Ok(Vec::new()) };
        let mut attributes = Vec::new();
        for word in header {
            let (location, format) = column(word).with_context(|| format!("line {line}"))?;
            let buffer = script.add_own_buffer(&format!("location {location}"), format.element());
            attributes.push(Attribute::new(location, buffer, format));
        }
        for (line, cells) in rows {
            add_vertex(script, &attributes, cells, dialect)
                .with_context(|| format!("line {line}"))?;
        }
        Ok(attributes)
    }

    pub(super) fn indices(&self, script: &mut Script, dialect: Dialect) -> anyhow::Result<Indices> {
        let buffer = script.add_own_buffer("indices", ScalarType::U32);
        for (line, words) in self.commands() {
            for word in words {
                append(script, buffer, ScalarType::U32, word, dialect)
                    .with_context(|| format!("line {line}"))?;
            }
        }
        Ok(Indices::new(buffer, 4))
    }
}

/// `0/R32G32_SFLOAT`, or as Piglit spells that, `0/float/vec2`.
fn column(word: &str) -> anyhow::Result<(u32, TexelFormat)> {
    let misread = || format!("{} is not a column, such as 0/R32G32_SFLOAT", quote(word));
    let (location, name) = word.split_once('/').with_context(misread)?;
    let location = location.parse().ok().with_context(misread)?;
    let Some((stored, declared)) = name.split_once('/') else {
        return Ok((location, graphics::format(name)?));
    };
    let stored = match stored {
        "byte" => "int8_t",
        "ubyte" => "uint8_t",
        "short" => "int16_t",
        "ushort" => "uint16_t",
        "half" => "float16_t",
        other => other,
    };
    let (stored, mut vector) = shape(stored).zip(shape(declared)).with_context(misread)?;
    vector.scalar = stored.scalar;
    let format = vector.by_column(vector.column_stride()).as_texel();
    Ok((location, format.ok_or_else(|| unsupported("vertex data of this type"))?))
}

fn add_vertex(
    script: &mut Script,
    attributes: &[Attribute],
    cells: &[&str],
    dialect: Dialect,
) -> anyhow::Result<()> {
    let places = Vec::from_iter(attributes.iter().flat_map(|attribute| {
        let components = Format::of_texel(attribute.format).components;
        components.into_iter().map(|(_, ty)| (attribute.buffer, ty))
    }));
    let (given, wanted) = (cells.len(), places.len());
    ensure!(given == wanted, "the row has {given} values, and the header asks for {wanted}");
    places
        .into_iter()
        .zip(cells)
        .try_for_each(|((buffer, ty), word)| append(script, buffer, ty, word, dialect))
}

fn append(
    script: &mut Script,
    buffer: usize,
    ty: ScalarType,
    word: &str,
    dialect: Dialect,
) -> anyhow::Result<()> {
    let (end, bits) = (script.size(buffer), dialect.bits(word, ty)?);
    put_bits(script.grow(buffer, end + ty.bytes())?, end, ty, bits);
    Ok(())
}
