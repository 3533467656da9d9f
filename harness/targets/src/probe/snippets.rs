//! The smallest use of each feature.

use super::module::Probe;
use crate::overrides::{self, Switch};
use assay_ir::{
    AtomicKind, AtomicMemory, Class, Construct, Encoding, Environment, Family, Feature, Features,
    Op, Signature, spirv::Capability,
};

/// `NAME: code` for what no signature describes. A name is as `enable` in a config takes it.
const WRITTEN: &str = include_str!("snippets.txt");
const STAGES: &str = include_str!("stages.txt");
const THOROUGH: &str = include_str!("thorough.txt");

fn entries(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(": "))
}

/// Fills in each `+NAME` with that line of the file.
fn expand(code: &str) -> String {
    let part = |part: &str| match part.trim().strip_prefix('+') {
        Some(name) => {
            let is_part = |line: &(&str, &str)| line.0.starts_with(char::is_lowercase);
            let mut all =
                entries(WRITTEN).chain(entries(STAGES)).chain(entries(THOROUGH).filter(is_part));
            all.find(|line| line.0 == name).map(|line| expand(line.1)).unwrap_or_default()
        }
        None => part.to_owned(),
    };
    code.split(';').map(part).collect::<Vec<_>>().join(";")
}

pub(super) fn extensions(features: &Features) -> Vec<Probe> {
    let probe = |name: &String| Probe {
        switch: Switch::Extension(name.clone()),
        code: expand(&format!("OpExtension \"{name}\"; +{name}")),
    };
    features.extensions.iter().map(probe).collect()
}

pub(super) fn capabilities(features: &Features) -> Vec<Probe> {
    let probe = |&capability: &Capability| {
        let code = expand(&format!("OpCapability {capability:?}; +{capability:?}"));
        Probe { switch: Switch::Capability(capability), code: with_extensions(features, code) }
    };
    features.capabilities.iter().map(probe).collect()
}

/// A capability may need any one of several extensions, and a tool has been seen to take these. A
/// vendor's is left out, or it would stand in for the later one that modules declare.
fn with_extensions(features: &Features, code: String) -> String {
    let usual = features.extensions.iter().filter(|name| !name.starts_with("SPV_NV_"));
    usual.fold(code, |code, name| code + "; OpExtension \"" + name + "\"")
}

/// Leaves out what needs a capability that is already off.
pub(super) fn constructs(features: &Features) -> Vec<Probe> {
    let is_vulkan = features.environment == Environment::Vulkan;
    let regular = Op::ALL.iter().flat_map(|&op| by_signature(op));
    let regular = regular.map(|(construct, code)| (Switch::Construct(construct), code));
    let irregular = entries(WRITTEN).filter_map(|(name, code)| {
        let switch = Switch::parse(name.trim_end_matches('*')).ok()?;
        let is_construct = matches!(switch, Switch::Construct(_) | Switch::Feature(_));
        (is_construct && (is_vulkan || !name.ends_with('*'))).then(|| (switch, expand(code)))
    });
    let by_type = features.features.iter().filter(|_| is_vulkan).filter_map(|&feature| {
        Some((Switch::Feature(feature), atomic(feature).or_else(|| float_control(feature))?))
    });
    regular.chain(irregular).chain(by_type).filter_map(|it| probe(features, it)).collect()
}

/// `None` if the code needs a capability that is off.
fn probe(features: &Features, (switch, mut code): (Switch, String)) -> Option<Probe> {
    if let Switch::Construct(Construct::Op(op) | Construct::Scan(op)) = switch {
        op.is_legal_in(features.environment).then_some(())?;
        code = code.replace("@", &spelling(op));
        // Several capabilities allow it, each for its own pointers, so the snippet chooses.
        let capability = enabling(op, features).filter(|_| op != Op::PtrAccessChain);
        code += &capability.map_or(String::new(), |each| format!("; OpCapability {each:?}"));
    }
    within(features, switch, code)
}

pub(super) fn further_capabilities(features: &Features) -> Vec<Probe> {
    further(features, true)
}

pub(super) fn further_constructs(features: &Features) -> Vec<Probe> {
    further(features, false)
}

fn further(features: &Features, of_capabilities: bool) -> Vec<Probe> {
    let is_vulkan = features.environment == Environment::Vulkan;
    let fitting = entries(THOROUGH).filter(|(name, _)| is_vulkan || !name.ends_with('*'));
    let probes = fitting.filter_map(|(name, code)| {
        let (name, code) = (name.trim_end_matches('*'), expand(code));
        match (Switch::parse(name).ok()?, of_capabilities) {
            (switch @ Switch::Capability(_), true) => {
                probe(features, (switch, format!("OpCapability {name}; {code}")))
            }
            (Switch::Capability(_), false) | (_, true) => None,
            (switch, false) => probe(features, (switch, code)),
        }
    });
    probes.collect()
}

/// It switches nothing off, since it is only looked at.
pub(super) fn interface(environment: Environment) -> Probe {
    let code = if environment == Environment::Vulkan { "+vulkan-interface" } else { "+constant" };
    Probe { switch: Switch::Construct(Construct::SpecConstantOp), code: expand(code) }
}

/// The probe, unless it declares a capability that is off.
fn within(features: &Features, switch: Switch, code: String) -> Option<Probe> {
    let mut declared = code.split(';').filter_map(|line| line.trim().strip_prefix("OpCapability "));
    (declared.all(|name| name.parse().is_ok_and(|each| features.has_capability(each))))
        .then(|| Probe { switch, code: with_extensions(features, code) })
}

/// Whether a tool takes a vertex and a fragment stage at all.
pub(super) fn draws(features: &Features) -> Vec<Probe> {
    in_stages(features, true)
}

/// The other stages, and what stages may hold.
pub(super) fn stages(features: &Features) -> Vec<Probe> {
    in_stages(features, false)
}

fn in_stages(features: &Features, is_basic: bool) -> Vec<Probe> {
    let probe = |(name, code): (&str, &str)| {
        let switch = Switch::parse(name).ok()?;
        let is_due = (switch == Switch::Feature(Feature::Draws)) == is_basic;
        let code = expand(code).replace('@', name);
        within(features, switch, code).filter(|_| is_due && features.has(Feature::Draws))
    };
    entries(STAGES).filter_map(probe).collect()
}

/// Each has an execution mode with the name of its capability.
fn float_control(feature: Feature) -> Option<String> {
    let (Feature::SignedZeroInfNanPreserve(format)
    | Feature::RoundingModeRte(format)
    | Feature::RoundingModeRtz(format)
    | Feature::DenormPreserve(format)
    | Feature::DenormFlushToZero(format)) = feature
    else {
        return None;
    };
    let name = overrides::needs(feature).pop()?;
    Some(format!("OpCapability {name:?}; OpExecutionMode %main {name:?} {}", format.bits()))
}

fn atomic(feature: Feature) -> Option<String> {
    let Feature::Atomic(kind, memory) = feature else { return None };
    let (operation, format) = match kind {
        AtomicKind::Int64 => ("IAdd", None),
        AtomicKind::FloatExchange(format) => ("Exchange", Some(format)),
        AtomicKind::FloatAdd(format) => ("FAddEXT", Some(format)),
        AtomicKind::FloatMinMax(format) => ("FMinEXT", Some(format)),
    };
    let (ty, declaration) = match format.map(|format| format.bits()) {
        None => ("%U64".into(), "OpTypeInt 64 0".into()),
        Some(32) => ("%F".into(), "OpTypeFloat 32".into()),
        Some(bits) => (format!("%F{bits}"), format!("OpTypeFloat {bits}")),
    } as (String, String);
    let place = if memory == AtomicMemory::Buffer { "+in-buffer" } else { "+in-workgroup" };
    let capabilities: String =
        overrides::needs(feature).iter().map(|each| format!("OpCapability {each:?};")).collect();
    let code = format!(
        "{capabilities} %T = {declaration}; {place}; %_x = OpConstant %T 1; %_r = OpAtomic{operation} %T %_p %c2 %c0 %_x"
    );
    Some(expand(&code).replace("%T", &ty))
}

/// The instruction up to its operands, with `@ TYPE` standing for it in a snippet.
fn spelling(op: Op) -> String {
    format!("Op{}", op.row().name)
}

fn enabling(op: Op, features: &Features) -> Option<Capability> {
    let Encoding::Core(opcode) = op.row().encoding else { return None };
    let any = rspirv::grammar::INSTRUCTION_TABLE.get(opcode).capabilities;
    any.iter().find(|&&each| features.has_capability(each)).or(any.first()).copied()
}

fn by_signature(op: Op) -> Vec<(Construct, String)> {
    let letter = |class| match class {
        Class::Bool => "b",
        Class::Int => "u",
        Class::Float => "f",
    };
    let repeat = |name: &str, count: u8| format!(" %{name}").repeat(count.into());
    let row = op.row();
    let (result, operands) = match row.signature {
        // Their validity rests on execution modes, widths or versions, which the capabilities cover.
        _ if row.family == Family::Derivative || matches!(op, Op::LessOrGreater) => {
            return Vec::new();
        }
        Signature::Convert(from, to) if from == to && op != Op::BitCount => return Vec::new(),
        _ if matches!(op, Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL) => return Vec::new(),
        Signature::Own => return Vec::new(),
        _ if op == Op::GlslLdexp => return Vec::new(),
        Signature::Same(_, count)
            if matches!(
                op,
                Op::GlslCross
                    | Op::ClCross
                    | Op::GlslNormalize
                    | Op::GlslReflect
                    | Op::GlslFaceForward
            ) =>
        {
            ("f3".into(), repeat("f3", count))
        }
        Signature::Same(class, count) => (letter(class).into(), repeat(letter(class), count)),
        Signature::Compare(class) => ("b".into(), repeat(letter(class), 2)),
        Signature::Classify => ("b".into(), repeat("f", 1)),
        Signature::Shift => ("u".into(), repeat("u", 2)),
        Signature::Convert(from, to) => (letter(to).into(), repeat(letter(from), 1)),
        Signature::Extended => ("uu".into(), repeat("u", 2)),
        Signature::FloatAndInt => ("f".into(), " %f %u".into()),
        Signature::Fold(class, count) => {
            (letter(class).into(), repeat(&format!("{}4", letter(class)), count))
        }
        Signature::Pack(count) => ("u".into(), format!(" %f{count}")),
        Signature::Unpack(count) => (format!("f{count}"), repeat("u", 1)),
        Signature::Scan(class) => {
            let (ty, value) = (letter(class).to_uppercase(), letter(class));
            let scan = |how| format!("%_{how} = @ %{ty} %c3 {how} %{value}");
            let scans = scan("InclusiveScan") + ";" + &scan("ExclusiveScan");
            return vec![(Construct::Op(op), scan("Reduce")), (Construct::Scan(op), scans)];
        }
    };
    let result = result.to_uppercase();
    let code = match row.encoding {
        Encoding::Core(_) => format!("%_r = @ %{result}{operands}"),
        Encoding::Glsl(_) | Encoding::OpenCl(_) => {
            format!("%_r = OpExtInst %{result} %ext {}{operands}", row.name)
        }
    };
    vec![(Construct::Op(op), code)]
}
