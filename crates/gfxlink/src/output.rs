//! Writing output files, whole or not at all.
//!
//! The bytes go to a file without a name, which even a kill cannot leave behind, and that file is
//! renamed into place. Where the system has no such files, a temporary name stands in.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempPath;

use crate::failure::{Failure, Outcome};

const MODE: u32 = 0o666;

pub(crate) struct Output<'p> {
    path: &'p Path,
    draft: Draft,
}

enum Draft {
    File {
        file: File,
        name: Option<TempPath>,
        destination: PathBuf,
    },
    /// For a pipe or a device, which takes bytes only in order and must not be replaced.
    Memory(Mutex<Vec<u8>>),
}

pub(crate) fn cannot_write(path: &Path, error: impl Display) -> Failure {
    Failure::at(path, format_args!("cannot write: {error}"))
}

/// Replaces the file at `path` with `bytes`, or leaves it as it was. `-` is standard output.
pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Outcome {
    Output::holding(path, bytes)?.commit()
}

impl<'p> Output<'p> {
    /// Nothing at `path` changes until [`Self::commit`].
    pub(crate) fn create(path: &'p Path, size: u64) -> Outcome<Self> {
        let draft = file_to_replace(path).and_then(|file| match file {
            Some(destination) => Draft::beside(destination, size),
            None => Ok(Draft::Memory(vec![0; size as usize].into())),
        });
        Ok(Self { path, draft: draft.map_err(|error| cannot_write(path, error))? })
    }

    pub(crate) fn holding(path: &'p Path, bytes: &[u8]) -> Outcome<Self> {
        let output = Self::create(path, bytes.len() as u64)?;
        output.write_at(0, bytes).map_err(|error| cannot_write(path, error))?;
        Ok(output)
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.draft, Draft::Memory(_))
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &self.draft {
            Draft::File { file, .. } => file.write_all_at(bytes, offset),
            Draft::Memory(memory) => {
                let mut memory = memory.lock().unwrap_or_else(PoisonError::into_inner);
                memory[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                Ok(())
            }
        }
    }

    pub(crate) fn commit(self) -> Outcome {
        let result = match self.draft {
            Draft::File { file, name, destination } => name
                .map_or_else(|| unnamed::name(&file, folder_of(&destination)), Ok)
                .and_then(|name| Ok(name.persist(destination)?)),
            Draft::Memory(memory) => {
                let bytes = memory.into_inner().unwrap_or_else(PoisonError::into_inner);
                if self.path == Path::new("-") {
                    let mut stdout = io::stdout().lock();
                    return Ok(stdout.write_all(&bytes).and_then(|()| stdout.flush())?);
                }
                fs::write(self.path, bytes)
            }
        };
        result.map_err(|error| cannot_write(self.path, error))
    }
}

/// Symbolic links stay, and the file that they lead to is replaced or made. `None` for a stream.
fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        _ if path == Path::new("-") => return Ok(None),
        Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) if !old.is_file() => return Ok(None),
        // This also stops a loop of links.
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        let folder = fs::canonicalize(folder_of(&path))?;
        // `/dev/stdout` and its kin mean a file that someone holds open, whatever its name.
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        path = folder.join(target);
    }
    Ok(Some(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".gfxlink-").permissions(fs::Permissions::from_mode(MODE));
    builder
}

impl Draft {
    fn beside(destination: PathBuf, size: u64) -> io::Result<Self> {
        let folder = folder_of(&destination);
        if let Some(file) = unnamed::create(folder, size) {
            return Ok(Self::File { file, name: None, destination });
        }
        let open = |name: &Path| File::options().write(true).create_new(true).open(name);
        let (file, name) = temporary().make_in(folder, open)?.into_parts();
        Ok(Self::File { file, name: Some(name), destination })
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags};

    use super::{File, MODE, Path, TempPath, io, temporary};

    /// Below this, reserving blocks costs more than it saves.
    const WORTH_RESERVING: u64 = 1 << 20;

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub(super) fn create(folder: &Path, size: u64) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(MODE)).ok()?);
        if size >= WORTH_RESERVING {
            // Only for speed: a full disk shows when the bytes are written.
            let _ = rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, size);
        }
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub(super) fn name(file: &File, folder: &Path) -> io::Result<TempPath> {
        let link = |name: &Path| {
            Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        };
        Ok(temporary().make_in(folder, link)?.into_temp_path())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, TempPath, io};

    pub(super) fn create(_: &Path, _: u64) -> Option<File> {
        None
    }

    pub(super) fn name(_: &File, _: &Path) -> io::Result<TempPath> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
