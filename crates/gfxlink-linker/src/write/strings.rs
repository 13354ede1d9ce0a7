//! Merging the strings of debug sections, so that each stands in the output once.
//!
//! Files split and hash their strings in parallel. Each thread then finds, for its share of the
//! hashes, where each string first occurs. The output has the strings in that order, so it does not
//! depend on the hash. The first section of each name stands for all, and the others are empty.

use std::hash::BuildHasher;

use hashbrown::{HashMap, HashTable};

use crate::ids::FileId;
use crate::parallel;
use crate::parse::symbols::Spot;
use crate::program::Program;

const SHARDS: usize = 16;
/// Fewer strings than this are merged on the calling thread.
const FEW_STRINGS: usize = 1 << 14;

type SectionId = (FileId, u32);

#[derive(Default)]
pub(super) struct MergedStrings {
    /// The first section of each name, and the strings of all that have the name.
    tables: Vec<(SectionId, Vec<u8>)>,
    sections: HashMap<SectionId, Moves>,
}

/// Where one input section's strings went.
struct Moves {
    table: usize,
    /// Where each string starts in the input, and in the table.
    from: Vec<usize>,
    to: Vec<usize>,
}

struct Split<'a> {
    bytes: &'a [u8],
    starts: Vec<usize>,
    hashes: Vec<u64>,
}

/// A string, by the position of its section among those of one name, and its own there.
type StringId = (u32, u32);

impl<'a> Split<'a> {
    fn new(bytes: &'a [u8], hasher: &impl BuildHasher) -> Self {
        let ends = memchr::memchr_iter(0, bytes).map(|at| at + 1);
        let starts: Vec<_> = [0].into_iter().chain(ends).collect();
        let hashes = starts.windows(2).map(|at| hasher.hash_one(&bytes[at[0]..at[1]])).collect();
        Self { bytes, starts, hashes }
    }

    fn string(&self, index: u32) -> &'a [u8] {
        &self.bytes[self.starts[index as usize]..self.starts[index as usize + 1]]
    }
}

/// By bits that the hash table itself does not use.
fn shard_of(hash: u64) -> usize {
    (hash >> 40) as usize % SHARDS
}

/// For each string of one shard, in order, the first string that equals it.
fn first_occurrences(splits: &[Split<'_>], shard: usize) -> Vec<StringId> {
    let string = |&(section, index): &StringId| splits[section as usize].string(index);
    let hash_of = |&(section, index): &StringId| splits[section as usize].hashes[index as usize];
    let (mut seen, mut firsts) = (HashTable::new(), Vec::new());
    for (section, split) in (0..).zip(splits) {
        for (index, &hash) in (0..).zip(&split.hashes).filter(|(_, hash)| shard_of(**hash) == shard)
        {
            let entry = seen.entry(hash, |other| string(other) == split.string(index), hash_of);
            firsts.push(*entry.or_insert((section, index)).get());
        }
    }
    firsts
}

impl MergedStrings {
    pub(super) fn new(program: &Program<'_>) -> Self {
        let mut by_name = std::collections::BTreeMap::<_, Vec<SectionId>>::new();
        for (file, object) in program.objects.entries() {
            for (index, section) in (0..).zip(&object.sections) {
                if section.has_mergeable_strings() && program.is_live(file, index) {
                    by_name.entry(section.name).or_default().push((file, index));
                }
            }
        }
        let mut merged = Self::default();
        by_name.values().for_each(|members| merged.add_table(program, members));
        merged
    }

    fn add_table(&mut self, program: &Program<'_>, members: &[SectionId]) {
        let hasher = foldhash::fast::RandomState::default();
        let splits = parallel::map(members, |_, &(file, index)| {
            Split::new(&program.objects[file].section(index).bytes, &hasher)
        });
        let is_much = splits.iter().map(|split| split.hashes.len()).sum::<usize>() >= FEW_STRINGS;
        let mut firsts = parallel::map_if(is_much, &[(); SHARDS], |shard, ()| {
            first_occurrences(&splits, shard).into_iter()
        });
        let (mut table, mut offsets) = (Vec::new(), Vec::<Vec<usize>>::new());
        for (section, split) in (0..).zip(&splits) {
            offsets.push(Vec::with_capacity(split.hashes.len()));
            for (index, &hash) in (0..).zip(&split.hashes) {
                let first = firsts[shard_of(hash)].next().expect("every string is in its shard");
                let offset = if first == (section, index) {
                    table.extend_from_slice(split.string(index));
                    table.len() - split.string(index).len()
                } else {
                    offsets[first.0 as usize][first.1 as usize]
                };
                offsets[section as usize].push(offset);
            }
        }
        for ((&member, split), to) in members.iter().zip(splits).zip(offsets) {
            self.sections
                .insert(member, Moves { table: self.tables.len(), from: split.starts, to });
        }
        self.tables.push((members[0], table));
    }

    /// What the output has in place of this section, if it is one that is merged.
    pub(super) fn bytes(&self, file: FileId, index: u32) -> Option<&[u8]> {
        let (first, table) = &self.tables[self.sections.get(&(file, index))?.table];
        Some(if *first == (file, index) { table } else { &[] })
    }

    /// Where this byte of a merged section went.
    pub(super) fn moved(&self, file: FileId, spot: Spot) -> Option<(FileId, Spot)> {
        let Moves { table, from, to } = self.sections.get(&(file, spot.section))?;
        let string = from[..to.len()].partition_point(|&start| start as u64 <= spot.offset) - 1;
        let offset = (spot.offset - from[string] as u64).wrapping_add(to[string] as u64);
        let (file, section) = self.tables[*table].0;
        Some((file, Spot { section, offset }))
    }
}
