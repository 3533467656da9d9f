//! A subgroup's registers, and the vector unit that works on them under the execution mask.

use crate::{
    alu::{Alu, Unit},
    machine::{Operand, Register, RegisterCounts},
    random::Random,
};
use std::array;

pub const MAX_LANES: usize = 32;

/// The lanes that the vector unit does at once. A narrower subgroup leaves some idle.
pub const ROW: usize = 16;

/// Loops over a row have a fixed length and no branch, so they become vector instructions.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Row([u64; ROW]);

/// What a register holds before it is written.
const UNWRITTEN: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// A set of lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub u32);

impl Mask {
    pub fn first(count: u32) -> Self {
        Self(((1u64 << count) - 1) as u32)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn lowest(self) -> Self {
        Self(self.0 & self.0.wrapping_neg())
    }

    pub fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Self {
        Self(self.fold(0, |bits, lane| bits | u32::from(keep(lane)) << lane))
    }
}

impl Iterator for Mask {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let lane = self.0.trailing_zeros() as usize;
        self.0 &= self.0.checked_sub(1)?;
        Some(lane)
    }
}

pub struct Registers {
    uniform: Vec<u64>,
    vector: Vec<Row>,
    /// The rows in one vector register.
    rows: usize,
    active: Mask,
    /// `active` again, with all 64 bits of each active lane set.
    blend: [Row; MAX_LANES / ROW],
}

impl Registers {
    pub fn new(counts: RegisterCounts, width: u32, active: Mask) -> Self {
        let rows = (width as usize).div_ceil(ROW);
        let mut registers = Self {
            uniform: vec![UNWRITTEN; counts.uniform as usize],
            vector: vec![Row([UNWRITTEN; ROW]); counts.vector as usize * rows],
            rows,
            active: Mask(0),
            blend: [Row([0; ROW]); _],
        };
        registers.activate(active);
        registers
    }

    pub fn active(&self) -> Mask {
        self.active
    }

    #[inline]
    pub fn activate(&mut self, lanes: Mask) {
        if lanes != self.active {
            self.active = lanes;
            for (row, blend) in self.blend[..self.rows].iter_mut().enumerate() {
                blend.0 =
                    array::from_fn(|i| u64::from(lanes.0 >> (ROW * row + i) & 1).wrapping_neg());
            }
        }
    }

    /// Lanes past the last row wrap round.
    #[inline(always)]
    pub fn read(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Constant(bits) => bits,
            Operand::Register(Register::Uniform(index)) => self.uniform[index as usize],
            Operand::Register(Register::Vector(index)) => {
                self.vector[index as usize * self.rows + ((lane / ROW) & (self.rows - 1))].0
                    [lane % ROW]
            }
        }
    }

    /// What another lane holds, if it is active. If not, its register may well still have the
    /// value that a wrongly moved read wants, so that is just what it does not give.
    pub fn read_across(&self, operand: Operand, lane: u64) -> u64 {
        let held = self.read(operand, lane as usize);
        match lane < MAX_LANES as u64 && self.active.0 >> lane & 1 == 1 {
            true => held,
            false => held ^ (Random::new(lane as u32).bits() | 1),
        }
    }

    #[inline(always)]
    pub fn read_first(&self, operand: Operand) -> u64 {
        self.read(operand, self.active.0.trailing_zeros() as usize)
    }

    #[inline(always)]
    fn read_row(&self, operand: Operand, row: usize) -> [u64; ROW] {
        match operand {
            Operand::Register(Register::Vector(index)) => {
                self.vector[index as usize * self.rows + row].0
            }
            _ => [self.read(operand, 0); ROW],
        }
    }

    #[inline]
    pub fn write(&mut self, register: Register, lane: usize, bits: u64) {
        match register {
            Register::Uniform(index) => self.uniform[index as usize] = bits,
            Register::Vector(index) => {
                self.vector[index as usize * self.rows + lane / ROW].0[lane % ROW] = bits;
            }
        }
    }

    /// The lanes that have to compute a result.
    pub fn writers(&self, result: Register) -> Mask {
        match result {
            Register::Uniform(_) => self.active.lowest(),
            Register::Vector(_) => self.active,
        }
    }

    /// Computes every lane's result before it writes any, so that lanes may read each other.
    pub fn fill(&mut self, result: Register, compute: &mut dyn FnMut(&Self, usize) -> u64) {
        let mut values = [0; MAX_LANES];
        self.writers(result).for_each(|lane| values[lane] = compute(self, lane));
        self.writers(result).for_each(|lane| self.write(result, lane, values[lane]));
    }

    #[inline(always)]
    pub fn compute(&mut self, op: &Alu, result: Register, operands: &[Operand; 3]) {
        match result {
            Register::Uniform(index) => {
                let [a, b, c] = *operands;
                let bits = [self.read_first(a), self.read_first(b), self.read_first(c)];
                self.uniform[index as usize] = op.evaluate(bits);
            }
            Register::Vector(index) => self.compute_vector(op, index, operands),
        }
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn compute_vector(&mut self, op: &Alu, index: u32, operands: &[Operand; 3]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2, which is all that the function asks.
            return unsafe { self.compute_with_avx2(op, index, operands) };
        }
        self.compute_portably(op, index, operands);
    }

    /// The same code again, compiled for 256-bit registers.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn compute_with_avx2(&mut self, op: &Alu, index: u32, operands: &[Operand; 3]) {
        op.apply(VectorUnit { registers: self, index, operands });
    }

    fn compute_portably(&mut self, op: &Alu, index: u32, operands: &[Operand; 3]) {
        op.apply(VectorUnit { registers: self, index, operands });
    }
}

struct VectorUnit<'a> {
    registers: &'a mut Registers,
    index: u32,
    operands: &'a [Operand; 3],
}

impl Unit for VectorUnit<'_> {
    type Output = ();

    #[inline(always)]
    fn packed(self, operation: impl Fn(u64, u64, u64) -> u64) {
        let (registers, [a, b, c]) = (self.registers, *self.operands);
        for row in 0..registers.rows {
            let (a, b, c) = (
                registers.read_row(a, row),
                registers.read_row(b, row),
                registers.read_row(c, row),
            );
            let blend = registers.blend[row].0;
            let lanes = &mut registers.vector[self.index as usize * registers.rows + row].0;
            for i in 0..ROW {
                lanes[i] ^= (lanes[i] ^ operation(a[i], b[i], c[i])) & blend[i];
            }
        }
    }

    fn lane_by_lane(self, operation: &dyn Fn([u64; 3]) -> u64) {
        for lane in self.registers.active {
            let bits = operation(self.operands.map(|operand| self.registers.read(operand, lane)));
            self.registers.write(Register::Vector(self.index), lane, bits);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_that_has_left_gives_rubbish_even_in_its_lowest_bit() {
        let register = Register::Vector(0);
        let counts = RegisterCounts { uniform: 0, vector: 1 };
        let mut registers = Registers::new(counts, 4, Mask::first(4));
        registers.fill(register, &mut |_, _| 1);
        registers.activate(Mask(0b0101));
        let low_bit = |lane| registers.read_across(Operand::Register(register), lane) & 1;
        assert_eq!([0, 1, 2, 3, 32].map(low_bit), [1, 0, 1, 0, 0]);
    }
}
