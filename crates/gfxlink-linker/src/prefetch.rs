//! Bringing data into the cache before it is used.
//!
//! Every phase comes back to each file long after the cache has lost it. Code that branches on
//! what it reads then waits for one miss after another; in a plain loop, dozens of misses overlap.

use std::hint::black_box;

pub(crate) const CACHE_LINE: usize = 64;
/// More would not stay in the cache, and the processor finds so long a run by itself.
const MOST_LINES: usize = 2048;

#[inline]
pub(crate) fn fetch<T: Copy>(items: &[T]) {
    fetch_with(items, |item| *item);
}

/// For items that cannot be copied: `read` returns any field.
#[inline]
pub(crate) fn fetch_with<T, U>(items: &[T], read: impl Fn(&T) -> U) {
    let lines = items.chunks((CACHE_LINE / size_of::<T>()).max(1)).take(MOST_LINES);
    for line in lines {
        black_box(read(&line[0]));
    }
}

/// Before a copy, which streams within a page but waits for the address of each new one.
#[inline]
pub(crate) fn fetch_pages(bytes: &[u8]) {
    fetch_each(bytes.iter().step_by(4096).take(MOST_LINES).copied());
}

/// Reads items that lie far apart.
#[inline]
pub(crate) fn fetch_each<T>(items: impl Iterator<Item = T>) {
    items.for_each(|item| drop(black_box(item)));
}
