//! A case file as TOML spells it. Format 1 is frozen: a field may be added only with a default.

use crate::host::stored::Stored;
use assay_ir::{Assumption, DescriptorKind, Environment, TexelFormat};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use toml::Spanned;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub format: u32,
    pub name: Option<String>,
    pub about: Option<String>,
    pub environment: Environment,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumes: Vec<Assumption>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub module: Vec<Module>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffer: Vec<Buffer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub step: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub check: Vec<Check>,
}

impl Stored for File {
    const FORMAT: u32 = 1;
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    pub name: String,
    pub assembly: Spanned<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub name: String,
    #[serde(rename = "type")]
    pub element: String,
    /// Text, because a TOML integer cannot hold every 64-bit pattern.
    pub values: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Dispatch(Box<Dispatch>),
    Draw(Box<super::draws::Entry>),
    Copy(Copy),
    Expect(Expect),
    Probe(Probe),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dispatch {
    pub module: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<String>,
    pub entry: String,
    pub groups: [u32; 3],
    pub local: Option<[u32; 3]>,
    /// Whole buffers in order: storage bindings of set 0, or a kernel's pointers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<String>,
    pub push: Option<String>,
    pub subgroup_size: Option<SubgroupSize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub full_subgroups: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub varying_subgroup_size: bool,
    pub lane_record: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub atomic_records: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub specialize: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bind: Vec<Bind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image: Vec<super::images::Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub argument: Vec<Argument>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub address: Vec<Address>,
}

/// A table of its own in a draw. A dispatch has these keys among its others.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Stage {
    pub module: String,
    pub entry: String,
    pub subgroup_size: Option<SubgroupSize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub full_subgroups: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub varying_subgroup_size: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub specialize: BTreeMap<String, String>,
}

/// The keys that a dispatch and a draw share. Serde cannot both flatten them and refuse unknown ones.
pub struct Bindings {
    pub buffers: Vec<String>,
    pub push: Option<String>,
    pub bind: Vec<Bind>,
    pub image: Vec<super::images::Entry>,
    pub argument: Vec<Argument>,
    pub address: Vec<Address>,
}

impl Dispatch {
    pub fn stage(&self) -> Stage {
        Stage {
            module: self.module.clone(),
            entry: self.entry.clone(),
            subgroup_size: self.subgroup_size,
            full_subgroups: self.full_subgroups,
            varying_subgroup_size: self.varying_subgroup_size,
            specialize: self.specialize.clone(),
        }
    }

    pub fn bindings(&self) -> Bindings {
        Bindings {
            buffers: self.buffers.clone(),
            push: self.push.clone(),
            bind: self.bind.clone(),
            image: self.image.clone(),
            argument: self.argument.clone(),
            address: self.address.clone(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Address {
    pub of: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    #[serde(rename = "in")]
    pub holder: String,
    #[serde(default)]
    pub at: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "a number, \"min\" or \"max\"")]
pub enum SubgroupSize {
    Min,
    Max,
    #[serde(untagged)]
    Exactly(u32),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Bind {
    pub buffer: String,
    #[serde(default)]
    pub set: u32,
    pub binding: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub element: u32,
    pub kind: DescriptorKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    pub range: Option<u64>,
    pub dynamic_offset: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Argument {
    Buffer(String),
    Value(String),
    LocalBytes(u64),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub from: String,
    pub to: String,
}

/// Has `values` or `other`, never both.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expect {
    pub buffer: String,
    #[serde(rename = "type")]
    pub element: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
    pub compare: Option<Compare>,
    pub values: Option<String>,
    pub other: Option<String>,
    pub tolerance: Option<f64>,
    pub tolerance_percent: Option<f64>,
    pub line: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub buffer: String,
    pub format: TexelFormat,
    pub width: u32,
    #[serde(default)]
    pub origin: [u32; 2],
    pub size: [u32; 2],
    pub colour: Vec<f64>,
    /// One amount or four, each with `%` after it if it is a share of the colour.
    pub tolerance: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Compare {
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    LessOrEqual,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    GreaterOrEqual,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub outputs: Vec<String>,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
