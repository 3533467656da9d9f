//! Collects machine instructions, and computes at once those whose operands are all constant.

use crate::{
    alu::{Alu, Conversion, FloatOp, Integer, IntegerOp, Number, Relation, Width, math, soft},
    machine::{Action, Instruction, Operand, Register, RegisterCounts},
};
use assay_ir::{FloatFormat, spirv::FPRoundingMode as Rounding};
use soft::Encoding;
use std::cell::{Cell, RefCell};

/// It is shared, so that the expressions of a lowering can nest.
#[derive(Default)]
pub struct Emitter {
    code: RefCell<Vec<Instruction>>,
    registers: Cell<RegisterCounts>,
}

impl From<u64> for Operand {
    fn from(bits: u64) -> Self {
        Self::Constant(bits)
    }
}

fn padded(operands: &[Operand]) -> [Operand; 3] {
    std::array::from_fn(|i| operands.get(i).copied().unwrap_or(Operand::ZERO))
}

impl Emitter {
    pub fn take_code(&self) -> Vec<Instruction> {
        self.code.take()
    }

    pub fn registers(&self) -> RegisterCounts {
        self.registers.get()
    }

    pub fn register(&self, vector: bool) -> Register {
        let mut counts = self.registers.get();
        let count = if vector { &mut counts.vector } else { &mut counts.uniform };
        let index = std::mem::replace(count, *count + 1);
        self.registers.set(counts);
        if vector { Register::Vector(index) } else { Register::Uniform(index) }
    }

    /// An instruction whose result is held for each lane, or else once.
    pub fn emit(&self, action: Action, vector: bool, operands: &[Operand]) -> Operand {
        let result = self.register(vector);
        let instruction = Instruction { action, result: Some(result), operands: padded(operands) };
        self.code.borrow_mut().push(instruction);
        Operand::Register(result)
    }

    /// An instruction whose result is uniform if its operands are.
    pub fn derive(&self, action: Action, operands: &[Operand]) -> Operand {
        self.emit(action, operands.iter().any(|operand| operand.is_vector()), operands)
    }

    pub fn effect(&self, action: Action, operands: &[Operand]) {
        self.code.borrow_mut().push(Instruction {
            action,
            result: None,
            operands: padded(operands),
        });
    }

    pub fn alu(&self, op: Alu, operands: &[Operand]) -> Operand {
        match (op, padded(operands).map(Operand::constant)) {
            (_, [Some(a), Some(b), Some(c)]) => op.evaluate([a, b, c]).into(),
            (Alu::Add(_) | Alu::Or | Alu::ShiftLeft(_), [_, Some(0), _]) => operands[0],
            (Alu::Multiply(_), [_, Some(1), _]) => operands[0],
            (Alu::Select, [Some(condition), ..]) => operands[2 - (condition & 1) as usize],
            _ => self.derive(Action::Alu(op), operands),
        }
    }

    pub fn copy(&self, operand: Operand, vector: bool) -> Operand {
        self.emit(Action::Alu(Alu::Copy), vector, &[operand])
    }

    pub fn select(&self, condition: Operand, accept: Operand, reject: Operand) -> Operand {
        self.alu(Alu::Select, &[condition, accept, reject])
    }

    pub fn and(&self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.alu(Alu::And, &[a, b.into()])
    }

    pub fn or(&self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.alu(Alu::Or, &[a, b.into()])
    }

    pub fn xor(&self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.alu(Alu::Xor, &[a, b.into()])
    }

    pub fn not(&self, boolean: Operand) -> Operand {
        self.xor(boolean, 1)
    }

    pub fn equal(&self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.alu(Alu::Equal, &[a, b.into()])
    }

    pub fn is_set(&self, a: Operand) -> Operand {
        self.alu(Alu::NotEqual, &[a, Operand::ZERO])
    }

    pub fn shift_right(&self, a: Operand, count: impl Into<Operand>) -> Operand {
        self.alu(Alu::ShiftRight, &[a, count.into()])
    }

    pub fn convert(&self, conversion: Conversion, a: Operand) -> Operand {
        self.alu(Alu::Convert(conversion), &[a])
    }

    pub fn ints(&self, ty: Integer) -> Ints<'_> {
        Ints { emitter: self, ty }
    }

    /// Arithmetic on addresses and indices.
    pub fn wide(&self) -> Ints<'_> {
        self.ints(Integer { width: Width::W64, signed: false })
    }

    pub fn floats(&self, format: FloatFormat, rounding: Rounding) -> Floats<'_> {
        Floats { emitter: self, format, rounding }
    }

    pub fn doubles(&self) -> Floats<'_> {
        self.floats(FloatFormat::F64, Rounding::RTE)
    }
}

/// Emits arithmetic on one integer type.
#[derive(Clone, Copy)]
pub struct Ints<'a> {
    emitter: &'a Emitter,
    pub ty: Integer,
}

impl Ints<'_> {
    fn binary(self, op: Alu, a: Operand, b: impl Into<Operand>) -> Operand {
        self.emitter.alu(op, &[a, b.into()])
    }

    pub fn add(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Add(self.ty.width), a, b)
    }

    pub fn sub(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Subtract(self.ty.width), a, b)
    }

    pub fn mul(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Multiply(self.ty.width), a, b)
    }

    /// `a * b + c`
    pub fn mul_add(self, a: Operand, b: impl Into<Operand>, c: Operand) -> Operand {
        self.add(c, self.mul(a, b))
    }

    pub fn div(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.apply(IntegerOp::Divide, &[a, b.into()])
    }

    pub fn rem(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.apply(IntegerOp::Remainder, &[a, b.into()])
    }

    pub fn shift_left(self, a: Operand, count: impl Into<Operand>) -> Operand {
        self.binary(Alu::ShiftLeft(self.ty.width), a, count)
    }

    pub fn less(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Less(self.ty), a, b)
    }

    pub fn min(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Min(self.ty), a, b)
    }

    pub fn max(self, a: Operand, b: impl Into<Operand>) -> Operand {
        self.binary(Alu::Max(self.ty), a, b)
    }

    pub fn apply(self, op: IntegerOp, operands: &[Operand]) -> Operand {
        self.emitter.alu(Alu::Integer(op, self.ty), operands)
    }

    /// The index of the highest bit that is set, or all ones.
    pub fn highest_bit(self, a: Operand) -> Operand {
        self.sub(u64::from(self.ty.width.0 - 1).into(), self.apply(IntegerOp::LeadingZeros, &[a]))
    }

    /// To 64 bits.
    pub fn extend(self, a: Operand) -> Operand {
        match self.ty {
            Integer { width, signed: true } if width != Width::W64 => {
                self.emitter.alu(Alu::SignExtend(width), &[a])
            }
            _ => a,
        }
    }

    /// From any wider integer.
    pub fn truncate(self, a: Operand) -> Operand {
        self.emitter.and(a, self.ty.width.mask())
    }
}

/// Emits arithmetic on one float format.
#[derive(Clone, Copy)]
pub struct Floats<'a> {
    pub emitter: &'a Emitter,
    pub format: FloatFormat,
    pub rounding: Rounding,
}

impl Floats<'_> {
    pub fn constant(self, x: f64) -> Operand {
        soft::narrow(x, self.format, Rounding::RTE).into()
    }

    pub fn alu(self, op: FloatOp) -> Alu {
        Alu::Float(op, self.format, self.rounding)
    }

    pub fn apply(self, op: FloatOp, operands: &[Operand]) -> Operand {
        self.emitter.alu(self.alu(op), operands)
    }

    pub fn add(self, a: Operand, b: Operand) -> Operand {
        self.apply(FloatOp::Add, &[a, b])
    }

    pub fn sub(self, a: Operand, b: Operand) -> Operand {
        self.apply(FloatOp::Subtract, &[a, b])
    }

    pub fn mul(self, a: Operand, b: Operand) -> Operand {
        self.apply(FloatOp::Multiply, &[a, b])
    }

    pub fn div(self, a: Operand, b: Operand) -> Operand {
        self.apply(FloatOp::Divide, &[a, b])
    }

    pub fn clamp(self, a: Operand, low: Operand, high: Operand) -> Operand {
        self.apply(FloatOp::Min, &[self.apply(FloatOp::Max, &[a, low]), high])
    }

    pub fn negate(self, a: Operand) -> Operand {
        self.emitter.xor(a, self.format.sign_bit())
    }

    pub fn abs(self, a: Operand) -> Operand {
        self.emitter.and(a, self.format.sign_bit() - 1)
    }

    pub fn copy_sign(self, magnitude: Operand, sign: Operand) -> Operand {
        self.emitter.or(self.abs(magnitude), self.emitter.and(sign, self.format.sign_bit()))
    }

    pub fn compare(self, relation: Relation, a: Operand, b: Operand) -> Operand {
        self.emitter.alu(Alu::Compare(relation, self.format), &[a, b])
    }

    pub fn less(self, a: Operand, b: Operand) -> Operand {
        self.compare(Relation::LESS, a, b)
    }

    pub fn is_infinite(self, a: Operand) -> Operand {
        self.emitter.equal(self.abs(a), self.format.infinity())
    }

    /// Rounds a float of any format to this one.
    pub fn round(self, from: FloatFormat, a: Operand) -> Operand {
        match from == self.format {
            true => a,
            false => self.emitter.convert(Conversion::between(from, self.format, self.rounding), a),
        }
    }

    pub fn round_integer(self, from: Integer, a: Operand) -> Operand {
        let (from, to) = (Number::Integer(from), Number::Float(self.format));
        self.emitter.convert(Conversion { from, to, rounding: self.rounding, saturate: false }, a)
    }

    /// Rounds to nearest, and saturates.
    pub fn to_integer(self, to: Integer, a: Operand) -> Operand {
        let (from, to) = (Number::Float(self.format), Number::Integer(to));
        self.emitter.convert(Conversion { from, to, rounding: Rounding::RTE, saturate: true }, a)
    }

    /// A special function, whose result is left as an f64.
    pub fn wide_math(self, function: math::Function, operands: &[Operand]) -> Operand {
        let doubles = self.emitter.doubles();
        let wide = padded(operands).map(|operand| doubles.round(self.format, operand));
        self.emitter.alu(Alu::Math(function), &wide)
    }

    pub fn math(self, function: math::Function, operands: &[Operand]) -> Operand {
        self.round(FloatFormat::F64, self.wide_math(function, operands))
    }

    pub fn sqrt(self, a: Operand) -> Operand {
        self.math(|x, _| x.sqrt(), &[a])
    }

    pub fn dot(self, pairs: impl Iterator<Item = (Operand, Operand)>) -> Operand {
        let products = pairs.map(|(a, b)| self.mul(a, b));
        products.reduce(|sum, product| self.add(sum, product)).unwrap_or(Operand::ZERO)
    }
}
