//! A comparison for people: a table for the terminal, or Markdown.

use std::io::{self, Write};

use gfxlink_inspect::diff::{Change, Diff, Metric, Status};
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::label::labels;

use crate::table::{Column, Table, elide};
use crate::{terminal, words};

/// With a hundred rows this keeps a comment well below GitHub's 65,536 characters.
const MAX_MARKDOWN_NAME: usize = 160;

const STATUSES: [(Status, &str); 5] = [
    (Status::Regressed, "regressed"),
    (Status::Changed, "changed"),
    (Status::Improved, "improved"),
    (Status::Added, "added"),
    (Status::Removed, "removed"),
];

const METRICS: [(Metric, &str); 12] = [
    (Metric::Occupancy, "WAVES"),
    (Metric::Vgprs, "VGPR"),
    (Metric::Agprs, "AGPR"),
    (Metric::Sgprs, "SGPR"),
    (Metric::Lds, "LDS"),
    (Metric::Scratch, "SCRATCH"),
    (Metric::DynamicStack, "DYNAMIC STACK"),
    (Metric::VgprSpills, "VGPR SPILLS"),
    (Metric::SgprSpills, "SGPR SPILLS"),
    (Metric::CodeSize, "CODE"),
    (Metric::WorkgroupMax, "WORKGROUP"),
    (Metric::WaveSize, "WAVE SIZE"),
];

fn summary(diff: &Diff) -> String {
    let count = |status| diff.changes.iter().filter(|change| change.status == status).count();
    let counts = STATUSES.map(|(status, word)| (count(status), word));
    let counts =
        counts.into_iter().filter(|&(count, _)| count > 0).chain([(diff.unchanged, "unchanged")]);
    format!("Kernels: {}.", words::list(counts.map(|(count, word)| format!("{count} {word}"))))
}

fn status(change: &Change) -> &'static str {
    STATUSES.iter().find(|(status, _)| *status == change.status).map_or("", |(_, word)| word)
}

fn target(change: &Change) -> String {
    match change.old.filter(|old| old.target != change.target) {
        Some(Kernel { target, .. }) => format!("{target} → {}", change.target),
        None => change.target.into(),
    }
}

/// Occupancy, and every metric in which one of these kernels differs.
fn metrics(changes: &[Change]) -> Vec<(Metric, &'static str)> {
    let differs =
        |metric| changes.iter().flat_map(|change| &change.deltas).any(|d| d.metric == metric);
    METRICS
        .into_iter()
        .filter(|&(metric, _)| metric == Metric::Occupancy || differs(metric))
        .collect()
}

fn cell(change: &Change, metric: Metric) -> String {
    let show = |value: u64| match metric {
        Metric::DynamicStack => if value == 0 { "no" } else { "yes" }.into(),
        _ => value.to_string(),
    };
    match change.deltas.iter().find(|delta| delta.metric == metric) {
        Some(delta) => format!("{} → {}", show(delta.old), show(delta.new)),
        None => {
            words::or_dash(change.new.or(change.old).and_then(|kernel| metric.of(kernel)).map(show))
        }
    }
}

fn omitted(out: &mut impl Write, diff: &Diff, shown: usize) -> io::Result<()> {
    match diff.changes.len() - shown {
        0 => Ok(()),
        rest => writeln!(out, "\n{rest} more are not shown; --all lists them."),
    }
}

pub(super) fn table(
    out: &mut impl Write,
    diff: &Diff,
    rows: usize,
    with_files: bool,
) -> io::Result<()> {
    let changes = &diff.changes[..rows.min(diff.changes.len())];
    let metrics = metrics(changes);
    let names = [
        Column::left("KERNEL").elastic(),
        Column::left("FILE").elastic(),
        Column::left("TARGET"),
        Column::left("STATUS"),
    ];
    let mut table =
        Table::new(names.into_iter().chain(metrics.iter().map(|(_, title)| Column::right(title))));
    let labels = words::labels(changes.iter().map(|change| change.name));
    for (change, label) in changes.iter().zip(labels) {
        let file = change.file.filter(|_| with_files).unwrap_or_default();
        let names = [label, file.into(), target(change), status(change).into()];
        table.row(names.into_iter().chain(metrics.iter().map(|&(metric, _)| cell(change, metric))));
    }
    table.print(out)?;
    omitted(out, diff, changes.len())?;
    writeln!(out, "{}{}", if changes.is_empty() { "" } else { "\n" }, summary(diff))
}

pub(super) fn markdown(
    out: &mut impl Write,
    diff: &Diff,
    rows: usize,
    with_files: bool,
) -> io::Result<()> {
    writeln!(out, "**{}**", summary(diff))?;
    let changes = &diff.changes[..rows.min(diff.changes.len())];
    if changes.is_empty() {
        return Ok(());
    }
    let metrics = metrics(changes);
    let titles: Vec<_> = metrics.iter().map(|&(_, title)| title).collect();
    let (file_title, file_rule) = if with_files { (" FILE |", "---|") } else { ("", "") };
    writeln!(out, "\n| KERNEL |{file_title} TARGET | STATUS | {} |", titles.join(" | "))?;
    writeln!(out, "|---|{file_rule}---|---|{}", "--:|".repeat(metrics.len()))?;
    let names: Vec<_> = changes.iter().map(|change| change.name).collect();
    for (change, label) in changes.iter().zip(labels(&names, MAX_MARKDOWN_NAME)) {
        let cells: Vec<_> = metrics.iter().map(|&(metric, _)| cell(change, metric)).collect();
        let (name, target) = (code(&label), code(&target(change)));
        let file = if with_files {
            format!(" {} |", code(change.file.unwrap_or("-")))
        } else {
            String::new()
        };
        writeln!(out, "| {name} |{file} {target} | {} | {} |", status(change), cells.join(" | "))?;
    }
    omitted(out, diff, changes.len())
}

/// A code span for a table cell, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let text = terminal::plain(text);
    // A backslash of the name's own must not use up the one that protects the bar.
    let text = elide(&text, MAX_MARKDOWN_NAME).replace("\\|", "\\ |").replace('|', "\\|");
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let space = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

#[cfg(test)]
mod tests {
    use super::code;

    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(code("operator|<a>"), "`operator\\|<a>`");
        assert_eq!(code("a``<img>`\n"), "``` a``<img>`\\n ```");
        assert_eq!(code("a\\|b"), "`a\\ \\|b`");
    }
}
