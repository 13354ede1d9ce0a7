//! Version scripts, as far as they say which symbols are exported. A code object has no versions.

use std::cmp::Reverse;

use gfxlink_abi::names::demangle;
use gfxlink_abi::sort::Sort;
use hashbrown::{HashMap, HashSet};

/// Which symbols a link exports.
///
/// An exact name decides before a pattern, and a pattern before a lone `*`. Of several versions,
/// the first to have the name decides, or the last to have a pattern for it. Within one, `global`
/// wins. A symbol that nothing matches is exported.
#[derive(Clone, Debug, Default)]
pub struct VersionScript {
    /// The first table has symbols, the second C++ names.
    exact: [HashMap<Vec<u8>, Rule>; 2],
    patterns: Vec<Pattern>,
    versions: usize,
}

#[derive(Clone, Copy, Debug)]
struct Rule {
    version: usize,
    exported: bool,
}

#[derive(Clone, Debug)]
struct Pattern {
    glob: glob::Pattern,
    demangled: bool,
    rule: Rule,
}

/// A mistake in a version script.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct ScriptError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl VersionScript {
    /// Adds the rules of a script.
    ///
    /// # Errors
    /// If the text is no version script.
    pub fn add(&mut self, text: &str) -> Result<(), ScriptError> {
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        let mut tokens = Tokens { text, rest: text };
        while let Some(token) = tokens.next()? {
            match token {
                Token::Word(_) => tokens.expect('{')?,
                Token::Mark('{') => {}
                _ => return Err(tokens.error("expected `{`")),
            }
            self.versions += 1;
            self.read_block(&mut tokens)?;
            // The versions that this one follows.
            while let Some(Token::Word(_)) = tokens.peek()? {
                tokens.next()?;
            }
            tokens.expect(';')?;
        }
        self.patterns.order_by(|Pattern { glob, rule, .. }| {
            (glob.as_str() == "*", Reverse(rule.version), !rule.exported)
        });
        Ok(())
    }

    fn read_block(&mut self, tokens: &mut Tokens<'_>) -> Result<(), ScriptError> {
        let mut exported = true;
        // Inside `extern "…" { }`: whether the language is C++.
        let mut language = None;
        loop {
            let token = tokens.next()?.ok_or_else(|| tokens.error("expected `}`"))?;
            match (token, tokens.peek()?) {
                (Token::Mark('}'), _) if language.take().is_none() => return Ok(()),
                (Token::Mark('}' | ';'), _) => {}
                (Token::Word(scope @ ("global" | "local")), Some(Token::Mark(':'))) => {
                    exported = scope == "global";
                    tokens.next()?;
                }
                (Token::Word("extern"), Some(Token::Quoted(name))) if language.is_none() => {
                    tokens.next()?;
                    if !matches!(name, "C" | "C++") {
                        return Err(tokens.error("expected the language \"C\" or \"C++\""));
                    }
                    language = Some(name == "C++");
                    tokens.expect('{')?;
                }
                (Token::Word(name) | Token::Quoted(name), Some(Token::Mark(';' | '}'))) => {
                    let (demangled, rule) =
                        (language == Some(true), Rule { version: self.versions, exported });
                    if token == Token::Word(name) && name.contains(['*', '?', '[']) {
                        let glob = glob::Pattern::new(&name.replace("[^", "[!"))
                            .map_err(|error| tokens.error(error.msg))?;
                        self.patterns.push(Pattern { glob, demangled, rule });
                    } else {
                        let table = &mut self.exact[usize::from(demangled)];
                        let first = table.entry_ref(name.as_bytes()).or_insert(rule);
                        first.exported |= exported && first.version == rule.version;
                    }
                }
                (Token::Mark(_), _) => return Err(tokens.error("expected a symbol")),
                _ => return Err(tokens.error("expected `;` after the symbol")),
            }
        }
    }

    /// Whether a symbol is exported.
    pub fn exports(&self, symbol: &[u8]) -> bool {
        if let Some(rule) = self.exact[0].get(symbol) {
            return rule.exported;
        }
        let symbol = String::from_utf8_lossy(symbol);
        let has_cpp = !self.exact[1].is_empty() || self.patterns.iter().any(|p| p.demangled);
        let cpp_name = if has_cpp { demangle(&symbol) } else { "".into() };
        let matches = |p: &&Pattern| p.glob.matches(if p.demangled { &cpp_name } else { &symbol });
        let by_pattern = || self.patterns.iter().find(matches).map(|pattern| &pattern.rule);
        self.exact[1].get(cpp_name.as_bytes()).or_else(by_pattern).is_none_or(|rule| rule.exported)
    }

    /// The names that it exports one by one and that none of these symbols has, sorted.
    pub(crate) fn missing<'s>(&self, defined: impl Iterator<Item = &'s [u8]>) -> Vec<&[u8]> {
        let [mut plain, mut cpp] = self.exact.each_ref().map(|table| {
            let exported = table.iter().filter(|(_, rule)| rule.exported);
            exported.map(|(name, _)| &name[..]).collect::<HashSet<_>>()
        });
        for symbol in defined {
            plain.remove(symbol);
            if !cpp.is_empty() {
                cpp.remove(demangle(&String::from_utf8_lossy(symbol)).as_bytes());
            }
        }
        let mut names: Vec<_> = plain.into_iter().chain(cpp).collect();
        names.sort_unstable();
        names
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Mark(char),
    Word(&'a str),
    Quoted(&'a str),
}

#[derive(Clone)]
struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    fn error(&self, message: &str) -> ScriptError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        ScriptError { line: read.trim_end().lines().count().max(1), message: message.into() }
    }

    fn expect(&mut self, mark: char) -> Result<(), ScriptError> {
        match self.next()? {
            Some(token) if token == Token::Mark(mark) => Ok(()),
            _ => Err(self.error(&format!("expected `{mark}`"))),
        }
    }

    fn peek(&self) -> Result<Option<Token<'a>>, ScriptError> {
        self.clone().next()
    }

    /// The text between an opening mark, which is next, and `end`.
    fn until(&mut self, opening: usize, end: &str, what: &str) -> Result<&'a str, ScriptError> {
        self.rest = &self.rest[opening..];
        let (inside, rest) = self.rest.split_once(end).ok_or_else(|| self.error(what))?;
        self.rest = rest;
        Ok(inside)
    }

    fn next(&mut self) -> Result<Option<Token<'a>>, ScriptError> {
        loop {
            self.rest = self.rest.trim_start();
            match self.rest.as_bytes() {
                [] => return Ok(None),
                [b'#', ..] => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
                [b'/', b'*', ..] => drop(self.until(2, "*/", "the comment has no end")?),
                [b'"', ..] => {
                    return self
                        .until(1, "\"", "the string has no end")
                        .map(Token::Quoted)
                        .map(Some);
                }
                [mark @ (b'{' | b'}' | b';' | b':'), ..] => {
                    self.rest = &self.rest[1..];
                    return Ok(Some(Token::Mark(char::from(*mark))));
                }
                _ => return Ok(Some(Token::Word(self.word()))),
            }
        }
    }

    /// A lone colon ends a word, and the `::` of a C++ name does not.
    fn word(&mut self) -> &'a str {
        let bytes = self.rest.as_bytes();
        let ends = |&at: &usize| match bytes[at] {
            b':' => bytes[at - 1] != b':' && bytes.get(at + 1) != Some(&b':'),
            b'/' => bytes.get(at + 1) == Some(&b'*'),
            byte => byte.is_ascii_whitespace() || b"{};\"#".contains(&byte),
        };
        let (word, rest) = self.rest.split_at((1..bytes.len()).find(ends).unwrap_or(bytes.len()));
        self.rest = rest;
        word
    }
}
