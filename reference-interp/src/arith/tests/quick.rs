//! The short cuts against the general rules.

use super::*;
use proptest::prelude::*;

/// Numbers of like size, which cancel and round, and some of every kind.
fn operand() -> impl Strategy<Value = u32> {
    prop_oneof![
        24 => (-64f32..64.0).prop_map(f32::to_bits),
        2 => (-8i8..8).prop_map(|whole| f32::from(whole).to_bits()),
        2 => any::<u32>(),
        1 => proptest::sample::select(vec![f32::MAX, f32::MIN_POSITIVE, -0.0, INF]).prop_map(f32::to_bits),
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_short_cut_gives_what_the_general_rules_give(
        start in operand(),
        steps in proptest::collection::vec((0..5usize, operand(), any::<bool>()), 1..24),
        whole in any::<i32>(),
        shift in 0..32,
        bench in proptest::sample::select(vec![Bench::strict as fn() -> Bench, Bench::vulkan]),
    ) {
        let check = |op, ty, [a, b]: [Scalar; 2]| {
            let operands = vec![(ty, 1); if ty == F32 { 2 } else { 1 }];
            let operation = bench().prepare(op, (F32, 1), &operands, Operation::prepare);
            let (mut general, mut quick) = (Scalar::POISON, Scalar::POISON);
            let regroups = operation.may_be_regrouped_quickly();
            assert!(operation.quick_float().is_some() != regroups && operation.apply(&a, &b, &mut general).is_ok());
            let short = match operation.quick_float() {
                Some(shortcut) => shortcut.apply(&a, &b),
                None => operation.quick_regrouping(&a, &b),
            };
            if let Some(interval) = short {
                interval.write_to(&mut quick);
                assert_eq!(quick, general, "{op} of {a:?} and {b:?}");
            }
            general
        };
        let whole = Scalar::exact(((whole >> shift) as u32).into());
        check(Op::ConvertUToF, U32, [whole; 2]);
        let (mut older, mut value) = (check(Op::ConvertSToF, U32, [whole; 2]), Scalar::exact(start.into()));
        for (op, bits, reuses) in steps {
            let other = if reuses { older } else { Scalar::exact(bits.into()) };
            (older, value) = (value, check([Op::FAdd, Op::FAdd, Op::FSub, Op::FSub, Op::FMul][op], F32, [value, other]));
        }
    }
}
