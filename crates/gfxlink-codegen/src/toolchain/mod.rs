//! The user's LLVM, and what it takes to run it: processes, job slots and scratch folders.

pub(crate) mod files;
mod find;
mod jobs;
mod memory;
mod probe;
mod process;
mod scratch;

pub(crate) use find::find_program;
pub use find::{Tool, newest, on_path};
pub(crate) use jobs::Pool;
pub(crate) use memory::tune_allocator;
pub use probe::clang_version;
pub(crate) use probe::{OBJECT_LINKING, Toolchain};
pub(crate) use process::Children;
pub use process::{Finished, filter};
pub(crate) use scratch::Scratch;
