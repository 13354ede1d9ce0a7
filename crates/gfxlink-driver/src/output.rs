//! Writing output files, whole or not at all.
//!
//! The bytes go to a file without a name, which even a kill cannot leave behind, and that file is
//! renamed into place. Where the system has no such files, a temporary name stands in.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempPath;

use crate::input::{Contents, Identity};
use crate::{Error, Result};

const MODE: u32 = 0o666;

/// The files that a job reads. Nothing is written without these, so no output replaces an input,
/// by whatever names the two go.
#[derive(Clone, Debug, Default)]
pub struct Inputs(HashSet<Identity>);

impl Inputs {
    /// Adds the file that these contents came from.
    pub(crate) fn add(&mut self, contents: &Contents<'_>) {
        self.0.extend(contents.identity);
    }

    /// Adds a file that is read in some other way.
    pub(crate) fn add_path(&mut self, path: &Path) {
        self.0.extend(Identity::at(if path == "-" { "/dev/stdin".as_ref() } else { path }));
    }

    /// Fails if the file is one of these.
    pub(crate) fn protect(&self, output: &Path) -> Result {
        let is_input =
            output != "-" && Identity::at(output).is_some_and(|file| self.0.contains(&file));
        if is_input { Err(Error::OutputIsInput(output.into())) } else { Ok(()) }
    }
}

/// A file that is being written.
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

/// Replaces the file at `path` with `bytes`, or leaves it as it was. `-` is standard output.
///
/// # Errors
/// If it is one of the inputs, or cannot be written.
pub fn write_file(path: &Path, bytes: &[u8], inputs: &Inputs) -> Result {
    Output::holding(path, bytes, inputs)?.commit()
}

/// Whether it is a pipe or a device, which is written to and not replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    matches!(file_to_replace(path), Ok(None))
}

/// Whether writing one path would replace what was written to the other.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let place = |path| {
        let file = file_to_replace(path).ok()??;
        Some(folder_of(&file).canonicalize().ok()?.join(file.file_name()?))
    };
    place(one).is_some_and(|one| Some(one) == place(other))
}

impl<'p> Output<'p> {
    /// Starts a file of this size. Nothing at `path` changes until [`Self::commit`].
    pub(crate) fn create(path: &'p Path, size: u64, inputs: &Inputs) -> Result<Self> {
        Self::replacing(path, file_to_replace(path), size, inputs)
    }

    fn replacing(
        path: &'p Path,
        file: io::Result<Option<PathBuf>>,
        size: u64,
        inputs: &Inputs,
    ) -> Result<Self> {
        inputs.protect(path)?;
        let draft = file.and_then(|file| match file {
            Some(destination) => Draft::beside(destination, size),
            None => Ok(Draft::Memory(vec![0; size as usize].into())),
        });
        Ok(Self { path, draft: draft.map_err(Error::io("write", path))? })
    }

    pub(crate) fn holding(path: &'p Path, bytes: &[u8], inputs: &Inputs) -> Result<Self> {
        Self::create(path, bytes.len() as u64, inputs)?.filled(bytes)
    }

    /// For a name that the user did not choose: a link of that name is replaced, not followed.
    pub(crate) fn in_place_of(path: &'p Path, bytes: &[u8], inputs: &Inputs) -> Result<Self> {
        Self::replacing(path, Ok(Some(path.into())), bytes.len() as u64, inputs)?.filled(bytes)
    }

    fn filled(self, bytes: &[u8]) -> Result<Self> {
        self.write_at(0, bytes).map_err(Error::io("write", self.path))?;
        Ok(self)
    }

    /// Whether it goes to a pipe or a device.
    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.draft, Draft::Memory(_))
    }

    /// Writes bytes within its size, from any thread.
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

    /// A stream keeps its own.
    pub(crate) fn set_permissions(&self, permissions: fs::Permissions) -> Result {
        let Draft::File { file, .. } = &self.draft else { return Ok(()) };
        file.set_permissions(permissions).map_err(Error::io("write", self.path))
    }

    /// Puts the file in its place. If that fails, an older one is as it was.
    pub(crate) fn commit(self) -> Result {
        let result = match self.draft {
            Draft::File { file, name, destination } => name
                .map_or_else(|| unnamed::name(&file, folder_of(&destination)), Ok)
                .and_then(|name| Ok(name.persist(destination)?)),
            Draft::Memory(memory) => {
                let bytes = memory.into_inner().unwrap_or_else(PoisonError::into_inner);
                if self.path == Path::new("-") {
                    let mut stdout = io::stdout().lock();
                    return stdout.write_all(&bytes).and_then(|()| stdout.flush()).map_err(
                        |error| match error.kind() {
                            io::ErrorKind::BrokenPipe => Error::ClosedPipe,
                            _ => Error::io("write", "standard output".as_ref())(error),
                        },
                    );
                }
                fs::write(self.path, bytes)
            }
        };
        result.map_err(Error::io("write", self.path))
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
