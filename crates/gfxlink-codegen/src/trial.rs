//! Asks the linker which archive members belong to the link, and whether the objects would link.

use std::collections::HashMap;

use gfxlink_linker::{Analysis, Cause, Input, Report, Severity, analyze, select};

use crate::events::{Event, Observer};
use crate::ir::Linkage;
use crate::program::{Program, Unit};
use crate::steering::Steering;

/// The positions of the inputs that belong to a link without bitcode.
pub(crate) fn chosen_objects(inputs: &[Input], roots: &[Vec<u8>]) -> Vec<usize> {
    let names: Vec<_> = inputs.iter().map(gfxlink_linker::Unit::of_object).collect();
    let linked = select(&names, &roots.iter().map(Vec::as_slice).collect::<Vec<_>>());
    (0..inputs.len()).filter(|&at| linked[at]).collect()
}

/// The units without the archive members that nothing needs.
pub(crate) fn chosen<'a>(
    units: Vec<Unit<'a>>,
    inputs: &[Input],
    roots: &[Vec<u8>],
) -> Vec<Unit<'a>> {
    if !inputs.iter().any(Input::is_lazy) {
        return units;
    }
    let names: Vec<_> = units.iter().zip(inputs).map(|(unit, input)| names(unit, input)).collect();
    let linked = select(&names, &roots.iter().map(Vec::as_slice).collect::<Vec<_>>());
    units.into_iter().filter(|unit| linked[unit.input]).collect()
}

fn names<'a>(unit: &'a Unit, input: &Input<'a>) -> gfxlink_linker::Unit<'a> {
    if unit.bitcode.is_none() {
        return gfxlink_linker::Unit::of_object(input);
    }
    let mut names = gfxlink_linker::Unit { lazy: input.is_lazy(), ..Default::default() };
    names.defines.extend(unit.summary.assembly_definitions.iter().map(String::as_bytes));
    for symbol in &unit.summary.symbols {
        match symbol.linkage {
            Linkage::Undefined | Linkage::Borrowed => names.needs.push(symbol.name.as_bytes()),
            Linkage::UndefinedWeak | Linkage::Local | Linkage::Appending => {}
            _ => names.defines.push(symbol.name.as_bytes()),
        }
    }
    names
}

pub(crate) enum Verdict {
    Links,
    /// Refused, for this cause, which one module might not have.
    MayLinkWhole(Cause, String),
    Refused,
}

/// A kernel over its launch budget.
pub(crate) struct Excess {
    kernel: String,
    registers: u32,
    budget: u32,
    /// The VGPRs that its AGPRs leave.
    room: u32,
    /// The functions that use more, each with the position of the input that it came from.
    offenders: Vec<(usize, String)>,
}

/// `placed` holds the objects, each with the position of the input that it came from.
pub(crate) fn try_link(
    placed: Vec<(usize, Input)>,
    options: &gfxlink_linker::Options,
) -> (Verdict, Vec<Excess>) {
    let (origins, inputs): (Vec<_>, Vec<_>) = placed.into_iter().unzip();
    match analyze(&inputs, options) {
        Ok(analysis) => {
            // The linker leaves a kernel that the compiler finished as it is, launchable or not.
            let fits = analysis.kernels().iter().all(|kernel| kernel.vgprs <= kernel.vgpr_budget);
            let verdict = match verdict(analysis.report()) {
                Verdict::Links if !fits => Verdict::Refused,
                verdict => verdict,
            };
            (verdict, excesses(&analysis, &origins))
        }
        Err(report) => (verdict(&report), Vec::new()),
    }
}

fn verdict(report: &Report) -> Verdict {
    let mut errors = report.diagnostics().iter().filter(|found| found.severity == Severity::Error);
    // The compiler checks none of these in one module, so they would only be hidden. An undefined
    // symbol is not among them: inlining across files can remove its last use.
    let is_final =
        |cause| matches!(cause, Cause::TargetMismatch | Cause::WaveSize | Cause::Barriers);
    if errors.clone().any(|error| is_final(error.cause)) {
        return Verdict::Refused;
    }
    errors
        .next()
        .map_or(Verdict::Links, |error| Verdict::MayLinkWhole(error.cause, error.message.clone()))
}

fn excesses(analysis: &Analysis, origins: &[usize]) -> Vec<Excess> {
    let kernels = analysis.kernels().iter().enumerate();
    let over = kernels.filter(|(_, kernel)| kernel.vgprs > kernel.vgpr_budget);
    let processor = analysis.target().processor;
    let excess = |(position, kernel): (usize, &gfxlink_linker::Kernel)| {
        let fits = |&vgprs: &u32| processor.total_vgprs(vgprs, kernel.agprs) <= kernel.vgpr_budget;
        let room = (1..=kernel.vgpr_budget).rev().find(fits)?;
        let offenders = analysis.functions_reached(position).into_iter().filter(|f| f.vgprs > room);
        Some(Excess {
            kernel: kernel.name.clone(),
            registers: kernel.vgprs,
            budget: kernel.vgpr_budget,
            room,
            offenders: offenders.map(|function| (origins[function.input], function.name)).collect(),
        })
    };
    over.filter_map(excess).collect()
}

/// Gives the offenders tighter limits. Says whether any limit changed.
pub(crate) fn tighten(
    excesses: &[Excess],
    program: &Program,
    steering: &mut Steering,
    observer: &dyn Observer,
) -> bool {
    if excesses.is_empty() {
        return false;
    }
    let place =
        |node| (program.units[program.unit_of(node)].input, program.symbol(node).name.as_str());
    let in_bitcode = (0..program.len()).filter(|&node| program.is_bitcode(node));
    let nodes: HashMap<_, _> = in_bitcode.map(|node| (place(node), node)).collect();
    let mut any = false;
    for Excess { kernel, registers, budget, room, offenders } in excesses {
        let mut changed = false;
        for (input, name) in offenders {
            // The optimiser names a function's clones by adding suffixes.
            let mut stems =
                std::iter::successors(Some(name.as_str()), |name| Some(name.rsplit_once('.')?.0));
            if let Some(&node) = stems.find_map(|stem| nodes.get(&(*input, stem))) {
                changed |= steering.tighten(node, *room, *budget);
            }
        }
        if changed {
            observer.event(Event::Tightening { kernel, registers: *registers, budget: *budget });
        }
        any |= changed;
    }
    any
}
