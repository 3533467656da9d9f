//! Conversions, bit casts, packing and unpacking.

use super::{Emitter, Parts, Site, reads_signed};
use crate::{
    Fault,
    alu::{Alu, Conversion, Integer, Number, Width},
    float_modes::FloatModes,
    machine::Operand,
    shapes::scalar_of,
};
use assay_ir::{
    Decorations, FloatFormat,
    FloatFormat::{Bf16, F16, F32},
    Module,
    Op::*,
    ScalarType, Value,
    spirv::{Decoration, FPRoundingMode as Rounding},
};

/// What a conversion instruction does, with its decorations and the entry point's modes.
pub fn describe(module: &Module, modes: &FloatModes, value: &Value) -> Option<Conversion> {
    let inst = value.inst()?;
    let number = |ty, signed| match scalar_of(module, ty) {
        ScalarType::Float(format) => Number::Float(format),
        scalar => Number::Integer(Integer::new(scalar, signed)),
    };
    let from = || number(module[inst.args[0]].ty, reads_signed(inst.op));
    let (from, to) = match inst.op {
        ConvertFToS | SConvert | SatConvertUToS => (from(), number(value.ty, true)),
        ConvertFToU | UConvert | SatConvertSToU | ConvertSToF | ConvertUToF | FConvert => {
            (from(), number(value.ty, false))
        }
        ConvertFToBF16INTEL => (from(), Number::Float(Bf16)),
        ConvertBF16ToFINTEL => (Number::Float(Bf16), Number::Float(F32)),
        _ => return None,
    };
    let rounding = value.decorations.rounding().unwrap_or(match to {
        Number::Float(format) => modes.rounding(format),
        Number::Integer(_) => Rounding::RTZ,
    });
    let saturate = matches!(inst.op, SatConvertSToU | SatConvertUToS)
        || value.decorations.has(Decoration::SaturatedConversion)
        || value.decorations.has(Decoration::SaturatedToLargestFloat8NormalConversionEXT);
    Some(Conversion { from, to, rounding, saturate })
}

pub fn select(site: Site) -> Option<Parts> {
    if let Some(conversion) = describe(site.module, site.modes, site.value) {
        return Some(convert(site, conversion));
    }
    let emitter = site.emitter;
    let (from, to) = (Width::of(site.scalar(0)), Width::of(site.result_scalar()));
    let (halves, singles) = (emitter.floats(F16, Rounding::RTE), site.floats(F32));
    let source = &site.args[0];
    Some(match site.op() {
        Bitcast | GlslPackDouble2x32 | GlslUnpackDouble2x32 => repack(emitter, source, from, to),
        QuantizeToF16 => site.each(|[a, ..]| {
            singles.round(F16, emitter.alu(Alu::FlushSubnormal(F16), &[halves.round(F32, a)]))
        }),
        GlslPackHalf2x16 => {
            let packed = site.flush(F16, site.each(|[a, ..]| halves.round(F32, a)));
            repack(emitter, &packed, Width(16), to)
        }
        GlslUnpackHalf2x16 => {
            let unpacked = site.flush(F16, repack(emitter, source, from, Width(16)));
            unpacked.iter().map(|&half| singles.round(F16, half)).collect()
        }
        op => {
            let field = normalised_field(op)?;
            let scale = singles.constant(field.max() as f64);
            let (low, high) =
                (singles.constant(field.min().signum() as f64), singles.constant(1.0));
            if source.len() > 1 {
                let scaled = |a| singles.mul(singles.clamp(a, low, high), scale);
                let fields = site.each(|[a, ..]| singles.to_integer(field, scaled(a)));
                return Some(repack(emitter, &fields, field.width, to));
            }
            let fraction = |bits| singles.div(singles.round_integer(field, bits), scale);
            let fields = repack(emitter, source, from, field.width);
            fields.iter().map(|&bits| singles.clamp(fraction(bits), low, high)).collect()
        }
    })
}

fn normalised_field(op: assay_ir::Op) -> Option<Integer> {
    let (bits, signed) = match op {
        GlslPackSnorm4x8 | GlslUnpackSnorm4x8 => (8, true),
        GlslPackUnorm4x8 | GlslUnpackUnorm4x8 => (8, false),
        GlslPackSnorm2x16 | GlslUnpackSnorm2x16 => (16, true),
        GlslPackUnorm2x16 | GlslUnpackUnorm2x16 => (16, false),
        _ => return None,
    };
    Some(Integer { width: Width(bits), signed })
}

fn convert(site: Site, mut conversion: Conversion) -> Parts {
    let emitter = site.emitter;
    if let (Number::Integer(from), ScalarType::Int { signed, .. }) =
        (&mut conversion.from, site.scalar(0))
        && site.shapes.holds_cooperative_matrix(site.value.ty)
        && site.faults.has(Fault::CmatConvertSignFromType)
    {
        from.signed = signed;
    }
    match conversion {
        Conversion {
            from: Number::Integer(from),
            to: Number::Integer(to),
            saturate: false,
            ..
        } => site.each(|[a, ..]| emitter.ints(to).truncate(emitter.ints(from).extend(a))),
        Conversion { from, to, .. } => {
            let parts = site.each(|[a, ..]| emitter.convert(conversion, a));
            match (from, to) {
                // fp8 to f16 keeps subnormals in any mode.
                (Number::Float(FloatFormat::E4M3 | FloatFormat::E5M2), _) => parts,
                (Number::Float(_), Number::Float(format)) => site.flush(format, parts),
                _ => parts,
            }
        }
    }
}

/// The same bits in parts of another width, the lowest first.
pub fn repack(emitter: &Emitter, parts: &[Operand], from: Width, to: Width) -> Parts {
    let shifts = |step: Width| (0..).map(move |index| index * u64::from(step.0));
    if from.0 > to.0 {
        let pieces = |&part| {
            let shifts = shifts(to).take((from.0 / to.0) as usize);
            shifts.map(move |shift| emitter.and(emitter.shift_right(part, shift), to.mask()))
        };
        return parts.iter().flat_map(pieces).collect();
    }
    let join = |pieces: &[Operand]| {
        let placed = pieces.iter().zip(shifts(from));
        placed.fold(Operand::ZERO, |low, (&piece, shift)| {
            emitter.or(emitter.wide().shift_left(piece, shift), low)
        })
    };
    parts.chunks((to.0 / from.0) as usize).map(join).collect()
}
