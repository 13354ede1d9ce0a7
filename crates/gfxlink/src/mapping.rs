//! Mapping a file, letting go of its pages, and what happens if it shrinks while it is mapped.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::{Mmap, MmapOptions};
use rayon::prelude::*;

use crate::terminal;

pub(crate) fn map(file: &File, size: usize) -> io::Result<Mmap> {
    static GUARD: Once = Once::new();
    GUARD.call_once(catch_truncation);
    // SAFETY: the mapping is read-only. As with every linker, inputs must not change meanwhile;
    // one that is cut short ends the process in `truncated`, and a link checks for other changes.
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
    spans.sort_unstable_by_key(|span| span.start);
    spans.par_chunks(spans.len().div_ceil(MOST_THREADS)).for_each(|share| {
        for span in joined(share) {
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

/// Reading a mapped page that its file no longer has raises SIGBUS.
fn catch_truncation() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature for SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = truncated as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

/// The thread was reading an input, not running the allocator, so this handler may allocate.
extern "C" fn truncated(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    while REPORTED.swap(true, Ordering::Relaxed) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    // SAFETY: the kernel passes a valid `siginfo_t`, which for SIGBUS holds an address.
    let address = unsafe { (*info).si_addr() }.addr();
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let file = file_at(&maps, address).unwrap_or("an input");
    terminal::error(format_args!(
        "{file}: the file shrank or failed while it was being read\n\
         help: let whatever writes it finish first"
    ));
    // SAFETY: `_exit` runs nothing of the process. An unfinished output has no name, and vanishes.
    unsafe { libc::_exit(1) }
}

/// The file whose mapping holds an address, from the text of `/proc/self/maps`.
fn file_at(maps: &str, address: usize) -> Option<&str> {
    maps.lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        (start?..end?).contains(&address).then_some(&line[line.find('/')?..])
    })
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
