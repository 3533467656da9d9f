//! Catching the panics of a compiler that runs in this process.

use assay_oracle::target::{Reply, Response};
use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
    time::Duration,
};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static LAST_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

pub struct Panic {
    message: String,
    /// Unknown if the process has set another hook since ours.
    place: Option<String>,
}

/// The process's panic hook does not hear of a panic in `call`. The usual one would print it for
/// each candidate of a reduction, and libFuzzer's would abort.
pub fn catch<T>(call: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match IS_CATCHING.get() {
            true => LAST_PLACE.set(panic.location().map(ToString::to_string)),
            false => earlier(panic),
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(was_catching);
    let place = LAST_PLACE.take();
    outcome.map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Panic { message: message.to_owned(), place }
    })
}

/// The place is only printed, so that a finding keeps its id when the code moves.
impl From<Panic> for Reply {
    fn from(Panic { message, place }: Panic) -> Self {
        let printed = place.map(|place| format!("panicked at {place}:\n{message}\n"));
        let crash = Response::Crashed(format!("panic: {}", message.lines().next().unwrap_or("")));
        Self::new(crash, printed.unwrap_or_default(), Duration::ZERO)
    }
}
