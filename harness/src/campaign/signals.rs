//! Ctrl-C, SIGTERM and SIGHUP, which ask a run to stop and write its report.

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    flag,
};
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[derive(Default)]
pub struct Signals {
    received: Arc<AtomicBool>,
    next_is_fatal: Arc<AtomicBool>,
}

impl Signals {
    /// The handlers last as long as the process.
    pub fn listen() -> &'static Self {
        static SIGNALS: OnceLock<Signals> = OnceLock::new();
        SIGNALS.get_or_init(|| {
            let signals = Self::default();
            let fatal = flag::register_conditional_default(SIGINT, signals.next_is_fatal.clone());
            // Under `nohup` the run is meant to outlast its terminal.
            let hang_up = (!assay_targets::is_signal_ignored(SIGHUP)).then_some(SIGHUP);
            let stops = [SIGINT, SIGTERM].into_iter().chain(hang_up);
            let stops = stops.map(|stop| flag::register(stop, signals.received.clone()));
            // Unheard, this would kill us where a write past `ulimit -f` should fail.
            let too_large = flag::register(SIGXFSZ, Arc::default());
            for registered in stops.chain([fatal, too_large]) {
                registered.expect("these signals can be caught");
            }
            signals
        })
    }

    pub fn were_received(&self) -> bool {
        self.received.load(Relaxed)
    }

    /// Lets another Ctrl-C end the process at once. Not from the start, since `timeout` sends two.
    pub fn allow_force(&self) {
        self.next_is_fatal.store(true, Relaxed);
    }
}
