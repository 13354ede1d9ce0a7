//! ELF notes, which carry kernel metadata.

/// The owner of the notes of code object version 3 and later.
pub const OWNER_AMDGPU: &[u8] = b"AMDGPU";
/// The owner of the notes of code object versions 1 and 2.
pub const OWNER_AMD: &[u8] = b"AMD";
/// The type of the [`OWNER_AMDGPU`] note that holds MessagePack metadata.
pub const TYPE_METADATA: u32 = 32;
/// The type of the [`OWNER_AMD`] note with the code object's major and minor version.
pub const TYPE_VERSION: u32 = 1;
/// The type of the [`OWNER_AMD`] note with the processor's major, minor and stepping.
pub const TYPE_ISA_VERSION: u32 = 3;
/// The type of the [`OWNER_AMD`] note with the target as text.
pub const TYPE_ISA_NAME: u32 = 11;

const HEADER_SIZE: usize = 12;

/// One note, borrowed from its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note<'a> {
    /// The owner's name, without its NUL.
    pub owner: &'a [u8],
    /// The type, whose meaning depends on the owner.
    pub kind: u32,
    /// The contents, without padding.
    pub data: &'a [u8],
}

/// A note that runs past the end of its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the note at offset {offset} is truncated")]
#[non_exhaustive]
pub struct TruncatedNote {
    /// Where the note starts in its section.
    pub offset: usize,
}

impl Note<'_> {
    /// Whether this note holds MessagePack metadata.
    pub fn is_metadata(&self) -> bool {
        self.owner == OWNER_AMDGPU && self.kind == TYPE_METADATA
    }

    /// Appends the note with its padding. `out` must hold a multiple of four bytes.
    pub fn write(&self, out: &mut Vec<u8>) {
        for word in [self.owner.len() as u32 + 1, self.data.len() as u32, self.kind] {
            out.extend_from_slice(&word.to_le_bytes());
        }
        out.extend_from_slice(self.owner);
        out.resize((out.len() + 1).next_multiple_of(4), 0);
        out.extend_from_slice(self.data);
        out.resize(out.len().next_multiple_of(4), 0);
    }
}

/// The notes of a section or segment. An error is the last item.
pub fn notes(section: &[u8]) -> impl Iterator<Item = Result<Note<'_>, TruncatedNote>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = section.get(offset..).filter(|rest| rest.iter().any(|&byte| byte != 0))?;
        let note = first_note(rest).ok_or(TruncatedNote { offset });
        offset = note.map_or(section.len(), |(_, size)| offset + size);
        Some(note.map(|(note, _)| note))
    })
}

fn first_note(bytes: &[u8]) -> Option<(Note<'_>, usize)> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let (owner_size, data_size, kind) = (word(0)? as usize, word(4)? as usize, word(8)?);
    let owner = bytes[HEADER_SIZE..].get(..owner_size)?;
    let data_start = HEADER_SIZE + owner_size.next_multiple_of(4);
    let data = bytes.get(data_start..)?.get(..data_size)?;
    let owner = owner.strip_suffix(b"\0").unwrap_or(owner);
    Some((Note { owner, kind, data }, data_start + data_size.next_multiple_of(4)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_NOTES: &[u8] = b"\x07\0\0\0\x01\0\0\0\x20\0\0\0AMDGPU\0\0\x80\0\0\0\
                               \x04\0\0\0\0\0\0\0\x0b\0\0\0AMD\0";

    #[test]
    fn reads_and_writes_padded_notes() {
        let read: Vec<_> = notes(TWO_NOTES).map(Result::unwrap).collect();
        assert!(read[0].is_metadata() && read[0].data == [0x80]);
        assert_eq!(read[1], Note { owner: OWNER_AMD, kind: 11, data: b"" });
        let mut written = Vec::new();
        read.iter().for_each(|note| note.write(&mut written));
        assert_eq!(written, TWO_NOTES);
    }

    #[test]
    fn a_truncated_note_ends_the_list() {
        let read: Vec<_> = notes(&TWO_NOTES[..30]).collect();
        assert_eq!(read[1..], [Err(TruncatedNote { offset: 24 })]);
    }
}
