//! The threads of a job.
//!
//! In a process of our own they are rayon's global pool. In somebody else's, each job starts and
//! ends its own, so that nothing is left to hang after a `fork`.

use std::num::NonZero;
use std::sync::Once;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::process::{Resource, getrlimit};

use crate::process;

/// The address space that a thread may reserve: its stack, and an arena in each of two allocators.
const SPACE_PER_THREAD: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pinning {
    /// For a link, whose threads start no programs that would inherit their core.
    ToCores,
    None,
}

/// A pool of the job's own, or else the current one.
pub(crate) struct Threads(Option<ThreadPool>);

impl Threads {
    pub(crate) fn start(asked: Option<NonZero<usize>>, pinning: Pinning) -> Self {
        let count = count(asked);
        let pool = ThreadPoolBuilder::new().num_threads(count);
        if !process::is_owned() {
            return Self(pool.build().inspect_err(|_| stay()).ok());
        }
        static GLOBAL: Once = Once::new();
        GLOBAL.call_once(|| {
            let pool = pool.start_handler(move |thread| {
                if pinning == Pinning::ToCores {
                    pin(thread, count);
                }
            });
            if count == 1 || pool.build_global().is_err() {
                stay();
            }
        });
        Self(None)
    }

    /// Runs work that may use the threads.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let (mut work, mut result) = (Some(work), None);
        self.install(&mut || result = work.take().map(|it| it()));
        result.expect("the work runs once")
    }

    /// Not generic, so that rayon's part is compiled once.
    fn install(&self, work: &mut (dyn FnMut() + Send)) {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// One for each core, as far as `ulimit -v` leaves room for them.
fn count(asked: Option<NonZero<usize>>) -> usize {
    let in_environment = || std::env::var("RAYON_NUM_THREADS").ok()?.parse().ok();
    let wanted =
        asked.or_else(in_environment).or_else(|| std::thread::available_parallelism().ok());
    let room = getrlimit(Resource::As).current.map_or(u64::MAX, |bytes| bytes / SPACE_PER_THREAD);
    (wanted.map_or(1, NonZero::get) as u64).min(room).max(1) as usize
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
