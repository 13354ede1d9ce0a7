//! Names and numbers in messages.

use std::path::Path;

use gfxlink_abi::names::printable;
pub(crate) use gfxlink_inspect::words::count;

/// The items with commas between.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| printable(&item.to_string()).into_owned())
        .collect::<Vec<_>>()
        .join(", ")
}

/// A path that stays on its line.
pub(crate) fn shown(path: impl AsRef<Path>) -> String {
    printable(&path.as_ref().to_string_lossy()).into()
}
