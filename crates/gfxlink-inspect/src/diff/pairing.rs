//! Which kernel of the new build is which of the old.
//!
//! Kernels are grouped by what stays the same between builds: the processor, and the name without
//! its hashes and numbers. Within a group, ever looser keys take out pairs until none is left.

use std::collections::BTreeMap;

use gfxlink_abi::names::{openmp_region, without_file_hash};
use gfxlink_abi::sort::Sort;

use super::Metric;
use crate::kernel::Kernel;
use crate::label::common_folder;

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) file: &'a str,
    pub(super) kernel: &'a Kernel,
    /// The path below the folder that holds the whole build.
    path: &'a str,
    /// For an OpenMP region, its line or its place among the regions of its function.
    region: Option<(u64, &'a str)>,
}

#[derive(Default)]
pub(super) struct Pairing<'a> {
    pub(super) pairs: Vec<(Item<'a>, Item<'a>)>,
    pub(super) removed: Vec<Item<'a>>,
    pub(super) added: Vec<Item<'a>>,
}

type Sides<'a> = [Vec<Item<'a>>; 2];

pub(super) fn pair<'a>(
    old: &[(&'a str, &'a Kernel)],
    new: &[(&'a str, &'a Kernel)],
) -> Pairing<'a> {
    let mut groups = BTreeMap::<_, Sides>::new();
    for (side, kernels) in [old, new].into_iter().enumerate() {
        let root = common_folder(kernels.iter().map(|(file, _)| *file));
        for &(file, kernel) in kernels {
            let region = openmp_region(&kernel.name);
            let name = region.map_or(without_file_hash(&kernel.name), |(function, _)| function);
            let group = groups
                .entry((name, region.is_some(), kernel.target.split(':').next()))
                .or_default();
            // A count follows the line where one line has several regions.
            let region = region.map(|(_, line)| line.split_once('_').unwrap_or((line, "")));
            let region = region.map(|(line, count)| (line.parse().unwrap_or(0), count));
            group[side].push(Item { file, kernel, path: &file[root..], region });
        }
    }
    let mut pairing = Pairing::default();
    for mut sides in groups.into_values() {
        number_regions(&mut sides);
        let values = |item: &Item| Metric::ALL.map(|metric| metric.of(item.kernel));
        sides.iter_mut().for_each(|side| side.order_by(values));
        let files: [fn(&Item<'a>) -> &'a str; 3] = [|it| it.path, |it| file_name(it.file), |_| ""];
        for (file, exactness) in
            files.into_iter().flat_map(|file| [2, 1, 0].map(|exactness| (file, exactness)))
        {
            // An OpenMP name that is the same may be that of a region which has moved to this line.
            let name = |it: &Item<'a>| {
                let whole = (exactness == 2 && it.region.is_none()).then_some(&it.kernel.name);
                (file(it), whole, it.region.filter(|_| exactness > 0))
            };
            let pairs = &mut pairing.pairs;
            take_pairs(&mut sides, pairs, |it| (name(it), &it.kernel.target, values(it)));
            // Saved listings may lack the other values.
            take_pairs(&mut sides, pairs, |it @ &Item { kernel: k, .. }| {
                (name(it), &k.target, [k.vgprs, k.agprs, k.sgprs, k.lds, k.scratch])
            });
            take_pairs(&mut sides, pairs, |it| (name(it), &it.kernel.target));
            take_pairs(&mut sides, pairs, name);
        }
        let [removed, added] = sides;
        pairing.removed.extend(removed);
        pairing.added.extend(added);
    }
    pairing
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// An edit above a function moves all its regions, so while there are as many as before, their
/// order says more than their lines.
fn number_regions(sides: &mut Sides) {
    let lines = sides.each_ref().map(|side| {
        let mut lines: Vec<_> = side.iter().filter_map(|item| item.region).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    });
    if lines[0].len() == lines[1].len() {
        for (side, lines) in sides.iter_mut().zip(&lines) {
            for region in side.iter_mut().filter_map(|item| item.region.as_mut()) {
                *region = (lines.partition_point(|other| other < region) as u64, "");
            }
        }
    }
}

/// Takes out of both sides, in order, the kernels that have a partner with the same key.
fn take_pairs<'a, K: Ord>(
    [old, new]: &mut Sides<'a>,
    pairs: &mut Vec<(Item<'a>, Item<'a>)>,
    key: impl Fn(&Item<'a>) -> K,
) {
    if old.is_empty() || new.is_empty() {
        return;
    }
    let mut waiting = BTreeMap::<K, Vec<_>>::new();
    old.drain(..).rev().for_each(|item| waiting.entry(key(&item)).or_default().push(item));
    new.retain(|item| {
        let partner = waiting.get_mut(&key(item)).and_then(Vec::pop);
        pairs.extend(partner.map(|partner| (partner, *item)));
        partner.is_none()
    });
    old.extend(waiting.into_values().flat_map(|items| items.into_iter().rev()));
}
