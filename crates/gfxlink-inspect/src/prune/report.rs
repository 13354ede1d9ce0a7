//! What stayed and what went.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Cause;
use crate::container::Place;

/// All that was decided on in one file, in its order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The bundles, and the files of a wheel that were removed.
    pub decisions: Vec<Decision>,
    /// What is or may be for other GPUs, and stays.
    pub leftovers: Vec<(Place, Leftover)>,
}

/// What becomes of one bundle, of the images of an object, or of a loose file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// Where it is in the input.
    #[serde(skip)]
    pub place: Place,
    /// Its entries for AMD GPUs.
    pub entries: Vec<Fate>,
    /// The GPUs that were asked for by name, and for which it has no code.
    pub lacks: Vec<String>,
    /// Whether it is a bundle that had code, and keeps none.
    #[serde(rename = "emptied")]
    pub is_emptied: bool,
    /// Whether it is a file of a wheel that is removed whole.
    #[serde(rename = "file_removed")]
    pub is_file_removed: bool,
}

/// What becomes of one entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fate {
    /// The target that its container states.
    pub target: String,
    /// Its size, uncompressed.
    pub bytes: u64,
    /// Whether it stays.
    pub kept: bool,
}

/// Something that pruning leaves alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Leftover {
    /// This many bytes of code that the program finds by its own means.
    #[error("{0} bytes of code for other GPUs are not in a bundle that HIP registers, and stay")]
    Code(u64),
    /// A file of this size that is named for other GPUs, but is no code that gfxlink knows.
    #[error("{0} bytes are named for other GPUs, but may be an index or other data, and stay")]
    Data(u64),
    /// Bitcode, which may have a bundle among its constants.
    #[error("LLVM bitcode is not rewritten; prune what is linked from it")]
    Bitcode,
    /// A member that was refused.
    #[error("copied as it is: {0}")]
    Refused(Box<Cause>),
}

/// The entries for one target, summed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Total<'a> {
    /// The target.
    pub target: &'a str,
    /// How many entries stay.
    pub kept: usize,
    /// Their bytes, uncompressed.
    pub kept_bytes: u64,
    /// How many entries go.
    pub removed: usize,
    /// Their bytes, uncompressed.
    pub removed_bytes: u64,
}

impl Report {
    /// The sums for each target, in the order of their names.
    pub fn totals(&self) -> Vec<Total<'_>> {
        let mut totals = BTreeMap::new();
        for Fate { target, bytes, kept } in self.decisions.iter().flat_map(|it| &it.entries) {
            let total = totals.entry(target).or_insert(Total { target, ..Total::default() });
            let (count, sum) = match kept {
                true => (&mut total.kept, &mut total.kept_bytes),
                false => (&mut total.removed, &mut total.removed_bytes),
            };
            (*count, *sum) = (*count + 1, sum.saturating_add(*bytes));
        }
        totals.into_values().collect()
    }

    pub(super) fn append(&mut self, other: Self) {
        self.decisions.extend(other.decisions);
        self.leftovers.extend(other.leftovers);
    }
}
