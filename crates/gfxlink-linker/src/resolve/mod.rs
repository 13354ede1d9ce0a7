//! Symbol resolution: which COMDAT groups are kept, and what every symbol of every file means.
//!
//! Files hash their definitions in parallel, one thread enters them into the table in file order,
//! and the files then look up their references in parallel.

pub mod bitcode;
mod define;
mod groups;
pub(crate) mod select;
mod slots;
mod table;
pub(crate) mod variables;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use object::elf;

use crate::ids::{FileId, GlobalId, Id, IdVec, VariableId};
use crate::lists::Lists;
use crate::options::Options;
use crate::parallel;
use crate::parse::symbols::{Place, Spot};
use crate::parse::{Object, Objects};
use crate::prefetch::fetch_each;
use crate::report::Report;
use define::{Definitions, Offer, Strength};
use table::NameHasher;
pub(crate) use table::{Definition, Table};
use variables::Variable;

/// For each section of each file, whether it is part of the link.
pub(crate) type SectionFlags = IdVec<FileId, Vec<bool>>;

const UNBOUND: GlobalId = GlobalId(u32::MAX);

/// Who can see a name. Its most restrictive mention decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The host, and other code objects.
    Default,
    /// The same, but no other definition can take its place.
    Protected,
    /// Only this link.
    Hidden,
}

/// What a symbol means, after resolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resolved {
    Undefined,
    Absolute(u64),
    Lds(VariableId),
    Bound(GlobalId),
    In(FileId, Spot),
}

/// A symbol that the linker defines at one end of an output section.
#[derive(Clone, Copy)]
pub(crate) struct Bound<'a> {
    pub(crate) section: &'a [u8],
    pub(crate) is_end: bool,
}

impl<'a> Bound<'a> {
    pub(crate) fn named(name: &'a [u8]) -> Option<Self> {
        let (section, is_end): (&[u8], _) = match name {
            b"__init_array_start" => (b".init_array", false),
            b"__init_array_end" => (b".init_array", true),
            b"__fini_array_start" => (b".fini_array", false),
            b"__fini_array_end" => (b".fini_array", true),
            _ => match name.strip_prefix(b"__start_") {
                Some(section) => (section, false),
                None => (name.strip_prefix(b"__stop_")?, true),
            },
        };
        Some(Self { section, is_end })
    }
}

pub(crate) struct Symbols<'a> {
    pub(crate) table: Table,
    pub(crate) variables: IdVec<VariableId, Variable<'a>>,
    pub(crate) common_alignments: HashMap<GlobalId, u64>,
    /// The global behind each of a file's symbols that are not local.
    of_file: IdVec<FileId, Vec<GlobalId>>,
    /// Globals are numbered as they are met: where each file's new ones begin.
    first_globals: Vec<usize>,
    local_variables: HashMap<(FileId, u32), VariableId>,
    visibilities: IdVec<GlobalId, AtomicU8>,
}

impl Symbols<'_> {
    #[inline]
    pub(crate) fn global(
        &self,
        file: FileId,
        object: &Object<'_>,
        symbol: u32,
    ) -> Option<GlobalId> {
        let index = symbol.checked_sub(object.symbols.first_global)?;
        Some(self.of_file[file][index as usize])
    }

    /// The globals of a file's symbols, from its `first_global` on.
    pub(crate) fn globals_of(&self, file: FileId) -> &[GlobalId] {
        &self.of_file[file]
    }

    /// A value for each global. Globals that a file brought in come together, after `prepare`.
    pub(crate) fn map_globals<T: Copy + Send>(
        &self,
        blank: T,
        prepare: impl Fn(FileId) + Sync,
        value: impl Fn(GlobalId) -> T + Sync,
    ) -> IdVec<GlobalId, T> {
        let mut values = vec![blank; self.table.definitions.len()];
        let mut rest = &mut values[..];
        let mut runs = Vec::with_capacity(self.first_globals.len());
        for (file, &first) in self.first_globals.iter().enumerate().rev() {
            runs.extend(rest.split_off_mut(first..).map(|run| (FileId::new(file), first, run)));
        }
        parallel::for_each(runs, |(file, first, run)| {
            prepare(file);
            (first..).zip(run).for_each(|(id, slot)| *slot = value(GlobalId::new(id)));
        });
        values.into()
    }

    /// Whether the symbol's name means this symbol, and not another file's.
    #[inline]
    pub(crate) fn wins(&self, file: FileId, object: &Object<'_>, symbol: u32) -> bool {
        self.global(file, object, symbol)
            .is_none_or(|id| self.table.definitions[id] == Definition::Symbol(file, symbol))
    }

    pub(crate) fn visibility(&self, id: GlobalId) -> Visibility {
        let by_rank = [Visibility::Default, Visibility::Protected, Visibility::Hidden];
        by_rank[usize::from(self.visibilities[id].load(Relaxed))]
    }

    #[inline]
    pub(crate) fn resolve(&self, objects: &Objects<'_>, file: FileId, symbol: u32) -> Resolved {
        match self.global(file, &objects[file], symbol) {
            Some(id) => self.resolve_global(objects, id),
            None => self.as_placed(objects, file, symbol),
        }
    }

    #[inline]
    pub(crate) fn resolve_global(&self, objects: &Objects<'_>, id: GlobalId) -> Resolved {
        match self.table.definitions[id] {
            Definition::Missing => Resolved::Undefined,
            Definition::Symbol(file, symbol) => self.as_placed(objects, file, symbol),
            Definition::Lds(variable) => Resolved::Lds(variable),
            Definition::Bound => Resolved::Bound(id),
        }
    }

    #[inline]
    fn as_placed(&self, objects: &Objects<'_>, file: FileId, symbol: u32) -> Resolved {
        match objects[file].symbols.place(symbol) {
            Place::Undefined if symbol == 0 => Resolved::Absolute(0),
            Place::Undefined => Resolved::Undefined,
            Place::Absolute(value) => Resolved::Absolute(value),
            Place::Lds => Resolved::Lds(self.local_variables[&(file, symbol)]),
            Place::Section(spot) => Resolved::In(file, spot),
        }
    }
}

/// The symbols, and the sections that did not lose with a COMDAT group or a common symbol.
pub(crate) fn resolve<'a>(
    objects: &Objects<'a>,
    options: &Options,
    report: &mut Report,
) -> (Symbols<'a>, SectionFlags) {
    let groups::Choice { mut kept, private } = groups::choose(objects);
    let hasher = NameHasher::default();
    let offers =
        objects.par_map(|file, object| offers(object, &kept[file], &private[file], &hasher));
    let capacity = offers.iter().map(|offers| offers.0.len()).sum();
    let name_bytes = offers.iter().map(|offers| offers.1.all_items().len()).sum();
    let mut definitions = Definitions {
        objects,
        table: Table::new(hasher.clone(), capacity, name_bytes),
        allows_duplicates: options.allow_multiple_definition,
        variables: IdVec::default(),
        common_alignments: HashMap::new(),
        strengths: Vec::with_capacity(capacity).into(),
    };
    let mut accepted = Lists::with_capacity(objects.len(), capacity);
    let mut first_globals = Vec::with_capacity(objects.len());
    for (file, (offers, names)) in offers.entries() {
        first_globals.push(definitions.table.definitions.len());
        names.fetch();
        definitions.table.fetch(offers.iter().map(|offer| offer.hash));
        let accept = |(at, offer)| definitions.offer(file, offer, names.get(at), report);
        accepted.push(offers.iter().enumerate().map(accept));
    }
    let Definitions { table, variables, common_alignments, strengths, .. } = definitions;
    let is_private = |&strength| strength == Strength::Private;
    let rank = |it| if is_private(it) { Visibility::Hidden } else { Visibility::Default } as u8;
    let visibilities = strengths.iter().map(|strength| AtomicU8::new(rank(strength))).collect();
    let of_file = objects.par_map(|file, object| {
        bind(object, &table, offers[file].0.iter().zip(accepted.get(file.index())), &visibilities)
    });
    let local_variables = HashMap::new();
    let mut symbols = Symbols {
        table,
        variables,
        common_alignments,
        of_file,
        first_globals,
        local_variables,
        visibilities,
    };
    add_unbound(objects, &hasher, &mut symbols);
    add_local_variables(objects, &mut symbols);
    if !symbols.common_alignments.is_empty() {
        drop_losing_commons(objects, &symbols, &mut kept);
    }
    (symbols, kept)
}

/// The offers, and a copy of their names, which spares the serial step the cache misses.
fn offers(
    object: &Object<'_>,
    kept: &[bool],
    private: &[u32],
    hasher: &NameHasher,
) -> (Vec<Offer>, Lists<u8>) {
    let symbols = &object.symbols;
    let offer = |symbol| {
        let strength = match symbols.place(symbol) {
            Place::Undefined => return None,
            Place::Section(spot) if !kept[spot.section as usize] => return None,
            Place::Section(spot) if private.binary_search(&spot.section).is_ok() => {
                Strength::Private
            }
            Place::Lds => Strength::Lds,
            _ if symbols.is_common(symbol) => Strength::Common,
            _ if symbols.is_weak(symbol) => Strength::Weak,
            _ => Strength::Strong,
        };
        Some(Offer { hash: 0, symbol, strength })
    };
    symbols.fetch_defined();
    let globals = symbols.defined().filter(|&symbol| symbol >= symbols.first_global);
    let mut offers = Vec::with_capacity(symbols.defined().count());
    offers.extend(globals.filter_map(offer));
    symbols.fetch_names(offers.iter().map(|offer| offer.symbol));
    let names: Vec<_> = offers.iter().map(|offer| symbols.name(offer.symbol)).collect();
    let mut copy = Lists::with_capacity(names.len(), names.iter().map(|name| name.len()).sum());
    for (offer, name) in offers.iter_mut().zip(names) {
        offer.hash = hasher.hash(name);
        copy.push_slice(name);
    }
    (offers, copy)
}

fn bind<'s>(
    object: &Object<'_>,
    table: &Table,
    offers: impl Iterator<Item = (&'s Offer, &'s GlobalId)>,
    visibilities: &IdVec<GlobalId, AtomicU8>,
) -> Vec<GlobalId> {
    let symbols = &object.symbols;
    symbols.fetch();
    symbols.fetch_all_names();
    let mut ids = vec![UNBOUND; symbols.globals().len()];
    offers.for_each(|(offer, &id)| ids[(offer.symbol - symbols.first_global) as usize] = id);
    let mut names = Vec::with_capacity(ids.len());

    let references = symbols.globals().zip(&ids).filter(|&(_, &id)| id == UNBOUND);
    names.extend(references.map(|(symbol, _)| symbols.name(symbol)));
    for (id, found) in ids.iter_mut().filter(|id| **id == UNBOUND).zip(table.find_all(&names)) {
        *id = found.unwrap_or(UNBOUND);
    }
    fetch_each(ids.iter().map(|id| visibilities.get(id.index()).map(|rank| rank.load(Relaxed))));
    for (symbol, &id) in symbols.globals().zip(&ids).filter(|&(_, &id)| id != UNBOUND) {
        let visibility = match symbols.get(symbol).st_visibility() {
            elf::STV_DEFAULT => continue,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        };
        // Reading first keeps the threads from fighting over cache lines.
        if visibilities[id].load(Relaxed) < visibility as u8 {
            visibilities[id].fetch_max(visibility as u8, Relaxed);
        }
    }
    ids
}

/// Enters the names that no file defines. The linker defines a few of them.
fn add_unbound<'a>(objects: &Objects<'a>, hasher: &NameHasher, symbols: &mut Symbols<'a>) {
    let mut section_names: Option<HashSet<&[u8]>> = None;
    let mut exists = |section: &[u8]| {
        let sections = objects.iter().flat_map(|object| &object.sections);
        let loaded = || sections.filter(|s| s.role.is_loaded()).map(|s| s.name).collect();
        section.starts_with(b".") || section_names.get_or_insert_with(loaded).contains(section)
    };
    for ((file, object), ids) in objects.entries().zip(symbols.of_file.iter_mut()) {
        if !ids.contains(&UNBOUND) {
            continue;
        }
        for (symbol, id) in object.symbols.globals().zip(ids).filter(|(_, id)| **id == UNBOUND) {
            let name = object.symbols.name(symbol);
            *id = symbols.table.intern(name, hasher.hash(name));
            if id.index() == symbols.visibilities.len() {
                symbols.visibilities.push(AtomicU8::new(Visibility::Hidden as u8));
                if Bound::named(name).is_some_and(|bound| exists(bound.section)) {
                    symbols.table.definitions[*id] = Definition::Bound;
                } else if let Some(barrier) = Variable::undefined_barrier(file, name) {
                    symbols.table.definitions[*id] =
                        Definition::Lds(symbols.variables.add(barrier));
                }
            }
        }
    }
}

fn add_local_variables<'a>(objects: &Objects<'a>, symbols: &mut Symbols<'a>) {
    for (file, object) in objects.entries() {
        for symbol in object.symbols.local_lds() {
            let variable = symbols.variables.add(Variable::of(file, object, symbol));
            symbols.local_variables.insert((file, symbol), variable);
        }
    }
}

fn drop_losing_commons(objects: &Objects<'_>, symbols: &Symbols<'_>, kept: &mut SectionFlags) {
    for (file, object) in objects.entries() {
        for &(symbol, section) in &object.symbols.commons {
            kept[file][section as usize] = symbols.wins(file, object, symbol);
        }
    }
}
