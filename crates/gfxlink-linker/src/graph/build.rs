//! Joining the files' references into one graph.
//!
//! An indirect call has an edge to a hub, and the hub has one to every function that the call may
//! reach. So edges grow with calls plus targets, and not with their product.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::Graph;
use crate::ids::{FileId, Id, IdVec, NodeId};
use crate::lists::Lists;
use crate::needs::{Needs, Traits};
use crate::options::IndirectCalls;
use crate::program::Program;
use crate::scan::References;

/// The hubs, which are numbered after the functions.
struct Hubs<'a> {
    first: usize,
    /// All targets; then the targets without a type ID; then those of each ID.
    targets: Vec<Vec<NodeId>>,
    by_type: BTreeMap<&'a [u8], usize>,
    is_typed: bool,
}

const ALL: usize = 0;
const UNTYPED: usize = 1;

impl<'a> Hubs<'a> {
    fn new(
        first: usize,
        typed: impl Iterator<Item = (NodeId, &'a [u8])>,
        mentioned: Vec<NodeId>,
        mode: IndirectCalls,
    ) -> Self {
        let is_typed = mode == IndirectCalls::Typed;
        let mut hubs = Self { first, targets: vec![vec![]; 2], by_type: BTreeMap::new(), is_typed };
        let mut has_type = HashSet::new();
        for (node, id) in typed {
            hubs.targets[ALL].push(node);
            if is_typed && !id.is_empty() {
                let hub = *hubs.by_type.entry(id).or_insert(hubs.targets.len());
                hubs.targets.resize(hubs.targets.len().max(hub + 1), Vec::new());
                hubs.targets[hub].push(node);
                has_type.insert(node);
            }
        }
        hubs.targets[ALL].extend(mentioned);
        if is_typed {
            let untyped = hubs.targets[ALL].iter().filter(|node| !has_type.contains(*node));
            hubs.targets[UNTYPED] = untyped.copied().collect();
        }
        for targets in &mut hubs.targets {
            targets.sort_unstable();
            targets.dedup();
        }
        hubs
    }

    fn of_call(&self, id: &[u8]) -> impl Iterator<Item = NodeId> {
        let hubs = match self.is_typed && !id.is_empty() {
            true => [Some(UNTYPED), self.by_type.get(id).copied()],
            false => [Some(ALL), None],
        };
        hubs.into_iter().flatten().map(|hub| NodeId::new(self.first + hub))
    }
}

/// `pointed_to` has the functions whose address is taken without a type ID to show it.
pub(crate) fn build(
    program: &Program<'_>,
    references: &IdVec<FileId, References<'_>>,
    pointed_to: Vec<NodeId>,
    mode: IndirectCalls,
) -> Graph {
    let typed = references.iter().flat_map(|file| &file.type_ids).copied();
    let hubs = Hubs::new(program.functions.count, typed, pointed_to, mode);
    let nodes = program.functions.count + hubs.targets.len();
    let edges = references.iter().map(|file| file.callees.all_items().len()).sum::<usize>();
    let mut graph = Graph {
        own: Vec::with_capacity(nodes).into(),
        callees: Lists::with_capacity(nodes, edges + hubs.targets[ALL].len()),
        uses: Lists::with_capacity(nodes, 0),
    };
    for (functions, references) in program.functions.of_file.iter().zip(references.iter()) {
        let list = &functions.list;
        functions.fetch();
        references.callees.fetch();
        let first = graph.own.len();
        let unknown = Needs { traits: Traits::UNKNOWN, ..Needs::default() };
        graph.own.extend(list.iter().map(|function| function.needs.unwrap_or(unknown)));
        let mut uses = references.uses.clone();
        graph.uses.append(&Lists::from_pairs(list.len(), &mut uses));
        for (function, _) in uses {
            graph.own[NodeId::new(first + function as usize)].traits |= Traits::LDS;
        }
        let calls = references.indirect_calls.iter();
        let mut indirect: Vec<_> =
            calls.flat_map(|&(from, id)| hubs.of_call(id).map(move |hub| (from, hub))).collect();
        let indirect = Lists::from_pairs(list.len(), &mut indirect);
        for (index, function) in list.iter().enumerate() {
            // A path ends at a function with no record: entering it is an error already.
            let direct = if function.needs.is_some() { references.callees.get(index) } else { &[] };
            graph.callees.push(direct.iter().chain(indirect.get(index)).copied());
        }
    }
    for targets in hubs.targets {
        graph.add(Needs::default(), targets, Vec::new());
    }
    graph
}
