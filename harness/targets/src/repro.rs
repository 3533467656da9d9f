//! The commands of a report. Each runs in the finding's folder, and names its compiler by itself, since
//! a reader's shell and loader would pick another.

use crate::{
    Setup, command,
    environment::is_default_setting,
    secrets::{self, shell_word},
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
    /// Builds and runs `repro.c`.
    pub fn program(&self, case: &Case) -> String {
        let library = if case.environment == Environment::Vulkan { "vulkan" } else { "OpenCL" };
        let define = if self.setup.compile_only { " -DCOMPILE_ONLY" } else { "" };
        let device = self.device().map(|name| format!(" {}", shell_word(name))).unwrap_or_default();
        format!(
            "cc{define} repro.c -l{library} -o repro && {}./repro{device}",
            self.variables(true)
        )
    }

    /// Runs another program on the target's driver.
    pub fn on_driver(&self, command: &str) -> String {
        self.variables(true) + command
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
        let (start, here) = self.start(false);
        let file = |name: &str| match name.starts_with(['/', '$']) {
            true => shell_word(name),
            false => shell_word(&format!("{here}{name}")),
        };
        let mut line = format!("{start}spirv-assay run {} --no-reduce", file(case));
        match self.setup.enabled.is_empty() {
            true => line += &format!(" --target {}", shell_word(&self.selector())),
            false => line += &format!(" --config {}", file(config)),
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

    /// What [`CONFIG_FILE`] must hold, if the target has features that only its config switches on.
    pub fn config(&self) -> Option<String> {
        let selector = self.selector().replace("$HOME", "${HOME}");
        let enabled = self.setup.enabled.clone();
        let table = toml::toml! {
            [targets.repro]
            target = selector
            enable = enabled
        };
        (!self.setup.enabled.is_empty()).then(|| table.to_string())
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

    /// `spirv-assay` sets its defaults by itself.
    fn variables(&self, with_defaults: bool) -> String {
        let is_name = |name: &str| {
            !name.starts_with(|first: char| first.is_ascii_digit())
                && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
        };
        (self.target.environment.iter())
            // Such a value is inherited or withheld, and to assign it could only empty it.
            .filter(|(name, value)| is_name(name) && **value != format!("${{{name}}}"))
            .filter(|(name, value)| with_defaults || !is_default_setting(name, value))
            .map(|(name, value)| format!("{name}={} ", shell_word(value)))
            .collect()
    }
}
