//! Why a module or its text was not taken.

use std::fmt;

/// A module that breaks a rule, or a valid one that uses something we do not model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    kind: ErrorClass,
    place: Option<Place>,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ErrorClass {
    Invalid,
    TooOld,
    Unsupported,
}

/// Where an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The offset of an instruction in a binary, in words.
    Word(u32),
    /// A line of assembly, counted from 1.
    Line(u32),
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { kind: ErrorClass::Invalid, place: None, message: message.into() }
    }

    /// `feature` is a noun: "images", "the Fragment stage".
    pub(crate) fn unsupported(feature: impl fmt::Display) -> Self {
        Self {
            kind: ErrorClass::Unsupported,
            place: None,
            message: format!("no support for {feature}"),
        }
    }

    /// The same error at another place.
    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// Gives the error a place if it has none.
    pub(crate) fn or_at(self, place: Place) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }

    /// Says what an invalid module's error is about, in front of the cause.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        if !self.is_unsupported() {
            self.message = format!("{subject}: {}", self.message);
        }
        self
    }

    /// Whether the module may well be valid.
    pub fn is_unsupported(&self) -> bool {
        self.kind == ErrorClass::Unsupported
    }

    /// Marks a rule that a later version of SPIR-V lifts.
    pub(crate) fn until_later_version(self) -> Self {
        Self { kind: ErrorClass::TooOld, ..self }
    }

    /// Whether the rule that was broken is one that a later version of SPIR-V lifts.
    pub fn wants_later_version(&self) -> bool {
        self.kind == ErrorClass::TooOld
    }

    pub fn place(&self) -> Option<Place> {
        self.place
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Some(Place::Word(offset)) => write!(f, "word {offset}: {}", self.message),
            Some(Place::Line(line)) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// An error for an invalid module, with a formatted cause.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::invalid(format!($($message)*)) };
}

/// Returns an error for an invalid module unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)*).into());
        }
    }};
}

pub(crate) use {invalid, require};
