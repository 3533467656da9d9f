//! `printf`. Its format is known before the run, so it is held to its operands here.

use super::Builder;
use crate::{
    Scalar, Stop, limits,
    print::{Conversion, Takes, directives},
    program::{Action, Piece, Typed},
};
use assay_ir::{ScalarType, ValueId};

impl Builder<'_, '_> {
    pub(super) fn print(&mut self, args: &[ValueId]) -> Result<(), Stop> {
        let pieces = match self.module.string_at(args[0]) {
            Some(format) => self.pieces(&format, &args[1..])?,
            None => Ok(vec![Piece::Open]),
        };
        self.code.prints = true;
        self.emit(Action::Print(Box::new(pieces)));
        // "printf returns 0 if it was executed successfully and -1 otherwise" (OpenCL.std).
        let status = Scalar::exact(0).join(Scalar::exact(u32::MAX.into()), ScalarType::U32);
        let (from, to) = (self.values.add_one(status)?, self.result()?);
        self.copy(from.span(), to);
        Ok(())
    }

    /// The inner error is undefined behaviour, should the call run.
    fn pieces(&self, format: &[u8], args: &[ValueId]) -> Result<Result<Vec<Piece>, String>, Stop> {
        let Some(format) = format.strip_suffix(&[0]) else {
            return Ok(Err("its format has no null at its end".into()));
        };
        let (mut pieces, mut args) = (Vec::new(), args.iter().copied());
        for directive in directives(format) {
            let piece = match directive {
                b"%%" => Ok(Piece::Text(b"%".into())),
                [b'%', spec @ ..] => match Conversion::parse(spec) {
                    Ok(conversion) => self.converted(conversion, args.next())?,
                    Err(rule) => Err(rule),
                },
                text => Ok(Piece::Text(text.into())),
            };
            match piece {
                Ok(piece) => pieces.push(piece),
                Err(rule) => {
                    let shown = directive.escape_ascii();
                    return Ok(Err(format!(
                        "`{shown}` {rule} (OpenCL C, \"printf Format String\")"
                    )));
                }
            }
        }
        Ok(Ok(pieces))
    }

    fn converted(
        &self,
        conversion: Conversion,
        arg: Option<ValueId>,
    ) -> Result<Result<Piece, &'static str>, Stop> {
        if conversion.longest_field() > limits::FIELD_BYTES {
            return Err(Stop::limit("bytes in a field of printf", limits::FIELD_BYTES));
        }
        let Some(arg) = arg else { return Ok(Err("has no argument left")) };
        Ok(match (conversion.takes(), self.module.shape(arg)) {
            (Takes::String, _) => match self.module.string_at(arg) {
                Some(bytes) => conversion.string(&bytes).map(Piece::Text),
                None => Err("needs a literal string"),
            },
            (Takes::Pointer, _) if self.is_pointer(arg) => Ok(Piece::Open),
            (_, Some((ty, count))) if conversion.suits(ty, count) => {
                Ok(Piece::Numbers(conversion, Typed { span: self.span(arg)?, ty }))
            }
            _ => Err("is given an argument of another type"),
        })
    }
}
