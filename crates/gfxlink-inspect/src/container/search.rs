//! Finds containers and code objects that no table lists.

use gfxlink_abi::code_object::CodeObject;
use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;

use super::inflate::Inflater;
use super::part::{Content, Expect, Label, Part};
use super::{ContainerError, bundle, compressed, offload};

const ELF_MAGIC: &[u8] = b"\x7fELF\x02\x01\x01";
/// After this many damaged items the rest is given up: each may cost a pass over it.
const MAX_DAMAGED: usize = 100;

fn at<'a>(offset: usize, content: Content<'a>) -> Part<'a> {
    Part::step(format!("offset {offset:#x}"), content)
}

/// The items of a series. Compressed data can contain any magic, so each item's own length leads
/// to the next; a magic is searched for only to recover from damage.
pub(crate) fn series<'a>(bytes: &'a [u8], inflater: &Inflater) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let (mut offset, mut damaged) = (0, 0);
    while let Some(zeros) = bytes[offset..].iter().position(|&byte| byte != 0) {
        let start = offset + zeros;
        let rest = &bytes[start..];
        let (content, length) = item(rest, inflater).unwrap_or_else(|cause| {
            damaged += 1;
            if damaged == MAX_DAMAGED {
                return (Content::Unreadable(ContainerError::TooMuchDamage), rest.len());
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

/// The item at the start of `bytes`, and its length.
pub(crate) fn item<'a>(
    bytes: &'a [u8],
    inflater: &Inflater,
) -> Result<(Content<'a>, usize), ContainerError> {
    let (length, expect) = if bytes.starts_with(compressed::MAGIC) {
        let (packed, length) = compressed::read(bytes, Some(inflater))?;
        return Ok((Content::Packed(packed, Expect::Inflated(compressed::version(bytes))), length));
    } else if bytes.starts_with(bundle::MAGIC) {
        (bundle::extent(bytes)?, Expect::Bundle)
    } else if bytes.starts_with(offload::MAGIC) {
        (offload::extent(bytes)?, Expect::OffloadBinary)
    } else {
        (
            CodeObject::extent(bytes)
                .ok_or_else(|| ContainerError::damaged("bundle", "it does not start like one"))?,
            Expect::Code,
        )
    };
    Ok((Content::Plain(&bytes[..length], expect), length))
}

/// The code objects and compressed bundles in data of any kind. A magic can be an instruction's
/// operand, so one without a whole header behind it is passed over in silence.
pub(crate) fn embedded(bytes: &[u8]) -> Vec<Part<'_>> {
    let hits = |magic| memmem::find_iter(bytes, magic);
    let mut starts: Vec<_> = hits(ELF_MAGIC).chain(hits(compressed::MAGIC)).collect();
    starts.sort_unstable();
    let mut parts = Vec::new();
    let (mut claimed, mut damaged) = (0, 0);
    for start in starts {
        let Some((content, length)) = (start >= claimed).then(|| hit(&bytes[start..])).flatten()
        else {
            continue;
        };
        damaged += usize::from(matches!(content, Content::Unreadable(_)));
        parts.push(at(start, content));
        claimed = start + length;
        if damaged == MAX_DAMAGED {
            parts.push(Part::unreadable(ContainerError::TooMuchDamage));
            break;
        }
    }
    parts
}

fn hit(bytes: &[u8]) -> Option<(Content<'_>, usize)> {
    if has_code_object_header(bytes) {
        return Some(match CodeObject::extent(bytes) {
            Some(length) => (Content::Plain(&bytes[..length], Expect::Code), length),
            None => {
                (Content::Unreadable(ContainerError::damaged("code object", "it is cut short")), 1)
            }
        });
    }
    let is_compressed = bytes.starts_with(compressed::MAGIC) && compressed::is_plausible(bytes);
    let (packed, length) = is_compressed.then(|| compressed::read(bytes, None))?.ok()?;
    Some((Content::Packed(packed, Expect::Inflated(compressed::version(bytes))), length))
}

/// A program that writes code objects may keep a blank header, which has no section table.
fn has_code_object_header(bytes: &[u8]) -> bool {
    let header = FileHeader64::<LE>::parse(bytes).ok().filter(|_| CodeObject::has_magic(bytes));
    header.is_some_and(|header| {
        let sizes = [header.e_ehsize(LE), header.e_shentsize(LE)];
        sizes == [64, 64] && header.e_shoff(LE) != 0
    })
}
