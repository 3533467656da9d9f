struct type_2 {
    member: u32,
}

@group(0) @binding(0)
var<storage, read_write> outputs: type_2;

fn function_() {
    outputs.member = (4294959232u << u32(16u));
    return;
}

@compute @workgroup_size(1, 1, 1)
fn assay() {
    function_();
}
