//! The table of global names.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::ids::{FileId, GlobalId, IdVec, VariableId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    Missing,
    /// The winning symbol: its file, and its index there.
    Symbol(FileId, u32),
    Lds(VariableId),
    /// The start or the end of an output section; see [`Bound`](super::Bound).
    Bound,
}

pub(crate) struct Global<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) definition: Definition,
}

/// Hashes names. Nothing that is written depends on its seed.
#[derive(Clone, Default)]
pub(super) struct NameHasher(foldhash::fast::RandomState);

impl NameHasher {
    #[inline]
    pub(super) fn hash(&self, name: &[u8]) -> u64 {
        self.0.hash_one(name)
    }
}

pub(crate) struct Table<'a> {
    pub(crate) globals: IdVec<GlobalId, Global<'a>>,
    by_name: HashTable<GlobalId>,
    hasher: NameHasher,
}

impl<'a> Table<'a> {
    pub(super) fn new(hasher: NameHasher, capacity: usize) -> Self {
        let globals = Vec::with_capacity(capacity).into();
        Self { globals, by_name: HashTable::with_capacity(capacity), hasher }
    }

    #[inline]
    pub(crate) fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.by_name.find(self.hasher.hash(name), |&id| self.globals[id].name == name).copied()
    }

    /// The entry for a name, new and undefined if there was none.
    #[inline]
    pub(super) fn intern(&mut self, name: &'a [u8], hash: u64) -> GlobalId {
        let Self { globals, by_name, hasher } = self;
        let entry = by_name.entry(
            hash,
            |&id| globals[id].name == name,
            |&id| hasher.hash(globals[id].name),
        );
        *entry
            .or_insert_with(|| globals.add(Global { name, definition: Definition::Missing }))
            .get()
    }
}
