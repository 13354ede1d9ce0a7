//! The table of global names.
//!
//! Looking up references is the link's most random use of memory. So the table keeps its own copy
//! of the names, close together, and looks up a file's references in steps: the cache misses of one
//! step do not depend on each other, and the processor waits for many at once.

use std::hash::BuildHasher;

use super::slots::Slots;

use crate::ids::{FileId, GlobalId, Id, IdVec, VariableId};
use crate::lists::Lists;
use crate::prefetch::fetch_each;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    Missing,
    /// The winning symbol: its file, and its index there.
    Symbol(FileId, u32),
    Lds(VariableId),
    /// The start or the end of an output section; see [`Bound`](super::Bound).
    Bound,
}

/// Hashes names. Nothing that is written depends on its seed.
#[derive(Clone, Default)]
pub(super) struct NameHasher(foldhash::fast::RandomState);

impl NameHasher {
    #[inline]
    pub(super) fn hash(&self, name: &[u8]) -> u32 {
        (self.0.hash_one(name) >> 16) as u32
    }
}

pub(crate) struct Table {
    pub(crate) definitions: IdVec<GlobalId, Definition>,
    names: Lists<u8>,
    by_hash: Slots,
    hasher: NameHasher,
}

impl Table {
    pub(super) fn new(hasher: NameHasher, count: usize, name_bytes: usize) -> Self {
        Self {
            definitions: Vec::with_capacity(count).into(),
            names: Lists::with_capacity(count, name_bytes),
            by_hash: Slots::with_capacity(count),
            hasher,
        }
    }

    #[inline]
    pub(crate) fn name(&self, id: GlobalId) -> &[u8] {
        self.names.get(id.index())
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.find_hashed(name, self.hasher.hash(name))
    }

    #[inline]
    fn find_hashed(&self, name: &[u8], hash: u32) -> Option<GlobalId> {
        self.by_hash.find(hash, |id| self.name(id) == name)
    }

    pub(super) fn find_all(&self, names: &[&[u8]]) -> Vec<Option<GlobalId>> {
        let hashes: Vec<_> = names.iter().map(|name| self.hasher.hash(name)).collect();
        self.fetch(hashes.iter().copied());
        let mut found: Vec<_> =
            hashes.iter().map(|&hash| self.by_hash.find(hash, |_| true)).collect();
        let spellings: Vec<_> =
            found.iter().map(|id| id.map_or(&[][..], |id| self.name(id))).collect();
        fetch_each(spellings.iter().filter_map(|name| Some(name.first()? ^ name.last()?)));
        for (at, id) in found.iter_mut().enumerate() {
            if spellings[at] != names[at] {
                *id = self.find_hashed(names[at], hashes[at]);
            }
        }
        found
    }

    /// Brings the entries for these hashes into the cache.
    pub(super) fn fetch(&self, hashes: impl Iterator<Item = u32>) {
        self.by_hash.fetch(hashes);
    }

    /// A new, undefined entry that no lookup finds.
    #[inline]
    pub(super) fn add_private(&mut self, name: &[u8]) -> GlobalId {
        self.names.push_slice(name);
        self.definitions.add(Definition::Missing)
    }

    /// The entry for a name, new and undefined if there was none.
    #[inline]
    pub(super) fn intern(&mut self, name: &[u8], hash: u32) -> GlobalId {
        self.find_hashed(name, hash).unwrap_or_else(|| {
            let id = self.add_private(name);
            self.by_hash.insert(hash, id);
            id
        })
    }
}
