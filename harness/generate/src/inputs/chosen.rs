//! Chosen workgroups of a dispatch that is too large to interpret.
//!
//! A target that ran the others too might race with the chosen ones, or do something undefined, and we
//! could not tell. So the module is rewritten: a few workgroups run, and read the ids of the chosen ones.

use super::constants;
use assay_ir::{
    Build, Builder, Decorations, Def, EntryPoint, Environment, LocalSize, Module, Op, Operands,
    ScalarType, Terminator, TypeId, ValueId, spirv::BuiltIn,
};
use std::collections::{BTreeMap, BTreeSet};

pub(super) const COUNT: u64 = 16;

/// `count` of the first `reach` workgroups, evenly spread. Of three or more, the first two and the
/// last are among them.
pub(super) fn choose(groups: [u32; 3], reach: u64, count: u64) -> Vec<[u32; 3]> {
    let ends = if count >= 3 { &[0, 1, reach - 1][..] } else { &[] };
    let between = u128::from(count) - ends.len() as u128;
    let spread = (0..between).map(|at| (u128::from(reach) * (2 * at + 1) / (2 * between)) as u64);
    let indices: BTreeSet<_> = ends.iter().copied().chain(spread).collect();
    let [width, height, _] = groups.map(u64::from);
    let id = |index: u64| {
        [index % width, index / width % height, index / width / height].map(|it| it as u32)
    };
    indices.into_iter().map(id).collect()
}

/// A module in which workgroup `i` of a row stands for `chosen[i]` of `groups`. `None` if it does
/// anything with those built-ins but load them. The functions that it gains come last.
pub(super) fn narrow(
    module: &Module,
    entry: &EntryPoint,
    groups: [u32; 3],
    chosen: &[[u32; 3]],
) -> Option<Module> {
    use BuiltIn::*;
    let variables: BTreeMap<_, _> = (module.values.iter())
        .filter(|(_, value)| matches!(value.def, Def::Variable { .. }))
        .filter_map(|(id, value)| Some((value.decorations.built_in()?, id)))
        .collect();
    let moved = |value: ValueId| {
        let which = module[value].decorations.built_in();
        which.filter(|it| {
            matches!(
                it,
                WorkgroupId | GlobalInvocationId | NumWorkgroups | GlobalSize | GlobalLinearId
            )
        })
    };
    let component = |pointer: ValueId| match module[pointer].inst() {
        Some(inst) if matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain) => {
            match inst.args[..] {
                [base, index] => Some((moved(base)?, Some(index))),
                _ => None,
            }
        }
        _ => Some((moved(pointer)?, None)),
    };
    let mut narrowed = module.clone();
    narrowed.entry_points.retain(|it| it.name == entry.name);
    let mut grid = Grid { entry, groups, chosen, variables };
    for (id, value) in module.values.iter() {
        let Some((which, index)) = value.def.operands().into_iter().find_map(component) else {
            continue;
        };
        match value.op() {
            Some(Op::Load) if which != GlobalLinearId => {
                narrowed[id].def = grid.reading(&mut narrowed, which, value.ty, index)?;
            }
            _ if component(id).is_some() => {}
            _ => return None,
        }
    }
    Some(narrowed)
}

struct Grid<'a> {
    entry: &'a EntryPoint,
    groups: [u32; 3],
    chosen: &'a [[u32; 3]],
    variables: BTreeMap<BuiltIn, ValueId>,
}

impl Grid<'_> {
    /// A call of a new function that gives what the built-in would hold, or one component of that.
    fn reading(
        &mut self,
        module: &mut Module,
        which: BuiltIn,
        ty: TypeId,
        index: Option<ValueId>,
    ) -> Option<Def> {
        let scalar = module.types.component(ty)?;
        let (one, three) = (module.types.scalar(scalar), module.types.vector(scalar, 3));
        let index_type = index.map(|index| module[index].ty);
        let mut code = Builder::new(module);
        let parameter = index_type.map(|ty| code.parameter(ty));
        let mut parts = Vec::new();
        for axis in 0..3 {
            let count = code.module.constant(scalar, self.groups[axis].into());
            parts.push(match which {
                BuiltIn::NumWorkgroups => count,
                BuiltIn::WorkgroupId => self.group(&mut code, scalar, axis),
                BuiltIn::GlobalSize => {
                    let side = self.side(&mut code, scalar, axis);
                    code.inst(one, Op::IMul, &[count, side], &[])
                }
                _ => {
                    let group = self.group(&mut code, scalar, axis);
                    let side = self.side(&mut code, scalar, axis);
                    let first = code.inst(one, Op::IMul, &[group, side], &[]);
                    let local = self.real(&mut code, BuiltIn::LocalInvocationId, axis);
                    code.inst(one, Op::IAdd, &[first, local], &[])
                }
            });
        }
        let mut result = code.inst(three, Op::CompositeConstruct, &parts, &[]);
        if let Some(index) = parameter {
            result = code.inst(one, Op::VectorExtractDynamic, &[result, index], &[]);
        }
        code.function().result = ty;
        code.end(Terminator::Return(Some(result)));
        Some(Def::Call(code.parts().1.function, Operands::from_iter(index)))
    }

    fn real(&mut self, code: &mut Builder, which: BuiltIn, axis: usize) -> ValueId {
        let variable = *self.variables.entry(which).or_insert_with(|| {
            let ty = code.module.types.vector(code.module.size_type(), 3);
            code.module.add_built_in(which, ty)
        });
        let whole = code.load(variable);
        code.extract(whole, axis as u32)
    }

    fn group(&mut self, code: &mut Builder, scalar: ScalarType, axis: usize) -> ValueId {
        let place = self.real(code, BuiltIn::WorkgroupId, 0);
        let mut id = code.module.constant(scalar, 0);
        for (at, chosen) in (0..).zip(self.chosen).filter(|(_, chosen)| chosen[axis] != 0) {
            let is_this = code.compare_with(Op::IEqual, place, at);
            let this = code.module.constant(scalar, chosen[axis].into());
            id = code.inst(code.module[id].ty, Op::Select, &[is_this, this, id], &[]);
        }
        id
    }

    fn side(&mut self, code: &mut Builder, scalar: ScalarType, axis: usize) -> ValueId {
        match self.entry.local_size {
            LocalSize::Fixed(size) => code.module.constant(scalar, size[axis].into()),
            _ if code.module.environment() == Environment::OpenCl => {
                self.real(code, BuiltIn::WorkgroupSize, axis)
            }
            LocalSize::BuiltIn(vector) => code.extract(vector, axis as u32),
            _ => constants::sides(code.module, self.entry)[axis],
        }
    }
}
