//! A tool that changes one thing for its near neighbour is caught, and one that changes nothing is not.

use super::{ENVIRONMENTS, asked_cases, cases};
use assay_ir::{
    Decoration, Def, Features, Module, Op, Signature, Value, binary,
    spirv::{self, FPRoundingMode, GroupOperation},
};
use spirv_assay::{
    case::Case,
    judge::{self, JudgeOptions},
    target::{Job, Reply, Response, Role, Target, TargetInfo},
    verdict::{Judgement, Symptom},
};

#[derive(Clone, Copy, Debug)]
enum Swap {
    Op(Op, Op),
    Rounding(FPRoundingMode, FPRoundingMode),
    Scan(GroupOperation, GroupOperation),
    Drop(spirv::Decoration),
    DropBarriers,
}

impl Swap {
    /// The module with the swap made everywhere, unless there is nowhere to make it.
    fn apply(self, module: &Module) -> Option<Vec<u32>> {
        let mut changed = module.clone();
        for value in module.values.handles() {
            self.change(&mut changed[value]);
        }
        if let Self::DropBarriers = self {
            for function in module.functions.handles() {
                for &block in &module.functions[function].order {
                    let body = &mut changed.functions[function].blocks[block].body;
                    body.retain(|&value| module[value].op() != Some(Op::ControlBarrier));
                }
            }
        }
        (changed.values != module.values || changed.functions != module.functions)
            .then(|| assay_ir::write(&changed))
    }

    fn change(self, value: &mut Value) {
        match (self, &mut value.def) {
            (Self::Op(from, to), Def::Inst(inst) | Def::SpecOp(inst)) if inst.op == from => {
                inst.op = to
            }
            (Self::Scan(from, to), Def::Inst(inst))
                if matches!(inst.op.row().signature, Signature::Scan(_))
                    && inst.literals[0] == from as u32 =>
            {
                inst.literals[0] = to as u32;
            }
            (Self::Rounding(from, to), _) => {
                let found = value
                    .decorations
                    .iter_mut()
                    .filter(|found| **found == Decoration::Rounding(from));
                found.for_each(|found| *found = Decoration::Rounding(to));
            }
            (Self::Drop(kind), _) => {
                value.decorations.retain(|decoration| decoration.kind() != kind)
            }
            _ => {}
        }
    }
}

/// Answers every job with one module.
struct Tool {
    info: TargetInfo,
    output: Vec<u32>,
}

impl Target for Tool {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
        Ok(Response::Translated(binary::bytes_from_words(&self.output)).into())
    }
}

pub fn judge_as_output(case: &Case, output: Vec<u32>, features: &Features) -> Judgement {
    let info = TargetInfo::new("tool", Role::Tool, vec![features.clone()]);
    let judged = judge::judge(case, &mut Tool { info, output }, &JudgeOptions::default());
    judged.unwrap_or_else(|error| panic!("{}: {error:#}", case.name))
}

/// Pairs of operations whose names differ in one of these ways, in both directions.
fn neighbours(features: &Features) -> Vec<Swap> {
    const WORDS: [(&str, &str); 9] = [
        ("S", "U"),
        ("s_", "u_"),
        ("Ord", "Unord"),
        ("Than", "ThanEqual"),
        ("Min", "Max"),
        ("min", "max"),
        ("Rem", "Mod"),
        ("Logical", "Arithmetic"),
        ("Floor", "Trunc"),
    ];
    let offered =
        |op: &&Op| spirv_assay::generate::offers(features, **op, assay_ir::ScalarType::U32);
    let ops: Vec<Op> = Op::ALL.iter().filter(offered).copied().collect();
    let near = |a: Op, b: Op| {
        let (a, b) = (a.row(), b.row());
        let renamed = |&(from, to): &(&str, &str)| {
            a.name.match_indices(from).any(|(at, _)| {
                format!("{}{to}{}", &a.name[..at], &a.name[at + from.len()..]) == b.name
            })
        };
        a.signature == b.signature && WORDS.iter().any(renamed)
    };
    let pairs =
        ops.iter().flat_map(|&a| ops.iter().map(move |&b| (a, b))).filter(|&(a, b)| near(a, b));
    pairs.flat_map(|(a, b)| [Swap::Op(a, b), Swap::Op(b, a)]).collect()
}

/// Whether each result of the swapped program is one that the original may give too.
fn is_legal(swap: Swap, kernel: bool) -> bool {
    match swap {
        // OpenCL sets no bound on these.
        Swap::Op(Op::FRem | Op::FMod, _) => kernel,
        // They differ only in bits that the result has no room for.
        Swap::Op(Op::ClSUpsample | Op::ClUUpsample, _) => true,
        _ => false,
    }
}

fn swaps(features: &Features) -> Vec<Swap> {
    use {FPRoundingMode::*, GroupOperation::*};
    let kernel = features.environment == assay_ir::Environment::OpenCl;
    let mut swaps = neighbours(features);
    let modes: &[_] = if kernel { &[RTE, RTZ, RTP, RTN] } else { &[RTE, RTZ] };
    for &from in modes {
        swaps.extend(modes.iter().filter(|&&to| to != from).map(|&to| Swap::Rounding(from, to)));
    }
    swaps.extend([
        Swap::Scan(InclusiveScan, ExclusiveScan),
        Swap::Scan(ExclusiveScan, InclusiveScan),
        Swap::Scan(Reduce, InclusiveScan),
    ]);
    let decorations: &[_] = match kernel {
        true => &[spirv::Decoration::SaturatedConversion],
        false => &[
            spirv::Decoration::SaturatedToLargestFloat8NormalConversionEXT,
            spirv::Decoration::Aliased,
        ],
    };
    swaps.extend(
        decorations
            .iter()
            .chain(&[spirv::Decoration::FPRoundingMode, spirv::Decoration::SpecId])
            .map(|&kind| Swap::Drop(kind)),
    );
    swaps.push(Swap::DropBarriers);
    swaps.retain(|&swap| !is_legal(swap, kernel));
    swaps
}

#[test]
fn near_neighbours_are_caught_within_500_cases() {
    let missed = ENVIRONMENTS.map(|environment| {
        let features = Features::everything(environment);
        let mut left = swaps(&features);
        assert!(left.len() > 100, "{left:?}");
        if asked_cases().is_none() {
            left = left.into_iter().rev().step_by(5).collect();
        }
        for case in cases(500, &[], &features).take(500) {
            let module = assay_ir::read(&case.modules[0].words).unwrap();
            left.retain(|swap| {
                // An output that is refused as invalid would be too easy.
                let output = swap.apply(&module).filter(|words| assay_ir::read(words).is_ok());
                let failures =
                    output.map(|words| judge_as_output(&case, words, &features).failures);
                failures
                    .unwrap_or_default()
                    .iter()
                    .all(|failure| matches!(failure.symptom, Symptom::InvalidOutput(_)))
            });
            if left.is_empty() {
                break;
            }
        }
        left
    });
    assert!(missed.iter().all(Vec::is_empty), "{missed:?}");
}

#[test]
fn a_legal_swap_is_no_finding() {
    // `FMin` may give either operand where one is NaN, and `NMin` gives the number.
    let features = Features::everything(assay_ir::Environment::Vulkan);
    let mut judged = 0;
    for case in cases(40, &[spirv_assay::generate::Profile::Float], &features) {
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        for swap in
            [Swap::Op(Op::GlslFMin, Op::GlslNMin), Swap::Op(Op::GlslRound, Op::GlslRoundEven)]
        {
            let Some(output) = swap.apply(&module) else { continue };
            let judgement = judge_as_output(&case, output, &features);
            assert!(
                !judgement.verdict.is_finding(),
                "{} with {swap:?}: {:?}",
                case.name,
                judgement.failures
            );
            judged += 1;
        }
    }
    assert!(judged > 5);
}
