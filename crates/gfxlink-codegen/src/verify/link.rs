//! Asks the linker whether the objects would link, and holds each promise against its call graph.

use foldhash::HashMap;
use gfxlink_linker::{Analysis, Cause, Input, Report, Severity, analyze};

use crate::graph::Node;
use crate::plan::{Member, Unit};

/// What the linker makes of some objects.
#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) is_refused: bool,
    /// A cause of refusal that code in one unit might not have.
    pub(crate) cause_of_the_cut: Option<String>,
    /// A kernel reaches a function that was promised smaller workgroups.
    pub(crate) breaks_promise: bool,
    pub(crate) excesses: Vec<Excess>,
}

/// A kernel over its launch budget.
pub(crate) struct Excess {
    pub(crate) name: String,
    /// The kernel, if it is in a closed unit.
    pub(crate) closed: Option<Node>,
    pub(crate) registers: u32,
    pub(crate) budget: u32,
    /// The VGPRs that its AGPRs leave, and the functions that use more.
    pub(crate) room: u32,
    pub(crate) offenders: Vec<Node>,
}

/// `units` has the unit of each input that was compiled from one.
pub(crate) fn try_link(
    inputs: &[Input],
    units: &[Option<&Unit>],
    options: &gfxlink_linker::Options,
) -> Verdict {
    let analysis = match analyze(inputs, options) {
        Ok(analysis) => analysis,
        Err(report) => return judge(&report),
    };
    let mut verdict = judge(analysis.report());
    let has_promises = units
        .iter()
        .flatten()
        .flat_map(|it| &it.members)
        .any(|it| it.limits.workgroup_size.is_some());
    let is_over = |kernel: &gfxlink_linker::Kernel| kernel.vgprs > kernel.vgpr_budget;
    if !has_promises && !analysis.kernels().iter().any(is_over) {
        return verdict;
    }
    let members = Members::of(units);
    for (position, kernel) in analysis.kernels().iter().enumerate() {
        if is_over(kernel) {
            verdict.excesses.push(excess(&analysis, position, &members));
        }
        if has_promises && !kernel.finished {
            let reached = analysis.functions_reached(position);
            let mut promises = reached
                .iter()
                .filter_map(|it| members.find(it.input, &it.name)?.limits.workgroup_size);
            verdict.breaks_promise |= promises.any(|size| size < kernel.max_workgroup_size);
        }
    }
    verdict
}

fn judge(report: &Report) -> Verdict {
    let mut errors = report.diagnostics().iter().filter(|found| found.severity == Severity::Error);
    // The compiler checks none of these in one module, so they would only be hidden.
    let is_final =
        |cause| matches!(cause, Cause::TargetMismatch | Cause::WaveSize | Cause::Barriers);
    let has_hope = !errors.clone().any(|error| is_final(error.cause));
    let cause_of_the_cut = errors.next().filter(|_| has_hope).map(|error| error.message.clone());
    Verdict { is_refused: report.is_refusal(), cause_of_the_cut, ..Verdict::default() }
}

fn excess(analysis: &Analysis, position: usize, members: &Members) -> Excess {
    let (kernel, processor) = (&analysis.kernels()[position], analysis.target().processor);
    let fits = |&vgprs: &u32| processor.total_vgprs(vgprs, kernel.agprs) <= kernel.vgpr_budget;
    let room = (1..=kernel.vgpr_budget).rev().find(fits);
    let reached = if kernel.finished { Vec::new() } else { analysis.functions_reached(position) };
    let offenders =
        reached.iter().filter(|function| room.is_some_and(|room| function.vgprs > room));
    Excess {
        name: kernel.name.clone(),
        closed: members
            .find(kernel.input, &kernel.name)
            .filter(|_| kernel.finished)
            .map(|it| it.node),
        registers: kernel.vgprs,
        budget: kernel.vgpr_budget,
        room: room.unwrap_or(0),
        offenders: offenders
            .filter_map(|it| Some(members.find(it.input, &it.name)?.node))
            .collect(),
    }
}

/// The members that have bodies, by their inputs' positions and their names.
struct Members<'u>(HashMap<(usize, Vec<u8>), &'u Member>);

impl<'u> Members<'u> {
    fn of(units: &[Option<&'u Unit>]) -> Self {
        let all = units.iter().enumerate().flat_map(|(input, unit)| {
            let held =
                unit.iter().flat_map(|unit| &unit.members).filter(|member| member.has_body());
            held.map(move |member| {
                ((input, crate::ir::unescape(&member.name).into_owned()), member)
            })
        });
        Self(all.collect())
    }

    /// The optimiser names a function's clones by adding suffixes.
    fn find(&self, input: usize, name: &str) -> Option<&'u Member> {
        let mut stems = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
        stems.find_map(|stem| self.0.get(&(input, stem.into())).copied())
    }
}
