//! A case as a `#[test]` over this library.

use super::heading;
use assay_ir::Environment;
use assay_oracle::{case::Case, target::TargetInfo};

pub(super) fn file(case: &Case) -> anyhow::Result<String> {
    let template = match case.environment {
        Environment::Vulkan => include_str!("shader-test.rs.txt"),
        Environment::OpenCl => include_str!("kernel-test.rs.txt"),
    };
    let comments = comments(case);
    Ok(format!("{comments}\n{template}\nconst CASE: &str = {};\n", literal(&case.to_toml()?)))
}

/// A `#[test]` that judges the case on this target. It needs nothing around it, so a file can hold many.
///
/// It names a function that has a path. For a closure it calls `translate`, and for a back end of your
/// own `my_target()`, which are yours to supply.
pub fn test(case: &Case, target: &TargetInfo) -> anyhow::Result<String> {
    let is_path = |path: &&str| {
        !path.is_empty() && path.chars().all(|each| each.is_alphanumeric() || "_:".contains(each))
    };
    let target = match target.selector.strip_prefix("function:") {
        Some(path) => {
            let path = Some(path).filter(is_path).unwrap_or("translate");
            format!("spirv_assay::target::function({:?}, {path})", target.label)
        }
        None => "my_target()".to_owned(),
    };
    let words = case.name.split(|each: char| !each.is_ascii_alphanumeric());
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_").to_lowercase();
    let (comments, case) = (comments(case), literal(&case.to_toml()?));
    Ok(format!(
        include_str!("test.rs.txt"),
        comments = comments,
        name = name,
        target = target,
        case = case
    ))
}

fn comments(case: &Case) -> String {
    heading(case).iter().map(|line| format!("// {line}\n")).collect()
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
