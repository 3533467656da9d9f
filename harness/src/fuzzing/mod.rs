//! What the `cargo fuzz` targets do with their bytes. Each function panics to report a failure.

mod compilers;
mod parsers;
#[cfg(test)]
mod tests;

pub use compilers::differential;
#[cfg(feature = "naga")]
pub use compilers::naga;
pub use parsers::{amber, assembly, baseline, binary, case, conversions, roundtrip, vkscript};

use arbitrary::Unstructured;
use assay_ir::Features;
use assay_oracle::case::Case;
use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
};

/// The first byte picks the kind of module, and the rest is the generator's entropy.
fn draw(bytes: &[u8], offered: &[Features]) -> Case {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let mut entropy = Unstructured::new(bytes);
    let features = entropy.choose(offered).unwrap_or(&offered[0]);
    let mut case = assay_generate::case(&mut entropy, &[], features);
    case.name = format!("crash-{:016x}", hasher.finish());
    case
}

/// Saves the case beside libFuzzer's artifact, whose bytes change meaning whenever the generator does.
fn fail(case: &Case, reason: &str) -> ! {
    let prefix = env::args()
        .rev()
        .find_map(|word| word.strip_prefix("-artifact_prefix=").map(str::to_owned));
    let path = format!("{}{}.case", prefix.unwrap_or_default(), case.name);
    match case.save(path.as_ref()) {
        Ok(()) => panic!("{reason}\nThe case is saved as {path}"),
        Err(error) => panic!("{reason}\nThe case could not be saved: {error:#}"),
    }
}
