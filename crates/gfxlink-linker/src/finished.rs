//! Code without records. Its compiler gave its kernels what they need, which stays true only while
//! no call crosses between it and other code: directly, or through a pointer in data.

use hashbrown::HashSet;

use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{FileId, IdVec, NodeId};
use crate::layout::output_name;
use crate::parse::relocation::Relocation;
use crate::parse::sections::{Role, Section};
use crate::parse::symbols::Spot;
use crate::program::{Program, Root};
use crate::report::Report;
use crate::resolve::{Bound, Resolved};
use crate::scan::References;

pub(crate) const REMEDY: &str = "compile it with clang 23 or later and -mllvm \
    -amdgpu-enable-object-linking; in assembly, give each function an .amdgpu_info block";

/// For each file, whether it has a kernel without a record.
pub(crate) fn files_with_finished_kernels(
    program: &Program<'_>,
    roots: &[Root],
) -> IdVec<FileId, bool> {
    let mut files = IdVec::filled(false, program.objects.len());
    roots.iter().for_each(|root| files[root.file] |= root.is_finished);
    files
}

/// The functions whose address an indirect call from recorded code can get hold of.
///
/// The tables of a self-contained file are its own affair, unless another file refers to them.
pub(crate) fn pointed_to(
    program: &Program<'_>,
    references: &IdVec<FileId, References<'_>>,
    has_finished_kernels: &IdVec<FileId, bool>,
) -> Vec<NodeId> {
    let is_closed =
        |file: FileId| has_finished_kernels[file] && program.objects[file].is_finished();
    let open = || references.entries().filter(|&(file, _)| !is_closed(file));
    let mut nodes: Vec<_> = open().flat_map(|(_, file)| &file.mentioned).copied().collect();
    if references.entries().any(|(file, found)| is_closed(file) && !found.mentioned.is_empty())
        && open().any(|(_, file)| !file.indirect_calls.is_empty())
    {
        nodes.extend(functions_behind_data(program, open().map(|(file, _)| file)));
    }
    nodes
}

/// The functions in the data of these files, and in all data that they refer to, however remotely.
fn functions_behind_data(
    program: &Program<'_>,
    files: impl Iterator<Item = FileId>,
) -> Vec<NodeId> {
    let live_sections = |file: FileId| {
        let sections = (0..).zip(&program.objects[file].sections);
        let followed = move |&(index, section): &(u32, &Section<'_>)| {
            program.is_live(file, index) && section.role.is_loaded() && section.role != Role::Frames
        };
        sections.filter(followed).map(move |(index, _)| (file, index))
    };
    let mut pending: Vec<_> = files.flat_map(live_sections).collect();
    let (mut seen, mut seen_bounds): (HashSet<_>, _) =
        (pending.iter().copied().collect(), HashSet::new());
    let mut nodes = Vec::new();
    while let Some((file, index)) = pending.pop() {
        let (object, section) = (&program.objects[file], program.objects[file].section(index));
        let read = |raw| Relocation::read(raw, section.bytes.len(), object.symbols.len()).ok();
        let is_pointer = |relocation: &Relocation| {
            program
                .entry_field_at(file, Spot { section: index, offset: relocation.offset })
                .is_none()
        };
        for relocation in section.relocations.iter().filter_map(read).filter(is_pointer) {
            match program.resolve(file, relocation.symbol) {
                Resolved::In(file, spot) if !program.is_live(file, spot.section) => {}
                Resolved::In(file, spot) => {
                    match program.objects[file].section(spot.section).role {
                        Role::Code if section.role == Role::Code => {}
                        Role::Code => {
                            nodes.push(program.functions.at(file, spot.plus(relocation.addend)))
                        }
                        _ => pending.extend(Some((file, spot.section)).filter(|&s| seen.insert(s))),
                    }
                }
                Resolved::Bound(id) if seen_bounds.insert(id) => {
                    let bound = Bound::named(program.symbols.table.name(id));
                    let is_within = |&(file, index): &(FileId, u32)| {
                        let name = output_name(program.objects[file].section(index));
                        bound.is_some_and(|bound| bound.section == name)
                    };
                    let all = program.objects.ids().flat_map(live_sections);
                    pending.extend(all.filter(is_within).filter(|&section| seen.insert(section)));
                }
                _ => {}
            }
        }
    }
    nodes.retain(|&node| !program.functions.get(node).1.is_kernel);
    nodes
}

/// Refuses every way out of a file's finished kernels and the code that they may call.
pub(crate) fn check(
    program: &Program<'_>,
    file: FileId,
    references: &References<'_>,
    report: &mut Report,
) {
    let (object, functions) = (&program.objects[file], &program.functions.of_file[file]);
    let is_outside = |&node: &NodeId| {
        functions.index_of(node).is_none_or(|index| functions.list[index as usize].needs.is_some())
    };
    let name = |node| quoted(program.function_name(node).as_bytes());
    let mut refuse = |message: String| {
        report.error(|| {
            Diagnostic::new(Cause::MissingRecord, message)
                .note("without a record, a kernel's descriptor covers only what its compiler saw")
                .help(REMEDY)
        });
    };
    let is_unrecorded = |index: u32| {
        let function = &functions.list[index as usize];
        let is_dropped =
            function.symbol.is_some() && !program.is_live(file, function.start.section);
        function.needs.is_none() && !is_dropped && !references.superseded[index as usize]
    };
    for index in (0..functions.list.len() as u32).filter(|&index| is_unrecorded(index)) {
        for &callee in references.callees.get(index as usize).iter().filter(|n| is_outside(n)) {
            let (caller, place) = (name(functions.node(index)), program.file_name(callee));
            let callee = name(callee);
            refuse(format!(
                "{caller} in {} has no record, but calls {callee} in {place}",
                object.name
            ));
        }
    }
    let mut seen = HashSet::new();
    for &(index, variable) in &references.uses {
        if is_unrecorded(index) && seen.insert(variable) {
            let (user, variable) =
                (name(functions.node(index)), &program.symbols.variables[variable]);
            let variable = quoted(variable.name);
            refuse(format!("{user} in {} has no record, but uses {variable} in LDS", object.name));
        }
    }
    if object.is_finished() {
        let mut behind = functions_behind_data(program, [file].into_iter());
        behind.sort_unstable();
        behind.dedup();
        for callee in behind.into_iter().filter(is_outside) {
            let (callee, place) = (name(callee), program.file_name(callee));
            refuse(format!(
                "{} has no records, but its kernels can call {callee} in {place} through a pointer",
                object.name
            ));
        }
    }
}
