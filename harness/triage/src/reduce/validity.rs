//! Rules of validity that our reader is lenient about, since they change no result, and that an edit
//! could break. A repro must pass `spirv-val`.

use assay_ir::Checked;
use assay_oracle::case::Case;

pub fn is_strictly_valid(case: &Case) -> bool {
    let obeys = |module: Checked| module.check_strictly().is_ok();
    case.modules.iter().all(|module| assay_ir::read(&module.words).is_ok_and(obeys))
}
