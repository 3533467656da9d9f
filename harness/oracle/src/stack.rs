//! The stack that a worker prints as it crashes.

use regex::Regex;
use std::sync::LazyLock;

/// The signal handler and the C library's way into it, which say nothing of the crash.
const HANDLER_FRAMES: usize = 2;
/// So many frames tell one crash from another. Those further out vary with the program.
const TOP_FRAMES: usize = 4;

/// A line of `backtrace_symbols_fd`. Code that belongs to no file has only an address.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(.+\(\w*[+-]0x[0-9a-f]+\))? ?\[0x[0-9a-f]+\]$").expect("the pattern is valid")
});

/// Files and offsets. They hold for one build of a compiler, so they are no part of an id or a baseline.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stack(Vec<String>);

impl Stack {
    /// Each as a file and an offset, from the signal handler outwards.
    pub fn frames(&self) -> &[String] {
        &self.0
    }

    /// The frames that say where it crashed, without their folders. A crash in the C library may
    /// have come through any depth of handlers for fatal errors, so it keeps them all.
    pub fn top(&self) -> Vec<String> {
        let bare = |frame: &String| frame.rsplit('/').next().unwrap_or(frame).to_owned();
        // A compiler's own handler, which raises the signal again, was entered the same way as ours.
        let way_in = &self.0[HANDLER_FRAMES - 1];
        let crashed = self.0.rsplit(|frame| frame == way_in).next().unwrap_or_default();
        let mut frames: Vec<_> = crashed.iter().map(bare).collect();
        if !frames.first().is_some_and(|first| first.starts_with("libc.so")) {
            frames.truncate(TOP_FRAMES);
        }
        frames
    }

    /// `None` also if the stack runs through generated code, where unrelated crashes look alike.
    pub(crate) fn within(printed: &str) -> Option<Self> {
        let places = FRAME.captures_iter(printed).map(|frame| Some(frame.get(1)?.as_str().into()));
        let places: Vec<_> = places.collect::<Option<_>>()?;
        (places.len() > HANDLER_FRAMES).then_some(Self(places))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn below_handler(frames: &str) -> Option<Stack> {
        Stack::within(&format!("noise\nassay(+0x7b)[0x557b]\nlibc.so.6(+0x3c)[0x7f3c]\n{frames}"))
    }

    #[test]
    fn a_stack_is_the_same_wherever_its_library_was_loaded() {
        let first = below_handler("/my drivers/a.so(+0x2a)[0x7f002a]\na.so(build+0x8)[0x7f0108]\n");
        let moved = below_handler("/my drivers/a.so(+0x2a)[0x7e002a]\na.so(build+0x8)[0x7e0108]\n");
        let other = below_handler("/my drivers/a.so(+0x2b)[0x7f002b]\na.so(build+0x8)[0x7f0108]\n");
        assert!(first.is_some() && other.is_some());
        assert_eq!(first, moved);
        assert_ne!(first, other);
    }

    #[test]
    fn the_top_of_a_stack_leaves_out_its_callers_unless_it_aborted() {
        let inner = "/lib/a.so(+0x2a)[0x7f002a]\n".repeat(TOP_FRAMES);
        let top = |first: &str, caller: &str| {
            below_handler(&format!("{first}{inner}a.so(+0x{caller})[0x7f01]\n")).unwrap().top()
        };
        assert_eq!(top("", "1"), ["a.so(+0x2a)"; TOP_FRAMES]);
        let abort = "/lib/libc.so.6(abort+0x10)[0x7f10]\n";
        assert_ne!(top(abort, "1"), top(abort, "2"));
    }

    #[test]
    fn the_top_of_a_stack_is_below_the_compilers_own_handler() {
        let handler =
            "libc.so.6(syscall+0x19)[0x7f19]\na.so(+0x5)[0x7f05]\nlibc.so.6(+0x3c)[0x7f3c]\n";
        let stack = below_handler(&format!("{handler}a.so(+0x2a)[0x7f002a]\n")).unwrap();
        assert_eq!(stack.top(), ["a.so(+0x2a)"]);
    }

    #[test]
    fn a_crash_in_generated_code_has_no_stack() {
        assert_eq!(below_handler("libc.so.6(memcpy+0x10)[0x7f10]\n[0x7f0e4a]\n"), None);
        assert_eq!(below_handler(""), None);
    }
}
