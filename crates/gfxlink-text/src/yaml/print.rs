//! Documents to YAML, byte for byte as LLVM lays it out.

use std::fmt::Write;

use gfxlink_abi::metadata::{Node, Value};

use super::quote::{Quoting, push_string};

/// How far after the start of a key its value starts.
const VALUE_COLUMN: usize = 17;

/// The layout of a dialect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Flow maps throughout, one list item to a line.
    Flow,
    /// As LLVM 5: like [`Style::Padded`], with other quoting.
    Early,
    /// As LLVM 6 to 8: like [`Style::Block`], with spaces after a key that opens a block.
    Padded,
    /// Block style, with lists of numbers in brackets.
    Block,
    /// Block style throughout, with a tag wherever a scalar would be read as another type.
    Tagged,
}

pub(crate) fn print(document: &Node, style: Style) -> String {
    let mut printer = Printer { out: "---\n".into(), style };
    if style == Style::Flow {
        printer.flow(document, 0);
        printer.out.push('\n');
    } else {
        printer.block(document, 0);
    }
    printer.out + "...\n"
}

/// One key of a block map and its value, as whole lines.
pub(crate) fn print_entry(key: &Node, value: &Node, indentation: usize) -> String {
    let mut printer = Printer { out: " ".repeat(indentation), style: Style::Block };
    printer.entry(key, value, indentation);
    printer.out
}

/// A plain key, its colon, and the spaces up to its value.
pub(crate) fn print_key(key: &str) -> String {
    format!("{:VALUE_COLUMN$}", format!("{key}: "))
}

struct Printer {
    out: String,
    style: Style,
}

impl Printer {
    fn indent(&mut self, columns: usize) {
        const SPACES: &str = "                ";
        (0..columns / SPACES.len()).for_each(|_| self.out.push_str(SPACES));
        self.out.push_str(&SPACES[..columns % SPACES.len()]);
    }

    fn is_inline(&self, node: &Node) -> bool {
        let is_number = |item: &Node| matches!(*item.value.resolved(), Value::Unsigned(_));
        match &node.value {
            Value::List(items) if self.style == Style::Tagged => items.is_empty(),
            Value::List(items) => items.iter().all(is_number),
            Value::Map(entries) => entries.is_empty(),
            _ => true,
        }
    }

    /// Writes whole lines. The first one's indentation is there already.
    fn block(&mut self, node: &Node, indentation: usize) {
        if self.is_inline(node) {
            self.inline(node);
            self.out.push('\n');
            return;
        }
        for (index, item) in node.items().iter().enumerate() {
            self.indent(if index == 0 { 0 } else { indentation });
            self.out.push_str("- ");
            self.block(item, indentation + 2);
        }
        for (index, (key, value)) in node.entries().iter().enumerate() {
            self.indent(if index == 0 { 0 } else { indentation });
            self.entry(key, value, indentation);
        }
    }

    fn entry(&mut self, key: &Node, value: &Node, indentation: usize) {
        let start = self.out.len();
        self.key(key);
        let inline = self.is_inline(value);
        if inline || matches!(self.style, Style::Early | Style::Padded) {
            self.indent(VALUE_COLUMN.saturating_sub(self.out.len() - start).max(1));
        }
        if !inline {
            self.out.push('\n');
            self.indent(indentation + 2);
        }
        self.block(value, indentation + 2);
    }

    fn key(&mut self, key: &Node) {
        match key.text() {
            Some(text) if self.style != Style::Tagged => self.string(text, Quoting::Flow),
            _ => self.flow(key, 0),
        }
        self.out.push(':');
    }

    fn inline(&mut self, node: &Node) {
        let quoting = if self.style == Style::Early { Quoting::Early } else { Quoting::Block };
        match &node.value {
            Value::List(_) | Value::Map(_) => self.flow(node, 0),
            scalar => self.scalar(scalar, quoting),
        }
    }

    fn flow(&mut self, node: &Node, indentation: usize) {
        match &node.value {
            Value::List(items) if items.is_empty() => self.out.push_str("[]"),
            Value::Map(entries) if entries.is_empty() => self.out.push_str("{}"),
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.out.push(if index == 0 { '[' } else { ',' });
                    if self.style == Style::Flow && !item.entries().is_empty() {
                        self.out.push('\n');
                        self.indent(indentation + 3);
                    }
                    self.out.push(' ');
                    self.flow(item, indentation + 4);
                }
                self.out.push_str(" ]");
            }
            Value::Map(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.out.push_str(if index == 0 { "{ " } else { ", " });
                    self.key(key);
                    self.out.push(' ');
                    self.flow(value, indentation);
                }
                self.out.push_str(" }");
            }
            scalar => self.scalar(scalar, Quoting::Flow),
        }
    }

    fn string(&mut self, text: &str, quoting: Quoting) {
        push_string(&mut self.out, text, quoting);
    }

    fn scalar(&mut self, value: &Value, quoting: Quoting) {
        let is_string =
            |text: &str| matches!(*Value::Untyped(text.into()).resolved(), Value::Text(_));
        let tagged = self.style == Style::Tagged;
        let _infallible = match value {
            Value::Bool(truth) => write!(self.out, "{truth}"),
            Value::Unsigned(number) => write!(self.out, "{number}"),
            Value::Negative(number) => write!(self.out, "{number}"),
            Value::Float(number) => self.out.write_str(&float(*number)),
            Value::Bytes(bytes) => {
                let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                write!(self.out, "!hex '{digits}'")
            }
            Value::Untyped(text) if !is_string(text) => self.out.write_str(text),
            Value::Text(text) | Value::Untyped(text) => {
                if tagged && !is_string(text) {
                    self.out.push_str("!str ");
                }
                self.string(text, quoting);
                Ok(())
            }
            _ => self.out.write_str(if tagged { "!nil ''" } else { "~" }),
        };
    }
}

/// C's `%e`, as LLVM prints it, unless that would lose digits.
fn float(number: f64) -> String {
    let rounded = format!("{number:.6e}");
    let Some((digits, exponent)) = rounded.split_once('e') else { return rounded };
    let text = format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0));
    let is_exact = *Value::Untyped(text.as_str().into()).resolved() == Value::Float(number);
    if is_exact { text } else { format!("!float {number:?}") }
}
