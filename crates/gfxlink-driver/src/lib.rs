//! gfxlink's jobs, whole: from files or bytes to results and messages. Nothing here prints.
//!
//! ```
//! use gfxlink_driver::Source;
//! use gfxlink_driver::link::{Request, link};
//! # use gfxlink_testkit::objects::{Function, Object};
//! # let main = Object::new("gfx90a").with(Function::kernel("step").vgprs(24).calls("flux")).bytes();
//! # let physics = Object::new("gfx90a").with(Function::new("flux").vgprs(96)).bytes();
//!
//! let mut request = Request::new();
//! request.add_args(["--no-undefined", "--gc-sections"])?;
//! request.add_input(Source::bytes("main.o", &main));
//! request.add_input(Source::bytes("physics.o", &physics));
//! let done = link(&request, &());
//! let code_object = done.result?;
//! assert!(code_object.starts_with(b"\x7fELF"));
//! assert_eq!((done.kernels[0].name.as_str(), done.kernels[0].vgprs), ("step", 96));
//! # Ok::<(), gfxlink_driver::Error>(())
//! ```
//!
//! A job leaves its process as it found it: it installs no signal handler, and keeps no thread. A
//! program that ends with its job can give that up for speed, with [`own_process`].

pub mod assemble;
pub mod cache;
pub mod check;
pub mod compiler_flags;
pub mod diff;
pub mod disassemble;
mod document_json;
mod error;
pub mod explain;
pub mod extract;
mod input;
pub mod kernels;
pub mod link;
mod mapping;
mod message;
pub mod metadata;
pub mod mir;
mod observer;
mod output;
mod process;
pub mod prune;
pub mod report;
pub mod scan;
pub mod text;
mod threads;
mod words;

pub use error::{Error, Result};
pub use input::Source;
pub use message::{Excerpt, Message, Severity};
pub use observer::{Observer, Progress};
pub use output::{Inputs, write_file};
pub use process::own_process;
pub use {gfxlink_abi as abi, gfxlink_inspect as inspect, gfxlink_linker as linker};
