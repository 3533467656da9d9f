//! Reads an instruction's types and decorations once, so that evaluating it needs no module.

use super::{
    Move, Rules,
    convert::{Converter, Packer, Whole},
    float::{Directions, Flush, Policy, mixes_components},
    format::Rounding,
    integer::{DotProduct, Integer},
    operation::Evaluation,
    relaxed::computes_relaxed,
    rules::component,
};
use assay_ir::{
    Class, Decorations, Family, FloatFormat, Inst, Module, Op, ScalarType, Signature, Type,
    ValueId,
    spirv::{Decoration, FPRoundingMode},
};

pub(super) struct Site<'a> {
    pub module: &'a Module,
    pub value: ValueId,
    pub inst: &'a Inst,
    pub rules: &'a Rules,
}

impl Site<'_> {
    pub fn operand(&self, index: usize) -> Option<ScalarType> {
        component(self.module, self.module[*self.inst.args.get(index)?].ty)
    }

    pub fn result(&self) -> Option<ScalarType> {
        component(self.module, self.module[self.value].ty)
    }

    /// The policy for a float type.
    pub fn policy(&self, ty: ScalarType) -> Option<Policy> {
        let ScalarType::Float(format) = ty else { return None };
        Some(self.rules.policy(self.module, self.value, self.inst.op, format))
    }

    fn has(&self, flag: Decoration) -> bool {
        self.module[self.value].decorations.has(flag)
    }

    /// `None` if the operands are not of the types that the operation takes.
    pub fn kind(&self) -> Option<Evaluation> {
        use Op::*;
        let (op, row) = (self.inst.op, self.inst.op.row());
        let moved = |ty| Move::prepare(self.module, self.value, ty, self.rules);
        Some(match op {
            AssumeTrueKHR => Evaluation::Assume,
            ExpectKHR => Evaluation::Copy,
            Select => {
                let ty = self.module.types.component(self.module[self.value].ty);
                Evaluation::Select { ty, moved: ty.and_then(moved) }
            }
            ClSelect => {
                let (ty, count) = self.module.shape(self.value)?;
                Evaluation::SelectByInteger { ty, by_top_bit: count > 1, moved: moved(ty) }
            }
            ClBitselect => Evaluation::Bitwise(self.integer()?, moved(self.result()?)),
            Any => Evaluation::Fold(Integer::plain(LogicalOr, 1)),
            All => Evaluation::Fold(Integer::plain(LogicalAnd, 1)),
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.dot()?,
            Bitcast => {
                let (from, to) = (self.operand(0)?, self.result()?);
                let moved = |ty, unpacks| {
                    Move::of_bitcast(self.module, self.value, ty, self.rules, unpacks)
                };
                Evaluation::Bitcast {
                    widths: [from.bits(), to.bits()],
                    moves: [moved(from, false), moved(to, to.bits() < from.bits())],
                }
            }
            UConvert | SConvert | SatConvertSToU | SatConvertUToS => {
                Evaluation::Integer(self.integer()?)
            }
            // A cooperative matrix may hold integers.
            MatrixTimesScalar if self.result()?.class() == Class::Int => {
                Evaluation::Integer(Integer { op: IMul, ..self.integer()? })
            }
            GlslPackDouble2x32 | GlslUnpackDouble2x32 => self.packer(FloatFormat::F64)?,
            _ if matches!(row.signature, Signature::Pack(_) | Signature::Unpack(_)) => {
                self.packer(FloatFormat::F32)?
            }
            _ if row.family == Family::Conversion => Evaluation::Convert(self.converter()?),
            _ if row.family == Family::Floating => self.floating()?,
            _ if row.signature == Signature::Extended => Evaluation::Extended(self.integer()?),
            _ => Evaluation::Integer(self.integer()?),
        })
    }

    fn integer(&self) -> Option<Integer> {
        let first = self.operand(0)?.bits();
        Some(Integer {
            op: self.inst.op,
            widths: std::array::from_fn(|index| {
                self.operand(index).map_or(first, ScalarType::bits)
            }),
            result_width: self.result()?.bits(),
            second: false,
            saturates: self.has(Decoration::SaturatedConversion),
            no_signed_wrap: self.has(Decoration::NoSignedWrap),
            no_unsigned_wrap: self.has(Decoration::NoUnsignedWrap),
            negative_remainders: self.rules.negative_remainders,
        })
    }

    fn dot(&self) -> Option<Evaluation> {
        use Op::*;
        let (op, (ty, count)) = (self.inst.op, self.module.shape(*self.inst.args.first()?)?);
        let width = if count == 1 { 8 } else { ty.bits() };
        let (first_signed, second_signed) =
            (!matches!(op, UDot | UDotAccSat), matches!(op, SDot | SDotAccSat));
        let result = (self.result()?.bits(), first_signed);
        let operands = [(width, first_signed), (width, second_signed), result];
        Some(Evaluation::Dot(DotProduct { operands, result, saturates: self.inst.args.len() > 2 }))
    }

    fn floating(&self) -> Option<Evaluation> {
        use Op::*;
        let (op, args) = (self.inst.op, &self.inst.args);
        if op == ClNan {
            return Some(Evaluation::Nan(self.policy(self.result()?)?));
        }
        let policy = self.policy(self.operand(0)?)?;
        Some(match (op, op.row().signature) {
            _ if mixes_components(op) => match self.module.types[self.module[args[0]].ty] {
                Type::Matrix { rows, .. } => Evaluation::Vector { policy, rows: rows as usize },
                _ => Evaluation::Vector { policy, rows: 1 },
            },
            (_, Signature::Compare(_)) => Evaluation::Compare(policy),
            (_, Signature::Classify) => Evaluation::Classify(policy),
            (_, Signature::FloatAndInt) => Evaluation::WithInteger(
                policy,
                Whole { width: self.operand(1)?.bits(), signed: true },
            ),
            (GlslModf | GlslModfStruct | ClModf | ClFract | ClSincos, _) => {
                Evaluation::TwoFloats(policy)
            }
            (GlslFrexp | GlslFrexpStruct | ClFrexp | ClRemquo | ClLgammaR, _) => {
                Evaluation::FloatAndInteger(policy, self.second_result()?.bits())
            }
            (ClIlogb, _) => Evaluation::Exponent(policy, self.result()?.bits()),
            _ => Evaluation::Float(policy),
        })
    }

    /// The component of a result that is a struct's second member, or is stored through a pointer.
    fn second_result(&self) -> Option<ScalarType> {
        let types = &self.module.types;
        match &types[self.module[self.value].ty] {
            Type::Struct { members, .. } => types.component(members.get(1)?.ty),
            _ => types
                .pointee(self.module[*self.inst.args.last()?].ty)
                .map_or(Some(ScalarType::U32), |ty| types.component(ty)),
        }
    }

    fn packer(&self, wide: FloatFormat) -> Option<Evaluation> {
        let [wide, half] =
            [wide, FloatFormat::F16].map(|format| self.policy(ScalarType::Float(format)));
        Some(Evaluation::Pack(Packer {
            op: self.inst.op,
            wide: wide?.precise(),
            half: half?.rounding_either_way(),
        }))
    }

    fn converter(&self) -> Option<Converter> {
        use Op::*;
        let op = self.inst.op;
        let whole = |ty: ScalarType| Whole {
            width: ty.bits(),
            signed: matches!(op, ConvertSToF | ConvertFToS),
        };
        let of_format = |format| self.policy(ScalarType::Float(format));
        let (operand, result) = (|| self.policy(self.operand(0)?), || self.policy(self.result()?));
        let keeping = |policy| Policy { flush: Flush::Never, ..policy };
        let (from, to) = match op {
            ConvertSToF | ConvertUToF => {
                return Some(Converter::FromInteger {
                    from: whole(self.operand(0)?),
                    to: result()?,
                });
            }
            ConvertFToS | ConvertFToU => {
                let rounding = self.module[self.value]
                    .decorations
                    .rounding()
                    .map_or(Rounding::TowardZero, Rounding::from);
                let saturates = self.has(Decoration::SaturatedConversion);
                return Some(Converter::ToInteger {
                    from: operand()?,
                    to: whole(self.result()?),
                    rounding,
                    saturates,
                });
            }
            QuantizeToF16 => return Some(Converter::Quantize(operand()?)),
            FConvert => match (operand()?, result()?) {
                (from, to)
                    if from.format.bits() == 8
                        && to.format == FloatFormat::F16
                        && !self.rules.must_flush(to.format) =>
                {
                    (keeping(from), keeping(to))
                }
                policies => policies,
            },
            ConvertFToBF16INTEL => (
                Policy { flush: Flush::May, ..operand()? },
                Policy { flush: Flush::May, ..of_format(FloatFormat::Bf16)? },
            ),
            ConvertBF16ToFINTEL => (keeping(of_format(FloatFormat::Bf16)?), result()?),
            ClVloadHalf | ClVloadHalfn | ClVloadaHalfn => {
                (keeping(of_format(FloatFormat::F16)?), result()?)
            }
            _ => {
                let mut half = keeping(of_format(FloatFormat::F16)?);
                if let Some(mode) =
                    self.inst.literals.first().copied().and_then(FPRoundingMode::from_u32)
                {
                    half.directions = Directions::One(mode.into());
                }
                (operand()?, half)
            }
        };
        let saturates = self.has(Decoration::SaturatedToLargestFloat8NormalConversionEXT);
        Some(Converter::Floats { from, to, saturates })
    }

    /// Whether it takes one or two scalars and gives one.
    pub fn is_simple(&self) -> bool {
        let scalar = |&value: &ValueId| matches!(self.module.shape(value), Some((_, 1)));
        (1..=2).contains(&self.inst.args.len())
            && self.inst.args.iter().chain([&self.value]).all(scalar)
    }

    /// The operands that are values to compute with: not pointers, nor the offset of a half.
    pub fn arity(&self) -> usize {
        let is_value =
            |&&arg: &&ValueId| self.module.types.storage_class(self.module[arg].ty).is_none();
        match self.inst.op.row().family {
            Family::Conversion => 1,
            _ => self.inst.args.iter().filter(is_value).count(),
        }
    }

    /// Whether the result is a number that `RelaxedPrecision` could apply to.
    pub fn relaxed(&self) -> Option<Move> {
        let ty = self.result().filter(|ty| ty.class() != Class::Bool)?;
        Move::of_relaxed(self.module, self.value, ty, self.rules)
    }

    /// For each operand, how `RelaxedPrecision` may cut it down if it is an integer. Empty if that
    /// cannot change a result that fits, or if the operand is only a bundle of bits.
    pub fn relaxed_operands(&self) -> Box<[Option<Move>]> {
        use Op::*;
        let op = self.inst.op;
        let is_unharmed = matches!(op, IAdd | ISub | IMul | SNegate | Bitcast | Select)
            || matches!(op, BitwiseAnd | BitwiseOr | BitwiseXor | Not)
            || matches!(op.row().signature, Signature::Unpack(_));
        if is_unharmed || !computes_relaxed(self.module, self.value) {
            return Box::default();
        }
        let narrowing = |position| {
            let ScalarType::Int { bits: 32, signed } = self.operand(position)? else { return None };
            let (bits, signed) = match (op.row().signature, position) {
                // A 16-bit shift takes counts up to 15.
                (Signature::Shift, 1) => (4, false),
                _ if op == ShiftLeftLogical => return None,
                _ if op == BitCount => (16, false),
                _ => (16, op.operand_is_signed(position).unwrap_or(signed)),
            };
            Some(Move::of_relaxed_operand(self.value, bits, signed))
        };
        (0..self.inst.args.len()).map(narrowing).collect()
    }
}
