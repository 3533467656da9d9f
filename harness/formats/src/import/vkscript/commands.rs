//! The commands of `[test]` that fill, dispatch over and probe buffers.

use super::{Dialect, Formats, STAGES, types::Layout};
use crate::import::{
    format::claims,
    graphics::{Graphics, Stages},
    quote,
    script::Script,
    shader::Shader,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    Bindings, Descriptor, DescriptorKind, PipelineStage, Run, ScalarType, SubgroupSize, Version,
    binary, text,
};
use assay_oracle::case::{Comparison, numbers, put_bits};
use std::collections::BTreeMap;

/// What Vulkan promises for each dimension of a dispatch.
const MOST_WORKGROUPS: usize = 65_535;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Binding(u32, u32),
    Push,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Storage,
    Uniform,
    Push,
}

impl Role {
    fn first_layout(self) -> Layout {
        Layout { is_std140: self == Self::Uniform, is_row_major: false }
    }
}

#[derive(Clone, Copy)]
struct Bound {
    buffer: usize,
    role: Role,
    /// Whether a step has had the buffer, so that its first contents are settled.
    is_used: bool,
    /// The size that the script asked for, and the bytes in each unit of it, once those are known.
    size: usize,
    unit: Option<usize>,
}

/// A byte offset, and what to write there.
type Write = (usize, ScalarType, u64);

pub(super) struct Test {
    pub script: Script,
    pub stages: Stages,
    pub subgroup_size: Option<SubgroupSize>,
    pub graphics: Graphics,
    pub formats: Formats,
    pub dialect: Dialect,
    /// The shader that writes into a buffer that is in use.
    patcher: Option<usize>,
    slots: BTreeMap<Slot, Bound>,
    /// By role.
    layouts: [Layout; 3],
    /// By component, once the script has set them.
    pub tolerances: Option<[Comparison; 4]>,
}

impl Test {
    pub fn new(graphics: Graphics, dialect: Dialect) -> Self {
        Self {
            script: Script::new(),
            stages: Stages::new(),
            subgroup_size: None,
            graphics,
            formats: Formats::default(),
            dialect,
            patcher: None,
            slots: BTreeMap::new(),
            layouts: [Role::Storage, Role::Uniform, Role::Push].map(Role::first_layout),
            tolerances: None,
        }
    }

    pub fn command(&mut self, words: &[&str], line: u32) -> anyhow::Result<()> {
        let role = match words[0] {
            "ssbo" => Role::Storage,
            "ubo" => Role::Uniform,
            _ => Role::Push,
        };
        match *words {
            [ref stage @ .., "entrypoint", name] => self.name_entry(&stage.join(" "), name)?,
            ["compute", x, y, z] => {
                self.dispatch([self.count(x)?, self.count(y)?, self.count(z)?])?
            }
            ["ssbo" | "ubo" | "push", "layout", ref settings @ ..] => {
                self.layouts[role as usize] = layout(role, settings)?
            }
            ["ssbo" | "ubo", slot, size] => {
                let (slot, size) = (self.slot(slot)?, self.count(size)?);
                self.bound(slot, role)?;
                self.resize(slot, size, None)?;
            }
            ["ssbo" | "ubo", slot, "subdata", ty, offset, ref values @ ..] => {
                self.write(self.slot(slot)?, role, ty, offset, values)?
            }
            ["uniform", "ubo", slot, ty, offset, ref values @ ..] => {
                self.write(self.slot(slot)?, Role::Uniform, ty, offset, values)?
            }
            ["uniform" | "push", ty, offset, ref values @ ..] => {
                self.write(Slot::Push, Role::Push, ty, offset, values)?
            }
            ["probe", "ssbo", ty, slot, offset, operator, ref values @ ..] => {
                self.probe(ty, self.slot(slot)?, offset, operator, values, line)?
            }
            ["tolerance", ref amounts @ ..] => {
                self.tolerances = Some(numbers::parse_tolerances(&amounts.join(" "))?)
            }
            ["probe", "ssbo", ..] | ["compute" | "ssbo" | "ubo" | "uniform" | "push", ..] => {
                bail!("the command has too few words, or too many")
            }
            _ => self.graphics_command(words, line)?,
        }
        Ok(())
    }

    fn name_entry(&mut self, stage: &str, entry: &str) -> anyhow::Result<()> {
        let (_, kind) = (STAGES.iter().find(|(name, _)| *name == stage))
            .with_context(|| format!("{} is not a stage", quote(stage)))?;
        self.stages.get_mut(kind).into_iter().for_each(|stage| stage.entry = entry.to_owned());
        Ok(())
    }

    pub fn count<T: TryFrom<i128>>(&self, word: &str) -> anyhow::Result<T> {
        let whole = self.dialect.integer(word).and_then(|whole| T::try_from(whole).ok());
        whole.with_context(|| format!("expected a whole number, but found {}", quote(word)))
    }

    fn slot(&self, word: &str) -> anyhow::Result<Slot> {
        let (set, binding) = word.split_once(':').unwrap_or(("0", word));
        Ok(Slot::Binding(self.count(set)?, self.count(binding)?))
    }

    fn bound(&mut self, slot: Slot, role: Role) -> anyhow::Result<Bound> {
        let bound = *self.slots.entry(slot).or_insert_with(|| {
            let name = match (slot, role) {
                (Slot::Push, _) => "push".to_owned(),
                (Slot::Binding(set, binding), Role::Uniform) => format!("ubo {set}:{binding}"),
                (Slot::Binding(set, binding), _) => format!("ssbo {set}:{binding}"),
            };
            Bound {
                buffer: self.script.add_buffer(name, ScalarType::U32),
                role,
                is_used: false,
                size: 0,
                unit: None,
            }
        });
        ensure!(bound.role == role, "the binding is used for both a uniform and a storage buffer");
        Ok(bound)
    }

    /// VkRunner counts a buffer's size in bytes. Amber counts it in elements of the first type that
    /// is written or probed there, and some of its scripts rely on the room that this leaves.
    fn resize(&mut self, slot: Slot, size: usize, stride: Option<usize>) -> anyhow::Result<()> {
        let bound = self.slots.get_mut(&slot).context("no buffer has this binding")?;
        bound.size = bound.size.max(size);
        bound.unit = bound.unit.or(stride.filter(|_| self.dialect == Dialect::Amber));
        self.script.grow(bound.buffer, bound.size.saturating_mul(bound.unit.unwrap_or(1))).map(drop)
    }

    fn write(
        &mut self,
        slot: Slot,
        role: Role,
        ty: &str,
        offset: &str,
        values: &[&str],
    ) -> anyhow::Result<()> {
        let (_, format) = self.dialect.format(ty, self.layouts[role as usize])?;
        ensure!(
            !values.is_empty() && values.len().is_multiple_of(format.components.len()),
            "the values do not make whole elements of type {ty}"
        );
        let start: usize = self.count(offset)?;
        let write =
            |((offset, ty), word): (_, &&str)| Ok((offset, ty, self.dialect.bits(word, ty)?));
        let writes =
            format.places(start).zip(values).map(write).collect::<anyhow::Result<Vec<Write>>>()?;
        let size = match self.dialect {
            Dialect::Amber => {
                start.saturating_add(values.len() / format.components.len() * format.stride)
            }
            Dialect::VkRunner => writes
                .iter()
                .map(|&(offset, ty, _)| offset.saturating_add(ty.bytes()))
                .max()
                .unwrap_or(0),
        };
        self.bound(slot, role)?;
        self.resize(slot, 0, Some(format.stride))?;
        let mut bound = self.bound(slot, role)?;
        if bound.is_used && role == Role::Storage {
            return self.patch(bound.buffer, size, &writes);
        }
        if bound.is_used {
            // No shader can have changed it, so later dispatches get an edited copy.
            let earlier = self.script.case.buffers[bound.buffer].clone();
            let name = format!(
                "{} ({})",
                earlier.name.split(" (").next().unwrap_or_default(),
                self.script.case.buffers.len()
            );
            bound = Bound {
                buffer: self.script.add_buffer(name, earlier.element),
                is_used: false,
                ..bound
            };
            self.script.grow(bound.buffer, earlier.bytes.len())?.copy_from_slice(&earlier.bytes);
            self.slots.insert(slot, bound);
        }
        self.script.case.buffers[bound.buffer].element = format.element();
        let size = if role == Role::Push { size.saturating_add(3) & !3 } else { size };
        let bytes = self.script.grow(bound.buffer, size)?;
        writes.into_iter().for_each(|(offset, ty, bits)| put_bits(bytes, offset, ty, bits));
        Ok(())
    }

    /// A case has no step that writes, so a small shader does it.
    fn patch(&mut self, buffer: usize, size: usize, writes: &[Write]) -> anyhow::Result<()> {
        self.script.grow(buffer, size.saturating_add(3) & !3)?;
        // By word: the bytes to keep, and the bytes to set.
        let mut words: BTreeMap<usize, ([u8; 4], [u8; 4])> = BTreeMap::new();
        for &(offset, ty, bits) in writes {
            for (place, byte) in (offset..offset + ty.bytes()).zip(bits.to_le_bytes()) {
                let (keep, set) = words.entry(place / 4).or_insert(([0xff; 4], [0; 4]));
                (keep[place % 4], set[place % 4]) = (0, byte);
            }
        }
        let patcher = match self.patcher {
            Some(patcher) => patcher,
            None => {
                let words = text::assemble(include_str!("patch.spvasm"), Version::v1(0))?;
                *self.patcher.insert(self.script.add_shader(Shader::from_words("subdata", words)?)?)
            }
        };
        let entries: Vec<_> = words
            .into_iter()
            .map(|(index, (keep, set))| {
                [index as u32, u32::from_le_bytes(keep), u32::from_le_bytes(set)]
            })
            .collect();
        for entries in entries.chunks(MOST_WORKGROUPS) {
            let bytes = binary::bytes_from_words(entries.as_flattened());
            let list = self.script.add_buffer(
                format!("subdata ({})", self.script.case.buffers.len()),
                ScalarType::U32,
            );
            self.script.grow(list, bytes.len())?.copy_from_slice(&bytes);
            let mut run = Run::compute(patcher, "main", [entries.len() as u32, 1, 1]);
            run.bindings.descriptors =
                vec![Descriptor::storage(0, buffer), Descriptor::storage(1, list)];
            self.script.dispatch(run)?;
        }
        Ok(())
    }

    fn dispatch(&mut self, groups: [u32; 3]) -> anyhow::Result<()> {
        let stage = self.stages.get(&PipelineStage::Compute);
        let mut run = Run::compute(0, "", groups);
        *run.stage_mut() = stage.context("the script has no [compute shader]")?.clone();
        run.bindings = self.bindings();
        self.script.dispatch(run)
    }

    /// Every buffer so far, for a step that is about to have them.
    pub fn bindings(&mut self) -> Bindings {
        let mut bindings = Bindings::default();
        for (&slot, bound) in &mut self.slots {
            bound.is_used = true;
            let kind = if bound.role == Role::Uniform {
                DescriptorKind::Uniform
            } else {
                DescriptorKind::Storage
            };
            match slot {
                Slot::Binding(set, binding) => bindings.descriptors.push(Descriptor {
                    set,
                    kind,
                    ..Descriptor::storage(binding, bound.buffer)
                }),
                Slot::Push => bindings.push_constants = Some(bound.buffer),
            }
        }
        bindings
    }

    fn probe(
        &mut self,
        ty: &str,
        slot: Slot,
        offset: &str,
        operator: &str,
        values: &[&str],
        line: u32,
    ) -> anyhow::Result<()> {
        let (shape, format) = self.dialect.format(ty, self.layouts[Role::Storage as usize])?;
        ensure!(!values.is_empty(), "the probe has no values");
        let tolerances = self.tolerances.unwrap_or(match self.dialect {
            Dialect::Amber => [Comparison::WithinPercent(1e-6); 4],
            Dialect::VkRunner => [Comparison::Within(0.01); 4],
        });
        let mut expected = Vec::new();
        for (index, ((offset, ty), word)) in
            format.places(self.count(offset)?).zip(values).enumerate()
        {
            let comparison = match operator {
                "==" => Comparison::Equal,
                "!=" => Comparison::NotEqual,
                "<" => Comparison::Less,
                "<=" => Comparison::LessOrEqual,
                ">" => Comparison::Greater,
                ">=" => Comparison::GreaterOrEqual,
                "~=" if self.dialect == Dialect::Amber => tolerances[0],
                "~=" if matches!(ty, ScalarType::Float(_)) => tolerances[index % shape.rows],
                "~=" => Comparison::Equal,
                _ => {
                    bail!("{} is not a comparison: use ==, !=, <, <=, >, >= or ~=", quote(operator))
                }
            };
            expected.push((offset, ty, comparison, self.dialect.expected(word, ty)?));
        }
        self.resize(slot, 0, Some(format.stride))?;
        self.slots.entry(slot).and_modify(|bound| bound.is_used = true);
        let buffer = self.slots[&slot].buffer;
        claims(&expected).try_for_each(|claim| self.script.expect(buffer, claim, line))
    }
}

/// What is not said is as it was at the start.
fn layout(role: Role, settings: &[&str]) -> anyhow::Result<Layout> {
    let mut layout = role.first_layout();
    for &setting in settings {
        match setting {
            "std140" | "std430" => layout.is_std140 = setting == "std140",
            "row_major" | "column_major" => layout.is_row_major = setting == "row_major",
            _ => bail!(
                "expected std140, std430, row_major or column_major, but found {}",
                quote(setting)
            ),
        }
    }
    Ok(layout)
}
