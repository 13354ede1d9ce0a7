//! A module, cut into its top-level items.

use std::collections::HashMap;

use super::header::Header;
use super::lexer::tokens;

/// A line that is not as clang prints it.
#[derive(Debug, thiserror::Error)]
#[error("cannot read line {line} of its IR")]
pub(crate) struct SyntaxError {
    line: usize,
}

pub(super) enum Item<'a> {
    /// A global, with the lines between a function's braces.
    Global(Header<'a>, Vec<&'a str>),
    Other(&'a str),
}

pub(super) struct Module<'a> {
    pub(super) items: Vec<Item<'a>>,
    /// What lies between the braces of each `attributes #N`.
    groups: HashMap<&'a str, &'a str>,
}

impl<'a> Module<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let mut module = Self { items: Vec::new(), groups: HashMap::new() };
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let error = || SyntaxError { line: number };
            if let Some(group) = line.strip_prefix("attributes ") {
                let (name, attributes) = group.split_once(" = {").ok_or_else(error)?;
                module.groups.insert(name, attributes.strip_suffix('}').ok_or_else(error)?.trim());
            }
            if !["@", "define ", "declare "].iter().any(|start| line.starts_with(start)) {
                module.items.push(Item::Other(line));
                continue;
            }
            let header = Header::parse(line).ok_or_else(error)?;
            let mut body = Vec::new();
            while line.starts_with("define ") {
                match lines.next().ok_or_else(error)? {
                    ("}", _) => break,
                    (instruction, _) => body.push(instruction),
                }
            }
            module.items.push(Item::Global(header, body));
        }
        Ok(module)
    }

    /// The globals, in the order by which summaries and plans number them.
    pub(super) fn globals(&self) -> impl Iterator<Item = (&Header<'a>, &[&'a str])> {
        self.items.iter().filter_map(|item| match item {
            Item::Global(header, body) => Some((header, body.as_slice())),
            Item::Other(_) => None,
        })
    }

    pub(super) fn attributes(&self, header: &Header<'a>) -> Attributes<'a> {
        let group = header.attribute_group().and_then(|name| self.groups.get(name.text));
        Attributes(group.copied().unwrap_or_default())
    }

    /// A number above that of every attribute group.
    pub(super) fn unused_group(&self) -> usize {
        let numbers = self.groups.keys().filter_map(|name| name.get(1..)?.parse::<u32>().ok());
        numbers.max().map_or(0, |highest| highest as usize + 1)
    }
}

/// The text of an attribute group.
#[derive(Clone, Copy)]
pub(super) struct Attributes<'a>(pub(super) &'a str);

impl<'a> Attributes<'a> {
    /// The value of `"key"="value"`.
    pub(super) fn get(self, key: &str) -> Option<&'a str> {
        let mut rest = tokens(self.0).skip_while(|token| token.string() != Some(key)).skip(1);
        rest.next().filter(|token| token.text == "=").and(rest.next())?.string()
    }

    /// One of the numbers in a value such as `1,256`.
    pub(super) fn number(self, key: &str, position: usize) -> Option<u32> {
        self.get(key)?.split(',').nth(position)?.trim().parse().ok()
    }

    pub(super) fn has(self, word: &str) -> bool {
        tokens(self.0).any(|token| token.text == word)
    }
}
