//! Kernels as CSV that is safe to open in a spreadsheet.

use std::collections::HashMap;
use std::io::{self, Write};

use gfxlink_abi::names::demangle;
use gfxlink_inspect::launch::Launch;

use crate::{terminal, words};
use gfxlink_driver::kernels::Row;

/// A title, and the cell for a row and its kernel's demangled name.
type Column = (&'static str, fn(&Row, &str) -> String);

const COLUMNS: &[Column] = &[
    ("file", |row, _| text(&row.origin.file)),
    ("place", |row, _| text(&row.origin.place)),
    ("target", |row, _| text(&row.kernel.target)),
    ("name", |row, _| text(&row.kernel.name)),
    ("demangled", |_, demangled| text(demangled)),
    ("vgprs", |row, _| row.kernel.vgprs.to_string()),
    ("agprs", |row, _| row.kernel.agprs.to_string()),
    ("sgprs", |row, _| row.kernel.sgprs.to_string()),
    ("lds", |row, _| row.kernel.lds.to_string()),
    ("scratch", |row, _| row.kernel.scratch.to_string()),
    ("dynamic_stack", |row, _| optional(row.kernel.dynamic_stack)),
    ("vgpr_spills", |row, _| optional(row.kernel.vgpr_spills)),
    ("sgpr_spills", |row, _| optional(row.kernel.sgpr_spills)),
    ("code_size", |row, _| optional(row.kernel.code_size)),
    ("wave_size", |row, _| optional(row.kernel.wave_size)),
    ("workgroup_min", |row, _| optional(row.kernel.workgroup_min)),
    ("workgroup_max", |row, _| optional(row.kernel.workgroup_max)),
    ("occupancy", |row, _| optional(row.kernel.occupancy)),
    ("max_occupancy", |row, _| optional(row.kernel.max_occupancy)),
    ("limited_by", |row, _| text(&words::list(&row.kernel.limited_by))),
    ("next_step", |row, _| text(&optional(row.kernel.next_step))),
    ("dynamic_lds", |row, _| row.kernel.dynamic_lds.to_string()),
    ("unlinked", |row, _| row.kernel.unlinked.to_string()),
];

const LAUNCH_COLUMN: Column = ("cannot_launch", |row, _| text(&optional(row.cannot_launch)));

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Always quoted, since some spreadsheets also split at semicolons. A spreadsheet runs a cell that
/// starts like a formula even then, unless an apostrophe comes first.
fn text(value: &str) -> String {
    let value = terminal::plain(value);
    let guard = if value.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", value.replace('"', "\"\""))
}

pub(super) fn write(out: &mut impl Write, rows: &[Row], launch: Launch) -> io::Result<()> {
    let columns = || COLUMNS.iter().chain((!launch.is_unspecified()).then_some(&LAUNCH_COLUMN));
    let titles: Vec<_> = columns().map(|&(title, _)| title).collect();
    writeln!(out, "{}", titles.join(","))?;
    // A library has each kernel once for each target, and demangling is slow.
    let mut known = HashMap::new();
    rows.iter().try_for_each(|row| {
        let name = &*row.kernel.name;
        let demangled = known.entry(name).or_insert_with(|| demangle(name).into_owned());
        let cells: Vec<_> = columns().map(|(_, cell)| cell(row, demangled)).collect();
        writeln!(out, "{}", cells.join(","))
    })
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn formulas_quotes_and_line_breaks_stay_text() {
        assert_eq!(text("=cmd|' /C calc'!A0"), "\"'=cmd|' /C calc'!A0\"");
        assert_eq!(text(" @SUM(1)"), "\"' @SUM(1)\"");
        assert_eq!(text("\t=a\",\r\nb"), r#""\t=a"",\r\nb""#);
    }
}
