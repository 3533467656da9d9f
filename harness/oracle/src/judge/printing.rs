//! Holds what a kernel printed to what it may print.

use super::{Allowed, BlindSpot, Comparison, Halt, Oracle, Trial};
use crate::{
    case::CaseModule,
    target::{Job, Response, Target},
    usage::{Usage, Variant},
    verdict::{Outputs, WrongText},
};
use assay_ir::{Def, Inst, Module, Op, Resources, ScalarType};

const OPEN: &str = "printf has no exact text for a value that is not exact, a float that it must \
    round, an infinity, a NaN, %a or %p, nor once it may have filled the device's buffer";
const UNHEARD: &str = "what the kernel printed could not be had from the target";

impl Allowed {
    /// What the run itself printed.
    pub(super) fn text(&self) -> Option<&[u8]> {
        Some(self.completion.printout.as_ref().map_or(&[], |printout| &printout.text))
    }
}

impl Comparison {
    /// Each call counts as one output.
    pub fn hold_text(&mut self, allowed: &Allowed, actual: Option<&[u8]>) {
        let Some(printout) = &allowed.completion.printout else { return };
        let [exact, open] = [0, 1].map(|kind| printout.calls.values().map(|it| it[kind]).sum());
        let outputs = match actual {
            Some(_) => Outputs { exact, bounded: 0, unchecked: open },
            None => Outputs { unchecked: exact + open, ..Outputs::default() },
        };
        self.outputs += outputs;
        let usage = Usage { op: Op::ClPrintf, variant: Variant::Plain, ty: ScalarType::U32 };
        *self.coverage.entry(usage).or_default() += outputs;
        if outputs.unchecked > 0 && allowed.completion.doubt.is_none() {
            self.blind_spots.push(BlindSpot::Text(if actual.is_some() { OPEN } else { UNHEARD }));
        }
        self.wrong_text = (actual.filter(|actual| !printout.admits(actual)))
            .map(|actual| WrongText { allowed: printout.clone(), actual: actual.into() });
    }
}

impl Trial<'_> {
    /// What a driver's run printed. A driver shares that stream with its kernels, so a text that looks
    /// wrong counts only if the driver is silent over the same program without its `printf`.
    pub(super) fn take_text(
        &mut self,
        oracle: &Oracle,
        before: &Resources,
        foreseen: &Allowed,
        target: &mut dyn Target,
    ) -> Result<Option<Vec<u8>>, Halt> {
        let (printed, allowed) =
            (self.judgement.resources.printed.take(), &foreseen.completion.printout);
        let is_suspect = printed
            .as_ref()
            .zip(allowed.as_ref())
            .is_some_and(|(text, allowed)| !text.is_empty() && !allowed.admits(text));
        if !is_suspect || target.info().behaviour.is_in_process {
            return Ok(printed);
        }
        let (modules, mut run) =
            ([CaseModule::new("silent", silenced(oracle.module))], oracle.run.clone());
        (run.stage_mut().module, run.stage_mut().libraries) = (0, Vec::new());
        let reply = target.submit(&Job { modules: &modules, ..Job::new(self.case, &run, before) });
        let reply = reply.map_err(Halt::Error)?;
        self.judgement.target_cpu += reply.cpu;
        if matches!(reply.response, Response::Ran(Resources { printed: Some(own), .. }) if !own.is_empty())
        {
            self.note("the driver writes to standard output by itself".into());
            return Ok(None);
        }
        Ok(printed)
    }
}

fn silenced(module: &Module) -> Vec<u32> {
    let mut module = module.clone();
    let success = module.constant(ScalarType::U32, 0);
    for call in module.prints() {
        module[call].def = Def::Inst(Inst::new(Op::CopyObject, &[success]));
    }
    assay_ir::write(&module)
}
