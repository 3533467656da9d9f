//! The operations under which the page's filter finds a finding.

use assay_ir::{Encoding, Op};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

/// A module with more was not reduced, and to hold an operation says nothing of its fault.
const MOST_TELLING: usize = 12;
/// Every repro reads its inputs and writes its outputs.
const PLUMBING: [&str; 4] = ["OpLoad", "OpStore", "OpAccessChain", "OpPtrAccessChain"];

/// By the word that stands for each in assembly.
static BY_WORD: LazyLock<BTreeMap<String, Op>> = LazyLock::new(|| {
    let word = |op: Op| match op.row().encoding {
        Encoding::Core(_) => op.to_string(),
        _ => op.row().name.to_owned(),
    };
    Op::ALL.iter().map(|&op| (word(op), op)).collect()
});

/// Those that the summary names, and those of a small repro. A baseline keeps only these two texts.
pub fn of(summary: &str, listing: &str) -> BTreeSet<String> {
    let mut used: BTreeSet<_> = listing.lines().filter_map(in_line).map(Op::to_string).collect();
    used.retain(|name| !PLUMBING.contains(&name.as_str()));
    if used.len() > MOST_TELLING {
        used.clear();
    }
    let words = summary.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let named = words.filter_map(|word| BY_WORD.get(word)).map(Op::to_string);
    // Without the name of its set, `length` or `select` is only English.
    used.extend(named.filter(|name| summary.contains(name)));
    used
}

fn in_line(line: &str) -> Option<&'static Op> {
    let code = line.split(';').next()?;
    let mut words = code.split_whitespace().filter(|word| !word.starts_with(['%', '=']));
    match words.next()? {
        "OpExtInst" => BY_WORD.get(words.next()?),
        "OpSpecConstantOp" => BY_WORD.get(&format!("Op{}", words.next()?)),
        opcode => BY_WORD.get(opcode),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_has_the_operations_of_its_summary_and_of_a_small_repro() {
        let listing = "%1 = OpLoad %f32 %0 ; OpFMul\n%2 = OpExtInst %f32 %glsl FAbs %1\n\
            %3 = OpSpecConstantOp %u32 IAdd %a %b\nOpStore %4 %2";
        let found = of("OpStore has the wrong length, as has OpenCL.std tan.", listing);
        assert_eq!(
            Vec::from_iter(found),
            ["GLSL.std.450 FAbs", "OpIAdd", "OpStore", "OpenCL.std tan"]
        );
        let whole_case = Vec::from_iter(BY_WORD.keys().cloned()).join("\n");
        assert_eq!(Vec::from_iter(of("OpFAdd gives 0", &whole_case)), ["OpFAdd"]);
    }
}
