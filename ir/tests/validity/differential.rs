//! The checker against `spirv-val`, on damaged copies of the modules that the repository keeps.
//!
//! `SPIRV_ASSAY_TEST_CASES=N` goes on until `spirv-val` has refused N of them, and
//! `SPIRV_ASSAY_TEST_SEED=S` draws others.

use crate::{damage::Damage, support};
use assay_ir::{Environment, text};
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::{fs, path::Path};

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

/// The modules of the case files under a folder, in the order of their paths.
fn modules_under(path: &Path, modules: &mut Vec<Vec<u32>>) {
    if path.is_dir() {
        let mut paths = Vec::from_iter(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        paths.sort();
        paths.iter().for_each(|path| modules_under(path, modules));
    } else if path.extension().is_some_and(|extension| extension == "case") {
        for source in fs::read_to_string(path).unwrap().split("\"\"\"") {
            if let Some(version) = text::declared_version(source) {
                modules.push(text::assemble(source, version).unwrap());
            }
        }
    }
}

fn is_taken(words: &[u32]) -> bool {
    assay_ir::read(words).is_ok_and(|module| module.flaw().is_none())
}

#[test]
fn the_checker_takes_under_one_in_a_hundred_of_the_modules_that_spirv_val_refuses() {
    let mut originals = Vec::new();
    for folder in ["../corpus", "../reports"] {
        modules_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &mut originals);
    }
    assert!(originals.len() > 50 && originals.iter().all(|words| is_taken(words)));

    let seed = setting("SPIRV_ASSAY_TEST_SEED", 1).to_le_bytes().repeat(4);
    let mut damage = Damage(TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
    let wanted = setting("SPIRV_ASSAY_TEST_CASES", 400) as usize;
    let (mut refused, mut missed) = (0, Vec::new());
    for original in originals.iter().cycle() {
        let Some(words) = damage.to(original) else { continue };
        // The newest device, with every feature that changes what is valid.
        let flags: &[_] = match assay_ir::read(original).unwrap().environment() {
            Environment::Vulkan => {
                &["vulkan1.3", "--scalar-block-layout", "--workgroup-scalar-block-layout"]
            }
            Environment::OpenCl => &["spv1.6"],
        };
        let Some(complaint) = support::complaint(flags, &words) else { return };
        if !complaint.is_empty() {
            refused += 1;
            missed.extend(is_taken(&words).then_some(complaint));
        }
        if refused == wanted {
            break;
        }
    }
    println!("{}the checker takes {} of {refused}", missed.concat(), missed.len());
    assert!(missed.len() * 100 < refused);
}
