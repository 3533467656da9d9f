//! What the compiler made of a repro, kept as files in the finding's folder.

use super::chain::Texts;
use assay_ir::{Stage, binary, text};
use assay_oracle::{
    case::{Case, Run},
    host::files,
    needs::opengl::Launch,
    verdict::Judgement,
};
use assay_targets::{Inspection, PassBlame, library_file};
use assay_triage::name::stage_name;
use std::{path::Path, time::Duration};

pub const LOG: &str = "compiler.log";
pub const OUTPUT: &str = "output.spv";
pub const DIFF: &str = "output.diff";
pub const NIR: &str = "nir.txt";
pub const BEFORE_PASS: &str = "pass-before.txt";
pub const AFTER_PASS: &str = "pass-after.txt";
const ASSEMBLY: &str = "output.spvasm";

/// After this a diff is finished in coarser steps.
const TIME_FOR_A_DIFF: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Evidence {
    pub has_output: bool,
    /// From the repro's assembly to that of the tool's output, if that can be read at all.
    pub diff: Option<String>,
    /// The files that hold what the driver shows of its work.
    pub dumps: Vec<String>,
    /// An invocation, and the driver's NIR with that invocation's values.
    pub nir: Option<([u32; 3], String)>,
    /// With what the pass changed, if the NIR before it is known.
    pub pass: Option<(PassBlame, Option<String>)>,
    /// Of a draw: the name of each stage, and the file that holds its assembly.
    pub stages: Vec<(String, String)>,
    /// The files that hold the assembly of the libraries.
    pub libraries: Vec<String>,
    /// On OpenGL: the files that hold the modules as the driver got them.
    pub in_dialect: Vec<String>,
    /// What the pictures show, if there are any.
    pub pictures: Option<String>,
    /// What the steps of a chain wrote.
    pub texts: Option<Texts>,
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
            return Ok(Self { has_output: true, ..Self::default() });
        };
        let diff = diff(("reduced.spvasm", assembly), (ASSEMBLY, &output));
        files::write(&folder.join(ASSEMBLY), &output)?;
        files::write(&folder.join(DIFF), &diff)?;
        Ok(Self { has_output: true, diff: Some(diff), ..Self::default() })
    }

    pub fn add_stages(&mut self, folder: &Path, case: &Case, run: &Run) -> anyhow::Result<()> {
        for stage in run.pipeline.stages() {
            let words = &case.modules[stage.module].words;
            let model = assay_ir::read(words)?.entry_point(&stage.entry).map(|it| it.stage.model());
            let name = model.map(stage_name).unwrap_or_default();
            let file = format!("reduced-{}.spvasm", name.replace(' ', "-"));
            files::write(&folder.join(&file), text::disassemble(words)?)?;
            self.stages.push((name, file));
        }
        Ok(())
    }

    pub fn add_libraries(
        &mut self,
        folder: &Path,
        case: &Case,
        stage: &Stage,
    ) -> anyhow::Result<()> {
        for (&library, number) in stage.libraries.iter().zip(1..) {
            let (words, stem) = (&case.modules[library].words, library_file(number));
            files::write(&folder.join(format!("{stem}.spv")), binary::bytes_from_words(words))?;
            let file = format!("{stem}.spvasm");
            files::write(&folder.join(&file), text::disassemble(words)?)?;
            self.libraries.push(file);
        }
        Ok(())
    }

    pub fn add_dialect(&mut self, folder: &Path, case: &Case, run: &Run) -> anyhow::Result<()> {
        for shader in Launch::of_case(case, run).into_iter().flat_map(|launch| launch.shaders) {
            let file = format!("opengl-{}.spv", stage_name(shader.stage.model()).replace(' ', "-"));
            files::write(&folder.join(&file), binary::bytes_from_words(&shader.words))?;
            files::write(&folder.join(format!("{file}asm")), text::disassemble(&shader.words)?)?;
            self.in_dialect.push(file);
        }
        Ok(())
    }

    pub fn add(&mut self, folder: &Path, inspection: Inspection) -> anyhow::Result<()> {
        for (name, text) in inspection.texts {
            let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| it.len() > 1);
            let stem = Vec::from_iter(words).join("-").to_lowercase();
            let numbered = (2..).map(|number| format!("dump-{stem}-{number}.txt"));
            let mut names = [format!("dump-{stem}.txt")].into_iter().chain(numbered);
            let file =
                names.find(|file| !self.dumps.contains(file)).expect("the names never run out");
            files::write(&folder.join(&file), text)?;
            self.dumps.push(file);
        }
        if let Some((_, listing)) = &inspection.listing {
            files::write(&folder.join(NIR), listing)?;
        }
        self.nir = inspection.listing;
        Ok(())
    }

    pub fn add_blame(&mut self, folder: &Path, blame: PassBlame) -> anyhow::Result<()> {
        files::write(&folder.join(AFTER_PASS), &blame.after)?;
        let mut change = None;
        if let Some(before) = &blame.before {
            files::write(&folder.join(BEFORE_PASS), before)?;
            // NIR's columns move whenever its longest name or type does.
            let squeeze = |text: &str| -> String {
                text.lines()
                    .map(|it| Vec::from_iter(it.split_whitespace()).join(" ") + "\n")
                    .collect()
            };
            change =
                Some(diff((BEFORE_PASS, &squeeze(before)), (AFTER_PASS, &squeeze(&blame.after))));
        }
        self.pass = Some((blame, change));
        Ok(())
    }
}

/// Each side is a file's name and its text.
fn diff(old: (&str, &str), new: (&str, &str)) -> String {
    let lines = similar::TextDiff::configure().timeout(TIME_FOR_A_DIFF).diff_lines(old.1, new.1);
    lines.unified_diff().header(old.0, new.0).to_string()
}
