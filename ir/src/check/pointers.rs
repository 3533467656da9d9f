//! What a shader may do with a logical pointer (SPIR-V 2.16.1), and with a variable one.

use super::{
    each_value,
    types::{holders, is_block},
};
use crate::{
    Def, Encoding, Error, Family, Inst, Module, Op, ScalarType, Terminator, Type, TypeId, ValueId,
    error::require, requirements,
};
use spirv::{AddressingModel, Capability, StorageClass};

/// What is known of where a pointer comes from.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origin {
    is_variable: bool,
    passes_matrix: bool,
    variable: Option<ValueId>,
    has_several_variables: bool,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        let differ = self.variable.zip(other.variable).is_some_and(|(left, right)| left != right);
        Self {
            is_variable: self.is_variable || other.is_variable,
            passes_matrix: self.passes_matrix || other.passes_matrix,
            variable: self.variable.or(other.variable),
            has_several_variables: self.has_several_variables
                || other.has_several_variables
                || differ,
        }
    }
}

pub(super) fn check(module: &Module) -> Result<(), Error> {
    let origins = origins(module);
    let has_matrix = holders(module, |ty| matches!(ty, Type::Matrix { .. }));
    let crosses_buffers =
        requirements::implied(&module.capabilities).contains(&Capability::VariablePointers);
    each_value(module, |handle| {
        let (value, origin) = (&module[handle], origins[handle.index()]);
        uses(module, handle)?;
        if let Some(inst @ Inst { op: Op::ArrayLength | Op::UntypedArrayLengthKHR, .. }) =
            value.inst()
        {
            require!(!origins[inst.args[0].index()].is_variable, "it takes no variable pointer");
        }
        if !origin.is_variable {
            return Ok(());
        }
        let pointee = module.types.pointee(value.ty);
        require!(
            !origin.passes_matrix && !pointee.is_some_and(|pointee| has_matrix[pointee.index()]),
            "a variable pointer cannot point to a matrix, into one, or to what holds one"
        );
        require!(
            !pointee.is_some_and(|pointee| matches!(module.types[pointee], Type::Array { element, .. } if is_block(module, element))),
            "a variable pointer cannot point to an array of blocks"
        );
        let chooses = matches!(value.def, Def::Phi(_)) || value.op() == Some(Op::Select);
        require!(
            crosses_buffers || !chooses || !origin.has_several_variables,
            "a choice between two buffers needs the VariablePointers capability"
        );
        Ok(())
    })
}

fn logical_class(module: &Module, ty: TypeId) -> Option<StorageClass> {
    module.types.storage_class(ty).filter(|&class| class != StorageClass::PhysicalStorageBuffer)
}

fn uses(module: &Module, handle: ValueId) -> Result<(), Error> {
    use StorageClass::*;
    let class = |value: ValueId| logical_class(module, module[value].ty);
    let operands = module[handle].def.operands();
    let takes_pointers = match &module[handle].def {
        Def::Call(..) => {
            require!(
                !operands.iter().any(|&each| matches!(
                    class(each),
                    Some(Uniform | PushConstant | Input | Output)
                )),
                "it cannot pass a pointer to this storage class"
            );
            true
        }
        Def::Composite(_) | Def::SpecOp(_) => false,
        Def::Inst(inst) => {
            let row = inst.op.row();
            if row.family == Family::Memory && class(inst.args[0]).is_some() {
                access(module, inst)?;
            }
            matches!(row.family, Family::Memory | Family::Atomic | Family::Matrix | Family::Image)
                || matches!(inst.op, Op::CopyObject | Op::Select | Op::EmitMeshTasksEXT)
                || matches!(row.encoding, Encoding::Glsl(_))
        }
        _ => true,
    };
    require!(
        takes_pointers || operands.iter().chain([&handle]).all(|&each| class(each).is_none()),
        "it can neither take nor give a logical pointer"
    );
    Ok(())
}

fn access(module: &Module, inst: &Inst) -> Result<(), Error> {
    if matches!(inst.op, Op::Load | Op::Store) && module.addressing == AddressingModel::Logical {
        require!(module[inst.args[0]].def != Def::Undef, "its pointer is undefined");
    }
    let is_negative = |&index: &ValueId| match (module.shape(index), module.constant_bits(index)) {
        (Some((scalar @ ScalarType::Int { signed: true, .. }, _)), Some(bits)) => {
            bits > scalar.mask() / 2
        }
        _ => false,
    };
    require!(!indices(inst).iter().any(is_negative), "an index is negative");
    Ok(())
}

/// The indices of an access chain, without its element.
fn indices(inst: &Inst) -> &[ValueId] {
    use Op::*;
    match inst.op {
        AccessChain | InBoundsAccessChain => &inst.args[1..],
        UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR => &inst.args[1..],
        PtrAccessChain | UntypedPtrAccessChainKHR => &inst.args[2..],
        _ => &[],
    }
}

fn passes_matrix(module: &Module, inst: &Inst) -> bool {
    let types = &module.types;
    let mut ty = inst.type_operand.or_else(|| types.pointee(module[*inst.args.first()?].ty));
    indices(inst).iter().any(|&index| {
        let Some(whole) = ty else { return false };
        let is_struct = matches!(types[whole], Type::Struct { .. });
        ty = types.part(whole, module.constant_bits(index).filter(|_| is_struct).unwrap_or(0));
        matches!(types[whole], Type::Matrix { .. })
    })
}

/// By value. A pointer that was stored and loaded again is variable, and no more is known of it.
fn origins(module: &Module) -> Vec<Origin> {
    let mut origins = vec![Origin::default(); module.values.len()];
    let mut flows_to = vec![Vec::new(); module.values.len()];
    let mut pending = Vec::new();
    let is_logical = |value: ValueId| logical_class(module, module[value].ty).is_some();
    let returned = Vec::from_iter(module.functions.iter().map(|(_, function)| {
        let results =
            function.order.iter().filter_map(|&at| match function.blocks[at].terminator {
                Terminator::Return(result) => result.filter(|&result| is_logical(result)),
                _ => None,
            });
        results.collect::<Vec<_>>()
    }));
    for (handle, value) in module.values.iter() {
        let mut flow = |from: ValueId, to: ValueId| {
            if is_logical(from) {
                flows_to[from.index()].push(to);
            }
        };
        if let Def::Call(callee, arguments) = &value.def {
            let parameters = &module.functions[*callee].parameters;
            arguments.iter().zip(parameters).for_each(|(&from, &to)| flow(from, to));
            returned[callee.index()].iter().for_each(|&from| flow(from, handle));
        }
        if !is_logical(handle) {
            continue;
        }
        let origin = &mut origins[handle.index()];
        origin.is_variable = matches!(value.def, Def::Phi(_) | Def::Call(..) | Def::Null)
            || matches!(
                value.op(),
                Some(Op::Select | Op::Load | Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR)
            );
        origin.passes_matrix = value.inst().is_some_and(|inst| passes_matrix(module, inst));
        match value.def {
            Def::Variable { .. } => origin.variable = Some(handle),
            Def::Call(..) | Def::Inst(Inst { op: Op::Load, .. }) => {}
            _ => value.def.operands().into_iter().for_each(|from| flow(from, handle)),
        }
        pending.push(handle);
    }
    while let Some(from) = pending.pop() {
        for &to in &flows_to[from.index()] {
            let joined = origins[to.index()].join(origins[from.index()]);
            if std::mem::replace(&mut origins[to.index()], joined) != joined {
                pending.push(to);
            }
        }
    }
    origins
}
