//! Symbol names as people read them.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Substitutions let a short mangled name expand exponentially, so longer results are given up.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;

/// The C++ or Rust name behind a symbol, or the symbol itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let mut text = Bounded(String::new());
    let demangled = if is_rust(symbol) {
        rustc_demangle::try_demangle(symbol).is_ok_and(|name| write!(text, "{name:#}").is_ok())
    } else {
        symbol.starts_with("_Z")
            && cpp_demangle::Symbol::new(symbol)
                .is_ok_and(|name| name.structured_demangle(&mut text, &Default::default()).is_ok())
    };
    if demangled { Cow::Owned(text.0) } else { Cow::Borrowed(symbol) }
}

/// Rust's older scheme is C++'s with a final path component of `h` and 16 hex digits.
fn is_rust(symbol: &str) -> bool {
    let ends_in_hash = |(_, tail): (&str, &str)| {
        let tail = tail.as_bytes();
        tail.get(16) == Some(&b'E') && tail[..16].iter().all(u8::is_ascii_hexdigit)
    };
    symbol.starts_with("_R") || symbol.rsplit_once("17h").is_some_and(ends_in_hash)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn demangles_cpp_and_rust_and_leaves_the_rest() {
        assert_eq!(demangle("_Z5applyILi64EEvPi"), "void apply<64>(int*)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
    }
}
