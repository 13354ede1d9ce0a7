//! Finds the variables that only one kernel can reach.
//!
//! That kernel's closed unit holds the only instance, so it may have it to itself whatever is done
//! with it. LTO then folds a table that nothing writes, even one that is passed by address.
//!
//! A node has one kernel if the first and the last that reach it are the same. Whatever another unit
//! may own counts as a further kernel, after all the others.

use std::cmp::Reverse;

use super::facts::Facts;
use crate::graph::{Graph, Node};
use crate::ir::Kind;
use crate::resolve::Program;

pub(super) fn has_one_kernel(program: &Program, facts: &Facts) -> Vec<bool> {
    let is_kernel = |node: Node| program.symbol(node).kind == Kind::Kernel;
    let is_shared = |&node: &Node| match program.symbol(node).kind {
        _ if program.status(node).is_outside => true,
        Kind::Kernel => false,
        Kind::Function => facts.is_kept[node] || facts.owner(node) != node,
        _ => facts.is_kept[node] || facts.leads_to_code[node] || facts.is_opaque(program, node),
    };
    let constructors = facts.constructors.iter().map(|entry| entry.function);
    let shared = facts.live.iter().copied().filter(is_shared);
    let shared = shared.chain(facts.helpers.iter().copied()).chain(constructors);

    let mut graph = Graph::new(program.len());
    for user in facts.definitions(program) {
        let targets = program.edges(user).map(|edge| edge.target);
        targets.filter(|&it| !is_kernel(it)).for_each(|it| graph.add(user, it));
    }
    let kernels = || facts.kernels.iter().map(|&kernel| (kernel, kernel));
    let last = graph.spread(kernels().chain(shared.map(|node| (Node::MAX, node))));
    let first = graph.spread(kernels().map(|(kernel, node)| (Reverse(kernel), node)));
    first
        .into_iter()
        .zip(last)
        .map(|(first, last)| first.is_some_and(|it| Some(it.0) == last))
        .collect()
}
