//! Why a kernel needs what it does: in a binary, or in a link that is yet to be made.

mod links;

use std::ffi::OsString;

use gfxlink_inspect::choice::{Matches, settle};
use gfxlink_inspect::explain::{self, Answer};
use gfxlink_inspect::launch::Launch;
use gfxlink_linker::{Analysis, Cause, Input};
use serde::Serialize;

use crate::observer::go_on;
use crate::scan::{Origin, Scan, Selection, scan};
use crate::{Error, Message, Observer, Result, Source, link, words};
use links::Links;

/// Which kernel to explain, and where to find it.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// A mangled or demangled name, or a part that only one kernel's name has.
    pub kernel: String,
    /// Any binaries, or a link's inputs: host or device objects, archives, bitcode, `@FILE`.
    pub sources: Vec<Source<'a>>,
    /// The targets to explain it for.
    pub selection: Selection,
    /// The launch to give the occupancy for.
    pub launch: Launch,
    /// More of the link's command line. Nothing is written.
    pub link_args: Vec<OsString>,
    /// The jobserver of the build, which limits the compilers that run at once.
    pub jobserver: Option<jobserver::Client>,
}

/// One kernel, explained. With serde this is the body of `why --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explained {
    /// The launch that was asked about.
    #[serde(skip_serializing_if = "Launch::is_unspecified")]
    pub launch: Launch,
    /// Its copies. A binary has one for each target.
    pub kernels: Vec<Located>,
    /// What could not be read or explained, and what bears on the figures.
    #[serde(skip)]
    pub messages: Vec<Message>,
}

/// One copy of the kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Located {
    /// Its code object, or the input that defines it.
    #[serde(flatten)]
    pub origin: Origin,
    /// Its figures, and what sets them.
    #[serde(flatten)]
    pub answer: Answer,
}

/// Explains a kernel. What a link's compilers have to say goes to the observer.
///
/// # Errors
/// If no code can be read, the inputs make no program, or the name fits no single kernel.
pub fn why(request: &Request<'_>, observer: &dyn Observer) -> Result<Explained> {
    let mut messages = Vec::new();
    let kernels = match Links::find(request)? {
        Some(links) => in_links(request, &links.requests(request)?, observer, &mut messages)?,
        None => in_binaries(request, observer, &mut messages)?,
    };
    Ok(Explained { launch: request.launch, kernels, messages })
}

fn in_binaries(
    request: &Request<'_>,
    observer: &dyn Observer,
    messages: &mut Vec<Message>,
) -> Result<Vec<Located>> {
    let scan = scan(&request.sources, &request.selection, observer, |object| {
        explain::why(object, &request.kernel, request.launch)
    });
    go_on(observer)?;
    let Scan { found: answers, messages: said, .. } = scan.settle(&request.kernel)?;
    *messages = said;
    for (origin, answer) in &answers {
        messages.extend(answer.problem.as_ref().map(|problem| match answer.why {
            None => Message::error("file", format_args!("{origin}: no call chains: {problem}")),
            Some(_) => Message::warning("file", format_args!("{origin}: {problem}")),
        }));
    }
    Ok(answers.into_iter().map(|(origin, answer)| Located { origin, answer }).collect())
}

/// An answer from each link that has the kernel: it may be compiled for only some targets.
fn in_links(
    request: &Request<'_>,
    links: &[link::Request<'_>],
    observer: &dyn Observer,
    messages: &mut Vec<Message>,
) -> Result<Vec<Located>> {
    let mut found = Vec::new();
    for link in links {
        found.push((
            (),
            link::analyze(link, observer, |inputs, analysis| {
                in_link(request, inputs, analysis, messages)
            })?,
        ));
    }
    let locate = |((), mut answer): ((), Answer)| Located {
        origin: Origin::whole_file(answer.input.take().unwrap_or_default().as_ref()),
        answer,
    };
    Ok(settle(&request.kernel, found)?.into_iter().map(locate).collect())
}

fn in_link(
    request: &Request<'_>,
    inputs: &[Input<'_>],
    analysis: &Analysis<'_>,
    messages: &mut Vec<Message>,
) -> Result<Matches<Answer>> {
    if !request.selection.includes(&analysis.target().to_string()) {
        return Err(Error::OtherTargets(analysis.target().to_string()));
    }
    let mut matches = explain::why_in_link(analysis, inputs, &request.kernel, request.launch)
        .map_err(|error| {
            Error::Problems(vec![Message::error("file", words::shown(error.to_string()))])
        })?;
    if matches.items_mut().is_empty() {
        return Ok(matches);
    }
    let (report, error) = (analysis.report(), gfxlink_linker::Severity::Error);
    if let Some(first) = report.diagnostics().iter().find(|it| it.severity == error) {
        let errors = words::count(report.count(error), "error");
        messages.push(Message::note(
            first.cause.name(),
            format_args!("the link is refused with {errors}: {first}"),
        ));
    }
    if report.diagnostics().iter().any(|it| it.cause == Cause::UndefinedSymbol) {
        let note = "the figures leave out whatever an undefined function needs";
        messages.push(Message::note(Cause::UndefinedSymbol.name(), note));
    }
    Ok(matches)
}
