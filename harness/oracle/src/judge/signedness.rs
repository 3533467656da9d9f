//! The types in which values are shown: with the signedness of the opcodes that make and use them.

use assay_ir::{Family, Inst, Module, Op, ScalarType, ValueId};

/// The type in which to show what a store, or an atomic, leaves in memory.
pub fn stored_type(module: &Module, writer: ValueId, ty: ScalarType) -> ScalarType {
    let value = match module[writer].inst() {
        Some(inst) if inst.op == Op::Store => inst.args[1],
        Some(inst) if inst.op == Op::ImageWrite => return ty,
        _ => writer,
    };
    ty.read_as(made_signed(module, value))
}

/// The type in which to show the scalars of a value. One that is only fetched goes by its users.
pub fn shown_type(module: &Module, value: ValueId) -> Option<ScalarType> {
    let of_users = || {
        agreed(instructions(module).flat_map(|inst| {
            let positions = (0..inst.args.len()).filter(move |&at| inst.args[at] == value);
            positions.filter_map(|position| inst.op.operand_is_signed(position))
        }))
    };
    let ty = module.types.component(module[value].ty)?;
    Some(ty.read_as(made_signed(module, value).or_else(of_users)))
}

fn made_signed(module: &Module, mut value: ValueId) -> Option<bool> {
    loop {
        let inst = module[value].inst()?;
        value = match inst.op {
            Op::CopyObject | Op::CompositeExtract | Op::CompositeConstruct => *inst.args.first()?,
            Op::Bitcast if has_one_width(module, value, inst.args[0]) => inst.args[0],
            // What comes out of memory is as signed as the atomics that work there.
            Op::Load | Op::AtomicLoad => {
                let pointer = module[inst.args[0]].ty;
                let atomics = instructions(module).filter(|other| {
                    other.op.row().family == Family::Atomic && module[other.args[0]].ty == pointer
                });
                return agreed(atomics.filter_map(|atomic| atomic.op.result_is_signed()));
            }
            op => return op.result_is_signed(),
        };
    }
}

fn has_one_width(module: &Module, a: ValueId, b: ValueId) -> bool {
    let width = |value: ValueId| module.types.component(module[value].ty).map(ScalarType::bits);
    width(a) == width(b)
}

fn instructions(module: &Module) -> impl Iterator<Item = &Inst> {
    module.values.iter().filter_map(|(_, value)| value.inst())
}

fn agreed(mut signs: impl Iterator<Item = bool>) -> Option<bool> {
    signs.next().filter(|&first| signs.all(|other| other == first))
}
