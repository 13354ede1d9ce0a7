//! One program from what was read to what is printed.

use std::collections::BTreeSet;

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
    /// What a conversion dropped or assumed.
    pub(super) remarks: Vec<String>,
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
            None => Processed { output: Some(self.print(&reading)), problems, remarks: Vec::new() },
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
        let listed = |lead: String, keys: &BTreeSet<String>| {
            (!keys.is_empty()).then(|| format!("{lead}: {}", words::list(keys)))
        };
        let dropped =
            listed(format!("dropped, as {to} has no place for them"), &conversion.dropped);
        let unknown =
            listed(format!("unknown, so left out though {to} expects them"), &conversion.unknown);
        let assumed = conversion.assumed.iter().map(|what| format!("assumed: {what}"));
        let remarks = assumed.chain(dropped).chain(unknown).collect();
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
