//! Names and numbers as people read them.

use std::collections::HashMap;

use gfxlink_inspect::words::LONG_NAME;
pub(crate) use gfxlink_inspect::words::{count, short_name};

/// The names for a table's rows: each one's [`short_name`], or if that would not fit, a label that
/// keeps what tells it from the others.
pub(crate) fn labels<'a>(mangled: impl Iterator<Item = &'a str>) -> Vec<String> {
    /// What the other columns of a table take.
    const REST: usize = 104;
    let width = crate::table::width().saturating_sub(REST).max(LONG_NAME);
    let mangled: Vec<_> = mangled.collect();
    let labels = gfxlink_inspect::label::labels(&mangled, width).into_iter().zip(mangled);
    // A library has each kernel once for each target, and demangling is slow.
    let mut known = HashMap::new();
    let choose = |(label, name)| {
        let short = || Some(short_name(name)).filter(|it| it.len() <= width).unwrap_or(label);
        known.entry(name).or_insert_with(short).clone()
    };
    labels.map(choose).collect()
}

/// A value that a file may not tell.
pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// The items with commas between.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
