//! From files, folders and bytes to the code objects in them.

mod folder;
mod origin;
mod selection;

use std::collections::BTreeSet;
use std::path::Path;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::choice::{Matches, settle};
use gfxlink_inspect::container::{self, Found};
use gfxlink_inspect::device::Sighting;
use gfxlink_inspect::kernel::target_name;

use crate::input::{self, Contents};
use crate::output::Inputs;
use crate::threads::{Pinning, Threads};
use crate::words::{self, shown};
use crate::{Error, Message, Observer, Progress, Result, Severity, Source};
pub use origin::Origin;
pub use selection::{Filter, Selection};

/// A file with more unreadable parts than this gets a count for the rest.
const MOST_ERRORS: usize = 20;

/// What a job made of each code object, in the order of the files.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scan<T> {
    /// The results. What could be read is here even if something else could not.
    pub found: Vec<(Origin, T)>,
    /// What could not be read, and what was passed over. Finding no code is an error.
    pub messages: Vec<Message>,
    /// The files that were read, which no output may replace.
    pub inputs: Inputs,
    /// For [`Purpose::Devices`], all that the files hold. Code is known by its index in `found`.
    pub(crate) sightings: Vec<Sighting>,
}

impl<T> Default for Scan<T> {
    fn default() -> Self {
        Self {
            found: Vec::new(),
            messages: Vec::new(),
            inputs: Inputs::default(),
            sightings: Vec::new(),
        }
    }
}

impl<T> From<Error> for Scan<T> {
    fn from(error: Error) -> Self {
        Self { messages: error.messages(), ..Self::default() }
    }
}

impl<T> Scan<T> {
    /// Whether a message is an error.
    pub fn failed(&self) -> bool {
        self.messages.iter().any(Message::is_error)
    }
}

impl<T> Scan<Matches<T>> {
    /// Keeps the copies of the one kernel that a name fits best.
    pub(crate) fn settle(self, wanted: &str) -> Result<Scan<T>> {
        let Self { found, messages, .. } = self;
        if found.is_empty() {
            return Err(Error::Problems(messages));
        }
        match settle(wanted, found).map_err(Error::from) {
            Ok(found) => Ok(Scan { found, messages, ..Scan::default() }),
            Err(error) if messages.is_empty() => Err(error),
            Err(error) => Err(Error::Problems([messages, error.messages()].concat())),
        }
    }
}

/// What a scan is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Reading machine code: it is an error if there is none.
    Kernels,
    /// Telling what a GPU would be given, which may be SPIR-V or bitcode.
    Devices,
}

/// Visits the selected code objects, on all cores.
pub fn scan<T: Send>(
    sources: &[Source<'_>],
    selection: &Selection,
    observer: &dyn Observer,
    visit: impl Fn(&CodeObject) -> Result<T, ReadError> + Sync,
) -> Scan<T> {
    Scanner::new(selection, observer, &visit).scan(sources)
}

type Visit<'s, T> = &'s (dyn Fn(&CodeObject) -> Result<T, ReadError> + Sync);

/// A scan with more choices than [`scan`] has.
pub(crate) struct Scanner<'s, T> {
    selection: &'s Selection,
    observer: &'s dyn Observer,
    visit: Visit<'s, T>,
    pub(crate) purpose: Purpose,
    /// It is shown the code objects that are not selected.
    pub(crate) pass_over: &'s (dyn Fn(&CodeObject) + Sync),
    threads: Threads,
    scan: Scan<T>,
    other_targets: BTreeSet<String>,
    /// What was passed over: errors if nothing else is found, else notes.
    remarks: Vec<String>,
}

impl<'s, T: Send> Scanner<'s, T> {
    pub(crate) fn new(
        selection: &'s Selection,
        observer: &'s dyn Observer,
        visit: Visit<'s, T>,
    ) -> Self {
        let (scan, other_targets, remarks) = Default::default();
        let threads = Threads::start(None, Pinning::None);
        Self {
            selection,
            observer,
            visit,
            purpose: Purpose::Kernels,
            pass_over: &|_| {},
            threads,
            scan,
            other_targets,
            remarks,
        }
    }

    /// Scans files, folders and bytes.
    pub(crate) fn scan(mut self, sources: &[Source<'_>]) -> Scan<T> {
        for source in sources {
            let is_empty = match source.is_folder() {
                true => !self.add_folder(source.name()),
                false => !self.add_opened(source.name(), source.open()),
            };
            self.remarks.extend(is_empty.then(|| no_code(source.name())));
        }
        self.finish()
    }

    /// Scans a file that is open already.
    pub(crate) fn scan_contents(mut self, path: &Path, contents: &Contents<'_>) -> Scan<T> {
        if !self.add_file(path, contents, true) {
            self.remarks.push(no_code(path));
        }
        self.finish()
    }

    fn report(&mut self, error: Error) {
        self.scan.messages.extend(error.messages());
    }

    /// These three say whether anything is found or said.
    fn add_folder(&mut self, folder: &Path) -> bool {
        let (mut has_anything, observer) = (false, self.observer);
        for file in folder::files(folder).into_iter().take_while(|_| !observer.interrupted()) {
            has_anything |= match file.and_then(|file| Ok((input::open(&file)?, file))) {
                Ok((contents, file)) => {
                    container::is_recognised(&contents) && self.add_file(&file, &contents, false)
                }
                Err(error) => self.add_opened(folder, Err(error)),
            };
        }
        has_anything
    }

    fn add_opened(&mut self, path: &Path, contents: Result<Contents<'_>>) -> bool {
        contents
            .map_err(|error| self.report(error))
            .ok()
            .is_none_or(|contents| self.add_file(path, &contents, true))
    }

    fn add_file(&mut self, path: &Path, contents: &Contents<'_>, is_named: bool) -> bool {
        self.scan.inputs.add(contents);
        if contents.is_empty() {
            self.remarks.push(format!("{}: it is empty", shown(path)));
            return true;
        }
        let Self { selection, observer, visit, pass_over, .. } = *self;
        let findings = self.threads.run(|| {
            let reopen = || contents.reopen();
            let mut options = selection.options();
            options.reopen = &reopen;
            container::walk(contents, &options, |object| {
                observer.progress(Progress::CodeObjectFound);
                let target = target_name(object);
                let is_wanted = selection.includes(&target) && !observer.interrupted();
                let value = is_wanted.then(|| visit(object)).transpose()?;
                if value.is_none() {
                    pass_over(object);
                }
                Ok((target, value))
            })
        });

        let holds_anything = !findings.is_empty();
        let (mut has_code, mut errors, mut skipped) = (false, 0, BTreeSet::new());
        for (place, found) in findings {
            has_code |= matches!(found, Found::Code(_));
            if self.purpose == Purpose::Devices {
                let (file, index) = (path.display().to_string(), self.scan.found.len());
                let found = match &found {
                    Found::Code((_, value)) => value.as_ref().map(|_| Found::Code(index)),
                    Found::Skipped(what) => Some(Found::Skipped(what.clone())),
                    Found::Unreadable(cause) => Some(Found::Unreadable(cause.clone())),
                };
                let sighting = |found| Sighting { file, is_named, place: place.clone(), found };
                self.scan.sightings.extend(found.map(sighting));
            }
            match found {
                Found::Code((target, Some(value))) => {
                    self.scan.found.push((Origin::new(path, &place, target), value))
                }
                Found::Code((target, None)) => drop(self.other_targets.insert(target)),
                Found::Skipped(what) => drop(skipped.insert(what.to_string())),
                Found::Unreadable(cause) => {
                    errors += 1;
                    if errors <= MOST_ERRORS {
                        let origin = Origin::new(path, &place, String::new());
                        let text = format!("{origin}: {}", shown(cause.to_string()));
                        self.scan.messages.push(Message::error("file", text));
                    }
                }
            }
        }
        if errors > MOST_ERRORS {
            self.report(Error::at(path, format_args!("{errors} parts in all cannot be read")));
        }
        let verb =
            if has_code || errors > 0 { "also holds" } else { "holds no machine code, only" };
        self.remarks
            .extend(skipped.iter().map(|what| format!("{}: {verb} {}", shown(path), shown(what))));
        holds_anything
    }

    fn finish(mut self) -> Scan<T> {
        if self.observer.interrupted() {
            return Error::Interrupted.into();
        }
        let has_entries = self.scan.sightings.iter().any(|it| it.place.entry.is_some());
        let is_empty = self.scan.found.is_empty() && !has_entries;
        if self.scan.found.is_empty() && !self.other_targets.is_empty() {
            let (wanted, others) =
                (words::list(&self.selection.targets), words::list(self.other_targets));
            self.remarks.push(format!("no code for {wanted}; there is code for {others}"));
        }
        if is_empty && self.remarks.is_empty() && !self.scan.failed() {
            self.remarks.push("there are no input files".into());
        }
        let severity = if is_empty { Severity::Error } else { Severity::Note };
        self.scan
            .messages
            .extend(self.remarks.iter().map(|remark| Message::new(severity, "file", remark)));
        self.scan
    }
}

fn no_code(path: &Path) -> String {
    format!("{}: no AMD GPU code", shown(path))
}
