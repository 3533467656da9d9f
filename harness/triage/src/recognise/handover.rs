//! The signs of a value that one stage of a draw has handed to the next. A linker's bug needs
//! something of both stages, and often of the varyings beside the one that goes wrong.

use super::signs::{Sign, Signs, Trail};
use crate::reduce::{Observed, Path, Port, Slicer};
use assay_ir::{
    Decorations, Def, Family, Module, Op, Signature, Type, ValueId,
    spirv::{Decoration, StorageClass},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Handover {
    Any,
    /// Several stores write the same part of the output.
    Overwritten,
    /// Another output gets the same value.
    Copy,
    /// The output is a vector of constants and other values.
    PartlyConstant,
    /// This and the rest are of any input that the stage declares.
    SharedLocation,
    Narrow,
    Wide,
    Aggregate,
    Block,
}

/// The most telling first, with its words. Reduction takes the first few out of a repro that can do
/// without them. It cannot take out the others, which may be there by chance.
const TRAITS: [(Sign, &str); 14] = {
    use {
        Decoration::*,
        Handover as H,
        Sign::{Handed, Varying},
    };
    [
        (Handed(H::Overwritten), "overwritten"),
        (Handed(H::Copy), "duplicate"),
        (Varying(Centroid), "centroid"),
        (Varying(Sample), "sample"),
        (Varying(NoPerspective), "noperspective"),
        (Varying(PerPrimitiveEXT), "per-primitive"),
        (Handed(H::SharedLocation), "packed"),
        (Varying(PerVertexKHR), "per-vertex"),
        (Varying(Patch), "patch"),
        (Handed(H::Aggregate), "aggregate"),
        (Handed(H::Narrow), "16-bit"),
        (Handed(H::PartlyConstant), "partly constant"),
        (Handed(H::Block), "block"),
        (Handed(H::Wide), "64-bit"),
    ]
};

/// What a failure that needs varyings, and no memory or control flow where they are read, is known by.
pub enum Gist {
    /// The last operation that does more than move, widen or compare them.
    Operation(Op),
    Trait(Sign, &'static str),
    Plain,
}

impl Gist {
    /// `ops` are those of the stage that the signs are of.
    pub fn of(ops: impl DoubleEndedIterator<Item = Op>, signs: &Signs) -> Option<Self> {
        let is_structure = |sign: &Sign| match sign {
            Sign::Kin(op) => matches!(op.row().family, Family::Stage | Family::Atomic),
            _ => matches!(
                sign,
                Sign::Memory(_) | Sign::Loop | Sign::Switch | Sign::Call | Sign::BuiltIn(_)
            ),
        };
        if !signs.contains(&Sign::Handed(Handover::Any)) || signs.iter().any(is_structure) {
            return None;
        }
        let mut traits = TRAITS.into_iter().filter(|(sign, _)| signs.contains(sign));
        // A sum may only be how a repro keeps two inputs in use.
        let is_sum = |op| matches!(op, Op::IAdd | Op::ISub | Op::BitwiseXor | Op::FAdd | Op::FSub);
        Some(match (ops.rev().find(|&op| is_work(op)), traits.next()) {
            (op, Some((sign, word))) if op.is_none_or(is_sum) => Self::Trait(sign, word),
            (Some(op), _) => Self::Operation(op),
            (None, _) => Self::Plain,
        })
    }

    /// Whether the next repro of the bug can be expected to have this sign too.
    pub fn needs(&self, sign: Sign) -> bool {
        match (self, sign) {
            (
                _,
                Sign::Stage(_)
                | Sign::Handed(Handover::Any | Handover::Overwritten | Handover::Copy),
            ) => true,
            (Self::Operation(_), Sign::Kin(op)) => is_work(op),
            (Self::Operation(_), Sign::Varying(_)) => true,
            (&Self::Trait(own, _), _) => sign == own,
            _ => false,
        }
    }
}

pub fn is_work(op: Op) -> bool {
    let row = op.row();
    !matches!(row.family, Family::Composite | Family::Conversion)
        && !matches!(row.signature, Signature::Compare(_))
}

/// Follows the inputs among `values`, which are of the last of the `stages`, back through the others.
pub fn signs_behind(stages: &[&Observed], values: &BTreeSet<ValueId>) -> Signs {
    let (mut signs, mut values) = (Signs::new(), values.clone());
    for pair in stages.windows(2).rev() {
        let (producer, consumer) = (pair[0], pair[1]);
        let inputs = consumer.ports(StorageClass::Input);
        let is_read = |port: &&Port| {
            port.accesses(consumer.module(), Op::Load).iter().any(|(load, _)| values.contains(load))
        };
        let read = BTreeSet::from_iter(inputs.iter().filter(is_read).map(|port| port.spot));
        if read.is_empty() {
            break;
        }
        signs.extend(layout_signs(consumer.module(), &inputs));
        let (module, outputs) = (producer.module(), producer.ports(StorageClass::Output));
        let stores =
            Vec::from_iter(outputs.iter().map(|it| (it.spot, it.accesses(module, Op::Store))));
        let mut roots = Vec::new();
        for (spot, own) in stores.iter().filter(|(spot, _)| read.contains(spot)) {
            let others = stores.iter().filter(|it| it.0 != *spot).flat_map(|it| &it.1);
            signs.extend(store_signs(module, own, others.map(|it| it.0)).map(Sign::Handed));
            roots.extend(own.iter().map(|it| it.0));
        }
        let trail = Trail::new(producer, &Slicer::new(module), &roots);
        signs.extend(trail.signs.iter().filter(|it| matches!(it, Sign::Kin(_) | Sign::Stage(_))));
        values = trail.values;
    }
    signs
}

fn layout_signs(module: &Module, inputs: &[Port]) -> Signs {
    use {Decoration::*, Handover as H};
    let mut signs = Signs::from([Sign::Handed(H::Any)]);
    for port in inputs {
        let bits = module.types.component(port.ty).map(|scalar| scalar.bits());
        let is_beside = |other: &Port| other.spot.0 == port.spot.0 && other.spot != port.spot;
        let facts = [
            (H::SharedLocation, inputs.iter().any(is_beside)),
            (H::Narrow, bits == Some(16)),
            (H::Wide, bits == Some(64)),
            (H::Aggregate, !matches!(module.types[port.ty], Type::Scalar(_) | Type::Vector { .. })),
            (H::Block, port.member.is_some()),
        ];
        signs.extend(facts.into_iter().filter(|it| it.1).map(|it| Sign::Handed(it.0)));
        let ways = [PerPrimitiveEXT, PerVertexKHR, Patch].into_iter();
        signs.extend(ways.filter(|&way| port.decorations.has(way)).map(Sign::Varying));
    }
    signs
}

fn store_signs(
    module: &Module,
    own: &[(ValueId, Path)],
    others: impl Iterator<Item = ValueId>,
) -> impl Iterator<Item = Handover> {
    let overlap =
        |a: &Path, b: &Path| a.iter().zip(b).all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b));
    let is_overwritten = own
        .iter()
        .enumerate()
        .any(|(index, (_, a))| own[..index].iter().any(|(_, b)| overlap(a, b)));
    let stored = |store: ValueId| {
        module[store].def.operands().into_iter().skip(1).flat_map(|it| makings(module, it))
    };
    let (constants, computed): (BTreeSet<_>, BTreeSet<_>) =
        own.iter().flat_map(|it| stored(it.0)).partition(|&it| module[it].def.is_constant());
    let facts = [
        (Handover::Overwritten, is_overwritten),
        (Handover::Copy, others.flat_map(stored).any(|it| computed.contains(&it))),
        (Handover::PartlyConstant, !constants.is_empty() && !computed.is_empty()),
    ];
    facts.into_iter().filter(|it| it.1).map(|it| it.0)
}

/// The values that this one is put together from, or is a part of.
fn makings(module: &Module, value: ValueId) -> BTreeSet<ValueId> {
    let (mut pending, mut seen, mut found) = (vec![value], BTreeSet::new(), BTreeSet::new());
    while let Some(value) = pending.pop() {
        match &module[value].def {
            _ if !seen.insert(value) => {}
            Def::Inst(inst) if inst.op.row().family == Family::Composite => {
                pending.extend(&inst.args)
            }
            _ => _ = found.insert(value),
        }
    }
    found
}
