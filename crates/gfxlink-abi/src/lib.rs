//! Facts about AMD GPUs and the formats that describe their kernels. Nothing here does I/O.
//!
//! ```
//! use gfxlink_abi::occupancy::{Usage, occupancy};
//! use gfxlink_abi::target::{Mode, Processor};
//!
//! let gfx90a = Processor::from_name("gfx90a").unwrap();
//! let mode = Mode::default_for(gfx90a);
//! assert_eq!(gfx90a.vgpr_budget(mode, 1024), 128);
//!
//! let mut usage = Usage::new(mode);
//! usage.vgprs = 150;
//! assert_eq!(occupancy(gfx90a, &usage).waves(), 3);
//! ```

pub mod code_object;
#[cfg(feature = "inflate")]
pub mod compressed_section;
pub mod descriptor;
pub mod header;
pub mod info;
pub mod magic;
pub mod metadata;
pub mod msgpack;
pub mod names;
pub mod note;
pub mod occupancy;
pub mod problem;
pub mod relocation;
#[doc(hidden)]
pub mod sort;
pub mod target;
#[cfg(feature = "threads")]
#[doc(hidden)]
pub mod threads;
