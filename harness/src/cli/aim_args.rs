//! The flags that aim `fuzz` and `generate`.

use assay_generate::{Aim, AimedOp, AimedType};

#[derive(clap::Args)]
pub struct AimArgs {
    /// Put most checks on this operation, such as FAdd or GroupNonUniformIAdd:ExclusiveScan; may be repeated
    #[arg(long = "op", value_name = "NAME", value_delimiter = ',')]
    ops: Vec<AimedOp>,

    /// Put most checks on this type, such as i8, or f64:f16 for a conversion; may be repeated
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<AimedType>,
}

impl AimArgs {
    pub fn aim(&self) -> anyhow::Result<Aim> {
        Aim::new(&self.ops, &self.types)
    }
}
