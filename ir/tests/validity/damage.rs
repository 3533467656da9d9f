//! Ways to damage a module: by its words, its operands, its instructions and its decorations.

use assay_ir::{Version, spirv, text};
use proptest::{prelude::Rng, test_runner::TestRng};
use std::fmt::Debug;

/// The sections that a new instruction may join, each by how its opcodes start.
const PREAMBLE: [&[&str]; 8] = [
    &["OpCapability"],
    &["OpExtension"],
    &["OpExtInstImport"],
    &["OpMemoryModel"],
    &["OpEntryPoint"],
    &["OpExecutionMode"],
    &["OpString", "OpSource", "OpName", "OpMemberName", "OpModuleProcessed"],
    &["OpDecorat", "OpMemberDecorate", "OpGroupDecorate", "OpGroupMemberDecorate"],
];

const NUMBERS: [u32; 12] = [0, 1, 2, 3, 4, 8, 12, 16, 32, 64, 264, u32::MAX];

type Line = Vec<String>;

pub struct Damage(pub TestRng);

impl Damage {
    /// `None` if the edit that was drawn has no place in the module, or does not assemble.
    pub fn to(&mut self, words: &[u32]) -> Option<Vec<u32>> {
        let mut words = words.to_vec();
        match self.below(16) {
            0 => words[1] = 0x1_0000 | (self.below(7) as u32) << 8,
            1 => {
                let place = self.below(words.len());
                words[place] ^= 1 << self.below(32);
            }
            2 => {
                let place = self.below(words.len());
                words[place] = self.pick(NUMBERS)?;
            }
            _ => {
                let listing = text::listing(&words).ok()?;
                let split = |line: &text::Line| line.text.split(' ').map(String::from).collect();
                let mut lines = listing.iter().map(split).collect();
                self.edit(&mut lines)?;
                let source = Vec::from_iter(lines.iter().map(|line| line.join(" "))).join("\n");
                words = text::assemble(&source, Version::v1((words[1] >> 8) as u8)).ok()?;
            }
        }
        Some(words)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound.max(1)
    }

    fn pick<T>(&mut self, all: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all = Vec::from_iter(all);
        (!all.is_empty()).then(|| all.swap_remove(self.below(all.len())))
    }

    /// An enumerant's name. Those of the core come up as often as those of extensions.
    fn named<T: Debug>(&mut self, from_number: fn(u32) -> Option<T>) -> Option<String> {
        let bound = self.pick([80, 6500])?;
        Some(format!("{:?}", self.pick((0..bound).filter_map(from_number))?))
    }

    fn id(&mut self, lines: &[Line], is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let results = lines.iter().filter(|line| has_result(line) && is_wanted(opcode(line)));
        self.pick(results).map(|line| line[0].clone())
    }

    fn edit(&mut self, lines: &mut Vec<Line>) -> Option<()> {
        let (at, other) = (self.below(lines.len()), self.below(lines.len()));
        let any = self.id(lines, |_| true)?;
        let number = self.pick(NUMBERS)?.to_string();
        let first_operand = if has_result(&lines[at]) { 3 } else { 1 };
        let operand = self.pick(first_operand..lines[at].len());
        match self.below(16) {
            0 => drop(lines.remove(at)),
            1 => lines.swap(at, at.checked_sub(1)?),
            2 => {
                let moved = lines.remove(at);
                lines.insert(other.min(lines.len()), moved);
            }
            3 => lines[at][operand?] = self.pick([any, number])?,
            4 | 5 => {
                let old =
                    lines.iter().find(|line| Some(&line[0]) == operand.map(|i| &lines[at][i]));
                let kind = opcode(old?);
                lines[at][operand?] = self.id(lines, |found| found == kind)?;
            }
            6 => lines[at][first_operand - 1] = opcode(&lines[other]).to_owned(),
            7 => {
                let is_access = |line: &&mut Line| matches!(opcode(line), "OpLoad" | "OpStore");
                let line = self.pick(lines.iter_mut().filter(is_access))?;
                let masks = [
                    format!("Aligned {number}"),
                    "NonPrivatePointer".into(),
                    format!("MakePointerVisible|NonPrivatePointer {any}"),
                ];
                line.push(self.pick(masks)?);
            }
            8 => {
                let variable = self.id(lines, |found| found == "OpVariable")?;
                let entry = lines.iter_mut().find(|line| line[0] == "OpEntryPoint")?;
                let listed = entry.iter().rposition(|word| *word == variable);
                match listed {
                    Some(place) => drop(entry.remove(place)),
                    None => entry.push(variable),
                }
            }
            9 => {
                let pointer =
                    self.pick(lines.iter().filter(|line| opcode(line) == "OpTypePointer"))?;
                let (old, new) = (pointer[3].clone(), self.named(spirv::StorageClass::from_u32)?);
                lines
                    .iter_mut()
                    .flatten()
                    .filter(|word| **word == old)
                    .for_each(|word| *word = new.clone());
            }
            _ => {
                let operands = self.pick(["", "", &number])?;
                let line = format!("{} {operands}", self.declaration(lines, &any)?);
                let line: Line = line.split_whitespace().map(String::from).collect();
                let place = lines.iter().position(|found| section(found) > section(&line))?;
                lines.insert(place, line);
            }
        }
        Some(())
    }

    fn declaration(&mut self, lines: &[Line], any: &str) -> Option<String> {
        let decoration = self.named(spirv::Decoration::from_u32)?;
        Some(match self.below(8) {
            0 => format!("OpCapability {}", self.named(spirv::Capability::from_u32)?),
            1 | 2 => {
                let entry = lines.iter().find(|line| line[0] == "OpEntryPoint")?;
                let mode = self.named(spirv::ExecutionMode::from_u32)?;
                format!("OpExecutionMode {} {mode}", entry[2])
            }
            3 => {
                let whole = self.id(lines, |found| found == "OpTypeStruct")?;
                format!("OpMemberDecorate {whole} {} {decoration}", self.below(2))
            }
            4 => {
                let declared = self.id(lines, |found| found == "OpVariable")?;
                format!("OpDecorate {declared} {decoration}")
            }
            _ => format!("OpDecorate {any} {decoration}"),
        })
    }
}

fn has_result(line: &Line) -> bool {
    line[0].starts_with('%')
}

fn opcode(line: &Line) -> &str {
    &line[if has_result(line) { 2 } else { 0 }]
}

fn section(line: &Line) -> usize {
    let holds = |starts: &&[&str]| starts.iter().any(|start| opcode(line).starts_with(start));
    PREAMBLE.iter().position(holds).unwrap_or(PREAMBLE.len())
}
