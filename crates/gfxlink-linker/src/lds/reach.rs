//! Which variables each kernel reaches, without a search per kernel.
//!
//! A variable that one kernel reaches is private, and one pass finds its kernel. The others are
//! shared. They tie kernels into clusters, which are independent of each other; within a cluster,
//! sets of shared variables flow from callees to callers as bits.

use super::bits::{self, BitRows};
use crate::graph::CallGraph;
use crate::ids::{ComponentId, IdVec, NodeId, VariableId};
use crate::limits;
use crate::lists::Lists;
use crate::needs::Traits;

/// The sets flow in slices of this many words, so that their memory does not grow with the product
/// of functions and variables.
const SLICE: usize = 4;
const NONE: u32 = u32::MAX;

/// What a variable is to the address space that is being laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Sized,
    Dynamic { align: u32 },
    Foreign,
}

pub(super) struct Member {
    pub(super) kernel: usize,
    pub(super) private: Vec<VariableId>,
    /// Its group among the cluster's, if it reaches dynamic LDS.
    pub(super) group: Option<usize>,
}

/// Functions that must agree on where dynamic LDS starts.
#[derive(Default)]
pub(super) struct Group {
    pub(super) align: u32,
    pub(super) users: Vec<NodeId>,
}

pub(super) struct Cluster {
    pub(super) shared: Vec<VariableId>,
    pub(super) members: Vec<Member>,
    /// For each member, the shared variables that it reaches.
    pub(super) reaches: BitRows,
    pub(super) groups: Vec<Group>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Nobody,
    Kernel(u32),
    Several,
}

impl Owner {
    fn add(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::Nobody, owner) | (owner, Self::Nobody) => owner,
            (first, second) if first == second => first,
            _ => Self::Several,
        };
    }
}

/// Disjoint sets of parts.
struct Unions(Vec<u32>);

impl Unions {
    fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.find(first), self.find(second));
        self.0[first.max(second)] = first.min(second) as u32;
    }
}

/// The components that lead to LDS, renumbered and called parts here. Callees come first.
pub(super) struct Condensed {
    part_of: IdVec<ComponentId, u32>,
    callees: Lists<u32>,
    uses: Lists<(VariableId, NodeId)>,
}

impl Condensed {
    pub(super) fn new(calls: &CallGraph) -> Self {
        let mut part_of = IdVec::filled(NONE, calls.components.len());
        let (mut callees, mut uses) = (Lists::default(), Lists::default());
        for component in calls.components.ids().filter(|&c| calls.totals[c].traits.has(Traits::LDS))
        {
            let members = || calls.components.members(component).iter();
            let parts = calls.components.callees(component).iter().map(|&callee| part_of[callee]);
            callees.push(parts.filter(|&part| part != NONE));
            uses.push(members().flat_map(|&node| calls.uses(node).iter().map(move |&v| (v, node))));
            part_of[component] = callees.len() as u32 - 1;
        }
        Self { part_of, callees, uses }
    }

    /// The part of a kernel that reaches LDS.
    pub(super) fn part(&self, component: Option<ComponentId>) -> Option<usize> {
        component.map(|c| self.part_of[c]).filter(|&part| part != NONE).map(|part| part as usize)
    }

    fn parts(&self) -> std::ops::Range<usize> {
        0..self.callees.len()
    }

    fn callees(&self, part: usize) -> impl Iterator<Item = usize> {
        self.callees.get(part).iter().map(|&callee| callee as usize)
    }

    fn owners(
        &self,
        kernels: &[Option<usize>],
        kinds: &IdVec<VariableId, Kind>,
    ) -> IdVec<VariableId, Owner> {
        let mut of_part = vec![Owner::Nobody; self.callees.len()];
        for (kernel, part) in (0..).zip(kernels) {
            part.iter().for_each(|&part| of_part[part].add(Owner::Kernel(kernel)));
        }
        let mut of_variable = IdVec::<VariableId, _>::filled(Owner::Nobody, kinds.len());
        for part in self.parts().rev() {
            let owner = of_part[part];
            self.callees(part).for_each(|callee| of_part[callee].add(owner));
            let sized = self.uses.get(part).iter().filter(|used| kinds[used.0] == Kind::Sized);
            sized.for_each(|&(variable, _)| of_variable[variable].add(owner));
        }
        of_variable
    }

    /// Which parts lead to a variable that passes the test; each is joined with such callees.
    fn tie(&self, test: impl Fn(VariableId) -> bool) -> (Vec<bool>, Unions) {
        let (mut leads, mut unions) =
            (vec![false; self.callees.len()], Unions::new(self.callees.len()));
        for part in self.parts() {
            leads[part] = self.uses.get(part).iter().any(|&(variable, _)| test(variable));
            for callee in self.callees(part) {
                if leads[callee] {
                    leads[part] = true;
                    unions.join(part, callee);
                }
            }
        }
        (leads, unions)
    }

    /// `kernels` has each kernel's part. The error is the size of a cluster above the limit.
    pub(super) fn clusters(
        &self,
        kernels: &[Option<usize>],
        kinds: &IdVec<VariableId, Kind>,
    ) -> Result<Vec<Cluster>, usize> {
        let owners = self.owners(kernels, kinds);
        let is_shared = |variable| owners[variable] == Owner::Several;
        let is_dynamic = |variable| matches!(kinds[variable], Kind::Dynamic { .. });
        let (is_tied, mut tied) = self.tie(|variable| is_shared(variable) || is_dynamic(variable));
        let mut first_user = IdVec::<VariableId, u32>::filled(NONE, kinds.len());
        for part in self.parts() {
            for &(variable, _) in self.uses.get(part).iter().filter(|used| is_shared(used.0)) {
                first_user[variable] = first_user[variable].min(part as u32);
                tied.join(part, first_user[variable] as usize);
            }
        }

        let mut clusters = Vec::new();
        let mut cluster_of = vec![NONE; self.callees.len()];
        let mut member_of = vec![(0, 0); kernels.len()];
        for (kernel, part) in kernels.iter().enumerate().filter_map(|(k, part)| Some((k, (*part)?)))
        {
            let cluster = &mut cluster_of[tied.find(part)];
            if *cluster == NONE {
                *cluster = clusters.len() as u32;
                let (shared, members, groups) = Default::default();
                clusters.push(Cluster { shared, members, groups, reaches: BitRows::new(0, 0) });
            }
            let members = &mut clusters[*cluster as usize].members;
            member_of[kernel] = (*cluster as usize, members.len());
            members.push(Member { kernel, private: Vec::new(), group: None });
        }
        let mut cluster_of = |part: usize| cluster_of[tied.find(part)] as usize;
        let mut bit_of = IdVec::<VariableId, u32>::filled(NONE, kinds.len());
        for (variable, &owner) in owners.entries() {
            if let Owner::Kernel(kernel) = owner {
                let (cluster, member) = member_of[kernel as usize];
                clusters[cluster].members[member].private.push(variable);
            } else if owner == Owner::Several {
                let shared = &mut clusters[cluster_of(first_user[variable] as usize)].shared;
                bit_of[variable] = shared.len() as u32;
                shared.push(variable);
            }
        }
        let largest = clusters.iter().map(|cluster| cluster.shared.len()).max().unwrap_or(0);
        if largest > limits::SHARED_VARIABLES {
            return Err(largest);
        }

        let tied_parts = self.parts().filter(|&part| is_tied[part]);
        let mut pairs = tied_parts.map(|part| (cluster_of(part) as u32, part as u32)).collect();
        let parts = Lists::from_pairs(clusters.len(), &mut pairs);
        let mut sets = vec![[0; SLICE]; self.callees.len()];
        for (index, cluster) in clusters.iter_mut().enumerate() {
            self.flow(cluster, parts.get(index), kernels, &bit_of, &mut sets);
        }
        if kinds.ids().any(is_dynamic) {
            self.add_groups(&mut clusters, kernels, kinds, cluster_of);
        }
        Ok(clusters)
    }

    fn flow(
        &self,
        cluster: &mut Cluster,
        parts: &[u32],
        kernels: &[Option<usize>],
        bit_of: &IdVec<VariableId, u32>,
        sets: &mut [[u64; SLICE]],
    ) {
        cluster.reaches = BitRows::new(cluster.members.len(), cluster.shared.len());
        for first_bit in (0..cluster.shared.len()).step_by(SLICE * 64) {
            for part in parts.iter().map(|&part| part as usize) {
                let mut set = [0; SLICE];
                self.callees(part).for_each(|callee| bits::unite(&mut set, &sets[callee]));
                for &(variable, _) in self.uses.get(part) {
                    let bit = (bit_of[variable] as usize).wrapping_sub(first_bit);
                    if bit < SLICE * 64 {
                        bits::insert(&mut set, bit);
                    }
                }
                sets[part] = set;
            }
            for (row, member) in cluster.members.iter().enumerate() {
                let set = kernels[member.kernel].map_or([0; SLICE], |part| sets[part]);
                bits::unite(&mut cluster.reaches.row_mut(row)[first_bit / 64..], &set);
            }
        }
    }

    /// Kernels share a start of dynamic LDS only if they reach a common function that uses it.
    fn add_groups(
        &self,
        clusters: &mut [Cluster],
        kernels: &[Option<usize>],
        kinds: &IdVec<VariableId, Kind>,
        mut cluster_of: impl FnMut(usize) -> usize,
    ) {
        let (leads, mut tied) =
            self.tie(|variable| matches!(kinds[variable], Kind::Dynamic { .. }));
        let mut group_of = vec![None; self.callees.len()];
        for part in self.parts().filter(|&part| leads[part]) {
            let groups = &mut clusters[cluster_of(part)].groups;
            let index = *group_of[tied.find(part)].get_or_insert_with(|| {
                groups.push(Group::default());
                groups.len() - 1
            });
            for &(variable, user) in self.uses.get(part) {
                if let Kind::Dynamic { align } = kinds[variable] {
                    groups[index].align = groups[index].align.max(align);
                    groups[index].users.push(user);
                }
            }
        }
        for member in clusters.iter_mut().flat_map(|cluster| &mut cluster.members) {
            member.group = kernels[member.kernel].and_then(|part| group_of[tied.find(part)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Graph;
    use crate::needs::Needs;

    /// Placing so many would take a debug build minutes, so this stops at the clusters.
    #[test]
    fn the_limit_on_shared_variables_is_itself_allowed() {
        let (count, mut graph) = (limits::SHARED_VARIABLES, Graph::default());
        let uses = (0..count as u32).map(VariableId).collect();
        graph.add(Needs { traits: Traits::LDS, ..Needs::default() }, Vec::new(), uses);
        let condensed = Condensed::new(&CallGraph::new(graph, [NodeId(0)].into_iter()));
        let clusters = condensed.clusters(&[Some(0); 2], &IdVec::filled(Kind::Sized, count));
        assert_eq!(clusters.map(|clusters| clusters[0].shared.len()), Ok(count));
    }
}
