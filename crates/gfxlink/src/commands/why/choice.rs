//! Which kernel the user means.

use std::collections::BTreeSet;

use gfxlink_abi::names::demangle;
use gfxlink_inspect::pattern::{NamePattern, without_signature};

use crate::failure::{Failure, Outcome};
use crate::table::elide;
use crate::terminal;

const MAX_LISTED: usize = 10;
const MAX_NAME_WIDTH: usize = 200;
/// How alike a name must be, from 0 to 1, to be offered for a mistyped one.
const MIN_LIKENESS: f64 = 0.8;

/// How well a name fits, from best to worst. A better fit settles what would be ambiguous.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    WithoutSignature,
    Part,
    Misspelt,
}

/// The names in one code object that fit best.
pub(super) struct Choice(BTreeSet<(Fit, String)>);

impl Choice {
    pub(super) fn new<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let (whole, part) = (NamePattern::whole(wanted), NamePattern::part(wanted));
        let fit = |name: &str| {
            let demangled = demangle(name);
            let stem = without_signature(&demangled).split('<').next().unwrap_or_default();
            if name == wanted.strip_suffix(".kd").unwrap_or(wanted) || demangled == wanted {
                Some(Fit::Exact)
            } else if whole.matches_either(name, &demangled) {
                Some(Fit::WithoutSignature)
            } else if part.matches_either(name, &demangled) {
                Some(Fit::Part)
            } else {
                (strsim::jaro(wanted, stem) > MIN_LIKENESS).then_some(Fit::Misspelt)
            }
        };
        Self::best(names.filter_map(|name| Some((fit(name)?, name.to_owned()))).collect())
    }

    fn best(mut all: BTreeSet<(Fit, String)>) -> Self {
        let best = all.first().map(|&(fit, _)| fit);
        all.retain(|&(fit, _)| Some(fit) == best);
        Self(all)
    }

    /// The mangled name, if a single one fits.
    pub(super) fn only(&self) -> Option<&String> {
        self.0
            .first()
            .filter(|(fit, _)| self.0.len() == 1 && *fit != Fit::Misspelt)
            .map(|(_, name)| name)
    }

    /// The one mangled name that fits best in all the code objects.
    pub(super) fn settle<'a>(
        wanted: &str,
        choices: impl Iterator<Item = &'a Self>,
    ) -> Outcome<String> {
        let all = Self::best(choices.flat_map(|choice| choice.0.iter().cloned()).collect());
        if let Some(name) = all.only() {
            return Ok(name.clone());
        }
        let mut message = match all.0.first() {
            None => format!("no kernel's name has `{wanted}`; `gfxlink kernels` lists them"),
            Some((Fit::Misspelt, _)) => {
                format!("no kernel's name has `{wanted}`; these are close:")
            }
            Some(_) => format!("`{wanted}` fits {} kernels; give more of the name:", all.0.len()),
        };
        let listed: Vec<_> =
            all.0.iter().take(MAX_LISTED).map(|(_, name)| (name, demangle(name))).collect();
        for (name, demangled) in &listed {
            // Only their symbols tell the static kernels of two files apart.
            let has_twin = listed.iter().any(|(other, same)| other != name && same == demangled);
            let shown: &str = if has_twin { name } else { demangled };
            message += &format!("\n  {}", elide(&terminal::plain(shown), MAX_NAME_WIDTH));
        }
        if all.0.len() > MAX_LISTED {
            message += &format!("\n  and {} more", all.0.len() - MAX_LISTED);
        }
        Err(Failure::Error(message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(wanted: &str) -> String {
        let objects = [
            ["_Z4stepPf", "_Z4stepPPf"],
            ["_Z4scanPf", "_Z8scan_allPf"],
            ["_Z8scan_allPf", "other"],
            ["_ZL4twinv.intern.1a", "_ZL4twinv.intern.2b"],
            ["_Z3mapIfEvv", "_Z3mapIPfEvv"],
        ];
        let choices = objects.map(|names| Choice::new(wanted, names.into_iter()));
        Choice::settle(wanted, choices.iter()).unwrap_or_else(|failure| format!("{failure:?}"))
    }

    #[test]
    fn a_better_fit_settles_a_name_that_is_also_a_part() {
        assert_eq!(settle("step(float*)"), "_Z4stepPf");
        assert_eq!(settle("_Z4stepPPf.kd"), "_Z4stepPPf");
        assert_eq!(settle("scan"), "_Z4scanPf");
        assert_eq!(settle("_all"), "_Z8scan_allPf");
        assert_eq!(settle("map<float*>"), "_Z3mapIPfEvv");
    }

    #[test]
    fn doubt_lists_the_candidates() {
        assert!(
            settle("step").contains(
                r"fits 2 kernels; give more of the name:\n  step(float**)\n  step(float*)"
            )
        );
        assert!(settle("twin").contains(r"_ZL4twinv.intern.1a\n  _ZL4twinv.intern.2b"));
        assert!(settle("othre").contains(r"these are close:\n  other"));
        assert!(settle("zzz").contains("`gfxlink kernels` lists them"));
    }
}
