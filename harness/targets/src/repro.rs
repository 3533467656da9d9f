//! The commands of a report. Each runs in the finding's folder, and names its compiler by itself, since
//! a reader's shell and loader would pick another.

use crate::{
    Setup,
    chain::Chain,
    command,
    config::Execute,
    environment::is_default_setting,
    kind::KnownKind,
    secrets::{self, shell_word},
    selector::kind_of,
};
use assay_ir::Environment;
use assay_oracle::{case::Case, target::TargetInfo};
use std::path::Path;

/// Names the target where a selector cannot say all of it.
pub const CONFIG_FILE: &str = "target.toml";

pub struct Commands<'a> {
    pub target: &'a TargetInfo,
    pub setup: &'a Setup,
}

impl Commands<'_> {
    /// Whether `--target` can name it, as it cannot one that a caller of the library made.
    pub fn has_selector(&self) -> bool {
        KnownKind::of(self.target).is_some()
    }

    /// Builds and runs `repro.c`. With no GPU behind it, the target can only compile.
    pub fn program(&self, case: &Case) -> String {
        let library = match case.environment {
            _ if KnownKind::of(self.target) == Some(KnownKind::Opengl) => "EGL -lGL",
            Environment::Vulkan => "vulkan",
            Environment::OpenCl => "OpenCL",
        };
        let define = if self.only_compiles() { " -DCOMPILE_ONLY" } else { "" };
        let device = self.device().map(|name| format!(" {}", shell_word(name))).unwrap_or_default();
        format!("cc{define} repro.c -l{library} -o repro && {}./repro{device}", self.launch())
    }

    /// Builds `repro.c`, and runs it on the reader's own driver and GPU.
    pub fn program_on_hardware(&self) -> &'static str {
        "cc repro.c -lvulkan -o repro && MESA_SHADER_CACHE_DISABLE=true ./repro"
    }

    /// Runs a program from the `PATH` on the target's driver, or on the reader's if that runs nothing.
    pub fn on_driver(&self, command: &str) -> String {
        match command.split_once(' ') {
            _ if self.setup.execute == Execute::Nir => command.to_owned(),
            // A loader that is started as a program does not search the `PATH`.
            Some((program, rest)) if !self.setup.launcher.is_empty() => {
                format!("{}\"$(command -v {program})\" {rest}", self.launch())
            }
            _ => self.launch() + command,
        }
    }

    fn only_compiles(&self) -> bool {
        self.setup.compile_only || self.setup.execute == Execute::Nir
    }

    /// What goes before a program that loads the driver.
    fn launch(&self) -> String {
        let words = self.setup.launcher.iter().map(|word| shell_word(word) + " ");
        self.variables(true) + &words.collect::<String>()
    }

    /// Whether the variables are meant for the worker alone. What is preloaded under a launcher
    /// may not even load outside it.
    fn has_own_world(&self) -> bool {
        !self.setup.launcher.is_empty() || self.setup.execute != Execute::Device
    }

    /// A built-in one is known by its selector.
    fn own_chain(&self) -> Option<&Chain> {
        self.setup
            .chain
            .as_ref()
            .filter(|_| kind_of(&self.target.selector) == self.target.kind.name())
    }

    fn needs_config(&self) -> bool {
        self.has_own_world() || !self.setup.enabled.is_empty() || self.own_chain().is_some()
    }

    /// Gives the module to a tool that is a program.
    pub fn tool(&self, case: &Case) -> Option<String> {
        let (start, here) = self.start(true);
        Some(start + &(self.target.behaviour.repro_command?)(self.target, case, here)?)
    }

    /// Judges the repro again.
    pub fn run(&self) -> String {
        self.run_file("reduced.case", CONFIG_FILE)
    }

    /// Judges any case. `config` is a file that holds [`Self::config`], if there is such a thing.
    pub fn run_file(&self, case: &str, config: &str) -> String {
        let (start, here) =
            if self.has_own_world() { Default::default() } else { self.start(false) };
        let file = |name: &str| match name.starts_with(['/', '$']) {
            true => shell_word(name),
            false => shell_word(&format!("{here}{name}")),
        };
        let mut line = format!("{start}spirv-assay run {} --no-reduce", file(case));
        match self.needs_config() {
            false => line += &format!(" --target {}", shell_word(&self.selector())),
            true => line += &format!(" --config {}", file(config)),
        }
        if self.setup.compile_only {
            line += " --compile-only";
        }
        if let Some(timeout) = self.setup.timeout {
            let time = humantime::format_duration(timeout).to_string();
            line += &format!(" --timeout {}", shell_word(&time));
        }
        line
    }

    /// What [`CONFIG_FILE`] must hold, if the target has settings that only a config can give.
    pub fn config(&self) -> Option<String> {
        let spell = |recorded: &str| recorded.replace("$HOME", "${HOME}");
        let mut target = toml::Table::new();
        target.insert("target".into(), spell(&self.selector()).into());
        if !self.setup.enabled.is_empty() {
            target.insert("enable".into(), self.setup.enabled.clone().into());
        }
        if self.has_own_world() {
            let env = self.settings(false).map(|(name, value)| (name.clone(), spell(value).into()));
            target.insert("env".into(), toml::Table::from_iter(env).into());
        }
        if !self.setup.launcher.is_empty() {
            let words = Vec::from_iter(self.setup.launcher.iter().map(|word| spell(word)));
            let launcher = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
            target.insert("launcher".into(), launcher.into());
        }
        if self.setup.execute == Execute::Nir {
            target.insert("execute".into(), "nir".into());
        }
        if let Some(chain) = self.own_chain() {
            target.insert("chain".into(), toml::Value::try_from(chain.respelled(spell)).ok()?);
        }
        let table = toml::toml! { targets = { repro = target } };
        self.needs_config().then(|| table.to_string())
    }

    /// Part of the device's name, unless a manifest leaves the loader only one driver. Which device is
    /// the first, or the second, differs from one machine and one day to the next.
    pub fn device(&self) -> Option<&str> {
        match self.target.selector.split_once(':').map(|(_, detail)| detail) {
            _ if !self.target.behaviour.is_device => None,
            Some(file) if file.ends_with(".json") || file.ends_with(".icd") => None,
            Some(name) if !name.starts_with('#') => Some(name),
            _ => Some(&self.target.name),
        }
    }

    fn selector(&self) -> String {
        match self.device() {
            Some(name) => format!("{}:{name}", self.target.kind.name()),
            None => self.target.selector.clone(),
        }
    }

    /// What goes before a program, and before the name of a file of the finding. A tool that was given
    /// a relative path must start where it did.
    fn start(&self, with_defaults: bool) -> (String, &'static str) {
        let Some(folder) = &self.setup.folder else { return (self.variables(with_defaults), "") };
        let is_relative = |word: &String| {
            let word = secrets::reveal(&word.replace(command::OURS, "$"));
            let path = Path::new(word.rsplit('=').next().unwrap_or_default());
            path.is_relative() && path != Path::new("") && folder.join(path).exists()
        };
        let variables = self.variables(with_defaults);
        match command::recorded_words(self.target)
            .is_some_and(|words| words.iter().any(is_relative))
        {
            true => {
                let folder = shell_word(&secrets::conceal(&folder.to_string_lossy()));
                (format!("env -C {folder} {variables}"), "${PWD}/")
            }
            false => (variables, ""),
        }
    }

    /// Assignments for a shell, each with a space after it.
    pub fn variables(&self, with_defaults: bool) -> String {
        let assign = |(name, value): (_, &String)| format!("{name}={} ", shell_word(value));
        self.settings(with_defaults).map(assign).collect()
    }

    /// `spirv-assay` sets its defaults by itself.
    fn settings(&self, with_defaults: bool) -> impl Iterator<Item = (&String, &String)> {
        let is_name = |name: &str| {
            !name.starts_with(|first: char| first.is_ascii_digit())
                && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
        };
        (self.target.environment.iter())
            // Such a value is inherited or withheld, and to assign it could only empty it.
            .filter(move |(name, value)| is_name(name) && **value != format!("${{{name}}}"))
            .filter(move |(name, value)| with_defaults || !is_default_setting(name, value))
    }
}
