//! Finding gfxlink's directives in a file. All other lines are left for an assembler.

use std::collections::HashSet;
use std::ops::Range;

use gfxlink_abi::header::Field;
use gfxlink_abi::info::{self, Payload};
use gfxlink_abi::problem::Problem;

use super::comments;
use super::constants::Constants;
use super::cursor::Cursor;
use super::directive::{Block, Directive, Kind, Operand, RAW_ENTRY, Role, Value, end_of};

/// LLVM 5 printed this field of the header. Later releases read it and set nothing.
const IGNORED_FIELD: &str = "max_scratch_backing_memory_byte_size";

pub(super) struct File {
    pub(super) typed: String,
    /// The text without comments, up to any `.end`.
    pub(super) code: String,
    pub(super) directives: Vec<Directive>,
    /// The parameters of all macros.
    pub(super) parameters: HashSet<String>,
    /// Whether it brings in files that only the assembler reads.
    pub(super) has_includes: bool,
    /// Where its first `.amdhsa_kernel` is.
    pub(super) first_descriptor: Option<usize>,
}

/// Parsing goes on after a mistake, so the problems are all that there are.
pub(super) fn parse(text: &str) -> Result<File, Vec<Problem>> {
    let mut code = comments::blank(text).map_err(|problem| vec![problem])?;
    let mut parser = Parser {
        cursor: Cursor::new(&code, 0),
        constants: Constants::default(),
        operands: Vec::new(),
        problems: Vec::new(),
        label: None,
        first_descriptor: None,
    };
    let mut directives = Vec::new();
    while !parser.cursor.is_done() {
        directives.extend(parser.line());
    }
    let Parser { cursor, constants, problems, first_descriptor, .. } = parser;
    code.truncate(cursor.text.len());
    let Constants { parameters, has_includes, .. } = constants;
    if problems.is_empty() {
        Ok(File {
            typed: text.into(),
            code,
            directives,
            parameters,
            has_includes,
            first_descriptor,
        })
    } else {
        Err(problems)
    }
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    constants: Constants,
    /// Those of the directive that is being read.
    operands: Vec<Operand>,
    problems: Vec<Problem>,
    /// The last label that could name a kernel.
    label: Option<Operand>,
    first_descriptor: Option<usize>,
}

type Parsed = Result<(), Problem>;

impl Parser<'_> {
    fn line(&mut self) -> Option<Directive> {
        self.cursor.in_macro = self.constants.in_macro();
        self.labels();
        let start = self.cursor.place();
        let statement = self.cursor;
        let word = self.cursor.word();
        if word.eq_ignore_ascii_case(".end") && !self.constants.is_nested() {
            self.cursor = Cursor::new(&self.cursor.text[..start], start);
            return None;
        }
        if word == ".amdhsa_kernel" {
            self.first_descriptor.get_or_insert(start);
        }
        let Some((kind, parsed)) = self.directive(word, start) else {
            self.constants.follow(statement);
            self.cursor.finish_line();
            return None;
        };
        self.problems.extend(parsed.and_then(|()| self.cursor.expect_line_end()).err());
        self.cursor.finish_line();
        let operands = std::mem::take(&mut self.operands);
        let is_nested = self.constants.is_nested();
        Some(Directive { kind, span: start..self.cursor.at, operands, is_nested })
    }

    fn labels(&mut self) {
        loop {
            while self.cursor.numbered_label() {}
            let mut name_end = self.cursor;
            let start = name_end.place();
            let Some(name) = self.cursor.label() else { return };
            name_end.symbol();
            if !name.starts_with(".L") {
                let value = Value::Text(name.into());
                self.label =
                    Some(Operand { role: Role::Positional, span: start..name_end.at, value });
            }
        }
    }

    fn directive(&mut self, word: &str, start: usize) -> Option<(Kind, Parsed)> {
        let kind = Kind::named(word)?;
        let parsed = match kind {
            Kind::Info => self.info(),
            Kind::Header => self.header(start),
            Kind::Metadata(block) => self.yaml(block, start),
            Kind::NoteVersion => self.list("nn", 2),
            Kind::IsaVersion if self.cursor.at_line_end() => Ok(()),
            Kind::IsaVersion => self.list("nnnss", 5),
            Kind::IsaName | Kind::Target => self.list("s", 1),
            Kind::HsaKernel => self.list("y", 1),
            Kind::Lds => self.list("ynn", 2),
            Kind::CodeObjectVersion => self.list("n", 1),
        };
        Some((kind, parsed))
    }

    /// Operands with commas between: `n` is a number, `s` a string and `y` a symbol.
    fn list(&mut self, shape: &str, required: usize) -> Parsed {
        for (index, sort) in shape.chars().enumerate() {
            if index >= required && self.cursor.at_line_end() {
                break;
            }
            if index > 0 {
                self.cursor.expect(",")?;
            }
            match sort {
                'n' => self.number(Role::Positional)?,
                's' => self.string(Role::Positional, "expected a string")?,
                _ => self.symbol(Role::Positional, "expected symbol name")?,
            }
        }
        Ok(())
    }

    fn push(&mut self, role: Role, span: Range<usize>, value: Value) {
        self.operands.push(Operand { role, span, value });
    }

    fn number(&mut self, role: Role) -> Parsed {
        let start = self.cursor.place();
        let number = self.constants.evaluate(&mut self.cursor)?;
        self.push(role, start..self.cursor.at, Value::Number(number));
        Ok(())
    }

    fn symbol(&mut self, role: Role, expected: &str) -> Parsed {
        let start = self.cursor.place();
        let name = self.cursor.symbol().ok_or_else(|| Problem::error(start, expected))?;
        self.push(role, start..self.cursor.at, Value::Text(name.into()));
        Ok(())
    }

    fn string(&mut self, role: Role, expected: &str) -> Parsed {
        let start = self.cursor.place();
        let bytes = match self.cursor.string(expected) {
            // The macro's arguments will replace what looks like a wrong escape.
            Err(_) if self.cursor.in_macro && self.cursor.at > start => Vec::new(),
            bytes => bytes?,
        };
        self.push(role, start..self.cursor.at, Value::Text(bytes));
        Ok(())
    }

    /// Notes a mistake in a block, and goes on with the block's next line.
    fn recover(&mut self, parsed: Parsed) {
        if let Err(problem) = parsed {
            self.problems.push(problem);
            self.cursor.finish_line();
        }
    }

    fn info(&mut self) -> Parsed {
        let named = self
            .symbol(Role::Entry(info::Kind::Function), "expected symbol name after .amdgpu_info");
        self.recover(named);
        loop {
            self.cursor.skip_empty_lines();
            let at = self.cursor.place();
            let unclosed = Problem::error(at, "expected directive or .end_amdgpu_info");
            let entry = match self.cursor.word() {
                ".end_amdgpu_info" => return Ok(()),
                "" if self.cursor.is_done() => return Err(unclosed),
                word if word.starts_with(|c: char| !c.is_ascii_digit()) => self.entry(word, at),
                _ => Err(unclosed),
            };
            self.recover(entry);
        }
    }

    fn entry(&mut self, word: &str, at: usize) -> Parsed {
        if word == RAW_ENTRY {
            return self.list("ns", 2);
        }
        let kind = info::Kind::ALL[1..].iter().find(|kind| kind.directive() == Some(word));
        let unknown = || Problem::error(at, format!("unknown .amdgpu_info directive '{word}'"));
        let &kind = kind.ok_or_else(unknown)?;
        let role = Role::Entry(kind);
        match (kind, kind.payload()) {
            (info::Kind::Use, _) => self.symbol(role, "expected resource symbol for .amdgpu_use"),
            (info::Kind::Call, _) => self.symbol(role, "expected callee symbol for .amdgpu_call"),
            (_, Payload::String) => {
                self.string(role, &format!("expected type ID string for {word}"))
            }
            _ => self.number(role),
        }
    }

    fn header(&mut self, start: usize) -> Parsed {
        self.operands.extend(self.label.take());
        loop {
            self.cursor.skip_empty_lines();
            let at = self.cursor.place();
            let field = match self.cursor.word() {
                ".end_amd_kernel_code_t" => return Ok(()),
                "" if self.cursor.is_done() => return Err(unclosed(".amd_kernel_code_t", start)),
                name if name.is_empty() || name.starts_with('.') => {
                    let expected = "expected value identifier or .end_amd_kernel_code_t";
                    return Err(Problem::error(at, expected));
                }
                name => self.field(name, at),
            };
            self.recover(field);
        }
    }

    fn field(&mut self, name: &str, at: usize) -> Parsed {
        let field = Field::named(name);
        if field.is_none() && name != IGNORED_FIELD {
            let message = format!("unexpected amd_kernel_code_t field name {name}");
            return Err(Problem::error(at, message));
        }
        self.cursor.expect("=")?;
        match field {
            Some(field) => self.number(Role::Field(field)),
            None => self.constants.evaluate(&mut self.cursor).map(drop),
        }
    }

    fn yaml(&mut self, block: Block, start: usize) -> Parsed {
        if self.cursor.at_line_end() {
            self.cursor.finish_line();
        }
        let (first, end) = (self.cursor.at, end_of(block.name()));
        while !self.cursor.is_done() {
            let (line, at) = (self.cursor.at, self.cursor.place());
            match self.cursor.word() {
                word if word == end => {
                    let text = Value::Text(self.cursor.text[first..line].into());
                    self.push(Role::Positional, first..line, text);
                    return Ok(());
                }
                word if word.starts_with(".end_") && !self.cursor.eat(":") => {
                    return Err(Problem::error(at, format!("expected directive {end}")));
                }
                _ => self.cursor.finish_line(),
            };
        }
        Err(unclosed(block.name(), start))
    }
}

fn unclosed(name: &str, start: usize) -> Problem {
    Problem::error(start, format!("expected directive {} not found", end_of(name)))
}
