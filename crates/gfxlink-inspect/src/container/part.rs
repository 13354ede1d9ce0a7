//! The parts into which a container splits, and checked reads of the numbers that locate them.

use super::inflate::Packed;
use super::{ContainerError, Entry, Packing, Skipped};

/// Longer names are cut: every part below one carries a copy of it.
const MAX_LABEL: usize = 1024;

pub(crate) struct Part<'a> {
    pub(crate) label: Label,
    pub(crate) content: Content<'a>,
}

pub(crate) enum Label {
    None,
    Member(String),
    Step(String),
    Entry(String, Entry),
}

pub(crate) enum Content<'a> {
    Plain(&'a [u8], Expect),
    Packed(Packed<'a>, Expect),
    Skipped(Skipped),
    Unreadable(ContainerError),
}

/// What a container says about a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expect {
    /// Nothing: if it has no known magic, it is searched.
    Anything,
    /// Nothing: if it has no known magic, it is ignored.
    Recognised,
    /// It is for an AMD GPU, so anything else is damage.
    Code,
    /// It is data, with code objects anywhere in it or nowhere.
    Embedded,
    /// It is a series of containers, with zeros between.
    Series,
    /// It is a single bundle.
    Bundle,
    /// It is the single bundle in a compressed bundle of this version.
    Inflated(u16),
    /// It is a single offload binary.
    OffloadBinary,
    /// It is what follows the header of an offload binary with this table.
    OffloadBody(super::offload::Table),
}

impl Expect {
    /// What an entry for this target triple holds.
    pub(crate) fn for_triple(triple: &str) -> Self {
        if triple.contains("amdgcn") { Self::Code } else { Self::Recognised }
    }
}

impl<'a> Part<'a> {
    pub(crate) fn step(step: impl Into<String>, content: Content<'a>) -> Self {
        Self { label: Label::Step(step.into()), content }
    }

    /// The same part, as an alternative for the target that `id` names.
    pub(crate) fn entry(mut self, packing: Packing, id: String, index: usize) -> Self {
        if let Label::Step(step) = self.label {
            self.label = Label::Entry(step, Entry { packing, id, index, depth: 0, table_end: 0 });
        }
        self
    }

    /// The same entry, whose row in its container's table ends at this offset.
    pub(crate) fn listed_before(mut self, table_end: u64) -> Self {
        if let Label::Entry(_, entry) = &mut self.label {
            entry.table_end = table_end;
        }
        self
    }

    pub(crate) fn member(name: &[u8], content: Content<'a>) -> Self {
        Self { label: Label::Member(label(name)), content }
    }

    pub(crate) fn unreadable(cause: ContainerError) -> Self {
        Self { label: Label::None, content: Content::Unreadable(cause) }
    }
}

impl<'a> Content<'a> {
    /// The bytes that an entry of `container` points at.
    pub(crate) fn within(container: &'a [u8], offset: u64, size: u64, expect: Expect) -> Self {
        match slice(container, offset, size) {
            Some(bytes) => Self::Plain(bytes, expect),
            None => Self::Unreadable(ContainerError::CutShort {
                offset,
                size,
                available: container.len(),
            }),
        }
    }
}

/// Parts that share bytes would let a small file ask for any amount of work.
pub(crate) fn without_overlap<'a>(
    parts: Vec<Part<'a>>,
    container: &[u8],
) -> Result<Vec<Part<'a>>, ContainerError> {
    let sizes = parts.iter().map(|part| match &part.content {
        Content::Plain(bytes, _) => bytes.len(),
        Content::Packed(packed, _) => packed.data.len(),
        Content::Skipped(_) | Content::Unreadable(_) => 0,
    });
    if sizes.fold(0, usize::saturating_add) > container.len() {
        return Err(ContainerError::damaged("container", "its entries overlap"));
    }
    Ok(parts)
}

pub(crate) fn label(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(MAX_LABEL)]).into_owned()
}

/// The NUL-terminated name at an offset.
pub(crate) fn label_at(bytes: &[u8], offset: u64) -> Option<String> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    let rest = &rest[..rest.len().min(MAX_LABEL)];
    Some(label(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]))
}

pub(crate) fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

/// The little-endian number of `width` bytes at an offset.
pub(crate) fn number(bytes: &[u8], offset: u64, width: u64) -> Option<u64> {
    let field = slice(bytes, offset, width)?;
    Some(field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}
