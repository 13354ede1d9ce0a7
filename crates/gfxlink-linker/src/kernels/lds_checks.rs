//! Refusing kernels whose LDS or named barriers do not fit, and warning of costly padding.

use std::cmp::Reverse;

use gfxlink_abi::occupancy::occupancy;
use gfxlink_abi::sort::Sort;
use hashbrown::{HashMap, HashSet};

use super::Subject;
use crate::Analysis;
use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{NodeId, VariableId};
use crate::kernel_copies::KernelCopy;
use crate::lds::BARRIER_LIMIT;
use crate::needs::Traits;
use crate::parse::Object;
use crate::parse::symbols::Place;
use crate::report::Report;
use crate::resolve::variables::{BARRIER_SIZE, VariableKind};

/// How many of a kernel's variables are shown, largest first.
const SHOWN: usize = 4;

pub(super) fn check(subject: &Subject<'_, '_>, report: &mut Report) {
    let Subject { kernel, allotment, processor, .. } = *subject;
    if kernel.lds > processor.lds_limit_in(kernel.mode) {
        report.error(|| over_limit(subject));
    } else if allotment.static_end < kernel.lds {
        let mut alone = kernel.usage();
        alone.lds = allotment.static_end.next_multiple_of(16).min(kernel.lds);
        let waves = occupancy(processor, &alone).waves();
        if waves > kernel.waves {
            report.warning(|| padded(subject, waves));
        }
    }
    let limit = if processor.has_named_barriers() { BARRIER_LIMIT } else { 0 };
    if kernel.barriers > limit {
        report.error(|| {
            let what =
                format!("needs {} named barriers, but {processor} has {limit}", kernel.barriers);
            let count = |size: u32| format!("{} barriers", size.div_ceil(BARRIER_SIZE));
            let barriers = reached(subject, VariableKind::Barrier);
            with_chains(subject, subject.says(Cause::Barriers, what), &barriers, count)
                .help("let phases that never overlap share a barrier, or split the kernel")
        });
    }
}

/// The kernel's variables of one kind, largest first, each with a function that uses it.
fn reached(subject: &Subject<'_, '_>, kind: VariableKind) -> Vec<(VariableId, NodeId)> {
    let variables = &subject.analysis.program.symbols.variables;
    let mut reached = subject.analysis.calls.variables(subject.root.node);
    reached.retain(|&(id, _)| variables[id].kind() == kind);
    reached.order_by(|&(id, _)| Reverse(variables[id].size));
    reached
}

fn with_chains(
    subject: &Subject<'_, '_>,
    mut diagnostic: Diagnostic,
    reached: &[(VariableId, NodeId)],
    amount: impl Fn(u32) -> String,
) -> Diagnostic {
    let Analysis { program, calls, .. } = subject.analysis;
    for &(id, user) in reached.iter().take(SHOWN) {
        let variable = &program.symbols.variables[id];
        let leads_to_lds = |node| calls.total(node).traits.has(Traits::LDS);
        let path = calls.path(subject.root.node, leads_to_lds, |node| node == user);
        let detail = format!("{}, {}", quoted(variable.name), amount(variable.size));
        let detail = |node| if node == user { detail.clone() } else { String::new() };
        diagnostic = diagnostic.chain(program.steps(&path, detail));
    }
    match reached.len().saturating_sub(SHOWN) {
        0 => diagnostic,
        rest => diagnostic.note(format!("it reaches {rest} more; `gfxlink why` lists them all")),
    }
}

fn over_limit(subject: &Subject<'_, '_>) -> Diagnostic {
    let Subject { analysis, kernel, allotment, processor, .. } = *subject;
    let (variables, limit) =
        (&analysis.program.symbols.variables, processor.lds_limit_in(kernel.mode));
    let mode = if limit < processor.lds_limit() { " in CU mode" } else { "" };
    let what = format!("needs {} bytes of LDS, but {processor} allows {limit}{mode}", kernel.lds);
    let reached = reached(subject, VariableKind::Static);
    let diagnostic = with_chains(subject, subject.says(Cause::LdsLimit, what), &reached, |n| {
        format!("{n} bytes")
    });
    let sum: u64 = reached.iter().map(|&(id, _)| u64::from(variables[id].size)).sum();
    if let Some(packed) = reached.iter().map(|&(id, _)| &variables[id]).find(|v| v.is_packed()) {
        let file = analysis.program.objects[packed.file].name;
        diagnostic
            .note(format!(
                "the compiler packs the internal variables of {file} into {}, even those that \
                 this kernel does not use",
                quoted(packed.name)
            ))
            .help(
                "give those variables external linkage, or hand gfxlink bitcode, which it can mend",
            )
    } else if allotment.static_end <= limit {
        diagnostic
            .note(
                "it shares a function that uses dynamic LDS, and so its size, with a larger kernel",
            )
            .help("pass that function a pointer to dynamic LDS instead")
    } else if sum <= limit.into() {
        diagnostic
            .note(format!(
                "its variables take {sum} bytes, but each has one address for all kernels"
            ))
            .help("shrink the variables, or let fewer kernels share them")
    } else {
        diagnostic
            .help("shrink the variables, or let functions that never overlap share one buffer")
    }
}

fn padded(subject: &Subject<'_, '_>, waves_alone: u32) -> Diagnostic {
    let Subject { kernel, allotment, .. } = *subject;
    let what = format!(
        "has its LDS padded from {} to {} bytes, which lowers its occupancy from {waves_alone} to {}",
        allotment.static_end, kernel.lds, kernel.waves
    );
    let dynamic = reached(subject, VariableKind::Dynamic);
    with_chains(subject, subject.says(Cause::LdsPadding, what), &dynamic, |_| "dynamic".into())
        .note("kernels that share a function which uses dynamic LDS must agree on where it starts")
        .help("pass that function a pointer to dynamic LDS instead")
}

/// The compiler makes an internal barrier's name unique with a hash of the file's strong global
/// definitions. A file with none gets no hash, and its internal barriers look external.
pub(super) fn check_barrier_names(analysis: &Analysis<'_>, report: &mut Report) {
    let Analysis { program, calls, references, .. } = analysis;
    if !program.platform.processor().has_named_barriers() {
        return;
    }
    let has_hash =
        program.objects.par_map(|file, o| has_strong_global(o, &program.kernel_copies[file]));
    let mut users = HashMap::<VariableId, Vec<_>>::new();
    for (file, found) in references.entries() {
        for &(function, id) in &found.uses {
            let is_reached =
                calls.components.of(program.functions.of_file[file].node(function)).is_some();
            if is_reached && program.symbols.variables[id].kind() == VariableKind::Barrier {
                let files = users.entry(id).or_default();
                files.extend(Some(file).filter(|file| files.last() != Some(file)));
            }
        }
    }
    for (id, variable) in program.symbols.variables.entries() {
        let Some(files) = users.get(&id).filter(|files| files.len() > 1) else { continue };
        let Some(at) = files.iter().position(|&file| !has_hash[file]) else {
            continue;
        };
        let [plain, other] = [at, usize::from(at == 0)].map(|at| program.objects[files[at]].name);
        report.error(|| {
            let name = quoted(variable.name);
            Diagnostic::new(
                Cause::Barriers,
                format!("the barrier {name} in {plain} and {other} is ambiguous"),
            )
            .note(format!("{plain} defines no strong global, so an internal barrier looks shared"))
            .help(format!(
                "rename one, or give {plain} a function that is neither inline nor static"
            ))
        });
    }
}

/// A descriptor lies outside its kernel's group, but the compiler never counted it.
fn has_strong_global(object: &Object<'_>, copies: &[KernelCopy]) -> bool {
    let grouped: HashSet<_> = object.groups.iter().flat_map(|group| group.members()).collect();
    let descriptors: HashSet<_> = copies.iter().map(|copy| copy.symbol).collect();
    object.symbols.globals().filter(|symbol| !descriptors.contains(symbol)).any(|symbol| {
        let Place::Section(spot) = object.symbols.place(symbol) else { return false };
        !object.symbols.is_weak(symbol) && !grouped.contains(&(spot.section as usize))
    })
}
