//! Dividing code into functions, the nodes of the call graph.
//!
//! A function is known by its file, section and offset, never by its name: aliases share one, and
//! local functions of one name stay apart.

use gfxlink_abi::target::{Processor, WaveSize};
use object::elf;

use crate::diagnostic::Diagnostic;
use crate::ids::{FileId, Id, IdVec, NodeId};
use crate::kernel_copies::{KernelCopies, KernelCopy};
use crate::needs::{Needs, Traits};
use crate::parse::records::{Link, Record};
use crate::parse::sections::Role;
use crate::parse::symbols::{Place, Spot};
use crate::parse::{Object, Objects, frames};
use crate::prefetch::{fetch, fetch_with};
use crate::report::Report;
use crate::resolve::Symbols;

/// The end of a function without a size: it runs up to the next.
const OPEN: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) start: Spot,
    end: u64,
    /// Absent if no record states them.
    pub(crate) needs: Option<Needs>,
    pub(crate) symbol: Option<u32>,
    pub(crate) is_kernel: bool,
    /// It has names, and each of them means another file's function.
    pub(crate) lost_its_names: bool,
    /// The function before it may run on into it, so it may be that function's second half.
    pub(crate) continues_previous: bool,
    /// Only an untyped symbol says that a function starts here.
    is_label: bool,
}

impl Function {
    fn at(start: Spot) -> Self {
        Self {
            start,
            end: OPEN,
            needs: None,
            symbol: None,
            is_kernel: false,
            lost_its_names: false,
            continues_previous: false,
            is_label: false,
        }
    }

    /// Adds what another symbol or record says about the same start.
    fn absorb(&mut self, other: &Self) {
        if other.symbol.is_some() {
            let had_name = self.symbol.is_some();
            if !had_name || self.lost_its_names || self.is_label && !other.is_label {
                self.symbol = other.symbol;
            }
            self.lost_its_names = other.lost_its_names && (self.lost_its_names || !had_name);
        }
        if other.end != OPEN {
            self.end = if self.end == OPEN { other.end } else { self.end.max(other.end) };
        }
        self.needs = match (self.needs, other.needs) {
            (Some(own), Some(theirs)) => Some(own.or(theirs)),
            (own, theirs) => own.or(theirs),
        };
        self.is_kernel |= other.is_kernel;
        self.is_label &= other.is_label;
    }
}

/// A file's functions in order. A last one stands for all code that lies in no function.
pub(crate) struct FileFunctions {
    first_node: u32,
    pub(crate) list: Vec<Function>,
}

impl FileFunctions {
    pub(crate) fn fetch(&self) {
        fetch_with(&self.list, |function| function.end);
    }
    #[inline]
    pub(crate) fn node(&self, index: u32) -> NodeId {
        NodeId(self.first_node + index)
    }

    #[inline]
    pub(crate) fn index_of(&self, node: NodeId) -> Option<u32> {
        node.0.checked_sub(self.first_node).filter(|&index| (index as usize) < self.list.len())
    }

    #[inline]
    pub(crate) fn containing(&self, spot: Spot) -> u32 {
        let after = self.list.partition_point(|function| function.start <= spot);
        let last = after.checked_sub(1).filter(|&index| self.covers(index, spot));
        last.unwrap_or(self.list.len() - 1) as u32
    }

    /// Like [`Self::containing`], and quick if the answer is `hint` or the next function.
    #[inline]
    pub(crate) fn containing_near(&self, spot: Spot, hint: u32) -> u32 {
        let holds = |index: &u32| {
            let next = self.list.get(*index as usize + 1);
            next.is_some_and(|next| spot < next.start) && self.covers(*index as usize, spot)
        };
        [hint, hint + 1].into_iter().find(holds).unwrap_or_else(|| self.containing(spot))
    }

    #[inline]
    fn covers(&self, index: usize, spot: Spot) -> bool {
        let Function { start, end, .. } = self.list[index];
        start.section == spot.section && (start.offset..end).contains(&spot.offset)
    }

    /// Code after a label with no record counts as part of the function that runs into it.
    #[inline]
    pub(crate) fn owner(&self, mut index: u32) -> u32 {
        let list = &self.list;
        while list[index as usize].continues_previous && list[index as usize].needs.is_none() {
            index -= 1;
        }
        index
    }

    pub(crate) fn starting_at(&self, spot: Spot) -> Option<u32> {
        self.list.binary_search_by_key(&spot, |function| function.start).ok().map(|i| i as u32)
    }
}

pub(crate) struct Functions {
    pub(crate) of_file: IdVec<FileId, FileFunctions>,
    pub(crate) count: usize,
}

impl Functions {
    pub(crate) fn at(&self, file: FileId, spot: Spot) -> NodeId {
        self.of_file[file].node(self.of_file[file].containing(spot))
    }

    /// The function of a node that is no hub.
    pub(crate) fn get(&self, node: NodeId) -> (FileId, &Function) {
        let file = FileId::new(self.of_file.partition_point(|file| file.first_node <= node.0) - 1);
        (file, &self.of_file[file].list[(node.0 - self.of_file[file].first_node) as usize])
    }
}

pub(crate) fn find(
    objects: &Objects<'_>,
    symbols: &Symbols<'_>,
    copies: &KernelCopies,
    processor: Processor,
    report: &mut Report,
) -> Result<Functions, Report> {
    let has_two_wave_sizes =
        processor.supports(WaveSize::Wave32) && processor.supports(WaveSize::Wave64);
    let lists = objects.par_map(|file, object| {
        object.fetch();
        object.records.fetch_list();
        fetch(symbols.globals_of(file));
        let starts = starts(object, &copies[file], |symbol| symbols.wins(file, object, symbol))?;
        let mut functions = FileFunctions { first_node: 0, list: divide(&starts) };
        if has_two_wave_sizes && !object.is_finished() {
            add_wave_sizes(object, &mut functions)?;
        }
        Ok(functions)
    });
    let mut of_file: IdVec<FileId, FileFunctions> = report.gather(lists)?.into();
    let mut count = 0;
    for functions in of_file.iter_mut() {
        functions.first_node = count as u32;
        count += functions.list.len();
    }
    Ok(Functions { of_file, count })
}

/// Everything that says where a function starts: symbols, records and descriptors.
fn starts(
    object: &Object<'_>,
    copies: &[KernelCopy],
    wins: impl Fn(u32) -> bool,
) -> Result<Vec<Function>, Box<Diagnostic>> {
    let table = &object.symbols;
    let is_code = |spot: Spot| object.section(spot.section).role == Role::Code;
    let mut starts = Vec::with_capacity(object.records.list.len() * 2 + copies.len());
    for symbol in table.defined() {
        let Place::Section(start) = table.place(symbol) else { continue };
        let is_label = table.get(symbol).st_type() != elf::STT_FUNC;
        if is_code(start) && !(is_label && symbol < table.first_global) {
            let size = table.size(symbol);
            starts.push(Function {
                end: if size == 0 { OPEN } else { start.offset.saturating_add(size) },
                symbol: Some(symbol),
                lost_its_names: !wins(symbol),
                is_label,
                ..Function::at(start)
            });
        }
    }
    let may_print = printing_test(object);
    for record in &object.records.list {
        let (Some(needs), Place::Section(spot)) =
            (record.needs, table.place(record.function.symbol))
        else {
            continue;
        };
        let start = spot.plus(record.function.addend.into());
        if !is_code(start) || start.offset > object.section(start.section).size {
            let place = object.describe(start);
            return Err(object.damaged(format!("a record describes {place}, which is not code")));
        }
        let printf = if may_print(record) { Traits::PRINTF } else { Traits::default() };
        let needs = Some(Needs { traits: needs.traits | printf, ..needs });
        starts.push(Function { needs, ..Function::at(start) });
    }
    starts
        .extend(copies.iter().map(|copy| Function { is_kernel: true, ..Function::at(copy.code) }));
    Ok(starts)
}

/// OpenCL's `printf` calls an allocator. Where that is in another file it cannot have been inlined,
/// so its callers are all that print. Otherwise any function of a file with formats may.
fn printing_test<'s>(object: &'s Object<'_>) -> impl Fn(&Record) -> bool + 's {
    let (table, metadata) = (&object.symbols, &object.metadata);
    let is_allocator = |&symbol: &u32| {
        table.place(symbol) == Place::Undefined && table.name(symbol) == b"__printf_alloc"
    };
    let allocator =
        metadata.has_numbered_formats().then(|| table.globals().find(is_allocator)).flatten();
    move |record| match allocator {
        Some(allocator) => (object.records.links(record).iter())
            .any(|link| matches!(link, Link::Call(callee) if callee.symbol == allocator)),
        None => !metadata.printf_formats.is_empty(),
    }
}

fn divide(starts: &[Function]) -> Vec<Function> {
    // Sorting numbers is several times quicker than sorting the functions.
    let key = |(at, Function { start, .. }): (u32, &Function)| {
        u128::from(start.section) << 96 | u128::from(start.offset) << 32 | u128::from(at)
    };
    let mut order: Vec<_> = (0..).zip(starts).map(key).collect();
    order.sort_unstable();
    let alike = || order.chunk_by(|first, second| first >> 32 == second >> 32);
    let mut list: Vec<Function> = Vec::with_capacity(alike().count() + 1);
    for keys in alike() {
        let mut function = starts[keys[0] as u32 as usize];
        keys[1..].iter().for_each(|&key| function.absorb(&starts[key as u32 as usize]));
        if let Some(previous) = list.last().filter(|p| p.start.section == function.start.section) {
            let is_inside = previous.end != OPEN && function.start.offset < previous.end;
            if is_inside && function.needs.is_none() && !function.is_kernel {
                continue;
            }
            if is_inside {
                function.end = function.end.max(previous.end);
            }
            function.continues_previous = is_inside || previous.end == OPEN && function.is_label;
        }
        list.push(function);
    }
    list.push(Function::at(Spot { section: u32::MAX, offset: 0 }));
    list
}

fn add_wave_sizes(
    object: &Object<'_>,
    functions: &mut FileFunctions,
) -> Result<(), Box<Diagnostic>> {
    for section in object.sections.iter().filter(|section| section.role == Role::Frames) {
        for entry in frames::entries(object, section).map_err(|damage| object.damaged(damage))? {
            let index = entry.frame.and_then(|frame| functions.starting_at(frame.code?));
            if let Some(needs) = index.and_then(|i| functions.list[i as usize].needs.as_mut()) {
                needs.traits |= frames::wave_size(&section.bytes[entry.span]);
            }
        }
    }
    Ok(())
}
