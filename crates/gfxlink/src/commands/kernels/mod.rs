//! `gfxlink kernels`.

mod csv;
mod order;
mod text;

use std::io::Write;
use std::path::PathBuf;

use gfxlink_driver::kernels::{self, Listed, Row, Share};
use gfxlink_driver::scan::Scan;
use gfxlink_inspect::launch::Launch;
use serde::Serialize;

use crate::failure::{Outcome, conclude};
use crate::selection::{FilterFlags, LaunchFlags, sources};
use crate::watcher::Watcher;
use crate::{json, table, terminal};
use order::Order;

/// A table of more kernels than this becomes a summary and the first few.
const MAX_UNASKED_ROWS: usize = 100;
const ROWS_AFTER_SUMMARY: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    launch: LaunchFlags,
    /// The order of the rows [default: worst for a table or with --limit, else file]
    #[arg(long, value_name = "KEY")]
    sort: Option<Order>,
    /// Turn the order round
    #[arg(long)]
    reverse: bool,
    /// Print only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print every row of a long table
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print whole names, however wide the table gets
    #[arg(long)]
    wide: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    #[serde(skip_serializing_if = "Launch::is_unspecified")]
    launch: Launch,
    targets: Vec<Share<'a>>,
    kernels: &'a [Row<'a>],
}

pub(crate) fn run(args: Args) -> Outcome {
    let launch = args.launch.launch();
    let (sources, filter) = (sources(&args.files), args.filter.filter());
    let scan = Watcher::watch(|watcher| kernels::list(&sources, &filter, launch, watcher));
    // The end of the process frees it faster.
    let scan = std::mem::ManuallyDrop::new(scan);
    conclude(&scan.messages, false, || print(&scan, launch, &args))
}

fn print(scan: &Scan<Listed>, launch: Launch, args: &Args) -> Outcome {
    let mut rows = scan.rows();
    let is_table = !args.json && !args.csv;
    let default = if is_table || args.limit.is_some() { Order::Worst } else { Order::File };
    let order = args.sort.unwrap_or(default);
    order.sort(&mut rows);
    if args.reverse {
        rows.reverse();
    }
    let is_flood = is_table && !args.all && rows.len() > MAX_UNASKED_ROWS;
    let limit = args.limit.or(is_flood.then_some(ROWS_AFTER_SUMMARY));
    let shown = &rows[..limit.unwrap_or(usize::MAX).min(rows.len())];

    if args.json {
        return json::print(&Listing { launch, targets: scan.shares(), kernels: shown });
    }
    let mut out = terminal::stdout();
    if args.csv {
        csv::write(&mut out, shown, launch)?;
    } else {
        let width = if args.wide { usize::MAX } else { table::width() };
        if !launch.is_unspecified() && !rows.is_empty() {
            writeln!(out, "For a launch with {launch}:\n")?;
        }
        if is_flood && args.limit.is_none() {
            text::sizes(&scan.shares()).print_within(&mut out, width)?;
            writeln!(out)?;
            text::summary(&rows).print_within(&mut out, width)?;
            writeln!(out)?;
        }
        text::listing(shown, args.wide).print_within(&mut out, width)?;
        if shown.len() < rows.len() {
            let which = if order == Order::Worst && !args.reverse { "worst" } else { "first" };
            writeln!(
                out,
                "\nThe {which} {} of {} kernels; --all lists them all.",
                shown.len(),
                rows.len()
            )?;
        }
    }
    Ok(out.flush()?)
}
