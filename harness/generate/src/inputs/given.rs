//! A dispatch on the files that the command line gives.

use super::{
    Inputs,
    interface::{self, Input, Role, first_scalar},
};
use anyhow::{bail, ensure};
use assay_ir::{
    Argument, Descriptor, DescriptorKind, EntryPoint, Environment, Module, Run, ScalarType,
    layout::Layouts,
};
use assay_oracle::{
    case::{Buffer, Case, MAX_BUFFER_BYTES, Step},
    host::files::read_at_most,
};
use std::{fs, path::Path};

/// The buffers of the case are those of `--buffer`, then of `--bind`, then of `--push`.
pub(super) fn dispatch(
    case: &mut Case,
    module: &Module,
    entry: &EntryPoint,
    inputs: &Inputs,
) -> anyhow::Result<()> {
    let size = inputs
        .files()
        .filter_map(|path| fs::metadata(path).ok())
        .map(|file| file.len())
        .fold(0, u64::saturating_add);
    ensure!(
        size <= MAX_BUFFER_BYTES as u64,
        "the buffers hold {size} bytes, and the limit is 1 GiB"
    );
    for path in inputs.files() {
        add_buffer(case, path)?;
    }
    let mut run = inputs.run(module, entry)?;
    let wanted = interface::inputs(module, entry);
    match module.environment() {
        Environment::Vulkan => bind(case, module, &wanted, inputs, &mut run)?,
        Environment::OpenCl => {
            ensure!(
                inputs.bindings.is_empty() && inputs.push.is_none(),
                "--bind and --push are for shaders: give a kernel its arguments with --buffer"
            );
            run.bindings.arguments = arguments(case, module, &wanted)?;
        }
    }
    case.steps.push(Step::Run(run));
    Ok(())
}

fn add_buffer(case: &mut Case, path: &Path) -> anyhow::Result<()> {
    let bytes = read_at_most(path, MAX_BUFFER_BYTES as u64, "buffers is 1 GiB")?;
    ensure!(!bytes.is_empty(), "{} is empty, and a buffer cannot be", path.display());
    let name = format!("{} {}", case.buffers.len(), path.file_name().unwrap_or_default().display());
    case.buffers.push(Buffer::new(name, ScalarType::unsigned(8), bytes));
    Ok(())
}

fn bind(
    case: &mut Case,
    module: &Module,
    wanted: &[Input],
    inputs: &Inputs,
    run: &mut Run,
) -> anyhow::Result<()> {
    // `--buffer` takes the bindings of set 0 that the shader uses, if there is one file for each.
    let mut used: Vec<_> = wanted
        .iter()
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
            let buffer = &mut case.buffers[index];
            (kind, buffer.element) = (declared, first_scalar(module, data, buffer.bytes.len()));
        }
        run.bindings.descriptors.push(Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, index)
        });
    }
    run.bindings.push_constants = inputs.push.as_ref().map(|_| case.buffers.len() - 1);
    for input in wanted {
        match input.role.binding() {
            Some((set, binding))
                if !run
                    .bindings
                    .descriptors
                    .iter()
                    .any(|bound| (bound.set, bound.binding) == (set, binding)) =>
            {
                bail!(
                    "the shader uses set {set}, binding {binding}: give it with --bind {set}:{binding}=FILE"
                );
            }
            None => ensure!(
                inputs.push.is_some(),
                "the shader uses push constants: give them with --push FILE"
            ),
            Some(_) => {}
        }
    }
    Ok(())
}

fn arguments(case: &mut Case, module: &Module, wanted: &[Input]) -> anyhow::Result<Vec<Argument>> {
    ensure!(
        wanted.len() == case.buffers.len(),
        "the kernel takes {} arguments, and --buffer gives {}",
        wanted.len(),
        case.buffers.len()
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
    wanted.iter().zip(&mut case.buffers).enumerate().map(argument).collect()
}
