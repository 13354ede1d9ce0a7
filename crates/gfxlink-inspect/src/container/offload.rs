//! LLVM's offload binary: images, each with a few strings that name its target.
//!
//! Version 3 has a longer header, after which all may be compressed. Offsets count the header in.

use super::ContainerError;
use super::Packing;
use super::compressed::ZSTD_MAGIC;
use super::inflate::{Method, Packed};
use super::part::{Content, Expect, Label, Part, label_at, number, slice};

pub(crate) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(crate) const HEADER_SIZE: u64 = 32;
const V3_HEADER_SIZE: u64 = 40;
pub(crate) const ENTRY_SIZE: u64 = 40;
const FLAG_NO_IMAGE: u64 = 1;
/// The triple and the processor are among the few strings that a producer writes.
const MAX_STRINGS: u64 = 64;

pub(crate) fn cut_short() -> ContainerError {
    ContainerError::damaged("offload binary", "it is cut short")
}

fn version(bytes: &[u8]) -> Result<u64, ContainerError> {
    match number(bytes, 4, 4).ok_or_else(cut_short)? {
        known @ 1..=3 => Ok(known),
        version => Err(ContainerError::unknown("offload binary version", version)),
    }
}

/// The length of the offload binary at the start of `bytes`.
pub(crate) fn extent(bytes: &[u8]) -> Result<usize, ContainerError> {
    version(bytes)?;
    let size = number(bytes, 8, 8).filter(|size| (HEADER_SIZE..=bytes.len() as u64).contains(size));
    Ok(size.ok_or_else(cut_short)? as usize)
}

pub(crate) struct Entry<'a> {
    /// Its bytes in the table.
    pub(crate) fields: &'a [u8],
    pub(crate) target: String,
    /// The offset and size of its image, if it has one.
    pub(crate) image: Option<(u64, u64)>,
}

/// What the header says of the table of entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Table {
    version: u64,
    offset: u64,
    count: u64,
    /// How many bytes of the binary lie before those at hand.
    skipped: u64,
}

/// The compressed part of a binary, if it has one.
pub(crate) fn packed(bytes: &[u8]) -> Option<Packed<'_>> {
    let size = number(bytes, 32, 8).filter(|&size| size > 0 && version(bytes) == Ok(3))?;
    let data = &bytes[V3_HEADER_SIZE as usize..];
    let method = if data.starts_with(ZSTD_MAGIC) { Method::Zstd } else { Method::Zlib };
    Some(Packed { data, method, size: size.saturating_sub(V3_HEADER_SIZE), crc32: None })
}

/// The entries of a binary that is not compressed.
pub(crate) fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, ContainerError> {
    Table::of(bytes)?.entries(bytes)
}

pub(crate) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, ContainerError> {
    let table = Table::of(bytes)?;
    let Some(packed) = packed(bytes) else { return table.parts(bytes) };
    let body = Expect::OffloadBody(Table { skipped: V3_HEADER_SIZE, ..table });
    Ok(vec![Part { label: Label::None, content: Content::Packed(packed, body) }])
}

impl Table {
    fn of(bytes: &[u8]) -> Result<Self, ContainerError> {
        let (version, field) = (version(bytes)?, |at| number(bytes, at, 8).ok_or_else(cut_short));
        let count = if version == 1 { 1 } else { field(24)? };
        Ok(Self { version, offset: field(16)?, count, skipped: 0 })
    }

    /// The offset in a field, as an offset in the bytes at hand.
    fn offset_in(self, fields: &[u8], at: u64) -> Option<u64> {
        number(fields, at, 8)?.checked_sub(self.skipped)
    }

    fn entries(self, bytes: &[u8]) -> Result<Vec<Entry<'_>>, ContainerError> {
        let entry = |fields| {
            let size = number(fields, 32, 8)?;
            let has_image = number(fields, 4, 4)? & FLAG_NO_IMAGE == 0 && size > 0;
            let image = if has_image { Some((self.offset_in(fields, 24)?, size)) } else { None };
            let target = self.target(bytes, fields).unwrap_or_else(|| "image".into());
            Some(Entry { fields, target, image })
        };
        let read = || {
            let start = self.offset.checked_sub(self.skipped)?;
            let table = slice(bytes, start, self.count.checked_mul(ENTRY_SIZE)?)?;
            table.chunks_exact(ENTRY_SIZE as usize).map(entry).collect::<Option<_>>()
        };
        read().ok_or_else(cut_short)
    }

    pub(super) fn parts(self, bytes: &[u8]) -> Result<Vec<Part<'_>>, ContainerError> {
        let part = |Entry { target, image, .. }| {
            let (offset, size) = image?;
            let content = Content::within(bytes, offset, size, Expect::for_triple(&target));
            Some(Part::step(&target, content).entry(Packing::Images, target, 0))
        };
        Ok(self.entries(bytes)?.into_iter().filter_map(part).collect())
    }

    fn target(self, bytes: &[u8], entry: &[u8]) -> Option<String> {
        let stride = if self.version == 1 { 16 } else { 24 };
        let count = number(entry, 16, 8)?.min(MAX_STRINGS);
        let strings = slice(bytes, self.offset_in(entry, 8)?, count * stride)?;
        let text = |pair, at| label_at(bytes, self.offset_in(pair, at)?);
        let value = |key| {
            let mut pairs = strings.chunks_exact(stride as usize);
            text(pairs.find(|pair| text(pair, 0).as_deref() == Some(key))?, 8)
        };
        let triple = value("triple")?;
        Some(value("arch").map_or(triple.clone(), |arch| format!("{triple}--{arch}")))
    }
}
