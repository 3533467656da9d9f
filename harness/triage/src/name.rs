//! The id of a failure, and the words for it.
//!
//! An id says only what is likely to be the same in every repro of a bug. For operations that fail with
//! no program around them that is much; for a failure that needs memory or control flow it is little.

use crate::{
    recognise::{
        handover::Gist,
        signs::{Sign, Signs, data_operands, types},
    },
    reduce::{Quality, kin},
};
use assay_ir::{
    Decorations, Effect, Family, Module, Op, ScalarType, Signature, ValueId,
    spirv::{self, BuiltIn, FPRoundingMode, GroupOperation, StorageClass},
};
use assay_oracle::goal::Goal;
use std::{collections::BTreeSet, convert::identity};

pub const CONTROL_FLOW: &str = "control flow";
pub const ATOMIC: &str = "atomic";

/// The first word of an id, for the failures that are no wrong result.
pub const INVALID: &str = "invalid";
pub const CRASH: &str = "crash";
pub const HANG: &str = "hang";
pub const REFUSED: &str = "refused";

const MOST_OPERATIONS: usize = 3;
/// A longer id is cut short, and ends in a hash of the whole.
const LONGEST_ID: usize = 72;
/// A message with fewer words than this, such as the name of a signal, does not tell one bug from another.
const FEWEST_TELLING_WORDS: usize = 3;
/// Words that the messages of unrelated bugs share.
const FILLER: &str = "a an the is was by of to at s t while error invalid function expression word failed failure exit status killed returned \
    vk cl jit session device build program clbuildprogram clcreateprogramwithil clcreatekernel vkcreatecomputepipelines vkcreategraphicspipelines";
/// How the names start of the operations to which a set top bit is no sign.
const UNSIGNED_NAMES: [&str; 10] =
    ["UC", "UD", "UG", "UL", "UM", "u_", "ConvertU", "SatConvertU", "GroupU", "GroupNonUniformU"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Lower-case letters, digits and hyphens.
    pub id: String,
    pub family: String,
    /// What fails, as a noun phrase.
    pub subject: String,
    /// It speaks of memory or control flow, and of no operation in particular.
    pub is_structural: bool,
}

impl Name {
    /// A repro whose reduction was cut short says little, and must not take the id of one that was not.
    pub fn mark_unfinished(&mut self) {
        self.id += "-partly-reduced";
    }

    pub fn replace_with_pass(&mut self, goal: &Goal, pass: &str) {
        let symptom = if goal.may_follow_wrong_value() { String::new() } else { symptom(goal).0 };
        self.id = slug(&format!("{symptom} pass {pass}"));
        self.subject = format!("the pass {pass}");
    }
}

/// Part of a name.
#[derive(Default)]
struct Phrase {
    words: Vec<String>,
    prose: Vec<String>,
    family: Option<&'static str>,
    is_structural: bool,
}

impl Phrase {
    fn add(&mut self, word: impl Into<String>, prose: impl Into<String>) {
        let word = word.into();
        if !self.words.contains(&word) {
            self.words.push(word);
            self.prose.push(prose.into());
        }
    }

    /// Puts other words in the place of those so far. The id stays.
    fn retitle(&mut self, prose: String) {
        self.prose = vec![prose];
    }

    fn add_if(&mut self, holds: bool, word: &str, prose: &str) {
        if holds {
            self.add(word, prose);
        }
    }

    /// In the id, `stand_in` gives the operation that stands for each.
    fn add_operations(&mut self, ops: impl IntoIterator<Item = Op>, stand_in: fn(Op) -> Op) {
        for op in ops {
            let joint = if self.words.is_empty() { "" } else { "with " };
            self.family.get_or_insert(family_name(op.row().family));
            self.add(op_word(stand_in(op)), format!("{joint}{op}"));
        }
    }
}

fn telling_words(message: &str) -> Vec<&str> {
    let mut seen: BTreeSet<_> = FILLER.split(' ').collect();
    message.split(' ').filter(|word| seen.insert(word)).collect()
}

/// Whether the symptom of a failure is enough to tell its bug from others.
pub fn is_told_by_message(goal: &Goal) -> bool {
    match goal {
        Goal::Crash(message) | Goal::Refusal(message) | Goal::InvalidOutput(message) => {
            telling_words(message).len() >= FEWEST_TELLING_WORDS
        }
        // Which invocation is which lane does not depend on what the program goes on to do.
        _ => goal.is_about_lanes(),
    }
}

/// A module with the operations of it that matter.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub module: &'a Module,
    pub operations: &'a [ValueId],
    /// Until it is, nothing says which of its types and operands matter, and a name leaves them out.
    pub is_reduced: bool,
}

impl Code<'_> {
    pub fn ops(&self) -> impl DoubleEndedIterator<Item = Op> {
        self.operations.iter().filter_map(|&value| self.module[value].op())
    }
}

/// How the ids of a kind of failure start, and its family if the code does not decide that.
fn symptom(goal: &Goal) -> (String, Option<&'static str>) {
    let told = |what: &str, message| format!("{what} {}", telling_words(message).join(" "));
    match goal {
        Goal::WrongValue => (String::new(), None),
        Goal::Poison => ("poison".into(), None),
        Goal::StrayWrite => ("stray write".into(), Some("memory")),
        Goal::IllegalRecord(kind) if goal.is_about_lanes() => {
            (format!("illegal {kind}"), Some("subgroup"))
        }
        Goal::IllegalRecord(kind) => (kind.clone(), None),
        Goal::Expectation => ("expectation".into(), Some("other")),
        Goal::InvalidOutput(why) => (told(INVALID, why), Some("invalid output")),
        Goal::UndefinedOutput(_) => ("undefined".into(), Some("undefined output")),
        Goal::Crash(how) => (told(CRASH, how), Some("crash")),
        Goal::WrongText => ("text".into(), Some("printf")),
        Goal::Timeout => (HANG.into(), Some("hang")),
        Goal::Refusal(why) => (told(REFUSED, why), Some("refusal")),
    }
}

pub fn name(goal: &Goal, code: Option<Code>, signs: &Signs) -> Name {
    let mut phrase = code.map(|code| describe(goal, code, signs)).unwrap_or_default();
    for sign in signs {
        if let &Sign::Stage(model) = sign {
            phrase.words.insert(0, stage_name(model));
            phrase.prose.push(format!("in the {} stage", stage_name(model)));
        }
    }
    if signs.contains(&Sign::Linked) && code.is_some_and(|code| code.is_reduced) {
        phrase.words.insert(0, "linked".into());
        phrase.prose.push("across linked modules".into());
    }
    let (prefix, family) = symptom(goal);
    let words = if is_told_by_message(goal) {
        prefix
    } else {
        format!("{prefix} {}", phrase.words.join(" "))
    };
    let subject = match goal {
        _ if goal.is_about_lanes() => "the layout of subgroups".to_owned(),
        _ if phrase.prose.is_empty() => "a store".to_owned(),
        _ => phrase.prose.join(" "),
    };
    Name {
        id: slug(&words),
        family: family.or(phrase.family).unwrap_or("other").to_owned(),
        subject,
        is_structural: phrase.is_structural,
    }
}

/// Such as `fragment` or `tessellation control`.
pub fn stage_name(model: spirv::ExecutionModel) -> String {
    format!("{model:?}").replace("EXT", "").replace("Tessellation", "tessellation ").to_lowercase()
}

fn describe(goal: &Goal, code: Code, signs: &Signs) -> Phrase {
    let Code { module, operations, is_reduced } = code;
    let is_composite = |&value: &ValueId| {
        module[value].op().is_some_and(|op| op.row().family == Family::Composite)
    };
    let mut telling: Vec<_> =
        operations.iter().copied().filter(|value| !is_composite(value)).collect();
    if telling.is_empty() {
        telling = operations.to_vec();
    }
    let ops: Vec<_> = telling.iter().filter_map(|&value| module[value].op()).collect();
    if ops.contains(&Op::ClPrintf) && (is_reduced || *goal == Goal::WrongText) {
        return describe_print(goal, signs, is_reduced);
    }
    let of_varyings = Gist::of(code.ops(), signs).map(describe_varying);
    if let Some(phrase) = of_varyings.or_else(|| describe_structure(&ops, signs)) {
        return phrase;
    }
    let mut phrase = Phrase::default();
    let last = &telling[telling.len().saturating_sub(MOST_OPERATIONS)..];
    if !is_reduced {
        phrase.add_operations(ops.last().copied(), kin);
    } else if signs.contains(&Sign::NeedsOtherCode) {
        phrase.add_operations(ops.last().copied(), kin);
        phrase.add("interference", "beside other code");
    } else if goal.is_in_values() {
        describe_operations(module, last, signs, &mut phrase);
    } else {
        phrase.add_operations(last.iter().filter_map(|&value| module[value].op()), kin);
        let is_specialized = signs.iter().any(|sign| matches!(sign, Sign::Specialized(_)));
        phrase.add_if(is_specialized, "spec", "at specialization");
    }
    if phrase.words.is_empty() {
        phrase.add("store", "a store");
        (phrase.family, phrase.is_structural) = (Some("memory"), true);
    }
    phrase
}

/// A failure that needs `printf` is named by what is left of its conversions.
fn describe_print(goal: &Goal, signs: &Signs, is_reduced: bool) -> Phrase {
    let mut phrase = Phrase { family: Some("printf"), is_structural: true, ..Phrase::default() };
    if goal.is_in_values() {
        phrase.add("printf result", "the result of printf");
        return phrase;
    }
    phrase.add("printf", "printf");
    let word = |sign: &Sign| {
        let &Sign::Format(mark) = sign else { return None };
        let named = [
            ('-', "left"),
            ('+', "plus"),
            (' ', "space"),
            ('#', "alternative"),
            ('0', "zeros"),
            ('w', "width"),
            ('.', "precision"),
            ('v', "vector"),
            ('h', "narrow"),
            ('l', "long"),
            ('%', "percent"),
        ];
        Some(match named.into_iter().find(|it| it.0 == mark) {
            Some((_, word)) => word.to_owned(),
            None if mark.is_uppercase() => format!("upper {mark}"),
            None => mark.to_string(),
        })
    };
    let words = Vec::from_iter(signs.iter().filter_map(word));
    phrase.add_if(
        is_reduced && !words.is_empty(),
        &words.join(" "),
        &format!("({})", words.join(", ")),
    );
    phrase
}

fn describe_varying(gist: Gist) -> Phrase {
    let mut phrase = Phrase::default();
    match gist {
        Gist::Operation(op) => {
            phrase.add("varying", "a varying");
            phrase.add_operations([op], kin);
        }
        Gist::Trait(_, word) => {
            phrase.add(format!("varying {word}"), format!("a varying ({word})"))
        }
        Gist::Plain => phrase.add("varying", "a varying"),
    }
    (phrase.family, phrase.is_structural) = (Some(family_name(Family::Stage)), true);
    phrase
}

/// Whether an operation, such as `frexp` or `vstore_half`, computes and also takes a pointer, or has
/// a twin that does.
fn computes_through_memory(op: Op) -> bool {
    matches!(op.row().family, Family::Floating | Family::Conversion)
        && (op.row().effect != Effect::Pure || matches!(kin(op), Op::GlslFrexp | Op::GlslModf))
}

fn discards(op: Op) -> bool {
    matches!(op, Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation)
}

fn built_in_word(built_in: BuiltIn) -> String {
    let name = format!("{built_in:?}");
    if name.ends_with("Mask") { "builtin subgroup mask".into() } else { format!("builtin {name}") }
}

fn is_plain_index(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        LocalInvocationIndex
            | LocalInvocationId
            | GlobalInvocationId
            | GlobalLinearId
            | SubgroupLocalInvocationId
            | FragCoord
            | VertexIndex
            | InvocationId
    )
}

/// Names a failure by the most unusual thing that it needs besides arithmetic, if there is any.
fn describe_structure(ops: &[Op], signs: &Signs) -> Option<Phrase> {
    let of_family = |family| ops.iter().copied().filter(move |op| op.row().family == family);
    let has = |sign| signs.contains(&sign);
    let built_ins = signs
        .iter()
        .filter_map(|sign| if let Sign::BuiltIn(built_in) = *sign { Some(built_in) } else { None });
    let (indices, built_ins): (Vec<_>, Vec<_>) =
        built_ins.partition(|&built_in| is_plain_index(built_in));
    let flow = [
        (Sign::Loop, "loop"),
        (Sign::Switch, "switch"),
        (Sign::Call, "call"),
        (Sign::Branch, "branch"),
    ]
    .into_iter()
    .find(|&(sign, _)| has(sign));
    let mut phrase = Phrase::default();
    let family = if of_family(Family::Matrix).next().is_some() {
        phrase.add("matrix", "a cooperative matrix");
        phrase.add_if(has(Sign::Call), "call", "passed to a function");
        phrase.add_if(
            !has(Sign::Call) && of_family(Family::Conversion).next().is_some(),
            "conversion",
            "that is converted",
        );
        phrase.add_if(
            phrase.words.len() == 1 && ops.contains(&Op::CooperativeMatrixMulAddKHR),
            "muladd",
            "in a multiply-add",
        );
        "matrix"
    } else if let Some(op) = of_family(Family::Atomic).next_back() {
        phrase.add_operations([op], kin);
        ATOMIC
    } else if let Some(op) = ops.iter().copied().rfind(|&op| discards(op)) {
        phrase.add_operations([op], identity);
        family_name(op.row().family)
    } else if let Some(op) = ops.iter().copied().rfind(|&op| computes_through_memory(op)) {
        phrase.add_operations([op], kin);
        family_name(op.row().family)
    } else if has(Sign::Memory(StorageClass::Workgroup)) {
        phrase.add("workgroup memory", "workgroup memory");
        phrase.add_if(has(Sign::AliasedMemory), "aliased", "with aliased blocks");
        phrase.add_if(
            has(Sign::PointerArithmetic),
            "pointer arithmetic",
            "under pointer arithmetic",
        );
        phrase.add_if(
            phrase.words.len() == 1 && of_family(Family::Barrier).next().is_some(),
            "barrier",
            "across a barrier",
        );
        // A branch may only keep the invocations from racing.
        if let Some((_, word)) = flow.filter(|&(sign, _)| sign != Sign::Branch) {
            phrase.prose.push(format!("in a {word}"));
        }
        "memory"
    } else if let Some(built_in) =
        built_ins.first().or(indices.first().filter(|_| ops.len() <= 1 && flow.is_none()))
    {
        phrase.add(built_in_word(*built_in), format!("the built-in {built_in:?}"));
        // An index may only give each invocation an operand of its own.
        if let [op] = ops
            && is_plain_index(*built_in)
            && op.row().family != Family::Composite
        {
            phrase.retitle(format!("{op} on the built-in {built_in:?}"));
        }
        "built-in"
    } else if of_family(Family::Barrier).next().is_some() {
        phrase.add("barrier", "a barrier");
        "memory"
    } else if has(Sign::Memory(StorageClass::Function)) || has(Sign::Memory(StorageClass::Private))
    {
        phrase.add("private memory", "an invocation's own variable");
        // Such a variable is how a value gets out of control flow, which would be gone if it did not matter.
        flow.into_iter().for_each(|(_, word)| phrase.retitle(format!("a {word}")));
        if flow.is_some() { CONTROL_FLOW } else { "memory" }
    } else if let Some((_, word)) = flow
        .filter(|&(sign, _)| sign != Sign::Branch || of_family(Family::Subgroup).next().is_none())
    {
        phrase.add(word, format!("a {word}"));
        phrase.add_operations(of_family(Family::Subgroup).next_back(), kin);
        CONTROL_FLOW
    } else if ops.is_empty()
        && signs.iter().any(|sign| matches!(sign, Sign::Addressing(_)))
        && has(Sign::Unwritten)
    {
        phrase.add("invocation id", "a store indexed by the invocation's id");
        "built-in"
    } else {
        return None;
    };
    (phrase.family, phrase.is_structural) = (Some(family), true);
    Some(phrase)
}

fn describe_operations(
    module: &Module,
    operations: &[ValueId],
    signs: &Signs,
    phrase: &mut Phrase,
) {
    for &value in operations {
        let Some(inst) = module[value].inst() else { continue };
        phrase.add_operations([inst.op], identity);
        if let (Signature::Scan(_), Some(operation)) = (
            inst.op.row().signature,
            inst.literals.first().copied().and_then(GroupOperation::from_u32),
        ) {
            let word = format!("{operation:?}").replace("Scan", "").replace("edReduce", "ed");
            phrase.add_if(operation != GroupOperation::Reduce, &word, &format!("({operation:?})"));
        }
        let (operand, result) = types(module, value);
        let position = data_operands(module, value).start;
        let operand = operand.map(|ty| ty.read_as(inst.op.operand_is_signed(position)));
        match (operand, result.map(|ty| ty.read_as(inst.op.result_is_signed()))) {
            (Some(from), Some(to)) if matches!(inst.op.row().signature, Signature::Convert(..)) => {
                phrase.add(
                    format!("{} {}", type_word(from), type_word(to)),
                    format!("from {from} to {to}"),
                );
            }
            (operand, result) => {
                let unusual =
                    operand.into_iter().chain(result).find(|ty| ![1, 32].contains(&ty.bits()));
                unusual.into_iter().for_each(|ty| phrase.add(type_word(ty), format!("on {ty}")));
            }
        }
        let decorations = &module[value].decorations;
        // Naming an execution mode as its decoration gives both spellings of a bug one id.
        let by_mode = [
            (spirv::ExecutionMode::RoundingModeRTE, FPRoundingMode::RTE),
            (spirv::ExecutionMode::RoundingModeRTZ, FPRoundingMode::RTZ),
        ];
        let by_mode = by_mode.into_iter().find(|&(mode, _)| signs.contains(&Sign::Mode(mode)));
        (decorations.rounding().or(by_mode.map(|(_, rounding)| rounding)).into_iter())
            .for_each(|mode| phrase.add(format!("{mode:?}"), format!("rounded {mode:?}")));
        phrase.add_if(
            decorations.has(spirv::Decoration::SaturatedConversion),
            "sat",
            "with saturation",
        );
    }
    let Some(first) = operations.first().and_then(|&value| module[value].op()).map(kin) else {
        return;
    };
    let has = |sign| signs.contains(&sign);
    let is_elementwise =
        !matches!(first.row().signature, Signature::Fold(..) | Signature::Pack(_) | Signature::Own);
    // Whether a repro keeps its vector depends on where reduction began, so the id leaves it out.
    phrase.add_if(has(Sign::Vector(first)) && is_elementwise, "", "on vectors");
    phrase.add_if(
        has(Sign::Mode(spirv::ExecutionMode::DenormFlushToZero)),
        "ftz",
        "under DenormFlushToZero",
    );
    phrase.add_if(has(Sign::Branch), "divergent", "in a divergent branch");
    phrase.add_if(has(Sign::Specialized(first)), "spec", "at specialization");
    phrase.add_if(
        has(Sign::Folded(first)) && !has(Sign::Specialized(first)),
        "constant",
        "on constants",
    );
    let of_first = signs.iter().filter_map(|sign| {
        if let Sign::Operand(op, _, quality) = *sign {
            (op == first).then_some(quality)
        } else {
            None
        }
    });
    let mut qualities: BTreeSet<_> = of_first.collect();
    if qualities.contains(&Quality::Infinite) {
        qualities.remove(&Quality::Large);
    }
    let is_unsigned = module[operations[0]].op().is_some_and(is_unsigned);
    let spell = |quality: &Quality| match quality {
        Quality::Negative if is_unsigned => "high-bit".to_owned(),
        Quality::Nan => "NaN".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    };
    let words: Vec<_> = qualities.iter().map(spell).collect();
    phrase.add_if(!words.is_empty(), &words.join(" "), &format!("for {} input", words.join(", ")));
}

pub(crate) fn is_unsigned(op: Op) -> bool {
    UNSIGNED_NAMES.iter().any(|part| op.row().name.starts_with(part))
}

fn op_word(op: Op) -> String {
    op.row()
        .name
        .replace("GroupNonUniform", "subgroup ")
        .replace('_', "")
        .replace("KHR", "")
        .replace("EXT", "")
}

/// The opcode says whether an integer is signed, so its type need not.
fn type_word(ty: ScalarType) -> String {
    match ty {
        ScalarType::Int { bits, .. } => format!("i{bits}"),
        other => other.to_string(),
    }
}

fn family_name(family: Family) -> &'static str {
    match family {
        Family::Integer | Family::Logic => "integer",
        Family::Floating => "float",
        Family::Conversion => "conversion",
        Family::Composite => "composite",
        Family::Memory | Family::Barrier => "memory",
        Family::Atomic => ATOMIC,
        Family::Subgroup | Family::Derivative => "subgroup",
        Family::Matrix => "matrix",
        Family::Image => "image",
        Family::Stage => "stage",
    }
}

/// Joins the words with hyphens. Nothing but letters and digits gets through, whatever a driver printed.
fn slug(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let whole = if words.is_empty() { "wrong-value".to_owned() } else { words.join("-") };
    if whole.len() <= LONGEST_ID {
        return whole;
    }
    let room = &whole[..LONGEST_ID - "-abcdef".len()];
    format!("{}-{}", room.rsplit_once('-').map_or(room, |(start, _)| start), short_hash(&whole))
}

/// FNV-1a: the standard library's hash may change from one release to the next.
pub(crate) fn short_hash(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{:06x}", hash >> 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_leave_its_folder_or_overrun_a_file_name() {
        assert_eq!(slug("crash ../../etc/`passwd`\n$(rm) é"), "crash-etc-passwd-rm");
        let (first, second) =
            (slug(&("word ".repeat(90) + "a")), slug(&("word ".repeat(90) + "b")));
        assert!(first.len() <= LONGEST_ID && first != second, "{first} {second}");
    }

    #[test]
    fn a_bare_signal_does_not_name_a_bug() {
        assert!(!is_told_by_message(&Goal::Crash("sigsegv".into())));
        assert!(is_told_by_message(&Goal::Crash("sigabrt fold c assertion width failed".into())));
    }
}
