//! `gfxlink why`.

mod inputs;
mod jobs;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use gfxlink_inspect::choice::settle;
use gfxlink_inspect::explain::{Answer, why};
use gfxlink_inspect::launch::Launch;
use serde::Serialize;

use crate::binaries::{self, Origin, Selection};
use crate::failure::{Failure, Outcome};
use crate::inventory::LaunchFlags;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A mangled or demangled name, or a part that only one kernel's name has
    kernel: String,
    /// Any binary, or a link's inputs: host or device objects, archives, @FILE
    #[arg(required_unless_present = "link_words", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// More of the link's command line, as for `gfxlink link`; nothing is written
    #[arg(last = true, value_name = "LINK-FLAG")]
    link_words: Vec<OsString>,
}

/// One copy of the kernel. A binary has one for each target.
#[derive(Serialize)]
struct Located {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Serialize)]
struct Answers<'a> {
    #[serde(skip_serializing_if = "Launch::is_unspecified")]
    launch: Launch,
    kernels: &'a [Located],
}

pub(crate) fn run(args: Args) -> Outcome {
    let launch = args.launch.launch();
    let print = |kernels: &[Located]| match args.json {
        true => json::print(&Answers { launch, kernels }),
        false => text::print(kernels, launch),
    };
    if let Some(jobs) = jobs::find(&args)? {
        return print(&inputs::explain(&args, &jobs)?);
    }
    let scan =
        binaries::scan(&args.files, &args.selection, |object| why(object, &args.kernel, launch));
    if scan.found.is_empty() {
        return Err(Failure::Reported);
    }
    let answers = settle(&args.kernel, scan.found)?.into_iter();
    let answers: Vec<_> = answers.map(|(origin, answer)| Located { origin, answer }).collect();
    let printed = print(&answers);
    for Located { origin, answer } in &answers {
        match (&answer.problem, &answer.why) {
            (Some(problem), None) => {
                terminal::error(format_args!("{origin}: no call chains: {problem}"))
            }
            (Some(problem), Some(_)) => terminal::warning(format_args!("{origin}: {problem}")),
            (None, _) => {}
        }
    }
    binaries::verdict(printed, scan.failed || answers.iter().any(|it| it.answer.why.is_none()))
}
