//! Bytes as a list of pieces, borrowed where they come from the input.

use std::borrow::Cow;

use crate::container::Options;

static ZEROS: [u8; 1 << 16] = [0; _];
/// How much of a mapped input is in memory at a time while it is copied.
const WINDOW: usize = 16 << 20;
/// Smaller pieces share their pages with the tables that have been read already.
const WORTH_A_VIEW: usize = 16 << 10;

/// The bytes of a file or of a part of one.
#[derive(Clone, Debug, Default)]
pub struct Pieces<'a> {
    list: Vec<Cow<'a, [u8]>>,
    size: u64,
}

impl<'a> Pieces<'a> {
    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The pieces, in order.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.list.iter().map(|piece| &**piece)
    }

    /// All the bytes in one piece.
    pub fn to_vec(&self) -> Vec<u8> {
        self.list.concat()
    }

    /// Hands the bytes to `sink`, in order and with their offsets. What is borrowed from `input`
    /// is read through [`Options::reopen`], so that its pages do not pile up in memory.
    ///
    /// # Errors
    /// The first of `sink`.
    pub fn write<E>(
        &self,
        input: &[u8],
        options: &Options,
        mut sink: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut offset = 0;
        for chunk in self.iter().flat_map(|piece| piece.chunks(WINDOW)) {
            let start = input.element_offset(&chunk[0]).filter(|_| chunk.len() >= WORTH_A_VIEW);
            let view = start.and_then(|_| (options.reopen)()).filter(|it| it.len() == input.len());
            match view.zip(start) {
                Some((view, start)) => sink(offset, &view[start..][..chunk.len()])?,
                None => sink(offset, chunk)?,
            }
            offset += chunk.len() as u64;
        }
        Ok(())
    }

    pub(super) fn push(&mut self, piece: impl Into<Cow<'a, [u8]>>) {
        let piece = piece.into();
        self.size += piece.len() as u64;
        self.list.push(piece);
    }

    pub(super) fn append(&mut self, other: Self) {
        self.size += other.size;
        self.list.extend(other.list);
    }

    /// Adds zeros until there are at least `size` bytes.
    pub(super) fn pad_to(&mut self, size: u64) {
        while self.size < size {
            self.push(&ZEROS[..(size - self.size).min(ZEROS.len() as u64) as usize]);
        }
    }

    pub(super) fn align(&mut self, alignment: u64) {
        self.pad_to(self.size.next_multiple_of(alignment));
    }
}

impl<'a> From<&'a [u8]> for Pieces<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { size: bytes.len() as u64, list: vec![bytes.into()] }
    }
}

impl From<Vec<u8>> for Pieces<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, list: vec![bytes.into()] }
    }
}
