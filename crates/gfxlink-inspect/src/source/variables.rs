//! The `__shared__` variables in a block of LDS, by their names in the source.
//!
//! The compiler packs such variables into one block, and then mostly writes no address for them:
//! in the debug information they look like variables that were optimised away. So the candidates
//! are the variables without a place, in the functions that the block serves and at file scope,
//! and those are named without which the block's size cannot be explained.

use addr2line::gimli::{
    self, AttributeValue, DebuggingInformationEntry, UnitOffset, UnitRef, constants as dw,
};
use foldhash::{HashMap, HashSet};
use gfxlink_abi::sort::Sort;
use gfxlink_isa::Location;
use serde::Serialize;

use super::{DebugInfo, Reader, SourceLine};

/// The compiler aligns a variable to at most this, unless the source asks for more.
const ALIGNMENT: u32 = 16;
/// With more candidates than this, some of them would add up to any size.
const MAX_CANDIDATES: usize = 48;
/// How many links between types are followed.
const MAX_LINKS: usize = 32;

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;
type Unit<'a> = gimli::Unit<Reader<'a>>;

/// A variable in LDS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SharedVariable {
    /// Its name in the source.
    pub name: String,
    /// Its size in bytes.
    pub size: u32,
    /// Where it is declared.
    pub source: Option<SourceLine>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// It has no place, like a local variable that was optimised away.
    None,
    /// It has no place, and is static.
    Static,
    /// Its place is in LDS.
    Placed,
}

struct Candidate {
    variable: SharedVariable,
    evidence: Evidence,
    /// The offset of its entry.
    id: usize,
}

/// The variables of one code object that may be in LDS. Entries are known by their offsets.
#[derive(Default)]
pub struct Variables {
    by_function: HashMap<usize, Vec<Candidate>>,
    at_file_scope: Vec<Candidate>,
    /// By the address of some code, its function's entry and those of all that are inlined there.
    functions: HashMap<u64, Vec<usize>>,
    is_relocatable: bool,
}

/// An entry whose children are being read.
struct Scope {
    /// The innermost function, if it can be found again, and the address of its code.
    function: Option<usize>,
    address: Option<u64>,
    /// The variables without a place since the last child of another kind.
    unplaced: Vec<Candidate>,
    has_code: bool,
}

impl DebugInfo<'_> {
    /// Reads all variables that may be in LDS.
    pub fn variables(&self) -> Variables {
        let mut variables =
            Variables { is_relocatable: self.is_relocatable, ..Variables::default() };
        let (mut headers, mut with_instances) = (self.dwarf.units(), HashSet::default());
        let headers = std::iter::from_fn(|| headers.next().ok()?);
        let units: Vec<_> = headers.filter_map(|header| self.dwarf.unit(header).ok()).collect();
        for unit in &units {
            variables.read(&units, unit.unit_ref(&self.dwarf), &mut with_instances);
        }
        // A local variable of an inlined function has its place in each copy of that.
        for candidates in variables.by_function.values_mut() {
            candidates.retain(|candidate| !with_instances.contains(&candidate.id));
        }
        let key = |it: &Candidate| {
            (
                it.variable.name.clone(),
                it.variable.size,
                it.variable.source.as_ref().map(|it| it.line),
            )
        };
        variables.at_file_scope.order_by(key);
        variables.at_file_scope.dedup_by(|a, b| a.variable == b.variable);
        variables
    }
}

impl Variables {
    fn read<'a>(
        &mut self,
        units: &[Unit<'a>],
        unit: UnitRef<Reader<'a>>,
        with_instances: &mut HashSet<usize>,
    ) {
        let global = |offset: UnitOffset| offset.to_unit_section_offset(&unit.header).0;
        let (mut entries, mut scopes) = (unit.entries(), Vec::<Scope>::new());
        while let Ok(Some(entry)) = entries.next_dfs() {
            while scopes.len() as isize > entry.depth() {
                self.close(scopes.pop());
            }
            let id = global(entry.offset());
            let origin = match entry.attr_value(dw::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(offset)) => Some(global(offset)),
                Some(AttributeValue::DebugInfoRef(offset)) => Some(offset.0),
                _ => None,
            };
            let (mut function, mut address) =
                scopes.last().map_or((None, None), |it| (it.function, it.address));
            match (entry.tag(), scopes.last_mut()) {
                (dw::DW_TAG_subprogram, _) => {
                    // Old compilers put the static variables of an inlined function in a nameless one.
                    function = (!entry.attrs().is_empty()).then_some(id);
                    let low = entry.attr_value(dw::DW_AT_low_pc);
                    address = low.and_then(|low| unit.attr_address(low).ok()?);
                    if let Some(address) = address {
                        self.functions
                            .entry(address)
                            .or_default()
                            .extend([id].into_iter().chain(origin));
                    }
                }
                (dw::DW_TAG_variable, Some(scope)) => {
                    with_instances.extend(origin);
                    match candidate(units, unit, entry, id) {
                        Some(found) if found.evidence == Evidence::None && function.is_some() => {
                            scope.unplaced.push(found)
                        }
                        Some(found) => self.add(function, found),
                        None => {}
                    }
                }
                (
                    dw::DW_TAG_inlined_subroutine | dw::DW_TAG_lexical_block | dw::DW_TAG_call_site,
                    Some(scope),
                ) => {
                    // Local variables come before a scope's code, and static ones after it.
                    (scope.unplaced, scope.has_code) = (Vec::new(), true);
                    if let Some(address) = address {
                        self.functions.entry(address).or_default().extend(origin);
                    }
                }
                _ => {}
            }
            if entry.has_children() {
                scopes.push(Scope { function, address, unplaced: Vec::new(), has_code: false });
            }
        }
        scopes.into_iter().for_each(|scope| self.close(Some(scope)));
    }

    fn close(&mut self, scope: Option<Scope>) {
        let Some(Scope { function, unplaced, has_code, .. }) = scope else { return };
        let evidence = if has_code { Evidence::Static } else { Evidence::None };
        unplaced.into_iter().for_each(|found| self.add(function, Candidate { evidence, ..found }));
    }

    fn add(&mut self, function: Option<usize>, candidate: Candidate) {
        match function {
            Some(function) => self.by_function.entry(function).or_default().push(candidate),
            // Nothing ties it to a kernel but its size.
            None => self.at_file_scope.push(candidate),
        }
    }

    /// The variables in a block of `size` bytes that the functions at these places use, the largest
    /// first. Where variables with a place have symbols of their own, `with_placed` is false.
    pub fn in_block(
        &self,
        size: u32,
        functions: &[Location],
        with_placed: bool,
    ) -> Vec<SharedVariable> {
        let addresses =
            functions.iter().map(|&location| super::address(self.is_relocatable, location));
        let mut entries: Vec<_> =
            addresses.filter_map(|it| self.functions.get(&it)).flatten().collect();
        entries.sort_unstable();
        entries.dedup();
        let may_be_in = |it: &&Candidate| {
            it.variable.size <= size && (with_placed || it.evidence != Evidence::Placed)
        };
        let own: Vec<_> = entries
            .iter()
            .filter_map(|it| self.by_function.get(it))
            .flatten()
            .filter(may_be_in)
            .collect();
        let all: Vec<_> =
            own.iter().copied().chain(self.at_file_scope.iter().filter(may_be_in)).collect();
        let known: Vec<_> =
            own.iter().copied().filter(|it| it.evidence != Evidence::None).collect();
        let is_plausible =
            |it: &&Candidate| it.evidence != Evidence::None || it.variable.size >= ALIGNMENT;
        let plausible =
            |all: &[_]| all.iter().copied().filter(is_plausible).collect::<Vec<&Candidate>>();

        // The fewer the candidates, the less likely is a sum by chance.
        let tries =
            [(&known, false), (&plausible(&own), false), (&plausible(&all), false), (&all, true)];
        let found =
            tries.into_iter().find_map(|(candidates, exactly)| explain(size, candidates, exactly));
        let total: u64 = known.iter().map(|it| u64::from(it.variable.size)).sum();
        let found = found.unwrap_or(if total <= size.into() { known } else { Vec::new() });
        let mut variables: Vec<_> = found.into_iter().map(|it| it.variable.clone()).collect();
        variables.order_by(|variable| std::cmp::Reverse(variable.size));
        variables
    }
}

/// If some candidates fill a block but for padding, those that every such choice includes.
fn explain<'a>(
    size: u32,
    candidates: &[&'a Candidate],
    exactly: bool,
) -> Option<Vec<&'a Candidate>> {
    let largest_sum = |without: Option<usize>| {
        // A bit for each sum that some candidates have.
        let mut sums = vec![0u64; size as usize / 64 + 1];
        sums[0] = 1;
        for (_, candidate) in candidates.iter().enumerate().filter(|(at, _)| Some(*at) != without) {
            let (words, bits) =
                (candidate.variable.size as usize / 64, candidate.variable.size % 64);
            for at in (words..sums.len()).rev() {
                let below = (at > words).then(|| sums[at - words - 1].unbounded_shr(64 - bits));
                sums[at] |= sums[at - words] << bits | below.unwrap_or(0);
            }
        }
        sums[size as usize / 64] &= u64::MAX >> (63 - size % 64);
        let last = sums.iter().rposition(|&word| word != 0).unwrap_or(0);
        64 * last as u32 + sums[last].ilog2()
    };
    let best =
        (candidates.len() <= MAX_CANDIDATES && size <= 1 << 20).then(|| largest_sum(None))?;
    let needed: Vec<_> = (0..candidates.len())
        .filter(|&at| largest_sum(Some(at)) < best)
        .map(|at| candidates[at])
        .collect();
    let odd_sizes =
        needed.iter().filter(|it| !it.variable.size.is_multiple_of(ALIGNMENT)).count() as u32;
    let padding = if exactly { 0 } else { odd_sizes * (ALIGNMENT - 1) };
    (!needed.is_empty() && size - best <= padding).then_some(needed)
}

fn candidate<'a>(
    units: &[Unit<'a>],
    unit: UnitRef<Reader<'a>>,
    entry: &Entry<'a>,
    id: usize,
) -> Option<Candidate> {
    /// AMD's compilers mark the variable's memory space.
    const MEMORY_SPACE: gimli::DwAt = gimli::DwAt(0x3e0f);
    const GROUP: u64 = 3;
    // `DW_OP_lit3` or, in old compilers, `DW_OP_lit2`; `DW_OP_swap`; `DW_OP_xderef`.
    let is_in_lds = |place: &[u8]| matches!(place, [.., 0x32 | 0x33, 0x16, 0x18]);
    let evidence = match entry.attr_value(dw::DW_AT_location) {
        _ if [dw::DW_AT_const_value, dw::DW_AT_declaration]
            .iter()
            .any(|&it| entry.has_attr(it)) =>
        {
            return None;
        }
        Some(_)
            if entry.attr_value(MEMORY_SPACE).and_then(|it| it.udata_value()) == Some(GROUP) =>
        {
            Evidence::Placed
        }
        Some(AttributeValue::Exprloc(place)) if is_in_lds(place.0.slice()) => Evidence::Placed,
        Some(_) => return None,
        None if entry.has_attr(dw::DW_AT_external) => Evidence::Static,
        None => Evidence::None,
    };
    let name = unit.attr_string(entry.attr_value(dw::DW_AT_name)?).ok()?.to_string_lossy().into();
    let size = size_of(units, unit.unit, entry).filter(|&size| size > 0)?.try_into().ok()?;
    Some(Candidate {
        variable: SharedVariable { name, size, source: declaration(unit, entry) },
        evidence,
        id,
    })
}

pub(super) fn declaration(unit: UnitRef<Reader>, entry: &Entry) -> Option<SourceLine> {
    let AttributeValue::FileIndex(index) = entry.attr_value(dw::DW_AT_decl_file)? else {
        return None;
    };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned());
    let folders = [
        unit.comp_dir.map(|it| it.to_string_lossy().into_owned()),
        file.directory(header).and_then(text),
    ];
    let path: std::path::PathBuf =
        folders.into_iter().flatten().chain([text(file.path_name())?]).collect();
    let line = entry.attr_value(dw::DW_AT_decl_line)?.udata_value()?.try_into().ok()?;
    Some(SourceLine { path: path.to_string_lossy().into(), line })
}

/// The size of a variable's type, unless that is constant: nothing in LDS is.
fn size_of<'u, 'a>(
    units: &'u [Unit<'a>],
    mut unit: &'u Unit<'a>,
    variable: &Entry<'a>,
) -> Option<u64> {
    let (mut entry, mut count) = (variable.clone(), 1u64);
    for _ in 0..MAX_LINKS {
        let offset = match entry.attr_value(dw::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => offset,
            // After LTO, the files share their types.
            AttributeValue::DebugInfoRef(offset) => {
                unit =
                    units[..units.partition_point(|it| it.header.offset().0 <= offset.0)].last()?;
                offset.to_unit_offset(&unit.header)?
            }
            _ => return None,
        };
        entry = unit.entry(offset).ok()?;
        match (entry.tag(), entry.attr_value(dw::DW_AT_byte_size)) {
            (dw::DW_TAG_const_type | dw::DW_TAG_reference_type, _) => return None,
            (_, Some(size)) => return count.checked_mul(size.udata_value()?),
            (dw::DW_TAG_pointer_type, _) => return count.checked_mul(8),
            (dw::DW_TAG_array_type, _) => {
                let mut tree = unit.entries_tree(Some(offset)).ok()?;
                let mut dimensions = tree.root().ok()?.children();
                while let Ok(Some(dimension)) = dimensions.next() {
                    count = count.checked_mul(
                        dimension.entry().attr_value(dw::DW_AT_count)?.udata_value()?,
                    )?;
                }
            }
            _ => {}
        }
    }
    None
}
