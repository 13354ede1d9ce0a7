//! How a command fails, and the exit status that follows.

use std::io;
use std::process::ExitCode;

use gfxlink_driver::{Error, Message};

use crate::terminal;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// A wrong call.
    Usage(String),
    /// A refusal, or bad input.
    Error(String),
    /// A job gave no result.
    Job(Error),
    /// A refusal or a finding that the command has printed already.
    Reported,
    /// Whoever read standard output has seen enough.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn report(self) -> ExitCode {
        match &self {
            Self::Usage(message) | Self::Error(message) => terminal::error(message),
            Self::Job(error) => terminal::messages(&error.messages()),
            Self::Reported | Self::ClosedPipe => {}
        }
        ExitCode::from(match self {
            Self::ClosedPipe => 0,
            Self::Error(_) | Self::Job(_) | Self::Reported => 1,
            Self::Usage(_) => 2,
        })
    }
}

/// Prints a job's messages and then its results. It has failed if a message is an error, or if it
/// has `findings`: a closed pipe does not turn that into success.
pub(crate) fn conclude(
    messages: &[Message],
    findings: bool,
    print: impl FnOnce() -> Outcome,
) -> Outcome {
    terminal::messages(messages);
    let has_failed = findings || messages.iter().any(Message::is_error);
    match print() {
        Ok(()) | Err(Failure::ClosedPipe) if has_failed => Err(Failure::Reported),
        other => other,
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message),
            Error::ClosedPipe => Self::ClosedPipe,
            error => Self::Job(error),
        }
    }
}

/// Only for writes to standard output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Error(format!("cannot write to standard output: {error}")),
        }
    }
}
