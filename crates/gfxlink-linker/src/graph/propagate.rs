//! Propagation: one pass over the components, callees first.
//!
//! Registers are the maxima over all that is reached. The stack is the component's own frames plus
//! its deepest callee's stack, so a cycle counts each of its functions once.

use super::{Components, Graph};
use crate::ids::{ComponentId, IdVec};
use crate::needs::{Needs, Traits};

pub(super) fn totals(graph: &Graph, components: &Components) -> IdVec<ComponentId, Needs> {
    let own = |component| {
        let members = components.members(component).iter();
        members.fold(Needs::default(), |all, &member| all.and(graph.own[member]))
    };
    let mut totals: IdVec<ComponentId, Needs> = components.ids().map(own).collect();
    let recursion = Needs { traits: Traits::RECURSION, ..Needs::default() };
    for component in components.ids() {
        let below = components.callees(component).iter().fold(Needs::default(), |all, &callee| {
            all.or(if callee == component { recursion } else { totals[callee] })
        });
        totals[component] = totals[component].and(below);
    }
    totals
}
