//! The built-ins that no record holds, and the subgroup masks, from the three ids that the hardware gives.

use super::{Backend, Unit};
use crate::{
    Error, Fault,
    alu::IntegerOp,
    device::USUAL_WIDTH,
    interface::row,
    machine::{Action, Operand, SystemValue},
    select::Parts,
};
use assay_ir::{Environment, PipelineStage, ScalarType, spirv::BuiltIn};
use smallvec::smallvec;

#[derive(Clone, Copy)]
pub struct Ids {
    pub lane: Operand,
    pub subgroup: Operand,
    /// Counts through the lanes of one subgroup after another.
    pub slot: Operand,
}

impl Ids {
    pub fn new(unit: &Unit) -> Self {
        let emitter = &unit.emitter;
        let lane = emitter.emit(Action::System(SystemValue::Lane), true, &[]);
        let subgroup = emitter.emit(Action::System(SystemValue::Subgroup), false, &[]);
        let slot = emitter.wide().mul_add(subgroup, u64::from(unit.geometry.width), lane);
        Self { lane, subgroup, slot }
    }
}

fn constants<const N: usize>(values: [u32; N]) -> Parts {
    values.iter().map(|&value| u64::from(value).into()).collect()
}

impl Backend<'_> {
    pub(super) fn built_in(&self, built_in: BuiltIn, scalar: ScalarType) -> Result<Parts, Error> {
        use BuiltIn::*;
        let Unit { emitter, geometry, faults, .. } = self.unit;
        let (wide, local) = (emitter.wide(), geometry.local.map(u64::from));
        let global_size = [0, 1, 2].map(|axis| local[axis] * u64::from(geometry.groups[axis]));
        let mut parts = match built_in {
            LocalInvocationId => self.local_id().into_iter().collect(),
            LocalInvocationIndex => smallvec![self.local_index()],
            WorkgroupId => (0..3).map(|axis| self.workgroup_id(axis)).collect(),
            GlobalInvocationId => self.global_id().into_iter().collect(),
            GlobalLinearId => smallvec![self.flatten(self.global_id(), global_size)],
            NumWorkgroups => constants(geometry.groups),
            WorkgroupSize | EnqueuedWorkgroupSize => constants(geometry.local),
            GlobalSize => global_size.map(Operand::Constant).into_iter().collect(),
            GlobalOffset => constants([0; 3]),
            WorkDim => constants([3]),
            NumSubgroups | NumEnqueuedSubgroups => constants([geometry.subgroups()]),
            SubgroupLocalInvocationId => smallvec![self.ids.lane],
            SubgroupId => smallvec![self.subgroup_id()],
            // A kernel's last subgroup may be smaller.
            SubgroupSize if self.unit.module.environment() == Environment::OpenCl => {
                let before = wide.sub(self.ids.slot, self.ids.lane);
                let left = wide.sub(u64::from(geometry.invocations()).into(), before);
                smallvec![wide.min(left, u64::from(self.subgroup_size()))]
            }
            SubgroupSize | SubgroupMaxSize => constants([self.subgroup_size()]),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                smallvec![self.mask(built_in), Operand::ZERO, Operand::ZERO, Operand::ZERO]
            }
            HelperInvocation => smallvec![self.is_helper()],
            InvocationId if self.is_in(PipelineStage::TessellationControl) => {
                smallvec![self.ids.slot]
            }
            InvocationId => smallvec![self.input_word(row::INVOCATION).unwrap_or(Operand::ZERO)],
            // There is one draw, of one sample.
            DrawIndex | SampleId => constants([0]),
            _ => return Err(Error::Unsupported(format!("the built-in {built_in:?}"))),
        };
        // Local ids are computed in the low half of a pair of 32-bit registers.
        if built_in == LocalInvocationId
            && scalar.bits() == 64
            && faults.has(Fault::LocalId64NotExtended)
        {
            let unwritten = wide.shift_left(Operand::Register(emitter.register(false)), 32);
            parts.iter_mut().for_each(|part| *part = emitter.or(*part, unwritten));
        }
        Ok(parts)
    }

    fn subgroup_size(&self) -> u32 {
        match self.unit.faults.has(Fault::SubgroupSizeModeLost) {
            true => USUAL_WIDTH,
            false => self.unit.geometry.width,
        }
    }

    fn subgroup_id(&self) -> Operand {
        let geometry = &self.unit.geometry;
        let invocations = match self.unit.faults.has(Fault::SubgroupIdFoldedToZero) {
            true => geometry.local[0],
            false => geometry.invocations(),
        };
        if invocations <= geometry.width { Operand::ZERO } else { self.ids.subgroup }
    }

    /// The lanes below the one that runs this, and with `inclusive` that one too.
    pub(super) fn lanes_below(&self, inclusive: bool) -> Operand {
        let wide = self.unit.emitter.wide();
        wide.apply(IntegerOp::LowMask, &[wide.add(self.ids.lane, u64::from(inclusive))])
    }

    pub(super) fn all_lanes(&self) -> u64 {
        (1 << self.unit.geometry.width) - 1
    }

    fn mask(&self, built_in: BuiltIn) -> Operand {
        let emitter = &self.unit.emitter;
        let all = match self.unit.faults.has(Fault::SubgroupMaskHighBits) {
            true => u32::MAX.into(),
            false => self.all_lanes(),
        };
        match built_in {
            BuiltIn::SubgroupLtMask => self.lanes_below(false),
            BuiltIn::SubgroupLeMask => self.lanes_below(true),
            BuiltIn::SubgroupGeMask => emitter.xor(self.lanes_below(false), all),
            BuiltIn::SubgroupGtMask => emitter.xor(self.lanes_below(true), all),
            _ => emitter.wide().shift_left(Operand::ONE, self.ids.lane),
        }
    }

    fn workgroup_id(&self, axis: usize) -> Operand {
        let launched = Action::System(SystemValue::Workgroup { axis });
        (self.input_word(row::WORKGROUP_ID + axis))
            .unwrap_or_else(|| self.unit.emitter.emit(launched, false, &[]))
    }

    fn global_id(&self) -> [Operand; 3] {
        let (local, size) = (self.local_id(), self.unit.geometry.local.map(u64::from));
        [0, 1, 2]
            .map(|at| self.unit.emitter.wide().mul_add(self.workgroup_id(at), size[at], local[at]))
    }

    fn local_index(&self) -> Operand {
        let Unit { emitter, geometry, faults, .. } = self.unit;
        if geometry.square_quads {
            return self.flatten(self.local_id(), geometry.local.map(u64::from));
        }
        let width = match faults.has(Fault::LocalIndexWrongWidth) {
            true => geometry.width.max(USUAL_WIDTH),
            false => geometry.width,
        };
        emitter.wide().mul_add(self.ids.subgroup, u64::from(width), self.ids.lane)
    }

    fn local_id(&self) -> [Operand; 3] {
        let Unit { emitter, geometry, faults, .. } = self.unit;
        let is_static = faults.has(Fault::LocalIdUsesStaticSize);
        let size = if is_static { geometry.declared_local } else { geometry.local }.map(u64::from);
        if !geometry.square_quads {
            return self.unflatten(self.ids.slot, size);
        }
        let Ids { lane, slot, .. } = self.ids;
        let slot = if faults.has(Fault::QuadLayoutIgnoresSubgroup) { lane } else { slot };
        let [x, y, z] =
            self.unflatten(emitter.shift_right(slot, 2), size.map(|side| side.div_ceil(2)));
        let within = |quad, bit| {
            emitter.wide().mul_add(quad, 2, emitter.and(emitter.shift_right(slot, bit), 1))
        };
        [within(x, 0), within(y, 1), z]
    }

    pub(super) fn flatten(&self, [x, y, z]: [Operand; 3], size: [u64; 3]) -> Operand {
        let wide = self.unit.emitter.wide();
        wide.mul_add(wide.mul_add(z, size[1], y), size[0], x)
    }

    fn unflatten(&self, index: Operand, size: [u64; 3]) -> [Operand; 3] {
        let wide = self.unit.emitter.wide();
        let row = wide.div(index, size[0]);
        [wide.rem(index, size[0]), wide.rem(row, size[1]), wide.div(row, size[1])]
    }
}
