//! The back end: from the IR to a machine program for one launch. Calls that are left are expanded
//! in place.

mod atomic;
mod built_ins;
mod control;
mod image;
mod matrix;
mod memory;
mod narrowing;
mod placement;
mod print;
mod scratch;
mod stage;
mod subgroup;

pub use placement::{is_block, is_by_value};

use crate::{
    Error, Faults,
    device::Geometry,
    float_modes::FloatModes,
    interface::Interface,
    machine::{Binding, Block, Footprint, Operand, Program, TextureDescriptor},
    registers,
    select::{Emitter, Parts, Site, constant_parts},
    shapes::Shapes,
};
use assay_ir::{Effect, Family, Inst, Module, Op, Run, ValueId, layout::MatrixLayout};
use built_ins::Ids;
use narrowing::Narrowing;
use smallvec::SmallVec;
use stage::Records;

/// A value in registers.
#[derive(Clone, Default)]
struct Lowered {
    parts: Parts,
    /// For a pointer, how the matrices that it leads to are stored.
    matrix: Option<MatrixLayout>,
}

impl From<Parts> for Lowered {
    fn from(parts: Parts) -> Self {
        Self { parts, matrix: None }
    }
}

impl From<Operand> for Lowered {
    fn from(operand: Operand) -> Self {
        Parts::from_elem(operand, 1).into()
    }
}

/// What does not change while code is emitted.
struct Unit<'a> {
    module: &'a Module,
    run: &'a Run,
    faults: Faults,
    geometry: Geometry,
    shapes: Shapes,
    modes: FloatModes,
    narrowing: Narrowing,
    emitter: Emitter,
}

struct Backend<'a> {
    unit: &'a Unit<'a>,
    ids: Ids,
    /// Set in a draw.
    records: Option<Records<'a>>,
    values: Vec<Option<Lowered>>,
    code: control::Code,
    footprint: Footprint,
    globals: Vec<u8>,
    bindings: Vec<Binding>,
    textures: Vec<TextureDescriptor>,
    strings: Vec<Vec<u8>>,
}

/// The module has been through the passes, so it has one entry point and nothing to specialise.
/// A stage of a draw has an `interface`.
pub fn emit(
    module: &Module,
    run: &Run,
    interface: Option<&Interface>,
    faults: Faults,
) -> Result<Program, Error> {
    let geometry =
        Geometry::new(module, run, interface.map(Interface::local_size).or(run.local()))?;
    let (shapes, modes) = (Shapes::new(module, geometry.width), FloatModes::new(module));
    let (narrowing, emitter) = (Narrowing::new(module, &modes, faults), Emitter::default());
    let unit = Unit { module, run, faults, geometry, shapes, modes, narrowing, emitter };
    let ids = Ids::new(&unit);
    let mut backend = Backend {
        unit: &unit,
        ids,
        records: interface.map(|interface| Records::new(&unit, ids, interface)),
        values: vec![None; module.values.len()],
        code: control::Code::default(),
        footprint: Footprint::default(),
        globals: Vec::new(),
        bindings: Vec::new(),
        textures: Vec::new(),
        strings: Vec::new(),
    };
    let arguments = backend.place_variables()?;
    backend.expand(module.entry_points[0].function, arguments)?;
    backend.export()?;
    let addresses = backend.place_addressed_buffers();
    let Backend { code, footprint, globals, bindings, textures, strings, .. } = backend;
    let mut blocks: Vec<Block> = code.finish(&unit.emitter);
    let mut registers = unit.emitter.registers();
    registers.vector = registers::allocate(&mut blocks, registers.vector);
    Ok(Program {
        blocks,
        registers,
        geometry,
        footprint,
        globals,
        bindings,
        textures,
        strings,
        addresses,
    })
}

impl Backend<'_> {
    /// The registers of a value that has been lowered, or the bits of a constant.
    fn lowered(&self, value: ValueId) -> Result<Lowered, Error> {
        if let Some(known) = &self.values[value.index()] {
            return Ok(known.clone());
        }
        let variable = |value: ValueId| match &self.values[value.index()] {
            Some(known) => Ok(known.parts.clone()),
            None => Err(Error::Crashed("a value is used before it is defined".into())),
        };
        Ok(constant_parts(self.unit.module, &self.unit.shapes, value, &variable)?.into())
    }

    fn instruction(&mut self, value: ValueId, inst: &Inst) -> Result<Lowered, Error> {
        let Unit { module, shapes, modes, emitter, faults, .. } = self.unit;
        let operands = inst.args.iter().map(|&arg| self.lowered(arg).map(|lowered| lowered.parts));
        let args = &operands.collect::<Result<SmallVec<[_; 4]>, _>>()?;
        let site = Site {
            emitter,
            module,
            shapes,
            modes,
            faults: *faults,
            value: &module[value],
            inst,
            args,
        };
        let parts = match inst.op.row().family {
            Family::Memory if inst.op == Op::ClPrintf => self.print(site)?,
            Family::Memory => return self.memory(site),
            Family::Composite if inst.op == Op::CopyObject => return self.lowered(inst.args[0]),
            Family::Image => self.image(value, site)?,
            Family::Conversion if self.unit.narrowing.has_absorbed(value) => args[0].clone(),
            Family::Atomic => self.atomic(site)?,
            Family::Barrier => self.barrier(site),
            Family::Subgroup => self.group(site)?,
            Family::Derivative => self.derivative(site)?,
            Family::Stage => self.stage_operation(site)?,
            Family::Matrix => self.matrix(site)?,
            Family::Conversion if memory::moves_halves(inst.op) => self.vector_access(site)?,
            Family::Floating if inst.op.row().effect == Effect::Writes => {
                self.with_second_result(site)?
            }
            _ => site.select()?,
        };
        Ok(parts.into())
    }
}
