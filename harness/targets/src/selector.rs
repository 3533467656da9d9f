//! What `--target` is given.

use super::command::{INPUT, OUTPUT};
use crate::{api::Api, chain, config::NamedTargets, kind::KnownKind, secrets};
use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use strum::VariantNames;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Selector {
    Builtin {
        faults: String,
    },
    Naga,
    Reference,
    /// `spirv-opt` or `spirv-link`.
    SpirvTool {
        kind: KnownKind,
        program: PathBuf,
    },
    Command {
        words: Vec<String>,
    },
    /// `name` is that of a built-in chain, or else the kind's. Its programs are sought in `folder` first.
    Chain {
        name: String,
        folder: Option<PathBuf>,
    },
    Driver {
        api: Api,
        manifest: Option<PathBuf>,
        device: DeviceChoice,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum DeviceChoice {
    First,
    Named(String),
    /// Counts from 0, in the loader's order.
    Numbered(usize),
}

/// Where the paths in a selector start from, and whose variables it may use.
#[derive(Clone, Copy)]
pub(super) enum Written<'a> {
    OnTheCommandLine,
    In(&'a NamedTargets),
}

impl Written<'_> {
    pub fn expand(self, text: &str) -> anyhow::Result<String> {
        match self {
            Self::OnTheCommandLine => Ok(text.to_owned()),
            Self::In(config) => config.expand(text),
        }
    }

    pub fn locate(self, path: &str) -> anyhow::Result<PathBuf> {
        Ok(match self {
            Self::OnTheCommandLine => std::path::absolute(path)?,
            Self::In(config) => std::path::absolute(config.folder.join(path))?,
        })
    }
}

/// The part before any colon.
pub(super) fn kind_of(selector: &str) -> &str {
    selector.split_once(':').map_or(selector, |(kind, _)| kind)
}

impl Selector {
    /// `search_path` is the `PATH` that the target's programs are found in.
    pub fn parse(text: &str, written: Written, search_path: Option<&str>) -> anyhow::Result<Self> {
        let (kind, detail) = (kind_of(text), text.split_once(':').map(|(_, detail)| detail));
        ensure!(detail != Some(""), "nothing follows the colon: write `{kind}`, or say which");
        let expanded = || detail.map(|detail| written.expand(detail)).transpose();
        let built_in = chain::built_in_names().any(|name| name == kind).then_some(KnownKind::Chain);
        let known = built_in.or(kind.parse().ok()).with_context(|| {
            let kinds = KnownKind::VARIANTS.iter().copied().chain(chain::built_in_names());
            let kinds = Vec::from_iter(kinds).join(", ");
            format!("there is no such target: use {kinds}, or a name from --config")
        })?;
        known.ensure_built()?;
        Ok(match known {
            KnownKind::Builtin => Self::Builtin { faults: expanded()?.unwrap_or_default() },
            KnownKind::Naga | KnownKind::Reference if detail.is_some() => {
                bail!("`{kind}` takes nothing after it")
            }
            KnownKind::Naga => Self::Naga,
            KnownKind::Reference => Self::Reference,
            KnownKind::SpirvOpt | KnownKind::SpirvLink => Self::SpirvTool {
                kind: known,
                program: find_program(expanded()?.as_deref().unwrap_or(kind), written, search_path)
                    .with_context(|| {
                        format!("install SPIRV-Tools (Debian: spirv-tools), or use {kind}:PATH")
                    })?,
            },
            KnownKind::Cmd => {
                Self::Command { words: command_words(detail.unwrap_or(""), written, search_path)? }
            }
            KnownKind::Chain => {
                let folder = expanded()?.map(|folder| written.locate(&folder)).transpose()?;
                if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
                    bail!(
                        "there is no folder {}: name the one that holds its programs \
                         (scripts/install-drivers.sh installs those of the built-in chains)",
                        folder.display()
                    );
                }
                Self::Chain { name: kind.into(), folder }
            }
            KnownKind::Vulkan => driver(Api::Vulkan, expanded()?, written)?,
            KnownKind::OpenCl => driver(Api::OpenCl, expanded()?, written)?,
            KnownKind::Opengl => driver(Api::Opengl, expanded()?, written)?,
        })
    }

    /// A selector that means the same from any folder, and with no config. `record` makes
    /// recorded text of each word and path.
    pub fn spell(&self, record: impl Fn(&str) -> String) -> anyhow::Result<String> {
        let path = |path: &Path| record(&path.display().to_string());
        let quote = |piece: &str| shlex::try_quote(&record(piece)).map(String::from);
        Ok(match self {
            Self::Builtin { faults } if faults.is_empty() => "builtin".into(),
            Self::Builtin { faults } => format!("builtin:{faults}"),
            Self::Naga => "naga".into(),
            Self::Reference => "reference".into(),
            Self::SpirvTool { kind, program } => format!("{kind}:{}", path(program)),
            Self::Command { words } => {
                let quoted = words.iter().map(|word| match word.as_str() {
                    INPUT | OUTPUT => Ok(word.into()),
                    _ => secrets::split_lookalikes(word).into_iter().map(quote).collect(),
                });
                format!("cmd:{}", quoted.collect::<Result<Vec<String>, _>>()?.join(" "))
            }
            Self::Chain { name, folder: None } => name.clone(),
            Self::Chain { name, folder: Some(folder) } => format!("{name}:{}", path(folder)),
            Self::Driver { api, manifest, device } => match (manifest, device) {
                (Some(manifest), _) => format!("{api}:{}", path(manifest)),
                (None, DeviceChoice::First) => api.to_string(),
                (None, DeviceChoice::Named(name)) => format!("{api}:{}", record(name)),
                (None, DeviceChoice::Numbered(number)) => format!("{api}:#{number}"),
            },
        })
    }
}

/// Splits a command as a shell would, and finds its program.
pub(super) fn program_words(
    command: &str,
    written: Written,
    search_path: Option<&str>,
) -> anyhow::Result<Vec<String>> {
    let words = shlex::split(command).context("a quote in the command is never closed")?;
    let mut words = words.iter().map(|word| written.expand(word)).collect::<Result<Vec<_>, _>>()?;
    if let Some(program) = words.first_mut() {
        *program = find_program(program, written, search_path)?.display().to_string();
    }
    Ok(words)
}

fn command_words(
    command: &str,
    written: Written,
    search_path: Option<&str>,
) -> anyhow::Result<Vec<String>> {
    let words = program_words(command, written, search_path)?;
    ensure!(
        [INPUT, OUTPUT].iter().all(|file| words.iter().any(|word| word.contains(file))),
        "the command must hold {INPUT} and {OUTPUT}, as in 'cmd:my-tool {INPUT} -o {OUTPUT}'"
    );
    Ok(words)
}

pub(super) fn find_program(
    name: &str,
    written: Written,
    search_path: Option<&str>,
) -> anyhow::Result<PathBuf> {
    let search_path = search_path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    which::which_in(name, search_path, written.locate(".")?).ok().with_context(|| {
        if name.contains('/') {
            format!("{name} is not a program that can be run: check the path and its permissions")
        } else {
            format!("there is no program {name} on PATH: install it, or give its path")
        }
    })
}

fn driver(api: Api, detail: Option<String>, written: Written) -> anyhow::Result<Selector> {
    let (extension, system_folder) = match api {
        Api::Vulkan => (".json", "/usr/share/vulkan/icd.d"),
        Api::OpenCl => (".icd", "/etc/OpenCL/vendors"),
        Api::Opengl => (".json", "/usr/share/glvnd/egl_vendor.d"),
    };
    let (manifest, device) = match detail {
        None => (None, DeviceChoice::First),
        Some(file) if file.ends_with(extension) => {
            let given = written.locate(&file)?;
            let places = [given.clone(), Path::new(system_folder).join(&file)];
            let found = places.into_iter().find(|path| path.is_file()).with_context(|| {
                format!(
                    "there is no file {}: check the path, or install the driver \
                     (scripts/install-drivers.sh installs those that need no GPU)",
                    given.display()
                )
            })?;
            (Some(found), DeviceChoice::First)
        }
        Some(name) => match name.strip_prefix('#').and_then(|number| number.parse().ok()) {
            Some(number) => (None, DeviceChoice::Numbered(number)),
            None => (None, DeviceChoice::Named(name)),
        },
    };
    Ok(Selector::Driver { api, manifest, device })
}

impl DeviceChoice {
    /// The index of the one device that is meant, given a line of text about each.
    pub fn pick(&self, api: Api, devices: &[String]) -> anyhow::Result<usize> {
        let matching: Vec<_> = (0..devices.len())
            .filter(|&index| match self {
                Self::First => index == 0,
                Self::Numbered(number) => index == *number,
                Self::Named(name) => devices[index].to_lowercase().contains(&name.to_lowercase()),
            })
            .collect();
        let list = |indices: &mut dyn Iterator<Item = usize>| -> String {
            indices.map(|index| format!("\n  {api}:#{index}  {}", devices[index])).collect()
        };
        match matching[..] {
            [index] => Ok(index),
            [] => bail!(
                "no device matches. Name a driver's manifest, or use one of these:{}",
                list(&mut (0..devices.len()))
            ),
            _ => bail!(
                "the name matches several devices. Use more of it, or one of these:{}",
                list(&mut matching.into_iter())
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> anyhow::Result<Selector> {
        Selector::parse(text, Written::OnTheCommandLine, None)
    }

    #[test]
    fn words_are_split_as_a_shell_would_and_never_expanded() {
        let selector = parse("cmd:/bin/sh 'a b' \"$HOME;\" --in={in} {out}").unwrap();
        let words = ["/bin/sh", "a b", "$HOME;", "--in={in}", "{out}"].map(String::from).to_vec();
        assert_eq!(selector, Selector::Command { words });
        let spelled = selector.spell(str::to_owned).unwrap();
        assert_eq!(parse(&secrets::reveal(&spelled)).unwrap(), selector);
    }

    #[test]
    fn a_bad_selector_says_what_to_do() {
        for (selector, advice) in [
            ("vulcan", "use builtin, naga"),
            ("vulkan:", "nothing follows"),
            ("naga:1", "takes nothing"),
            ("cmd", "must hold {in} and {out}"),
            ("cmd:cp {in}", "must hold {in} and {out}"),
            ("cmd:cp '{in} {out}", "never closed"),
            ("cmd:no-such-tool {in} {out}", "install it"),
            ("spirv-opt:./no/such", "spirv-tools"),
            ("vulkan:no-such.json", "install-drivers.sh"),
            ("opengl:no-such.json", "install-drivers.sh"),
            ("opencl:no-such.icd", "install-drivers.sh"),
        ] {
            let message = format!("{:#}", parse(selector).unwrap_err());
            assert!(message.contains(advice), "{selector}: {message}");
        }
    }

    #[test]
    fn a_name_must_match_one_device() {
        let devices = ["llvmpipe Mesa 22.3.6", "llvmpipe Mesa 26.2.3"].map(String::from);
        let pick = |name: &str| DeviceChoice::Named(name.into()).pick(Api::Vulkan, &devices);
        assert_eq!(pick("MESA 26").unwrap(), 1);
        assert!(pick("llvm").unwrap_err().to_string().contains("several devices"));
        assert!(pick("radeon").unwrap_err().to_string().contains("vulkan:#1  llvmpipe Mesa 26"));
    }
}
