//! What pruning did, for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use gfxlink_abi::sort::Sort;

use super::Results;
use crate::table::{Column, Table};
use crate::{terminal, words};

/// Of a longer list, people get this many and a count of the rest.
const MAX_LISTED: usize = 10;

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
    members.order_by(|&(_, removed)| Reverse(removed));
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
