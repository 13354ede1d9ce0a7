//! Which symbols go into `.dynsym` and `.symtab`, and in what order.
//!
//! LDS symbols are in neither: the loader crashes on an object that is in no section.

use object::{LittleEndian as LE, elf};

use super::Piece;
use crate::exports::is_exported;
use crate::ids::{FileId, IdVec};
use crate::options::{Options, Strip};
use crate::parse::symbols::{Place, Symbol, SymbolTable};
use crate::prefetch::fetch;
use crate::program::Program;
use crate::resolve::{Definition, Visibility};

pub(super) const SYMBOL_SIZE: u64 = size_of::<Symbol>() as u64;

/// For a list of symbols, their binding. For a table, the narrowest binding that it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Global,
    Local,
}

/// A symbol of the output. It holds all but its address, which spares the write a visit to the input.
pub(super) struct Listed {
    /// Its index in its file.
    pub(super) symbol: u32,
    pub(super) name_size: u32,
    pub(super) info: elf::SymbolInfo,
    pub(super) other: elf::SymbolOther,
    /// The input section that `value` counts from. An absolute symbol has [`NO_SECTION`].
    /// A [`Place`] here would make every entry half as large again.
    pub(super) section: u32,
    pub(super) value: u64,
    pub(super) size: u64,
}

pub(super) const NO_SECTION: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct List {
    pub(super) symbols: Vec<Listed>,
    pub(super) first_name: u64,
    names_size: u64,
}

#[derive(Default)]
pub(super) struct FileLists {
    by_scope: [List; 2],
    /// The ELF hash of each global symbol's name.
    hashes: Vec<u32>,
}

pub(super) struct SymbolLists {
    of_file: IdVec<FileId, FileLists>,
    /// The names of the symbols that the linker defines, each with a NUL. They are local.
    pub(super) bounds: Vec<Vec<u8>>,
}

impl SymbolLists {
    pub(super) fn new(
        program: &Program<'_>,
        options: &Options,
        mut of_file: IdVec<FileId, FileLists>,
    ) -> Self {
        let mut next_name = 1;
        for scope in [Scope::Global, Scope::Local] {
            for list in of_file.iter_mut().map(|lists| &mut lists.by_scope[scope as usize]) {
                list.first_name = next_name;
                next_name += list.names_size;
            }
        }
        // Undefined names are entered last.
        let table = &program.symbols.table;
        let globals = table.definitions.entries().rev();
        let unbound = globals.take_while(|g| !matches!(g.1, Definition::Symbol(..)));
        let bounds = unbound.filter(|g| *g.1 == Definition::Bound && options.strip < Strip::All);
        Self { of_file, bounds: bounds.map(|(id, _)| [table.name(id), b"\0"].concat()).collect() }
    }

    pub(super) fn lists(&self, scope: Scope) -> impl Iterator<Item = (FileId, &List)> {
        self.of_file.entries().map(move |(file, lists)| (file, &lists.by_scope[scope as usize]))
    }

    pub(super) fn list(&self, file: FileId, scope: Scope) -> &List {
        &self.of_file[file].by_scope[scope as usize]
    }

    fn count(&self, scope: Scope) -> u64 {
        let bounds = if scope == Scope::Local { self.bounds.len() } else { 0 };
        (self.lists(scope).map(|(_, list)| list.symbols.len()).sum::<usize>() + bounds) as u64
    }

    /// The index of the first global symbol in `.symtab`.
    pub(super) fn first_global(&self) -> u32 {
        1 + self.count(Scope::Local) as u32
    }

    pub(super) fn table_size(&self, table: Scope) -> u64 {
        let locals = if table == Scope::Local { self.count(Scope::Local) } else { 0 };
        (1 + locals + self.count(Scope::Global)) * SYMBOL_SIZE
    }

    pub(super) fn names_size(&self, table: Scope) -> u64 {
        let mut total = 0;
        self.list_names(table, |size, _| total += size);
        total
    }

    pub(super) fn list_names(&self, table: Scope, mut add: impl FnMut(u64, Piece)) {
        add(1, Piece::Bytes(vec![0]));
        let mut add_all = |scope| {
            self.lists(scope)
                .for_each(|(file, list)| add(list.names_size, Piece::Names(file, scope)));
        };
        add_all(Scope::Global);
        if table == Scope::Local {
            add_all(Scope::Local);
            let names = self.bounds.concat();
            add(names.len() as u64, Piece::Bytes(names));
        }
    }

    fn buckets(&self) -> u64 {
        (self.count(Scope::Global) / 2) | 1
    }

    pub(super) fn hash_size(&self) -> u64 {
        (2 + self.buckets() + 1 + self.count(Scope::Global)) * 4
    }

    /// Two counts, the first symbol of each bucket, and the next symbol of each symbol.
    pub(super) fn hash_table(&self) -> Vec<u8> {
        let (buckets, symbols) = (self.buckets() as u32, 1 + self.count(Scope::Global) as u32);
        let mut bytes = vec![0; self.hash_size() as usize];
        let (words, _) = bytes.as_chunks_mut::<4>();
        (words[0], words[1]) = (buckets.to_le_bytes(), symbols.to_le_bytes());
        let (firsts, nexts) = words[2..].split_at_mut(buckets as usize);
        for (index, hash) in (1_u32..).zip(self.of_file.iter().flat_map(|lists| &lists.hashes)) {
            let first = &mut firsts[(hash % buckets) as usize];
            nexts[index as usize] = std::mem::replace(first, index.to_le_bytes());
        }
        bytes
    }

    /// A file's symbols in the output, by their index in the file.
    pub(super) fn of_file(&self, file: FileId) -> impl Iterator<Item = u32> {
        self.of_file[file].by_scope.iter().flat_map(|list| &list.symbols).map(|s| s.symbol)
    }
}

pub(super) fn choose(program: &Program<'_>, options: &Options, file: FileId) -> FileLists {
    let (object, mut lists) = (&program.objects[file], FileLists::default());
    object.fetch();
    fetch(program.symbols.globals_of(file));
    let mut descriptors: Vec<_> =
        program.kernel_copies[file].iter().map(|s| (s.symbol, s.survives)).collect();
    descriptors.sort_unstable();
    let mut descriptors = descriptors.into_iter().peekable();
    for symbol in object.symbols.defined().filter(|&symbol| symbol > 0) {
        let survives =
            descriptors.next_if(|&(index, _)| index == symbol).map(|(_, survives)| survives);
        let is_linked = match object.symbols.place(symbol) {
            Place::Section(spot) => {
                program.is_live(file, spot.section) && object.section(spot.section).role.is_loaded()
            }
            place => matches!(place, Place::Absolute(_)),
        };
        if !is_linked
            || survives == Some(false)
            || matches!(object.symbols.get(symbol).st_type(), elf::STT_SECTION | elf::STT_FILE)
            || !program.symbols.wins(file, object, symbol)
        {
            continue;
        }
        let (name, global) =
            (program.symbol_name(file, symbol), program.symbols.global(file, object, symbol));
        // The runtime fails a module if it cannot find the descriptor of a kernel that is listed.
        let scope = if survives.is_some()
            || global.is_some_and(|id| is_exported(&program.symbols, options, id))
        {
            lists.hashes.push(elf::hash(name));
            Scope::Global
        } else if options.strip == Strip::All
            || options.discard_local_symbols && global.is_none()
            || name.is_empty()
            || name.starts_with(b".L")
        {
            continue;
        } else {
            Scope::Local
        };
        let list = &mut lists.by_scope[scope as usize];
        let visibility = global.map(|id| program.symbols.visibility(id));
        list.symbols.push(Listed::new(&object.symbols, symbol, name, scope, visibility));
        list.names_size += name.len() as u64 + 1;
    }
    lists.by_scope.iter_mut().for_each(|list| list.symbols.shrink_to_fit());
    lists
}

impl Listed {
    fn new(
        table: &SymbolTable<'_>,
        symbol: u32,
        name: &[u8],
        scope: Scope,
        visibility: Option<Visibility>,
    ) -> Self {
        let input = table.get(symbol);
        let (kind, section, value) = match (table.place(symbol), input.st_type()) {
            (Place::Section(spot), elf::STT_COMMON) => (elf::STT_OBJECT, spot.section, spot.offset),
            (Place::Section(spot), kind) => (kind, spot.section, spot.offset),
            _ => (elf::STT_NOTYPE, NO_SECTION, input.st_value.get(LE)),
        };
        let binding = match scope {
            Scope::Local => elf::STB_LOCAL,
            Scope::Global if table.is_weak(symbol) => elf::STB_WEAK,
            Scope::Global => elf::STB_GLOBAL,
        };
        let visibility = match (visibility, scope) {
            (Some(Visibility::Default), _) | (None, Scope::Local) => elf::STV_DEFAULT,
            (Some(Visibility::Hidden), Scope::Local) => elf::STV_HIDDEN,
            _ => elf::STV_PROTECTED,
        };
        let (info, other) = (elf::SymbolInfo::new(binding, kind), elf::SymbolOther(visibility.0));
        let (name_size, size) = (name.len() as u32, table.size(symbol));
        Self { symbol, name_size, info, other, section, value, size }
    }
}
