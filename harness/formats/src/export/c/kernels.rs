//! The tables for a kernel's libraries, and for what it prints.

use super::{
    constant_members,
    syntax::{bytes, list},
};
use crate::export::forecast::Forecast;
use assay_ir::Stage;
use assay_oracle::needs::admit;
use assay_reference::Printout;

pub(super) fn libraries(forecast: &Forecast, stage: &Stage) -> String {
    let row = |&index: &usize| {
        let constants = constant_members(&admit::constants(&forecast.modules[index], stage));
        format!("{{module_{index}, sizeof module_{index}, {constants}}}")
    };
    format!(".library_count = {}", list("struct dispatch", stage.libraries.iter().map(row)))
}

pub(super) fn text(printout: &Printout) -> String {
    let parts = list("char *const", printout.parts().into_iter().map(bytes));
    format!(".text = &(const struct text){{{}, {parts}}}", printout.is_mixed)
}
