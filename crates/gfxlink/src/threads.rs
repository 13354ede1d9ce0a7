//! The threads of a link.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxlink_linker::FEW_FILES;

use crate::failure::{Failure, Outcome};

/// Starts the thread pool, unless it runs already or the link is too small to need it.
pub(super) fn start(asked: Option<NonZero<usize>>, files: usize) -> Outcome {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if files < FEW_FILES && asked.is_none() || STARTED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let count = asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(count).start_handler(move |at| pin(at, count));
    pool.build_global().map_err(|error| {
        Failure::Error(format!(
            "cannot start {count} threads: {error}\nhelp: ask for fewer with --threads"
        ))
    })
}

/// Runs a link on a thread of the pool, so that its serial steps find their data in that core's cache.
pub(super) fn run<T: Send>(files: usize, link: impl FnOnce() -> T + Send) -> T {
    if files < FEW_FILES { link() } else { rayon::scope(|_| link()) }
}

/// With a thread for every core, each gets its own. A link is over before some schedulers, those
/// of virtual machines above all, have moved its threads apart.
#[cfg(target_os = "linux")]
fn pin(thread: usize, threads: usize) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    if cores.len() == threads {
        let mut own = CpuSet::new();
        own.set(cores[thread]);
        // Only for speed.
        let _ = sched_setaffinity(None, &own);
    }
}

#[cfg(not(target_os = "linux"))]
fn pin(_: usize, _: usize) {}
