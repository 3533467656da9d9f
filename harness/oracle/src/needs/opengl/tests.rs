//! `GL_ARB_gl_spirv`: "Non-acceptance of SPIR-V features, relative to Vulkan", 7.4.spv, 7.6.2.spv and A.spv.4.

use super::*;
use assay_ir::{
    Descriptor, DescriptorKind, Draw, Pipeline, Primitives, Stage, Topology, Version, Vertices,
    Work, text,
};

/// Each global is a line of `%NAME CLASS TYPE`, and each is used.
fn module(model: &str, head: &str, globals: &[&str]) -> Vec<u32> {
    let [mut listed, mut declared, mut code]: [String; 3] = Default::default();
    for global in globals {
        let [name, class, ty] = Vec::from_iter(global.split(' '))[..] else { panic!("{global}") };
        declared +=
            &format!("{name}_p = OpTypePointer {class} {ty}|{name} = OpVariable {name}_p {class}|");
        code += &format!("{name}_v = OpLoad {ty} {name}|");
        listed += if class.ends_with("put") { name } else { "" };
        listed += " ";
    }
    let text = format!(
        "OpCapability Shader|OpCapability Tessellation
        OpExtension \"SPV_KHR_storage_buffer_storage_class\"|OpMemoryModel Logical GLSL450
        OpEntryPoint {model} %main \"main\" {listed}|{head}|%void = OpTypeVoid|%fn = OpTypeFunction %void
        %int = OpTypeInt 32 1|%uint = OpTypeInt 32 0|%ivec2 = OpTypeVector %int 2|%two = OpConstant %uint 2
        %block = OpTypeStruct %int %ivec2|%blocks = OpTypeArray %block %two|{declared}
        %main = OpFunction %void None %fn|%start = OpLabel|{code}OpReturn|OpFunctionEnd"
    );
    text::assemble(&text.replace('|', "\n"), Version::v1(0)).unwrap()
}

fn launch(modules: &[Vec<u32>], change: impl FnOnce(&mut Run)) -> Result<Vec<String>, Lack> {
    let mut pipeline = Pipeline::new(Stage::new(0, "main"));
    (1..modules.len()).for_each(|index| pipeline.push(Stage::new(index, "main")));
    let draw = Draw::new([8, 8], Primitives::Vertices(Vertices::new(Topology::Triangles, 3)));
    let mut run = Run::new(pipeline, Work::Draw(draw.into()));
    change(&mut run);
    let launch = Launch::new(&Vec::from_iter(modules.iter().map(|it| &it[..])), &run, &[16])?;
    Ok(launch.shaders.iter().map(|it| text::disassemble(&it.words).unwrap()).collect())
}

fn pair(input: &str) -> [Vec<u32>; 2] {
    let decorations = "OpDecorate %v Location 0|OpDecorate %v Flat";
    let vertex = format!(
        "{decorations}|OpDecorate %i BuiltIn InstanceIndex|OpDecorate %j BuiltIn VertexIndex"
    );
    let fragment = format!("OpExecutionMode %main OriginUpperLeft|{decorations}");
    [
        module("Vertex", &vertex, &["%v Output %ivec2", "%i Input %int", "%j Input %int"]),
        module("Fragment", &fragment, &[&format!("%v Input {input}")]),
    ]
}

#[test]
fn built_ins_the_origin_and_interpolation_are_spelled_as_opengl_has_them() {
    let [vertex, fragment] = &launch(&pair("%ivec2"), |_| {}).unwrap()[..] else { panic!() };
    assert!(vertex.contains("BuiltIn VertexId") && vertex.contains("BuiltIn InstanceId"));
    assert!(!vertex.contains("Flat") && fragment.contains("Flat"));
    assert!(fragment.contains("OriginLowerLeft"));
}

#[test]
fn what_opengl_would_run_in_another_way_is_named() {
    assert!(launch(&pair("%int"), |_| {}).is_ok());
    assert!(launch(&pair("%uint"), |_| {}).unwrap_err().contains("no output matches"));
    let lack = |change: fn(&mut Draw)| {
        launch(&pair("%int"), |run| change(run.draw_mut().unwrap())).unwrap_err()
    };
    assert!(lack(|draw| draw.vertices_mut().unwrap().first_instance = 1).contains("InstanceIndex"));
    assert!(lack(|draw| draw.viewport.size[1] = -8.0).contains("upside down"));
}

#[test]
fn each_element_of_an_array_takes_a_binding_and_a_vector_is_fully_aligned() {
    let with_vector_at = |offset: u32| {
        let head = format!(
            "OpDecorate %block Block|OpMemberDecorate %block 0 Offset 0|OpMemberDecorate %block 1 Offset {offset}
            OpDecorate %a DescriptorSet 0|OpDecorate %a Binding 7|OpDecorate %b DescriptorSet 3|OpDecorate %b Binding 7"
        );
        launch(&[module("Vertex", &head, &["%a Uniform %blocks", "%b Uniform %block"])], |run| {
            let uniform = |(set, element)| Descriptor {
                set,
                element,
                kind: DescriptorKind::Uniform,
                ..Descriptor::storage(7, 0)
            };
            run.bindings.descriptors = [(3, 0), (0, 0), (0, 1)].map(uniform).into();
        })
    };
    let text = with_vector_at(8).unwrap().remove(0);
    assert!(text.contains("Binding 0") && text.contains("Binding 2") && !text.contains("Set 3"));
    assert!(with_vector_at(4).unwrap_err().contains("std140"));
    assert!(with_vector_at(16).unwrap_err().contains("larger than its buffer"));
}

#[test]
fn stages_share_a_binding_only_if_they_declare_its_block_alike() {
    let stage = |model, mode, offset| {
        let head = format!(
            "{mode}OpDecorate %block Block|OpMemberDecorate %block 0 Offset {offset}
            OpMemberDecorate %block 1 Offset 8|OpDecorate %a DescriptorSet 0|OpDecorate %a Binding 4"
        );
        module(model, &head, &["%a Uniform %block"])
    };
    for (offset, binding) in [(0, "Binding 0"), (4, "Binding 1")] {
        let fragment = stage("Fragment", "OpExecutionMode %main OriginUpperLeft|", offset);
        let uniform = Descriptor { kind: DescriptorKind::Uniform, ..Descriptor::storage(4, 0) };
        let texts = launch(&[stage("Vertex", "", 0), fragment], |run| {
            run.bindings.descriptors.push(uniform)
        });
        assert!(texts.unwrap()[1].contains(binding));
    }
}

#[test]
fn a_storage_buffer_becomes_a_buffer_block() {
    let of = |globals: &[&str]| {
        let place = |global: &&str| {
            format!("|OpDecorate {0} DescriptorSet 0|OpDecorate {0} Binding 0", &global[..2])
        };
        let head = "OpDecorate %block Block|OpMemberDecorate %block 0 Offset 0|OpMemberDecorate %block 1 Offset 8";
        let head = head.to_owned() + &String::from_iter(globals.iter().map(place));
        launch(&[module("Vertex", &head, globals)], |_| {})
    };
    let text = of(&["%a StorageBuffer %blocks"]).unwrap().remove(0);
    assert!(text.contains("BufferBlock") && !text.to_lowercase().contains("storage"), "{text}");
    assert!(
        of(&["%a StorageBuffer %block", "%b Uniform %block"]).unwrap_err().contains("one type")
    );
}

#[test]
fn the_modes_of_tessellation_go_where_glsl_has_them_with_the_winding_turned() {
    let control = "OpExecutionMode %main Triangles|OpExecutionMode %main VertexOrderCw";
    let evaluation = "OpExecutionMode %main Triangles|OpExecutionMode %main OutputVertices 3";
    let modules = [
        module("TessellationControl", control, &[]),
        module("TessellationEvaluation", evaluation, &[]),
    ];
    let modes = launch(&modules, |_| {}).unwrap().into_iter().map(|text| {
        let lines = text.lines().filter(|line| line.contains("OpExecutionMode"));
        Vec::from_iter(lines.flat_map(|line| line.split_whitespace().skip(2))).join(" ")
    });
    assert_eq!(Vec::from_iter(modes), ["OutputVertices 3", "VertexOrderCcw Triangles"]);
}
