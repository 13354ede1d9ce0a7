//! From records to the section, its relocations and its string table.

use std::collections::HashMap;

use super::{Function, Item, Kind};

/// What an object file needs to carry some records. Both sections are `SHF_EXCLUDE`, aligned to 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded<'a> {
    /// The contents of [`SECTION`](super::SECTION), which is `SHT_PROGBITS`.
    pub section: Vec<u8>,
    /// Each `R_AMDGPU_ABS64` of that section: its offset and its symbol. Addends are 0.
    pub relocations: Vec<(usize, &'a str)>,
    /// The contents of [`STRING_SECTION`](super::STRING_SECTION), which is `SHT_STRTAB`, and is
    /// left out if this is empty.
    pub strings: Vec<u8>,
}

/// An entry that the section cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// A type ID has a zero byte, which would end it.
    #[error("a type ID cannot contain a zero byte")]
    ZeroInString,
    /// One of [`Function::other_entries`] has this kind, which has a directive.
    #[error("an entry of kind {0} must be given by its own directive")]
    KnownKind(u8),
    /// One of [`Function::other_entries`] is too long, or not as long as its kind demands.
    #[error("an entry of kind {0} cannot have {1} bytes")]
    WrongLength(u8, usize),
}

impl Item<'_> {
    /// Checks that the section can hold the entry.
    ///
    /// # Errors
    /// See [`WriteError`].
    pub fn validate(self) -> Result<(), WriteError> {
        match self {
            Self::String(_, id) if id.contains(&0) => Err(WriteError::ZeroInString),
            Self::Other(code, payload) => match (Kind::from_code(code), payload.len()) {
                (Some(kind), _) if kind.directive().is_some() => Err(WriteError::KnownKind(code)),
                (Some(kind), length) if kind.payload().size() == length => Ok(()),
                (None, 0..=255) => Ok(()),
                (_, length) => Err(WriteError::WrongLength(code, length)),
            },
            _ => Ok(()),
        }
    }
}

/// Encodes records in the order given. A [`Builder`](super::Builder) gives clang's order.
///
/// # Errors
/// If an entry fails [`Item::validate`].
pub fn write(functions: &[Function]) -> Result<Encoded<'_>, WriteError> {
    let mut encoded = Encoded::default();
    let mut offsets = HashMap::from([(&[][..], u32::MAX)]);
    for item in functions.iter().flat_map(Function::items) {
        item.validate()?;
        match item {
            Item::Number(kind, number) => encoded.entry(kind as u8, &number.to_le_bytes()),
            Item::Symbol(kind, name) => {
                encoded.entry(kind as u8, &[0; 8]);
                encoded.relocations.push((encoded.section.len() - 8, name));
            }
            Item::String(kind, id) => {
                let offset = *offsets.entry(id).or_insert_with(|| encoded.string(id));
                encoded.entry(kind as u8, &offset.to_le_bytes());
            }
            Item::Other(code, payload) => encoded.entry(code, payload),
        }
    }
    Ok(encoded)
}

impl Encoded<'_> {
    fn entry(&mut self, code: u8, payload: &[u8]) {
        self.section.extend([code, payload.len() as u8].iter().chain(payload));
    }

    fn string(&mut self, string: &[u8]) -> u32 {
        let offset = self.strings.len().max(1);
        self.strings.resize(offset, 0);
        self.strings.extend(string.iter().chain(&[0]));
        offset as u32
    }
}
