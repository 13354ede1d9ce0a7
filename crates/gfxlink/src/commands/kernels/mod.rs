//! `gfxlink kernels`.

mod csv;
mod text;

use std::io::Write;
use std::path::PathBuf;

use gfxlink_inspect::launch::Launch;
use serde::Serialize;

use crate::failure::Outcome;
use crate::inventory::{self, Filter, LaunchFlags, Order, Row, Share};
use crate::{json, table, terminal};

/// A table of more kernels than this becomes a summary and the first few.
const MAX_UNASKED_ROWS: usize = 100;
const ROWS_AFTER_SUMMARY: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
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
    let scan = inventory::read(&args.files, &args.filter, launch);
    let mut rows = inventory::rows(&scan, launch);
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
        json::print(&Listing { launch, targets: inventory::shares(&scan), kernels: shown })?;
        return scan.outcome();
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
            text::sizes(&inventory::shares(&scan)).print_within(&mut out, width)?;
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
    out.flush()?;
    scan.outcome()
}
