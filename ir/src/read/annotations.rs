//! Names and decorations, which come before what they are about and wait for it here.

use super::{Entity, Reader};
use crate::{
    Decoration, Error, Place,
    binary::{Instruction, Operand},
    error::{invalid, require},
    grammar::{self, OperandKind},
};
use spirv::Op;
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

/// A group can multiply decorations. This many for each word of the module keeps the cost linear.
const DECORATIONS_PER_WORD: usize = 4;

/// A decoration, with the member that it is on.
pub(super) type Placed = (Option<u32>, Decoration);

pub(super) struct Annotations {
    names: BTreeMap<u32, Arc<str>>,
    decorations: BTreeMap<u32, Vec<Placed>>,
    /// By target: `OpDecorateId` and its operand, which is defined later.
    with_ids: BTreeMap<u32, Vec<(spirv::Decoration, u32)>>,
    /// Each id that was annotated, and where.
    targets: Vec<(u32, u32)>,
    /// The target, member and kind of each decoration that was given directly.
    given: HashSet<(u32, Option<u32>, spirv::Decoration)>,
    allowance: usize,
}

impl Annotations {
    pub fn new(size: usize) -> Self {
        Self {
            names: BTreeMap::new(),
            decorations: BTreeMap::new(),
            with_ids: BTreeMap::new(),
            targets: Vec::new(),
            given: HashSet::new(),
            allowance: size * DECORATIONS_PER_WORD,
        }
    }

    pub fn take(&mut self, id: u32) -> Vec<Placed> {
        self.decorations.remove(&id).unwrap_or_default()
    }

    pub fn take_for_value(
        &mut self,
        id: u32,
    ) -> Result<(Option<Arc<str>>, Vec<Decoration>), Error> {
        let placed = self.take(id);
        require!(
            placed.iter().all(|(member, _)| member.is_none()),
            "it has decorated members, but is no struct type"
        );
        Ok((self.names.remove(&id), placed.into_iter().map(|(_, decoration)| decoration).collect()))
    }

    fn add(
        &mut self,
        target: u32,
        member: Option<u32>,
        decoration: Decoration,
    ) -> Result<(), Error> {
        use spirv::Decoration::*;
        let kind = decoration.kind();
        let may_repeat = matches!(kind, FuncParamAttr | UserSemantic | UserTypeGOOGLE);
        require!(
            self.given.insert((target, member, kind)) || may_repeat,
            "its target has {kind:?} already"
        );
        self.decorations.entry(target).or_default().push((member, decoration));
        Ok(())
    }

    fn apply_group(&mut self, group: u32, target: u32, member: Option<u32>) -> Result<(), Error> {
        let decorations = self.decorations.get(&group).cloned().unwrap_or_default();
        let with_ids = self.with_ids.get(&group).cloned().unwrap_or_default();
        let left = self.allowance.checked_sub(decorations.len() + with_ids.len());
        self.allowance =
            left.ok_or_else(|| Error::unsupported("decoration groups that expand this far"))?;
        self.decorations
            .entry(target)
            .or_default()
            .extend(decorations.into_iter().map(|(_, found)| (member, found)));
        self.with_ids.entry(target).or_default().extend(with_ids);
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn annotation(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let (words, operands) = (instruction.words, &instruction.operands[..]);
        let Some(&target) = words.first() else { return self.define(instruction, Entity::Group) };
        self.annotations.targets.push((target, instruction.offset));
        match instruction.opcode {
            Op::Name => drop(self.annotations.names.insert(target, operands[1].string().into())),
            Op::MemberName => {}
            Op::GroupDecorate => {
                self.group(instruction, words[1..].iter().map(|&id| (id, None)))?
            }
            Op::GroupMemberDecorate => {
                self.group(
                    instruction,
                    words[1..].as_chunks().0.iter().map(|&[id, member]| (id, Some(member))),
                )?;
            }
            Op::DecorateId => {
                let [_, kind, operand] = operands else {
                    return Err(invalid!("the decoration does not take one id"));
                };
                require!(grammar::is_id(operand.kind), "the decoration does not take an id");
                self.annotations
                    .with_ids
                    .entry(target)
                    .or_default()
                    .push((kind_of(*kind)?, operand.word()));
            }
            Op::MemberDecorate | Op::MemberDecorateString => {
                self.annotations.add(target, Some(words[1]), decoration(&operands[2..])?)?
            }
            _ => self.annotations.add(target, None, decoration(&operands[1..])?)?,
        }
        Ok(())
    }

    fn group(
        &mut self,
        instruction: &Instruction,
        targets: impl Iterator<Item = (u32, Option<u32>)>,
    ) -> Result<(), Error> {
        let group = instruction.words[0];
        require!(
            matches!(self.entity(group)?, Entity::Group),
            "the id {group} is not a decoration group"
        );
        for (target, member) in targets {
            require!(
                !matches!(self.entities.get(target), Some(Entity::Group)),
                "a group cannot decorate a group"
            );
            self.annotations.targets.push((target, instruction.offset));
            self.annotations.apply_group(group, target, member)?;
        }
        Ok(())
    }

    pub(super) fn finish_annotations(&mut self) -> Result<(), Error> {
        for &(id, offset) in &self.annotations.targets {
            if self.entities.get(id).is_none() {
                return Err(invalid!("the id {id} is named or decorated, but never defined")
                    .at(Place::Word(offset)));
            }
        }
        for (target, with_ids) in std::mem::take(&mut self.annotations.with_ids) {
            for (kind, operand) in with_ids {
                let operand = self.value(operand)?;
                if let Some(&Entity::Value(value, _)) = self.entities.get(target) {
                    self.module[value].decorations.push(Decoration::Id(kind, operand));
                } else if kind == spirv::Decoration::ArrayStrideIdEXT {
                    return Err(Error::unsupported("the ArrayStrideIdEXT decoration"));
                }
            }
        }
        Ok(())
    }
}

fn kind_of(operand: Operand) -> Result<spirv::Decoration, Error> {
    spirv::Decoration::from_u32(operand.word())
        .ok_or_else(|| invalid!("{} is not a decoration", operand.word()))
}

/// `operands` start with the kind.
fn decoration(operands: &[Operand]) -> Result<Decoration, Error> {
    let kind = kind_of(operands[0])?;
    let decoration = match operands[1..] {
        [] => Some(Decoration::Flag(kind)),
        [only] => match only.kind {
            OperandKind::BuiltIn => spirv::BuiltIn::from_u32(only.word()).map(Decoration::BuiltIn),
            OperandKind::FPRoundingMode => {
                spirv::FPRoundingMode::from_u32(only.word()).map(Decoration::Rounding)
            }
            OperandKind::FPFastMathMode => {
                spirv::FPFastMathMode::from_bits(only.word()).map(Decoration::FastMath)
            }
            OperandKind::LiteralString => Some(Decoration::Text(kind, only.string())),
            id if grammar::is_id(id) => {
                return Err(invalid!("{kind:?} takes an id, so it needs OpDecorateId"));
            }
            _ => Some(Decoration::Number(kind, only.word())),
        },
        [name, linkage] if linkage.kind == OperandKind::LinkageType => {
            spirv::LinkageType::from_u32(linkage.word())
                .map(|linkage| Decoration::Linkage(name.string(), linkage))
        }
        _ => None,
    };
    decoration.ok_or_else(|| Error::unsupported(format_args!("the {kind:?} decoration")))
}
