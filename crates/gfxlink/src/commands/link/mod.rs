//! `gfxlink link`: from ld's command line to a code object.

mod bitcode;
mod files;
mod flags;
mod lto;
mod quoting;
mod request;
mod response;
mod summary;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use gfxlink_linker::{Analysis, Input, Report, WriteError};

use crate::failure::{Failure, Outcome};
use crate::output::{self, Output};
use crate::{terminal, threads};
use files::Files;
use request::Request;
use summary::Timings;
pub(crate) use summary::print_diagnostics;

#[derive(clap::Args)]
#[command(disable_help_flag = true, after_long_help = flags::help())]
pub(crate) struct Args {
    /// Inputs and flags, as for ld
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "INPUT|FLAG")]
    words: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Outcome {
    run_words(args.words)
}

pub(crate) fn run_words(words: Vec<OsString>) -> Outcome {
    let mut timings = Timings::new(Instant::now());
    let request = Request::parse(response::expand(words)?)?;
    if request.help {
        return print(&format!("{}\n\n{}", flags::USAGE, flags::help()));
    }
    if request.show_version {
        // Build systems look for these words before they pass GNU flags.
        print(concat!("gfxlink ", env!("CARGO_PKG_VERSION"), " (compatible with GNU linkers)\n"))?;
        if request.only_version || request.operands.is_empty() {
            return Ok(());
        }
    }
    request.validate()?;
    if request.operands.len() >= files::MANY {
        threads::start_pinned(request.threads);
    }
    // The process ends with the link, and unmapping thousands of files one by one takes time.
    let files = Box::leak(Box::new(Files::open(&request)?));
    let inputs = files.inputs();
    if is_small(&inputs) {
        threads::start_none()
    } else {
        threads::start_pinned(request.threads)
    }
    timings.lap("open");
    // On a thread of the pool, the serial steps find their data in that core's cache.
    let link = |inputs: &[Input<'_>]| rayon::scope(|_| link(&request, files, inputs, timings));
    bitcode::with_objects(&request, inputs, link)
}

/// Whether starting threads would take longer than they save.
fn is_small(inputs: &[Input<'_>]) -> bool {
    inputs.len() < files::MANY
        && inputs.iter().map(|input| input.bytes().len()).sum::<usize>() < 1 << 20
        && inputs.iter().all(|input| input.bytes().starts_with(&object::elf::ELFMAG))
}

/// Analyzes the link that these words ask for, and writes nothing. The link may be refused.
pub(crate) fn analyzed(
    words: Vec<OsString>,
    then: impl FnOnce(&[Input<'_>], &Analysis<'_>) -> Outcome,
) -> Outcome {
    let request = Request::parse(response::expand(words)?)?;
    let files = Files::open(&request)?;
    bitcode::with_objects(&request, files.inputs(), |inputs| {
        let analysis = gfxlink_linker::analyze(inputs, &request.options).map_err(|report| {
            print_diagnostics(&report);
            Failure::Reported
        })?;
        then(inputs, &analysis)
    })
}

fn print(text: &str) -> Outcome {
    let mut out = terminal::stdout();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

fn link(request: &Request, files: &Files, inputs: &[Input<'_>], mut timings: Timings) -> Outcome {
    timings.lap("compile");
    let analysis = match gfxlink_linker::analyze(inputs, &request.options) {
        Ok(analysis) => std::mem::ManuallyDrop::new(analysis),
        Err(report) => return summary::conclude(request, inputs, None, &report, &timings),
    };
    timings.add(analysis.phases());
    let is_fatal = request.is_stopped_by_warnings(analysis.report());
    let refusal = if is_fatal { None } else { write(request, files, &analysis, &mut timings)? };
    let report = refusal.as_ref().unwrap_or(analysis.report());
    summary::conclude(request, inputs, Some(&analysis), report, &timings)
}

/// Writes the output and the map, or neither and returns the refusal.
fn write(
    request: &Request,
    files: &Files,
    analysis: &Analysis<'_>,
    timings: &mut Timings,
) -> Outcome<Option<Report>> {
    let image = match analysis.lay_out() {
        Ok(image) => std::mem::ManuallyDrop::new(image),
        Err(report) => return Ok(Some(report)),
    };
    timings.lap("lay out");
    let path: &Path = &request.output;
    let output = Output::create(path, image.size())?;
    match image.write(|offset, bytes| output.write_at(offset, bytes)) {
        Ok(()) => {}
        Err(WriteError::Refused(report)) => return Ok(Some(report)),
        Err(error) => return Err(output::cannot_write(path, error)),
    }
    let map = request.map.as_ref().map(|path| Output::holding(path, image.map().as_bytes()));
    let map = map.transpose()?;
    files.check_unchanged()?;
    // Replacing an old output takes a thread some time as well.
    rayon::join(|| commit(output, map), || files.release_pages()).0?;
    timings.lap("write");
    Ok(None)
}

fn commit(output: Output<'_>, map: Option<Output<'_>>) -> Outcome {
    let mut drafts = [map.map(|map| (map, true)), Some((output, false))];
    // A stream can still fail, so it goes before any file is replaced.
    drafts.sort_by_key(|draft| !draft.as_ref().is_some_and(|(draft, _)| draft.is_stream()));
    for (draft, is_map) in drafts.into_iter().flatten() {
        match draft.commit() {
            // Whoever reads the map has seen enough of it, but still wants the output.
            Err(Failure::ClosedPipe) if is_map => {}
            result => result?,
        }
    }
    Ok(())
}
