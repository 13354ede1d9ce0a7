//! The section's entries: a byte of kind, a byte of length, and the payload.

/// What an entry's payload is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Payload {
    /// Eight bytes under an `R_AMDGPU_ABS64` relocation.
    Symbol,
    /// A 32-bit number.
    Number,
    /// A 32-bit offset into the string section.
    String,
}

macro_rules! kinds {
    ($($(#[$doc:meta])+ $name:ident = $code:literal, $payload:ident, $directive:expr;)+) => {
        /// The known kinds of entry, in the order in which a function's entries are written.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])+ $name = $code,)+
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Kind] = &[$(Kind::$name),+];

            /// The kind with this first byte.
            #[inline]
            pub(super) fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)+
                    _ => None,
                }
            }

            /// What the payload is.
            #[inline]
            pub fn payload(self) -> Payload {
                match self {
                    $(Self::$name => Payload::$payload,)+
                }
            }

            /// The assembler directive, if LLVM 23 has one.
            pub fn directive(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => $directive,)+
                }
            }
        }
    };
}

kinds! {
    /// Opens a function's scope, which runs to the next such entry.
    Function = 1, Symbol, Some(".amdgpu_info");
    /// See [`flags`](super::flags).
    Flags = 2, Number, Some(".amdgpu_flags");
    /// The SGPRs that the function names, without VCC and the other extras.
    Sgprs = 3, Number, Some(".amdgpu_num_sgpr");
    /// Architectural VGPRs.
    Vgprs = 4, Number, Some(".amdgpu_num_vgpr");
    /// Accumulator VGPRs.
    Agprs = 5, Number, Some(".amdgpu_num_agpr");
    /// The function's own frame, in bytes per lane.
    PrivateSize = 6, Number, Some(".amdgpu_private_segment_size");
    /// An LDS variable or named barrier that the function uses.
    Use = 7, Symbol, Some(".amdgpu_use");
    /// A direct callee.
    Call = 8, Symbol, Some(".amdgpu_call");
    /// The type ID of an indirect call.
    IndirectCall = 9, String, Some(".amdgpu_indirect_call");
    /// The function's own type ID; present when its address is taken.
    TypeId = 10, String, Some(".amdgpu_typeid");
    /// The occupancy that the function was compiled for.
    Occupancy = 11, Number, None;
    /// The function's wave size.
    WaveSize = 12, Number, None;
}

impl Payload {
    /// The payload's size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        if self == Self::Symbol { 8 } else { 4 }
    }
}

/// One entry, borrowed from its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Where the entry starts in the section.
    pub offset: usize,
    /// The first byte, which may be of no known [`Kind`].
    pub code: u8,
    /// The payload. For a known kind it has the right size.
    pub payload: &'a [u8],
}

impl Entry<'_> {
    /// The kind, if it is known.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        Kind::from_code(self.code)
    }

    /// Where the payload starts in the section, which is where a symbol's relocation points.
    #[inline]
    pub fn payload_offset(&self) -> usize {
        self.offset + 2
    }

    /// The payload as a number or string offset; 0 if it is too short for one.
    #[inline]
    pub fn number(&self) -> u32 {
        self.payload.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes))
    }
}

/// Damage in the section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EntryError {
    /// The entry at this offset runs past the end of the section.
    #[error("the entry at offset {0} is truncated")]
    Truncated(usize),
    /// The entry at this offset has a known kind, but not its size.
    #[error("the entry at offset {0} has the wrong length for its kind")]
    WrongLength(usize),
    /// No string starts at this offset of the string section.
    #[error("the string offset {0} is outside .amdgpu.strtab")]
    DanglingString(u32),
}

/// The entries of a section, those of unknown kinds included. An error is the last item.
#[inline]
pub fn entries(section: &[u8]) -> impl Iterator<Item = Result<Entry<'_>, EntryError>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let &code = section.get(offset)?;
        let entry = entry_at(section, offset, code);
        offset = entry.map_or(section.len(), |entry| entry.payload_offset() + entry.payload.len());
        Some(entry)
    })
}

#[inline]
fn entry_at(section: &[u8], offset: usize, code: u8) -> Result<Entry<'_>, EntryError> {
    let length = section.get(offset + 1);
    let payload = length.and_then(|&length| section[offset + 2..].get(..usize::from(length)));
    let payload = payload.ok_or(EntryError::Truncated(offset))?;
    match Kind::from_code(code) {
        Some(kind) if kind.payload().size() != payload.len() => {
            Err(EntryError::WrongLength(offset))
        }
        _ => Ok(Entry { offset, code, payload }),
    }
}

/// The string at an offset of the string section. The offset `u32::MAX` is the empty string.
///
/// # Errors
/// If the offset is outside the section, or the string has no end.
pub fn string_at(strings: &[u8], offset: u32) -> Result<&[u8], EntryError> {
    if offset == u32::MAX {
        return Ok(&[]);
    }
    let rest = strings.get(offset as usize..).unwrap_or_default();
    let string = std::ffi::CStr::from_bytes_until_nul(rest);
    string.map(|string| string.to_bytes()).map_err(|_| EntryError::DanglingString(offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_kinds_are_stepped_over_by_length() {
        let section = [200, 2, 4, 4, 4, 4, 77, 0, 0, 0];
        let read: Vec<_> = entries(&section).map(|e| e.map(|e| (e.kind(), e.number()))).collect();
        assert_eq!(read, [Ok((None, 0)), Ok((Some(Kind::Vgprs), 77))]);
    }

    #[test]
    fn damage_is_located() {
        assert_eq!(entries(&[200, 0, 4]).last(), Some(Err(EntryError::Truncated(2))));
        assert_eq!(entries(&[4, 1, 9]).last(), Some(Err(EntryError::WrongLength(0))));
        assert_eq!(string_at(b"\0vi\0l", 1), Ok(&b"vi"[..]));
        assert_eq!(string_at(b"\0vi\0l", 4), Err(EntryError::DanglingString(4)));
    }
}
