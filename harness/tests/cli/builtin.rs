//! The built-in compiler and its faults.

use crate::support::{assay, repository};
use assay_compiler::Fault;
use assay_ir::{
    Decorations,
    spirv::{Decoration, StorageClass},
};
use assay_targets::builtin;
use spirv_assay::{
    case::Case,
    finding::Finding,
    judge::{JudgeOptions, judge},
    verdict::{Judgement, Verdict},
};
use tempfile::tempdir;

fn smallest_program(fault: Fault) -> Case {
    Case::load(&repository().join(format!("corpus/faults/{fault}.case"))).unwrap()
}

fn on_builtin(case: &Case, faults: &str) -> Judgement {
    let mut target = builtin::factory("builtin", faults).unwrap().connect().unwrap();
    judge(case, &mut *target, &JudgeOptions::default()).unwrap()
}

#[test]
fn each_smallest_program_passes_with_its_fault_off_and_fails_with_it_on() {
    let mut wrong = Vec::new();
    for &fault in Fault::ALL {
        let case = smallest_program(fault);
        let due = match fault {
            Fault::UniformDecorationRejected => Verdict::Rejected,
            _ if fault.is_wrong_code() => Verdict::Mismatch,
            _ => Verdict::Crash,
        };
        let (off, on) = (on_builtin(&case, ""), on_builtin(&case, fault.id()));
        if (off.verdict, on.verdict) != (Verdict::Pass, due) {
            wrong.push(format!(
                "{fault}: off {:?} {:?}, on {:?} {:?}",
                off.verdict, off.reason, on.verdict, on.reason
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The interpreter finds the module right before the fault's pass, and wrong after it.
#[test]
fn each_wrong_code_fault_is_blamed_on_its_own_pass() {
    let folder = tempdir().unwrap();
    let mut wrong = Vec::new();
    for fault in Fault::ALL.iter().filter(|fault| fault.is_wrong_code()) {
        let case = repository().join(format!("corpus/faults/{fault}.case"));
        let target = format!("builtin:{fault}");
        assay(
            folder.path(),
            [
                "run",
                case.to_str().unwrap(),
                "--no-reduce",
                "--target",
                &target,
                "--out",
                fault.id(),
            ],
        )
        .exits(1);
        let folders = Finding::folders(&folder.path().join(fault.id()).join("findings")).unwrap();
        let blame = Finding::load(&folders[0]).unwrap().blame;
        if blame.as_deref() != Some(fault.pass()) {
            wrong.push(format!("{fault} is blamed on {blame:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_campaign_with_no_fault_finds_nothing() {
    let folder = tempdir().unwrap();
    assay(folder.path(), ["fuzz", "--target", "builtin", "--cases", "200", "--no-reduce"]).exits(0);
}

#[test]
fn the_image_profile_finds_each_wrong_fold_of_16_bits() {
    for fault in Fault::ALL.iter().filter(|fault| fault.id().starts_with("tex16-")) {
        let line = format!(
            "fuzz --target builtin:{fault} --profile image --seed 1 --cases 400 --max-findings 1 --no-reduce"
        );
        assay(tempdir().unwrap().path(), line.split(' ')).exits(1).says("mismatch");
    }
}

#[test]
fn the_linker_makes_six_varyings_three_flat_components_of_one_location() {
    let case = Case::parse(include_str!("six-varyings.case")).unwrap();
    assert_eq!(on_builtin(&case, "").verdict, Verdict::Pass);
    let run = case.runs().next().unwrap();
    let dumps = builtin::builtin("").unwrap().dump_passes(&case, run).unwrap();
    let fragment = assay_ir::read(dumps.module(dumps.after.len() - 1, 1).unwrap()).unwrap();
    let variables =
        fragment.interface(&fragment.entry_points[0]).into_iter().map(|it| &fragment[it]);
    let inputs =
        variables.filter(|it| fragment.types.storage_class(it.ty) == Some(StorageClass::Input));
    let places = inputs.map(|it| {
        (it.decorations.number(Decoration::Location), it.decorations.has(Decoration::Flat))
    });
    // The copy, the sum, and the float that is equal at all vertices.
    assert_eq!(Vec::from_iter(places), [(Some(0), true); 3]);
}

#[test]
fn the_last_index_of_a_mesh_provokes_if_the_draw_asks() {
    let text = include_str!("../../../corpus/faults/per-primitive-input-misplaced.case")
        .replace("OpStore %b2 %loaded1", "OpStore %b2 %u32_3")
        .replace("groups =", "provoking = \"last\"\ngroups =")
        .replace("\"pixel\"\nvalues = \"1 2", "\"pixel\"\nvalues = \"1 3");
    let judgement = on_builtin(&Case::parse(&text).unwrap(), "");
    assert_eq!(judgement.verdict, Verdict::Pass, "{:?}", judgement.reason);
}

#[test]
fn an_unknown_fault_is_answered_with_the_nearest_ids() {
    let folder = tempdir().unwrap();
    for arguments in
        [&["fuzz", "--target", "builtin:isnan-folded"][..], &["faults", "isnan-folded"]]
    {
        assay(folder.path(), arguments).exits(2).says("the nearest are isnan-folded-away, ");
    }
}

#[test]
fn faults_reports_each_hunt_and_keeps_an_earlier_report() {
    let folder = tempdir().unwrap();
    let arguments =
        ["faults", "convert-sign-from-type", "local-id-64-not-extended", "--out", "hunt"];
    assay(folder.path(), arguments).exits(0).says("Found 2 of 2.");
    assay(folder.path(), arguments).exits(2).says("is not empty");
    let table = std::fs::read_to_string(folder.path().join("hunt/faults.csv")).unwrap();
    assert!(
        table
            .starts_with("fault,wrong_code,found,cases,seconds\nconvert-sign-from-type,true,true,"),
        "{table}"
    );
}

#[test]
fn the_manual_gives_each_fault_its_pass() {
    let manual =
        std::fs::read_to_string(repository().join("docs/builtin.md")).unwrap().replace('`', "");
    for fault in Fault::ALL {
        assert!(manual.contains(&format!("| {fault} | {} |", fault.pass())), "{fault}");
    }
}

#[test]
fn lanes_are_probed_in_a_workgroup_of_three_dimensions() {
    let text = include_str!("subgroup-sum.case")
        .replace("LocalSize 16 1 1", "LocalSize 2 3 4")
        .replace("15 16\"", "15 16 17 18 19 20 21 22 23 24\"");
    let judgement = on_builtin(&Case::parse(&text).unwrap(), "");
    assert_eq!(judgement.verdict, Verdict::Pass, "{:?}", judgement.reason);
    assert!(judgement.notes.iter().any(|note| note.contains("were probed")), "{judgement:?}");
}
