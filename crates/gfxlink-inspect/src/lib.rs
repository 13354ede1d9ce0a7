//! Finds, lists, checks, compares and prunes the kernels in AMD GPU binaries. Nothing here does I/O.
//!
//! ```
//! use gfxlink_inspect::container::{Found, Options, walk};
//! use gfxlink_inspect::kernel::kernels;
//!
//! # let library = gfxlink_testkit::sample("containers/ccob-v3.bin");
//! let mut targets = Vec::new();
//! for (_place, found) in walk(&library, &Options::default(), kernels) {
//!     if let Found::Code(kernels) = found {
//!         println!("{} uses {} VGPRs", kernels[0].name, kernels[0].vgprs);
//!         targets.push(kernels[0].target.clone());
//!     }
//! }
//! targets.sort();
//! assert_eq!(targets, ["gfx1100", "gfx900"]);
//! ```

pub mod budget;
pub mod check;
pub mod choice;
pub mod code;
pub mod container;
pub mod device;
pub mod diff;
mod error;
pub mod explain;
pub mod kernel;
pub mod label;
pub mod launch;
pub mod limiter;
pub mod listing;
pub mod pattern;
pub mod prune;
pub mod size;
pub mod source;
mod spills;
pub mod words;

pub use error::ReadError;

/// The `schema` of all JSON. It is raised when a key goes away or changes its meaning; new keys may
/// appear at any time.
pub const SCHEMA: u32 = 1;
