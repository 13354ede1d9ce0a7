//! Checking one program's metadata against its code, and converting it.

use std::collections::{BTreeMap, BTreeSet};

use gfxlink_abi::metadata::{Conversion, Dialect, Machine, Program};
use gfxlink_abi::problem::Problem;
use gfxlink_abi::sort::Sort;

use super::Reading;

/// Metadata after it was checked, and perhaps converted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Review {
    /// The metadata, unless a conversion was refused.
    pub reading: Option<Reading>,
    /// What is wrong with it, in the order of its text or note.
    pub problems: Vec<Problem>,
    /// What a conversion has to say.
    pub remarks: Remarks,
}

/// What conversions assumed, and the keys that they dropped or left out.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    assumed: BTreeSet<String>,
    /// Each list under the words that lead it.
    lists: BTreeMap<String, BTreeSet<String>>,
}

impl Remarks {
    /// These and those, each once.
    pub fn merge(mut self, other: &Self) -> Self {
        self.assumed.extend(other.assumed.iter().cloned());
        for (lead, keys) in &other.lists {
            self.lists.entry(lead.clone()).or_default().extend(keys.iter().cloned());
        }
        self
    }

    /// A sentence for each assumption and each list.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let lists = self.lists.iter().filter(|(_, keys)| !keys.is_empty());
        let assumed = self.assumed.iter().map(|what| format!("assumed: {what}"));
        assumed.chain(lists.map(|(lead, keys)| {
            format!("{lead}: {}", keys.iter().cloned().collect::<Vec<_>>().join(", "))
        }))
    }
}

impl Review {
    /// Checks metadata against what the code says, and converts it if a dialect is given.
    pub fn of(mut reading: Reading, machine: &Machine, to: Option<Dialect>) -> Self {
        let mut problems = std::mem::take(&mut reading.problems);
        // A wrong key would turn into a wrong or missing value that nobody notices.
        let is_sound = !problems.iter().any(Problem::is_error);
        problems.extend(reading.program.check(machine));
        problems.order_by(|problem| problem.at);
        match to.filter(|&to| to != reading.program.dialect) {
            Some(to) if is_sound => Self::converted(reading.program.convert(to, machine), problems),
            Some(_) => Self { problems, ..Self::default() },
            None => Self { reading: Some(reading), problems, ..Self::default() },
        }
    }

    /// Makes metadata for code that has none.
    pub fn derived(machine: &Machine, dialect: Dialect) -> Self {
        Self::converted(Program::derive(dialect, machine), Vec::new())
    }

    fn converted(conversion: Result<Conversion, Problem>, mut problems: Vec<Problem>) -> Self {
        let Ok(conversion) = conversion.map_err(|refusal| problems.push(refusal)) else {
            return Self { problems, ..Self::default() };
        };
        let to = conversion.program.dialect;
        let dropped = format!("dropped, as {to} has no place for them");
        let unknown = format!("unknown, so left out though {to} expects them");
        let lists = [(dropped, conversion.dropped), (unknown, conversion.unknown)];
        let remarks = Remarks { assumed: conversion.assumed, lists: lists.into() };
        Self { reading: Some(conversion.program.into()), problems, remarks }
    }
}
