//! How a caller follows a job, and stops it.

use crate::{Error, Message, Result};

/// Follows a job. Its methods are called from any of the job's threads.
pub trait Observer: Sync {
    /// A link has a warning or a note, or a file was made unasked. A link's result holds its
    /// messages too, but compiling can take long.
    fn message(&self, _message: &Message) {}

    /// The job has got further.
    fn progress(&self, _progress: Progress<'_>) {}

    /// Whether to give up. It is asked many times a second while another program runs, and
    /// otherwise between steps.
    fn interrupted(&self) -> bool {
        false
    }
}

/// Ignores everything.
impl Observer for () {}

/// A step of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Bitcode is about to be compiled. From here on, a process that ends leaves temporary files.
    CompilingStarts,
    /// This many more units are to be compiled.
    UnitsQueued(usize),
    /// A compiler has started on the unit of this description.
    UnitStarted(&'a str),
    /// One of the queued units is done.
    UnitFinished,
    /// The compilers have ended, well or not, and their files are gone.
    CompilingEnded,
    /// A scan has come to another code object.
    CodeObjectFound,
}

pub(crate) fn go_on(observer: &dyn Observer) -> Result {
    if observer.interrupted() { Err(Error::Interrupted) } else { Ok(()) }
}
