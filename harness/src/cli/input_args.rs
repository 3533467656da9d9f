//! The flags that give a bare module its inputs.

use super::assume_args::AssumeArgs;
use assay_generate::inputs::Inputs;
use assay_ir::Feature;
use std::path::PathBuf;

/// What a bare module runs on. Whatever is not given is drawn.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Inputs of a bare module")]
pub struct InputArgs {
    /// Raw bytes, bound in order to set 0 or passed as the kernel's arguments [default: drawn]
    #[arg(long = "buffer", value_name = "FILE", num_args = 1..)]
    buffers: Vec<PathBuf>,

    /// Raw bytes for one binding; repeat the binding to fill an array of descriptors
    #[arg(long = "bind", value_name = "SET:BINDING=FILE", value_parser = binding)]
    bindings: Vec<(u32, u32, PathBuf)>,

    /// Raw bytes for the push constants [default: drawn]
    #[arg(long, value_name = "FILE")]
    push: Option<PathBuf>,

    /// The entry point, or the exported function of a library
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,

    /// The number of workgroups; of too many for the fuel, 16 are chosen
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
    features: Vec<Feature>,

    #[command(flatten)]
    assume: AssumeArgs,
}

impl InputArgs {
    pub fn inputs(&self) -> Inputs {
        let Self {
            buffers, bindings, push, entry, groups, local, specializations, features, ..
        } = self.clone();
        let assumptions = self.assume.assumptions();
        Inputs {
            buffers,
            bindings,
            push,
            entry,
            groups,
            local,
            specializations,
            features,
            assumptions,
        }
    }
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
