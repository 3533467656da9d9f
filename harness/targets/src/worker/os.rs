//! The calls to Linux that the standard library lacks.

#![expect(unsafe_code, reason = "the boundary to the processes that drivers run in")]

use std::{
    ffi::{CStr, c_void},
    fs::{self, File},
    io, mem,
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd},
        unix::process::ExitStatusExt,
    },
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
pub(crate) fn library_at(address: *const c_void) -> Option<String> {
    // SAFETY: `dladdr` only compares the address, and on success gives a string that lives as long
    // as the library, which is never unloaded.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned()
    };
    Some(fs::canonicalize(&path).map_or(path, |real| real.display().to_string()))
}

pub(super) fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back is new and ours.
    unsafe {
        match libc::memfd_create(c"spirv-assay".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Waits for any of these events, or for a hang-up, and says where something happened.
pub(super) fn poll<const N: usize>(
    watched: [Option<(BorrowedFd, i16)>; N],
    timeout: Option<Duration>,
) -> [bool; N] {
    let mut list = watched.map(|each| {
        let (fd, events) = each.map_or((-1, 0), |(fd, events)| (fd.as_raw_fd(), events));
        libc::pollfd { fd, events, revents: 0 }
    });
    let milliseconds = timeout.map_or(-1, |time| time.as_millis().try_into().unwrap_or(i32::MAX));
    // SAFETY: the list is as long as stated. A failure leaves `revents` at 0.
    unsafe { libc::poll(list.as_mut_ptr(), N as libc::nfds_t, milliseconds) };
    list.map(|each| each.revents != 0)
}

/// Whether a child has ended. It is left unreaped, so that its id cannot be reused.
pub(super) fn has_ended(child: u32) -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: `waitid` fills the structure, or leaves it zero while the child runs.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::waitid(libc::P_PID, child, &mut info, flags) != 0 || info.si_pid() != 0
    }
}

/// Kills the process group that this process leads.
pub(super) fn kill_group(leader: u32) {
    // SAFETY: no memory is involved.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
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
    own_cpu_time() + cpu_time_of(libc::RUSAGE_CHILDREN)
}

/// The CPU time of this process, without its workers.
pub fn own_cpu_time() -> Duration {
    cpu_time_of(libc::RUSAGE_SELF)
}

/// That of the calling thread alone.
pub fn thread_cpu_time() -> Duration {
    cpu_time_of(libc::RUSAGE_THREAD)
}

fn cpu_time_of(who: i32) -> Duration {
    // SAFETY: the pointer is to a live value, for which zero is valid.
    spent(&unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    })
}

fn spent(usage: &libc::rusage) -> Duration {
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    time(usage.ru_utime) + time(usage.ru_stime)
}

/// Frees standard input and output for the compiler, turns core dumps off, and makes this process
/// the parent of any descendant that is orphaned.
pub(super) fn become_worker() -> io::Result<()> {
    let nothing = File::open("/dev/null")?;
    // SAFETY: the descriptors are open, no other thread runs yet, and the limit outlives its call.
    unsafe {
        if libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) == -1
            || libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) == -1
        {
            return Err(io::Error::last_os_error());
        }
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
        libc::prctl(libc::PR_SET_NAME, c"assay-worker".as_ptr());
    }
    Ok(())
}

/// Makes a crash print the stack before it ends the process.
pub(super) fn print_stack_on_crash() {
    const STACK_BYTES: usize = 256 << 10;
    extern "C" fn handle(signal: i32) {
        let mut frames = [ptr::null_mut(); 32];
        // SAFETY: the array is as long as stated. Neither call allocates once the unwinder is loaded,
        // and the handler has been reset, so the signal is fatal this time.
        unsafe {
            let count = libc::backtrace(frames.as_mut_ptr(), frames.len() as i32);
            libc::backtrace_symbols_fd(frames.as_ptr(), count, libc::STDERR_FILENO);
            libc::raise(signal);
        }
    }
    let spare = vec![0u8; STACK_BYTES].leak().as_mut_ptr();
    // SAFETY: the spare stack is never freed, and zero is valid for the rest of the action.
    unsafe {
        libc::backtrace([ptr::null_mut()].as_mut_ptr(), 1);
        libc::sigaltstack(
            &libc::stack_t { ss_sp: spare.cast(), ss_flags: 0, ss_size: STACK_BYTES },
            ptr::null_mut(),
        );
        let (sa_sigaction, sa_flags) =
            (handle as *const () as usize, libc::SA_ONSTACK | libc::SA_RESETHAND);
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT] {
            libc::sigaction(
                signal,
                &libc::sigaction { sa_sigaction, sa_flags, ..mem::zeroed() },
                ptr::null_mut(),
            );
        }
    }
}

pub(crate) fn limit_file_size(bytes: u64) {
    // SAFETY: the limit outlives the call, which fails only if a lower one is in force.
    unsafe {
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes })
    };
}

pub(crate) fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

pub(super) fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Kills and reaps all that this worker started, even what has left its process group: killing a
/// child makes us the parent of its children.
pub(crate) fn kill_descendants() {
    loop {
        // SAFETY: a null status is allowed.
        match unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG) } {
            -1 => return,
            0 => {}
            _ => continue,
        }
        let mut killed = children();
        // SAFETY: no memory is involved, and an unreaped child's id is still its own.
        killed.retain(|&child| unsafe { libc::kill(child as libc::pid_t, libc::SIGKILL) } == 0);
        if killed.is_empty() {
            return;
        }
        killed.into_iter().for_each(|child| _ = reap(child));
    }
}

fn children() -> Vec<u32> {
    let parent_of = |process: u32| -> Option<u32> {
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        // The state and then the parent follow the name, which may hold anything.
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    (fs::read_dir("/proc").into_iter().flatten())
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&process| parent_of(process) == Some(std::process::id()))
        .collect()
}

pub fn is_signal_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}
