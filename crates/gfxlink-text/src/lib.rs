//! AMDGPU metadata as text: the YAML dialects, assembler directives and MIR. Nothing here does I/O.
//!
//! ```
//! use gfxlink_abi::metadata::Dialect;
//!
//! let text = "Version: [ 3, 0 ]\nKernels:\n  - { Name: scale, Stats: { WorkitemNumVGPRs: 24 } }\n";
//! let reading = gfxlink_text::metadata::read_yaml(text)?;
//! assert_eq!(reading.program.dialect, Dialect::Stats);
//! assert_eq!(reading.program.kernels()[0].vgprs, Some(24));
//! assert!(reading.to_yaml().ends_with("    Stats:\n      WorkitemNumVGPRs: 24\n...\n"));
//! # Ok::<(), gfxlink_abi::problem::Problem>(())
//! ```

pub mod asm;
pub mod metadata;
pub mod mir;
mod outcome;
pub mod source;
mod yaml;

pub use outcome::Outcome;
