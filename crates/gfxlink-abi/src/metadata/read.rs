//! From a document to the model, by a dialect's table.

use std::collections::HashSet;

use super::keys::{Key, Presence, Record};
use super::model::Unknown;
use super::{Dialect, Node, Program, Value};
use crate::problem::Problem;
use crate::sort::Sort;

impl Program {
    /// Reads as much of a document as makes sense, and lists what does not.
    ///
    /// Missing required keys and wrong values are errors. An unknown key is a warning in the
    /// dialects whose readers refuse one. Unknown keys and wrong values are kept for writing.
    pub fn from_document(document: &Node, dialect: Dialect) -> (Self, Vec<Problem>) {
        let mut reader = Reader::new(dialect);
        let program = reader.program(document);
        let missing = reader.missing.iter();
        let mut problems = reader.problems;
        problems.extend(
            missing.map(|&(at, key)| Problem::error(at, format!("missing required key '{key}'"))),
        );
        problems.order_by(|problem| problem.at);
        (program, problems)
    }
}

pub(super) struct Reader {
    pub(super) dialect: Dialect,
    pub(super) problems: Vec<Problem>,
    /// The required keys that are absent, each with the offset of its map.
    pub(super) missing: Vec<(usize, &'static str)>,
}

impl Reader {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, problems: Vec::new(), missing: Vec::new() }
    }

    pub(super) fn program(&mut self, document: &Node) -> Program {
        let mut program = Program { version: None, ..Program::new(self.dialect) };
        self.record(&mut program, document);
        program
    }

    pub(super) fn record<T: Record>(&mut self, record: &mut T, map: &Node) {
        record.origin_mut().at = map.at;
        self.group(record, "", map);
    }

    fn group<T: Record>(&mut self, record: &mut T, group: &'static str, map: &Node) {
        let keys = T::keys(self.dialect);
        let (mut seen, mut seen_unknown) = (0u64, HashSet::new());
        for (name, value) in map.entries() {
            let text = name.text().filter(|text| !text.is_empty());
            let is_it = |key: &Key<T>| {
                Some(key.name) == text && key.is_in(group)
                    || group.is_empty() && Some(key.group) == text
            };
            let Some(index) = keys.iter().position(is_it) else {
                if text.is_some_and(|text| !seen_unknown.insert(text)) {
                    self.problems.push(duplicated(name));
                    continue;
                }
                if !self.dialect.is_msgpack() {
                    let message = format!("unknown key '{}'", text.unwrap_or_default());
                    self.problems.push(Problem::warning(name.at, message));
                }
                keep(record, group, name, value);
                continue;
            };
            let index = index + usize::from(keys[index].presence == Presence::Alias);
            let key = &keys[index];
            let text = text.unwrap_or_default();
            if seen >> index & 1 == 1 {
                self.problems.push(duplicated(name));
            } else if let Err(cause) = self.entry(record, group, key, value) {
                let at = if value.value == Value::Null { name.at } else { value.at };
                self.problems.push(Problem::error(at, format!("{text}: {cause}")));
                keep(record, group, name, value);
            }
            seen |= 1 << index;
        }
        let absent = keys.iter().enumerate().filter(|(index, _)| seen >> index & 1 == 0);
        for (_, key) in absent.filter(|(_, key)| key.is_in(group)) {
            match key.presence {
                Presence::Required => self.missing.push((map.at, key.name)),
                Presence::Zero => {
                    let zero = Value::Unsigned(0).into();
                    (key.get_mut)(record).read(&zero, key.form, self).expect("a number's key");
                }
                _ => {}
            }
        }
    }

    fn entry<T: Record>(
        &mut self,
        record: &mut T,
        group: &str,
        key: &Key<T>,
        value: &Node,
    ) -> Result<(), String> {
        if !key.is_in(group) {
            if !matches!(value.value, Value::Map(_) | Value::Null) {
                return Err("expected a map of keys and values".into());
            }
            self.group(record, key.group, value);
            return Ok(());
        }
        let may_omit = matches!(key.presence, Presence::Unless(_));
        let is_empty =
            matches!(value.value, Value::List(_) | Value::Null) && value.items().is_empty();
        let slot = (key.get_mut)(record);
        if may_omit && is_empty && slot.is_list() {
            return Ok(());
        }
        slot.read(value, key.form, self)?;
        // So that a stated default and an absent key give the same model.
        if may_omit && value.text().is_some() && key.written(record, self.dialect).is_none() {
            (key.get_mut)(record).clear();
        }
        Ok(())
    }
}

fn duplicated(key: &Node) -> Problem {
    Problem::error(key.at, format!("duplicated mapping key '{}'", key.text().unwrap_or_default()))
}

fn keep<T: Record>(record: &mut T, group: &'static str, key: &Node, value: &Node) {
    let entry = Unknown { group, key: key.to_static(), value: value.to_static() };
    record.origin_mut().unknown.push(entry);
}
