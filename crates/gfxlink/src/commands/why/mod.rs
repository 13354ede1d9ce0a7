//! `gfxlink why`.

mod choice;
mod inputs;
mod jobs;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::launch::{Launch, Obstacle};
use serde::Serialize;

use crate::binaries::{self, Origin, Selection};
use crate::failure::{Failure, Outcome};
use crate::inventory::LaunchFlags;
use crate::story::{self, Story};
use crate::{json, terminal};
use choice::Choice;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A mangled or demangled name, or a part that only one kernel's name has
    kernel: String,
    /// A binary that gfxlink linked, or a link's inputs: host or device objects, archives, @FILE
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
struct Answer {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    kernel: Kernel,
    #[serde(skip_serializing_if = "Option::is_none")]
    cannot_launch: Option<Obstacle>,
    /// Absent if the file has no record.
    why: Option<Story>,
    /// For a link's inputs: the most vector registers with which the kernel can launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    vgpr_budget: Option<u32>,
    /// For a link's inputs: whether the link is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<bool>,
}

#[derive(Serialize)]
struct Answers<'a> {
    #[serde(skip_serializing_if = "Launch::is_unspecified")]
    launch: Launch,
    kernels: &'a [Answer],
}

pub(crate) fn run(args: Args) -> Outcome {
    let launch = args.launch.launch();
    let print = |kernels: &[Answer]| match args.json {
        true => json::print(&Answers { launch, kernels }),
        false => text::print(kernels, launch),
    };
    if let Some(jobs) = jobs::find(&args)? {
        return print(&inputs::explain(&args, &jobs)?);
    }
    let scan = binaries::scan(&args.files, &args.selection, |object| {
        let mut kernels = launch.kernels(object)?;
        let choice = Choice::new(&args.kernel, kernels.iter().map(|kernel| &*kernel.name));
        kernels.retain(|kernel| choice.only() == Some(&kernel.name));
        let launched: Vec<_> = kernels.iter().map(|kernel| launch.folded_into(kernel)).collect();
        let stories = match &launched.iter().collect::<Vec<_>>()[..] {
            [] => Ok(Vec::new()),
            chosen => story::of_code_object(object, chosen),
        };
        Ok((choice, kernels, stories))
    });
    if scan.found.is_empty() {
        return Err(Failure::Reported);
    }
    let name = Choice::settle(&args.kernel, scan.found.iter().map(|(_, (choice, ..))| choice))?;

    let (mut answers, mut unexplained) = (Vec::new(), None);
    for (origin, (_, kernels, stories)) in scan.found {
        if kernels.first().is_some_and(|kernel| kernel.name == name) {
            let stories = stories.unwrap_or_else(|error| {
                unexplained.get_or_insert(format!("{origin}: no call chains, because {error}"));
                Vec::new()
            });
            let mut stories = stories.into_iter();
            answers.extend(kernels.into_iter().map(|kernel| {
                let (why, cannot_launch) = (stories.next().flatten(), launch.obstacle(&kernel));
                let origin = origin.clone();
                Answer { origin, kernel, cannot_launch, why, vgpr_budget: None, refused: None }
            }));
        }
    }
    let printed = print(&answers);
    let failed = scan.failed || unexplained.is_some();
    unexplained.into_iter().for_each(terminal::error);
    binaries::verdict(printed, failed)
}
