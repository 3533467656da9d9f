//! A case as a `#[test]` over this library.

use super::heading;
use assay_ir::Environment;
use assay_oracle::case::Case;

pub(super) fn test(case: &Case) -> anyhow::Result<String> {
    let template = match case.environment {
        Environment::Vulkan => include_str!("shader-test.rs.txt"),
        Environment::OpenCl => include_str!("kernel-test.rs.txt"),
    };
    let comments: String = heading(case).iter().map(|line| format!("// {line}\n")).collect();
    Ok(format!("{comments}\n{template}\nconst CASE: &str = {};\n", literal(&case.to_toml()?)))
}

/// A raw string where one can hold the text.
fn literal(text: &str) -> String {
    let hashes = (1..=255)
        .map(|count| "#".repeat(count))
        .find(|hashes| !text.contains(&format!("\"{hashes}")));
    match hashes.filter(|_| text.chars().all(|each| matches!(each, ' '..='~' | '\n'))) {
        Some(hashes) => format!("r{hashes}\"{text}\"{hashes}"),
        None => format!("{text:?}").replace("\\\\", "\\x5c").replace("\\n", "\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::literal;

    #[test]
    fn no_text_ends_its_literal() {
        assert_eq!(literal("a\"#\nb"), "r##\"a\"#\nb\"##");
        assert_eq!(literal("\"\\n\u{202e}\r\n"), "\"\\\"\\x5cn\\u{202e}\\r\n\"");
    }
}
