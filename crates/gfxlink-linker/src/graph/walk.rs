//! Paths through the call graph, to show people. The link itself never needs one.

use hashbrown::{HashMap, HashSet};

use super::CallGraph;
use crate::ids::{ComponentId, NodeId};
use crate::needs::{Needs, Traits};

impl CallGraph {
    /// The shortest path from a node to a goal, through nodes that may lead to one. Empty if there
    /// is none.
    pub(crate) fn path(
        &self,
        from: NodeId,
        may_lead_there: impl Fn(NodeId) -> bool,
        is_goal: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        let mut callers = HashMap::new();
        let mut queue = std::collections::VecDeque::from([from]);
        while let Some(node) = queue.pop_front() {
            if is_goal(node) {
                let back = std::iter::successors(Some(node), |node| callers.get(node).copied());
                let mut path: Vec<_> = back.collect();
                path.reverse();
                return path;
            }
            for &callee in self.callees(node) {
                if callee != from && may_lead_there(callee) && !callers.contains_key(&callee) {
                    callers.insert(callee, node);
                    queue.push_back(callee);
                }
            }
        }
        Vec::new()
    }

    /// The path to the nearest function whose own needs pass a test that its callers' totals pass.
    pub(crate) fn path_to_need(&self, from: NodeId, test: impl Fn(Needs) -> bool) -> Vec<NodeId> {
        self.path(from, |node| test(self.total(node)), |node| test(self.own(node)))
    }

    /// The path to a node from the first root that reaches it.
    pub(crate) fn path_from_root(&self, to: NodeId) -> Vec<NodeId> {
        let Some(root) = self.components.first_root(to) else { return Vec::new() };
        let goal = self.components.of(to);
        self.path(root, |node| self.components.of(node) >= goal, |node| node == to)
    }

    pub(crate) fn is_cycle(&self, component: ComponentId) -> bool {
        self.components.callees(component).contains(&component)
    }

    /// A path that ends in a cycle, followed once around that cycle.
    pub(crate) fn around_cycle(&self, mut path: Vec<NodeId>) -> Vec<NodeId> {
        let Some(entry) = path.pop() else { return path };
        let in_cycle = |node| self.components.of(node) == self.components.of(entry);
        path.extend(self.path(entry, in_cycle, |node| self.callees(node).contains(&entry)));
        path.push(entry);
        path
    }

    /// The path to the nearest cycle, and once around it.
    pub(crate) fn path_to_cycle(&self, from: NodeId) -> Vec<NodeId> {
        let recurses = |node| self.total(node).traits.has(Traits::RECURSION);
        let in_cycle = |node| self.components.of(node).is_some_and(|c| self.is_cycle(c));
        self.around_cycle(self.path(from, recurses, in_cycle))
    }

    /// The path whose frames add up to a node's stack. In a cycle it is the shortest way through,
    /// although all of the cycle's frames count.
    pub(crate) fn deepest_path(&self, from: NodeId) -> Vec<NodeId> {
        let (mut path, mut entry) = (Vec::new(), from);
        while let Some(component) = self.components.of(entry) {
            let inside = |node| self.components.of(node) == Some(component);
            let members = self.components.members(component).iter();
            let exits =
                members.flat_map(|&m| self.callees(m).iter().map(move |&callee| (m, callee)));
            let exits =
                exits.filter(|&(_, callee)| !inside(callee) && self.total(callee).stack > 0);
            let deepest =
                exits.min_by_key(|&(_, callee)| std::cmp::Reverse(self.total(callee).stack));
            let largest =
                self.components.members(component).iter().max_by_key(|&&m| self.own(m).stack);
            let last = deepest.map(|(member, _)| member).or(largest.copied()).unwrap_or(entry);
            path.extend(self.path(entry, inside, |node| node == last));
            let Some((_, callee)) = deepest else { break };
            entry = callee;
        }
        path
    }

    /// Every node that a node reaches through those that pass the test, itself first.
    pub(crate) fn reach(&self, from: NodeId, test: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let (mut nodes, mut seen) = (vec![from], HashSet::<_>::from([from]));
        let mut visited = 0;
        while let Some(&node) = nodes.get(visited) {
            let callees = self.callees(node).iter().copied();
            nodes.extend(callees.filter(|&callee| test(callee) && seen.insert(callee)));
            visited += 1;
        }
        nodes
    }

    /// The variables that a node reaches, each with the nearest function that uses it.
    pub(crate) fn variables(&self, from: NodeId) -> Vec<(crate::ids::VariableId, NodeId)> {
        let nodes = self.reach(from, |node| self.total(node).traits.has(Traits::LDS));
        let mut seen = HashSet::new();
        let uses = nodes.iter().flat_map(|&node| self.uses(node).iter().map(move |&v| (v, node)));
        uses.filter(|&(variable, _)| seen.insert(variable)).collect()
    }
}
