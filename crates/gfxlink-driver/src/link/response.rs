//! Response files: `@FILE` stands for the words in FILE, quoted as for a shell.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::quoting::split;
use crate::{Error, Result, input, text};

/// How many response files one command line may read, however they nest.
const MOST_FILES: usize = 1000;

/// The files that it reads are added to `read`.
pub(super) fn expand(words: Vec<OsString>, read: &mut Vec<PathBuf>) -> Result<Vec<OsString>> {
    let (mut pending, mut expanded, mut files) = (words, Vec::new(), 0);
    let mut open: Vec<(OsString, usize)> = Vec::new();
    pending.reverse();
    while let Some(word) = pending.pop() {
        open.retain(|&(_, words_after)| words_after <= pending.len());
        let Some(name) = word.as_bytes().strip_prefix(b"@") else {
            expanded.push(word);
            continue;
        };
        let path = Path::new(std::ffi::OsStr::from_bytes(name));
        files += 1;
        if open.iter().any(|(outer, _)| *outer == word) {
            return Err(Error::at(path, "this response file includes itself"));
        }
        if files > MOST_FILES {
            return Err(Error::at(path, format_args!("more than {MOST_FILES} response files")));
        }
        let words = words_in(path)?;
        read.push(path.into());
        open.push((word.clone(), pending.len()));
        pending.extend(words.into_iter().rev());
    }
    Ok(expanded)
}

fn words_in(path: &Path) -> Result<Vec<OsString>> {
    let contents = input::open(path)?;
    let (text, is_damaged) = gfxlink_text::source::decode(&contents);
    // A path need not be UTF-8.
    let bytes = if is_damaged { &contents } else { text.as_bytes() };
    text::check_is_text(path, bytes)?;
    split(bytes).map_err(|mistake| Error::at(path, mistake))
}
