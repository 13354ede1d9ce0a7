//! `gfxlink check`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::budget::Budget;
use gfxlink_inspect::check::{Finding, Rule, Severity, check};
use gfxlink_inspect::kernel::kernels;
use serde::Serialize;

use crate::binaries::{self, Origin, Selection};
use crate::failure::{Failure, Outcome};
use crate::{input, json, table, terminal, words};

/// People get this many findings of one rule, and a count of the rest.
const MAX_PER_RULE: usize = 50;
const MAX_NAME_WIDTH: usize = 120;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also enforce the limits in this file
    #[arg(long, value_name = "FILE.toml")]
    budget: Option<PathBuf>,
    /// Ignore the findings of this rule, such as unresolved-symbol
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    #[arg(value_parser = rule_parser(), hide_possible_values = true)]
    allow: Vec<Rule>,
    #[command(flatten)]
    selection: Selection,
    /// Print every finding, however many there are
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

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    origin: &'a Origin,
    target: Option<&'a str>,
    #[serde(flatten)]
    finding: &'a Finding,
}

#[derive(Serialize)]
struct Results<'a> {
    code_objects: usize,
    kernels: usize,
    errors: usize,
    warnings: usize,
    /// False if some input could not be read.
    complete: bool,
    findings: Vec<Located<'a>>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut budget = args.budget.as_deref().map(read_budget).transpose()?;
    if let (Some(budget), chosen @ [_, ..]) = (&mut budget, args.selection.targets()) {
        budget.restrict(chosen);
    }
    // A kernel that exists only for a target that is left out has not left its budget.
    let pass_over = |object: &CodeObject| {
        if let Some(budget) = &budget {
            kernels(object).iter().flatten().for_each(|kernel| drop(budget.check(kernel)));
        }
    };
    let scan = binaries::scan_with_others(&args.files, &args.selection, &pass_over, |object| {
        let (mut findings, kernels) = (check(object)?, kernels(object)?);
        if let Some(budget) = &budget {
            findings.extend(kernels.iter().flat_map(|kernel| budget.check(kernel)));
        }
        Ok((kernels.len(), findings))
    });
    let unmatched = budget.filter(|_| !scan.found.is_empty()).map(|budget| budget.unmatched());
    let unmatched = args.budget.as_deref().map(Origin::whole_file).zip(unmatched);

    let groups = scan.found.iter().map(|(origin, (_, findings))| (origin, findings));
    let groups = groups.chain(unmatched.iter().map(|(origin, findings)| (origin, findings)));
    let findings = groups.flat_map(|(origin, findings)| {
        let target = Some(&*origin.target).filter(|target| !target.is_empty());
        findings.iter().map(move |finding| Located { origin, target, finding })
    });
    let findings: Vec<_> = findings.filter(|it| !args.allow.contains(&it.finding.rule)).collect();
    let errors = findings.iter().filter(|it| it.finding.severity == Severity::Error).count();
    let results = Results {
        code_objects: scan.found.len(),
        kernels: scan.found.iter().map(|(_, (kernels, _))| kernels).sum(),
        errors,
        warnings: findings.len() - errors,
        complete: !scan.failed,
        findings,
    };
    let printed = if args.json {
        json::print(&results)
    } else {
        print(&results, args.all).map_err(Failure::from)
    };
    binaries::verdict(printed, errors > 0 || scan.failed)
}

fn read_budget(path: &Path) -> Outcome<Budget> {
    let contents = input::open(path)?;
    let text = str::from_utf8(&contents)
        .map_err(|_| Failure::at(path, "TOML must be UTF-8, and this is not"))?;
    text.parse().map_err(|error| Failure::at(path, error))
}

fn print(results: &Results, all: bool) -> io::Result<()> {
    let mut out = terminal::stdout();
    let mut tallies = std::collections::BTreeMap::new();
    for Located { origin, target, finding } in &results.findings {
        let tally = tallies.entry(finding.rule).or_insert(0);
        *tally += 1;
        if *tally > MAX_PER_RULE && !all {
            continue;
        }
        let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
        let kernel = finding.kernel.as_deref().map(words::short_name);
        let kernel =
            kernel.map(|name| format!("kernel `{}`: ", table::elide(&name, MAX_NAME_WIDTH)));
        let target = target.map(|target| format!(" ({target})")).unwrap_or_default();
        let message = format!("{}{}", kernel.unwrap_or_default(), finding.message);
        writeln!(out, "{severity}[{}]: {}", finding.rule, terminal::plain(&message))?;
        writeln!(out, "  in {origin}{}", terminal::plain(&target))?;
    }
    for (rule, tally) in tallies.into_iter().filter(|&(_, tally)| tally > MAX_PER_RULE && !all) {
        writeln!(out, "{} more of {rule}; --all lists them.", tally - MAX_PER_RULE)?;
    }
    if results.code_objects > 0 {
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
