//! What can be known of a file's symbols without expanding its macros and conditions.

use std::collections::{HashMap, HashSet};

use gfxlink_abi::problem::Problem;

use super::cursor::Cursor;
use super::expression::{self, Term};

#[derive(Default)]
pub(super) struct Constants {
    values: HashMap<String, i64>,
    /// Names that a macro or condition sets, and which may so change at any line.
    unsteady: HashSet<String>,
    /// An included file or a computed name may set anything.
    all_unsteady: bool,
    macros: usize,
    conditions: usize,
    parameters: HashSet<String>,
}

/// If the statement is `.set NAME, …` or `NAME = …`, reads up to the expression.
pub(super) fn assignment(cursor: &mut Cursor) -> Option<String> {
    let mut ahead = *cursor;
    let mut name = ahead.symbol()?;
    if [".set", ".equ", ".equiv"].contains(&name.as_str()) {
        name = ahead.symbol().filter(|_| ahead.eat(","))?;
    } else if ahead.eat("==") || !ahead.eat("=") {
        return None;
    }
    *cursor = ahead;
    Some(name)
}

impl Constants {
    pub(super) fn in_macro(&self) -> bool {
        self.macros > 0
    }

    pub(super) fn is_nested(&self) -> bool {
        self.macros + self.conditions > 0
    }

    pub(super) fn into_parameters(self) -> HashSet<String> {
        self.parameters
    }

    pub(super) fn evaluate(&self, cursor: &mut Cursor) -> Result<Option<i64>, Problem> {
        let mut lookup = |name: &str| {
            let is_steady =
                !self.all_unsteady && !self.is_nested() && !self.unsteady.contains(name);
            self.values.get(name).filter(|_| is_steady).copied().map(Term::number)
        };
        Ok(expression::evaluate(cursor, &mut lookup)?.and_then(Term::absolute))
    }

    /// Takes note of a statement that is not gfxlink's own.
    pub(super) fn follow(&mut self, mut statement: Cursor) {
        if let Some(name) = assignment(&mut statement) {
            self.all_unsteady |= name.contains('\\');
            match self.evaluate(&mut statement) {
                _ if self.is_nested() => drop(self.unsteady.insert(name)),
                Ok(Some(value)) if statement.at_line_end() => drop(self.values.insert(name, value)),
                _ => drop(self.values.remove(&name)),
            }
            return;
        }
        let word = statement.word();
        match if word.starts_with('.') { word.to_ascii_lowercase() } else { String::new() }.as_str()
        {
            ".macro" | ".irp" | ".irpc" | ".rept" | ".rep" => {
                self.macros += 1;
                let words = statement.finish_line().split([' ', '\t', ',', '=', ':']);
                self.parameters.extend(words.map(String::from));
            }
            ".endm" | ".endmacro" | ".endr" => self.macros = self.macros.saturating_sub(1),
            ".endif" => self.conditions = self.conditions.saturating_sub(1),
            ".include" => self.all_unsteady = true,
            word if word.starts_with(".if") => self.conditions += 1,
            _ => {}
        }
    }
}
