//! Propagation: one pass over the components, callees first.
//!
//! Registers are the maxima over all that is reached. The stack is the component's own frames plus
//! its deepest callee's stack, so a cycle counts each of its functions once.

use super::{Components, Graph};
use crate::ids::{ComponentId, Id, IdVec};
use crate::needs::{Needs, Traits};

pub(super) fn totals(graph: &Graph, components: &Components) -> IdVec<ComponentId, Needs> {
    let mut totals: IdVec<ComponentId, Needs> = Vec::with_capacity(components.len()).into();
    for component in components.ids() {
        let (mut own, mut below) = (Needs::default(), Needs::default());
        for &member in components.members(component) {
            own = own.and(graph.own[member]);
            for callee in graph.callees.get(member.index()).iter().flat_map(|&n| components.of(n)) {
                if callee == component {
                    own.traits |= Traits::RECURSION;
                } else {
                    below = below.or(totals[callee]);
                }
            }
        }
        totals.push(own.and(below));
    }
    totals
}
