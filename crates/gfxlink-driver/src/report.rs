//! Every kernel of some binaries with its explanation, as a report shows them.

use std::cmp::Reverse;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::sort::Sort;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::explain::{Answer, Explanation, Problem, Section, explain, outline};
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::launch::Launch;

use crate::kernels::badness;
use crate::scan::{Filter, Scan, scan};
use crate::{Message, Observer, Source};

/// Each explanation takes a walk of the call graph and a few kilobytes of the page.
const MAX_EXPLAINED: usize = 2000;
/// Tracing a kernel to its source takes a lookup for each instruction.
const MAX_TRACED: usize = 2000;
const UNLINKED: &str = "some kernels are not linked yet, so their figures leave out what they call";

/// A kernel, explained.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its figures.
    pub kernel: Kernel,
    /// What sets them.
    pub sections: Vec<Section>,
    /// Why it has no sections, and what to do about that.
    pub remark: String,
}

/// The wanted kernels of each code object, the worst first.
pub fn gather(
    sources: &[Source<'_>],
    filter: &Filter,
    observer: &dyn Observer,
) -> Scan<Vec<Entry>> {
    let traced_above = worst_untraced(sources, filter);
    let Scan { found, messages, inputs, .. } =
        scan(sources, &filter.selection, observer, |object| entries(object, filter, traced_above));
    let mut scan = Scan { messages, inputs, ..Scan::default() };
    for (origin, (entries, problem)) in found {
        scan.messages.extend(
            problem.map(|problem| Message::warning("file", format_args!("{origin}: {problem}"))),
        );
        scan.found.push((origin, entries));
    }
    let all = || scan.found.iter().flat_map(|(_, entries)| entries);
    if !scan.found.is_empty() && all().next().is_none() {
        scan.messages.push(Message::note("usage", filter.explain_emptiness()));
    }
    if all().any(|entry| entry.kernel.unlinked) {
        scan.messages.push(Message::warning("file", UNLINKED));
    }
    scan
}

/// The badness of the worst kernel that is not traced, if there are too many. A stream can be read
/// only once, so its kernels are not counted.
fn worst_untraced(sources: &[Source<'_>], filter: &Filter) -> Option<[u32; 5]> {
    let is_stream = |source: &&Source| matches!(source, Source::Path(path) if path == "-" || !path.is_file() && !path.is_dir());
    let sources: Vec<_> = sources.iter().filter(|it| !is_stream(it)).cloned().collect();
    let found = scan(&sources, &filter.selection, &(), |object| {
        Ok(filter.kernels(object)?.iter().map(badness).collect::<Vec<_>>())
    });
    let mut all: Vec<_> = found.found.into_iter().flat_map(|(_, all)| all).collect();
    all.sort_unstable();
    all.into_iter().nth_back(MAX_TRACED)
}

/// A code object's kernels, and what is wrong with its record if it has one.
fn entries(
    object: &CodeObject,
    filter: &Filter,
    traced_above: Option<[u32; 5]>,
) -> Result<(Vec<Entry>, Option<Problem>), ReadError> {
    let mut kernels = filter.kernels(object)?;
    kernels.order_by(|kernel| Reverse(badness(kernel)));
    let rest = kernels.split_off(kernels.len().min(MAX_EXPLAINED)).into_iter().map(|kernel| {
        let remark = format!(
            "Only the {MAX_EXPLAINED} worst kernels of a code object are explained here. Run \
             `gfxlink why` on this one, or make a report with --name."
        );
        Entry { kernel, sections: Vec::new(), remark }
    });
    let others = kernels.split_off(kernels.partition_point(|it| Some(badness(it)) > traced_above));
    let traced = explain(object, kernels, Launch::default())?;
    let outlined = outline(object, others, Launch::default())?;
    let mut problems = traced.iter().chain(&outlined).filter_map(|answer| answer.problem.as_ref());
    let damage = problems.find(|problem| matches!(problem, Problem::Record(_))).cloned();
    let untraced = format!(
        "It calls no function, and only the {MAX_TRACED} worst kernels of a report are traced to \
         their source. Run `gfxlink why` on this one, or make a report with --name."
    );
    let bare =
        if object.section_named(".debug_info").is_some() { &untraced } else { Explanation::BARE };
    let traced = traced.into_iter().map(|answer| entry(answer, Explanation::BARE));
    let outlined = outlined.into_iter().map(|answer| entry(answer, bare));
    Ok((traced.chain(outlined).chain(rest).collect(), damage))
}

/// `bare` is the remark for a kernel of which nothing is known but its figures.
fn entry(Answer { kernel, why, problem, .. }: Answer, bare: &str) -> Entry {
    let (sections, remark) = match (why, problem) {
        _ if kernel.unlinked => {
            let remark = "It is not linked yet. Make a report of the linked file, or run \
                          `gfxlink why` on all the link's inputs.";
            (Vec::new(), remark.into())
        }
        (Some(why), _) if why.is_bare() => (Vec::new(), bare.into()),
        (Some(why), _) => (why.sections(&kernel), String::new()),
        (None, problem) => {
            let cause = problem.map(|problem| format!(": {problem}")).unwrap_or_default();
            (Vec::new(), format!("It cannot be explained{cause}."))
        }
    };
    Entry { kernel, sections, remark }
}
