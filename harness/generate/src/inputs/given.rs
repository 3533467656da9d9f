//! A dispatch, as far as the command line gives it.

use super::{
    Inputs, addresses,
    interface::{self, Input, Role, first_scalar},
};
use anyhow::ensure;
use assay_ir::{
    Argument, Descriptor, DescriptorKind, EntryPoint, Environment, Module, Run, ScalarType,
    layout::Layouts,
};
use assay_oracle::{
    case::{Buffer, MAX_BUFFER_BYTES},
    host::files::read_at_most,
};
use std::{fs, path::PathBuf};

pub(super) struct Given {
    pub run: Run,
    /// Those of `--buffer`, then of `--bind`, then of `--push`.
    pub buffers: Vec<Buffer>,
    /// The names of the inputs that no file is for.
    pub missing: Vec<String>,
}

impl Given {
    /// No file can hold a device address, so a module that may need one always has a draw.
    pub fn is_whole(&self, module: &Module) -> bool {
        self.missing.is_empty() && !addresses::are_possible(module)
    }
}

pub(super) fn read(module: &Module, entry: &EntryPoint, inputs: &Inputs) -> anyhow::Result<Given> {
    let size = inputs
        .files()
        .filter_map(|path| fs::metadata(path).ok())
        .map(|file| file.len())
        .fold(0, u64::saturating_add);
    ensure!(
        size <= MAX_BUFFER_BYTES as u64,
        "the buffers hold {size} bytes, and the limit is 1 GiB"
    );
    let mut buffers =
        inputs.files().enumerate().map(read_buffer).collect::<anyhow::Result<Vec<_>>>()?;
    let mut run = inputs.run(module, entry)?;
    let wanted = interface::inputs(module, entry);
    match module.environment() {
        Environment::Vulkan => bind(&mut buffers, module, &wanted, inputs, &mut run),
        Environment::OpenCl if buffers.is_empty() => {}
        Environment::OpenCl => {
            ensure!(
                inputs.bindings.is_empty() && inputs.push.is_none(),
                "--bind and --push are for shaders: give a kernel its arguments with --buffer"
            );
            run.bindings.arguments = arguments(&mut buffers, module, &wanted)?;
        }
    }
    let missing = wanted.into_iter().filter(|input| !input.is_bound(&run.bindings));
    let mut missing: Vec<_> = missing.map(|input| input.name).collect();
    missing.dedup();
    Ok(Given { run, buffers, missing })
}

fn read_buffer((index, path): (usize, &PathBuf)) -> anyhow::Result<Buffer> {
    let bytes = read_at_most(path, MAX_BUFFER_BYTES as u64, "buffers is 1 GiB")?;
    ensure!(!bytes.is_empty(), "{} is empty, and a buffer cannot be", path.display());
    let name = format!("{index} {}", path.file_name().unwrap_or_default().display());
    Ok(Buffer::new(name, ScalarType::unsigned(8), bytes))
}

fn bind(buffers: &mut [Buffer], module: &Module, wanted: &[Input], inputs: &Inputs, run: &mut Run) {
    // `--buffer` takes the bindings of set 0 that the shader uses, if there is one file for each.
    let mut used: Vec<_> = wanted
        .iter()
        .filter(|input| matches!(input.role, Role::Descriptor { .. }))
        .filter_map(|input| input.role.binding())
        .filter(|&(set, _)| set == 0)
        .collect();
    used.dedup();
    used.retain(|&place| inputs.bindings.iter().all(|&(set, binding, _)| (set, binding) != place));
    if used.len() != inputs.buffers.len() {
        used = (0..inputs.buffers.len() as u32).map(|binding| (0, binding)).collect();
    }
    let places =
        used.into_iter().chain(inputs.bindings.iter().map(|&(set, binding, _)| (set, binding)));
    for (index, (set, binding)) in places.enumerate() {
        let element = run
            .bindings
            .descriptors
            .iter()
            .filter(|earlier| (earlier.set, earlier.binding) == (set, binding))
            .count() as u32;
        let mut kind = DescriptorKind::Storage;
        if let Some(&Input { role: Role::Descriptor { kind: declared, .. }, data, .. }) =
            wanted.iter().find(|input| input.role.binding() == Some((set, binding)))
        {
            let buffer = &mut buffers[index];
            (kind, buffer.element) = (declared, first_scalar(module, data, buffer.bytes.len()));
        }
        run.bindings.descriptors.push(Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, index)
        });
    }
    run.bindings.push_constants = inputs.push.as_ref().map(|_| buffers.len() - 1);
}

fn arguments(
    buffers: &mut [Buffer],
    module: &Module,
    wanted: &[Input],
) -> anyhow::Result<Vec<Argument>> {
    ensure!(
        wanted.len() == buffers.len(),
        "the kernel takes {} arguments, and --buffer gives {}",
        wanted.len(),
        buffers.len()
    );
    let layouts = Layouts::unspecialized(module);
    let argument = |(index, (input, buffer)): (usize, (&Input, &mut Buffer))| {
        let size = buffer.bytes.len();
        buffer.element = first_scalar(module, input.data, size);
        Ok(match input.role {
            Role::Value => {
                let expected = layouts.size(input.data);
                ensure!(
                    size as u64 == expected,
                    "argument {index} is passed by value and takes {expected} bytes, but its file has {size}"
                );
                Argument::Value(index)
            }
            Role::Local => Argument::Local(size as u64),
            _ => Argument::Buffer(index),
        })
    };
    wanted.iter().zip(buffers).enumerate().map(argument).collect()
}
