//! Writing a library, an archive or a wheel again without the code for other GPUs.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use gfxlink_inspect::container::Place;
use gfxlink_inspect::prune::{self, Cause, Leftover, Refusal, Report};
pub use gfxlink_inspect::prune::{Gpu, Repack, Request};

use crate::input::{self, state_of};
use crate::observer::go_on;
use crate::output::{Inputs, Output};
use crate::scan::Origin;
use crate::threads::{Pinning, Threads};
use crate::words::{self, shown};
use crate::{Error, Message, Observer, Progress, Result};

/// Of a longer list, people get this many and a count of the rest.
const MOST_LISTED: usize = 10;

/// What pruning did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pruned {
    /// The size of the input.
    pub input_bytes: u64,
    /// The size of the output, written or not.
    pub output_bytes: u64,
    /// What became of each bundle.
    pub report: Report,
    /// Which GPUs lack code, and what stays although it is for others.
    pub warnings: Vec<Message>,
}

/// Prunes the file at `path`. Without an `output`, it only tells what would go.
///
/// # Errors
/// If the file cannot be rewritten safely, or cannot be read or written.
pub fn prune(
    path: &Path,
    output: Option<&Path>,
    request: &Request<'_>,
    observer: &dyn Observer,
) -> Result<Pruned> {
    let mut inputs = Inputs::default();
    inputs.add_path(path);
    output.iter().try_for_each(|output| inputs.protect(output))?;
    let facts = || fs::metadata(path).ok().filter(|facts| facts.is_file() && path != "-");
    let stamp = |facts: &fs::Metadata| (facts.ino(), state_of(facts));
    let (before, contents) = (facts(), input::open(path)?);

    Threads::start(None, Pinning::None).run(|| {
        let (reopen, advance) =
            (|| contents.reopen(), || observer.progress(Progress::CodeObjectFound));
        let mut request = request.clone();
        (request.options.reopen, request.progress) = (&reopen, &advance);
        let pruned =
            prune::prune(&contents, &request).map_err(|refusals| refuse(path, &refusals))?;
        go_on(observer)?;
        let output_bytes = pruned.contents.size();
        if let Some(output) = output {
            let draft = Output::create(output, output_bytes, &inputs)?;
            let written = pruned
                .contents
                .write(&contents, &request.options, |at, bytes| draft.write_at(at, bytes));
            written.map_err(Error::io("write", output))?;
            if facts().as_ref().map(stamp) != before.as_ref().map(stamp) {
                return Err(Error::at(path, "it changed while it was being read"));
            }
            // With the input's permissions a program still runs, but it is never set-user-ID.
            if let Some(input) = &before {
                draft.set_permissions(Permissions::from_mode(input.mode() & 0o777))?;
            }
            draft.commit()?;
        }
        let warnings = warnings(path, &pruned.report);
        Ok(Pruned {
            input_bytes: contents.len() as u64,
            output_bytes,
            report: pruned.report,
            warnings,
        })
    })
}

fn located(path: &Path, place: &Place, text: impl ToString) -> String {
    format!("{}: {}", Origin::new(path, place, String::new()), shown(text.to_string()))
}

fn refuse(path: &Path, refusals: &[Refusal]) -> Error {
    let errors = refusals
        .iter()
        .take(MOST_LISTED)
        .map(|it| Message::error("file", located(path, &it.place, &it.cause)));
    let remedy = refusals.first().and_then(|first| match first.cause {
        Cause::Emptied(_) => Some(format!(
            "{} would have no code for the GPUs; --allow-empty prunes all the same",
            words::count(refusals.len(), "bundle")
        )),
        Cause::EmptiedFolder(_) => Some("--allow-empty prunes all the same".into()),
        Cause::Only(_) => None,
        _ if first.place.members.is_empty() => None,
        _ => Some("--keep-going copies such a member as it is, and prunes the others".into()),
    });
    Error::Problems(errors.chain(remedy.map(|remedy| Message::note("usage", remedy))).collect())
}

fn warnings(path: &Path, report: &Report) -> Vec<Message> {
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    for decision in &report.decisions {
        decision.lacks.iter().for_each(|gpu| lacking.entry(gpu).or_default().push(&decision.place));
    }
    let mut messages = Vec::new();
    for (gpu, places) in lacking {
        let (count, first) =
            (words::count(places.len(), "bundle"), Origin::new(path, places[0], String::new()));
        messages.push(Message::warning(
            "file",
            format_args!("no code for {gpu} in {count}, first in {first}"),
        ));
    }

    let mut listed = [0; 3];
    for (place, leftover) in &report.leftovers {
        let text = located(path, place, leftover);
        let kind = match leftover {
            Leftover::Code(_) => 0,
            Leftover::Data(_) => 1,
            Leftover::Bitcode => 2,
            _ => {
                messages.push(Message::warning("file", text));
                continue;
            }
        };
        listed[kind] += 1;
        messages.extend((listed[kind] <= MOST_LISTED / 2).then(|| Message::note("file", text)));
    }
    if let more @ 1.. = listed.iter().map(|count| count.saturating_sub(MOST_LISTED / 2)).sum() {
        messages.push(Message::note(
            "omitted",
            format_args!("{more} more stay for such reasons; --json lists them"),
        ));
    }
    messages
}
