//! Packing one cluster's variables, in a given order, each at the lowest address where it fits.
//!
//! Two variables conflict if some kernel reaches both; all others may overlap. Any layout is
//! matched or beaten by packing its variables in the order of their addresses, so a search over
//! orders misses nothing.

use super::bits::{self, BitRows};

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) size: u64,
    pub(super) align: u64,
}

/// A kernel, as far as packing goes.
pub(super) struct Tenant {
    /// The bytes from 0 that are taken already.
    pub(super) reserved: u64,
    /// Items that no other tenant has. They go last, into the holes that the others leave.
    pub(super) private: Vec<Item>,
    /// Tenants of one group end at one address.
    pub(super) group: Option<usize>,
}

pub(super) struct Problem {
    pub(super) items: Vec<Item>,
    pub(super) tenants: Vec<Tenant>,
    group_alignments: Vec<u64>,
    /// The distinct sets of items that tenants have, and the tenants of each.
    classes: BitRows,
    tenants_of_class: Vec<Vec<usize>>,
    conflicts: BitRows,
    /// For each item, the most that any of its tenants has reserved.
    floors: Vec<u64>,
    /// For each item, how many tenants have it.
    pub(super) popularity: Vec<usize>,
    /// For each tenant, the sum of all that it must hold.
    pub(super) loads: Vec<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Packing {
    pub(super) offsets: Vec<u64>,
    /// The offsets of the private items, tenant after tenant.
    pub(super) private_offsets: Vec<u64>,
    /// Where each tenant's last item ends.
    pub(super) ends: Vec<u64>,
    /// The same, raised to the group's common end.
    pub(super) sizes: Vec<u64>,
}

impl Problem {
    /// `holdings` has a row for each tenant, with its items.
    pub(super) fn new(
        items: Vec<Item>,
        tenants: Vec<Tenant>,
        holdings: &BitRows,
        group_alignments: Vec<u64>,
    ) -> Self {
        let (classes, class_of) = holdings.distinct();
        let mut tenants_of_class = vec![Vec::new(); classes.rows().len()];
        for (tenant, class) in class_of.into_iter().enumerate() {
            tenants_of_class[class].push(tenant);
        }
        let mut conflicts = BitRows::new(items.len(), items.len());
        let (mut floors, mut popularity) = (vec![0; items.len()], vec![0; items.len()]);
        let own_load =
            |t: &Tenant| t.reserved + t.private.iter().map(|item| item.size).sum::<u64>();
        let mut loads: Vec<u64> = tenants.iter().map(own_load).collect();
        for (class, holders) in classes.rows().zip(&tenants_of_class) {
            let floor = holders.iter().map(|&tenant| tenants[tenant].reserved).max().unwrap_or(0);
            let mut load = 0;
            bits::for_each(class, |item| {
                bits::unite(conflicts.row_mut(item), class);
                floors[item] = floor.max(floors[item]);
                popularity[item] += holders.len();
                load += items[item].size;
            });
            holders.iter().for_each(|&tenant| loads[tenant] += load);
        }
        Self {
            items,
            tenants,
            group_alignments,
            classes,
            tenants_of_class,
            conflicts,
            floors,
            popularity,
            loads,
        }
    }

    /// About how many steps one packing takes.
    pub(super) fn effort(&self) -> usize {
        let (items, classes) = (self.items.len(), self.tenants_of_class.len());
        let private = self.tenants.iter().map(|tenant| 16 + tenant.private.len()).sum::<usize>();
        items * (items / 2 + classes) + private
    }

    pub(super) fn pack(&self, order: &[usize], packing: &mut Packing) {
        // Each placed item as (start, end, item), by address.
        let mut placed: Vec<(u64, u64, usize)> = Vec::with_capacity(order.len());
        packing.offsets.resize(order.len(), 0);
        for &item in order {
            let Item { size, align } = self.items[item];
            let conflicts = self.conflicts.row(item);
            let mut start = align_up(self.floors[item], align);
            for &(from, to, other) in &placed {
                if start + size <= from {
                    break;
                }
                if to > start && bits::contains(conflicts, other) {
                    start = align_up(to, align);
                }
            }
            placed.insert(placed.partition_point(|p| p.0 <= start), (start, start + size, item));
            packing.offsets[item] = start;
        }
        self.add_private(&placed, packing);
        packing.sizes.clone_from(&packing.ends);
        self.raise_groups(&mut packing.sizes);
    }

    fn add_private(&self, placed: &[(u64, u64, usize)], packing: &mut Packing) {
        let mut first_private = Vec::with_capacity(self.tenants.len());
        let count = self.tenants.iter().fold(0, |count, tenant| {
            first_private.push(count);
            count + tenant.private.len()
        });
        packing.private_offsets.resize(count, 0);
        packing.ends.resize(self.tenants.len(), 0);
        let (mut class_holes, mut holes) = (Vec::new(), Vec::new());
        for (class, holders) in self.classes.rows().zip(&self.tenants_of_class) {
            let private = holders.iter().flat_map(|&tenant| &self.tenants[tenant].private);
            let smallest = private.map(|item| item.size).min().unwrap_or(u64::MAX);
            let mut top = 0;
            class_holes.clear();
            for &(from, to, item) in placed {
                // Without a branch: which items a class has cannot be predicted.
                let has_item = bits::contains(class, item);
                if has_item & (from.wrapping_sub(top) >= smallest) {
                    class_holes.push((top, from));
                }
                top = std::hint::select_unpredictable(has_item, to, top);
            }
            for &index in holders {
                let tenant = &self.tenants[index];
                let mut end = top.max(tenant.reserved);
                holes.clear();
                holes.extend(class_holes.iter().map(|&(from, to)| (from.max(tenant.reserved), to)));
                let offsets = &mut packing.private_offsets[first_private[index]..];
                for (item, offset) in tenant.private.iter().zip(offsets) {
                    *offset = fill(&mut holes, &mut end, *item);
                }
                packing.ends[index] = end;
            }
        }
    }

    pub(super) fn raise_groups(&self, sizes: &mut [u64]) {
        let mut ends = vec![0; self.group_alignments.len()];
        let grouped = || self.tenants.iter().enumerate().filter_map(|(at, t)| Some((at, t.group?)));
        grouped().for_each(|(tenant, group)| ends[group] = sizes[tenant].max(ends[group]));
        for (tenant, group) in grouped() {
            sizes[tenant] = align_up(ends[group], self.group_alignments[group]);
        }
    }
}

#[inline]
fn align_up(offset: u64, align: u64) -> u64 {
    (offset + align - 1) & !(align - 1)
}

/// Puts an item into the first hole that takes it, or else at the end.
fn fill(holes: &mut Vec<(u64, u64)>, end: &mut u64, item: Item) -> u64 {
    let fits = |&(from, to): &(u64, u64)| align_up(from, item.align) + item.size <= to;
    let at = holes.iter().position(fits).unwrap_or_else(|| {
        let from = *end;
        *end = align_up(from, item.align) + item.size;
        holes.push((from, *end));
        holes.len() - 1
    });
    let (from, to) = holes[at];
    let start = align_up(from, item.align);
    let rest = [(from, start), (start + item.size, to)];
    holes.splice(at..=at, rest.into_iter().filter(|(from, to)| from < to));
    start
}
