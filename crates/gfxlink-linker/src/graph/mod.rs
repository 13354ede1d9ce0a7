//! The call graph, and the total needs of everything that its roots reach.

pub(crate) mod build;
mod components;
mod propagate;
mod walk;

use crate::ids::{ComponentId, Id, IdVec, NodeId, VariableId};
use crate::lists::Lists;
use crate::needs::Needs;
pub(crate) use components::Components;

#[derive(Default)]
pub(crate) struct Graph {
    /// What each node needs by itself.
    pub(crate) own: IdVec<NodeId, Needs>,
    pub(crate) callees: Lists<NodeId>,
    pub(crate) uses: Lists<VariableId>,
}

impl Graph {
    pub(crate) fn add(&mut self, own: Needs, callees: Vec<NodeId>, uses: Vec<VariableId>) {
        self.own.push(own);
        self.callees.push(callees);
        self.uses.push(uses);
    }
}

/// A graph with its cycles condensed and its needs propagated.
pub(crate) struct CallGraph {
    pub(crate) graph: Graph,
    pub(crate) components: Components,
    pub(crate) totals: IdVec<ComponentId, Needs>,
}

impl CallGraph {
    pub(crate) fn new(graph: Graph, roots: impl Iterator<Item = NodeId>) -> Self {
        let components = Components::find(&graph.callees, roots);
        let totals = propagate::totals(&graph, &components);
        Self { graph, components, totals }
    }

    #[inline]
    pub(crate) fn own(&self, node: NodeId) -> Needs {
        self.graph.own[node]
    }

    /// What a node needs with all that it calls. Nothing, if no root reaches it.
    #[inline]
    pub(crate) fn total(&self, node: NodeId) -> Needs {
        self.components.of(node).map_or_else(Needs::default, |component| self.totals[component])
    }

    #[inline]
    pub(crate) fn callees(&self, node: NodeId) -> &[NodeId] {
        self.graph.callees.get(node.index())
    }

    #[inline]
    pub(crate) fn uses(&self, node: NodeId) -> &[VariableId] {
        self.graph.uses.get(node.index())
    }
}

/// The functions on a path, each with whether it is called through a pointer.
pub(crate) fn calls(path: &[NodeId], is_hub: impl Fn(NodeId) -> bool) -> Vec<(NodeId, bool)> {
    let follows_hub = |at: usize| at > 0 && is_hub(path[at - 1]);
    let functions = path.iter().enumerate().filter(|&(_, &node)| !is_hub(node));
    functions.map(|(at, &node)| (node, follows_hub(at))).collect()
}
