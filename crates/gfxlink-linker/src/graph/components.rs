//! Strongly connected components, by Tarjan's algorithm with a stack of its own: a call chain can
//! be far deeper than a thread's stack.

use std::hint::select_unpredictable;

use crate::ids::{ComponentId, Id, IdVec, NodeId};
use crate::lists::Lists;
use crate::prefetch::fetch_each;

const NONE: u32 = u32::MAX;
/// During the search, an open node has this plus its position in place of a component.
const OPEN: u32 = 1 << 31;

/// The components that the roots reach. A component is numbered after all that it calls.
pub(crate) struct Components {
    of_node: IdVec<NodeId, u32>,
    members: Lists<NodeId>,
    /// The components that each one calls, with repeats. A cycle is among its own.
    callees: Lists<ComponentId>,
    /// Each root, and how many components there were once its search had ended.
    searches: Vec<(NodeId, usize)>,
}

struct Visit<'g> {
    /// Its place on the stack of open nodes.
    position: u32,
    unvisited: &'g [NodeId],
    /// The lowest position on the stack of open nodes that it leads to.
    lowest: u32,
}

impl Components {
    pub(super) fn find(callees: &Lists<NodeId>, roots: impl Iterator<Item = NodeId>) -> Self {
        let count = callees.len();
        let mut found = Self {
            of_node: IdVec::filled(NONE, count),
            members: Lists::with_capacity(count, count),
            callees: Lists::with_capacity(count, callees.all_items().len()),
            searches: Vec::new(),
        };
        // The visited nodes that have no component yet.
        let mut open = Vec::new();
        let mut path: Vec<Visit<'_>> = Vec::new();
        for root in roots {
            let mut next = Some(root).filter(|&root| found.of_node[root] == NONE);
            loop {
                if let Some(node) = next.take() {
                    let position = open.len() as u32;
                    found.of_node[node] = OPEN + position;
                    open.push(node);
                    found.fetch_unvisited(callees, node);
                    path.push(Visit {
                        position,
                        unvisited: callees.get(node.index()),
                        lowest: position,
                    });
                }
                let Some(visit) = path.last_mut() else { break };
                next = visit.advance(&found.of_node);
                if next.is_none() {
                    let Visit { position, lowest, .. } = *visit;
                    path.pop();
                    if lowest == position {
                        found.close(&open[lowest as usize..], callees);
                        open.truncate(lowest as usize);
                    } else if let Some(caller) = path.last_mut() {
                        caller.lowest = caller.lowest.min(lowest);
                    }
                }
            }
            found.searches.push((root, found.members.len()));
        }
        found
    }

    /// The search would wait for each callee's state, and then for its list, one after another.
    #[inline]
    fn fetch_unvisited(&self, callees: &Lists<NodeId>, caller: NodeId) {
        fetch_each(callees.get(caller.index()).iter().map(|&callee| {
            let start = callees.start(callee.index());
            let start = select_unpredictable(self.of_node[callee] == NONE, start, 0);
            callees.all_items().get(start).copied()
        }));
    }

    fn close(&mut self, members: &[NodeId], callees: &Lists<NodeId>) {
        for &member in members {
            self.of_node[member] = self.members.len() as u32;
        }
        self.members.push_slice(members);
        let called = members.iter().flat_map(|member| callees.get(member.index()));
        self.callees.push(called.map(|&callee| ComponentId(self.of_node[callee])));
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = ComponentId> + use<> {
        (0..self.members.len()).map(ComponentId::new)
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// Absent if no root reaches the node.
    #[inline]
    pub(crate) fn of(&self, node: NodeId) -> Option<ComponentId> {
        Some(ComponentId(self.of_node[node])).filter(|component| component.0 != NONE)
    }

    #[inline]
    pub(crate) fn members(&self, component: ComponentId) -> &[NodeId] {
        self.members.get(component.index())
    }

    #[inline]
    pub(crate) fn callees(&self, component: ComponentId) -> &[ComponentId] {
        self.callees.get(component.index())
    }

    /// Every node that a root reaches, component after component.
    pub(crate) fn reached(&self) -> &[NodeId] {
        self.members.all_items()
    }

    /// The first root that reaches a node.
    pub(crate) fn first_root(&self, node: NodeId) -> Option<NodeId> {
        let component = self.of(node)?.index();
        Some(self.searches[self.searches.partition_point(|&(_, count)| count <= component)].0)
    }
}

impl Visit<'_> {
    /// Steps to the next callee that has not been visited.
    #[inline]
    fn advance(&mut self, states: &IdVec<NodeId, u32>) -> Option<NodeId> {
        while let Some(&callee) = self.unvisited.split_off_first() {
            if states[callee] == NONE {
                return Some(callee);
            }
            // For a callee that has its component, this wraps to above any position.
            self.lowest = self.lowest.min(states[callee].wrapping_sub(OPEN));
        }
        None
    }
}
