//! A device linker for AMD GPUs, from byte slices to a code object. It touches no files.
//!
//! It reads the per-function records that clang 23 writes with
//! `-mllvm -amdgpu-enable-object-linking`, and gives each kernel the registers, stack, LDS and
//! barriers of everything that it can reach. What it cannot show to be right, it refuses.
//!
//! ```
//! use gfxlink_linker::{Input, Options, link};
//! # use gfxlink_testkit::objects::{Function, Object};
//! # let main = Object::new("gfx90a").with(Function::kernel("step").vgprs(24).calls("flux")).bytes();
//! # let physics = Object::new("gfx90a").with(Function::new("flux").vgprs(96)).bytes();
//!
//! let inputs = [Input::object("main.o", &main), Input::object("physics.o", &physics)];
//! let linked = link(&inputs, &Options::default())?;
//! assert_eq!((linked.kernels[0].name.as_str(), linked.kernels[0].vgprs), ("step", 96));
//! assert!(linked.bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), gfxlink_linker::Report>(())
//! ```
//!
//! [`link`] is [`analyze`], [`Analysis::lay_out`] and [`Image::to_vec`]. Call them yourself to look
//! at a refused link, or to write a large output without holding it in memory. Large links run on
//! the current [rayon](https://docs.rs/rayon) thread pool; the output does not depend on its size.

mod analysis;
mod audit;
mod diagnostic;
mod exports;
mod faults;
mod finished;
mod functions;
mod graph;
mod ids;
mod input;
mod kernel_copies;
mod kernels;
mod layout;
mod lds;
mod limits;
mod lists;
mod live;
mod needs;
mod options;
mod parallel;
mod parse;
mod phases;
mod pointers;
mod prefetch;
mod program;
mod report;
mod resolve;
mod scan;
mod target;
mod version_script;
pub mod why;
mod write;

pub use analysis::{Analysis, Function, analyze};
pub use diagnostic::{Cause, Diagnostic, Severity, Step};
pub use input::Input;
pub use kernels::Kernel;
pub use options::{BuildId, IndirectCalls, Options, Strip, UndefinedVersion};
pub use parallel::without_threads;
pub use phases::PhaseTimer;
pub use report::Report;
pub use resolve::bitcode;
pub use version_script::{ScriptError, VersionScript};
pub use write::{Image, WriteError};

/// A finished link.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linked {
    /// The code object.
    pub bytes: Vec<u8>,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// The warnings.
    pub report: Report,
}

/// Links objects into a code object in memory.
///
/// # Errors
/// If the link is refused.
pub fn link(inputs: &[Input<'_>], options: &Options) -> Result<Linked, Report> {
    let analysis = analyze(inputs, options)?;
    let bytes = analysis.lay_out()?.to_vec()?;
    Ok(Linked { bytes, kernels: analysis.kernels, report: analysis.report })
}
