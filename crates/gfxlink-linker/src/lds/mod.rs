//! Placing LDS variables and named barriers.
//!
//! Shared code holds a variable's address, so the variable has that address in every kernel that
//! reaches it. [`reach`] finds who reaches what, [`pack`] lays variables out in a given order, and
//! [`search`] looks for the best order. Barriers go through the same steps, in a space of their own.

mod bits;
mod pack;
mod reach;
mod search;

use std::cmp::Reverse;

use gfxlink_abi::occupancy::{Usage, occupancy};
use gfxlink_abi::sort::Sort;
use gfxlink_abi::target::Processor;
use hashbrown::HashMap;

use crate::diagnostic::{Cause, Diagnostic};
use crate::graph::CallGraph;
use crate::ids::{IdVec, NodeId, VariableId};
use crate::resolve::variables::{BARRIER_SIZE, Variable, VariableKind};
use crate::{limits, parallel};
use bits::BitRows;
use pack::{Item, Packing, Problem, Tenant};
use reach::{Cluster, Condensed, Kind};
use search::Cost;

/// Barrier IDs run from 1 to this.
pub(crate) const BARRIER_LIMIT: u32 = 16;
/// Up to LLVM 23, a barrier's symbol has this value, plus 16 times its ID.
const BARRIER_TAG: u32 = 0x80_2000;

/// In a cluster with at most this many variables, the private ones are searched over too.
const SMALL_CLUSTER: usize = 64;
/// The steps of search for a whole link, and the least and most for one cluster.
const EFFORT: usize = 16_000_000;
const CLUSTER_EFFORT: (usize, usize) = (4_000, 1_000_000);

/// A kernel, as far as LDS goes.
pub(crate) struct Claim {
    pub(crate) node: NodeId,
    /// Its needs, and in `lds` the bytes that its compiler took already.
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Allotment {
    /// Where its variables of fixed size end.
    pub(crate) static_end: u32,
    /// Its fixed size, which is where dynamic LDS starts.
    pub(crate) size: u32,
    pub(crate) has_dynamic: bool,
    /// Its highest barrier ID.
    pub(crate) barriers: u32,
}

#[derive(Default)]
pub(crate) struct Placement {
    /// A static variable's address, or a barrier's first ID less one. 0 if no kernel reaches it.
    pub(crate) offsets: IdVec<VariableId, u32>,
    /// Where dynamic LDS starts, for each function that uses it.
    pub(crate) dynamic_starts: HashMap<NodeId, u32>,
    pub(crate) kernels: Vec<Allotment>,
}

impl Placement {
    /// The value of a variable's symbol in a function's code.
    pub(crate) fn value(
        &self,
        id: VariableId,
        variable: &Variable<'_>,
        user: impl FnOnce() -> NodeId,
    ) -> u32 {
        match variable.kind() {
            VariableKind::Static => self.offsets[id],
            VariableKind::Dynamic => self.dynamic_starts.get(&user()).copied().unwrap_or(0),
            VariableKind::Barrier if variable.is_bare_id => self.offsets[id].wrapping_add(1),
            VariableKind::Barrier => BARRIER_TAG | self.offsets[id].wrapping_add(1) << 4,
        }
    }
}

fn saturated(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

pub(crate) fn place(
    calls: &CallGraph,
    variables: &IdVec<VariableId, Variable<'_>>,
    claims: &[Claim],
    processor: Processor,
) -> Result<Placement, Box<Diagnostic>> {
    let reserved = |claim: &Claim| Allotment {
        static_end: claim.usage.lds,
        size: claim.usage.lds,
        ..Allotment::default()
    };
    let mut placement = Placement {
        offsets: IdVec::filled(0, variables.len()),
        dynamic_starts: HashMap::new(),
        kernels: claims.iter().map(reserved).collect(),
    };
    if variables.is_empty() {
        return Ok(placement);
    }
    let condensed = Condensed::new(calls);
    let parts: Vec<_> =
        claims.iter().map(|c| condensed.part(calls.components.of(c.node))).collect();
    for space in [Space::Lds, Space::Barriers] {
        let kinds: IdVec<VariableId, Kind> = variables.iter().map(|v| space.kind(v)).collect();
        if kinds.iter().all(|&kind| kind == Kind::Foreign) {
            continue;
        }
        let clusters = condensed.clusters(&parts, &kinds).map_err(too_many)?;
        let effort = (EFFORT / clusters.len().max(1)).clamp(CLUSTER_EFFORT.0, CLUSTER_EFFORT.1);
        let solver = Solver { space, variables, claims, processor, effort };
        let is_much = claims.len() >= parallel::FEW_PLACEMENTS;
        let solutions = parallel::map_if(is_much, &clusters, |_, cluster| solver.solve(cluster));
        for (cluster, (order, packing)) in clusters.iter().zip(solutions) {
            placement.adopt(space, cluster, &order, &packing);
        }
    }
    Ok(placement)
}

fn too_many(count: usize) -> Box<Diagnostic> {
    let limit = limits::SHARED_VARIABLES;
    let message = format!("kernels share {count} LDS variables, and the linker places {limit}");
    Diagnostic::new(Cause::Limit, message).help("gather small variables into structs").into()
}

impl Placement {
    /// `order` has the variables of the packing's items, then those of its private items.
    fn adopt(&mut self, space: Space, cluster: &Cluster, order: &[VariableId], packing: &Packing) {
        let offsets = packing.offsets.iter().chain(&packing.private_offsets);
        for (&variable, &offset) in order.iter().zip(offsets) {
            self.offsets[variable] = saturated(offset);
        }
        let mut starts = vec![0; cluster.groups.len()];
        for (index, member) in cluster.members.iter().enumerate() {
            let (kernel, size) =
                (&mut self.kernels[member.kernel], saturated(packing.sizes[index]));
            if space == Space::Barriers {
                kernel.barriers = size;
                continue;
            }
            (kernel.static_end, kernel.size) = (saturated(packing.ends[index]), size);
            kernel.has_dynamic = member.group.is_some();
            member.group.iter().for_each(|&group| starts[group] = size);
        }
        for (group, start) in cluster.groups.iter().zip(starts) {
            self.dynamic_starts.extend(group.users.iter().map(|&user| (user, start)));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Lds,
    Barriers,
}

impl Space {
    fn kind(self, variable: &Variable<'_>) -> Kind {
        match (self, variable.kind()) {
            (Self::Lds, VariableKind::Static) | (Self::Barriers, VariableKind::Barrier) => {
                Kind::Sized
            }
            (Self::Lds, VariableKind::Dynamic) => Kind::Dynamic { align: variable.align },
            _ => Kind::Foreign,
        }
    }

    fn item(self, variable: &Variable<'_>) -> Item {
        match self {
            Self::Lds => Item { size: variable.size.into(), align: variable.align.into() },
            Self::Barriers => {
                Item { size: variable.size.div_ceil(BARRIER_SIZE).max(1).into(), align: 1 }
            }
        }
    }
}

struct Solver<'s, 'a> {
    space: Space,
    variables: &'s IdVec<VariableId, Variable<'a>>,
    claims: &'s [Claim],
    processor: Processor,
    effort: usize,
}

impl Solver<'_, '_> {
    fn solve(&self, cluster: &Cluster) -> (Vec<VariableId>, Packing) {
        let item = |&variable: &VariableId| self.space.item(&self.variables[variable]);
        let private_count: usize = cluster.members.iter().map(|member| member.private.len()).sum();
        let is_small = cluster.shared.len() + private_count <= SMALL_CLUSTER;
        let mut order = cluster.shared.clone();
        let mut holdings =
            BitRows::new(if is_small { cluster.members.len() } else { 0 }, SMALL_CLUSTER);
        let mut tenants = Vec::with_capacity(cluster.members.len());
        for (row, member) in cluster.members.iter().enumerate() {
            let first = order.len();
            order.extend(&member.private);
            // With the largest alignment first, sizes that are multiples of it leave no gaps.
            order[first..]
                .order_by(|variable| Reverse((item(variable).align, item(variable).size)));
            let mut private = Vec::new();
            if is_small {
                bits::unite(holdings.row_mut(row), cluster.reaches.row(row));
                (first..order.len()).for_each(|bit| bits::insert(holdings.row_mut(row), bit));
            } else {
                private.extend(order[first..].iter().map(item));
            }
            let reserved =
                if self.space == Space::Lds { self.claims[member.kernel].usage.lds } else { 0 };
            tenants.push(Tenant { reserved: reserved.into(), private, group: member.group });
        }
        let (searched, holdings) =
            if is_small { (&order, &holdings) } else { (&cluster.shared, &cluster.reaches) };
        let alignments = cluster.groups.iter().map(|group| group.align.into()).collect();
        let problem =
            Problem::new(searched.iter().map(item).collect(), tenants, holdings, alignments);
        let cost =
            |tenant: usize, size| self.cost(&self.claims[cluster.members[tenant].kernel], size);
        let packing = search::best_packing(&problem, self.effort, cost);
        (order, packing)
    }

    fn cost(&self, claim: &Claim, size: u64) -> Cost {
        if self.space == Space::Barriers {
            return Cost {
                over_limit: (size > BARRIER_LIMIT.into()).into(),
                waves_lost: 0,
                bytes: size,
            };
        }
        let (mut usage, limit) = (claim.usage, self.processor.lds_limit_in(claim.usage.mode));
        usage.lds = saturated(size).min(limit);
        let waves = occupancy(self.processor, &usage).waves();
        Cost {
            over_limit: (size > limit.into()).into(),
            waves_lost: self.processor.max_waves().saturating_sub(waves).into(),
            bytes: size,
        }
    }
}

#[cfg(test)]
mod tests {
    use gfxlink_abi::target::Mode;

    use super::*;

    #[test]
    fn a_size_is_over_the_limit_only_past_it() {
        let processor = Processor::from_name("gfx90a").unwrap();
        let claim = Claim { node: NodeId(0), usage: Usage::new(Mode::default_for(processor)) };
        for (space, limit) in [(Space::Lds, 65536), (Space::Barriers, 16)] {
            let solver =
                Solver { space, variables: &IdVec::default(), claims: &[], processor, effort: 0 };
            let over =
                [limit - 1, limit, limit + 1, limit + 2].map(|n| solver.cost(&claim, n).over_limit);
            assert_eq!(over, [0, 0, 1, 1]);
        }
    }
}
