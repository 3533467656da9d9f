//! A module with no script: its inputs come from the command line, or are drawn.

mod draw;
mod fill;
mod given;
mod interface;

use anyhow::{Context, bail, ensure};
use assay_ir::{
    Decorations, EntryPoint, Feature, LocalSize, Module, Run, ScalarType, spirv::Decoration,
};
use assay_oracle::case::{Case, numbers};
use assay_oracle::show::quote;
use std::path::{Path, PathBuf};

/// What a bare module runs on. With no files, its inputs are drawn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inputs {
    /// Bound in order to set 0, or passed as the kernel's arguments.
    pub buffers: Vec<PathBuf>,
    /// Each with its set and binding.
    pub bindings: Vec<(u32, u32, PathBuf)>,
    pub push: Option<PathBuf>,
    pub entry: Option<String>,
    pub groups: Option<[u32; 3]>,
    /// For a kernel that declares no workgroup size.
    pub local: Option<[u32; 3]>,
    /// Each `SpecId`, with its value as the user wrote it.
    pub specializations: Vec<(u32, String)>,
    /// What the application enables. It holds for scripts too.
    pub features: Vec<Feature>,
    /// What the oracle takes for granted. It holds for scripts and cases too.
    pub assumptions: Vec<assay_ir::Assumption>,
}

impl Inputs {
    /// In the order of the case's buffers.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.buffers.iter().chain(self.bindings.iter().map(|(.., path)| path)).chain(&self.push)
    }

    pub fn has_data(&self) -> bool {
        self.files().next().is_some()
    }

    /// For a file that says for itself what it runs on.
    pub fn refuse_for(&self, path: &Path, kind: &str) -> anyhow::Result<()> {
        let has_launch = self.entry.is_some()
            || self.groups.is_some()
            || self.local.is_some()
            || !self.specializations.is_empty();
        ensure!(
            !self.has_data() && !has_launch,
            "{} is {kind}, which has its own inputs: --buffer, --bind, --push, --entry, --groups, --local and --spec are for bare modules",
            path.display()
        );
        Ok(())
    }

    fn entries<'m>(&self, module: &'m Module) -> anyhow::Result<Vec<&'m EntryPoint>> {
        let names = || {
            module
                .entry_points
                .iter()
                .map(|entry| quote(&entry.name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        Ok(match (&self.entry, &module.entry_points[..]) {
            (Some(name), _) => vec![module.entry_point(name).with_context(|| {
                format!("there is no entry point {}: the module has {}", quote(name), names())
            })?],
            (None, [_, _, ..]) if self.has_data() => bail!(
                "say with --entry which entry point the buffers are for: the module has {}",
                names()
            ),
            (None, all) => all.iter().collect(),
        })
    }

    /// The run as far as the flags give it, with nothing bound.
    fn run(&self, module: &Module, entry: &EntryPoint) -> anyhow::Result<Run> {
        let mut run = Run::compute(0, &entry.name, self.groups.unwrap_or([1; 3]));
        if entry.local_size == LocalSize::AtLaunch {
            run.dispatch_mut().local = Some(self.local.unwrap_or([1; 3]));
        } else {
            ensure!(
                self.local.is_none() || self.local == module.default_local_size(entry),
                "--local does not apply: {} declares its workgroup size",
                quote(&entry.name)
            );
        }
        for (id, text) in &self.specializations {
            let constant = module
                .values
                .handles()
                .find(|&value| module[value].decorations.number(Decoration::SpecId) == Some(*id));
            let (ty, _) = constant
                .and_then(|value| module.shape(value))
                .with_context(|| format!("--spec {id}: the module has no such constant"))?;
            let bits = match (ty, text.as_str()) {
                (ScalarType::Bool, "true" | "1") => 1,
                (ScalarType::Bool, "false" | "0") => 0,
                (ScalarType::Bool, _) => {
                    bail!("--spec {id}: the constant is a Boolean, so give true or false")
                }
                _ => numbers::parse_bits(text, ty).with_context(|| format!("--spec {id}"))?,
            };
            run.stage_mut().specializations.insert(*id, bits);
        }
        Ok(run)
    }
}

/// Gives buffers and steps to a case that has only its one module.
pub fn supply(case: &mut Case, inputs: &Inputs) -> anyhow::Result<()> {
    let module = assay_ir::read(&case.modules[0].words)?;
    let entries = inputs.entries(&module)?;
    match inputs.has_data() {
        false => draw::dispatches(case, &module, &entries, inputs),
        true => given::dispatch(case, &module, entries[0], inputs),
    }
}
