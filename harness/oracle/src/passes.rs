//! The passes that a case asks of an optimiser, each spelled as a flag.

/// What a case that names no pass asks for.
pub const DEFAULT: &str = "-O";

/// A pass without the dashes and the argument of its flag.
pub fn name_of(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name).trim_start_matches('-')
}
