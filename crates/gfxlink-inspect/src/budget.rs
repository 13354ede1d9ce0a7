//! Limits that a project sets on its kernels, read from TOML.
//!
//! ```
//! use gfxlink_inspect::budget::Budget;
//! use gfxlink_inspect::kernel::Kernel;
//!
//! let budget: Budget = "[[budget]]\nkernel = 'gemm*'\nmax_lds = 1024".parse().unwrap();
//! let mut kernel = Kernel::default();
//! (kernel.name, kernel.lds) = ("gemm_f32".into(), 4096);
//! let findings = budget.check(&kernel);
//! assert_eq!(findings[0].message, "it has 4096 bytes of LDS; the budget at line 1 allows at most 1024");
//! assert!(budget.unmatched().is_empty());
//! ```

use std::collections::{BTreeSet, HashMap, HashSet};
use std::str::FromStr;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxlink_abi::code_object::{CodeObject, CodeObjectError};
use gfxlink_abi::names::demangle;
use serde::Deserialize;
use toml::Spanned;

use crate::check::{Finding, Findings, Rule};
use crate::container::is_text;
use crate::kernel::Kernel;
use crate::pattern::{NamePattern, TargetPattern, name_forms};
use crate::size::Bytes;
use crate::spills::{CalleeSpills, callee_spills};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    #[serde(default)]
    budget: Vec<Spanned<Entry>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    kernel: Option<Patterns>,
    except: Option<Patterns>,
    target: Option<Patterns>,
    min_occupancy: Option<u64>,
    max_vgprs: Option<u64>,
    max_agprs: Option<u64>,
    max_sgprs: Option<u64>,
    max_lds: Option<Bytes>,
    max_scratch: Option<Bytes>,
    max_spills: Option<u64>,
    max_vgpr_spills: Option<u64>,
    max_code_size: Option<Bytes>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a pattern or a list of patterns")]
enum Patterns {
    One(String),
    Many(Vec<String>),
}

/// A pattern, and whether any kernel has matched it.
#[derive(Debug)]
struct Tracked<P>(P, AtomicBool);

/// Whether any of the patterns matches. It marks each that does.
fn any<P>(patterns: &[Tracked<P>], matches: impl Fn(&P) -> bool) -> bool {
    let matching = patterns.iter().filter(|pattern| matches(&pattern.0));
    matching.inspect(|pattern| pattern.1.store(true, Ordering::Relaxed)).count() > 0
}

#[derive(Debug)]
struct Limit {
    what: &'static str,
    bound: u64,
    is_minimum: bool,
    value: fn(&Kernel) -> Option<u64>,
}

/// An entry, ready to match kernels.
#[derive(Debug)]
struct Clause {
    line: usize,
    kernels: Vec<Tracked<NamePattern>>,
    exceptions: Vec<Tracked<NamePattern>>,
    targets: Vec<Tracked<TargetPattern>>,
    limits: Vec<Limit>,
    bounds_stack: bool,
    max_spills: Option<u64>,
    max_vgpr_spills: Option<u64>,
}

/// A budget file. Every entry that matches a kernel applies to it.
#[derive(Debug)]
pub struct Budget {
    clauses: Vec<Clause>,
    /// A generated budget may name each of many kernels, so plain names are looked up.
    by_name: HashMap<String, Vec<PatternId>>,
    with_wildcards: Vec<PatternId>,
    /// The targets that the entries' patterns have been tried on.
    seen_targets: RwLock<HashSet<String>>,
}

/// An entry's position, and that of one of its `kernel` patterns.
type PatternId = (usize, usize);

/// Why text is no budget.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct BudgetError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl FromStr for Budget {
    type Err = BudgetError;

    fn from_str(text: &str) -> Result<Self, BudgetError> {
        let breaks: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let line = |offset| 1 + breaks.partition_point(|&at| at < offset);
        let wrong =
            |offset, message: &str| BudgetError { line: line(offset), message: message.into() };
        let file: File = toml::from_str(text).map_err(|error| {
            let is_table = error.message() == "invalid type: map, expected a sequence";
            let message =
                if is_table { "write [[budget]], with two brackets" } else { error.message() };
            wrong(error.span().map_or(0, |span| span.start), message)
        })?;
        if let Some(version) = file.version.filter(|version| *version.get_ref() != VERSION) {
            let message = format!("version {version} is unknown; gfxlink reads version {VERSION}");
            return Err(wrong(version.span().start, &message));
        }
        if file.budget.is_empty() {
            return Err(wrong(0, "there is no [[budget]] entry"));
        }
        let clauses = file.budget.into_iter().map(|entry| {
            let start = entry.span().start;
            let clause = Clause::new(entry.into_inner(), line(start));
            match clause.limits.is_empty() || clause.kernels.is_empty() || clause.targets.is_empty()
            {
                true => Err(wrong(
                    start,
                    "this entry checks nothing: it has no limit, or an empty list",
                )),
                false => Ok(clause),
            }
        });
        Ok(Self::new(clauses.collect::<Result<_, _>>()?))
    }
}

impl Budget {
    fn new(clauses: Vec<Clause>) -> Self {
        let (mut by_name, mut with_wildcards) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (entry, clause) in clauses.iter().enumerate() {
            for (at, pattern) in clause.kernels.iter().enumerate() {
                match pattern.0.plain_name() {
                    Some(name) => by_name.entry(name.into()).or_default().push((entry, at)),
                    None => with_wildcards.push((entry, at)),
                }
            }
        }
        Self { clauses, by_name, with_wildcards, seen_targets: RwLock::default() }
    }

    /// The entries that apply to a kernel, in order. Each pattern that matches is marked.
    fn clauses_for(&self, kernel: &Kernel) -> Vec<&Clause> {
        let is_for_target = |clause: &Clause| any(&clause.targets, |it| it.matches(&kernel.target));
        if !self.seen_targets.read().is_ok_and(|seen| seen.contains(&kernel.target)) {
            self.clauses.iter().for_each(|clause| _ = is_for_target(clause));
            self.seen_targets
                .write()
                .iter_mut()
                .for_each(|seen| _ = seen.insert(kernel.target.clone()));
        }
        let demangled = demangle(&kernel.name);
        let forms = name_forms(&kernel.name, &demangled);
        let named = forms.iter().filter_map(|form| self.by_name.get(&**form)).flatten();
        let matches = |&&(entry, at): &&PatternId| {
            let clause = &self.clauses[entry];
            is_for_target(clause) && any(&clause.kernels[at..=at], |it| it.matches_any(&forms))
        };
        let entries: BTreeSet<_> =
            named.chain(&self.with_wildcards).filter(matches).map(|it| it.0).collect();
        let clauses = entries.into_iter().map(|entry| &self.clauses[entry]);
        clauses.filter(|clause| !any(&clause.exceptions, |it| it.matches_any(&forms))).collect()
    }

    /// Whether a file's bytes are meant as a budget, be it a sound one or not.
    pub fn is_in(bytes: &[u8]) -> bool {
        let start = &bytes[..bytes.len().min(1 << 16)];
        let is_heading = |line: &str| {
            let name = line.trim_start().strip_prefix('[').unwrap_or_default();
            name.trim_start_matches(['[', ' ']).starts_with("budget")
        };
        is_text(start) && gfxlink_text::source::decode(start).0.lines().any(is_heading)
    }

    /// Forgets the patterns that name only other targets than these, and the entries that are left
    /// without one. A pattern that names no known target stays, to be reported as unmatched.
    pub fn restrict(&mut self, chosen: &[TargetPattern]) {
        for clause in &mut self.clauses {
            clause.targets.retain(|target| !target.0.is_apart_from(chosen));
        }
        self.clauses.retain(|clause| !clause.targets.is_empty());
        *self = Self::new(std::mem::take(&mut self.clauses));
    }

    /// The limits that a kernel breaks. The budget remembers which patterns have matched.
    pub fn check(&self, kernel: &Kernel) -> Vec<Finding> {
        self.check_with(kernel, None)
    }

    /// As [`check`](Self::check) for these kernels of a code object, whose instructions show
    /// whether their callees may spill.
    ///
    /// # Errors
    /// If the symbols cannot be read.
    pub fn check_all(
        &self,
        object: &CodeObject,
        kernels: &[Kernel],
    ) -> Result<Vec<Finding>, CodeObjectError> {
        let limits_spills =
            self.clauses.iter().any(|it| it.max_spills.or(it.max_vgpr_spills).is_some());
        let callees = if limits_spills { callee_spills(object)? } else { HashMap::new() };
        Ok(kernels
            .iter()
            .flat_map(|kernel| self.check_with(kernel, callees.get(&kernel.name)))
            .collect())
    }

    fn check_with(&self, kernel: &Kernel, callees: Option<&CalleeSpills>) -> Vec<Finding> {
        let mut findings = Findings::default();
        findings.about(Some(&kernel.name));
        let clauses = self.clauses_for(kernel);
        clauses.iter().for_each(|clause| clause.check(kernel, &mut findings));
        if kernel.unlinked && !clauses.is_empty() {
            let message = "it is not linked yet, so its figures leave out its callees and their LDS; check the linked file";
            findings.error(Rule::BudgetUnproven, message);
        } else if let Some(doubt) =
            callees.and_then(|it| clauses.iter().find_map(|clause| clause.doubt(kernel, it)))
        {
            findings.warning(Rule::BudgetUnproven, doubt);
        }
        findings.list
    }

    /// A finding for each pattern that no kernel given to [`check`](Self::check) has matched: a
    /// kernel that was renamed must not slip out of its budget.
    pub fn unmatched(&self) -> Vec<Finding> {
        fn unused<P: ToString>(patterns: &[Tracked<P>]) -> Vec<String> {
            let unused = patterns.iter().filter(|pattern| !pattern.1.load(Ordering::Relaxed));
            unused.map(|pattern| pattern.0.to_string()).collect()
        }
        let mut findings = Findings::default();
        for clause in &self.clauses {
            let targets = unused(&clause.targets);
            // Names are tried only on the entry's targets, so without one they had no chance.
            let had_chance = targets.len() < clause.targets.len();
            let names =
                [("kernel", unused(&clause.kernels)), ("except", unused(&clause.exceptions))];
            for (key, patterns) in
                [("target", targets)].into_iter().chain(names.into_iter().filter(|_| had_chance))
            {
                for pattern in patterns {
                    let message =
                        format!("line {}: {key} = \"{pattern}\" matches no kernel", clause.line);
                    findings.error(Rule::BudgetUnmatched, message);
                }
            }
        }
        findings.list
    }
}

impl Clause {
    fn new(entry: Entry, line: usize) -> Self {
        fn tracked<P>(
            patterns: Option<Patterns>,
            default: &[&str],
            new: fn(&str) -> P,
        ) -> Vec<Tracked<P>> {
            let patterns = match patterns {
                None => default.iter().map(|&pattern| pattern.into()).collect(),
                Some(Patterns::One(pattern)) => vec![pattern],
                Some(Patterns::Many(patterns)) => patterns,
            };
            patterns.iter().map(|text| Tracked(new(text.trim()), AtomicBool::new(false))).collect()
        }
        let most = |bound: Option<u64>, what, value| {
            Some(Limit { what, bound: bound?, is_minimum: false, value })
        };
        let limits = [
            most(entry.min_occupancy, "waves per SIMD", |kernel| kernel.occupancy.map(u64::from))
                .map(|limit| Limit { is_minimum: true, ..limit }),
            most(entry.max_vgprs, "VGPRs", |kernel| Some(kernel.vgprs.into())),
            most(entry.max_agprs, "AGPRs", |kernel| Some(kernel.agprs.into())),
            most(entry.max_sgprs, "SGPRs", |kernel| Some(kernel.sgprs.into())),
            most(entry.max_lds.map(|it| it.0), "bytes of LDS", |kernel| Some(kernel.lds.into())),
            most(entry.max_scratch.map(|it| it.0), "bytes of scratch", |kernel| {
                Some(kernel.scratch.into())
            }),
            most(entry.max_spills, "spills", |kernel| kernel.spills().map(u64::from)),
            most(entry.max_vgpr_spills, "VGPR spills", |kernel| kernel.vgpr_spills.map(u64::from)),
            most(entry.max_code_size.map(|it| it.0), "bytes of code", |kernel| kernel.code_size),
        ];
        Self {
            line,
            kernels: tracked(entry.kernel, &["*"], NamePattern::whole),
            exceptions: tracked(entry.except, &[], NamePattern::whole),
            targets: tracked(entry.target, &["*"], TargetPattern::new),
            limits: limits.into_iter().flatten().collect(),
            bounds_stack: entry.max_scratch.is_some(),
            max_spills: entry.max_spills,
            max_vgpr_spills: entry.max_vgpr_spills,
        }
    }

    /// Why a kernel that keeps a limit on spills by itself may break it with its callees.
    fn doubt(&self, kernel: &Kernel, callees: &CalleeSpills) -> Option<String> {
        let room = |bound: Option<u64>, own: Option<u32>| bound?.checked_sub(own?.into());
        let any = room(self.max_spills, kernel.spills());
        let vector = any.into_iter().chain(room(self.max_vgpr_spills, kernel.vgpr_spills)).min()?;
        let kinds = [(&callees.vgprs, Some(vector), "VGPR"), (&callees.sgprs, any, "SGPR")];
        let excess = kinds.into_iter().find_map(|(worst, room, kind)| {
            let (name, count) = worst
                .as_ref()
                .filter(|(_, count)| room.is_some_and(|room| u64::from(*count) > room))?;
            Some(format!("its callee {name} spills or saves up to {count} {kind}s"))
        });
        let cause = excess.or_else(|| {
            Some(format!(
                "the callee of {} is unknown and may spill",
                callees.unknown_call.as_ref()?
            ))
        })?;
        Some(format!(
            "{cause}; the budget at line {} counts only the kernel's own spills",
            self.line
        ))
    }

    fn check(&self, kernel: &Kernel, findings: &mut Findings) {
        let budget = format_args!("the budget at line {}", self.line);
        for &Limit { what, bound, is_minimum, value } in &self.limits {
            match value(kernel) {
                None => findings.error(
                    Rule::Budget,
                    format!("the file does not tell its {what}, which {budget} limits"),
                ),
                Some(value) if is_minimum && value < bound => {
                    let step =
                        kernel.next_step.map(|step| format!(" ({step})")).unwrap_or_default();
                    findings.error(
                        Rule::Budget,
                        format!("its occupancy is {value}{step}; {budget} wants at least {bound}"),
                    );
                }
                Some(value) if !is_minimum && value > bound => {
                    findings.error(
                        Rule::Budget,
                        format!("it has {value} {what}; {budget} allows at most {bound}"),
                    );
                }
                Some(_) => {}
            }
        }
        if self.bounds_stack && kernel.dynamic_stack == Some(true) {
            findings
                .error(Rule::Budget, format!("its stack is dynamic, and {budget} limits scratch"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "version = 1\n\n[[budget]]\nmax_spills = 0\nexcept = 'slow'\n\n\
        [[budget]]\nkernel = ['gemm*', 'gone']\ntarget = 'gfx90a'\nmin_occupancy = 4\nmax_scratch = 64\n";

    #[test]
    fn plain_names_apply_once_and_in_order_and_one_bracket_is_explained() {
        let text = "[[budget]]\nkernel = ['step', 'step(int*)']\nmax_lds = 1\n\
            [[budget]]\nmax_lds = 2\n[[budget]]\nkernel = 'gone'\nmax_lds = 3";
        let budget: Budget = text.parse().unwrap();
        let findings =
            budget.check(&Kernel { name: "_Z4stepPi".into(), lds: 9, ..Kernel::default() });
        assert_eq!(
            findings.iter().filter_map(|it| it.message.chars().last()).collect::<String>(),
            "12"
        );
        let unmatched: Vec<_> = budget.unmatched().into_iter().map(|it| it.message).collect();
        assert_eq!(unmatched, ["line 6: kernel = \"gone\" matches no kernel"]);
        assert!(
            "[budget]\nmax_lds = 1".parse::<Budget>().unwrap_err().message.contains("[[budget]]")
        );
    }

    fn messages(text: &str) -> Vec<String> {
        let kernel = |name: &str, target: &str, occupancy, spills| Kernel {
            name: name.into(),
            target: target.into(),
            occupancy: Some(occupancy),
            sgpr_spills: Some(spills),
            ..Kernel::default()
        };
        let kernels = [
            kernel("gemm_at_limit", "gfx90a:xnack-", 4, 0),
            kernel("_Z4gemmPf", "gfx90a", 3, 2),
            kernel("gemm_elsewhere", "gfx900", 1, 0),
            kernel("slow", "gfx90a", 1, 50),
            Kernel { dynamic_stack: Some(true), ..kernel("gemm_recursive", "gfx90a", 8, 0) },
        ];
        let budget: Budget = text.parse().unwrap();
        let findings: Vec<_> = kernels.iter().flat_map(|kernel| budget.check(kernel)).collect();
        let line = |finding: Finding| {
            format!("{}: {}", finding.kernel.unwrap_or_default(), finding.message)
        };
        findings.into_iter().chain(budget.unmatched()).map(line).collect()
    }

    #[test]
    fn every_matching_entry_applies_and_idle_patterns_are_reported() {
        let expected = [
            "_Z4gemmPf: it has 2 spills; the budget at line 3 allows at most 0",
            "_Z4gemmPf: its occupancy is 3; the budget at line 7 wants at least 4",
            "gemm_recursive: its stack is dynamic, and the budget at line 7 limits scratch",
            ": line 7: kernel = \"gone\" matches no kernel",
        ];
        assert_eq!(messages(TEXT), expected);
        assert_eq!(
            messages(&format!("\u{feff}{}", TEXT.replace('\n', "\r\n").replace(' ', "\t"))),
            expected
        );
    }

    #[test]
    fn sizes_take_units() {
        let budget: Budget =
            "[[budget]]\nmax_lds = '48KiB'\nmax_scratch = '1 K'\nmax_code_size = '0.5MB'"
                .parse()
                .unwrap();
        let broken = |more: u32| {
            let code_size = Some(524_288 + u64::from(more));
            budget
                .check(&Kernel {
                    lds: 49_152 + more,
                    scratch: 1024 + more,
                    code_size,
                    ..Kernel::default()
                })
                .len()
        };
        assert_eq!([broken(0), broken(1)], [0, 3]);
    }

    #[test]
    fn a_target_that_is_absent_is_reported_once() {
        let found = messages("[[budget]]\nkernel = 'gemm*'\ntarget = 'gfx942'\nmax_lds = 0");
        assert_eq!(found, [": line 1: target = \"gfx942\" matches no kernel"]);
    }

    #[test]
    fn mistakes_are_refused_with_their_line() {
        for (text, start) in [
            ("[[budget]]\nmax_vgpr = 3", "line 2: unknown field `max_vgpr`"),
            ("[[budget]]\n\nmax_lds = -1", "line 3: expected a size"),
            ("[[budget]]\nmax_scratch = '4 apples'", "line 2: `4 apples` is no size"),
            ("\n[[budget]]\nkernel = 'k'", "line 2: this entry checks nothing"),
            ("version = 2", "line 1: version 2 is unknown"),
            ("# empty", "line 1: there is no [[budget]] entry"),
        ] {
            let error = text.parse::<Budget>().unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn damaged_budgets_never_panic() {
        let texts = gfxlink_testkit::mutations(TEXT.as_bytes(), 3).take(2000);
        let budgets =
            texts.filter_map(|text| String::from_utf8_lossy(&text).parse::<Budget>().ok());
        assert!(
            (20..1900)
                .contains(&budgets.filter(|it| !it.check(&Kernel::default()).is_empty()).count())
        );
    }
}
