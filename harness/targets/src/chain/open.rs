//! Checks what a chain says of itself, and finds its programs.

use super::{Chain, MODULE_EXTENSION, OWN_PROGRAM, Step, build, interface, join, words};
use crate::{
    command::{INPUT, OUTPUT},
    environment::Variables,
    kind::KnownKind,
    naga,
    overrides::Switch,
    selector::{Written, find_program},
    worker::{self, Description},
};
use anyhow::{Context, bail, ensure};
use regex::Regex;
use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

static BUILT_IN: LazyLock<BTreeMap<String, Chain>> = LazyLock::new(|| {
    toml::from_str(include_str!("built-in.toml")).expect("the built-in chains are valid")
});

pub(crate) fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.keys().map(String::as_str)
}

/// The built-in chain of this name or else the config's own, with no variable or relative path left.
/// Programs are sought in `folder` first.
pub(crate) fn resolve(
    (name, folder): (&str, Option<&Path>),
    own: Option<&Chain>,
    written: Written,
    search_path: Option<&str>,
) -> anyhow::Result<Chain> {
    let mut chain = (BUILT_IN.get(name).or(own).cloned())
        .context("its steps are missing: list them in a config, under [targets.NAME.chain]")?;
    chain.check()?;
    let search_path = search_path.map(Into::into).or_else(|| env::var_os("PATH"));
    let folders = search_path.iter().flat_map(env::split_paths);
    let search_path = env::join_paths(folder.map(PathBuf::from).into_iter().chain(folders))?;
    let search_path = search_path.to_string_lossy();
    let advice = |step: &Step| match (&step.install, BUILT_IN.contains_key(name)) {
        (Some(how), true) => format!(
            ": {how} and use {name}:FOLDER if it is not on PATH, or run scripts/install-drivers.sh"
        ),
        (Some(how), false) => format!(": {how}"),
        (None, _) => String::new(),
    };
    for (index, step) in chain.steps.iter_mut().enumerate() {
        let context = format!("step {}{}", index + 1, advice(step));
        for command in step.commands_mut() {
            *command = located(command, written, &search_path).context(context.clone())?;
        }
        if step.name.is_empty() {
            let program = PathBuf::from(words(&step.run).swap_remove(0));
            step.name = program.file_name().unwrap_or_default().display().to_string();
        }
    }
    Ok(chain)
}

/// A file among the arguments gets its whole path, so that a report's commands run anywhere.
fn located(command: &str, written: Written, search_path: &str) -> anyhow::Result<String> {
    let mut located = Vec::new();
    for word in words(command) {
        let word = written.expand(&word)?;
        let path = match located.is_empty() {
            true if word == OWN_PROGRAM => KnownKind::Naga.ensure_built().map(|()| None)?,
            true => Some(find_program(&word, written, Some(search_path))?),
            false => written.locate(&word).ok().filter(|it| word.contains('.') && it.is_file()),
        };
        located.push(path.map_or(word, |path| path.display().to_string()));
    }
    Ok(join(located.into_iter()))
}

impl Chain {
    fn check(&self) -> anyhow::Result<()> {
        let Some(last) = self.steps.last() else { bail!("a chain needs at least one step") };
        ensure!(last.writes == MODULE_EXTENSION, "the last step must write SPIR-V");
        ensure!(self.steps.iter().any(|step| !step.optimiser), "every step is an `optimiser`");
        self.binding_names.as_deref().map(interface::name_pattern).transpose()?;
        self.lacks.iter().try_for_each(|name| Switch::parse(name).map(drop))?;
        let mut reads = MODULE_EXTENSION;
        for (index, step) in self.steps.iter().enumerate() {
            step.check(reads).with_context(|| format!("step {}", index + 1))?;
            reads = &step.writes;
        }
        Ok(())
    }
}

impl Step {
    fn check(&self, reads: &str) -> anyhow::Result<()> {
        for command in self.commands() {
            let words = shlex::split(command).context("a quote in the command is never closed")?;
            ensure!(
                [INPUT, OUTPUT].iter().all(|file| words.iter().any(|word| word.contains(file))),
                "the command must hold {INPUT} and {OUTPUT}"
            );
        }
        ensure!(
            !self.writes.is_empty() && self.writes.chars().all(|it| it.is_ascii_alphanumeric()),
            "`writes` is the extension of a file, in letters and digits, such as \"glsl\""
        );
        ensure!(
            !self.optimiser || self.writes == reads,
            "an `optimiser` must write what it reads: give it writes = {reads:?}"
        );
        self.unsupported.as_deref().map(Regex::new).transpose().context("its `unsupported`")?;
        Ok(())
    }

    /// One that prints no version is known by the start of its digest.
    fn release(&self, variables: &Variables) -> String {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\d+(\.\d+)+").expect("the pattern is valid"));
        let program = words(&self.run).swap_remove(0);
        if program == OWN_PROGRAM {
            return naga::VERSION.into();
        }
        let ask = |flag: &String| {
            let printed = worker::output_of(vec![program, flag.clone()], variables.clone()).ok()?;
            Some(NUMBER.find(&printed)?.as_str().to_owned())
        };
        let digest = || format!("build {}", &build::digest_of_command(&self.run)[..8]);
        self.version.as_ref().and_then(ask).unwrap_or_else(digest)
    }
}

/// Its tools and their versions, in order, and its digest.
pub(crate) fn describe(chain: &Chain, variables: &Variables) -> (Description, String) {
    let names = Vec::from_iter(chain.steps.iter().map(|step| step.name.as_str()));
    let versions = Vec::from_iter(chain.steps.iter().map(|step| step.release(variables)));
    let (name, version) = (names.join(" > "), versions.join(" > "));
    (Description { name, version, ..Description::default() }, build::digest(chain))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        let own = toml::from_str(text).unwrap();
        let opened = resolve(("chain", None), Some(&own), Written::OnTheCommandLine, None);
        format!("{:#}", opened.unwrap_err())
    }

    #[test]
    fn a_bad_chain_says_what_to_do() {
        let copy = "run = 'cp {in} {out}'";
        for (chain, advice) in [
            ("steps = []".to_owned(), "at least one step"),
            ("steps = [{ run = 'cp {in}' }]".into(), "step 1: the command must hold"),
            ("steps = [{ run = 'cp \"{in} {out}' }]".into(), "never closed"),
            (format!("steps = [{{ {copy}, writes = 'glsl' }}]"), "must write SPIR-V"),
            (
                format!("steps = [{{ {copy}, writes = '../a' }}, {{ {copy} }}]"),
                "letters and digits",
            ),
            (format!("steps = [{{ {copy}, optimiser = true }}]"), "every step"),
            (format!("steps = [{{ {copy}, unsupported = '(' }}]"), "its `unsupported`"),
            (format!("lacks = ['Flaot64']\nsteps = [{{ {copy} }}]"), "no capability"),
            (format!("binding-names = 'b'\nsteps = [{{ {copy} }}]"), "{set} and {binding}"),
            (
                "steps = [{ run = 'no-such-tool {in} {out}', install = 'ask Ann' }]".into(),
                "step 1: ask Ann: there is no program no-such-tool",
            ),
        ] {
            assert!(error(&chain).contains(advice), "{chain}: {}", error(&chain));
        }
    }

    #[test]
    fn each_built_in_chain_is_sound_and_says_how_to_get_its_programs() {
        for (name, chain) in &*BUILT_IN {
            chain.check().unwrap();
            let opened = resolve((name, None), None, Written::OnTheCommandLine, Some("/no/such"));
            if name != "naga-wgsl" && cfg!(feature = "naga") {
                let message = format!("{:#}", opened.unwrap_err());
                assert!(
                    message.contains("Debian: ") && message.contains("no program"),
                    "{message}"
                );
            }
        }
    }
}
