//! A stable sort that is compiled once.
//!
//! The standard one is compiled again for each closure that it is given, which came to a seventh
//! of all machine code in these crates. This one sorts indices, and calls back to compare them.

use std::cmp::Ordering;

/// Sorting, wherever the last nanoseconds do not count.
pub trait Sort<T> {
    /// As [`slice::sort_by_cached_key`].
    fn order_by<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> Sort<T> for [T] {
    fn order_by<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        if self.len() < 2 {
            return;
        }
        let keys: Vec<K> = self.iter().map(key).collect();
        sort(keys.len(), &|a, b| keys[a].cmp(&keys[b]), &mut |a, b| self.swap(a, b));
    }
}

#[inline(never)]
fn sort(
    count: usize,
    compare: &dyn Fn(usize, usize) -> Ordering,
    swap: &mut dyn FnMut(usize, usize),
) {
    // For each place, where its item is now.
    let mut sources: Vec<usize> = (0..count).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    for start in 0..count {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sort;

    #[test]
    fn every_short_list_comes_out_as_from_the_standard_stable_sort() {
        for length in 0..=6 {
            for number in 0..4_usize.pow(length) {
                let mut ours: Vec<_> = (0..length).map(|at| (number >> (2 * at) & 3, at)).collect();
                let mut expected = ours.clone();
                ours.order_by(|item| item.0);
                expected.sort_by_key(|item| item.0);
                assert_eq!(ours, expected);
            }
        }
    }
}
