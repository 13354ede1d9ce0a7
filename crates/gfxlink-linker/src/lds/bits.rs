//! Sets of small numbers, all of one width, as the rows of a matrix of bits.

pub(super) struct BitRows {
    width: usize,
    words: Vec<u64>,
}

impl BitRows {
    pub(super) fn new(rows: usize, bits: usize) -> Self {
        let width = bits.div_ceil(64).max(1);
        Self { width, words: vec![0; rows * width] }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.width..][..self.width]
    }

    #[inline]
    pub(super) fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.words[row * self.width..][..self.width]
    }

    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        self.words.chunks_exact(self.width)
    }

    /// The distinct rows, and which of them each row is.
    pub(super) fn distinct(&self) -> (Self, Vec<usize>) {
        let mut distinct = Self { width: self.width, words: Vec::new() };
        let mut known = hashbrown::HashMap::new();
        let index_of = |row| {
            *known.entry(row).or_insert_with(|| {
                distinct.words.extend_from_slice(row);
                distinct.words.len() / self.width - 1
            })
        };
        let indices = self.rows().map(index_of).collect();
        (distinct, indices)
    }
}

#[inline]
pub(super) fn contains(set: &[u64], bit: usize) -> bool {
    set[bit / 64] >> (bit % 64) & 1 == 1
}

#[inline]
pub(super) fn insert(set: &mut [u64], bit: usize) {
    set[bit / 64] |= 1 << (bit % 64);
}

#[inline]
pub(super) fn unite(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

#[inline]
pub(super) fn for_each(set: &[u64], mut visit: impl FnMut(usize)) {
    for (index, &word) in set.iter().enumerate() {
        let mut rest = word;
        while rest != 0 {
            visit(index * 64 + rest.trailing_zeros() as usize);
            rest &= rest - 1;
        }
    }
}
