//! `summary.md`: a few lines for a CI job's page.

use super::{digest::Digest, ledger::Standing, summary::findings_on, tally::describe_outputs};
use assay_oracle::host::files;
use assay_targets::console::printable;

/// Of each list. The rest are in `index.html`.
const LINES: usize = 20;

pub fn write(digest: &Digest) -> anyhow::Result<()> {
    let mut page = format!("## spirv-assay: {}\n\n", digest.headline());
    if !digest.totals.finished {
        page += "The run was stopped before its end.\n\n";
    }
    page += &list("Problems", digest.problems().iter().map(|problem| text(problem)).collect());
    for (title, standing) in [
        ("New", Standing::New),
        ("Pre-existing", Standing::Preexisting),
        ("Fixed", Standing::Fixed),
    ] {
        let items = digest.ledger.headlines_with(standing);
        let lines = items.map(|item| {
            let link = item.url.as_ref().map(|url| format!(" <{url}>")).unwrap_or_default();
            format!("**{}** {}{link}", text(&item.name), text(item.summary()))
        });
        page += &list(title, lines.collect());
    }
    page += "| Target | Compiler | Findings | Cases | Outputs |\n|---|---|--:|---|---|\n";
    for (index, (record, target)) in
        digest.run.manifest.targets.iter().zip(&digest.targets).enumerate()
    {
        page += &format!(
            "| {} | {} {} | {} | {} | {} |\n",
            text(&record.info.label),
            text(&record.info.name),
            text(&record.info.version),
            findings_on(digest, index),
            target.tally.verdicts,
            describe_outputs(target.tally.outputs),
        );
    }
    files::write(&digest.run.path.join("summary.md"), page)
}

fn list(title: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut list: String = lines.iter().take(LINES).map(|line| format!("- {line}\n")).collect();
    if lines.len() > LINES {
        list += &format!("- and {} more, in `index.html`\n", lines.len() - LINES);
    }
    format!("### {title}\n\n{list}\n")
}

/// One line that Markdown shows as it is.
pub fn text(raw: &str) -> String {
    let mut escaped = String::new();
    for character in printable(raw).chars() {
        match character {
            '\n' | '\t' => escaped.push(' '),
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '>' | '!' | '@' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text_on_one_line() {
        assert_eq!(super::text("<b>[a](b)|\n*&\u{1b}"), r"&lt;b\>\[a\](b)\| \*&amp;\\u{1b}");
    }
}
