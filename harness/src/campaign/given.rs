//! Cases from the user's files and folders.

use super::{Attempt, CaseSource};
use crate::{
    input, kept,
    run_folder::{Command, Origin, StoredRun},
};
use anyhow::{Context, bail, ensure};
use assay_formats::import::{self, Found};
use assay_generate::inputs::Inputs;
use assay_oracle::{
    host::files,
    judge::JudgeOptions,
    target::{Target, TargetInfo},
    unsupported::Unsupported,
    verdict::{Judgement, Verdict},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

/// A reduction holds a few dozen copies of a case's buffers, and a larger case file cannot be read back.
const MOST_EXAMINED_BYTES: usize = 64 << 20;

pub struct Given {
    /// Sorted by name.
    files: Vec<GivenFile>,
    inputs: Inputs,
    dump: Option<Dump>,
}

/// Where the buffers go after the run.
struct Dump {
    folder: PathBuf,
    /// The label of the target that writes into the folder itself. Each other gets a folder in it.
    first_target: String,
}

struct GivenFile {
    /// Its path from the folder that was given, so that a baseline holds wherever that folder is.
    name: String,
    found: Found,
}

impl Given {
    pub fn find(paths: &[PathBuf], inputs: Inputs) -> anyhow::Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let found = files_at(path)?;
            ensure!(!found.is_empty(), "{} holds no case, script or module to run", path.display());
            files.extend(found);
        }
        let mut seen = BTreeSet::new();
        files.retain(|file| {
            seen.insert(
                std::path::absolute(&file.found.path).unwrap_or_else(|_| file.found.path.clone()),
            )
        });
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        for file in &files {
            *uses.entry(file.name.clone()).or_default() += 1;
        }
        for file in files.iter_mut().filter(|file| uses[&file.name] > 1) {
            file.name = assay_targets::secrets::conceal_home(&file.found.path.to_string_lossy());
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { files, inputs, dump: None })
    }

    pub fn dump_to(&mut self, folder: PathBuf, first_target: &TargetInfo) -> anyhow::Result<()> {
        ensure!(
            self.files.len() == 1,
            "--dump takes one file, and {} were found",
            self.files.len()
        );
        files::create_folder(&folder)?;
        self.dump = Some(Dump { folder, first_target: first_target.label.clone() });
        Ok(())
    }
}

impl Dump {
    fn folder_of(&self, label: &str) -> PathBuf {
        self.folder.join(if label == self.first_target { "" } else { label })
    }

    fn file(&self, label: &str, buffer: usize) -> PathBuf {
        self.folder_of(label).join(format!("{buffer}.bin"))
    }

    fn write(&self, label: &str, judgement: &Judgement) -> anyhow::Result<()> {
        use Verdict::*;
        if !matches!(judgement.verdict, Pass | Mismatch | Inconclusive | Unmet) {
            return Ok(());
        }
        files::create_folder(&self.folder_of(label))?;
        let mut buffers = judgement.resources.buffers.iter().enumerate();
        buffers.try_for_each(|(index, bytes)| files::write(&self.file(label, index), bytes))
    }
}

fn files_at(path: &Path) -> anyhow::Result<Vec<GivenFile>> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (base, found) = if metadata.is_dir() {
        (path, import::walk(path, |it| StoredRun::is_at(it) || kept::is_evidence(it)))
    } else {
        let root = path.parent().unwrap_or(Path::new(""));
        (root, vec![Found { path: path.to_owned(), root: root.to_owned(), problem: None }])
    };
    let named = |found: Found| {
        let inside = found.path.strip_prefix(base).ok().filter(|rest| *rest != Path::new(""));
        GivenFile { name: inside.unwrap_or(&found.path).display().to_string(), found }
    };
    Ok(found.into_iter().map(named).collect())
}

/// One digest of what the files hold. A file that cannot be read is reported when it is loaded.
fn digest(files: &[PathBuf]) -> String {
    let mut hasher = DefaultHasher::new();
    for file in files.iter().filter_map(|path| fs::File::open(path).ok()) {
        let (mut reader, mut length) = (BufReader::new(file), 0);
        while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
            let read = chunk.len();
            hasher.write(chunk);
            reader.consume(read);
            length += read;
        }
        length.hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

impl CaseSource for Given {
    fn origin(&self) -> Origin {
        let mut hasher = DefaultHasher::new();
        self.files.iter().for_each(|file| file.name.hash(&mut hasher));
        let files = match &*self.files {
            [only] => only.name.clone(),
            all => format!("of {} (#{:08x})", all.len(), hasher.finish() as u32),
        };
        let name = if self.files.len() == 1 { "file" } else { "list" };
        let mut settings = BTreeMap::from([(name.to_owned(), files)]);
        if self.inputs != Inputs::default() {
            self.inputs.hash(&mut hasher);
            settings.insert("inputs".to_owned(), format!("#{:08x}", hasher.finish() as u32));
        }
        Origin { command: Command::Run, settings }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        let digest_of =
            |file: &GivenFile| digest(&input::files_read_for(&file.found.path, &self.inputs));
        self.files.iter().map(|file| (file.name.clone(), digest_of(file))).collect()
    }

    fn count(&self, _: &TargetInfo) -> Option<u64> {
        Some(self.files.len() as u64)
    }

    fn name(&self, _: &TargetInfo, index: u64) -> String {
        self.files[index as usize].name.clone()
    }

    fn attempt(
        &self,
        index: u64,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        let file = &self.files[index as usize];
        if let Some(problem) = &file.found.problem {
            bail!("cannot read {}: {problem}", file.found.path.display());
        }
        let Found { path, root, .. } = &file.found;
        let loaded = input::load(path, root, &self.inputs, Some(target.info()), options);
        let (mut imported, supplied) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => {
                let Some(cause) = error.downcast_ref::<Unsupported>() else { return Err(error) };
                return Ok(Judgement::new(Verdict::Unsupported, Some(cause.to_string())).into());
            }
        };
        let mut judgement = imported.judge(target, options)?;
        judgement.notes.extend(supplied.notes);
        if let Some(dump) = &self.dump {
            dump.write(&target.info().label, &judgement)?;
        }
        if imported.case.buffer_bytes() > MOST_EXAMINED_BYTES {
            let note = "its buffers hold over 64 MiB, so it is neither reduced nor saved";
            judgement.notes.extend(judgement.verdict.is_finding().then(|| note.into()));
            (judgement.resources, judgement.failed_dispatch) = Default::default();
            return Ok(judgement.into());
        }
        Ok(Attempt { case: Some(imported.case), keep: supplied.is_drawn, ..judgement.into() })
    }
}
