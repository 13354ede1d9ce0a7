//! The first half of the link, phase by phase: from bytes to what each kernel needs.

use std::time::Duration;

use gfxlink_abi::target::Target;

use crate::audit::Audit;
use crate::faults::Faults;
use crate::graph::{self, CallGraph};
use crate::ids::{FileId, IdVec};
use crate::kernels::{self, Kernel};
use crate::lds::{self, Placement};
use crate::program::{Program, Root};
use crate::report::Report;
use crate::resolve::{self, select};
use crate::scan::{self, References};
use crate::write::Contents;
use crate::{
    Image, Input, Options, PhaseTimer, UndefinedVersion, exports, finished, functions,
    kernel_copies, live, parallel, parse, target, why,
};

/// What each kernel needs, why, and whether the link can go on.
pub struct Analysis<'a> {
    pub(crate) options: &'a Options,
    pub(crate) program: Program<'a>,
    pub(crate) references: IdVec<FileId, References<'a>>,
    pub(crate) calls: CallGraph,
    pub(crate) contents: Contents,
    /// These, the placement's kernels and `kernels` are in the same order.
    pub(crate) roots: Vec<Root>,
    pub(crate) placement: Placement,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) report: Report,
    timer: PhaseTimer,
}

/// A function, and what it needs by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol, or its place if it has none.
    pub name: String,
    /// The position of its file among the inputs.
    pub input: usize,
    /// Architectural VGPRs.
    pub vgprs: u32,
    /// Accumulator VGPRs.
    pub agprs: u32,
    /// SGPRs, without VCC and the other extras.
    pub sgprs: u32,
    /// Its frame, in bytes per lane.
    pub stack: u32,
}

/// Works out what every kernel needs.
///
/// # Errors
/// If the inputs do not make a program: one is damaged, or they disagree on the target. Any other
/// refusal is in [`Analysis::report`], beside the figures that explain it.
pub fn analyze<'a>(inputs: &'a [Input<'_>], options: &'a Options) -> Result<Analysis<'a>, Report> {
    let mut report = Report::new(options.error_limit);
    let mut timer = PhaseTimer::start();

    let chosen = select::chosen(inputs, &options.roots);
    let objects: parse::Objects<'a> =
        report.gather(parse::objects(inputs, &chosen, options))?.into();
    let platform = target::merge(&objects, options.target, &mut report)?;
    timer.lap("parse");

    let (symbols, mut live) = resolve::resolve(&objects, options, &mut report);
    let kernel_copies = kernel_copies::find(&objects, &symbols, &live, &mut report)?;
    // Compiling drops unused definitions, so a refusal was settled when the bitcode was resolved.
    if options.undefined_version != UndefinedVersion::Refuse
        || !inputs.iter().any(Input::is_compiled_here)
    {
        exports::check_version_script(&symbols, options, false, &mut report);
    }
    if options.gc_sections {
        live = live::collect_garbage(&objects, &symbols, &kernel_copies, &live, options);
    }
    timer.lap("resolve");

    let functions =
        functions::find(&objects, &symbols, &kernel_copies, platform.processor(), &mut report)?;
    let has_numbered_formats = objects.iter().any(|object| object.metadata.has_numbered_formats());
    let mut program = Program {
        objects,
        platform,
        symbols,
        live,
        kernel_copies,
        functions,
        has_numbered_formats,
    };
    let references = scan::scan(&program, &mut report)?;
    program.objects.iter_mut().for_each(|object| object.records.forget_links());
    timer.lap("scan");

    let roots = program.roots(inputs);
    let has_finished_kernels = finished::files_with_finished_kernels(&program, &roots);
    let pointed_to = finished::pointed_to(&program, &references, &has_finished_kernels);
    let propagate = || {
        let graph = graph::build::build(&program, &references, pointed_to, options.indirect_calls);
        CallGraph::new(graph, roots.iter().filter(|root| !root.is_finished).map(|root| root.node))
    };
    let (calls, contents) =
        parallel::join(program.objects.len(), propagate, || Contents::new(&program, options));
    Faults {
        program: &program,
        calls: &calls,
        has_finished_kernels: &has_finished_kernels,
        options,
    }
    .report(&references, &mut report);
    for (file, _) in has_finished_kernels.entries().filter(|(_, has)| **has) {
        finished::check(&program, file, &references[file], &mut report);
    }
    Audit { inputs, program: &program, references: &references, roots: &roots, calls: &calls }
        .report(&mut report);
    timer.lap("propagate");

    let mut kernels = kernels::settle(&program, &calls, &roots, options);
    let claims: Vec<_> = roots.iter().zip(&kernels).map(|(root, k)| k.claim(root.node)).collect();
    let placement = lds::place(&calls, &program.symbols.variables, &claims, platform.processor());
    let placement = placement.map_err(|diagnostic| Report::from(*diagnostic))?;
    timer.lap("place LDS");

    for (kernel, allotment) in kernels.iter_mut().zip(&placement.kernels) {
        kernel.receive(allotment, platform.processor());
    }
    let analysis = Analysis {
        options,
        program,
        references,
        calls,
        contents,
        roots,
        placement,
        kernels,
        report: Report::default(),
        timer: PhaseTimer::start(),
    };
    kernels::check(&analysis, &mut report);
    timer.lap("check kernels");
    Ok(Analysis { report, timer, ..analysis })
}

impl<'a> Analysis<'a> {
    /// The target that the inputs agree on.
    pub fn target(&self) -> Target {
        self.program.platform.target
    }

    /// The kernels, in the order of the inputs. They are there even if the link is refused.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The errors and warnings.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// How long each phase took. The phases' names may change between releases.
    pub fn phases(&self) -> &[(&'static str, Duration)] {
        self.timer.phases()
    }

    /// The functions that the kernel at this position of [`Self::kernels`] can reach, itself first.
    pub fn functions_reached(&self, kernel: usize) -> Vec<Function> {
        let Some(root) = self.roots.get(kernel) else { return Vec::new() };
        let describe = |node| {
            let own = self.calls.own(node);
            Function {
                name: self.program.function_name(node),
                input: self.program.objects[self.program.functions.get(node).0].input,
                vgprs: own.vgprs.into(),
                agprs: own.agprs.into(),
                sgprs: own.sgprs.into(),
                stack: own.stack,
            }
        };
        let reached = self.calls.reach(root.node, |_| true).into_iter();
        reached.filter(|&node| !self.program.is_hub(node)).map(describe).collect()
    }

    /// What tells why each kernel needs what it does.
    pub fn explainer(&self) -> why::Explainer {
        why::Explainer::of_analysis(self)
    }

    /// Gives everything its place in the output.
    ///
    /// # Errors
    /// If the link is refused.
    pub fn lay_out(&self) -> Result<Image<'_, 'a>, Report> {
        self.report.checkpoint()?;
        Image::new(self)
    }
}
