//! The choices that a caller has.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use gfxlink_abi::target::Processor;

use crate::cache::Cache;

/// How to compile. Start from the default, and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The compiler. Without it, the clang that started this process, else the newest on `PATH`.
    pub clang: Option<PathBuf>,
    /// Where results are kept between links.
    pub cache: Option<Cache>,
    /// The processor. Without it, the inputs decide.
    pub processor: Option<Processor>,
    /// Target features, such as `+xnack`.
    pub features: Vec<String>,
    /// The optimisation level, from 0 to 3.
    pub level: u8,
    /// Options for LLVM, each as `-mllvm` takes it.
    pub llvm_options: Vec<String>,
    /// A program and its arguments, put before each command that generates code.
    pub launcher: Vec<OsString>,
    /// When to compile all bitcode as one module.
    pub whole_program: WholeProgram,
    /// The most compilers to run at once. Without it, the jobserver or the cores decide.
    pub jobs: Option<NonZeroUsize>,
    /// The value of `MAKEFLAGS`, which names the build's jobserver.
    pub makeflags: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clang: None,
            cache: None,
            processor: None,
            features: Vec::new(),
            level: 2,
            llvm_options: Vec::new(),
            launcher: Vec::new(),
            whole_program: WholeProgram::Auto,
            jobs: None,
            makeflags: None,
        }
    }
}

/// When to compile all bitcode as one module, as LTO does. A lone file always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WholeProgram {
    /// When separate objects cannot be built or linked.
    Auto,
    /// Never.
    Never,
    /// Always.
    Always,
}
