//! What `--op` and `--type` name.

use crate::availability::GROUP_OPERATIONS;
use anyhow::{Context, bail, ensure};
use assay_ir::{Class, Family, Op, ScalarType, spirv::GroupOperation};
use assay_oracle::usage::{self, Usage, Variant, signless};
use std::{fmt, str::FromStr};

/// Instructions that are no operations, by a part of their names, and the profile that has them.
const STRUCTURAL: [(&[&str], &str); 3] = [
    (&["specconstant"], "spec"),
    (&["phi", "switch", "branch", "merge", "function", "return", "unreachable"], "flow"),
    (&["variable"], "layout"),
];

/// An operation, a group operation, or both: `FAdd`, `ExclusiveScan`, `GroupNonUniformFAdd:Reduce`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AimedOp {
    /// It stands for every operation of its name, such as `FMin` and OpenCL's `fmin`.
    op: Option<Op>,
    group: Option<GroupOperation>,
}

/// A type, or the two of a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AimedType {
    pub(super) from: Option<ScalarType>,
    pub(super) ty: ScalarType,
}

impl AimedOp {
    pub fn names(self, usage: Usage) -> bool {
        self.op.is_none_or(|op| op.row().name.eq_ignore_ascii_case(usage.op.row().name))
            && self.group.is_none_or(|group| usage.variant == Variant::Group(group))
    }
}

impl FromStr for AimedOp {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let group_named = |word: &str| {
            GROUP_OPERATIONS.into_iter().find(|each| format!("{each:?}").eq_ignore_ascii_case(word))
        };
        let text = text.trim();
        if let Some(group) = group_named(text) {
            return Ok(Self { op: None, group: Some(group) });
        }
        let Some((name, group)) = text.split_once(':') else {
            return Ok(Self { op: Some(op_named(text)?), group: None });
        };
        let op = op_named(name)?;
        ensure!(usage::has_group_operation(op), "{op} is no reduction or scan");
        let group = group_named(group).with_context(|| {
            let all = GROUP_OPERATIONS.map(|each| format!("{each:?}"));
            format!("there is no group operation {group:?}: choose from {}", all.join(", "))
        })?;
        Ok(Self { op: Some(op), group: Some(group) })
    }
}

fn op_named(name: &str) -> anyhow::Result<Op> {
    const NEAREST: usize = 3;
    let lower = name.to_ascii_lowercase();
    let prefixes = ["glsl.std.450 ", "opencl.std ", "op"];
    let bare = prefixes.iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
    if let Some(&op) = Op::ALL.iter().find(|op| op.row().name.eq_ignore_ascii_case(bare)) {
        return Ok(op);
    }
    if let Some((_, profile)) =
        STRUCTURAL.iter().find(|(parts, _)| parts.iter().any(|part| bare.contains(part)))
    {
        bail!("{name} is no operation on values: use --profile {profile}, alone or with --op");
    }
    let groups = GROUP_OPERATIONS.map(|each| format!("{each:?}"));
    let mut names: Vec<&str> =
        Op::ALL.iter().map(|op| op.row().name).chain(groups.iter().map(String::as_str)).collect();
    // A name that only lacks a prefix or a vendor's suffix is as near as one with a slip in it.
    names.sort_by_cached_key(|name| {
        let name = name.to_ascii_lowercase();
        let distance = strsim::damerau_levenshtein(bare, &name);
        (if name.contains(bare) { distance.min(1) } else { distance }, distance, name)
    });
    names.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
    bail!("there is no operation {name:?}; the nearest are {}", names[..NEAREST].join(", "))
}

impl fmt::Display for AimedOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let op = self.op.map(|op| op.row().name.to_owned());
        let parts: Vec<_> =
            op.into_iter().chain(self.group.map(|group| format!("{group:?}"))).collect();
        f.write_str(&parts.join(":"))
    }
}

impl AimedType {
    /// Where the operation is not named, the signs of a conversion's types choose it.
    pub(super) fn names(self, usage: Usage, is_op_named: bool) -> bool {
        let Some(from) = self.from else { return usage.types().any(|ty| ty == signless(self.ty)) };
        (usage.source(), usage.ty) == (Some(signless(from)), signless(self.ty))
            && (is_op_named || keeps_the_number(usage.op, from, self.ty))
    }

    pub(super) fn scalars(self) -> impl Iterator<Item = ScalarType> {
        self.from.into_iter().chain([self.ty])
    }
}

fn keeps_the_number(op: Op, from: ScalarType, to: ScalarType) -> bool {
    use Op::*;
    let [signed_source, signed_result] =
        [from, to].map(|ty| matches!(ty, ScalarType::Int { signed: true, .. }));
    match op {
        SConvert | ConvertSToF => signed_source,
        UConvert | ConvertUToF => !signed_source,
        ConvertFToS => signed_result,
        ConvertFToU => !signed_result,
        SatConvertSToU => signed_source && !signed_result,
        SatConvertUToS => !signed_source && signed_result,
        Bitcast => from != to && signless(from) == signless(to),
        _ => {
            op.row().family == Family::Conversion
                && (from.class(), to.class()) == (Class::Float, Class::Float)
        }
    }
}

impl FromStr for AimedType {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let all = || [ScalarType::Bool].into_iter().chain(ScalarType::numeric());
        let named = |name: &str| {
            all().find(|ty| ty.to_string().eq_ignore_ascii_case(name.trim())).with_context(|| {
                let names: Vec<_> = all().map(|ty| ty.to_string()).collect();
                format!("there is no type {name:?}: choose from {}", names.join(", "))
            })
        };
        Ok(match text.split_once(':') {
            Some((from, to)) => Self { from: Some(named(from)?), ty: named(to)? },
            None => Self { from: None, ty: named(text)? },
        })
    }
}

impl fmt::Display for AimedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from {
            Some(from) => write!(f, "{from}:{}", self.ty),
            None => write!(f, "{}", self.ty),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn op(text: &str) -> Result<String, String> {
        text.parse::<AimedOp>().map(|op| op.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_operation_is_named_in_any_spelling() {
        for &each in Op::ALL {
            let (name, usage) =
                (each.row().name, Usage { op: each, variant: Variant::Plain, ty: ScalarType::U32 });
            for text in [name.into(), name.to_uppercase(), format!("op{name}"), each.to_string()] {
                let aimed: AimedOp = text.parse().unwrap();
                assert!(aimed.names(usage), "{text}");
                assert_eq!(aimed.to_string().parse::<AimedOp>().unwrap(), aimed);
            }
        }
        assert_eq!(op("groupiadd:reduce").unwrap(), "GroupIAdd:Reduce");
    }

    #[test]
    fn a_wrong_name_gets_the_nearest() {
        for (wrong, said) in [
            ("OpFConvret", "nearest are FConvert,"),
            ("AtomicFAdd", "AtomicFAddEXT"),
            ("", "there is no operation"),
            ("OpPhi", "--profile flow"),
            ("IAdd:Reduce", "no reduction or scan"),
            ("GroupIAdd:Scan", "InclusiveScan"),
        ] {
            assert!(op(wrong).unwrap_err().contains(said), "{wrong}: {:?}", op(wrong));
        }
        assert!("f64:half".parse::<AimedType>().unwrap_err().to_string().contains("f16, f32"));
    }
}
