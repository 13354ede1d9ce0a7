//! Finds the variables that only one kernel can reach.
//!
//! That kernel's closed unit holds the only instance, so it may have it to itself whatever is done
//! with it. LTO then folds a table that nothing writes, even one that is passed by address.
//!
//! Each kernel's mark spreads along references, and a node that gets two is shared. So is all that
//! is reached from something that another unit may own.

use super::facts::Facts;
use crate::graph::Node;
use crate::ir::Kind;
use crate::resolve::Program;

#[derive(Clone, Copy, PartialEq)]
enum Reacher {
    None,
    Kernel(Node),
    Many,
}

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
    let mut pending: Vec<_> = shared.map(|node| (node, Reacher::Many)).collect();
    pending.extend(facts.kernels.iter().map(|&kernel| (kernel, Reacher::Kernel(kernel))));

    let mut reachers = vec![Reacher::None; program.len()];
    while let Some((node, new)) = pending.pop() {
        let old = reachers[node];
        let merged = if old == Reacher::None || old == new { new } else { Reacher::Many };
        reachers[node] = merged;
        if merged != old && program.has_definition(node) {
            let targets = program.edges(node).map(|edge| edge.target);
            pending.extend(targets.filter(|&it| !is_kernel(it)).map(|it| (it, merged)));
        }
    }
    reachers.into_iter().map(|it| matches!(it, Reacher::Kernel(_))).collect()
}
