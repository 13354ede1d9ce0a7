//! Work on all threads, except where there is too little of it to pay for starting them.

use rayon::prelude::*;

/// Fewer items than this stay on the calling thread, so a JIT's link never starts a thread pool.
const FEW: usize = 8;

pub(crate) fn map<'s, T: Sync, U: Send>(
    items: &'s [T],
    work: impl Fn(usize, &'s T) -> U + Sync,
) -> Vec<U> {
    if items.len() < FEW {
        items.iter().enumerate().map(|(index, item)| work(index, item)).collect()
    } else {
        items.par_iter().enumerate().map(|(index, item)| work(index, item)).collect()
    }
}

/// Runs both jobs: side by side, if the link has this many files.
pub(crate) fn join<A: Send, B: Send>(
    files: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if files < FEW { (first(), second()) } else { rayon::join(first, second) }
}

/// Consumes the items, giving each thread a buffer to reuse.
pub(crate) fn map_with_buffer<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(&mut Vec<u8>, T) -> U + Sync,
) -> Vec<U> {
    if items.len() < FEW {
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
    let threads = 0..rayon::current_num_threads();
    let mut results: Vec<_> =
        threads.into_par_iter().with_max_len(1).flat_map_iter(drain).collect();
    results.sort_unstable_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
