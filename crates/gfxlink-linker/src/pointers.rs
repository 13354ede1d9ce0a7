//! Which functions some code can get pointers to, by following the data that it refers to.

use std::ops::Range;

use gfxlink_abi::sort::Sort;
use hashbrown::{HashMap, HashSet};

use crate::ids::{FileId, NodeId};
use crate::parse::relocation::Relocation;
use crate::parse::sections::Role;
use crate::parse::symbols::Spot;
use crate::program::Program;
use crate::resolve::{Bound, Definition, Resolved};

const WHOLE: Range<u64> = 0..u64::MAX;

struct Search<'s, 'a> {
    program: &'s Program<'a>,
    /// Each section's relocations by offset, read when it is first needed.
    relocations: HashMap<(FileId, u32), Vec<Relocation>>,
    seen: HashSet<(FileId, u32, Range<u64>)>,
    seen_bounds: HashSet<&'s [u8]>,
    pending: Vec<(FileId, u32, Relocation)>,
}

/// The search begins with those relocations of `files` that pass `is_start`. Calls in code are
/// not followed.
pub(crate) fn functions_behind_data(
    program: &Program<'_>,
    files: impl IntoIterator<Item = FileId>,
    is_start: impl Fn(Spot) -> bool,
) -> Vec<NodeId> {
    let (relocations, seen, seen_bounds, pending) = Default::default();
    let mut search = Search { program, relocations, seen, seen_bounds, pending };
    for (file, section) in files.into_iter().flat_map(|file| sections(program, file)) {
        let starts =
            read(program, file, section).filter(|r| is_start(Spot { section, offset: r.offset }));
        search.pending.extend(starts.map(|relocation| (file, section, relocation)));
    }
    let mut nodes = Vec::new();
    while let Some((file, section, relocation)) = search.pending.pop() {
        let is_code =
            |file: FileId, section| program.objects[file].section(section).role == Role::Code;
        match program.resolve(file, relocation.symbol) {
            Resolved::In(owner, spot) if !program.is_live(owner, spot.section) => {}
            Resolved::In(owner, spot) if !is_code(owner, spot.section) => {
                search.visit(owner, spot.section, extent(program, file, relocation.symbol, spot));
            }
            Resolved::In(owner, spot) if !is_code(file, section) => {
                nodes.push(program.functions.at(owner, spot.plus(relocation.addend)));
            }
            Resolved::Bound(id) => search.visit_all(Bound::named(program.symbols.table.name(id))),
            _ => {}
        }
    }
    nodes.retain(|&node| !program.functions.get(node).1.is_kernel);
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

fn sections<'s>(
    program: &'s Program<'_>,
    file: FileId,
) -> impl Iterator<Item = (FileId, u32)> + 's {
    let roles = (0..).zip(program.objects[file].sections.iter().map(|section| section.role));
    roles
        .filter(move |&(index, role)| {
            program.is_live(file, index) && role.is_loaded() && role != Role::Frames
        })
        .map(move |(index, _)| (file, index))
}

fn read<'s>(
    program: &'s Program<'_>,
    file: FileId,
    section: u32,
) -> impl Iterator<Item = Relocation> + 's {
    program.objects[file]
        .relocations(section)
        .flatten()
        .filter(move |r| program.entry_field_at(file, Spot { section, offset: r.offset }).is_none())
}

/// The bytes of the variable that a symbol means. Without a size, it may be any of its section.
fn extent(program: &Program<'_>, file: FileId, symbol: u32, start: Spot) -> Range<u64> {
    let global = program.symbols.global(file, &program.objects[file], symbol);
    let (file, symbol) = match global.map(|id| program.symbols.table.definitions[id]) {
        Some(Definition::Symbol(file, symbol)) => (file, symbol),
        _ => (file, symbol),
    };
    match program.objects[file].symbols.size(symbol) {
        0 => WHOLE,
        size => start.offset..start.offset.saturating_add(size),
    }
}

impl<'s> Search<'s, '_> {
    fn visit(&mut self, file: FileId, section: u32, bytes: Range<u64>) {
        if !self.seen.insert((file, section, bytes.clone())) {
            return;
        }
        let sorted = self.relocations.entry((file, section)).or_insert_with(|| {
            let mut all: Vec<_> = read(self.program, file, section).collect();
            all.order_by(|relocation| relocation.offset);
            all
        });
        let [first, end] =
            [bytes.start, bytes.end].map(|at| sorted.partition_point(|r| r.offset < at));
        self.pending
            .extend(sorted[first..end].iter().map(|&relocation| (file, section, relocation)));
    }

    /// Visits everything between two bounds.
    fn visit_all(&mut self, bound: Option<Bound<'s>>) {
        let Some(bound) = bound.filter(|bound| self.seen_bounds.insert(bound.section)) else {
            return;
        };
        let program = self.program;
        for (file, section) in program.objects.ids().flat_map(|file| sections(program, file)) {
            if program.objects[file].section(section).output_name() == bound.section {
                self.visit(file, section, WHOLE);
            }
        }
    }
}
