//! Copy propagation: an instruction that only hands on another value gives way to it.

use super::{
    Context,
    builder::{Builder, rewrite_function},
};
use assay_ir::{Def, Inst, Module, Op::*, Type, ValueId};

pub fn run(module: &mut Module, context: &Context) -> bool {
    let rule = &mut |builder: &mut Builder, value| {
        original(builder, value).filter(|&original| builder.ty(original) == builder.ty(value))
    };
    context
        .functions
        .iter()
        .fold(false, |changed, &f| rewrite_function(module, context, f, rule) | changed)
}

fn original(builder: &Builder, value: ValueId) -> Option<ValueId> {
    match &builder.module[value].def {
        Def::Phi(incoming) => {
            let mut others = incoming.iter().map(|pair| pair.1).filter(|&other| other != value);
            others.next().filter(|&first| others.all(|other| other == first))
        }
        Def::Inst(inst) => match inst.op {
            CopyObject | ExpectKHR => Some(inst.args[0]),
            Bitcast => Some(builder.made_by(inst.args[0], &[Bitcast])?.args[0]),
            CompositeExtract => inserted(builder, inst),
            _ => None,
        },
        _ => None,
    }
}

/// What was put into a composite where an extraction takes it out.
fn inserted(builder: &Builder, extract: &Inst) -> Option<ValueId> {
    let composite = extract.args[0];
    let source = builder.made_by(composite, &[CompositeConstruct, CompositeInsert])?;
    let is_one_each = match builder.module.types[builder.ty(composite)] {
        Type::Vector { count, .. } => source.args.len() == count as usize,
        Type::CooperativeMatrix { .. } => false,
        _ => true,
    };
    match (source.op, &extract.literals[..]) {
        (CompositeInsert, path) if *path == source.literals[..] => Some(source.args[0]),
        (CompositeConstruct, &[index]) if is_one_each => source.args.get(index as usize).copied(),
        _ => None,
    }
}
