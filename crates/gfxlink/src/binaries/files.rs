//! The files that an argument stands for.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::failure::{Failure, Outcome};

/// The path itself or, for a folder, the regular files below it in the order of their names.
///
/// A library's many names are links to one file, so each file is listed once, and a symbolic link
/// is followed only to a file that lies outside the folder.
pub(super) fn expand(path: &Path) -> Vec<Outcome<PathBuf>> {
    let Some(folder) = path.canonicalize().ok().filter(|real| real.is_dir() && path != "-") else {
        return vec![Ok(path.into())];
    };
    let leads_outside = |link: &Path| {
        link.canonicalize().is_ok_and(|real| real.is_file() && !real.starts_with(&folder))
    };
    let mut seen = HashSet::new();
    let files =
        WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| match entry {
            Ok(entry) => {
                let is_file = entry.file_type().is_file()
                    || (entry.path_is_symlink() && leads_outside(entry.path()));
                let is_new = is_file && identity(entry.path()).is_none_or(|file| seen.insert(file));
                is_new.then(|| Ok(entry.into_path()))
            }
            Err(error) => Some(Err(Failure::Error(error.to_string()))),
        });
    files.collect()
}

/// What all the names of one regular file have in common.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let facts = fs::metadata(path).ok().filter(|facts| facts.is_file())?;
    Some((facts.dev(), facts.ino()))
}

/// Fails if writing `output` would replace a file that is named as an input.
pub(crate) fn protect_inputs(inputs: &[PathBuf], output: &Path) -> Outcome {
    let is_input = |file| inputs.iter().any(|input| identity(input) == Some(file));
    match identity(output).is_some_and(is_input) {
        true => Err(Failure::at(output, "cannot write: it is also an input")),
        false => Ok(()),
    }
}
