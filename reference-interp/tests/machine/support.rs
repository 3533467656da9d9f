//! Builds small modules from the assembly of one function body.
//!
//! `|` parts instructions, and `%c7` is the 32-bit constant 7. `%a` and `%b` are buffers of words,
//! and `%shared` is workgroup memory. `%p = AT %a %i` points to a word of one, `%x = GET %a %i`
//! loads it, and `PUT %a %i %x` stores it. `%i` is the local index and `%g` the global id.

use assay_ir::{
    Argument, Descriptor, Environment, Features, Region, Resources, Run, ScalarType, Version, text,
};
use assay_reference::{
    Atomics, Completion, Lanes, Memory, RecordFault, Robustness, Scalar, Settings, Stop, Traced,
    UndefinedBehaviour,
};
use std::collections::BTreeSet;

pub const WORDS: usize = 64;

const TYPES: &str = "%void = OpTypeVoid | %action = OpTypeFunction %void | %bool = OpTypeBool
    %uint = OpTypeInt 32 0 | %ulong = OpTypeInt 64 0 | %uchar = OpTypeInt 8 0 | %float = OpTypeFloat 32
    %uint3 = OpTypeVector %uint 3 | %uint4 = OpTypeVector %uint 4 | %true = OpConstantTrue %bool
    %own = OpTypePointer Function %uint | %in_shared = OpTypePointer Workgroup %uint
    %in_uint = OpTypePointer Input %uint | %undef = OpUndef %uint";

const SHADER_DECORATIONS: &str = "OpDecorate %words ArrayStride 4 | OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0 | OpDecorate %a DescriptorSet 0 | OpDecorate %a Binding 0
    OpDecorate %b DescriptorSet 0 | OpDecorate %b Binding 1 | OpDecorate %index BuiltIn LocalInvocationIndex
    OpDecorate %global BuiltIn GlobalInvocationId";

const SHADER_GLOBALS: &str = "%words = OpTypeRuntimeArray %uint | %block = OpTypeStruct %words
    %buffer = OpTypePointer StorageBuffer %block | %in_buffer = OpTypePointer StorageBuffer %uint
    %a = OpVariable %buffer StorageBuffer | %b = OpVariable %buffer StorageBuffer
    %ids = OpTypePointer Input %uint3 | %global = OpVariable %ids Input | %index = OpVariable %in_uint Input";

const SHADER_START: &str = "%i = OpLoad %uint %index | %gid = OpLoad %uint3 %global | %g = OpCompositeExtract %uint %gid 0";

const KERNEL_DECORATIONS: &str =
    "OpDecorate %local BuiltIn LocalInvocationId | OpDecorate %global BuiltIn GlobalInvocationId";

const KERNEL_GLOBALS: &str =
    "%in_buffer = OpTypePointer CrossWorkgroup %uint | %ulong3 = OpTypeVector %ulong 3
    %kernel = OpTypeFunction %void %in_buffer %in_buffer | %ids = OpTypePointer Input %ulong3
    %global = OpVariable %ids Input | %local = OpVariable %ids Input";

const KERNEL_START: &str = "%lid = OpLoad %ulong3 %local | %lx = OpCompositeExtract %ulong %lid 0 | %i = OpUConvert %uint %lx
    %gid = OpLoad %ulong3 %global | %gx = OpCompositeExtract %ulong %gid 0 | %g = OpUConvert %uint %gx";

#[derive(Clone)]
pub struct Test {
    environment: Environment,
    body: String,
    sections: Vec<String>,
    local: [u32; 3],
    memory_model: &'static str,
    pub run: Run,
    pub buffers: Vec<Vec<u8>>,
    pub lanes: Lanes<'static>,
    pub fuel: u64,
    pub schedule: u32,
    pub threads: usize,
    pub robust: Robustness,
    pub trace: Traced,
    pub assumed: BTreeSet<assay_ir::Assumption>,
}

pub struct Outcome {
    pub completion: Completion,
    pub memory: Memory,
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.resize(bytes.len().max(4 * WORDS), 0);
    bytes
}

pub fn shader(invocations: u32, body: &str) -> Test {
    let mut run = Run::compute(0, "main", [1; 3]);
    run.bindings.descriptors = vec![Descriptor::storage(0, 0), Descriptor::storage(1, 1)];
    Test {
        environment: Environment::Vulkan,
        body: body.into(),
        sections: Vec::new(),
        local: [invocations, 1, 1],
        memory_model: "Logical GLSL450",
        run,
        buffers: vec![bytes(&[]); 2],
        lanes: Lanes::Assumed(4),
        fuel: 1_000_000,
        schedule: 0,
        threads: 1,
        robust: Robustness::Off,
        trace: Traced::Off,
        assumed: BTreeSet::new(),
    }
}

pub fn kernel(invocations: u32, body: &str) -> Test {
    let arguments = vec![Argument::Buffer(0), Argument::Buffer(1)];
    let mut run = Run::compute(0, "main", [1; 3]);
    run.bindings.arguments = arguments;
    Test {
        environment: Environment::OpenCl,
        memory_model: "Physical64 OpenCL",
        run,
        ..shader(invocations, body)
    }
}

impl Test {
    /// Adds modes, decorations, declarations or whole functions, each to its own section.
    pub fn with(mut self, text: &str) -> Self {
        self.sections.extend(instructions(text).map(String::from));
        self
    }

    pub fn input(mut self, words: &[u32]) -> Self {
        self.buffers[0] = bytes(words);
        self
    }

    pub fn groups(mut self, count: u32) -> Self {
        self.run.set_groups([count, 1, 1]);
        self
    }

    pub fn local(self, local: [u32; 3]) -> Self {
        Self { local, ..self }
    }

    pub fn model(self, memory_model: &'static str) -> Self {
        Self { memory_model, ..self }
    }

    pub fn words(&self) -> Vec<u32> {
        let text = self.text();
        text::assemble(&text, Version::LATEST).unwrap_or_else(|error| panic!("{error}\n{text}"))
    }

    pub fn try_with(&self, atomics: Atomics) -> Result<Outcome, Stop> {
        let module = assay_ir::read(&self.words())
            .unwrap_or_else(|error| panic!("{error}\n{}", self.text()));
        self.try_module(&module, atomics)
    }

    pub fn try_module(
        &self,
        module: &assay_ir::Checked,
        atomics: Atomics,
    ) -> Result<Outcome, Stop> {
        let mut features = Features::everything(self.environment);
        features.assumed.clone_from(&self.assumed);
        let Self { lanes, fuel, schedule, threads, robust, trace, .. } = *self;
        let settings = Settings {
            lanes,
            fuel,
            schedule,
            threads,
            atomics,
            trace,
            robust_buffers: robust,
            ..Settings::new(&features)
        };
        let mut memory = Memory::owning(Resources::new(self.buffers.clone()));
        let completion = assay_reference::run(module, &self.run, &mut memory, &settings)?;
        Ok(Outcome { completion, memory })
    }

    /// A run with no doubt about it.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        let outcome = self.try_with(Atomics::Open).unwrap();
        assert!(outcome.completion.doubt.is_none(), "{}", outcome.completion.doubt.unwrap());
        outcome
    }

    #[track_caller]
    pub fn doubt(&self) -> assay_reference::DoubtKind {
        self.try_with(Atomics::Open).unwrap().completion.doubt.expect("a doubt").kind
    }

    #[track_caller]
    pub fn stop(&self) -> Stop {
        self.try_with(Atomics::Open).err().expect("the run stops")
    }

    #[track_caller]
    pub fn undefined(&self, rule: &str) -> UndefinedBehaviour {
        match self.stop() {
            Stop::Undefined(behaviour) if behaviour.rule.contains(rule) => *behaviour,
            stop => panic!("{stop}"),
        }
    }

    /// Replays a target's run that left `a` and `b`, where `b` records the results of atomics.
    #[track_caller]
    pub fn replay(&self, a: &[u32], b: &[u32]) -> Result<Outcome, RecordFault> {
        let buffers = [bytes(a), bytes(b)];
        let records = [Region { buffer: 1, offset: 0, length: buffers[1].len() }];
        match self.try_with(Atomics::Observed { buffers: &buffers, records: &records }) {
            Ok(Outcome { completion: Completion { doubt: Some(doubt), .. }, .. }) => {
                panic!("{doubt}")
            }
            Ok(outcome) => Ok(outcome),
            Err(Stop::IllegalRecord(record)) => Err(record.kind),
            Err(stop) => panic!("{stop}"),
        }
    }

    fn text(&self) -> String {
        let is_kernel = self.environment == Environment::OpenCl;
        let [model, decorations, globals, signature, start] = match is_kernel {
            false => ["GLCompute", SHADER_DECORATIONS, SHADER_GLOBALS, "%action", SHADER_START],
            true => [
                "Kernel",
                KERNEL_DECORATIONS,
                KERNEL_GLOBALS,
                "%kernel | %a = OpFunctionParameter %in_buffer | %b = OpFunctionParameter %in_buffer",
                KERNEL_START,
            ],
        };
        let functions = self
            .sections
            .iter()
            .position(|line| line.contains("OpFunction "))
            .unwrap_or(self.sections.len());
        let (declared, functions) = self.sections.split_at(functions);
        let (modes, rest): (Vec<_>, Vec<_>) = declared
            .iter()
            .map(String::as_str)
            .partition(|line| line.starts_with("OpExecutionMode"));
        let (own_decorations, own_globals): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|line| line.contains("Decorate"));
        let (variables, body): (Vec<_>, Vec<_>) =
            instructions(&self.body).partition(|line| line.contains("OpVariable"));
        let globals = format!(
            "{globals} | %row = OpTypeArray %uint %c64 | %to_row = OpTypePointer Workgroup %row
            %shared = OpVariable %to_row Workgroup | {}",
            own_globals.join("|")
        );
        let code = [
            &format!("%main = OpFunction %void None {signature} | %entry = OpLabel"),
            &variables.join("|"),
            start,
            &body.join("|"),
            "OpReturn | OpFunctionEnd",
            &functions.join("|"),
        ]
        .join("|");
        let interface: Vec<_> = instructions(&globals)
            .filter(|line| line.contains("Variable"))
            .filter_map(|line| line.split(' ').next())
            .collect();
        let [x, y, z] = self.local;
        let set = if is_kernel { "OpenCL.std" } else { "GLSL.std.450" };
        let text = format!(
            "%std = OpExtInstImport \"{set}\" | OpMemoryModel {} | OpEntryPoint {model} %main \"main\" {}
            OpExecutionMode %main LocalSize {x} {y} {z} | {} | {decorations} | {} | {TYPES} | CONSTANTS | {globals} | {code}",
            self.memory_model, interface.join(" "), modes.join("|"), own_decorations.join("|"),
        );
        let numbers: BTreeSet<u32> = text
            .split([' ', '|', '\n'])
            .filter_map(|word| word.strip_prefix("%c")?.parse().ok())
            .chain([0])
            .collect();
        let constants: Vec<_> = numbers
            .iter()
            .map(|number| format!("%c{number} = OpConstant %uint {number}"))
            .collect();
        let text = text.replace("CONSTANTS", &constants.join("|"));
        let lines =
            instructions(&text).enumerate().map(|(number, line)| expand(number, line, is_kernel));
        self.requirements() + &lines.collect::<String>()
    }

    /// Every capability that goes with the memory model, and every extension.
    fn requirements(&self) -> String {
        let features = Features::everything(self.environment);
        let capabilities =
            features.capabilities.iter().map(|capability| format!("OpCapability {capability:?}\n"));
        let capabilities = capabilities.filter(|line| {
            let needs_model =
                line.contains("VulkanMemoryModel") || line.contains("CooperativeMatrix");
            self.memory_model.ends_with("Vulkan") || !needs_model
        });
        capabilities
            .chain(
                features
                    .extensions
                    .iter()
                    .map(|extension| format!("OpExtension \"{extension}\"\n")),
            )
            .collect()
    }
}

pub fn instructions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('|')).map(str::trim).filter(|line| !line.is_empty())
}

fn expand(number: usize, line: &str, is_kernel: bool) -> String {
    let at = |array: &str, index: &str| match array {
        "%shared" => format!("OpAccessChain %in_shared %shared {index}"),
        _ if is_kernel => format!("OpInBoundsPtrAccessChain %in_buffer {array} {index}"),
        _ => format!("OpAccessChain %in_buffer {array} %c0 {index}"),
    };
    match line.split(' ').collect::<Vec<_>>()[..] {
        [to, "=", "AT", array, index] => format!("{to} = {}\n", at(array, index)),
        [to, "=", "GET", array, index] => {
            format!("%at{number} = {}\n{to} = OpLoad %uint %at{number}\n", at(array, index))
        }
        ["PUT", array, index, value] => {
            format!("%at{number} = {}\nOpStore %at{number} {value}\n", at(array, index))
        }
        _ => format!("{}\n", line.replace('+', "|")),
    }
}

/// `then` runs if `condition` holds. `name` keeps the labels apart.
pub fn when(name: &str, condition: &str, then: &str) -> String {
    format!(
        "%{name} = {condition} | OpSelectionMerge %{name}_end None | OpBranchConditional %{name} %{name}_yes %{name}_end
        %{name}_yes = OpLabel | {then} | OpBranch %{name}_end | %{name}_end = OpLabel"
    )
}

/// `body` runs with `%n` counting from 0 up to `count`. It may leave for `%again` or `%done`.
pub fn repeat(count: &str, body: &str) -> String {
    format!(
        "OpBranch %before | %before = OpLabel | OpBranch %head | %head = OpLabel | %n = OpPhi %uint %c0 %before %next %again
        %more = OpULessThan %bool %n {count} | OpLoopMerge %done %again None | OpBranchConditional %more %body %done
        %body = OpLabel | {body} | OpBranch %again
        %again = OpLabel | %next = OpIAdd %uint %n %c1 | OpBranch %head | %done = OpLabel"
    )
}

impl Outcome {
    pub fn word(&self, buffer: usize, index: usize) -> Scalar {
        self.memory.load(buffer, 4 * index, ScalarType::U32)
    }

    /// The first words of `%b`, each as its one value, `poison`, `any` or `some`.
    #[track_caller]
    pub fn gives(&self, expected: &str) {
        self.leaves(1, expected);
    }

    #[track_caller]
    pub fn leaves(&self, buffer: usize, expected: &str) {
        let shown = (0..expected.split(' ').count()).map(|index| match self.word(buffer, index) {
            word if word.is_exact() => word.bits().to_string(),
            word if word.is_poison() => "poison".into(),
            word if word.is_unbounded() => "any".into(),
            _ => "some".into(),
        });
        assert_eq!(shown.collect::<Vec<String>>().join(" "), expected);
    }
}
