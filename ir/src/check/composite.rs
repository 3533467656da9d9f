//! Building composites and taking them apart.

use super::site::{Site, fits};
use crate::{
    Class::Int,
    Error, Length,
    Op::*,
    Type, TypeId,
    error::{invalid, require},
};
use std::collections::HashSet;

/// SPIR-V's universal limit (2.17).
pub(super) const MOST_INDICES: usize = 255;

/// The index that `OpVectorShuffle` takes for a component with no source.
const NO_COMPONENT: u32 = u32::MAX;

impl Site<'_> {
    pub fn composite(&self) -> Result<(), Error> {
        let (types, result) = (&self.module.types, self.result);
        require!(!self.facts[result].is_unsized, "its result has no size");
        let vector =
            |ty| self.any_shape(ty).and_then(|shape| self.vector(ty, shape.scalar.class()));
        match self.inst.op {
            CompositeConstruct if matches!(types[result], Type::Vector { .. }) => {
                let whole = self.any_shape(result)?;
                let parts =
                    self.types().map(|ty| self.any_shape(ty)).collect::<Result<Vec<_>, _>>()?;
                let count: u32 = parts.iter().map(|part| part.count).sum();
                fits(
                    parts.len() > 1
                        && count == whole.count
                        && parts.iter().all(|part| part.scalar == whole.scalar),
                )
            }
            CompositeConstruct => self.constituents(),
            CompositeExtract => fits(self.indexed(self.arg(0)?)? == result),
            CompositeInsert => {
                fits(self.arg(1)? == result && self.indexed(result)? == self.arg(0)?)
            }
            VectorExtractDynamic => self
                .integer(1)
                .and(vector(self.arg(0)?))
                .and(fits(types.part(self.arg(0)?, 0) == Some(result))),
            VectorInsertDynamic => self
                .integer(2)
                .and(vector(result))
                .and(fits(self.arg(0)? == result && types.part(result, 0) == Some(self.arg(1)?))),
            VectorShuffle => {
                let (whole, left, right) =
                    (vector(result)?, vector(self.arg(0)?)?, vector(self.arg(1)?)?);
                let picks = &self.inst.literals;
                fits(
                    left.scalar == whole.scalar
                        && right.scalar == whole.scalar
                        && picks.len() == whole.count as usize,
                )?;
                require!(
                    picks
                        .iter()
                        .all(|&pick| pick == NO_COMPONENT || pick < left.count + right.count),
                    "a component is out of range"
                );
                Ok(())
            }
            ClShuffle | ClShuffle2 => {
                let sources = self.inst.args.len().saturating_sub(1);
                let (whole, source) = (vector(result)?, vector(self.arg(0)?)?);
                self.sized(self.arg(sources)?, Int, whole.bits(), whole.count)?;
                fits(
                    source.scalar == whole.scalar
                        && source.count != 3
                        && whole.count != 3
                        && self.arg(sources.saturating_sub(1))? == self.arg(0)?,
                )
            }
            Transpose => match types[self.arg(0)?] {
                Type::Matrix { component, rows, columns } => {
                    fits(types[result] == Type::Matrix { component, rows: columns, columns: rows })
                }
                _ => fits(false),
            },
            CopyLogical => fits(self.match_logically(result, self.arg(0)?)),
            _ => fits(self.arg(0)? == result),
        }
    }

    /// One operand for each part of the result.
    pub fn constituents(&self) -> Result<(), Error> {
        let types = &self.module.types;
        let given = self.inst.args.len() as u64;
        let count = match types[self.result] {
            Type::Vector { count, .. } | Type::Matrix { columns: count, .. } => count.into(),
            Type::Array { length: Length::Fixed(count), .. } => count,
            Type::Array { length: Length::Specialized(_), .. } => given,
            Type::Struct { ref members, .. } => members.len() as u64,
            Type::CooperativeMatrix { .. } => 1,
            _ => return Err(invalid!("its type is not a composite")),
        };
        require!(count == given, "it has {given} parts, and its type has {count}");
        require!(
            (0..).zip(self.types()).all(|(index, ty)| types.part(self.result, index) == Some(ty)),
            "a part has the wrong type"
        );
        Ok(())
    }

    fn indexed(&self, composite: TypeId) -> Result<TypeId, Error> {
        let indices = &self.inst.literals;
        require!(
            (1..=MOST_INDICES).contains(&indices.len()),
            "it takes 1 to {MOST_INDICES} indices"
        );
        require!(!self.facts[composite].is_unsized, "the composite has no size");
        let part = indices
            .iter()
            .try_fold(composite, |ty, &index| self.module.types.part(ty, index.into()));
        part.ok_or_else(|| invalid!("an index is out of range"))
    }

    fn match_logically(&self, left: TypeId, right: TypeId) -> bool {
        let types = &self.module.types;
        let mut seen = HashSet::new();
        let mut stack = vec![(left, right)];
        while let Some((left, right)) = stack.pop() {
            match (&types[left], &types[right]) {
                _ if left == right || !seen.insert((left, right)) => {}
                (
                    Type::Array { element: a, length: m, .. },
                    Type::Array { element: b, length: n, .. },
                ) if m == n => stack.push((*a, *b)),
                (Type::Struct { members: a, .. }, Type::Struct { members: b, .. })
                    if a.len() == b.len() =>
                {
                    stack.extend(a.iter().zip(b).map(|(a, b)| (a.ty, b.ty)));
                }
                _ => return false,
            }
        }
        true
    }
}
