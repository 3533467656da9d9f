//! Prints each speed figure as a ratio of two measurements from this run.
//!
//! `cargo bench --bench speed` runs every part, and `-- NAME...` only the named ones.

mod campaign;
mod interpreter;
mod measure;
#[path = "../../tests/cli/support.rs"]
mod support;
mod tiled;

use std::{env, path::Path, process::ExitCode};

/// Prints its rows. `None` means that it lacks a driver or a file, and has said which.
type Part = fn(&Path) -> Option<()>;

const PARTS: [(&str, Part); 9] = [
    ("loop", interpreter::speed),
    ("tiled", tiled::speed),
    ("cores", tiled::cores),
    ("length", interpreter::growth),
    ("frame", interpreter::frame),
    ("share", campaign::share),
    ("sweep", campaign::sweep),
    ("jobs", campaign::jobs),
    ("memory", campaign::memory),
];

fn main() -> ExitCode {
    let wanted: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("error: there is no part `{unknown}`; the parts are {}", names.join(", "));
        return ExitCode::from(2);
    }
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("{name}");
            let folder = tempfile::tempdir().expect("a temporary folder");
            if part(folder.path()).is_none() {
                println!("  skipped");
            }
        }
    }
    ExitCode::SUCCESS
}
