//! The forms of an expression that are no smaller, but come earlier in a fixed order.
//!
//! An operand may lose a quality, such as being NaN or negative, but never gains one. That keeps a bug
//! for one class of input from turning into the bug next to it.

use super::{Expression, Node};
use crate::reduce::{
    Quality, Usage,
    kin::elders,
    quality::{Qualities, convert, magnitude},
};
use assay_ir::{
    Decoration, Decorations,
    FloatFormat::*,
    ScalarType, Signature,
    spirv::{FPRoundingMode, GroupOperation},
};
use std::collections::BTreeSet;

/// How many sets of plain operands each other form is tried on, besides those that it inherits.
const MOST_OPERAND_SETS: usize = 8;

const ROUNDINGS: [FPRoundingMode; 4] =
    [FPRoundingMode::RTE, FPRoundingMode::RTZ, FPRoundingMode::RTP, FPRoundingMode::RTN];

/// The types of the same class that are more ordinary than this one.
fn earlier_types(ty: ScalarType) -> impl Iterator<Item = ScalarType> {
    let integers = [32, 16, 8, 64]
        .into_iter()
        .flat_map(|bits| [ScalarType::unsigned(bits), ScalarType::signed(bits)]);
    let floats = [F32, F16, F64, Bf16, E4M3, E5M2].map(ScalarType::Float);
    integers
        .chain(floats)
        .filter(move |other| other.class() == ty.class())
        .take_while(move |&other| other != ty)
}

impl Expression {
    fn usage(&self, leaf: usize) -> Option<Usage> {
        let user = self.nodes.iter().find(|node| node.args().contains(&leaf))?;
        Some(Usage {
            ty: self.nodes[leaf].shape()?.0,
            op: user.application()?.op,
            result: user.shape().map(|(scalar, _)| scalar),
        })
    }

    /// The scalars of an operand that the program is given.
    fn scalars(&self, leaf: usize) -> Vec<u64> {
        let node = &self.nodes[leaf];
        let lanes = if node.arrival() == Some(super::Arrival::PerLane) {
            &node.values[..]
        } else {
            &node.values[self.focus..=self.focus]
        };
        lanes.iter().flatten().flatten().copied().collect()
    }

    fn qualities(&self, leaf: usize) -> Qualities {
        let usage = self.usage(leaf);
        self.scalars(leaf)
            .into_iter()
            .flat_map(|bits| usage.map(|usage| usage.qualities(bits)).unwrap_or_default())
            .collect()
    }

    fn plain_values(&self, leaf: usize, allowed: &Qualities) -> Vec<u64> {
        self.usage(leaf).map(|usage| usage.plain_values(allowed)).unwrap_or_default()
    }

    fn map_leaf(&self, leaf: usize, mut change: impl FnMut(u64) -> u64) -> Self {
        self.with(|edited| edited.nodes[leaf].scalars_mut().for_each(|bits| *bits = change(*bits)))
    }

    /// The number of qualities that the operands have, and then how far down the lists they are.
    fn oddness(&self) -> (usize, usize) {
        let place = |leaf| {
            let plain = self.plain_values(leaf, &self.qualities(leaf));
            let distinct: BTreeSet<_> = self.scalars(leaf).into_iter().collect();
            distinct
                .iter()
                .map(|bits| {
                    1 + plain.iter().position(|other| other == bits).unwrap_or(4 * plain.len())
                })
                .sum::<usize>()
        };
        (self.leaves().map(|leaf| self.qualities(leaf).len()).sum(), self.leaves().map(place).sum())
    }

    /// With all operands taken from their lists at once. The lists are offset, so that operands differ.
    fn with_plain_operands(&self, allowed: &[Qualities], is_exact: bool) -> Vec<Self> {
        let list = |(leaf, allowed): (usize, &Qualities)| {
            let mut plain = self.plain_values(leaf, allowed);
            plain.retain(|&bits| {
                !is_exact || self.usage(leaf).is_some_and(|usage| usage.qualities(bits) == *allowed)
            });
            (leaf, plain)
        };
        let lists: Vec<_> =
            self.leaves().zip(allowed).map(list).filter(|(_, plain)| !plain.is_empty()).collect();
        let longest = lists.iter().map(|(_, plain)| plain.len()).max().unwrap_or(0);
        let set = |first: usize| {
            let fill = |edited: Self, (shift, (leaf, plain)): (usize, &(usize, Vec<u64>))| {
                edited.map_leaf(*leaf, |_| plain[(first + shift) % plain.len()])
            };
            lists.iter().enumerate().fold(self.clone(), fill)
        };
        (0..longest).map(set).collect()
    }

    /// With more ordinary operands, the most ordinary first.
    pub(super) fn with_plainer_values(&self) -> Vec<Self> {
        let allowed: Vec<_> = self.leaves().map(|leaf| self.qualities(leaf)).collect();
        let mut all = self.with_plain_operands(&allowed, false);
        for (leaf, allowed) in self.leaves().zip(&allowed) {
            let Some(usage) = self.usage(leaf) else { continue };
            let (plain, ordinary) =
                (self.plain_values(leaf, allowed), self.plain_values(leaf, &Qualities::new()));
            all.extend(plain.iter().map(|&bits| self.map_leaf(leaf, |_| bits)));
            let mut cycle = ordinary.iter().copied().take(3).cycle();
            all.push(self.map_leaf(leaf, |bits| cycle.next().unwrap_or(bits)));
            all.push(self.map_leaf(leaf, |bits| {
                if usage.qualities(bits).contains(&Quality::Negative) {
                    magnitude(bits, usage.ty)
                } else {
                    bits
                }
            }));
            for quality in allowed {
                all.push(self.map_leaf(leaf, |bits| {
                    ordinary
                        .first()
                        .copied()
                        .filter(|_| usage.qualities(bits).contains(quality))
                        .unwrap_or(bits)
                }));
            }
        }
        let own = self.oddness();
        let mut ranked: Vec<_> = all
            .into_iter()
            .map(|other| (other.oddness(), other))
            .filter(|(oddness, _)| *oddness < own)
            .collect();
        ranked.sort_by_key(|(oddness, _)| *oddness);
        ranked.into_iter().map(|(_, other)| other).collect()
    }

    /// With an earlier type, operation or group operation, on operands of the same classes.
    pub(super) fn canonical_forms(&self) -> Vec<Self> {
        let mut forms = Vec::new();
        let changeable =
            self.leaves().chain(self.operations()).filter_map(|index| self.nodes[index].shape());
        for ty in changeable.map(|(scalar, _)| scalar).collect::<BTreeSet<_>>() {
            forms.extend(earlier_types(ty).map(|earlier| self.retyped(ty, earlier)));
        }
        for index in self.operations() {
            let Some(own) = self.nodes[index].application() else { continue };
            forms.extend(
                elders(own.op)
                    .iter()
                    .map(|&op| self.with_application(index, |edited| edited.op = op)),
            );
            if let (Signature::Scan(_), Some(&operation)) =
                (own.op.row().signature, own.literals.first())
            {
                forms.extend((GroupOperation::Reduce as u32..operation).map(|earlier| {
                    self.with_application(index, |edited| {
                        edited.literals[0] = earlier;
                        edited.args.truncate(2);
                    })
                }));
            }
        }
        self.on_like_operands(forms)
    }

    pub(super) fn with_earlier_rounding(&self) -> Vec<Self> {
        let mut forms = Vec::new();
        for index in self.operations() {
            let Some(own) = self.nodes[index].application() else { continue };
            if let Some(mode) = own.decorations.rounding() {
                forms.extend(ROUNDINGS.into_iter().take_while(|&earlier| earlier != mode).map(
                    |earlier| {
                        self.with_application(index, |edited| {
                            edited
                                .decorations
                                .retain(|decoration| *decoration != Decoration::Rounding(mode));
                            edited.decorations.push(Decoration::Rounding(earlier));
                        })
                    },
                ));
            }
        }
        self.on_like_operands(forms)
    }

    fn on_like_operands(&self, forms: Vec<Self>) -> Vec<Self> {
        let allowed: Vec<_> = self.leaves().map(|leaf| self.qualities(leaf)).collect();
        let on_operands = |form: Self| {
            let others =
                form.with_plain_operands(&allowed, true).into_iter().take(MOST_OPERAND_SETS);
            let gains_nothing = |other: &Self| {
                other
                    .leaves()
                    .zip(&allowed)
                    .all(|(leaf, allowed)| other.qualities(leaf).is_subset(allowed))
            };
            [form].into_iter().chain(others).filter(gains_nothing).collect::<Vec<_>>()
        };
        forms.into_iter().flat_map(on_operands).collect()
    }

    pub(super) fn retyped(&self, old: ScalarType, new: ScalarType) -> Self {
        let retype = |node: &mut Node| {
            if node.shape().is_some_and(|(scalar, _)| scalar == old) {
                node.scalars_mut().for_each(|bits| *bits = convert(*bits, old, new));
            }
            node.form =
                node.form.map(|(scalar, count)| (if scalar == old { new } else { scalar }, count));
        };
        self.with(|edited| {
            edited
                .nodes
                .iter_mut()
                .filter(|node| node.arrival() != Some(super::Arrival::Fixed))
                .for_each(retype)
        })
    }
}
