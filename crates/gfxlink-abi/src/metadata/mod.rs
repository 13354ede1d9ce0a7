//! Kernel metadata of every generation, as one model.
//!
//! A [`Program`] has [`Kernel`]s, which have [`Argument`]s. Each [`Dialect`] is a table of keys
//! over that model, which turns a document ([`Node`]) into a program and back. Documents come from
//! [`msgpack`] here, or from YAML in `gfxlink-text`.
//!
//! ```
//! use gfxlink_abi::metadata::{Dialect, Kernel, Program, msgpack};
//!
//! let mut kernel = Kernel::default();
//! kernel.name = Some("scale".into());
//! kernel.vgprs = Some(24);
//! let mut program = Program::new(Dialect::V5);
//! program.kernels = Some(vec![kernel]);
//!
//! let note = msgpack::write(&program.to_document());
//! let (read, problems) = Program::from_document(&msgpack::read(&note)?, Dialect::V5);
//! assert_eq!(read, program);
//! assert_eq!(problems[0].message, "missing required key '.symbol'");
//! # Ok::<(), gfxlink_abi::problem::Problem>(())
//! ```

pub mod binary;
mod check;
mod convert;
mod dialect;
mod document;
mod enumerations;
mod keys;
mod layout;
mod machine;
mod model;
pub mod msgpack;
mod read;
mod slot;
mod tables;
mod write;

pub use convert::Conversion;
pub use dialect::Dialect;
pub use document::{Node, Value, check_depth, parse_unsigned};
pub use enumerations::{Access, AddressSpace, ArgumentKind, ElementType};
pub use machine::Machine;
pub use model::{Argument, Isa, Kernel, Origin, Program, Scale};
