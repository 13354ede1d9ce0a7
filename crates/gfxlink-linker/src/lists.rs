//! Many short lists in two allocations.

use crate::prefetch::fetch;

pub(crate) struct Lists<T> {
    /// List `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<T> Lists<T> {
    pub(crate) fn with_capacity(lists: usize, items: usize) -> Self {
        let mut bounds = Vec::with_capacity(lists + 1);
        bounds.push(0);
        Self { bounds, items: Vec::with_capacity(items) }
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn all_items(&self) -> &[T] {
        &self.items
    }

    #[inline]
    pub(crate) fn get(&self, list: usize) -> &[T] {
        &self.items[self.bounds[list] as usize..self.bounds[list + 1] as usize]
    }

    /// Where a list begins among all items.
    #[inline]
    pub(crate) fn start(&self, list: usize) -> usize {
        self.bounds[list] as usize
    }

    pub(crate) fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.bounds.push(self.items.len() as u32);
    }
}

impl<T: Copy + Ord> Lists<T> {
    pub(crate) fn fetch(&self) {
        fetch(&self.bounds);
        fetch(&self.items);
    }
    /// `count` sorted lists without repeats, from pairs of a list's index and an item.
    pub(crate) fn from_pairs(count: usize, pairs: &mut Vec<(u32, T)>) -> Self {
        if pairs.is_sorted_by_key(|pair| pair.0) {
            pairs.chunk_by_mut(|a, b| a.0 == b.0).for_each(|run| run.sort_unstable_by_key(|p| p.1));
        } else {
            pairs.sort_unstable();
        }
        pairs.dedup();
        let mut bounds = vec![0; count + 1];
        for &(list, _) in pairs.iter() {
            bounds[list as usize + 1] += 1;
        }
        for list in 0..count {
            bounds[list + 1] += bounds[list];
        }
        Self { bounds, items: pairs.iter().map(|pair| pair.1).collect() }
    }

    #[inline]
    pub(crate) fn push_slice(&mut self, list: &[T]) {
        self.items.extend_from_slice(list);
        self.bounds.push(self.items.len() as u32);
    }

    pub(crate) fn append(&mut self, other: &Self) {
        let shift = self.items.len() as u32;
        self.bounds.extend(other.bounds[1..].iter().map(|bound| bound + shift));
        self.items.extend_from_slice(&other.items);
    }
}
