//! What pruning did or refused, for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use gfxlink_inspect::container::Place;
use gfxlink_inspect::prune::{Cause, Leftover, Refusal, Report};

use super::Results;
use crate::binaries::Origin;
use crate::failure::Failure;
use crate::table::{Column, Table};
use crate::{terminal, words};

/// Of a longer list, people get this many and a count of the rest.
const MAX_LISTED: usize = 10;

fn origin(path: &Path, place: &Place) -> Origin {
    Origin::new(path, place, String::new())
}

pub(super) fn refuse(path: &Path, refusals: &[Refusal]) -> Failure {
    for Refusal { place, cause, .. } in refusals.iter().take(MAX_LISTED) {
        let cause = cause.to_string();
        terminal::error(format_args!("{}: {}", origin(path, place), terminal::plain(&cause)));
    }
    match refusals.first() {
        Some(Refusal { cause: Cause::Emptied(_), .. }) => terminal::note(format_args!(
            "{} would have no code for the GPUs; --allow-empty prunes all the same",
            words::count(refusals.len(), "bundle")
        )),
        Some(Refusal { cause: Cause::EmptiedFolder(_), .. }) => {
            terminal::note("--allow-empty prunes all the same");
        }
        Some(Refusal { cause: Cause::Only(_), .. }) => {}
        Some(Refusal { place, .. }) if !place.members.is_empty() => {
            terminal::note("--keep-going copies such a member as it is, and prunes the others");
        }
        _ => {}
    }
    Failure::Reported
}

/// Says which GPUs lack code, and what stays although it is for others.
pub(super) fn warn(path: &Path, report: &Report) {
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    for decision in &report.decisions {
        decision.lacks.iter().for_each(|gpu| lacking.entry(gpu).or_default().push(&decision.place));
    }
    for (gpu, places) in lacking {
        let (count, first) = (words::count(places.len(), "bundle"), origin(path, places[0]));
        terminal::warning(format_args!("no code for {gpu} in {count}, first in {first}"));
    }

    let mut listed = [0; 3];
    for (place, leftover) in &report.leftovers {
        let message =
            format!("{}: {}", origin(path, place), terminal::plain(&leftover.to_string()));
        let kind = match leftover {
            Leftover::Code(_) => 0,
            Leftover::Data(_) => 1,
            Leftover::Bitcode => 2,
            _ => {
                terminal::warning(message);
                continue;
            }
        };
        listed[kind] += 1;
        if listed[kind] <= MAX_LISTED / 2 {
            terminal::note(message);
        }
    }
    if let more @ 1.. = listed.iter().map(|count| count.saturating_sub(MAX_LISTED / 2)).sum() {
        terminal::note(format_args!("{more} more stay for such reasons; --json lists them"));
    }
}

pub(super) fn print(results: &Results) -> io::Result<()> {
    let mut out = terminal::stdout();
    let numbers = ["KEPT", "KEPT BYTES", "REMOVED", "REMOVED BYTES"].map(Column::right);
    let mut table = Table::new([Column::left("TARGET")].into_iter().chain(numbers));
    for it in &results.targets {
        let numbers = [it.kept as u64, it.kept_bytes, it.removed as u64, it.removed_bytes];
        let cells = numbers.map(|number| words::or_dash((number > 0).then_some(number)));
        table.row([it.target.to_owned()].into_iter().chain(cells));
    }
    table.print(&mut out)?;
    print_members(&mut out, results)?;

    let Results { input_bytes: before, output_bytes: after, .. } = *results;
    let percent = 100.0 * before.abs_diff(after) as f64 / before as f64;
    let change = match after.cmp(&before) {
        std::cmp::Ordering::Less => format!("{percent:.1}% less than {before}"),
        std::cmp::Ordering::Equal => "as many as before".into(),
        std::cmp::Ordering::Greater => format!("{percent:.1}% more than {before}"),
    };
    match &results.output {
        Some(path) => writeln!(out, "\nWrote {}: {after} bytes, {change}.", terminal::plain(path))?,
        None => writeln!(out, "\nThe output would have {after} bytes, {change}.")?,
    }
    out.flush()
}

/// The members of an archive or wheel that lose the most.
fn print_members(out: &mut impl Write, results: &Results) -> io::Result<()> {
    let mut members = BTreeMap::<_, u64>::new();
    for bundle in results.bundles.iter().filter(|it| !it.what.place.members.is_empty()) {
        for entry in bundle.what.entries.iter().filter(|entry| !entry.kept) {
            let removed =
                members.entry((&bundle.origin.file, bundle.what.is_file_removed)).or_default();
            *removed = removed.saturating_add(entry.bytes);
        }
    }
    if members.is_empty() {
        return Ok(());
    }
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_key(|&(_, removed)| Reverse(removed));
    let mut table = Table::new([
        Column::left("FILE").elastic(),
        Column::right("REMOVED BYTES"),
        Column::left(""),
    ]);
    for &((file, is_whole), removed) in members.iter().take(MAX_LISTED) {
        table.row([
            file.as_str(),
            &removed.to_string(),
            if is_whole { "the whole file" } else { "" },
        ]);
    }
    writeln!(out)?;
    table.print(out)?;
    if members.len() > MAX_LISTED {
        writeln!(out, "and {} more; --json lists them", members.len() - MAX_LISTED)?;
    }
    Ok(())
}
