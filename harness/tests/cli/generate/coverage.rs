//! How much of what generated programs compute is really checked.

use super::{ENVIRONMENTS, asked_cases, cases, swaps::judge_as_output};
use assay_ir::{Class, Def, Environment, Family, Features, FloatFormat, Op, ScalarType, Signature};
use spirv_assay::{
    case::Case,
    generate::{self, Profile},
    judge::{self, JudgeOptions},
    verdict::{Judgement, Outputs, Verdict},
};
use std::collections::BTreeSet;

#[derive(Debug, Default)]
struct Totals {
    cases: u64,
    inconclusive: u64,
    outputs: Outputs,
    floats: Outputs,
}

impl Totals {
    fn add(&mut self, case: &Case, judgement: &Judgement) {
        let Judgement { verdict, reason, failures, .. } = judgement;
        assert!(
            matches!(verdict, Verdict::Pass | Verdict::Inconclusive),
            "{}: {verdict:?} {reason:?} {failures:?}",
            case.name
        );
        self.cases += 1;
        self.inconclusive += u64::from(*verdict == Verdict::Inconclusive);
        self.outputs += judgement.outputs;
        self.floats += judgement.float_outputs;
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

fn reference(case: &Case, features: &Features) -> Judgement {
    judge::reference(case, features, &JudgeOptions::default())
        .unwrap_or_else(|error| panic!("{}: {error:#}", case.name))
}

/// Whether a phi or a call is an operand, at any remove, of a store.
fn has_flow(case: &Case) -> bool {
    let module = assay_ir::read(&case.modules[0].words).unwrap();
    let stores = module.values.iter().filter(|(_, value)| value.op() == Some(Op::Store));
    let (mut pending, mut seen): (Vec<_>, _) =
        (stores.map(|(store, _)| store).collect(), BTreeSet::new());
    while let Some(value) = pending.pop() {
        match &module[value].def {
            Def::Phi(_) | Def::Call(..) => return true,
            def => {
                pending.extend(def.operands().into_iter().filter(|&operand| seen.insert(operand)))
            }
        }
    }
    false
}

#[test]
fn a_tool_that_changes_nothing_passes_with_most_outputs_checked() {
    for environment in ENVIRONMENTS {
        let features = Features::everything(environment);
        let (mut totals, mut flowing) = (Totals::default(), 0);
        for case in cases(50, &[], &features) {
            totals.add(&case, &judge_as_output(&case, case.modules[0].words.clone(), &features));
            flowing += u64::from(has_flow(&case));
        }
        let Totals { outputs, floats, .. } = totals;
        let shares = [
            (percent(outputs.checked(), outputs.total()), 90.0),
            (percent(outputs.exact, outputs.total()), 70.0),
            (percent(floats.checked(), floats.total()), 80.0),
            (percent(flowing, totals.cases), 50.0),
        ];
        println!(
            "{environment}: checked, exact, floats checked, with flow: {shares:.1?} {totals:?}"
        );
        assert!(shares.iter().all(|(share, least)| share >= least));
    }
}

#[test]
fn each_profile_alone_is_mostly_checked() {
    for environment in ENVIRONMENTS {
        let features = Features::everything(environment);
        for &profile in Profile::ALL.iter().filter(|profile| profile.is_testable(&features)) {
            let mut totals = Totals::default();
            for case in cases(12, &[profile], &features) {
                totals.add(&case, &reference(&case, &features));
            }
            let checked = percent(totals.outputs.checked(), totals.outputs.total());
            println!("{environment} {profile}: {checked:.1}% checked, {totals:?}");
            assert!(checked >= 80.0 && percent(totals.inconclusive, totals.cases) <= 1.0);
        }
    }
}

/// Whether no specification bounds the result, or there is no result.
fn is_uncheckable(op: Op, environment: Environment) -> bool {
    use Op::*;
    op.row().name.starts_with("native_")
        || matches!(
            op,
            ClLgamma
                | ClLgammaR
                | GlslDeterminant
                | GlslMatrixInverse
                | CooperativeMatrixLengthKHR
                | AssumeTrueKHR
        )
        || matches!(op, FRem | FMod | CopyLogical) && environment == Environment::OpenCl
}

/// The types at which an operation of a usual signature is legal, by SPIR-V and the two instruction sets.
fn legal_types(op: Op) -> Vec<ScalarType> {
    let row = op.row();
    let class = match row.signature {
        Signature::Same(class, _)
        | Signature::Compare(class)
        | Signature::Scan(class)
        | Signature::Fold(class, _) => class,
        Signature::Convert(class, _) if !row.name.ends_with("INTEL") => class,
        Signature::Shift => Class::Int,
        Signature::Classify | Signature::FloatAndInt => Class::Float,
        _ => return Vec::new(),
    };
    let named = |words: &[&str]| words.iter().any(|word| row.name.contains(word));
    // OpenCL bounds `mix` and `smoothstep` only for f32.
    let single = named(&["mix", "smoothstep", "half_", "fast_", "24", "Find", "Quantize"])
        || row.family == Family::Derivative;
    let transcendental =
        ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Exp", "Log", "Pow", "Radians", "Degrees"];
    let widest = if transcendental.iter().any(|name| row.name.starts_with(name)) { 32 } else { 64 };
    let all = match class {
        Class::Bool => return Vec::new(),
        Class::Int => [8, 16, 32, 64].map(ScalarType::unsigned).to_vec(),
        Class::Float => FloatFormat::IEEE.map(ScalarType::Float).to_vec(),
    };
    all.into_iter().filter(|ty| ty.bits() <= widest && (!single || ty.bits() == 32)).collect()
}

#[test]
fn every_operation_feeds_a_checked_output_at_each_legal_width() {
    let missed = ENVIRONMENTS.map(|environment| {
        let features = Features::everything(environment);
        let mut left = BTreeSet::new();
        let wanted = |&&op: &&Op| op.is_legal_in(environment) && !is_uncheckable(op, environment);
        for &op in Op::ALL.iter().filter(wanted) {
            // Some operations exist only in older versions.
            let mut older = features.clone();
            older.version = assay_ir::Version::v1(3);
            if [&features, &older]
                .iter()
                .any(|features| generate::offers(features, op, ScalarType::U32))
            {
                // The short run leaves out the widths of float operations, which take the most cases.
                let by_width = asked_cases().is_some() || op.row().family != Family::Floating;
                let types = legal_types(op).into_iter().filter(|_| by_width);
                left.extend(types.map(|ty| (op, Some(ty))).chain([(op, None)]));
            }
        }
        assert!(left.len() > 300);
        for case in cases(2500, &[], &features) {
            let module = assay_ir::read(&case.modules[0].words).unwrap();
            let is_left =
                |op: Op| left.range((op, None)..).next().is_some_and(|found| found.0 == op);
            if !module.values.iter().any(|(_, value)| value.op().is_some_and(is_left)) {
                continue;
            }
            for (&(op, ty), _) in
                reference(&case, &features).coverage.iter().filter(|(_, fed)| fed.checked() > 0)
            {
                let ty =
                    if ty.class() == Class::Int { ScalarType::unsigned(ty.bits()) } else { ty };
                left.remove(&(op, Some(ty)));
                left.remove(&(op, None));
            }
            if left.is_empty() {
                break;
            }
        }
        left
    });
    assert!(missed.iter().all(BTreeSet::is_empty), "{missed:?}");
}
