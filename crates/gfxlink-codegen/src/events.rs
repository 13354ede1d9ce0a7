//! What the caller is told while bitcode is compiled.

use std::fmt;
use std::path::Path;

use gfxlink_abi::names::demangle;
use gfxlink_abi::target::Processor;

use crate::cache::RemoteCache;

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

/// A step of the work. A `unit` is described as in "kernel `step` and 3 more (main.hip)".
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The program is read and resolved.
    Started {
        /// What it is compiled for.
        processor: Processor,
        /// The program that generates its code.
        compiler: &'a Path,
    },
    /// This many more units are to be compiled.
    Queued(usize),
    /// A compiler has started on a unit.
    Compiling {
        /// The unit.
        unit: &'a str,
        /// Why the cache could not serve.
        reason: &'a Reason,
    },
    /// One of the queued units is done.
    Finished,
    /// A unit's object came from a cache.
    Reused(&'a str),
    /// A kernel is over its launch budget, so some of its functions get a tighter one.
    Tightening {
        /// The kernel's symbol.
        kernel: &'a str,
        /// The vector registers that it needs.
        registers: u32,
        /// The vector registers that it may have.
        budget: u32,
    },
    /// This clang has no `ld.lld` beside it, so the program is cut at files.
    NoLld(&'a Path),
    /// Without an `ld.lld`, the options that only LTO takes have no effect.
    LtoOptionsIgnored,
    /// The program is compiled whole, for this cause.
    CompiledWhole(&'a str),
    /// All the code that is in no closed unit was compiled as one, for this cause.
    CompiledTogether(&'a str),
    /// The cache cannot be written. The link goes on without.
    CacheFailed(&'a std::io::Error),
    /// The remote cache cannot be used. The link goes on without.
    RemoteCacheFailed(&'a RemoteCache, &'a std::io::Error),
}

/// Why a unit is compiled. A name is a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// There is no cache.
    NoCache,
    /// The cache knows of no earlier link of this program.
    FirstLink,
    /// The compiler or its options differ from those of the last link.
    Options,
    /// This definition has changed.
    Changed(String),
    /// The last link had no such definition.
    Added(String),
    /// What the rest of the program does with this definition has changed.
    Use(String),
    /// Its code is the same, but its debug information is not.
    DebugInformation,
    /// It holds other definitions than any unit of the last link did.
    Regrouped,
    /// Its assembly reads other files, or an option writes some, so it is never cached.
    UsesFiles,
    /// Its entry was evicted or damaged.
    Lost,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCache => f.write_str("the cache is off"),
            Self::FirstLink => f.write_str("the cache has not seen this program"),
            Self::Options => f.write_str("the compiler or the options changed"),
            Self::Changed(symbol) => write!(f, "`{}` changed", demangle(symbol)),
            Self::Added(symbol) => write!(f, "`{}` is new", demangle(symbol)),
            Self::Use(symbol) => write!(f, "the use of `{}` changed", demangle(symbol)),
            Self::DebugInformation => f.write_str("its debug information changed"),
            Self::Regrouped => f.write_str("its definitions are grouped anew"),
            Self::UsesFiles => f.write_str("it reads or writes other files"),
            Self::Lost => f.write_str("its cache entry was evicted or damaged"),
        }
    }
}
