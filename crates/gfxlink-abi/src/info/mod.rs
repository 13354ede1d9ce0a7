//! `.amdgpu.info`: what each function of a relocatable object needs and calls.
//!
//! A compiler gathers records in a [`Builder`] and encodes them with [`write()`]. [`read()`] gives
//! them back from an object; [`entries`] walks the section without copying.
//!
//! ```
//! use gfxlink_abi::info::{self, Builder, Function};
//!
//! let mut callee = Function::new("square");
//! callee.resources.get_or_insert_default().vgprs = 2;
//! callee.type_ids.push(info::type_id_of_signature("float(float)")?.into());
//! let mut builder = Builder::default();
//! builder.add(callee)?;
//!
//! let records = builder.finish();
//! let encoded = info::write(&records)?;
//! assert_eq!(encoded.relocations, [(2, "square")]);
//! assert_eq!(encoded.strings, b"\0ii\0");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod entry;
mod function;
mod read;
mod type_id;
mod write;

pub use builder::{Builder, Conflict};
pub use entry::{Entry, EntryError, Kind, Payload, entries, string_at};
pub use function::{Function, Item, Resources};
pub use read::{ReadError, read};
pub use type_id::{type_id, type_id_of_signature};
pub use write::{Encoded, WriteError, write};

/// The name of the section with the entries.
pub const SECTION: &str = ".amdgpu.info";
/// The name of the section with the type IDs.
pub const STRING_SECTION: &str = ".amdgpu.strtab";

/// The bits of a [`Kind::Flags`] entry.
pub mod flags {
    /// The function uses VCC.
    pub const VCC: u32 = 0x1;
    /// The function uses flat scratch.
    pub const FLAT_SCRATCH: u32 = 0x2;
    /// The function's frame has no fixed size.
    pub const DYNAMIC_STACK: u32 = 0x4;
    /// The function is compiled for WGP mode. LLVM 23 never sets it.
    pub const WGP_MODE: u32 = 0x8;
    /// The function is compiled for wave32. LLVM 23 never sets it.
    pub const WAVE32: u32 = 0x10;
}
