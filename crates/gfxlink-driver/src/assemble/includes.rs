//! Putting the text of included files in place.
//!
//! Whatever cannot be put in place stays for the assembler, which alone knows whether a condition
//! skips it: a file that is missing or is no text, one that includes itself, or one too many.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gfxlink_abi::problem::Problem;
use gfxlink_text::asm::{files_named, find_includes};

use crate::Result;
use crate::input::{self, Identity};
use crate::output::Inputs;
use crate::text::TextFile;

const MOST_LEVELS: usize = 64;
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

pub(super) struct Splicer<'a> {
    folders: &'a [PathBuf],
    whole: TextFile,
    /// The files whose end has not come yet.
    open: Vec<Option<Identity>>,
    files: usize,
    bytes: u64,
    read: &'a mut Inputs,
}

impl<'a> Splicer<'a> {
    /// Every file that is read is added to `read`.
    pub(super) fn new(folders: &'a [PathBuf], read: &'a mut Inputs) -> Self {
        Self { folders, whole: TextFile::default(), open: Vec::new(), files: 0, bytes: 0, read }
    }

    /// `prelude` goes before the file.
    pub(super) fn splice(
        mut self,
        prelude: Option<TextFile>,
        file: &TextFile,
        identity: Option<Identity>,
    ) -> Result<TextFile> {
        prelude.iter().for_each(|prelude| self.whole.append(prelude.name(), 0, prelude.text()));
        self.add(file, identity, true)?;
        self.note_files_left();
        Ok(self.whole)
    }

    /// `is_certain` says that no condition stands on the way to the file.
    fn add(&mut self, file: &TextFile, identity: Option<Identity>, is_certain: bool) -> Result {
        self.open.push(identity);
        let (text, mut done, mut lines) = (file.text(), 0, 0);
        for include in find_includes(text) {
            let Some((path, identity)) = self.find(&include.name) else { continue };
            let is_certain = is_certain && !include.is_conditional;
            if self.open.contains(&Some(identity)) {
                if !is_certain {
                    continue;
                }
                let message =
                    format!("{} includes itself, and no condition ends that", include.name);
                return Err(file.refuse(Problem::error(include.span.start, message)));
            }
            let Some(included) = self.read(&path) else { continue };
            self.whole.append(file.name(), lines, &text[done..include.span.start]);
            self.add(&included, Some(identity), is_certain)?;
            lines += text[done..include.span.end].matches('\n').count();
            done = include.span.end;
        }
        self.whole.append(file.name(), lines, &text[done..]);
        self.open.pop();
        Ok(())
    }

    /// Searches as LLVM does, which tries the current folder first.
    fn find(&self, name: &str) -> Option<(PathBuf, Identity)> {
        let folders = [Path::new("")].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        // A file of the name `-` is not standard input.
        let paths = folders.map(|folder| folder.join(if name == "-" { "./-" } else { name }));
        paths.filter_map(|path| Identity::at(&path).map(|identity| (path, identity))).next()
    }

    fn read(&mut self, path: &Path) -> Option<TextFile> {
        if self.open.len() > MOST_LEVELS || self.files == MOST_FILES {
            return None;
        }
        self.files += 1;
        let size = path.metadata().ok()?.len();
        self.bytes = self.bytes.checked_add(size).filter(|&bytes| bytes <= MOST_BYTES)?;
        let contents = input::open(path).ok()?;
        self.read.add(&contents);
        TextFile::decode(path, &contents).ok()
    }

    /// The files that the assembler may read are inputs too.
    fn note_files_left(&mut self) {
        let (mut names, mut seen) = (files_named(self.whole.text()), HashSet::new());
        while let Some(name) = names.pop() {
            let Some((path, _)) = self.find(&name).filter(|(_, file)| seen.insert(*file)) else {
                continue;
            };
            self.read.add_path(&path);
            let is_small = path.metadata().is_ok_and(|file| file.len() <= MOST_BYTES);
            if let Some(Ok(contents)) = is_small.then(|| input::open(&path)) {
                names.extend(files_named(&gfxlink_text::source::decode(&contents).0));
            }
        }
    }
}
