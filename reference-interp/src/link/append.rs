//! Puts all of a module after what another holds. Types that are made alike become one.

use super::LinkError;
use assay_ir::{Decoration, Def, FunctionId, Length, Module, Type, TypeId, ValueId};

/// Where the handles of the module start.
#[derive(Clone, Copy)]
pub struct Place {
    values: usize,
    functions: usize,
}

impl Place {
    pub fn value(self, own: ValueId) -> ValueId {
        ValueId::from_index(self.values + own.index())
    }

    pub fn function(self, own: FunctionId) -> FunctionId {
        FunctionId::from_index(self.functions + own.index())
    }
}

pub fn append(whole: &mut Module, part: &Module) -> Result<Place, LinkError> {
    let place = Place { values: whole.values.len(), functions: whole.functions.len() };
    let shift = |value: &mut ValueId| *value = place.value(*value);
    whole.capabilities.extend(&part.capabilities);
    whole.extensions.extend(part.extensions.iter().cloned());
    let mut types = Vec::new();
    for (id, ty) in part.types.iter() {
        if part.types.points_forward(id) {
            return Err(LinkError::Unsupported(
                "linking a module that has a forward pointer".into(),
            ));
        }
        let (mut ty, retype) = (ty.clone(), |ty: &mut TypeId| *ty = types[ty.index()]);
        match &mut ty {
            Type::Array { element, length, .. } => {
                retype(element);
                if let Length::Specialized(constant) = length {
                    shift(constant);
                }
            }
            Type::Struct { members, .. } => members.iter_mut().for_each(|it| retype(&mut it.ty)),
            Type::Pointer { pointee, .. } => pointee.iter_mut().for_each(retype),
            _ => {}
        }
        types.push(whole.types.intern(ty));
    }
    let retype = |ty: &mut TypeId| *ty = types[ty.index()];
    for mut value in part.values.iter().map(|(_, value)| value.clone()) {
        retype(&mut value.ty);
        value.def.for_each_operand_mut(shift);
        match &mut value.def {
            Def::Call(callee, _) => *callee = place.function(*callee),
            Def::Variable { data, .. } => data.iter_mut().for_each(retype),
            Def::Inst(inst) | Def::SpecOp(inst) => inst.type_operand.iter_mut().for_each(retype),
            _ => {}
        }
        for decoration in &mut value.decorations {
            if let Decoration::Id(_, operand) = decoration {
                shift(operand);
            }
        }
        whole.values.push(value);
    }
    for mut function in part.functions.iter().map(|(_, function)| function.clone()) {
        retype(&mut function.result);
        function.parameters.iter_mut().chain(&mut function.variables).for_each(shift);
        for block in function.blocks.handles() {
            let block = &mut function.blocks[block];
            block.body.iter_mut().chain(block.terminator.operand_mut()).for_each(shift);
        }
        whole.functions.push(function);
    }
    Ok(place)
}
