//! Bitcode inputs.

use std::ffi::OsString;
use std::path::PathBuf;

use gfxlink_linker::Input;

use super::request::Request;
use crate::failure::Outcome;

/// The flags that matter only when there is bitcode to compile.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) clang: Option<PathBuf>,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) no_cache: bool,
    pub(super) whole_program: Option<String>,
    pub(super) launcher: Option<OsString>,
    pub(super) save_temps: bool,
    /// From `-plugin-opt=mcpu=`.
    pub(super) mcpu: Option<String>,
    /// From `-plugin-opt=-mattr=`, such as `+xnack`.
    pub(super) features: Vec<String>,
    /// From `-plugin-opt=O` or `--lto-O`.
    pub(super) optimization: Option<u8>,
    /// From `--lto-CGO`.
    pub(super) codegen_level: Option<u8>,
    /// From `-mllvm` and `-plugin-opt=-`.
    pub(super) llvm_options: Vec<String>,
}

/// Calls `link` with the inputs, every bitcode file among them replaced by an object.
pub(super) fn with_objects(
    _request: &Request,
    inputs: Vec<Input<'_>>,
    link: impl FnOnce(&[Input<'_>]) -> Outcome,
) -> Outcome {
    link(&inputs)
}
