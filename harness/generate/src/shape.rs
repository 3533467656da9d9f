//! The types that arithmetic works on.

use assay_ir::{Class, FloatFormat, ScalarType, Type, TypeId, Types};
use std::fmt;

/// A scalar, a vector, or a matrix whose columns are such vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub scalar: ScalarType,
    pub count: u32,
    pub columns: u32,
}

impl Shape {
    pub const BOOL: Self = Self::scalar(ScalarType::Bool);
    pub const U32: Self = Self::scalar(ScalarType::U32);

    pub const fn scalar(scalar: ScalarType) -> Self {
        Self::vector(scalar, 1)
    }

    pub const fn vector(scalar: ScalarType, count: u32) -> Self {
        Self { scalar, count, columns: 1 }
    }

    /// As many components of another type.
    pub fn of(self, scalar: ScalarType) -> Self {
        Self { scalar, ..self }
    }

    pub fn component(self) -> Self {
        Self::scalar(self.scalar)
    }

    pub fn column(self) -> Self {
        Self::vector(self.scalar, self.count)
    }

    pub fn class(self) -> Class {
        self.scalar.class()
    }

    pub fn bits(self) -> u32 {
        self.scalar.bits()
    }

    pub fn components(self) -> usize {
        (self.count * self.columns) as usize
    }

    pub fn is_matrix(self) -> bool {
        self.columns > 1
    }

    pub fn is_signed(self) -> bool {
        matches!(self.scalar, ScalarType::Int { signed: true, .. })
    }

    pub fn format(self) -> Option<FloatFormat> {
        match self.scalar {
            ScalarType::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Whether it is bf16 or fp8, which can be moved and converted but not computed with.
    pub fn is_narrow_float(self) -> bool {
        self.format().is_some_and(|format| !format.is_ieee())
    }

    /// What a buffer holds in its place: Booleans are kept as words.
    pub fn stored(self) -> Self {
        if self.class() == Class::Bool { self.of(ScalarType::U32) } else { self }
    }

    /// The alignment and array stride of a scalar or vector. Three components take the room of four.
    pub fn stride(self) -> usize {
        self.scalar.bytes() * self.count.next_power_of_two() as usize
    }

    pub fn intern(self, types: &mut Types) -> TypeId {
        match self.columns {
            1 => types.vector(self.scalar, self.count),
            columns => {
                types.intern(Type::Matrix { component: self.scalar, rows: self.count, columns })
            }
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, self.columns) {
            (1, _) => write!(f, "{}", self.scalar),
            (count, 1) => write!(f, "{}x{count}", self.scalar),
            (count, columns) => write!(f, "{}x{count}x{columns}", self.scalar),
        }
    }
}
