//! Rules of validity that our reader is lenient about, since they change no result, and that an edit
//! could break. A repro must pass `spirv-val`, and mean the same on any device.

use assay_ir::{Checked, Environment, Module, Op, ValueId};
use assay_oracle::case::Case;
use std::collections::BTreeSet;

pub fn is_strictly_valid(case: &Case) -> bool {
    let obeys = |module: Checked| {
        module.check_strictly().is_ok()
            && (module.environment() == Environment::Vulkan || forges_no_pointer(&module))
    };
    case.modules.iter().all(|module| assay_ir::read(&module.words).is_ok_and(obeys))
}

/// An address that the interpreter computed is its own, and as a constant points nowhere on a device.
fn forges_no_pointer(module: &Module) -> bool {
    let comes_from_a_pointer = |cast: ValueId| {
        let (mut pending, mut seen) = (vec![cast], BTreeSet::new());
        while let Some(value) = pending.pop() {
            if module[value].op() == Some(Op::ConvertPtrToU) {
                return true;
            }
            if module[value].op() != Some(Op::Load) && seen.insert(value) {
                pending.extend(module[value].def.operands());
            }
        }
        false
    };
    (module.values.handles())
        .filter(|&value| module[value].op() == Some(Op::ConvertUToPtr))
        .all(comes_from_a_pointer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_not_become_a_constant() {
        let storing_to = |address: &str| {
            let text = format!(
                "OpCapability Addresses OpCapability Kernel OpCapability Int64
                OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %k \"k\"
                %void = OpTypeVoid %u64 = OpTypeInt 64 0 %constant = OpConstant %u64 64
                %pointer = OpTypePointer CrossWorkgroup %u64 %fn = OpTypeFunction %void %pointer
                %k = OpFunction %void None %fn %out = OpFunctionParameter %pointer %entry = OpLabel
                %base = OpConvertPtrToU %u64 %out %derived = OpIAdd %u64 %base %constant
                %place = OpConvertUToPtr %pointer {address} OpStore %place %constant
                OpReturn OpFunctionEnd"
            );
            let words = assay_ir::text::assemble(&text, assay_ir::Version::v1(0)).unwrap();
            assay_ir::read(&words).unwrap()
        };
        assert!(forges_no_pointer(&storing_to("%derived")));
        assert!(!forges_no_pointer(&storing_to("%constant")));
    }
}
