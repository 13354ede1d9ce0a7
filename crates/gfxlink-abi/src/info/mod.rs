//! `.amdgpu.info`: what each function of a relocatable object needs and calls.

mod entry;

pub use entry::{Entry, EntryError, Kind, Payload, entries, string_at};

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
