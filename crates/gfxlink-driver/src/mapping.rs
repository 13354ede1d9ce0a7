//! Mapping a file, and letting go of its pages.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;

use gfxlink_abi::sort::Sort;
use gfxlink_abi::threads::{self, Grain};
use memmap2::{Mmap, MmapOptions};

pub(crate) fn map(file: &File, size: usize) -> io::Result<Mmap> {
    // SAFETY: the mapping is read-only. As with every linker, inputs must not change meanwhile;
    // one that is cut short raises the program's SIGBUS handler, and a link checks for other changes.
    unsafe { MmapOptions::new().len(size).map(file) }
}

/// Drops the pages of many mappings on several threads, which the end of the process would do on
/// one. The mappings stay readable.
pub(crate) fn release_pages(maps: &[&Mmap]) {
    /// Each thread that drops pages interrupts the others.
    const MOST_THREADS: usize = 4;
    const WORTH_THREADS: usize = 64;
    if maps.len() < WORTH_THREADS || rayon::current_num_threads() == 1 {
        return;
    }
    let pages_of = |map: &&Mmap| {
        let start = map.as_ptr().addr();
        start..start + map.len().next_multiple_of(rustix::param::page_size())
    };
    let mut spans: Vec<_> = maps.iter().map(pages_of).collect();
    spans.order_by(|span| span.start);
    let shares: Vec<_> = spans.chunks(spans.len().div_ceil(MOST_THREADS)).collect();
    threads::for_each(shares.len(), Grain::Items, &|at| {
        for span in joined(shares[at]) {
            // SAFETY: the span holds nothing but borrowed, read-only mappings of files, and the
            // kernel maps the same bytes again if they are read. A failure costs only time.
            unsafe { libc::madvise(span.start as *mut c_void, span.len(), libc::MADV_DONTNEED) };
        }
    });
}

/// Makes one span of sorted ones that touch. A call for each file would cost all that is gained.
fn joined(spans: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    let runs = spans.chunk_by(|first, second| first.end == second.start);
    runs.map(|run| run[0].start..run[run.len() - 1].end)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn spans_are_joined_only_where_they_touch() {
        let spans = [0..4, 4..12, 16..20, 24..28, 28..32];
        assert_eq!(joined(&spans).collect::<Vec<_>>(), [0..12, 16..20, 24..32]);
    }

    #[test]
    fn releasing_keeps_the_files_bytes_and_the_memory_between_them() {
        let size = |number: u8| 1 + usize::from(number) * 1000;
        let map_one = |number| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&vec![number; size(number)]).unwrap();
            let neighbour = (number % 10 == 5).then(|| {
                let mut memory = memmap2::MmapMut::map_anon(size(number)).unwrap();
                memory.fill(number);
                memory
            });
            (map(&file, size(number)).unwrap(), neighbour)
        };
        let all: Vec<_> = (1..=100).map(map_one).collect();
        let maps: Vec<_> = all.iter().map(|(map, _)| map).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| release_pages(&maps));
        for (number, (map, neighbour)) in (1..).zip(&all) {
            let expected = vec![number; size(number)];
            assert!(map[..] == expected && neighbour.iter().all(|memory| memory[..] == expected));
        }
    }
}
