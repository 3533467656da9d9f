//! What the stages of a draw hand to each other.
//!
//! A stage is launched over items: vertices, patches, primitives, workgroups or fragments. Each item
//! reads one record and writes another. A record is a list of rows, and a row is the words of the
//! built-ins followed by slots. Stages meet only through the numbers of those slots.

mod ports;
pub mod row;
mod slots;

pub use ports::{Interpolation, Port, Spot, Variable, variables};
pub use slots::{Layout, Slot};

use crate::{Error, Fault, Faults, device::USUAL_WIDTH, shapes::Shapes};
use assay_ir::{
    Draw, Module,
    PipelineStage::{self, *},
    Topology,
    spirv::{ExecutionMode as Mode, StorageClass},
};

/// The vertices or primitives of one record.
const MOST_ROWS: u32 = 1024;

const MOST_PAYLOAD_BYTES: u64 = 64 << 10;

/// The variables of a stage on one side of it, and the record that they are in.
#[derive(Clone, Debug)]
pub struct Side {
    pub variables: Vec<Variable>,
    pub layout: Layout,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub stage: PipelineStage,
    pub inputs: Side,
    pub outputs: Side,
}

impl Side {
    fn new(module: &Module, class: StorageClass) -> Result<Self, Error> {
        Ok(Self { variables: variables(module, class)?, layout: Layout::default() })
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.variables.iter().flat_map(|variable| &variable.ports)
    }

    /// In the order of their declaration.
    fn varyings(&self) -> Vec<Port> {
        self.ports().filter(|port| port.built_in.is_none()).copied().collect()
    }
}

impl Interface {
    /// Whether an item is a workgroup, whose invocations share their outputs.
    pub fn has_shared_outputs(&self) -> bool {
        self.stage == TessellationControl || self.stage.has_workgroups()
    }

    /// The size of its workgroups, where the module does not say.
    pub fn local_size(&self) -> [u32; 3] {
        match self.stage {
            TessellationControl => [self.outputs.layout.vertices as u32, 1, 1],
            _ => [USUAL_WIDTH, 1, 1],
        }
    }
}

/// The interface of each stage of a draw. The modules have been through the passes.
pub fn connect(modules: &[Module], draw: &Draw, faults: Faults) -> Result<Vec<Interface>, Error> {
    let mut interfaces = Vec::<Interface>::new();
    for module in modules {
        let stage = module.entry_points[0].stage;
        let mut inputs = Side::new(module, StorageClass::Input)?;
        let mut outputs = Side::new(module, StorageClass::Output)?;
        match interfaces.last_mut() {
            Some(before) => {
                let by_location =
                    stage == Fragment && faults.has(Fault::PerPrimitiveInputMisplaced);
                [before.outputs.layout, inputs.layout] =
                    slots::pair(before.outputs.varyings(), inputs.varyings(), by_location, faults);
            }
            None => inputs.layout = attributes(&inputs, draw)?,
        }
        if stage == Fragment {
            outputs.layout = colours(&outputs, draw)?;
        }
        interfaces.push(Interface { stage, inputs, outputs });
    }
    for (interface, module) in interfaces.iter_mut().zip(modules) {
        count_rows(interface, module, modules, draw)?;
    }
    Ok(interfaces)
}

fn attributes(inputs: &Side, draw: &Draw) -> Result<Layout, Error> {
    let ports = inputs.varyings();
    if ports.iter().any(|port| port.scalar.bits() != 32) {
        return Err(Error::Unsupported("vertex attributes that are not read as 32 bits".into()));
    }
    let attributes = draw.vertices().into_iter().flat_map(|vertices| &vertices.attributes);
    Ok(slots::by_location(&ports, attributes.map(|attribute| attribute.location)))
}

fn colours(outputs: &Side, draw: &Draw) -> Result<Layout, Error> {
    let ports = outputs.varyings();
    if ports.iter().any(|port| port.scalar.bits() == 64) {
        return Err(Error::Unsupported("colours of 64 bits".into()));
    }
    Ok(slots::by_location(&ports, draw.colours.iter().map(|colour| colour.location)))
}

/// The first literal of a mode of a module's entry point.
pub fn number(module: &Module, mode: Mode) -> Option<u32> {
    module.entry_points[0].literals(mode)?.first().copied()
}

fn count_rows(
    interface: &mut Interface,
    module: &Module,
    pipeline: &[Module],
    draw: &Draw,
) -> Result<(), Error> {
    let has = |mode| module.entry_points[0].literals(mode).is_some();
    let own = |mode| number(module, mode).unwrap_or(0);
    // Either stage of tessellation may have the mode, and both come before a geometry shader.
    let patch = pipeline.iter().find_map(|it| number(it, Mode::OutputVertices)).unwrap_or(0);
    let topology = draw.vertices().map(|vertices| vertices.topology);
    let is_per_vertex = |port: &Port| port.interpolation == Interpolation::PerVertex;
    let rows = match (interface.stage, topology) {
        (TessellationControl, Some(Topology::Patches(points))) => [points, patch, 0],
        (TessellationEvaluation, _) => [patch, 0, 0],
        (Geometry, _) if has(Mode::InputPoints) => [1, own(Mode::OutputVertices), 0],
        (Geometry, _) if has(Mode::Triangles) => [3, own(Mode::OutputVertices), 0],
        (Geometry, _) => [6, own(Mode::OutputVertices), 0],
        (Mesh, _) => [0, own(Mode::OutputVertices), own(Mode::OutputPrimitivesEXT)],
        (Fragment, _) if interface.inputs.ports().any(is_per_vertex) => [3, 0, 0],
        _ => [0; 3],
    };
    if rows.iter().any(|&count| count > MOST_ROWS) {
        return Err(Error::too_large("the vertices or primitives of one invocation"));
    }
    let (inputs, outputs) = (&mut interface.inputs.layout, &mut interface.outputs.layout);
    [inputs.vertices, outputs.vertices, outputs.primitives] = rows.map(|count| count as usize);
    match interface.stage {
        Task => outputs.payload = payload_bytes(pipeline)?,
        Mesh => inputs.payload = payload_bytes(pipeline)?,
        _ => {}
    }
    Ok(())
}

fn payload_bytes(pipeline: &[Module]) -> Result<usize, Error> {
    let mut most = 0;
    for module in pipeline {
        let shapes = Shapes::new(module, USUAL_WIDTH);
        let is_payload =
            |&ty: &_| module.types.storage_class(ty) == Some(StorageClass::TaskPayloadWorkgroupEXT);
        let pointers = module.types.iter().map(|(ty, _)| ty).filter(is_payload);
        let sizes = pointers.filter_map(|ty| module.types.pointee(ty)).map(|ty| shapes.size(ty));
        most = sizes.fold(most, u64::max);
    }
    match most {
        ..=MOST_PAYLOAD_BYTES => Ok(most as usize),
        _ => Err(Error::too_large("a task's payload")),
    }
}
