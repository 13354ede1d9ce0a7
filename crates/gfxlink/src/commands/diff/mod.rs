//! `gfxlink diff`.

mod text;

use std::io::Write;
use std::path::PathBuf;

use gfxlink_driver::diff::{Builds, Comparison, UNLINKED};
use gfxlink_inspect::diff::Strictness;

use crate::failure::{Outcome, conclude};
use crate::selection::FilterFlags;
use crate::watcher::Watcher;
use crate::{json, terminal};

const MAX_UNASKED_ROWS: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The earlier build: a binary, a folder, or the saved output of `kernels --json`
    old: PathBuf,
    /// The later build, likewise
    new: PathBuf,
    #[command(flatten)]
    filter: FilterFlags,
    /// Exit with 1 if a kernel lost occupancy, or gained spills, scratch or a dynamic stack
    #[arg(long)]
    fail_on_regression: bool,
    /// Count more registers or LDS as a regression even where they cost no wave
    #[arg(long)]
    strict: bool,
    /// Print every row of a long table
    #[arg(long)]
    all: bool,
    /// Print Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
}

pub(crate) fn run(args: Args) -> Outcome {
    let (old, new) = ((&args.old).into(), (&args.new).into());
    let builds =
        Watcher::watch(|watcher| Builds::read(&old, &new, &args.filter.filter(), watcher))?;
    let comparison =
        builds.compare(if args.strict { Strictness::Resources } else { Strictness::Effects });
    let has_failed = args.fail_on_regression && comparison.regressed();
    conclude(&builds.messages, has_failed, || print(&builds, &comparison, &args))
}

fn print(builds: &Builds, comparison: &Comparison, args: &Args) -> Outcome {
    if args.json {
        return json::print(comparison);
    }
    let has_several_files = [&builds.old, &builds.new]
        .iter()
        .any(|rows| rows.iter().any(|row| row.file != rows[0].file));
    let rows = if args.all { usize::MAX } else { MAX_UNASKED_ROWS };
    let mut out = terminal::stdout();
    if args.markdown {
        text::markdown(&mut out, &comparison.diff, rows, has_several_files)?;
        // Nobody who reads a pull request sees standard error.
        if comparison.unlinked {
            writeln!(out, "\n**Warning:** {UNLINKED}.")?;
        }
    } else {
        text::table(&mut out, &comparison.diff, rows, has_several_files)?;
    }
    Ok(out.flush()?)
}
