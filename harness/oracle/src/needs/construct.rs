//! What users and reports call a construct.

use assay_ir::Construct;

pub fn construct_name(construct: &Construct) -> String {
    match construct {
        Construct::Op(op) => op.to_string().replace(' ', ":"),
        Construct::Scan(op) => format!("{op}:scan"),
        Construct::BuiltIn(built_in) => format!("BuiltIn:{built_in:?}"),
        Construct::Decoration(decoration) => format!("Decoration:{decoration:?}"),
        Construct::SpecConstantOp => "OpSpecConstantOp".into(),
        Construct::NonFiniteConstant => "NonFiniteConstant".into(),
        Construct::MixedSignedness => "MixedSignedness".into(),
        Construct::CombinedSampler => "CombinedSampler".into(),
        Construct::AggregateVarying => "AggregateVarying".into(),
        Construct::BlockVarying => "BlockVarying".into(),
        Construct::WideVarying => "WideVarying".into(),
        Construct::TypedPacking => "TypedPacking".into(),
    }
}
