//! Reading input files: mapped where that is possible.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::Mmap;

use crate::failure::{Failure, Outcome};
use crate::mapping;

/// Linux allows a process 65,530 mappings, and the allocator needs some. Later files are read.
const MOST_MAPPINGS: usize = 50_000;
/// For a pipe or a device, which may never end.
const MOST_READ_BYTES: u64 = 4 << 30;
/// There cannot be many files of this size.
const ALWAYS_MAPPED: usize = 16 << 20;

/// A file's bytes. The file itself is closed, so any number of these can exist.
pub(crate) enum Contents {
    Mapped(Mmap, Stamp),
    Read(Vec<u8>),
}

/// A file as it was when it was mapped.
pub(crate) struct Stamp {
    path: PathBuf,
    identity: (u64, u64),
    state: (u64, i64, i64),
}

impl Stamp {
    fn new(path: &Path, of: &Metadata) -> Self {
        let state = (of.len(), of.mtime(), of.mtime_nsec());
        Self { path: path.into(), identity: (of.dev(), of.ino()), state }
    }
}

impl Contents {
    pub(crate) fn mapping(&self) -> Option<&Mmap> {
        if let Self::Mapped(map, _) = self { Some(map) } else { None }
    }

    /// The file, if it was written to since it was mapped. One that was replaced or removed is no
    /// trouble: the mapping keeps the old one.
    pub(crate) fn changed_file(&self) -> Option<&Path> {
        let Self::Mapped(_, then) = self else { return None };
        let now = Stamp::new(&then.path, &std::fs::metadata(&then.path).ok()?);
        (now.identity == then.identity && now.state != then.state).then_some(&then.path)
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map, _) => map,
            Self::Read(bytes) => bytes,
        }
    }
}

/// The contents of a file, or of standard input for `-`.
pub(crate) fn open(path: &Path) -> Outcome<Contents> {
    let contents = if path == Path::new("-") { read(io::stdin().lock()) } else { map(path) };
    contents.map_err(|error| Failure::at(path, format_args!("cannot read: {error}")))
}

fn read(source: impl Read) -> io::Result<Contents> {
    read_at_most(source, MOST_READ_BYTES)
}

fn read_at_most(source: impl Read, limit: u64) -> io::Result<Contents> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!(
            "a stream may have {limit} bytes; give a file instead"
        )));
    }
    Ok(Contents::Read(bytes))
}

fn map(path: &Path) -> io::Result<Contents> {
    static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let size = metadata.len() as usize;
    let is_scarce =
        MAPPINGS.fetch_add(1, Ordering::Relaxed) >= MOST_MAPPINGS && size < ALWAYS_MAPPED;
    match (size > 0 && !is_scarce).then(|| mapping::map(&file, size)) {
        Some(Ok(map)) => Ok(Contents::Mapped(map, Stamp::new(path, &metadata))),
        _ => read(file),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endless_stream_is_refused() {
        assert!(super::read_at_most(std::io::repeat(0), 100).is_err());
        assert_eq!(
            super::read_at_most(&[0; 100][..], 100).map(|bytes| bytes.len()).ok(),
            Some(100)
        );
    }
}
