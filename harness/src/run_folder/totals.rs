//! The running totals that would be too bulky to journal case by case. They are saved every few
//! seconds, so those of a killed run fall short by that much.

use assay_oracle::host::stored::Stored;
use assay_oracle::{
    usage::{Usage, Variant},
    verdict::Outputs,
};
use assay_triage::refusal::Opcodes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub format: u32,
    /// Wall time, over every sitting of the run.
    pub seconds: f64,
    pub harness_cpu: f64,
    /// The run did all that it was asked to.
    pub finished: bool,
    /// How many the journal had when these were saved.
    #[serde(default)]
    pub rows: Option<u64>,
    /// What went wrong outside any one case.
    #[serde(serialize_with = "assay_targets::secrets::serialize_concealed")]
    pub problems: Vec<String>,
    /// By the target's label.
    pub targets: BTreeMap<String, TargetTotals>,
}

impl Stored for Totals {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TargetTotals {
    /// The compiler's CPU seconds, reduction included.
    pub cpu: f64,
    /// Jobs that met a lost device, and then ran well alone.
    pub bystanders: u64,
    pub coverage: Coverage,
    /// The instructions of the generated cases that a tool has translated.
    #[serde(default, skip_serializing_if = "Opcodes::is_empty")]
    pub taken: Opcodes,
}

/// The outputs that each operation fed, by its name and then by [`Usage::key`]. Scans and
/// conversions are also summed under each plain type.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage(pub BTreeMap<String, BTreeMap<String, Outputs>>);

impl Coverage {
    pub fn credit(&mut self, usage: Usage, outputs: Outputs) {
        let own = (usage.variant != Variant::Plain).then(|| usage.key());
        for key in usage.types().map(|ty| ty.to_string()).chain(own) {
            self.add(usage.op.to_string(), key, outputs);
        }
    }

    /// `None` if a signless use fed no output.
    pub fn of(&self, usage: Usage) -> Option<Outputs> {
        let outputs = *self.0.get(&usage.op.to_string())?.get(&usage.key())?;
        (outputs.total() > 0).then_some(outputs)
    }

    fn add(&mut self, operation: String, ty: String, outputs: Outputs) {
        *self.0.entry(operation).or_default().entry(ty).or_default() += outputs;
    }
}

impl Totals {
    /// Adds those of a shard that ran at the same time.
    pub fn merge(&mut self, other: Self) {
        self.seconds = self.seconds.max(other.seconds);
        self.harness_cpu += other.harness_cpu;
        self.finished &= other.finished;
        self.problems.extend(other.problems);
        for (label, theirs) in other.targets {
            let ours = self.targets.entry(label).or_default();
            ours.cpu += theirs.cpu;
            ours.bystanders += theirs.bystanders;
            ours.taken.extend(theirs.taken);
            for (operation, types) in theirs.coverage.0 {
                for (ty, outputs) in types {
                    ours.coverage.add(operation.clone(), ty, outputs);
                }
            }
        }
    }
}
