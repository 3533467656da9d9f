//! `--op` and `--type`.

use super::{ENVIRONMENTS, asked_cases, assert_valid, some_target};
use crate::support::{Finished, assay, tool};
use assay_generate::Aim;
use assay_ir::{Construct, Def, Environment, Features, Op, ScalarType};
use assay_oracle::usage::Usage;
use serde_json::Value;
use spirv_assay::{
    case::Case,
    generate::{self, Profile},
    judge::{self, JudgeOptions},
    verdict::Verdict,
};
use std::{collections::BTreeSet, fs, path::Path};
use tempfile::tempdir;

fn aim(ops: &str, types: &str) -> Aim {
    let ops: Vec<_> = ops.split_whitespace().map(|op| op.parse().unwrap()).collect();
    let types: Vec<_> = types.split_whitespace().map(|ty| ty.parse().unwrap()).collect();
    Aim::new(&ops, &types).unwrap()
}

/// The uses that fed an output, checked or not. The case must be defined.
fn fed(case: &Case, features: &Features) -> BTreeSet<Usage> {
    let judgement = judge::reference(case, features, &JudgeOptions::default()).unwrap();
    let is_defined = matches!(judgement.verdict, Verdict::Pass | Verdict::Inconclusive);
    assert!(is_defined, "{}: {:?}", case.name, judgement.reason);
    judgement.usages.keys().map(|usage| usage.signless()).collect()
}

fn run(folder: &Path, line: &str) -> Finished {
    assay(folder, line.split(' '))
}

#[test]
fn no_aim_changes_no_case() {
    let features = Features::everything(Environment::Vulkan);
    let aimless = Aim::default().nth(3, 4, &[], &features);
    assert_eq!(aimless.modules[0].words, generate::nth(3, 4, &[], &features).modules[0].words);
}

#[test]
fn every_operation_can_be_aimed_at() {
    let (validator, mut missed) = (tool("spirv-val"), Vec::new());
    for environment in ENVIRONMENTS {
        let features = Features::everything(environment);
        for (index, &op) in Op::ALL.iter().enumerate() {
            let aim = aim(op.row().name, "");
            if !aim.within_reach(&[], &features).any(|usage| usage.op == op) {
                continue;
            }
            let mut cases =
                (0..asked_cases().unwrap_or(4)).map(|at| aim.nth(7, at, &[], &features));
            let holds_it = |case: &Case| {
                let module = assay_ir::read(&case.modules[0].words).unwrap();
                module.values.iter().any(|(_, value)| value.op() == Some(op))
            };
            match cases.find(holds_it) {
                None => missed.push((environment, op)),
                Some(case) if index % 8 == 0 => {
                    fed(&case, &features);
                    validator.iter().for_each(|validator| assert_valid(validator, &case));
                }
                Some(_) => {}
            }
        }
    }
    assert_eq!(missed, []);
}

#[test]
fn most_checks_are_of_the_aim_and_reach_each_of_its_forms() {
    let features = Features::everything(Environment::Vulkan);
    for (ops, types, subject) in [
        ("SDiv", "i8 i64", "SDiv"),
        ("", "f64:f16", "FConvert f16"),
        ("", "i16:f32", "ConvertSToF f32"),
        ("GroupNonUniformFMin:ExclusiveScan", "", "GroupNonUniformFMin ExclusiveScan"),
        ("GroupNonUniformShuffle", "f16", "GroupNonUniformShuffle f16"),
        ("AtomicUMax", "u64", "64"),
        ("PtrDiff", "", "PtrDiff"),
    ] {
        let aim = aim(ops, types);
        let cases: Vec<_> = (0..8).map(|index| aim.nth(7, index, &[], &features)).collect();
        let checks: Vec<_> = cases.iter().flat_map(|case| &case.checks).collect();
        let hits = checks.iter().filter(|check| check.name.contains(subject)).count();
        assert!(hits * 2 > checks.len(), "{aim}: {hits} of {}", checks.len());
        let fed: BTreeSet<_> = cases.iter().flat_map(|case| fed(case, &features)).collect();
        let ordinary = |usage: &Usage| usage.op != Op::Bitcast;
        let left: Vec<_> = aim
            .within_reach(&[], &features)
            .filter(ordinary)
            .filter(|it| !fed.contains(it))
            .collect();
        assert_eq!(left, [], "{aim}");
    }
}

#[test]
fn an_aimed_operation_comes_in_every_form() {
    let (features, aim) = (Features::everything(Environment::Vulkan), aim("SDiv", "i16"));
    let mut seen = BTreeSet::new();
    for index in 0..8 {
        let module = assay_ir::read(&aim.nth(7, index, &[], &features).modules[0].words).unwrap();
        let is_division = |id| module[id].op() == Some(Op::SDiv);
        for (id, value) in module.values.iter() {
            let Some(inst) = value.inst() else { continue };
            if !is_division(id) {
                let computes = inst.op.row().family == assay_ir::Family::Integer;
                seen.extend(
                    (computes && inst.args.iter().any(|&arg| is_division(arg)))
                        .then_some("consumed"),
                );
                continue;
            }
            let (scalar, count) = module.shape(id).unwrap();
            let is_constant = |&arg: &_| matches!(module[arg].def, Def::Constant(_));
            seen.insert(if count > 1 { "vector" } else { "scalar" });
            seen.insert(if scalar == ScalarType::signed(16) { "signed" } else { "unsigned" });
            seen.extend(matches!(value.def, Def::SpecOp(_)).then_some("specialized"));
            seen.extend(inst.args.iter().all(is_constant).then_some("constant"));
        }
    }
    let all = ["constant", "consumed", "scalar", "signed", "specialized", "unsigned", "vector"];
    assert_eq!(seen, all.into());
}

#[test]
fn an_aim_stays_inside_what_a_target_offers() {
    let types = ["i8", "u16", "i64", "f16", "f64", "bf16", "e4m3", "bool", "f32", "i32"];
    for index in 0..120u64 {
        let kept = u128::from(index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let features = some_target(ENVIRONMENTS[index as usize / 10 % 2], (index % 7) as u8, kept);
        let case = aim("", types[index as usize % 10]).nth(1, index, &[], &features);
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        assert_eq!(features.lacks(&module), None, "{index}");
        let mut ops = module.values.iter().filter_map(|(_, value)| value.op());
        assert_eq!(ops.find(|&op| !features.takes(Construct::Op(op))), None, "{index}");
    }
}

#[test]
fn profiles_narrow_an_aim() {
    let features = Features::everything(Environment::Vulkan);
    let case = aim("", "i64").nth(7, 0, &[Profile::Atomic], &features);
    assert!(case.checks.iter().all(|check| check.name.contains(" atomic ")), "{:?}", case.checks);
    assert!(!aim("FAdd", "").is_testable(&[Profile::Atomic], &features));
}

#[test]
fn a_run_says_how_much_of_its_aim_it_checked() {
    let folder = tempdir().unwrap();
    let fuzz = "fuzz --target builtin --cases 4";
    run(folder.path(), &format!("{fuzz} --op opfconvert --op IAdd --type F64:f16 --out a"))
        .exits(0)
        .says("Aimed at IAdd, FConvert at f64:f16: 1 of 1 form checked")
        .says("no such form: IAdd");
    run(folder.path(), &format!("{fuzz} --op GroupNonUniformIAdd:InclusiveScan --out b")).exits(0);
    let target = |run: &str| {
        let text = fs::read_to_string(folder.path().join(run).join("summary.json")).unwrap();
        serde_json::from_str::<Value>(&text).unwrap()["targets"][0].clone()
    };
    assert_eq!(target("a")["aim"]["checked"][0], "OpFConvert f64:f16");
    assert!(target("a")["coverage"]["OpFConvert"]["f64:f16"].is_object());
    assert!(target("b")["coverage"]["OpGroupNonUniformIAdd"]["InclusiveScan i32"].is_object());
}

#[test]
fn an_aim_of_which_nothing_is_checked_exits_2() {
    let folder = tempdir().unwrap();
    let fuzz =
        |flags| run(folder.path(), &format!("fuzz --target builtin --cases 2 {flags}")).exits(2);
    fuzz("--op native_sin")
        .says("not checked: OpenCL.std native_sin f32")
        .says("nothing of it was checked");
    fuzz("--env vulkan --op clz").says("no such form: clz").says("nothing of it was checked");
    fuzz("--op FAdd --type i32").says("no form of FAdd at i32: try --type f16, f32, f64");
    fuzz("--op FAd").says("the nearest are FAdd");
    run(folder.path(), "generate --env vulkan --op clz --cases 1 --out none")
        .exits(2)
        .says("nothing is left");
    run(folder.path(), "generate --env opencl --op clz --type u8 --cases 1 --out one")
        .exits(0)
        .says("hold 1 of 1");
}

#[test]
fn a_crash_at_the_aim_is_a_finding() {
    let line =
        "fuzz --target builtin:convert-printed-wrongly --op SatConvertSToU --cases 1 --no-reduce";
    run(tempdir().unwrap().path(), line).exits(1);
}

#[test]
fn the_aim_is_part_of_what_a_run_is() {
    let folder = tempdir().unwrap();
    let fuzz =
        |flags| run(folder.path(), &format!("fuzz --target builtin --cases 2 --resume {flags}"));
    fuzz("--shard 1/2 --op IAdd --op ISub --out one").exits(0);
    fuzz("--shard 1/2 --op isub,OpIAdd --out one").exits(0);
    fuzz("--shard 1/2 --op IAdd --out one").exits(2).says("the op is IAdd");
    fuzz("--shard 2/2 --op IAdd,ISub --type i8 --out two").exits(0);
    run(folder.path(), "report one two --out merged").exits(2).says("the type is");
}
