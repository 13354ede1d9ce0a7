//! Reading input files: mapped where that is possible.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use crate::failure::{Failure, Outcome};

/// A file's bytes. The file itself is closed, so any number of these can exist.
pub(crate) enum Contents {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Read(bytes) => bytes,
        }
    }
}

/// The contents of a file, or of standard input for `-`.
pub(crate) fn open(path: &Path) -> Outcome<Contents> {
    let contents = if path == Path::new("-") { read(io::stdin().lock()) } else { map(path) };
    contents.map_err(|error| Failure::at(path, format_args!("cannot read: {error}")))
}

fn read(mut source: impl Read) -> io::Result<Contents> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    Ok(Contents::Read(bytes))
}

#[allow(unsafe_code)]
fn map(path: &Path) -> io::Result<Contents> {
    let file = File::open(path)?;
    // SAFETY: the mapping is read-only. As with every linker, inputs must not change meanwhile.
    match unsafe { Mmap::map(&file) } {
        Ok(map) if !map.is_empty() => Ok(Contents::Mapped(map)),
        _ => read(file),
    }
}
