//! Finds containers and code objects that no table lists.

use gfxlink_abi::code_object::CodeObject;
use memchr::memmem;

use super::inflate::Inflater;
use super::part::{Content, Expect, Label, Part};
use super::{bundle, compressed, offload};

const ELF_MAGIC: &[u8] = b"\x7fELF\x02\x01\x01";
/// After this many damaged items the rest of a series is given up: each may cost a pass over it.
const MAX_DAMAGED: usize = 100;

fn at<'a>(offset: usize, content: Content<'a>) -> Part<'a> {
    Part::step(format!("offset {offset:#x}"), content)
}

/// The items of a series. Compressed data can contain any magic, so each item's own length leads
/// to the next; a magic is searched for only to recover from damage.
pub(super) fn series<'a>(bytes: &'a [u8], inflater: &Inflater) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let (mut offset, mut damaged) = (0, 0);
    while let Some(zeros) = bytes[offset..].iter().position(|&byte| byte != 0) {
        let start = offset + zeros;
        let rest = &bytes[start..];
        let (content, length) = item(rest, inflater).unwrap_or_else(|cause| {
            damaged += 1;
            if damaged == MAX_DAMAGED {
                return (Content::Unreadable(format!("{cause}; the rest is not read")), rest.len());
            }
            let next = (1..rest.len()).find(|&at| starts_item(&rest[at..]));
            (Content::Unreadable(cause), next.unwrap_or(rest.len()))
        });
        parts.push(at(start, content));
        offset = start + length;
    }
    if let [only] = &mut parts[..] {
        only.label = Label::None;
    }
    parts
}

fn starts_item(bytes: &[u8]) -> bool {
    bytes.starts_with(bundle::MAGIC)
        || bytes.starts_with(offload::MAGIC)
        || (bytes.starts_with(compressed::MAGIC) && compressed::is_plausible(bytes))
}

fn item<'a>(bytes: &'a [u8], inflater: &Inflater) -> Result<(Content<'a>, usize), String> {
    let (length, expect) = if bytes.starts_with(compressed::MAGIC) {
        let (packed, length) = compressed::read(bytes, Some(inflater))?;
        return Ok((Content::Packed(packed, Expect::Bundle), length));
    } else if bytes.starts_with(bundle::MAGIC) {
        (bundle::extent(bytes)?, Expect::Bundle)
    } else if bytes.starts_with(offload::MAGIC) {
        (offload::extent(bytes)?, Expect::OffloadBinary)
    } else {
        (
            CodeObject::extent(bytes).ok_or("damaged bundle: it does not start like one")?,
            Expect::Code,
        )
    };
    Ok((Content::Plain(&bytes[..length], expect), length))
}

/// The code objects and compressed bundles in data of any kind. A magic can be an instruction's
/// operand, so what does not hold together is passed over in silence.
pub(super) fn embedded(bytes: &[u8]) -> Vec<Part<'_>> {
    let hits = |magic| memmem::find_iter(bytes, magic);
    let mut starts: Vec<_> = hits(ELF_MAGIC).chain(hits(compressed::MAGIC)).collect();
    starts.sort_unstable();
    let mut parts = Vec::new();
    let mut claimed = 0;
    for start in starts {
        if let Some((content, length)) = (start >= claimed).then(|| hit(&bytes[start..])).flatten()
        {
            parts.push(at(start, content));
            claimed = start + length;
        }
    }
    parts
}

fn hit(bytes: &[u8]) -> Option<(Content<'_>, usize)> {
    if let Some(length) = CodeObject::extent(bytes) {
        return Some((Content::Plain(&bytes[..length], Expect::Code), length));
    }
    let (packed, length) = compressed::read(bytes, None).ok()?;
    compressed::is_plausible(bytes).then_some((Content::Packed(packed, Expect::Bundle), length))
}
