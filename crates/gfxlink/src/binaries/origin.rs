//! Where a code object came from.

use std::fmt;
use std::path::Path;

use gfxlink_inspect::container::{Entry, Place};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Origin {
    /// The path, then any members in brackets: `libphys.a(flux.o)`.
    pub(crate) file: String,
    /// The way to the code object within that; empty for a file that is one.
    pub(crate) place: String,
    #[serde(skip)]
    pub(crate) target: String,
    #[serde(skip)]
    pub(crate) entry: Option<Entry>,
}

impl Origin {
    pub(crate) fn whole_file(path: &Path) -> Self {
        Self::new(path, &Place::default(), String::new())
    }

    pub(crate) fn new(path: &Path, place: &Place, target: String) -> Self {
        let mut file = path.display().to_string();
        file.extend(place.members.iter().map(|member| format!("({member})")));
        Self { file, place: place.steps.join(", "), target, entry: place.entry.clone() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.place.is_empty() { "" } else { ": " };
        let text = format!("{}{separator}{}", self.file, self.place);
        f.write_str(&crate::terminal::plain(&text))
    }
}
