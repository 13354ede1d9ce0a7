//! One program from what was read to what is printed.

use std::collections::{BTreeMap, BTreeSet};

use gfxlink_abi::metadata::{Conversion, Dialect, Machine, Program};
use gfxlink_abi::problem::Problem;
use gfxlink_text::metadata::Reading;

use crate::document_json::Document;
use crate::words;

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) to: Option<Dialect>,
    pub(super) json: bool,
}

#[derive(Default)]
pub(super) struct Processed {
    /// YAML or JSON, unless a conversion was refused.
    pub(super) output: Option<(Dialect, String)>,
    pub(super) problems: Vec<Problem>,
    pub(super) remarks: Remarks,
}

/// What conversions assumed, and the keys that they dropped or left out.
#[derive(Default)]
pub(super) struct Remarks {
    assumed: BTreeSet<String>,
    /// Each list under the words that lead it.
    lists: BTreeMap<String, BTreeSet<String>>,
}

impl Remarks {
    pub(super) fn merge(mut self, other: &Self) -> Self {
        self.assumed.extend(other.assumed.iter().cloned());
        for (lead, keys) in &other.lists {
            self.lists.entry(lead.clone()).or_default().extend(keys.iter().cloned());
        }
        self
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let lists = self.lists.iter().filter(|(_, keys)| !keys.is_empty());
        let assumed = self.assumed.iter().map(|what| format!("assumed: {what}"));
        assumed.chain(lists.map(|(lead, keys)| format!("{lead}: {}", words::list(keys))))
    }
}

impl Request {
    /// Code without metadata gets it derived, in `fallback` unless a dialect is requested.
    pub(super) fn process(
        self,
        reading: Option<Reading>,
        machine: &Machine,
        fallback: Dialect,
    ) -> Processed {
        let Some(mut reading) = reading else {
            return self
                .converted(Program::derive(self.to.unwrap_or(fallback), machine), Vec::new());
        };
        let mut problems = std::mem::take(&mut reading.problems);
        // A wrong key would turn into a wrong or missing value that nobody notices.
        let is_sound = !problems.iter().any(Problem::is_error);
        problems.extend(reading.program.check(machine));
        problems.sort_by_key(|problem| problem.at);
        match self.to.filter(|&to| to != reading.program.dialect) {
            Some(to) if is_sound => self.converted(reading.program.convert(to, machine), problems),
            Some(_) => Processed { problems, ..Processed::default() },
            None => Processed {
                output: Some(self.print(&reading)),
                problems,
                remarks: Remarks::default(),
            },
        }
    }

    fn converted(
        self,
        conversion: Result<Conversion, Problem>,
        mut problems: Vec<Problem>,
    ) -> Processed {
        let Ok(conversion) = conversion.map_err(|refusal| problems.push(refusal)) else {
            return Processed { problems, ..Processed::default() };
        };
        let to = conversion.program.dialect;
        let dropped = format!("dropped, as {to} has no place for them");
        let unknown = format!("unknown, so left out though {to} expects them");
        let lists = [(dropped, conversion.dropped), (unknown, conversion.unknown)];
        let remarks = Remarks { assumed: conversion.assumed, lists: lists.into() };
        Processed { output: Some(self.print(&conversion.program.into())), problems, remarks }
    }

    fn print(self, reading: &Reading) -> (Dialect, String) {
        let text = if self.json {
            serde_json::to_string(&Document(&reading.program.to_document()))
                .expect("keys are strings")
        } else {
            reading.to_yaml()
        };
        (reading.program.dialect, text)
    }
}
