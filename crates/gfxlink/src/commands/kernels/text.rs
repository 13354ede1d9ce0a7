//! Kernels as tables for people.

use std::collections::BTreeMap;

use gfxlink_abi::names::demangle;
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::limiter::Limiter;

use crate::table::{Column, Table};
use crate::words::{self, or_dash};
use gfxlink_driver::kernels::{Row, Share};

pub(super) fn listing(rows: &[Row], whole_names: bool) -> Table {
    let names =
        [Column::left("KERNEL").elastic(), Column::left("FILE").elastic(), Column::left("TARGET")];
    let counts =
        ["VGPR", "AGPR", "SGPR", "LDS", "SCRATCH", "SPILLS", "CODE", "WAVES"].map(Column::right);
    let advice = ["LIMIT", "NEXT STEP"].map(Column::left);
    let mut table = Table::new(names.into_iter().chain(counts).chain(advice));
    let one_file = rows.iter().all(|row| row.origin.file == rows[0].origin.file);
    let names = match whole_names {
        true => rows.iter().map(|row| demangle(&row.kernel.name).into()).collect(),
        false => words::labels(rows.iter().map(|row| &*row.kernel.name)),
    };
    let at_least = |bytes: u32, can_grow| format!("{bytes}{}", if can_grow { "+" } else { "" });
    for (Row { origin, kernel, cannot_launch, .. }, name) in rows.iter().zip(names) {
        let waves = kernel.occupancy.zip(kernel.max_occupancy);
        table.row([
            name,
            if one_file { String::new() } else { origin.file.clone() },
            kernel.target.clone(),
            kernel.vgprs.to_string(),
            kernel.agprs.to_string(),
            kernel.sgprs.to_string(),
            at_least(kernel.lds, kernel.dynamic_lds),
            at_least(kernel.scratch, kernel.dynamic_stack == Some(true)),
            or_dash(kernel.spills()),
            or_dash(kernel.code_size),
            or_dash(waves.map(|(waves, most)| format!("{waves}/{most}"))),
            words::list(&kernel.limited_by),
            match cannot_launch {
                Some(obstacle) => format!("cannot launch: {obstacle}"),
                None => kernel.next_step.map(|step| step.to_string()).unwrap_or_default(),
            },
        ]);
    }
    table
}

/// For each target, the bytes that its code objects take.
pub(super) fn sizes(shares: &[Share]) -> Table {
    let numbers = ["CODE OBJECTS", "BYTES", "SHARE"].map(Column::right);
    let mut table = Table::new([Column::left("TARGET")].into_iter().chain(numbers));
    let total: usize = shares.iter().map(|share| share.bytes).sum();
    for Share { target, code_objects, bytes, .. } in shares {
        let share = format!("{:.0}%", 100.0 * *bytes as f64 / total as f64);
        table.row([target.to_string(), code_objects.to_string(), bytes.to_string(), share]);
    }
    table
}

/// For each target, how many kernels there are of each kind.
pub(super) fn summary(rows: &[Row]) -> Table {
    type Kind = (&'static str, fn(&Kernel) -> bool);
    let kinds: [Kind; 8] = [
        ("KERNELS", |_| true),
        ("SPILL", |kernel| kernel.spills() > Some(0)),
        ("SCRATCH", |kernel| kernel.scratch > 0 || kernel.dynamic_stack == Some(true)),
        ("FULL", |kernel| kernel.occupancy.is_some() && kernel.limited_by.is_empty()),
        ("VGPR-BOUND", |kernel| kernel.limited_by.contains(&Limiter::Vgprs)),
        ("SGPR-BOUND", |kernel| kernel.limited_by.contains(&Limiter::Sgprs)),
        ("LDS-BOUND", |kernel| kernel.limited_by.contains(&Limiter::Lds)),
        ("NO LAUNCH", |kernel| kernel.occupancy == Some(0)),
    ];
    let mut by_target = BTreeMap::<&str, [usize; 8]>::new();
    for Row { kernel, .. } in rows {
        let counts = by_target.entry(&kernel.target).or_default();
        counts.iter_mut().zip(kinds).for_each(|(count, (_, is))| *count += usize::from(is(kernel)));
    }
    let all_launch = rows.iter().all(|row| row.cannot_launch.is_none());
    let titles = kinds[..kinds.len() - usize::from(all_launch)].iter();
    let titles = titles.map(|(title, _)| Column::right(title));
    let mut table = Table::new([Column::left("TARGET")].into_iter().chain(titles));
    for (target, counts) in by_target {
        table.row([target.to_owned()].into_iter().chain(counts.map(|count| count.to_string())));
    }
    table
}
