//! What a run inside a test says of itself. Its findings are the test's to print.

use super::{
    digest::Digest,
    ledger::Standing,
    tally::{counted, describe_outputs},
};
use assay_targets::console::printable;

pub fn account(digest: &Digest) -> String {
    let mut lines = Vec::new();
    for (record, target) in digest.run.manifest.targets.iter().zip(&digest.targets) {
        let (label, tally) = (&record.info.label, &target.tally);
        lines.push(format!("{label}: {}; {}", tally.verdicts, describe_outputs(tally.outputs)));
        lines.extend(tally.describe_retries().map(|retries| format!("  {retries}")));
        let reasons = target.reasons.commonest_first().into_iter();
        lines.extend(
            reasons.take(1).map(|(why, count)| format!("  {}: {why}", counted(count, "case"))),
        );
        lines.extend(untested(&record.switched_off()).map(|line| format!("  {line}")));
    }
    let fixed = digest.ledger.headlines_with(Standing::Fixed);
    lines.extend(fixed.map(|item| format!("fixed: {}", item.name)));
    lines.push(format!("{}, in {:.1} s.\n", digest.headline(), digest.totals.seconds));
    printable(&lines.join("\n"))
}

pub fn untested(switched_off: &[String]) -> Option<String> {
    let names = switched_off.join(", ");
    (!names.is_empty()).then(|| format!("Not supported, so not tested: {names}"))
}
