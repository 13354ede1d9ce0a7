//! Explains a kernel from a link's inputs, by analysing the link without writing it.

use std::path::Path;

use gfxlink_inspect::choice::{Matches, settle};
use gfxlink_inspect::explain::{Answer, Explanation, why_in_link};
use gfxlink_linker::{Cause, Severity};

use super::jobs::Job;
use super::{Args, Located};
use crate::binaries::Origin;
use crate::commands::link;
use crate::failure::{Failure, Outcome};
use crate::{terminal, words};

/// An answer from each link that has the kernel: it may be compiled for only some targets.
pub(super) fn explain(args: &Args, jobs: &[Job]) -> Outcome<Vec<Located>> {
    let links = jobs.iter().map(|job| Ok(((), explain_link(args, job)?)));
    let answers = settle(&args.kernel, links.collect::<Outcome<_>>()?)?;
    let locate = |((), mut answer): ((), Answer)| {
        let origin = Origin::whole_file(Path::new(&answer.input.take().unwrap_or_default()));
        Located { origin, answer }
    };
    Ok(answers.into_iter().map(locate).collect())
}

fn explain_link(args: &Args, job: &Job) -> Outcome<Matches<Answer>> {
    let mut found = None;
    link::analyzed(job.words.clone(), |inputs, analysis| {
        if !args.selection.includes(&analysis.target().to_string()) {
            return Err(Failure::Error(format!("these inputs are for {}", analysis.target())));
        }
        let matches = why_in_link(analysis, inputs, &args.kernel, args.launch.launch());
        let matches = matches.map_err(|error| Failure::Error(error.to_string()))?;
        if found.insert(matches).items_mut().is_empty() {
            return Ok(());
        }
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
    let mut found = found.ok_or(Failure::Reported)?;
    for answer in found.items_mut() {
        let frames = answer.why.iter_mut().flat_map(Explanation::frames_mut);
        frames
            .map(|frame| &mut frame.file)
            .chain(&mut answer.input)
            .for_each(|file| job.restore_name(file));
    }
    Ok(found)
}
