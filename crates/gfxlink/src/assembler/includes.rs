//! Putting the text of included files in place.
//!
//! Whatever cannot be put in place stays for the assembler, which alone knows whether a condition
//! skips it: a file that is missing or is not UTF-8, one that includes itself, or one too many.

use std::fs;
use std::path::{Path, PathBuf};

use gfxlink_text::asm::find_includes;

use crate::text_file::TextFile;

const MAX_DEPTH: usize = 64;
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;

pub(super) fn splice(file: &TextFile, folders: &[PathBuf]) -> TextFile {
    let mut splicer =
        Splicer { folders, whole: TextFile::default(), open: Vec::new(), files: 0, bytes: 0 };
    splicer.add(file);
    splicer.whole
}

struct Splicer<'a> {
    folders: &'a [PathBuf],
    whole: TextFile,
    /// The included files whose end has not come yet.
    open: Vec<PathBuf>,
    files: usize,
    bytes: u64,
}

impl Splicer<'_> {
    fn add(&mut self, file: &TextFile) {
        let mut done = 0;
        for include in find_includes(&file.text) {
            let Some((path, included)) = self.read(&include.name) else { continue };
            self.whole.append(file, done..include.span.start);
            self.open.push(path);
            self.add(&included);
            self.open.pop();
            done = include.span.end;
        }
        self.whole.append(file, done..file.text.len());
    }

    /// Searches as LLVM does, which tries the current folder first.
    fn read(&mut self, name: &str) -> Option<(PathBuf, TextFile)> {
        let folders = [Path::new("")].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let path = folders.map(|folder| folder.join(name)).find(|path| path.is_file())?;
        if self.open.contains(&path) || self.open.len() == MAX_DEPTH || self.files == MAX_FILES {
            return None;
        }
        self.files += 1;
        let size = path.metadata().ok()?.len();
        self.bytes = self.bytes.checked_add(size).filter(|&bytes| bytes <= MAX_BYTES)?;
        let file = TextFile::new(path.display(), &fs::read_to_string(&path).ok()?);
        Some((path, file))
    }
}
