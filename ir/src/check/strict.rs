//! Rules of the specifications that `spirv-val` does not apply, so the reader lets them pass.

use super::{each_value, rounding};
use crate::{Checked, Decorations, Environment, Error, Module, Op, Type, ValueId, error::require};
use spirv::Decoration;

impl Checked {
    /// The module's flaw, or the first such rule that it breaks. What we write should break none.
    pub fn check_strictly(&self) -> Result<(), Error> {
        self.flaw().cloned().map_or(Ok(()), Err)?;
        each_value(self, |value| match self.environment() {
            Environment::Vulkan => shader_value(self, value),
            Environment::OpenCl => kernel_value(self, value),
        })
    }
}

/// SPIR-V 3.2.19.
fn kernel_value(module: &Module, value: ValueId) -> Result<(), Error> {
    use Op::*;
    require!(
        !module[value].decorations.has(Decoration::SaturatedConversion)
            || matches!(module[value].op(), Some(ConvertFToS | ConvertFToU | SConvert | UConvert)),
        "it cannot be decorated with SaturatedConversion"
    );
    Ok(())
}

fn shader_value(module: &Module, value: ValueId) -> Result<(), Error> {
    let is_rounded = |value: ValueId| module[value].decorations.rounding().is_some();
    if is_rounded(value) {
        rounding::narrow(module, value)?;
    }
    let Some(inst) = module[value].inst() else { return Ok(()) };
    require!(inst.op != Op::FConvert || !is_rounded(inst.args[0]), "{}", rounding::ONLY_STORED);
    let is_float_matrix = |value: ValueId| match module.types[module[value].ty] {
        Type::CooperativeMatrix { component, .. } => component.class() == crate::Class::Float,
        _ => false,
    };
    require!(
        inst.op != Op::Bitcast || !is_float_matrix(value) && !is_float_matrix(inst.args[0]),
        "only cooperative matrices of integers can be cast"
    );
    Ok(())
}
