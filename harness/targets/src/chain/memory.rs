//! Keeps a chain's answers to probes between runs. Without them it is only asked again, so nothing here fails.

use super::{Chain, build};
use crate::{digest, worker::Recipe};
use assay_ir::binary::bytes_from_words;
use assay_oracle::{host::files, target::Response};
use std::{collections::BTreeMap, env, fs, path::PathBuf};

/// By the digest of the module.
type Answers = BTreeMap<String, Response>;

pub(super) struct Memory {
    file: Option<PathBuf>,
    stamp: String,
    answers: Answers,
    has_news: bool,
}

impl Memory {
    /// A chain has one file, which each new build of its tools replaces.
    pub fn open(chain: &Chain, recipe: &Recipe) -> Self {
        let name =
            digest::of_bytes(format!("{chain:?} {:?} {:?}", recipe.variables, recipe.launcher));
        let (file, stamp) = (folder().map(|it| it.join(&name[..32])), build::stamp(chain, recipe));
        let read = |file| {
            let text = fs::read_to_string(file).ok()?;
            let (seal, answers) = text.split_once('\n')?;
            (seal == sealed(&stamp, answers)).then(|| serde_json::from_str(answers).ok())?
        };
        let answers = file.as_ref().and_then(read).unwrap_or_default();
        Self { file, stamp, answers, has_news: false }
    }

    /// Of a module that was written, only the first word is kept.
    pub fn recall(
        &mut self,
        module: &[u32],
        ask: impl FnOnce() -> anyhow::Result<Response>,
    ) -> anyhow::Result<Response> {
        let key = digest::of_bytes(bytes_from_words(module));
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        let mut answer = ask()?;
        if let Response::Translated(bytes) = &mut answer {
            bytes.truncate(size_of::<u32>());
        }
        // A busy machine is as likely a cause as the tool.
        if answer != Response::TimedOut {
            self.answers.insert(key, answer.clone());
            self.has_news = true;
        }
        Ok(answer)
    }

    /// A chain that took nothing is broken, perhaps by something that the stamp does not see.
    pub fn save(&self) {
        let works = self.answers.values().any(|it| matches!(it, Response::Translated(_)));
        if let Some(file) = self.file.as_ref().filter(|_| self.has_news && works)
            && let Ok(answers) = serde_json::to_string(&self.answers)
            && file.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok())
        {
            let _ = files::write(file, format!("{}\n{answers}", sealed(&self.stamp, &answers)));
        }
    }
}

/// Neither another build nor a damaged file gives the same.
fn sealed(stamp: &str, answers: &str) -> String {
    digest::of_bytes(format!("{stamp}{answers}"))
}

fn folder() -> Option<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let caches = given.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(caches.join("spirv-assay/probes"))
}
