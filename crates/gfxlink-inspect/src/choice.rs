//! Which kernel the user means.
//!
//! Each code object is searched by itself, and yields the names that fit best in it. [`settle`]
//! then takes the best fit of all.

use std::collections::BTreeSet;
use std::fmt;

use gfxlink_abi::names::{demangle, without_file_hash};

use crate::label::labels;
use crate::pattern::{NamePattern, without_signature};

const MAX_LISTED: usize = 10;
const MAX_NAME_WIDTH: usize = 200;
/// How alike a name must be, from 0 to 1, to be offered for a mistyped one.
const MIN_LIKENESS: f64 = 0.8;

/// How well a name fits, from best to worst. A better fit settles what would be ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    WithoutSignature,
    Part,
    Misspelt,
}

impl Fit {
    fn of(wanted: &str) -> impl Fn(&str) -> Option<Self> {
        let (whole, part) = (NamePattern::whole(wanted), NamePattern::part(wanted));
        move |name| {
            let demangled = demangle(name);
            let stem = without_signature(&demangled).split('<').next().unwrap_or_default();
            if name == wanted.strip_suffix(".kd").unwrap_or(wanted) || demangled == wanted {
                Some(Self::Exact)
            } else if whole.matches_either(name, &demangled) {
                Some(Self::WithoutSignature)
            } else if part.matches_either(name, &demangled) {
                Some(Self::Part)
            } else {
                (strsim::jaro(wanted, stem) > MIN_LIKENESS).then_some(Self::Misspelt)
            }
        }
    }
}

/// The names that fit best in one code object and, if they are one kernel's, what was made of it.
///
/// The `static` kernels of one name in several source files count as copies of one kernel.
#[derive(Debug)]
pub struct Matches<T> {
    fit: Option<Fit>,
    /// Without their files' hashes.
    names: BTreeSet<String>,
    items: Vec<T>,
}

impl<T> Matches<T> {
    /// `make` is given the positions among `names` of the kernel's copies, if a single one fits.
    pub(crate) fn find<'a, E>(
        wanted: &str,
        names: impl Iterator<Item = &'a str>,
        make: impl FnOnce(&[usize]) -> Result<Vec<T>, E>,
    ) -> Result<Self, E> {
        let fit_of = Fit::of(wanted);
        let mut all: Vec<_> =
            names.enumerate().filter_map(|(at, name)| Some((fit_of(name)?, at, name))).collect();
        let fit = all.iter().map(|it| it.0).min();
        all.retain(|it| Some(it.0) == fit);
        let names: BTreeSet<_> = all.iter().map(|it| without_file_hash(it.2).to_owned()).collect();
        let positions: Vec<_> = all.iter().map(|it| it.1).collect();
        let is_settled = names.len() == 1 && fit != Some(Fit::Misspelt);
        Ok(Self { fit, names, items: if is_settled { make(&positions)? } else { Vec::new() } })
    }

    /// What was made of the kernel's copies.
    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

/// Why a name stands for no single kernel. Names are mangled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChoiceError {
    /// No name has it.
    #[error("no kernel's name has `{0}`; `gfxlink kernels` lists them")]
    Unknown(String),
    /// No name has it, but these are like it.
    #[error("no kernel's name has `{0}`; these are close:{list}", list = Listed(.1))]
    Misspelt(String, Vec<String>),
    /// All these have it.
    #[error("`{0}` fits {count} kernels; give more of the name:{list}", count = .1.len(), list = Listed(.1))]
    Ambiguous(String, Vec<String>),
}

struct Listed<'a>(&'a [String]);

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.0.iter().take(MAX_LISTED).map(String::as_str).collect();
        for label in labels(&shown, MAX_NAME_WIDTH) {
            write!(f, "\n  {}", label.replace('\n', "\\n"))?;
        }
        match self.0.len() - shown.len() {
            0 => Ok(()),
            rest => write!(f, "\n  and {rest} more"),
        }
    }
}

/// Every copy of the one kernel that fits best in all the code objects, each with its object's tag.
///
/// # Errors
/// If no kernel fits, or several fit equally.
pub fn settle<O: Clone, T>(
    wanted: &str,
    mut found: Vec<(O, Matches<T>)>,
) -> Result<Vec<(O, T)>, ChoiceError> {
    let best = found.iter().filter_map(|(_, matches)| matches.fit).min();
    found.retain(|(_, matches)| matches.fit == best);
    let names: BTreeSet<_> = found.iter().flat_map(|(_, matches)| &matches.names).collect();
    let names: Vec<_> = names.into_iter().cloned().collect();
    match best {
        None => Err(ChoiceError::Unknown(wanted.into())),
        Some(Fit::Misspelt) => Err(ChoiceError::Misspelt(wanted.into(), names)),
        Some(_) if names.len() > 1 => Err(ChoiceError::Ambiguous(wanted.into(), names)),
        Some(_) => {
            let copies = found.into_iter().flat_map(|(tag, matches)| {
                matches.items.into_iter().map(move |item| (tag.clone(), item))
            });
            Ok(copies.collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(wanted: &str) -> String {
        let objects = [
            ["_Z4stepPf", "_Z4stepPPf"],
            ["_Z4scanPf", "_Z8scan_allPf"],
            ["_Z8scan_allPf", "other"],
            ["_ZL4twinv.intern.1a", "_ZL4twinv.intern.2b"],
            ["_Z3mapIfEvv", "_Z3mapIPfEvv"],
        ];
        let found = objects.map(|names| {
            let make =
                |positions: &[usize]| Ok::<_, ()>(positions.iter().map(|&at| names[at]).collect());
            ((), Matches::find(wanted, names.into_iter(), make).unwrap())
        });
        match settle(wanted, found.into()) {
            Ok(copies) => copies.iter().map(|it| it.1).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_better_fit_settles_a_name_that_is_also_a_part() {
        assert_eq!(chosen("step(float*)"), "_Z4stepPf");
        assert_eq!(chosen("_Z4stepPPf.kd"), "_Z4stepPPf");
        assert_eq!(chosen("scan"), "_Z4scanPf");
        assert_eq!(chosen("_all"), "_Z8scan_allPf _Z8scan_allPf");
        assert_eq!(chosen("map<float*>"), "_Z3mapIPfEvv");
    }

    #[test]
    fn static_kernels_of_one_name_are_chosen_together_or_by_their_symbols() {
        assert_eq!(chosen("twin"), "_ZL4twinv.intern.1a _ZL4twinv.intern.2b");
        assert_eq!(chosen("_ZL4twinv.intern.2b"), "_ZL4twinv.intern.2b");
    }

    #[test]
    fn doubt_lists_the_candidates() {
        let both = "`step` fits 2 kernels; give more of the name:\n  step(float**)\n  step(float*)";
        assert_eq!(chosen("step"), both);
        assert!(chosen("othre").ends_with("these are close:\n  other"));
        assert!(chosen("zzz").ends_with("`gfxlink kernels` lists them"));
    }
}
