//! Offload binaries. One of version 1 has a single image, and stays or goes; a later one has
//! an image for each GPU, and is written again in version 2.

use super::task::Task;
use super::{Pieces, Refusal};
use crate::container::offload::{self, ENTRY_SIZE, HEADER_SIZE};
use crate::container::part::{number, slice};

const ALIGNMENT: u64 = 8;
const STRING_SIZE: u64 = 24;
/// Entries share strings. All that they point at may be this many times the binary's size.
const MOST_SHARING: usize = 4;

/// An entry of version 2, with all that it points at.
struct Entry<'a> {
    /// The kind of image, its producer, and the flags.
    kinds: &'a [u8],
    strings: Vec<[&'a [u8]; 2]>,
    image: &'a [u8],
}

/// The new bytes of each binary, or `None` for one that stays as it is. Together they are the
/// images of one object.
pub(super) fn prune<'a>(
    task: &mut Task,
    binaries: &[&'a [u8]],
) -> Result<Vec<Option<Pieces<'a>>>, Refusal> {
    if binaries.iter().any(|binary| offload::packed(binary).is_some()) {
        return Err(Refusal::unsupported("a compressed offload binary"));
    }
    let tables = binaries.iter().map(|binary| offload::entries(binary));
    let tables: Vec<_> = tables.collect::<Result<_, _>>().map_err(Refusal::damaged)?;
    let held = tables.iter().flatten().map(|it| (it.target.clone(), it.image.map_or(0, |it| it.1)));
    let held: Vec<_> = held.collect();
    let mut keeps =
        if held.is_empty() { Vec::new() } else { task.decide(&held, false) }.into_iter();
    let results = binaries.iter().zip(&tables).map(|(binary, table)| {
        let kept: Vec<_> = table.iter().filter(|_| keeps.next() == Some(true)).collect();
        match kept.len() {
            all if all == table.len() => Ok(None),
            0 => Ok(Some(Pieces::default())),
            _ => {
                let mut budget = binary.len() * MOST_SHARING;
                let entries = kept.iter().map(|entry| read(binary, entry, &mut budget));
                let entries: Option<Vec<_>> = entries.collect();
                Ok(Some(write(&entries.ok_or_else(|| Refusal::damaged(offload::cut_short()))?)))
            }
        }
    });
    results.collect()
}

/// The bytes that it points at come off `budget`.
fn read<'a>(binary: &'a [u8], entry: &offload::Entry<'a>, budget: &mut usize) -> Option<Entry<'a>> {
    let mut take = |bytes: &'a [u8]| {
        *budget = budget.checked_sub(bytes.len())?;
        Some(bytes)
    };
    let (offset, count) = (number(entry.fields, 8, 8)?, number(entry.fields, 16, 8)?);
    let mut strings = Vec::new();
    for pair in
        take(slice(binary, offset, count.checked_mul(STRING_SIZE)?)?)?.chunks(STRING_SIZE as usize)
    {
        let key = binary.get(usize::try_from(number(pair, 0, 8)?).ok()?..)?;
        let value = slice(binary, number(pair, 8, 8)?, number(pair, 16, 8)?)?;
        strings.push([take(&key[..memchr::memchr(0, key)?])?, take(value)?]);
    }
    let image = entry.image.map_or(Some(&[][..]), |(offset, size)| slice(binary, offset, size))?;
    Some(Entry { kinds: &entry.fields[..8], strings, image: take(image)? })
}

/// The header, the entries, their lists of strings, the strings' text, and the images.
fn write<'a>(entries: &[Entry<'a>]) -> Pieces<'a> {
    let words =
        |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let strings = || entries.iter().flat_map(|entry| &entry.strings);
    let lists_start = HEADER_SIZE + entries.len() as u64 * ENTRY_SIZE;
    let text_start = lists_start + strings().count() as u64 * STRING_SIZE;
    let (mut lists, mut text) = (Vec::new(), Vec::new());
    for pair in strings() {
        let [key, value] = pair.map(|string| {
            let offset = text_start + text.len() as u64;
            text.extend(string.iter().chain(&[0]));
            offset
        });
        lists.extend(words(&[key, value, pair[1].len() as u64]));
    }

    let images_start = (text_start + text.len() as u64).next_multiple_of(ALIGNMENT);
    let (mut table, mut images, mut list) = (Vec::new(), Pieces::default(), lists_start);
    for Entry { kinds, strings, image } in entries {
        let count = strings.len() as u64;
        table.extend_from_slice(kinds);
        table.extend(words(&[list, count, images_start + images.size(), image.len() as u64]));
        list += count * STRING_SIZE;
        images.push(*image);
        images.align(ALIGNMENT);
    }
    let header = words(&[images_start + images.size(), HEADER_SIZE, entries.len() as u64]);
    let head = [offload::MAGIC, &2_u32.to_le_bytes(), &header, &table, &lists, &text];
    let mut binary = Pieces::from(head.concat());
    binary.pad_to(images_start);
    binary.append(images);
    binary
}
