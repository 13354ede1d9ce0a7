//! Why bitcode could not be compiled.

use std::io;
use std::path::{Path, PathBuf};

use gfxlink_abi::names::printable;
use gfxlink_linker::Report;

use crate::toolchain::Finished;

const INSTALL: &str = "install clang and lld 19 or later, and build with that clang or name it \
                       with --clang=PATH";

/// Why bitcode could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No clang called this process, and none is on `PATH`.
    #[error("bitcode needs a compiler, and no clang is on PATH: {INSTALL}")]
    NoCompiler,
    /// The program named as the compiler is something else.
    #[error("{} is not clang: {INSTALL}", .0.display())]
    NotClang(PathBuf),
    /// The program named as `ld.lld` is something else.
    #[error("{} is not LLVM's ld.lld: name the one that belongs to clang with --lld=PATH", .0.display())]
    NotLld(PathBuf),
    /// A program could not be started, or a temporary file could not be used.
    #[error("cannot {action} {}: {cause}", printable(&.path.to_string_lossy()))]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The program or file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The compiler rejected a file or a unit.
    #[error("{}: the compiler failed ({status})\n{diagnostics}", printable(.file))]
    Compiler {
        /// The file or the unit.
        file: String,
        /// How the compiler ended.
        status: String,
        /// What it printed.
        diagnostics: String,
    },
    /// The compiler was killed or crashed, or its launcher failed, and did so again when tried anew.
    #[error("{}: the compiler did not finish ({status})\n{output}", printable(.unit))]
    Killed {
        /// What it was working on.
        unit: String,
        /// How it ended.
        status: String,
        /// What it printed.
        output: String,
    },
    /// An input is damaged, or is no code for this link's GPU.
    #[error("{}: {cause}", printable(.file))]
    Input {
        /// The input.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Neither the options nor the inputs name a processor.
    #[error("the bitcode names no processor: add -plugin-opt=mcpu=NAME")]
    NoProcessor,
    /// The files make no program: an object is damaged, or two files define one symbol.
    #[error(transparent)]
    Refused(Report),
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

    pub(crate) fn compiler(file: &str, done: Finished) -> Self {
        if done.status.code().is_none() {
            return Self::killed(file, done);
        }
        let diagnostics = done.output.trim_end().into();
        Self::Compiler { file: file.into(), status: done.status.to_string(), diagnostics }
    }

    pub(crate) fn killed(unit: &str, done: Finished) -> Self {
        let output = done.output.trim_end().into();
        Self::Killed { unit: unit.into(), status: done.status.to_string(), output }
    }

    pub(crate) fn input(file: &str, cause: impl ToString) -> Self {
        Self::Input { file: file.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
