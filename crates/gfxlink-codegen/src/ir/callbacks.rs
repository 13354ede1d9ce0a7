//! Finds the functions whose address never meets a value from outside the module.
//!
//! Where LLVM knows all targets of a call through a pointer, it compares the pointer with each, and
//! calls that one directly. The addresses then only choose a branch, so any copy of a function will do.
//!
//! Two values are joined if one becomes the other, as an argument becomes a parameter, or if they
//! are compared. A value that has any other source or use is joined to the outside.

use foldhash::HashMap;

use super::header::{Kind, Linkage};
use super::lexer::{Token, items, sigils, split_result, tokens};
use super::module::{Global, Module};
use super::references::is_debug_record;
use crate::graph::{Graph, Node};

const OUTSIDE: Node = 0;

/// For each of the module's globals, whether it is such a function.
pub(crate) fn confined_addresses(module: &Module) -> Vec<bool> {
    let mut flows = Flows {
        module,
        parameters: module.globals.iter().map(parameter_names).collect(),
        nodes: HashMap::default(),
        joined: Vec::new(),
    };
    for (at, Global { header, body }) in module.globals.iter().enumerate() {
        let initializer = &header.line[header.name.end()..];
        let globals = sigils(initializer).map(|span| &initializer[span]);
        globals.filter(|name| name.starts_with('@')).for_each(|name| flows.leak(at, name));
        let lines = body.lines().filter(|line| line.starts_with(' ') && !is_debug_record(line));
        lines.for_each(|line| flows.instruction(at, line));
    }
    for (at, Global { header, .. }) in module.globals.iter().enumerate() {
        let is_local = header.kind == Kind::Function && header.linkage == Linkage::Local;
        // A call gives its callee no node, so any function that has one has its address taken.
        if !is_local || flows.nodes.contains_key(&(None, header.name.text)) {
            flows.parameters[at].clone().into_iter().for_each(|name| flows.leak(at, name));
        }
        if !is_local {
            flows.leak(at, header.name.text);
        }
    }
    let addresses: Vec<_> =
        module.globals.iter().map(|it| flows.node(0, it.header.name.text)).collect();
    let mut graph = Graph::new(flows.nodes.len() + 1);
    for (one, other) in flows.joined {
        graph.add(one, other);
        graph.add(other, one);
    }
    let is_outside = graph.reach([OUTSIDE]);
    addresses.into_iter().map(|address| !is_outside[address]).collect()
}

/// A declaration's parameters have none.
fn parameter_names<'a>(global: &Global<'a>) -> Vec<&'a str> {
    let parameters = if global.body.is_empty() { Vec::new() } else { global.header.parameters() };
    parameters.into_iter().map(last_word).take_while(|name| name.starts_with('%')).collect()
}

fn last_word(text: &str) -> &str {
    tokens(text).last().map_or("", |token| token.text)
}

struct Flows<'m, 'a> {
    module: &'m Module<'a>,
    parameters: Vec<Vec<&'a str>>,
    /// Each value by its name, and a local one by its function's position too.
    nodes: HashMap<(Option<usize>, &'a str), Node>,
    joined: Vec<(Node, Node)>,
}

impl<'a> Flows<'_, 'a> {
    fn node(&mut self, function: usize, name: &'a str) -> Node {
        let is_global = name.starts_with('@');
        let next = self.nodes.len() + 1;
        *self.nodes.entry(((!is_global).then_some(function), name)).or_insert(next)
    }

    /// Joins every value in the text to the outside.
    fn leak(&mut self, function: usize, text: &'a str) {
        for name in sigils(text).map(|span| &text[span]).filter(|it| it.starts_with(['%', '@'])) {
            let node = self.node(function, name);
            self.joined.push((node, OUTSIDE));
        }
    }

    /// Joins a node to the value with which an operand ends.
    fn join(&mut self, node: Node, function: usize, operand: &'a str) {
        let other = match last_word(operand) {
            "null" | "poison" | "undef" => return,
            name if name.starts_with(['%', '@']) => self.node(function, name),
            _ => {
                self.leak(function, operand);
                OUTSIDE
            }
        };
        self.joined.push((node, other));
    }

    fn instruction(&mut self, function: usize, line: &'a str) {
        let words: Vec<_> = tokens(line).collect();
        let (result, words) = split_result(&words);
        let result = result.unwrap_or_default();
        let text = |at: usize| words.get(at).map_or("", |word| word.text);
        // What stands between the outer commas, without the metadata at the end.
        let parts = words.split(|word| word.is_outer(","));
        let parts = parts.filter(|it| it.first().is_some_and(|word| !word.text.starts_with('!')));
        let span = |part: &[Token]| &line[part[0].start..part[part.len() - 1].end()];
        match text(0) {
            "phi" if text(1) == "ptr" => {
                let node = self.node(function, result);
                for part in parts {
                    // Each ends in `[ value, %label ]`.
                    let value = &part[..part.len().saturating_sub(3).max(1)];
                    self.join(node, function, span(value));
                }
            }
            "select" | "freeze" => {
                let node = self.node(function, result);
                for (at, part) in parts.enumerate() {
                    let is_condition = at == 0 && text(0) == "select";
                    self.join(if is_condition { OUTSIDE } else { node }, function, span(part));
                }
            }
            "icmp" if matches!(text(1), "eq" | "ne") => {
                // A comparison's node stands for its operands, and not for its result.
                let node = self.node(function, line);
                parts.for_each(|part| self.join(node, function, span(part)));
                self.leak(function, result);
            }
            "call" | "tail" | "notail" | "musttail"
                if let Some(callee) = words.iter().find(|it| it.is_global() && it.depth == 0)
                    && let Some(list) = line[callee.end()..].strip_prefix('(')
                    && let Some(callee) = self.module.position(callee.text)
                    && !words.iter().any(|word| word.is_outer("[")) =>
            {
                self.leak(function, result);
                for (at, argument) in items(list).into_iter().enumerate() {
                    let name = self.parameters[callee as usize].get(at).copied();
                    let node = name.map_or(OUTSIDE, |name| self.node(callee as usize, name));
                    self.join(node, function, argument);
                }
            }
            _ => self.leak(function, line),
        }
    }
}
