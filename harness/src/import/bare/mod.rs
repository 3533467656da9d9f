//! A module with no script: its inputs come from the command line, or are drawn.

mod draw;
mod fill;
mod given;
mod interface;
mod wrap;

use super::{Imported, quote, shader::Shader};
use crate::case::{Case, numbers};
use anyhow::{Context, bail, ensure};
use assay_ir::{
    Decorations, EntryPoint, Feature, Launch, LocalSize, Module, ScalarType, spirv::Decoration,
};
use std::path::{Path, PathBuf};

/// What a bare module runs on.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[command(next_help_heading = "Inputs of a bare module")]
pub struct Inputs {
    /// Raw bytes, bound in order to set 0 or passed as the kernel's arguments [default: drawn]
    #[arg(long = "buffer", value_name = "FILE", num_args = 1..)]
    buffers: Vec<PathBuf>,

    /// Raw bytes for one binding; repeat the binding to fill an array of descriptors
    #[arg(long = "bind", value_name = "SET:BINDING=FILE", value_parser = binding)]
    bindings: Vec<(u32, u32, PathBuf)>,

    /// Raw bytes for the push constants
    #[arg(long, value_name = "FILE")]
    push: Option<PathBuf>,

    /// The entry point, or the exported function of a library
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,

    /// The number of workgroups
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    groups: Option<[u32; 3]>,

    /// The workgroup size of a kernel that declares none
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    local: Option<[u32; 3]>,

    /// The value of a specialization constant; hexadecimal gives its bits
    #[arg(long = "spec", value_name = "ID=VALUE", value_parser = specialization)]
    specializations: Vec<(u32, String)>,

    /// A feature that the application enables, such as maintenance8; for scripts too
    #[arg(long = "feature", value_name = "NAME")]
    pub(super) features: Vec<Feature>,
}

fn binding(text: &str) -> Result<(u32, u32, PathBuf), &'static str> {
    let parse = || {
        let (place, file) = text.split_once('=')?;
        let (set, binding) = place.split_once(':')?;
        Some((set.trim().parse().ok()?, binding.trim().parse().ok()?, file.into()))
    };
    parse().ok_or("write it as in 0:2=data.bin")
}

fn sizes(text: &str) -> Result<[u32; 3], &'static str> {
    let given = text
        .split(',')
        .map(|size| size.trim().parse().ok().filter(|&size| size > 0))
        .collect::<Option<Vec<u32>>>();
    let given = given
        .filter(|given| given.len() <= 3)
        .ok_or("write one to three whole numbers from 1 up, as in 8,4,1")?;
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
}

fn specialization(text: &str) -> Result<(u32, String), &'static str> {
    let parsed = text
        .split_once('=')
        .and_then(|(id, value)| Some((id.trim().parse().ok()?, value.trim().to_owned())));
    parsed.ok_or("write it as in 3=1.5")
}

impl Inputs {
    /// In the order of the case's buffers.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.buffers.iter().chain(self.bindings.iter().map(|(.., path)| path)).chain(&self.push)
    }

    fn has_data(&self) -> bool {
        self.files().next().is_some()
    }

    /// For a file that says for itself what it runs on.
    pub(super) fn refuse_for(&self, path: &Path, kind: &str) -> anyhow::Result<()> {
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

    /// The launch as far as the flags give it, with nothing bound.
    fn launch(&self, module: &Module, entry: &EntryPoint) -> anyhow::Result<Launch> {
        let mut launch = Launch::new(&entry.name, self.groups.unwrap_or([1; 3]));
        if entry.local_size == LocalSize::AtLaunch {
            launch.local = Some(self.local.unwrap_or([1; 3]));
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
            launch.specializations.insert(*id, bits);
        }
        Ok(launch)
    }
}

pub(super) fn case(mut shader: Shader, inputs: &Inputs) -> anyhow::Result<Imported> {
    if shader.module.entry_points.is_empty() {
        shader = Shader::from_words(&shader.name, wrap::exports(shader.module.into_module())?)?;
    }
    let module = shader.module.clone();
    let mut imported = Imported::new(Case::new("module", module.environment()), vec![shader]);
    imported.case.requires.extend(&inputs.features);
    let entries = inputs.entries(&module)?;
    imported.is_drawn = !inputs.has_data();
    match imported.is_drawn {
        true => draw::dispatches(&mut imported.case, &module, &entries, inputs)?,
        false => given::dispatch(&mut imported.case, &module, entries[0], inputs)?,
    }
    Ok(imported)
}
