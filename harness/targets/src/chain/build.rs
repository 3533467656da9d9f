//! Tells one build of a chain from another.

use super::{Chain, OWN_PROGRAM, Step, words};
use crate::{digest, naga, worker::Recipe};
use std::{
    collections::BTreeSet,
    env, fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// So much of a script is searched for the programs that it runs.
const SCRIPT_BYTES: u64 = 64 << 10;
const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Of a command's program and scripts.
pub(super) fn digest_of_command(command: &str) -> String {
    let words = words(command);
    match words.first().is_some_and(|program| program == OWN_PROGRAM) {
        true => digest::of_bytes(naga::VERSION),
        false => digest::of_command(&words, Path::new("/")),
    }
}

/// Of all that it says and the code that it names. It is the same wherever that code is installed.
pub(super) fn digest(chain: &Chain) -> String {
    let code = Vec::from_iter(chain.steps.iter().map(|step| digest_of_command(&step.run)));
    let placeless = chain.respelled(|word| word.rsplit('/').next().unwrap_or_default().into());
    digest::of_bytes(format!("{placeless:?} {code:?}"))
}

/// Changes with any file that is known to steer the chain here: those that its steps name, the
/// programs that those name if they are scripts, and the libraries of all of them.
pub(super) fn stamp(chain: &Chain, recipe: &Recipe) -> String {
    let search_path = recipe.variables.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"));
    let folder = recipe.folder.clone().unwrap_or_default();
    let named = chain.steps.iter().flat_map(|step: &Step| words(&step.run));
    let named = named.filter_map(|word| Some(PathBuf::from(word.rsplit('=').next()?)));
    let mut pending = Vec::from_iter(named.filter(|path| path.is_absolute() && path.is_file()));
    let mut files = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Ok(path) = path.canonicalize() else { continue };
        if !files.insert(path.clone()) {
            continue;
        }
        let start = start_of(&path);
        if start.starts_with(ELF_MAGIC) {
            files.extend(libraries(&path, recipe));
        } else {
            let text = String::from_utf8_lossy(&start);
            let names = text.split(|it: char| !it.is_alphanumeric() && !"/._+-".contains(it));
            let find = |name| which::which_in(name, search_path.as_ref(), &folder).ok();
            pending.extend(BTreeSet::from_iter(names).into_iter().filter_map(find));
        }
    }
    let states = files.iter().map(|path| {
        let state = |it: fs::Metadata| (it.len(), it.ino(), it.ctime(), it.ctime_nsec());
        (path, fs::metadata(path).ok().map(state))
    });
    let ours = (env!("CARGO_PKG_VERSION"), naga::VERSION);
    digest::of_bytes(format!("{ours:?} {:?}", Vec::from_iter(states)))
}

fn start_of(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = fs::File::open(path).and_then(|file| file.take(SCRIPT_BYTES).read_to_end(&mut bytes));
    bytes
}

/// Most of LLVM's tools are thin shells around a library.
fn libraries(program: &Path, recipe: &Recipe) -> Vec<PathBuf> {
    let mut ldd = Command::new("ldd");
    let steering = recipe.variables.iter().filter(|(name, _)| *name == "LD_LIBRARY_PATH");
    let listed = ldd.arg(program).envs(steering).stdin(Stdio::null()).output();
    let listed = listed.map(|it| String::from_utf8_lossy(&it.stdout).into_owned());
    let path = |line: &str| Some(line.split_once("=> ")?.1.rsplit_once(" (")?.0.into());
    listed.unwrap_or_default().lines().filter_map(path).collect()
}
