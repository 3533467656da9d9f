//! Integers that are addresses: unknown numbers, at a known distance from the start of an object.
//!
//! Each is unchecked, and yet makes a pointer again. That lasts through memory, the addition of
//! known numbers, and being taken apart into words, carries included. Any other operation gives any
//! value, and the alignment of an object is not assumed.

use super::{
    integer::Integer,
    scalar::{Scalar, Set},
};
use assay_ir::Op;

/// No buffer is longer, so an address this far into one has not wrapped round.
const LONGEST_BUFFER: u64 = 1 << 30;

/// Some part of the sum of an object's address and an offset. Packed, so that it pads no `Scalar`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed(2))]
pub(super) struct Relative {
    offset: u64,
    /// For a carry, the offset of the low word that was added to.
    from: u32,
    object: u32,
    /// The object is a whole buffer, which has one address for every invocation and pointer type.
    is_buffer: bool,
    part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Whole,
    /// The low word, which only the low word of the offset decides.
    Low,
    High,
    /// The high word in its place, above zeros.
    Upper,
    /// What the high word gains from the address at `from` to the one `offset` bytes further.
    Carry,
}

impl Relative {
    fn with(self, part: Part, offset: u64) -> Self {
        Self { part, offset, from: 0, ..self }
    }

    fn carry(self, from: u64, bytes: u64) -> Self {
        Self { part: Part::Carry, from: from as u32, offset: bytes, ..self }
    }

    fn moved(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// The address whose words these are, if they belong together.
    fn joined(low: Self, high: Self) -> Option<Self> {
        let fits = low.object == high.object && low.offset as u32 == high.offset as u32;
        (low.part == Part::Low && fits).then(|| high.with(Part::Whole, high.offset))
    }

    fn is_inside_a_buffer(self) -> bool {
        self.part == Part::Whole && self.is_buffer && self.offset <= LONGEST_BUFFER
    }

    fn into_set(self) -> Set {
        Set::Address(self, None)
    }

    /// An aligned 32-bit word of a 64-bit value.
    pub fn word(self, offset: u32) -> Option<Self> {
        let part = if offset == 0 { Part::Low } else { Part::High };
        (self.part == Part::Whole).then(|| self.with(part, self.offset))
    }
}

impl Scalar {
    /// `bits` are those that the interpreter has for the place `offset` bytes into an object.
    pub(crate) fn address(bits: u64, object: usize, offset: i64, is_buffer: bool) -> Self {
        let (offset, object) = (offset as u64, object as u32);
        let relative = Relative { offset, from: 0, object, is_buffer, part: Part::Whole };
        Self { bits, set: relative.into_set() }
    }

    /// If it is all of an address, the object that it was derived from.
    pub(crate) fn addressed_object(&self) -> Option<usize> {
        self.relative().filter(|it| it.part == Part::Whole).map(|it| it.object as usize)
    }

    fn relative(&self) -> Option<Relative> {
        match self.set {
            Set::Address(relative, _) => Some(relative),
            _ => None,
        }
    }

    /// The set of the 64-bit value of these words, if they are those of one address.
    pub(super) fn joined_address(low: &Self, high: &Self) -> Option<Set> {
        let upper = high.relative().filter(|it| it.part == Part::High)?;
        Some(Set::Address(Relative::joined(low.relative()?, upper)?, low.origin()))
    }

    /// Whether it is a carry, which selecting 1 or 0 by it turns into a number.
    pub(super) fn is_carry(&self) -> bool {
        self.relative().is_some_and(|it| it.part == Part::Carry)
    }
}

impl Integer {
    /// What the operation gives, if an operand is part of an address and something is known of it.
    pub(super) fn on_addresses(&self, operands: &[Scalar]) -> Option<Set> {
        use Op::*;
        if self.forbids_wrapping() || self.saturates {
            return None;
        }
        let commutes = matches!(
            self.op,
            IAdd | IAddCarry | BitwiseAnd | BitwiseOr | BitwiseXor | IEqual | INotEqual
        );
        match operands {
            [a] if self.op == UConvert => self.resized(a.relative()?).map(Relative::into_set),
            [a, b] if self.op == UGreaterThan => Self { op: ULessThan, ..*self }.in_order(b, a),
            [a, b] => self.in_order(a, b).or_else(|| self.in_order(b, a).filter(|_| commutes)),
            _ => None,
        }
    }

    fn in_order(&self, a: &Scalar, b: &Scalar) -> Option<Set> {
        let a = a.relative()?;
        match b.relative() {
            Some(other) if other.object == a.object => self.between(a, other),
            None if b.is_exact() => self.with_number(a, b.bits),
            _ => None,
        }
    }

    fn resized(&self, a: Relative) -> Option<Relative> {
        match (a.part, self.widths[0], self.result_width) {
            (Part::Whole, 64, 32) => a.word(0),
            (Part::Low | Part::High, 32 | 64, 32 | 64) => Some(a),
            _ => None,
        }
    }

    fn with_number(&self, a: Relative, number: u64) -> Option<Set> {
        use {Op::*, Part::*};
        let adds = matches!(self.op, IAdd | IAddCarry);
        let step = if adds { number } else { number.wrapping_neg() };
        let result = match (self.op, a.part, self.widths[0]) {
            (IAddCarry, Low, 32) if self.second => a.carry(a.offset, number),
            (ISubBorrow, Low, 32) if self.second => a.carry(a.offset.wrapping_sub(number), number),
            (ULessThan, Low, 32) => a.carry(a.offset.wrapping_sub(number), number),
            _ if self.second => return None,
            (IAdd | ISub | IAddCarry | ISubBorrow, Whole, 64) => a.moved(step),
            (IAdd | ISub | IAddCarry | ISubBorrow, Low, 32) => a.moved(step),
            (IAdd | ISub | IAddCarry | ISubBorrow, High | Carry, 32) => a.moved(step << 32),
            (BitwiseAnd, Whole, 64) if number == u32::MAX.into() => a.word(0)?,
            (ShiftRightLogical, Whole, 64) if number == 32 => a.word(32)?,
            (ShiftLeftLogical, High, 64) if number == 32 => a.with(Upper, a.offset),
            // No buffer lies at null (Vulkan, "Buffer Device Addresses").
            (IEqual | INotEqual, Whole, 64) if number == 0 && a.is_inside_a_buffer() => {
                return Some(Set::Exact);
            }
            _ => return None,
        };
        Some(result.into_set())
    }

    /// For two parts of addresses in one object.
    fn between(&self, a: Relative, b: Relative) -> Option<Set> {
        use {Op::*, Part::*};
        let (low, from) = (a.offset as u32, b.from);
        let result = match (self.op, a.part, b.part, self.widths[0]) {
            _ if self.second => return None,
            (IAdd | IAddCarry, High, Carry, 32) if low == from => a.moved(b.offset),
            (ISub | ISubBorrow, High, Carry, 32) if low == from.wrapping_add(b.offset as u32) => {
                a.moved(b.offset.wrapping_neg())
            }
            (IAdd | BitwiseOr | BitwiseXor, Low, Upper, 64) => Relative::joined(a, b)?,
            _ if !a.is_buffer => return None,
            // A sum is less than what was added to just if it has wrapped.
            (ULessThan, Low, Low, 32) => {
                a.carry(b.offset, low.wrapping_sub(b.offset as u32).into())
            }
            (ISub | IEqual | INotEqual, Whole, Whole, 64)
            | (ISub | IEqual | INotEqual, Low, Low, 32) => return Some(Set::Exact),
            (IEqual | INotEqual, High, High, 32) if a.offset == b.offset => {
                return Some(Set::Exact);
            }
            (ULessThan | ULessThanEqual | UGreaterThanEqual, Whole, Whole, 64)
                if a.is_inside_a_buffer() && b.is_inside_a_buffer() =>
            {
                return Some(Set::Exact);
            }
            _ => return None,
        };
        Some(result.into_set())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    /// A value as the oracle has it, its width, and its bits where the buffer really lies.
    type Known = (Scalar, u32, u64);

    const OWN_BASE: u64 = 1 << 40;

    /// The operations of a program's idioms, with whether their second result is meant.
    #[rustfmt::skip]
    const STEPS: [(Op, bool); 17] = { use Op::*; [
        (IAdd, false), (ISub, false), (IAddCarry, false), (IAddCarry, true), (ISubBorrow, false),
        (ISubBorrow, true), (UConvert, false), (BitwiseAnd, false), (BitwiseOr, false),
        (BitwiseXor, false), (ShiftLeftLogical, false), (ShiftRightLogical, false), (IEqual, false),
        (INotEqual, false), (ULessThan, false), (UGreaterThan, false), (UGreaterThanEqual, false),
    ] };

    /// The bits that the oracle claims for a value, once the buffer is known to lie at `base`.
    fn claimed(value: &Scalar, base: u64) -> Option<u64> {
        let Some(Relative { offset, from, part, .. }) = value.relative() else {
            return value.is_exact().then_some(value.bits);
        };
        let at = |offset| base.wrapping_add(offset);
        Some(match part {
            Part::Whole => at(offset),
            Part::Low => (at(offset) as u32).into(),
            Part::High => at(offset) >> 32,
            Part::Upper => at(offset) >> 32 << 32,
            Part::Carry => {
                let (start, end) = (at(from.into()), at(offset.wrapping_add(from.into())));
                ((end >> 32).wrapping_sub(start >> 32) as u32).into()
            }
        })
    }

    /// A comparison counts as the word that selects 1 or 0 by it.
    fn apply((op, second): (Op, bool), a: Known, b: Known) -> Known {
        let result_width = match op.row().signature {
            assay_ir::Signature::Compare(_) => 32,
            _ if op == Op::UConvert => 96 - a.1,
            _ => a.1,
        };
        let integer = Integer { second, result_width, ..Integer::plain(op, a.1) };
        let arity = if op == Op::UConvert { 1 } else { 2 };
        let [known, real] = [[a.0, b.0], [a.2, b.2].map(Scalar::exact)].map(|operands| {
            let mut result = Scalar::POISON;
            integer.apply(&operands[..arity], &mut result).unwrap();
            result
        });
        (known, result_width, real.bits)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_known_of_an_address_holds_wherever_its_buffer_lies(
            high in 1..1u64 << 31,
            low in -40..40i32,
            choices in prop::collection::vec(any::<[u8; 3]>(), 200),
        ) {
            let base = high << 32 | u64::from(low as u32);
            let mut values: Vec<Known> = Vec::new();
            for offset in [0, 24] {
                let (whole, real) = (Scalar::address(OWN_BASE + offset, 1, offset as i64, true), base + offset);
                values.push((whole, 64, real));
                values.extend([0, 32].map(|at| (whole.part(64, at, 32), 32, u64::from((real >> at) as u32))));
            }
            for number in [0, 24, 32, u32::MAX.into()] {
                values.extend([32, 64].map(|width| (Scalar::exact(number), width, number)));
            }
            for [step, first, second] in choices.into_iter().map(|choice| choice.map(usize::from)) {
                let a = values[first % values.len()];
                let alike = Vec::from_iter(values.iter().copied().filter(|it| it.1 == a.1));
                let b = alike[second % alike.len()];
                let result = match STEPS.get(step % (STEPS.len() + 2)) {
                    Some(&step) => apply(step, a, b),
                    None if a.1 == 32 => (Scalar::concat(&[a.0, b.0], 32), 64, b.2 << 32 | a.2),
                    None => (a.0.part(64, 32, 32), 32, a.2 >> 32),
                };
                if let Some(bits) = claimed(&result.0, base) {
                    prop_assert_eq!(bits, result.2, "step {} of {:?} and {:?}", step, a, b);
                    values.extend(result.0.relative().map(|_| result));
                }
            }
        }
    }
}
