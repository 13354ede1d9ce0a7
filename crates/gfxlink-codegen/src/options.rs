//! The choices that a caller has.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use gfxlink_abi::target::Processor;

use crate::cache::{Cache, RemoteCache};

/// How to compile. Start from the default, and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The compiler. Without it, the clang that started this process, else the one on `PATH` that
    /// has the bitcode's version and an `ld.lld`, else the newest there.
    pub clang: Option<PathBuf>,
    /// The linker whose LTO compiles the units. Without it, the `ld.lld` beside clang.
    pub lld: Option<PathBuf>,
    /// Where results are kept between links.
    pub cache: Option<Cache>,
    /// A server on which machines share their results.
    pub remote_cache: Option<RemoteCache>,
    /// The processor. Without it, the inputs decide.
    pub processor: Option<Processor>,
    /// Target features, such as `+xnack`.
    pub features: Vec<String>,
    /// The optimisation level, from 0 to 3.
    pub level: u8,
    /// The code generator's level. Without it, the same as `level`, but at least 2.
    pub codegen_level: Option<u8>,
    /// Options for LTO, each as one word that `ld.lld` takes.
    pub lto_options: Vec<String>,
    /// Whether each object comes with its optimisation record.
    pub keeps_optimization_record: bool,
    /// Options for LLVM, each as `-mllvm` takes it.
    pub llvm_options: Vec<String>,
    /// A program and its arguments, put before each command that generates code.
    pub launcher: Vec<OsString>,
    /// Where the compilers' files go. A launcher's machines must share it. It is made if absent.
    pub work_dir: Option<PathBuf>,
    /// Where to cut the program.
    pub partition: Partition,
    /// When to compile all bitcode as one unit.
    pub whole_program: WholeProgram,
    /// The most compilers to run at once. Without it, the jobserver, the cores and the free memory decide.
    pub jobs: Option<NonZeroUsize>,
    /// The build's jobserver.
    pub jobserver: Option<jobserver::Client>,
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
            jobserver: None,
            lld: None,
            remote_cache: None,
            codegen_level: None,
            lto_options: Vec::new(),
            keeps_optimization_record: false,
            work_dir: None,
            partition: Partition::Auto,
        }
    }
}

/// Where to cut the program into units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partition {
    /// Between batches of kernels, so that they come out as LTO's. Unoptimised code is cut at files.
    Auto,
    /// Into as many units as is sound.
    Kernel,
    /// At files too. A call to another file stays a call, so an edit costs least, and kernels are slower.
    File,
}

/// When to compile all bitcode as one unit, as LTO does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WholeProgram {
    /// As far as separate objects cannot be built or linked.
    Auto,
    /// Never.
    Never,
    /// Always.
    Always,
}
