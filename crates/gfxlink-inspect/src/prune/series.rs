//! Bundles or offload binaries one after another, as a section or a file holds them.

use std::ops::Range;

use gfxlink_abi::magic::BUNDLE;

use super::task::{Job, Task};
use super::{Pieces, Refusal, bundle, offload};
use crate::container::part::{Content, Expect, Label};
use crate::container::search;

/// Clang's alignment of bundles and their entries, and what HIP reads of a bundle in one go.
pub(super) const PAGE: u64 = 4096;

/// Whose runtime reads the bundles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// It is given a pointer to each.
    Clang,
    /// It steps from each to the next, so there can be no padding.
    Hcc,
}

/// Where an item was and where it is, as offsets in the series. One that went has no bytes.
pub(super) struct Move {
    pub(super) old: Range<u64>,
    pub(super) new: Range<u64>,
}

pub(super) struct Repacked<'a> {
    pub(super) contents: Pieces<'a>,
    pub(super) moves: Vec<Move>,
    /// How many bytes must be mapped: HIP reads a page of a plain bundle, however short that is.
    pub(super) reach: u64,
}

impl Repacked<'_> {
    /// The item that starts at an old offset.
    pub(super) fn item_at(&self, offset: u64) -> Option<&Move> {
        let at = self.moves.binary_search_by_key(&offset, |item| item.old.start);
        Some(&self.moves[at.ok()?])
    }

    /// The new offset for an old one that is not inside an item.
    pub(super) fn start(&self, offset: u64) -> Option<u64> {
        self.item_at(offset).map(|item| item.new.start).or_else(|| self.end(offset))
    }

    /// As [`start`](Self::start), for an offset that ends something.
    pub(super) fn end(&self, offset: u64) -> Option<u64> {
        match self.moves[..self.moves.partition_point(|item| item.old.start < offset)].last() {
            Some(item) => (offset >= item.old.end).then_some(item.new.end),
            None => Some(0),
        }
    }
}

fn items<'a>(task: &Task, bytes: &'a [u8]) -> Result<Vec<(Range<usize>, Content<'a>)>, Refusal> {
    let (mut items, mut end) = (Vec::new(), 0);
    while let Some(zeros) = bytes[end..].iter().position(|&byte| byte != 0) {
        let start = end + zeros;
        let (content, length) = search::item(&bytes[start..], task.inflater)
            .map_err(|cause| Refusal::damaged(format!("at offset {start:#x}: {cause}")))?;
        end = start + length;
        items.push((start..end, content));
    }
    Ok(items)
}

/// The series with each item pruned, or `None` if all stay as they are.
pub(super) fn prune<'a>(
    task: &mut Task,
    bytes: &'a [u8],
    style: Style,
) -> Result<Option<Repacked<'a>>, Refusal> {
    let items = items(task, bytes)?;
    let binaries = items.iter().filter_map(|(_, content)| match content {
        Content::Plain(binary, Expect::OffloadBinary) => Some(*binary),
        _ => None,
    });
    let mut binaries = offload::prune(task, &binaries.collect::<Vec<_>>())?.into_iter();
    let jobs = items.iter().map(|(range, content)| Job {
        label: match items.len() {
            1 => Label::None,
            _ => Label::Step(format!("offset {:#x}", range.start)),
        },
        inflates_to: if let Content::Packed(packed, _) = content { packed.size } else { 0 },
        part: match content {
            Content::Plain(_, Expect::OffloadBinary) => (content, binaries.next().flatten()),
            _ => (content, None),
        },
    });
    let results = task.each(jobs.collect(), |task, (content, done)| match content {
        Content::Plain(bytes, Expect::Bundle) => bundle::plain(task, bytes, style),
        Content::Packed(packed, Expect::Inflated(version)) => {
            bundle::packed(task, packed, *version)
        }
        _ => Ok(done),
    })?;
    if results.iter().all(Option::is_none) {
        return Ok(None);
    }

    // Bundles stay as well aligned as their maker had them.
    let starts = items.iter().fold(PAGE, |all, (range, _)| all | range.start as u64);
    let (mut contents, mut moves, mut reach) = (Pieces::default(), Vec::new(), 0);
    for ((old, content), new) in items.into_iter().zip(results) {
        let new = new.unwrap_or_else(|| bytes[old.clone()].into());
        contents.align(match content {
            _ if style == Style::Hcc || new.size() == 0 => 1,
            Content::Plain(_, Expect::OffloadBinary) => 8,
            _ => 1 << starts.trailing_zeros(),
        });
        let start = contents.size();
        if new.iter().next().is_some_and(|first| first.starts_with(BUNDLE)) {
            reach = start + PAGE;
        }
        contents.append(new);
        moves.push(Move { old: old.start as u64..old.end as u64, new: start..contents.size() });
    }
    Ok(Some(Repacked { reach: reach.max(contents.size()), contents, moves }))
}
