//! What the caller is told while bitcode is compiled.

use std::fmt;

use gfxlink_abi::names::demangle;

/// Follows the work, from any thread, and can stop it.
pub trait Observer: Sync {
    /// Something happened.
    fn event(&self, _event: Event<'_>) {}

    /// Whether to kill the compilers and give up. It is asked many times a second.
    fn interrupted(&self) -> bool {
        false
    }
}

/// Ignores everything.
impl Observer for () {}

/// A step of the work. A `file` is a source's name where the bitcode has one, else the input's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This many more files, or parts of large ones, are to be done.
    Queued(usize),
    /// A compiler has started on a file.
    Compiling {
        /// The file.
        file: &'a str,
        /// Why the cache could not serve.
        reason: &'a Reason,
    },
    /// One of the queued files is done.
    Finished,
    /// A file's object came from the cache.
    Reused(&'a str),
    /// A file holds no live code.
    Skipped(&'a str),
    /// A kernel is over its launch budget, so some of its functions get a tighter one.
    Tightening {
        /// The kernel's symbol.
        kernel: &'a str,
        /// The vector registers that it needs.
        registers: u32,
        /// The vector registers that it may have.
        budget: u32,
    },
    /// The program was compiled whole, for this cause.
    FellBack(&'a str),
    /// The cache cannot be written. The link goes on without.
    CacheFailed(&'a std::io::Error),
}

/// Why a file is compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// There is no cache.
    NoCache,
    /// The cache has not seen these contents with this compiler.
    NewContents,
    /// The options differ from those of its last compile.
    Options,
    /// This symbol's liveness, or its use by other files, has changed.
    Use(String),
    /// What this function's kernels allow it has changed.
    Limits(String),
    /// Its assembly uses `.incbin` or `.include`, so it is never cached.
    ReadsFiles,
    /// Its entry was evicted or damaged.
    Lost,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCache => f.write_str("the cache is off"),
            Self::NewContents => f.write_str("it is new or changed, or the compiler is"),
            Self::Options => f.write_str("the options changed"),
            Self::Use(symbol) => write!(f, "the use of `{}` changed", demangle(symbol)),
            Self::Limits(symbol) => write!(f, "the limits on `{}` changed", demangle(symbol)),
            Self::ReadsFiles => f.write_str("its assembly reads other files"),
            Self::Lost => f.write_str("its cache entry was evicted or damaged"),
        }
    }
}
