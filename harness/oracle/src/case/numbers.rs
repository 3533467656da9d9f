//! The lists of numbers in a case file: bits in hexadecimal or values in decimal, with `x*N` for a run.

use super::{Comparison, Expected, MAX_BUFFER_BYTES, bits_at};
use crate::{host::room, show::quote};
use anyhow::{Context, bail, ensure};
use assay_ir::ScalarType;
use std::fmt::Write;

const LINE_WIDTH: usize = 90;
/// A shorter run reads better written out.
const SHORTEST_RUN: usize = 4;

/// Hexadecimal is always a bit pattern. Decimal is a value, which an integer type must hold
/// under one sign or the other.
pub fn parse_bits(word: &str, ty: ScalarType) -> anyhow::Result<u64> {
    Ok(match (parse_number(word, ty)?, ty) {
        (Expected::Number(number), ScalarType::Float(format)) => {
            assay_reference::encode_float(format, number)
        }
        (Expected::Bits(bits), _) => bits,
        (Expected::Number(_), _) => bail!("`{word}` is not a {ty}"),
    })
}

fn parse_number(word: &str, ty: ScalarType) -> anyhow::Result<Expected> {
    let misfit = || format!("`{word}` is not a number that fits {ty}");
    let whole = match word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).map(i128::from).with_context(misfit)?,
        None if matches!(ty, ScalarType::Float(_)) => {
            return word.parse().map(Expected::Number).with_context(misfit);
        }
        None => word.parse().with_context(misfit)?,
    };
    ensure!((-(1 << (ty.bits() - 1))..=i128::from(ty.mask())).contains(&whole), misfit());
    Ok(Expected::Bits(whole as u64 & ty.mask()))
}

fn runs(text: &str) -> impl Iterator<Item = anyhow::Result<(&str, usize)>> {
    text.split_whitespace().map(|word| match word.split_once('*') {
        Some((value, count)) => {
            let count =
                count.parse().with_context(|| format!("`{word}` needs a count after `*`"))?;
            Ok((value, count))
        }
        None => Ok((word, 1)),
    })
}

/// The size of a list in bytes, found without allocating it.
pub fn size(text: &str, ty: ScalarType) -> anyhow::Result<usize> {
    runs(text)
        .try_fold(0usize, |bytes, run| Ok(bytes.saturating_add(run?.1.saturating_mul(ty.bytes()))))
}

pub fn parse_bytes(text: &str, ty: ScalarType) -> anyhow::Result<Vec<u8>> {
    let size = size(text, ty)?;
    let mut bytes = room::with(size, || Ok(Vec::with_capacity(size)))?;
    for run in runs(text) {
        let (word, count) = run?;
        let value = parse_bits(word, ty)?.to_le_bytes();
        (0..count).for_each(|_| bytes.extend_from_slice(&value[..ty.bytes()]));
    }
    Ok(bytes)
}

pub fn print_bytes(bytes: &[u8], ty: ScalarType) -> String {
    let values: Vec<u64> =
        (0..bytes.len()).step_by(ty.bytes()).filter_map(|at| bits_at(bytes, at, ty)).collect();
    wrap(values.chunk_by(u64::eq).flat_map(|run| {
        let word = hexadecimal(run[0], ty);
        match run.len() {
            count @ SHORTEST_RUN.. => vec![format!("{word}*{count}")],
            count => vec![word; count],
        }
    }))
}

/// Values that follow each other from `offset`. `@N` moves on to byte `N`.
pub fn parse_expected(
    text: &str,
    ty: ScalarType,
    mut offset: usize,
    buffer_size: usize,
) -> anyhow::Result<Vec<(usize, Expected)>> {
    let mut values = Vec::new();
    for run in runs(text) {
        let (word, count) = run?;
        if let Some(place) = word.strip_prefix('@') {
            offset = place.parse().with_context(|| format!("`{word}` is not a byte offset"))?;
            continue;
        }
        let end = count.saturating_mul(ty.bytes()).saturating_add(offset);
        ensure!(
            end <= buffer_size,
            "`{word}` at byte {offset} is past the buffer's {buffer_size} bytes"
        );
        let held = (values.len() + count).saturating_mul(size_of::<(usize, Expected)>());
        ensure!(
            held <= MAX_BUFFER_BYTES,
            "the values take over 1 GiB: compare with `other` instead"
        );
        let value = parse_number(word, ty)?;
        values.extend((offset..end).step_by(ty.bytes()).map(|place| (place, value)));
        offset = end;
    }
    Ok(values)
}

/// The first offset, and the list that starts there.
pub fn print_expected(values: &[(usize, Expected)], ty: ScalarType) -> (usize, String) {
    let first = values.first().map_or(0, |&(offset, _)| offset);
    let mut next = first;
    let words = values.iter().flat_map(|&(offset, value)| {
        let jump = (offset != next).then(|| format!("@{offset}"));
        next = offset + ty.bytes();
        jump.into_iter().chain([match value {
            Expected::Bits(bits) => hexadecimal(bits & ty.mask(), ty),
            Expected::Number(number) => format!("{number:?}"),
        }])
    });
    (first, wrap(words))
}

/// One amount for all components, or four. A `%` makes one a share of the expected value.
pub fn parse_tolerances(text: &str) -> anyhow::Result<[Comparison; 4]> {
    let parse = |word: &str| {
        let amount = (word.trim_end_matches('%').parse())
            .with_context(|| format!("{} is not a tolerance", quote(word)))?;
        let is_share = word.ends_with('%');
        Ok(if is_share { Comparison::WithinPercent(amount) } else { Comparison::Within(amount) })
    };
    let text = text.replace(" %", "%");
    match text.split_whitespace().map(parse).collect::<anyhow::Result<Vec<_>>>()?[..] {
        [all] => Ok([all; 4]),
        [x, y, z, w] => Ok([x, y, z, w]),
        _ => bail!("expected one tolerance, or four"),
    }
}

pub fn print_tolerances(tolerances: [Comparison; 4]) -> String {
    let words = tolerances.map(|tolerance| match tolerance {
        Comparison::WithinPercent(percent) => format!("{percent}%"),
        Comparison::Within(amount) => amount.to_string(),
        _ => "0".into(),
    });
    let count = if tolerances == [tolerances[0]; 4] { 1 } else { 4 };
    words[..count].join(" ")
}

pub fn hexadecimal(bits: u64, ty: ScalarType) -> String {
    format!("{bits:#0width$x}", width = 2 + 2 * ty.bytes())
}

fn wrap(words: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    let mut line_start = 0;
    for word in words {
        if text.len() - line_start + word.len() > LINE_WIDTH {
            text.push('\n');
            line_start = text.len();
        }
        let gap = if text.len() > line_start { " " } else { "" };
        let _ = write!(text, "{gap}{word}");
    }
    if line_start > 0 {
        text.push('\n');
    }
    text
}
