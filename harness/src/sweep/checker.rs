//! Holds a target's conversions to the interpreter's arithmetic, without asking it about each value.
//!
//! Two facts make that fast. Many results are beyond doubt, and cost a few instructions. For the
//! rest, both ends of the allowed set are monotonic while the input keeps its sign, so two inputs
//! that allow the same set allow it for every input between them.

use super::variant::Variant;
use anyhow::Context;
use assay_ir::{Features, FloatFormat, Module, Op, ScalarType};
use assay_oracle::{requirement::Requirement, verdict::Outputs};
use assay_reference::{Choices, Conversion, Move, Operation, Rounding, Rules, Scalar};
use std::collections::BTreeSet;

pub struct Checker {
    variant: Variant,
    operation: Operation,
    load: Option<Move>,
    store: Option<Move>,
    /// For an instruction that is nothing more than the conversion of its operand.
    shortcut: Option<Conversion>,
    /// What is tested once a result has been checked.
    pub meets: BTreeSet<Requirement>,
}

impl Checker {
    /// `module` is the variant's, read back from its binary.
    pub fn new(variant: &Variant, module: &Module, features: &Features) -> anyhow::Result<Self> {
        let entry = module.entry_points.first().context("a sweep's module has no entry point")?;
        let rules = Rules::new(module, entry, features, Choices::default());
        let last = |op| {
            module.functions[entry.function]
                .instructions()
                .filter(|&value| module[value].op() == Some(op))
                .last()
        };
        let conversion = last(variant.op).context("a sweep's module has no conversion")?;
        let moved = |op, ty| Move::prepare(module, last(op)?, ty, &rules);
        let [from, to] = variant.stored();
        let plain = !matches!(variant.op, Op::GlslPackHalf2x16 | Op::QuantizeToF16);
        let mut meets = BTreeSet::new();
        Requirement::note_met_by(module, conversion, &mut meets);
        Ok(Self {
            meets,
            variant: *variant,
            operation: Operation::prepare(module, conversion, &rules),
            load: moved(Op::Load, from),
            store: moved(Op::Store, to),
            shortcut: plain.then(|| variant.ieee(Rounding::default())),
        })
    }

    /// What the interpreter allows for one input. `None` is undefined behaviour.
    pub fn allowed(&self, input: u64) -> Option<Scalar> {
        let moved = |rule: Option<Move>, value| rule.map_or(value, |rule| rule.apply(value));
        let operand = moved(self.load, Scalar::exact(input));
        let mut results = [Scalar::POISON; 2];
        let outcome = match self.variant.op {
            Op::GlslPackHalf2x16 => self.operation.evaluate(&[&[operand; 2]], &mut results[..1]),
            Op::GlslUnpackHalf2x16 => self.operation.evaluate(&[&[operand]], &mut results),
            _ => self.operation.apply(&operand, &operand, &mut results[0]),
        };
        outcome.ok().map(|()| moved(self.store, results[0]))
    }

    /// Counts the outputs, and reports the index of each that is wrong. The inputs are sorted, and
    /// all defined.
    pub fn check(&self, inputs: &[u64], outputs: &[u8], wrong: impl FnMut(usize, u64)) -> Outputs {
        match self.variant.stored()[1].bytes() {
            1 => self.check_sized::<1>(inputs, outputs.as_chunks().0, wrong),
            2 => self.check_sized::<2>(inputs, outputs.as_chunks().0, wrong),
            4 => self.check_sized::<4>(inputs, outputs.as_chunks().0, wrong),
            _ => self.check_sized::<8>(inputs, outputs.as_chunks().0, wrong),
        }
    }

    fn check_sized<const BYTES: usize>(
        &self,
        inputs: &[u64],
        outputs: &[[u8; BYTES]],
        mut wrong: impl FnMut(usize, u64),
    ) -> Outputs {
        let (ty, mut counts, mut at) = (self.variant.stored()[1], Outputs::default(), 0);
        let output = |index: usize| {
            let mut bytes = [0; 8];
            bytes[..BYTES].copy_from_slice(&outputs[index]);
            u64::from_le_bytes(bytes)
        };
        while let Some(&input) = inputs.get(at) {
            if let Some(expected) =
                self.shortcut.as_ref().and_then(|conversion| conversion.beyond_doubt(input))
            {
                if output(at) != expected {
                    wrong(at, output(at));
                }
                (counts.exact, at) = (counts.exact + 1, at + 1);
                continue;
            }
            let allowed = self.allowed(input).unwrap_or(Scalar::POISON);
            let end = at + self.stretch(&inputs[at..], &allowed);
            counts += Outputs::many(allowed.tightness(ty), (end - at) as u64);
            while at < end {
                let run = at..at + equal_prefix(&outputs[at..end]);
                if !allowed.admits(ty, output(at)) {
                    run.clone().for_each(|index| wrong(index, output(index)));
                }
                at = run.end;
            }
        }
        counts
    }

    /// How many inputs allow the same set as the first.
    fn stretch(&self, inputs: &[u64], allowed: &Scalar) -> usize {
        let side = self.side(inputs[0]);
        let same = |&input: &u64| {
            self.side(input) == side
                && self.allowed(input).is_some_and(|other| other.allows_the_same(allowed))
        };
        // Sixteen times as far at each step, since stretches are either very short or very long.
        let (mut known, mut step) = (1, 1);
        while inputs.get(known - 1 + step).is_some_and(same) {
            (known, step) = (known + step, step * 16);
        }
        known + inputs[known..inputs.len().min(known - 1 + step)].partition_point(same)
    }

    /// The sign, and whether it is NaN. On one side, patterns are in the order of their magnitudes.
    fn side(&self, input: u64) -> (bool, bool) {
        let from = self.variant.from;
        let is_nan = |format: FloatFormat| assay_reference::decode_float(format, input).is_nan();
        (input > from.mask() >> 1, matches!(from, ScalarType::Float(format) if is_nan(format)))
    }
}

/// How many values at the start are equal. Whole blocks are compared first, which is vectorised.
fn equal_prefix<T: PartialEq>(values: &[T]) -> usize {
    const BLOCK: usize = 128;
    let mut known = 1;
    while known + BLOCK <= values.len()
        && values[known..known + BLOCK] == values[known - 1..known - 1 + BLOCK]
    {
        known += BLOCK;
    }
    known + values[known..].iter().take_while(|&value| *value == values[0]).count()
}
