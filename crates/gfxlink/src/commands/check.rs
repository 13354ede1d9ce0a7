//! `gfxlink check`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::names::demangle;
use gfxlink_driver::check::{Checked, Listed, Located, Request, check};
use gfxlink_inspect::check::{Rule, Severity, Unaudited};
use gfxlink_inspect::device::{Device, Gap, Release, Survey};

use crate::failure::{Outcome, conclude};
use crate::selection::{SelectionFlags, sources};
use crate::watcher::Watcher;
use crate::{json, table, terminal, words};

/// People get this many findings of one rule, and a count of the rest.
const MAX_PER_RULE: usize = 50;
const MAX_NAME_WIDTH: usize = 120;
const MAX_LOST_KERNELS: usize = 5;
/// More kernels that are not audited are only counted.
const MAX_UNAUDITED: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also enforce the limits in this file
    #[arg(long, value_name = "FILE.toml")]
    budget: Option<PathBuf>,
    /// Check that there is code for this GPU, such as gfx90a:sramecc+:xnack-, and only that code
    #[arg(long = "device", value_name = "GPU", value_delimiter = ',', conflicts_with = "targets")]
    devices: Vec<Device>,
    /// With --device, allow only what this release of ROCm can load, such as 6.4
    #[arg(long, value_name = "VERSION", requires = "devices")]
    rocm: Option<Release>,
    /// Ignore the findings of this rule, such as unresolved-symbol
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    #[arg(value_parser = rule_parser(), hide_possible_values = true)]
    allow: Vec<Rule>,
    #[command(flatten)]
    selection: SelectionFlags,
    /// Do not read the instructions
    #[arg(long)]
    no_code: bool,
    /// Print every finding, and every kernel that is not audited
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    let named = |name: String| Rule::all().find(|rule| rule.name() == name).ok_or("no such rule");
    PossibleValuesParser::new(Rule::all().map(Rule::name)).try_map(named)
}

pub(crate) fn run(args: Args) -> Outcome {
    let Args { devices, rocm, allow, no_code, .. } = args;
    let (sources, selection) = (sources(&args.files), args.selection.selection());
    let request = Request {
        sources,
        selection,
        budget: args.budget.map(Into::into),
        devices,
        rocm,
        allow,
        no_code,
    };
    let checked = Watcher::watch(|watcher| check(&request, watcher))?;
    conclude(&checked.messages, !checked.passed(), || match args.json {
        true => json::print(&checked),
        false => Ok(print(&checked, args.all)?),
    })
}

/// The message, then the lines below it.
fn lines(listed: &Listed, all: bool) -> Vec<String> {
    let fit = |name: &str| table::elide(name, MAX_NAME_WIDTH).into_owned();
    match listed {
        Listed::Fault(Located { origin, target, finding, .. }) => {
            let kernel = finding.kernel.as_deref().map(words::short_name);
            let kernel = kernel.map(|name| format!("kernel `{}`: ", fit(&name)));
            let target = target.as_ref().map(|target| format!(" ({target})")).unwrap_or_default();
            let message = format!("{}{}", kernel.unwrap_or_default(), finding.message);
            vec![message, format!("  in {origin}{target}")]
        }
        Listed::Gap(Gap { message, file, place, kernels, .. }) => {
            let separator = if place.is_empty() { "" } else { ": " };
            let mut lines = vec![message.clone(), format!("  in {file}{separator}{place}")];
            let shown = if all { kernels.len() } else { kernels.len().min(MAX_LOST_KERNELS) };
            if shown > 0 {
                lines.push(format!("  {} lost:", words::count(kernels.len(), "kernel")));
            }
            lines.extend(kernels[..shown].iter().map(|it| format!("    {}", fit(&demangle(it)))));
            if shown < kernels.len() {
                lines.push(format!("    and {} more; --all lists them", kernels.len() - shown));
            }
            lines
        }
    }
}

fn print(results: &Checked, all: bool) -> io::Result<()> {
    let mut out = terminal::stdout();
    let mut tallies = BTreeMap::new();
    for finding in &results.findings {
        let (severity, rule) = finding.heading();
        let tally = tallies.entry(rule).or_insert(0);
        *tally += 1;
        if *tally > MAX_PER_RULE && !all {
            continue;
        }
        let severity = if severity == Severity::Error { "error" } else { "warning" };
        write!(out, "{severity}[{rule}]: ")?;
        for line in lines(finding, all) {
            writeln!(out, "{}", terminal::plain(&line))?;
        }
    }
    for (rule, tally) in tallies.into_iter().filter(|&(_, tally)| tally > MAX_PER_RULE && !all) {
        writeln!(out, "{} more of {rule}; --all lists them.", tally - MAX_PER_RULE)?;
    }
    if let Some(survey) = results.survey.as_ref().filter(|survey| survey.bundles > 0) {
        print_survey(&mut out, survey)?;
    }
    if results.code_objects > 0 {
        if let Some(unaudited) = &results.unaudited {
            print_audit(&mut out, results.audited, unaudited, all)?;
        }
        writeln!(
            out,
            "Checked {} in {}: {}, {}{}.",
            words::count(results.kernels, "kernel"),
            words::count(results.code_objects, "code object"),
            words::count(results.errors, "error"),
            words::count(results.warnings, "warning"),
            if results.complete { "" } else { ", but some input could not be read" },
        )?;
    }
    out.flush()
}

fn print_audit(
    out: &mut impl Write,
    audited: usize,
    others: &[Located<Unaudited>],
    all: bool,
) -> io::Result<()> {
    let mut tallies = BTreeMap::new();
    for Located { origin, finding, .. } in others {
        *tallies.entry(finding.cause).or_insert(0) += 1;
        if all || others.len() <= MAX_UNAUDITED {
            let name = words::short_name(&finding.kernel);
            let line =
                format!("kernel `{}`: {}", table::elide(&name, MAX_NAME_WIDTH), finding.message);
            writeln!(out, "not audited: {}", terminal::plain(&line))?;
            writeln!(out, "  in {origin} ({})", terminal::plain(&origin.target))?;
        }
    }
    if others.is_empty() {
        return Ok(());
    }
    let causes = words::list(tallies.iter().map(|(cause, count)| format!("{count} {cause}")));
    let hint = if all || others.len() <= MAX_UNAUDITED { "" } else { "; --all lists them" };
    writeln!(
        out,
        "Audited the code of {}. Not audited: {causes}{hint}.",
        words::count(audited, "kernel")
    )
}

/// Every file that lacks code is named here, however many findings were left out above.
fn print_survey(out: &mut impl Write, survey: &Survey) -> io::Result<()> {
    let release = survey.rocm.map(|release| format!(" with ROCm {release}")).unwrap_or_default();
    for tally in &survey.devices {
        let (total, device) = (words::count(survey.bundles, "bundle"), tally.device);
        let spirv = match tally.from_spirv {
            0 => String::new(),
            count => format!(" ({count} as SPIR-V, which the runtime compiles)"),
        };
        writeln!(out, "{device}{release} has code in {} of {total}{spirv}.", tally.served)?;
        for (file, lacking) in &tally.files {
            let lacking = words::count(*lacking, "bundle");
            writeln!(out, "  {}: {lacking} without", terminal::plain(file))?;
        }
    }
    Ok(())
}
