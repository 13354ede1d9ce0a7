//! Resolving a link that still has bitcode in it.
//!
//! A bitcode file takes part through a stand-in: an object that has its symbols and COMDAT groups
//! and no contents. So the very code that later links the compiled objects also chooses the archive
//! members, the winning definitions and the exports, and the two steps cannot disagree.

use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use gfxlink_abi::target::Processor;
use hashbrown::HashMap;
use object::{LittleEndian as LE, U16, U32, elf};

use super::Definition;
pub use super::Visibility;
use super::select::{Names, select};
use crate::ids::{FileId, GlobalId, Id};
use crate::parse::records::Link;
use crate::parse::sections::{Group, Section};
use crate::parse::symbols::{EXTENDED, Place, Symbol, SymbolTable};
use crate::parse::{Header, Object, Objects};
use crate::report::Report;
use crate::{Input, Options, exports, parallel};

/// How a file offers or wants a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It needs a definition.
    Undefined,
    /// It can do without one.
    UndefinedWeak,
    /// A definition that yields to any earlier or stronger one.
    Weak,
    /// A tentative definition.
    Common,
    /// A definition that must be the only one.
    Strong,
    /// A variable in LDS. Those of one name merge.
    Lds,
}

/// The global symbols of one bitcode file.
pub struct SymbolList {
    file: String,
    lazy: bool,
    symbols: Vec<Symbol>,
    names: Vec<u8>,
    /// Each symbol's section. Section 1 is in no group; each later one is a group's only member.
    sections: Vec<U32<LE>>,
    groups: HashMap<Vec<u8>, U32<LE>>,
}

impl SymbolList {
    /// An empty list. Messages call the file `name`; a `lazy` one is linked only on demand.
    pub fn new(name: impl Into<String>, lazy: bool) -> Self {
        let (symbols, sections) = (vec![Symbol::default()], vec![U32::new(LE, 0)]);
        Self { file: name.into(), lazy, symbols, names: vec![0], sections, groups: HashMap::new() }
    }

    /// Adds a symbol, perhaps as a member of the COMDAT group with this signature.
    pub fn add(&mut self, name: &[u8], binding: Binding, seen: Visibility, group: Option<&[u8]>) {
        let (bind, section) = match binding {
            Binding::Undefined => (elf::STB_GLOBAL, 0),
            Binding::UndefinedWeak => (elf::STB_WEAK, 0),
            Binding::Weak => (elf::STB_WEAK, EXTENDED),
            Binding::Common => (elf::STB_GLOBAL, elf::SHN_COMMON.0),
            Binding::Strong => (elf::STB_GLOBAL, EXTENDED),
            Binding::Lds => (elf::STB_GLOBAL, SHN_AMDGPU_LDS),
        };
        let visibility = match seen {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Protected => elf::STV_PROTECTED,
            Visibility::Hidden => elf::STV_HIDDEN,
        };
        self.symbols.push(Symbol {
            st_name: U32::new(LE, self.names.len() as u32),
            st_info: elf::SymbolInfo::new(bind, elf::STT_NOTYPE),
            st_other: visibility.into(),
            st_shndx: U16::new(LE, elf::SymbolSection(section)),
            ..Symbol::default()
        });
        self.names.extend(name.iter().chain(&[0]));
        let next = U32::new(LE, self.groups.len() as u32 + 2);
        let own = group.map(|signature| *self.groups.entry_ref(signature).or_insert(next));
        self.sections.push(own.unwrap_or(U32::new(LE, 1)));
    }

    fn stand_in(&self, input: usize) -> Object<'_> {
        let mut sections: Vec<_> = (0..self.groups.len() + 2).map(|_| Section::empty()).collect();
        let symbols = SymbolTable::of(&self.symbols, &self.names, &self.sections, &mut sections);
        let groups = self.groups.iter().map(|(signature, only)| Group::of(signature, only));
        Object {
            sources: &[],
            bytes: &self.names,
            input,
            name: &self.file,
            header: Header { code_object_version: 0, e_flags: 0 },
            sections,
            groups: groups.collect(),
            symbols,
            records: Default::default(),
            metadata: Default::default(),
        }
    }
}

/// A file of the link.
pub enum Source<'a> {
    /// An object.
    Object(&'a Input<'a>),
    /// Bitcode.
    Bitcode(SymbolList),
}

/// What became of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    /// Where its definition is.
    pub definer: Definer,
    /// The most restrictive that any file gives it.
    pub visibility: Visibility,
    /// Whether its visibility and the version script let the host see it.
    pub is_visible: bool,
    /// An object or the command line names it.
    pub is_wanted_outside: bool,
}

/// Where a name is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definer {
    /// Nowhere, or by the linker.
    Nobody,
    /// In an object.
    Object,
    /// In the source at this position, by the symbol at this position of its list.
    Bitcode(usize, usize),
    /// By every file that has it in LDS.
    Lds,
}

/// Which files are linked, and what their names mean.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resolution {
    /// For each source: nothing if it is not linked. Else, for each symbol of its list, the
    /// position of its name in `globals`.
    pub sources: Vec<Option<Vec<u32>>>,
    /// Every name of the link.
    pub globals: Vec<Global>,
    /// What the linked objects do, as far as it bears on how bitcode is compiled.
    pub objects: ObjectFacts,
}

/// The sum of what some objects do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ObjectFacts {
    /// The processor of the first.
    pub processor: Option<Processor>,
    /// One has resource records, so calls may lead into it and out of it.
    pub has_records: bool,
    /// One has a kernel.
    pub has_kernels: bool,
    /// A record has a call through a pointer.
    pub calls_pointers: bool,
    /// The most AGPRs that a record names.
    pub agprs: u32,
}

/// Resolves the names of objects and bitcode, as the link of their code will.
///
/// # Errors
/// If an object is damaged, or two files define one name.
pub fn resolve_symbols(sources: &[Source<'_>], options: &Options) -> Result<Resolution, Report> {
    let mut report = Report::new(options.error_limit);
    let chosen = chosen(sources, &options.roots);
    let read = parallel::map(&chosen, |_, &at| match &sources[at] {
        Source::Object(input) => Object::of_input(at, input, options),
        Source::Bitcode(list) => Ok(list.stand_in(at)),
    });
    let objects: Objects<'_> = report.gather(read)?.into();
    let (symbols, _) = super::resolve(&objects, options, &mut report);
    exports::check_version_script(&symbols, options, true, &mut report);
    report.checkpoint()?;

    let is_bitcode = |file: FileId| matches!(sources[objects[file].input], Source::Bitcode(_));
    let global = |id: GlobalId| Global {
        definer: match symbols.table.definitions[id] {
            Definition::Missing | Definition::Bound => Definer::Nobody,
            Definition::Lds(_) => Definer::Lds,
            Definition::Symbol(file, _) if !is_bitcode(file) => Definer::Object,
            Definition::Symbol(file, at) => Definer::Bitcode(objects[file].input, at as usize - 1),
        },
        visibility: symbols.visibility(id),
        is_visible: exports::is_exported(&symbols, options, id),
        is_wanted_outside: false,
    };
    let mut resolution = Resolution {
        sources: vec![None; sources.len()],
        globals: symbols.table.definitions.ids().map(global).collect(),
        objects: ObjectFacts::default(),
    };
    let mut wanted: Vec<_> = options.roots.iter().filter_map(|it| symbols.table.find(it)).collect();
    for (file, object) in objects.entries() {
        let mut ids = symbols.globals_of(file);
        if !is_bitcode(file) {
            wanted.extend(std::mem::take(&mut ids));
            resolution.objects.add(object);
        }
        resolution.sources[object.input] = Some(ids.iter().map(|id| id.0).collect());
    }
    wanted.iter().for_each(|id| resolution.globals[id.index()].is_wanted_outside = true);
    Ok(resolution)
}

impl ObjectFacts {
    fn add(&mut self, object: &Object<'_>) {
        self.processor = self.processor.or(Processor::from_number(object.header.e_flags as u8));
        self.has_records |= !object.is_finished();
        self.has_kernels |= object.symbols.defined().any(|symbol| {
            let suffix = gfxlink_abi::code_object::DESCRIPTOR_SUFFIX.as_bytes();
            object.symbols.name(symbol).ends_with(suffix)
        });
        for record in &object.records.list {
            self.agprs = self.agprs.max(record.needs.map_or(0, |needs| needs.agprs.into()));
            let mut links = object.records.links(record).iter();
            self.calls_pointers |= links.any(|link| matches!(link, Link::IndirectCall(_)));
        }
    }
}

fn chosen(sources: &[Source<'_>], roots: &[Vec<u8>]) -> Vec<usize> {
    let is_lazy = |source: &Source<'_>| match source {
        Source::Object(input) => input.is_lazy(),
        Source::Bitcode(list) => list.lazy,
    };
    if !sources.iter().any(is_lazy) {
        return (0..sources.len()).collect();
    }
    let names = parallel::map(sources, |at, source| match source {
        Source::Object(input) => Names::of_object(input),
        Source::Bitcode(list) => {
            let table = list.stand_in(at).symbols;
            let globals = table.globals().map(|symbol| (table.name(symbol), table.get(symbol)));
            let mut names = Names::of(list.lazy, globals);
            // Unlike an object, bitcode tells an LDS variable's definition from its uses.
            let in_lds = table.globals().filter(|&symbol| table.place(symbol) == Place::Lds);
            names.defines.extend(in_lds.map(|symbol| table.name(symbol)));
            names
        }
    });
    select(&names, roots)
}
