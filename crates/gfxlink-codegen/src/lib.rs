//! Turns the LLVM bitcode in an AMD GPU link into objects, one file at a time.
//!
//! Clang does the compiling. This crate decides what is live and what each function's kernels
//! allow it, runs the compilers side by side, and caches their results.
//!
//! ```
//! use gfxlink_codegen::{Options, compile};
//! use gfxlink_linker::{Input, link};
//! # use gfxlink_testkit::objects::{Function, Object};
//! # let main = Object::new("gfx90a").with(Function::kernel("step").calls("flux")).bytes();
//! # let flux = Object::new("gfx90a").with(Function::new("flux")).bytes();
//!
//! // Each may be bitcode or an object. Only bitcode needs clang.
//! let inputs = [Input::object("main.o", &main), Input::object("flux.o", &flux)];
//! let link_options = gfxlink_linker::Options::default();
//! let compiled = compile(&inputs, &link_options, &Options::default(), &())?;
//! let code_object = link(&compiled.link_inputs(&inputs), &link_options)?.bytes;
//! assert!(code_object.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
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
mod scratch;
mod session;
mod splitting;
mod steering;
mod trial;

pub use build::compile;
pub use cache::{Cache, CacheUsage};
pub use compiled::{Compiled, Object};
pub use error::Error;
pub use events::{Event, Observer, Reason};
#[doc(hidden)]
pub use ir::exercise;
pub use options::{Options, WholeProgram};

/// What messages call the module that all bitcode is merged into.
const WHOLE_PROGRAM: &str = "the whole program";
