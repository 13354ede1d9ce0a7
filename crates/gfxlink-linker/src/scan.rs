//! Reading each file's records and relocations for what they imply: calls, uses of LDS, functions
//! whose address is taken, GOT slots, pointers for the loader to fix, and faults.

use gfxlink_abi::relocation::{Base, Part, Type};

use crate::diagnostic::{Diagnostic, text};
use crate::functions::FileFunctions;
use crate::ids::{FileId, GlobalId, IdVec, NodeId, VariableId};
use crate::lists::Lists;
use crate::parse::Object;
use crate::parse::records::{Link, Named};
use crate::parse::relocation::Relocation;
use crate::parse::sections::Role;
use crate::parse::symbols::{Place, Spot};
use crate::program::Program;
use crate::report::Report;
use crate::resolve::Resolved;

/// In code, an addend includes the distance from the result of `s_getpc` to the field, unless an
/// instruction of its own adds that. The likeliest is first.
const PC_DISTANCES: &[i64] = &[4, 0];
/// gfx12 puts up to two more instructions between the two.
const GFX12_PC_DISTANCES: &[i64] = &[4, 8, 12, 0];

/// What a symbol refers to, as far as the call graph cares.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Referent {
    Function(NodeId),
    Kernel(NodeId),
    Data,
    Lds(VariableId),
    Absolute,
    Unloaded,
    Dropped,
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultKind {
    Undefined,
    /// The symbol is local to a section that the link dropped.
    Dropped,
    /// A call entry names something that is not code.
    NotCode,
    /// A use entry names something that is not in LDS.
    NotLds,
    LdsInData,
    /// No value of this relocation's field is right wherever the file is loaded.
    Unrepresentable(u8),
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Function(NodeId),
    Data(Spot),
}

pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) symbol: u32,
    pub(crate) source: Source,
}

/// Functions are given by their index within the file.
#[derive(Default)]
pub(crate) struct References<'a> {
    pub(crate) callees: Lists<NodeId>,
    pub(crate) uses: Vec<(u32, VariableId)>,
    /// Each with its type ID.
    pub(crate) indirect_calls: Vec<(u32, &'a [u8])>,
    pub(crate) type_ids: Vec<(NodeId, &'a [u8])>,
    /// Functions that a relocation mentions without a call entry to explain it.
    pub(crate) mentioned: Vec<NodeId>,
    /// For each function, whether it lost its names and nothing else leads to it.
    pub(crate) superseded: Vec<bool>,
    pub(crate) got_symbols: Vec<u32>,
    /// The relocations that the loader must repeat, each with its section.
    pub(crate) pointers: Vec<(u32, Relocation)>,
    pub(crate) faults: Vec<Fault>,
}

pub(crate) fn scan<'a>(
    program: &Program<'a>,
    report: &mut Report,
) -> Result<IdVec<FileId, References<'a>>, Report> {
    let Program { objects, symbols, .. } = program;
    let globals = symbols
        .table
        .definitions
        .par_map(|id, _| referent(program, symbols.resolve_global(objects, id)));
    let scanned = objects.par_map(|file, _| Scanner::new(program, &globals, file).run());
    Ok(report.gather(scanned)?.into())
}

fn referent(program: &Program<'_>, resolved: Resolved) -> Referent {
    match resolved {
        Resolved::Undefined => Referent::Undefined,
        Resolved::Absolute(_) => Referent::Absolute,
        Resolved::Lds(variable) => Referent::Lds(variable),
        Resolved::Bound(_) => Referent::Data,
        Resolved::In(file, spot) if !program.is_live(file, spot.section) => Referent::Dropped,
        Resolved::In(file, spot) => match program.objects[file].section(spot.section).role {
            Role::Code => {
                let functions = &program.functions.of_file[file];
                let index = functions.containing(spot);
                let is_kernel = functions.list[index as usize].is_kernel;
                let node = functions.node(index);
                if is_kernel { Referent::Kernel(node) } else { Referent::Function(node) }
            }
            Role::Unloaded => Referent::Unloaded,
            _ => Referent::Data,
        },
    }
}

struct Scanner<'s, 'a> {
    program: &'s Program<'a>,
    file: FileId,
    object: &'s Object<'a>,
    functions: &'s FileFunctions,
    /// One for each symbol.
    referents: Vec<Referent>,
    has_got_slot: Vec<bool>,
    /// Calls that have no entry, and whether each may take the address instead.
    unlisted: Vec<(u32, NodeId, bool)>,
    found: References<'a>,
}

impl<'s, 'a> Scanner<'s, 'a> {
    fn new(program: &'s Program<'a>, globals: &IdVec<GlobalId, Referent>, file: FileId) -> Self {
        let object = &program.objects[file];
        let locals = (0..object.symbols.first_global)
            .map(|symbol| referent(program, program.resolve(file, symbol)));
        let globals = program.symbols.globals_of(file).iter().map(|&id| globals[id]);
        Self {
            program,
            file,
            object,
            functions: &program.functions.of_file[file],
            referents: locals.chain(globals).collect(),
            has_got_slot: vec![false; object.symbols.len()],
            unlisted: Vec::new(),
            found: References::default(),
        }
    }

    fn run(mut self) -> Result<References<'a>, Box<Diagnostic>> {
        let mut calls = self.read_records();
        self.found.callees = Lists::from_pairs(self.functions.list.len(), &mut calls);
        for (index, section) in (0..).zip(&self.object.sections) {
            if !section.role.is_loaded() || !self.program.is_live(self.file, index) {
                continue;
            }
            let mut function = 0;
            for raw in section.relocations {
                let relocation = Relocation::read(raw, section.bytes.len(), self.referents.len())
                    .map_err(|damage| {
                    self.object.damaged(format!("section {}: {damage}", text(section.name)))
                })?;
                let spot = Spot { section: index, offset: relocation.offset };
                match section.role {
                    _ if relocation.kind == Type::None => {}
                    Role::Code => {
                        function = self.functions.containing_near(spot, function);
                        self.in_code(self.functions.owner(function), spot, relocation);
                    }
                    Role::Frames => self.in_frames(spot, relocation),
                    _ => self.in_data(spot, relocation),
                }
            }
        }
        self.conclude(calls);
        Ok(self.found)
    }

    /// What lies `distance` bytes past a symbol.
    #[inline]
    fn target(&self, symbol: u32, distance: i64) -> Referent {
        match self.referents[symbol as usize] {
            Referent::Function(_) | Referent::Kernel(_) if distance != 0 => {
                match self.program.resolve(self.file, symbol) {
                    Resolved::In(file, spot) => {
                        referent(self.program, Resolved::In(file, spot.plus(distance)))
                    }
                    other => referent(self.program, other),
                }
            }
            referent => referent,
        }
    }

    #[inline]
    fn named(&self, named: Named) -> Referent {
        self.target(named.symbol, named.addend.into())
    }

    fn fault(&mut self, kind: FaultKind, symbol: u32, source: Source) {
        self.found.faults.push(Fault { kind, symbol, source });
    }

    /// Returns the calls that the records list.
    fn read_records(&mut self) -> Vec<(u32, NodeId)> {
        let records = &self.object.records;
        let mut calls = Vec::with_capacity(records.link_count());
        let mut hint = 0;
        for record in &records.list {
            // A record describes its own file's definition, whether or not that one wins.
            let own = match self.object.symbols.place(record.function.symbol) {
                Place::Section(spot) if self.program.is_live(self.file, spot.section) => {
                    let start = spot.plus(record.function.addend.into());
                    hint = self.functions.containing_near(start, hint);
                    Some(hint)
                }
                _ => None,
            };
            for &link in records.links(record) {
                match (link, own) {
                    (Link::TypeId(id), _) => {
                        if let Referent::Function(node) = self.named(record.function) {
                            self.found.type_ids.push((node, records.type_id(id)));
                        }
                    }
                    (_, None) => {}
                    (Link::IndirectCall(id), Some(own)) => {
                        self.found.indirect_calls.push((own, records.type_id(id)));
                    }
                    (Link::Call(callee), Some(own)) => match self.named(callee) {
                        Referent::Function(node) | Referent::Kernel(node) => {
                            calls.push((own, node))
                        }
                        other => self.unfit(other, FaultKind::NotCode, callee.symbol, own),
                    },
                    (Link::Use(symbol), Some(own)) => match self.referents[symbol as usize] {
                        Referent::Lds(variable) => self.found.uses.push((own, variable)),
                        other => self.unfit(other, FaultKind::NotLds, symbol, own),
                    },
                }
            }
        }
        calls
    }

    /// An entry names the wrong kind of thing, or nothing.
    fn unfit(&mut self, referent: Referent, kind: FaultKind, symbol: u32, function: u32) {
        let kind = match referent {
            Referent::Undefined if self.object.symbols.is_weak(symbol) => return,
            Referent::Undefined => FaultKind::Undefined,
            // If the code really refers to it, a relocation says so.
            Referent::Dropped => return,
            _ => kind,
        };
        self.fault(kind, symbol, Source::Function(self.functions.node(function)));
    }

    #[inline]
    fn in_code(&mut self, function: u32, spot: Spot, relocation: Relocation) {
        let Relocation { kind, symbol, addend, .. } = relocation;
        self.check(Source::Function(self.functions.node(function)), spot, relocation);
        match self.referents[symbol as usize] {
            Referent::Lds(variable) => self.found.uses.push((function, variable)),
            Referent::Function(_) | Referent::Kernel(_) => match (kind.base(), kind.part()) {
                (_, Part::High) => {}
                (Base::Got, _) => self.mention(function, symbol, 0, true),
                (Base::Relative, Part::Branch) => self.mention(function, symbol, addend, false),
                (Base::Relative, _) => {
                    self.mention(
                        function,
                        symbol,
                        self.past_symbol(function, symbol, addend),
                        true,
                    );
                }
                _ => self.mention(function, symbol, addend, true),
            },
            _ => {}
        }
    }

    /// How far past its symbol a reference relative to `s_getpc` points. Of the distances that the
    /// addend may include, the right one leads to a function's start, most likely a listed callee's.
    #[inline]
    fn past_symbol(&self, function: u32, symbol: u32, addend: i64) -> i64 {
        let is_gfx12 = self.program.platform.processor().generation() >= 12;
        let distances = if is_gfx12 { GFX12_PC_DISTANCES } else { PC_DISTANCES };
        if distances.contains(&addend) && self.is_named(symbol) {
            return 0;
        }
        let Resolved::In(file, spot) = self.program.resolve(self.file, symbol) else { return 0 };
        let functions = &self.program.functions.of_file[file];
        let callees = self.found.callees.get(function as usize);
        let rank = |&offset: &i64| {
            let start = functions.starting_at(spot.plus(offset)).map(|index| functions.node(index));
            (start.is_none_or(|node| callees.binary_search(&node).is_err()), start.is_none())
        };
        distances
            .iter()
            .map(|distance| addend.wrapping_sub(*distance))
            .min_by_key(rank)
            .unwrap_or(0)
    }

    /// Whether a symbol stands for a function, and not just for the start of a section.
    #[inline]
    fn is_named(&self, symbol: u32) -> bool {
        symbol >= self.object.symbols.first_global
            || self.object.symbols.get(symbol).st_type() != object::elf::STT_SECTION
    }

    #[inline]
    fn mention(&mut self, function: u32, symbol: u32, distance: i64, takes_address: bool) {
        if distance != 0
            && takes_address
            && self.is_named(symbol)
            && self.referents[symbol as usize] != Referent::Function(self.functions.node(function))
        {
            // Code may take the addend off again, so the function that is named counts as well.
            self.mention(function, symbol, 0, true);
        }
        let Referent::Function(node) = self.target(symbol, distance) else { return };
        if self.found.callees.get(function as usize).binary_search(&node).is_ok() {
            return;
        }
        let own_start = self.functions.list[function as usize].start;
        let is_jump_within = node == self.functions.node(function)
            && (!takes_address
                || self.program.resolve(self.file, symbol)
                    != Resolved::In(self.file, own_start.plus(distance.wrapping_neg())));
        if !is_jump_within {
            self.unlisted.push((function, node, takes_address));
        }
    }

    fn in_data(&mut self, spot: Spot, relocation: Relocation) {
        if self.program.entry_field_at(self.file, spot).is_some() {
            return;
        }
        self.check(Source::Data(spot), spot, relocation);
        // The addend of a named relative pointer is its distance from the start of its table.
        let (base, is_named) = (relocation.kind.base(), self.is_named(relocation.symbol));
        let is_displaced = base == Base::Absolute || base == Base::Relative && !is_named;
        for distance in [is_named.then_some(0), is_displaced.then_some(relocation.addend)] {
            if let Some(Referent::Function(node)) =
                distance.map(|d| self.target(relocation.symbol, d))
            {
                self.found.mentioned.push(node);
            }
        }
    }

    /// Frames hold distances to code, which need nothing from the loader.
    fn in_frames(&mut self, spot: Spot, relocation: Relocation) {
        if relocation.kind.base() != Base::Relative {
            let kind = FaultKind::Unrepresentable(relocation.kind as u8);
            self.fault(kind, relocation.symbol, Source::Data(spot));
        }
    }

    /// Notes what it takes to apply a relocation, or why that cannot be done.
    #[inline]
    fn check(&mut self, source: Source, spot: Spot, relocation: Relocation) {
        let Relocation { kind, symbol, .. } = relocation;
        if kind.base() == Base::Got
            && !std::mem::replace(&mut self.has_got_slot[symbol as usize], true)
        {
            self.found.got_symbols.push(symbol);
        }
        let unrepresentable = FaultKind::Unrepresentable(kind as u8);
        let fault = match (self.referents[symbol as usize], kind.base()) {
            (Referent::Function(_) | Referent::Kernel(_) | Referent::Data, base) => match base {
                Base::Absolute if kind == Type::Abs64 => {
                    return self.found.pointers.push((spot.section, relocation));
                }
                Base::Absolute => unrepresentable,
                _ => return,
            },
            (Referent::Dropped, _) => FaultKind::Dropped,
            (Referent::Undefined, _) if !self.object.symbols.is_weak(symbol) => {
                FaultKind::Undefined
            }
            (Referent::Lds(_), _) if matches!(source, Source::Data(_)) => FaultKind::LdsInData,
            (Referent::Lds(_), Base::Absolute) => return,
            (Referent::Undefined | Referent::Absolute, Base::Absolute | Base::Got) => return,
            _ => unrepresentable,
        };
        self.fault(fault, symbol, source);
    }

    /// Adds the calls that have no entry, and forgets what superseded functions said.
    fn conclude(&mut self, mut calls: Vec<(u32, NodeId)>) {
        let (functions, found) = (self.functions, &mut self.found);
        let listed = calls.len();
        calls.extend(self.unlisted.iter().map(|&(function, node, _)| (function, node)));
        for (index, function) in (0..).zip(&functions.list) {
            if function.continues_previous && function.needs.is_some() {
                calls.push((index - 1, functions.node(index)));
            }
        }
        if calls.len() > listed {
            found.callees = Lists::from_pairs(functions.list.len(), &mut calls);
        }
        found.superseded = functions.list.iter().map(|f| f.lost_its_names).collect();
        if found.superseded.contains(&true) {
            let called =
                calls.iter().filter(|&&(from, to)| functions.node(from) != to).map(|c| c.1);
            let typed = found.type_ids.iter().map(|&(node, _)| node);
            for node in called.chain(typed).chain(found.mentioned.iter().copied()) {
                if let Some(index) = functions.index_of(node) {
                    found.superseded[index as usize] = false;
                }
            }
        }
        let superseded = |index: u32| found.superseded[index as usize];
        // Code with no record has no call entries, so its calls cannot be told from anything else.
        let is_recorded = |index: u32| functions.list[index as usize].needs.is_some();
        let taken = self.unlisted.iter().filter(|u| u.2 && is_recorded(u.0) && !superseded(u.0));
        found.mentioned.extend(taken.map(|&(_, node, _)| node));
        found.faults.retain(|fault| match fault.source {
            Source::Function(node) => !functions.index_of(node).is_some_and(superseded),
            Source::Data(_) => true,
        });
    }
}
