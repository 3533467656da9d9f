//! The types of integer, float, Boolean and conversion instructions.

use super::site::{Shape, Site, fits};
use crate::{
    Class::{self, *},
    Error, Family, FloatFormat,
    Op::*,
    ScalarType, Signature, Type, TypeId,
    error::{invalid, require},
};

impl Site<'_> {
    /// SPV_KHR_bfloat16 and SPV_EXT_float8 add types to move and convert, and one dot product.
    pub fn narrow_floats(&self) -> Result<(), Error> {
        use Family::*;
        let op = self.inst.op;
        let is_refused = |ty| match self.module.types.component(ty) {
            Some(ScalarType::Float(FloatFormat::Bf16)) => op != Dot,
            Some(ScalarType::Float(format)) => !format.is_ieee(),
            _ => false,
        };
        let computes = matches!(op.row().family, Floating | Derivative | Subgroup | Atomic);
        let on_matrices = matches!(self.module.types[self.result], Type::CooperativeMatrix { .. });
        require!(
            !computes || on_matrices || !self.types().chain([self.result]).any(is_refused),
            "it does not take bfloat16 or 8-bit floats"
        );
        Ok(())
    }

    pub fn arithmetic(&self) -> Result<(), Error> {
        let op = self.inst.op;
        if let Type::CooperativeMatrix { .. } = self.module.types[self.result] {
            return self.elementwise_on_matrix();
        }
        let first = self.arg(0)?;
        match op.row().signature {
            Signature::Same(class, _) => self.same(class),
            Signature::Compare(class) => {
                let (left, right) = (self.shape(first, class)?, self.shape(self.arg(1)?, class)?);
                fits(left.is_like(right) && self.shape(self.result, Bool)?.count == left.count)
            }
            Signature::Classify => {
                fits(self.shape(first, Float)?.count == self.shape(self.result, Bool)?.count)
            }
            Signature::Shift => {
                let result = self.shape(self.result, Int)?;
                fits(
                    self.shape(first, Int)?.is_like(result)
                        && self.shape(self.arg(1)?, Int)?.count == result.count,
                )
            }
            Signature::Convert(from, to) => {
                self.convert(self.shape(first, from)?, self.shape(self.result, to)?)
            }
            Signature::Extended => {
                let is_unsigned = !self.shape(first, Int)?.is_signed();
                fits(
                    self.pair()? == [first; 2]
                        && self.arg(1)? == first
                        && (is_unsigned || op == SMulExtended),
                )
            }
            Signature::FloatAndInt => {
                let exponent = self.shape(self.arg(1)?, Int)?;
                fits(
                    first == self.result
                        && exponent.count == self.shape(first, Float)?.count
                        && (self.is_vulkan() || exponent.bits() == 32),
                )
            }
            Signature::Fold(class, _) => {
                let operand = if matches!(op, Any | All | Dot) {
                    self.vector(first, class)?
                } else {
                    self.shape(first, class)?
                };
                fits(
                    self.types().all(|ty| ty == first)
                        && self.scalar(self.result, class)?.scalar == operand.scalar,
                )
            }
            Signature::Pack(count) => {
                self.sized(first, Float, 32, count.into()).and(self.sized(self.result, Int, 32, 1))
            }
            Signature::Unpack(count) => {
                self.sized(first, Int, 32, 1).and(self.sized(self.result, Float, 32, count.into()))
            }
            Signature::Scan(_) | Signature::Own => self.own_signature(first),
        }
    }

    fn same(&self, class: Class) -> Result<(), Error> {
        let op = self.inst.op;
        let result = self.shape(self.result, class)?;
        for ty in self.types() {
            let is_exact = matches!(op, UDiv | UMod | BitReverse);
            fits(if is_exact {
                ty == self.result
            } else {
                self.shape(ty, class)?.is_like(result)
            })?;
        }
        let has_wrong_sign = matches!(op, UDiv | UMod) && result.is_signed();
        let row = op.row();
        fits(!has_wrong_sign && row.takes_width(result.bits()) && row.takes_count(result.count))
    }

    fn convert(&self, from: Shape, to: Shape) -> Result<(), Error> {
        fits(
            from.count == to.count
                && match self.inst.op {
                    UConvert => from.bits() != to.bits() && !to.is_signed(),
                    SConvert => from.bits() != to.bits(),
                    FConvert => from.scalar != to.scalar,
                    ConvertFToU => !to.is_signed(),
                    ConvertFToBF16INTEL => (from.bits(), to.bits()) == (32, 16),
                    ConvertBF16ToFINTEL => (from.bits(), to.bits()) == (16, 32),
                    _ => true,
                },
        )
    }

    fn elementwise_on_matrix(&self) -> Result<(), Error> {
        // The component, and the type with the component left out.
        let split = |ty: TypeId| match self.module.types[ty] {
            Type::CooperativeMatrix { component, scope, rows, columns, usage } => {
                Ok((Shape { scalar: component, count: 1 }, (scope, rows, columns, usage)))
            }
            _ => Err(invalid!("expected a cooperative matrix")),
        };
        if self.inst.op == Select {
            return self.select();
        }
        let ((result, frame), (first, first_frame)) = (split(self.result)?, split(self.arg(0)?)?);
        fits(frame == first_frame)?;
        match (self.inst.op, self.inst.op.row().signature) {
            (
                FNegate | SNegate | FAdd | IAdd | FSub | ISub | FMul | IMul | FDiv | SDiv | UDiv,
                Signature::Same(class, _),
            ) => {
                let is_alike = |ty| {
                    split(ty).is_ok_and(|(shape, found)| {
                        found == frame && shape.scalar.class() == class && shape.is_like(result)
                    })
                };
                fits(result.scalar.class() == class && self.types().all(is_alike))
            }
            (op, Signature::Convert(from, to)) if op != BitCount => {
                fits((first.scalar.class(), result.scalar.class()) == (from, to))
                    .and(self.convert(first, result))
            }
            (MatrixTimesScalar, _) => {
                fits(first == result && self.any_shape(self.arg(1)?)? == result)
            }
            (Bitcast, _) => fits(first.bits() == result.bits()),
            _ => Err(invalid!("it does not take cooperative matrices")),
        }
    }

    /// The members of a result that is a struct of two.
    fn pair(&self) -> Result<[TypeId; 2], Error> {
        match &self.module.types[self.result] {
            Type::Struct { members, .. } if members.len() == 2 => {
                Ok([members[0].ty, members[1].ty])
            }
            _ => Err(invalid!("its result must be a struct of two members")),
        }
    }

    fn select(&self) -> Result<(), Error> {
        let condition = self.shape(self.arg(0)?, Bool)?;
        let count = self.any_shape(self.result).map_or(1, |shape| shape.count);
        let is_sized = !self.facts[self.result].is_unsized;
        fits(
            is_sized
                && self.types().skip(1).all(|ty| ty == self.result)
                && [1, count].contains(&condition.count),
        )
    }

    fn own_signature(&self, first: TypeId) -> Result<(), Error> {
        let result = self.result;
        let leading_are_result = |count| self.types().take(count).all(|ty| ty == result);
        match self.inst.op {
            Select => self.select(),
            ExpectKHR => {
                fits(self.any_shape(result)?.scalar.class() != Float && leading_are_result(2))
            }
            AssumeTrueKHR => self.scalar(first, Bool).map(drop),
            BitFieldInsert | BitFieldSExtract | BitFieldUExtract => {
                let bases = self.inst.args.len().saturating_sub(2);
                self.shape(result, Int).and(self.integer(bases)).and(self.integer(bases + 1))?;
                fits(leading_are_result(bases))
            }
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.integer_dot(first),
            Bitcast => self.bitcast(first),
            VectorTimesScalar => fits(
                first == result
                    && self.vector(result, Float)?.scalar
                        == self.scalar(self.arg(1)?, Float)?.scalar,
            ),
            MatrixTimesScalar | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix
            | OuterProduct | GlslDeterminant | GlslMatrixInverse => self.linear_algebra(first),
            GlslRefract => self
                .shape(result, Float)
                .and(self.scalar(self.arg(2)?, Float))
                .and(fits(leading_are_result(2))),
            GlslPackDouble2x32 => {
                self.sized(first, Int, 32, 2).and(self.sized(result, Float, 64, 1))
            }
            GlslUnpackDouble2x32 => {
                self.sized(first, Float, 64, 1).and(self.sized(result, Int, 32, 2))
            }
            ClSUpsample | ClUUpsample => {
                let half = self.shape(first, Int)?;
                fits(self.arg(1)? == first).and(self.sized(
                    result,
                    Int,
                    half.bits() * 2,
                    half.count,
                ))
            }
            ClIlogb => self.sized(result, Int, 32, self.shape(first, Float)?.count),
            ClNan => self
                .shape(result, Float)
                .and_then(|float| self.sized(first, Int, float.bits(), float.count)),
            ClBitselect => {
                fits(self.any_shape(result)?.scalar != ScalarType::Bool && leading_are_result(3))
            }
            ClSelect => {
                let shape = self.any_shape(result)?;
                fits(leading_are_result(2)).and(self.sized(
                    self.arg(2)?,
                    Int,
                    shape.bits(),
                    shape.count,
                ))
            }
            GlslModfStruct | GlslFrexpStruct | GlslModf | GlslFrexp | ClFract | ClFrexp
            | ClLgammaR | ClModf | ClRemquo | ClSincos => self.two_results(first),
            _ => self.vector_access(),
        }
    }

    fn two_results(&self, first: TypeId) -> Result<(), Error> {
        let op = self.inst.op;
        let operand = self.shape(first, Float)?;
        let [main, second] = match op {
            GlslModfStruct | GlslFrexpStruct => self.pair()?,
            _ => {
                let pointee = self.written(if op == ClRemquo { 2 } else { 1 })?;
                [self.result, pointee.ok_or_else(|| invalid!("it needs a typed pointer"))?]
            }
        };
        fits(main == first && (op != ClRemquo || self.arg(1)? == first))?;
        match op {
            GlslFrexpStruct | GlslFrexp | ClFrexp | ClLgammaR | ClRemquo => {
                let exponent = self.shape(second, Int)?;
                fits(exponent.count == operand.count && matches!(exponent.bits(), 16 | 32))
            }
            _ => fits(second == first),
        }
    }

    fn integer_dot(&self, first: TypeId) -> Result<(), Error> {
        let (left, right) = (self.shape(first, Int)?, self.shape(self.arg(1)?, Int)?);
        let result = self.scalar(self.result, Int)?;
        let is_packed = !self.inst.literals.is_empty();
        fits(
            left.is_like(right)
                && self.types().skip(2).all(|accumulator| accumulator == self.result),
        )?;
        fits(if left.count == 1 {
            is_packed && left.bits() == 32
        } else {
            result.bits() >= left.bits()
        })
    }

    fn bitcast(&self, first: TypeId) -> Result<(), Error> {
        let types = &self.module.types;
        match (types.storage_class(first), types.storage_class(self.result)) {
            (Some(from), Some(to)) => {
                let is_untyped =
                    types.pointee(first).is_none() || types.pointee(self.result).is_none();
                fits(from == to && (is_untyped || !self.facts[first].has_logical_pointer))
            }
            (None, None) => {
                let (from, to) = (self.any_shape(first)?, self.any_shape(self.result)?);
                fits(
                    from.bits() > 1
                        && to.bits() > 1
                        && from.bits() * from.count == to.bits() * to.count,
                )
            }
            (from, _) => {
                let (pointer, integer) =
                    if from.is_some() { (first, self.result) } else { (self.result, first) };
                let integer = self.shape(integer, Int)?;
                if integer.count > 1
                    && !self.module.has_extension("SPV_KHR_physical_storage_buffer")
                    && !self.is_vulkan()
                {
                    return Err(invalid!("it needs SPIR-V 1.5").until_later_version());
                }
                fits(
                    !self.facts[pointer].has_logical_pointer
                        && integer.bits() * integer.count == 64,
                )
            }
        }
    }

    fn linear_algebra(&self, first: TypeId) -> Result<(), Error> {
        let types = &self.module.types;
        let component = types.component(self.result).filter(|component| component.class() == Float);
        fits(component.is_some() && self.types().all(|ty| types.component(ty) == component))?;
        // Rows and columns, with a vector as one column.
        let size = |ty: TypeId| match types[ty] {
            Type::Matrix { rows, columns, .. } => (rows, columns),
            _ => types.shape(ty).map_or((0, 0), |(_, count)| (count, 1)),
        };
        let (result, left) = (size(self.result), size(first));
        let right = self.arg(1).map_or((0, 0), size);
        let is_vector = |(rows, columns): (u32, u32)| rows > 1 && columns == 1;
        fits(match self.inst.op {
            MatrixTimesScalar => left.1 > 1 && right == (1, 1) && result == left,
            VectorTimesMatrix => {
                is_vector(left) && right.1 > 1 && left.0 == right.0 && result == (right.1, 1)
            }
            MatrixTimesVector => left.1 > 1 && right == (left.1, 1) && result == (left.0, 1),
            MatrixTimesMatrix => {
                left.1 > 1 && right.1 > 1 && left.1 == right.0 && result == (left.0, right.1)
            }
            OuterProduct => is_vector(left) && is_vector(right) && result == (left.0, right.0),
            GlslDeterminant => left.1 > 1 && left.0 == left.1 && result == (1, 1),
            _ => left.1 > 1 && left.0 == left.1 && result == left,
        })
    }

    /// OpenCL's `vload` and `vstore` families.
    pub fn vector_access(&self) -> Result<(), Error> {
        let op = self.inst.op;
        let is_load = matches!(op, ClVloadn | ClVloadHalf | ClVloadHalfn | ClVloadaHalfn);
        let (data, offset) = if is_load { (self.result, 0) } else { (self.arg(0)?, 1) };
        let data = self.any_shape(data)?;
        self.sized(self.arg(offset)?, Int, 64, 1)?;
        let pointee = if is_load { self.pointer(self.arg(1)?)?.1 } else { self.written(2)? };
        let stored =
            self.any_shape(pointee.ok_or_else(|| invalid!("it needs a typed pointer"))?)?;
        let is_scalar = matches!(op, ClVloadHalf | ClVstoreHalf | ClVstoreHalfR);
        fits(
            stored.count == 1
                && is_scalar == (data.count == 1)
                && (is_scalar || !is_load || self.literal(0)? == data.count),
        )?;
        fits(match op {
            ClVloadn | ClVstoren => stored.scalar == data.scalar && data.bits() > 1,
            _ => {
                stored.scalar == ScalarType::Float(FloatFormat::F16) && data.scalar.class() == Float
            }
        })
    }
}
