//! Standard YAML to documents, with bounds on nesting and on what aliases may copy.

use std::borrow::Cow;
use std::collections::HashMap;

use gfxlink_abi::metadata::{Node, Value, check_depth};
use gfxlink_abi::problem::Problem;
use granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{regular, tabs};

/// How many nodes and bytes of text the anchors and aliases of one text may copy.
const MAX_COPIED: usize = 4_000_000;

/// The documents of a text. Indentation may have tabs.
pub(crate) fn parse_documents(text: &str) -> Result<Vec<Node<'_>>, Problem> {
    if let Some(document) = regular::parse(text) {
        return Ok(vec![document]);
    }
    let outcome = parse_strict(text);
    if outcome.is_err() && tabs::has_tabs_in_indentation(text) {
        return tabs::parse_expanded(text, parse_strict);
    }
    outcome
}

pub(super) fn parse_strict(text: &str) -> Result<Vec<Node<'_>>, Problem> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_error(text, &error))?;
        builder.event(event, span.start.byte_offset().unwrap_or(0))?;
    }
    Ok(builder.nodes)
}

fn syntax_error(text: &str, error: &ScanError) -> Problem {
    let marker = error.marker();
    let by_characters = || text.char_indices().nth(marker.index()).map_or(text.len(), |(at, _)| at);
    Problem::error(marker.byte_offset().unwrap_or_else(by_characters), error.info())
}

/// A list or map whose end has not come yet.
struct Open {
    at: usize,
    anchor: usize,
    first_child: usize,
}

#[derive(Default)]
struct Builder<'a> {
    /// The finished documents, then the children of each open collection.
    nodes: Vec<Node<'a>>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node<'a>>,
    copied: usize,
}

impl<'a> Builder<'a> {
    fn event(&mut self, event: Event<'a>, at: usize) -> Result<(), Problem> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let value = scalar(value, style, tag.as_deref())
                    .ok_or_else(|| Problem::error(at, "the value does not suit its tag"))?;
                self.finish(Node { value, at }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(Open { at, anchor: anchor_id, first_child: self.nodes.len() });
                check_depth(self.open.len(), at)
            }
            Event::SequenceEnd { .. } => self.close(|items| Value::List(items.collect())),
            Event::MappingEnd { .. } => self.close(|mut children| {
                let mut entries = Vec::with_capacity(children.len() / 2);
                entries.extend(std::iter::from_fn(|| children.next().zip(children.next())));
                Value::Map(entries)
            }),
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id);
                let node = node.ok_or_else(|| Problem::error(at, "an alias to its own parent"))?;
                let (weight, depth) = measure(node);
                check_depth(self.open.len() + depth, at)?;
                charge(&mut self.copied, weight, at)?;
                self.nodes.push(node.clone());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn close(
        &mut self,
        collect: impl FnOnce(std::vec::Drain<Node<'a>>) -> Value<'a>,
    ) -> Result<(), Problem> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let value = collect(self.nodes.drain(open.first_child..));
        self.finish(Node { value, at: open.at }, open.anchor)
    }

    fn finish(&mut self, node: Node<'a>, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            charge(&mut self.copied, measure(&node).0, node.at)?;
            self.anchors.insert(anchor, node.clone());
        }
        self.nodes.push(node);
        Ok(())
    }
}

/// Changes the offset of a node and of all within it.
pub(crate) fn relocate(node: &mut Node, place: &impl Fn(usize) -> usize) {
    node.at = place(node.at);
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| relocate(item, place)),
        Value::Map(entries) => {
            entries.iter_mut().flat_map(|(k, v)| [k, v]).for_each(|child| relocate(child, place));
        }
        _ => {}
    }
}

fn charge(copied: &mut usize, weight: usize, at: usize) -> Result<(), Problem> {
    *copied += weight;
    if *copied > MAX_COPIED {
        let message = format!("aliases expand to more than {MAX_COPIED} values and characters");
        return Err(Problem::error(at, message));
    }
    Ok(())
}

/// A node's weight against [`MAX_COPIED`], and its depth.
fn measure(node: &Node) -> (usize, usize) {
    let children = node.items().iter().chain(node.entries().iter().flat_map(|(k, v)| [k, v]));
    let own = (1 + node.text().map_or(0, str::len), 0);
    children.map(measure).fold(own, |all, child| (all.0 + child.0, all.1.max(child.1 + 1)))
}

fn scalar<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Option<Value<'a>> {
    let Some(tag) = tag else {
        // LLVM types a quoted scalar by its content too; only a tag makes a string for certain.
        let is_null =
            matches!(style, ScalarStyle::Plain { .. }) && (text.is_empty() || text == "~");
        return Some(if is_null { Value::Null } else { Value::Untyped(text) });
    };
    match (tag.suffix(), &*Value::Untyped(text.clone()).resolved()) {
        ("str", _) => Some(Value::Text(text)),
        ("nil" | "null", _) => Some(Value::Null),
        ("int", &Value::Unsigned(number)) => Some(Value::Unsigned(number)),
        ("int", &Value::Negative(number)) => Some(Value::Negative(number)),
        ("bool", &Value::Bool(truth)) => Some(Value::Bool(truth)),
        ("float", _) => text.parse().ok().map(Value::Float),
        ("hex", _) => {
            let digits = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            let bytes: Option<Vec<u8>> = (0..text.len()).step_by(2).map(digits).collect();
            Some(Value::Bytes(bytes?.into()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_copy_their_anchor() {
        let documents = parse_documents("a: &x [1, 2]\nb: *x\n").unwrap();
        assert_eq!(documents[0].get("b").unwrap().items().len(), 2);
    }

    #[test]
    fn nesting_and_aliases_are_bounded() {
        let message = |text: &str| parse_documents(text).unwrap_err().message;
        assert!(message(&("[".repeat(99) + &"]".repeat(99))).contains("deeper than 64"));
        assert!(parse_documents(&"- ".repeat(100_000)).is_err());
        let chain = |body: &dyn Fn(usize) -> String| {
            (1..99).fold("k0: &a0 x\n".to_string(), |text, n| {
                format!("{text}k{n}: &a{n} [{}]\n", body(n - 1))
            })
        };
        assert!(message(&chain(&|n| format!("*a{n}, *a{n}"))).contains("aliases expand"));
        assert!(message(&chain(&|n| format!("*a{n}"))).contains("deeper than 64"));
        assert!(parse_documents("&a [*a]").is_err());
    }
}
