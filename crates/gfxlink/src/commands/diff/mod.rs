//! `gfxlink diff`.

mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use gfxlink_inspect::diff::baseline::{self, Row};
use gfxlink_inspect::diff::{Diff, Status, Strictness, diff_files};

use crate::failure::{Failure, Outcome};
use crate::inventory::Filter;
use crate::{binaries, input, json, terminal};

const MAX_UNASKED_ROWS: usize = 100;
const UNLINKED: &str = "some kernels are not linked yet, so a change in what they call does not show; compare the linked files";

#[derive(serde::Serialize)]
struct Results<'a> {
    #[serde(flatten)]
    diff: &'a Diff<'a>,
    unlinked: bool,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The earlier build: a binary, a folder, or the saved output of `kernels --json`
    old: PathBuf,
    /// The later build, likewise
    new: PathBuf,
    #[command(flatten)]
    filter: Filter,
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
    if args.old == Path::new("-") && args.new == Path::new("-") {
        return Err(Failure::Usage("only one side can be standard input".into()));
    }
    let (old, old_failed) = read(&args.old, &args.filter)?;
    let (new, new_failed) = read(&args.new, &args.filter)?;
    if old.is_empty() && new.is_empty() {
        // A mistyped filter must not pass for a build without regressions.
        args.filter.explain_emptiness();
        return Err(Failure::Reported);
    }
    for (path, rows) in [(&args.old, &old), (&args.new, &new)] {
        if rows.iter().any(|row| row.kernel.unlinked) {
            terminal::warning(format_args!("{}: {UNLINKED}", path.display()));
        }
    }
    let [old, new] = [&old, &new]
        .map(|rows| rows.iter().map(|row| (&*row.file, &row.kernel)).collect::<Vec<_>>());
    let diff = diff_files(
        &old,
        &new,
        if args.strict { Strictness::Resources } else { Strictness::Effects },
    );
    let has_several_files =
        [&old, &new].iter().any(|rows| rows.iter().any(|row| row.0 != rows[0].0));
    let is_unlinked = old.iter().chain(&new).any(|(_, kernel)| kernel.unlinked);
    let print = || {
        if args.json {
            return json::print(&Results { diff: &diff, unlinked: is_unlinked });
        }
        let rows = if args.all { usize::MAX } else { MAX_UNASKED_ROWS };
        let mut out = terminal::stdout();
        if args.markdown {
            text::markdown(&mut out, &diff, rows, has_several_files)?;
            // Nobody who reads a pull request sees standard error.
            if is_unlinked {
                writeln!(out, "\n**Warning:** {UNLINKED}.")?;
            }
        } else {
            text::table(&mut out, &diff, rows, has_several_files)?;
        }
        Ok(out.flush()?)
    };
    let regressed = diff.changes.iter().any(|change| change.status == Status::Regressed);
    binaries::verdict(print(), old_failed || new_failed || (args.fail_on_regression && regressed))
}

/// One side's kernels, and whether a part of it was unreadable.
fn read(path: &Path, filter: &Filter) -> Outcome<(Vec<Row>, bool)> {
    let scan = if path.is_dir() {
        binaries::scan(&[path.into()], &filter.selection, |object| filter.kernels(object))
    } else {
        let contents = input::open(path)?;
        if let Some(listing) = baseline::read(&contents) {
            let mut kernels = listing.map_err(|cause| Failure::at(path, cause))?;
            if kernels.is_empty() {
                // `kernels --json` prints this too when it cannot read its input.
                terminal::warning(format_args!("{}: it lists no kernels", path.display()));
            }
            kernels.retain(|row| filter.includes(&row.kernel));
            return Ok((kernels, false));
        }
        binaries::scan_contents(path, &contents, &filter.selection, |object| filter.kernels(object))
    };
    if scan.found.is_empty() {
        return Err(Failure::Reported);
    }
    let rows = scan.found.into_iter().flat_map(|(origin, kernels)| {
        kernels.into_iter().map(move |kernel| Row { file: origin.file.clone(), kernel })
    });
    Ok((rows.collect(), scan.failed))
}
