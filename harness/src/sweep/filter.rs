//! What `--only` names.

use super::variant::Variant;
use crate::eval::numeric_type;
use assay_ir::ScalarType;
use std::{collections::BTreeSet, fmt, str::FromStr};

/// Its names are in lower case, and `*` in one stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    types: Types,
    form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Types {
    All,
    /// As the source or as the destination.
    Either(String),
    Pair(String, String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    All,
    /// Every form that has these words, as `sat-rte` has `sat`.
    With(String),
    Named(String),
}

impl Filter {
    pub(super) fn matches(&self, variant: &Variant) -> bool {
        self.types.matches(variant) && self.form.matches(variant)
    }
}

impl Types {
    fn matches(&self, variant: &Variant) -> bool {
        let is = |pattern: &str, ty: ScalarType| fits(pattern, &ty.to_string());
        match self {
            Self::All => true,
            Self::Either(ty) => is(ty, variant.from) || is(ty, variant.to),
            Self::Pair(from, to) => is(from, variant.from) && is(to, variant.to),
        }
    }
}

impl Form {
    fn matches(&self, variant: &Variant) -> bool {
        match self {
            Self::All => true,
            Self::With(words) => fits(&format!("*-{words}-*"), &format!("-{}-", variant.form())),
            Self::Named(name) => fits(name, &variant.form()),
        }
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let skip = |left, part| str::split_once(left, part).map(|(_, after)| after);
    between.and_then(|between| middle.split('*').try_fold(between, skip)).is_some()
}

/// A type's usual name, or a pattern that some type fits.
fn type_pattern(text: &str) -> Result<String, String> {
    match ScalarType::numeric().any(|ty| fits(text, &ty.to_string())) {
        true => Ok(text.to_owned()),
        false => numeric_type(text).map(|ty| ty.to_string()),
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, all) = (text.to_ascii_lowercase(), Variant::everywhere());
        let words_or = |text: &str, problem: String| {
            let form = Form::With(text.to_owned());
            match all.iter().any(|variant| form.matches(variant)) {
                true => Ok(form),
                false => Err(format!("{problem}. Nor is it a form, such as sat or rtz")),
            }
        };
        let (types, form) = match Vec::from_iter(text.splitn(3, ':').map(str::trim))[..] {
            [from, to, form] => {
                (Types::Pair(type_pattern(from)?, type_pattern(to)?), Form::Named(form.into()))
            }
            [first, second] => match (type_pattern(first)?, type_pattern(second)) {
                (from, Ok(to)) => (Types::Pair(from, to), Form::All),
                (ty, Err(problem)) => (Types::Either(ty), words_or(second, problem)?),
            },
            _ => match type_pattern(text.trim()) {
                Ok(ty) => (Types::Either(ty), Form::All),
                Err(problem) => (Types::All, words_or(text.trim(), problem)?),
            },
        };
        let mut of_types = all.iter().filter(|variant| types.matches(variant));
        let forms = BTreeSet::from_iter(of_types.clone().map(Variant::form));
        if of_types.any(|variant| form.matches(variant)) {
            return Ok(Self { types, form });
        }
        Err(match (&types, form) {
            (Types::Pair(from, to), _) if forms.is_empty() => {
                format!("no instruction converts {from} to {to}")
            }
            (_, form) => {
                let forms = Vec::from_iter(forms).join(", ");
                format!("{types} has no form \"{form}\": use {forms}")
            }
        })
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => Ok(()),
            Self::Either(ty) => f.write_str(ty),
            Self::Pair(from, to) => write!(f, "{from}:{to}"),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => Ok(()),
            Self::With(name) | Self::Named(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}:{}", self.types, self.form).trim_matches(':'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_takes_what_it_names_and_nothing_beside_it() {
        let all = Variant::everywhere();
        for (text, taken, left) in [
            ("bf16", ["vulkan-bf16-f32-default", "opencl-f32-bf16-default"], "vulkan-f32-f16-rtz"),
            ("f16", ["vulkan-f16-i8-default", "vulkan-f32-f16-pack"], "vulkan-f32-bf16-default"),
            ("f32:*", ["vulkan-f32-u8-default", "vulkan-f32-f16-rtz"], "vulkan-f16-f32-default"),
            ("*:i*", ["opencl-u8-i8-sat", "vulkan-f32-i64-default"], "vulkan-i8-u16-default"),
            ("sat", ["opencl-f32-i32-sat-rte", "vulkan-f32-e4m3-sat"], "opencl-f32-i32-rte"),
            ("i8:sat", ["opencl-f32-i8-sat-rtp", "opencl-i8-u8-sat"], "opencl-f32-u8-sat"),
            ("f32:*:sat", ["opencl-f32-i8-sat", "vulkan-f32-e5m2-sat"], "opencl-f32-i8-sat-rte"),
            ("*:f16:*rtz", ["vulkan-f32-f16-rtz", "vulkan-i32-f16-mode-rtz"], "vulkan-f32-f16-rte"),
        ] {
            let filter: Filter = text.to_uppercase().parse().unwrap();
            let takes =
                |name| filter.matches(all.iter().find(|it| it.to_string() == name).unwrap());
            assert!(taken.into_iter().all(takes) && !takes(left), "{text}");
            assert_eq!(filter.to_string(), text);
        }
    }
}
