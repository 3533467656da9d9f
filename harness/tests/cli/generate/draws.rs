//! What generated draws promise, and what becomes of one that fails.

use super::{assert_valid, cases};
use crate::support::{assay, tool};
use assay_ir::{Environment, Feature, Features, text::disassemble};
use assay_oracle::needs::draws::features_of_stage;
use spirv_assay::{
    case::Case,
    finding::Finding,
    generate::{self, Profile},
    judge::{self, JudgeOptions},
    verdict::{Outputs, Verdict},
};
use tempfile::tempdir;

fn everything() -> Features {
    Features::everything(Environment::Vulkan)
}

fn is_draw(case: &Case) -> bool {
    case.runs().all(|run| run.draw().is_some())
}

/// The outputs of a case, which must be defined.
fn outputs(case: &Case, features: &Features) -> Outputs {
    let judgement = judge::reference(case, features, &JudgeOptions::default()).unwrap();
    assert_eq!(judgement.verdict, Verdict::Pass, "{}: {:?}", case.name, judgement.reason);
    judgement.outputs
}

#[test]
fn draws_are_valid_and_checked_and_have_every_stage_and_kind_of_varying() {
    let (features, validator) = (everything(), tool("spirv-val"));
    let mut missing = Vec::from_iter(
        "TessellationControl,Geometry,TaskEXT,MeshEXT,Flat,NoPerspective,Centroid,Patch,PerVertexKHR,\
         PerPrimitiveEXT,Component 3,StorageInputOutput16,OpTypeMatrix,OpControlBarrier,InstanceIndex,\
         CullPrimitiveEXT,OpDemoteToHelperInvocation,OpDPd"
            .split(','),
    );
    let mut total = Outputs::default();
    for (index, case) in cases(150, &[Profile::Varying], &features).enumerate() {
        let text = String::from_iter(case.modules.iter().map(|it| disassemble(&it.words).unwrap()));
        let before = missing.len();
        missing.retain(|word| !text.contains(word));
        assert!(is_draw(&case), "{}", case.name);
        if missing.len() < before || index % 8 == 0 || super::asked_cases().is_some() {
            validator.iter().for_each(|validator| assert_valid(validator, &case));
            total += outputs(&case, &features);
        }
    }
    assert_eq!(missing, [""; 0]);
    assert!(total.checked() * 100 >= total.total() * 95, "{total:?}");
}

#[test]
fn draws_take_a_share_of_a_campaign_and_leave_its_other_cases_as_they_were() {
    let (with, mut without, mut draws) = (everything(), everything(), 0);
    without.features.remove(&Feature::Draws);
    for index in 0..90 {
        match generate::nth(1, index, &[], &with) {
            case if is_draw(&case) => draws += 1,
            case => assert!(case == generate::nth(1, index, &[], &without), "{index}"),
        }
    }
    assert!((8..=24).contains(&draws), "{draws}");
}

#[test]
fn the_checks_of_other_profiles_run_in_the_vertex_and_the_fragment_stage() {
    use Profile::*;
    let (features, validator) = (everything(), tool("spirv-val"));
    for guest in [Integer, Float, Flow, Convert, Bf16, Atomic, Layout, Spec, Address, Image] {
        let mut missing = vec![" in the vertex stage", " in the fragment stage"];
        for case in cases(12, &[guest, Varying], &features) {
            let names = Vec::from_iter(case.checks.iter().map(|check| &check.name));
            let holds = |place: &str| {
                names.iter().any(|it| it.contains(&format!(" {guest} ")) && it.ends_with(place))
            };
            if missing.iter().any(|place| holds(place)) || super::asked_cases().is_some() {
                missing.retain(|place| !holds(place));
                validator.iter().for_each(|validator| assert_valid(validator, &case));
                let outputs = outputs(&case, &features);
                assert!(outputs.checked() * 2 > outputs.total(), "{guest} {}", case.name);
            }
        }
        assert_eq!(missing, [""; 0], "{guest}");
    }
}

#[test]
fn a_stage_that_may_not_store_leaves_its_results_in_attachments() {
    let mut features = everything();
    features.features.retain(|it| !matches!(it, Feature::VertexStores | Feature::FragmentStores));
    for case in cases(12, &[Profile::Integer, Profile::Varying], &features) {
        for source in &case.modules {
            let module = assay_ir::read(&source.words).unwrap();
            let needed = features_of_stage(&module, &module.entry_points[0]);
            assert!(needed.into_iter().all(|it| features.has(it)), "{}", case.name);
        }
        assert!(outputs(&case, &features).checked() > 0);
    }
}

#[test]
fn the_command_writes_each_stage_and_aims_inside_stages() {
    let folder = tempdir().unwrap();
    let line = "generate --env vulkan --profile varying --op SMod --type u32 --cases 3 --out cases";
    assay(folder.path(), line.split(' ')).exits(0).says("they hold 1 of 1");
    let case = Case::load(&folder.path().join("cases/vulkan-1-0.case")).unwrap();
    assert!(is_draw(&case) && case.checks.iter().any(|it| it.name.contains("SMod")));
    let written = std::fs::read(folder.path().join("cases/vulkan-1-0.fragment.spv")).unwrap();
    assert_eq!(written, assay_ir::binary::bytes_from_words(&case.modules.last().unwrap().words));
}

#[test]
fn a_fault_of_the_linker_is_reduced_to_two_stages_and_named_by_its_varying() {
    for (fault, id) in [
        ("varying-constant-first-store", "fragment-varying-overwritten"),
        ("varying-dedup-ignores-interpolation", "fragment-varying-duplicate"),
    ] {
        let folder = tempdir().unwrap();
        let line = format!(
            "fuzz --target builtin:{fault} --profile varying --cases 300 --max-findings 1 --jobs 1 --out run"
        );
        assay(folder.path(), line.split(' ')).exits(1);
        let found = folder.path().join("run/findings").join(id);
        let (finding, repro) =
            (Finding::load(&found).unwrap(), Case::load(&found.join("reduced.case")).unwrap());
        assert!(repro.modules.len() == 2 && finding.blame.is_some(), "{fault}");
        assert!(finding.reduction.unwrap().instructions_after <= 60, "{fault}");
    }
}
