//! Explains a kernel from a link's inputs, by analysing the link without writing it.

use std::collections::HashMap;
use std::path::Path;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::kernel::{Kernel, kernels};
use gfxlink_inspect::launch::Launch;
use gfxlink_inspect::source::function_lines;
use gfxlink_linker::{Analysis, Cause, Input, Severity};

use super::choice::Choice;
use super::jobs::Job;
use super::{Answer, Args};
use crate::binaries::Origin;
use crate::commands::link;
use crate::failure::{Failure, Outcome};
use crate::story::Story;
use crate::{terminal, words};

/// An answer from each link that has the kernel: it may be compiled for only some targets.
pub(super) fn explain(args: &Args, jobs: &[Job]) -> Outcome<Vec<Answer>> {
    let links: Vec<_> = jobs.iter().map(|job| explain_link(args, job)).collect::<Outcome<_>>()?;
    let name = Choice::settle(&args.kernel, links.iter().map(|(choice, _)| choice))?;
    let answers = links.into_iter().filter_map(|(_, answer)| answer);
    Ok(answers.filter(|answer| answer.kernel.name == name).collect())
}

fn explain_link(args: &Args, job: &Job) -> Outcome<(Choice, Option<Answer>)> {
    let (mut choice, mut found) = (None, None);
    link::analyzed(job.words.clone(), |inputs, analysis| {
        if !args.selection.includes(&analysis.target().to_string()) {
            return Err(Failure::Error(format!("these inputs are for {}", analysis.target())));
        }
        let names = || analysis.kernels().iter().map(|kernel| &*kernel.name);
        let Some(name) = choice.insert(Choice::new(&args.kernel, names())).only() else {
            return Ok(());
        };
        let position = names().position(|other| other == name).expect("it was chosen from these");
        found = Some(answer(analysis, inputs, position, args.launch.launch())?);
        let report = analysis.report();
        if let Some(first) = report.diagnostics().iter().find(|it| it.severity == Severity::Error) {
            let errors = words::count(report.count(Severity::Error), "error");
            terminal::note(format_args!("the link is refused with {errors}: {first}"));
        }
        if report.diagnostics().iter().any(|it| it.cause == Cause::UndefinedSymbol) {
            terminal::note("the figures leave out whatever an undefined function needs");
        }
        Ok(())
    })?;
    if let Some(answer) = &mut found {
        let frames = answer.why.iter_mut().flat_map(Story::frames);
        for file in frames.map(|frame| &mut frame.file).chain([&mut answer.origin.file]) {
            job.restore_name(file);
        }
    }
    Ok((choice.ok_or(Failure::Reported)?, found))
}

fn answer(
    analysis: &Analysis,
    inputs: &[Input],
    position: usize,
    launch: Launch,
) -> Outcome<Answer> {
    let linked = &analysis.kernels()[position];
    let home = &inputs[linked.input];
    let path = Path::new(home.name());
    let object = CodeObject::parse(home.bytes()).map_err(|error| Failure::at(path, error))?;
    let own = kernels(&object).map_err(|error| Failure::at(path, error))?;
    let own = own.into_iter().find(|kernel| kernel.name == linked.name);
    let own = own
        .ok_or_else(|| Failure::at(path, "its metadata and its symbols name different kernels"))?;
    let kernel = own.with(|kernel: &mut Kernel| {
        kernel.target = analysis.target().to_string();
        (kernel.vgprs, kernel.agprs, kernel.sgprs) = (linked.vgprs, linked.agprs, linked.sgprs);
        (kernel.lds, kernel.scratch) = (linked.lds, linked.stack);
        kernel.dynamic_stack = Some(linked.dynamic_stack);
        kernel.workgroup_max = kernel.workgroup_max.min(Some(linked.max_workgroup_size));
    });
    let (launched, kernel) = (launch.folded_into(&kernel), launch.rate(kernel));
    let mut why = analysis.explainer().explain(position).map(|it| Story::new(&launched, it));
    why.iter_mut().for_each(|story| add_lines(story, inputs));
    Ok(Answer {
        origin: Origin::whole_file(path),
        cannot_launch: launch.obstacle(&kernel),
        kernel,
        why,
        vgpr_budget: Some(linked.vgpr_budget),
        refused: Some(analysis.report().is_refusal()),
    })
}

fn add_lines(story: &mut Story, inputs: &[Input]) {
    let mut by_file = HashMap::<_, Vec<_>>::new();
    story.frames().for_each(|frame| by_file.entry(frame.file.clone()).or_default().push(frame));
    for input in inputs {
        let Some(frames) = by_file.get_mut(input.name()) else { continue };
        let Ok(object) = CodeObject::parse(input.bytes()) else { continue };
        let lines = function_lines(&object, |_| true).into_iter();
        let lines: HashMap<_, _> = lines.map(|(symbol, line)| (symbol.name, line)).collect();
        for frame in frames.iter_mut().filter(|frame| frame.source.is_none()) {
            frame.source = lines.get(frame.function.as_bytes()).cloned();
        }
    }
}
