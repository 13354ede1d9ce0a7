//! Finding kernels that fail at run time or lack code for a GPU, and enforcing budgets.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::budget::Budget;
use gfxlink_inspect::check::{self, Audit, Finding, Rule, Severity, Unaudited};
use gfxlink_inspect::device::{Code, Device, Gap, Release, Survey, survey};
use gfxlink_inspect::kernel::{Parsed, kernels};
use serde::Serialize;

use crate::observer::go_on;
use crate::scan::{Origin, Purpose, Scanner, Selection};
use crate::text::TextFile;
use crate::words::shown;
use crate::{Error, Message, Observer, Result, Source};

/// What to check.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// Code objects, executables, libraries, archives, bundles, wheels or folders.
    pub sources: Vec<Source<'a>>,
    /// The code objects to check.
    pub selection: Selection,
    /// Limits to enforce, as TOML.
    pub budget: Option<Source<'a>>,
    /// The GPUs that must have code. If there are any, only their code is checked.
    pub devices: Vec<Device>,
    /// The release of ROCm that must be able to load that code.
    pub rocm: Option<Release>,
    /// The rules whose findings are ignored.
    pub allow: Vec<Rule>,
    /// Do not read the instructions.
    pub no_code: bool,
}

/// What was found. With serde this is the body of `check --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// How many code objects were checked.
    pub code_objects: usize,
    /// How many kernels they have.
    pub kernels: usize,
    /// How many kernels have had all their code held against their descriptors.
    pub audited: usize,
    /// How many findings are errors.
    pub errors: usize,
    /// How many are warnings.
    pub warnings: usize,
    /// False if some input could not be read.
    pub complete: bool,
    /// How the devices fare, if any were named.
    #[serde(flatten)]
    pub survey: Option<Survey>,
    /// The findings.
    pub findings: Vec<Listed>,
    /// The kernels that were not audited, unless no code was to be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaudited: Option<Vec<Located<Unaudited>>>,
    /// What could not be read, and what was assumed or passed over.
    #[serde(skip)]
    pub messages: Vec<Message>,
}

impl Checked {
    /// Whether all was read, and no finding is an error.
    pub fn passed(&self) -> bool {
        self.complete && self.errors == 0
    }
}

/// A finding of either kind.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Listed {
    /// A bundle lacks code for a device.
    Gap(Gap),
    /// A code object or a budget has a fault.
    Fault(Located<Finding>),
}

impl Listed {
    /// The severity, and the name of the rule.
    pub fn heading(&self) -> (Severity, &'static str) {
        match self {
            Self::Gap(gap) => (gap.severity, gap.rule.name()),
            Self::Fault(Located { finding, .. }) => (finding.severity, finding.rule.name()),
        }
    }
}

/// Something, and where it was found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Located<T> {
    /// The code object or the budget.
    #[serde(flatten)]
    pub origin: Origin,
    /// The code object's target.
    pub target: Option<String>,
    /// What was found.
    #[serde(flatten)]
    pub finding: T,
}

impl<T> Located<T> {
    fn all(origin: &Origin, findings: Vec<T>) -> impl Iterator<Item = Self> {
        let target = Some(origin.target.clone()).filter(|target| !target.is_empty());
        findings.into_iter().map(move |finding| Self {
            origin: origin.clone(),
            target: target.clone(),
            finding,
        })
    }
}

/// What is made of one code object.
struct Examined {
    version: u8,
    kernels: Vec<String>,
    findings: Vec<Finding>,
    audit: Audit,
}

/// Checks every selected kernel.
///
/// # Errors
/// If the budget cannot be read or stands among the sources, or the observer asks to stop.
pub fn check(request: &Request<'_>, observer: &dyn Observer) -> Result<Checked> {
    refuse_stray_budget(&request.sources)?;
    let budget = request
        .budget
        .as_ref()
        .map(|source| read_budget(source, &request.selection))
        .transpose()?;
    let examine = |object: &CodeObject| {
        let parsed = Parsed::new(object)?;
        let (mut findings, kernels) = (check::check_parsed(&parsed)?, parsed.kernels());
        if let Some(budget) = &budget {
            findings.extend(budget.check_all(object, &kernels)?);
        }
        let mut audit =
            if request.no_code { Audit::default() } else { check::audit_parsed(&parsed)? };
        findings.append(&mut audit.findings);
        let kernels = kernels.into_iter().map(|kernel| kernel.name).collect();
        Ok(Examined { version: object.version(), kernels, findings, audit })
    };
    // A kernel that exists only for a target that is left out has not left its budget.
    let pass_over = |object: &CodeObject| {
        if let Some(budget) = &budget {
            kernels(object).iter().flatten().for_each(|kernel| drop(budget.check(kernel)));
        }
    };
    let purpose = if request.devices.is_empty() { Purpose::Kernels } else { Purpose::Devices };
    let mut scanner = Scanner::new(&request.selection, observer, &examine);
    (scanner.purpose, scanner.pass_over) = (purpose, &pass_over);
    let scan = scanner.scan(&request.sources);
    go_on(observer)?;

    let survey = (purpose == Purpose::Devices).then(|| {
        let code = scan.found.iter().map(|(origin, it)| Code {
            target: &origin.target,
            version: it.version,
            kernels: &it.kernels,
        });
        survey(&scan.sightings, &code.collect::<Vec<_>>(), &request.devices, request.rocm)
    });
    let mut checked = Checked {
        code_objects: 0,
        kernels: 0,
        audited: 0,
        errors: 0,
        warnings: 0,
        complete: !scan.failed(),
        findings: survey.iter().flat_map(|survey| &survey.gaps).cloned().map(Listed::Gap).collect(),
        survey,
        unaudited: (!request.no_code).then(Vec::new),
        messages: request.devices.iter().filter_map(assumption).chain(scan.messages).collect(),
    };
    let unmatched = budget.filter(|_| !scan.found.is_empty()).map(|budget| budget.unmatched());
    for (at, (origin, examined)) in scan.found.into_iter().enumerate() {
        if checked.survey.as_ref().is_none_or(|survey| survey.picked.contains(&at)) {
            checked.add(&origin, examined, request);
        }
    }
    if let Some((source, findings)) = request.budget.as_ref().zip(unmatched) {
        checked.add_findings(&Origin::whole_file(source.name()), findings, request);
    }
    checked.errors = checked.findings.iter().filter(|it| it.heading().0 == Severity::Error).count();
    checked.warnings = checked.findings.len() - checked.errors;
    Ok(checked)
}

impl Checked {
    fn add(&mut self, origin: &Origin, examined: Examined, request: &Request<'_>) {
        let Examined { version, kernels, mut findings, audit } = examined;
        let of_entry = origin
            .entry
            .iter()
            .flat_map(|entry| check::check_entry(entry, &origin.target, version));
        // For a device, the survey tells of an entry that it cannot load.
        findings.extend(of_entry.filter(|it| self.survey.is_none() || it.rule != Rule::BundleId));
        self.add_findings(origin, findings, request);
        self.code_objects += 1;
        self.kernels += kernels.len();
        self.audited += audit.audited;
        if let Some(unaudited) = &mut self.unaudited {
            unaudited.extend(Located::all(origin, audit.unaudited));
        }
    }

    fn add_findings(&mut self, origin: &Origin, mut findings: Vec<Finding>, request: &Request<'_>) {
        findings.retain(|finding| !request.allow.contains(&finding.rule));
        self.findings.extend(Located::all(origin, findings).map(Listed::Fault));
    }
}

fn assumption(device: &Device) -> Option<Message> {
    let assumed = Some(device.assumed().join(" and ")).filter(|it| !it.is_empty())?;
    Some(Message::note(
        "usage",
        format_args!("taking the device to be {device}: {assumed} assumed"),
    ))
}

/// A budget among the files would pass for one without code, and enforce nothing.
fn refuse_stray_budget(sources: &[Source<'_>]) -> Result {
    let is_budget =
        |source: &&Source<'_>| source.start(1 << 16).is_some_and(|start| Budget::is_in(&start));
    sources.iter().find(is_budget).map_or(Ok(()), |source| {
        let name = shown(source.name());
        Err(Error::Usage(format!("{name} is a budget, not a binary; write `--budget {name}`")))
    })
}

fn read_budget(source: &Source<'_>, selection: &Selection) -> Result<Budget> {
    let file = TextFile::decode(source.name(), &source.open()?)?;
    let mut budget: Budget =
        file.text().parse().map_err(|error| Error::at(source.name(), error))?;
    if !selection.targets.is_empty() {
        budget.restrict(&selection.targets);
    }
    Ok(budget)
}
