//! The 16-bit conversions beside image instructions, which compilers fold into them.

use super::is_integer;
use crate::{
    config::image as config, dice::Dice, program::Generator, shape::Shape, values::Domain,
};
use assay_ir::{
    Build, Class, Decoration, FloatFormat, Numeric, Op, ScalarType, TexelFormat, ValueId,
    spirv::{self, FPRoundingMode},
};
use assay_reference::encode_float;

const HALF: ScalarType = ScalarType::Float(FloatFormat::F16);

/// What becomes of a texel that has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    Wide,
    Narrow,
    /// One use needs 16 bits, and another all.
    Both,
}

impl Generator<'_> {
    fn has_narrow(&self, class: Class) -> bool {
        match class {
            Class::Float => {
                self.swarm.formats.contains(&FloatFormat::F16) && self.support.offers(Op::FConvert)
            }
            _ => {
                self.support.has_type(ScalarType::unsigned(16))
                    && [Op::UConvert, Op::SConvert].into_iter().all(|op| self.support.offers(op))
            }
        }
    }

    fn draws_narrow(&mut self, class: Class) -> bool {
        self.has_narrow(class) && self.dice.chance(config::NARROW_OPERAND)
    }

    /// Widens a 16-bit value, whole or by its components. An extension by zeros gives an unsigned type.
    fn widen(&mut self, op: Op, value: ValueId, to: ScalarType) -> ValueId {
        let shape = self.shape_of(value);
        let made = if op == Op::UConvert { ScalarType::unsigned(to.bits()) } else { to };
        let wide = if shape.count > 1 && self.dice.chance(config::BY_COMPONENTS) {
            let parts = Vec::from_iter((0..shape.count).map(|index| {
                let part = self.extract(value, index);
                self.op(op, Shape::scalar(made), &[part])
            }));
            self.op(Op::CompositeConstruct, shape.of(made), &parts)
        } else {
            self.op(op, shape.of(made), &[value])
        };
        if made == to { wide } else { self.op(Op::Bitcast, shape.of(to), &[wide]) }
    }

    /// An operand of `count` integers of this type, which comes from 16 bits at times, if they fit.
    fn integers_of(&mut self, shape: Shape, numbers: &[i64]) -> ValueId {
        let bits = Vec::from_iter(numbers.iter().map(|&number| number as u64));
        let fits = |op| match op {
            Op::UConvert => numbers.iter().all(|&number| u16::try_from(number).is_ok()),
            _ => numbers.iter().all(|&number| i16::try_from(number).is_ok()),
        };
        match self.dice.pick_where(&[Op::UConvert, Op::SConvert], fits) {
            Some(op) if self.draws_narrow(Class::Int) => {
                let scalar = self.swarm.int_of(&mut self.dice, 16);
                let narrow = self.input_of(shape.of(scalar), &bits);
                self.widen(op, narrow, shape.scalar)
            }
            _ => self.input_of(shape, &bits),
        }
    }

    /// Coordinates or levels: `count` numbers for each invocation, or for all.
    pub(super) fn integers(&mut self, count: usize, numbers: &[i64]) -> ValueId {
        let signed = numbers.iter().any(|&number| number < 0) || self.dice.coin();
        self.integers_of(Shape::vector(ScalarType::Int { bits: 32, signed }, count as u32), numbers)
    }

    /// Likewise floats, each of which an f16 can hold.
    pub(super) fn floats(&mut self, count: usize, numbers: &[f64]) -> ValueId {
        let format =
            if self.draws_narrow(Class::Float) { FloatFormat::F16 } else { FloatFormat::F32 };
        let bits = Vec::from_iter(numbers.iter().map(|&number| encode_float(format, number)));
        let value = self.input_of(Shape::vector(ScalarType::Float(format), count as u32), &bits);
        self.as_single(value)
    }

    fn as_single(&mut self, value: ValueId) -> ValueId {
        match self.shape_of(value).scalar {
            HALF => self.widen(Op::FConvert, value, ScalarType::F32),
            _ => value,
        }
    }

    /// A texel to write. Its integers fit their channels, since no rule says what becomes of others.
    pub(super) fn draw_texel(&mut self, format: TexelFormat) -> ValueId {
        let count = if self.dice.chance(config::SHORT_TEXEL) { format.channels().len() } else { 4 };
        let shape = Shape::vector(format.component(), count as u32);
        if !is_integer(format) {
            let domain = match format.numeric() {
                Numeric::Unorm | Numeric::Snorm => Domain::Normalized,
                _ => Domain::ToFloat(FloatFormat::F16),
            };
            let scalar = if self.draws_narrow(Class::Float) { HALF } else { shape.scalar };
            let value = self.draw_input(shape.of(scalar), domain);
            return self.as_single(value);
        }
        let widest = self.dice.pick(&[16, shape.bits()]);
        let numbers = self.for_lanes(|dice| {
            Vec::from_iter((0..count).map(|component| {
                let channel = format.channels().iter().find(|it| it.component == component);
                let spare = 64 - channel.map_or(widest, |it| it.bits.min(widest));
                let high = Domain::Any.draw(dice, shape.scalar) << spare;
                if shape.is_signed() { high as i64 >> spare } else { (high >> spare) as i64 }
            }))
        });
        self.integers_of(shape, &numbers.concat())
    }

    /// Outputs a texel or some of its components, as they are or at 16 bits.
    pub(super) fn consume(&mut self, texel: ValueId) {
        let shape = self.shape_of(texel);
        let has_narrow = self.has_narrow(shape.class());
        let consumer =
            self.dice.weighted_where(config::CONSUMERS, |it| has_narrow || it == Consumer::Wide);
        let by_components = self.dice.chance(config::BY_COMPONENTS);
        let part = |g: &mut Self| match by_components {
            true => {
                let component = g.dice.weighted(config::COMPONENTS);
                g.extract(texel, component)
            }
            false => texel,
        };
        if consumer != Some(Consumer::Wide) {
            for _ in 0..self.dice.within(1..=2) {
                let part = part(self);
                self.output_narrowed(part);
            }
        }
        if consumer != Some(Consumer::Narrow) {
            let part = part(self);
            self.output(part);
        }
    }

    fn output_narrowed(&mut self, value: ValueId) {
        let shape = self.shape_of(value);
        let narrow = if shape.class() == Class::Float {
            let half = self.op(Op::FConvert, shape.of(HALF), &[value]);
            if self.support.takes_decoration(spirv::Decoration::FPRoundingMode)
                && self.dice.chance(config::ROUNDED)
            {
                let rounding = self.dice.pick(&[FPRoundingMode::RTE, FPRoundingMode::RTZ]);
                self.module[half].decorations.push(Decoration::Rounding(rounding));
            }
            half
        } else {
            let signed = self.dice.coin();
            let op = if signed { Op::SConvert } else { Op::UConvert };
            self.op(op, shape.of(ScalarType::Int { bits: 16, signed }), &[value])
        };
        self.output(narrow);
    }
}
