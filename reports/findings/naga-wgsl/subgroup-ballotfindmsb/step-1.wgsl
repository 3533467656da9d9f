struct type_4 {
    member: u32,
}

struct type_6 {
    member: vec4<u32>,
}

@group(0) @binding(0)
var<storage, read_write> outputs: type_4;
@group(0) @binding(1)
var<storage, read_write> inputs: type_6;

fn function_() {
    let _e5 = inputs.member;
    let unnamed = _e5.x;
    let unnamed_1 = _e5.y;
    let unnamed_2 = _e5.z;
    let unnamed_3 = _e5.w;
    let _e6 = select(select(select(firstLeadingBit(unnamed), firstLeadingBit(unnamed_1) + 32u, unnamed_1 != 0u), firstLeadingBit(unnamed_2) + 64u, unnamed_2 != 0u), firstLeadingBit(unnamed_3) + 96u, unnamed_3 != 0u);
    outputs.member = _e6;
    return;
}

@compute @workgroup_size(1, 1, 1)
fn assay() {
    function_();
}
