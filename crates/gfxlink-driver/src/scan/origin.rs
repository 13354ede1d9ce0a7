//! Where a code object came from.

use std::fmt;
use std::path::Path;

use gfxlink_abi::names::printable;
use gfxlink_inspect::container::{Entry, Place};
use serde::Serialize;

/// Where a code object came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The path, then any members in brackets: `libphys.a(flux.o)`.
    pub file: String,
    /// The way to the code object within that; empty for a file that is one.
    pub place: String,
    /// Its target; empty if that is not known.
    #[serde(skip)]
    pub target: String,
    /// Its entry in a bundle, if it has one.
    #[serde(skip)]
    pub entry: Option<Entry>,
}

impl Origin {
    /// A file that is not looked into.
    pub fn whole_file(path: &Path) -> Self {
        Self::new(path, &Place::default(), String::new())
    }

    /// A place in a file.
    pub fn new(path: &Path, place: &Place, target: String) -> Self {
        let mut file = path.display().to_string();
        file.extend(place.members.iter().map(|member| format!("({member})")));
        Self { file, place: place.steps.join(", "), target, entry: place.entry.clone() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.place.is_empty() { "" } else { ": " };
        f.write_str(&printable(&format!("{}{separator}{}", self.file, self.place)))
    }
}
