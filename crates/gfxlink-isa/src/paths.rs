//! Chains of calls from one function, to show people. Each costs time in what that function reaches.

use foldhash::HashMap;

use crate::program::Program;

impl Program {
    /// The shortest chain of calls from a function to one that passes a test; empty if none does.
    pub fn path(&self, from: usize, is_goal: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut callers = HashMap::from_iter([(from, None)]);
        let mut queue = std::collections::VecDeque::from([from]);
        while let Some(function) = queue.pop_front() {
            if is_goal(function) {
                let back = std::iter::successors(Some(function), |callee| callers[callee]);
                let mut path: Vec<_> = back.collect();
                path.reverse();
                return path;
            }
            for callee in self.callees(function) {
                callers.entry(callee).or_insert_with(|| {
                    queue.push_back(callee);
                    Some(function)
                });
            }
        }
        Vec::new()
    }

    /// The calls to a cycle and once around it; empty if there is no recursion.
    pub fn cycle(&self, from: usize) -> Vec<usize> {
        let mut cycle = Vec::new();
        self.search([from], |path, callee| {
            if cycle.is_empty() {
                cycle.extend(path.chain([callee]));
            }
        });
        cycle
    }

    /// The chain of calls with the most stack, and the bytes that each function adds. `frame` gives
    /// those of a function that ends the chain; the function `without` counts for nothing.
    pub fn deepest_path(
        &self,
        from: usize,
        frame: impl Fn(usize) -> u32,
        without: Option<usize>,
    ) -> Vec<(usize, u32)> {
        // The total, the function's own part, and the next on the chain. A call that closes a cycle
        // finds no entry yet.
        let mut deepest = HashMap::<usize, (u32, u32, Option<usize>)>::default();
        for function in self.search([from], |_, _| {}) {
            let counted = |bytes| if Some(function) == without { 0 } else { bytes };
            let own = counted(frame(function));
            let mut best = (own, own, None);
            for call in &self.functions()[function].calls {
                let (callee, held) = (self.index(call.callee), counted(call.stack));
                let below = deepest.get(&callee).map_or(0, |it| it.0);
                if held.saturating_add(below) > best.0 {
                    best = (held.saturating_add(below), held, (below > 0).then_some(callee));
                }
            }
            deepest.insert(function, best);
        }
        let path = std::iter::successors(Some(from), |function| deepest[function].2);
        path.map(|function| (function, deepest[&function].1)).collect()
    }

    /// What the roots reach, each function after its callees. `closes_cycle` is given the chain of
    /// calls so far, and a callee that is on it already.
    pub(crate) fn search(
        &self,
        roots: impl IntoIterator<Item = usize>,
        mut closes_cycle: impl FnMut(&mut dyn DoubleEndedIterator<Item = usize>, usize),
    ) -> Vec<usize> {
        let (mut order, mut is_on_path) = (Vec::new(), HashMap::default());
        for root in roots {
            let mut path = Vec::new();
            is_on_path.entry(root).or_insert_with(|| {
                path.push((root, self.callees(root)));
                true
            });
            while let Some(&mut (caller, ref mut callees)) = path.last_mut() {
                match callees.next().map(|callee| (callee, is_on_path.get(&callee))) {
                    Some((callee, Some(true))) => {
                        closes_cycle(&mut path.iter().map(|it| it.0), callee)
                    }
                    Some((_, Some(false))) => {}
                    Some((callee, None)) => {
                        is_on_path.insert(callee, true);
                        path.push((callee, self.callees(callee)));
                    }
                    None => {
                        is_on_path.insert(caller, false);
                        order.push(caller);
                        path.pop();
                    }
                }
            }
        }
        order
    }
}
