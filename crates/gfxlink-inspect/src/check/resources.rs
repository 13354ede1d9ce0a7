//! A kernel's descriptor against its metadata, and both against the processor's limits.

use gfxlink_abi::code_object::Setup;
use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::target::Processor;

use super::{Findings, Rule};
use crate::kernel::sources::{Sources, setup_counts};
use crate::kernel::stated::Stated;

/// Older runtimes cut a dynamic stack to this many bytes per lane.
const MAX_DYNAMIC_STACK: u32 = 16 << 10;

pub(super) fn check(kernel: &Sources, processor: Processor, version: u8, findings: &mut Findings) {
    if let Some(descriptor) = kernel.registers() {
        registers(kernel, &descriptor, processor, findings);
    }
    if let Some((stated, code)) = kernel.stated.zip(kernel.code) {
        memory(stated, &code.setup, findings);
        if let Setup::Descriptor(descriptor) = &code.setup {
            flags(stated, descriptor, processor, version, findings);
        }
    }
    limits(kernel, processor, findings);
}

fn registers(
    kernel: &Sources,
    descriptor: &Descriptor,
    processor: Processor,
    findings: &mut Findings,
) {
    let used = kernel.counts(Some(processor));
    let (vgprs, agprs) =
        (descriptor.allocated_vgprs(processor), descriptor.allocated_agprs(processor));
    // Where AGPRs share the file, the boundary between the two must leave room on both sides.
    let shares =
        agprs.filter(|_| used.vgprs <= vgprs && kernel.stated.is_some_and(|s| s.agprs.is_some()));
    let pairs = [
        ("VGPRs", used.vgprs, Some(vgprs)),
        ("SGPRs", used.sgprs, descriptor.owned_sgprs(processor)),
        ("AGPRs", used.agprs, shares),
        (
            "VGPRs below its AGPRs",
            used.vgprs.saturating_sub(used.agprs),
            shares.map(|agprs| vgprs - agprs),
        ),
    ];
    for (what, used, allotted) in pairs {
        if let Some(allotted) = allotted.filter(|&allotted| allotted < used) {
            findings.error(
                Rule::DescriptorTooSmall,
                format!("it uses {used} {what}, but its descriptor allots {allotted}"),
            );
        }
    }
}

/// HIP and OpenCL launch with the metadata's sizes, and direct users of HSA with the descriptor's.
fn memory(stated: &Stated, setup: &Setup, findings: &mut Findings) {
    let described = setup_counts(setup, None);
    for (what, stated, described) in
        [("LDS", stated.lds, described.lds), ("scratch", stated.scratch, described.scratch)]
    {
        let Some(stated) = stated.filter(|&stated| stated != described) else { continue };
        let sizes =
            format!("its metadata has {stated} bytes of {what} and its descriptor {described}");
        if described < stated {
            findings.error(
                Rule::DescriptorTooSmall,
                format!("{sizes}, so a launch through HSA gets too little"),
            );
        } else {
            findings.error(
                Rule::MetadataTooSmall,
                format!("{sizes}, so a launch through HIP or OpenCL gets too little"),
            );
        }
    }
}

fn flags(
    stated: &Stated,
    descriptor: &Descriptor,
    processor: Processor,
    version: u8,
    findings: &mut Findings,
) {
    let is_set = |field| descriptor.get(field) == 1;
    let scratch = stated.scratch.unwrap_or(0).max(descriptor.get(Field::SCRATCH_SIZE));
    if (scratch > 0 || is_set(Field::DYNAMIC_STACK)) && !is_set(Field::SCRATCH_ENABLE) {
        findings.error(
            Rule::ScratchDisabled,
            "it has a stack, but its descriptor does not enable scratch",
        );
    }
    if version >= 5 && stated.dynamic_stack == Some(true) && !is_set(Field::DYNAMIC_STACK) {
        let message =
            "only its metadata says that its stack is dynamic, and the runtime asks the descriptor";
        findings.error(Rule::DynamicStack, message);
    }
    let lanes = descriptor.mode(processor).wave_size.lanes();
    if let Some(stated) = stated.wave_size.filter(|&stated| stated != lanes) {
        findings.error(
            Rule::WaveSize,
            format!("its metadata has waves of {stated} lanes and its descriptor of {lanes}"),
        );
    }
    // A descriptor may leave the size of the arguments at 0, for unknown.
    let described = descriptor.get(Field::KERNARG_SIZE);
    if let Some(stated) = stated.kernarg_size.filter(|&stated| (1..stated).contains(&described)) {
        // The metadata's size is rounded up, and the descriptor's is not.
        if described.div_ceil(4) < stated.div_ceil(4) {
            findings.error(
                Rule::DescriptorTooSmall,
                format!(
                    "its metadata has {stated} bytes of arguments and its descriptor {described}"
                ),
            );
        }
    }
}

fn limits(kernel: &Sources, processor: Processor, findings: &mut Findings) {
    let counts = kernel.counts(Some(processor));
    let (used, allotted) = kernel.usage(processor, &counts);
    let described = kernel.code.map(|code| setup_counts(&code.setup, None)).unwrap_or_default();
    let scratch = counts.scratch.max(described.scratch);
    let limits = [
        (Rule::LdsLimit, "bytes of LDS", counts.lds.max(described.lds), processor.lds_limit()),
        (
            Rule::ScratchLimit,
            "bytes of scratch",
            scratch,
            processor.stack_limit(used.mode.wave_size),
        ),
    ];
    for (rule, what, needed, limit) in
        limits.into_iter().filter(|(_, _, needed, limit)| needed > limit)
    {
        findings
            .error(rule, format!("it needs {needed} {what}, but {processor} has at most {limit}"));
    }
    if counts.dynamic_stack && scratch > MAX_DYNAMIC_STACK {
        let cut = format!("older runtimes cut it to {MAX_DYNAMIC_STACK}");
        findings.warning(
            Rule::DynamicStack,
            format!("its dynamic stack starts at {scratch} bytes, and {cut}"),
        );
    }

    // A kernel that names no workgroup size promises none.
    let states_size =
        kernel.stated.is_some_and(|s| s.max_workgroup.or(s.required_workgroup) > Some(0));
    let workgroup =
        if states_size { used.workgroup_max.min(Processor::MAX_WORKGROUP_SIZE) } else { 1 };
    let (vgprs, budget) = (allotted.vgprs, processor.vgpr_budget(used.mode, workgroup));
    if vgprs > budget {
        let fits = processor.largest_workgroup(used.mode, vgprs);
        let advice = fits.map_or("no workgroup fits".into(), |size| format!("at most {size} fit"));
        let problem =
            format!("it needs {vgprs} VGPRs, but a workgroup of {workgroup} leaves it {budget}");
        findings.error(Rule::LaunchBudget, format!("{problem}; {advice}"));
    }
}
