//! Why a file is not pruned.

use super::{Decision, Leftover};
use crate::container::Place;

/// Something that cannot be rewritten safely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The bytes break the rules of their format.
    #[error("{0}")]
    Damaged(String),
    /// There is no bundle.
    #[error("no bundle of AMD GPU code")]
    NoBundle,
    /// There is no bundle, but there is this.
    #[error("nothing to prune: {0}")]
    Only(Leftover),
    /// The file is one code object.
    #[error("a code object is for one target, so there is nothing to prune")]
    LoneCodeObject,
    /// The file is a kpack archive.
    #[error("a kpack archive is not rewritten; remove the archives of other GPU families instead")]
    Kpack,
    /// The file is a thin archive.
    #[error("a thin archive holds only the paths of its members; prune those instead")]
    ThinArchive,
    /// The file is of this kind, or has this, which gfxlink does not write.
    #[error("cannot rewrite {0}")]
    Unsupported(String),
    /// The bundle has code for these targets, and for no GPU that is kept.
    #[error("the bundle would lose all its code, which is for {}", .0.join(", "))]
    Emptied(Vec<String>),
    /// A folder of a wheel has loose files for these GPUs, and for none that is kept.
    #[error("the folder would lose all its code, which is for {}", .0.join(", "))]
    EmptiedFolder(Vec<String>),
    /// This points into the bundles, and would be wrong afterwards.
    #[error("{0} points into the section, and only HIP's records of bundles can be corrected")]
    Pointer(String),
    /// The bundle at this offset would move, and how the program finds it is not known.
    #[error("no record points at the bundle at offset {0:#x}, so it cannot be moved safely")]
    Unregistered(u64),
    /// A linked file has no place for the program headers that it would need.
    #[error("there is no safe place for a longer table of program headers; prune its objects")]
    NoRoom,
}

/// A cause, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Refusal {
    /// Where.
    pub place: Box<Place>,
    /// Why.
    pub cause: Cause,
}

impl Refusal {
    pub(super) fn damaged(cause: impl ToString) -> Self {
        Cause::Damaged(cause.to_string()).into()
    }

    pub(super) fn unsupported(what: impl ToString) -> Self {
        Cause::Unsupported(what.to_string()).into()
    }

    pub(super) fn emptied(decision: &Decision) -> Self {
        let targets = decision.entries.iter().map(|entry| entry.target.clone()).collect();
        Self::from(Cause::Emptied(targets)).within(&decision.place)
    }

    /// Sets the place, unless a part within it has done so.
    pub(super) fn within(mut self, place: &Place) -> Self {
        if *self.place == Place::default() {
            (*self.place).clone_from(place);
        }
        self
    }
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self { place: Box::default(), cause }
    }
}
