//! Why a job gave no result.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use gfxlink_linker::{Report, Severity};

use crate::Message;
use crate::words::shown;

/// The result of a job, or of a step of one.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a job gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options are wrong, whatever the inputs hold.
    #[error("{0}")]
    Usage(String),
    /// The system failed to read or write a file.
    #[error("{}: cannot {action}: {cause}", shown(.path))]
    Io {
        /// The file.
        path: PathBuf,
        /// What was tried, as a verb.
        action: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is damaged, or is not what the job needs.
    #[error("{}: {cause}", shown(.path))]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and perhaps the remedy.
        cause: String,
    },
    /// Writing this file would replace one that the job reads.
    #[error("{}: cannot write: it is also an input", shown(.0))]
    OutputIsInput(PathBuf),
    /// The linker refuses the program.
    #[error("{}", lines(&Message::of_report(.0, Severity::Error)))]
    Refused(Report),
    /// Bitcode could not be compiled.
    #[error(transparent)]
    Compile(gfxlink_codegen::Error),
    /// A name fits no single kernel.
    #[error(transparent)]
    Choice(#[from] gfxlink_inspect::choice::ChoiceError),
    /// A link's inputs are for these targets, and none is selected.
    #[error("these inputs are for {0}")]
    OtherTargets(String),
    /// The link has warnings, and the options make them errors.
    #[error("the link has warnings, and --fatal-warnings makes them errors")]
    FatalWarnings,
    /// Several things are wrong. At least one of these is an error.
    #[error("{}", lines(.0))]
    Problems(Vec<Message>),
    /// Whoever read standard output has closed it.
    #[error("standard output is closed")]
    ClosedPipe,
    /// The [`Observer`](crate::Observer) asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// Whoever shows an error labels its first line.
fn lines(messages: &[Message]) -> String {
    let first = messages.first().map(|first| first.message.clone());
    let lines: Vec<_> =
        first.into_iter().chain(messages.iter().skip(1).map(Message::to_string)).collect();
    lines.join("\n")
}

impl Error {
    pub(crate) fn at(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Io { path: path.into(), action, cause }
    }

    /// The same as data: one error or more, and perhaps notes on them.
    pub fn messages(&self) -> Vec<Message> {
        let cause = match self {
            Self::Refused(report) => return Message::of_report(report, Severity::Error),
            Self::Problems(messages) => return messages.clone(),
            Self::Usage(_) | Self::Choice(_) | Self::OtherTargets(_) => "usage",
            Self::Io { .. } | Self::File { .. } | Self::OutputIsInput(_) | Self::ClosedPipe => {
                "file"
            }
            Self::Compile(_) => "compiler",
            Self::FatalWarnings => "fatal-warnings",
            Self::Interrupted => "interrupted",
        };
        vec![Message::error(cause, self)]
    }
}

impl From<gfxlink_codegen::Error> for Error {
    fn from(error: gfxlink_codegen::Error) -> Self {
        match error {
            gfxlink_codegen::Error::Refused(report) => Self::Refused(report),
            gfxlink_codegen::Error::Interrupted => Self::Interrupted,
            error => Self::Compile(error),
        }
    }
}
