//! The harness's end of a worker: starting it, waiting for it, and ending it.

use super::{
    Backend, Capture, Description, DriverOptions, Exchange, Task,
    messages::{self, Tail},
    os,
    protocol::{self, Answer, Fallible, Start},
    starvation::Starvation,
};
use crate::{api::Api, environment::Variables, secrets};
use anyhow::{Context, anyhow, bail};
use assay_oracle::{
    interruption::{Interrupted, is_interrupted},
    target::{Reply, Response},
};
use rustix::event::PollFlags;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    env,
    fs::File,
    io::{self, ErrorKind, PipeReader, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::symlink, net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// Unlike our path, this stays good when the file is replaced during a run.
const OWN_PROGRAM: &str = "/proc/self/exe";

const NO_SCRATCH: &str = "cannot make a temporary folder: set TMPDIR to one with room";

const START_TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a worker has to clear up before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// How often a wait looks up for an interrupt.
const TICK: Duration = Duration::from_millis(100);
/// What a pipe holds, so that one read empties it.
const CHUNK_BYTES: usize = 64 << 10;

/// All that it takes to start a worker.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub backend: Backend,
    pub variables: Variables,
    /// Where it runs, if not where we do.
    pub folder: Option<PathBuf>,
    /// The words before its command.
    pub launcher: Vec<String>,
}

impl Recipe {
    fn plain(backend: Backend, variables: Variables) -> Self {
        Self { backend, variables, folder: None, launcher: Vec::new() }
    }

    /// What starts the worker, but for its arguments.
    fn command(&self) -> Command {
        let Some((launcher, arguments)) = self.launcher.split_first() else {
            let mut command = Command::new(OWN_PROGRAM);
            command.arg0("spirv-assay");
            return command;
        };
        // A launcher's `/proc/self` is its own, and it may be shut out of ours.
        let program = (env::current_exe().ok().filter(|path| path.exists()))
            .unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into());
        let mut command = Command::new(launcher);
        command.args(arguments).arg(program);
        command
    }
}

pub(crate) struct Worker {
    /// `None` once it has been reaped.
    id: Option<u32>,
    channel: UnixStream,
    /// `None` once every writer has gone.
    output: Option<PipeReader>,
    exchange: File,
    scratch: TempDir,
    chunk: Vec<u8>,
    printed: Tail,
    /// Of the last job.
    pub capture: Option<Capture>,
    cpu_counted: Duration,
    jobs: u64,
    started: Instant,
}

/// What came of sending a message.
enum Heard<T> {
    Answer(T),
    Death,
    Silence,
}

pub(crate) fn list_devices(api: Api, variables: Variables) -> anyhow::Result<Vec<String>> {
    let recipe = Recipe::plain(Backend::ListDevices(api), variables);
    Worker::spawn(&recipe)?.greet(&recipe)
}

/// What a program prints.
pub(crate) fn output_of(words: Vec<String>, variables: Variables) -> anyhow::Result<String> {
    let recipe = Recipe::plain(Backend::Command(words), variables);
    let task = Task::Translate {
        words: Vec::new(),
        libraries: Vec::new(),
        arguments: Vec::new(),
        prints_stack: false,
    };
    Ok(Worker::start(&recipe)?.0.perform(&task, &[], START_TIME_LIMIT)?.stderr)
}

impl Worker {
    pub fn start(recipe: &Recipe) -> anyhow::Result<(Self, Description)> {
        let mut worker = Self::spawn(recipe)?;
        let description = worker.greet(recipe)?;
        Ok((worker, description))
    }

    fn spawn(recipe: &Recipe) -> anyhow::Result<Self> {
        let scratch = TempDir::with_prefix("spirv-assay-").context(NO_SCRATCH)?;
        let (channel, their_channel) = UnixStream::pair()?;
        let (output, their_output) = io::pipe()?;
        let exchange = os::memory_file()?;
        let mut command = recipe.command();
        command.arg("worker").process_group(0);
        // PoCL leaves files behind even with its cache off.
        command.env("POCL_CACHE_DIR", scratch.path()).envs(&recipe.variables);
        if let Backend::Driver(DriverOptions {
            api: Api::OpenCl, manifest: Some(manifest), ..
        }) = &recipe.backend
        {
            // The Khronos loader takes only a folder, and loads `OCL_ICD_FILENAMES` besides.
            symlink(manifest, scratch.path().join("runtime.icd")).context(NO_SCRATCH)?;
            command.env("OCL_ICD_VENDORS", scratch.path()).env_remove("OCL_ICD_FILENAMES");
        }
        command
            .stdin(OwnedFd::from(their_channel))
            .stdout(exchange.try_clone()?)
            .stderr(their_output);
        if let Some(folder) = &recipe.folder {
            command.current_dir(folder);
        }
        channel.set_nonblocking(true)?;
        Ok(Self {
            id: Some(command.spawn().context("cannot start a worker process")?.id()),
            channel,
            output: Some(output),
            exchange,
            scratch,
            chunk: vec![0; CHUNK_BYTES],
            printed: Tail::default(),
            capture: None,
            cpu_counted: Duration::ZERO,
            jobs: 0,
            started: Instant::now(),
        })
    }

    fn greet<T: DeserializeOwned>(&mut self, recipe: &Recipe) -> anyhow::Result<T> {
        let start = Start { backend: recipe.backend.clone(), scratch: self.scratch.path().into() };
        let trouble = match self.call(&start, START_TIME_LIMIT)? {
            Heard::Answer(answer) => return Ok(answer),
            Heard::Death => format!("died as it started ({})", os::ending(self.end().0)),
            Heard::Silence => format!("did not start within {START_TIME_LIMIT:?}"),
        };
        let suspect = match recipe.launcher.is_empty() {
            true => "how the driver is installed",
            false => "the launcher, and how the driver is installed",
        };
        bail!("its worker {trouble}: check {suspect}{}", self.postscript())
    }

    pub fn is_alive(&self) -> bool {
        self.id.is_some_and(|id| !os::has_ended(id))
    }

    pub fn started(&self) -> Instant {
        self.started
    }

    pub fn jobs(&self) -> u64 {
        self.jobs
    }

    /// After a crash or a timeout the worker is no longer alive.
    pub fn perform(
        &mut self,
        task: &Task,
        buffers: &[Vec<u8>],
        limit: Duration,
    ) -> anyhow::Result<Reply> {
        self.jobs += 1;
        let exchange = Exchange::new(&self.exchange, buffers.iter().map(Vec::len));
        for (index, bytes) in buffers.iter().enumerate() {
            exchange.write(index, bytes).context("cannot pass the buffers to the worker")?;
        }
        let (response, cpu_so_far) = match self.call(task, limit)? {
            Heard::Answer(Answer { response, capture, cpu }) => {
                self.capture = capture;
                (response, cpu)
            }
            Heard::Silence => (Response::TimedOut, self.end().1),
            Heard::Death => {
                let (status, cpu) = self.end();
                (Response::Crashed(os::ending(status)), cpu)
            }
        };
        let stderr = self.take_printed();
        let response = match response {
            Response::Crashed(ending) => messages::crash(&ending, &stderr),
            Response::Ran(mut resources) => {
                let exchange = Exchange::new(&self.exchange, buffers.iter().map(Vec::len));
                let after = (buffers.iter().enumerate())
                    .map(|(index, before)| exchange.read_to_vec(index, before.len()));
                resources.buffers = after.collect::<io::Result<_>>()?;
                Response::Ran(resources)
            }
            other => other,
        };
        let cpu = cpu_so_far.saturating_sub(std::mem::replace(&mut self.cpu_counted, cpu_so_far));
        Ok(Reply::new(response, stderr, cpu))
    }

    /// Sends, receives and drains the output in one loop, so that none of them can block another.
    fn call<T: DeserializeOwned>(
        &mut self,
        message: &impl Serialize,
        limit: Duration,
    ) -> anyhow::Result<Heard<T>> {
        let outgoing = protocol::frame(message)?;
        let (mut unsent, mut incoming) = (&outgoing[..], Vec::new());
        let (mut waited, mut starvation) = (Duration::ZERO, Starvation::new());
        loop {
            if is_interrupted() {
                bail!(Interrupted);
            }
            let before = Instant::now();
            let events = if unsent.is_empty() { PollFlags::IN } else { PollFlags::OUT };
            let is_ready = self.wait(Some(events), TICK.min(limit));
            let is_open = match is_ready {
                true => self.transfer(&mut unsent, &mut incoming),
                // A child of the compiler may hold the socket open after the worker has died.
                false => self.is_alive(),
            };
            if let Some(bytes) = protocol::unframe(&incoming) {
                self.wait(None, Duration::ZERO);
                let answer: Fallible<T> = postcard::from_bytes(bytes)?;
                return answer.map(Heard::Answer).map_err(|why| anyhow!(why + &self.postscript()));
            }
            // A turn can only be long if we were suspended, which is not the compiler's doing.
            waited += before.elapsed().min(10 * TICK);
            waited =
                waited.saturating_sub(self.id.map(|id| starvation.lost_by(id)).unwrap_or_default());
            match (is_open, waited >= limit) {
                (false, _) => return Ok(Heard::Death),
                (true, true) => return Ok(Heard::Silence),
                (true, false) => {}
            }
        }
    }

    /// Takes in what the worker prints, and says whether the channel is ready for these events.
    fn wait(&mut self, events: Option<PollFlags>, timeout: Duration) -> bool {
        let channel = events.map(|events| (self.channel.as_fd(), events));
        let output = self.output.as_ref().map(|output| (output.as_fd(), PollFlags::IN));
        let [is_ready, has_printed] = os::poll([channel, output], Some(timeout));
        if let (true, Some(output)) = (has_printed, &mut self.output) {
            match output.read(&mut self.chunk) {
                Ok(0) => self.output = None,
                Ok(count) => self.printed.push(&self.chunk[..count]),
                Err(_) => {}
            }
        }
        is_ready
    }

    /// Moves some bytes, and says whether the channel is still open.
    fn transfer(&mut self, unsent: &mut &[u8], incoming: &mut Vec<u8>) -> bool {
        let moved = if unsent.is_empty() {
            let count = self.channel.read(&mut self.chunk);
            count.inspect(|&count| incoming.extend_from_slice(&self.chunk[..count]))
        } else {
            self.channel.write(unsent).inspect(|&count| *unsent = &unsent[count..])
        };
        match moved {
            Ok(count) => count > 0,
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }

    /// The scratch folder's name differs from run to run, and must not get into a finding.
    fn take_printed(&mut self) -> String {
        let scratch = secrets::conceal(&format!("{}/", self.scratch.path().display()));
        self.printed.take().replace(&scratch, "")
    }

    fn postscript(&mut self) -> String {
        match messages::end_of(&self.take_printed()).trim() {
            "" => String::new(),
            printed => format!("\n{printed}"),
        }
    }

    /// Gives how the worker ended, and all the CPU time that it spent.
    pub fn end(&mut self) -> (ExitStatus, Duration) {
        let Some(id) = self.id.take() else { return (ExitStatus::default(), self.cpu_counted) };
        let _ = self.channel.shutdown(Shutdown::Both);
        let start = Instant::now();
        while !os::has_ended(id) && start.elapsed() < GRACE {
            self.wait(None, Duration::from_millis(2));
        }
        os::kill_group(id);
        let ending = os::reap(id);
        self.wait(None, Duration::ZERO);
        ending
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
