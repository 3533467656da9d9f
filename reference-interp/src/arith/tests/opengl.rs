//! OpenGL 4.6, C.5, where it promises less than Vulkan.

use super::*;

fn opengl() -> Bench {
    let mut bench = Bench::vulkan();
    bench.features.features.insert(Feature::Opengl);
    bench
}

#[test]
fn only_the_functions_of_the_table_and_their_formulas_have_a_bound() {
    for op in [Op::GlslSin, Op::GlslAtan, Op::GlslAcos, Op::GlslTanh] {
        assert!(opengl().f32(op, &[0.5]).is_unbounded(), "{op}");
        assert!(!Bench::vulkan().f32(op, &[0.5]).is_unbounded(), "{op}");
    }
    for op in [Op::GlslExp, Op::GlslLog2, Op::GlslSqrt, Op::GlslRadians] {
        assert_eq!(opengl().f32(op, &[0.5]), Bench::vulkan().f32(op, &[0.5]), "{op}");
    }
}

#[test]
fn even_a_bitcast_may_flush() {
    let bits = |bench: Bench| bench.scalar(Op::Bitcast, U32, F32, &[float(SUBNORMAL)]);
    assert!(bits(opengl()).admits(U32, 0) && !bits(opengl()).admits(U32, 1));
    assert!(bits(Bench::vulkan()).is_exact());
}
