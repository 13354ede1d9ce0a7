//! The files that a folder stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::input::Identity;
use crate::{Error, Result};

/// The regular files below a folder, in the order of their names.
///
/// A library's many names are links to one file, so each file is listed once, and a symbolic link
/// is followed only to a file that lies outside the folder.
pub(super) fn files(folder: &Path) -> Vec<Result<PathBuf>> {
    let real_folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let leads_outside = |link: &Path| {
        link.canonicalize().is_ok_and(|real| real.is_file() && !real.starts_with(&real_folder))
    };
    let mut seen = HashSet::new();
    let files =
        WalkDir::new(folder).sort_by_file_name().into_iter().filter_map(|entry| match entry {
            Ok(entry) => {
                let is_file = entry.file_type().is_file()
                    || entry.path_is_symlink() && leads_outside(entry.path());
                let is_new =
                    is_file && Identity::at(entry.path()).is_none_or(|file| seen.insert(file));
                is_new.then(|| Ok(entry.into_path()))
            }
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let cause = error
                    .into_io_error()
                    .unwrap_or_else(|| std::io::Error::other("its links form a loop"));
                Some(Err(Error::io("read", &path)(cause)))
            }
        });
    files.collect()
}
