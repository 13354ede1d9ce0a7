//! What changed in the kernels between two builds.

pub mod baseline;
mod pairing;

use std::cmp::Reverse;

use gfxlink_abi::sort::Sort;
use gfxlink_abi::target::{Accumulators, Target};
use serde::Serialize;

use crate::kernel::Kernel;
use pairing::{Item, Pairing};

/// A property of a kernel that is compared, from the most serious to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the field of `Kernel` with its name")]
pub enum Metric {
    Occupancy,
    VgprSpills,
    DynamicStack,
    Scratch,
    SgprSpills,
    Vgprs,
    Agprs,
    Lds,
    Sgprs,
    CodeSize,
    WorkgroupMax,
    WaveSize,
}

impl Metric {
    const ALL: [Self; 12] = [
        Self::Occupancy,
        Self::VgprSpills,
        Self::DynamicStack,
        Self::Scratch,
        Self::SgprSpills,
        Self::Vgprs,
        Self::Agprs,
        Self::Lds,
        Self::Sgprs,
        Self::CodeSize,
        Self::WorkgroupMax,
        Self::WaveSize,
    ];

    /// The kernel's value, if it is known. A flag is 0 or 1.
    pub fn of(self, kernel: &Kernel) -> Option<u64> {
        let count = match self {
            Self::Occupancy => kernel.occupancy,
            Self::VgprSpills => kernel.vgpr_spills,
            Self::DynamicStack => kernel.dynamic_stack.map(u32::from),
            Self::Scratch => Some(kernel.scratch),
            Self::SgprSpills => kernel.sgpr_spills,
            Self::Vgprs => Some(kernel.vgprs),
            Self::Agprs => Some(kernel.agprs),
            Self::Lds => Some(kernel.lds),
            Self::Sgprs => Some(kernel.sgprs),
            Self::CodeSize => return kernel.code_size,
            Self::WorkgroupMax => kernel.workgroup_max,
            Self::WaveSize => kernel.wave_size,
        };
        count.map(u64::from)
    }
}

/// A metric that differs. One that either side does not know is not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// What differs.
    pub metric: Metric,
    /// The value before.
    pub old: u64,
    /// The value after.
    pub new: u64,
}

impl Delta {
    /// How much worse the kernel got: thousandths of the waves that it had, or the growth of a count.
    fn loss(&self) -> i128 {
        let (old, new) = (i128::from(self.old), i128::from(self.new));
        if self.metric == Metric::Occupancy { (old - new) * 1000 / old.max(new) } else { new - old }
    }
}

/// What became of a kernel, from the worst news to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It got worse in something that counts, whatever else got better.
    Regressed,
    /// It differs only in what does not count.
    Changed,
    /// It got better in something that counts.
    Improved,
    /// Only the new build has it.
    Added,
    /// Only the old build has it.
    Removed,
}

/// What counts towards a regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strictness {
    /// What costs time by itself: occupancy, spills, scratch and a dynamic stack.
    Effects,
    /// Registers and LDS too, even where they cost no wave.
    Resources,
}

/// A kernel that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change<'a> {
    /// What became of it.
    pub status: Status,
    /// The mangled name.
    pub name: &'a str,
    /// The target, the new one if its features have changed.
    pub target: &'a str,
    /// The file that holds it, the new one if both builds have it; `None` if that is not known.
    pub file: Option<&'a str>,
    /// The differences, the most serious first; none if it was added or removed.
    pub deltas: Vec<Delta>,
    /// The kernel before.
    pub old: Option<&'a Kernel>,
    /// The kernel after.
    pub new: Option<&'a Kernel>,
}

/// The result of [`diff`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diff<'a> {
    /// By status, and within it the worst first.
    pub changes: Vec<Change<'a>>,
    /// How many kernels are the same.
    pub unchanged: usize,
}

/// Compares the kernels of two builds. Kernels correspond by name and processor; where a name
/// recurs, copies with the same target come first, and among them those that have not changed.
/// The hash in a `static` kernel's name may differ, and so may the numbers in an OpenMP kernel's.
pub fn diff<'a>(old: &'a [Kernel], new: &'a [Kernel], strictness: Strictness) -> Diff<'a> {
    let [old, new] =
        [old, new].map(|kernels| kernels.iter().map(|kernel| ("", kernel)).collect::<Vec<_>>());
    diff_files(&old, &new, strictness)
}

/// As [`diff`], for kernels with the paths of their files. Where a name recurs, the copies in
/// corresponding files are paired first.
pub fn diff_files<'a>(
    old: &[(&'a str, &'a Kernel)],
    new: &[(&'a str, &'a Kernel)],
    strictness: Strictness,
) -> Diff<'a> {
    let Pairing { pairs, removed, added } = pairing::pair(old, new);
    let mut diff = Diff::default();
    for (old, new) in pairs {
        match compare(old, new, strictness) {
            Some(change) => diff.changes.push(change),
            None => diff.unchanged += 1,
        }
    }
    diff.changes.extend(
        removed
            .into_iter()
            .map(|old| Change { old: Some(old.kernel), ..change(Status::Removed, old) }),
    );
    diff.changes.extend(
        added.into_iter().map(|new| Change { new: Some(new.kernel), ..change(Status::Added, new) }),
    );
    diff.changes.order_by(|change| {
        let loss = |metric| {
            change.deltas.iter().find(|delta| delta.metric == metric).map_or(0, Delta::loss)
        };
        (change.status, Reverse(Metric::ALL.map(loss)))
    });
    diff
}

fn change(status: Status, Item { file, kernel, .. }: Item<'_>) -> Change<'_> {
    Change {
        status,
        name: &kernel.name,
        target: &kernel.target,
        file: Some(file).filter(|file| !file.is_empty()),
        deltas: Vec::new(),
        old: None,
        new: None,
    }
}

fn compare<'a>(old: Item<'a>, item: Item<'a>, strictness: Strictness) -> Option<Change<'a>> {
    let (old, new) = (old.kernel, item.kernel);
    let delta = |metric: Metric| Some(Delta { metric, old: metric.of(old)?, new: metric.of(new)? });
    let deltas: Vec<_> =
        Metric::ALL.into_iter().filter_map(delta).filter(|d| d.old != d.new).collect();
    let last_counted =
        if strictness == Strictness::Effects { Metric::SgprSpills } else { Metric::Sgprs };
    // Where AGPRs share the VGPRs' file they are part of that count, and only the sum matters.
    let is_unified = || {
        new.target
            .parse::<Target>()
            .is_ok_and(|it| it.processor.accumulators() == Accumulators::Unified)
    };
    let counts = |delta: &&Delta| {
        delta.metric <= last_counted && !(delta.metric == Metric::Agprs && is_unified())
    };
    let status = match deltas.iter().filter(counts).map(Delta::loss).max() {
        None if deltas.is_empty() && old.target == new.target => return None,
        None => Status::Changed,
        Some(1..) => Status::Regressed,
        Some(_) => Status::Improved,
    };
    Some(Change { deltas, old: Some(old), new: Some(new), ..change(status, item) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(name: &str, target: &str, [occupancy, vgprs, scratch]: [u32; 3]) -> Kernel {
        let (name, target) = (name.into(), target.into());
        Kernel { name, target, occupancy: Some(occupancy), vgprs, scratch, ..Kernel::default() }
    }

    fn outline(old: &[Kernel], new: &[Kernel], strictness: Strictness) -> Vec<String> {
        let changes = diff(old, new, strictness).changes;
        changes.iter().map(|change| format!("{} {:?}", change.name, change.status)).collect()
    }

    #[test]
    fn the_worst_regression_comes_first() {
        let named = |(name, counts)| kernel(name, "gfx90a", counts);
        let old = ["better", "gone", "grew", "halved", "mixed", "same", "slower"]
            .map(|name| named((name, [4, 100, 0])));
        let new = [
            ("better", [5, 96, 0]),
            ("fresh", [1, 512, 0]),
            ("grew", [4, 104, 0]),
            ("halved", [2, 200, 0]),
            ("mixed", [5, 96, 16]),
            ("same", [4, 100, 0]),
            ("slower", [3, 130, 64]),
        ]
        .map(named);
        let expected = [
            "halved Regressed",
            "slower Regressed",
            "mixed Regressed",
            "grew Changed",
            "better Improved",
            "fresh Added",
            "gone Removed",
        ];
        assert_eq!(outline(&old, &new, Strictness::Effects), expected);
        assert_eq!(outline(&old, &new, Strictness::Resources)[2], "grew Regressed");
        assert_eq!(diff(&old, &new, Strictness::Effects).unchanged, 1);
    }

    #[test]
    fn copies_of_one_name_pair_with_their_equals_in_any_order() {
        let copy = |vgprs| kernel("k", "gfx900", [4, vgprs, 0]);
        let (old, new) = ([10, 20, 30].map(copy), [30, 40, 20].map(copy));
        let found = diff(&old, &new, Strictness::Effects);
        assert_eq!(found.unchanged, 2);
        assert_eq!(found.changes[0].deltas, [Delta { metric: Metric::Vgprs, old: 10, new: 40 }]);
    }

    #[test]
    fn a_change_of_features_does_not_hide_a_regression_but_a_processor_is_another_kernel() {
        let old = [kernel("k", "gfx90a", [8, 8, 0])];
        let after =
            |target| outline(&old, &[kernel("k", target, [4, 128, 0])], Strictness::Effects);
        assert_eq!(after("gfx90a:xnack+"), ["k Regressed"]);
        assert_eq!(after("gfx942"), ["k Added", "k Removed"]);
    }

    #[test]
    fn a_kernel_pairs_with_the_one_in_the_same_file() {
        let [fast, slow] = [[8, 11, 0], [4, 121, 0]].map(|counts| kernel("step", "gfx90a", counts));
        for [first, second] in
            [["fluid.so", "heat.so"], ["a/k.o", "b/k.o"], ["l.a(x/a.o)", "l.a(x/b.o)"]]
        {
            let paths =
                ["old", "/ci/new"].map(|root| [first, second].map(|file| format!("{root}/{file}")));
            let old = [(&*paths[0][0], &fast), (&*paths[0][1], &slow)];
            let new = [(&*paths[1][0], &slow), (&*paths[1][1], &fast)];
            let changes = diff_files(&old, &new, Strictness::Effects).changes;
            let found: Vec<_> = changes.iter().map(|it| (it.status, it.file.unwrap())).collect();
            assert_eq!(
                found,
                [(Status::Regressed, &*paths[1][0]), (Status::Improved, &*paths[1][1])]
            );
        }
    }

    #[test]
    fn openmp_regions_pair_in_their_order_whatever_the_checkout_and_the_lines() {
        let region = |id, line, waves| {
            kernel(
                &format!("__omp_offloading_fe00_{id}__Z5sweepv_l{line}"),
                "gfx90a",
                [waves, 8, 0],
            )
        };
        let old = [region("1a2b", 9, 8), region("1a2b", 20, 4)];
        let new = [region("77c", 20, 4), region("77c", 100, 8)];
        let expected = [
            "__omp_offloading_fe00_77c__Z5sweepv_l20 Regressed",
            "__omp_offloading_fe00_77c__Z5sweepv_l100 Improved",
        ];
        assert_eq!(outline(&old, &new, Strictness::Effects), expected);
    }

    #[test]
    fn agprs_count_by_themselves_only_in_a_file_of_their_own() {
        let moved = |target| {
            let old = kernel("k", target, [8, 60, 0]);
            let new = Kernel { agprs: 24, ..old.clone() };
            outline(&[old], &[new], Strictness::Resources)
        };
        assert_eq!([moved("gfx90a"), moved("gfx908")], [["k Changed"], ["k Regressed"]]);
    }

    #[test]
    fn what_one_side_does_not_tell_is_not_a_change() {
        let old = kernel("k", "gfx900", [4, 8, 0]);
        let new = Kernel { vgpr_spills: Some(3), code_size: Some(64), ..old.clone() };
        assert!(outline(&[old], &[new], Strictness::Effects).is_empty());
    }
}
