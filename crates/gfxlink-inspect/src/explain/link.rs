//! Explains a kernel from the analysis of a link, which may be refused.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::sort::Sort;
use gfxlink_abi::target::WaveSize;
use gfxlink_isa::Location;
use gfxlink_linker::{Analysis, Input};

use super::sources::Sources;
use super::{Answer, Explanation, binary, from_record};
use crate::ReadError;
use crate::choice::Matches;
use crate::code::Code;
use crate::kernel::{Kernel, kernels};
use crate::launch::Launch;
use crate::source::{DebugSections, Shares, largest_shares};

/// An input of a link cannot be inspected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The input of this name is damaged.
    #[error("{0}: {1}")]
    Damaged(String, ReadError),
    /// The input of this name has a descriptor that its metadata calls otherwise.
    #[error("{0}: its metadata and its symbols name different kernels")]
    Misnamed(String),
}

/// As [`why`](super::why), for the analysis of these inputs.
///
/// # Errors
/// If the kernel's own input cannot be read.
pub fn why_in_link(
    analysis: &Analysis,
    inputs: &[Input],
    wanted: &str,
    launch: Launch,
) -> Result<Matches<Answer>, InputError> {
    let names = analysis.kernels().iter().map(|kernel| &*kernel.name);
    Matches::find(wanted, names, |positions| {
        positions.iter().map(|&position| answer(analysis, inputs, position, launch)).collect()
    })
}

fn answer(
    analysis: &Analysis,
    inputs: &[Input],
    position: usize,
    launch: Launch,
) -> Result<Answer, InputError> {
    let linked = &analysis.kernels()[position];
    let home = &inputs[linked.input];
    let damaged = |error| InputError::Damaged(home.name().into(), error);
    let object = CodeObject::parse(home.bytes()).map_err(|error| damaged(error.into()))?;
    let own =
        kernels(&object).map_err(damaged)?.into_iter().find(|kernel| kernel.name == linked.name);
    let own = own.ok_or_else(|| InputError::Misnamed(home.name().into()))?;
    let kernel = launch.rate(own.with(|kernel: &mut Kernel| {
        (kernel.target, kernel.unlinked) = (analysis.target().to_string(), false);
        (kernel.vgprs, kernel.agprs, kernel.sgprs) = (linked.vgprs, linked.agprs, linked.sgprs);
        (kernel.lds, kernel.scratch) = (linked.lds, linked.stack);
        kernel.dynamic_stack = Some(linked.dynamic_stack);
        kernel.workgroup_max = kernel.workgroup_max.min(Some(linked.max_workgroup_size));
    }));
    let mut why = analysis.explainer().explain(position).map(from_record::explain);
    if let Some(why) = &mut why {
        why.rate(&launch.folded_into(&kernel));
        if !why.finished {
            add_sources(why, analysis, inputs, position, &kernel);
        } else if let Some(read) =
            binary::explain(&object, vec![kernel.clone()], launch).map_err(damaged)?.remove(0).why
        {
            *why = read;
            why.frames_mut().for_each(|frame| frame.file = home.name().into());
        }
    }
    Ok(Answer {
        input: Some(home.name().into()),
        vgpr_budget: Some(linked.vgpr_budget),
        refused: Some(analysis.report().is_refusal()),
        ..Answer::new(kernel, launch, why, None)
    })
}

fn add_sources(
    why: &mut Explanation,
    analysis: &Analysis,
    inputs: &[Input],
    position: usize,
    kernel: &Kernel,
) {
    let mut by_input = BTreeMap::<_, HashSet<_>>::new();
    for function in analysis.functions_reached(position) {
        by_input.entry(function.input).or_default().insert(function.name);
    }
    let shares = by_input
        .iter()
        .filter_map(|(&input, names)| add_sources_of(why, &inputs[input], names, kernel));
    let shares: Vec<_> = shares.flatten().collect();
    why.inlined = largest_shares(&shares.iter().collect::<Vec<_>>());
}

/// Adds what one input tells of the functions with these names, and returns their shares.
fn add_sources_of(
    why: &mut Explanation,
    input: &Input,
    names: &HashSet<String>,
    kernel: &Kernel,
) -> Option<Vec<Shares>> {
    let object = CodeObject::parse(input.bytes()).ok()?;
    let sections = DebugSections::load(&object)?;
    let debug = sections.read()?;
    let symbols = object.best_symbols().ok()?;
    let places = symbols.iter().filter_map(|symbol| {
        let name = names.get(str::from_utf8(symbol.name).ok()?)?;
        Some((&**name, Location { section: symbol.section?, address: symbol.value }))
    });
    let places: HashMap<_, _> = places.collect();
    let mut reached: Vec<_> = places.values().copied().collect();
    reached.order_by(|it| (it.section, it.address));
    let place = |frame: &super::Frame| {
        places.get(&*frame.function).copied().filter(|_| frame.file == input.name())
    };

    let mut sources = Sources::new(&debug);
    for frame in why.frames_mut().filter(|frame| frame.source.is_none()) {
        frame.source = place(frame).and_then(|location| debug.first_line(location));
    }
    for variable in &mut why.variables {
        place(&variable.user)
            .into_iter()
            .for_each(|user| sources.name_members(variable, user, &reached));
    }
    let mut entries = object.kernels().ok()?;
    entries.retain(|entry| entry.name == kernel.name);
    if let Some(&own) = places.get(&*kernel.name) {
        sources.name_reserved(why, &reached);
        reached.retain(|&location| location != own);
    }
    why.debug_info = true;
    let wave_size = WaveSize::from_lanes(kernel.wave_size?)?;
    let code = Code::read_with_functions(&object, &entries, &reached, wave_size).ok()??;
    let functions: Vec<_> = (0..code.program().functions().len()).collect();
    Some(sources.shares(&code, &functions, kernel).into_iter().cloned().collect())
}
