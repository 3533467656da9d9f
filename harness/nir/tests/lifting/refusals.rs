use crate::{lift, lift_for, shader};
use assay_nir::{Driver, Unliftable};

const EVERY_FORM: &str = "32x2 %3 = @load_ssbo (%1, %2) (access=none, align_mul=4, align_offset=0)
    64 %4 = pack_64_2x32 %3
    32 %5 = deref_var &t (function_temp uvec2[4])
    32 %6 = deref_array &(*%5)[%0] (function_temp uvec2)
    @store_deref (%6, %3) (wrmask=xy, access=none)
    loop {
        block b1:
        32 %7 = phi b0: %3.x, b4: %9
        1 %8 = flt %7, %3.y // exact
        if %8 {
            block b2:
            break
        } else {
            block b3:
        }
        block b4:
        32 %9 = @inclusive_scan (%7) (reduction_op=fadd)
    }
    block b5:
    16 %10 = f2f16_rtz %7
    64 %11 = @shared_atomic_swap (%2, %4, %4) (base=8, atomic_op=cmpxchg)";

#[test]
fn what_is_unknown_is_named() {
    for (body, name) in [
        ("32 %3 = fnovel %0", "`fnovel` in 32 bits"),
        ("32 %3 = iadd %0, %0, %0", "`iadd` in 32 bits"),
        ("32 %3 = @load_novelty", "@load_novelty"),
        ("32 %3 = @load_ssbo (%1, %2) (swizzled=1)", "@load_ssbo with `swizzled`"),
        (
            "32 %3 = @ssbo_atomic (%1, %2, %0) (atomic_op=inc_wrap)",
            "the atomic operation `inc_wrap`",
        ),
        ("call other %0", "the statement `call`"),
    ] {
        assert_eq!(lift(&shader("", body), &[]).err(), Some(Unliftable::Unknown(name.into())));
    }
    let controls = shader("float_controls_execution_mode: 0x00001000", "");
    assert!(matches!(lift(&controls, &[]), Err(Unliftable::Unknown(_))));
}

#[test]
fn text_of_another_form_is_refused() {
    for body in [
        "32 %3 = @load_ssbo (%1, %2, %0)",
        "32 %3 = load_const (1.5)",
        "32 %3 = mov %77",
        "32 %3 = mov %0.y",
        "16 %3 = iadd %0, %0",
        "32 %3 = iadd %0, %1",
        "32 %0 = mov %2",
        "break",
    ] {
        assert!(matches!(lift(&shader("", body), &[]), Err(Unliftable::Changed(_))), "{body}");
    }
}

#[test]
fn text_that_is_cut_short_is_refused() {
    let text = shader("", EVERY_FORM);
    lift(&text, &[]).unwrap();
    for end in 0..text.trim_end().len() {
        assert!(lift(&text[..end], &[]).is_err(), "{}", &text[..end]);
    }
}

#[test]
fn no_damaged_word_panics() {
    let text = shader("shared_size: 64", EVERY_FORM);
    let words: Vec<_> = text.split_inclusive([' ', '\n']).filter(|word| *word != " ").collect();
    for index in 0..words.len() {
        for other in ["", "1 ", "64x16 ", "%4, ", "%8 ", "(", "é", "4294967295 "] {
            let mut damaged = words.clone();
            damaged[index] = other;
            _ = lift(&damaged.concat(), &[]);
        }
    }
}

#[test]
fn a_binary_of_another_layout_is_refused() {
    for driver in [Driver::Anv, Driver::Radv, Driver::Nvk] {
        for binary in [vec![], vec![0; 4096], vec![0xff; 4096], (0..=255).collect()] {
            let refusal = lift_for(driver, &shader("", ""), &binary, Vec::new()).err();
            assert!(matches!(refusal, Some(Unliftable::Binary(_))), "{driver:?}: {refusal:?}");
        }
    }
}
