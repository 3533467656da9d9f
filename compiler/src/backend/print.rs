//! `printf`: the device stores an index into a table of formats with the arguments, and the host makes the text.

use super::Backend;
use crate::{
    Error,
    machine::{Action, Operand},
    select::{Parts, Site},
};
use assay_ir::{ScalarType, ValueId};
use smallvec::smallvec;

impl Backend<'_> {
    pub(super) fn print(&mut self, site: Site) -> Result<Parts, Error> {
        let Site { emitter, module, inst, args, .. } = site;
        let unknown = || Error::Unsupported("a format of printf that is no literal".into());
        let format = self.string(inst.args[0]).ok_or_else(unknown)?;
        for (&value, parts) in inst.args.iter().zip(args).skip(1) {
            let float = match module.types.component(module[value].ty) {
                Some(ScalarType::Float(format)) => Some(format),
                _ => None,
            };
            let string = self.string(value).map(|index| [index]);
            for &part in string.as_ref().map_or(&parts[..], |index| index) {
                emitter.effect(Action::PrintArgument(float), &[part]);
            }
        }
        emitter.effect(Action::Print, &[format]);
        Ok(smallvec![Operand::ZERO])
    }

    /// Its index in the table.
    fn string(&mut self, pointer: ValueId) -> Option<Operand> {
        let mut text = self.unit.module.string_at(pointer)?;
        text.retain(|&byte| byte != 0);
        self.strings.push(text);
        Some(Operand::Constant(self.strings.len() as u64 - 1))
    }
}
