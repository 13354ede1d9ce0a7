//! Clang's offload bundle: a table of named entries, one per target.

pub(crate) use gfxlink_abi::magic::BUNDLE as MAGIC;

use super::part::{Content, Expect, Part, label, number, slice};
use super::{ContainerError, Packing, Skipped};

pub(crate) struct Entry<'a> {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) id: &'a [u8],
    /// Where its row of the table ends.
    table_end: u64,
}

/// The entries, and where their table ends.
pub(crate) fn table(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, u64), ContainerError> {
    let read = || {
        let count = number(bytes.strip_prefix(MAGIC)?, 0, 8)?;
        let mut at = MAGIC.len() as u64 + 8;
        let mut entries = Vec::new();
        for _ in 0..count {
            let id = slice(bytes, at + 24, number(bytes, at + 16, 8)?)?;
            if id.is_empty() {
                return None;
            }
            entries.push(Entry {
                offset: number(bytes, at, 8)?,
                size: number(bytes, at + 8, 8)?,
                id,
                table_end: at + 24 + id.len() as u64,
            });
            at += 24 + id.len() as u64;
        }
        Some((entries, at))
    };
    read().ok_or_else(|| {
        ContainerError::damaged("bundle", "its table of entries is cut short or wrong")
    })
}

/// The length of the bundle at the start of `bytes`, without any entry that does not fit in them.
pub(crate) fn extent(bytes: &[u8]) -> Result<usize, ContainerError> {
    let (entries, table_end) = table(bytes)?;
    let ends = entries.iter().filter_map(|entry| entry.offset.checked_add(entry.size));
    Ok(ends.filter(|&end| end <= bytes.len() as u64).fold(table_end, u64::max) as usize)
}

pub(crate) fn parts(bytes: &[u8], packing: Packing) -> Result<Vec<Part<'_>>, ContainerError> {
    let entries = table(bytes)?.0.into_iter().filter(|entry| entry.size > 0);
    let part = |(index, entry): (usize, Entry)| {
        let id = label(entry.id);
        let content = Content::within(bytes, entry.offset, entry.size, Expect::for_triple(&id));
        Part::step(&id, content).entry(packing.clone(), id, index).listed_before(entry.table_end)
    };
    let mut parts: Vec<_> = entries.enumerate().map(part).collect();
    if parts.is_empty() {
        let nothing = Part::step("no entry", Content::Skipped(Skipped::EmptyBundle));
        parts.push(nothing.entry(packing, String::new(), 0));
    }
    Ok(parts)
}
