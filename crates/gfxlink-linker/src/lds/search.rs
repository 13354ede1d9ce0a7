//! The search for the best order in which to pack a cluster.
//!
//! A few fixed orders come first. While effort remains, every order is tried if there are few,
//! and otherwise the best one is improved by moving one item at a time. Nothing depends on time
//! or on threads, so the result is always the same.

use std::cmp::Reverse;

use gfxlink_abi::sort::Sort;

use super::pack::{Packing, Problem};

/// What a kernel's size costs. Summed over the kernels and compared in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    pub(super) over_limit: u64,
    pub(super) waves_lost: u64,
    pub(super) bytes: u64,
}

struct Search<'p, F> {
    problem: &'p Problem,
    cost_of_tenant: F,
    /// No packing costs less.
    bound: Cost,
    best: Option<(Cost, Vec<usize>, Packing)>,
    scratch: Packing,
}

impl<F: Fn(usize, u64) -> Cost> Search<'_, F> {
    fn cost(&self, sizes: &[u64]) -> Cost {
        let costs =
            sizes.iter().enumerate().map(|(tenant, &size)| (self.cost_of_tenant)(tenant, size));
        costs.fold(Cost::default(), |sum, cost| Cost {
            over_limit: sum.over_limit + cost.over_limit,
            waves_lost: sum.waves_lost + cost.waves_lost,
            bytes: sum.bytes + cost.bytes,
        })
    }

    fn is_done(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.0 == self.bound)
    }

    /// An order that is no worse replaces the best, which lets the search cross level ground.
    fn consider(&mut self, order: &[usize]) {
        if self.is_done() {
            return;
        }
        self.problem.pack(order, &mut self.scratch);
        let cost = self.cost(&self.scratch.sizes);
        if self.best.as_ref().is_none_or(|best| cost <= best.0) {
            self.best = Some((cost, order.to_vec(), self.scratch.clone()));
        }
    }

    fn try_fixed_orders(&mut self) {
        let Problem { items, popularity, .. } = self.problem;
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.order_by(|&i| {
            (Reverse(items[i].align), Reverse(popularity[i]), Reverse(items[i].size))
        });
        self.consider(&order);
        order.order_by(|&i| Reverse(popularity[i]));
        self.consider(&order);
        order.order_by(|&i| Reverse(items[i].size));
        self.consider(&order);
        // An item costs its size to the tenants of everything above it.
        order.order_by(|&i| (items[i].size << 20) / popularity[i].max(1) as u64);
        self.consider(&order);
    }

    fn try_every_order(&mut self) {
        let mut order: Vec<usize> = (0..self.problem.items.len()).collect();
        while !self.is_done() {
            self.consider(&order);
            // The next permutation in lexicographic order.
            let Some(pivot) = order.windows(2).rposition(|pair| pair[0] < pair[1]) else { return };
            let successor = order.iter().rposition(|&item| item > order[pivot]).unwrap_or(pivot);
            order.swap(pivot, successor);
            order[pivot + 1..].reverse();
        }
    }

    fn improve(&mut self, tries: usize) {
        let count = self.problem.items.len();
        let mut state = 0_u64;
        let mut random = |end: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % end
        };
        for _ in 0..tries {
            let Some((_, order, _)) = self.best.as_ref().filter(|_| !self.is_done()) else {
                return;
            };
            let mut order = order.clone();
            for _ in 0..=random(3) {
                let item = order.remove(random(count));
                order.insert(random(count), item);
            }
            self.consider(&order);
        }
    }
}

/// `effort` bounds the steps beyond the fixed orders.
pub(super) fn best_packing(
    problem: &Problem,
    effort: usize,
    cost_of_tenant: impl Fn(usize, u64) -> Cost,
) -> Packing {
    let (bound, scratch) = Default::default();
    let mut search = Search { problem, cost_of_tenant, bound, best: None, scratch };
    let mut loads = problem.loads.clone();
    problem.raise_groups(&mut loads);
    search.bound = search.cost(&loads);
    search.try_fixed_orders();
    let tries = effort / problem.effort().max(1);
    let orders = (1..=problem.items.len()).try_fold(1, usize::checked_mul);
    if orders.is_some_and(|orders| orders <= tries.max(1)) {
        search.try_every_order();
    } else {
        search.improve(tries);
    }
    search.best.map(|(_, _, packing)| packing).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::bits::{self, BitRows};
    use super::super::pack::{Item, Tenant};
    use super::*;

    /// Tenant 0 has every item. Each item comes with how many more tenants have it alone.
    fn problem(items: &[(u64, usize)]) -> Problem {
        let alone = items.iter().enumerate().flat_map(|(item, &(_, count))| vec![item; count]);
        let alone: Vec<_> = alone.collect();
        let mut holdings = BitRows::new(1 + alone.len(), items.len());
        (0..items.len()).for_each(|item| bits::insert(holdings.row_mut(0), item));
        (1..).zip(&alone).for_each(|(row, &item)| bits::insert(holdings.row_mut(row), item));
        let tenant = |_| Tenant { reserved: 0, private: Vec::new(), group: None };
        let items = items.iter().map(|&(size, _)| Item { size, align: 1 }).collect();
        Problem::new(items, (0..=alone.len()).map(tenant).collect(), &holdings, Vec::new())
    }

    fn bytes(_: usize, bytes: u64) -> Cost {
        Cost { bytes, ..Cost::default() }
    }

    #[test]
    fn fitting_one_kernel_outweighs_the_bytes_of_many() {
        let problem = problem(&[(8, 1), (8, 5)]);
        assert_eq!(best_packing(&problem, 1000, bytes).offsets, [8, 0]);
        let tight = |tenant, bytes| Cost {
            over_limit: (tenant == 1 && bytes > 8).into(),
            waves_lost: 0,
            bytes,
        };
        assert_eq!(best_packing(&problem, 1000, tight).offsets, [0, 8]);
    }

    /// In such a problem the best order is by size per tenant, as for jobs on one machine.
    #[test]
    fn a_fixed_order_weighs_size_against_tenants() {
        assert_eq!(
            best_packing(&problem(&[(20, 5), (2, 3), (7, 0)]), 0, bytes).offsets,
            [2, 0, 22]
        );
    }

    #[test]
    fn moves_find_an_order_that_no_fixed_one_has() {
        // The fixed orders know nothing of these weights, and twelve items have too many orders.
        let weight = |tenant: usize| tenant as u64 * 5 % 13;
        let cost = |tenant, size| bytes(tenant, size * weight(tenant));
        let offsets = best_packing(&problem(&[(1, 1); 12]), 1_000_000, cost).offsets;
        assert!(offsets.into_iter().eq((1..=12).map(|tenant| 12 - weight(tenant))));
    }
}
