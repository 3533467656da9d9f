//! A driver's NIR, with what one invocation computed beside each line.

use super::Model;
use assay_ir::{ScalarType, ValueId};
use assay_reference::{Instance, Scalar, Traced};
use std::collections::BTreeMap;

/// Ends the line that stored the wrong value.
pub const WRONG_STORE: &str = "WRONG: this stores the wrong value";
/// Notes start in this column at the latest.
const WIDEST_CODE: usize = 72;

/// Where a run went wrong, which says whose values to show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spot {
    /// The buffer and the bytes of a wrong value.
    pub value: Option<assay_ir::Region>,
    /// The one to show if the NIR stores nothing there.
    pub invocation: [u32; 3],
}

impl Model<'_> {
    /// The invocation that is shown, and the listing.
    pub(super) fn listing(&self, spot: Spot) -> Option<([u32; 3], String)> {
        // A driver may hand out the ids in its own order, so the writer is looked for in its own run.
        let (memory, _) = self.run(Traced::Off).ok()?;
        let store = spot.value.and_then(|wrong| {
            memory.outputs().find(|it| {
                (it.offset..it.offset + it.ty.bytes()).any(|byte| wrong.contains(it.buffer, byte))
            })
        });
        let invocation = store.as_ref().map_or(spot.invocation, |store| store.invocation);
        let wrong_line = store.and_then(|store| self.lifted.line_of(store.writer));
        let trace = self.run(Traced::Invocation(invocation)).ok()?.1.trace;
        let mut instances: BTreeMap<ValueId, Vec<&Instance>> = BTreeMap::new();
        for instance in &trace.instances {
            instances.entry(instance.instruction).or_default().push(instance);
        }
        let values = |line: usize| {
            let (mut shown, mut times) = (Vec::new(), 1);
            for value in self.lifted.results(line) {
                let scalar = match instances.get(value) {
                    Some(all) => {
                        times = times.max(all.len());
                        all.last()?.result.first()?
                    }
                    None => trace.constants.get(value)?.first()?,
                };
                let module = &self.lifted.module;
                shown.push(show(scalar, module.types.component(module[*value].ty)?));
            }
            let count = if times > 1 { format!(" (the last of {times})") } else { String::new() };
            (!shown.is_empty()).then(|| shown.join(", ") + &count)
        };
        let line = |(number, code): (usize, &str)| {
            let values = values(number).filter(|_| !code.contains("= load_const"));
            let mark = (wrong_line == Some(number)).then(|| WRONG_STORE.into());
            match Vec::from_iter(values.into_iter().chain(mark)).join("; ") {
                note if note.is_empty() => format!("{code}\n"),
                note => format!("{code:WIDEST_CODE$}  ; {note}\n"),
            }
        };
        Some((invocation, self.text.lines().enumerate().map(line).collect()))
    }
}

/// NIR's values have a size and no type, so they are shown as bits.
fn show(scalar: &Scalar, ty: ScalarType) -> String {
    match ty {
        _ if !scalar.is_exact() => "unknown".into(),
        ScalarType::Bool => (scalar.bits() != 0).to_string(),
        _ => format!("{:#01$x}", scalar.bits(), 2 + 2 * ty.bytes()),
    }
}
