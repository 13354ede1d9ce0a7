//! `gfxlink why`.

mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use gfxlink_driver::explain::{Request, why};

use crate::failure::{Outcome, conclude};
use crate::json;
use crate::selection::{LaunchFlags, SelectionFlags, sources};
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A mangled or demangled name, or a part that only one kernel's name has
    kernel: String,
    /// Any binary, or a link's inputs: host or device objects, archives, @FILE
    #[arg(required_unless_present = "link_words", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// More of the link's command line, as for `gfxlink link`; nothing is written
    #[arg(last = true, value_name = "LINK-FLAG")]
    link_words: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let request = Request {
        kernel: args.kernel,
        sources: sources(&args.files),
        selection: args.selection.selection(),
        launch: args.launch.launch(),
        link_args: args.link_words,
        jobserver: crate::process::inherited_jobserver(),
    };
    let explained = Watcher::watch(|watcher| why(&request, watcher))?;
    conclude(&explained.messages, false, || match args.json {
        true => json::print(&explained),
        false => text::print(&explained.kernels, explained.launch),
    })
}
