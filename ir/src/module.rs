//! A module: SSA over control-flow graphs, with every value in one arena.

use crate::{
    Arena, Decorations, Def, Environment, Function, FunctionId, ScalarType, Type, TypeId, Types,
    Value, ValueId, Version,
};
use spirv::{
    AddressingModel, Capability, ExecutionModel, FPFastMathMode, MemoryModel, StorageClass,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops,
};

/// Constants and global variables are listed nowhere: the writer emits those that are used.
#[derive(Clone, Debug)]
pub struct Module {
    pub version: Version,
    pub capabilities: BTreeSet<Capability>,
    pub extensions: BTreeSet<String>,
    pub addressing: AddressingModel,
    pub memory_model: MemoryModel,
    pub entry_points: Vec<EntryPoint>,
    /// Lines, functions and their variables are described in `NonSemantic.Shader.DebugInfo.100`.
    pub has_debug_info: bool,
    pub types: Types,
    pub values: Arena<Value>,
    pub functions: Arena<Function>,
    /// By the function of a graphics entry point: the inputs and outputs that it lists. They stay
    /// even if it does not use them, since another stage may have to match them.
    pub varyings: BTreeMap<FunctionId, Vec<ValueId>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EntryPoint {
    pub name: String,
    pub stage: PipelineStage,
    pub function: FunctionId,
    pub local_size: LocalSize,
    pub modes: Vec<ExecutionMode>,
}

/// The execution models that we know. Those of a draw are in the order in which they execute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum PipelineStage {
    Compute,
    Kernel,
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Task,
    Mesh,
    Fragment,
}

impl PipelineStage {
    const ALL: [Self; 9] = [
        Self::Compute,
        Self::Kernel,
        Self::Vertex,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Geometry,
        Self::Task,
        Self::Mesh,
        Self::Fragment,
    ];

    pub fn from_model(model: ExecutionModel) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.model() == model)
    }

    pub fn model(self) -> ExecutionModel {
        match self {
            Self::Compute => ExecutionModel::GLCompute,
            Self::Kernel => ExecutionModel::Kernel,
            Self::Vertex => ExecutionModel::Vertex,
            Self::TessellationControl => ExecutionModel::TessellationControl,
            Self::TessellationEvaluation => ExecutionModel::TessellationEvaluation,
            Self::Geometry => ExecutionModel::Geometry,
            Self::Task => ExecutionModel::TaskEXT,
            Self::Mesh => ExecutionModel::MeshEXT,
            Self::Fragment => ExecutionModel::Fragment,
        }
    }

    pub fn environment(self) -> Environment {
        match self {
            Self::Kernel => Environment::OpenCl,
            _ => Environment::Vulkan,
        }
    }

    /// Whether a draw runs it, and no dispatch does.
    pub fn is_graphics(self) -> bool {
        !matches!(self, Self::Compute | Self::Kernel)
    }

    pub fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Kernel | Self::Task | Self::Mesh)
    }

    /// The stage that a dispatch runs there.
    pub fn dispatched_in(environment: Environment) -> Self {
        match environment {
            Environment::Vulkan => Self::Compute,
            Environment::OpenCl => Self::Kernel,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalSize {
    Fixed([u32; 3]),
    /// `LocalSizeId`: three constants, any of which may be specialized.
    Ids([ValueId; 3]),
    /// A constant vector decorated as the `WorkgroupSize` built-in.
    BuiltIn(ValueId),
    /// A kernel that leaves it to the launch, or a stage that has no workgroups.
    AtLaunch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExecutionMode {
    /// A mode with its literals, such as `ContractionOff` with none or `RoundingModeRTE` with a width.
    Plain(spirv::ExecutionMode, Vec<u32>),
    FastMathDefault(ScalarType, FPFastMathMode),
}

impl EntryPoint {
    /// The literals of a mode, if it is declared.
    pub fn literals(&self, mode: spirv::ExecutionMode) -> Option<&[u32]> {
        self.modes.iter().find_map(|found| match found {
            ExecutionMode::Plain(found, literals) if *found == mode => Some(&literals[..]),
            _ => None,
        })
    }

    /// Whether the mode is declared with exactly these literals.
    pub fn has_mode(&self, mode: spirv::ExecutionMode, literals: &[u32]) -> bool {
        self.modes
            .iter()
            .any(|found| matches!(found, ExecutionMode::Plain(m, l) if *m == mode && l == literals))
    }
}

impl Module {
    pub fn new(environment: Environment, version: Version) -> Self {
        let (addressing, memory_model) = match environment {
            Environment::Vulkan => (AddressingModel::Logical, MemoryModel::GLSL450),
            Environment::OpenCl => (AddressingModel::Physical64, MemoryModel::OpenCL),
        };
        Self {
            version,
            capabilities: BTreeSet::new(),
            extensions: BTreeSet::new(),
            addressing,
            memory_model,
            entry_points: Vec::new(),
            has_debug_info: false,
            types: Types::default(),
            values: Arena::default(),
            functions: Arena::default(),
            varyings: BTreeMap::new(),
        }
    }

    pub fn environment(&self) -> Environment {
        match self.memory_model {
            MemoryModel::OpenCL => Environment::OpenCl,
            _ => Environment::Vulkan,
        }
    }

    pub fn entry_point(&self, name: &str) -> Option<&EntryPoint> {
        self.entry_points.iter().find(|entry| entry.name == name)
    }

    /// Whether its entry points are graphics stages. A module that is read has no others then.
    pub fn is_graphics(&self) -> bool {
        self.entry_points.iter().any(|entry| entry.stage.is_graphics())
    }

    pub fn is_output_variable(&self, value: ValueId) -> bool {
        matches!(self[value].def, Def::Variable { .. })
            && self.types.storage_class(self[value].ty) == Some(StorageClass::Output)
    }

    /// Whether an input or output has an outer array, by vertex or by primitive, which takes no
    /// locations (Vulkan, "Interface Matching").
    pub fn is_arrayed(&self, stage: PipelineStage, variable: ValueId) -> bool {
        use spirv::{
            BuiltIn::*,
            Decoration::{Patch, PerVertexKHR},
        };
        let decorations = &self[variable].decorations;
        let is_input = self.types.storage_class(self[variable].ty) == Some(StorageClass::Input);
        let is_patch_block = matches!(self.types.pointee(self[variable].ty).map(|ty| &self.types[ty]),
    Some(Type::Struct { members, .. }) if members.iter().any(|it| it.decorations.has(Patch)));
        let is_per_vertex = !decorations.has(Patch)
            && !is_patch_block
            && matches!(
                decorations.built_in(),
                None | Some(Position | PointSize | ClipDistance | CullDistance)
            );
        match stage {
            PipelineStage::TessellationControl => is_per_vertex,
            PipelineStage::TessellationEvaluation | PipelineStage::Geometry => {
                is_input && is_per_vertex
            }
            PipelineStage::Mesh => !is_input,
            PipelineStage::Fragment => decorations.has(PerVertexKHR),
            _ => false,
        }
    }

    /// The workgroup size with nothing specialized, unless the launch or an operation gives it.
    pub fn default_local_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        let sides = match &entry.local_size {
            LocalSize::Fixed(size) => return Some(*size),
            LocalSize::AtLaunch => return None,
            LocalSize::Ids(sides) => &sides[..],
            LocalSize::BuiltIn(vector) => &self[*vector].def.operands(),
        };
        let side = |&side: &ValueId| match self[side].def {
            Def::Constant(bits) | Def::SpecConstant(bits) => u32::try_from(bits).ok(),
            _ => None,
        };
        sides.iter().map(side).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// Adds a value. An instruction must then be placed in a block.
    pub fn add(&mut self, ty: TypeId, def: Def) -> ValueId {
        self.values.push(Value::new(ty, def))
    }

    /// Adds a scalar constant. The writer merges equal ones.
    pub fn constant(&mut self, scalar: ScalarType, bits: u64) -> ValueId {
        let ty = self.types.scalar(scalar);
        self.add(ty, Def::Constant(bits & scalar.mask()))
    }

    /// The bits of a scalar constant that cannot be specialized.
    pub fn constant_bits(&self, value: ValueId) -> Option<u64> {
        match self[value].def {
            Def::Constant(bits) => Some(bits),
            Def::Null if matches!(self.shape(value), Some((_, 1))) => Some(0),
            _ => None,
        }
    }

    /// How a message refers to a value: by its name, or else by its id.
    pub(crate) fn describe(&self, value: ValueId) -> String {
        match (&self[value].name, self[value].origin.and_then(|origin| origin.result_id)) {
            (Some(name), _) if !name.is_empty() => format!("{name:?}"),
            (_, Some(id)) => format!("the id {id}"),
            _ => "a value".to_owned(),
        }
    }

    /// The component and count of a scalar or vector value.
    pub fn shape(&self, value: ValueId) -> Option<(ScalarType, u32)> {
        self.types.shape(self[value].ty)
    }
}

impl ops::Index<ValueId> for Module {
    type Output = Value;

    #[inline]
    fn index(&self, value: ValueId) -> &Value {
        &self.values[value]
    }
}

impl ops::IndexMut<ValueId> for Module {
    #[inline]
    fn index_mut(&mut self, value: ValueId) -> &mut Value {
        &mut self.values[value]
    }
}
