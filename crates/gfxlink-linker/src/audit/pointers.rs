//! Refuses a call through a pointer in code without records, where the pointer may be another
//! file's. Any kernel can leave one in memory, and the caller's descriptor knows only its own file.

use std::collections::BTreeSet;

use gfxlink_isa::{Entry, Obstacle};
use hashbrown::HashSet;

use super::Audit;
use crate::Input;
use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::finished::REMEDY;
use crate::ids::{FileId, NodeId};
use crate::report::Report;

/// What the instructions of a file with finished kernels show.
#[derive(Default)]
struct Reading {
    /// A function that those kernels reach, and the place where it calls through a pointer.
    call: Option<(NodeId, String)>,
    /// A function whose address its code takes.
    taken: Option<NodeId>,
}

pub(super) fn check(audit: &Audit, report: &mut Report) {
    let (program, references) = (audit.program, audit.references);
    let finished: BTreeSet<_> =
        audit.roots.iter().filter(|root| root.is_finished).map(|root| root.file).collect();
    // Units are cut so that no pointer leads from one without records to another.
    if finished.is_empty() || audit.inputs.iter().all(Input::is_compiled_here) {
        return;
    }
    // Without a record, a call looks like the taking of an address until the code is read.
    let may_offer = |&file: &FileId| {
        audit.shows_pointers(file)
            || finished.contains(&file) && !references[file].callees.all_items().is_empty()
    };
    let offering: Vec<_> = program.objects.ids().filter(may_offer).collect();
    let has_other = |file| offering.iter().any(|&other| other != file);
    if !finished.iter().any(|&file| has_other(file)) {
        return;
    }
    let readings = program.objects.par_map(|file, _| {
        finished.contains(&file).then(|| read(audit, file)).flatten().unwrap_or_default()
    });
    let offer = |file: FileId| {
        let typed = references[file].type_ids.first().map(|it| it.0);
        Some((
            file,
            typed.or(references[file].mentioned.first().copied()).or(readings[file].taken)?,
        ))
    };
    let offers: Vec<_> = offering.iter().filter_map(|&file| offer(file)).collect();
    for &file in &finished {
        let Some((caller, place)) = &readings[file].call else { continue };
        let is_foreign = |&&(_, node): &&(FileId, NodeId)| program.functions.get(node).0 != file;
        let Some(&(taker, callee)) = offers.iter().find(is_foreign) else { continue };
        report.error(|| {
            let [caller, name] =
                [*caller, callee].map(|node| quoted(program.function_name(node).as_bytes()));
            let (home, other) = (program.objects[file].name, program.file_name(callee));
            let message = format!(
                "{caller} in {home} has no record, but calls through a pointer at {place}, \
                 which could lead to {name} in {other}"
            );
            Diagnostic::new(Cause::MissingRecord, message)
                .note(format!("{} takes the address of {name}", program.objects[taker].name))
                .note("without a record, a kernel's descriptor covers only what its compiler saw")
                .help(format!("link it by itself, or {REMEDY}"))
        });
    }
}

fn read(audit: &Audit, file: FileId) -> Option<Reading> {
    let (program, code) = (audit.program, audit.code(file)?);
    let functions = &program.functions.of_file[file];
    let node_at =
        |address| functions.node(functions.owner(functions.containing(code.spot(address))));
    let is_finished =
        |entry: &Entry| program.functions.get(node_at(entry.address)).1.needs.is_none();
    let mut kernels: Vec<_> = code.kernels.values().copied().filter(is_finished).collect();
    kernels.sort_unstable_by_key(|entry| entry.address);
    let read = gfxlink_isa::Program::read(&code.image, program.platform.processor(), kernels);
    let call = read.functions().iter().find_map(|function| function.meets(Obstacle::Pointer));

    // What a function refers to without calling it, it has the address of.
    let calls = read.functions().iter().flat_map(|function| &function.calls);
    let calls: HashSet<_> =
        calls.map(|call| (node_at(call.address), node_at(call.callee.address))).collect();
    let readable =
        read.functions().iter().filter(|it| it.meets(Obstacle::UnknownProcessor).is_none());
    let taken = readable.map(|function| node_at(function.entry.address)).find_map(|user| {
        let referred = audit.references[file].callees.get(functions.index_of(user)? as usize);
        referred.iter().copied().find(|&node| !calls.contains(&(user, node)))
    });
    let describe = |address| (node_at(address), program.objects[file].describe(code.spot(address)));
    Some(Reading { call: call.map(describe), taken })
}
