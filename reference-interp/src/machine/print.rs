//! Runs `printf`.

use super::{Invocation, Machine};
use crate::{Atomics, Printout, Stop, limits, program::Piece};

impl Machine<'_> {
    pub(super) fn print(
        &mut self,
        invocation: &Invocation,
        pieces: Result<&[Piece], &String>,
    ) -> Result<(), Stop> {
        let pieces = pieces.map_err(|rule| self.undefined(rule))?;
        let (out, mut cost) = (&mut self.printout, limits::BYTES_OF_A_PRINT);
        let (start, open) = (out.text.len(), out.open.len());
        for piece in pieces {
            match piece {
                Piece::Text(text) => out.push(text, true),
                Piece::Open => out.push(b"?", false),
                Piece::Numbers(conversion, value) => {
                    for (index, scalar) in invocation.registers[value.span].iter().enumerate() {
                        out.push(&b","[..index.min(1)], true);
                        let (text, is_exact) = conversion.number(value.ty, scalar.bits());
                        out.push(&text, is_exact && scalar.members(value.ty, 1).is_some());
                        cost += limits::BYTES_OF_A_PRINT;
                    }
                }
            }
        }
        cost += out.text.len() - start;
        out.end_call(self.here.0, invocation.id, out.open.len() == open, cost);
        self.spend(cost as u64 / 4)
    }

    pub(super) fn finish_printout(&mut self) -> Option<Printout> {
        let mut printout = std::mem::take(&mut self.printout);
        // An order of the atomics is sought by the buffers alone, and another may print otherwise.
        let is_one_order =
            matches!(self.settings.atomics, Atomics::Sampled | Atomics::Sought { .. });
        if self.doubt.is_some() || is_one_order || printout.may_overflow() {
            printout.open_all();
        }
        self.program.code.prints.then_some(printout)
    }
}
