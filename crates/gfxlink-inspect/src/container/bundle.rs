//! Clang's offload bundle: a table of named entries, one per target.

pub(super) use gfxlink_abi::magic::BUNDLE as MAGIC;

use super::part::{Content, Expect, Part, label, number, slice};

struct Entry<'a> {
    offset: u64,
    size: u64,
    id: &'a [u8],
}

/// The entries, and where their table ends.
fn table(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, u64), String> {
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
            });
            at += 24 + id.len() as u64;
        }
        Some((entries, at))
    };
    read().ok_or_else(|| "damaged bundle: its table of entries is cut short or wrong".into())
}

/// The length of the bundle at the start of `bytes`, without any entry that does not fit in them.
pub(super) fn extent(bytes: &[u8]) -> Result<usize, String> {
    let (entries, table_end) = table(bytes)?;
    let ends = entries.iter().filter_map(|entry| entry.offset.checked_add(entry.size));
    Ok(ends.filter(|&end| end <= bytes.len() as u64).fold(table_end, u64::max) as usize)
}

pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, String> {
    let entries = table(bytes)?.0.into_iter().filter(|entry| entry.size > 0);
    let part = |entry: Entry| {
        let id = label(entry.id);
        let content = Content::within(bytes, entry.offset, entry.size, Expect::for_triple(&id));
        Part::step(id, content)
    };
    Ok(entries.map(part).collect())
}
