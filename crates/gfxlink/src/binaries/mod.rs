//! From the files and folders on a command line to the code objects in them.

mod files;
mod origin;
mod progress;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::container::{self, Found, Options, View};
use gfxlink_inspect::device::Sighting;
use gfxlink_inspect::kernel::target_name;
use gfxlink_inspect::pattern::TargetPattern;

pub(crate) use files::protect_inputs;
pub(crate) use origin::Origin;
pub(crate) use progress::Progress;

use crate::failure::{Failure, Outcome};
use crate::input::{self, Contents};
use crate::{terminal, words};

/// A file with more unreadable parts than this gets a count for the rest.
const MAX_ERRORS_SHOWN: usize = 20;

/// The flags of every command that looks inside binaries.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// Only code for these targets: gfx90a, gfx90a:xnack- or 'gfx11*'
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| Ok::<_, String>(TargetPattern::new(text)))]
    targets: Vec<TargetPattern>,
    /// The most that one compressed part may inflate to [default: 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    max_inflated: Option<u64>,
}

impl Selection {
    pub(crate) fn options<'a>(&self) -> Options<'a> {
        let mut options = Options::default();
        options.max_inflated = self.max_inflated.unwrap_or(options.max_inflated);
        options
    }

    pub(crate) fn targets(&self) -> &[TargetPattern] {
        &self.targets
    }

    pub(crate) fn includes(&self, target: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|pattern| pattern.matches(target))
    }
}

/// What a command made of each code object, in the order of the files.
pub(crate) struct Scan<T> {
    pub(crate) found: Vec<(Origin, T)>,
    /// Something was unreadable or nothing was found, and that has been reported.
    pub(crate) failed: bool,
    /// For [`Purpose::Devices`], all that the files hold. Code is known by its index in `found`.
    pub(crate) sightings: Vec<Sighting>,
}

impl<T> Scan<T> {
    /// What the command returns once it has printed its results.
    pub(crate) fn outcome(&self) -> Outcome {
        if self.failed { Err(Failure::Reported) } else { Ok(()) }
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

/// The outcome of a command that CI relies on: a closed pipe does not turn a failure into success.
pub(crate) fn verdict(printed: Outcome, failed: bool) -> Outcome {
    match printed {
        Ok(()) | Err(Failure::ClosedPipe) if failed => Err(Failure::Reported),
        other => other,
    }
}

/// Visits, on all cores, the selected code objects of files, folders and `-`, and reports what
/// cannot be read.
pub(crate) fn scan<T: Send>(
    paths: &[PathBuf],
    selection: &Selection,
    visit: impl Fn(&CodeObject) -> Result<T, ReadError> + Sync,
) -> Scan<T> {
    scan_with_others(paths, selection, Purpose::Kernels, &|_| {}, visit)
}

/// As [`scan`], and shows `pass_over` the code objects that are not selected.
pub(crate) fn scan_with_others<T: Send>(
    paths: &[PathBuf],
    selection: &Selection,
    purpose: Purpose,
    pass_over: &(dyn Fn(&CodeObject) + Sync),
    visit: impl Fn(&CodeObject) -> Result<T, ReadError> + Sync,
) -> Scan<T> {
    let mut scanner = Scanner { purpose, pass_over, ..Scanner::new(selection, &visit) };
    for path in paths {
        let mut is_empty = true;
        for file in files::expand(path) {
            match file.and_then(|file| Ok((input::open(&file)?, file))) {
                Ok((contents, file)) if file == *path || container::is_recognised(&contents) => {
                    is_empty &= !scanner.add_file(&file, &contents, file == *path);
                }
                Ok(_) => {}
                Err(failure) => {
                    scanner.report(failure);
                    is_empty = false;
                }
            }
        }
        scanner.remarks.extend(is_empty.then(|| no_code(path)));
    }
    scanner.finish()
}

/// As [`scan`], for a file that is open already.
pub(crate) fn scan_contents<T: Send>(
    path: &Path,
    contents: &Contents,
    selection: &Selection,
    visit: impl Fn(&CodeObject) -> Result<T, ReadError> + Sync,
) -> Scan<T> {
    let mut scanner = Scanner::new(selection, &visit);
    if !scanner.add_file(path, contents, true) {
        scanner.remarks.push(no_code(path));
    }
    scanner.finish()
}

/// Another view of a mapped file, for [`Options::reopen`].
pub(crate) fn reopen(path: &Path, contents: &Contents) -> Option<View> {
    match contents {
        Contents::Mapped(..) => Some(Box::new(input::open(path).ok()?)),
        Contents::Read(_) => None,
    }
}

fn no_code(path: &Path) -> String {
    format!("{}: no AMD GPU code", path.display())
}

struct Scanner<'a, T> {
    selection: &'a Selection,
    visit: &'a (dyn Fn(&CodeObject) -> Result<T, ReadError> + Sync),
    purpose: Purpose,
    pass_over: &'a (dyn Fn(&CodeObject) + Sync),
    progress: Progress,
    scan: Scan<T>,
    other_targets: BTreeSet<String>,
    /// What was passed over: errors if nothing else is found, else notes.
    remarks: Vec<String>,
}

impl<'a, T: Send> Scanner<'a, T> {
    fn new(
        selection: &'a Selection,
        visit: &'a (dyn Fn(&CodeObject) -> Result<T, ReadError> + Sync),
    ) -> Self {
        let scan = Scan { found: Vec::new(), failed: false, sightings: Vec::new() };
        let (other_targets, remarks) = Default::default();
        Self {
            selection,
            visit,
            purpose: Purpose::Kernels,
            pass_over: &|_| {},
            progress: Progress::new(),
            scan,
            other_targets,
            remarks,
        }
    }

    fn report(&mut self, failure: Failure) {
        self.progress.suspend(|| failure.report());
        self.scan.failed = true;
    }

    /// Whether anything is found in the file or said of it.
    fn add_file(&mut self, path: &Path, contents: &Contents, is_named: bool) -> bool {
        if contents.is_empty() {
            self.remarks.push(format!("{}: it is empty", path.display()));
            return true;
        }
        let reopen = || reopen(path, contents);
        let mut options = self.selection.options();
        options.reopen = &reopen;
        let Self { selection, visit, pass_over, ref progress, .. } = *self;
        let findings = container::walk(contents, &options, |object| {
            progress.advance();
            let target = target_name(object);
            let value = selection.includes(&target).then(|| visit(object)).transpose()?;
            if value.is_none() {
                pass_over(object);
            }
            Ok((target, value))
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
                    self.scan.found.push((Origin::new(path, &place, target), value));
                }
                Found::Code((target, None)) => drop(self.other_targets.insert(target)),
                Found::Skipped(what) => drop(skipped.insert(what.to_string())),
                Found::Unreadable(cause) => {
                    errors += 1;
                    if errors <= MAX_ERRORS_SHOWN {
                        let origin = Origin::new(path, &place, String::new());
                        self.report(Failure::Error(format!("{origin}: {cause}")));
                    }
                }
            }
        }
        if errors > MAX_ERRORS_SHOWN {
            self.report(Failure::at(path, format_args!("{errors} parts in all cannot be read")));
        }
        let verb =
            if has_code || errors > 0 { "also holds" } else { "holds no machine code, only" };
        let remarks = skipped.iter().map(|what| format!("{}: {verb} {what}", path.display()));
        self.remarks.extend(remarks);
        holds_anything
    }

    fn finish(mut self) -> Scan<T> {
        drop(self.progress);
        if self.scan.found.is_empty() && !self.other_targets.is_empty() {
            let (wanted, others) =
                (words::list(&self.selection.targets), words::list(self.other_targets));
            self.remarks.push(format!("no code for {wanted}; there is code for {others}"));
        }
        let has_entries = self.scan.sightings.iter().any(|it| it.place.entry.is_some());
        let is_empty = self.scan.found.is_empty() && !has_entries;
        self.scan.failed |= is_empty;
        let say = if is_empty { terminal::error } else { terminal::note };
        self.remarks.into_iter().for_each(say);
        self.scan
    }
}
