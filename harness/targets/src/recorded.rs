//! A target as a run records it: with the names of variables where their values could be secrets.

use super::{
    environment::Variables,
    selector::{Written, kind_of},
};
use crate::{chain::Chain, config::TargetConfig, secrets};

pub fn is_driver_setting(name: &str) -> bool {
    let lines = include_str!("driver-settings.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).any(|setting| setting == name)
}

/// How the user wrote one target.
pub(super) struct Spelling {
    /// Each word of the selector or the launcher that uses a variable: its value, and how it is recorded.
    words: Vec<(String, String)>,
    /// The config's `env`, as it is recorded.
    configured: Variables,
}

impl Spelling {
    /// From here on, the values that the target's config uses are withheld from logs and errors too.
    pub fn of(target: &TargetConfig, written: Written) -> anyhow::Result<Self> {
        let mut spelling = Self { words: Vec::new(), configured: Variables::new() };
        let Written::In(config) = written else { return Ok(spelling) };
        let detail = target.target.split_once(':').map_or("", |(_, detail)| detail);
        let kind = kind_of(&target.target);
        let words = match kind {
            // The faults are ours, and tell one built-in target from another.
            "builtin" => Vec::new(),
            "cmd" => shlex::split(detail).unwrap_or_default(),
            _ => vec![detail.to_owned()],
        };
        let launcher = target.launcher.as_deref().and_then(shlex::split).unwrap_or_default();
        let steps = target.chain.as_ref().map(Chain::words).unwrap_or_default();
        for word in words.iter().chain(&launcher).chain(&steps).filter(|word| word.contains("${")) {
            // A device's name is in every report, and in its driver's messages.
            let names_device =
                matches!(kind, "vulkan" | "opencl") && word == detail && !word.contains(['/', '.']);
            if !names_device {
                config.withhold_variables_of(word)?;
            }
            spelling.words.push((config.expand(word)?, config.record(word)?));
        }
        for (name, value) in &target.env {
            config.withhold_variables_of(value)?;
            let is_bare = !value.contains("${") && !is_driver_setting(name);
            let recorded = if is_bare && secrets::may_be_secret(name, value) {
                secrets::withhold(name, value);
                secrets::reference(name)
            } else {
                config.record(value)?
            };
            spelling.configured.insert(name.clone(), recorded);
        }
        Ok(spelling)
    }

    /// A word of the selector, or the absolute path that one led to.
    pub fn word(&self, real: &str) -> String {
        let as_written = self.words.iter().find_map(|(value, recorded)| {
            let folder = real.strip_suffix(value)?;
            let is_whole = folder.is_empty() || folder.ends_with('/') && !value.is_empty();
            is_whole.then(|| secrets::conceal(folder) + recorded)
        });
        as_written.unwrap_or_else(|| secrets::conceal(real))
    }

    /// `given` is the config's `env` with its values, which a driver's manifest may have overridden.
    pub fn variables(&self, real: &Variables, given: &Variables) -> Variables {
        let record = |name: &String, value: &String| match self.configured.get(name) {
            Some(recorded) if given.get(name) == Some(value) => recorded.clone(),
            _ if !is_driver_setting(name) => secrets::reference(name),
            _ if value.starts_with('/') => self.word(value),
            _ => secrets::conceal(value),
        };
        real.iter().map(|(name, value)| (name.clone(), record(name, value))).collect()
    }
}
