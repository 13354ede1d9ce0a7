//! What holds a kernel's occupancy down, and the smallest change that raises it.

use std::fmt;

use gfxlink_abi::occupancy::{Usage, by_sgprs, by_vgprs, by_workgroup, occupancy};
use gfxlink_abi::target::Processor;
use serde::Serialize;

/// Something that limits occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limiter {
    /// Vector registers, AGPRs included.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// LDS.
    Lds,
    /// The workgroup's size, whose waves do not fill the compute unit.
    Workgroup,
    /// Registers that the descriptor claims and the code does not use, as `amdgpu-waves-per-eu`
    /// arranges.
    Padding,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::Workgroup => "workgroup",
            Self::Padding => "padding",
        })
    }
}

/// Changes that together raise occupancy. With none at all, it is the padding that has to go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The occupancy afterwards.
    pub waves: u32,
    /// How many vector registers to give up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fewer_vgprs: Option<u32>,
    /// How many scalar registers to give up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fewer_sgprs: Option<u32>,
    /// How many bytes of LDS to give up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub less_lds: Option<u32>,
    /// The workgroup size to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workgroup: Option<u32>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let changes = [
            self.fewer_vgprs.map(|n| format!("{n} fewer VGPR{}", plural(n))),
            self.fewer_sgprs.map(|n| format!("{n} fewer SGPR{}", plural(n))),
            self.less_lds.map(|n| format!("{n} byte{} less LDS", plural(n))),
            self.workgroup.map(|size| format!("a workgroup of {size}")),
        ];
        match &changes.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => write!(f, "no unused registers gives {} waves", self.waves),
            [change] => write!(f, "{change} gives {} waves", self.waves),
            changes => write!(f, "{} give {} waves", changes.join(" and "), self.waves),
        }
    }
}

/// The limiters of a kernel that uses `used` and is given `allotted`, and the next step.
///
/// The compiler pads the registers of a kernel that something else limits, and pads less once that
/// is lifted. So padding is blamed only where nothing else explains the occupancy.
pub(crate) fn explain(
    processor: Processor,
    used: &Usage,
    allotted: &Usage,
) -> (Vec<Limiter>, Option<Step>) {
    let waves = occupancy(processor, used).waves();
    if occupancy(processor, allotted).waves() < waves {
        return (vec![Limiter::Padding], Some(Step { waves, ..Step::default() }));
    }
    if waves == processor.max_waves() {
        return (Vec::new(), None);
    }
    let better = improve(processor, used, waves + 1);
    let saved = |before: u32, after: u32| Some(before - after).filter(|&saved| saved > 0);
    let step = Step {
        waves: occupancy(processor, &better).waves(),
        fewer_vgprs: saved(used.vgprs, better.vgprs),
        fewer_sgprs: saved(used.sgprs, better.sgprs),
        less_lds: saved(used.lds, better.lds),
        workgroup: Some(better.workgroup_max).filter(|&size| size != used.workgroup_max),
    };
    let changes = [
        (step.fewer_vgprs, Limiter::Vgprs),
        (step.fewer_sgprs, Limiter::Sgprs),
        (step.less_lds, Limiter::Lds),
        (step.workgroup, Limiter::Workgroup),
    ];
    let limiters = changes.into_iter().filter_map(|(change, limiter)| change.and(Some(limiter)));
    // A few processors give every kernel the same SGPRs.
    let fewest_sgprs = processor.total_sgprs(0, false, false, false);
    let is_possible = step.waves > waves && better.sgprs >= fewest_sgprs.min(used.sgprs);
    (limiters.collect(), is_possible.then_some(step))
}

/// The usage nearest to `used` that reaches `goal` waves.
fn improve(processor: Processor, used: &Usage, goal: u32) -> Usage {
    let reaches = |term: fn(Processor, &Usage) -> u32, mut usage, change: &dyn Fn(&mut Usage)| {
        change(&mut usage);
        term(processor, &usage) >= goal
    };
    let mut better = *used;
    if !reaches(by_workgroup, better, &|usage| usage.lds = 0) {
        let lanes = used.mode.wave_size.lanes();
        let sizes = (1..=Processor::MAX_WORKGROUP_SIZE / lanes).map(|waves| waves * lanes);
        let resize =
            |usage: &mut Usage, size| (usage.workgroup_min, usage.workgroup_max) = (size, size);
        let is_good = |&size: &u32| {
            reaches(by_workgroup, better, &|usage| {
                resize(usage, size);
                usage.lds = 0;
            })
        };
        let nearest = sizes.filter(is_good).min_by_key(|size| size.abs_diff(used.workgroup_max));
        if let Some(size) = nearest {
            resize(&mut better, size);
        }
    }
    better.lds = largest(used.lds, |n| reaches(by_workgroup, better, &|it| it.lds = n));
    better.vgprs = largest(used.vgprs, |n| reaches(by_vgprs, better, &|it| it.vgprs = n));
    better.sgprs = largest(used.sgprs, |n| reaches(by_sgprs, better, &|it| it.sgprs = n));
    better
}

/// The largest number up to `most` that is good, where 0 is and smaller is never worse.
fn largest(most: u32, is_good: impl Fn(u32) -> bool) -> u32 {
    if is_good(most) {
        return most;
    }
    let (mut good, mut bad) = (0, most);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if is_good(middle) { good = middle } else { bad = middle }
    }
    good
}

#[cfg(test)]
mod tests {
    use gfxlink_abi::target::Mode;
    use gfxlink_testkit::Random;

    use super::*;

    fn usage(processor: Processor, [vgprs, sgprs, lds, workgroup]: [u32; 4]) -> Usage {
        let mut usage = Usage::new(Mode::default_for(processor));
        (usage.vgprs, usage.sgprs, usage.lds) = (vgprs, sgprs, lds);
        (usage.workgroup_min, usage.workgroup_max) = (workgroup, workgroup);
        usage
    }

    fn advice(name: &str, counts: [u32; 4], allotted_vgprs: u32) -> String {
        let processor = Processor::from_name(name).unwrap();
        let used = usage(processor, counts);
        let mut allotted = used;
        allotted.vgprs = allotted_vgprs.max(used.vgprs);
        let (limiters, step) = explain(processor, &used, &allotted);
        format!("{limiters:?} {}", step.map_or("-".into(), |step| step.to_string()))
    }

    #[test]
    fn each_limiter_has_its_step() {
        // 512 / 5 = 102, which is 96 in granules of 8.
        assert_eq!(advice("gfx90a", [104, 20, 0, 256], 0), "[Vgprs] 8 fewer VGPRs gives 5 waves");
        // Four workgroups of four waves share 65,536 bytes.
        assert_eq!(
            advice("gfx90a", [8, 20, 20000, 256], 0),
            "[Lds] 3616 bytes less LDS gives 4 waves"
        );
        // 800 / (96 + 16) = 7.
        assert_eq!(advice("gfx90a", [8, 97, 0, 256], 0), "[Sgprs] 1 fewer SGPR gives 7 waves");
        // Three workgroups of 13 waves take 39 of the 40 slots.
        assert_eq!(
            advice("gfx900", [8, 20, 0, 1024], 0),
            "[Workgroup] a workgroup of 832 gives 10 waves"
        );
        assert_eq!(advice("gfx90a", [8, 20, 0, 256], 0), "[] -");
        assert_eq!(advice("gfx802", [8, 96, 0, 256], 0), "[Sgprs] -");
    }

    #[test]
    fn limiters_that_tie_must_all_yield() {
        let expected = "[Vgprs, Lds] 2 fewer VGPRs and 1 byte less LDS give 4 waves";
        assert_eq!(advice("gfx90a", [130, 20, 16385, 256], 0), expected);
    }

    #[test]
    fn padding_is_blamed_only_when_nothing_else_limits() {
        assert!(advice("gfx90a", [93, 20, 20000, 256], 136).starts_with("[Lds]"));
        assert_eq!(
            advice("gfx90a", [93, 20, 0, 256], 136),
            "[Padding] no unused registers gives 5 waves"
        );
    }

    #[test]
    fn a_step_reaches_its_waves_and_a_smaller_one_does_not() {
        let (mut random, processors) = (Random::new(1), Processor::all().collect::<Vec<_>>());
        let mut steps = 0;
        for _ in 0..5000 {
            let processor = *random.pick(&processors);
            let mut used =
                usage(processor, [257, 103, 32768, 1025].map(|end| random.within(1..end)));
            if random.percent(50) {
                used.workgroup_min = 1;
            }
            let Some(step) = explain(processor, &used, &used).1 else { continue };
            let before = occupancy(processor, &used).waves();
            let savings =
                [step.fewer_vgprs, step.fewer_sgprs, step.less_lds].map(|n| n.unwrap_or(0));
            let after = |[vgprs, sgprs, lds]: [u32; 3]| {
                let mut next = used;
                (next.vgprs, next.sgprs, next.lds) =
                    (used.vgprs - vgprs, used.sgprs - sgprs, used.lds - lds);
                if let Some(size) = step.workgroup {
                    (next.workgroup_min, next.workgroup_max) = (size, size);
                }
                occupancy(processor, &next).waves()
            };
            assert!(after(savings) == step.waves && step.waves > before, "{processor} {used:?}");
            for resource in (0..3).filter(|&resource| savings[resource] > 0) {
                let mut smaller = savings;
                smaller[resource] -= 1;
                assert!(after(smaller) <= before, "{processor} {used:?}");
            }
            steps += 1;
        }
        assert!(steps > 4000);
    }
}
