//! The marks by which the files around a code object are recognised.

/// The start of clang's offload bundle, and of the names of sections that hold its entries.
pub const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The start of a compressed offload bundle.
pub const COMPRESSED_BUNDLE: &[u8] = b"CCOB";

/// Whether these bytes start as LLVM bitcode does, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}
