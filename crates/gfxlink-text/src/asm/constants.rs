//! What can be known of a file's symbols without expanding its macros and conditions.

use std::collections::{HashMap, HashSet};

use gfxlink_abi::problem::Problem;

use super::cursor::Cursor;
use super::expression::{self, Term};

#[derive(Default)]
pub(super) struct Constants {
    values: HashMap<String, i64>,
    /// A macro or an included file may have set any symbol.
    is_unsteady: bool,
    pub(super) has_includes: bool,
    macros: usize,
    conditions: usize,
    pub(super) parameters: HashSet<String>,
}

/// If the statement is `.set NAME, …` or `NAME = …`, reads up to the expression.
pub(super) fn assignment(cursor: &mut Cursor) -> Option<String> {
    let mut ahead = *cursor;
    let mut name = ahead.symbol()?;
    if [".set", ".equ", ".equiv"].iter().any(|word| name.eq_ignore_ascii_case(word)) {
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

    pub(super) fn evaluate(&self, cursor: &mut Cursor) -> Result<Option<i64>, Problem> {
        let mut lookup = |name: &str| {
            // Instructions raise counters such as `.amdgcn.next_free_vgpr`.
            let is_counter = name.starts_with(".amdgcn.") || name.starts_with(".kernel.");
            let is_steady = !self.is_unsteady && !self.is_nested() && !is_counter;
            self.values.get(name).filter(|_| is_steady).copied().map(Term::number)
        };
        Ok(expression::evaluate(cursor, &mut lookup)?.and_then(Term::absolute))
    }

    /// Takes note of a statement that is not gfxlink's own.
    pub(super) fn follow(&mut self, mut statement: Cursor) {
        if let Some(name) = assignment(&mut statement) {
            match self.evaluate(&mut statement) {
                Ok(Some(value)) if statement.at_line_end() && !self.is_nested() => {
                    self.values.insert(name, value);
                }
                _ => drop(self.values.remove(&name)),
            }
            return;
        }
        let word = statement.word();
        match if word.starts_with('.') { word.to_ascii_lowercase() } else { String::new() }.as_str()
        {
            ".macro" | ".irp" | ".irpc" | ".rept" | ".rep" => {
                self.macros += 1;
                self.is_unsteady = true;
                let words = statement.finish_line().split([' ', '\t', ',', '=', ':']);
                self.parameters.extend(words.map(String::from));
            }
            ".endm" | ".endmacro" | ".endr" => self.macros = self.macros.saturating_sub(1),
            ".endif" => self.conditions = self.conditions.saturating_sub(1),
            ".include" => (self.is_unsteady, self.has_includes) = (true, true),
            word if word.starts_with(".if") => self.conditions += 1,
            _ => {}
        }
    }
}
