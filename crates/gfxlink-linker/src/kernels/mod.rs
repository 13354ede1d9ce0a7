//! Each kernel's final figures, and the checks that they must pass.

pub(crate) mod arguments;
pub(crate) mod descriptor;
mod finished_checks;
mod lds_checks;
mod printf;
mod register_checks;
mod stack_checks;

use gfxlink_abi::descriptor::Field;
use gfxlink_abi::occupancy::{Usage, occupancy};
use gfxlink_abi::target::{Accumulators, Feature, Mode, Processor};

use crate::diagnostic::{Cause, Diagnostic, Step, quoted, text};
use crate::graph::CallGraph;
use crate::ids::NodeId;
use crate::lds::{Allotment, Claim};
use crate::needs::{Needs, Traits};
use crate::parse::metadata::Figure;
use crate::program::{Program, Root};
use crate::report::Report;
use crate::{Analysis, Options, parallel};

/// Code object version 4 cannot say that a stack is dynamic, so clang adds this for recursion.
const VERSION_4_RECURSION_STACK: u32 = 16384;

/// A kernel, with what it needs for everything that it can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name, mangled.
    pub name: String,
    /// The position of its file among the inputs.
    pub input: usize,
    /// It has no record, so its compiler settled what it needs.
    pub finished: bool,
    /// Its wave size and workgroup placement.
    pub mode: Mode,
    /// Vector registers, AGPRs included: the metadata's `.vgpr_count`.
    pub vgprs: u32,
    /// Architectural VGPRs alone.
    pub arch_vgprs: u32,
    /// Accumulator VGPRs.
    pub agprs: u32,
    /// SGPRs, with VCC and the other extras.
    pub sgprs: u32,
    /// Scratch, in bytes per lane.
    pub stack: u32,
    /// It reaches recursion, or a frame of no fixed size.
    pub dynamic_stack: bool,
    /// LDS bytes, without those that a launch adds.
    pub lds: u32,
    /// It reaches dynamic LDS.
    pub dynamic_lds: bool,
    /// Its highest named barrier's ID.
    pub barriers: u32,
    /// Its largest workgroup, after [`fit_workgroups`](Options::fit_workgroups).
    pub max_workgroup_size: u32,
    /// The most vector registers with which that workgroup can launch.
    pub vgpr_budget: u32,
    /// Its occupancy, in waves per SIMD.
    pub waves: u32,
    /// The largest workgroup that its input allows.
    pub(crate) claimed_workgroup_size: u32,
    pub(crate) required_workgroup_size: Option<u32>,
    /// The bytes of its stack that [`dynamic_stack`](Options::dynamic_stack) added.
    pub(crate) room: u32,
}

impl Kernel {
    fn usage(&self) -> Usage {
        let mut usage = Usage::new(self.mode);
        (usage.vgprs, usage.sgprs, usage.lds) = (self.vgprs, self.sgprs, self.lds);
        usage.workgroup_max = self.max_workgroup_size;
        usage.workgroup_min = self.required_workgroup_size.unwrap_or(1).min(usage.workgroup_max);
        usage
    }

    pub(crate) fn claim(&self, node: NodeId) -> Claim {
        Claim { node, usage: self.usage() }
    }

    pub(crate) fn receive(&mut self, allotment: &Allotment, processor: Processor) {
        (self.lds, self.dynamic_lds) = (allotment.size, allotment.has_dynamic);
        self.barriers = allotment.barriers;
        self.waves = occupancy(processor, &self.usage()).waves();
    }

    /// The value for a key of its metadata.
    pub(crate) fn figure(&self, figure: Figure) -> u32 {
        match figure {
            Figure::Agprs => self.agprs,
            Figure::Lds => self.lds,
            Figure::MaxWorkgroup => self.max_workgroup_size,
            Figure::Stack => self.stack,
            Figure::Sgprs => self.sgprs,
            Figure::DynamicStack => self.dynamic_stack.into(),
            Figure::Vgprs => self.vgprs,
        }
    }
}

/// Every figure but those of LDS, whose placement depends on these.
pub(crate) fn settle(
    program: &Program<'_>,
    calls: &CallGraph,
    roots: &[Root],
    options: &Options,
) -> Vec<Kernel> {
    let processor = program.platform.processor();
    parallel::map_small_items(roots, |_, root| {
        let mut kernel = as_compiled(program, root);
        if !root.is_finished {
            let first_agpr = (program.copy_of(root).descriptor.get(Field::ACCUM_OFFSET) + 1) * 4;
            add_needs(&mut kernel, calls.total(root.node), first_agpr, program);
        }
        if kernel.dynamic_stack {
            kernel.room = options.dynamic_stack.unwrap_or(0);
            kernel.stack = kernel.stack.saturating_add(kernel.room);
        }
        let budget = |size| processor.vgpr_budget(kernel.mode, size);
        if options.fit_workgroups
            && (!root.is_finished || root.is_compiled_here)
            && kernel.vgprs > budget(kernel.max_workgroup_size)
            && let Some(size) = processor.largest_workgroup(kernel.mode, kernel.vgprs)
            && size >= kernel.required_workgroup_size.unwrap_or(0)
        {
            kernel.max_workgroup_size = size;
        }
        Kernel { vgpr_budget: budget(kernel.max_workgroup_size), ..kernel }
    })
}

/// What the descriptor and the metadata say. No figure ever drops below these.
fn as_compiled(program: &Program<'_>, root: &Root) -> Kernel {
    let (processor, copy) = (program.platform.processor(), program.copy_of(root));
    let (descriptor, entry) = (&copy.descriptor, copy.entry(&program.objects));
    let stated = |figure| entry.and_then(|entry| entry.value(figure));
    let count = |figure| stated(figure).map(|count| count.min(u16::MAX.into()));
    let larger = |figure, field| stated(figure).unwrap_or(0).max(descriptor.get(field));
    let mode = descriptor.mode(processor);
    let allocated = if root.is_finished { descriptor.allocated_vgprs(processor) } else { 0 };
    let (vgprs, agprs) =
        (count(Figure::Vgprs).unwrap_or(allocated), count(Figure::Agprs).unwrap_or(0));
    let is_unified = processor.accumulators() == Accumulators::Unified;
    // Without metadata a kernel claims no size, so one wave is all that must fit.
    let workgroup = stated(Figure::MaxWorkgroup).unwrap_or(mode.wave_size.lanes());
    let workgroup = workgroup.clamp(1, Processor::MAX_WORKGROUP_SIZE);
    let stack = larger(Figure::Stack, Field::SCRATCH_SIZE);
    let is_padded = program.platform.code_object_version == 4
        && root.is_finished
        && root.is_compiled_here
        && stack >= VERSION_4_RECURSION_STACK;
    Kernel {
        name: text(copy.name(&program.objects)),
        input: program.objects[root.file].input,
        finished: root.is_finished,
        mode,
        vgprs,
        arch_vgprs: if is_unified { vgprs.saturating_sub(agprs) } else { vgprs },
        agprs,
        sgprs: count(Figure::Sgprs).unwrap_or(0),
        stack,
        dynamic_stack: is_padded || larger(Figure::DynamicStack, Field::DYNAMIC_STACK) != 0,
        lds: larger(Figure::Lds, Field::LDS_SIZE),
        dynamic_lds: false,
        barriers: 0,
        max_workgroup_size: workgroup,
        vgpr_budget: 0,
        waves: 0,
        claimed_workgroup_size: workgroup,
        room: 0,
        required_workgroup_size: entry.and_then(|entry| entry.required_workgroup),
    }
}

fn add_needs(kernel: &mut Kernel, total: Needs, first_agpr: u32, program: &Program<'_>) {
    let (processor, has) = (program.platform.processor(), |traits| total.traits.has(traits));
    kernel.agprs = kernel.agprs.max(total.agprs.into());
    kernel.arch_vgprs = match processor.accumulators() {
        Accumulators::Unified => kernel.arch_vgprs.max(total.vgprs.into()),
        _ => total.vgprs.into(),
    };
    // The AGPRs never start lower than the input's descriptor says.
    let is_split = processor.accumulators() == Accumulators::Unified && kernel.agprs > 0;
    let below_agprs = kernel.arch_vgprs.max(if is_split { first_agpr } else { 0 });
    kernel.vgprs = kernel.vgprs.max(processor.total_vgprs(below_agprs, kernel.agprs));

    let xnack = matches!(program.platform.target.xnack, Feature::Any | Feature::On);
    let (vcc, flat_scratch) = (has(Traits::VCC), has(Traits::FLAT_SCRATCH));
    kernel.sgprs =
        kernel.sgprs.max(processor.total_sgprs(total.sgprs.into(), vcc, flat_scratch, xnack));

    kernel.dynamic_stack |= has(Traits::RECURSION | Traits::DYNAMIC_FRAME);
    let mut stack = total.stack;
    if has(Traits::RECURSION) && program.platform.code_object_version == 4 {
        stack = stack.saturating_add(VERSION_4_RECURSION_STACK);
    }
    kernel.stack = kernel.stack.max(stack);
}

/// A kernel under check.
struct Subject<'s, 'a> {
    analysis: &'s Analysis<'a>,
    root: &'s Root,
    kernel: &'s Kernel,
    allotment: &'s Allotment,
    total: Needs,
    processor: Processor,
}

impl Subject<'_, '_> {
    /// A diagnostic that begins with the kernel's name.
    fn says(&self, cause: Cause, what: impl std::fmt::Display) -> Diagnostic {
        let name = self.kernel.name.as_bytes();
        Diagnostic::new(cause, format_args!("kernel {} {what}", quoted(name)))
            .kernel(name)
            .symbol(name)
    }

    fn steps(&self, path: &[NodeId], detail: impl Fn(Needs) -> String) -> Vec<Step> {
        self.analysis.program.steps(path, |node| detail(self.analysis.calls.own(node)))
    }

    fn path_to(&self, test: impl Fn(Needs) -> bool) -> Vec<NodeId> {
        self.analysis.calls.path_to_need(self.root.node, test)
    }

    /// The last function of a path, quoted.
    fn culprit(&self, path: &[NodeId]) -> String {
        let node = *path.last().unwrap_or(&self.root.node);
        quoted(self.analysis.program.function_name(node).as_bytes())
    }
}

pub(crate) fn check(analysis: &Analysis<'_>, report: &mut Report) {
    let processor = analysis.program.platform.processor();
    for (index, root) in analysis.roots.iter().enumerate() {
        let (kernel, allotment) = (&analysis.kernels[index], &analysis.placement.kernels[index]);
        let total = analysis.calls.total(root.node);
        let subject = Subject { analysis, root, kernel, allotment, total, processor };
        if root.is_finished {
            finished_checks::check(&subject, report);
            continue;
        }
        register_checks::check(&subject, report);
        stack_checks::check_limit(&subject, report);
        lds_checks::check(&subject, report);
        printf::check_kernel(&subject, report);
    }
    stack_checks::warn_of_dynamic_stacks(analysis, report);
    lds_checks::check_barrier_names(analysis, report);
    printf::check_files(analysis, report);
}
