//! `gfxlink extract`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use gfxlink_driver::extract::extract;
use gfxlink_driver::scan::Origin;
use serde::Serialize;

use crate::failure::{Outcome, conclude};
use crate::selection::{FilterFlags, sources};
use crate::table::{Column, Table};
use crate::watcher::Watcher;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the code objects; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    filter: FilterFlags,
    /// Print the list of files as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Written {
    path: String,
    target: String,
    size: usize,
    #[serde(flatten)]
    origin: Origin,
}

pub(crate) fn run(args: Args) -> Outcome {
    let (sources, filter) = (sources(&args.files), args.filter.filter());
    let scan = Watcher::watch(|watcher| extract(&sources, &filter, &args.output, watcher));
    let written = scan.found.into_iter().map(|(origin, file)| Written {
        path: file.path.display().to_string(),
        target: origin.target.clone(),
        size: file.size,
        origin,
    });
    let written: Vec<_> = written.collect();
    conclude(&scan.messages, false, || {
        if written.is_empty() { Ok(()) } else { print(&written, args.json) }
    })
}

fn print(written: &[Written], as_json: bool) -> Outcome {
    if as_json {
        return json::print(&HashMap::from([("code_objects", written)]));
    }
    let mut table =
        Table::new([Column::left("FILE"), Column::right("BYTES"), Column::left("FROM").elastic()]);
    for file in written {
        table.row([file.path.clone(), file.size.to_string(), file.origin.to_string()]);
    }
    let mut out = terminal::stdout();
    table.print(&mut out)?;
    Ok(out.flush()?)
}
