//! Names and numbers as people read them.

use gfxlink_abi::names::demangle;

use crate::pattern::without_signature;

/// Beyond this, parameters crowd out the template arguments that tell kernels apart.
pub const LONG_NAME: usize = 48;

/// A demangled name; a long one loses its return type and parameters.
pub fn short_name(mangled: &str) -> String {
    let name = demangle(mangled);
    if name.len() > LONG_NAME { without_signature(&name).into() } else { name.into() }
}

/// `1 kernel`, `88137 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
