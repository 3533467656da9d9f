//! Where a compiler crashed, which tells apart crashes that have no telling message.

use crate::name::short_hash;

/// The innermost frame alone is often an accessor, which many bugs hand a null pointer.
const FRAMES: usize = 2;
/// An abort or a bad copy says nothing until its caller is known.
const RUNTIME: [&str; 3] = ["libc.so", "libstdc++.so", "libgcc_s.so"];

/// The innermost frames that are the compiler's own. Like a stack, it holds for one build only.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CrashSite(Vec<String>);

impl CrashSite {
    /// `top` is the top of a stack.
    pub fn of(top: &[String]) -> Option<Self> {
        let own = top.iter().skip_while(|frame| RUNTIME.iter().any(|it| frame.starts_with(it)));
        let frames: Vec<_> = own.take(FRAMES).cloned().collect();
        (!frames.is_empty()).then_some(Self(frames))
    }

    /// Whether it crashed right here, and not in the runtime.
    pub(crate) fn is_top_of(&self, frames: &[String]) -> bool {
        frames.starts_with(&self.0)
    }

    /// The id for a crash here, when one elsewhere has taken `id`.
    pub fn mark(&self, id: &str) -> String {
        format!("{id}-at-{}", short_hash(&self.0.join(" ")))
    }
}
