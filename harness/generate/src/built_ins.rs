//! Built-in variables, the indices that are made of them, and the record of lanes.

use super::{interface::Role, program::Generator, shape::Shape};
use assay_ir::{Build, Cursor, Op, ScalarType, ValueId, spirv::BuiltIn};

impl Generator<'_> {
    pub fn built_in_shape(&self, built_in: BuiltIn) -> Shape {
        use BuiltIn::*;
        match built_in {
            GlobalInvocationId
            | LocalInvocationId
            | WorkgroupId
            | NumWorkgroups
            | WorkgroupSize
            | GlobalSize
            | GlobalOffset
            | EnqueuedWorkgroupSize => Shape::vector(self.support.size_type().scalar, 3),
            LocalInvocationIndex | GlobalLinearId => self.support.size_type(),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                Shape::vector(ScalarType::U32, 4)
            }
            FragCoord => Shape::vector(ScalarType::F32, 4),
            TessCoord | BaryCoordKHR | BaryCoordNoPerspKHR => Shape::vector(ScalarType::F32, 3),
            _ => Shape::U32,
        }
    }

    pub fn built_in_variable(&mut self, built_in: BuiltIn) -> ValueId {
        if let Some(&variable) = self.ids.variables.get(&built_in) {
            return variable;
        }
        let ty = self.ty(self.built_in_shape(built_in));
        let variable = self.module.add_built_in(built_in, ty);
        self.ids.variables.insert(built_in, variable);
        variable
    }

    pub fn built_in(&mut self, built_in: BuiltIn) -> ValueId {
        let variable = self.built_in_variable(built_in);
        self.load(variable)
    }

    /// Writes at the top of the entry point, where everything else can use the result.
    pub fn in_prologue<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let top = Cursor { function: self.main, block: self.module.functions[self.main].order[0] };
        let resume = std::mem::replace(&mut self.cursor, top);
        let written = self.ids.prologue;
        let rest = self.current().body.split_off(written);
        let result = body(self);
        self.ids.prologue = self.current().body.len();
        self.current().body.extend(rest);
        self.cursor = resume;
        result
    }

    /// Numbers the points of a box, with x fastest.
    fn flatten(&mut self, id: BuiltIn, sides: [u32; 3]) -> ValueId {
        let (id, shape) = (self.built_in(id), self.support.size_type());
        let (mut flat, mut stride) = (self.extract(id, 0), sides[0]);
        for axis in (1..3).filter(|&axis| sides[axis] > 1) {
            let coordinate = self.extract(id, axis as u32);
            let scaled = self.with_constant(Op::IMul, coordinate, stride.into());
            flat = self.op(Op::IAdd, shape, &[flat, scaled]);
            stride *= sides[axis];
        }
        flat
    }

    /// The place of the invocation in its workgroup.
    pub fn local_index(&mut self) -> ValueId {
        let index = self.ids.local.unwrap_or_else(|| {
            self.in_prologue(|g| match g.support.is_vulkan() {
                true => g.built_in(BuiltIn::LocalInvocationIndex),
                false => g.flatten(BuiltIn::LocalInvocationId, g.grid.local),
            })
        });
        *self.ids.local.insert(index)
    }

    /// The place of the workgroup in the dispatch.
    pub fn group_index(&mut self) -> ValueId {
        let index = match self.ids.group {
            Some(index) => index,
            None if self.grid.workgroups() == 1 => self.splat(self.support.size_type(), 0),
            None => self.in_prologue(|g| g.flatten(BuiltIn::WorkgroupId, g.grid.groups)),
        };
        *self.ids.group.insert(index)
    }

    /// The place of the invocation in the dispatch, workgroup after workgroup.
    pub fn flat_index(&mut self) -> ValueId {
        let index = match self.ids.flat {
            Some(index) => index,
            None if self.grid.workgroups() == 1 => self.local_index(),
            None if self.grid.is_one_row() => {
                let row = [self.grid.invocations(), 1, 1];
                self.in_prologue(|g| g.flatten(BuiltIn::GlobalInvocationId, row))
            }
            None => {
                let (group, local) = (self.group_index(), self.local_index());
                self.in_prologue(|g| {
                    let first = g.with_constant(Op::IMul, group, g.grid.workgroup().into());
                    g.op(Op::IAdd, g.support.size_type(), &[first, local])
                })
            }
        };
        *self.ids.flat.insert(index)
    }

    /// The built-in that holds the size that all subgroups are cut to.
    pub fn subgroup_size(&self) -> BuiltIn {
        if self.support.is_vulkan() { BuiltIn::SubgroupSize } else { BuiltIn::SubgroupMaxSize }
    }

    /// Has each invocation store which lane of which subgroup it is, for the oracle to replay.
    pub fn record_lanes(&mut self) {
        if self.run.lane_record.is_some() {
            return;
        }
        let slot = self.reserve(Role::Outputs, Shape::U32, &[self.grid.invocations(), 3]);
        self.run.lane_record = Some(slot.region);
        let index = self.flat_index();
        let fields =
            [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId, self.subgroup_size()];
        self.in_prologue(|g| {
            for (field, built_in) in (0..).zip(fields) {
                let (field, value) = (g.word(field), g.built_in(built_in));
                g.write(slot.place, &[index, field], value);
            }
        });
    }
}
