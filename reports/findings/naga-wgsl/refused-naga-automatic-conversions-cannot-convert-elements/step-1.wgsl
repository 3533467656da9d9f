struct type_3 {
    member: i64,
}

struct type_5 {
    member: i64,
    member_1: i64,
}

@group(0) @binding(0)
var<storage, read_write> outputs: type_3;
@group(0) @binding(1)
var<storage, read_write> inputs: type_5;

fn function_() {
    let _e5 = inputs.member;
    let _e7 = inputs.member_1;
    outputs.member = (_e7 << u64(_e5));
    return;
}

@compute @workgroup_size(1, 1, 1)
fn assay() {
    function_();
}
