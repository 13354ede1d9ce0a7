//! Groups roots into batches that an edit leaves as they are.
//!
//! The roots stand in a row: by file, then by the large function that they share with the fewest
//! others, then by name. Each gap in the row has a rank, from a hash of the name after it. A stretch
//! that is too heavy is split at its highest gap, and so are the halves. A root that is edited,
//! added or removed thus moves no boundary but those beside it. A split is passed over if both
//! halves would compile so much of the same that it is not worth it.

use std::ops::Range;

use foldhash::HashSet;
use gfxlink_abi::sort::Sort;

use super::names::{lasting, stem};
use super::{Cut, Planner};
use crate::graph::Node;
use crate::key::Key;

/// A stretch above this weight is split. It takes several times longer than a compiler's start.
const HEAVIEST_BATCH: u64 = 2600;
/// Each of OpenMP's units also pays for optimising the runtime.
const OPENMP_FACTOR: u64 = 3;
/// What both halves compile may be at most this part of the stretch.
const SHARE_COMPILED_TWICE: u64 = 4;
/// How many of a stretch's highest gaps are tried.
const GAPS_TRIED: usize = 8;

impl Planner<'_> {
    /// With `imports_large_callees`, those cost a batch nothing.
    pub(super) fn batches(
        &self,
        mut roots: Vec<Node>,
        imports_large_callees: bool,
    ) -> Vec<Vec<Node>> {
        let is_code = roots.first().is_some_and(|&root| self.program.symbol(root).is_code());
        if self.settings.cut != Cut::Files || !is_code {
            return self.split(roots, is_code, imports_large_callees);
        }
        roots.sort_unstable();
        let file = |root: &Node| self.program.place(*root).0;
        let files = roots.chunk_by(|a, b| file(a) == file(b));
        files.flat_map(|roots| self.split(roots.into(), true, imports_large_callees)).collect()
    }

    fn split(
        &self,
        roots: Vec<Node>,
        is_code: bool,
        imports_large_callees: bool,
    ) -> Vec<Vec<Node>> {
        let program = self.program;
        let shared = |root| if imports_large_callees { &[] } else { self.weights.shared(root) };
        let place = |root: Node| {
            let worth =
                |&it: &Node| self.weights.own(program, it) / u64::from(self.facts.calls[it]);
            let partner = shared(root).iter().copied().max_by_key(worth);
            let file = program.file_of(root).index.source.rsplit('/').next().unwrap_or_default();
            let name = stem(program.symbol(root));
            (file, partner.map(|it| stem(program.symbol(it))), lasting(name), name, root)
        };
        let mut row: Vec<_> = roots.into_iter().map(place).collect();
        row.order_by(|&place| place);
        let gap = |at: usize| {
            let ((file, partner, name, ..), before) = (row[at], row[at.saturating_sub(1)]);
            let (level, word) = match partner {
                _ if file != before.0 => (2, file),
                Some(partner) if Some(partner) != before.1 => (1, partner),
                Some(_) => (0, name),
                None => (1, name),
            };
            (level, Key::of(word).short())
        };
        let ranks: Vec<_> = (0..row.len()).map(gap).collect();
        let row: Vec<_> = row.into_iter().map(|(.., root)| root).collect();
        if self.settings.cut == Cut::Kernels && is_code {
            return row.into_iter().map(|root| vec![root]).collect();
        }

        let weight = |stretch: Range<usize>| self.weight(&row[stretch], imports_large_callees);
        let limit = HEAVIEST_BATCH * if program.is_openmp() { OPENMP_FACTOR } else { 1 };
        let mut batches = Vec::new();
        let mut pending = Vec::from_iter((!row.is_empty()).then_some(0..row.len()));
        while let Some(stretch @ Range { start, end }) = pending.pop() {
            let whole = weight(stretch.clone());
            let mut gaps: Vec<_> = (start + 1..end).filter(|_| whole > limit).collect();
            gaps.order_by(|&at| (std::cmp::Reverse(ranks[at]), at.abs_diff((start + end) / 2)));
            let is_worth_it = |&at: &usize| {
                (weight(start..at) + weight(at..end) - whole) * SHARE_COMPILED_TWICE <= whole
            };
            match gaps.into_iter().take(GAPS_TRIED).find(is_worth_it) {
                Some(at) => pending.extend([at..end, start..at]),
                None => batches.push(row[stretch].to_vec()),
            }
        }
        batches
    }

    /// Roughly what a unit with these roots costs to compile.
    pub(super) fn weight(&self, roots: &[Node], imports_large_callees: bool) -> u64 {
        let counted = roots.iter().filter(|_| !imports_large_callees);
        let shared: HashSet<_> = counted.flat_map(|&root| self.weights.shared(root)).collect();
        roots.iter().chain(shared).map(|&node| self.weights.own(self.program, node)).sum()
    }
}
