//! Reading inputs: files are mapped where that is possible.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use gfxlink_inspect::container::View;
use memmap2::Mmap;

use crate::{Error, Result, mapping, process};

/// Linux allows a process 65,530 mappings, and the allocator needs some. Later files are read.
const MOST_MAPPINGS: usize = 50_000;
/// For a pipe or a device, which may never end.
const MOST_STREAM_BYTES: u64 = 4 << 30;
/// There cannot be many files of this size.
const ALWAYS_MAPPED: usize = 16 << 20;

/// An input of a job.
#[derive(Clone, Debug)]
pub enum Source<'a> {
    /// A file, or for a scan a folder too. `-` is standard input.
    Path(PathBuf),
    /// What a file would hold.
    Bytes {
        /// What messages call it.
        name: String,
        /// Its contents.
        bytes: &'a [u8],
    },
}

impl<'a> Source<'a> {
    /// Bytes that messages call `name`.
    pub fn bytes(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self::Bytes { name: name.into(), bytes }
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        match self {
            Self::Path(path) => path,
            Self::Bytes { name, .. } => Path::new(name),
        }
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Path(path) if path != "-" && path.is_dir())
    }

    /// Its first bytes, unless it is a stream, which can be read only once.
    pub(crate) fn start(&self, most: usize) -> Option<Vec<u8>> {
        match self {
            Self::Path(path) if path == "-" || !path.is_file() => None,
            Self::Path(path) => {
                let mut start = Vec::new();
                File::open(path).ok()?.take(most as u64).read_to_end(&mut start).ok()?;
                Some(start)
            }
            Self::Bytes { bytes, .. } => Some(bytes[..bytes.len().min(most)].into()),
        }
    }

    pub(crate) fn open(&self) -> Result<Contents<'a>> {
        match *self {
            Self::Path(ref path) => open(path),
            Self::Bytes { bytes, .. } => {
                Ok(Contents { bytes: Bytes::Borrowed(bytes), identity: None })
            }
        }
    }
}

impl<P: Into<PathBuf>> From<P> for Source<'_> {
    fn from(path: P) -> Self {
        Self::Path(path.into())
    }
}

/// What all the names of one regular file have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity(u64, u64);

impl Identity {
    fn of(file: &Metadata) -> Option<Self> {
        file.is_file().then(|| Self(file.dev(), file.ino()))
    }

    pub(crate) fn at(path: &Path) -> Option<Self> {
        Self::of(&fs::metadata(path).ok()?)
    }
}

/// An input's bytes. The file itself is closed, so any number of these can exist.
pub(crate) struct Contents<'a> {
    bytes: Bytes<'a>,
    pub(crate) identity: Option<Identity>,
}

enum Bytes<'a> {
    Mapped { map: Mmap, path: PathBuf, state: State },
    Read(Vec<u8>),
    Borrowed(&'a [u8]),
}

/// A file's size, and the time of its last change.
type State = (u64, i64, i64);

pub(crate) fn state_of(file: &Metadata) -> State {
    (file.len(), file.mtime(), file.mtime_nsec())
}

impl Contents<'_> {
    pub(crate) fn mapping(&self) -> Option<&Mmap> {
        if let Bytes::Mapped { map, .. } = &self.bytes { Some(map) } else { None }
    }

    /// Another view of a mapped file, whose pages go when it does.
    pub(crate) fn reopen(&self) -> Option<View> {
        let Bytes::Mapped { path, .. } = &self.bytes else { return None };
        Some(Box::new(open(path).ok().filter(|again| again.identity == self.identity)?))
    }

    /// The file, if it was written to since it was mapped. One that was replaced or removed is no
    /// trouble: the mapping keeps the old one.
    pub(crate) fn changed_file(&self) -> Option<&Path> {
        let Bytes::Mapped { path, state, .. } = &self.bytes else { return None };
        let now = fs::metadata(path).ok()?;
        (Identity::of(&now) == self.identity && state_of(&now) != *state).then_some(path)
    }
}

impl Deref for Contents<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Mapped { map, .. } => map,
            Bytes::Read(bytes) => bytes,
            Bytes::Borrowed(bytes) => bytes,
        }
    }
}

/// The contents of a file, or of standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Contents<'static>> {
    let contents = if path == "-" { read_standard_input() } else { read_file(path) };
    contents.map_err(|error| match error.kind() {
        io::ErrorKind::IsADirectory => {
            Error::at(path, "cannot read: it is a folder; name the files in it")
        }
        _ => Error::io("read", path)(error),
    })
}

fn read_standard_input() -> io::Result<Contents<'static>> {
    let file = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    let identity = file.and_then(|file| file.metadata()).ok().and_then(|it| Identity::of(&it));
    Ok(Contents { bytes: read_at_most(io::stdin().lock(), MOST_STREAM_BYTES)?, identity })
}

fn read_at_most(source: impl Read, limit: u64) -> io::Result<Bytes<'static>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let message = format!("a stream may have {limit} bytes; give a file instead");
        return Err(io::Error::other(message));
    }
    Ok(Bytes::Read(bytes))
}

fn read_file(path: &Path) -> io::Result<Contents<'static>> {
    static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let size = metadata.len() as usize;
    let is_mapped = size > 0
        && process::is_owned()
        && (MAPPINGS.fetch_add(1, Ordering::Relaxed) < MOST_MAPPINGS || size >= ALWAYS_MAPPED);
    let bytes = match is_mapped.then(|| mapping::map(&file, size)) {
        Some(Ok(map)) => Bytes::Mapped { map, path: path.into(), state: state_of(&metadata) },
        _ if size > 0 && metadata.is_file() => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Bytes::Read(bytes)
        }
        _ => read_at_most(file, MOST_STREAM_BYTES)?,
    };
    Ok(Contents { bytes, identity: Identity::of(&metadata) })
}

#[cfg(test)]
mod tests {
    use super::{Bytes, read_at_most};

    #[test]
    fn an_endless_stream_is_refused() {
        assert!(read_at_most(std::io::repeat(0), 100).is_err());
        assert!(
            matches!(read_at_most(&[0; 100][..], 100), Ok(Bytes::Read(bytes)) if bytes.len() == 100)
        );
    }
}
