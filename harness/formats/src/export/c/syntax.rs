//! Pieces of C.

use crate::export::plain;

/// Text that neither ends its comment, nor starts one, nor holds a trigraph.
pub(super) fn comment(text: &str) -> String {
    plain(text).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? ")
}

pub(super) fn string(text: &str) -> String {
    bytes(text.as_bytes())
}

pub(super) fn bytes(text: &[u8]) -> String {
    let spell = |byte: u8| match byte {
        b' '..=b'~' if !br#""\?"#.contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.iter().copied().map(spell).collect::<String>())
}

fn indented(items: impl IntoIterator<Item = String>) -> Vec<String> {
    items.into_iter().map(|item| format!("\n    {}", item.replace('\n', "\n    "))).collect()
}

/// An initialiser with each item on a line.
pub(super) fn rows(items: impl IntoIterator<Item = String>) -> String {
    format!("{{{},\n}}", indented(items).join(","))
}

/// The initialisers of a count and of a pointer to that many items.
pub(super) fn list(ty: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    match items.len() {
        0 => "0, NULL".into(),
        count => format!("{count}, (const {ty}[]){}", rows(items)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(comment("a*/*/b???/\n\u{202e}\\"), r"a* / * /b? ? ?/\n\u{202e}");
        assert_eq!(string("\"\\??/\né1"), r#""\042\134\077\077/\012\303\2511""#);
    }
}
