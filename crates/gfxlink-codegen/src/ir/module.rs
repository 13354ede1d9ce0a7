//! A module, cut into its top-level items. Function bodies are found, and not yet read.

use foldhash::HashMap;
use memchr::memmem;

use super::attributes::Attributes;
use super::header::Header;
use super::lexer::tokens;

/// A line that is not as clang prints it.
#[derive(Debug, thiserror::Error)]
#[error("cannot read line {line} of its IR")]
pub(crate) struct SyntaxError {
    line: usize,
}

pub(crate) struct Global<'a> {
    pub(crate) header: Header<'a>,
    /// The lines between a function's braces.
    pub(crate) body: &'a str,
}

#[derive(Default)]
pub(crate) struct Module<'a> {
    /// These three are still escaped.
    pub(crate) source: &'a str,
    pub(crate) triple: &'a str,
    pub(crate) data_layout: &'a str,
    /// The lines of the assembly outside functions, as they stand in the IR.
    pub(crate) assembly: Vec<&'a str>,
    pub(crate) globals: Vec<Global<'a>>,
    /// Named metadata: each name with its `!`, and the nodes that it lists.
    pub(crate) lists: Vec<(&'a str, Vec<&'a str>)>,
    positions: HashMap<&'a str, u32>,
    /// The text of each type, attribute group and metadata node, by its name with the sigil.
    entities: HashMap<&'a str, &'a str>,
    has_numbered_types: bool,
}

impl<'a> Module<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let (mut module, mut rest, mut in_assembly) = (Self::default(), text, false);
        let body_end = memmem::Finder::new("\n}\n");
        while !rest.is_empty() {
            let start = text.len() - rest.len();
            let error = || SyntaxError { line: text[..start].lines().count() + 1 };
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let mut body = "";
            if line.starts_with("define ") {
                let from_line_end = &rest[line.len()..];
                let end = body_end.find(from_line_end.as_bytes()).ok_or_else(error)?;
                (body, rest) = (&from_line_end[1..=end], &from_line_end[end + 3..]);
            } else {
                rest = after;
            }
            in_assembly = line.starts_with("module asm") || in_assembly && line.starts_with(' ');
            if in_assembly {
                module.assembly.push(line);
            } else {
                module.add(line, body).ok_or_else(error)?;
            }
        }
        Ok(module)
    }

    fn add(&mut self, line: &'a str, body: &'a str) -> Option<()> {
        let string = || tokens(line).find_map(|token| token.string());
        match line.as_bytes() {
            [] | [b';' | b'$' | b'^', ..] => {}
            [b'!', b'0'..=b'9', ..] => {
                let (name, node) = line.split_once(" = ")?;
                self.entities.insert(name, node);
            }
            [b'!', ..] => {
                let (name, nodes) = line.split_once(" = !{")?;
                let nodes = nodes.strip_suffix('}')?.split(", ").filter(|node| !node.is_empty());
                self.lists.push((name, nodes.collect()));
            }
            [b'%', ..] => {
                let name = tokens(line).next()?;
                self.has_numbered_types |= name.text == "%0";
                self.entities.insert(name.text, line[name.end()..].strip_prefix(" = type ")?);
            }
            _ if ["@", "define ", "declare "].iter().any(|start| line.starts_with(start)) => {
                let header = Header::parse(line)?;
                self.positions.insert(header.name.text, self.globals.len() as u32);
                self.globals.push(Global { header, body });
            }
            _ if line.starts_with("source_filename") => self.source = string()?,
            _ if line.starts_with("target triple") => self.triple = string()?,
            _ if line.starts_with("target datalayout") => self.data_layout = string()?,
            // To pass over an item of an unknown kind could lose a part of the program.
            _ => {
                let (name, attributes) = line.strip_prefix("attributes ")?.split_once(" = {")?;
                self.entities.insert(name, attributes.strip_suffix('}')?.trim());
            }
        }
        Some(())
    }

    /// The position of the global that a token such as `@f` names.
    pub(crate) fn position(&self, token: &str) -> Option<u32> {
        self.positions.get(token).copied()
    }

    /// What a token such as `%pair`, `#3` or `!7` stands for.
    pub(crate) fn entity(&self, token: &str) -> Option<&'a str> {
        self.entities.get(token).copied()
    }

    /// The same token, borrowed from the module, if it names an entity.
    pub(super) fn entity_name(&self, token: &str) -> Option<&'a str> {
        // Most tokens are numbered values, and few modules have numbered types.
        let is_value =
            matches!(token.as_bytes(), [b'%', b'0'..=b'9', ..]) && !self.has_numbered_types;
        if is_value { None } else { self.entities.get_key_value(token).map(|(name, _)| *name) }
    }

    pub(crate) fn attributes(&self, header: &Header<'a>) -> Attributes<'a> {
        let group = header.attribute_group().and_then(|name| self.entity(name.text));
        Attributes(group.unwrap_or_default())
    }

    /// The nodes of the named metadata `name`.
    pub(crate) fn list(&self, name: &str) -> &[&'a str] {
        self.lists.iter().find(|(own, _)| *own == name).map_or(&[], |(_, nodes)| nodes)
    }
}
