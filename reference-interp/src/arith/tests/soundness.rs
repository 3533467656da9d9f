//! Properties that keep a legal result from ever being refused.

use super::{rounding::awkward_bits, *};
use assay_ir::{Class, Signature};
use proptest::prelude::*;

fn benches() -> [Bench; 6] {
    let all = [16, 32, 64];
    [
        Bench::vulkan(),
        Bench::strict(),
        Bench::strict().mode(Mode::RoundingModeRTE, &all).mode(Mode::DenormPreserve, &all),
        Bench::strict().mode(Mode::RoundingModeRTZ, &all).mode(Mode::DenormFlushToZero, &all),
        Bench::opencl(),
        Bench::opencl().without(Feature::KeepsSubnormals(FloatFormat::F32)),
    ]
}

/// Mostly numbers that keep an operation defined, and some of every other kind.
fn operand() -> impl Strategy<Value = (f64, Option<u64>)> {
    let edges =
        [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e-40, 6e-5, 65504.0, 3e38, f64::INFINITY, f64::NAN];
    prop_oneof![
        3 => (-4.0..4.0).prop_map(|number| (number, None)),
        1 => (-16..16).prop_map(|halves| (f64::from(halves) / 2.0, None)),
        1 => prop::sample::select(edges.to_vec()).prop_map(|number| (number, None)),
        1 => awkward_bits().prop_map(|bits| (0.0, Some(bits))),
    ]
}

fn bits_of((number, bits): (f64, Option<u64>), ty: ScalarType) -> u64 {
    match ty {
        ScalarType::Float(format) => {
            bits.map_or(encode_float(format, number), |bits| bits >> (64 - format.bits()))
        }
        _ => bits.unwrap_or((number * 8.0) as i64 as u64) & ty.mask(),
    }
}

/// The result and operands of the operations whose row says them, for floats of type `float`.
fn shapes(op: Op, float: ScalarType) -> Option<(Shape, Vec<Shape>)> {
    let of = |class| match class {
        Class::Float => float,
        Class::Int => ScalarType::unsigned(float.bits()),
        Class::Bool => BOOL,
    };
    let count = if crate::arith::float::mixes_components(op) { 3 } else { 1 };
    Some(match op.row().signature {
        _ if op == Op::QuantizeToF16 => ((F32, 1), vec![(F32, 1)]),
        _ if op == Op::FConvert => ((if float == F16 { F32 } else { F16 }, 1), vec![(float, 1)]),
        _ if matches!(op, Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL) => return None,
        Signature::Same(class, operands) => {
            ((of(class), count), vec![(of(class), count); operands.into()])
        }
        Signature::Fold(class, operands) => ((of(class), 1), vec![(of(class), 3); operands.into()]),
        Signature::Compare(class) => ((BOOL, 1), vec![(of(class), 1); 2]),
        Signature::Classify => ((BOOL, 1), vec![(float, 1)]),
        Signature::Shift => ((of(Class::Int), 1), vec![(of(Class::Int), 1); 2]),
        Signature::Convert(from, to) => ((of(to), 1), vec![(of(from), 1)]),
        Signature::FloatAndInt => ((float, 1), vec![(float, 1), (U32, 1)]),
        Signature::Pack(count) => ((U32, 1), vec![(F32, count.into())]),
        Signature::Unpack(count) => ((F32, count.into()), vec![(U32, 1)]),
        _ => return None,
    })
}

/// Evaluates on sets of two nearby values and on one member of each, under some other choices.
fn assert_covers(bench: &Bench, op: Op, float: ScalarType, drawn: &[((f64, Option<u64>), u64)]) {
    let Some((result, operands)) = shapes(op, float) else { return };
    let mut drawn = drawn.iter();
    let (mut sets, mut points) = (Vec::new(), Vec::new());
    for &(ty, count) in &operands {
        let pair = |&(operand, distance): &(_, u64)| {
            let [near, middle, far] = [0, distance / 2, distance].map(|by| {
                Scalar::exact(
                    bits_of(operand, ty).wrapping_add(by).wrapping_sub(distance / 2) & ty.mask(),
                )
            });
            let set = near.join(far, ty);
            (set, if set.admits(ty, middle.bits()) { middle } else { far })
        };
        let (set, point): (Vec<_>, Vec<_>) = drawn.by_ref().take(count).map(pair).unzip();
        sets.push(set);
        points.push(point);
    }
    let evaluate = |bench: &Bench, values: &[Vec<Scalar>]| {
        let typed: Vec<_> =
            operands.iter().zip(values).map(|(shape, values)| (shape.0, &values[..])).collect();
        bench.evaluate(op, result, &typed)
    };
    let Ok(allowed) = evaluate(bench, &sets) else { return };
    for choices in Choices::ALL {
        let concrete = evaluate(&Bench { choices, ..bench.clone() }, &points)
            .unwrap_or_else(|trap| panic!("{op} of {sets:x?}: {trap:?}"));
        for (allowed, concrete) in allowed.iter().zip(concrete) {
            let context = || {
                format!(
                    "{op} {float} of {sets:?} at {points:x?}: {concrete:?} against {allowed:?} in {:?}",
                    bench.modes
                )
            };
            assert!(
                allowed.admits(result.0, allowed.bits())
                    && concrete.admits(result.0, concrete.bits()),
                "{}",
                context()
            );
            assert!(allowed.admits(result.0, concrete.bits()), "{}", context());
            assert!(allowed.is_unbounded() || !concrete.is_poison(), "{}", context());
        }
    }
}

type Host = fn(f32, f32) -> f32;

/// The host's own library, which is independent of ours and well within every bound.
const HOST: [(Op, Op, Host); 16] = [
    (Op::GlslSin, Op::ClSin, |x, _| x.sin()),
    (Op::GlslCos, Op::ClCos, |x, _| x.cos()),
    (Op::GlslTan, Op::ClTan, |x, _| x.tan()),
    (Op::GlslAsin, Op::ClAsin, |x, _| x.asin()),
    (Op::GlslAcos, Op::ClAcos, |x, _| x.acos()),
    (Op::GlslAtan2, Op::ClAtan2, f32::atan2),
    (Op::GlslSinh, Op::ClSinh, |x, _| x.sinh()),
    (Op::GlslCosh, Op::ClCosh, |x, _| x.cosh()),
    (Op::GlslTanh, Op::ClTanh, |x, _| x.tanh()),
    (Op::GlslExp, Op::ClExp, |x, _| x.exp()),
    (Op::GlslLog, Op::ClLog, |x, _| x.ln()),
    (Op::GlslPow, Op::ClPow, f32::powf),
    (Op::GlslSqrt, Op::ClSqrt, |x, _| x.sqrt()),
    (Op::GlslDegrees, Op::ClDegrees, |x, _| x.to_degrees()),
    (Op::FRem, Op::ClFmod, |x, y| x % y),
    (Op::FDiv, Op::FDiv, |x, y| x / y),
];

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_result_on_sets_covers_the_result_on_their_members(
        drawn in prop::collection::vec((operand(), prop::sample::select(vec![0, 0, 1, 4, 300, 1 << 21])), 9),
    ) {
        for bench in benches() {
            for &op in Op::ALL.iter().filter(|&&op| Operation::handles(op) && op.is_legal_in(bench.features.environment)) {
                [F16, F32, F64].into_iter().for_each(|float| assert_covers(&bench, op, float, &drawn));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn the_host_library_is_accepted(operands in [operand(), operand()]) {
        let [x, y] = operands.map(|operand| f32::from_bits(bits_of(operand, F32) as u32));
        for (vulkan, opencl, host) in HOST {
            for (bench, op) in [(Bench::strict(), vulkan), (Bench::opencl(), opencl)] {
                let count = if op.row().signature == Signature::Same(Class::Float, 1) { 1 } else { 2 };
                let allowed = bench.f32(op, &[x, y][..count]);
                prop_assert!(allowed.admits(F32, host(x, y).to_bits().into()), "{} of {:e}, {:e}: {}", op, x, y, allowed.describe(F32));
            }
        }
    }

    #[test]
    fn every_rewriting_of_an_expression_is_accepted_by_default_on_vulkan(operands in [operand(), operand(), operand(), operand()]) {
        let [a, b, c, d] = operands.map(|operand| f32::from_bits(bits_of(operand, F32) as u32));
        for bench in [Bench::vulkan(), Bench::vulkan().mode(Mode::RoundingModeRTE, &[32])] {
            let then = |first, op, second| bench.chain(op, &[first, float(second)]);
            let sum = bench.f32(Op::FAdd, &[a, b]);
            let rows = [
                (then(then(sum, Op::FMul, c), Op::FAdd, d), [(a + b).mul_add(c, d), a * c + (b * c + d), a.mul_add(c, b.mul_add(c, d))]),
                (then(then(sum, Op::FAdd, c), Op::FSub, a), [b + c, a + (b + c) - a, (c - a) + (a + b)]),
                (then(then(bench.f32(Op::FMul, &[a, b]), Op::FMul, c), Op::FMul, d), [(a * d) * (b * c), a * (b * (c * d)), (a * c) * d * b]),
                (then(then(sum, Op::FDiv, c), Op::FDiv, d), [(a + b) / (c * d), (a / c + b / c) / d, (a + b) * (1.0 / d / c)]),
            ];
            for (row, (allowed, rewritings)) in rows.into_iter().enumerate() {
                for value in rewritings {
                    prop_assert!(allowed.admits(F32, value.to_bits().into()), "row {}: {:e} against {}", row, value, allowed.describe(F32));
                }
            }
        }
    }
}

#[test]
fn every_operation_that_we_claim_has_a_rule_and_a_bound_on_tame_operands() {
    for &op in Op::ALL.iter().filter(|&&op| Operation::handles(op)) {
        let Some((result, operands)) = shapes(op, F32) else { continue };
        let bench =
            if op.is_legal_in(Environment::Vulkan) { Bench::strict() } else { Bench::opencl() };
        let value = |(index, &(ty, count)): (usize, &Shape)| {
            let number = if op == Op::GlslAcosh { 2.0 } else { 0.25 * (index + 1) as f64 };
            (ty, vec![Scalar::exact(bits_of((number, None), ty)); count])
        };
        let values: Vec<_> = operands.iter().enumerate().map(value).collect();
        let typed: Vec<_> = values.iter().map(|(ty, values)| (*ty, &values[..])).collect();
        let unbounded = op.row().name.starts_with("native_") || op == Op::ClLgamma;
        for scalar in bench.evaluate(op, result, &typed).unwrap() {
            assert_eq!(scalar.is_unbounded(), unbounded, "{op}");
        }
        assert!(
            bench
                .prepare(op, result, &operands, Operation::prepare)
                .rule()
                .starts_with(&op.to_string())
        );
    }
}
