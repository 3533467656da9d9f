//! Running a SPIR-V to SPIR-V program: from inside a worker, or from the shell of a report's reader.

use super::{
    secrets::{self, shell_word},
    worker::os,
};
use anyhow::Context;
use assay_ir::binary::bytes_from_words;
use assay_oracle::{
    case::Case,
    host::files,
    target::{Response, TargetInfo},
};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
use std::{
    env,
    fs::{self, File},
    io::Read,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) const INPUT: &str = "{in}";
pub(crate) const OUTPUT: &str = "{out}";

/// Stands for the `$` of a recorded variable in the words of a command. Only quotes tell it from one of a
/// script's own, and splitting takes those away.
pub(super) const OURS: &str = "\0";

pub(super) const PRELOAD: &str = "LD_PRELOAD";
/// The library that makes a crashing tool print its stack.
pub(super) const STACK_PRINTER: &str = "stack-printer.so";
const STACK_PRINTER_BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stack-printer.so"));

/// A tool that writes without end is stopped here, before it fills the disk.
const LARGEST_FILE: u64 = 256 << 20;

/// What a shell adds to the number of the signal that killed its command.
const SHELL_SIGNAL_BASE: i32 = 128;
const CRASH_SIGNALS: [i32; 7] = [SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV];

pub(super) struct Tool {
    words: Vec<String>,
    input: PathBuf,
    output: PathBuf,
}

impl Tool {
    pub fn new(words: &[String], scratch: &Path) -> Self {
        let (input, output) = (scratch.join("in.spv"), scratch.join("out.spv"));
        let fill = |word: &String| {
            word.replace(INPUT, &input.to_string_lossy()).replace(OUTPUT, &output.to_string_lossy())
        };
        Self::with_files(words.iter().map(fill).collect(), [input, output])
    }

    /// The words already name the two files.
    pub fn with_files(words: Vec<String>, [input, output]: [PathBuf; 2]) -> Self {
        os::limit_file_size(LARGEST_FILE);
        Self { words, input, output }
    }

    /// Gives their paths.
    pub fn save_libraries(&self, libraries: &[Vec<u32>]) -> anyhow::Result<Vec<String>> {
        let save = |(words, number): (&Vec<u32>, u32)| {
            let path = self.input.with_file_name(format!("library-{number}.spv"));
            files::write(&path, bytes_from_words(words)).map(|()| path.display().to_string())
        };
        libraries.iter().zip(1..).map(save).collect()
    }

    pub fn translate(
        &self,
        module: &[u32],
        arguments: &[String],
        prints_stack: bool,
    ) -> anyhow::Result<Response> {
        self.convert(&bytes_from_words(module), arguments, prints_stack)
    }

    pub fn convert(
        &self,
        input: &[u8],
        arguments: &[String],
        prints_stack: bool,
    ) -> anyhow::Result<Response> {
        let response = self.run(input, arguments, prints_stack);
        // A tool that fills the disk with its output must not pass for the victim of a full disk.
        let _ = fs::remove_file(&self.output).or_else(|_| fs::remove_dir_all(&self.output));
        response
    }

    fn run(
        &self,
        input: &[u8],
        arguments: &[String],
        prints_stack: bool,
    ) -> anyhow::Result<Response> {
        fs::write(&self.input, input)
            .with_context(|| format!("cannot write {}", self.input.display()))?;
        let (program, rest) = self.words.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        if prints_stack {
            let printer = self.input.with_file_name(STACK_PRINTER);
            fs::write(&printer, STACK_PRINTER_BYTES)?;
            command.env(
                PRELOAD,
                env::join_paths(
                    env::var_os(PRELOAD).iter().flat_map(env::split_paths).chain([printer]),
                )?,
            );
        }
        let status = command.args(rest).args(arguments).status().with_context(|| {
            format!("cannot run {program}: check that it is a program, or a script with a #! line")
        })?;
        os::kill_descendants();
        let relayed = status.code().map(|code| code - SHELL_SIGNAL_BASE);
        Ok(match status.signal().or(relayed.filter(|signal| CRASH_SIGNALS.contains(signal))) {
            Some(signal) => Response::Crashed(os::killed_by(signal)),
            None if status.success() => Response::Translated(self.written()?),
            None => Response::Refused(os::ending(status)),
        })
    }

    fn written(&self) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.output.is_file() {
            (File::open(&self.output)
                .and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)))
            .context("cannot read what the tool wrote")?;
        }
        Ok(bytes)
    }
}

/// The words of a `cmd:` target, with [`OURS`] in its variables.
pub(super) fn recorded_words(target: &TargetInfo) -> Option<Vec<String>> {
    let command = target.selector.strip_prefix("cmd:")?;
    let mark = |text: &str, rest| text.replace(&format!("${rest}"), &format!("{OURS}{rest}"));
    shlex::split(&mark(&mark(command, "{"), "HOME"))
}

pub(super) fn repro_command(target: &TargetInfo, _: &Case, folder: &str) -> Option<String> {
    let folder = folder.replace('$', OURS);
    let fill = |word: &String| {
        let filled = (word.replace(INPUT, &format!("{folder}reduced.spv")))
            .replace(OUTPUT, &format!("{folder}wrong.spv"));
        let pieces = secrets::split_lookalikes(&filled).into_iter();
        pieces.map(|piece| shell_word(&piece.replace(OURS, "$"))).collect::<String>()
    };
    Some(recorded_words(target)?.iter().map(fill).collect::<Vec<_>>().join(" "))
}
