//! `report.md`: a finding as it is pasted into a bug tracker.
//!
//! Whatever comes from a module, a driver or the user goes into code, where Markdown means nothing.

use super::{Finding, Triage};
use crate::{console::printable, reduce::Specimen, target::TargetKind};
use assay_ir::Environment;

const MOST_PRINTED_LINES: usize = 30;

/// `exports` names the stand-alone repros, each with why it could not be written if it could not.
pub fn report(finding: &Finding, repro: &Specimen, exports: &[(&str, Option<String>)]) -> String {
    let mut parts =
        vec![format!("# {}", finding.id), text(&finding.summary), facts(finding, repro)];
    parts.extend(["## What goes wrong".into(), block("text", &finding.explanation)]);
    let printed: Vec<_> = repro.judgement.stderr.lines().collect();
    if !printed.is_empty() {
        let end = printed[printed.len().saturating_sub(MOST_PRINTED_LINES)..].join("\n");
        parts.extend(["The compiler printed:".into(), block("text", &end)]);
    }
    let [x, y, z] = repro.invocation();
    parts.push("## The module".into());
    parts.push(format!(
        "Beside each instruction is what the specification allows it in invocation ({x}, {y}, {z})."
    ));
    parts.push(block("text", &finding.listing));
    parts.extend(["## How to see it".into(), block("sh", &commands(finding, repro, exports))]);
    for (file, refusal) in exports {
        parts.extend(
            refusal.as_ref().map(|reason| format!("There is no `{file}`: {}", text(reason))),
        );
    }
    if !finding.triage.is_empty() {
        let rows: Vec<_> = finding.triage.iter().map(triage_line).collect();
        parts.extend(["## Elsewhere".into(), rows.join("\n")]);
    }
    parts.join("\n\n") + "\n"
}

fn facts(finding: &Finding, repro: &Specimen) -> String {
    let target = &finding.target;
    let mut facts =
        vec![("Compiler", format!("{}, version {}", code(&target.name), code(&target.version)))];
    let settings: Vec<_> =
        target.environment.iter().map(|(name, value)| code(&format!("{name}={value}"))).collect();
    facts.extend((!settings.is_empty()).then(|| ("Settings", settings.join(", "))));
    let features: Vec<_> =
        repro.case.requires.iter().map(|feature| code(&feature.to_string())).collect();
    facts.extend((!features.is_empty()).then(|| ("Needs", features.join(", "))));
    facts.extend(finding.blame.as_ref().map(|pass| ("First wrong after", code(pass))));
    facts.push(("Repeats", finding.repeats.to_string()));
    let reduced = match finding.reduction {
        Some(reduction) => {
            let ending = if reduction.finished { "" } else { " before it was stopped" };
            format!(
                "reduced from {} instructions to {}{ending}",
                reduction.instructions_before, reduction.instructions_after
            )
        }
        None => "not reduced".into(),
    };
    facts.push(("Found in", format!("{}, {reduced}", code(&finding.case))));
    facts
        .iter()
        .map(|(name, value)| format!("- **{name}:** {value}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn commands(finding: &Finding, repro: &Specimen, exports: &[(&str, Option<String>)]) -> String {
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let mut lines = Vec::new();
    if exports.contains(&("repro.c", None)) {
        let library = if finding.environment == Environment::Vulkan { "vulkan" } else { "OpenCL" };
        lines.push(format!(
            "cc repro.c -l{library} -o repro && ./repro  # exits 1 while the fault is there"
        ));
    }
    if finding.target.kind == TargetKind::SpirvOpt {
        let passes: Vec<_> = repro.case.passes.iter().map(|pass| quoted(pass)).collect();
        lines.push(format!(
            "spirv-opt {} reduced.spv -o wrong.spv",
            if passes.is_empty() { "-O".into() } else { passes.join(" ") }
        ));
    }
    lines.push(format!(
        "spirv-assay run reduced.case --no-reduce --target {}",
        crate::secrets::shell_word(&finding.target.selector)
    ));
    lines.join("\n")
}

fn triage_line(triage: &Triage) -> String {
    let setting = if triage.optimiser_off { " with its optimiser off" } else { "" };
    let reason =
        triage.reason.as_ref().map(|reason| format!(", {}", code(reason))).unwrap_or_default();
    format!(
        "- {}{setting}: {}{reason}",
        code(&triage.label),
        format!("{:?}", triage.verdict).to_lowercase()
    )
}

/// More backticks than any run of them in the text has (CommonMark 4.5 and 6.1).
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn code(text: &str) -> String {
    let (line, fence) = (one_line(text), fence(text, 1));
    let gap = if line.is_empty() || line.contains('`') { " " } else { "" };
    format!("{fence}{gap}{line}{gap}{fence}")
}

fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text).trim_end())
}

/// A sentence of ours. One that quotes something with a meaning in Markdown, or to a tracker, becomes code.
fn text(sentence: &str) -> String {
    let line = one_line(sentence);
    let is_plain = line.starts_with(char::is_alphabetic)
        && !line.contains("://")
        && !line.contains(|c| "\\`*_[]<>&#@!|~$".contains(c));
    if is_plain { line } else { code(&line) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_end_its_code_or_start_a_heading() {
        assert_eq!(code("a `b`\n# c"), "`` a `b` # c ``");
        assert_eq!(block("text", "```\n<img>\u{1b}"), "````text\n```\n<img>\\u{1b}\n````");
        assert_eq!(text("It crashed: <script> @all"), "`It crashed: <script> @all`");
        assert_eq!(text("OpFAdd gives 0x0 (0.0)."), "OpFAdd gives 0x0 (0.0).");
    }
}
