//! The Khronos linker. It takes the command line of `spirv-opt`, and the libraries after it.

use crate::secrets::shell_word;
use assay_oracle::{
    case::Case,
    target::{Job, Response, TargetInfo},
};

/// The place of a module's version among its words.
const VERSION_WORD: usize = 1;

/// What a finding's folder calls a library of its repro, counted from 1, but for the extension.
pub fn library_file(number: usize) -> String {
    format!("reduced-library-{number}")
}

/// The refusals that are the tool's right, which say that it does not take the job.
pub(super) fn excuse(job: &Job, response: Response) -> Response {
    let Response::Refused(message) = &response else { return response };
    let differs = |words: &[u32]| words.get(VERSION_WORD) != job.words().get(VERSION_WORD);
    // The judge has resolved the imports of a stage that has libraries.
    let is_open = job.library_words().next().is_none() && message.contains("Unresolved external");
    match is_open || job.library_words().any(differs) {
        true => Response::Unsupported(message.clone()),
        false => response,
    }
}

pub(super) fn repro_command(target: &TargetInfo, case: &Case, folder: &str) -> Option<String> {
    let libraries = (1..=case.runs().last()?.stage().libraries.len()).map(library_file);
    let file = |stem: &str| shell_word(&format!("{folder}{stem}.spv"));
    let inputs =
        Vec::from_iter(["reduced".into()].into_iter().chain(libraries).map(|it| file(&it)));
    Some(format!(
        "{} {} -o {}",
        shell_word(target.library.as_deref()?),
        inputs.join(" "),
        file("wrong")
    ))
}
