//! Comparing the kernels of two builds.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::diff::baseline::{self, Row};
use gfxlink_inspect::diff::{Diff, Status, Strictness, diff_files};
use serde::Serialize;

use crate::scan::{Filter, Scanner};
use crate::words::shown;
use crate::{Error, Message, Observer, Result, Source};

/// What a comparison cannot show if [`Comparison::unlinked`] is true.
pub const UNLINKED: &str = "some kernels are not linked yet, so a change in what they call does not show; compare the linked files";

/// The kernels of two builds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Builds {
    /// The earlier build's.
    pub old: Vec<Row>,
    /// The later build's.
    pub new: Vec<Row>,
    /// What could not be read, and what was passed over.
    pub messages: Vec<Message>,
}

/// What changed. With serde this is the body of `diff --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison<'a> {
    /// The changes.
    #[serde(flatten)]
    pub diff: Diff<'a>,
    /// Whether some kernels are not linked yet.
    pub unlinked: bool,
}

impl Comparison<'_> {
    /// Whether any kernel got worse.
    pub fn regressed(&self) -> bool {
        self.diff.changes.iter().any(|change| change.status == Status::Regressed)
    }
}

impl Builds {
    /// Reads two builds. Each is a binary, a folder, or the saved output of `kernels --json`.
    ///
    /// # Errors
    /// If either has no code that can be read, or neither has a wanted kernel.
    pub fn read(
        old: &Source<'_>,
        new: &Source<'_>,
        filter: &Filter,
        observer: &dyn Observer,
    ) -> Result<Self> {
        if [old, new].iter().all(|source| matches!(source, Source::Path(path) if path == "-")) {
            return Err(Error::Usage("only one side can be standard input".into()));
        }
        let mut messages = Vec::new();
        let (old, new) = (
            read(old, filter, observer, &mut messages)?,
            read(new, filter, observer, &mut messages)?,
        );
        if old.is_empty() && new.is_empty() {
            // A mistyped filter must not pass for a build without regressions.
            messages.push(Message::error("usage", filter.explain_emptiness()));
            return Err(Error::Problems(messages));
        }
        Ok(Self { old, new, messages })
    }

    /// Whether a part of either could not be read.
    pub fn failed(&self) -> bool {
        self.messages.iter().any(Message::is_error)
    }

    /// Compares them.
    pub fn compare(&self, strictness: Strictness) -> Comparison<'_> {
        let [old, new] = [&self.old, &self.new]
            .map(|rows| rows.iter().map(|row| (&*row.file, &row.kernel)).collect::<Vec<_>>());
        let unlinked = old.iter().chain(&new).any(|(_, kernel)| kernel.unlinked);
        Comparison { diff: diff_files(&old, &new, strictness), unlinked }
    }
}

fn read(
    source: &Source<'_>,
    filter: &Filter,
    observer: &dyn Observer,
    messages: &mut Vec<Message>,
) -> Result<Vec<Row>> {
    let warning = |text| Message::warning("file", format_args!("{}: {text}", shown(source.name())));
    let contents = (!source.is_folder()).then(|| source.open()).transpose()?;
    let rows = if let Some(saved) = contents.as_deref().and_then(baseline::read) {
        let mut rows = saved.map_err(|cause| Error::at(source.name(), cause))?;
        // `kernels --json` prints this too when it cannot read its input.
        messages.extend(rows.is_empty().then(|| warning("it lists no kernels")));
        rows.retain(|row| filter.includes(&row.kernel));
        rows
    } else {
        let visit = |object: &CodeObject| filter.kernels(object);
        let scanner = Scanner::new(&filter.selection, observer, &visit);
        let scan = match &contents {
            Some(contents) => scanner.scan_contents(source.name(), contents),
            None => scanner.scan(std::slice::from_ref(source)),
        };
        messages.extend(scan.messages);
        if scan.found.is_empty() {
            return Err(Error::Problems(std::mem::take(messages)));
        }
        let rows = scan.found.into_iter().flat_map(|(origin, kernels)| {
            kernels.into_iter().map(move |kernel| Row { file: origin.file.clone(), kernel })
        });
        rows.collect()
    };
    messages.extend(rows.iter().any(|row| row.kernel.unlinked).then(|| warning(UNLINKED)));
    Ok(rows)
}
