//! Finds the parameters that get different values from different callers.
//!
//! LTO folds a constant into a function only if all its callers pass that one. A unit sees only some
//! of the callers, and would fold more, so its kernels would come out unlike LTO's. Values spread
//! from callers to callees here, as under LTO. A computed argument is left out, since LTO may know
//! its value or its range, and a unit should not know less. Only the code's shape depends on this.

use foldhash::HashMap;
use gfxlink_abi::sort::Sort;
use serde::Serialize;

use super::facts::Facts;
use crate::graph::Node;
use crate::ir::Kind;
use crate::read::Argument;
use crate::resolve::Program;

/// The values that a parameter gets, where that is more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Values {
    Between(i32, i32),
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum Known {
    Integers(i32, i32),
    Literal(u32),
    Address(Node),
    Nothing,
}

impl Known {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integers(a, b), Self::Integers(c, d)) => Self::Integers(a.min(c), b.max(d)),
            _ if self == other => self,
            _ => Self::Nothing,
        }
    }
}

/// For each function that has any, the position and the values of each such parameter.
pub(super) fn varying(program: &Program, facts: &Facts) -> HashMap<Node, Vec<(u8, Values)>> {
    let has_unknown_callers = |function: Node| {
        program.symbol(function).kind == Kind::Kernel
            || facts.is_kept[function]
            || facts.is_address_taken(function)
    };
    let mut parameters = HashMap::<(Node, u8), Known>::default();
    for &caller in facts.live.iter().rev().filter(|&&node| program.has_definition(node)) {
        let first = program.nodes_of(program.place(caller).0).start;
        let node = |symbol: u32| program.target(first + symbol as usize);
        for &(callee, position, argument) in &program.symbol(caller).arguments {
            let passed = match argument {
                _ if has_unknown_callers(node(callee)) => Known::Nothing,
                Argument::Integer(value) => Known::Integers(value, value),
                Argument::Literal(hash) => Known::Literal(hash),
                Argument::Global(symbol) => Known::Address(node(symbol)),
                Argument::Parameter(_) if has_unknown_callers(caller) => Known::Nothing,
                Argument::Parameter(own) if let Some(&it) = parameters.get(&(caller, own)) => it,
                Argument::Parameter(_) => continue,
            };
            let known = parameters.entry((node(callee), position)).or_insert(passed);
            *known = known.meet(passed);
        }
    }
    let mut functions = HashMap::<_, Vec<_>>::default();
    for ((function, position), known) in parameters {
        let values = match known {
            Known::Integers(least, most) if least < most => Values::Between(least, most),
            Known::Nothing => Values::Any,
            _ => continue,
        };
        functions.entry(function).or_default().push((position, values));
    }
    functions.values_mut().for_each(|list| list.order_by(|&(position, _)| position));
    functions
}
