//! Copies definitions out of a module, in a form that depends on nothing else in it.
//!
//! A module numbers its attribute groups and metadata from its start, and adds counters to the
//! names of types, so an edit to one function renames things in all the others. Here each of
//! those gets a new label from its contents, bottom up. Metadata that has an identity (a `distinct`
//! node, a cycle, or whatever leads to one) is numbered in the order in which it is met.
//!
//! The same code feeds both a definition's hash and a unit's text, so the hash cannot miss anything
//! that the text has.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::lexer::{sigils, tokens};
use super::module::Module;
use super::references::is_debug_record;

/// Attachments that tell of a file's name or layout, or list functions that a unit may lack.
const DROPPED: [&str; 3] = ["!guid", "!srcloc", "!callees"];
/// What a compile unit lists for its whole file. Whatever the code uses is reached from the code.
const FILE_LISTS: [&str; 4] = ["enums", "retainedTypes", "globals", "imports"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Entity {
    Type,
    Attributes,
    Metadata,
}

/// Gives out labels, with their sigils.
pub(crate) trait Labels {
    /// The same label for the same text.
    fn intern(&mut self, entity: Entity, text: &str) -> Rc<str>;
    /// The label of a metadata node that is like no other.
    fn fresh(&mut self) -> Rc<str>;
    fn define(&mut self, label: &str, text: &str);
}

/// Writes what stands for the global at a position. It says `false` if nothing does.
pub(crate) type Globals<'g> = &'g dyn Fn(u32, &mut String) -> bool;

pub(crate) struct Canonical<'m, 'a> {
    module: &'m Module<'a>,
    /// The label of each entity that was looked at, or none if it has an identity.
    interned: HashMap<&'a str, Option<Rc<str>>>,
    numbered: HashMap<&'a str, Rc<str>>,
    pending: Vec<&'a str>,
    compile_units: Vec<&'a str>,
}

impl<'m, 'a> Canonical<'m, 'a> {
    pub(crate) fn new(module: &'m Module<'a>) -> Self {
        let (interned, numbered, pending, compile_units) = Default::default();
        Self { module, interned, numbered, pending, compile_units }
    }

    /// Appends the canonical form of text that has no local values, such as a declaration.
    pub(crate) fn copy(
        &mut self,
        text: &str,
        out: &mut String,
        labels: &mut impl Labels,
        globals: Globals,
    ) {
        self.copy_code(text, false, out, labels, globals);
    }

    /// The same for any text. Only a function's definition `has_values`.
    pub(crate) fn copy_code(
        &mut self,
        text: &str,
        has_values: bool,
        out: &mut String,
        labels: &mut impl Labels,
        globals: Globals,
    ) {
        let (mut copied, mut is_dropping) = (0, false);
        for span in sigils(text) {
            let (before, token) = (&text[copied..span.start], &text[span.clone()]);
            copied = span.end;
            if std::mem::take(&mut is_dropping) {
                continue;
            }
            is_dropping = DROPPED.contains(&token);
            if is_dropping || token.starts_with(';') {
                *out += before.trim_end_matches(' ').trim_end_matches(|c| is_dropping && c == ',');
                continue;
            }
            *out += before;
            if token.starts_with('@') {
                if !self.module.position(token).is_some_and(|position| globals(position, out)) {
                    let line = text[..span.start].rsplit('\n').next().unwrap_or_default();
                    // In a list of metadata, LLVM leaves a bare `null` for a global that is deleted.
                    if before.ends_with("ptr ")
                        && line.trim_start_matches("distinct ").starts_with("!{")
                        && is_item(line)
                    {
                        out.truncate(out.len() - "ptr ".len());
                    }
                    *out += if is_debug_record(line) { "poison" } else { "null" };
                }
            } else if let Some(name) = self.entity_at(text, span, has_values) {
                *out += &self.label(name, labels);
            } else {
                *out += token;
            }
        }
        *out += &text[copied..];
    }

    /// Defines the metadata with an identity that the copied text has led to.
    pub(crate) fn settle(&mut self, labels: &mut impl Labels, globals: Globals) {
        let mut text = String::new();
        while let Some(name) = self.pending.pop() {
            let node = self.module.entity(name).unwrap_or_default();
            if node.starts_with("distinct !DICompileUnit(") {
                self.compile_units.push(name);
                continue;
            }
            text.clear();
            self.copy(node, &mut text, labels, globals);
            labels.define(&self.numbered[name], &text);
        }
    }

    /// From now on, metadata with an identity is new again.
    pub(crate) fn forget(&mut self) {
        self.numbered.clear();
        self.pending.clear();
    }

    /// Defines the debug information's compile units, which list only the variables that were
    /// copied. Returns their labels.
    pub(crate) fn finish(mut self, labels: &mut impl Labels) -> Vec<Rc<str>> {
        let mut finished = Vec::new();
        while let Some(&name) = self.compile_units.get(finished.len()) {
            let node = self.module.entity(name).unwrap_or_default();
            let list = fields(node).into_iter().find_map(|field| field.strip_prefix("globals: "));
            let list = list.and_then(|list| self.module.entity(list)).unwrap_or_default();
            let copied = sigils(list).filter_map(|span| self.numbered.get(&list[span]));
            let variables = copied.map(|label| &**label).collect::<Vec<_>>().join(", ");
            let mut text = String::new();
            self.copy(&without(node, &FILE_LISTS), &mut text, labels, &|_, _| false);
            text.pop();
            labels.define(&self.numbered[name], &format!("{text}, globals: !{{{variables}}})"));
            finished.push(self.numbered[name].clone());
            self.settle(labels, &|_, _| false);
        }
        finished
    }

    /// The name of the type, attribute group or metadata node that this token is.
    fn entity_at(&self, text: &str, span: Range<usize>, has_values: bool) -> Option<&'a str> {
        let name = self.module.entity_name(&text[span.clone()])?;
        let may_be_value = has_values && name.starts_with('%') && !name.contains('.');
        (!may_be_value || is_type(&text[..span.start], &text[span.end..])).then_some(name)
    }

    fn label(&mut self, name: &'a str, labels: &mut impl Labels) -> Rc<str> {
        if !self.interned.contains_key(name) {
            self.intern(name, labels);
        }
        if let Some(Some(label)) = self.interned.get(name) {
            return label.clone();
        }
        let fresh = || {
            self.pending.push(name);
            labels.fresh()
        };
        self.numbered.entry(name).or_insert_with(fresh).clone()
    }

    /// Labels an entity after its parts. One that is met again on the way down is in a cycle.
    fn intern(&mut self, start: &'a str, labels: &mut impl Labels) {
        let mut stack = vec![(start, false)];
        while let Some((name, has_parts)) = stack.pop() {
            if !has_parts && self.interned.contains_key(name) {
                continue;
            }
            let module = self.module;
            let text = module.entity(name).unwrap_or_default();
            let mut parts = sigils(text).filter_map(|span| module.entity_name(&text[span]));
            if !has_parts {
                self.interned.insert(name, None);
                if !text.starts_with("distinct ")
                    && !sigils(text).any(|it| text[it].starts_with('@'))
                {
                    stack.push((name, true));
                    stack.extend(parts.map(|part| (part, false)));
                }
            } else if parts.all(|part| self.interned[part].is_some()) {
                let entity = match name.as_bytes()[0] {
                    b'%' => Entity::Type,
                    b'#' => Entity::Attributes,
                    _ => Entity::Metadata,
                };
                // The checksum is of the whole source, so any edit would change every unit.
                let file = text
                    .starts_with("!DIFile(")
                    .then(|| without(text, &["checksumkind", "checksum"]));
                let mut copy = String::new();
                self.copy(file.as_deref().unwrap_or(text), &mut copy, labels, &|_, _| false);
                self.interned.insert(name, Some(labels.intern(entity, &copy)));
            }
        }
    }
}

/// Whether what follows this start of a node is one of its items, and not part of an expression.
fn is_item(start: &str) -> bool {
    tokens(start).last().is_some_and(|token| token.depth == 1)
}

/// The `key: value` pairs of a node of debug information.
fn fields(node: &str) -> Vec<&str> {
    let inside = node.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')'));
    let (inside, mut start) = (inside.unwrap_or_default(), 0);
    let ends = tokens(inside).filter(|token| token.is_outer(",")).map(|comma| comma.start);
    let field = |end| inside[std::mem::replace(&mut start, end + 1)..end].trim();
    ends.chain([inside.len()]).map(field).collect()
}

fn without(node: &str, keys: &[&str]) -> String {
    let mut kept = fields(node);
    kept.retain(|field| !field.split_once(':').is_some_and(|(key, _)| keys.contains(&key)));
    format!("{}({})", node.split('(').next().unwrap_or_default(), kept.join(", "))
}

/// A type and a value can have one name, such as `%0`, and only the place tells which is meant.
/// A wrong answer leaves a name undefined, which the assembler reports.
fn is_type(before: &str, after: &str) -> bool {
    let before = before.rsplit('\n').next().unwrap_or_default();
    let next = tokens(after.split('\n').next().unwrap_or_default()).next().map_or("", |it| it.text);
    let follows_values = [
        "",
        ",",
        ")",
        "]",
        "=",
        "(",
        "[",
        "to",
        "unwind",
        "syncscope",
        "unordered",
        "monotonic",
        "acquire",
        "release",
        "acq_rel",
        "seq_cst",
    ];
    let precedes_types = [
        "alloca ",
        "load ",
        "volatile ",
        "atomic ",
        "getelementptr ",
        "getelementptr (",
        "inbounds ",
        "inbounds (",
        "nuw ",
        "nuw (",
        "nusw ",
        "nusw (",
        " x ",
        " to ",
        "phi ",
        "call ",
        "byval(",
        "byref(",
        "sret(",
        "elementtype(",
    ];
    before.matches('{').count() > before.matches('}').count()
        || !follows_values.contains(&next)
        || precedes_types.iter().any(|words| before.ends_with(words))
}
