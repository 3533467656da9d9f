//! The compiler's checks on its own work. They are what shows the faults that give no wrong value.

use crate::{
    Error, Fault, Faults,
    alu::{Conversion, Number},
    float_modes::FloatModes,
    passes,
    select::convert::describe,
};
use assay_ir::{Module, ScalarType, Stage, spirv::FPRoundingMode as Rounding};

/// In debug builds, what a pass leaves must be valid SPIR-V.
pub fn still_valid(pass: &'static str, module: &mut Module) -> Result<(), Error> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    module.declare_requirements();
    match assay_ir::read(&assay_ir::write(module)) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Crashed(format!("invalid after {pass}: {}", error.message()))),
    }
}

/// The machine has no instruction for what `lower-bit-size` widens.
pub fn widths(module: &Module) -> Result<(), Error> {
    let mut instructions =
        module.reachable_functions().into_iter().flat_map(|f| module.functions[f].instructions());
    match instructions.any(|value| passes::needs_widening(module, value)) {
        true => Err(Error::Crashed("an operation is left at a width that the target lacks".into())),
        false => Ok(()),
    }
}

/// A module with line information must be optimised just as it is without.
pub fn debug_information(
    source: &Module,
    optimised: &Module,
    stage: &Stage,
    faults: Faults,
) -> Result<(), Error> {
    if source.values.iter().all(|(_, value)| value.line.is_none()) {
        return Ok(());
    }
    let mut stripped = source.clone();
    stripped.values.handles().for_each(|value| stripped[value].line = None);
    let stripped = passes::run(stripped, stage, faults, &mut |_, _| Ok(()))?;
    let mut pairs = stripped.values.iter().zip(optimised.values.iter());
    match stripped.functions == optimised.functions && pairs.all(|(a, b)| a.1.def == b.1.def) {
        true => Ok(()),
        false => Err(Error::Crashed("line information changes the optimised code".into())),
    }
}

/// Each conversion must read back from its printed form as what it was.
pub fn printer(module: &Module, faults: Faults) -> Result<(), Error> {
    let modes = FloatModes::new(module);
    for conversion in module.values.iter().filter_map(|(_, value)| describe(module, &modes, value))
    {
        if read_modes(&print(conversion, faults))
            != Some((conversion.rounding, conversion.saturate))
        {
            return Err(Error::Crashed("a printed conversion does not read back".into()));
        }
    }
    Ok(())
}

const ROUNDINGS: [(Rounding, &str); 4] = [
    (Rounding::RTE, "rte"),
    (Rounding::RTZ, "rtz"),
    (Rounding::RTP, "rtp"),
    (Rounding::RTN, "rtn"),
];

/// As in `f32 i8 rounding=rtp saturate=true`.
fn print(conversion: Conversion, faults: Faults) -> String {
    let [from, to] = [conversion.from, conversion.to].map(|number| match number {
        Number::Integer(integer) => {
            ScalarType::Int { bits: integer.width.0, signed: integer.signed }
        }
        Number::Float(format) => ScalarType::Float(format),
    });
    let rounding =
        ROUNDINGS.iter().find(|row| row.0 == conversion.rounding).map_or("", |row| row.1);
    let flag = if faults.has(Fault::ConvertPrintedWrongly) { "rounding" } else { "saturate" };
    match conversion.saturate {
        true => format!("{from} {to} rounding={rounding} {flag}=true"),
        false => format!("{from} {to} rounding={rounding}"),
    }
}

fn read_modes(text: &str) -> Option<(Rounding, bool)> {
    let field = |name| text.split(' ').find_map(|word| word.strip_prefix(name));
    let rounding = ROUNDINGS.iter().find(|row| Some(row.1) == field("rounding="))?.0;
    Some((rounding, field("saturate=") == Some("true")))
}
