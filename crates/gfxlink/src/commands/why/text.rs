//! An explanation for the terminal.

use std::io::{self, Write};

use gfxlink_inspect::explain::{Answer, Section};
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::launch::Launch;

use crate::failure::Outcome;
use crate::table::{self, Column, Table};
use crate::{terminal, words};
use gfxlink_driver::explain::Located;

pub(super) fn print(answers: &[Located], launch: Launch) -> Outcome {
    let mut out = terminal::stdout();
    for (index, Located { origin, answer, .. }) in answers.iter().enumerate() {
        if index > 0 {
            writeln!(out, "\n")?;
        }
        heading(&mut out, &origin.file, answer, launch)?;
        for section in answer.why.iter().flat_map(|why| why.sections(&answer.kernel)) {
            write_section(&mut out, &section)?;
        }
    }
    Ok(out.flush()?)
}

fn heading(
    out: &mut impl Write,
    file: &str,
    Answer { kernel, vgpr_budget, cannot_launch, .. }: &Answer,
    launch: Launch,
) -> io::Result<()> {
    let Kernel { target, vgprs, agprs, sgprs, lds, scratch, .. } = kernel;
    sentence(out, "", &format!("{} on {target}, in {file}", words::short_name(&kernel.name)))?;
    let dynamic = if kernel.dynamic_stack == Some(true) { " or more" } else { "" };
    let spills =
        kernel.spills().map(|spills| format!(", {}", words::count(spills as usize, "spill")));
    let registers =
        format!("{vgprs} VGPRs, {agprs} AGPRs, {sgprs} SGPRs{}", spills.unwrap_or_default());
    sentence(
        out,
        "  ",
        &format!("{registers}; {lds} bytes of LDS, {scratch}{dynamic} of scratch."),
    )?;
    if !launch.is_unspecified() {
        sentence(out, "  ", &format!("For a launch with {launch}:"))?;
    }
    if let Some(obstacle) = cannot_launch {
        return sentence(out, "  ", &format!("It cannot launch: {obstacle}."));
    }
    if let Some((waves, most)) = kernel.occupancy.zip(kernel.max_occupancy) {
        let limit = match &kernel.limited_by[..] {
            [] => String::new(),
            limiters => format!(", limited by {}", words::list(limiters)),
        };
        let step = kernel.next_step.map(|step| format!(": {step}")).unwrap_or_default();
        sentence(out, "  ", &format!("{waves} of {most} waves{limit}{step}."))?;
    }
    let largest = kernel.workgroup_max.filter(|_| launch.workgroup.is_none());
    if let Some((budget, size)) = vgpr_budget.filter(|budget| budget < vgprs).zip(largest) {
        sentence(
            out,
            "  ",
            &format!("It cannot launch: a workgroup of {size} leaves it {budget} VGPRs."),
        )?;
    }
    Ok(())
}

fn write_section(out: &mut impl Write, section: &Section) -> io::Result<()> {
    writeln!(out, "\n{}", section.title)?;
    let mut table =
        Table::new([Column::left("").elastic(), Column::left("").elastic(), Column::right("")]);
    for line in &section.lines {
        table.row([&format!("  {}", line.name), &line.place, &line.amount]);
    }
    table.print(out)?;
    section.remarks.iter().try_for_each(|remark| sentence(out, "  ", remark))
}

/// Names can run to kilobytes; a few lines of the terminal are enough for any sentence.
fn sentence(out: &mut impl Write, indent: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{indent}{}", table::elide(&terminal::plain(text), 4 * table::width()))
}
