//! LLVM's offload binary: images, each with a few strings that name its target.

use super::Packing;
use super::part::{Content, Expect, Part, label_at, number, slice};

pub(crate) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(crate) const HEADER_SIZE: u64 = 32;
pub(crate) const ENTRY_SIZE: u64 = 40;
const FLAG_NO_IMAGE: u64 = 1;
/// The triple and the processor are among the few strings that a producer writes.
const MAX_STRINGS: u64 = 64;
pub(crate) const CUT_SHORT: &str = "damaged offload binary: it is cut short";

fn version(bytes: &[u8]) -> Result<u64, String> {
    match number(bytes, 4, 4).ok_or(CUT_SHORT)? {
        known @ (1 | 2) => Ok(known),
        version => Err(format!("unknown offload binary version {version}")),
    }
}

/// The length of the offload binary at the start of `bytes`.
pub(crate) fn extent(bytes: &[u8]) -> Result<usize, String> {
    version(bytes)?;
    let size = number(bytes, 8, 8).filter(|size| (HEADER_SIZE..=bytes.len() as u64).contains(size));
    Ok(size.ok_or(CUT_SHORT)? as usize)
}

pub(crate) struct Entry<'a> {
    /// Its bytes in the table.
    pub(crate) fields: &'a [u8],
    pub(crate) target: String,
    /// The offset and size of its image, if it has one.
    pub(crate) image: Option<(u64, u64)>,
}

pub(crate) fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, String> {
    let version = version(bytes)?;
    let entry = |fields| {
        let (offset, size) = (number(fields, 24, 8)?, number(fields, 32, 8)?);
        let has_image = number(fields, 4, 4)? & FLAG_NO_IMAGE == 0 && size > 0;
        let target = target(bytes, fields, version).unwrap_or_else(|| "image".into());
        Some(Entry { fields, target, image: has_image.then_some((offset, size)) })
    };
    let read = || {
        let count = if version == 1 { 1 } else { number(bytes, 24, 8)? };
        let table = slice(bytes, number(bytes, 16, 8)?, count.checked_mul(ENTRY_SIZE)?)?;
        table.chunks_exact(ENTRY_SIZE as usize).map(entry).collect::<Option<_>>()
    };
    read().ok_or_else(|| CUT_SHORT.into())
}

pub(crate) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, String> {
    let part = |Entry { target, image, .. }| {
        let (offset, size) = image?;
        let content = Content::within(bytes, offset, size, Expect::for_triple(&target));
        Some(Part::step(&target, content).entry(Packing::Images, target, 0))
    };
    Ok(entries(bytes)?.into_iter().filter_map(part).collect())
}

fn target(bytes: &[u8], entry: &[u8], version: u64) -> Option<String> {
    let stride = if version == 1 { 16 } else { 24 };
    let count = number(entry, 16, 8)?.min(MAX_STRINGS);
    let strings = slice(bytes, number(entry, 8, 8)?, count * stride)?;
    let text = |pair, at| label_at(bytes, number(pair, at, 8)?);
    let value = |key| {
        let mut pairs = strings.chunks_exact(stride as usize);
        text(pairs.find(|pair| text(pair, 0).as_deref() == Some(key))?, 8)
    };
    let triple = value("triple")?;
    Some(value("arch").map_or(triple.clone(), |arch| format!("{triple}--{arch}")))
}
