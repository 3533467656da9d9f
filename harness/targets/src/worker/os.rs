//! The calls to Linux that the standard library lacks. `libc` serves where `rustix` has no call.

#![expect(unsafe_code, reason = "the boundary to the processes that drivers run in")]

use super::stack_printer;
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    fs::{MemfdFlags, memfd_create},
    process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions},
    stdio,
    time::{ClockId, clock_gettime},
};
use std::{
    fs::{self, File},
    io, mem,
    os::{fd::BorrowedFd, unix::process::ExitStatusExt},
    process::ExitStatus,
    ptr,
    time::Duration,
};

pub(crate) fn killed_by(signal: i32) -> String {
    match signal_hook::low_level::signal_name(signal) {
        Some(name) => format!("killed by {name}"),
        None => format!("killed by signal {signal}"),
    }
}

pub(crate) fn ending(status: ExitStatus) -> String {
    let exited = || format!("exit status {}", status.code().unwrap_or_default());
    status.signal().map_or_else(exited, killed_by)
}

/// The shared library that holds this address.
#[cfg(any(feature = "opencl", feature = "vulkan"))]
pub(crate) fn library_at(address: *const std::ffi::c_void) -> Option<String> {
    // SAFETY: `dladdr` only compares the address, and on success gives a string that lives as long
    // as the library, which is never unloaded.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        std::ffi::CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned()
    };
    Some(fs::canonicalize(&path).map_or(path, |real| real.display().to_string()))
}

/// What the dynamic loader says of a library, if it cannot load it.
#[cfg(feature = "opencl")]
pub(crate) fn load_error(library: &str) -> Option<String> {
    let name = std::ffi::CString::new(library).ok()?;
    // SAFETY: the library is the driver that this worker was started to load, and a failure leaves a
    // message that lasts until the next call.
    unsafe {
        let has_failed = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY).is_null();
        let message = libc::dlerror();
        (has_failed && !message.is_null())
            .then(|| std::ffi::CStr::from_ptr(message).to_string_lossy().into_owned())
    }
}

pub(super) fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"spirv-assay", MemfdFlags::CLOEXEC)?.into())
}

/// Waits for any of these events, or for a hang-up, and says where something happened.
pub(super) fn poll<const N: usize>(
    watched: [Option<(BorrowedFd, PollFlags)>; N],
    timeout: Option<Duration>,
) -> [bool; N] {
    let present = watched.iter().flatten();
    let mut list: Vec<_> = present.map(|(fd, events)| PollFd::new(fd, *events)).collect();
    let timeout = timeout.and_then(|time| Timespec::try_from(time).ok());
    // A failure, such as an interrupt, leaves no events.
    _ = rustix::event::poll(&mut list, timeout.as_ref());
    let mut happened = list.iter().map(|each| !each.revents().is_empty());
    watched.map(|each| each.is_some() && happened.next() == Some(true))
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// Whether a child has ended. It is left unreaped, so that its id cannot be reused.
pub(super) fn has_ended(child: u32) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    pid(child).is_none_or(|child| !matches!(process::waitid(WaitId::Pid(child), options), Ok(None)))
}

/// Kills the process group that this process leads.
pub(super) fn kill_group(leader: u32) {
    if let Some(leader) = pid(leader) {
        _ = process::kill_process_group(leader, Signal::KILL);
    }
}

/// Waits for a child, and gives how it ended and the CPU time that it and its own children spent.
pub(super) fn reap(child: u32) -> (ExitStatus, Duration) {
    let mut status = 0;
    // SAFETY: both pointers are to live values, for which zero is valid.
    let usage = unsafe {
        let mut usage = mem::zeroed();
        while libc::wait4(child as libc::pid_t, &mut status, 0, &mut usage) == -1
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        usage
    };
    (ExitStatus::from_raw(status), spent(&usage))
}

/// The CPU time of all our threads, and of the children that have been reaped.
pub(super) fn cpu_time() -> Duration {
    // SAFETY: the pointer is to a live value, for which zero is valid.
    let of_children = unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    own_cpu_time() + spent(&of_children)
}

/// The CPU time of this process, without its workers.
pub fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// That of the calling thread alone.
pub(crate) fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn spent(usage: &libc::rusage) -> Duration {
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    time(usage.ru_utime) + time(usage.ru_stime)
}

/// Frees standard input and output for the compiler, turns core dumps off, and makes this process
/// the parent of any descendant that is orphaned.
pub(super) fn become_worker() -> io::Result<()> {
    stdio::dup2_stdin(File::open("/dev/null")?)?;
    stdio::dup2_stdout(io::stderr())?;
    set_limit(Resource::Core, 0);
    _ = process::set_child_subreaper(Some(process::getpid()));
    _ = rustix::thread::set_name(c"assay-worker");
    Ok(())
}

/// Makes a crash print the stack before it ends the process.
pub(super) fn print_stack_on_crash() {
    const STACK_BYTES: usize = 256 << 10;
    stack_printer::prepare();
    let spare = vec![0u8; STACK_BYTES].leak().as_mut_ptr();
    // SAFETY: the spare stack is never freed, and zero is valid for the rest of the action.
    unsafe {
        libc::sigaltstack(
            &libc::stack_t { ss_sp: spare.cast(), ss_flags: 0, ss_size: STACK_BYTES },
            ptr::null_mut(),
        );
        let (sa_sigaction, sa_flags) =
            (stack_printer::print_and_die as *const () as usize, libc::SA_ONSTACK);
        for signal in stack_printer::FATAL_SIGNALS {
            libc::sigaction(
                signal,
                &libc::sigaction { sa_sigaction, sa_flags, ..mem::zeroed() },
                ptr::null_mut(),
            );
        }
    }
}

/// It fails only if a lower limit is in force.
fn set_limit(resource: Resource, most: u64) {
    _ = process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
}

pub(crate) fn limit_file_size(bytes: u64) {
    set_limit(Resource::Fsize, bytes);
}

pub(crate) fn file_size_limit() -> u64 {
    process::getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

pub(super) fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Gives what this process writes to its standard output meanwhile. That goes to the log too.
#[cfg(feature = "opencl")]
pub(crate) fn overhear<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    use io::{Read, Seek, Write};
    /// Far more than the oracle follows.
    const MOST_BYTES: u64 = 16 << 20;
    let (mut file, mut heard) = (memory_file()?, Vec::new());
    flush_c_streams();
    stdio::dup2_stdout(&file)?;
    let result = work();
    flush_c_streams();
    stdio::dup2_stdout(io::stderr())?;
    file.rewind()?;
    file.take(MOST_BYTES).read_to_end(&mut heard)?;
    io::stderr().write_all(&heard)?;
    Ok((result, heard))
}

/// Kills and reaps all that this worker started, even what has left its process group: killing a
/// child makes us the parent of its children.
pub(crate) fn kill_descendants() {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Err(_) => return,
            Ok(None) => {}
            Ok(Some(_)) => continue,
        }
        let mut killed = children();
        // An unreaped child's id is still its own.
        killed.retain(|&child| {
            pid(child).is_some_and(|child| process::kill_process(child, Signal::KILL).is_ok())
        });
        if killed.is_empty() {
            return;
        }
        killed.into_iter().for_each(|child| _ = reap(child));
    }
}

fn children() -> Vec<u32> {
    processes_with(PARENT, std::process::id()).collect()
}

pub(super) fn process_group(leader: u32) -> impl Iterator<Item = u32> {
    processes_with(GROUP, leader)
}

/// Fields of `/proc/ID/stat`, counted from the one after the name, which may hold anything.
const PARENT: usize = 1;
const GROUP: usize = 2;

fn processes_with(field: usize, value: u32) -> impl Iterator<Item = u32> {
    let read = move |process: u32| -> Option<u32> {
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        String::from_utf8_lossy(&stat)
            .rsplit_once(')')?
            .1
            .split_whitespace()
            .nth(field)?
            .parse()
            .ok()
    };
    numbered_entries("/proc").filter(move |&process| read(process) == Some(value))
}

pub(super) fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub fn is_signal_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}
