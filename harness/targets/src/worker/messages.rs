//! What a compiler prints: keeping it, and finding the line that says what went wrong.

use crate::secrets;
use assay_oracle::target::Response;
use regex::Regex;
use std::sync::LazyLock;

/// Enough for a dump of the program after each pass. Only a compiler that floods loses the start of its log.
const KEPT_BYTES: usize = 16 << 20;
/// How a compiler ended is in this much of the end: an assertion, and the stack dump after it.
const TELLING_BYTES: usize = 48 << 10;
const CUT_MARK: &str = "[The log is longer than 16 MiB, and its start is left out.]\n";
/// Held beyond that until secrets are concealed, so that the cut does not leave half of one.
const MARGIN_BYTES: usize = 16 << 10;
const LONGEST_LINE: usize = 300;

/// The lines of assertions, panics and sanitizers, without the program, thread or process before them.
static FATAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"[\w.+-]+:\d+: .*Assertion .* failed.*",
        r"Assertion .*failed.*",
        r"[\w.+-]+:\d+ (?:ABORT|ASSERT).*",
        r"panicked at .*\n?.*",
        r"LLVM ERROR: .*",
        r"UNREACHABLE executed.*",
        r"ACO ERROR.*\n?.*",
        r"NIR validation failed .*",
        r"terminate called .*(?:\n\s*what\(\).*)?",
        r"SUMMARY: \w+Sanitizer.*",
        r"has overflowed its stack",
        r"(?:double free|free\(\)|malloc\(\)|corrupted |munmap_chunk|\*\*\* stack smashing).*",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
});

/// ir3 logs the whole shader, with its complaint after one instruction and then an empty line.
static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^MESA: error:  .*? ((?:[A-Z][a-z]+|failed|invalid|unknown) .*)\nMESA: error: $",
    )
    .expect("the pattern is valid")
});

/// Where a crate was built, which its panics name and which differs between machines.
static CRATE_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/\S*/registry/src/[^/]+/").expect("the pattern is valid"));

#[derive(Default)]
pub(super) struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        if self.0.len() > 2 * KEPT_BYTES {
            self.0.drain(..self.0.len() - KEPT_BYTES - MARGIN_BYTES);
        }
    }

    pub fn take(&mut self) -> String {
        let bytes = std::mem::take(&mut self.0);
        let text =
            secrets::conceal(&CRATE_FOLDER.replace_all(&String::from_utf8_lossy(&bytes), ""));
        match bytes.len() > KEPT_BYTES {
            true => CUT_MARK.to_owned() + last_bytes(&text, KEPT_BYTES),
            false => text,
        }
    }
}

/// The part of a log that says how the compiler ended.
pub(crate) fn end_of(printed: &str) -> &str {
    last_bytes(printed, TELLING_BYTES)
}

fn last_bytes(text: &str, count: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(count))..]
}

/// How a compiler died, with its assertion if it printed one.
pub(super) fn crash(ending: &str, printed: &str) -> Response {
    let annotation = ANNOTATION.captures(printed).and_then(|found| found.get(1));
    Response::Crashed(match annotation.or_else(|| FATAL.find(end_of(printed))) {
        Some(line) => format!("{ending}: {}", one_line(line.as_str())),
        None => ending.to_owned(),
    })
}

/// A compiler that ends with an error has refused, unless that is how it reports a panic or a
/// sanitizer's finding.
pub(crate) fn failure_of_program(ending: &str, printed: &str) -> Response {
    if FATAL.is_match(end_of(printed)) {
        return crash(ending, printed);
    }
    refusal(ending, printed)
}

/// A refusal, with the line in which the compiler says why.
fn refusal(ending: &str, printed: &str) -> Response {
    Response::Refused(match complaint(end_of(printed)) {
        Some(line) => format!("{ending}: {line}"),
        None => ending.to_owned(),
    })
}

/// The first line that speaks of an error, or else of a failure, or else the last. One that ends
/// in a colon only introduces the next.
fn complaint(printed: &str) -> Option<String> {
    let is_place = |line: &str| line.starts_with("In file ");
    let lines: Vec<_> =
        printed.lines().map(str::trim).filter(|line| !line.is_empty() && !is_place(line)).collect();
    let saying = |word| lines.iter().position(|line| line.to_lowercase().contains(word));
    let first = saying("error").or_else(|| saying("fail")).or(lines.len().checked_sub(1))?;
    let length = if lines[first].ends_with(':') { 2 } else { 1 };
    Some(one_line(&lines[first..(first + length).min(lines.len())].join(" ")))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_LINE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_flood_is_kept() {
        let mut tail = Tail::default();
        let flood = vec![b'x'; KEPT_BYTES / 4];
        (0..9).for_each(|_| tail.push(&flood));
        assert!(tail.0.len() <= 2 * KEPT_BYTES);
        tail.push(b"last");
        let kept = tail.take();
        let kept = kept.strip_prefix(CUT_MARK).unwrap();
        assert_eq!((kept.len(), kept.ends_with("xlast")), (KEPT_BYTES, true));
        assert_eq!(tail.take(), "");
    }

    #[test]
    fn the_folder_that_a_crate_was_built_in_is_left_out() {
        let mut tail = Tail::default();
        tail.push(b"panicked at /home/me/.cargo/registry/src/index-1f/naga-31.0.1/src/a.rs:2:6:");
        assert_eq!(tail.take(), "panicked at naga-31.0.1/src/a.rs:2:6:");
    }

    #[test]
    fn a_crash_is_named_by_its_assertion_and_not_by_its_process() {
        let printed =
            "noise\nopt: ../src/fold.cpp:12: int f(): Assertion `w == 32' failed.\n#0 f\n";
        let named = "SIGABRT: fold.cpp:12: int f(): Assertion `w == 32' failed.";
        assert_eq!(crash("SIGABRT", printed), Response::Crashed(named.into()));
    }

    #[test]
    fn a_complaint_is_found_in_the_middle_of_a_logged_shader() {
        let log = |lines: &str| {
            lines.lines().map(|it| format!("MESA: error: {it}\n")).collect::<String>()
        };
        let rest = "    div 32 %9 = iadd %1, %2\n".repeat(TELLING_BYTES / 16) + "}\n\n";
        let start = "decl_function main () (entrypoint)\n\nimpl main {\n";
        let printed =
            log(&format!("{start}    div 1  %4 = u2u1 %3 Unhandled ALU op: u2u1\n\n{rest}"));
        let named = Response::Crashed("SIGSEGV: Unhandled ALU op: u2u1".into());
        assert_eq!(crash("SIGSEGV", &printed), named);
        assert_eq!(
            crash("SIGSEGV", &log(&(start.to_owned() + &rest))),
            Response::Crashed("SIGSEGV".into())
        );
    }

    #[test]
    fn a_heading_is_followed_to_its_reason() {
        let log = "WARNING: slow\nparsing FAILED:\n    In file a.c:3\n    Unhandled opcode\n  88 bytes in\n";
        assert_eq!(complaint(log).unwrap(), "parsing FAILED: Unhandled opcode");
        assert_eq!(complaint("reading\nConstant 7 is missing\n").unwrap(), "Constant 7 is missing");
    }

    #[test]
    fn an_error_says_more_than_the_failure_that_it_led_to() {
        let log = "Failed to build\nJIT session error: Symbols not found: [ f ]\nFailed to run\n";
        assert_eq!(complaint(log).unwrap(), "JIT session error: Symbols not found: [ f ]");
    }

    #[test]
    fn a_panic_is_no_clean_refusal() {
        let panic = "thread 'main' (812) panicked at a.rs:3:1:\nno width\nnote: run with";
        let named = "exit status 101: panicked at a.rs:3:1: no width";
        assert_eq!(failure_of_program("exit status 101", panic), Response::Crashed(named.into()));
        assert_eq!(
            failure_of_program("exit status 1", "reading\nerror: no f64\n  %2 = OpTypeFloat\n"),
            Response::Refused("exit status 1: error: no f64".into())
        );
    }
}
