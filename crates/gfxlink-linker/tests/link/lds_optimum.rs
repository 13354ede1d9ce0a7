//! LDS layouts of small random programs, against the best that an exhaustive search finds.

use gfxlink_abi::occupancy::{Usage, occupancy};
use gfxlink_abi::target::{Mode, Processor};
use gfxlink_linker::{Options, analyze};
use gfxlink_testkit::Random;
use gfxlink_testkit::objects::{Function, Object};

use crate::with_inputs;

/// Kernels that do not fit, waves lost, and bytes: each summed, and compared in this order.
type Cost = (u32, u32, u32);

struct Variable {
    size: u32,
    align: u32,
    /// A bit for each kernel that reaches it.
    kernels: u32,
}

fn cost(sizes: &[u32]) -> Cost {
    let gpu = Processor::from_name("gfx90a").unwrap();
    sizes.iter().fold((0, 0, 0), |sum, &size| {
        let mut usage = Usage::new(Mode::default_for(gpu));
        (usage.lds, usage.workgroup_max) = (size.min(65536), 256);
        (sum.0 + u32::from(size > 65536), sum.1 + 8 - occupancy(gpu, &usage).waves(), sum.2 + size)
    })
}

/// Every layout is matched by stacking the variables in some order, each on top of its kernels.
fn search(variables: &[Variable], left: u32, tops: &[u32], best: &mut Cost) {
    if cost(tops) >= *best {
        return;
    }
    if left == 0 {
        *best = cost(tops);
    }
    for (index, variable) in
        variables.iter().enumerate().filter(|(index, _)| left >> index & 1 == 1)
    {
        let has_it = |kernel: &usize| variable.kernels >> kernel & 1 == 1;
        let start = (0..tops.len()).filter(has_it).map(|kernel| tops[kernel]).max().unwrap_or(0);
        let end = start.next_multiple_of(variable.align) + variable.size;
        let tops: Vec<_> =
            (0..tops.len()).map(|k| if has_it(&k) { end } else { tops[k] }).collect();
        search(variables, left & !(1 << index), &tops, best);
    }
}

/// The linker's cost, and the best.
fn costs(seed: u64, count: usize) -> (Cost, Cost) {
    let random = &mut Random::new(seed);
    let kernels = random.within(2..7);
    let variable = |_| {
        let scale = *random.pick(&[16, 256, 4096, 24000]);
        Variable {
            size: random.within(1..scale),
            align: 1 << random.below(5),
            kernels: random.within(1..1 << kernels),
        }
    };
    let variables: Vec<_> = (0..count).map(variable).collect();
    let named = || variables.iter().enumerate().map(|(at, variable)| (format!("v{at}"), variable));
    let mut object = named()
        .fold(Object::new("gfx90a"), |o, (name, v)| o.lds(&name, v.size.into(), v.align.into()));
    for kernel in 0..kernels {
        let used = named().filter(|(_, variable)| variable.kernels >> kernel & 1 == 1);
        object = object
            .with(used.fold(Function::kernel(&format!("k{kernel}")), |k, (name, _)| k.uses(&name)));
    }
    let sizes: Vec<_> = with_inputs(&[object], |inputs| {
        analyze(inputs, &Options::default())
            .unwrap()
            .kernels()
            .iter()
            .map(|kernel| kernel.lds)
            .collect()
    });
    let mut best = (u32::MAX, 0, 0);
    search(&variables, (1 << count) - 1, &vec![0; kernels as usize], &mut best);
    assert!(cost(&sizes) >= best, "seed {seed}: better than possible");
    (cost(&sizes), best)
}

/// How many of these cases are optimal. None may lose a kernel or a wave.
fn optimal(count: usize, cases: u64) -> usize {
    let results: Vec<_> = (0..cases).map(|seed| costs(seed, count)).collect();
    assert!(results.iter().all(|(ours, best)| (ours.0, ours.1) == (best.0, best.1)), "{results:?}");
    let excess = results.iter().map(|(ours, best)| f64::from(ours.2) / f64::from(best.2) - 1.);
    let optimal = results.iter().filter(|(ours, best)| ours == best).count();
    println!(
        "{count} variables: {optimal} of {cases} optimal; at worst {:.2}% larger",
        100. * excess.fold(0., f64::max)
    );
    optimal
}

#[test]
fn up_to_seven_variables_are_placed_optimally() {
    for (count, cases) in [(3, 100), (5, 100), (7, 20)] {
        assert_eq!(optimal(count, cases), cases as usize);
    }
}

#[test]
fn more_variables_nearly_always_are() {
    assert!(optimal(8, 30) >= 27 && optimal(9, 10) >= 8);
}
