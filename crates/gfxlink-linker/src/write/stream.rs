//! Handing rendered bytes to the caller's sink, in the way that a file takes them fastest.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The kernel caches a write in pages as large as its size and alignment allow, and these are quick.
/// Larger ones tend to come from memory that a virtual machine has given back to its host.
const BLOCK: u64 = 128 << 10;
/// A file admits one writer at a time, so a thread renders on while another writes: up to here.
const MOST_HELD: usize = 3 * BLOCK as usize;

/// The sink, shared by all threads.
pub(super) struct Outlet<Sink> {
    sink: Sink,
    writers: AtomicUsize,
}

/// One thread's run of the output, front to back.
pub(super) struct Stream<'s, Sink> {
    outlet: &'s Outlet<Sink>,
    /// Where `held` starts in the output.
    start: u64,
    held: &'s mut Vec<u8>,
    hasher: Option<blake3::Hasher>,
}

impl<Sink: Fn(u64, &[u8]) -> io::Result<()>> Outlet<Sink> {
    pub(super) fn new(sink: Sink) -> Self {
        Self { sink, writers: AtomicUsize::new(0) }
    }

    pub(super) fn stream<'s>(
        &'s self,
        start: u64,
        buffer: &'s mut Vec<u8>,
        is_hashed: bool,
    ) -> Stream<'s, Sink> {
        buffer.clear();
        Stream { outlet: self, start, held: buffer, hasher: is_hashed.then(blake3::Hasher::new) }
    }
}

impl<Sink: Fn(u64, &[u8]) -> io::Result<()>> Stream<'_, Sink> {
    /// A buffer that ends at this offset of the output, for the next piece to be added to.
    #[inline]
    pub(super) fn at(&mut self, offset: u64) -> io::Result<&mut Vec<u8>> {
        self.pad_to(offset);
        let whole = (offset - offset % BLOCK).saturating_sub(self.start) as usize;
        if whole > 0 && (self.outlet.writers.load(Relaxed) == 0 || whole >= MOST_HELD) {
            self.send(whole)?;
        }
        Ok(self.held)
    }

    /// Sends the rest, and returns the hash of the whole run if that was asked for.
    pub(super) fn finish(mut self, end: u64) -> io::Result<Option<blake3::Hash>> {
        self.pad_to(end);
        self.send(self.held.len())?;
        Ok(self.hasher.map(|hasher| hasher.finalize()))
    }

    #[inline]
    fn pad_to(&mut self, offset: u64) {
        debug_assert!(self.held.len() as u64 <= offset - self.start);
        self.held.resize((offset - self.start) as usize, 0);
    }

    fn send(&mut self, count: usize) -> io::Result<()> {
        let bytes = &self.held[..count];
        if let Some(hasher) = &mut self.hasher {
            hasher.update(bytes);
        }
        self.outlet.writers.fetch_add(1, Relaxed);
        let (first, rest) = bytes.split_at(count.min((BLOCK - self.start % BLOCK) as usize));
        let result = [first].into_iter().chain(rest.chunks(BLOCK as usize)).try_for_each(|block| {
            self.start += block.len() as u64;
            (self.outlet.sink)(self.start - block.len() as u64, block)
        });
        self.outlet.writers.fetch_sub(1, Relaxed);
        self.held.drain(..count);
        result
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_run_arrives_whole_and_in_blocks_even_beside_another_writer() {
        let (start, step, pieces) = (1000, 70_000, 60);
        let mut expected = vec![0; step * pieces];
        (0..pieces).for_each(|piece| expected[piece * step..][..step - 7].fill(piece as u8 + 1));
        for other_writers in [0, 1] {
            let (received, ends) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
            let outlet = Outlet::new(|offset, bytes: &[u8]| {
                assert_eq!(offset, (start + received.borrow().len()) as u64);
                received.borrow_mut().extend_from_slice(bytes);
                ends.borrow_mut().push(offset + bytes.len() as u64);
                Ok(())
            });
            outlet.writers.store(other_writers, Relaxed);
            let (mut buffer, mut most_held) = (vec![9], 0);
            let mut stream = outlet.stream(start as u64, &mut buffer, true);
            for (at, piece) in (start..).step_by(step).zip(expected.chunks(step)) {
                let held = stream.at(at as u64).unwrap();
                most_held = most_held.max(held.len());
                held.extend_from_slice(&piece[..step - 7]);
            }
            assert_eq!(most_held / BLOCK as usize, if other_writers == 0 { 0 } else { 3 });
            let hash = stream.finish((start + expected.len()) as u64).unwrap();
            assert!(*received.borrow() == expected);
            assert_eq!(hash, Some(blake3::hash(&expected)));
            let end = (start + expected.len()) as u64;
            let blocks = (BLOCK..end).step_by(BLOCK as usize);
            assert!(ends.borrow().iter().copied().eq(blocks.chain([end])));
        }
    }
}
