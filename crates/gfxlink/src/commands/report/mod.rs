//! `gfxlink report`: one page that needs no other file.

mod data;

use std::cmp::Reverse;
use std::path::PathBuf;

use gfxlink_abi::sort::Sort;
use gfxlink_driver::kernels::badness;
use gfxlink_driver::{report, write_file};

use crate::failure::{Outcome, conclude};
use crate::selection::{FilterFlags, sources};
use crate::watcher::Watcher;
use crate::words;
use data::Data;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    #[command(flatten)]
    filter: FilterFlags,
}

pub(crate) fn run(args: Args) -> Outcome {
    let (sources, filter) = (sources(&args.files), args.filter.filter());
    let scan = Watcher::watch(|watcher| report::gather(&sources, &filter, watcher));
    conclude(&scan.messages, false, || {
        if scan.found.is_empty() {
            return Ok(());
        }
        let rows = scan
            .found
            .iter()
            .flat_map(|(origin, entries)| entries.iter().map(move |entry| (origin, entry)));
        let mut rows: Vec<_> = rows.collect();
        rows.order_by(|(_, entry)| Reverse(badness(&entry.kernel)));
        let names =
            args.files.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).display());
        let data = Data::new(words::list(names), !scan.failed(), &rows);
        Ok(write_file(&args.output, page(&data).as_bytes(), &scan.inputs)?)
    })
}

fn page(data: &Data) -> String {
    // Without `<`, nothing in the data can end its script element or open a comment.
    let json = serde_json::to_string(data).expect("the data has no maps").replace('<', "\\u003c");
    let frame = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"));
    frame.replace("/*DATA*/", &json)
}
