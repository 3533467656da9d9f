//! Draws, from the assembly of each stage's body.
//!
//! `%x = Input %vec4 Location 0, Flat` declares a variable with its decorations, `%f0.5` and `%c7`
//! are constants, and `%a` is a buffer of words. Each vertex is given a position at location 0 and a
//! float at location 1. Location 0 of the fragment stage goes to one float for each pixel, which
//! starts as -1.

mod coverage;
mod depth;
mod fragments;
mod motion;
mod stages;
mod varyings;

use crate::support::instructions;
use assay_ir::{
    Attribute, ColourAttachment, Descriptor, Draw, Environment, Features, Pipeline, Primitives,
    Resources, Run, ScalarType, Stage, Topology, Version, Vertices, Work, text,
};
use assay_reference::{Completion, Memory, Scalar, Settings, Stop};
use std::collections::BTreeSet;

const SIDE: usize = 8;
const COLOURS: usize = 0;
const WORDS: usize = 2;
const DEPTHS: usize = 3;

const HEADER: &str = "OpCapability Shader | OpCapability Geometry | OpCapability Tessellation
    OpCapability ClipDistance | OpCapability DerivativeControl | OpCapability DemoteToHelperInvocation
    OpCapability GroupNonUniformQuad | OpCapability GroupNonUniformBallot | OpCapability Float64
    OpCapability Float16 | OpCapability StorageInputOutput16
    OpCapability MeshShadingEXT | OpCapability FragmentBarycentricKHR | OpExtension \"SPV_EXT_mesh_shader\"
    OpExtension \"SPV_KHR_fragment_shader_barycentric\" | OpMemoryModel Logical GLSL450";

const DECORATIONS: &str = "OpDecorate %words ArrayStride 4 | OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0 | OpDecorate %a DescriptorSet 0 | OpDecorate %a Binding 0";

const SCALARS: &str = "%void = OpTypeVoid | %action = OpTypeFunction %void | %bool = OpTypeBool
    %uint = OpTypeInt 32 0 | %float = OpTypeFloat 32 | %double = OpTypeFloat 64";

const TYPES: &str = "%vec2 = OpTypeVector %float 2 | %vec3 = OpTypeVector %float 3
    %vec4 = OpTypeVector %float 4 | %uvec3 = OpTypeVector %uint 3 | %uvec4 = OpTypeVector %uint 4
    %floats = OpTypeArray %float %c3 | %vec4s = OpTypeArray %vec4 %c3 | %true = OpConstantTrue %bool
    %words = OpTypeRuntimeArray %uint | %block = OpTypeStruct %words | %word = OpTypePointer StorageBuffer %uint
    %buffer = OpTypePointer StorageBuffer %block | %a = OpVariable %buffer StorageBuffer
    %in_float = OpTypePointer Input %float | %in_vec4 = OpTypePointer Input %vec4
    %out_float = OpTypePointer Output %float | %out_vec4 = OpTypePointer Output %vec4";

const PLACES_IT: &str = "%at = Input %vec4 Location 0 | %given = Input %float Location 1
    %position = Output %vec4 BuiltIn Position | %p = OpLoad %vec4 %at | OpStore %position %p
    %v = OpLoad %float %given";

const HANDS_IT_ON: &str = "%out = Output %float Location 0 | OpStore %out %v";

const FRAGMENT: &str = "MODE OriginUpperLeft | %colour = Output %float Location 0
    %coord = Input %vec4 BuiltIn FragCoord";

/// `%x` and `%y` are the pixel's centre.
const CENTRE: &str = "%xyzw = OpLoad %vec4 %coord | %x = OpCompositeExtract %float %xyzw 0
    %y = OpCompositeExtract %float %xyzw 1";

/// In pixels. It covers 28 of them, and no centre is near an edge.
const TRIANGLE: [[f32; 2]; 3] = [[0.0, 0.0], [7.5, 0.0], [0.0, 7.5]];
const WHOLE_FRAME: [[f32; 2]; 3] = [[-8.0, -8.0], [32.0, -8.0], [-8.0, 32.0]];

fn module(model: &str, body: &str) -> assay_ir::Checked {
    let [mut modes, mut decorations, mut globals, mut code, mut listed]: [String; 5] =
        Default::default();
    for line in instructions(body) {
        match line.splitn(5, ' ').collect::<Vec<_>>()[..] {
            ["MODE", ..] => modes += &format!("OpExecutionMode %main {} |", &line[5..]),
            ["OpDecorate", ..] => decorations += &format!("{line} |"),
            [
                name,
                "=",
                class @ ("Input" | "Output" | "TaskPayloadWorkgroupEXT"),
                ty,
                ref own @ ..,
            ] => {
                globals += &format!(
                    "{name}_p = OpTypePointer {class} {ty} | {name} = OpVariable {name}_p {class} |"
                );
                for each in own.iter().flat_map(|own| own.split(',')) {
                    decorations += &format!("OpDecorate {name} {each} |");
                }
                listed += &format!(" {name}");
            }
            [_, "=", op, ..] if op.starts_with("OpType") || op.starts_with("OpConstant") => {
                globals += &format!("{line} |")
            }
            _ => code += &format!("{line} |"),
        }
    }
    let is_ended = code.rsplit('|').nth(1).is_some_and(|last| last.starts_with("OpEmitMeshTasks"));
    let end = if is_ended { "" } else { "OpReturn" };
    let text = format!(
        "{HEADER} | OpEntryPoint {model} %main \"main\" %a{listed} | {modes} {DECORATIONS} | {decorations}
        {SCALARS} | CONSTANTS | {TYPES} | {globals} %main = OpFunction %void None %action | %entry = OpLabel
        {code} {end} | OpFunctionEnd"
    );
    let constants = BTreeSet::from_iter(text.split([' ', '|', '\n']).filter_map(|word| {
        let (name, number) = word.split_at_checked(2)?;
        let ty = [("%c", "%uint"), ("%f", "%float")].iter().find(|it| it.0 == name)?.1;
        number.parse::<f32>().ok().map(|_| format!("{word} = OpConstant {ty} {number} |"))
    }));
    let text = text.replace("CONSTANTS", &String::from_iter(constants));
    let text = Vec::from_iter(instructions(&text)).join("\n");
    let read = text::assemble(&text, Version::LATEST).and_then(|words| assay_ir::read(&words));
    // What runs has been through the writer too.
    read.and_then(|module| assay_ir::read(&assay_ir::write(&module)))
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[derive(Clone)]
struct Test {
    /// Each with its execution model.
    stages: Vec<(&'static str, String)>,
    draw: Draw,
    /// Clip coordinates, and the float.
    vertices: Vec<[f32; 5]>,
    stored_depth: Vec<u8>,
}

struct Picture {
    completion: Completion,
    memory: Memory,
}

/// A list of triangles, with corners in pixels. Vertex `i` has `i`, and hands it on at location 0.
fn draw(corners: &[[f32; 2]], fragment: &str) -> Test {
    let mut vertices = Vertices::new(Topology::Triangles, corners.len() as u32);
    for (location, format, offset) in [(0, "R32G32B32A32_SFLOAT", 0), (1, "R32_SFLOAT", 16)] {
        let mut attribute = Attribute::new(location, 1, format.parse().unwrap());
        (attribute.offset, attribute.stride) = (offset, 20);
        vertices.attributes.push(attribute);
    }
    let mut draw = Draw::new([SIDE as u32; 2], Primitives::Vertices(vertices));
    draw.colours.push(ColourAttachment::new(0, draw.image(COLOURS, "R32_SFLOAT".parse().unwrap())));
    let clip = |(index, [x, y]): (usize, &[f32; 2])| {
        [x / 4.0 - 1.0, y / 4.0 - 1.0, 0.0, 1.0, index as f32]
    };
    Test {
        stages: vec![
            ("Vertex", format!("{PLACES_IT} | {HANDS_IT_ON}")),
            ("Fragment", format!("{FRAGMENT} | {fragment}")),
        ],
        draw,
        vertices: corners.iter().enumerate().map(clip).collect(),
        stored_depth: Vec::new(),
    }
}

/// A fragment stage that shows the input at location 0.
fn showing(decorations: &str) -> String {
    format!(
        "%in = Input %float Location 0{decorations} | %v = OpLoad %float %in | OpStore %colour %v"
    )
}

impl Test {
    /// What the vertex stage does besides giving its position. `%v` is the vertex's float.
    fn vertex(mut self, body: &str) -> Self {
        self.stages[0].1 = format!("{PLACES_IT} | {body}");
        self
    }

    /// Adds a stage just before the fragments.
    fn then(mut self, model: &'static str, body: &str) -> Self {
        self.stages.insert(self.stages.len() - 1, (model, body.into()));
        self
    }

    fn topology(mut self, topology: Topology) -> Self {
        self.draw.vertices_mut().unwrap().topology = topology;
        self
    }

    fn values(mut self, values: &[f32]) -> Self {
        self.vertices.iter_mut().zip(values).for_each(|(vertex, value)| vertex[4] = *value);
        self
    }

    fn depths(mut self, depths: &[f32]) -> Self {
        self.vertices.iter_mut().zip(depths).for_each(|(vertex, depth)| vertex[2] = *depth);
        self
    }

    fn try_run(&self) -> Result<Picture, Stop> {
        let modules = Vec::from_iter(self.stages.iter().map(|(model, body)| module(model, body)));
        let mut pipeline = Pipeline::new(Stage::new(0, "main"));
        (1..modules.len()).for_each(|index| pipeline.push(Stage::new(index, "main")));
        let mut run = Run::new(pipeline, Work::Draw(Box::new(self.draw.clone())));
        run.bindings.descriptors.push(Descriptor::storage(0, WORDS));
        let bytes = |floats: &[f32]| floats.iter().flat_map(|it| it.to_le_bytes()).collect();
        let mut memory = Memory::owning(Resources::new(vec![
            bytes(&[-1.0; SIDE * SIDE]),
            bytes(self.vertices.as_flattened()),
            vec![0; 4 * SIDE * SIDE],
            self.stored_depth.repeat(SIDE * SIDE),
        ]));
        let mut features = Features::everything(Environment::Vulkan);
        features.images.sub_pixel_bits = 4;
        let (modules, settings) = (Vec::from_iter(&modules), Settings::new(&features));
        let completion = assay_reference::run_stages(&modules, &run, &mut memory, &settings)?;
        Ok(Picture { completion, memory })
    }

    /// A draw with no doubt about it.
    #[track_caller]
    fn run(&self) -> Picture {
        let picture = self.try_run().unwrap();
        assert!(picture.completion.doubt.is_none(), "{}", picture.completion.doubt.unwrap());
        picture
    }

    #[track_caller]
    fn is_in_doubt(&self, words: &str) {
        let doubt = self.try_run().unwrap().completion.doubt.expect("a doubt").to_string();
        assert!(doubt.contains(words), "{doubt}");
    }

    #[track_caller]
    fn stops(&self, words: &str) {
        let stop = self.try_run().err().expect("the draw stops").to_string();
        assert!(stop.contains(words), "{stop}");
    }
}

impl Picture {
    fn pixel(&self, x: usize, y: usize) -> Scalar {
        self.memory.load(COLOURS, 4 * (y * SIDE + x), ScalarType::F32)
    }

    fn word(&self, index: usize) -> Scalar {
        self.memory.load(WORDS, 4 * index, ScalarType::U32)
    }

    #[track_caller]
    fn allows(&self, [x, y]: [usize; 2], allowed: &[f32], refused: &[f32]) {
        let pixel = self.pixel(x, y);
        let admits = |value: &f32| pixel.admits(ScalarType::F32, value.to_bits().into());
        assert!(allowed.iter().all(admits) && !refused.iter().any(admits), "{pixel:?}");
    }

    /// The first rows. A pixel is `.` if it is untouched, `?` if it may be, `!` if it is unchecked,
    /// `~` if it is any other set, or else its digit.
    #[track_caller]
    fn shows(&self, expected: &str) {
        let letter = |pixel: Scalar| match f32::from_bits(pixel.bits() as u32) {
            _ if pixel.is_unbounded() => '!',
            -1.0 if pixel.is_exact() => '.',
            _ if pixel.admits(ScalarType::F32, (-1f32).to_bits().into()) => '?',
            value if pixel.members(ScalarType::F32, 2).is_some() => (b'0' + value as u8) as char,
            _ => '~',
        };
        let row = |y| String::from_iter((0..SIDE).map(|x| letter(self.pixel(x, y))));
        assert_eq!(Vec::from_iter((0..expected.split(' ').count()).map(row)).join(" "), expected);
    }
}
