//! Turns the LLVM bitcode in an AMD GPU link into objects that hold the kernels that LTO would give.
//!
//! The user's `ld.lld` does the compiling. This crate cuts the program into units at its kernels,
//! runs the compilers side by side, and caches their results, so that an edit costs only the
//! kernels that it touches.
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

mod cache;
mod compile;
mod compiled;
mod error;
mod events;
mod exercise;
mod graph;
mod ir;
mod key;
mod options;
mod pipeline;
mod plan;
mod read;
mod resolve;
mod session;
mod slice;
mod toolchain;
mod verify;

pub use cache::{Cache, CacheStatistics, CacheUsage, RemoteCache, RemoteCacheError};
pub use compiled::{Compiled, Object};
pub use error::Error;
pub use events::{Event, Observer, Reason};
#[doc(hidden)]
pub use exercise::exercise;
pub use options::{Options, Partition, WholeProgram};
pub use pipeline::compile;
pub use toolchain::clang_version;

/// Finding LLVM's programs, and running them so that they end when we end.
pub mod tools {
    pub use crate::toolchain::{Finished, Tool, filter, newest, on_path};
}
