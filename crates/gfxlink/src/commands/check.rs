//! `gfxlink check`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::names::demangle;
use gfxlink_inspect::budget::Budget;
use gfxlink_inspect::check::{
    Audit, Finding, Rule, Severity, Unaudited, audit, check, check_entry,
};
use gfxlink_inspect::device::{Code, Device, Gap, Release, Survey, survey};
use gfxlink_inspect::kernel::kernels;
use serde::Serialize;

use crate::binaries::{self, Origin, Purpose, Selection};
use crate::failure::{Failure, Outcome};
use crate::{input, json, table, terminal, words};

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
    selection: Selection,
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

#[derive(Serialize)]
struct Located<'a, T = Finding> {
    #[serde(flatten)]
    origin: &'a Origin,
    target: Option<&'a str>,
    #[serde(flatten)]
    finding: &'a T,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Listed<'a> {
    Gap(&'a Gap),
    Fault(Located<'a>),
}

/// What is made of one code object.
struct Checked {
    version: u8,
    kernels: Vec<String>,
    findings: Vec<Finding>,
    audit: Audit,
}

#[derive(Serialize)]
struct Results<'a> {
    code_objects: usize,
    kernels: usize,
    /// How many kernels have had all their code held against their descriptors.
    audited: usize,
    errors: usize,
    warnings: usize,
    /// False if some input could not be read.
    complete: bool,
    #[serde(flatten)]
    survey: Option<&'a Survey>,
    findings: Vec<Listed<'a>>,
    /// Absent with `--no-code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    unaudited: Option<Vec<Located<'a, Unaudited>>>,
}

pub(crate) fn run(args: Args) -> Outcome {
    refuse_stray_budget(&args.files)?;
    let mut budget = args.budget.as_deref().map(read_budget).transpose()?;
    if let (Some(budget), chosen @ [_, ..]) = (&mut budget, args.selection.targets()) {
        budget.restrict(chosen);
    }
    for device in args.devices.iter().filter(|device| !device.assumed().is_empty()) {
        let assumed = device.assumed().join(" and ");
        terminal::note(format_args!("taking the device to be {device}: {assumed} assumed"));
    }
    // A kernel that exists only for a target that is left out has not left its budget.
    let pass_over = |object: &CodeObject| {
        if let Some(budget) = &budget {
            kernels(object).iter().flatten().for_each(|kernel| drop(budget.check(kernel)));
        }
    };
    let purpose = if args.devices.is_empty() { Purpose::Kernels } else { Purpose::Devices };
    let Args { files, selection, .. } = &args;
    let mut scan = binaries::scan_with_others(files, selection, purpose, &pass_over, |object| {
        let (mut findings, kernels) = (check(object)?, kernels(object)?);
        if let Some(budget) = &budget {
            findings.extend(budget.check_all(object, &kernels)?);
        }
        let mut audit = if args.no_code { Audit::default() } else { audit(object)? };
        findings.append(&mut audit.findings);
        let kernels = kernels.into_iter().map(|kernel| kernel.name).collect();
        Ok(Checked { version: object.version(), kernels, findings, audit })
    });
    for (Origin { entry, target, .. }, checked) in &mut scan.found {
        let faults = entry.iter().flat_map(|entry| check_entry(entry, target, checked.version));
        // For a device, the survey tells of an entry that it cannot load.
        let is_new = |it: &Finding| purpose == Purpose::Kernels || it.rule != Rule::BundleId;
        checked.findings.extend(faults.filter(is_new));
    }
    let survey = (purpose == Purpose::Devices).then(|| {
        let code = scan.found.iter().map(|(origin, Checked { version, kernels, .. })| Code {
            target: &origin.target,
            version: *version,
            kernels,
        });
        survey(&scan.sightings, &code.collect::<Vec<_>>(), &args.devices, args.rocm)
    });
    let counts = |&at: &usize| survey.as_ref().is_none_or(|survey| survey.picked.contains(&at));
    let checked = || (0..scan.found.len()).filter(counts).map(|at| &scan.found[at]);
    let unmatched = budget.filter(|_| !scan.found.is_empty()).map(|budget| budget.unmatched());
    let unmatched = args.budget.as_deref().map(Origin::whole_file).zip(unmatched);

    let groups = checked().map(|(origin, it)| (origin, &it.findings));
    let groups = groups.chain(unmatched.iter().map(|(origin, findings)| (origin, findings)));
    let findings = groups.flat_map(|(origin, findings)| {
        let target = Some(&*origin.target).filter(|target| !target.is_empty());
        findings.iter().map(move |finding| Located { origin, target, finding })
    });
    let faults = findings.filter(|it| !args.allow.contains(&it.finding.rule)).map(Listed::Fault);
    let gaps = survey.iter().flat_map(|survey| &survey.gaps).map(Listed::Gap);
    let findings: Vec<_> = gaps.chain(faults).collect();
    let errors = findings.iter().filter(|it| it.heading().0 == Severity::Error).count();
    let unaudited = checked().flat_map(|(origin, it)| {
        let target = Some(&*origin.target);
        it.audit.unaudited.iter().map(move |finding| Located { origin, target, finding })
    });
    let results = Results {
        audited: checked().map(|(_, it)| it.audit.audited).sum(),
        unaudited: (!args.no_code).then(|| unaudited.collect()),
        code_objects: checked().count(),
        kernels: checked().map(|(_, it)| it.kernels.len()).sum(),
        errors,
        warnings: findings.len() - errors,
        complete: !scan.failed,
        survey: survey.as_ref(),
        findings,
    };
    let printed = if args.json {
        json::print(&results)
    } else {
        print(&results, args.all).map_err(Failure::from)
    };
    binaries::verdict(printed, errors > 0 || scan.failed)
}

/// A budget among the files would pass for one without code, and enforce nothing.
fn refuse_stray_budget(files: &[PathBuf]) -> Outcome {
    // A pipe can be read only once.
    let is_budget =
        |path: &&PathBuf| path.is_file() && input::open(path).is_ok_and(|it| Budget::is_in(&it));
    files.iter().find(is_budget).map_or(Ok(()), |path| {
        let path = path.display();
        Err(Failure::Usage(format!("{path} is a budget, not a binary; write `--budget {path}`")))
    })
}

fn read_budget(path: &Path) -> Outcome<Budget> {
    let contents = input::open(path)?;
    let text = str::from_utf8(&contents)
        .map_err(|_| Failure::at(path, "TOML must be UTF-8, and this is not"))?;
    text.parse().map_err(|error| Failure::at(path, error))
}

impl Listed<'_> {
    /// The severity, and the name of the rule.
    fn heading(&self) -> (Severity, &'static str) {
        match self {
            Self::Gap(gap) => (gap.severity, gap.rule.name()),
            Self::Fault(Located { finding, .. }) => (finding.severity, finding.rule.name()),
        }
    }

    /// The message, then the lines below it.
    fn lines(&self, all: bool) -> Vec<String> {
        let fit = |name: &str| table::elide(name, MAX_NAME_WIDTH).into_owned();
        match self {
            Self::Fault(Located { origin, target, finding }) => {
                let kernel = finding.kernel.as_deref().map(words::short_name);
                let kernel = kernel.map(|name| format!("kernel `{}`: ", fit(&name)));
                let target = target.map(|target| format!(" ({target})")).unwrap_or_default();
                let message = format!("{}{}", kernel.unwrap_or_default(), finding.message);
                vec![message, format!("  in {origin}{target}")]
            }
            Self::Gap(Gap { message, file, place, kernels, .. }) => {
                let separator = if place.is_empty() { "" } else { ": " };
                let mut lines = vec![message.clone(), format!("  in {file}{separator}{place}")];
                let shown = if all { kernels.len() } else { kernels.len().min(MAX_LOST_KERNELS) };
                if shown > 0 {
                    lines.push(format!("  {} lost:", words::count(kernels.len(), "kernel")));
                }
                lines.extend(
                    kernels[..shown].iter().map(|it| format!("    {}", fit(&demangle(it)))),
                );
                if shown < kernels.len() {
                    lines.push(format!("    and {} more; --all lists them", kernels.len() - shown));
                }
                lines
            }
        }
    }
}

fn print(results: &Results, all: bool) -> io::Result<()> {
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
        for line in finding.lines(all) {
            writeln!(out, "{}", terminal::plain(&line))?;
        }
    }
    for (rule, tally) in tallies.into_iter().filter(|&(_, tally)| tally > MAX_PER_RULE && !all) {
        writeln!(out, "{} more of {rule}; --all lists them.", tally - MAX_PER_RULE)?;
    }
    if let Some(survey) = results.survey.filter(|survey| survey.bundles > 0) {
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
