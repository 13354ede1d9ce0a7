//! `gfxlink report`: one page that needs no other file.

mod data;

use std::cmp::Reverse;
use std::path::PathBuf;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_linker::why::RecordError;

use crate::failure::{Failure, Outcome};
use crate::inventory::{Filter, badness};
use crate::{binaries, output, story, terminal, words};
use data::{Data, Entry};

/// Each story takes a walk of the call graph and a few kilobytes of the page.
const MAX_STORIES: usize = 2000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

pub(crate) fn run(args: Args) -> Outcome {
    binaries::protect_inputs(&args.files, &args.output)?;
    let scan =
        binaries::scan(&args.files, &args.filter.selection, |object| entries(object, &args.filter));
    if scan.found.is_empty() {
        return Err(Failure::Reported);
    }
    let mut rows = Vec::new();
    for (origin, (entries, problem)) in &scan.found {
        rows.extend(entries.iter().map(|entry| (origin, entry)));
        problem.iter().for_each(|problem| {
            terminal::warning(format_args!("{origin}: no call chains, because {problem}"))
        });
    }
    if rows.is_empty() {
        args.filter.explain_emptiness();
    }
    rows.sort_by_cached_key(|(_, entry)| Reverse(badness(&entry.kernel)));
    let names =
        args.files.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).display());
    let data = Data::new(words::list(names), !scan.failed, &rows);
    output::write_file(&args.output, page(&data).as_bytes())?;
    scan.outcome()
}

/// A code object's kernels, and what is wrong with its record if it has one.
fn entries(
    object: &CodeObject,
    filter: &Filter,
) -> Result<(Vec<Entry>, Option<RecordError>), String> {
    let mut kernels = filter.kernels(object)?;
    kernels.sort_by_cached_key(|kernel| Reverse(badness(kernel)));
    let worst: Vec<_> = kernels.iter().take(MAX_STORIES).collect();
    let stories = story::of_code_object(object, &worst);
    let problem = stories.as_ref().err().copied().filter(|&error| error != RecordError::Absent);
    let mut stories = stories.unwrap_or_default().into_iter();
    let entries = kernels.into_iter().map(|kernel| {
        let sections = stories.next().flatten().map(|story| story.sections(&kernel));
        Entry { kernel, sections }
    });
    Ok((entries.collect(), problem))
}

fn page(data: &Data) -> String {
    // Without `<`, nothing in the data can end its script element or open a comment.
    let json = serde_json::to_string(data).expect("the data has no maps").replace('<', "\\u003c");
    let frame = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"));
    frame.replace("/*DATA*/", &json)
}
