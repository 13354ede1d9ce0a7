//! From a name's hash to its global.
//!
//! General hash tables hide where an entry lies until it has been read. Here that follows from the
//! hash alone, so all of a file's lookups can be fetched at once.

use crate::ids::GlobalId;
use crate::prefetch::fetch_each;

const EMPTY: (u32, GlobalId) = (0, GlobalId(u32::MAX));

/// Open addressing with linear probing, at most two thirds full.
pub(super) struct Slots {
    slots: Vec<(u32, GlobalId)>,
    used: usize,
}

impl Slots {
    pub(super) fn with_capacity(count: usize) -> Self {
        Self { slots: vec![EMPTY; count * 2 + 2], used: 0 }
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// The first slot from a hash's home on that is empty or passes the test.
    #[inline]
    fn probe(&self, hash: u32, is_it: impl Fn(u32, GlobalId) -> bool) -> usize {
        let mut at = self.home(hash);
        while self.slots[at].1 != EMPTY.1 && !is_it(self.slots[at].0, self.slots[at].1) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    pub(super) fn fetch(&self, hashes: impl Iterator<Item = u32>) {
        fetch_each(hashes.map(|hash| self.slots[self.home(hash)].0));
    }

    /// The first global with this hash that passes the test.
    #[inline]
    pub(super) fn find(&self, hash: u32, is_it: impl Fn(GlobalId) -> bool) -> Option<GlobalId> {
        let (_, id) = self.slots[self.probe(hash, |other, id| other == hash && is_it(id))];
        (id != EMPTY.1).then_some(id)
    }

    #[inline]
    pub(super) fn insert(&mut self, hash: u32, id: GlobalId) {
        if (self.used + 1) * 3 > self.slots.len() * 2 {
            self.grow();
        }
        let at = self.probe(hash, |_, _| false);
        self.slots[at] = (hash, id);
        self.used += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_capacity(self.slots.len()));
        for (hash, id) in old.slots.into_iter().filter(|&slot| slot != EMPTY) {
            self.insert(hash, id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_hashes_stay_apart_across_the_end_and_through_growth() {
        let hash = |id: u32| [0, u32::MAX, u32::MAX - 1, 1 << 31][id as usize % 4];
        let mut slots = Slots::with_capacity(0);
        for id in 0..100 {
            assert_eq!(slots.find(hash(id), |found| found.0 == id), None);
            slots.insert(hash(id), GlobalId(id));
        }
        for id in 0..100 {
            assert_eq!(slots.find(hash(id), |found| found.0 == id), Some(GlobalId(id)));
        }
        assert_eq!(slots.find(7, |_| true), None);
    }
}
