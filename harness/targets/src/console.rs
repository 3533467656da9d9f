//! Writing to the standard streams. `println!` panics when its reader has gone; these do not.

use crate::secrets;
use anyhow::Context;
use std::io::{self, ErrorKind, Write};

/// Writes a command's product, such as a table or a source file, to standard output. A reader that
/// has seen enough, as `head` has, is no error.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Tells the user a line on standard output. The work goes on whether or not anyone listens.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", printable(line.as_ref()));
}

/// Like [`say`], on standard error. An error may quote what a config expanded to, and CI keeps its logs.
pub fn complain(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", printable(&secrets::conceal_values(line.as_ref())));
}

/// Spells out the control characters, bar newline and tab, that a name or a driver's message may hold.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\u{fffe}' | '\u{ffff}' => shown.extend(character.escape_unicode()),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}
