//! A selector that a run stored with its variables' values in it.

use crate::secrets::{
    REFERENCE, SHORTEST_SECRET, conceal, mask::Mask, reference, reveal, sounds_secret,
};
use regex::{Captures, Regex};
use std::sync::LazyLock;

fn command_words(selector: &str) -> Option<Vec<String>> {
    shlex::split(selector.strip_prefix("cmd:")?)
}

/// Whether a selector that is recorded now, with the names of its variables, is the stored one.
pub fn is_same_selector(stored: &str, recorded: &str) -> bool {
    match command_words(stored).zip(command_words(recorded)) {
        Some((stored, recorded)) if stored.len() == recorded.len() => stored
            .iter()
            .zip(&recorded)
            .all(|(stored, word)| stored == word || *stored == reveal(word)),
        _ => stored == reveal(recorded),
    }
}

/// Nothing says which of a command's arguments were variables, so each that could be a secret goes.
pub fn clean_selector(selector: &str, mask: &mut Mask) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([^\s=:@'",;&?]+)(@?)"#).expect("the pattern is valid"));
    let Some(words) = command_words(selector) else { return conceal(&mask.apply(selector)) };
    let (mut cleaned, mut follows_its_name, mut count) = (Vec::new(), false, 0);
    for word in &words {
        let known = conceal(&mask.apply(word));
        let word = PIECE.replace_all(&known, |found: &Captures| {
            let (piece, at_host) = (&found[1], &found[2]);
            let is_ours =
                REFERENCE.is_match(piece) || piece.contains("{in}") || piece.contains("{out}");
            let is_name =
                sounds_secret(piece) && known[found.get_match().end()..].starts_with([':', '=']);
            let is_value = !is_ours && !is_name && !piece.starts_with(['-', '/', '.']);
            let is_scheme = ["bearer", "basic"].contains(&&*piece.to_lowercase());
            let is_secret = is_value
                && !is_scheme
                && (follows_its_name || !at_host.is_empty() || looks_drawn(piece));
            follows_its_name =
                is_scheme || sounds_secret(piece) && !piece.contains(['/', '.', '$']);
            if !is_secret {
                return found[0].to_owned();
            }
            count += 1;
            let name = format!("WITHHELD_{count}");
            mask.add(&name, piece);
            reference(&name) + at_host
        });
        cleaned.push(match &*word {
            "{in}" | "{out}" => word.into_owned(),
            word => shlex::try_quote(word).unwrap_or_default().into_owned(),
        });
    }
    format!("cmd:{}", cleaned.join(" "))
}

/// Whether it is long, and neither a plain word nor the name of a file or a version.
fn looks_drawn(piece: &str) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([a-z]{1,11}|[\w/-]+\.[a-z0-9]{1,6})$").expect("the pattern is valid")
    });
    piece.len() >= SHORTEST_SECRET
        && (sounds_secret(piece) && !piece.contains('.') || !PLAIN.is_match(piece))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_command_loses_only_the_arguments_that_could_be_secrets() {
        let words = |selector| {
            command_words(&clean_selector(selector, &mut Mask::default())).unwrap().join(" ")
        };
        let plain = "cmd:/bin/sh /opt/x1y2z3w4/tool.sh optimize rewrite.py --target-env=vulkan1.2 -O2 {in} --out={out}";
        assert_eq!(words(plain), plain["cmd:".len()..]);
        assert_eq!(
            words(
                "cmd:/bin/t --token abc --api-key=de -H 'Authorization: Bearer fg' https://me:hi@host/ 64_xYz9-Qw3r {in} {out}"
            ),
            "/bin/t --token ${WITHHELD_1} --api-key=${WITHHELD_2} -H Authorization: Bearer ${WITHHELD_3} \
             https://me:${WITHHELD_4}@host/ ${WITHHELD_5} {in} {out}"
        );
    }
}
