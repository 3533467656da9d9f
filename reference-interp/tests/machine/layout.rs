//! Explicit layout of workgroup memory.

use crate::support::*;

/// `%whole` is a word, `%parts` is four bytes, and `%gapped` is two words with a gap between.
fn blocks(body: &str, aliased: &[&str]) -> Test {
    let decorations: Vec<_> =
        aliased.iter().map(|name| format!("OpDecorate {name} Aliased")).collect();
    shader(1, body).with(&decorations.join("|")).with(
        "OpDecorate %Whole Block | OpMemberDecorate %Whole 0 Offset 4 | OpDecorate %Parts Block | OpMemberDecorate %Parts 0 Offset 4
        OpDecorate %four ArrayStride 1 | OpDecorate %Gapped Block | OpMemberDecorate %Gapped 0 Offset 0 | OpMemberDecorate %Gapped 1 Offset 8
        %four = OpTypeArray %uchar %c4 | %Whole = OpTypeStruct %uint | %Parts = OpTypeStruct %four | %Gapped = OpTypeStruct %uint %uint
        %to_whole = OpTypePointer Workgroup %Whole | %to_parts = OpTypePointer Workgroup %Parts | %to_gapped = OpTypePointer Workgroup %Gapped
        %to_byte = OpTypePointer Workgroup %uchar | %untyped = OpTypeUntypedPointerKHR Workgroup | %seven = OpConstant %uchar 7
        %whole = OpVariable %to_whole Workgroup | %parts = OpVariable %to_parts Workgroup | %gapped = OpVariable %to_gapped Workgroup",
    )
}

const WORD: &str = "%w = OpAccessChain %in_shared %whole %c0";
const SECOND_BYTE: &str = "%p = OpAccessChain %to_byte %parts %c0 %c1";

#[test]
fn aliased_blocks_overlay_and_plain_ones_do_not() {
    let body = format!(
        "{WORD} | {SECOND_BYTE} | OpStore %w %c1 | OpStore %p %seven | %x = OpLoad %uint %w | PUT %b %c0 %x"
    );
    blocks(&body, &["%whole", "%parts"]).run().gives("1793");
    blocks(&body, &["%whole"]).run().gives("1");
}

#[test]
fn poison_is_kept_for_each_byte() {
    let body = format!(
        "{WORD} | {SECOND_BYTE} | OpStore %p %seven | %x = OpLoad %uint %w | PUT %b %c0 %x
        %byte = OpLoad %uchar %p | %y = OpUConvert %uint %byte | PUT %b %c1 %y"
    );
    blocks(&body, &["%whole", "%parts"]).run().gives("poison 7");
}

#[test]
fn an_aggregate_store_may_clobber_padding_and_a_member_store_may_not() {
    for (store, expected) in [
        ("%both = OpCompositeConstruct %Gapped %c1 %c2 | OpStore %gapped %both", "poison"),
        ("%m = OpAccessChain %in_shared %gapped %c1 | OpStore %m %c2", "5"),
    ] {
        let body =
            format!("{WORD} | OpStore %w %c5 | {store} | %x = OpLoad %uint %w | PUT %b %c0 %x");
        blocks(&body, &["%whole", "%gapped"]).run().gives(expected);
    }
}

#[test]
fn an_untyped_access_must_be_aligned_for_its_type() {
    let test = |byte| {
        let body = format!(
            "%p = OpUntypedAccessChainKHR %untyped %Parts %gapped %c0 %c{byte} | OpStore %p %c3 | %x = OpLoad %uint %p | PUT %b %c0 %x"
        );
        blocks(&body, &[])
    };
    test(0).run().gives("3");
    test(2).undefined("not aligned");
}

#[test]
fn a_null_initializer_zeroes_each_workgroup_anew() {
    shader(
        1,
        "%x = OpLoad %uint %zeroed | OpStore %zeroed %c5 | %y = OpIAdd %uint %x %c1 | PUT %b %g %y",
    )
    .with("%null = OpConstantNull %uint | %zeroed = OpVariable %in_shared Workgroup %null")
    .groups(2)
    .run()
    .gives("1 1");
}
