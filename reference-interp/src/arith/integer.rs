//! Integer and Boolean operations (SPIR-V 3.3.13 to 3.3.15, GLSL.std.450, OpenCL.std).

use super::{
    floats::Ranges,
    operation::Trap,
    scalar::{Loss, Scalar, Set, mask},
};
use assay_ir::{Hazard, Op, ScalarType};
use smallvec::SmallVec;

/// An operation on sets is tried on every combination of members, up to this many.
const MOST_COMBINATIONS: usize = 256;

const ZERO_DIVISOR: &str = "an integer divisor must not be 0 (SPIR-V 3.3.13)";
const DIVISION_OVERFLOW: &str = "the least integer must not be divided by -1 (SPIR-V 3.3.13)";
const SIGNED_WRAP: &str = "an instruction decorated NoSignedWrap must not overflow (SPIR-V 3.2.19)";
const UNSIGNED_WRAP: &str = "an instruction decorated NoUnsignedWrap must not wrap (SPIR-V 3.2.19)";

/// An operation on one component.
#[derive(Clone, Copy, Debug)]
pub(super) struct Integer {
    pub op: Op,
    /// Of each operand.
    pub widths: [u32; 4],
    pub result_width: u32,
    /// It gives the carry, borrow or high half of an operation with two results.
    pub second: bool,
    pub saturates: bool,
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    pub negative_remainders: bool,
}

/// As much of an [`Integer`] as its frequent operations need, small enough for a step to hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuickInteger {
    op: Op,
    saturates: bool,
    width: u32,
    /// Of the result.
    mask: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// With the value that the concrete run goes on with.
    Poison(u64),
    Undefined(&'static str),
}

#[inline]
pub(super) fn signed(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

#[inline]
pub(super) fn widened(bits: u64, width: u32, is_signed: bool) -> i128 {
    if is_signed { signed(bits, width).into() } else { bits.into() }
}

/// The least and the greatest integer of a type.
#[inline]
pub(super) fn limits(width: u32, is_signed: bool) -> (i128, i128) {
    if is_signed { (-1 << (width - 1), (1 << (width - 1)) - 1) } else { (0, mask(width).into()) }
}

pub(super) fn saturate(value: i128, width: u32, is_signed: bool) -> u64 {
    let (least, greatest) = limits(width, is_signed);
    value.clamp(least, greatest) as u64 & mask(width)
}

impl QuickInteger {
    /// The result of a frequent operation that is defined for these operands, if it does not forbid
    /// wrapping. Everything else takes the long way.
    #[inline(always)]
    pub fn apply(&self, a: u64, b: u64) -> Option<u64> {
        use Op::*;
        let width = self.width;
        let shifts = || b < width.into();
        let (x, y) = (|| signed(a, width), || signed(b, width));
        let bits = match self.op {
            IAdd => a.wrapping_add(b),
            ISub => a.wrapping_sub(b),
            IMul => a.wrapping_mul(b),
            SNegate => a.wrapping_neg(),
            Not | LogicalNot => !a,
            BitwiseAnd | LogicalAnd => a & b,
            BitwiseOr | LogicalOr => a | b,
            BitwiseXor | LogicalNotEqual => a ^ b,
            UDiv => a.checked_div(b)?,
            UMod => a.checked_rem(b)?,
            ShiftLeftLogical if shifts() => a << b,
            ShiftRightLogical if shifts() => a >> b,
            ShiftRightArithmetic if shifts() => (x() >> b) as u64,
            UConvert if !self.saturates => a,
            SConvert if !self.saturates => x() as u64,
            IEqual | LogicalEqual => (a == b).into(),
            INotEqual => (a != b).into(),
            ULessThan => (a < b).into(),
            ULessThanEqual => (a <= b).into(),
            UGreaterThan => (a > b).into(),
            UGreaterThanEqual => (a >= b).into(),
            SLessThan => (x() < y()).into(),
            SLessThanEqual => (x() <= y()).into(),
            SGreaterThan => (x() > y()).into(),
            SGreaterThanEqual => (x() >= y()).into(),
            GlslUMin | ClUMin => a.min(b),
            GlslUMax | ClUMax => a.max(b),
            GlslSMin | ClSMin => x().min(y()) as u64,
            GlslSMax | ClSMax => x().max(y()) as u64,
            _ => return None,
        };
        Some(bits & self.mask)
    }
}

impl Integer {
    /// The operation with every operand and the result of one width, and no decoration.
    pub fn plain(op: Op, width: u32) -> Self {
        Self {
            op,
            widths: [width; 4],
            result_width: width,
            second: false,
            saturates: false,
            no_signed_wrap: false,
            no_unsigned_wrap: false,
            negative_remainders: true,
        }
    }

    pub fn forbids_wrapping(&self) -> bool {
        self.no_signed_wrap || self.no_unsigned_wrap
    }

    #[inline(always)]
    pub fn quick(&self) -> QuickInteger {
        let Self { op, saturates, .. } = *self;
        QuickInteger { op, saturates, width: self.widths[0], mask: mask(self.result_width) }
    }

    fn exact(&self, operands: [u64; 4]) -> Result<u64, Fault> {
        if self.forbids_wrapping() {
            self.check_wrapping(operands[0], operands[1])?;
        }
        if let Some(bits) = self.quick().apply(operands[0], operands[1]) {
            return Ok(bits);
        }
        let cut = |bits| bits & mask(self.result_width);
        match self.unmasked(operands) {
            Err(Fault::Poison(bits)) => Err(Fault::Poison(cut(bits))),
            result => result.map(cut),
        }
    }

    fn check_wrapping(&self, a: u64, b: u64) -> Result<(), Fault> {
        let width = self.widths[0];
        let decorations = [
            (self.no_signed_wrap, true, SIGNED_WRAP),
            (self.no_unsigned_wrap, false, UNSIGNED_WRAP),
        ];
        for (_, is_signed, rule) in decorations.into_iter().filter(|decoration| decoration.0) {
            let (x, y) = (widened(a, width, is_signed), widened(b, width, is_signed));
            let real = match self.op {
                Op::IAdd => x + y,
                Op::ISub => x - y,
                Op::IMul => x.saturating_mul(y),
                Op::SNegate | Op::GlslSAbs | Op::ClSAbs if is_signed => -x,
                Op::ShiftLeftLogical if b < width.into() => x << b,
                _ => 0,
            };
            let (least, greatest) = limits(width, is_signed);
            if real < least || real > greatest {
                return Err(Fault::Undefined(rule));
            }
        }
        Ok(())
    }

    fn unmasked(&self, [a, b, c, d]: [u64; 4]) -> Result<u64, Fault> {
        use Op::*;
        let (width, is_signed) = (self.widths[0], reads_signed(self.op));
        let [x, y, z] = [a, b, c].map(|bits| widened(bits, width, is_signed));
        let saturated = |value| saturate(value, self.result_width, is_signed);
        // The low 128 bits of a product are right whatever its sign.
        let high_half = || (x.wrapping_mul(y) as u128 >> width) as u64;
        let highest_bit = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
        let poison_if = |poison, bits| if poison { Err(Fault::Poison(bits)) } else { Ok(bits) };
        Ok(match self.op {
            UDiv | UMod | SDiv | SRem | SMod => return self.divide(x, y),
            // A count of the width or more gives an undefined value (SPIR-V 3.3.14). Masking it is
            // a rule of OpenCL C, which its front ends spell out.
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
                return Err(Fault::Poison(
                    self.quick().apply(a, b % u64::from(width)).unwrap_or(0),
                ));
            }
            BitFieldInsert => {
                let field = bit_field(c, d, width)?;
                a & !field | b.unbounded_shl(c as u32) & field
            }
            BitFieldUExtract => (a & bit_field(b, c, width)?).unbounded_shr(b as u32),
            BitFieldSExtract => match bit_field(b, c, width)? {
                0 => 0,
                _ => signed(a >> b, c as u32) as u64,
            },
            BitReverse => a.reverse_bits() >> (64 - width),
            BitCount | ClPopcount => a.count_ones().into(),
            IAddCarry if self.second => ((x + y) >> width) as u64,
            ISubBorrow if self.second => (a < b).into(),
            UMulExtended | SMulExtended if self.second => high_half(),
            IAddCarry => a.wrapping_add(b),
            ISubBorrow => a.wrapping_sub(b),
            UMulExtended | SMulExtended => a.wrapping_mul(b),
            UConvert | SConvert => saturated(x),
            SatConvertSToU | SatConvertUToS => saturate(x, self.result_width, !is_signed),
            GlslSAbs | ClSAbs | ClUAbs => x.unsigned_abs() as u64,
            GlslSSign => x.signum() as u64,
            // With no such bit these give -1, and `FindSMsb` of a negative looks for a 0
            // (GLSL.std.450).
            GlslFindILsb => highest_bit(a & a.wrapping_neg()),
            GlslFindUMsb => highest_bit(a),
            GlslFindSMsb => highest_bit(x.max(!x) as u64),
            // Undefined if the least is above the greatest (GLSL.std.450, OpenCL.std).
            GlslUClamp | GlslSClamp | ClUClamp | ClSClamp => {
                return poison_if(y > z, x.max(y).min(z) as u64);
            }
            ClClz => (a.leading_zeros() - (64 - width)).into(),
            ClCtz => a.trailing_zeros().min(width).into(),
            ClSAbsDiff | ClUAbsDiff => x.abs_diff(y) as u64,
            ClSAddSat | ClUAddSat => saturated(x + y),
            ClSSubSat | ClUSubSat => saturated(x - y),
            ClSHadd | ClUHadd => ((x + y) >> 1) as u64,
            ClSRhadd | ClURhadd => ((x + y + 1) >> 1) as u64,
            ClSMulHi | ClUMulHi => high_half(),
            ClSMadHi | ClUMadHi => high_half().wrapping_add(c),
            ClSMadSat | ClUMadSat => saturated(x.saturating_mul(y).saturating_add(z)),
            // Beyond 24 bits the product is implementation-defined (OpenCL.std, `s_mul24`).
            ClSMul24 | ClUMul24 | ClSMad24 | ClUMad24 => {
                let (least, greatest) = limits(24, is_signed);
                let too_wide = x.min(y) < least || x.max(y) > greatest;
                return poison_if(too_wide, a.wrapping_mul(b).wrapping_add(c));
            }
            ClRotate => {
                let count = b as u32 % width;
                a << count | a.unbounded_shr(width - count)
            }
            ClSUpsample | ClUUpsample => a.unbounded_shl(width) | b,
            ClBitselect => a & !c | b & c,
            _ => return Err(Fault::Poison(0)),
        })
    }

    fn divide(&self, x: i128, y: i128) -> Result<u64, Fault> {
        if y == 0 {
            return Err(Fault::Undefined(ZERO_DIVISOR));
        } else if y == -1 && x == limits(self.widths[0], true).0 {
            return Err(Fault::Undefined(DIVISION_OVERFLOW));
        }
        let bits = match self.op {
            Op::SDiv => return Ok((x / y) as u64),
            Op::SMod => (x % y + y) % y,
            _ => x % y,
        } as u64;
        // Without `maintenance8`, a remainder with a negative operand is undefined (VK-prec).
        let defined = self.negative_remainders || x >= 0 && y >= 0;
        if defined { Ok(bits) } else { Err(Fault::Poison(bits)) }
    }

    pub fn apply(&self, operands: &[Scalar], out: &mut Scalar) -> Result<(), Trap> {
        let mut concrete = [0; 4];
        concrete.iter_mut().zip(operands).for_each(|(bits, operand)| *bits = operand.bits);
        let result = self.exact(concrete);
        *out = match result {
            Ok(bits) => Scalar::exact(bits),
            Err(Fault::Poison(bits)) => Scalar::poison(bits),
            Err(Fault::Undefined(_)) => Scalar::POISON,
        };
        match result {
            _ if !operands.iter().all(Scalar::is_exact) => self.apply_to_sets(operands, out),
            Err(Fault::Undefined(rule)) => Err(Trap::certain(rule)),
            _ => Ok(()),
        }
    }

    fn apply_to_sets(&self, operands: &[Scalar], out: &mut Scalar) -> Result<(), Trap> {
        if let Some(set) = self.on_addresses(operands) {
            out.set = set;
            return Ok(());
        }
        let Some(combinations) = self.combinations(operands) else {
            return self.apply_blindly(operands, out);
        };
        let (mut results, mut poisons, mut traps, mut broken) = (Ranges::new(), 0, 0, None);
        for &combination in &combinations {
            match self.exact(combination) {
                Ok(bits) => results.push(bits..=bits),
                Err(Fault::Poison(_)) => poisons += 1,
                Err(Fault::Undefined(rule)) => (traps, broken) = (traps + 1, Some(rule)),
            }
        }
        *out = match poisons + traps {
            0 => Scalar::covering(out.bits, self.result_width, results),
            _ if results.is_empty() => Scalar::poison(out.bits),
            _ => Scalar::lost(out.bits, Loss::MaybePoison),
        };
        broken.map_or(Ok(()), |rule| Err(Trap::new(rule, traps == combinations.len())))
    }

    fn combinations(&self, operands: &[Scalar]) -> Option<SmallVec<[[u64; 4]; 4]>> {
        let mut combinations: SmallVec<[_; 4]> = smallvec::smallvec![[0; 4]];
        for (index, operand) in operands.iter().enumerate() {
            if operand.is_poison() {
                return None;
            }
            let ty = ScalarType::unsigned(self.widths[index]);
            let members = operand.members(ty, MOST_COMBINATIONS / combinations.len())?;
            let with = |mut combination: [u64; 4], member| {
                combination[index] = member;
                combination
            };
            let extended = |&earlier| members.iter().map(move |&member| with(earlier, member));
            combinations = combinations.iter().flat_map(extended).collect();
        }
        Some(combinations)
    }

    /// For poison, and for sets too large to try: asks only whether the result is defined.
    fn apply_blindly(&self, operands: &[Scalar], out: &mut Scalar) -> Result<(), Trap> {
        let (width, hazard) = (self.widths[0], self.op.row().hazard);
        let may_be = |index: usize, bits| operands[index].admits(ScalarType::unsigned(width), bits);
        let remainder = matches!(self.op, Op::SRem | Op::SMod);
        let may_poison = match hazard {
            Some(Hazard::ShiftCount) => {
                operands[1].ranges(self.widths[1]).iter().any(|range| *range.end() >= width.into())
            }
            Some(Hazard::BitRange) => {
                let bounds = &operands[operands.len().saturating_sub(2)..];
                out.is_poison() || !bounds.iter().all(Scalar::is_exact)
            }
            Some(Hazard::ClampOrder) => {
                out.is_poison() || !operands[1..].iter().all(Scalar::is_exact)
            }
            Some(Hazard::Fits24Bits) => true,
            _ => remainder && !self.negative_remainders,
        };
        let own = if may_poison { Loss::MaybePoison } else { Loss::Any };
        out.set = match Scalar::worst(operands) {
            Some(set @ Set::Unbounded(loss, _)) if loss >= own => set,
            _ => Set::Unbounded(own, None),
        };
        match hazard {
            Some(Hazard::ZeroDivisor | Hazard::SignedDivision) if may_be(1, 0) => Err(Trap::new(
                ZERO_DIVISOR,
                operands[1].is_exact() || operands[1].is_surely_poison(),
            )),
            Some(Hazard::SignedDivision)
                if may_be(1, mask(width)) && may_be(0, 1 << (width - 1)) =>
            {
                Err(Trap::new(DIVISION_OVERFLOW, false))
            }
            _ if self.no_signed_wrap => Err(Trap::new(SIGNED_WRAP, false)),
            _ if self.no_unsigned_wrap => Err(Trap::new(UNSIGNED_WRAP, false)),
            _ => Ok(()),
        }
    }
}

fn reads_signed(op: Op) -> bool {
    use Op::*;
    matches!(op, SDiv | SRem | SMod | SMulExtended | SConvert | SatConvertSToU)
        || matches!(op, GlslSAbs | GlslSSign | GlslFindSMsb | GlslSClamp)
        || matches!(op, ClSAbs | ClSAbsDiff | ClSAddSat | ClSSubSat | ClSHadd | ClSRhadd | ClSClamp)
        || matches!(op, ClSMulHi | ClSMadHi | ClSMadSat | ClSMul24 | ClSMad24)
}

/// The mask of `count` bits from `offset` up. A field that passes the width is undefined, and one
/// of no bits is not (SPIR-V 3.3.14).
fn bit_field(offset: u64, count: u64, width: u32) -> Result<u64, Fault> {
    match count {
        _ if offset.saturating_add(count) > width.into() => Err(Fault::Poison(0)),
        0 => Ok(0),
        _ => Ok(mask(count as u32) << offset),
    }
}

/// A sum of products, and perhaps an accumulator: the integer dots, and one element of a
/// cooperative multiply-add.
#[derive(Clone, Copy, Debug)]
pub(super) struct DotProduct {
    /// The width of both sides and of the accumulator, and whether each is signed.
    pub operands: [(u32, bool); 3],
    pub result: (u32, bool),
    /// Only the addition of the accumulator saturates; an overflow before it is poison.
    pub saturates: bool,
}

impl DotProduct {
    pub fn apply(&self, a: &[Scalar], b: &[Scalar], accumulator: Scalar) -> Scalar {
        let read = |index: usize, value: &Scalar| {
            widened(value.bits, self.operands[index].0, self.operands[index].1)
        };
        let (mut wrapped, mut gains, mut losses) = (0i128, 0i128, 0i128);
        for (x, y) in a.iter().zip(b).map(|(a, b)| (read(0, a), read(1, b))) {
            wrapped = wrapped.wrapping_add(x.wrapping_mul(y));
            gains = gains.saturating_add(x.saturating_mul(y).max(0));
            losses = losses.saturating_add(x.saturating_mul(y).min(0));
        }
        let ((width, is_signed), total) =
            (self.result, wrapped.wrapping_add(read(2, &accumulator)));
        let bits = if self.saturates {
            saturate(total, width, is_signed)
        } else {
            total as u64 & mask(width)
        };
        let (least, greatest) = limits(width, is_signed);
        let all = || a.iter().chain(b).chain([&accumulator]);
        let exact = all().all(Scalar::is_exact);
        // Only the last addition saturates, and an overflow before it is undefined
        // (SPV_KHR_integer_dot_product). The order is free, so any partial sum counts.
        let may_overflow = self.saturates && (!exact || losses < least || gains > greatest);
        let set = match Scalar::worst(all()) {
            Some(set @ Set::Unbounded(loss, _)) if loss > Loss::Any || !may_overflow => set,
            _ if may_overflow => Set::Unbounded(Loss::MaybePoison, None),
            _ if exact => Set::Exact,
            _ => Set::Unbounded(Loss::Any, None),
        };
        Scalar { bits, set }
    }
}
