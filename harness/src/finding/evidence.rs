//! What the compiler made of a repro, kept as files in the finding's folder.

use assay_ir::{binary, text};
use assay_oracle::{host::files, verdict::Judgement};
use std::{path::Path, time::Duration};

pub const LOG: &str = "compiler.log";
pub const OUTPUT: &str = "output.spv";
pub const DIFF: &str = "output.diff";
const ASSEMBLY: &str = "output.spvasm";

/// After this a diff is finished in coarser steps.
const TIME_FOR_A_DIFF: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Evidence {
    pub has_output: bool,
    /// From the repro's assembly to that of the tool's output, if that can be read at all.
    pub diff: Option<String>,
}

impl Evidence {
    pub fn keep(folder: &Path, judgement: &Judgement, assembly: &str) -> anyhow::Result<Self> {
        if !judgement.stderr.is_empty() {
            files::write(&folder.join(LOG), &judgement.stderr)?;
        }
        let bytes = &judgement.translation;
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        files::write(&folder.join(OUTPUT), bytes)?;
        let Ok(output) =
            binary::words_from_bytes(bytes).and_then(|words| text::disassemble(&words))
        else {
            return Ok(Self { has_output: true, diff: None });
        };
        let lines = similar::TextDiff::configure()
            .timeout(TIME_FOR_A_DIFF)
            .diff_lines(assembly, output.as_str());
        let diff = lines.unified_diff().header("reduced.spvasm", ASSEMBLY).to_string();
        files::write(&folder.join(ASSEMBLY), &output)?;
        files::write(&folder.join(DIFF), &diff)?;
        Ok(Self { has_output: true, diff: Some(diff) })
    }
}
