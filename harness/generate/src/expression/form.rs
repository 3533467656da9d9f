//! Types the operands of an operation, given the type of its result.

use super::vocabulary;
use crate::{
    availability::takes_format, config::expression as config, dice::Dice, expression::Planner,
    shape::Shape, swarm::Quirk, values::Domain,
};
use assay_ir::{
    Class, Decoration, Family, Feature, FloatFormat, Op, ScalarType, Signature, TypeId, Types,
    spirv::{self, Capability},
};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub shape: Shape,
    pub domain: Domain,
}

/// One legal way to write an operation.
#[derive(Clone, Debug)]
pub struct Form {
    pub op: Op,
    pub operands: SmallVec<[Operand; 4]>,
    pub literals: SmallVec<[u32; 2]>,
    pub decorations: Vec<Decoration>,
    pub pair: Option<Pair>,
}

/// The two results of an operation such as `OpIAddCarry` or `frexp`, of which an expression takes one.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub shapes: [Shape; 2],
    pub taken: usize,
    /// The second is stored through a last operand, and not returned in a struct.
    pub through_pointer: bool,
}

impl Shape {
    pub fn within(self, domain: Domain) -> Operand {
        Operand { shape: self, domain }
    }

    pub fn any(self) -> Operand {
        self.within(Domain::Any)
    }
}

impl Form {
    pub fn new(op: Op, operands: &[Operand]) -> Self {
        let literals = SmallVec::new();
        Self { op, operands: operands.into(), literals, decorations: Vec::new(), pair: None }
    }

    pub fn with_literals(mut self, literals: &[u32]) -> Self {
        self.literals = literals.into();
        self
    }

    fn paired(mut self, shapes: [Shape; 2], taken: usize) -> Self {
        let through_pointer = self.op.row().effect == assay_ir::Effect::Writes;
        self.pair = Some(Pair { shapes, taken, through_pointer });
        self
    }

    /// The type of the instruction whose result, or part of whose result, has this shape.
    pub fn result_type(&self, shape: Shape, types: &mut Types) -> TypeId {
        match self.pair {
            None => shape.intern(types),
            Some(Pair { shapes, through_pointer: true, .. }) => shapes[0].intern(types),
            Some(Pair { shapes, .. }) => {
                let members = shapes.map(|shape| shape.intern(types));
                types.plain_struct(&members)
            }
        }
    }
}

/// `Some` if the condition holds, for use with `?`.
pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Planner<'_, '_> {
    /// A way for `op` to give `result`, if it has one on this target.
    pub fn form(&mut self, op: Op, result: Shape) -> Option<Form> {
        require(vocabulary::yields(op, result.class()))?;
        let row = op.row();
        let form = match row.family {
            Family::Composite => self.composite_form(op, result),
            _ if vocabulary::gives_matrix(op) => self.matrix_form(op, result),
            _ if result.is_matrix() => None,
            Family::Conversion => self.conversion_form(op, result),
            Family::Logic => self.logic_form(op, result),
            Family::Integer => self.integer_form(op, result),
            _ => self.float_form(op, result),
        }?;
        let usable = |shape: Shape| {
            self.support.has_type(shape.scalar) && self.support.has_count(shape.count)
        };
        form.operands.iter().all(|operand| usable(operand.shape)).then_some(form)
    }

    /// An integer shape whose declared sign may differ.
    pub fn resigned(&mut self, shape: Shape) -> Shape {
        match self.swarm.is(Quirk::MixedSigns) {
            true => shape.of(self.swarm.int_of(&mut self.dice, shape.bits())),
            false => shape,
        }
    }

    /// An integer shape that is mostly like this one, and sometimes of another width.
    fn rewidened(&mut self, shape: Shape) -> Shape {
        match self.swarm.is(Quirk::OddWidths) && self.dice.chance(config::OTHER_WIDTH) {
            true => shape.of(self.swarm.int(&mut self.dice)),
            false => self.resigned(shape),
        }
    }

    fn logic_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        let same = result.any();
        let operands = match (op, op.row().signature) {
            (_, Signature::Same(_, arity)) => vec![same; arity.into()],
            (_, Signature::Fold(..)) => {
                require(result.count == 1)?;
                vec![Shape::vector(ScalarType::Bool, self.swarm.several(&mut self.dice)).any()]
            }
            (Op::Select, _) => {
                let whole = self.swarm.is(Quirk::ScalarConditions) && self.dice.coin();
                vec![
                    if whole { Shape::BOOL } else { result.of(ScalarType::Bool) }.any(),
                    same,
                    same,
                ]
            }
            (Op::ClSelect, _) => {
                vec![same, same, result.of(ScalarType::unsigned(result.bits())).any()]
            }
            (Op::ClBitselect, _) => vec![same; 3],
            _ => vec![same; 2],
        };
        Some(Form::new(op, &operands))
    }

    fn integer_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        let width = u64::from(result.bits());
        let mut form = match op.row().signature {
            Signature::Same(_, arity) => self.same_integers(op, result, arity)?,
            Signature::Compare(_) => {
                let left = result.of(self.swarm.int(&mut self.dice));
                Form::new(op, &[left.any(), self.resigned(left).any()])
            }
            Signature::Shift => {
                let count = self.rewidened(result).within(Domain::Below(width));
                Form::new(op, &[self.resigned(result).any(), count])
            }
            Signature::Extended => {
                require(op == Op::SMulExtended || !result.is_signed())?;
                Form::new(op, &[result.any(); 2]).paired([result; 2], self.dice.below(2))
            }
            Signature::Convert(..) => {
                let aimed = self.swarm.aimed_source(&mut self.dice, op, result.scalar);
                let base = aimed.map_or_else(|| self.rewidened(result), |aimed| result.of(aimed));
                let word = base.of(ScalarType::U32);
                Form::new(
                    op,
                    &[if self.support.has_bit_operations(base.bits()) { base } else { word }.any()],
                )
            }
            _ => self.own_integer_form(op, result)?,
        };
        if self.swarm.is(Quirk::WrapDecorations) && self.dice.coin() {
            use spirv::Decoration::{NoSignedWrap, NoUnsignedWrap};
            let promise = match op {
                Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical => {
                    Some(self.dice.pick(&[NoSignedWrap, NoUnsignedWrap]))
                }
                Op::SNegate => Some(NoSignedWrap),
                _ => None,
            };
            let taken = promise.filter(|&promise| self.support.takes_decoration(promise));
            form.decorations.extend(taken.map(Decoration::Flag));
        }
        Some(form)
    }

    fn same_integers(&mut self, op: Op, result: Shape, arity: u8) -> Option<Form> {
        use Op::*;
        let signed_remainders =
            !self.support.is_vulkan() || self.support.has(Feature::Maintenance8);
        let domain = match op {
            ClSMul24 | ClSMad24 => Domain::Fits24Bits { signed: true },
            ClUMul24 | ClUMad24 => Domain::Fits24Bits { signed: false },
            SRem | SMod if !signed_remainders => Domain::NonNegative,
            _ => Domain::Any,
        };
        require(match op {
            UDiv | UMod => !result.is_signed(),
            BitReverse => self.support.has_bit_operations(result.bits()),
            GlslFindILsb => result.bits() == 32,
            _ => op.row().takes_width(result.bits()),
        })?;
        let alike = matches!(op, UDiv | UMod | BitReverse);
        let operand = |index| {
            let shape = if alike { result } else { self.resigned(result) };
            shape.within(if index < 2 { domain } else { Domain::Any })
        };
        Some(Form::new(op, &(0..arity).map(operand).collect::<Vec<_>>()))
    }

    fn own_integer_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        match op {
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                require(self.support.has_bit_operations(result.bits()))?;
                let mut operands = vec![result.any(); if op == Op::BitFieldInsert { 2 } else { 1 }];
                for _ in ["offset", "count"] {
                    let shape = Shape::scalar(self.swarm.index_type(&mut self.dice));
                    operands.push(shape.within(Domain::Below(u64::from(result.bits()) + 1)));
                }
                Some(Form::new(op, &operands))
            }
            Op::ClSUpsample | Op::ClUUpsample => {
                require(result.bits() > 8)?;
                Some(Form::new(op, &[result.of(ScalarType::unsigned(result.bits() / 2)).any(); 2]))
            }
            _ => self.dot_form(op, result),
        }
    }

    fn dot_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        use Op::*;
        let unsigned = matches!(op, UDot | UDotAccSat);
        require(result.count == 1 && !(unsigned && result.is_signed()))?;
        let packed = self.support.can(Capability::DotProductInput4x8BitPacked) && self.dice.coin();
        let mut left = if packed {
            Shape::scalar(self.swarm.int_of(&mut self.dice, 32))
        } else if self.support.can(Capability::DotProductInputAll) && self.dice.coin() {
            let bits = self.dice.pick_where(&self.swarm.widths, |bits| bits <= result.bits())?;
            Shape::vector(
                self.swarm.int_of(&mut self.dice, bits),
                self.swarm.several(&mut self.dice),
            )
        } else {
            require(self.support.can(Capability::DotProductInput4x8Bit))?;
            Shape::vector(self.swarm.int_of(&mut self.dice, 8), 4)
        };
        let plain = left.of(ScalarType::unsigned(left.bits()));
        if unsigned {
            left = plain;
        }
        let right = if matches!(op, SUDot | SUDotAccSat) && !packed { plain } else { left };
        let mut operands = vec![left.any(), right.any()];
        if matches!(op, SDotAccSat | UDotAccSat | SUDotAccSat) {
            operands.push(result.any());
        }
        let format = packed.then_some(spirv::PackedVectorFormat::PackedVectorFormat4x8Bit as u32);
        Some(Form::new(op, &operands).with_literals(format.as_slice()))
    }

    fn float_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        let float = match result.class() {
            Class::Float => result,
            _ => result.of(self.swarm.ieee(&mut self.dice)),
        };
        let format = float.format()?;
        let bf16_dot =
            format == FloatFormat::Bf16 && self.support.can(Capability::BFloat16DotProductKHR);
        require(takes_format(op, format) || op == Op::Dot && bf16_dot)?;
        let domain = if format.is_ieee() { self.float_domain(op, format) } else { Domain::Whole };
        let x = float.within(domain);
        let operands = match op.row().signature {
            Signature::Same(_, arity) => {
                require(op.row().takes_count(result.count))?;
                vec![x; arity.into()]
            }
            Signature::Compare(_) => vec![x; 2],
            Signature::Classify => vec![x],
            Signature::FloatAndInt => {
                let word = result.of(self.swarm.int_of(&mut self.dice, 32));
                let int = if self.support.is_vulkan() { self.rewidened(word) } else { word };
                vec![x, int.within(Domain::Exponent(format))]
            }
            Signature::Fold(_, arity) => {
                let count = match op {
                    Op::Dot => self.swarm.several(&mut self.dice),
                    _ => self.swarm.count(&mut self.dice).min(4),
                };
                require(result.count == 1)?;
                vec![Shape::vector(float.scalar, count).within(domain); arity.into()]
            }
            _ => return self.own_float_form(op, result, x),
        };
        Some(Form::new(op, &operands))
    }

    fn float_domain(&mut self, op: Op, format: FloatFormat) -> Domain {
        use Op::*;
        match op {
            GlslRound | GlslRoundEven | GlslTrunc | GlslFloor | GlslCeil | GlslFract | GlslModf
            | GlslModfStruct | ClCeil | ClFloor | ClRint | ClRound | ClTrunc | ClFract | ClModf => {
                Domain::ToInteger(format.fraction_bits() + 1)
            }
            _ if vocabulary::is_common(op) => {
                self.dice.pick(&[Domain::Any, Domain::Any, Domain::Moderate])
            }
            _ => self.dice.pick(&[Domain::Moderate, Domain::Moderate, Domain::Any]),
        }
    }

    fn own_float_form(&mut self, op: Op, result: Shape, x: Operand) -> Option<Form> {
        use Op::*;
        let scalar = x.shape.component().within(x.domain);
        let is_int = result.class() == Class::Int;
        require(!is_int || result.bits() == 32)?;
        let form = match op {
            VectorTimesScalar => {
                require(result.count > 1)?;
                Form::new(op, &[x, scalar])
            }
            GlslRefract => Form::new(op, &[x, x, scalar]),
            ClIlogb => Form::new(op, &[x]),
            ClNan => Form::new(op, &[result.of(ScalarType::unsigned(result.bits())).any()]),
            GlslModf | GlslModfStruct | ClFract | ClModf | ClSincos => {
                Form::new(op, &[x]).paired([result; 2], self.dice.below(2))
            }
            GlslFrexp | GlslFrexpStruct | ClFrexp | ClLgammaR | ClRemquo => {
                let int =
                    if is_int { result } else { result.of(self.swarm.int_of(&mut self.dice, 32)) };
                let operands = vec![x; if op == ClRemquo { 2 } else { 1 }];
                Form::new(op, &operands).paired([x.shape, int], is_int.into())
            }
            _ => self.matrix_form(op, result)?,
        };
        Some(form)
    }

    /// Operations that take or give a matrix.
    fn matrix_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        require(result.format()?.is_ieee())?;
        let domain = self.dice.pick(&[Domain::Whole, Domain::Moderate]);
        let sized = |count, columns| Shape { scalar: result.scalar, count, columns }.within(domain);
        let (rows, columns, inner) = (result.count, result.columns, self.dice.within(2..=4));
        let operands = match (op, rows > 1, columns > 1) {
            (Op::GlslDeterminant, false, _) => vec![sized(inner, inner)],
            (Op::MatrixTimesVector, true, false) => vec![sized(rows, inner), sized(inner, 1)],
            (Op::VectorTimesMatrix, true, false) => vec![sized(inner, 1), sized(inner, rows)],
            (Op::MatrixTimesScalar, _, true) => vec![sized(rows, columns), sized(1, 1)],
            (Op::MatrixTimesMatrix, _, true) => vec![sized(rows, inner), sized(inner, columns)],
            (Op::OuterProduct, _, true) => vec![sized(rows, 1), sized(columns, 1)],
            (Op::GlslMatrixInverse, _, true) if rows == columns => vec![sized(rows, columns)],
            _ => return None,
        };
        Some(Form::new(op, &operands))
    }
}
