//! Turns the LLVM bitcode in an AMD GPU link into objects, one file at a time.

// Until the linker can judge a trial link, nothing drives these steps.
#![allow(dead_code, unused_imports)]

mod cache;
mod compiler;
mod error;
mod events;
mod graph;
mod ir;
mod jobs;
mod jobserver;
mod liveness;
mod objects;
mod options;
mod process;
mod program;
mod session;
mod splitting;
mod steering;

pub use cache::{Cache, CacheUsage};
pub use compiler::find_clang;
pub use error::Error;
pub use events::{Event, Observer, Reason};
#[doc(hidden)]
pub use ir::exercise;
pub use options::{Options, WholeProgram};
