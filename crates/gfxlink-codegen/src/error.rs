//! Why bitcode could not be compiled.

use std::io;
use std::path::{Path, PathBuf};

use gfxlink_abi::names::demangle;

const INSTALL: &str = "install clang 23 or later (the package is `clang-23` in Debian and \
                       conda-forge), and build with it or name it with --clang=PATH";

/// Why bitcode could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No clang called this process, and none is on `PATH`.
    #[error("bitcode needs a compiler, and no clang is on PATH: {INSTALL}")]
    NoCompiler,
    /// The clang cannot compile the files of a program one by one.
    #[error("{} ({version}) lacks AMDGPU object linking: {INSTALL}", .path.display())]
    OldCompiler {
        /// The compiler.
        path: PathBuf,
        /// The first line of its `--version`.
        version: String,
    },
    /// The program named as the compiler is something else.
    #[error("{} is not clang: {INSTALL}", .0.display())]
    NotClang(PathBuf),
    /// A program could not be started, or a temporary file could not be used.
    #[error("cannot {action} {}: {cause}", .path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The program or file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The compiler rejected a file, or crashed.
    #[error("{file}: the compiler failed ({status})\n{diagnostics}")]
    Compiler {
        /// The source's name where it is known, else the input's.
        file: String,
        /// How the compiler ended.
        status: String,
        /// What it printed.
        diagnostics: String,
    },
    /// An input is damaged, or is no code for this link's GPU.
    #[error("{file}: {cause}")]
    Input {
        /// The input.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Neither the options nor the inputs name a processor.
    #[error("the bitcode names no processor: add -plugin-opt=mcpu=NAME")]
    NoProcessor,
    /// Two files define one symbol, and neither weakly.
    #[error("duplicate symbol `{}`: defined in {first} and in {second}", demangle(.symbol))]
    Duplicate {
        /// The mangled name.
        symbol: String,
        /// One file.
        first: String,
        /// The other.
        second: String,
    },
    /// The program can only be compiled whole, and the options forbid that.
    #[error("{0}, which needs the program compiled whole: leave out --whole-program=never")]
    NeedsWholeProgram(String),
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn input(file: &str, cause: impl ToString) -> Self {
        Self::Input { file: file.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
