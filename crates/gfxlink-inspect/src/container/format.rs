//! Tells formats apart by their first bytes.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::magic::is_bitcode;

use super::{bundle, compressed, kpack, offload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    CodeObject,
    Host,
    /// Bundles, compressed bundles or offload binaries, one after another.
    Series,
    Archive,
    Kpack,
    Zip,
    Bitcode,
    SpirV,
}

const MAGICS: &[(&[u8], Format)] = &[
    (b"\x7fELF", Format::Host),
    (b"MZ", Format::Host),
    // A COFF object starts with its machine, here x86-64.
    (b"\x64\x86", Format::Host),
    (bundle::MAGIC, Format::Series),
    (compressed::MAGIC, Format::Series),
    (offload::MAGIC, Format::Series),
    (kpack::MAGIC, Format::Kpack),
    (b"!<arch>\n", Format::Archive),
    (b"!<thin>\n", Format::Archive),
    (b"PK\x03\x04", Format::Zip),
    (b"\x03\x02\x23\x07", Format::SpirV),
];

impl Format {
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        if CodeObject::has_magic(start) {
            return Some(Self::CodeObject);
        }
        if is_bitcode(start) {
            return Some(Self::Bitcode);
        }
        MAGICS.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, format)| format)
    }
}
