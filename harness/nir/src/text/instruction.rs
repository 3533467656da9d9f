//! One line of NIR.

use super::{Index, Variables, block_number, number};
use crate::{Result, changed, unknown};
use smallvec::SmallVec;
use std::cell::Cell;

/// Indices that help the compiler, and change no result.
const HINTS: &[&str] = &[
    "access",
    "align_mul",
    "align_offset",
    "range",
    "range_base",
    "arg_upper_bound_u32_amd",
    "divergent",
];

pub struct Instruction<'a> {
    pub line: usize,
    pub defines: Option<Definition>,
    pub operation: Operation<'a>,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub number: u32,
    pub bits: u32,
    pub components: usize,
    pub is_uniform: bool,
}

pub enum Operation<'a> {
    Constant(SmallVec<[u64; 2]>),
    Undefined,
    /// By the number of the block that each source comes from.
    Phi(Vec<(u32, Source)>),
    /// The offset of an element, from that of its array.
    Element {
        array: Source,
        index: Index,
        stride: u32,
    },
    Alu(&'a str, SmallVec<[Source; 3]>),
    Intrinsic(Intrinsic<'a>),
}

pub struct Source {
    pub number: u32,
    /// Empty if it takes every component, in order.
    pub swizzle: SmallVec<[u8; 16]>,
}

pub struct Intrinsic<'a> {
    pub name: &'a str,
    pub sources: SmallVec<[Source; 3]>,
    /// Each with its value, and whether anything has asked for it.
    indices: Vec<(&'a str, &'a str, Cell<bool>)>,
}

impl<'a> Instruction<'a> {
    pub fn parse(
        line: usize,
        code: &'a str,
        is_uniform: bool,
        variables: &mut Variables<'a>,
    ) -> Result<Self> {
        let (defines, code) = match code.split_once(" = ").filter(|_| !code.starts_with('@')) {
            Some((left, right)) => (Some(Definition::parse(left, is_uniform)?), right),
            None => (None, code),
        };
        let (name, rest) = code.split_once(' ').unwrap_or((code, ""));
        let operation = match (name, name.strip_prefix('@')) {
            (_, Some(name)) => Operation::Intrinsic(Intrinsic::parse(name, rest)?),
            _ if defines.is_none() => return unknown(format_args!("the statement `{name}`")),
            ("undefined", _) => Operation::Undefined,
            ("load_const", _) => Operation::Constant(constants(rest)?),
            ("phi", _) => Operation::Phi(items(rest).map(incoming).collect::<Result<_>>()?),
            _ if name.starts_with("deref_") => variables.dereference(name, rest)?,
            _ => {
                // A promise not to wrap changes no result.
                let name = name.trim_end_matches(".nuw").trim_end_matches(".nsw");
                Operation::Alu(name, items(rest).map(Source::parse).collect::<Result<_>>()?)
            }
        };
        Ok(Self { line, defines, operation })
    }
}

impl Definition {
    /// Such as `32x4  %12`.
    fn parse(text: &str, is_uniform: bool) -> Result<Self> {
        if text.contains("x??") {
            return unknown("a vector of a size that NIR does not allow");
        }
        let read = || {
            let (shape, number) = text.split_once('%')?;
            let (bits, components) = shape.trim().split_once('x').unwrap_or((shape.trim(), "1"));
            Some(Self {
                number: number.parse().ok()?,
                bits: bits.parse().ok().filter(|bits| [1, 8, 16, 32, 64].contains(bits))?,
                components: components.parse().ok().filter(|count| (1..=16).contains(count))?,
                is_uniform,
            })
        };
        read().map_or_else(|| changed("a result cannot be read"), Ok)
    }
}

impl Source {
    /// Such as `%12`, `%12.yx` or `%12 (0x1, 0x2).y`. A constant is repeated there, but not exactly.
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let text = text.strip_prefix('%')?;
            let (digits, mut rest) = text.split_at(text.find([' ', '.']).unwrap_or(text.len()));
            if rest.starts_with(" (") {
                rest = rest.split_once(')')?.1;
            }
            let letters = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
            let swizzle = letters.bytes().map(component).collect::<Option<_>>()?;
            Some(Self { number: digits.parse().ok()?, swizzle })
        };
        read().map_or_else(|| changed("an operand cannot be read"), Ok)
    }
}

fn component(letter: u8) -> Option<u8> {
    match letter {
        b'a'..=b'p' => Some(letter - b'a'),
        b'x'..=b'z' => Some(letter - b'x'),
        b'w' => Some(3),
        _ => None,
    }
}

impl<'a> Intrinsic<'a> {
    /// `rest` has the sources in brackets and then the indices, unless there are none.
    fn parse(name: &'a str, mut rest: &'a str) -> Result<Self> {
        let mut intrinsic = Self { name, sources: SmallVec::new(), indices: Vec::new() };
        if rest.starts_with("(%") {
            let (sources, after) = bracketed(rest)?;
            intrinsic.sources = items(sources).map(Source::parse).collect::<Result<_>>()?;
            rest = after;
        }
        if !rest.is_empty() {
            let (indices, "") = bracketed(rest)? else {
                return changed("something follows the indices of an intrinsic");
            };
            let index = |item: &'a str| {
                let (key, value) = item.split_once('=').unwrap_or((item, ""));
                (key, value, Cell::new(HINTS.contains(&key)))
            };
            intrinsic.indices = items(indices).map(index).collect();
        }
        Ok(intrinsic)
    }

    pub fn optional(&self, key: &str) -> Option<&'a str> {
        let (_, value, is_read) = self.indices.iter().find(|index| index.0 == key)?;
        is_read.set(true);
        Some(value)
    }

    pub fn text(&self, key: &str) -> Result<&'a str> {
        self.optional(key)
            .map_or_else(|| changed(format_args!("@{} has no `{key}`", self.name)), Ok)
    }

    /// A negative one wraps round.
    pub fn number(&self, key: &str) -> Result<u64> {
        let number = number(self.text(key)?).map(|number| number as u64);
        number
            .map_or_else(|| changed(format_args!("the `{key}` of @{} is no number", self.name)), Ok)
    }

    pub fn number_or_zero(&self, key: &str) -> Result<u64> {
        self.optional(key).map_or(Ok(0), |_| self.number(key))
    }

    /// The components that a store writes, as bits.
    pub fn write_mask(&self) -> Result<u32> {
        let Some(letters) = self.optional("wrmask") else { return Ok(u32::MAX) };
        let mask = letters.bytes().map(|letter| Some(1 << component(letter)?));
        let mask = mask.reduce(|a, b| Some(a? | b?)).flatten();
        mask.map_or_else(|| changed("a write mask cannot be read"), Ok)
    }

    /// The element types of the result and of the source, from indices such as
    /// `coopmat<float, SCOPE_SUBGROUP, 8, 16, ACCUMULATOR>`.
    pub fn matrix_elements(&self) -> Result<[&'a str; 2]> {
        let element = |(key, _, is_read): &(&'a str, &'a str, Cell<bool>)| {
            let (element, _) = key.strip_prefix("coopmat<")?.split_once(',')?;
            is_read.set(true);
            Some(element)
        };
        let elements: Vec<_> = self.indices.iter().filter_map(element).collect();
        elements.try_into().or_else(|_| changed(format_args!("@{} names no matrices", self.name)))
    }

    /// Notes that these indices change nothing here.
    pub fn disregard(&self, keys: &[&str]) {
        keys.iter().for_each(|key| _ = self.optional(key));
    }

    /// An index that nothing has asked for may change what the intrinsic does.
    pub fn require_all_read(&self) -> Result<()> {
        match self.indices.iter().find(|index| !index.2.get()) {
            Some((key, ..)) => unknown(format_args!("@{} with `{key}`", self.name)),
            None => Ok(()),
        }
    }
}

/// Such as `b3: %12`.
fn incoming(text: &str) -> Result<(u32, Source)> {
    let (block, source) = text.split_once(": ").unwrap_or_default();
    Ok((block_number(block)?, Source::parse(source)?))
}

/// Such as `(0x0a = 10)` or `(0x01, 0x02) = (1, 2)`: the bits come first.
fn constants(text: &str) -> Result<SmallVec<[u64; 2]>> {
    let (list, _) = bracketed(text)?;
    let bits = |text: &str| match text {
        "true" => Ok(1),
        "false" => Ok(0),
        _ => match number(text) {
            Some(bits) if text.starts_with("0x") => Ok(bits as u64),
            _ => changed("a constant is not in hexadecimal"),
        },
    };
    items(list.split_once(" = ").map_or(list, |(first, _)| first)).map(bits).collect()
}

/// What is inside the brackets that `text` starts with, and what follows them.
fn bracketed(text: &str) -> Result<(&str, &str)> {
    let split = || {
        let inside = text.strip_prefix('(')?;
        let end = outermost(inside, b')')?;
        Some((&inside[..end], inside[end + 1..].trim_start()))
    };
    split().map_or_else(|| changed("its brackets do not match"), Ok)
}

/// The parts of a list between its commas.
fn items(mut list: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = outermost(list, b',').unwrap_or(list.len());
        let item = &list[..end];
        list = list.get(end + 1..).unwrap_or_default();
        Some(item.trim()).filter(|item| !item.is_empty() || !list.is_empty())
    })
}

/// Where a character first stands outside brackets.
fn outermost(text: &str, wanted: u8) -> Option<usize> {
    let mut depth = 0i32;
    text.bytes().position(|byte| {
        let is_found = byte == wanted && depth == 0;
        depth += i32::from(matches!(byte, b'(' | b'<')) - i32::from(matches!(byte, b')' | b'>'));
        is_found
    })
}
