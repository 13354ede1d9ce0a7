//! Explains the kernels of one code object.

use foldhash::HashMap;
use gfxlink_abi::code_object::CodeObject;
use gfxlink_isa::{Location, Obstacle};
use gfxlink_linker::why::{Explainer, RecordError};

use super::sources::Sources;
use super::{Answer, Basis, Explanation, Problem, from_code, from_record};
use crate::ReadError;
use crate::choice::Matches;
use crate::code::Code;
use crate::kernel::Kernel;
use crate::launch::Launch;
use crate::source::{DebugSections, largest_shares};

/// Explains the kernel that `wanted` names: a mangled or demangled name, or a part of one.
/// [`settle`](crate::choice::settle) takes the results of all code objects.
///
/// # Errors
/// If the metadata or the symbols are damaged.
pub fn why(
    object: &CodeObject,
    wanted: &str,
    launch: Launch,
) -> Result<Matches<Answer>, ReadError> {
    let kernels = launch.kernels(object)?;
    Matches::find(wanted, kernels.iter().map(|kernel| &*kernel.name), |positions| {
        explain(object, positions.iter().map(|&at| kernels[at].clone()).collect(), launch)
    })
}

/// Explains these kernels of a code object, in their order.
///
/// # Errors
/// If the symbols are damaged.
pub fn explain(
    object: &CodeObject,
    kernels: Vec<Kernel>,
    launch: Launch,
) -> Result<Vec<Answer>, ReadError> {
    explain_with(object, kernels, launch, true)
}

/// As [`explain`], and much faster where there is debug information: only a recorded
/// function's first line is taken from that.
///
/// # Errors
/// If the symbols are damaged.
pub fn outline(
    object: &CodeObject,
    kernels: Vec<Kernel>,
    launch: Launch,
) -> Result<Vec<Answer>, ReadError> {
    explain_with(object, kernels, launch, false)
}

fn explain_with(
    object: &CodeObject,
    kernels: Vec<Kernel>,
    launch: Launch,
    is_thorough: bool,
) -> Result<Vec<Answer>, ReadError> {
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let explainer = Explainer::of_code_object(object.bytes());
    let damage = explainer.as_ref().err().filter(|&&error| error != RecordError::Absent);
    let positions: HashMap<_, _> = explainer.iter().flat_map(Explainer::kernels).zip(0..).collect();
    let recorded =
        |kernel: &Kernel| explainer.as_ref().ok()?.explain(*positions.get(&*kernel.name)?);

    let names: foldhash::HashSet<_> = kernels.iter().map(|kernel| &*kernel.name).collect();
    let mut entries = object.kernels()?;
    entries.retain(|entry| names.contains(&*entry.name));
    let code = Code::read(object, &entries)?;
    let roots: HashMap<_, _> =
        entries.iter().filter_map(|it| Some((&*it.name, code.as_ref()?.root(it)?))).collect();
    let sections =
        (is_thorough || explainer.is_ok()).then(|| DebugSections::load(object)).flatten();
    let debug = sections.as_ref().and_then(DebugSections::read);
    let mut sources = debug.as_ref().filter(|_| is_thorough).map(Sources::new);

    let answer = |kernel: Kernel| {
        let unknown = || Problem::Processor(kernel.target.clone());
        let readable = code.as_ref().ok_or_else(unknown).and_then(|code| {
            let root = *roots.get(&*kernel.name).ok_or(Problem::NoCode)?;
            code.function(root)
                .meets(Obstacle::UnknownProcessor)
                .map_or(Ok((code, root)), |_| Err(unknown()))
        });
        let mut why = match (recorded(&kernel), &readable) {
            (Some(recorded), _) if !recorded.finished || readable.is_err() => {
                from_record::explain(recorded)
            }
            (_, &Ok((code, root))) => {
                from_code::explain(code, debug.as_ref().filter(|_| is_thorough), root, &kernel)
            }
            (_, Err(problem)) => {
                let problem = damage.map_or(problem.clone(), |&error| Problem::Record(error));
                return Answer::new(kernel, launch, None, Some(problem));
            }
        };
        // A record is that of a linked file, whose addresses need no section.
        let linked = |address| Location { section: 0, address };
        if let Some(debug) = debug.as_ref().filter(|_| why.basis == Basis::Record) {
            for frame in why.frames_mut() {
                frame.source = frame.address.and_then(|it| debug.first_line(linked(it)));
            }
        }
        if let Some((debug, sources)) = debug.as_ref().zip(sources.as_mut()) {
            let reached =
                readable.map(|(code, root)| add_inlined(&mut why, sources, code, root, &kernel));
            let reached = reached.unwrap_or_default();
            sources.name_reserved(&mut why, &reached);
            for variable in &mut why.variables {
                variable
                    .user
                    .address
                    .into_iter()
                    .for_each(|user| sources.name_members(variable, linked(user), &reached));
            }
            why.debug_info = reached.iter().any(|&location| debug.line(location).is_some());
        }
        why.rate(&launch.folded_into(&kernel));
        Answer::new(kernel, launch, Some(why), damage.copied().map(Problem::Record))
    };
    Ok(kernels.into_iter().map(answer).collect())
}

/// Returns where the functions are that the kernel is seen to reach.
fn add_inlined(
    why: &mut Explanation,
    sources: &mut Sources,
    code: &Code,
    root: usize,
    kernel: &Kernel,
) -> Vec<Location> {
    let reached = code.program().reach(root);
    why.inlined = largest_shares(&sources.shares(code, &reached, kernel));
    reached.iter().filter_map(|&function| code.location(function)).collect()
}
