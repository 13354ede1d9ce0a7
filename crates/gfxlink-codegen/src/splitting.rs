//! Cuts a large module into parts, so that an edit to one file still uses several cores.
//!
//! A cut never falls between a function and anything in the module that it calls or that is local,
//! so the optimiser loses nothing. The parts depend on the module alone, not on the machine.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::graph::{Graph, Node};
use crate::ir::{Binding, Kind, Linkage};
use crate::liveness::Liveness;
use crate::program::Program;

/// Lines of IR that take several times longer to compile than a compiler takes to start.
const LINES_PER_PART: usize = 1500;
const MOST_PARTS: usize = 16;

/// The part that each definition of the unit goes to, in order, and how many parts there are.
/// What has no part is dead, or belongs in every part.
pub(crate) fn split(
    program: &Program,
    liveness: &Liveness,
    unit: usize,
) -> (Vec<Option<usize>>, usize) {
    let nodes = program.nodes_of(unit);
    let summary = &program.units[unit].summary;
    // The compiler numbers OpenCL's formats within one module.
    let prints = summary.numbered_formats || summary.symbols.iter().any(|s| s.name == "printf");
    if prints || !summary.module_assembly.is_empty() {
        return (vec![None; nodes.len()], 1);
    }
    let is_placed = |node: Node| {
        let symbol = program.symbol(node);
        let is_merged_by_linker = symbol.linkage == Linkage::Common
            || symbol.kind == Kind::Lds && symbol.linkage != Linkage::Local
            || liveness.binding(node, true) == Binding::Unique;
        nodes.contains(&node) && liveness.keeps(node) && !is_merged_by_linker
    };
    let mut ties = Graph::new(nodes.len());
    for node in nodes.clone().filter(|&node| is_placed(node)) {
        for target in program.references(node).filter(|&target| is_placed(target)) {
            let (user, used) = (program.symbol(node), program.symbol(target));
            let is_loose =
                used.kind == Kind::Variable && used.linkage != Linkage::Local && !used.is_constant;
            // The compiler leaves out a constructor whose variable is only declared.
            let constructs = user.linkage == Linkage::Appending && !user.only_keeps();
            if !is_loose || constructs || user.kind == Kind::Alias {
                ties.add(node - nodes.start, target - nodes.start);
                ties.add(target - nodes.start, node - nodes.start);
            }
        }
    }
    let placed = (0..nodes.len()).filter(|at| is_placed(nodes.start + at));
    let groups = ties.spread(placed.map(|at| (at, at)));

    let mut sizes = BTreeMap::new();
    for (group, symbol) in groups.iter().zip(&summary.symbols) {
        group.iter().for_each(|&group| *sizes.entry(group).or_insert(0) += symbol.size);
    }
    let (parts, count) = pack(sizes);
    (groups.into_iter().map(|group| Some(parts[&group?])).collect(), count)
}

/// Gives each group, largest first, to the part that is smallest so far.
fn pack(sizes: BTreeMap<usize, usize>) -> (BTreeMap<usize, usize>, usize) {
    let mut groups: Vec<_> = sizes.into_iter().collect();
    groups.sort_by_key(|&(_, size)| Reverse(size));
    let total: usize = groups.iter().map(|(_, size)| size).sum();
    let largest = groups.first().map_or(0, |&(_, size)| size);
    // More parts than this would only wait for the largest group.
    let useful = total.div_ceil(largest.max(1));
    let count = useful.min(1 + (total - largest) / LINES_PER_PART).clamp(1, MOST_PARTS);
    let mut loads = vec![0; count];
    let place = |(group, size): (usize, usize)| {
        let part = (0..count).min_by_key(|&part| loads[part]).unwrap_or(0);
        loads[part] += size;
        (group, part)
    };
    (groups.into_iter().map(place).collect(), count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_parts_worth_a_process_are_made() {
        let parts = |sizes: &[usize]| super::pack(sizes.iter().copied().enumerate().collect()).1;
        assert_eq!(parts(&[]), 1);
        assert_eq!(parts(&[9000, 40, 0]), 1);
        assert_eq!(parts(&[3000, 3000, 2000]), 3);
        assert_eq!(parts(&[1000; 100]), super::MOST_PARTS);
    }
}
