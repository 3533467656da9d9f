//! Replacing values, wherever a text holds them, by the names of their variables.

use super::{REFERENCE, SHORTEST_SECRET, reference};
use std::{cmp::Reverse, collections::BTreeMap, path::Path};

/// To replace a value such as `1` or `on` would garble every message, and hide nothing.
const SHORTEST_MASKED: usize = 4;

/// A message may be cut short within a long value. This much of its start still gives it away.
const TELLING_BYTES: usize = 24;

/// The name for each value. Longer values come first, since one may hold another.
#[derive(Clone, Debug, Default)]
pub struct Mask(BTreeMap<(Reverse<usize>, String), String>);

impl Mask {
    /// The path of a file that exists is no secret, and the ids of findings may rest on its name.
    pub fn add(&mut self, name: &str, value: &str) {
        if value.starts_with('/') && Path::new(value).exists() {
            return;
        }
        // A message may quote a single line of a key.
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET);
        for part in lines.chain([value.trim()]).filter(|part| part.len() >= SHORTEST_MASKED) {
            self.0.entry((Reverse(part.len()), part.to_owned())).or_insert_with(|| name.to_owned());
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|(_, value)| value.as_str())
    }

    /// A short value counts only as a word of its own.
    pub fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, ((_, value), name)| {
            replace_where(&text, value, &reference(name), |before, after| {
                let is_alone = !before.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric);
                value.len() >= SHORTEST_SECRET || is_alone
            })
        })
    }
}

/// What a text must hold of a value. Many paths start alike, so one counts only whole.
pub fn head_of(value: &str) -> &str {
    if value.starts_with('/') || value.contains("://") {
        return value;
    }
    &value[..value.floor_char_boundary(TELLING_BYTES)]
}

/// Replaces a folder where a path starts with it, as in `-I/home/me/a` but not `/mnt/home/me`.
pub(crate) fn replace_folder(text: &str, folder: &str, by: &str) -> String {
    let folder = folder.trim_end_matches('/');
    if !folder.starts_with('/') {
        return text.to_owned();
    }
    let is_in_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    replace_where(text, folder, by, |before, after| {
        let start = before.trim_end_matches(is_in_name);
        let word = &before[start.len()..];
        let is_flag = word.starts_with('-') && !start.ends_with('/');
        (word.is_empty() || is_flag) && !after.trim_start_matches('.').starts_with(is_in_name)
    })
}

/// A match starts with the head of `from`, and takes as much of the rest as follows.
/// `is_wanted` sees the text before and after each match. What is a reference already stays.
fn replace_where(
    text: &str,
    from: &str,
    to: &str,
    is_wanted: impl Fn(&str, &str) -> bool,
) -> String {
    let head = head_of(from);
    if !text.contains(head) {
        return text.to_owned();
    }
    let references: Vec<_> = REFERENCE.find_iter(text).map(|found| found.range()).collect();
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(head) {
        let alike =
            text[start..].chars().zip(from.chars()).take_while(|(ours, theirs)| ours == theirs);
        let end = start + alike.map(|(character, _)| character.len_utf8()).sum::<usize>();
        let is_name = references.iter().any(|name| name.start < start && end <= name.end);
        if start >= copied && !is_name && is_wanted(&text[..start], &text[end..]) {
            replaced.extend([&text[copied..start], to]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_give_way_to_names_once() {
        let mut mask = Mask::default();
        let values = [("LONG", "abcd1234"), ("LONGER", "abcd1234-5"), ("PIN", "LONG"), ("ON", "1")];
        for (name, value) in values.into_iter().chain([("PEM", "first line\nsecond line\n")]) {
            mask.add(name, value);
        }
        let masked = mask.apply("xabcd1234x abcd1234-5 -p=LONG ALONG 1; second line");
        assert_eq!(masked, "x${LONG}x ${LONGER} -p=${PIN} ALONG 1; ${PEM}");
        assert_eq!(mask.apply(&masked), masked);
    }

    #[test]
    fn a_long_value_is_known_by_its_start() {
        let (mut mask, token) = (Mask::default(), "0123456789".repeat(9));
        mask.add("JWT", &token);
        assert_eq!(
            mask.apply(&format!("{token}, {}... 0123456789", &token[..35])),
            "${JWT}, ${JWT}... 0123456789"
        );
    }

    #[test]
    fn only_a_path_that_starts_in_the_home_folder_is_changed() {
        let home = |text| replace_folder(text, "/home/me/", "$HOME");
        assert_eq!(
            home("/home/me/a:/home/me -I/home/me/b in /home/me."),
            "$HOME/a:$HOME -I$HOME/b in $HOME."
        );
        let others = "/home/me2 /home/me.old /mnt/home/me ./home/me";
        assert_eq!(home(others), others);
        assert_eq!(replace_folder("/a/b", "/", "$HOME"), "/a/b");
    }
}
