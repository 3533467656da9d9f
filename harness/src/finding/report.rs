//! `report.md`: a finding as it is pasted into a bug tracker.
//!
//! Whatever comes from a module, a driver or the user goes into code, where Markdown means nothing.

use super::{
    Finding, PICTURES, Triage, Variant,
    evidence::{self, Evidence},
    processor,
};
use assay_formats::export;
use assay_oracle::{
    judge::{opengl_validator_command, validator_command},
    verdict::Verdict,
};
use assay_targets::{Commands, WRONG_STORE, config::Execute, console::printable};
use assay_triage::FailingCase;

pub const TEST: &str = "repro.rs";
pub const FILE: &str = "report.md";
pub const INSTRUCTIONS: &str = "## How to see it";

const MOST_PRINTED_LINES: usize = 30;
const MOST_DIFF_LINES: usize = 80;
const MOST_NIR_LINES: usize = 150;
const LONGEST_QUOTED_LINE: usize = 1000;

const NO_HARDWARE: &str = "**No hardware ran this.** The driver compiled it with no GPU, and \
    spirv-assay interpreted the driver's final NIR. Instruction selection and register allocation \
    were not checked.";

pub struct Report<'a> {
    pub title: String,
    pub finding: &'a Finding,
    pub repro: &'a FailingCase,
    /// The module that is listed, the index of its stage, and the invocation whose values are shown.
    pub words: &'a [u32],
    pub stage: usize,
    pub invocation: [u32; 3],
    /// The stand-alone repros, each with why it could not be written if it could not.
    pub exports: Vec<(&'a str, Option<String>)>,
    /// For a target that only Rust code can make.
    pub test: Option<String>,
    pub evidence: Evidence,
    pub commands: Commands<'a>,
    pub optimiser_switch: Option<&'a str>,
}

impl Report<'_> {
    pub fn markdown(&self) -> String {
        let finding = self.finding;
        let mut parts =
            vec![format!("# {}", text(&self.title)), text(&finding.summary), self.facts()];
        parts.extend(self.is_from_nir().then(|| NO_HARDWARE.into()));
        parts.extend(["## What goes wrong".into(), block("text", &finding.explanation)]);
        parts.extend(self.pictures());
        let printed: Vec<_> = self.repro.judgement.stderr.lines().collect();
        if !printed.is_empty() {
            let (before, end) = printed.split_at(printed.len().saturating_sub(MOST_PRINTED_LINES));
            let verb = if before.is_empty() { "holds" } else { "ends with" };
            parts.push(format!(
                "All that the compiler printed is in `{}`, which {verb}:",
                evidence::LOG
            ));
            parts.push(excerpt("text", end));
        }
        let [x, y, z] = self.invocation;
        parts.push("## The module".into());
        if let Some((name, _)) = self.evidence.stages.get(self.stage) {
            let files = Vec::from_iter(self.evidence.stages.iter().map(|(_, file)| code(file)));
            parts.push(format!(
                "This is the {name} stage. The whole pipeline is in {}.",
                files.join(", ")
            ));
        }
        if !self.evidence.libraries.is_empty() {
            let files = Vec::from_iter(self.evidence.libraries.iter().map(|file| code(file)));
            parts.push(format!(
                "The compiler is given `reduced.spvasm` and {}. This is the program that they link to.",
files.join(", ")
));
        }
        if !self.evidence.in_dialect.is_empty() {
            let files = Vec::from_iter(self.evidence.in_dialect.iter().map(|file| code(file)));
            parts.push(format!(
                "The driver got {}, where only declarations differ, to suit OpenGL.",
                files.join(", ")
            ));
        }
        parts.push(format!(
            "Beside each instruction is what the specification allows it in invocation ({x}, {y}, {z})."
        ));
        parts.push(block("text", &finding.listing));
        let variables = self.commands.variables(true);
        parts.extend(self.evidence.texts.iter().flat_map(|texts| texts.section(&variables)));
        parts.extend(self.output());
        parts.extend(self.pass());
        parts.extend(self.dumps());
        parts.extend(self.instructions());
        if !finding.triage.is_empty() {
            parts.push(elsewhere(&finding.triage));
            let switch = self.optimiser_switch.filter(|_| finding.triage[0].optimiser_off);
            parts.extend(
                switch.map(|switch| format!("The optimiser was switched off by {switch}.")),
            );
        }
        parts.join("\n\n") + "\n"
    }

    /// Whether the failure is in results that came from interpreting the driver's NIR.
    fn is_from_nir(&self) -> bool {
        self.commands.setup.execute == Execute::Nir && self.finding.verdict == Verdict::Mismatch
    }

    fn facts(&self) -> String {
        let (finding, target) = (self.finding, &self.finding.target);
        let list =
            |items: &[String]| items.iter().map(|item| code(item)).collect::<Vec<_>>().join(", ");
        let mut facts = vec![
            ("Id", code(&finding.id)),
            ("Compiler", format!("{}, version {}", code(&target.name), code(&target.version))),
        ];
        facts.extend(
            self.commands.setup.is_cpu.then(|| ("Processor", code(&processor::describe()))),
        );
        let settings: Vec<_> =
            target.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        facts.push(("Settings", list(&settings)));
        if let Ok(needs) = export::requirements(&self.repro.case) {
            facts.push(("Needs", list(&needs.of_compiler)));
            // A tool runs nothing, and OpenGL has none of these. Both are held to what the case names.
            let features = match target.behaviour.is_device && self.evidence.in_dialect.is_empty() {
                true => needs.of_device,
                false => self.repro.case.requires.iter().map(ToString::to_string).collect(),
            };
            facts.push(("Required features", list(&features)));
        }
        let is_guess = self.evidence.pass.as_ref().is_some_and(|(blame, _)| !blame.is_seen);
        let role = if is_guess { "Likeliest pass" } else { "First wrong after" };
        facts.extend(finding.blame.as_ref().map(|pass| (role, code(pass))));
        let shared =
            |tool: &String| format!("{} fails alike, and the driver may embed it", code(tool));
        facts.extend(finding.shared_with.as_ref().map(|tool| ("Shared component", shared(tool))));
        let cures = finding.clues.iter().flat_map(|clues| &clues.cures).map(ToString::to_string);
        facts.push(("Cured by", Vec::from_iter(cures).join("; ")));
        let culprits = finding.clues.iter().flat_map(|clues| &clues.culprits);
        facts.push(("Also wrong", Vec::from_iter(culprits.map(ToString::to_string)).join("; ")));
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
        let stated = facts.iter().filter(|(_, value)| !value.is_empty());
        stated.map(|(name, value)| format!("- **{name}:** {value}")).collect::<Vec<_>>().join("\n")
    }

    fn pictures(&self) -> Vec<String> {
        let Some(caption) = &self.evidence.pictures else { return Vec::new() };
        let titles = PICTURES.map(|(title, _)| title).join(" | ");
        let pictures = PICTURES.map(|(title, file)| format!("![{title}]({file})")).join(" | ");
        vec![format!("| {titles} |\n|---|---|---|\n| {pictures} |"), caption.clone()]
    }

    fn output(&self) -> Vec<String> {
        if !self.evidence.has_output {
            return Vec::new();
        }
        let (heading, output) = ("## What the tool wrote".to_owned(), evidence::OUTPUT);
        let Some(diff) = &self.evidence.diff else {
            return vec![heading, format!("It is in `{output}`, which cannot be disassembled.")];
        };
        let lines: Vec<_> = diff.lines().collect();
        let verb = if lines.len() > MOST_DIFF_LINES { "starts with" } else { "holds" };
        vec![
            heading,
            format!("It is in `{output}`. `{}` {verb}:", evidence::DIFF),
            excerpt("diff", &lines[..lines.len().min(MOST_DIFF_LINES)]),
        ]
    }

    fn pass(&self) -> Vec<String> {
        let Some((blame, change)) = &self.evidence.pass else { return Vec::new() };
        let (pass, mut findings) = (code(&blame.pass), Vec::new());
        if blame.is_seen {
            findings
                .push(format!("Interpreted, the NIR is right before {pass} and wrong after it."));
        }
        let cures = Vec::from_iter(blame.cures.iter().map(|it| code(&format!("NIR_SKIP={it}"))));
        let cures = cures.join(", and with ");
        findings.extend((!cures.is_empty()).then(|| match blame.cures_only_nir {
            true => format!("The last NIR that is printed is right with {cures}, though the driver cannot finish then."),
            false => format!("The repro passes with {cures}."),
        }));
        if !blame.is_seen {
            findings.push("Skipping a pass can also hide the fault of another.".into());
        }
        let mut parts = vec!["## The pass".into(), findings.join(" ")];
        let (before, after) = (evidence::BEFORE_PASS, evidence::AFTER_PASS);
        let Some(change) = change else {
            parts.push(format!("The NIR after {pass} is in `{after}`."));
            return parts;
        };
        let lines: Vec<_> = change.lines().collect();
        let verb = if lines.len() > MOST_DIFF_LINES { "starts with" } else { "is" };
        parts.push(format!(
            "The NIR around {pass} is in `{before}` and `{after}`. The change {verb}:"
        ));
        parts.push(excerpt("diff", &lines[..lines.len().min(MOST_DIFF_LINES)]));
        parts
    }

    fn dumps(&self) -> Vec<String> {
        if self.evidence.dumps.is_empty() {
            return Vec::new();
        }
        let files = Vec::from_iter(self.evidence.dumps.iter().map(|file| code(file))).join(", ");
        let mut parts =
            vec!["## What the driver made of it".into(), format!("Its own dumps are {files}.")];
        if let Some(([x, y, z], listing)) = &self.evidence.nir {
            let all: Vec<_> = listing.lines().collect();
            let start = all.iter().position(|line| line.starts_with("impl ")).unwrap_or(0);
            let wrong = all.iter().position(|line| line.ends_with(WRONG_STORE));
            let end = wrong
                .filter(|wrong| *wrong >= start + MOST_NIR_LINES)
                .map_or(start + MOST_NIR_LINES, |wrong| wrong + 1);
            let shown = &all[end - MOST_NIR_LINES..end.min(all.len())];
            let part =
                if shown.len() < all.len() - start { "part of its code" } else { "its code" };
            parts.push(format!(
                "`{}` is its final NIR, with each value of invocation ({x}, {y}, {z}) beside it. This is {part}:",
                evidence::NIR
            ));
            parts.push(excerpt("text", shown));
        }
        parts
    }

    fn instructions(&self) -> Vec<String> {
        const FAILS: &str = "exits 1 while the fault is there";
        let (commands, has) = (&self.commands, |file| self.exports.contains(&(file, None)));
        let outcome = match self.evidence.has_output {
            true => format!("writes what {} holds while the fault is there", evidence::OUTPUT),
            false => "fails as above while the fault is there".to_owned(),
        };
        let mut lines = Vec::new();
        lines.extend(has("repro.c").then(|| match self.is_from_nir() {
            true => format!("{}  # on such a GPU, {FAILS}", commands.program_on_hardware()),
            false => format!("{}  # {FAILS}", commands.program(&self.repro.case)),
        }));
        lines.extend(commands.tool(&self.repro.case).map(|tool| format!("{tool}  # {outcome}")));
        lines.extend(self.test.is_none().then(|| format!("{}  # {FAILS}", commands.run())));
        lines.extend(validation(self.repro, self.words));
        lines.extend(self.evidence.in_dialect.iter().map(|file| opengl_validator_command(file)));
        let mut parts = vec![INSTRUCTIONS.into()];
        if let Some(test) = &self.test {
            parts.push(format!("This test, which is in `{TEST}`, fails while the fault is there."));
            parts.push(block("rust", test));
        }
        parts.push("Each line stands alone. Run it in the folder of this report.".into());
        parts.push(block("sh", &lines.join("\n")));
        let target = &self.finding.target;
        if target.environment.values().chain([&target.selector]).any(|text| text.contains("${")) {
            parts.push("The value of each `${NAME}` above is withheld. Export those that the compiler needs.".into());
        }
        if has("repro.amber") {
            let choice =
                commands.device().map(|name| format!(" Add `-D` and the index of {}.", code(name)));
            parts.push(format!(
                "With Amber: {}.{}",
                code(&commands.on_driver(&format!("{} repro.amber", export::AMBER_COMMAND))),
                choice.unwrap_or_default()
            ));
        }
        parts.extend(self.exports.iter().filter_map(|(file, refusal)| {
            Some(format!("There is no `{file}`: {}", text(refusal.as_ref()?)))
        }));
        parts
    }
}

/// What is added to the end of a report once the run's findings are grouped.
pub fn variants_section(variants: &[Variant]) -> String {
    if variants.is_empty() {
        return String::new();
    }
    let line = |it: &Variant| {
        format!("- [{}]({}/report.md): {}\n", code(&it.id), it.folder, text(&it.summary))
    };
    let lines: String = variants.iter().map(line).collect();
    format!("\n## Variants\n\nThese seem to have the same cause. Try a fix on each.\n\n{lines}")
}

/// Lines of a file that holds them in full.
pub fn excerpt(language: &str, lines: &[&str]) -> String {
    let clipped = lines.iter().map(|line| line.chars().take(LONGEST_QUOTED_LINE).collect());
    block(language, &clipped.collect::<Vec<String>>().join("\n"))
}

fn validation(repro: &FailingCase, words: &[u32]) -> Option<String> {
    repro.case.steps.get(repro.failure().step)?.as_run()?;
    let command = validator_command(words, "reduced.spv")?;
    let outcome = match repro.judgement.is_validated {
        true => "the module is valid",
        false => "not confirmed: spirv-val was missing, or too old for this module",
    };
    Some(format!("{command}  # {outcome}"))
}

pub fn elsewhere(triage: &[Triage]) -> String {
    format!("## Elsewhere\n\n{}", Vec::from_iter(triage.iter().map(triage_line)).join("\n"))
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

pub fn code(text: &str) -> String {
    let (line, fence) = (one_line(text), fence(text, 1));
    let gap = if line.is_empty() || line.contains('`') { " " } else { "" };
    format!("{fence}{gap}{line}{gap}{fence}")
}

pub fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text).trim_end())
}

/// A sentence of ours. One that quotes something with a meaning in Markdown, or to a tracker, becomes code.
pub fn text(sentence: &str) -> String {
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
