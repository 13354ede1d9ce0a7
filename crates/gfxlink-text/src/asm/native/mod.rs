//! A small assembler for labels, data, and symbol and section directives.
//!
//! It gives up at the first line that it does not fully understand, and LLVM takes the whole file.

mod data;
mod elf;
mod sections;
mod symbols;

use gfxlink_abi::problem::Problem;
use gfxlink_abi::sort::Sort;

use super::constants::assignment;
use super::cursor::Cursor;
use super::expression::{self, Term};
use super::platform::Platform;
use sections::Sections;
use symbols::Symbols;

pub(super) enum Stop {
    Mistake(Problem),
    /// The statement at this offset is beyond this assembler.
    NeedsLlvm(usize),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Mistake(problem)
    }
}

type Step<T = ()> = Result<T, Stop>;

/// An expression that must wait until all labels are known.
struct Pending {
    /// Where the expression is in the text.
    at: usize,
    /// The value of `.` there.
    here: Term,
    purpose: Purpose,
}

enum Purpose {
    /// This many bytes at `here`.
    Data(usize),
    Size(usize),
    Value(usize),
}

struct Assembly<'a> {
    cursor: Cursor<'a>,
    /// Where the statement that is being read starts.
    statement: usize,
    sections: Sections,
    symbols: Symbols,
    pending: Vec<Pending>,
}

pub(super) fn assemble(text: &str, platform: &Platform) -> Step<Vec<u8>> {
    let mut assembly = Assembly {
        cursor: Cursor::new(text, 0),
        statement: 0,
        sections: Sections::new(),
        symbols: Symbols::default(),
        pending: Vec::new(),
    };
    while !assembly.cursor.is_done() {
        assembly.line()?;
    }
    let mut pending = std::mem::take(&mut assembly.pending);
    pending.order_by(|pending| !matches!(pending.purpose, Purpose::Value(_)));
    pending.into_iter().try_for_each(|pending| assembly.settle(&pending))?;
    assembly.finish_symbols()?;
    Ok(elf::write(&assembly.sections, &assembly.symbols, platform))
}

impl Assembly<'_> {
    fn beyond<T>(&self) -> Step<T> {
        Err(Stop::NeedsLlvm(self.statement))
    }

    fn require(&self, is_plain: bool) -> Step {
        if is_plain { Ok(()) } else { self.beyond() }
    }

    fn line(&mut self) -> Step {
        loop {
            self.statement = self.cursor.place();
            let Some(name) = self.cursor.label() else { break };
            self.define_label(&name)?;
        }
        let mut ahead = self.cursor;
        self.require(!ahead.word().eq_ignore_ascii_case(".equiv"))?;
        if let Some(name) = assignment(&mut self.cursor) {
            self.assign(&name)?;
        } else if !self.cursor.at_line_end() {
            let word = self.cursor.word();
            if !(self.data(word)? || self.section(word)? || self.symbol(word)?) {
                return self.beyond();
            }
        }
        if !self.cursor.at_line_end() {
            return self.beyond();
        }
        self.cursor.finish_line();
        Ok(())
    }

    /// The next expression, as far as it can be known at `here`.
    fn term(&mut self, here: Term) -> Step<Option<Term>> {
        let (symbols, at) = (&mut self.symbols, self.statement);
        let mut lookup = |name: &str| if name == "." { Some(here) } else { symbols.term(name, at) };
        // LLVM knows more forms, and has the better message for a wrong one.
        expression::evaluate(&mut self.cursor, &mut lookup).or_else(|_| self.beyond())
    }

    fn number(&mut self) -> Step<i64> {
        self.term(self.sections.here())?.and_then(Term::absolute).map_or_else(|| self.beyond(), Ok)
    }

    /// The next expression if it is a number already; else it waits, for this purpose.
    fn number_or_wait(&mut self, purpose: Purpose) -> Step<Option<i64>> {
        let (at, here) = (self.cursor.place(), self.sections.here());
        let number = self.term(here)?.and_then(Term::absolute);
        self.pending.extend(number.is_none().then_some(Pending { at, here, purpose }));
        Ok(number)
    }

    fn settle(&mut self, pending: &Pending) -> Step {
        (self.cursor.at, self.statement) = (pending.at, pending.at);
        self.symbols.close();
        let Some(term) = self.term(pending.here)? else { return self.beyond() };
        match (&pending.purpose, term.absolute()) {
            (&Purpose::Data(size), _) => self.place_data(pending.here, size, term),
            (&Purpose::Size(symbol), Some(size)) => {
                self.symbols.all[symbol].size = Some(size as u64);
                Ok(())
            }
            (&Purpose::Value(symbol), _) => self.settle_value(symbol, term),
            (Purpose::Size(_), None) => self.beyond(),
        }
    }
}
