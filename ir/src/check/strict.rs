//! Rules that modules in use break, or that `spirv-val` does not apply, so the reader lets them pass.

use super::at_value;
use crate::{
    Checked, Decorations, Def, Environment, Error, Family, Inst, Module, Op, Type, ValueId,
    error::require, reach::Interfaces,
};
use spirv::{Capability, Decoration, FPRoundingMode, MemorySemantics, StorageClass};

impl Checked {
    /// The first such rule that the module breaks. What we write ourselves should break none.
    pub fn check_strictly(&self) -> Result<(), Error> {
        self.flaw().cloned().map_or(Ok(()), Err)?;
        let is_vulkan = self.environment() == Environment::Vulkan;
        for value in self.values.handles() {
            let checked =
                if is_vulkan { shader_value(self, value) } else { kernel_value(self, value) };
            checked.map_err(|error| at_value(self, value, error))?;
        }
        if is_vulkan { workgroup_blocks(self) } else { Ok(()) }
    }
}

/// The OpenCL environment's "Rounding Modes for Conversions", and SPIR-V 3.2.19.
fn kernel_value(module: &Module, value: ValueId) -> Result<(), Error> {
    use Op::*;
    let (op, decorations) = (module[value].op(), &module[value].decorations);
    require!(
        decorations.rounding().is_none() || op.is_some_and(converts_floats),
        "it cannot be decorated with FPRoundingMode"
    );
    require!(
        !decorations.has(Decoration::SaturatedConversion)
            || matches!(op, Some(ConvertFToS | ConvertFToU | SConvert | UConvert)),
        "it cannot be decorated with SaturatedConversion"
    );
    Ok(())
}

pub(super) fn converts_floats(op: Op) -> bool {
    use Op::*;
    matches!(op, ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | FConvert)
}

fn shader_value(module: &Module, value: ValueId) -> Result<(), Error> {
    rounding(module, value)?;
    let Some(inst) = module[value].inst() else { return Ok(()) };
    let is_float_matrix = |value: ValueId| match module.types[module[value].ty] {
        Type::CooperativeMatrix { component, .. } => component.class() == crate::Class::Float,
        _ => false,
    };
    require!(
        inst.op != Op::Bitcast || !is_float_matrix(value) && !is_float_matrix(inst.args[0]),
        "only cooperative matrices of integers can be cast"
    );
    memory_orders(module, inst)
}

/// SPIR-V 2.16.2, and VUID-StandaloneSpirv-FPRoundingMode-04675.
fn rounding(module: &Module, value: ValueId) -> Result<(), Error> {
    use StorageClass::*;
    if let Some(mode) = module[value].decorations.rounding() {
        require!(
            matches!(mode, FPRoundingMode::RTE | FPRoundingMode::RTZ),
            "its rounding mode must be RTE or RTZ"
        );
        require!(
            module.shape(value).is_some_and(|(scalar, _)| scalar.bits() == 16),
            "only a 16-bit result can have a rounding mode"
        );
    }
    let operands = module[value].def.operands();
    let stores_to_buffer = module[value].op() == Some(Op::Store)
        && matches!(
            module.types.storage_class(module[operands[0]].ty),
            Some(StorageBuffer | PhysicalStorageBuffer | Uniform | Output)
        );
    require!(
        stores_to_buffer
            || operands.iter().all(|&operand| module[operand].decorations.rounding().is_none()),
        "a result with a rounding mode can only be stored to a buffer"
    );
    Ok(())
}

/// VUID-StandaloneSpirv-MemorySemantics-10866 and 10869 to 10871, and UnequalMemorySemantics-10875
/// and 10876.
fn memory_orders(module: &Module, inst: &Inst) -> Result<(), Error> {
    use MemorySemantics as Bits;
    let operands = match inst.op {
        Op::MemoryBarrier => 1..2,
        Op::AtomicCompareExchange => 2..4,
        op if matches!(op.row().family, Family::Atomic | Family::Barrier) => 2..3,
        _ => return Ok(()),
    };
    let bits = |&operand| Some(Bits::from_bits_retain(module.constant_bits(operand)? as u32));
    let all: Option<Vec<_>> = inst.args[operands].iter().map(bits).collect();
    let Some(all) = all else { return Ok(()) };
    let releasing = Bits::RELEASE | Bits::ACQUIRE_RELEASE;
    let is_ordered = |semantics: Bits| semantics.intersects(releasing | Bits::ACQUIRE);
    let classes =
        Bits::UNIFORM_MEMORY | Bits::WORKGROUP_MEMORY | Bits::IMAGE_MEMORY | Bits::OUTPUT_MEMORY;
    for &semantics in &all {
        require!(
            !semantics.contains(Bits::SEQUENTIALLY_CONSISTENT),
            "Vulkan has no sequential consistency"
        );
        require!(
            is_ordered(semantics) == semantics.intersects(classes),
            "a memory order and a storage class must come together"
        );
    }
    require!(inst.op != Op::MemoryBarrier || is_ordered(all[0]), "it needs a memory order");
    if let [equal, unequal] = all[..] {
        require!(
            !unequal.intersects(releasing) && (is_ordered(equal) || !is_ordered(unequal)),
            "when it fails it can neither release nor order more than when it succeeds"
        );
    }
    Ok(())
}

/// SPV_KHR_workgroup_memory_explicit_layout, whose two rules SPV_KHR_untyped_pointers lifts.
fn workgroup_blocks(module: &Module) -> Result<(), Error> {
    if module.capabilities.contains(&Capability::UntypedPointersKHR) {
        return Ok(());
    }
    let is_block = |&variable: &ValueId| match module[variable].def {
        Def::Variable { data: Some(data), .. } => {
            matches!(&module.types[data], Type::Struct { decorations, .. } if decorations.has(Decoration::Block))
        }
        _ => false,
    };
    let is_shared = |&variable: &ValueId| {
        module.types.storage_class(module[variable].ty) == Some(StorageClass::Workgroup)
    };
    let interfaces = Interfaces::new(module);
    for entry in &module.entry_points {
        let (blocks, others): (Vec<_>, Vec<_>) =
            interfaces.of(entry).into_iter().filter(is_shared).partition(is_block);
        require!(
            blocks.is_empty() || others.is_empty(),
            "the workgroup variables of an entry point must all be blocks, or none of them"
        );
        require!(
            blocks.len() <= 1
                || blocks.iter().all(|&block| module[block].decorations.has(Decoration::Aliased)),
            "several blocks in workgroup memory must all be Aliased"
        );
    }
    Ok(())
}
