//! `gfxlink report`: one page that needs no other file.

mod data;

use std::cmp::Reverse;
use std::path::PathBuf;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::explain::{Answer, Explanation, Problem, explain};
use gfxlink_inspect::launch::Launch;

use crate::failure::{Failure, Outcome};
use crate::inventory::{Filter, badness};
use crate::{binaries, output, terminal, words};
use data::{Data, Entry};

/// Each explanation takes a walk of the call graph and a few kilobytes of the page.
const MAX_EXPLAINED: usize = 2000;
const UNLINKED: &str = "some kernels are not linked yet, so their figures leave out what they call";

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
        problem.iter().for_each(|problem| terminal::warning(format_args!("{origin}: {problem}")));
    }
    if rows.is_empty() {
        args.filter.explain_emptiness();
    }
    if rows.iter().any(|(_, entry)| entry.kernel.unlinked) {
        terminal::warning(UNLINKED);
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
) -> Result<(Vec<Entry>, Option<Problem>), ReadError> {
    let mut kernels = filter.kernels(object)?;
    kernels.sort_by_cached_key(|kernel| Reverse(badness(kernel)));
    let rest = kernels.split_off(kernels.len().min(MAX_EXPLAINED)).into_iter().map(|kernel| {
        let remark = format!(
            "Only the {MAX_EXPLAINED} worst kernels of a code object are explained here. Run \
             `gfxlink why` on this one, or make a report with --name."
        );
        Entry { kernel, sections: Vec::new(), remark }
    });
    let answers = explain(object, kernels, Launch::default())?;
    let mut problems = answers.iter().filter_map(|answer| answer.problem.as_ref());
    let damage = problems.find(|problem| matches!(problem, Problem::Record(_))).cloned();
    Ok((answers.into_iter().map(entry).chain(rest).collect(), damage))
}

fn entry(Answer { kernel, why, problem, .. }: Answer) -> Entry {
    let (sections, remark) = match (why, problem) {
        _ if kernel.unlinked => {
            let remark = "It is not linked yet. Make a report of the linked file, or run \
                          `gfxlink why` on all the link's inputs.";
            (Vec::new(), remark.into())
        }
        (Some(why), _) if why.is_bare() => (Vec::new(), Explanation::BARE.into()),
        (Some(why), _) => (why.sections(&kernel), String::new()),
        (None, problem) => {
            let cause = problem.map(|problem| format!(": {problem}")).unwrap_or_default();
            (Vec::new(), format!("It cannot be explained{cause}."))
        }
    };
    Entry { kernel, sections, remark }
}

fn page(data: &Data) -> String {
    // Without `<`, nothing in the data can end its script element or open a comment.
    let json = serde_json::to_string(data).expect("the data has no maps").replace('<', "\\u003c");
    let frame = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"));
    frame.replace("/*DATA*/", &json)
}
