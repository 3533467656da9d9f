//! Names the NIR pass behind wrong results, on a Mesa that was built with assertions.
//!
//! `NIR_DEBUG` prints the shader after each pass that changes it. Where those prints can be
//! interpreted, the guilty pass is the one after the last right shader. `NIR_SKIP` tells which
//! passes the failure needs, and that includes any which only prepare the ground for the guilty one.
//! A back end cannot do without a lowering, but the interpreter often can.

use crate::{TargetFactory, remote::Remote, worker::Recipe};
use assay_oracle::target::{Job, Target};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

const START_OF_A_SHADER: &str = "shader: MESA_SHADER_";
/// A loop of passes may never end without one of them. It gets so many times as long as the printing took.
const PATIENCE: u32 = 3;
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
/// Each pass that is skipped costs a worker, and some drivers take seconds to start.
const LONGEST_SEARCH: Duration = Duration::from_secs(45);
const PRINTING_DISPATCHES: (&str, &str) = ("NIR_DEBUG", "print_cs,print_ks");
const PRINTING_DRAWS: (&str, &str) =
    ("NIR_DEBUG", "print_vs,print_tcs,print_tes,print_gs,print_ts,print_ms,print_fs");

/// How the repro fares on one variant of the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Right,
    FailsAlike,
    Neither,
}

/// Judges the repro. `None` says that time is up.
pub type Ask<'a> = &'a mut dyn FnMut(&mut dyn Target) -> Option<Answer>;

#[derive(Debug, PartialEq)]
pub struct PassBlame {
    /// The guilty pass, or else the likeliest of those whose absence cures the repro.
    pub pass: String,
    /// Whether the NIR was interpreted on both sides of it, and found right before and wrong after.
    pub is_seen: bool,
    /// Each is a value of `NIR_SKIP` that cures the repro, and has no pass to spare.
    pub cures: Vec<String>,
    /// Whether those cure only the last NIR that is printed, after which the driver fails.
    pub cures_only_nir: bool,
    /// `None` if no earlier pass printed it.
    pub before: Option<String>,
    pub after: String,
}

pub(crate) struct Passes {
    recipe: Recipe,
    /// The build has turned out to print nothing.
    is_silent: AtomicBool,
}

/// The shader as one pass left it.
#[derive(Debug, PartialEq)]
struct Print {
    pass: String,
    text: String,
}

impl Passes {
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, is_silent: false.into() }
    }

    pub fn blame(&self, target: &TargetFactory, job: &Job, ask: Ask) -> Option<PassBlame> {
        if self.is_silent.load(Relaxed) {
            return None;
        }
        let start = Instant::now();
        let printing = if job.run.draw().is_some() { PRINTING_DRAWS } else { PRINTING_DISPATCHES };
        let all = prints(&self.connect(target, &[printing]).submit(job).ok()?.stderr);
        let limit = (start.elapsed() * PATIENCE).max(LEAST_PATIENCE);
        self.is_silent.store(all.is_empty(), Relaxed);
        let mut ask =
            |variant: &mut Remote| (start.elapsed() < LONGEST_SEARCH).then(|| ask(variant))?;
        let mut interpreter = self.connect(target, &[]);
        let mut showing = |print: &Print, ask: &mut dyn FnMut(&mut Remote) -> Option<Answer>| {
            interpreter.earlier_nir = Some((job.words().to_vec(), print.text.clone()));
            ask(&mut interpreter)
        };
        let mut was_ever_right = false;
        let seen = target.nir.and_then(|_| {
            first_wrong(all.len(), |index| {
                showing(&all[index], &mut ask).inspect(|it| was_ever_right |= *it == Answer::Right)
            })
        });
        // With the guilty pass in sight, all that is left to learn is whether it can be skipped.
        let suspects = seen.map_or_else(|| suspects(&all), |index| vec![&*all[index].pass]);
        let without = |skipped: &[&str], more: &[(&str, &str)]| {
            let mut remote =
                self.connect(target, &[&[("NIR_SKIP", &*skipped.join(","))], more].concat());
            remote.set_time_limit(Some(limit));
            remote
        };
        let mut needed = Vec::new();
        let mut cures = cures(&suspects, |skipped| {
            let answer = ask(&mut without(skipped, &[]))?;
            needed.extend(
                suspects.iter().filter(|&&it| answer == Answer::Neither && skipped == [it]),
            );
            Some(answer == Answer::Right)
        });
        // If even the first NIR that can be read is wrong, any that is right has been cured.
        let cures_only_nir = cures.is_empty() && target.nir.is_some() && !was_ever_right;
        if cures_only_nir {
            cures = self::cures(&needed, |skipped| {
                let left = prints(&without(skipped, &[printing]).submit(job).ok()?.stderr);
                let mut answers = left.iter().rev().map(|print| showing(print, &mut ask));
                let last = answers.find(|answer| *answer != Some(Answer::Neither));
                Some(last.unwrap_or(Some(Answer::Neither))? == Answer::Right)
            });
        }
        let index = seen.or_else(|| {
            let likeliest = cures.first()?.first()?;
            all.iter().position(|print| print.pass == *likeliest)
        })?;
        Some(PassBlame {
            pass: all[index].pass.clone(),
            is_seen: seen.is_some(),
            cures: cures.iter().map(|cure| cure.join(",")).collect(),
            cures_only_nir,
            before: before(&all, index).map(|print| print.text.clone()),
            after: all[index].text.clone(),
        })
    }

    /// A connection with values added to the lists of these variables. It has a pool to itself, since its
    /// worker may well fail to start.
    fn connect(&self, target: &TargetFactory, settings: &[(&str, &str)]) -> Remote {
        let mut recipe = self.recipe.clone();
        for &(variable, value) in settings {
            let list = recipe.variables.entry(variable.into()).or_default();
            *list = format!("{list},{value}").trim_matches(',').to_owned();
        }
        Remote::new(target.info.clone(), recipe, Default::default(), target.settings.timeout)
            .interpreting(target.nir)
    }
}

/// Each pass prints its name as it starts, and the shader as it ends if it has changed that. One that
/// has run other passes repeats its name first.
fn prints(log: &str) -> Vec<Print> {
    let (mut all, mut named, mut is_inside) = (Vec::<Print>::new(), None, false);
    for line in log.lines() {
        let name = line.strip_suffix(" (finished)").unwrap_or(line);
        if !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            (named, is_inside) = (Some(name), false);
        } else if line.starts_with(START_OF_A_SHADER) {
            is_inside = named.is_some();
            all.extend(named.take().map(|pass| Print { pass: pass.into(), text: String::new() }));
        }
        if let (true, Some(print)) = (is_inside, all.last_mut()) {
            print.text.extend([line, "\n"]);
        }
    }
    all
}

/// The last earlier print of the same stage, which the first line names.
fn before(all: &[Print], index: usize) -> Option<&Print> {
    all[..index].iter().rfind(|it| it.text.lines().next() == all[index].text.lines().next())
}

/// The print that follows the last right one, if it is itself wrong.
fn first_wrong(count: usize, mut ask: impl FnMut(usize) -> Option<Answer>) -> Option<usize> {
    let mut later = Answer::Neither;
    for index in (0..count).rev() {
        match ask(index)? {
            Answer::Right => return (later == Answer::FailsAlike).then_some(index + 1),
            answer => later = answer,
        }
    }
    None
}

/// Each pass once, the likeliest first. One that changes the shader again and again is tidying up
/// after others, and one that prepares the ground comes before the guilty one.
fn suspects(prints: &[Print]) -> Vec<&str> {
    let mut passes = Vec::new();
    for print in prints {
        if !passes.contains(&&*print.pass) {
            passes.push(&*print.pass);
        }
    }
    passes.reverse();
    passes.sort_by_key(|pass| prints.iter().filter(|print| print.pass == *pass).count() > 2);
    passes
}

/// Every pass whose absence cures by itself, or else one set of optimisations with none to spare.
/// The likeliest are tried first, so those that are found before time runs out still count.
fn cures<'a>(
    suspects: &[&'a str],
    mut is_cured: impl FnMut(&[&str]) -> Option<bool>,
) -> Vec<Vec<&'a str>> {
    let tried = suspects.iter().map_while(|&pass| Some(is_cured(&[pass])?.then(|| vec![pass])));
    let singles = Vec::from_iter(tried.flatten());
    let search = || {
        // A driver cannot do without its lowerings.
        let mut set = Vec::from_iter(suspects.iter().copied().filter(|it| it.contains("_opt")));
        if !singles.is_empty() || set.len() < 2 || !is_cured(&set)? {
            return Some(singles);
        }
        for pass in set.clone().into_iter().rev() {
            let fewer = Vec::from_iter(set.iter().copied().filter(|&it| it != pass));
            if is_cured(&fewer)? {
                set = fewer;
            }
        }
        Some(vec![set])
    };
    search().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{Answer::*, *};

    #[test]
    fn a_shader_belongs_to_the_last_pass_that_was_named() {
        let shader =
            |code: &str| format!("shader: MESA_SHADER_COMPUTE\n\nimpl main {{\n{code}\n}}\n");
        let [a, b] = ["  a", "  b"].map(shader);
        let log = format!("a warning\nidle\nouter\ninner\n{a}idle\nouter (finished)\n{b}idle\n");
        let print = |pass: &str, text| Print { pass: pass.into(), text };
        assert_eq!(prints(&log), [print("inner", a), print("outer", b)]);
    }

    #[test]
    fn a_pass_is_shown_against_the_same_stage_of_a_draw() {
        let stages = ["VERTEX", "FRAGMENT", "VERTEX"];
        let all = prints(&stages.map(|it| format!("on_{it}\n{START_OF_A_SHADER}{it}\n")).concat());
        assert_eq!([1, 2].map(|index| before(&all, index)), [None, Some(&all[0])]);
    }

    #[test]
    fn a_pass_is_seen_to_be_guilty_only_between_a_right_shader_and_a_wrong_one() {
        let find = |answers: &[Answer]| first_wrong(answers.len(), |index| Some(answers[index]));
        assert_eq!(find(&[Neither, Right, FailsAlike, Neither, FailsAlike]), Some(2));
        assert_eq!(find(&[Right, Neither, FailsAlike]), None);
        assert_eq!(find(&[Neither, FailsAlike, FailsAlike]), None);
        assert_eq!(find(&[Right, FailsAlike, Right]), None);
    }

    #[test]
    fn the_fewest_passes_that_cure_are_found() {
        let suspects = ["lower", "nir_opt_a", "nir_opt_b", "nir_opt_c"];
        let find = |remedies: &[&[&str]]| {
            let is_off = |set: &[&str], skipped: &[&str]| set.iter().all(|it| skipped.contains(it));
            cures(&suspects, |skipped| Some(remedies.iter().any(|set| is_off(set, skipped))))
        };
        assert_eq!(find(&[&["lower"], &["nir_opt_b"]]), [["lower"], ["nir_opt_b"]]);
        assert_eq!(find(&[&["nir_opt_a", "nir_opt_c"]]), [["nir_opt_a", "nir_opt_c"]]);
        assert!(find(&[]).is_empty());
        assert_eq!(cures(&suspects, |skipped| (skipped == ["lower"]).then_some(true)), [["lower"]]);
        assert!(cures(&suspects, |skipped| (skipped == ["nir_opt_a"]).then_some(true)).is_empty());
    }
}
