//! Code without records. Its compiler gave its kernels what they need, which stays true only while
//! no call crosses between it and other code: directly, or through a pointer in data.

use hashbrown::HashSet;

use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{FileId, IdVec, NodeId};
use crate::parse::sections::Role;
use crate::parse::symbols::{Place, Spot};
use crate::pointers::functions_behind_data;
use crate::program::{Program, Root};
use crate::report::Report;
use crate::scan::References;

pub(crate) const REMEDY: &str = "compile it with clang 23 or later and -mllvm \
    -amdgpu-enable-object-linking; in assembly, give each function an .amdgpu_info block";

/// For each file, whether it has a kernel without a record.
pub(crate) fn files_with_finished_kernels(
    program: &Program<'_>,
    roots: &[Root],
) -> IdVec<FileId, bool> {
    // A kernel of version 2 has a header in its code, and no descriptor.
    let mut files = IdVec::filled(program.platform.code_object_version == 2, program.objects.len());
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
        nodes.extend(functions_behind_data(program, open().map(|(file, _)| file), |_| true));
    }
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
    let mut refuse = |message: &dyn Fn() -> String| {
        report.error(|| {
            Diagnostic::new(Cause::MissingRecord, message())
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
            refuse(&|| {
                let (caller, place) = (name(functions.node(index)), program.file_name(callee));
                let symbol = program.function_name(callee);
                let has_own = object.symbols.globals().any(|own| {
                    object.symbols.place(own) != Place::Undefined
                        && object.symbols.name(own) == symbol.as_bytes()
                });
                let is_replaced = has_own && functions.index_of(callee).is_none();
                let replacing = if is_replaced { ", which replaces its own copy" } else { "" };
                let callee = name(callee);
                format!(
                    "{caller} in {} has no record, but calls {callee} in {place}{replacing}",
                    object.name
                )
            });
        }
    }
    let mut seen = HashSet::new();
    for &(index, variable) in &references.uses {
        if is_unrecorded(index) && seen.insert(variable) {
            refuse(&|| {
                let user = name(functions.node(index));
                let variable = quoted(program.symbols.variables[variable].name);
                format!("{user} in {} has no record, but uses {variable} in LDS", object.name)
            });
        }
    }
    // The host can hand a kernel any table of a file that was built as a whole.
    let is_start = |spot: Spot| match object.section(spot.section).role {
        Role::Code => is_unrecorded(functions.owner(functions.containing(spot))),
        _ => object.is_finished(),
    };
    for callee in functions_behind_data(program, [file], is_start).into_iter().filter(is_outside) {
        refuse(&|| {
            let (callee, place) = (name(callee), program.file_name(callee));
            format!(
                "a kernel without a record in {} can call {callee} in {place} through a pointer",
                object.name
            )
        });
    }
}
