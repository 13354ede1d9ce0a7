//! How a command fails, and the exit status that follows.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use gfxlink_inspect::choice::ChoiceError;

use crate::terminal;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// A wrong call.
    Usage(String),
    /// A refusal, or bad input.
    Error(String),
    /// A refusal or a finding that the command has printed already.
    Reported,
    /// Whoever read standard output has seen enough.
    ClosedPipe,
}

impl Failure {
    /// An error about a file.
    pub(crate) fn at(path: &Path, cause: impl Display) -> Self {
        Self::Error(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn report(self) -> ExitCode {
        if let Self::Usage(message) | Self::Error(message) = &self {
            terminal::error(message);
        }
        ExitCode::from(match self {
            Self::ClosedPipe => 0,
            Self::Error(_) | Self::Reported => 1,
            Self::Usage(_) => 2,
        })
    }
}

impl From<ChoiceError> for Failure {
    fn from(error: ChoiceError) -> Self {
        Self::Error(error.to_string())
    }
}

/// Only for writes to standard output: an error about a file must name it, with [`Failure::at`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Error(format!("cannot write to standard output: {error}")),
        }
    }
}
