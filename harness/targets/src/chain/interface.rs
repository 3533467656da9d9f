//! Maps the interface of a chain's output back to that of its input, as the chain says to.
//!
//! It works on the words, so that all else reaches the judge as the tool wrote it.

use super::Chain;
use anyhow::ensure;
use assay_ir::{
    PipelineStage,
    spirv::{Decoration, ExecutionModel, LinkageType, Op},
};
use assay_oracle::{
    specialize::{self, HEADER_WORDS},
    words::{Instruction, joined, split},
};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};

const SET: &str = "{set}";
const BINDING: &str = "{binding}";

/// A module as its header and its instructions, each an opcode and operands.
pub(super) struct Listing {
    header: Vec<u32>,
    pub instructions: Vec<Instruction>,
}

/// A descriptor set and a binding.
type Slot = [u32; 2];

impl Listing {
    /// `None` if the words are no whole instructions.
    pub fn of(words: &[u32]) -> Option<Self> {
        Some(Self { instructions: split(words)?, header: words[..HEADER_WORDS].to_vec() })
    }

    pub fn words(&self) -> Vec<u32> {
        joined(&self.header, &self.instructions)
    }

    pub fn fresh_id(&mut self) -> u32 {
        const BOUND: usize = 3;
        self.header[BOUND] += 1;
        self.header[BOUND] - 1
    }

    /// That of its first entry point.
    pub fn stage(&self) -> Option<PipelineStage> {
        PipelineStage::from_model(ExecutionModel::from_u32(
            *self.all(Op::EntryPoint).next()?.first()?,
        )?)
    }

    /// The operands of each instruction with this opcode.
    pub fn all(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        self.instructions.iter().filter(move |it| it.0 == op as u32).map(|it| &it.1[..])
    }

    fn all_mut(&mut self, op: Op) -> impl Iterator<Item = &mut Vec<u32>> {
        self.instructions.iter_mut().filter(move |it| it.0 == op as u32).map(|it| &mut it.1)
    }

    /// Each target of such a decoration, with the decoration's operands.
    pub fn decorated(&self, kind: Decoration) -> impl Iterator<Item = (u32, &[u32])> {
        self.all(Op::Decorate).filter_map(move |operands| match operands {
            [target, found, rest @ ..] if *found == kind as u32 => Some((*target, rest)),
            _ => None,
        })
    }

    pub fn entry_names(&self) -> Vec<String> {
        self.all(Op::EntryPoint).filter_map(|it| Some(decode(it.get(2..)?).0)).collect()
    }

    /// Does nothing unless there is just one.
    pub fn name_entry_point(&mut self, name: &str) {
        if let [operands] = &mut Vec::from_iter(self.all_mut(Op::EntryPoint))[..]
            && let Some((_, length)) = operands.get(2..).map(decode)
        {
            operands.splice(2..2 + length, encode(name));
        }
    }

    /// By the id of each resource.
    pub fn slots(&self) -> BTreeMap<u32, Slot> {
        let numbers = |kind| self.decorated(kind).filter_map(|(id, it)| Some((id, *it.first()?)));
        let sets = BTreeMap::from_iter(numbers(Decoration::DescriptorSet));
        let slot = |(id, binding)| (id, [sets.get(&id).copied().unwrap_or(0), binding]);
        numbers(Decoration::Binding).map(slot).collect()
    }

    /// The functions that it calls and leaves to a linker.
    pub fn imports(&self) -> BTreeSet<String> {
        let called = BTreeSet::from_iter(self.all(Op::FunctionCall).filter_map(|it| it.get(2)));
        let is_import = |(id, operands): &(u32, &[u32])| {
            called.contains(id) && operands.last() == Some(&(LinkageType::Import as u32))
        };
        let imports = self.decorated(Decoration::LinkageAttributes).filter(is_import);
        imports.map(|(_, operands)| decode(operands).0).collect()
    }

    /// Names each resource after its slot, for a tool that passes names on.
    fn name_resources(&mut self, names: &str) {
        let slots = self.slots();
        self.instructions.retain(|(opcode, operands)| {
            *opcode != Op::Name as u32 || !operands.first().is_some_and(|it| slots.contains_key(it))
        });
        let named = slots.iter().map(|(&id, [set, binding])| {
            let name = names.replace(SET, &set.to_string()).replace(BINDING, &binding.to_string());
            (Op::Name as u32, [vec![id], encode(&name)].concat())
        });
        let is_later = |opcode| {
            Op::from_u32(opcode).is_some_and(|op| op == Op::ModuleProcessed || op.is_annotation())
        };
        let place = self.instructions.iter().position(|it| is_later(it.0)).unwrap_or(0);
        self.instructions.splice(place..place, named);
    }

    /// Those of the variable, then of its block and the block's members, since GLSL lets a block go unnamed.
    fn names_of(&self, variable: u32) -> Vec<String> {
        let operand = |op, (key, id), index: usize| {
            self.all(op).find(|it| it.get::<usize>(key) == Some(&id))?.get(index).copied()
        };
        let pointer = operand(Op::Variable, (1, variable), 0);
        let block = pointer.and_then(|pointer| operand(Op::TypePointer, (0, pointer), 2));
        let places =
            [(Op::Name, Some(variable), 1), (Op::Name, block, 1), (Op::MemberName, block, 2)];
        let names = places.into_iter().flat_map(|(op, id, start)| {
            let named = self.all(op).filter(move |it| it.first().copied() == id);
            named.filter_map(move |it| Some(decode(it.get(start..)?).0))
        });
        names.collect()
    }

    fn restore_slots(&mut self, pattern: &Regex) -> Result<(), String> {
        for (variable, [set, binding]) in self.slots() {
            let slot_in = |name: &String| {
                let found = pattern.captures(name)?;
                Some([found["set"].parse().ok()?, found["binding"].parse().ok()?])
            };
            let old: Slot = self.names_of(variable).iter().find_map(slot_in).ok_or_else(|| {
                format!(
                    "no name of the output's resource at set {set}, binding {binding} fits \
                     the chain's `binding-names`"
                )
            })?;
            for operands in self.all_mut(Op::Decorate) {
                if let [target, kind, number] = &mut operands[..]
                    && *target == variable
                {
                    match Decoration::from_u32(*kind) {
                        Some(Decoration::DescriptorSet) => *number = old[0],
                        Some(Decoration::Binding) => *number = old[1],
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }
}

/// A literal string, and how many words it takes.
fn decode(words: &[u32]) -> (String, usize) {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    let bytes = Vec::from_iter(bytes);
    (String::from_utf8_lossy(&bytes).into_owned(), (bytes.len() / 4 + 1).min(words.len()))
}

fn encode(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    padded.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub(super) fn name_pattern(names: &str) -> anyhow::Result<Regex> {
    const LONGEST: usize = 200;
    ensure!(
        [SET, BINDING].iter().all(|part| names.matches(part).count() == 1)
            && names.len() <= LONGEST,
        "`binding-names` must be a short name that holds {SET} and {BINDING}, once each"
    );
    let pattern = (regex::escape(names).replace(&regex::escape(SET), "(?<set>[0-9]+)"))
        .replace(&regex::escape(BINDING), "(?<binding>[0-9]+)");
    Ok(Regex::new(&pattern)?)
}

impl Chain {
    /// What its first step is given.
    pub(super) fn prepare(&self, words: &[u32], constants: &BTreeMap<u32, u64>) -> Vec<u32> {
        let words = match self.folds_constants {
            true => specialize::with_defaults(words, constants),
            false => words.to_vec(),
        };
        match (&self.binding_names, Listing::of(&words)) {
            (Some(names), Some(mut listing)) => {
                listing.name_resources(names);
                listing.words()
            }
            _ => words,
        }
    }

    /// `Err` says why the output's resources cannot be told apart.
    pub(super) fn restore(&self, output: &mut Listing, entry: &str) -> Result<(), String> {
        if self.renames_entry_point {
            output.name_entry_point(entry);
        }
        let pattern = self.binding_names.as_deref().and_then(|names| name_pattern(names).ok());
        pattern.map_or(Ok(()), |pattern| output.restore_slots(&pattern))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::{Version, text::assemble};

    fn chain() -> Chain {
        let text = "renames-entry-point = true\nbinding-names = 's{set}_b{binding}'\nsteps = []";
        toml::from_str(text).unwrap()
    }

    fn module(entry: &str, names: &str, [set, binding]: Slot) -> Vec<u32> {
        let text = format!(
            "OpEntryPoint GLCompute %f \"{entry}\" %v\n{names}\nOpDecorate %v DescriptorSet {set}\n\
             OpDecorate %v Binding {binding}\n%u = OpTypeInt 32 0\n%s = OpTypeStruct %u\n\
             %p = OpTypePointer StorageBuffer %s\n%v = OpVariable %p StorageBuffer\n\
             %t = OpTypeFunction %u\n%f = OpFunction %u None %t\nOpFunctionEnd\n"
        );
        assemble(&text, Version::v1(4)).unwrap()
    }

    fn restored(words: &[u32]) -> Result<Vec<u32>, String> {
        let mut listing = Listing::of(words).unwrap();
        chain().restore(&mut listing, "a longer name").map(|()| listing.words())
    }

    #[test]
    fn an_output_gets_back_the_name_and_the_slots_of_its_input() {
        for names in ["OpName %v \"s2_b17_cs\"", "OpName %v \"\"\nOpMemberName %s 0 \"s2_b17\""] {
            let expected = module("a longer name", names, [2, 17]);
            assert_eq!(restored(&module("main", names, [0, 1])), Ok(expected));
        }
        let unnamed = restored(&module("main", "OpName %v \"other\"", [0, 1]));
        assert!(unnamed.unwrap_err().contains("set 0, binding 1"));
    }

    #[test]
    fn an_input_carries_its_slots_in_its_names() {
        let prepared =
            chain().prepare(&module("f", "OpName %v \"old\"", [2, 17]), &BTreeMap::new());
        assert_eq!(prepared, module("f", "OpName %v \"s2_b17\"", [2, 17]));
    }

    #[test]
    fn a_damaged_output_causes_no_panic() {
        let words = module("main", "OpName %v \"s2_b17\"", [0, 1]);
        for (index, flip) in (0..words.len()).flat_map(|it| [(it, 1), (it, 1 << 16), (it, 6 << 16)])
        {
            let mut damaged = words.clone();
            damaged[index] ^= flip;
            if let Some(mut listing) = Listing::of(&damaged) {
                assert_eq!(listing.words(), damaged);
                let _ = chain().restore(&mut listing, "f");
            }
        }
    }
}
