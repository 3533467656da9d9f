//! An enum of a lower crate, as the values of a flag or of a list in the config.

use anyhow::Context;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

pub trait Choice: Copy + Send + Sync + EnumMessage + VariantArray + Into<&'static str> {}

impl<T: Copy + Send + Sync + EnumMessage + VariantArray + Into<&'static str>> Choice for T {}

/// A variant's doc comment is its help.
pub fn parser<T: Choice>() -> impl TypedValueParser<Value = T> {
    let value = |&choice: &T| {
        let value = PossibleValue::new(Into::<&str>::into(choice));
        choice.get_documentation().into_iter().fold(value, PossibleValue::help)
    };
    PossibleValuesParser::new(T::VARIANTS.iter().map(value))
        .try_map(|name| named::<T>(&name).ok_or("no such value"))
}

pub fn from_config<T: Choice>(key: &str, names: &[String]) -> anyhow::Result<Vec<T>> {
    let parse = |name: &String| {
        named(name).with_context(|| {
            let all: Vec<&str> = T::VARIANTS.iter().map(|&choice| choice.into()).collect();
            format!("the config's `{key}` has {name:?}: choose from {}", all.join(", "))
        })
    };
    names.iter().map(parse).collect()
}

fn named<T: Choice>(name: &str) -> Option<T> {
    T::VARIANTS.iter().copied().find(|&choice| choice.into() == name)
}
