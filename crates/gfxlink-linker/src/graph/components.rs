//! Strongly connected components, by Tarjan's algorithm with a stack of its own: a call chain can
//! be far deeper than a thread's stack.

use crate::ids::{ComponentId, Id, IdVec, NodeId};
use crate::lists::Lists;

const NONE: u32 = u32::MAX;

/// The components that the roots reach. A component is numbered after all that it calls.
pub(crate) struct Components {
    of_node: IdVec<NodeId, u32>,
    members: Lists<NodeId>,
    /// Each root, and how many components there were once its search had ended.
    searches: Vec<(NodeId, usize)>,
}

struct Visit<'g> {
    node: NodeId,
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
            searches: Vec::new(),
        };
        // The visited nodes that have no component yet, and where each is among them.
        let mut open = Vec::new();
        let mut position = IdVec::<NodeId, u32>::filled(NONE, count);
        let mut path: Vec<Visit<'_>> = Vec::new();
        for root in roots {
            let mut next = Some(root);
            loop {
                match next.take().filter(|&node| found.of_node[node] == NONE) {
                    Some(node) if position[node] == NONE => {
                        position[node] = open.len() as u32;
                        open.push(node);
                        let unvisited = callees.get(node.index());
                        path.push(Visit { node, unvisited, lowest: position[node] });
                    }
                    Some(node) => lower(&mut path, position[node]),
                    None => {}
                }
                let Some(visit) = path.last_mut() else { break };
                next = visit.unvisited.split_off_first().copied();
                if next.is_none() {
                    let (node, lowest) = (visit.node, visit.lowest);
                    path.pop();
                    if lowest == position[node] {
                        found.close(&open[lowest as usize..]);
                        open.truncate(lowest as usize);
                    } else {
                        lower(&mut path, lowest);
                    }
                }
            }
            found.searches.push((root, found.members.len()));
        }
        found
    }

    fn close(&mut self, members: &[NodeId]) {
        for &member in members {
            self.of_node[member] = self.members.len() as u32;
        }
        self.members.push(members.iter().copied());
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

    /// Every node that a root reaches.
    pub(crate) fn reached(&self) -> &[NodeId] {
        self.members.all_items()
    }

    /// The first root that reaches a node.
    pub(crate) fn first_root(&self, node: NodeId) -> Option<NodeId> {
        let component = self.of(node)?.index();
        Some(self.searches[self.searches.partition_point(|&(_, count)| count <= component)].0)
    }
}

#[inline]
fn lower(path: &mut [Visit<'_>], position: u32) {
    if let Some(caller) = path.last_mut() {
        caller.lowest = caller.lowest.min(position);
    }
}
