//! Estimates of compile time, counted in instructions after inlining.

use gfxlink_abi::sort::Sort;

use super::facts::Facts;
use crate::graph::Node;
use crate::ir::Kind;
use crate::resolve::Program;

/// A function above this weight is seldom inlined, unless it has only one call.
const LARGEST_INLINED: u32 = 900;
/// The same for one that gets a pointer into the stack, which only inlining can turn into registers.
const LARGEST_INLINED_FOR_STACK: u32 = 12_000;
/// One below this weight always is.
const SMALLEST_CALLED: u32 = 100;
/// What any kernel or function costs, however short.
const EMPTY: u32 = 25;
/// OpenMP's runtime is large, but little is left of a call once its arguments are known.
const RUNTIME_CALL: u32 = 30;
/// Only this many of a definition's shared callees are counted.
const MOST_SHARED: usize = 6;

pub(super) struct Weights {
    /// Each definition, with all that is inlined into it or that only it calls.
    own: Vec<u32>,
    /// The heaviest functions below each that stay calls and have other callers, heaviest first.
    shared: Vec<Vec<Node>>,
    /// Whether each function may be given a pointer into a caller's stack.
    gets_stack: Vec<bool>,
}

impl Weights {
    pub(super) fn of(program: &Program, facts: &Facts) -> Self {
        let (own, shared) = (vec![0; program.len()], vec![Vec::new(); program.len()]);
        let mut weights = Self { own, shared, gets_stack: vec![false; program.len()] };
        for &caller in facts.live.iter().rev() {
            if weights.gets_stack[caller] || program.symbol(caller).code.has_stack_variables {
                for callee in program.edges(caller).map(|edge| edge.target) {
                    weights.gets_stack[callee] = program.symbol(callee).code.takes_pointers;
                }
            }
        }
        for node in facts.definitions(program) {
            let symbol = program.symbol(node);
            let (mut own, mut shared) = (symbol.size, Vec::new());
            for edge in program.edges(node).filter(|_| symbol.is_code()) {
                let callee = edge.target;
                match program.symbol(callee).kind {
                    Kind::Function if weights.is_shared_call(program, facts, callee) => {
                        shared.push(callee)
                    }
                    Kind::Function => {
                        own = own
                            .saturating_add(weights.own[callee].saturating_mul(edge.calls.max(1)))
                    }
                    _ => continue,
                }
                shared.extend(&weights.shared[callee]);
            }
            if symbol.name.starts_with("__kmpc_") {
                (own, shared) = (own.min(RUNTIME_CALL), Vec::new());
            }
            shared
                .order_by(|&it| (std::cmp::Reverse(weights.own[it]), &program.symbol(it).name, it));
            shared.dedup();
            shared.truncate(MOST_SHARED);
            (weights.own[node], weights.shared[node]) = (own, shared);
        }
        weights
    }

    /// Whether a function is likely to stay a call, and has more than one.
    pub(super) fn is_shared_call(&self, program: &Program, facts: &Facts, function: Node) -> bool {
        let code = &program.symbol(function).code;
        let largest =
            if self.gets_stack[function] { LARGEST_INLINED_FOR_STACK } else { LARGEST_INLINED };
        let is_large = self.own[function] > largest && !code.is_always_inlined;
        facts.calls[function] > 1 && (is_large || code.is_never_inlined)
    }

    /// Whether it could stay a call.
    pub(super) fn may_stay(&self, program: &Program, function: Node) -> bool {
        let code = &program.symbol(function).code;
        code.is_never_inlined || self.own[function] >= SMALLEST_CALLED && !code.is_always_inlined
    }

    pub(super) fn is_large(&self, function: Node) -> bool {
        self.own[function] > LARGEST_INLINED
    }

    pub(super) fn own(&self, program: &Program, node: Node) -> u64 {
        u64::from(self.own[node])
            + u64::from(if program.symbol(node).is_code() { EMPTY } else { 1 })
    }

    pub(super) fn shared(&self, node: Node) -> &[Node] {
        &self.shared[node]
    }
}
