//! The tables that atomics.c reads.

use super::syntax::{list, rows, string};
use crate::export::{
    atomics::{Atomic, Location, Value},
    plain,
};
use assay_ir::ScalarType;
use assay_oracle::case::Case;

pub(super) fn locations(case: &Case, locations: &[Location]) -> String {
    let row = |Location { buffer, offset, ty, start, end, atomics }: &Location| {
        let memory = buffer.map_or("a variable".into(), |buffer| plain(&case.buffers[buffer].name));
        let name = string(&format!("{memory}, byte {offset}"));
        let is_float = matches!(ty, ScalarType::Float(_));
        rows([
            format!("{name}, {}, {is_float}", ty.bytes()),
            format!(".start = {}, .end = {}", value(*start), value(*end)),
            list("struct atomic", atomics.iter().map(atomic)),
        ])
    };
    list("struct location", locations.iter().map(row))
}

fn atomic(&Atomic { op, phase, follows, result, operand, comparator }: &Atomic) -> String {
    let follows = follows.map_or("-1".into(), |index| index.to_string());
    let values = [result, operand, comparator].map(value).join(", ");
    format!("{{{op}, {phase}, {follows}, {values}}}")
}

fn value(value: Value) -> String {
    match value {
        Value::Any => "ANY".into(),
        Value::Is(bits) => format!("IS({bits:#x})"),
        Value::At(buffer, offset) => format!("AT({buffer}, {offset})"),
    }
}
