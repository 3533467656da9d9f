//! What was tested on a target, as a table of operations against types.

use crate::run_folder::Coverage;
use assay_ir::{Class, Family, FloatFormat, Op, ScalarType, Signature};
use assay_oracle::{target::TargetInfo, verdict::Outputs};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cell {
    /// The operation takes the type, and the target lacks one of them.
    Unsupported,
    #[serde(untagged)]
    Fed(Outputs),
}

pub struct TableRow {
    pub op: Op,
    /// One for each of [`columns`]. `None` was not tested, or does not exist.
    pub cells: Vec<Option<Cell>>,
}

/// The opcode and not the type decides how an integer is read, so each width has one column.
pub fn columns() -> impl Iterator<Item = ScalarType> {
    let integers = [8, 16, 32, 64].map(ScalarType::signed);
    [ScalarType::Bool].into_iter().chain(integers).chain(FloatFormat::ALL.map(ScalarType::Float))
}

pub fn column_of(ty: ScalarType) -> ScalarType {
    match ty {
        ScalarType::Int { bits, .. } => ScalarType::signed(bits),
        other => other,
    }
}

/// Leaves out the operations of an environment that the target does not have.
pub fn table(target: &TargetInfo, coverage: &Coverage) -> Vec<TableRow> {
    let row = |&op: &Op| {
        let fed = coverage.0.get(&op.to_string());
        let cell = |ty: ScalarType| match fed.and_then(|fed| fed.get(&ty.to_string())) {
            Some(&outputs) if outputs.total() > 0 => Some(Cell::Fed(outputs)),
            _ => is_unsupported(target, op, ty).then_some(Cell::Unsupported),
        };
        TableRow { op, cells: columns().map(cell).collect() }
    };
    let is_legal = |op: &&Op| target.features.iter().any(|f| op.is_legal_in(f.environment));
    Op::ALL.iter().filter(is_legal).map(row).collect()
}

fn is_unsupported(target: &TargetInfo, op: Op, ty: ScalarType) -> bool {
    // Kernels have no signed types.
    let ty = if ty.class() == Class::Int { ScalarType::unsigned(ty.bits()) } else { ty };
    takes(op, ty)
        && !target.features.iter().any(|features| assay_generate::offers(features, op, ty))
}

fn takes(op: Op, ty: ScalarType) -> bool {
    let (row, class) = (op.row(), ty.class());
    if matches!(ty, ScalarType::Float(format) if !format.is_ieee()) {
        let converts =
            matches!(row.signature, Signature::Convert(from, to) if [from, to].contains(&class));
        let moves = matches!(row.family, Family::Composite | Family::Memory | Family::Matrix);
        return op.is_legal_in(assay_ir::Environment::Vulkan)
            && (converts && row.family == Family::Conversion || moves);
    }
    match row.signature {
        Signature::Same(own, _)
        | Signature::Compare(own)
        | Signature::Fold(own, _)
        | Signature::Scan(own) => class == own,
        Signature::Convert(from, to) => class == from || class == to,
        Signature::Shift | Signature::Extended => class == Class::Int,
        Signature::Classify | Signature::FloatAndInt => class == Class::Float,
        Signature::Pack(_) | Signature::Unpack(_) => ty == ScalarType::F32,
        Signature::Own => match row.family {
            Family::Integer => class == Class::Int,
            Family::Floating | Family::Derivative => class == Class::Float,
            Family::Barrier => false,
            Family::Composite | Family::Memory | Family::Matrix => class != Class::Bool,
            // Their types vary too much for the table to say more than that the operation is lacking.
            Family::Logic | Family::Conversion | Family::Atomic | Family::Subgroup => {
                ty == ScalarType::U32
            }
        },
    }
}
