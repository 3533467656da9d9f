struct type_5 {
    member: array<u32, 2>,
}

@group(0) @binding(0)
var<storage, read_write> global: type_5;
var<private> global_1: u32;
@group(0) @binding(1)
var<storage, read_write> global_2: type_5;

fn function_() {
    let _e7 = global_1;
    global.member[_e7] = 2147483647u;
    let _e12 = global_2.member[_e7];
    if (_e12 != 0u) {
        storageBarrier();
    }
    return;
}

@compute @workgroup_size(2, 1, 1)
fn assay(@builtin(local_invocation_index) param: u32) {
    global_1 = param;
    function_();
}
