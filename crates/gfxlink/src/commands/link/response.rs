//! Response files: `@FILE` stands for the words in FILE, quoted as for a shell.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::quoting::split;
use crate::failure::{Failure, Outcome};
use crate::input;

/// How many response files one command line may read, however they nest.
const MOST_FILES: usize = 1000;

pub(super) fn expand(words: Vec<OsString>) -> Outcome<Vec<OsString>> {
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
            return Err(Failure::at(path, "this response file includes itself"));
        }
        if files > MOST_FILES {
            return Err(Failure::at(path, format_args!("more than {MOST_FILES} response files")));
        }
        let words = split(&input::open(path)?).map_err(|mistake| Failure::at(path, mistake))?;
        open.push((word.clone(), pending.len()));
        pending.extend(words.into_iter().rev());
    }
    Ok(expanded)
}
