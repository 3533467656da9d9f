//! Decorations on values, functions, structs and their members.

use crate::ValueId;
use spirv::{BuiltIn, FPFastMathMode, FPRoundingMode, LinkageType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Decoration {
    /// One with no operand, such as `Block`, `Aliased`, `NoContraction` or `SaturatedConversion`.
    Flag(spirv::Decoration),
    /// One with a single literal, such as `SpecId`, `Binding`, `MatrixStride` or `Alignment`.
    Number(spirv::Decoration, u32),
    /// One whose operand is a constant, such as `UniformId`.
    Id(spirv::Decoration, ValueId),
    /// One with a string, such as `UserSemantic`.
    Text(spirv::Decoration, String),
    BuiltIn(BuiltIn),
    Rounding(FPRoundingMode),
    FastMath(FPFastMathMode),
    Linkage(String, LinkageType),
}

impl Decoration {
    pub fn kind(&self) -> spirv::Decoration {
        match *self {
            Self::Flag(kind) | Self::Number(kind, _) | Self::Id(kind, _) | Self::Text(kind, _) => {
                kind
            }
            Self::BuiltIn(_) => spirv::Decoration::BuiltIn,
            Self::Rounding(_) => spirv::Decoration::FPRoundingMode,
            Self::FastMath(_) => spirv::Decoration::FPFastMathMode,
            Self::Linkage(..) => spirv::Decoration::LinkageAttributes,
        }
    }
}

/// Look-ups in a list of decorations.
pub trait Decorations {
    fn has(&self, flag: spirv::Decoration) -> bool;
    fn number(&self, kind: spirv::Decoration) -> Option<u32>;
    fn built_in(&self) -> Option<BuiltIn>;
    fn rounding(&self) -> Option<FPRoundingMode>;
    fn fast_math(&self) -> Option<FPFastMathMode>;
    /// The name that other modules know it by. A built-in has none, since no module defines it.
    fn linkage(&self) -> Option<(&str, LinkageType)>;
}

impl Decorations for [Decoration] {
    fn has(&self, flag: spirv::Decoration) -> bool {
        self.contains(&Decoration::Flag(flag))
    }

    fn number(&self, kind: spirv::Decoration) -> Option<u32> {
        self.iter().find_map(|decoration| match *decoration {
            Decoration::Number(found, number) if found == kind => Some(number),
            _ => None,
        })
    }

    fn built_in(&self) -> Option<BuiltIn> {
        self.iter().find_map(|decoration| match *decoration {
            Decoration::BuiltIn(built_in) => Some(built_in),
            _ => None,
        })
    }

    fn rounding(&self) -> Option<FPRoundingMode> {
        self.iter().find_map(|decoration| match *decoration {
            Decoration::Rounding(mode) => Some(mode),
            _ => None,
        })
    }

    fn linkage(&self) -> Option<(&str, LinkageType)> {
        let found = self.iter().find_map(|decoration| match decoration {
            Decoration::Linkage(name, kind) => Some((name.as_str(), *kind)),
            _ => None,
        });
        found.filter(|_| self.built_in().is_none())
    }

    fn fast_math(&self) -> Option<FPFastMathMode> {
        self.iter().find_map(|decoration| match *decoration {
            Decoration::FastMath(flags) => Some(flags),
            _ => None,
        })
    }
}
