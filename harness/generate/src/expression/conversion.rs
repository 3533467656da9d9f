//! The forms of conversions, with their rounding modes and saturation.

use super::form::{Form, require};
use crate::{
    config::expression as config, dice::Dice, expression::Planner, shape::Shape, values::Domain,
};
use assay_ir::{
    Class, Decoration, FloatFormat, Op, ScalarType, Signature,
    spirv::{self, FPRoundingMode},
};

pub const ROUNDING_MODES: [FPRoundingMode; 4] =
    [FPRoundingMode::RTE, FPRoundingMode::RTZ, FPRoundingMode::RTP, FPRoundingMode::RTN];

impl Planner<'_, '_> {
    pub(super) fn conversion_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        let is_word = result.class() == Class::Int && result.bits() == 32;
        let operand = match (op, op.row().signature) {
            (Op::QuantizeToF16, _) => {
                require(result.scalar == ScalarType::F32)?;
                result.within(Domain::ToFloat(FloatFormat::F16))
            }
            (Op::ConvertFToBF16INTEL, _) => {
                require(result.bits() == 16)?;
                result.of(ScalarType::F32).within(Domain::ToFloat(FloatFormat::Bf16))
            }
            (Op::ConvertBF16ToFINTEL, _) => {
                require(result.scalar == ScalarType::F32)?;
                result.of(ScalarType::unsigned(16)).any()
            }
            (Op::GlslPackDouble2x32, _) => {
                require(result == Shape::scalar(ScalarType::Float(FloatFormat::F64)))?;
                Shape::vector(self.swarm.int_of(&mut self.dice, 32), 2).any()
            }
            (Op::GlslUnpackDouble2x32, _) => {
                require(
                    is_word && result.count == 2 && self.swarm.formats.contains(&FloatFormat::F64),
                )?;
                Shape::scalar(ScalarType::Float(FloatFormat::F64)).any()
            }
            (_, Signature::Pack(count)) => {
                require(is_word && result.count == 1)?;
                let half = Domain::ToFloat(FloatFormat::F16);
                let domain = if op == Op::GlslPackHalf2x16 { half } else { Domain::Normalized };
                Shape::vector(ScalarType::F32, count.into()).within(domain)
            }
            (_, Signature::Unpack(count)) => {
                require(result == Shape::vector(ScalarType::F32, count.into()))?;
                Shape::scalar(self.swarm.int_of(&mut self.dice, 32)).any()
            }
            (_, Signature::Convert(from, _)) => return self.numeric_conversion(op, from, result),
            _ => self.bitcast_source(result)?.any(),
        };
        Some(Form::new(op, &[operand]))
    }

    fn numeric_conversion(&mut self, op: Op, from: Class, result: Shape) -> Option<Form> {
        require(!(matches!(op, Op::UConvert | Op::ConvertFToU) && result.is_signed()))?;
        let source = match op {
            _ if let Some(aimed) = self.swarm.aimed_source(&mut self.dice, op, result.scalar) => {
                aimed
            }
            Op::UConvert | Op::SConvert => {
                let other = |bits| bits != result.bits();
                let bits = self
                    .dice
                    .pick_where(&self.swarm.widths, other)
                    .or(Some(32).filter(|&bits| other(bits)))?;
                self.swarm.int_of(&mut self.dice, bits)
            }
            Op::FConvert => {
                let other = |format| Some(format) != result.format();
                let format = self.dice.pick_where(&self.swarm.formats, other);
                ScalarType::Float(format.or(Some(FloatFormat::F32).filter(|&f| other(f)))?)
            }
            _ => self.swarm.scalar(&mut self.dice, from),
        };
        let domain = result.format().map_or(Domain::ToInteger(result.bits()), Domain::ToFloat);
        let mut form = Form::new(op, &[result.of(source).within(domain)]);
        form.decorations = self.conversion_modes(op, result);
        Some(form)
    }

    /// A rounding mode and saturation, where the environment allows them on any conversion.
    pub(super) fn conversion_modes(&mut self, op: Op, result: Shape) -> Vec<Decoration> {
        use Op::*;
        let mut modes = Vec::new();
        let rounds = matches!(op, ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | FConvert);
        let kernel = !self.support.is_vulkan();
        if kernel && rounds && self.dice.chance(config::ROUNDING_MODE) {
            modes.push(Decoration::Rounding(self.dice.pick(&ROUNDING_MODES)));
        }
        let saturation = match op {
            ConvertFToU | ConvertFToS | UConvert | SConvert if kernel => {
                Some(spirv::Decoration::SaturatedConversion)
            }
            ConvertSToF | ConvertUToF | FConvert if result.bits() == 8 => {
                Some(spirv::Decoration::SaturatedToLargestFloat8NormalConversionEXT)
            }
            _ => None,
        };
        modes.extend(
            saturation.filter(|_| self.dice.chance(config::SATURATION)).map(Decoration::Flag),
        );
        modes
    }

    /// Another type with as many bits in all.
    fn bitcast_source(&mut self, result: Shape) -> Option<Shape> {
        let total = result.bits() * result.count;
        let ints = self.swarm.widths.iter().map(|&bits| self.swarm.int_of(&mut self.dice, bits));
        let mut scalars: Vec<_> = ints.collect();
        scalars.extend(self.swarm.formats.iter().map(|&format| ScalarType::Float(format)));
        if let Some(aimed) = self.swarm.aimed_source(&mut self.dice, Op::Bitcast, result.scalar) {
            scalars = vec![aimed];
        }
        let scalar = self.dice.pick_where(&scalars, |scalar| {
            scalar != result.scalar
                && total.is_multiple_of(scalar.bits())
                && self.support.has_count(total / scalar.bits())
        })?;
        Some(Shape::vector(scalar, total / scalar.bits()))
    }
}
