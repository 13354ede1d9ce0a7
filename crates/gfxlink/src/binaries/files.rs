//! The files that an argument stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::failure::{Failure, Outcome};

/// The path itself or, for a folder, the regular files below it in the order of their names.
///
/// A library's many names are links to one file, so a link is followed only to a file that lies
/// outside the folder, and only once.
pub(super) fn expand(path: &Path) -> Vec<Outcome<PathBuf>> {
    let Some(folder) = path.canonicalize().ok().filter(|real| real.is_dir() && path != "-") else {
        return vec![Ok(path.into())];
    };
    let mut followed = HashSet::new();
    let mut leads_to_new_file = |link: &Path| {
        let real = link.canonicalize();
        real.is_ok_and(|real| real.is_file() && !real.starts_with(&folder) && followed.insert(real))
    };
    let files =
        WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_file() => Some(Ok(entry.into_path())),
            Ok(entry) if entry.path_is_symlink() && leads_to_new_file(entry.path()) => {
                Some(Ok(entry.into_path()))
            }
            Ok(_) => None,
            Err(error) => Some(Err(Failure::Error(error.to_string()))),
        });
    files.collect()
}
