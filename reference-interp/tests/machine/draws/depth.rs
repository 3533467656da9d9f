//! Vulkan, "Depth Test" and "Early Per-Fragment Tests".

use super::*;
use assay_ir::{Compare, DepthAttachment};

/// At this depth, over a stored one of 0.5.
fn tested(depth: f32, test: Compare, fragment: &str) -> Test {
    let mut drawn =
        draw(&TRIANGLE, &format!("OpStore %colour %f1 | {fragment}")).depths(&[depth; 3]);
    let image = drawn.draw.image(DEPTHS, "D32_SFLOAT".parse().unwrap());
    drawn.draw.depth = Some(DepthAttachment::new(image, test, true));
    Test { stored_depth: 0.5f32.to_le_bytes().into(), ..drawn }
}

fn stored(picture: &Picture, depth: f32) -> bool {
    picture.memory.load(DEPTHS, 0, ScalarType::F32).admits(ScalarType::F32, depth.to_bits().into())
}

fn giving(depth: f32) -> String {
    format!(
        "MODE DepthReplacing | %depth = Output %float BuiltIn FragDepth | OpStore %depth %f{depth}"
    )
}

#[test]
fn a_fragment_that_passes_stores_its_depth_and_one_too_close_to_tell_may() {
    let nearer = tested(0.25, Compare::Less, "").run();
    nearer.shows("1111111.");
    assert!(stored(&nearer, 0.25) && !stored(&nearer, 0.5));
    let further = tested(0.75, Compare::Less, "").run();
    further.shows("........");
    assert!(stored(&further, 0.5) && !stored(&further, 0.75));
    tested(0.5, Compare::Less, "").run().shows("???????.");
    tested(0.5, Compare::Always, "").run().shows("1111111.");
}

#[test]
fn a_fixed_point_depth_is_compared_by_its_codes() {
    let against = |code: u16| {
        let mut test = tested(0.0, Compare::Less, &giving(0.25));
        test.draw.depth.as_mut().unwrap().image.format = "D16_UNORM".parse().unwrap();
        Test { stored_depth: code.to_le_bytes().into(), ..test }.run()
    };
    // A quarter is 16383.75 of 65535.
    against(16385).shows("1111111.");
    against(16384).shows("???????.");
    against(16383).shows("........");
}

#[test]
fn the_depth_that_a_shader_gives_counts_unless_tests_are_early() {
    tested(0.75, Compare::Less, &giving(0.25)).run().shows("1111111.");
    let early = format!("MODE EarlyFragmentTests | {}", giving(0.25));
    tested(0.75, Compare::Less, &early).run().shows("........");
}

#[test]
fn a_test_may_rely_on_a_promise_that_the_shader_breaks() {
    let promising =
        |mode| tested(0.75, Compare::Less, &format!("MODE {mode} | {}", giving(0.25))).run();
    promising("DepthLess").shows("1111111.");
    promising("DepthGreater").shows("???????.");
}

#[test]
fn a_discarded_fragment_stores_its_depth_only_under_early_tests() {
    let discarding =
        |mode| tested(0.25, Compare::Less, &format!("{mode} | OpDemoteToHelperInvocation")).run();
    assert!(!stored(&discarding(""), 0.25));
    assert!(!stored(&discarding("MODE EarlyFragmentTests"), 0.5));
}

#[test]
fn a_clamped_depth_clips_nothing() {
    let mut test = tested(2.0, Compare::Always, "");
    test.run().shows("........");
    (test.draw.clamps_depth, test.draw.viewport.depth) = (true, [0.25, 0.75]);
    let picture = test.run();
    assert!(stored(&picture, 0.75) && !stored(&picture, 0.76));
}
