//! The least that any linker must do: map the inputs, and copy their code on two threads.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file with one object's path on each line
    list: PathBuf,
    output: PathBuf,
}

#[allow(unsafe_code)]
pub(crate) fn run(args: &Args) -> Result<()> {
    let list = fs::read_to_string(&args.list)?;
    let paths: Vec<_> = list.lines().collect();
    let (output, end) = (File::create(&args.output)?, AtomicU64::new(0));
    let allowed = sched_getaffinity(None)?;
    let copy = |thread: usize, paths: &[&str]| {
        // Each thread gets a core of its own, as gfxlink's do.
        if let Some(core) = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).nth(thread) {
            let mut own = CpuSet::new();
            own.set(core);
            sched_setaffinity(None, &own)?;
        }
        paths.iter().try_for_each(|path| {
            // SAFETY: the benchmark made these files, and nothing changes them.
            let map =
                std::mem::ManuallyDrop::new(unsafe { memmap2::Mmap::map(&File::open(path)?) }?);
            let file = object::File::parse(&map[..])?;
            let code = file.section_by_name(".text").context("no .text")?.data()?;
            Ok(output.write_all_at(code, end.fetch_add(code.len() as u64, Ordering::Relaxed))?)
        })
    };
    let (first, second) = paths.split_at(paths.len() / 2);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| copy(1, second));
        copy(0, first).and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
