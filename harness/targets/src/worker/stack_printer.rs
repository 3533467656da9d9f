//! Prints the stack of a crashing process. `build.rs` also builds this file alone, to preload into tools.

#![cfg_attr(preloaded, no_std)]
#![expect(unsafe_code, reason = "a signal handler in a compiler's process")]

use core::{
    ffi::{c_int, c_void},
    ptr,
};

/// SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
pub(crate) const FATAL_SIGNALS: [c_int; 5] = [4, 6, 7, 8, 11];
const STANDARD_ERROR: c_int = 2;

#[link(name = "c")]
unsafe extern "C" {
    fn backtrace(frames: *mut *mut c_void, room: c_int) -> c_int;
    fn backtrace_symbols_fd(frames: *const *mut c_void, count: c_int, file: c_int);
    safe fn raise(signal: c_int) -> c_int;
    fn signal(signal: c_int, handler: Option<extern "C" fn(c_int)>) -> usize;
}

/// Loads the unwinder, which a signal handler may not.
pub(crate) fn prepare() {
    // SAFETY: the array is as long as stated.
    unsafe { backtrace([ptr::null_mut()].as_mut_ptr(), 1) };
}

pub(crate) extern "C" fn print_and_die(number: c_int) {
    let mut frames = [ptr::null_mut(); 32];
    // SAFETY: no handler stands for the default one, and the array is as long as stated. No call
    // allocates once the unwinder is loaded.
    unsafe {
        signal(number, None);
        let count = backtrace(frames.as_mut_ptr(), frames.len() as c_int);
        backtrace_symbols_fd(frames.as_ptr(), count, STANDARD_ERROR);
    }
    raise(number);
}

#[cfg(preloaded)]
mod on_load {
    #[used]
    #[unsafe(link_section = ".init_array")]
    static INSTALL: extern "C" fn() = install;

    extern "C" fn install() {
        super::prepare();
        for number in super::FATAL_SIGNALS {
            // SAFETY: the handler makes only calls that are safe in one.
            unsafe { super::signal(number, Some(super::print_and_die)) };
        }
    }

    #[panic_handler]
    fn never(_: &core::panic::PanicInfo) -> ! {
        loop {}
    }
}
