//! The words and numbers of AmberScript.

use crate::import::quote;
use anyhow::{Context, bail, ensure};

#[derive(Clone)]
pub(super) struct Words<'a> {
    rest: &'a str,
    pub line: u32,
}

/// Amber tells the two apart by their spelling.
#[derive(Clone, Copy)]
pub(super) enum Number {
    /// Wide enough for both signs at 64 bits.
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn parse(word: &str) -> anyhow::Result<Self> {
        let number = if let Some(digits) = word.strip_prefix("0x") {
            u64::from_str_radix(digits, 16).ok().map(|bits| Self::Integer(bits.into()))
        } else if word.contains('.') || word.eq_ignore_ascii_case("nan") {
            word.parse().ok().map(Self::Float)
        } else {
            word.parse()
                .ok()
                .filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole))
                .map(Self::Integer)
        };
        number.with_context(|| format!("{} is not a number", quote(word)))
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Float(real) => real,
        }
    }

    /// In two's complement.
    pub fn bits(self) -> anyhow::Result<u64> {
        match self {
            Self::Integer(whole) => Ok(whole as u64),
            Self::Float(real) => bail!("expected an integer, but found {real:?}"),
        }
    }
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count() as u32;
        self.rest = rest;
        taken
    }

    fn advance_while(&mut self, goes_on: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|c| !goes_on(c)).unwrap_or(self.rest.len()))
    }

    /// The next word of this line.
    pub fn word(&mut self) -> Option<&'a str> {
        let is_blank = |c: char| c != '\n' && c.is_whitespace() || c == ',';
        loop {
            self.advance_while(is_blank);
            match self
                .rest
                .strip_prefix('\\')
                .and_then(|after| after.trim_start_matches(is_blank).strip_prefix('\n'))
            {
                Some(next_line) => self.advance(self.rest.len() - next_line.len()),
                None => break,
            };
        }
        match self.rest.chars().next()? {
            '#' => {
                self.advance_while(|c| c != '\n');
                None
            }
            '\n' => None,
            '%' => Some(self.advance(1)),
            '"' => {
                self.advance(1);
                let inside = self.advance_while(|c| c != '"' && c != '\n');
                self.advance(usize::from(self.rest.starts_with('"')));
                Some(inside)
            }
            _ => Some(self.advance_while(|c| !c.is_whitespace() && !matches!(c, '#' | '%' | ','))),
        }
    }

    /// The next word, on whatever line.
    pub fn any_word(&mut self) -> Option<&'a str> {
        loop {
            match self.word() {
                None if !self.rest.is_empty() => self.advance(1),
                found => return found,
            };
        }
    }

    /// The next word of a block. `None` is its `END`.
    pub fn in_block(&mut self) -> anyhow::Result<Option<&'a str>> {
        let word = self.any_word().context("the file ends where END is missing")?;
        Ok((word != "END").then_some(word))
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().word()
    }

    /// Takes the next word if it is this one.
    pub fn takes(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.word().is_some()
    }

    pub fn required(&mut self, what: &str) -> anyhow::Result<&'a str> {
        self.word().with_context(|| format!("expected {what}, but the line ends"))
    }

    pub fn keyword(&mut self, keyword: &str) -> anyhow::Result<()> {
        let found = self.required(keyword)?;
        ensure!(found == keyword, "expected {keyword}, but found {}", quote(found));
        Ok(())
    }

    pub fn number(&mut self) -> anyhow::Result<Number> {
        Number::parse(self.required("a number")?)
    }

    pub fn float(&mut self) -> anyhow::Result<f32> {
        Ok(self.number()?.real() as f32)
    }

    pub fn switch(&mut self) -> anyhow::Result<bool> {
        match self.required("on or off")? {
            "on" => Ok(true),
            "off" => Ok(false),
            other => bail!("expected on or off, but found {}", quote(other)),
        }
    }

    pub fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> anyhow::Result<T> {
        let word = self.required(what)?;
        let whole = match Number::parse(word) {
            Ok(Number::Integer(whole)) => T::try_from(whole).ok(),
            _ => None,
        };
        whole.with_context(|| format!("expected {what}, but found {}", quote(word)))
    }

    pub fn end_of_line(&mut self) -> anyhow::Result<()> {
        self.word().map_or(Ok(()), |extra| {
            bail!("expected the end of the line, but found {}", quote(extra))
        })
    }

    /// The text from the next line to the letters `END`, wherever they are, and its first line.
    pub fn text(&mut self) -> anyhow::Result<(&'a str, u32)> {
        self.end_of_line()?;
        self.advance(self.rest.len().min(1));
        let line = self.line;
        let text = self.advance(self.rest.find("END").context("the text has no END")?);
        self.advance("END".len());
        Ok((text, line))
    }
}
