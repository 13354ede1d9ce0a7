//! Work on all threads, except where there is too little of it to pay for starting them.

use std::cell::Cell;

use gfxlink_abi::sort::Sort;
use gfxlink_abi::threads::{self, Grain};

/// Fewer files than this stay on the calling thread, so a JIT's link starts no thread pool.
const FEW_FILES: usize = 8;
/// The same for what takes only a microsecond each, such as kernels.
const FEW_SMALL_ITEMS: usize = 2048;

/// The same for kernels that need their LDS placed.
pub(crate) const FEW_PLACEMENTS: usize = 64;

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the links that `work` does on the calling thread, whatever their size.
pub fn without_threads<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ALONE.set(self.0);
        }
    }
    let _restore = Restore(IS_ALONE.replace(true));
    work()
}

fn are_few(files: usize) -> bool {
    files < FEW_FILES || IS_ALONE.get()
}

/// For files, and items that take about as long.
pub(crate) fn map<'s, T: Sync, U: Send>(
    items: &'s [T],
    work: impl Fn(usize, &'s T) -> U + Sync,
) -> Vec<U> {
    map_if(items.len() >= FEW_FILES, items, work)
}

/// For items that take about a microsecond each.
pub(crate) fn map_small_items<'s, T: Sync, U: Send>(
    items: &'s [T],
    work: impl Fn(usize, &'s T) -> U + Sync,
) -> Vec<U> {
    map_if(items.len() >= FEW_SMALL_ITEMS, items, work)
}

pub(crate) fn map_if<'s, T: Sync, U: Send>(
    is_worth_threads: bool,
    items: &'s [T],
    work: impl Fn(usize, &'s T) -> U + Sync,
) -> Vec<U> {
    if is_worth_threads && !IS_ALONE.get() {
        threads::map(items.len(), Grain::Runs, |index| work(index, &items[index]))
    } else {
        items.iter().enumerate().map(|(index, item)| work(index, item)).collect()
    }
}

pub(crate) fn for_each<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync + Send) {
    if are_few(items.len()) {
        items.into_iter().for_each(work);
    } else {
        threads::consume(items, Grain::Runs, work);
    }
}

/// Runs both jobs: side by side, if the link has this many files.
pub(crate) fn join<A: Send, B: Send>(
    files: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if are_few(files) { (first(), second()) } else { threads::join(first, second) }
}

/// Consumes the items, giving each thread a buffer to reuse.
pub(crate) fn map_with_buffer<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(&mut Vec<u8>, T) -> U + Sync,
) -> Vec<U> {
    if are_few(items.len()) {
        let mut buffer = Vec::new();
        return items.into_iter().map(|item| work(&mut buffer, item)).collect();
    }
    // One queue keeps the threads close to each other in the output, and the buffers few.
    let queue = std::sync::Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let drain = |_| {
        let mut buffer = Vec::new();
        let results = std::iter::from_fn(next).map(|(at, item)| (at, work(&mut buffer, item)));
        results.collect::<Vec<_>>()
    };
    let shares = threads::map(rayon::current_num_threads(), Grain::Items, drain);
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.order_by(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
