//! A subgroup's registers, and the vector unit that works on them under the execution mask.

use crate::{
    alu::{Alu, Unit},
    machine::{Operand, Register, RegisterCounts},
};
use std::array;

pub const MAX_LANES: usize = 32;

/// Four lanes. Loops over them have a fixed length and no branch, so they become vector instructions.
type Quad = [u64; 4];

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
    vector: Vec<Quad>,
    /// The quads in one vector register.
    quads: usize,
    active: Mask,
    /// `active` again, with all 64 bits of each active lane set.
    blend: [Quad; MAX_LANES / 4],
}

impl Registers {
    pub fn new(counts: RegisterCounts, width: u32, active: Mask) -> Self {
        let quads = width as usize / 4;
        let mut registers = Self {
            uniform: vec![UNWRITTEN; counts.uniform as usize],
            vector: vec![[UNWRITTEN; 4]; counts.vector as usize * quads],
            quads,
            active: Mask(0),
            blend: Default::default(),
        };
        registers.activate(active);
        registers
    }

    pub fn active(&self) -> Mask {
        self.active
    }

    pub fn activate(&mut self, lanes: Mask) {
        if lanes != self.active {
            self.active = lanes;
            for (quad, blend) in self.blend[..self.quads].iter_mut().enumerate() {
                *blend =
                    array::from_fn(|i| u64::from(lanes.0 >> (4 * quad + i) & 1).wrapping_neg());
            }
        }
    }

    /// Lanes past the width wrap round.
    #[inline]
    pub fn read(&self, operand: Operand, lane: usize) -> u64 {
        self.read_quad(operand, (lane / 4) & (self.quads - 1))[lane % 4]
    }

    #[inline]
    pub fn read_first(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Constant(bits) => bits,
            Operand::Register(Register::Uniform(index)) => self.uniform[index as usize],
            vector => self.read(vector, self.active.0.trailing_zeros() as usize),
        }
    }

    #[inline(always)]
    fn read_quad(&self, operand: Operand, quad: usize) -> Quad {
        match operand {
            Operand::Constant(bits) => [bits; 4],
            Operand::Register(Register::Uniform(index)) => [self.uniform[index as usize]; 4],
            Operand::Register(Register::Vector(index)) => {
                self.vector[index as usize * self.quads + quad]
            }
        }
    }

    #[inline]
    pub fn write(&mut self, register: Register, lane: usize, bits: u64) {
        match register {
            Register::Uniform(index) => self.uniform[index as usize] = bits,
            Register::Vector(index) => {
                self.vector[index as usize * self.quads + lane / 4][lane % 4] = bits;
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

    #[inline]
    pub fn compute(&mut self, op: Alu, result: Register, operands: &[Operand; 3]) {
        match result {
            Register::Uniform(index) => {
                let [a, b, c] = *operands;
                let bits = [self.read_first(a), self.read_first(b), self.read_first(c)];
                self.uniform[index as usize] = op.apply(bits);
            }
            Register::Vector(index) => op.apply(VectorUnit { registers: self, index, operands }),
        }
    }
}

struct VectorUnit<'a> {
    registers: &'a mut Registers,
    index: u32,
    operands: &'a [Operand; 3],
}

impl Unit for VectorUnit<'_> {
    type Output = ();

    #[inline]
    fn packed(self, operation: impl Fn(u64, u64, u64) -> u64) {
        let registers = self.registers;
        let start = self.index as usize * registers.quads;
        for quad in 0..registers.quads {
            let a = registers.read_quad(self.operands[0], quad);
            let b = registers.read_quad(self.operands[1], quad);
            let c = registers.read_quad(self.operands[2], quad);
            let blend = registers.blend[quad];
            let mut lanes = registers.vector[start + quad];
            for i in 0..4 {
                lanes[i] = operation(a[i], b[i], c[i]) & blend[i] | lanes[i] & !blend[i];
            }
            registers.vector[start + quad] = lanes;
        }
    }

    fn lane_by_lane(self, operation: &dyn Fn([u64; 3]) -> u64) {
        for lane in self.registers.active {
            let bits = operation(self.operands.map(|operand| self.registers.read(operand, lane)));
            self.registers.write(Register::Vector(self.index), lane, bits);
        }
    }
}
