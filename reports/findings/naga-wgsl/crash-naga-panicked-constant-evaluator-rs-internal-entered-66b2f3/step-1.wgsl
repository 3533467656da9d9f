enable wgpu_f64;

struct type_7 {
    member: vec4<f64>,
}

@group(0) @binding(0)
var<storage, read_write> outputs: type_7;

fn function_() {
    outputs.member = select(vec4<f64>(vec2<f64>(0.390625lf, 0.390625lf), 0.796875lf, 0.40625lf), vec4<f64>(2.958674661549382lf, 2.958674661549382lf, 2.958674661549382lf, 2.958674661549382lf), vec4<bool>(true, true, true, true));
    return;
}

@compute @workgroup_size(1, 1, 1)
fn assay() {
    function_();
}
