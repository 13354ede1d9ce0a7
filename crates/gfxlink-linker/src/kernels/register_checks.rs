//! Refusing kernels whose registers the hardware cannot give, or that mix wave sizes.

use gfxlink_abi::target::{Accumulators, WaveSize};

use super::Subject;
use crate::diagnostic::{Cause, Diagnostic};
use crate::needs::{Needs, Traits};
use crate::report::Report;

#[derive(Clone, Copy)]
struct Class {
    name: &'static str,
    count: fn(Needs) -> u16,
}

const VGPRS: Class = Class { name: "VGPRs", count: |needs| needs.vgprs };
const AGPRS: Class = Class { name: "AGPRs", count: |needs| needs.agprs };
const SGPRS: Class = Class { name: "SGPRs", count: |needs| needs.sgprs };

pub(super) fn check(subject: &Subject<'_, '_>, report: &mut Report) {
    let Subject { kernel, processor, total, .. } = *subject;
    let counts = [
        (VGPRS, kernel.arch_vgprs, processor.addressable_vgprs()),
        (AGPRS, kernel.agprs, processor.addressable_agprs()),
        (SGPRS, total.sgprs.into(), processor.addressable_sgprs()),
        (SGPRS, kernel.sgprs, processor.max_total_sgprs()),
    ];
    let shared = subject.analysis.program.copy_of(subject.root).descriptor.shared_vgprs(processor);
    if let Some((class, count, limit)) = counts.into_iter().find(|&(_, count, limit)| count > limit)
    {
        report.error(|| {
            let what = format!("needs {count} {}, but {processor} has {limit}", class.name);
            let (diagnostic, culprit) =
                with_chain(subject, subject.says(Cause::RegisterLimit, what), class);
            diagnostic.help(format!("lower the register use of {culprit}, or correct its record"))
        });
    } else if shared > 0 && kernel.vgprs + shared > processor.addressable_vgprs() {
        report.error(|| too_many_shared(subject, shared));
    } else if kernel.vgprs > kernel.vgpr_budget {
        report.error(|| over_budget(subject));
    } else if kernel.max_workgroup_size < kernel.claimed_workgroup_size {
        report.warning(|| over_budget(subject));
    }
    let (other, other_lanes) = match kernel.mode.wave_size {
        WaveSize::Wave32 => (Traits::WAVE64, 64),
        WaveSize::Wave64 => (Traits::WAVE32, 32),
    };
    if total.traits.has(other) {
        report.error(|| mixed_waves(subject, other, other_lanes));
    }
}

/// Adds the chain to the function that uses the most registers of a class, and names it.
fn with_chain(
    subject: &Subject<'_, '_>,
    diagnostic: Diagnostic,
    class: Class,
) -> (Diagnostic, String) {
    let path = subject.path_to(|needs| (class.count)(needs) == (class.count)(subject.total));
    let steps = subject.steps(&path, |own| format!("{} {}", (class.count)(own), class.name));
    (diagnostic.chain(steps), subject.culprit(&path))
}

fn too_many_shared(subject: &Subject<'_, '_>, shared: u32) -> Diagnostic {
    let Subject { kernel, processor, .. } = *subject;
    let (vgprs, limit) = (kernel.vgprs, processor.addressable_vgprs());
    let what =
        format!("needs {vgprs} VGPRs and {shared} shared ones, but {processor} has {limit} in all");
    let (diagnostic, culprit) =
        with_chain(subject, subject.says(Cause::RegisterLimit, what), VGPRS);
    diagnostic.help(format!("lower .amdhsa_shared_vgpr_count, or the register use of {culprit}"))
}

fn over_budget(subject: &Subject<'_, '_>) -> Diagnostic {
    let Subject { kernel, processor, .. } = *subject;
    let claimed = kernel.claimed_workgroup_size;
    let budget = processor.vgpr_budget(kernel.mode, claimed);
    let adds_agprs = processor.accumulators() == Accumulators::Unified && kernel.agprs > 0;
    let parts = match adds_agprs {
        true => format!(" ({} + {} AGPRs)", kernel.vgprs - kernel.agprs, kernel.agprs),
        false => String::new(),
    };
    let what = format!(
        "needs {} VGPRs{parts}, but a workgroup of {claimed} leaves it {budget} on {processor}",
        kernel.vgprs
    );
    let mut diagnostic = subject.says(Cause::LaunchBudget, what);
    let mut culprits = Vec::new();
    let agprs_decide = kernel.agprs > kernel.arch_vgprs && !adds_agprs;
    for (class, matters) in [(VGPRS, !agprs_decide), (AGPRS, adds_agprs || agprs_decide)] {
        if matters {
            let culprit;
            (diagnostic, culprit) = with_chain(subject, diagnostic, class);
            culprits.push(culprit);
        }
    }
    culprits.dedup();
    let lower = format!("lower the register use of {}", culprits.join(" or "));
    match (processor.largest_workgroup(kernel.mode, kernel.vgprs), kernel.required_workgroup_size) {
        (None, _) => diagnostic.help(lower),
        (Some(fits), Some(required)) if fits < required => diagnostic
            .note(format!("the kernel requires a workgroup of {required}, and only {fits} fit"))
            .help(lower),
        (Some(fits), _) if kernel.max_workgroup_size < claimed => diagnostic
            .note(format!(
                "its largest workgroup is now {fits}; the runtime rejects a larger launch"
            ))
            .help(format!("add __launch_bounds__({fits}) to the kernel, or {lower}")),
        (Some(fits), _) => diagnostic.help(format!(
            "add __launch_bounds__({fits}) to the kernel, {lower}, or link with --fit-workgroups"
        )),
    }
}

fn mixed_waves(subject: &Subject<'_, '_>, other: Traits, other_lanes: u32) -> Diagnostic {
    let path = subject.path_to(|needs| needs.traits.has(other));
    let (lanes, culprit) = (subject.kernel.mode.wave_size.lanes(), subject.culprit(&path));
    let detail = |own: Needs| match own.traits {
        traits if traits.has(Traits::WAVE64) => "wave64".into(),
        traits if traits.has(Traits::WAVE32) => "wave32".into(),
        _ => String::new(),
    };
    subject
        .says(
            Cause::WaveSize,
            format!("is wave{lanes}, but reaches {culprit}, which is wave{other_lanes}"),
        )
        .chain(subject.steps(&path, detail))
        .help("compile every file with -mwavefrontsize64, or none")
}
