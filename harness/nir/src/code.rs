//! Writes scalar code as expressions. As in NIR, a value is bits, and only operations have types.
//!
//! Integer operations on constants are folded, so a descriptor at a fixed place costs nothing to run.

use assay_ir::{
    Build, Cursor, Def, Environment, FloatFormat, Module, Op, ScalarType, SourceLine, TypeId,
    Value, ValueId, Version,
};
use smallvec::SmallVec;
use std::{
    cell::{RefCell, RefMut},
    collections::HashMap,
    ops,
    sync::Arc,
};

pub struct Code(RefCell<Writer>);

pub struct Writer {
    pub module: Module,
    pub cursor: Cursor,
    /// The line of the NIR that is being lifted, from 0.
    pub line: usize,
    file: Arc<str>,
    constants: HashMap<(u32, u64), ValueId>,
}

/// A Boolean or an unsigned integer; or, between a cast and its operation, a float.
#[derive(Clone, Copy)]
pub struct Word<'c> {
    pub id: ValueId,
    pub code: &'c Code,
    ty: ScalarType,
    known: Option<u64>,
}

/// The components of a NIR value.
pub type Words<'c> = SmallVec<[Word<'c>; 4]>;

impl Build for Writer {
    fn parts(&mut self) -> (&mut Module, &mut Cursor) {
        (&mut self.module, &mut self.cursor)
    }

    fn on_value(&mut self, value: &mut Value) {
        value.line =
            Some(SourceLine { file: self.file.clone(), line: self.line as u32 + 1, column: 0 });
    }
}

pub fn type_of_bits(bits: u32) -> ScalarType {
    if bits == 1 { ScalarType::Bool } else { ScalarType::unsigned(bits) }
}

impl Code {
    /// A kernel, since only that has pointers made of integers and control flow with no structure.
    pub fn new() -> Self {
        let mut module = Module::new(Environment::OpenCl, Version::v1(5));
        let cursor = Cursor::in_new_function(&mut module);
        let (file, constants) = ("NIR".into(), HashMap::new());
        Self(RefCell::new(Writer { module, cursor, line: 0, file, constants }))
    }

    pub fn writer(&self) -> RefMut<'_, Writer> {
        self.0.borrow_mut()
    }

    pub fn into_writer(self) -> Writer {
        self.0.into_inner()
    }

    pub fn scalar_type(&self, ty: ScalarType) -> TypeId {
        self.writer().module.types.scalar(ty)
    }

    pub fn constant(&self, bits: u32, value: u64) -> Word<'_> {
        let ty = type_of_bits(bits);
        let value = value & ty.mask();
        let Writer { module, constants, .. } = &mut *self.writer();
        let id = *constants.entry((bits, value)).or_insert_with(|| module.constant(ty, value));
        Word { id, code: self, ty, known: Some(value) }
    }

    pub fn u32(&self, value: impl Into<u64>) -> Word<'_> {
        self.constant(32, value.into())
    }

    pub fn u64(&self, value: u64) -> Word<'_> {
        self.constant(64, value)
    }

    /// An instruction that was written by other means.
    pub fn word(&self, id: ValueId, ty: ScalarType) -> Word<'_> {
        Word { id, code: self, ty, known: None }
    }

    pub fn inst(&self, ty: ScalarType, op: Op, args: &[Word], literals: &[u32]) -> Word<'_> {
        let args: SmallVec<[_; 4]> = args.iter().map(|arg| arg.id).collect();
        let result = self.scalar_type(ty);
        self.word(self.writer().inst(result, op, &args, literals), ty)
    }

    /// The parts of a vector or an array.
    pub fn parts(&self, composite: ValueId, bits: u32, count: usize) -> Words<'_> {
        let part = |index| self.word(self.writer().extract(composite, index), type_of_bits(bits));
        (0..count as u32).map(part).collect()
    }
}

/// A word, or a number that stands for a constant of the other operand's type.
pub trait Operand<'c> {
    fn beside(self, other: Word<'c>) -> Word<'c>;
}

impl<'c> Operand<'c> for Word<'c> {
    fn beside(self, _: Word<'c>) -> Word<'c> {
        self
    }
}

impl<'c> Operand<'c> for u64 {
    fn beside(self, other: Word<'c>) -> Word<'c> {
        other.like(self)
    }
}

impl<'c> Word<'c> {
    pub fn bits(self) -> u32 {
        self.ty.bits()
    }

    pub fn ty(self) -> ScalarType {
        self.ty
    }

    pub fn known(self) -> Option<u64> {
        self.known
    }

    pub fn like(self, value: u64) -> Self {
        self.code.constant(self.bits(), value)
    }

    pub fn unary(self, op: Op) -> Self {
        self.code.inst(self.ty, op, &[self], &[])
    }

    pub fn binary(self, op: Op, other: impl Operand<'c>) -> Self {
        use Op::*;
        let other = other.beside(self);
        let is_shift = matches!(op, ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic);
        let is_typed = is_shift || self.ty == other.ty;
        match (self.known, other.known) {
            (Some(a), Some(b)) if is_typed && let Some(result) = fold(op, self.bits(), a, b) => {
                self.like(result)
            }
            (_, Some(0)) if is_typed && (is_shift || matches!(op, IAdd | BitwiseOr)) => self,
            _ => self.code.inst(self.ty, op, &[self, other], &[]),
        }
    }

    pub fn compare(self, op: Op, other: impl Operand<'c>) -> Self {
        let other = other.beside(self);
        match (op, self.known.zip(other.known).filter(|_| self.ty == other.ty)) {
            (Op::IEqual, Some((a, b))) => self.code.constant(1, (a == b).into()),
            (Op::ULessThan, Some((a, b))) => self.code.constant(1, (a < b).into()),
            _ => self.code.inst(ScalarType::Bool, op, &[self, other], &[]),
        }
    }

    pub fn equals(self, other: impl Operand<'c>) -> Self {
        self.compare(if self.bits() == 1 { Op::LogicalEqual } else { Op::IEqual }, other)
    }

    pub fn is_below(self, other: impl Operand<'c>) -> Self {
        self.compare(Op::ULessThan, other)
    }

    pub fn is_nonzero(self) -> Self {
        if self.bits() == 1 { self } else { self.compare(Op::INotEqual, 0) }
    }

    pub fn select(self, accept: Self, reject: impl Operand<'c>) -> Self {
        let reject = reject.beside(accept);
        match self.known.filter(|_| self.bits() == 1) {
            Some(0) => reject,
            Some(_) => accept,
            None => self.code.inst(accept.ty, Op::Select, &[self, accept, reject], &[]),
        }
    }

    /// For a result that depends on the hardware. Nothing that follows from it is checked.
    pub fn opened(self) -> Self {
        let ty = self.code.scalar_type(self.ty);
        let undefined = self.code.writer().module.add(ty, Def::Undef);
        self | self.code.word(undefined, self.ty)
    }

    /// Cut to this width, or extended with zeros.
    pub fn resized(self, bits: u32) -> Self {
        match self.known {
            _ if bits == self.bits() => self,
            Some(value) => self.code.constant(bits, value),
            None if self.bits() == 1 => self.select(self.code.constant(bits, 1), 0),
            None if bits == 1 => (self & 1).is_nonzero(),
            None => self.code.inst(type_of_bits(bits), Op::UConvert, &[self], &[]),
        }
    }

    /// Cut to this width, or extended with its sign.
    pub fn sign_extended(self, bits: u32) -> Self {
        match self.known {
            _ if bits <= self.bits() => self.resized(bits),
            Some(value) => self.code.constant(bits, signed(value, self.bits()) as u64),
            None if self.bits() == 1 => self.select(self.code.constant(bits, u64::MAX), 0),
            None => self.code.inst(type_of_bits(bits), Op::SConvert, &[self], &[]),
        }
    }

    /// The part with this index, of those that are `bits` wide.
    pub fn field(self, index: u32, bits: u32) -> Self {
        (self >> u64::from(index * bits)).resized(bits)
    }

    pub fn as_float(self, format: FloatFormat) -> Self {
        let ty = ScalarType::Float(format);
        let source = {
            let module = &self.code.writer().module;
            match &module[self.id].def {
                Def::Inst(cast) if cast.op == Op::Bitcast => {
                    Some(cast.args[0]).filter(|&source| module.shape(source) == Some((ty, 1)))
                }
                _ => None,
            }
        };
        match (source, self.known) {
            (Some(source), _) => self.code.word(source, ty),
            (_, Some(bits)) if self.bits() == format.bits() => {
                self.code.word(self.code.writer().module.constant(ty, bits), ty)
            }
            _ => self.code.inst(ty, Op::Bitcast, &[self], &[]),
        }
    }

    pub fn as_bits(self) -> Self {
        match self.ty {
            ScalarType::Float(_) => {
                self.code.inst(type_of_bits(self.bits()), Op::Bitcast, &[self], &[])
            }
            _ => self,
        }
    }
}

/// One word of all the parts, the first lowest.
pub fn packed<'c>(parts: &[Word<'c>], bits: u32) -> Option<Word<'c>> {
    let is_whole = parts.iter().map(|part| part.bits()).sum::<u32>() == bits;
    let placed =
        (0..).zip(parts).map(|(at, part)| part.resized(bits) << (at * u64::from(part.bits())));
    is_whole.then(|| placed.reduce(ops::BitOr::bitor))?
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

fn fold(op: Op, bits: u32, a: u64, b: u64) -> Option<u64> {
    use Op::*;
    let shifts = b < bits.into();
    Some(match op {
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        BitwiseAnd | LogicalAnd => a & b,
        BitwiseOr | LogicalOr => a | b,
        BitwiseXor | LogicalNotEqual => a ^ b,
        ShiftLeftLogical if shifts => a << b,
        ShiftRightLogical if shifts => a >> b,
        ShiftRightArithmetic if shifts => (signed(a, bits) >> b) as u64,
        _ => return None,
    })
}

macro_rules! operators {
    ($($name:ident $method:ident $on_integers:ident $on_booleans:ident;)*) => {$(
        impl<'c, T: Operand<'c>> ops::$name<T> for Word<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.bits() == 1 { Op::$on_booleans } else { Op::$on_integers }, other)
            }
        }
    )*};
}

// A shift by the width or more is undefined here. NIR's own shifts mask their count first.
operators! {
    Add add IAdd LogicalNotEqual;
    Sub sub ISub LogicalNotEqual;
    Mul mul IMul LogicalAnd;
    BitAnd bitand BitwiseAnd LogicalAnd;
    BitOr bitor BitwiseOr LogicalOr;
    BitXor bitxor BitwiseXor LogicalNotEqual;
    Shl shl ShiftLeftLogical ShiftLeftLogical;
    Shr shr ShiftRightLogical ShiftRightLogical;
}

impl ops::Not for Word<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}
