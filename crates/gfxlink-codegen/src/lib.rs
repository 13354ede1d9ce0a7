//! Turns the LLVM bitcode in an AMD GPU link into objects, one file at a time.
//!
//! Clang does the compiling. This crate decides what is live and what each function's kernels
//! allow it, runs the compilers side by side, and caches their results.
//!
//! ```
//! use gfxlink_codegen::{Options, compile};
//! use gfxlink_linker::Input;
//!
//! fn code_object(inputs: &[Input]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
//!     let link = gfxlink_linker::Options::default();
//!     let compiled = compile(inputs, &link, &Options::default(), &())?;
//!     Ok(gfxlink_linker::link(&compiled.link_inputs(inputs), &link)?.bytes)
//! }
//!
//! // The first bytes of a bitcode file and nothing more, which no compiler takes.
//! let cut = b"BC\xc0\xde";
//! assert!(code_object(&[Input::object("cut.bc", cut)]).is_err());
//! ```

mod build;
mod cache;
mod compiled;
mod compiler;
mod error;
mod events;
mod generating;
mod graph;
mod ir;
mod jobs;
mod jobserver;
mod liveness;
mod objects;
mod options;
mod planning;
mod process;
mod program;
mod reading;
mod session;
mod splitting;
mod steering;
mod trial;

pub use build::compile;
pub use cache::{Cache, CacheUsage};
pub use compiled::{Compiled, Object};
pub use compiler::find_clang;
pub use error::Error;
pub use events::{Event, Observer, Reason};
#[doc(hidden)]
pub use ir::exercise;
pub use options::{Options, WholeProgram};

/// What messages call the module that all bitcode is merged into.
const WHOLE_PROGRAM: &str = "the whole program";
