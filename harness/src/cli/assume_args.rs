//! `--assume`: what the oracle may take for granted.

use assay_ir::Assumption;
use clap::builder::{PossibleValue, PossibleValuesParser};

const ALL: &str = "all";

#[derive(clap::Args, Clone, Debug)]
pub struct AssumeArgs {
    /// Hold compilers to something that drivers do and Vulkan does not promise; may be repeated
    #[arg(long = "assume", value_name = "NAME", value_delimiter = ',', value_parser = names(), help_heading = None)]
    names: Vec<String>,
}

impl AssumeArgs {
    /// In one order, whatever that of the flags.
    pub fn assumptions(&self) -> Vec<Assumption> {
        let is_named =
            |it: &Assumption| self.names.iter().any(|name| name == ALL || name == it.name());
        Assumption::ALL.iter().copied().filter(is_named).collect()
    }
}

fn names() -> PossibleValuesParser {
    let each = Assumption::ALL.iter().map(|it| PossibleValue::new(it.name()).help(it.claim()));
    PossibleValuesParser::new(each.chain([PossibleValue::new(ALL).help("all of these")]))
}
