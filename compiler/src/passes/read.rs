//! Takes a module in: picks the entry point, and brings what has several spellings to one.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::{Error, Fault, Faults, features};
use assay_ir::{
    Inst, Module, Op,
    Op::*,
    ScalarType, Stage, ValueId,
    spirv::{Capability, StorageClass},
};

pub fn admit(module: &mut Module, stage: &Stage, faults: Faults) -> Result<(), Error> {
    if let Some(lack) = features(module.environment()).lacks(module) {
        return Err(Error::Unsupported(lack));
    }
    let is_known = |capability| {
        capability != Capability::UniformDecoration || !faults.has(Fault::UniformDecorationRejected)
    };
    if let Some(unknown) = module.capabilities.iter().find(|&&capability| !is_known(capability)) {
        return Err(Error::Rejected(format!("unknown capability {unknown:?}")));
    }
    let entry = module.entry_point(&stage.entry).cloned();
    let missing = || Error::Unsupported(format!("an entry point named {:?}", stage.entry));
    module.entry_points = vec![entry.ok_or_else(missing)?];
    Ok(())
}

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| match inst.op {
        ConvertSToF | ConvertUToF => conversion(builder, value, inst),
        Load | Store => whole_vector_access(builder, value, inst),
        AtomicCompareExchangeWeak => {
            Some(builder.instead_of(value, Inst { op: AtomicCompareExchange, ..inst.clone() }))
        }
        _ => None,
    })
}

/// The opcode says how an integer is read, whatever its type says.
fn conversion(builder: &mut Builder, value: ValueId, inst: &Inst) -> Option<ValueId> {
    let signed = match builder.scalar(inst.args[0])? {
        ScalarType::Int { signed, .. } if builder.has(Fault::ConvertSignFromType) => signed,
        _ => inst.op == ConvertSToF,
    };
    let op = if signed { ConvertSToF } else { ConvertUToF };
    (op != inst.op).then(|| builder.instead_of(value, Inst::new(op, &inst.args)))
}

/// An access to one component of a vector becomes one to the whole, so that the variable can go to
/// a register. That is right only in memory that no other invocation writes.
fn whole_vector_access(builder: &mut Builder, value: ValueId, inst: &Inst) -> Option<ValueId> {
    let chain = builder.made_by(
        inst.args[0],
        &[AccessChain, InBoundsAccessChain, PtrAccessChain, InBoundsPtrAccessChain],
    )?;
    let class = builder.module.types.storage_class(builder.ty(inst.args[0]))?;
    let is_own = match class {
        StorageClass::Function | StorageClass::Private => true,
        StorageClass::Workgroup => inst.op == Store && builder.has(Fault::SharedComponentStoreRmw),
        _ => false,
    };
    let (&index, path) = chain.args.split_last().filter(|_| is_own)?;
    let skipped = if matches!(chain.op, PtrAccessChain | InBoundsPtrAccessChain) { 2 } else { 1 };
    let mut vector = builder.module.types.pointee(builder.ty(chain.args[0]))?;
    for &step in path.get(skipped..)? {
        let step = builder.module.constant_bits(step).unwrap_or(0);
        vector = builder.module.types.part(vector, step)?;
    }
    builder.module.types.shape(vector).filter(|shape| shape.1 > 1)?;
    let pointer = match path {
        &[base] => base,
        _ => {
            let ty = builder.module.types.pointer(class, vector);
            builder.emit(ty, chain.op, path)
        }
    };
    let whole = builder.emit(vector, Load, &[pointer]);
    if inst.op == Load {
        return Some(
            builder.instead_of(value, Inst::new(Op::VectorExtractDynamic, &[whole, index])),
        );
    }
    let edited = builder.emit(vector, VectorInsertDynamic, &[whole, inst.args[1], index]);
    Some(builder.instead_of(value, Inst::new(Store, &[pointer, edited])))
}
