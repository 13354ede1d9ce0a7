//! LLVM's offload binary: images, each with a few strings that name its target.

use super::part::{Content, Expect, Part, label_at, number, slice};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;
const FLAG_NO_IMAGE: u64 = 1;
/// The triple and the processor are among the few strings that a producer writes.
const MAX_STRINGS: u64 = 64;
const CUT_SHORT: &str = "damaged offload binary: it is cut short";

fn version(bytes: &[u8]) -> Result<u64, String> {
    match number(bytes, 4, 4).ok_or(CUT_SHORT)? {
        known @ (1 | 2) => Ok(known),
        version => Err(format!("unknown offload binary version {version}")),
    }
}

/// The length of the offload binary at the start of `bytes`.
pub(super) fn extent(bytes: &[u8]) -> Result<usize, String> {
    version(bytes)?;
    let size = number(bytes, 8, 8).filter(|size| (HEADER_SIZE..=bytes.len() as u64).contains(size));
    Ok(size.ok_or(CUT_SHORT)? as usize)
}

pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, String> {
    let version = version(bytes)?;
    let read = || {
        let count = if version == 1 { 1 } else { number(bytes, 24, 8)? };
        let table = slice(bytes, number(bytes, 16, 8)?, count.checked_mul(ENTRY_SIZE)?)?;
        let mut parts = Vec::new();
        for entry in table.chunks_exact(ENTRY_SIZE as usize) {
            let (offset, size) = (number(entry, 24, 8)?, number(entry, 32, 8)?);
            if number(entry, 4, 4)? & FLAG_NO_IMAGE == 0 && size > 0 {
                let target = target(bytes, entry, version).unwrap_or_else(|| "image".into());
                let content = Content::within(bytes, offset, size, Expect::for_triple(&target));
                parts.push(Part::step(target, content));
            }
        }
        Some(parts)
    };
    read().ok_or_else(|| CUT_SHORT.into())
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
