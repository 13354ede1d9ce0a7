//! Symbol names as people read them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::thread;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// The compiler packs a file's internal LDS variables into structs whose names start so. What
/// follows, up to a dot, is the symbol of the one function that uses them.
pub const LDS_STRUCT_PREFIX: &str = "__amdgpu_lds.";
/// The start of the name of the struct for variables that several of a file's functions use.
pub const LDS_FILE_STRUCT_PREFIX: &str = "__amdgpu_lds.__internal";

/// Substitutions let a short mangled name expand exponentially, so longer results are given up.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;
/// How far the demangler may recurse on any thread. A level of templates takes about ten.
const USUAL_RECURSION: u32 = 96;
/// Eigen's expressions need more, and get a thread whose stack holds that even in a debug build.
const DEEP_RECURSION: u32 = 512;
const DEEP_STACK_BYTES: usize = 32 << 20;

/// Text from a file, with line breaks and anything that would steer a terminal written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// A symbol without the hash that keeps a `static` name apart from those of other files.
///
/// With `-fgpu-rdc` clang appends `.intern.HASH` or `.static.HASH`, where the hash changes with the
/// source's path and flags. gfxlink appends `.HASH.COPY` when it compiles bitcode.
pub fn without_file_hash(symbol: &str) -> &str {
    let is_hash = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'_');
    match symbol.rsplit_once('.').and_then(|(rest, last)| Some((rest.rsplit_once('.')?, last))) {
        Some(((name, "intern" | "static"), hash)) if is_hash(hash) => name,
        Some(((name, hash), copy))
            if hash.len() == 12 && is_hash(hash) && copy.parse::<u32>().is_ok() =>
        {
            name
        }
        _ => symbol,
    }
}

/// The function and the line of an OpenMP target region, from its kernel's name. The name also
/// holds the device and the inode of the source file, which differ with each checkout.
pub fn openmp_region(symbol: &str) -> Option<(&str, &str)> {
    let mut parts = symbol.strip_prefix("__omp_offloading_")?.splitn(3, '_');
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (function, line) =
        parts.by_ref().take(2).all(is_hex).then(|| parts.next())??.rsplit_once("_l")?;
    line.starts_with(|c: char| c.is_ascii_digit()).then_some((function, line))
}

/// The C++ or Rust name behind a symbol, or the symbol itself if it is not mangled. A mangled name
/// loses its [file's hash](without_file_hash).
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let demangled = if is_rust(symbol) {
        let mut text = Bounded(String::new());
        let name = rustc_demangle::try_demangle(symbol).ok();
        name.and_then(|name| write!(text, "{name:#}").ok()).map(|()| text.0)
    } else if symbol.starts_with("_Z") {
        let symbol = without_file_hash(symbol);
        cpp(symbol, USUAL_RECURSION).unwrap_or_else(|TooDeep| deep_cpp(symbol))
    } else {
        None
    };
    demangled.map_or(Cow::Borrowed(symbol), Cow::Owned)
}

struct TooDeep;

fn cpp(symbol: &str, recursion: u32) -> Result<Option<String>, TooDeep> {
    let parsing = ParseOptions::default().recursion_limit(recursion);
    let name = match Symbol::new_with_options(symbol, &parsing) {
        Ok(name) => name,
        Err(cpp_demangle::error::Error::TooMuchRecursion) => return Err(TooDeep),
        Err(_) => return Ok(None),
    };
    let mut text = Bounded(String::new());
    // The printer does not tell why it fails.
    name.structured_demangle(&mut text, &DemangleOptions::default().recursion_limit(recursion))
        .map_err(|_| TooDeep)?;
    Ok(Some(text.0))
}

fn deep_cpp(symbol: &str) -> Option<String> {
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(DEEP_STACK_BYTES);
        roomy.spawn_scoped(scope, || cpp(symbol, DEEP_RECURSION)).ok()?.join().ok()?.ok()?
    })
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

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(super::printable("a\x1b[2J\u{202e}é\n"), r"a\u{1b}[2J\u{202e}é\n");
    }

    use super::demangle;

    #[test]
    fn demangles_cpp_and_rust_and_leaves_the_rest() {
        assert_eq!(demangle("_Z5applyILi64EEvPi"), "void apply<64>(int*)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
    }

    #[test]
    fn a_files_hash_is_no_part_of_the_name() {
        for suffix in [".intern.335156c9af8527e6", ".static.bd45aad98e904b5", ".4dbc3160966f.0"] {
            assert_eq!(demangle(&format!("_ZL4stepPf{suffix}")), "step(float*)");
        }
        assert_eq!(demangle("_Z4stepPf.specialized.1"), "step(float*) [clone .specialized.1]");
    }

    #[test]
    fn deep_templates_are_demangled_and_endless_ones_left() {
        let nested = |depth| format!("_Z1fI{}i{}Evv", "KN1n1aI".repeat(depth), "EE".repeat(depth));
        assert_eq!(demangle(&nested(40)).matches("n::a<").count(), 40);
        for name in [nested(10_000), format!("_Z1f{}i", "P".repeat(10_000))] {
            assert_eq!(demangle(&name), name);
        }
    }
}
