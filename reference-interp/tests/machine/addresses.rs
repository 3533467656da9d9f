//! Buffer device addresses, whose numbers only a device knows.

use crate::support::*;
use assay_ir::{DeviceAddress, Resources};
use assay_reference::DoubtKind;

const STORE: &str = "%p = OpConvertUToPtr %far %goal | OpStore %p %c9 Aligned 4";

/// `%address` is the first two words of `%a`, which are `%low` and `%high`.
fn with_words(body: &str) -> Test {
    shader(1, &format!("%low = GET %a %c0 | %high = GET %a %c1 | %pair = OpCompositeConstruct %uint2 %low %high
        %address = OpBitcast %ulong %pair | %eight = OpUConvert %ulong %c8 | {body}"))
    .with("%uint2 = OpTypeVector %uint 2 | %far = OpTypePointer PhysicalStorageBuffer %uint | %two = OpTypeStruct %uint %uint")
    .model("PhysicalStorageBuffer64 GLSL450")
}

/// Those words hold the address of this byte of `%b`.
fn pointing_at(offset: u64, body: &str) -> Test {
    let mut test = with_words(body);
    test.run.bindings.addresses.push(DeviceAddress::new(0, 0, 1, offset));
    test
}

#[test]
fn a_device_address_reaches_its_buffer_and_nothing_else() {
    let store = STORE.replace("%goal", "%address");
    pointing_at(4, &store).run().gives("0 9");
    pointing_at(2, &store).undefined("not aligned");
    pointing_at(256, &store).undefined("outside");
    with_words(&store).undefined("null");
    let own = Resources::address_of(1);
    let forged = with_words(&store).input(&[own as u32, (own >> 32) as u32]);
    assert_eq!(forged.doubt(), DoubtKind::Index);
}

#[test]
fn a_number_survives_the_way_through_a_pointer() {
    with_words("%p = OpBitcast %far %pair | %back = OpBitcast %uint2 %p | %x = OpCompositeExtract %uint %back 0
        %y = OpCompositeExtract %uint %back 1 | PUT %b %c0 %x | PUT %b %c1 %y")
    .input(&[4096, 7]).run().gives("4096 7");
}

#[test]
fn words_of_an_address_lead_on_only_with_their_carry() {
    let moved = |code: &str| {
        let join = "%words2 = OpCompositeConstruct %uint2 %x %y | %goal = OpBitcast %ulong %words2";
        pointing_at(8, &format!("{code} | {join} | {STORE}"))
    };
    let parts = "%x = OpCompositeExtract %uint %both 0 | %carry = OpCompositeExtract %uint %both 1";
    moved(&format!("%both = OpIAddCarry %two %low %c4 | {parts} | %y = OpIAdd %uint %carry %high"))
        .run()
        .gives("0 0 0 9");
    moved(&format!(
        "%both = OpISubBorrow %two %low %c4 | {parts} | %y = OpISub %uint %high %carry"
    ))
    .run()
    .gives("0 9");
    moved("%x = OpIAdd %uint %low %c4 | %wrapped = OpULessThan %bool %x %low | %carry = OpSelect %uint %wrapped %c1 %c0
        %y = OpIAdd %uint %high %carry").run().gives("0 0 0 9");
    assert_eq!(
        moved("%x = OpIAdd %uint %low %c4 | %y = OpCopyObject %uint %high").doubt(),
        DoubtKind::Index
    );
}

#[test]
fn a_distance_is_checked_and_an_alignment_is_not() {
    pointing_at(4, "%later = OpIAdd %ulong %address %eight | %wide = OpISub %ulong %later %address | %x = OpUConvert %uint %wide
        %before = OpULessThan %bool %address %later | %y = OpSelect %uint %before %c1 %c0
        %z = OpBitwiseAnd %uint %low %c3 | PUT %b %c0 %x | PUT %b %c1 %y | PUT %b %c2 %z | PUT %b %c3 %high")
    .run().gives("8 1 any any");
}
