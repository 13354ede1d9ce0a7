//! What a link is asked to do.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use gfxlink_abi::target::Target;
use gfxlink_codegen::{Partition, RemoteCache, WholeProgram};
use gfxlink_linker::Options;

use super::lto;
use crate::output::{self, Inputs};
use crate::{Error, Message, Result, Source};

/// The inputs and options of a link. [`add_args`](Self::add_args) sets any of them.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// The file for the code object, or `-`. Without it, the link returns the bytes.
    pub output: Option<PathBuf>,
    /// The linker's options.
    pub options: Options,
    /// The jobserver of the build, which limits the compilers that run at once.
    pub jobserver: Option<jobserver::Client>,
    /// Leave the result's list of kernels empty. Making it takes a large link some time.
    pub omits_kernels: bool,
    /// What the flags ask a program to print.
    pub printing: Printing,

    pub(super) operands: Vec<Operand<'a>>,
    pub(super) position: Position,
    /// What `--whole-archive` was at each `--push-state`.
    pub(super) saved_states: Vec<bool>,
    pub(super) library_folders: Vec<PathBuf>,
    pub(super) sysroot: PathBuf,
    pub(super) response_files: Vec<PathBuf>,
    pub(super) version_scripts: Vec<PathBuf>,
    pub(super) map: Option<PathBuf>,
    pub(super) dependency_file: Option<PathBuf>,
    pub(super) compiling: Compiling,
    pub(super) lto: lto::Flags,
    pub(super) threads: Option<NonZero<usize>>,
    pub(super) fatal_warnings: bool,
    pub(super) no_warnings: bool,
    /// About flags that have no effect.
    pub(super) warnings: Vec<Message>,
}

/// What the flags ask a program to print. Only `verbose` bears on the link: it adds notes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Printing {
    /// `--verbose`.
    pub verbose: bool,
    /// `--time`.
    pub time: bool,
    /// `--json`.
    pub json: bool,
    /// `--help`.
    pub help: bool,
    /// `-v` or `--version`.
    pub version: bool,
    /// `--version`, which asks for no link.
    pub only_version: bool,
}

/// An input, with the state of the flags before it.
#[derive(Clone, Debug)]
pub(super) struct Operand<'a> {
    pub(super) named: Named<'a>,
    pub(super) position: Position,
}

#[derive(Clone, Debug)]
pub(super) enum Named<'a> {
    Source(Source<'a>),
    /// What follows `-l`.
    Library(OsString),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub(super) whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`, where objects act as an archive's members.
    pub(super) in_library: bool,
}

/// The flags that matter only when there is bitcode to compile.
#[derive(Clone, Debug, Default)]
pub(super) struct Compiling {
    pub(super) clang: Option<PathBuf>,
    pub(super) lld: Option<PathBuf>,
    pub(super) partition: Option<Partition>,
    pub(super) whole_program: Option<WholeProgram>,
    pub(super) cache_dir: Option<PathBuf>,
    /// An empty address turns off the one in the environment.
    pub(super) remote_cache: Option<Option<RemoteCache>>,
    pub(super) no_cache: bool,
    pub(super) launcher: Option<OsString>,
    pub(super) work_dir: Option<PathBuf>,
}

impl<'a> Request<'a> {
    /// A link of nothing yet, into memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an object, an archive or bitcode, as the next word of a command line would.
    pub fn add_input(&mut self, source: Source<'a>) {
        self.add_operand(Named::Source(source));
    }

    /// Whether any input or library has been added.
    pub fn has_inputs(&self) -> bool {
        !self.operands.is_empty()
    }

    pub(super) fn add_operand(&mut self, named: Named<'a>) {
        self.operands.push(Operand { named, position: self.position });
    }

    /// Compiles bitcode for this target, unless a later flag names another.
    pub(crate) fn set_target(&mut self, target: Target) {
        let name = target.to_string();
        let mut parts = name.split(':');
        self.lto.mcpu = parts.next().map(Into::into);
        let features = parts.map(|feature| feature.split_at(feature.len() - 1));
        self.lto.features = features.map(|(name, sign)| format!("{sign}{name}")).collect();
        self.options.target = Some(target);
    }

    /// The target that the options of LTO name.
    pub(super) fn lto_target(&self) -> Result<Option<Target>> {
        let Some(mut name) = self.lto.mcpu.clone() else { return Ok(None) };
        for feature in &self.lto.features {
            if let Some((sign, feature @ ("xnack" | "sramecc"))) = feature.split_at_checked(1) {
                name += &format!(":{feature}{sign}");
            }
        }
        name.parse().map(Some).map_err(|error| Error::Usage(format!("-plugin-opt=mcpu: {error}")))
    }

    /// The files that the link writes.
    pub(super) fn outputs(&self) -> impl Iterator<Item = &Path> {
        [&self.output, &self.map, &self.dependency_file, &self.lto.record]
            .into_iter()
            .flatten()
            .chain(&self.lto.written)
            .map(PathBuf::as_path)
    }

    /// The files that the link reads, apart from its operands.
    pub(super) fn side_inputs(&self) -> impl Iterator<Item = &Path> {
        let tools =
            self.compiling.clang.iter().chain(&self.compiling.lld).filter(|path| path.is_file());
        let texts = self.response_files.iter().chain(&self.version_scripts);
        texts.chain(&self.lto.files).chain(tools).map(PathBuf::as_path)
    }

    pub(super) fn protect(&self, inputs: &Inputs) -> Result {
        self.outputs().try_for_each(|output| inputs.protect(output))
    }

    pub(super) fn validate(&self) -> Result {
        let outputs: Vec<_> = self.outputs().collect();
        let printed =
            outputs.iter().filter(|&&path| path == "-").count() + usize::from(self.printing.json);
        let is_repeated =
            |(at, path)| outputs[..at].iter().any(|other| output::is_same_file(path, other));
        let mistake = if self.operands.is_empty() && self.options.target.is_none() {
            "there are no input files; --help lists the flags"
        } else if printed > 1 {
            "only one of `-o -`, -M and --json can have standard output"
        } else if outputs.iter().copied().enumerate().any(is_repeated) {
            "the map, the output and whatever else the link writes must be different files"
        } else {
            return Ok(());
        };
        Err(Error::Usage(mistake.into()))
    }
}
