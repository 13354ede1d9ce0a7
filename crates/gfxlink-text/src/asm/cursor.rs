//! The tokens of assembly, read from text without comments.

use std::fmt::Write;

use gfxlink_abi::problem::Problem;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    /// Inside a macro's body, where a backslash names a parameter.
    pub(super) in_macro: bool,
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.$".contains(c)
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, at: usize) -> Self {
        Self { text, at, in_macro: false }
    }

    /// Moves to the next token of this line, and gives the text from there on.
    pub(super) fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\x0c']);
        self.at = self.text.len() - rest.len();
        rest
    }

    /// The offset of the next token.
    pub(super) fn place(&mut self) -> usize {
        self.rest();
        self.at
    }

    pub(super) fn at_line_end(&mut self) -> bool {
        self.rest().chars().next().is_none_or(|c| c == '\n')
    }

    pub(super) fn is_done(&self) -> bool {
        self.at == self.text.len()
    }

    /// Moves to the start of the next line, and gives what it passed without the line end.
    pub(super) fn finish_line(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let line = &rest[..rest.find('\n').unwrap_or(rest.len())];
        self.at = self.text.len().min(self.at + line.len() + 1);
        line
    }

    pub(super) fn skip_empty_lines(&mut self) {
        while self.at_line_end() && !self.is_done() {
            self.at += 1;
        }
    }

    pub(super) fn error(&mut self, message: impl Into<String>) -> Problem {
        Problem::error(self.place(), message)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), Problem> {
        if self.eat(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    pub(super) fn expect_line_end(&mut self) -> Result<(), Problem> {
        if self.at_line_end() { Ok(()) } else { Err(self.error("expected the end of the line")) }
    }

    /// A name or a number; empty if there is none.
    pub(super) fn word(&mut self) -> &'a str {
        let whole = self.rest();
        let mut rest = whole.trim_start_matches(is_word_character);
        while let Some(after) = rest.strip_prefix('\\').filter(|_| self.in_macro) {
            let after =
                ["()", "@", "+"].iter().find_map(|s| after.strip_prefix(s)).unwrap_or(after);
            rest = after.trim_start_matches(is_word_character);
        }
        self.at = self.text.len() - rest.len();
        &whole[..whole.len() - rest.len()]
    }

    /// The text between double quotes, with its escapes as typed.
    pub(super) fn raw_string(&mut self) -> Option<&'a str> {
        let rest = self.rest().strip_prefix('"')?;
        let mut escaped = false;
        let end = rest.find(|c| {
            let ends = c == '\n' || c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        });
        let end = end.filter(|&end| rest.as_bytes()[end] == b'"')?;
        self.at += end + 2;
        Some(&rest[..end])
    }

    /// A string's bytes, or the error `expected` if none is here.
    pub(super) fn string(&mut self, expected: &str) -> Result<Vec<u8>, Problem> {
        let at = self.place();
        let raw = self.raw_string().ok_or_else(|| Problem::error(at, expected))?;
        unescape(raw).map_err(|offset| Problem::error(at + 1 + offset, "invalid escape sequence"))
    }

    /// A symbol's name, bare or in quotes.
    pub(super) fn symbol(&mut self) -> Option<String> {
        if let Some(raw) = self.raw_string() {
            let bytes = unescape(raw).unwrap_or_else(|_| raw.into());
            return String::from_utf8(bytes)
                .ok()
                .filter(|name| !name.is_empty() && !name.contains('\0'));
        }
        let starts_name = !self.rest().starts_with(|c: char| c.is_ascii_digit());
        starts_name.then(|| self.word()).filter(|word| !word.is_empty()).map(String::from)
    }

    /// A name and its colon, if they come next.
    pub(super) fn label(&mut self) -> Option<String> {
        let mut ahead = *self;
        let name = ahead.symbol().filter(|_| ahead.eat(":"))?;
        *self = ahead;
        Some(name)
    }

    /// Passes a label such as `1:`, if one comes next.
    pub(super) fn numbered_label(&mut self) -> bool {
        let mut ahead = *self;
        let found = ahead.word().parse::<u64>().is_ok() && ahead.eat(":");
        if found {
            *self = ahead;
        }
        found
    }

    pub(super) fn skip_labels(&mut self) {
        while self.numbered_label() || self.label().is_some() {}
    }
}

/// The bytes that a string spells, or the offset of a wrong escape.
fn unescape(raw: &str) -> Result<Vec<u8>, usize> {
    let mut bytes = Vec::with_capacity(raw.len());
    let mut rest = raw;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let digits = |text: &str, radix| text.chars().take_while(|c| c.is_digit(radix)).count();
        let (length, byte) = match escape.as_bytes() {
            [b'x' | b'X', ..] => {
                let end = 1 + digits(&escape[1..], 16);
                (end, u8::from_str_radix(&escape[end.saturating_sub(2).max(1)..end], 16).ok())
            }
            [b'0'..=b'7', ..] => {
                let end = digits(escape, 8).min(3);
                (end, u8::from_str_radix(&escape[..end], 8).ok())
            }
            [name, ..] => {
                let index = b"bfnrt\"\\".iter().position(|known| known == name);
                (1, index.map(|index| b"\x08\x0c\n\r\t\"\\"[index]))
            }
            [] => (0, None),
        };
        bytes.push(byte.ok_or(raw.len() - escape.len() - 1)?);
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Ok(bytes)
}

/// A string literal for any bytes.
pub(super) fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        let _infallible = match byte {
            b'"' | b'\\' => write!(text, "\\{}", byte as char),
            b' '..=b'~' => text.write_char(byte as char),
            _ => write!(text, "\\{byte:03o}"),
        };
    }
    text + "\""
}

/// A symbol's name, in quotes if it needs them.
pub(super) fn spell_symbol(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || name.strip_prefix(['.', '$']).is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    if starts_well && name.chars().all(is_word_character) {
        return name.into();
    }
    // LLVM takes the characters of a quoted name as they stand, so most need no escape.
    if name.contains(char::is_control) || name.contains(['"', '\\']) {
        quote(name.as_bytes())
    } else {
        format!("\"{name}\"")
    }
}
