//! Keeping secrets and the home folder out of what a run records.
//!
//! In *recorded* text, `$HOME` and `${NAME}` stand for those variables' values.

pub mod mask;

use mask::Mask;
use regex::{Captures, Regex};
use serde_json::Value;
use std::{
    env,
    sync::{LazyLock, PoisonError, RwLock},
};

pub(crate) static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$HOME\b|\$\{[A-Za-z_][A-Za-z0-9_]*\}").expect("the pattern is valid")
});

/// The values that this process knows it must not show. A compiler inherits our whole environment,
/// and may print any of it.
static WITHHELD: LazyLock<RwLock<Mask>> = LazyLock::new(|| {
    let mut mask = Mask::default();
    for (name, value) in variables().filter(|(name, _)| sounds_secret(name)) {
        mask.add(&name, &value);
    }
    RwLock::new(mask)
});

/// A shorter value is taken for a secret only if its name or the config says that it may be one.
pub(crate) const SHORTEST_SECRET: usize = 8;

pub fn withheld() -> Mask {
    WITHHELD.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Our environment.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

pub(crate) fn sounds_secret(name: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "(?i)token|passw|passphrase|secret|credential|bearer|authorization|apikey\
            |(^|[_-])(key|auth|jwt|pat)($|[_-])|_pass$|_pwd$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    WORDS.is_match(name)
}

/// Whether a variable that we know nothing else of could hold a secret.
pub fn may_be_secret(name: &str, value: &str) -> bool {
    sounds_secret(name) || value.len() >= SHORTEST_SECRET && !value.starts_with('/')
}

/// From now on, [`conceal`] writes this value as `${NAME}`.
pub(crate) fn withhold(name: &str, value: &str) {
    WITHHELD.write().unwrap_or_else(PoisonError::into_inner).add(name, value);
}

/// How recorded text refers to a variable.
pub fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

/// Any text as recorded text.
pub fn conceal(text: &str) -> String {
    conceal_home(&conceal_values(text))
}

/// Like [`conceal`], for the user's own screen, where a path is more use as it is.
pub(crate) fn conceal_values(text: &str) -> String {
    WITHHELD.read().unwrap_or_else(PoisonError::into_inner).apply(text)
}

pub fn conceal_home(text: &str) -> String {
    mask::replace_folder(text, &env::var("HOME").unwrap_or_default(), "$HOME")
}

/// What recorded text stands for on this machine. A variable that is not set stays as it is.
pub fn reveal(recorded: &str) -> String {
    let value = |found: &Captures| {
        env::var(found[0].trim_matches(['$', '{', '}'])).unwrap_or_else(|_| found[0].to_owned())
    };
    REFERENCE.replace_all(recorded, value).into_owned()
}

/// Recorded text as one word of a shell, which expands `$HOME` and `${NAME}` and nothing else.
pub fn shell_word(recorded: &str) -> String {
    let recorded = recorded.replace('\0', "");
    if !REFERENCE.is_match(&recorded) {
        return shlex::try_quote(&recorded).unwrap_or_default().into_owned();
    }
    let mut references = REFERENCE.find_iter(&recorded).map(|found| found.as_str());
    let mut word = String::from('"');
    for literal in REFERENCE.split(&recorded) {
        for character in literal.chars() {
            match character {
                '"' | '\\' | '$' | '`' => word.extend(['\\', character]),
                // An interactive shell expands its history even between double quotes.
                '!' => word.push_str("\"'!'\""),
                _ => word.push(character),
            }
        }
        word.extend(references.next());
    }
    word + "\""
}

/// Cuts real text after the `$` of each thing that would read as a reference. With the pieces quoted
/// one by one, a script's own `${name}` stays its own.
pub(crate) fn split_lookalikes(text: &str) -> Vec<&str> {
    let ends = REFERENCE.find_iter(text).map(|found| found.start() + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).collect()
}

/// For `#[serde(with)]`: a path that is stored as recorded text, and opened again later.
pub mod optional_path {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::path::PathBuf;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        let recorded = |path: &PathBuf| {
            path.to_str().map_or(path.clone(), |text| super::conceal_home(text).into())
        };
        path.as_ref().map(recorded).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
        let real =
            |path: String| if path.starts_with("$HOME") { super::reveal(&path) } else { path };
        Ok(Option::deserialize(from)?.map(|path| real(path).into()))
    }
}

/// For `#[serde(serialize_with)]`: messages, which may quote a path or a tool.
pub fn serialize_concealed<S: serde::Serializer>(
    messages: &impl serde::Serialize,
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut value = serde_json::to_value(messages).map_err(serde::ser::Error::custom)?;
    edit_strings(&mut value, "", &|_, text| conceal(text));
    serde::Serialize::serialize(&value, to)
}

/// Replaces each string in a value. `edit` is also given the nearest key above the string.
pub fn edit_strings(value: &mut Value, key: &str, edit: &dyn Fn(&str, &str) -> String) {
    match value {
        Value::String(text) => *text = edit(key, text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, key, edit)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| edit_strings(field, key, edit))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_shell_expands_the_references_in_a_word_and_nothing_else() {
        for (recorded, meant) in [
            ("", ""),
            ("a b'$x", "a b'$x"),
            ("cmd:'$HOME/a b' -t ${T}x", "cmd:'/my home/a b' -t s $(e) *x"),
            ("$HOMELY ${1} $T `id` \\ \" ! $${T}\n", "$HOMELY ${1} $T `id` \\ \" ! $s $(e) *\n"),
        ] {
            let script = format!("printf '[%s]' {}", shell_word(recorded));
            let mut shell = Command::new("sh");
            shell.args(["-c", &script]).envs([("HOME", "/my home"), ("T", "s $(e) *")]);
            let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            assert_eq!(printed, format!("[{meant}]"));
        }
    }

    #[test]
    fn a_name_says_whether_a_short_value_is_secret() {
        for name in ["CI_JOB_TOKEN", "DB_PASS", "AWS_ACCESS_KEY_ID", "--api-key", "Bearer"] {
            assert!(may_be_secret(name, "abc"), "{name}");
        }
        for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "KEYBOARD", "--pass"] {
            assert!(!may_be_secret(name, "abc"), "{name}");
        }
    }
}
