//! Names and numbers as people read them.

use gfxlink_abi::names::demangle;
use gfxlink_inspect::pattern::without_signature;

/// Beyond this, parameters crowd out the template arguments that tell kernels apart.
const LONG_NAME: usize = 48;

/// A demangled name; a long one loses its return type and parameters.
pub(crate) fn short_name(mangled: &str) -> String {
    let name = demangle(mangled);
    if name.len() > LONG_NAME { without_signature(&name).into() } else { name.into() }
}

/// `1 kernel`, `88137 kernels`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A value that a file may not tell.
pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// The items with commas between.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
