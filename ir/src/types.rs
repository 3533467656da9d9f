//! Types. They are interned with their layout decorations, so equal handles mean equal types.

use crate::{Arena, Class, Decoration, Decorations, Handle, ImageType, ValueId};
use serde::{Deserialize, Serialize};
use spirv::{CooperativeMatrixUse, Scope, StorageClass};
use std::{collections::HashMap, fmt, ops};

pub type TypeId = Handle<Type>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FloatFormat {
    E4M3,
    E5M2,
    Bf16,
    F16,
    F32,
    F64,
}

impl FloatFormat {
    pub const IEEE: [Self; 3] = [Self::F16, Self::F32, Self::F64];
    pub const ALL: [Self; 6] =
        [Self::E4M3, Self::E5M2, Self::Bf16, Self::F16, Self::F32, Self::F64];

    #[inline]
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            Self::E4M3 => 4,
            Self::E5M2 | Self::F16 => 5,
            Self::Bf16 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::E4M3 => 3,
            Self::E5M2 => 2,
            Self::Bf16 => 7,
            Self::F16 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub const fn is_ieee(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ScalarType {
    Bool,
    /// `signed` is only what the module declares: the opcode decides how the bits are read.
    Int {
        bits: u32,
        signed: bool,
    },
    Float(FloatFormat),
}

impl ScalarType {
    pub const U32: Self = Self::unsigned(32);
    pub const F32: Self = Self::Float(FloatFormat::F32);

    pub const fn unsigned(bits: u32) -> Self {
        Self::Int { bits, signed: false }
    }

    pub const fn signed(bits: u32) -> Self {
        Self::Int { bits, signed: true }
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int { bits, .. } => bits,
            Self::Float(format) => format.bits(),
        }
    }

    #[inline]
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Every bit of the type set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[doc(hidden)]
    pub const fn class(self) -> Class {
        match self {
            Self::Bool => Class::Bool,
            Self::Int { .. } => Class::Int,
            Self::Float(_) => Class::Float,
        }
    }

    /// The integer types of both signs, then the float types.
    pub fn numeric() -> impl Iterator<Item = Self> {
        [8, 16, 32, 64]
            .into_iter()
            .flat_map(|bits| [Self::signed(bits), Self::unsigned(bits)])
            .chain(FloatFormat::ALL.map(Self::Float))
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int { bits, signed: true } => write!(f, "i{bits}"),
            Self::Int { bits, signed: false } => write!(f, "u{bits}"),
            Self::Float(FloatFormat::E4M3) => f.write_str("e4m3"),
            Self::Float(FloatFormat::E5M2) => f.write_str("e5m2"),
            Self::Float(FloatFormat::Bf16) => f.write_str("bf16"),
            Self::Float(format) => write!(f, "f{}", format.bits()),
        }
    }
}

impl std::str::FromStr for ScalarType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::numeric()
            .chain([Self::Bool])
            .find(|ty| ty.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                format!("{name:?} is not a type: use i8 to i64, u8 to u64, f16, f32, f64, bf16, e4m3 or e5m2")
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Fixed(u64),
    /// Given by a specialization constant, or an operation on some.
    Specialized(ValueId),
    Runtime,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub ty: TypeId,
    pub offset: Option<u32>,
    /// All but `Offset`.
    pub decorations: Vec<Decoration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Scalar(ScalarType),
    Vector {
        component: ScalarType,
        count: u32,
    },
    Matrix {
        component: ScalarType,
        rows: u32,
        columns: u32,
    },
    CooperativeMatrix {
        component: ScalarType,
        scope: Scope,
        rows: Length,
        columns: Length,
        usage: CooperativeMatrixUse,
    },
    Array {
        element: TypeId,
        length: Length,
        stride: Option<u32>,
    },
    Struct {
        members: Vec<Member>,
        decorations: Vec<Decoration>,
    },
    /// An untyped pointer has no `pointee`.
    Pointer {
        class: StorageClass,
        pointee: Option<TypeId>,
        stride: Option<u32>,
    },
    Opaque(String),
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
}

impl Type {
    /// The column or component of a type that spells it out, and has no handle to it.
    fn inline_part(&self) -> Option<Self> {
        match *self {
            Self::Matrix { component, rows, .. } => Some(Self::Vector { component, count: rows }),
            Self::Vector { component, .. } | Self::CooperativeMatrix { component, .. } => {
                Some(Self::Scalar(component))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Types {
    arena: Arena<Type>,
    interned: HashMap<Type, TypeId>,
    has_workgroup_blocks: bool,
}

impl Types {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        if let Some(part) = ty.inline_part() {
            self.intern(part);
        }
        if let Type::Pointer { class: StorageClass::Workgroup, pointee: Some(pointee), .. } = ty {
            self.has_workgroup_blocks |= matches!(&self[pointee], Type::Struct { decorations, .. } if decorations.has(spirv::Decoration::Block));
        }
        *self.interned.entry(ty).or_insert_with_key(|ty| self.arena.push(ty.clone()))
    }

    /// Adds a type that equals no other, whatever it is made of.
    pub fn add_twin(&mut self, ty: Type) -> TypeId {
        self.arena.push(ty)
    }

    /// Makes room for a pointer whose pointee is not declared yet, and may refer back to it.
    pub(crate) fn reserve_pointer(&mut self, class: StorageClass) -> TypeId {
        self.arena.push(Type::Pointer { class, pointee: None, stride: None })
    }

    pub(crate) fn complete_pointer(&mut self, reserved: TypeId, pointer: Type) {
        self.arena[reserved] = pointer.clone();
        self.interned.entry(pointer).or_insert(reserved);
    }

    /// A buffer address that is declared before its pointee, which may therefore hold one.
    pub fn forward_pointer(&mut self, pointee: impl FnOnce(&mut Self, TypeId) -> Type) -> TypeId {
        let class = StorageClass::PhysicalStorageBuffer;
        let reserved = self.reserve_pointer(class);
        let pointee = pointee(self, reserved);
        let pointee = Some(self.add_twin(pointee));
        self.complete_pointer(reserved, Type::Pointer { class, pointee, stride: None });
        reserved
    }

    /// Whether this is a pointer to a later type. No other type refers to one.
    pub fn points_forward(&self, ty: TypeId) -> bool {
        self.pointee(ty).is_some_and(|pointee| pointee >= ty)
    }

    pub fn len(&self) -> usize {
        self.arena.len()
    }

    pub fn is_empty(&self) -> bool {
        self.arena.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeId, &Type)> {
        self.arena.iter()
    }

    pub fn void(&mut self) -> TypeId {
        self.intern(Type::Void)
    }

    pub fn scalar(&mut self, scalar: ScalarType) -> TypeId {
        self.intern(Type::Scalar(scalar))
    }

    /// A vector, or the scalar itself if `count` is 1.
    pub fn vector(&mut self, component: ScalarType, count: u32) -> TypeId {
        match count {
            1 => self.scalar(component),
            _ => self.intern(Type::Vector { component, count }),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: TypeId) -> TypeId {
        self.intern(Type::Pointer { class, pointee: Some(pointee), stride: None })
    }

    /// The component and count of a scalar or vector.
    pub fn shape(&self, ty: TypeId) -> Option<(ScalarType, u32)> {
        match self[ty] {
            Type::Scalar(scalar) => Some((scalar, 1)),
            Type::Vector { component, count } => Some((component, count)),
            _ => None,
        }
    }

    /// What a scalar, vector or matrix of either kind is made of.
    pub fn component(&self, ty: TypeId) -> Option<ScalarType> {
        match self[ty] {
            Type::Scalar(component)
            | Type::Vector { component, .. }
            | Type::Matrix { component, .. }
            | Type::CooperativeMatrix { component, .. } => Some(component),
            _ => None,
        }
    }

    /// The type of a member, element, column or component. `None` past a known end.
    pub fn part(&self, ty: TypeId, index: u64) -> Option<TypeId> {
        match self[ty] {
            Type::Vector { count, .. } | Type::Matrix { columns: count, .. }
                if index >= count.into() =>
            {
                None
            }
            Type::Array { length: Length::Fixed(count), .. } if index >= count => None,
            Type::Array { element, .. } => Some(element),
            Type::Struct { ref members, .. } => members.get(index as usize).map(|member| member.ty),
            ref other => self.interned.get(&other.inline_part()?).copied(),
        }
    }

    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        match self[ty] {
            Type::Pointer { pointee, .. } => pointee,
            _ => None,
        }
    }

    /// A pointer's `ArrayStride`, if it counts: workgroup memory has a layout only when it is made of blocks.
    pub fn pointer_stride(&self, ty: TypeId) -> Option<u32> {
        match self[ty] {
            Type::Pointer { class: StorageClass::Workgroup, pointee: Some(_), .. }
                if !self.has_workgroup_blocks =>
            {
                None
            }
            Type::Pointer { stride, .. } => stride,
            _ => None,
        }
    }

    pub fn storage_class(&self, ty: TypeId) -> Option<StorageClass> {
        match self[ty] {
            Type::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }
}

impl ops::Index<TypeId> for Types {
    type Output = Type;

    #[inline]
    fn index(&self, ty: TypeId) -> &Type {
        &self.arena[ty]
    }
}
