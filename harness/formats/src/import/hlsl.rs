//! What glslang must be told of an HLSL source, which it does not find out for itself.

use assay_ir::{Decorations, Module, spirv::Decoration};
use regex::Regex;
use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

/// Puts the registers `t0`, `u0` and `s0` at the bindings 100, 200 and 300, and leaves `b0` at 0.
pub(super) const REGISTERS_APART: &str =
    "--hlsl-iomap --shift-texture-binding 100 --shift-uav-binding 200 --shift-sampler-binding 300";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn without_comments(source: &str) -> Cow<'_, str> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"//.*|/\*(?s:.*?)\*/"));
    COMMENT.replace_all(source, " ")
}

/// The functions that have a workgroup size, with `main` first.
pub(super) fn entry_points(source: &str) -> Vec<String> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\[\s*(?i:numthreads)\b[^\]]*\]\s*(?:\[[^\]]*\]+\s*)*void\s+(\w+)")
    });
    let code = without_comments(source);
    let mut names = Vec::from_iter(ENTRY.captures_iter(&code).map(|found| found[1].to_owned()));
    names.sort_by_key(|name| name != "main");
    names.dedup();
    names
}

/// Whether the source may have an `#include`. A comment can hide in a string, so none is trusted.
pub(super) fn may_include(source: &str) -> bool {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(#|\*/)\s*include\b"));
    INCLUDE.is_match(&source.replace("\\\n", ""))
}

/// These types exist only under a flag, which also makes `half` 16 bits wide.
pub(super) fn has_narrow_types(source: &str) -> bool {
    static NARROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(float|u?int)16_t"));
    NARROW.is_match(&without_comments(source))
}

/// Whether two resources have one binding, as `t0` and `u0` do unless they are put apart.
pub(super) fn shares_a_binding(module: &Module) -> bool {
    let mut seen = BTreeSet::new();
    let mut bindings = module.reachable_values().into_iter().filter_map(|value| {
        let number = |kind| module[value].decorations.number(kind);
        Some((number(Decoration::DescriptorSet), number(Decoration::Binding)?))
    });
    bindings.any(|binding| !seen.insert(binding))
}
