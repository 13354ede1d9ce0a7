//! Reading each file's records and relocations for what they imply: calls, uses of LDS, functions
//! whose address is taken, GOT slots, pointers for the loader to fix, and faults.

mod records;
mod relocations;

use gfxlink_abi::relocation::Type;

use crate::diagnostic::Diagnostic;
use crate::functions::FileFunctions;
use crate::ids::{FileId, GlobalId, IdVec, NodeId, VariableId};
use crate::lists::Lists;
use crate::parse::Object;
use crate::parse::relocation::Relocation;
use crate::parse::sections::Role;
use crate::parse::symbols::Spot;
use crate::prefetch::fetch;
use crate::program::Program;
use crate::report::Report;
use crate::resolve::Resolved;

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
    /// This file leaves a barrier undefined, as LLVM 24 does, and another has it in LDS.
    MixedBarrier,
    /// Code adds to a barrier that has no size.
    BarrierArray,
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
    let fetch_file = |file| {
        objects[file].fetch();
        program.functions.of_file[file].fetch();
    };
    let globals = symbols.map_globals(Referent::Undefined, fetch_file, |id| {
        referent(program, symbols.resolve_global(objects, id))
    });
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
    /// What an addend in code may include; see [`relocations::pc_distances`].
    pc_distances: &'static [i64],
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
        fetch(program.symbols.globals_of(file));
        object.fetch();
        object.records.fetch_list();
        object.records.fetch_links();
        program.functions.of_file[file].fetch();
        let locals = (0..object.symbols.first_global)
            .map(|symbol| referent(program, program.resolve(file, symbol)));
        let globals = program.symbols.globals_of(file).iter().map(|&id| globals[id]);
        Self {
            program,
            file,
            object,
            functions: &program.functions.of_file[file],
            pc_distances: relocations::pc_distances(program.platform.processor()),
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
            for relocation in self.object.relocations(index) {
                let relocation = relocation?;
                let spot = Spot { section: index, offset: relocation.offset };
                match section.role {
                    _ if relocation.kind == Type::None => {}
                    Role::Code if self.is_high_half(relocation) => {}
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

    fn fault(&mut self, kind: FaultKind, symbol: u32, source: Source) {
        self.found.faults.push(Fault { kind, symbol, source });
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
