//! Holding back Ctrl-C and its kin until temporary files are gone.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// A parent that ignores SIGCHLD passes that on, and the system then tells nobody how a child ended.
#[expect(unsafe_code, reason = "the standard library cannot set a signal's action")]
pub(super) fn keep_exit_statuses() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

pub(crate) struct Signals {
    registered: Once,
    /// The signal that has arrived, or 0.
    held: Arc<AtomicUsize>,
    are_free: Arc<AtomicBool>,
}

impl Signals {
    pub(crate) fn new() -> Self {
        Self { registered: Once::new(), held: Arc::default(), are_free: Arc::default() }
    }

    pub(crate) fn hold(&self) {
        self.are_free.store(false, Ordering::SeqCst);
        self.registered.call_once(|| {
            for number in
                [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&number| !is_ignored(number))
            {
                // A signal that cannot be caught ends the process at once, as it would have.
                let _ = flag::register_conditional_default(number, Arc::clone(&self.are_free))
                    .and_then(|_| {
                        flag::register_usize(number, Arc::clone(&self.held), number as usize)
                    });
            }
        });
    }

    pub(crate) fn has_arrived(&self) -> bool {
        self.held.load(Ordering::SeqCst) != 0
    }

    /// Lets a signal take its course.
    pub(crate) fn release(&self) {
        self.are_free.store(true, Ordering::SeqCst);
        if let signal @ 1.. = self.held.load(Ordering::SeqCst) {
            // If this returns, the error of the interrupted work ends the process.
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}

/// Under `nohup`, or in a script's background job, a signal is meant to stay ignored.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
