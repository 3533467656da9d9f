//! Users' files as cases: scripts, SPIR-V binaries and assembly, and source languages.

mod amber;
mod clear;
mod file_format;
mod folder;
mod format;
mod graphics;
mod hlsl;
mod opencl_c;
mod references;
mod script;
mod shader;
mod tools;
mod vkscript;
mod wgsl;
mod wrap;

pub use folder::{Found, walk};
pub use references::files_read_for;

use anyhow::{Context, ensure};
use assay_ir::{Feature, Features};
use assay_oracle::{
    case::{Case, CaseModule, MAX_FILE_BYTES},
    judge::{self, JudgeOptions},
    target::Target,
    verdict::{Judgement, Verdict},
};
use assay_oracle::{
    host::files::read_at_most,
    show::quote,
    unsupported::{Unsupported, unsupported},
};
use file_format::FileFormat;
use shader::{Language, Shader, ShaderSource};
use std::path::Path;

pub struct Imported {
    pub case: Case,
    pub form: Form,
    /// For each module that came from assembly, the same module with the lines of that text in it.
    with_lines: Vec<Option<Vec<u32>>>,
    /// What every verdict says of the file.
    notes: Vec<String>,
}

/// What a file says of its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Case,
    Script,
    /// Nothing: its case has no buffers or steps yet. It has one module, and after a fragment shader
    /// the vertex shader that lies beside it.
    BareModule,
}

impl Imported {
    fn new(mut case: Case, shaders: Vec<Shader>) -> Self {
        let mut with_lines = Vec::new();
        for shader in shaders {
            case.modules.push(CaseModule::new(shader.name, shader.words));
            with_lines.push(shader.with_lines);
        }
        Self { case, form: Form::Script, with_lines, notes: Vec::new() }
    }

    /// Judges the case, with all that we know of the file.
    pub fn judge(
        &mut self,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Judgement> {
        let mut judgement = judge::judge(&self.case, target, options)?;
        if judgement.verdict == Verdict::Unsupported {
            judgement = self.judge_trimmed(judgement, target, options)?;
        }
        judgement.notes.extend(self.notes.iter().cloned());
        if let Some(features) = target.info().features(self.case.environment) {
            self.name_source_lines(&mut judgement, features, options);
        }
        // A case is given whatever its modules need.
        if self.form != Form::Case
            && let Some(flaw) = missing_maintenance9(&self.case)
        {
            judgement.acquit(&flaw);
        }
        Ok(judgement)
    }

    /// Tries again without what the case does not use. If that is taken, it becomes the case.
    fn judge_trimmed(
        &mut self,
        refusal: Judgement,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Judgement> {
        let Some(features) = target.info().features(self.case.environment) else {
            return Ok(refusal);
        };
        let whole = self.case.modules.clone();
        for (index, module) in whole.iter().enumerate() {
            let stages = self.case.runs().flat_map(|run| run.pipeline.stages());
            let stages = stages.filter(|stage| stage.module == index);
            let entries = Vec::from_iter(stages.map(|stage| stage.entry.as_str()));
            if let Some(words) = assay_ir::trimmed_for(&module.words, &entries, features) {
                self.case.modules[index].words = words;
            }
        }
        let pairs = || whole.iter().zip(&self.case.modules);
        if pairs().all(|(whole, trimmed)| whole.words.len() == trimmed.words.len()) {
            self.case.modules = whole;
            return Ok(refusal);
        }
        let judgement = judge::judge(&self.case, target, options)?;
        if judgement.verdict == Verdict::Unsupported {
            self.case.modules = whole;
            return Ok(judgement);
        }
        for (with_lines, whole) in self.with_lines.iter_mut().zip(whole) {
            with_lines.get_or_insert(whole.words);
        }
        self.notes.push(format!(
            "it ran without its debug information and what it does not use, since as a whole it is unsupported: {}",
            refusal.reason.unwrap_or_default()
        ));
        Ok(judgement)
    }

    /// Has the reason for an undefined or inconclusive case name lines of the user's assembly.
    /// Targets get the module as it was written, so a second one, with lines, is interpreted for this.
    fn name_source_lines(
        &mut self,
        judgement: &mut Judgement,
        features: &Features,
        options: &JudgeOptions,
    ) {
        let is_the_modules_doing =
            matches!(judgement.verdict, Verdict::Undefined | Verdict::Inconclusive);
        if !is_the_modules_doing || self.with_lines.iter().all(Option::is_none) {
            return;
        }
        self.swap_in_lines();
        let again = judge::reference(&self.case, features, options);
        self.swap_in_lines();
        if let Some(again) = again.ok().filter(|again| again.verdict == judgement.verdict) {
            judgement.reason = again.reason;
        }
    }

    /// A second call undoes it. A copy of the case would copy its buffers.
    fn swap_in_lines(&mut self) {
        for (module, words) in self.case.modules.iter_mut().zip(&mut self.with_lines) {
            words.iter_mut().for_each(|words| std::mem::swap(&mut module.words, words));
        }
    }
}

/// No capability announces these instructions, so they are valid only if the application asks for them.
fn missing_maintenance9(case: &Case) -> Option<String> {
    let needs_it = |module: &CaseModule| {
        assay_ir::read(&module.words)
            .is_ok_and(|module| module.required_features().contains(&Feature::Maintenance9))
    };
    (!case.requires.contains(&Feature::Maintenance9) && case.modules.iter().any(needs_it)).then(
        || {
            "bit operations at widths other than 32 are invalid without --feature maintenance9"
                .into()
        },
    )
}

/// Reads a file of any kind. A script may name other files, but only those inside `root`.
/// An error that holds an [`Unsupported`] is about a file that is not broken.
/// `entry` is the one entry point that is wanted of a bare module.
pub fn load(path: &Path, root: &Path, entry: Option<&str>) -> anyhow::Result<Imported> {
    let mut imported = load_one(path, root, entry)?;
    if let Some(beside) =
        file_format::vertex_shader_beside(path).filter(|_| imported.form == Form::BareModule)
    {
        let vertex = load_one(&beside, root, None)?;
        ensure!(vertex.form == Form::BareModule, "{} is no vertex shader", beside.display());
        let name = beside.file_name().unwrap_or_default().display().to_string();
        imported.notes.push(format!("its vertex shader is {}", quote(&name)));
        imported
            .case
            .modules
            .extend(vertex.case.modules.into_iter().map(|it| CaseModule::new("vertex", it.words)));
        imported.with_lines.extend(vertex.with_lines);
    }
    Ok(imported)
}

fn load_one(path: &Path, root: &Path, entry: Option<&str>) -> anyhow::Result<Imported> {
    if file_format::extension(path) == "case" {
        return Ok(Imported { form: Form::Case, ..Imported::new(Case::load(path)?, Vec::new()) });
    }
    let bytes = read_bytes(path)?;
    let kind = FileFormat::of(path, &bytes).with_context(|| {
        format!("{} is not a case, a script, SPIR-V, or a shader or kernel in GLSL, HLSL, WGSL or OpenCL C", path.display())
    })?;
    let place = script::Place { path, root };
    let module = |language: Language| {
        let source = ShaderSource { file: &place.file_name(), first_line: 1, bytes: &bytes };
        bare_module(Shader::build("main", language, &[source], None)?, entry)
    };
    let imported = match kind {
        FileFormat::Amber => amber::parse(&decode(&bytes), place),
        FileFormat::VkScript => vkscript::parse(&decode(&bytes), place),
        FileFormat::Binary => module(Language::Binary),
        FileFormat::Assembly => module(Language::Assembly),
        FileFormat::Glsl(stage) => module(Language::Glsl { includes: path.parent(), stage }),
        FileFormat::Hlsl => one_entry_point(&decode(&bytes), entry, |entry| {
            module(Language::Hlsl { includes: path.parent(), entry })
        }),
        FileFormat::OpenClC => {
            module(Language::OpenClC { includes: path.parent().unwrap_or(path) })
        }
        FileFormat::Wgsl => module(Language::Wgsl),
        FileFormat::OtherStage => {
            Err(unsupported("this stage with no script: only vertex and fragment shaders run bare"))
        }
    };
    let mut imported = imported.with_context(|| path.display().to_string())?;
    imported.case.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(imported)
}

/// glslang compiles one entry point of an HLSL file at a time.
fn one_entry_point(
    source: &str,
    wanted: Option<&str>,
    compile: impl FnOnce(&str) -> anyhow::Result<Imported>,
) -> anyhow::Result<Imported> {
    if let Some(entry) = wanted {
        return compile(entry);
    }
    let entries = hlsl::entry_points(source);
    let (first, others) =
        entries.split_first().ok_or_else(|| unsupported("HLSL without a [numthreads] function"))?;
    let mut imported = compile(first)?;
    let note = |name: &String| format!("{} did not run: --entry {name} runs it", quote(name));
    imported.notes.extend(others.iter().map(note));
    Ok(imported)
}

fn bare_module(mut shader: Shader, entry: Option<&str>) -> anyhow::Result<Imported> {
    if shader.module.entry_points.is_empty() {
        shader = Shader::from_words(&shader.name, wrap::exports(shader.module.into_module())?)?;
    }
    let case = Case::new("module", shader.module.environment());
    let passed_over = shader.module.passed_over().iter().filter(|_| entry.is_none());
    let notes =
        passed_over.map(|(name, why)| format!("{} did not run: {why}", quote(name))).collect();
    Ok(Imported { form: Form::BareModule, notes, ..Imported::new(case, vec![shader]) })
}

fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    read_at_most(path, MAX_FILE_BYTES, "a file is 64 MiB")
}

/// Text in UTF-8, or in what a byte-order mark says, with plain line ends.
fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}
