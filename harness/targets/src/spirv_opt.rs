//! The Khronos optimiser, and the passes that it may be asked for.

use super::{
    command::{INPUT, OUTPUT},
    environment::Variables,
    kind::KnownKind,
    worker,
};
use crate::secrets::{reveal, shell_word};
use anyhow::{Context, ensure};
use assay_oracle::{
    case::Case,
    passes,
    target::{PassLists, TargetInfo},
};
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};
use std::path::Path;

/// The passes that keep a module's meaning under any specialization, with no `--`. Every version
/// since 2023.1 has them all.
const PASSES: &[&str] = &[
    "ccp",
    "cfg-cleanup",
    "combine-access-chains",
    "compact-ids",
    "convert-local-access-chains",
    "copy-propagate-arrays",
    "eliminate-dead-branches",
    "eliminate-dead-code-aggressive",
    "eliminate-dead-const",
    "eliminate-dead-functions",
    "eliminate-dead-inserts",
    "eliminate-dead-variables",
    "eliminate-insert-extract",
    "eliminate-local-multi-store",
    "eliminate-local-single-block",
    "eliminate-local-single-store",
    "flatten-decorations",
    "fold-spec-const-op-composite",
    "if-conversion",
    "inline-entry-points-exhaustive",
    "local-redundancy-elimination",
    "loop-invariant-code-motion",
    "loop-peeling",
    "loop-unroll",
    "loop-unswitch",
    "merge-blocks",
    "merge-return",
    "private-to-local",
    "reduce-load-size",
    "redundancy-elimination",
    "remove-duplicates",
    "scalar-replacement",
    "simplify-instructions",
    "ssa-rewrite",
    "strength-reduction",
    "strip-debug",
    "unify-const",
    "vector-dce",
    "wrap-opkill",
];

/// Passes that take `=N`, and the values of N that are drawn.
const NUMBERED: &[(&str, &[u32])] = &[
    ("scalar-replacement", &[0, 100]),
    ("loop-unroll-partial", &[2, 3, 4]),
    ("loop-fission", &[1, 8]),
    ("loop-fusion", &[64, 1024]),
];

const PRESETS: [&str; 2] = ["-O", "-Os"];

/// Most passes find little to do until calls are inlined and variables are values.
const PREPARATION: [&str; 4] =
    ["eliminate-dead-branches", "merge-return", "inline-entry-points-exhaustive", "ssa-rewrite"];

const MOST_DRAWN: u64 = 12;

#[derive(Debug)]
pub(super) struct Passes;

impl PassLists for Passes {
    fn draw(&self, seed: u64) -> Vec<String> {
        draw_passes(seed)
    }

    fn expand(&self, target: &TargetInfo, passes: &[String]) -> anyhow::Result<Vec<String>> {
        expand(target, passes)
    }
}

/// The flags of one case: none, which means `-O`, for one seed in three.
fn draw_passes(seed: u64) -> Vec<String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut below = |bound: usize| (random.next_u64() % bound as u64) as usize;
    let mut names: Vec<String> = match below(6) {
        0 | 1 => return Vec::new(),
        2 => Vec::new(),
        _ => PREPARATION.map(String::from).into(),
    };
    for _ in 0..=below(MOST_DRAWN as usize) {
        let index = below(PASSES.len() + NUMBERED.len());
        match PASSES.get(index) {
            Some(&"merge-return") => names.extend(PREPARATION[..2].iter().map(|&name| name.into())),
            Some(&name) => names.push(name.into()),
            None => {
                let (name, numbers) = NUMBERED[index - PASSES.len()];
                names.push(format!("{name}={}", numbers[below(numbers.len())]));
            }
        }
    }
    // The folder is where most faults are, and only this pass runs it over everything.
    if below(2) == 0 {
        names.extend(["ccp", "simplify-instructions"].map(String::from));
    }
    names.iter().map(|name| format!("--{name}")).collect()
}

fn expand(info: &TargetInfo, passes: &[String]) -> anyhow::Result<Vec<String>> {
    let program = reveal(info.library.as_deref().context("the target has no program")?);
    let variables =
        info.environment.iter().map(|(name, value)| (name.clone(), reveal(value))).collect();
    let mut expanded = Vec::new();
    for flag in flags(passes)? {
        if PRESETS.contains(&flag.as_str()) {
            let listed = listed_under(&flag, &ask(program.as_ref(), "--help", &variables)?);
            // A version that lists a pass unknown to us can only be blamed as a whole.
            let usable = !listed.is_empty() && listed.iter().all(|pass| keeps_meaning(pass));
            expanded.extend(if usable { listed } else { vec![flag] });
        } else {
            expanded.push(flag);
        }
    }
    Ok(expanded)
}

/// The help text lists the passes of a preset one to a line, each after a tab.
fn listed_under(preset: &str, help: &str) -> Vec<String> {
    (help.lines().skip_while(|line| line.trim() != preset))
        .skip_while(|line| !line.contains('\t'))
        .take_while(|line| line.contains('\t'))
        .map(|line| format!("--{}", line.trim()))
        .collect()
}

/// A case's passes, checked: they come from a file, and go on a command line.
pub(super) fn flags(passes: &[String]) -> anyhow::Result<Vec<String>> {
    for flag in passes {
        ensure!(
            keeps_meaning(flag),
            "{flag:?} is not a pass of spirv-opt that keeps a module's meaning: \
             remove it from the case's `passes`"
        );
    }
    Ok(if passes.is_empty() { vec![passes::DEFAULT.into()] } else { passes.to_vec() })
}

fn keeps_meaning(flag: &str) -> bool {
    let Some(pass) = flag.strip_prefix("--") else { return PRESETS.contains(&flag) };
    match pass.split_once('=') {
        None => PASSES.contains(&pass),
        Some((name, number)) => {
            NUMBERED.iter().any(|(known, _)| *known == name) && number.parse::<u16>().is_ok()
        }
    }
}

/// Whether a pass refused because it says that another must run first.
pub(super) fn is_precondition(message: &str) -> bool {
    message.contains("before merge return")
}

pub(super) fn command(program: &Path) -> Vec<String> {
    [&program.to_string_lossy(), INPUT, "-o", OUTPUT].map(String::from).into()
}

pub(super) fn repro_command(target: &TargetInfo, case: &Case, folder: &str) -> Option<String> {
    let passes = flags(&case.passes).ok()?.join(" ");
    let program = shell_word(target.library.as_deref()?);
    let [input, output] =
        ["reduced.spv", "wrong.spv"].map(|name| shell_word(&format!("{folder}{name}")));
    Some(format!("{program} {input} -o {output} {passes}"))
}

pub(super) fn version(
    kind: KnownKind,
    program: &Path,
    variables: &Variables,
) -> anyhow::Result<String> {
    let printed = ask(program, "--version", variables)?;
    let version =
        printed.split_once("SPIRV-Tools").and_then(|(_, rest)| rest.split_whitespace().next());
    let version = version.with_context(|| {
        format!("{} is not {kind}: use cmd: for another tool\n{printed}", program.display())
    })?;
    Ok(version.trim_start_matches('v').to_owned())
}

fn ask(program: &Path, flag: &str, variables: &Variables) -> anyhow::Result<String> {
    worker::output_of(vec![program.display().to_string(), flag.into()], variables.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawn_lists_are_accepted_and_reach_every_pass() {
        let lists: Vec<_> = (0..300).map(draw_passes).collect();
        assert!(lists.iter().all(|list| flags(list).is_ok()));
        assert!(lists.iter().any(Vec::is_empty));
        for name in PASSES.iter().chain(NUMBERED.iter().map(|(name, _)| name)) {
            assert!(lists.iter().flatten().any(|flag| flag[2..].starts_with(name)), "{name}");
        }
    }

    #[test]
    fn a_case_cannot_name_a_file_or_a_pass_that_changes_meaning() {
        for flag in
            ["-o", "out.spv", "-Oconfig=x", "--relax-float-ops", "--ccp=1", "--loop-fission=x", ""]
        {
            assert!(flags(&[flag.into()]).is_err(), "{flag}");
        }
    }

    #[test]
    fn presets_are_read_from_the_help() {
        let help = "  -O\n    Fast, like:\n    \t\tccp\n\t\tscalar-replacement=0\n  -Os\n  Small:\n\t\tvector-dce\n\n";
        assert_eq!(listed_under("-O", help), ["--ccp", "--scalar-replacement=0"]);
        assert_eq!(listed_under("-Os", help), ["--vector-dce"]);
    }
}
