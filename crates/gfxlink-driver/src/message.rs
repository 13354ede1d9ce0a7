//! What a job has to say.

use std::fmt::{self, Display};

use gfxlink_linker::{Diagnostic, Report};
use serde::Serialize;

use crate::words;

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It is good to know.
    Note,
    /// The result is right, but may not be what was wanted.
    Warning,
    /// There is no result, or only a part of one.
    Error,
}

/// An error, a warning or a note. With serde this is an item of `diagnostics` in `link --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// How much it matters.
    pub severity: Severity,
    /// Its kind: a [`Cause`](gfxlink_linker::Cause)'s name, or one of `usage`, `file`, `text`,
    /// `compiler`, `cache`, `fatal-warnings`, `omitted` and `interrupted`.
    pub cause: &'static str,
    /// The symbol of the kernel that it is about, if it is about one.
    pub kernel: Option<String>,
    /// One line or more, without a label.
    pub message: String,
    /// For a problem in a text: its line, and perhaps another that bears on it.
    #[serde(skip)]
    pub excerpts: Vec<Excerpt>,
}

/// A line of a text, and a place in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The file's name.
    pub file: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The line.
    pub text: String,
    /// The place, in bytes from the start of the line.
    pub offset: usize,
    /// What there is to say of it.
    pub label: Option<String>,
}

impl Message {
    pub(crate) fn new(severity: Severity, cause: &'static str, message: impl Display) -> Self {
        Self { severity, cause, kernel: None, message: message.to_string(), excerpts: Vec::new() }
    }

    pub(crate) fn error(cause: &'static str, message: impl Display) -> Self {
        Self::new(Severity::Error, cause, message)
    }

    pub(crate) fn warning(cause: &'static str, message: impl Display) -> Self {
        Self::new(Severity::Warning, cause, message)
    }

    pub(crate) fn note(cause: &'static str, message: impl Display) -> Self {
        Self::new(Severity::Note, cause, message)
    }

    /// Whether it is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// A link's diagnostics of one severity, and a count of those past the limit.
    pub(crate) fn of_report(report: &Report, severity: gfxlink_linker::Severity) -> Vec<Self> {
        let described = report.diagnostics().iter().filter(|it| it.severity == severity);
        let is_error = severity == gfxlink_linker::Severity::Error;
        let rest = Some(report.omitted(severity)).filter(|&count| count > 0).map(|count| {
            let count = words::count(count, if is_error { "more error" } else { "more warning" });
            Self::note("omitted", format_args!("{count}; --error-limit=0 shows all"))
        });
        described.map(Self::from).chain(rest).collect()
    }
}

impl From<&Diagnostic> for Message {
    fn from(diagnostic: &Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            gfxlink_linker::Severity::Error => Severity::Error,
            gfxlink_linker::Severity::Warning => Severity::Warning,
        };
        let kernel = diagnostic.kernel.clone();
        Self { kernel, ..Self::new(severity, diagnostic.cause.name(), diagnostic) }
    }
}

impl Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.severity, self.message)
    }
}
