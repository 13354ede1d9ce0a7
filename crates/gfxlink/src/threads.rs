//! The thread pool. The first call here settles it, and later ones change nothing.

use std::num::NonZero;
use std::sync::Once;

use rayon::ThreadPoolBuilder;

static SETTLED: Once = Once::new();

/// A thread for each core.
pub(crate) fn start() {
    SETTLED.call_once(|| ThreadPoolBuilder::new().build_global().unwrap_or_else(|_| stay()));
}

/// For a link, whose threads start no programs that would inherit their core.
pub(crate) fn start_pinned(asked: Option<NonZero<usize>>) {
    SETTLED.call_once(|| {
        let count =
            asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let pool = ThreadPoolBuilder::new().num_threads(count);
        if count == 1 || pool.start_handler(move |at| pin(at, count)).build_global().is_err() {
            stay();
        }
    });
}

pub(crate) fn start_none() {
    SETTLED.call_once(stay);
}

/// Makes this thread the whole pool. That also serves where the system allows no more threads.
fn stay() {
    std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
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
