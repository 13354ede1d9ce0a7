//! The linker's own limits. `docs/limits.md` lists them for users.

/// The largest alignment of a section or an LDS variable.
pub(crate) const ALIGNMENT: u64 = 1 << 21;

/// The size of one section, in an input or in the output.
pub(crate) const SECTION_BYTES: u64 = 1 << 40;

/// The sections of the output. More would need an ELF extension that the loader does not read.
pub(crate) const OUTPUT_SECTIONS: usize = 65_000;

/// The LDS variables that several kernels reach, in one connected part of the call graph.
pub(crate) const SHARED_VARIABLES: usize = 32_768;

/// The zeros that the output may hold and the inputs do not, for inputs of this size.
pub(crate) fn padding_bytes(content: u64) -> u64 {
    content.saturating_mul(64).saturating_add(256 << 20)
}
